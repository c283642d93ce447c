"""The route of every model: each fold on its own, from its features or their Gram matrix."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.features.features import extract
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.standardise import centred, mean_squares, observed_means
from graphfmri.methods.steps.step import Steps
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing
from graphfmri.validation.arm import Arm
from graphfmri.validation.baseline import without_baseline
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.fold import FoldData, run_fold
from graphfmri.validation.exact.shared_grams import SharedGrams, store_grams
from graphfmri.validation.fold_targets import Priors
from graphfmri.validation.route import (
    Choice,
    Piece,
    Refit,
    Route,
    convergence,
    run_single_fit,
    run_tasks,
    save_outcome,
)


class ExactRoute(Route):
    def run_folds(
        self, pieces: Sequence[Piece], finished: Container[str], executor: Executor
    ) -> dict[str, Arrays]:
        missing = [piece for piece in pieces if piece.key not in finished]
        task_bytes = max((piece.arm.fold_bytes for piece in missing), default=0)
        return run_tasks(_tasks(missing, executor), executor, task_bytes)

    def tune(self, arm: Arm, executor: Executor) -> Arrays:
        executor.workers_for(_bytes_to_refit(arm), "Fitting")  # refuse now, and not after tuning
        fold = arm.design.final
        ((rows, candidates),) = ready_for_folds([arm], executor)
        tuning = partial(run_fold, FoldData(rows, arm.table, fold), candidates, arm.model_in(fold))
        targets = arm.design.targets[fold.train, :1]
        return run_single_fit(tuning, targets, executor, "Tuning", arm.fold_bytes)

    def refit(self, arm: Arm, choice: Choice, executor: Executor) -> Refit:
        # A saved model needs the state of every step, so none is moved ahead of the fold.
        (rows,) = extract([arm.features], executor)
        data = FoldData(rows, arm.table, choice.fold)
        steps = arm.candidates[choice.candidate]
        fitting = partial(_refit, data, steps, arm.model_in(choice.fold), choice.value)
        y = arm.design.targets[choice.fold.train, 0]
        return run_single_fit(fitting, y, executor, "Fitting", _bytes_to_refit(arm))

    def maps(self, arm: Arm, choices: Sequence[Choice], executor: Executor) -> Array:
        ((rows, candidates),) = ready_for_folds([arm], executor)
        y = arm.design.targets[:, 0]
        of_choice = partial(_pattern_and_weights, rows, arm.table, candidates, arm.model, y)
        return np.array(executor.map(of_choice, choices, "Maps", arm.fold_bytes))


def ready_for_folds(
    arms: Sequence[Arm], executor: Executor
) -> list[tuple[StoredRows, list[Steps]]]:
    """Each arm's stored rows and candidates, once the work that no fold can change is done."""
    ready = []
    computations = Computations()
    for arm, rows in zip(arms, extract([arm.features for arm in arms], executor), strict=True):
        candidates = arm.candidates
        chunk = None
        while chunk is None and len({steps[0].key for steps in candidates}) == 1:
            first = candidates[0][0]
            if (shortcut := first.ahead_of_folds(rows)) is None:
                break
            candidates = [(*shortcut.remainder, *steps[1:]) for steps in candidates]
            if chunk := shortcut.chunk:
                identity = key_of(first.key, rows.keys)
                rows = replace(rows, keys=tuple(key_of(identity, key) for key in rows.keys))
                computations |= {key: partial(chunk, i) for i, key in enumerate(rows.keys)}
        ready.append((rows, candidates))
    store_missing(computations, executor, "Embeddings")
    return ready


@dataclass(frozen=True, eq=False)
class _Task:
    """The models that share features, a fold and a chunk of targets."""

    rows: StoredRows
    table: SampleTable
    fold: Fold
    targets_key: str
    fits: list[tuple[str, list[Steps], Model, bool]]
    """For each piece, its key, candidates, model and `score_inner`."""

    def __call__(self) -> dict[str, Arrays]:
        cache = self.rows.cache
        data = FoldData(self.rows, self.table, self.fold)
        targets = cache.map_matrix("targets", self.targets_key)[self.fold.train]
        outcomes = {}
        for key, candidates, model, score_inner in self.fits:
            with convergence() as converged:
                outcome = run_fold(data, candidates, model, targets, score_inner)
            outcomes[key] = save_outcome(cache, key, outcome, converged())
        return outcomes


def _tasks(pieces: list[Piece], executor: Executor) -> list[_Task]:
    arms = list(dict.fromkeys(piece.arm for piece in pieces))
    ready = dict(zip(arms, ready_for_folds(arms, executor), strict=True))
    shared = {
        arm.data_key: SharedGrams(rows, arm.workload.n_rows, arm.design.available, n_grams)
        for arm, (rows, _) in ready.items()
        if (n_grams := arm.workload.n_shared_grams)
    }
    store_grams(list(shared.values()), executor)
    for arm, (rows, candidates) in ready.items():
        if arm.data_key in shared:
            ready[arm] = rows, shared[arm.data_key].used_in(candidates)

    tasks: dict[object, _Task] = {}
    for piece in pieces:
        arm = piece.arm
        rows, candidates = ready[arm]
        task = _Task(rows, arm.table, piece.fold, piece.targets_key, fits=[])
        task = tasks.setdefault((arm.data_key, piece.fold, piece.targets_key), task)
        task.fits.append((piece.key, candidates, arm.model_in(piece.fold), piece.score_inner))
    return list(tasks.values())


def _bytes_to_refit(arm: Arm) -> int:
    """A fold's, and a few copies of the whole matrix of features."""
    n_rows = arm.workload.n_rows
    return arm.fold_bytes + 4 * 8 * n_rows * arm.n_features(n_rows)


def _refit(data: FoldData, steps: Steps, model: Model, value: float, y: Array) -> Refit:
    """The fit to the very arrays that cross-validation fits on, so that the two agree."""
    stored, *views = data.outer(steps, y)
    states = [view.state() for view in views]
    (unequal,) = Priors.of(model, y[:, None]).unequal
    y = without_baseline(y, views[-1].projection, model.n_classes)
    members = model.fit_view(views[-1], y, value, unequal)
    return Refit(states, members, _typical_values(stored.space.matrix[stored.train]))


def _typical_values(rows: Array) -> Arrays:
    means = observed_means(rows)
    variances = mean_squares(centred(rows, means))
    spreads = np.sqrt(variances) * exceeds_rounding(variances, means**2 + variances)
    return {"means": means, "spreads": spreads, "count": np.array(len(rows))}


def _pattern_and_weights(
    rows: StoredRows,
    table: SampleTable,
    candidates: list[Steps],
    model: Model,
    target: Array,
    choice: Choice,
) -> Array:
    """(2, n_outputs, n_features) one fold's part of `Route.maps`."""
    y = target[choice.fold.train]
    view = FoldData(rows, table, choice.fold).outer(candidates[choice.candidate], y)[-1]
    y = without_baseline(y, view.projection, model.n_classes)
    on_components = bool(view.pca) or model.needs == "gram"
    inputs = view.components[0] if on_components else view.features[0]
    members = model.fit_members(inputs, y, choice.value, False, view.training_regressors)
    coefficients = members[0]["coefficients"]
    weights = coefficients
    if on_components:
        # The weights are then a sum of training rows, so the features need not fit in memory.
        weights = view.project(inputs / view.eigenvalues @ coefficients)
    decisions = inputs @ coefficients
    spread = decisions.std(axis=0)
    standardised = decisions / np.where(spread > 0, spread, np.inf)
    pattern = view.space.plain.project(view.train, standardised) / len(y)
    return np.array([pattern.T, view.on_plain_features(weights).T])
