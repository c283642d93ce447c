"""The end of a fold, on either route: choose by the inner folds, and decide the test rows."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.model import coded_targets
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.tuning import InnerResults, InnerScores, inner_results


class Candidate(NamedTuple):
    """One list of steps with the model, in one fold."""

    grid: Array
    """(n_values, n_targets) the values of the model's hyperparameter."""
    inner: Callable[[], InnerScores]
    scores: Callable[[Array, Array], Array]
    """Given some targets' indices and a row of the grid for each, the scores of the training rows
    and then of the test rows."""
    has_features: bool
    """False if no feature varies among the training rows."""


def decide(
    candidates: Iterable[Candidate], targets: FoldTargets, score_inner: bool, several: bool
) -> Arrays:
    """For each target, the outcome of the candidate and value that did best on the inner folds.

    `several` says that there is more than one candidate, and `score_inner` asks for the inner folds
    even if there is nothing to choose. Every array has a last axis of targets:

    - `decisions`, (n_test, n_targets): the prediction, the score of two classes, or the class.
    - `offset`: the training rows' mean decision, or the mean of a quantity.
    - `candidate` and `value`: what was chosen, with its `has_features`, `inner_loss` and `spread`.
    - `shift`, (n_outputs, n_targets): what was taken off the scores for the sake of equal priors.
    - `baseline_weights`, (n_coded, n_outputs, n_targets): how much of m(z) was added to them.
    - For two classes, `mean_sign`: the training rows' mean with the classes coded as ±1.
    - For more than two classes, `class_offsets`, (n_classes, n_targets), and the scores less those,
      `class_scores`, (n_test, n_classes, n_targets).
    - Where something is removed, `explained_share`; and for a quantity or two classes the test
      rows' m(z), as `baselines`, (n_test, n_targets).
    """
    n_targets = targets.values.shape[1]
    outcome: Arrays = {}
    best = np.full(n_targets, np.inf)
    for index, candidate in enumerate(candidates):
        n_values = len(candidate.grid)
        if several or n_values > 1 or score_inner or targets.needs_inner_folds:
            inner = inner_results(candidate.inner(), targets, n_values)
        else:
            inner = InnerResults.neutral(targets, n_values)
        improved = np.flatnonzero(inner.criteria.min(axis=0) < best)
        if not len(improved):
            continue
        best[improved] = inner.criteria.min(axis=0)[improved]
        decided = _decided(candidate, inner, targets, improved)
        decided["candidate"] = np.full(len(improved), index)
        for name, values in decided.items():
            if name not in outcome:
                outcome[name] = np.zeros((*values.shape[:-1], n_targets), values.dtype)
            outcome[name][..., improved] = values
    if targets.model.n_classes == 2:
        outcome["mean_sign"] = coded_targets(targets.values, 2).mean(axis=0)[:, 0]
    return outcome | _baseline_of_test_rows(targets)


def _decided(
    candidate: Candidate, inner: InnerResults, targets: FoldTargets, which: Array
) -> Arrays:
    """The part of the outcome that depends on the candidate, for the targets `which`."""
    model = targets.model
    n_train = len(targets.values)
    grid_rows = inner.criteria[:, which].argmin(axis=0)
    shifts = inner.shifts[grid_rows, which]
    baseline_weights = inner.baseline_weights[grid_rows, which]

    scores = candidate.scores(which, grid_rows)
    scores = scores - shifts.reshape(scores.shape[1:])
    if targets.baseline is not None:
        effects = targets.baseline.effects[:, which]
        scores += (effects.swapaxes(0, 1) @ baseline_weights).swapaxes(0, 1).reshape(scores.shape)
    decisions = model.decisions(scores).astype(float)
    in_training = decisions[:n_train] if model.n_classes else targets.values[:, which]

    decided = {
        "decisions": decisions[n_train:],
        "offset": in_training.mean(axis=0),
        "value": candidate.grid[grid_rows, which].astype(float),
        "has_features": np.full(len(which), candidate.has_features),
        "inner_loss": inner.losses[grid_rows, which],
        "spread": inner.spreads[grid_rows, which],
        "shift": shifts.T,
        "baseline_weights": np.moveaxis(baseline_weights, 0, -1),
    }
    if model.n_classes > 2:
        # Under `priors: training`, the classes' shares differ from fold to fold. So does the one
        # score of a model that has learnt nothing. Neither may rank the rows of pooled folds.
        is_constant = _are_constant(scores)
        offsets = scores[:n_train].mean(axis=0) * (is_constant | (model.priors == "training"))
        by_class = model.class_scores(np.where(is_constant, 0, scores[n_train:] - offsets))
        decided["class_scores"] = by_class.swapaxes(1, 2).astype(np.float32)
        decided["class_offsets"] = model.class_scores(offsets).T
    return decided


def _are_constant(scores: Array) -> Array:
    """(n_targets, 1) whether all rows have the same `scores`, (n_rows, n_targets, n_outputs)."""
    varies = exceeds_rounding(scores.var(axis=0), (scores**2).mean(axis=0))
    return np.logical_not(varies.any(axis=-1, keepdims=True))


def _baseline_of_test_rows(targets: FoldTargets) -> Arrays:
    baseline = targets.baseline
    if baseline is None:
        return {}
    arrays = {"explained_share": baseline.explained_share}
    if targets.model.n_classes <= 2:
        arrays["baselines"] = (baseline.effects[len(targets.values) :] + baseline.means)[..., 0]
    return arrays
