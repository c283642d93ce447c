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
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.step import Steps, before_reductions
from graphfmri.numerics.projection import Projection
from graphfmri.numerics.solvers.krylov import Lanczos
from graphfmri.runtime.threads import thread_map
from graphfmri.validation.deciding import Candidate, decide
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.iterative.feature_chunks import FeatureChunks, Map
from graphfmri.validation.tuning import InnerScores, inner_results

MOST_STEPS = 1000
_TOLERANCE = 1.5e-4  # of the predictions' SD, on the residual of a training row
_ROUNDING = 1e-6  # of the target's SD
_LOSS_PER_RESIDUAL = 0.1  # errors hardly line up with the held-out rows' own


def _residuals(projection: Projection, vectors: Array) -> Array:
    """(k, n_rows) each of k vectors less its fit to the training rows, in all rows."""
    return vectors - projection.fitted(vectors[:, projection.train].T).T


class _System:
    """One training set's ridge regression, for every penalty and coded target."""

    def __init__(
        self, projections: list[Projection], test: Array, coded: Array, alphas: Array, duals: bool
    ) -> None:
        """`projections` are applied in turn, and the last one's rows are those to train on.

        `coded` is (n_coded, n_rows), as are all vectors here.
        """
        self.projections = projections
        self.test = test
        self.with_duals = duals
        train = projections[-1].train
        self.n_train = len(train)
        self.means = coded[:, train].mean(axis=1)
        is_training = np.isin(np.arange(coded.shape[1]), train)
        self.solver = Lanczos(
            coded, alphas, lambda vectors: _residuals(projections[-1], vectors) * is_training
        )
        self._target_spread = self.errors

    def advance(self, products: Array) -> None:
        for projection in self.projections:
            products = _residuals(projection, products)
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
    """One list of steps in one fold, solved for all penalties until the best one is certain."""

    model: Ridge
    targets: FoldTargets
    grid: Array
    weights: Array
    """On the Gram matrix of each stored feature."""
    fills: Array
    outer: _System
    inner: list[_System]
    has_features: bool
    chosen: Array | None = None

    def __post_init__(self) -> None:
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
        n_train, n_targets = self.targets.values.shape
        unequal = self.targets.priors.unequal

        def scores(which: Array, grid_rows: Array) -> Array:
            """Only the mean of the training rows' scores is used, so it stands for each."""
            of_all = self.model.scores(self.outer.fitted, self.outer.means, unequal)
            test = np.moveaxis(of_all[grid_rows, :, which], 0, 1)
            mean = self.model.scores(np.zeros_like(self.outer.means), self.outer.means, unequal)
            return np.concatenate([np.repeat(mean[None, which], n_train, axis=0), test])

        grid = np.tile(self.grid[:, None], n_targets)
        return Candidate(grid, self._inner_scores, scores, self.has_features)

    def _inner_scores(self) -> InnerScores:
        unequal = self.targets.inner_unequal
        return (self.model.scores(system.fitted, system.means, unequal) for system in self.inner)

    def _choice(self) -> Array | None:
        """Return (n_targets,) the best penalty's place in the grid, or None while it is in doubt.

        The solver's errors bound how far each penalty's loss can still move. The best is certain
        once it has converged, and every other lies above it by more than both can move. All of
        the grid counts, since the loss can rise and then fall again.
        """
        converged = np.all([system.converged for system in self.inner], axis=0)
        if not converged.any():
            return None
        n_alphas = len(self.grid)
        losses = inner_results(self._inner_scores(), self.targets, n_alphas).criteria
        best = losses.argmin(axis=0)
        least = losses.min(axis=0)
        errors = np.max([system.errors for system in self.inner], axis=0)
        errors = errors.reshape(n_alphas, len(best), -1).max(axis=2)
        if self.model.n_classes > 2:  # the loss is then a share of wrong decisions
            movements = errors
            negligible = _ROUNDING
        else:
            movements = _LOSS_PER_RESIDUAL * errors * np.sqrt(least)
            negligible = _ROUNDING * least
        doubts = movements + np.take_along_axis(movements, best[None], 0)
        is_worse = (losses - least > doubts) | (doubts <= negligible)
        is_best = np.arange(n_alphas)[:, None] == best
        is_settled = np.where(is_best, converged[:, None], is_worse)
        return best if is_settled.all() else None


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
    chunks: FeatureChunks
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
                fold_targets = self._targets(fold, targets, own)
                tuned = len(candidates) > 1 or self.model.is_tuned
                needs_inner = tuned or score_inner or fold_targets.needs_inner_folds
                inner = own.inner(fold) if needs_inner else []
                paths.append([self._path(fold_targets, own, steps, inner) for steps in candidates])
            self._solve([path for of_fold in paths for path in of_fold], each)
        several = len(candidates) > 1
        return [
            decide(map(_Path.candidate, of_fold), of_fold[0].targets, score_inner, several)
            for of_fold in paths
        ]

    def fit(self, choices: Sequence[tuple[Fold, Steps, float]], target: Array) -> list[Solution]:
        """In each fold, its steps with its penalty."""
        with self._prepared([fold for fold, *_ in choices]) as (prepared, each):
            paths = []
            for (fold, steps, alpha), own in zip(choices, prepared, strict=True):
                targets = self._targets(replace(fold, test=fold.train), target[:, None], own)
                paths.append(self._path(targets, own, steps, inner=[], alpha=alpha))
            self._solve(paths, each)
            return [
                self._solution(path, own, steps, each)
                for path, own, (_, steps, _) in zip(paths, prepared, choices, strict=True)
            ]

    @contextmanager
    def _prepared(self, folds: Sequence[Fold]) -> Iterator[tuple[list["_Prepared"], Map]]:
        projections = []
        for fold in folds:
            regressors = np.empty((self.chunks.n_rows, 0))
            if self.regression:
                regressors = self.regression.design(self.table, fold.train)
            projections.append(Projection.fit(regressors, fold.train))
        with thread_map() as each:
            moments, units, fills = self.chunks.moments(projections, self.table, each)
            parts = zip(projections, moments, fills, strict=True)
            yield [_Prepared(*own, units) for own in parts], each

    def _targets(self, fold: Fold, targets: Array, prepared: "_Prepared") -> FoldTargets:
        regressors = None
        if self.regression:
            regressors = prepared.projection.design[np.concatenate([fold.train, fold.test]), 1:]
        return FoldTargets.of(self.model, fold, targets[fold.train], regressors)

    def _path(
        self,
        targets: FoldTargets,
        prepared: "_Prepared",
        steps: Steps,
        inner: list[tuple[Projection, Array]],
        alpha: float | None = None,
    ) -> _Path:
        fold = targets.fold
        last = prepared.through(steps)[-1][1]
        total = float(last.variances.sum()) or 1.0
        grid = self.model.penalties(total) if alpha is None else np.array([alpha])
        coded = np.zeros((targets.values.shape[1] * self.model.n_outputs, self.chunks.n_rows))
        coded[:, fold.train] = self.model.code(targets.to_fit).T
        system = partial(_System, coded=coded, alphas=grid / total, duals=alpha is not None)
        weights = ((last.factors * prepared.units) ** 2 / total).astype(np.float32)
        return _Path(
            model=self.model,
            targets=targets,
            grid=grid,
            weights=weights,
            fills=prepared.fills,
            outer=system([prepared.projection], fold.test),
            inner=[system([prepared.projection, refitted], test) for refitted, test in inner],
            has_features=bool(last.variances.any()),
        )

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
            products = self.chunks.gram_products(vectors, weights, fills, owners, each)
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
        products = self.chunks.transposed_products(vectors / sizes, prepared.fills[None], each)
        of_duals, of_decisions = np.split(products * sizes * prepared.units, 2)
        state = {
            "coefficients": (of_duals * last.factors).T,
            "intercepts": self.model.intercepts(system.means, path.targets.priors.unequal),
            "classes": np.arange(self.model.n_classes, dtype=float),
        }
        weights = of_duals * last.factors**2 / np.where(plain.factors > 0, plain.factors, 1)
        return Solution(list(states[1:]), moments[0], state, weights, of_decisions * plain.factors)


@dataclass(frozen=True, eq=False)
class _Prepared:
    """What a fold's training rows say of every feature, without their target."""

    projection: Projection
    moments: Moments
    fills: Array
    units: Array

    def through(self, steps: Steps) -> list[tuple[Arrays, Moments]]:
        """Before any step, and each step's state with what it leaves."""
        start: tuple[Arrays, Moments] = {}, self.moments
        return list(accumulate(steps, lambda last, step: step.in_moments(last[1]), initial=start))

    def inner(self, fold: Fold) -> list[tuple[Projection, Array]]:
        """Each inner fold's projection, and its held-out rows."""
        return [
            (self.projection.refitted(np.delete(fold.train, rows)), fold.train[rows])
            for rows in fold.inner_rows
        ]
