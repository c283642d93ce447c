"""The Lasso: by scikit-learn's coordinate descent, or in closed form after PCA."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter
from graphfmri.methods.steps.space import FoldView

_MOST_ITERATIONS = 10_000  # ten times scikit-learn's default, for the weakest penalties
_AUTO_DECADES = 3  # from the strongest penalty to the weakest, as in `LassoCV`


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
        from sklearn import linear_model

        return linear_model.Lasso(alpha=value, max_iter=_MOST_ITERATIONS)

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        # All coefficients are 0 once alpha reaches the largest covariance of a feature with the
        # target. By Cauchy and Schwarz, that is at most the product of their SDs.
        largest_feature_sd = view.features[0].std(axis=0).max(initial=0)
        strongest = largest_feature_sd * targets.std(axis=0)
        shares = np.logspace(0, -_AUTO_DECADES, self.auto_values)
        return np.outer(shares, np.where(strongest > 0, strongest, 1))

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        means = targets.mean(axis=0)
        solver = _soft_threshold if view.pca else _coordinate_descent
        for predictions in solver(view, targets - means, grid):
            predictions += means
            yield predictions


def _soft_threshold(view: FoldView, deviations: Array, grid: Array) -> Iterator[Array]:
    """Yield (n_test, n_targets) predictions of the centred targets, for each row of the grid.

    Principal components are orthogonal, so each coefficient has a closed form. With a component's
    variance v and its covariance c with the target, it is sign(c) max(|c| − α, 0) / v.
    """
    train, test = view.components
    covariances = train.T @ deviations / len(train)  # (n_components, n_targets)
    magnitudes = np.abs(covariances)
    largest_magnitudes = magnitudes.max(axis=1)
    test_over_variances = test * (len(train) / view.eigenvalues)
    for alphas in grid:
        used = largest_magnitudes > alphas.min()  # most components are out at most penalties
        shrunk = magnitudes[used] - alphas
        np.maximum(shrunk, 0, out=shrunk)
        np.copysign(shrunk, covariances[used], out=shrunk)
        yield test_over_variances[:, used] @ shrunk


def _coordinate_descent(view: FoldView, deviations: Array, grid: Array) -> Iterator[Array]:
    """Yield the same as `_soft_threshold` for any features, from one path for each target."""
    from sklearn import linear_model

    train, test = view.features
    train = np.asfortranarray(train)  # or scikit-learn would copy it for each target
    predictions = np.empty((len(grid), len(test), deviations.shape[1]))
    for target, (y, alphas) in enumerate(zip(deviations.T, grid.T, strict=True)):
        _, path, _ = linear_model.lasso_path(train, y, alphas=alphas, max_iter=_MOST_ITERATIONS)
        largest_first = np.argsort(-alphas, kind="stable")  # the order of the path
        predictions[largest_first, :, target] = (test @ path).T
    yield from predictions
