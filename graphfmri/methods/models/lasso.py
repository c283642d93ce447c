"""The Lasso, in closed form after PCA."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter
from graphfmri.methods.steps.space import FoldView

_LASSO_ITERATIONS = 10_000


class Lasso(LinearModel):
    """Least squares with an absolute penalty."""

    hyperparameter = "alpha"
    targets_per_task = 1024
    auto_values = 20
    problems = ("regression",)
    method: Literal["lasso"] = "lasso"
    alpha: Hyperparameter = "auto"
    """As in scikit-learn's `Lasso`."""

    @property
    def solves_targets_together(self) -> bool:
        return bool(self.pca)

    def estimator(self, value: float) -> Any:
        return linear_model.Lasso(value, max_iter=_LASSO_ITERATIONS)

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        # At the top, by Cauchy and Schwarz, every coefficient is 0.
        largest = view.features[0].std(axis=0).max(initial=0) * targets.std(axis=0)
        return np.outer(np.logspace(0, -3, self.auto_values), np.where(largest > 0, largest, 1))

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        means = targets.mean(axis=0)
        solver = self._soft_threshold if view.pca else self._coordinate_descent
        for decisions in solver(view, targets - means, grid):
            decisions += means
            yield decisions

    def _soft_threshold(self, view: FoldView, targets: Array, grid: Array) -> Iterator[Array]:
        """Principal components are orthogonal, so each coefficient has a closed form."""
        train, test = view.components
        covariances = train.T @ targets / len(train)
        sizes, test = np.abs(covariances), test * (len(train) / view.eigenvalues)
        largest = sizes.max(axis=1)
        for alphas in grid:
            used = largest > alphas.min()  # most components are out at most penalties
            shrunk = sizes[used] - alphas
            np.maximum(shrunk, 0, out=shrunk)
            yield test[:, used] @ np.copysign(shrunk, covariances[used], out=shrunk)

    def _coordinate_descent(self, view: FoldView, targets: Array, grid: Array) -> Iterator[Array]:
        train, test = np.asfortranarray(view.features[0]), view.features[1]
        decisions = np.empty((len(grid), len(test), targets.shape[1]))
        for target, (y, alphas) in enumerate(zip(targets.T, grid.T, strict=True)):
            path = linear_model.lasso_path(train, y, alphas=alphas, max_iter=_LASSO_ITERATIONS)[1]
            decisions[np.argsort(-alphas, kind="stable"), :, target] = (test @ path).T
        yield from decisions
