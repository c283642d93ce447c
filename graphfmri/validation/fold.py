"""The fold loop: tune on inner folds, refit, and decide the test rows, for many targets at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.models.model import Model
from graphfmri.runtime.rows import StoredRows
from graphfmri.steps.space import SampleTable, Space, Split, Weighted
from graphfmri.steps.step import ROW, Reduction, Steps
from graphfmri.validation.grams import has_gaps, of_rows
from graphfmri.validation.splits import Fold
from graphfmri.validation.tuning import InnerResults, Priors, inner_results


@dataclass(eq=False)
class FoldData:
    """One fold's rows. Their label-free steps are fitted once for all models and targets."""

    rows: StoredRows
    table: SampleTable
    fold: Fold
    grams: StoredRows | None = None
    """One block for each band, where all folds share them."""
    _shared: dict[tuple[object, ...], Split] = field(default_factory=dict)

    def outer(self, steps: Steps, y: Array) -> list[Split]:
        """The fold before any step, and after each. Its training rows come first."""
        rows = np.concatenate([self.fold.train, self.fold.test])
        space = Space(partial(self.rows.take, rows), len(rows), self.rows.n_columns)
        if self.grams and not has_gaps(self.grams):
            space.shifted_grams = partial(of_rows, self.grams, rows)
        table = {name: column[rows] for name, column in self.table.items()} | {ROW: rows}
        train, test = np.split(np.arange(len(rows)), [len(y)])
        start = self._shared.setdefault((), Split(Weighted(space), table, train, test))
        return self._through(start, steps, 0, y, "outer")

    def inner(self, outer: list[Split], steps: Steps, index: int, y: Array) -> Split:
        """An inner fold. It keeps the outer fold's steps, up to the first that must be refitted."""
        kept = next((i for i, step in enumerate(steps) if step.refit_in_inner_folds), len(steps))
        train = np.flatnonzero(self.fold.inner != index)
        start = replace(
            outer[kept], train=train, test=self.fold.inner_rows[index], regress_again=True
        )
        return replace(self._through(start, steps, kept, y[train], index)[-1])

    def _through(
        self, start: Split, steps: Steps, first: int, y: Array, fold: object
    ) -> list[Split]:
        splits, shareable = [start], True
        for end, step in enumerate(steps[first:], first + 1):
            shareable = shareable and not (step.uses_target or isinstance(step, Reduction))
            key = fold, *(earlier.key for earlier in steps[:end])
            split = self._shared.get(key) or step.in_fold(
                replace(splits[-1], target=y if step.uses_target else None)
            )
            if shareable:
                self._shared[key] = split
            splits.append(split)
        return splits


class Candidate(NamedTuple):
    """One list of steps with the model, in one fold."""

    grid: Array
    inner: Callable[[], Iterable[Iterable[Array]]]
    """Each inner fold's scores, for each row of the grid."""
    scores: Callable[[Array, Array], Array]
    """Of the training rows and then the test rows, for some target columns and a row of the grid
    for each."""


def run_fold(
    data: FoldData, candidates: list[Steps], model: Model, targets: Array, score_inner: bool = False
) -> Arrays:
    """Fit each column of `targets`, (n_train, n_columns): the test rows' labels never come here.

    Returns `decisions` (n_test, n_columns), and for each column the `offset` (the mean decision
    on the training rows), the chosen `candidate` and hyperparameter `value`, and their `spread` and
    `inner_loss`. That is NaN if there was nothing to choose and `score_inner` is false. `shift`,
    (n_outputs, n_columns), was taken off the scores for the sake of equal priors. More than two
    classes also have `class_scores`, (n_test, n_classes, n_columns).
    """
    if targets.shape[1] > 1 and any(
        step.uses_target for step in candidates[0]
    ):  # nothing can be shared
        parts = [run_fold(data, candidates, model, y[:, None], score_inner) for y in targets.T]
        return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    fitted = (_candidate(data, steps, model, targets) for steps in candidates)
    return decide(fitted, data.fold, model, targets, score_inner, len(candidates) > 1)


def _candidate(data: FoldData, steps: Steps, model: Model, targets: Array) -> Candidate:
    *earlier, last = data.outer(steps, targets[:, 0])
    outer, unequal = deciding_all_rows(last), Priors.of(model, targets).unequal
    grid = model.grid(outer, targets)

    def scores(columns: Array, chosen: Array) -> Array:
        (found,) = model.solve(
            outer, targets[:, columns], grid[chosen, columns][None], unequal[columns]
        )
        return found

    inner = partial(_inner_scores, data, steps, [*earlier, outer], model, targets, grid, unequal)
    return Candidate(grid, inner, scores)


def decide(
    candidates: Iterable[Candidate],
    fold: Fold,
    model: Model,
    targets: Array,
    score_inner: bool,
    several: bool,
) -> Arrays:
    """The outcome of the best, which `run_fold` describes."""
    n_train, n_columns = targets.shape
    outcome = {
        name: np.full(n_columns, np.nan) for name in ("offset", "spread", "value", "inner_loss")
    }
    outcome["candidate"] = np.zeros(n_columns, dtype=int)
    outcome["decisions"] = np.empty((len(fold.test), n_columns))
    outcome["shift"] = np.zeros((model.n_outputs, n_columns))
    if model.n_classes > 2:
        shape = len(fold.test), model.n_classes, n_columns
        outcome["class_scores"] = np.empty(shape, np.float32)
    best, priors = np.full(n_columns, np.inf), Priors.of(model, targets)
    for index, (grid, inner, final_scores) in enumerate(candidates):
        tuned, found = several or len(grid) > 1, InnerResults.unneeded(grid.shape, model.n_outputs)
        if tuned or score_inner or priors.midpoints is not None:
            found = inner_results(inner(), fold.inner_rows, model, targets, priors, len(grid))
        columns = np.flatnonzero(found.criteria.min(axis=0) < best)
        if not len(columns):
            continue
        chosen = found.criteria[:, columns].argmin(axis=0), columns
        scores = final_scores(columns, chosen[0])
        scores = scores - found.shifts[chosen].reshape(scores.shape[1:])
        decisions = model.decisions(scores)
        if model.n_classes > 2:
            tilt = scores[:n_train].mean(axis=0) if model.priors == "training" else 0
            by_class = model.class_scores(scores[n_train:] - tilt)
            outcome["class_scores"][..., columns] = by_class.swapaxes(1, 2)
        outcome["shift"][:, columns] = found.shifts[chosen].T
        fitted = decisions[:n_train] if model.n_classes else targets[:, columns]
        best[columns] = found.criteria[chosen]
        outcome["decisions"][:, columns] = decisions[n_train:]
        outcome["offset"][columns] = fitted.mean(axis=0)
        outcome["value"][columns] = grid[chosen]
        outcome["inner_loss"][columns] = found.losses[chosen]
        outcome["spread"][columns] = found.spreads[chosen] if tuned else 1
        outcome["candidate"][columns] = index
    return outcome


def deciding_all_rows(split: Split) -> Split:
    """The training rows' mean decision is needed too."""
    return replace(split, test=np.concatenate([split.train, split.test]))


def _inner_scores(
    data: FoldData,
    steps: Steps,
    outer: list[Split],
    model: Model,
    targets: Array,
    grid: Array,
    unequal: Array,
) -> Iterable[Iterable[Array]]:
    if not any(step.refit_in_inner_folds for step in steps):
        shortcut = model.solve_inner_folds(outer[-1], data.fold.inner_rows, targets, grid, unequal)
        if shortcut is not None:
            return shortcut
    splits = (data.inner(outer, steps, i, targets[:, 0]) for i in range(len(data.fold.inner_rows)))
    return (model.solve(split, targets[split.train], grid, unequal) for split in splits)
