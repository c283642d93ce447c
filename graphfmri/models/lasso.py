"""The Lasso, in closed form after PCA."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array
from graphfmri.models.linear import LinearModel
from graphfmri.models.model import Hyperparameter, Size
from graphfmri.runtime.resources import SECONDS_PER_VALUE
from graphfmri.steps.space import Split

_LASSO_ITERATIONS = 10_000


class Lasso(LinearModel):
    """Least squares with an absolute penalty."""

    hyperparameter = "alpha"
    columns_per_task = 1024
    auto_values = 20
    passes = 4
    problems = ("regression",)
    method: Literal["lasso"] = "lasso"
    alpha: Hyperparameter = "auto"
    """As in scikit-learn's `Lasso`."""

    def estimator(self, value: float) -> Any:
        return linear_model.Lasso(value, max_iter=_LASSO_ITERATIONS)

    def auto_grid(self, split: Split, targets: Array) -> Array:
        # At the top, by Cauchy and Schwarz, every coefficient is 0.
        largest = split.features[0].std(axis=0).max(initial=0) * targets.std(axis=0)
        return np.outer(np.logspace(0, -3, self.auto_values), np.where(largest > 0, largest, 1))

    def seconds(self, size: Size) -> float:
        if not self.pca:
            return super().seconds(size)
        return (
            (size.n_train + size.rank) * self.n_fits(size) * size.n_columns * SECONDS_PER_VALUE / 4
        )

    def solve(self, split: Split, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        means = targets.mean(axis=0)
        solver = self._soft_threshold if split.pca else self._coordinate_descent
        for decisions in solver(split, targets - means, grid):
            decisions += means
            yield decisions

    def _soft_threshold(self, split: Split, targets: Array, grid: Array) -> Iterator[Array]:
        """Principal components are orthogonal, so each coefficient has a closed form."""
        train, test = split.components
        covariances = train.T @ targets / len(train)
        sizes, test = np.abs(covariances), test * (len(train) / split.eigenvalues)
        largest = sizes.max(axis=1)
        for alphas in grid:
            used = largest > alphas.min()  # most components are out at most penalties
            shrunk = sizes[used] - alphas
            np.maximum(shrunk, 0, out=shrunk)
            yield test[:, used] @ np.copysign(shrunk, covariances[used], out=shrunk)

    def _coordinate_descent(self, split: Split, targets: Array, grid: Array) -> Iterator[Array]:
        train, test = np.asfortranarray(split.features[0]), split.features[1]
        decisions = np.empty((len(grid), len(test), targets.shape[1]))
        for column, (y, alphas) in enumerate(zip(targets.T, grid.T, strict=True)):
            path = linear_model.lasso_path(train, y, alphas=alphas, max_iter=_LASSO_ITERATIONS)[1]
            decisions[np.argsort(-alphas, kind="stable"), :, column] = (test @ path).T
        yield from decisions
