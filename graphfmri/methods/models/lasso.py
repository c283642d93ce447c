"""The Lasso: by an exact active-set method, or in closed form after PCA."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter, Size
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.options import Cite, Phrase, phrase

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

    def in_words(self, cite: Cite) -> Phrase:
        grid = (
            f"{self.auto_values} log-spaced values from {10**-_AUTO_DECADES:g} to 1 times the "
            "product of the target's and the largest feature's standard deviations"
        )
        return phrase(
            "the lasso", "the lasso, with", self.hyperparameter_in_words("the penalty α", grid)
        )

    def memory(self, size: Size) -> int:
        # The solver's Cholesky factor, and the Gram matrix of up to 1.5 times as many features.
        of_solver = 0 if self.pca else 8 * 4 * size.rank**2
        return super().memory(size) + of_solver

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        means = X.mean(axis=0)
        centred = X - means
        deviations = y - y.mean()
        if self.pca:  # then X holds components
            covariances = centred.T @ deviations / len(X)
            coefficients = _shrunk_towards_0(covariances, value) / centred.var(axis=0)
        else:
            from graphfmri.numerics.solvers.active_set import LassoSolver

            ((active, weights),) = LassoSolver(centred).path(deviations, np.array([value]))
            coefficients = np.zeros(X.shape[1])
            coefficients[active] = weights
        return {
            "coefficients": coefficients[:, None],
            "intercepts": np.array([y.mean() - means @ coefficients]),
            "classes": np.empty(0),
        }

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        # All coefficients are 0 once alpha reaches the largest covariance of a feature with the
        # target. By Cauchy and Schwarz, that is at most the product of their SDs.
        largest_feature_sd = view.features[0].std(axis=0).max(initial=0)
        strongest = largest_feature_sd * targets.std(axis=0)
        shares = np.logspace(0, -_AUTO_DECADES, self.auto_values)
        return np.outer(shares, np.where(strongest > 0, strongest, 1))

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        means = targets.mean(axis=0)
        solver = _soft_threshold if view.pca else _active_set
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
    largest_magnitudes = np.abs(covariances).max(axis=1)
    test_over_variances = test * (len(train) / view.eigenvalues)
    for alphas in grid:
        used = largest_magnitudes > alphas.min()  # most components are out at most penalties
        yield test_over_variances[:, used] @ _shrunk_towards_0(covariances[used], alphas)


def _shrunk_towards_0(covariances: Array, alphas: Array | float) -> Array:
    """Return sign(c) max(|c| − α, 0) for the covariances c."""
    shrunk = np.abs(covariances)
    shrunk -= alphas
    np.maximum(shrunk, 0, out=shrunk)
    return np.copysign(shrunk, covariances, out=shrunk)


def _active_set(view: FoldView, deviations: Array, grid: Array) -> Iterator[Array]:
    """Yield the same as `_soft_threshold` for any features, from one path for each target."""
    from graphfmri.numerics.solvers.active_set import LassoSolver

    train, test = view.features
    solver = LassoSolver(train)
    predictions = np.empty((len(grid), len(test), deviations.shape[1]))
    for target, (y, alphas) in enumerate(zip(deviations.T, grid.T, strict=True)):
        largest_first = np.argsort(-alphas, kind="stable")
        path = solver.path(y, alphas[largest_first])
        for grid_row, (active, weights) in zip(largest_first, path, strict=True):
            predictions[grid_row, :, target] = test[:, active] @ weights
    yield from predictions
