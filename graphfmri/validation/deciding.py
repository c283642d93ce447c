"""The end of a fold, on either route: choose by the inner folds, and decide the test rows.

Every permutation of the target makes its own choice, as the truth does.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.model import Model, coded_targets
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.tuning import InnerResults, InnerScores, inner_results

_OF_FIRST_TARGET = ("inner_scores", "test_scores", "training_score")
"""The arrays of an outcome whose last axis has the first target alone."""
_ROUNDING_OF_A_SCORE = 1e-7
"""As a share of the training scores' size. A weak penalty magnifies rounding up to 1e8 times."""


class Candidate(NamedTuple):
    """One list of steps with the model, in one fold. Its scores are computed when asked for."""

    grid: Array
    """(n_values, n_targets) the values of the model's hyperparameter."""
    inner_scores: Callable[[], InnerScores]
    scores: Callable[[Array, Array], Array]
    """Given k targets' indices and a row of the grid for each, the scores of the training rows and
    then of the test rows: (n_train + n_test, k), with a last axis of outputs for over 2 classes."""
    has_features: bool
    """False if no feature varies among the training rows."""


def decide(
    candidates: Iterable[Candidate], targets: FoldTargets, *, score_inner: bool, n_candidates: int
) -> Arrays:
    """Return, for each target, the outcome of the candidate and value that did best in inner folds.

    Ties go to the first candidate, and to the first value of its grid. `score_inner` asks for the
    inner folds even if there is nothing to choose. Every array has a last axis of targets:

    - `decisions`, (n_test, n_targets): the prediction, the score of two classes, or the class.
    - `offset`: the training rows' mean decision, or the mean of a quantity.
    - `candidate` and `value`: what was chosen, with its `has_features`, its `inner_loss`, and the
      SD of its inner scores, `inner_sd`.
    - `shift`, (n_outputs, n_targets): what was taken off the scores for the sake of equal priors.
    - `baseline_weights`, (n_coded, n_outputs, n_targets): how much of m(z) was added to them.
    - For two classes, `mean_sign`: the training rows' mean with the classes coded as ±1; and
      `score_size`, the mean square of their scores.
    - For more than two classes, `class_offsets`, (n_classes, n_targets), and the scores less those,
      `class_scores`, (n_test, n_classes, n_targets).
    - Where something is removed, `explained_share`; and for a quantity or two classes the test
      rows' m(z), as `baselines`, (n_test, n_targets).
    - If inner folds were fitted too, the model's own scores with the first target, for
      `stacking.py`: `inner_scores`, (n_train, n_outputs, 1); `test_scores`, (n_test, n_outputs, 1);
      and the training rows' mean, `training_score`, (n_outputs, 1).
    """
    outcome: Arrays = {}
    best_so_far = np.full(targets.n_targets, np.inf)
    for index, candidate in enumerate(candidates):
        n_values = len(candidate.grid)
        has_choice = n_candidates > 1 or n_values > 1
        if has_choice or score_inner or targets.needs_inner_folds:
            inner = inner_results(candidate.inner_scores(), targets, n_values)
        else:
            inner = InnerResults.neutral(targets, n_values)

        # A candidate decides at once for the targets in which it leads, so that it need not be
        # kept. A later one may overwrite that.
        best_of_candidate = inner.criteria.min(axis=0)
        improved = np.flatnonzero(best_of_candidate < best_so_far)
        if not len(improved):
            continue
        best_so_far[improved] = best_of_candidate[improved]
        decided = _outcome_of_candidate(candidate, inner, targets, improved)
        decided["candidate"] = np.full(len(improved), index)
        for name, values in decided.items():
            if name in _OF_FIRST_TARGET:
                outcome[name] = values
                continue
            if name not in outcome:
                outcome[name] = np.zeros((*values.shape[:-1], targets.n_targets), values.dtype)
            outcome[name][..., improved] = values

    if targets.model.n_classes == 2:
        outcome["mean_sign"] = coded_targets(targets.values, 2).mean(axis=0)[:, 0]
    return outcome | _baseline_of_test_rows(targets)


def join_targets(outcomes: Sequence[Arrays]) -> Arrays:
    """Return one fold's outcome for all targets, from its outcomes for consecutive chunks."""
    joined = dict(outcomes[0])
    for name in joined.keys() - _OF_FIRST_TARGET:
        joined[name] = np.concatenate([outcome[name] for outcome in outcomes], axis=-1)
    return joined


def without_rounding_errors(scores: Array, score_size: Array) -> Array:
    """Return two classes' `scores`, (n_rows, ...), with 0 for those that are only rounding errors.

    A row can be equally like every training row. Its score is then 0, and must not take a sign by
    accident. `score_size`, (...), is the mean square of the training rows' scores.
    """
    return np.where(scores**2 > _ROUNDING_OF_A_SCORE**2 * score_size, scores, 0)


def _outcome_of_candidate(
    candidate: Candidate, inner: InnerResults, targets: FoldTargets, target_indices: Array
) -> Arrays:
    """Return the part of the outcome that depends on the candidate, for some of the targets."""
    model = targets.model
    grid_rows = inner.criteria[:, target_indices].argmin(axis=0)
    chosen = (grid_rows, target_indices)
    shifts = inner.shifts[chosen]
    baseline_weights = inner.baseline_weights[chosen]

    n_train = targets.n_train
    outcome = {}
    scores = candidate.scores(target_indices, grid_rows)
    if inner.scores is not None and target_indices[0] == 0:
        of_first_target = scores[:, 0].reshape(len(scores), -1, 1).astype(float)
        outcome["inner_scores"] = inner.scores[grid_rows[0], ..., None]
        outcome["test_scores"] = of_first_target[n_train:]
        outcome["training_score"] = of_first_target[:n_train].mean(axis=0)

    scores = scores - shifts.reshape(scores.shape[1:])
    if targets.baseline is not None:
        # For each target, (n_rows, n_coded) effects times (n_coded, n_outputs) weights.
        effects = targets.baseline.effects[:, target_indices]
        added = (effects.swapaxes(0, 1) @ baseline_weights).swapaxes(0, 1)
        scores += added.reshape(scores.shape)
    if model.n_classes == 2:
        outcome["score_size"] = (scores[:n_train] ** 2).mean(axis=0)
        scores[n_train:] = without_rounding_errors(scores[n_train:], outcome["score_size"])
    decisions = model.decisions(scores).astype(float)

    in_training = decisions[:n_train] if model.n_classes else targets.values[:, target_indices]
    offset = in_training.mean(axis=0)
    if model.n_classes == 2:  # or its rounding errors would rank the folds whose scores are all 0
        offset = without_rounding_errors(offset, outcome["score_size"])
    outcome |= {
        "decisions": decisions[n_train:],
        "offset": offset,
        "value": candidate.grid[chosen].astype(float),
        "has_features": np.full(len(target_indices), candidate.has_features),
        "inner_loss": inner.losses[chosen],
        "inner_sd": inner.score_sds[chosen],
        "shift": shifts.T,
        "baseline_weights": np.moveaxis(baseline_weights, 0, -1),
    }
    if model.n_classes > 2:
        outcome |= _class_scores_and_offsets(scores, model, n_train)
    return outcome


def _class_scores_and_offsets(scores: Array, model: Model, n_train: int) -> Arrays:
    """Return each class's score, from all rows' `scores`, (n_rows, n_targets, n_outputs).

    Under `priors: training`, the classes' shares differ from fold to fold. So does the one score of
    a model that has learnt nothing. Neither may rank the rows of pooled folds, so in both cases the
    training rows' mean is taken off.
    """
    varies = exceeds_rounding(scores.var(axis=0), (scores**2).mean(axis=0))
    is_constant = ~varies.any(axis=-1, keepdims=True)  # (n_targets, 1)
    has_offset = is_constant | (model.priors == "training")
    offsets = np.where(has_offset, scores[:n_train].mean(axis=0), 0)
    by_class = model.class_scores(np.where(is_constant, 0, scores[n_train:] - offsets))
    return {
        "class_scores": by_class.swapaxes(1, 2).astype(np.float32),
        "class_offsets": model.class_scores(offsets).T,
    }


def _baseline_of_test_rows(targets: FoldTargets) -> Arrays:
    """Return the part of the outcome that says what the removed columns predict by themselves."""
    baseline = targets.baseline
    if baseline is None:
        return {}
    arrays = {"explained_share": baseline.explained_share}
    if targets.model.n_classes <= 2:
        arrays["baselines"] = (baseline.test_effects + baseline.means)[..., 0]
    return arrays
