"""Ridge from products with the features, for studies too large for a Gram matrix.

Every outer and inner fold is a system of equations of its own, and they all advance together.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array, Arrays
from graphfmri.models.krylov import Lanczos
from graphfmri.models.ridge import Ridge
from graphfmri.runtime.threads import thread_map
from graphfmri.steps.covariates import RemoveCovariates
from graphfmri.steps.moments import Moments, Regression
from graphfmri.steps.space import SampleTable
from graphfmri.steps.step import Steps, before_reductions
from graphfmri.validation.column_blocks import ColumnBlocks, Map
from graphfmri.validation.fold import Candidate, decide
from graphfmri.validation.splits import Fold
from graphfmri.validation.tuning import Priors, inner_results

MOST_STEPS = 1000
_TOLERANCE = 1.5e-4  # of the predictions' SD, on the residual of a training row
_ROUNDING = 1e-6  # of the target's SD
_LOSS_PER_RESIDUAL = 0.1  # errors hardly line up with the held-out rows' own


class _System:
    """One training set's ridge regression, for every penalty and coded target."""

    def __init__(
        self, regressions: list[Regression], test: Array, coded: Array, alphas: Array, duals: bool
    ) -> None:
        """`regressions` are applied in turn, and the last one's rows are those to train on."""
        self.regressions, self.test, self.with_duals = regressions, test, duals
        own = regressions[-1]
        self.n_train, self.means = int(own.train.sum()), coded[:, own.train].mean(axis=1)
        self.solver = Lanczos(coded, alphas, own.training_residuals)
        self._target_spread = self.errors

    def advance(self, products: Array) -> None:
        for regression in self.regressions:
            products = regression.residuals(products)
        tracked = products[:, self.test]
        if self.with_duals:
            tracked = np.hstack([tracked, self.solver.vectors])
        self.solver.advance(products, tracked)

    @property
    def fitted(self) -> Array:
        """(n_alphas, n_test, n_coded), without the intercept."""
        return self.solver.solutions[..., : len(self.test)].swapaxes(1, 2)

    @property
    def errors(self) -> Array:
        """(n_alphas, n_coded) a bound on the typical error of a training row's prediction."""
        return self.solver.residuals / np.sqrt(self.n_train)

    @property
    def converged(self) -> Array:
        """(n_alphas,) Wild test rows must not loosen the fit for the others, so the median and the
        target bound the predictions' spread."""
        squares = self.fitted**2
        spreads = np.sqrt(np.minimum(squares.mean(axis=1), 4 * np.median(squares, axis=1)))
        limits = np.clip(
            _TOLERANCE * spreads, _ROUNDING * self._target_spread, _TOLERANCE * self._target_spread
        )
        return (self.errors <= limits).all(axis=1)


@dataclass(eq=False)
class _Path:
    """One list of steps in one fold, down the grid of penalties for as long as that may help."""

    model: Ridge
    fold: Fold
    targets: Array
    grid: Array
    weights: Array
    """On the Gram matrix of each stored column."""
    fills: Array
    outer: _System
    inner: list[_System]
    chosen: Array | None = None

    def __post_init__(self) -> None:
        self.priors = Priors.of(self.model, self.targets)
        if not self.inner:
            self.chosen = np.arange(len(self.grid))

    def unfinished(self) -> list[_System]:
        if self.chosen is None and self.outer.solver.n_steps:
            self.chosen = self._choice()
        if self.chosen is None:
            return [self.outer, *self.inner]
        is_done = self.outer.solver.n_steps and self.outer.converged[self.chosen].all()
        return [] if is_done else [self.outer]

    def candidate(self) -> Candidate:
        def scores(columns: Array, chosen: Array) -> Array:
            test = np.moveaxis(self._scores(self.outer)[chosen, :, columns], 0, 1)
            mean = self.model.scores(np.zeros_like(self.outer.means), self.outer.means, unequal)
            return np.concatenate([np.repeat(mean[None, columns], len(self.targets), 0), test])

        unequal, grid = self.priors.unequal, np.tile(self.grid[:, None], self.targets.shape[1])
        return Candidate(grid, lambda: map(self._scores, self.inner), scores)

    def _scores(self, system: _System) -> Array:
        return self.model.scores(system.fitted, system.means, self.priors.unequal)

    def _choice(self) -> Array | None:
        """The best penalty of each target, once no error could make a neighbour the best."""
        converged = np.all([system.converged for system in self.inner], axis=0)
        if not converged.any():
            return None
        order, inner = np.argsort(-self.grid, kind="stable"), map(self._scores, self.inner)
        criteria = inner_results(
            inner, self.fold.inner_rows, self.model, self.targets, self.priors, len(order)
        ).criteria
        best, least = criteria.argmin(axis=0), criteria.min(axis=0)
        errors = np.max([system.errors for system in self.inner], axis=0)
        errors = errors.reshape(len(order), len(best), -1).max(axis=2)
        if counts_errors := self.model.n_classes > 2:  # so the criterion is rough as well
            doubts, clearly = errors, 0.5 / np.sqrt(len(self.targets))
        else:
            doubts, clearly = _LOSS_PER_RESIDUAL * errors * np.sqrt(least), 0
        doubts = doubts + np.take_along_axis(doubts, best[None], 0)
        tiny = _ROUNDING * (1 if counts_errors else least)
        is_best, excess = np.arange(len(order))[:, None] == best, criteria - least
        settled = np.where(is_best, converged[:, None], (excess > doubts) | (doubts <= tiny))[order]
        risen = (excess[order] > clearly) & (is_best[order].cumsum(axis=0) > 0)
        needed = risen.cumsum(axis=0) - risen == 0
        return best if settled[needed].all() else None


@dataclass(frozen=True, eq=False)
class Solution:
    """One list of steps, fitted to a fold's training rows."""

    states: list[Arrays]
    stored: Moments
    """Before any step."""
    model: Arrays
    weights: Array
    """(n_outputs, n_features), on the features before any reduction, as is the `pattern`."""
    pattern: Array


@dataclass(frozen=True, eq=False)
class Iterative:
    blocks: ColumnBlocks
    table: SampleTable
    regression: RemoveCovariates | None
    model: Ridge

    def run_folds(
        self, folds: Sequence[Fold], targets: Array, candidates: list[Steps], score_inner: bool
    ) -> list[Arrays]:
        """What `run_fold` gives for each. Of `targets`, each fold reads its training rows."""
        with self._prepared(folds) as (prepared, each):
            paths: list[list[_Path]] = []
            for fold, own in zip(folds, prepared, strict=True):
                y = targets[fold.train]
                tuned = len(candidates) > 1 or self.model.is_tuned
                needs_inner = tuned or score_inner or Priors.of(self.model, y).midpoints is not None
                inner = own.inner(fold) if needs_inner else []
                paths.append([self._path(fold, y, own, steps, inner) for steps in candidates])
            self._solve([path for own in paths for path in own], each)
        options = score_inner, len(candidates) > 1
        return [
            decide(map(_Path.candidate, own), fold, self.model, own[0].targets, *options)
            for fold, own in zip(folds, paths, strict=True)
        ]

    def fit(self, choices: Sequence[tuple[Fold, Steps, float]], target: Array) -> list[Solution]:
        """In each fold, its steps with its penalty."""
        with self._prepared([fold for fold, *_ in choices]) as (prepared, each):
            paths = [
                self._path(replace(f, test=f.train), target[f.train, None], own, steps, [], alpha)
                for (f, steps, alpha), own in zip(choices, prepared, strict=True)
            ]
            self._solve(paths, each)
            return [
                self._solution(path, own, steps, each)
                for path, own, (_, steps, _) in zip(paths, prepared, choices, strict=True)
            ]

    @contextmanager
    def _prepared(self, folds: Sequence[Fold]) -> Iterator[tuple[list["_Prepared"], Map]]:
        regressions, ones = [], np.ones((self.blocks.n_rows, 1))
        for fold in folds:
            own = self.regression.design(self.table, fold.train) if self.regression else ones[:, :0]
            regressions.append(Regression.on(np.hstack([ones, own]), fold.train))
        with thread_map() as each:
            moments, units, fills = self.blocks.moments(regressions, self.table, each)
            parts = zip(regressions, moments, fills, strict=True)
            yield [_Prepared(*own, units) for own in parts], each

    def _path(
        self,
        fold: Fold,
        targets: Array,
        prepared: "_Prepared",
        steps: Steps,
        inner: list[tuple[Regression, Array]],
        alpha: float | None = None,
    ) -> _Path:
        last, regression = prepared.through(steps)[-1][1], prepared.regression
        total = float(last.variances.sum()) or 1.0
        grid = self.model.penalties(total) if alpha is None else np.array([alpha])
        coded = np.zeros((targets.shape[1] * self.model.n_outputs, self.blocks.n_rows))
        coded[:, fold.train] = self.model.code(targets).T
        system = partial(_System, coded=coded, alphas=grid / total, duals=alpha is not None)
        weights = ((last.factors * prepared.units) ** 2 / total).astype(np.float32)
        outer = system([regression], fold.test)
        inside = [system([regression, again], test) for again, test in inner]
        return _Path(self.model, fold, targets, grid, weights, prepared.fills, outer, inside)

    def _solve(self, paths: list[_Path], each: Map) -> None:
        weights, fills = (
            np.array([getattr(p, name) for p in paths]) for name in ("weights", "fills")
        )
        for _ in range(MOST_STEPS):
            unfinished = list(each(_Path.unfinished, paths))
            systems = [system for own in unfinished for system in own]
            if not systems:
                return
            vectors = np.vstack([system.solver.vectors for system in systems], dtype=np.float32)
            owners = np.repeat(range(len(paths)), list(map(len, unfinished)))
            owners = np.repeat(owners, len(vectors) // len(systems))
            products = self.blocks.gram_products(vectors, weights, fills, owners, each)
            list(each(_System.advance, systems, np.split(products, len(systems))))
        warnings.warn(f"Ridge did not converge in {MOST_STEPS} steps.", ConvergenceWarning, 1)

    def _solution(self, path: _Path, prepared: "_Prepared", steps: Steps, each: Map) -> Solution:
        states, moments = zip(*prepared.through(steps), strict=True)
        system, plain, last = path.outer, moments[len(before_reductions(steps))], moments[-1]
        duals = system.solver.solutions[0, :, len(system.test) :] / (last.variances.sum() or 1)
        spreads, decisions = system.fitted[0].std(axis=0), np.zeros_like(duals)
        decisions[:, system.test] = (system.fitted[0] / np.where(spreads > 0, spreads, np.inf)).T
        vectors = np.vstack([duals, decisions / system.n_train])
        sizes = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-300)
        products = self.blocks.transposed_products(vectors / sizes, prepared.fills[None], each)
        of_duals, of_decisions = np.split(products * sizes * prepared.units, 2)
        state = {
            "coefficients": (of_duals * last.factors).T,
            "intercepts": self.model.intercepts(system.means, path.priors.unequal),
            "classes": np.arange(self.model.n_classes, dtype=float),
        }
        weights = of_duals * last.factors**2 / np.where(plain.factors > 0, plain.factors, 1)
        return Solution(list(states[1:]), moments[0], state, weights, of_decisions * plain.factors)


@dataclass(frozen=True, eq=False)
class _Prepared:
    """What a fold's training rows say of every column, without their target."""

    regression: Regression
    moments: Moments
    fills: Array
    units: Array

    def through(self, steps: Steps) -> list[tuple[Arrays, Moments]]:
        """Before any step, and each step's state with what it leaves."""
        start: tuple[Arrays, Moments] = {}, self.moments
        return list(accumulate(steps, lambda last, step: step.in_moments(last[1]), initial=start))

    def inner(self, fold: Fold) -> list[tuple[Regression, Array]]:
        """Each inner fold's regression, and its held-out rows."""
        return [
            (Regression.on(self.regression.design, np.delete(fold.train, rows)), fold.train[rows])
            for rows in fold.inner_rows
        ]
