"""The fold loop: tune on inner folds, refit, and decide the test rows, for many targets at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.space import FoldView, SampleTable, Space, Weighted
from graphfmri.methods.steps.step import ROW, Reduction, Steps, before_reductions
from graphfmri.runtime.rows import StoredRows
from graphfmri.validation.baseline import without_baseline
from graphfmri.validation.deciding import Candidate, decide
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.tuning import InnerScores


@dataclass(eq=False)
class FoldData:
    """One fold's rows. Their label-free steps are fitted once for all models and targets."""

    rows: StoredRows
    table: SampleTable
    fold: Fold
    _shared: dict[tuple[object, ...], FoldView] = field(default_factory=dict)

    def outer(self, steps: Steps, y: Array) -> list[FoldView]:
        """The fold before any step, and after each. Its training rows come first."""
        rows = np.concatenate([self.fold.train, self.fold.test])
        space = Space(partial(self.rows.take, rows), len(rows), self.rows.n_features)
        table = {name: column[rows] for name, column in self.table.items()} | {ROW: rows}
        train, test = np.split(np.arange(len(rows)), [len(y)])
        start = self._shared.setdefault((), FoldView(Weighted(space), table, train, test))
        return self._through(start, steps, 0, y, "outer")

    def inner(self, outer: list[FoldView], steps: Steps, index: int, y: Array) -> FoldView:
        """An inner fold. It keeps the outer fold's steps, up to the first that must be refitted."""
        kept = next((i for i, step in enumerate(steps) if step.refit_in_inner_folds), len(steps))
        train = np.flatnonzero(self.fold.inner != index)
        start = replace(
            outer[kept], train=train, test=self.fold.inner_rows[index], regress_again=True
        )
        return replace(self._through(start, steps, kept, y[train], index)[-1])

    def _through(
        self, start: FoldView, steps: Steps, first: int, y: Array, fold: object
    ) -> list[FoldView]:
        views, shareable = [start], True
        for end, step in enumerate(steps[first:], first + 1):
            shareable = shareable and not (step.uses_target or isinstance(step, Reduction))
            key = fold, *(earlier.key for earlier in steps[:end])
            view = self._shared.get(key) or step.in_fold(
                replace(views[-1], target=y if step.uses_target else None)
            )
            if shareable:
                self._shared[key] = view
            views.append(view)
        return views


def run_fold(
    data: FoldData, candidates: list[Steps], model: Model, targets: Array, score_inner: bool = False
) -> Arrays:
    """The outcome that `decide` describes, for each of the `targets`, (n_train, n_targets).

    The test rows' labels never come here.
    """
    if targets.shape[1] > 1 and any(step.uses_target for step in candidates[0]):
        # Each target then has features of its own, so nothing can be shared.
        parts = [run_fold(data, candidates, model, y[:, None], score_inner) for y in targets.T]
        return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    # What is removed is the same for all candidates, and is settled before any reduction.
    corrected = data.outer(before_reductions(candidates[0]), targets[:, 0])[-1]
    fold_targets = FoldTargets.of(model, data.fold, targets, corrected.regressors)
    fitted = (_candidate(data, steps, fold_targets) for steps in candidates)
    return decide(fitted, fold_targets, score_inner, several=len(candidates) > 1)


def _candidate(data: FoldData, steps: Steps, targets: FoldTargets) -> Candidate:
    model = targets.model
    *earlier, last = data.outer(steps, targets.values[:, 0])
    outer = deciding_all_rows(last)
    grid = model.grid(outer, targets.to_fit)

    def scores(which: Array, grid_rows: Array) -> Array:
        chosen = grid[grid_rows, which][None]
        unequal = targets.priors.unequal[which]
        (of_all_rows,) = model.solve(outer, targets.to_fit[:, which], chosen, unequal)
        return of_all_rows

    inner = partial(_inner_scores, data, steps, [*earlier, outer], targets, grid)
    # Asked in the form that the model uses anyway, so that it costs nothing.
    has_features = outer.sum_of_squares > 0 if model.needs == "gram" else outer.features[0].any()
    return Candidate(grid, inner, scores, bool(has_features))


def deciding_all_rows(view: FoldView) -> FoldView:
    """The view with its training rows tested too, since their mean decision is needed."""
    return replace(view, test=np.concatenate([view.train, view.test]))


def _inner_scores(
    data: FoldData, steps: Steps, outer: list[FoldView], targets: FoldTargets, grid: Array
) -> InnerScores:
    model = targets.model
    inner_rows = data.fold.inner_rows
    unequal = targets.inner_unequal
    if not any(step.refit_in_inner_folds for step in steps):
        shortcut = model.solve_inner_folds(outer[-1], inner_rows, targets.to_fit, grid, unequal)
        if shortcut is not None:
            return shortcut

    def scores(index: int) -> Iterable[Array]:
        view = data.inner(outer, steps, index, targets.values[:, 0])
        to_fit = without_baseline(targets.to_fit[view.train], view.projection, model.n_classes)
        return model.solve(view, to_fit, grid, unequal)

    return map(scores, range(len(inner_rows)))
