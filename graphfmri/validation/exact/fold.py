"""The fold loop: tune on inner folds, refit, and decide the test rows, for many targets at once.

A `FoldView` is the fold's rows after some steps. `FoldData.outer` fits every step on the fold's
training rows. An inner fold does not start afresh. It takes the outer fold's view, calls some of
its training rows test rows, and fits again only from the first step that asks for that.

Covariates are removed in an inner fold like this:

1. In the outer fold, `RemoveCovariates` residualises the features on all training rows, and leaves
   its regressors in the view.
2. Those residuals will not do for an inner fold. They sum to 0 within a site, so that its test rows
   would mirror its training rows. `FoldData.inner` therefore sets `regress_again`.
3. When the model asks that view for its features or Gram matrix, the view regresses the outer
   residuals on the same regressors, fitted on the inner training rows alone. The outer fit is
   linear in those regressors, so the second regression undoes all that it took from the inner test
   rows. How regressors are coded, missing values filled and features scaled stays as it was.
4. `_inner_scores` residualises a quantity to predict in the same way. Classes stay as they are.

If an earlier step is fitted again, as ComBat is, then so is `RemoveCovariates` itself, and 2 and 3
fall away. `baseline.py` explains how what was removed is put back into the predictions.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.methods.steps.step import ROW, Reduction, Steps, before_reductions, rows_of_table
from graphfmri.runtime.rows import StoredRows
from graphfmri.validation.baseline import without_baseline
from graphfmri.validation.deciding import Candidate, decide, join_targets
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.tuning import InnerScores


@dataclass(eq=False)
class FoldData:
    """One fold's rows. Their label-free steps are fitted once for all models and targets.

    Its views number the rows anew: first the fold's training rows, and then its test rows.
    """

    rows: StoredRows
    """Of the whole study, as is the `table`."""
    table: SampleTable
    fold: Fold
    _shared_views: dict[tuple[object, ...], FoldView] = field(default_factory=dict)
    """By the outer or inner fold, and the keys of all the steps that led to each."""

    def outer(self, steps: Steps, y: Array) -> list[FoldView]:
        """Return the view before any step, and the view after each.

        `y`, (n_train,), is the training rows' target, which only steps that ask for it see.
        """
        return self._fit_steps(self._stored_view, steps, first=0, y=y, which_fold="outer")

    def inner(self, outer: list[FoldView], steps: Steps, index: int, y: Array) -> FoldView:
        """Return the view of inner fold `index` after all steps, from the `outer` fold's views.

        `y`, (n_train,), is the target of the outer fold's training rows.
        """
        n_reused = _count_reused_in_inner_folds(steps)
        train = np.flatnonzero(self.fold.inner != index)
        test = self.fold.inner_rows[index]
        start = replace(outer[n_reused], train=train, test=test, regress_again=True)
        views = self._fit_steps(start, steps, first=n_reused, y=y[train], which_fold=index)
        # A copy, so that the matrices which a model makes of it do not stay with a shared view.
        return replace(views[-1])

    @cached_property
    def _stored_view(self) -> FoldView:
        """The fold before any step. Its features are read only when they are needed."""
        rows = np.concatenate([self.fold.train, self.fold.test])
        n_train = len(self.fold.train)
        space = Space(partial(self.rows.take, rows), len(rows), self.rows.n_features)
        table = rows_of_table(self.table, rows) | {ROW: rows}
        return FoldView(
            Weighted(space), table, train=np.arange(n_train), test=np.arange(n_train, len(rows))
        )

    def _fit_steps(
        self,
        start: FoldView,
        steps: Steps,
        *,
        first: int,
        y: Array,
        which_fold: int | Literal["outer"],
    ) -> list[FoldView]:
        """Return `start`, which is the view before `steps[first]`, and the view after each step."""
        views = [start]
        is_shareable = True
        for position in range(first, len(steps)):
            step = steps[position]
            # From a step that sees the target on, a view belongs to that target. From a reduction
            # on, it belongs to one candidate, and is not worth its memory.
            if step.uses_target or isinstance(step, Reduction):
                is_shareable = False
            key = (which_fold, *(fitted.key for fitted in steps[: position + 1]))
            view = self._shared_views.get(key)
            if view is None:
                view = step.in_fold(replace(views[-1], target=y if step.uses_target else None))
            if is_shareable:
                self._shared_views[key] = view
            views.append(view)
        return views


def run_fold(
    data: FoldData, candidates: list[Steps], model: Model, targets: Array, score_inner: bool = False
) -> Arrays:
    """Return the outcome that `decide` describes, for each of the `targets`, (n_train, n_targets).

    The test rows' labels never come here. `score_inner` asks for the inner folds' loss even if
    there is nothing to tune.
    """
    if targets.shape[1] > 1 and any(step.uses_target for step in candidates[0]):
        # Each target then has features of its own, and is fitted alone.
        return join_targets(
            [run_fold(data, candidates, model, y[:, None], score_inner) for y in targets.T]
        )
    # What is removed is the same for all candidates, and is settled before any reduction.
    corrected = data.outer(before_reductions(candidates[0]), targets[:, 0])[-1]
    fold_targets = FoldTargets.of(model, data.fold, targets, regressors=corrected.regressors)
    # A generator, so that each candidate's matrices are freed once it has been judged.
    fitted = (_fit_candidate(data, steps, fold_targets) for steps in candidates)
    return decide(fitted, fold_targets, score_inner=score_inner, n_candidates=len(candidates))


def _count_reused_in_inner_folds(steps: Steps) -> int:
    """Return the number of steps before the first that inner folds must fit again."""
    for position, step in enumerate(steps):
        if step.refit_in_inner_folds:
            return position
    return len(steps)


def _fit_candidate(data: FoldData, steps: Steps, targets: FoldTargets) -> Candidate:
    """Fit the steps in the outer fold, and return the means to fit the model after them."""
    model = targets.model
    *earlier_views, last_view = data.outer(steps, targets.values[:, 0])
    # The training rows are tested too, since their mean decision is needed.
    view = replace(last_view, test=np.concatenate([last_view.train, last_view.test]))
    grid = model.grid(view, targets.to_fit)

    def scores(target_indices: Array, grid_rows: Array) -> Array:
        chosen_grid = grid[grid_rows, target_indices][None]
        to_fit = targets.to_fit[:, target_indices]
        unequal = targets.priors.unequal[target_indices]
        (of_all_rows,) = model.solve(view, to_fit, chosen_grid, unequal)
        return of_all_rows

    # Asked in the form that the model uses anyway, so that it costs nothing.
    has_features = view.sum_of_squares > 0 if model.needs == "gram" else view.features[0].any()
    return Candidate(
        grid=grid,
        inner_scores=partial(_inner_scores, data, steps, [*earlier_views, view], targets, grid),
        scores=scores,
        has_features=bool(has_features),
    )


def _inner_scores(
    data: FoldData, steps: Steps, outer: list[FoldView], targets: FoldTargets, grid: Array
) -> InnerScores:
    """Return every inner fold's scores over the grid, by the model's shortcut or by refitting."""
    model = targets.model
    inner_rows = data.fold.inner_rows
    unequal = targets.inner_unequal
    if not any(step.refit_in_inner_folds for step in steps):
        shortcut = model.solve_inner_folds(outer[-1], inner_rows, targets.to_fit, grid, unequal)
        if shortcut is not None:
            return shortcut

    def scores_of_inner_fold(index: int) -> Iterable[Array]:
        view = data.inner(outer, steps, index, y=targets.values[:, 0])
        to_fit = without_baseline(targets.to_fit[view.train], view.projection, model.n_classes)
        return model.solve(view, to_fit, grid, unequal)

    return map(scores_of_inner_fold, range(len(inner_rows)))
