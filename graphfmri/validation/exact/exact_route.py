"""The route of every model: each fold on its own, from its features or their Gram matrix."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.features.features import extract
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.standardise import centred, mean_squares, observed_means
from graphfmri.methods.steps.step import Steps
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing
from graphfmri.validation.arm import Arm
from graphfmri.validation.baseline import without_baseline
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.fold import FoldData, run_fold
from graphfmri.validation.exact.kept_grams import keeps_grams, recall_grams, save_grams
from graphfmri.validation.exact.shared_grams import SharedGrams, store_grams
from graphfmri.validation.fold_targets import Priors
from graphfmri.validation.route import (
    Choice,
    Piece,
    Refit,
    Route,
    run_single_fit,
    run_tasks,
    save_outcome,
    typical_values,
    watch_convergence,
)

_MATRICES_IN_A_REFIT = 4  # a saved model's steps are fitted to all features at once


class ExactRoute(Route):
    """Fits the steps and the model to each fold's rows, as `fold.py` describes."""

    def run_folds(
        self, pieces: Sequence[Piece], finished: Container[str], executor: Executor
    ) -> dict[str, Arrays]:
        missing = [piece for piece in pieces if piece.key not in finished]
        task_bytes = max((piece.arm.fold_bytes for piece in missing), default=0)
        return run_tasks(_make_tasks(missing, executor), executor, task_bytes)

    def tune(self, arm: Arm, executor: Executor) -> Arrays:
        executor.workers_for(_bytes_to_refit(arm), "Fitting")  # refuse now, and not after tuning
        fold = arm.design.final
        (ready,) = ready_for_folds([arm], executor)
        data = FoldData(ready.rows, arm.table, fold)
        tuning = partial(run_fold, data, ready.candidates, arm.model_in(fold))
        targets = arm.design.targets[fold.train, :1]
        return run_single_fit(tuning, targets, executor, label="Tuning", task_bytes=arm.fold_bytes)

    def refit(self, arm: Arm, choice: Choice, executor: Executor) -> Refit:
        # A saved model needs the state of every step, so none is moved ahead of the fold.
        (rows,) = extract([arm.features], executor)
        fitting = partial(
            _refit,
            data=FoldData(rows, arm.table, choice.fold),
            steps=arm.candidates[choice.candidate],
            model=arm.model_in(choice.fold),
            value=choice.value,
        )
        y = arm.design.targets[choice.fold.train, 0]
        task_bytes = _bytes_to_refit(arm)
        return run_single_fit(fitting, y, executor, label="Fitting", task_bytes=task_bytes)

    def maps(self, arm: Arm, choices: Sequence[Choice], executor: Executor) -> Array:
        (ready,) = ready_for_folds([arm], executor)
        of_choice = partial(
            _pattern_and_weights,
            ready=ready,
            table=arm.table,
            model=arm.model,
            target=arm.design.targets[:, 0],
            has_kept_grams=keeps_grams(arm),
        )
        return np.array(executor.map(of_choice, choices, "Maps", arm.fold_bytes))


class ReadyRows(NamedTuple):
    """What an arm's folds start from."""

    rows: StoredRows
    candidates: list[Steps]
    """The steps that are left to fit to those rows."""


def ready_for_folds(arms: Sequence[Arm], executor: Executor) -> list[ReadyRows]:
    """Do the work that no fold can change, and return what is left of each arm."""
    ready = []
    computations = Computations()
    stored = extract([arm.features for arm in arms], executor)
    for arm, rows in zip(arms, stored, strict=True):
        of_arm, to_compute = _move_ahead_of_folds(rows, arm.candidates)
        ready.append(of_arm)
        computations |= to_compute
    store_missing(computations, executor, "Embeddings")
    return ready


def _move_ahead_of_folds(
    rows: StoredRows, candidates: list[Steps]
) -> tuple[ReadyRows, Computations]:
    """Return the rows and candidates after the work ahead of folds, and the chunks to store.

    It stops at a step that differs between the candidates or has no such work. It also stops after
    one that makes new rows, since further work would need those to be stored already.
    """
    while len({steps[0].key for steps in candidates}) == 1:
        first_step = candidates[0][0]
        work = first_step.ahead_of_folds(rows)
        if work is None:
            break
        candidates = [(*work.remainder, *steps[1:]) for steps in candidates]
        if work.chunk is not None:
            identity = key_of(first_step.key, rows.keys)
            keys = tuple(key_of(identity, key) for key in rows.keys)
            computations: Computations = {
                key: partial(work.chunk, index) for index, key in enumerate(keys)
            }
            return ReadyRows(replace(rows, keys=keys), candidates), computations
    return ReadyRows(rows, candidates), {}


class _Fit(NamedTuple):
    """What a worker needs of one `Piece`."""

    key: str
    candidates: list[Steps]
    model: Model
    score_inner: bool
    keeps_grams: bool


@dataclass(frozen=True, eq=False)
class _Task:
    """The models that share features, a fold and a chunk of targets, and so one `FoldData`."""

    rows: StoredRows
    table: SampleTable
    fold: Fold
    targets_key: str
    fits: list[_Fit]

    def __call__(self) -> dict[str, Arrays]:
        cache = self.rows.cache
        data = FoldData(self.rows, self.table, self.fold)
        targets = cache.map_matrix("targets", self.targets_key)[self.fold.train]
        outcomes = {}
        for fit in self.fits:
            with watch_convergence() as has_converged:
                outcome = run_fold(data, fit.candidates, fit.model, targets, fit.score_inner)
            outcomes[fit.key] = save_outcome(cache, fit.key, outcome, converged=has_converged())
            if fit.keeps_grams:
                save_grams(data, fit.candidates[int(outcome["candidate"][0])], targets[:, 0])
        return outcomes


def _make_tasks(pieces: list[Piece], executor: Executor) -> list[_Task]:
    """Store all that the pieces' folds have in common, and return the pieces grouped into tasks."""
    arms = list(dict.fromkeys(piece.arm for piece in pieces))
    ready = dict(zip(arms, ready_for_folds(arms, executor), strict=True))
    ready = _with_shared_grams(ready, executor)

    tasks: dict[object, _Task] = {}
    for piece in pieces:
        arm = piece.arm
        task_key = (arm.data_key, piece.fold, piece.targets_key)
        if task_key not in tasks:
            tasks[task_key] = _Task(
                rows=ready[arm].rows,
                table=arm.table,
                fold=piece.fold,
                targets_key=piece.targets_key,
                fits=[],
            )
        fit = _Fit(
            key=piece.key,
            candidates=ready[arm].candidates,
            model=arm.model_in(piece.fold),
            score_inner=piece.score_inner,
            keeps_grams=keeps_grams(arm),
        )
        tasks[task_key].fits.append(fit)
    return list(tasks.values())


def _with_shared_grams(ready: dict[Arm, ReadyRows], executor: Executor) -> dict[Arm, ReadyRows]:
    """Store the Gram matrices that are worth sharing, and return the arms' steps that use them."""
    grams_by_data = {
        arm.data_key: SharedGrams(
            rows=of_arm.rows,
            n_rows=arm.workload.n_rows,
            available=arm.design.available,
            n_bands=arm.workload.n_shared_grams,
        )
        for arm, of_arm in ready.items()
        if arm.workload.n_shared_grams
    }
    store_grams(list(grams_by_data.values()), executor)

    sharing = ready.copy()
    for arm, of_arm in ready.items():
        if arm.data_key in grams_by_data:
            candidates = grams_by_data[arm.data_key].used_in(of_arm.candidates)
            sharing[arm] = ReadyRows(of_arm.rows, candidates)
    return sharing


def _bytes_to_refit(arm: Arm) -> int:
    """Return the memory of a fold, and of a few copies of the whole matrix of features."""
    n_rows = arm.workload.n_rows
    n_features = arm.workload.n_unreduced_features
    return arm.fold_bytes + _MATRICES_IN_A_REFIT * 8 * n_rows * n_features


def _refit(y: Array, *, data: FoldData, steps: Steps, model: Model, value: float) -> Refit:
    """Return the fit to the very arrays that cross-validation fits on, so that the two agree."""
    stored, *views = data.outer(steps, y)
    step_states = [view.state() for view in views]
    (unequal,) = Priors.of(model, y[:, None]).unequal
    to_fit = without_baseline(y, views[-1].projection, model.n_classes)
    return Refit(
        step_states=step_states,
        model_states=model.fit_view(views[-1], to_fit, value, unequal),
        typical=_typical_values_of(stored.space.matrix[stored.train]),
    )


def _typical_values_of(rows: Array) -> Arrays:
    """Return `Refit.typical` of the stored training rows, (n_train, n_features)."""
    means = observed_means(rows)
    variances = mean_squares(centred(rows, means))
    varies = exceeds_rounding(variances, means**2 + variances)
    return typical_values(means, np.where(varies, variances, 0), n_train=len(rows))


def _pattern_and_weights(
    choice: Choice,
    *,
    ready: ReadyRows,
    table: SampleTable,
    model: Model,
    target: Array,
    has_kept_grams: bool,
) -> Array:
    """Return (2, n_outputs, n_features) one fold's part of `Route.maps`."""
    y = target[choice.fold.train]
    data = FoldData(ready.rows, table, choice.fold)
    steps = ready.candidates[choice.candidate]
    if has_kept_grams:
        recall_grams(data, steps, y)
    view = data.outer(steps, y)[-1]
    to_fit = without_baseline(y, view.projection, model.n_classes)

    on_components = bool(view.pca) or model.needs == "gram"
    inputs = view.components[0] if on_components else view.features[0]
    # Equal priors move only a linear model's intercept, which no map shows.
    states = model.fit_states(
        inputs, to_fit, choice.value, unequal=False, regressors=view.training_regressors
    )
    coefficients = states[0]["coefficients"]
    decisions = inputs @ coefficients
    sds = decisions.std(axis=0)
    standardised = decisions / np.where(sds > 0, sds, np.inf)

    mapped = replace(view, space=view.stands_for or view.space)
    sums_of_rows = partial(mapped.space.plain.transposed_product, view.train)
    if not on_components:
        pattern = sums_of_rows(standardised)
        weights = coefficients
    else:
        # With scores S = X V and eigenvalues Λ, the axes are V = Xᵀ S Λ⁻¹. So the weights V c are a
        # sum of training rows, and the features need not fit in memory.
        duals = inputs / view.eigenvalues @ coefficients
        # One pass over the features gives both sums.
        pattern, sums = np.hsplit(sums_of_rows(np.hstack([standardised, duals])), 2)
        weights = sums * mapped.space.factors[:, None]
        if view.selected is not None:
            weights = mapped.sum_of_training_rows(duals)
    return np.array([pattern.T / len(y), mapped.on_plain_features(weights).T])
