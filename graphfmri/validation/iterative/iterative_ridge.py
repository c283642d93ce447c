"""Ridge from products with the features, for studies too large for a Gram matrix.

One pass over the features gives each fold's means and variances, from which its steps are fitted.
All that those steps do is to centre, residualise and rescale each feature, so they come down to a
projection and one weight for each feature. Every outer and inner fold is then a system of equations
of its own, and they all advance together, by one step for each further pass.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.step import Steps, before_reductions
from graphfmri.numerics.projection import Projection
from graphfmri.numerics.solvers.convergence import ConvergenceWarning
from graphfmri.runtime.threads import thread_map
from graphfmri.validation.deciding import decide
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.fold_targets import FoldTargets
from graphfmri.validation.iterative.feature_chunks import FeatureChunks, FoldFeatures, ThreadMap
from graphfmri.validation.iterative.penalty_path import PenaltyPath
from graphfmri.validation.iterative.ridge_system import RidgeSystem
from graphfmri.validation.route import Choice

MOST_STEPS = 1000
"""A fit usually takes about 40. One that takes more than this is reported as not converged."""


@dataclass(frozen=True, eq=False)
class Solution:
    """One list of steps and ridge, fitted to a fold's training rows."""

    step_states: list[Arrays]
    model_state: Arrays
    stored_moments: Moments
    """Of the training rows before any step."""
    weights: Array
    """(n_outputs, n_features) on the features before any reduction."""
    pattern: Array
    """(n_outputs, n_features) those features' covariances with the standardised decision."""


class _InnerFold(NamedTuple):
    projection: Projection
    """The outer fold's, fitted again on the inner training rows."""
    test: Array
    """(n_held_out,) indices of the study's rows."""


@dataclass(frozen=True, eq=False)
class IterativeRidge:
    """Cross-validates or fits one arm's ridge, in several folds at once."""

    chunks: FeatureChunks
    table: SampleTable
    regression: RemoveCovariates | None
    candidates: list[Steps]
    model: Ridge

    def run_folds(
        self, targets: Array, *, folds: Sequence[Fold], score_inner: bool
    ) -> list[Arrays]:
        """Return each fold's outcome, as `deciding.decide` describes it.

        Of the `targets`, (n_rows, n_targets), each fold reads only its own training rows.
        """
        projections = [self._projection(fold) for fold in folds]
        with thread_map() as threads:
            features_by_fold = self.chunks.in_folds(projections, self.table, threads)
            paths_by_fold = [
                self._paths_to_tune(fold, features, targets, score_inner)
                for fold, features in zip(folds, features_by_fold, strict=True)
            ]
            self._solve([path for paths in paths_by_fold for path in paths], threads)
        return [
            decide(
                (path.as_candidate() for path in paths),
                paths[0].targets,
                score_inner=score_inner,
                n_candidates=len(paths),
            )
            for paths in paths_by_fold
        ]

    def fit(self, target: Array, *, choices: Sequence[Choice]) -> list[Solution]:
        """Return the fit of each choice to its training rows of the `target`, (n_rows,)."""
        projections = [self._projection(choice.fold) for choice in choices]
        chosen_steps = [self.candidates[choice.candidate] for choice in choices]
        with thread_map() as threads:
            features_by_fold = self.chunks.in_folds(projections, self.table, threads)
            paths = []
            for choice, features, steps in zip(
                choices, features_by_fold, chosen_steps, strict=True
            ):
                # The pattern needs the training rows' own decisions.
                fold = replace(choice.fold, test=choice.fold.train)
                targets = self._fold_targets(fold, features, target[:, None])
                paths.append(self._path(targets, features, steps, inner=[], alpha=choice.value))
            self._solve(paths, threads)
            return [
                self._solution(path, features, steps, threads)
                for path, features, steps in zip(paths, features_by_fold, chosen_steps, strict=True)
            ]

    def _projection(self, fold: Fold) -> Projection:
        """Return the fold's regression on what is removed. With nothing, it only centres."""
        regressors = np.empty((self.chunks.n_rows, 0))
        if self.regression:
            regressors = self.regression.design(self.table, fold.train)
        return Projection.fit(regressors, fold.train)

    def _fold_targets(self, fold: Fold, features: FoldFeatures, targets: Array) -> FoldTargets:
        """Return the training rows of `targets`, (n_rows, n_targets), with their baseline."""
        regressors = None
        if self.regression:
            rows = np.concatenate([fold.train, fold.test])
            regressors = features.projection.design[rows, 1:]  # without the constant
        return FoldTargets.of(self.model, fold, targets[fold.train], regressors=regressors)

    def _paths_to_tune(
        self, fold: Fold, features: FoldFeatures, targets: Array, score_inner: bool
    ) -> list[PenaltyPath]:
        """Return one fold's path for each candidate, with inner folds if anything needs them."""
        fold_targets = self._fold_targets(fold, features, targets)
        is_tuned = len(self.candidates) > 1 or self.model.is_tuned
        inner = []
        if is_tuned or score_inner or fold_targets.needs_inner_folds:
            for held_out in fold.inner_rows:
                projection = features.projection.refitted(np.delete(fold.train, held_out))
                inner.append(_InnerFold(projection, test=fold.train[held_out]))
        return [self._path(fold_targets, features, steps, inner=inner) for steps in self.candidates]

    def _path(
        self,
        targets: FoldTargets,
        features: FoldFeatures,
        steps: Steps,
        *,
        inner: list[_InnerFold],
        alpha: float | None = None,
    ) -> PenaltyPath:
        """Return the unsolved equations for the model's grid, or for one `alpha` and its duals."""
        _, moments = _fit_steps(steps, features.moments)
        final = moments[-1]
        total_variance = _total_variance(final)
        grid = self.model.penalties(total_variance) if alpha is None else np.array([alpha])

        coded = np.zeros((targets.n_targets * self.model.n_outputs, self.chunks.n_rows))
        coded[:, targets.fold.train] = self.model.coded(targets.to_fit).T

        # K and α are both divided by the total variance. That changes no prediction, and keeps the
        # products within the range of single precision.
        weights = (final.factors * features.scales) ** 2 / total_variance
        system = partial(
            RidgeSystem, coded=coded, alphas=grid / total_variance, keeps_duals=alpha is not None
        )
        outer = features.projection
        return PenaltyPath(
            model=self.model,
            targets=targets,
            grid=grid,
            weights=weights.astype(np.float32),
            fills=features.fills,
            outer=system([outer], test=targets.fold.test),
            inner=[system([outer, fold.projection], test=fold.test) for fold in inner],
            has_features=bool(final.variances.any()),
        )

    def _solve(self, paths: list[PenaltyPath], threads: ThreadMap) -> None:
        """Advance all paths until they are finished, with one pass over the features each step."""
        weights = np.array([path.weights for path in paths])
        fills = np.array([path.fills for path in paths])
        for _ in range(MOST_STEPS):
            systems = []
            path_of_vector = []
            for index, unfinished in enumerate(threads(PenaltyPath.unfinished, paths)):
                for system in unfinished:
                    systems.append(system)
                    path_of_vector += [index] * len(system.vectors)
            if not systems:
                return
            products = self.chunks.gram_products(
                np.vstack([system.vectors for system in systems], dtype=np.float32),
                weights=weights,
                fills=fills,
                owners=np.array(path_of_vector),
                threads=threads,
            )
            # All systems have equally many vectors. The list waits for every thread.
            list(threads(RidgeSystem.advance, systems, np.split(products, len(systems))))
        message = f"Ridge did not converge in {MOST_STEPS} steps."
        warnings.warn(message, ConvergenceWarning, stacklevel=1)

    def _solution(
        self, path: PenaltyPath, features: FoldFeatures, steps: Steps, threads: ThreadMap
    ) -> Solution:
        """Return the coefficients and maps of a solved path with one penalty, in one more pass.

        The coefficients are Xᵀ a, and the pattern is Xᵀ d / n_train for the standardised decisions
        d. Both a and d are residuals already, so X need not be centred or residualised.
        """
        step_states, moments = _fit_steps(steps, features.moments)
        unreduced = moments[len(before_reductions(steps))]
        final = moments[-1]
        system = path.outer

        duals = system.duals[0] / _total_variance(final)  # undoes the division in `_path`
        predictions = system.predictions[0]
        sds = predictions.std(axis=0)
        decisions = np.zeros_like(duals)
        decisions[:, system.test] = (predictions / np.where(sds > 0, sds, np.inf)).T

        vectors = np.vstack([duals, decisions / system.n_train])
        # Each vector goes in at a size of 1, which single precision holds. The floor is for zeros.
        sizes = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-300)
        products = self.chunks.transposed_products(vectors / sizes, features.fills, threads)
        with_duals, with_decisions = np.split(products * sizes * features.scales, 2)

        # The model sees the features times `final.factors`, and the maps are of the features times
        # `unreduced.factors`. The two differ by the weights of bands.
        unreduced_factors = np.where(unreduced.factors > 0, unreduced.factors, 1)
        return Solution(
            step_states=step_states,
            model_state={
                "coefficients": (with_duals * final.factors).T,
                "intercepts": self.model.intercepts(system.means, path.targets.priors.unequal),
                "classes": np.arange(self.model.n_classes, dtype=float),
            },
            stored_moments=features.moments,
            weights=with_duals * final.factors**2 / unreduced_factors,
            pattern=with_decisions * unreduced.factors,
        )


def _fit_steps(steps: Steps, stored: Moments) -> tuple[list[Arrays], list[Moments]]:
    """Return each step's state, and the moments before any step and after each."""
    states = []
    moments = [stored]
    for step in steps:
        state, after = step.in_moments(moments[-1])
        states.append(state)
        moments.append(after)
    return states, moments


def _total_variance(moments: Moments) -> float:
    """Return the scale that penalties are measured against; 1 if nothing varies."""
    return float(moments.variances.sum()) or 1.0
