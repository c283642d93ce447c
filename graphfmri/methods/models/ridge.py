"""Ridge: one eigendecomposition serves every alpha, every target and every inner fold."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.linear import OnSigns
from graphfmri.methods.models.model import Hyperparameter, Size
from graphfmri.methods.steps.space import FoldView
from graphfmri.methods.steps.standardise import mean_squares


class Ridge(OnSigns):
    """Least squares with a squared penalty. Classes are coded as ±1."""

    hyperparameter = "alpha"
    targets_per_task = 1024
    needs = "gram"
    works_by_products = True
    auto_values = 12
    method: Literal["ridge"] = "ridge"
    alpha: Hyperparameter = "auto"
    """As in scikit-learn's `Ridge` and `RidgeClassifier`."""

    @property
    def solves_targets_together(self) -> bool:
        return True

    def estimator(self, value: float) -> Any:
        return (linear_model.RidgeClassifier if self.n_classes else linear_model.Ridge)(value)

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        coded = self.code(y[:, None])
        covaries = _products(X, coded - coded.mean(axis=0)).any()
        return super().fit(X if covaries else np.zeros_like(X), y, value)

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return self.penalties(view.total_variance)

    def penalties(self, total_variance: float) -> Array:
        if self.alpha == "auto":
            return total_variance * np.logspace(2.5, -3, self.auto_values)
        return np.array(getattr(self.alpha, "tune", [self.alpha]), float)

    def scores(self, fitted: Array, means: Array, unequal: Array) -> Array:
        """From a fit to the coded targets, less their `means`."""
        return self._by_output(fitted + self.intercepts(means, unequal))

    def memory(self, size: Size) -> int:
        held_out = size.n_train / size.n_inner
        by_value = held_out * (size.rank + 3 * held_out) * size.suits_hat_matrix
        by_value += 3 * held_out * size.n_targets * self.n_outputs
        return super().memory(size) + int(8 * self.n_values * by_value)

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterator[Array]:
        train, test = view.components
        coded = self.code(targets)
        means = coded.mean(axis=0)
        projections = _products(train, coded - means)
        for alphas in np.repeat(grid, self.n_outputs, axis=1):
            weights = projections / (view.eigenvalues[:, None] + alphas)
            yield self.scores(test @ weights, means, unequal)

    def solve_inner_folds(
        self, view: FoldView, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterable[Array] | None:
        eigenvalues, alphas = view.eigenvalues, grid[:, :1]
        if max(map(len, folds)) > len(eigenvalues) or alphas.min() < 1e-8 * eigenvalues[0]:
            return None  # slower than refitting, or I − H would be lost to rounding
        basis = np.full((len(targets), 1), len(targets) ** -0.5)
        if view.projection is not None:
            basis = view.projection.basis
            if max(np.linalg.norm(basis[rows], 2) for rows in folds) > 1 - 1e-6:
                return None  # an inner fold holds all of a site
        return self._held_out(view, folds, self.code(targets), alphas, basis, unequal)

    def _held_out(
        self,
        view: FoldView,
        folds: Sequence[Array],
        coded: Array,
        alphas: Array,
        basis: Array,
        unequal: Array,
    ) -> Iterator[Array]:
        """With hat matrix H, the errors on held-out rows i are (I − H)_ii⁻¹ (y − H y)_i.

        `basis` spans the mean and the covariates. By Frisch, Waugh and Lovell, what the features
        add to the fit on those is the fit on their residuals.
        """
        scores = view.components[0]
        deviations, total = coded - basis @ (basis.T @ coded), coded.sum(axis=0)
        projections = scores.T @ deviations
        for rows in folds:
            smoothed = scores[rows] / (view.eigenvalues + alphas)[:, None, :]
            residuals = deviations[rows] - smoothed @ projections
            plain = np.eye(len(rows)) - basis[rows] @ basis[rows].T
            fitted = -np.linalg.inv(plain - smoothed @ scores[rows].T) @ residuals
            means = (total - coded[rows].sum(axis=0)) / (len(coded) - len(rows))
            fitted += np.linalg.inv(plain) @ deviations[rows] + self.intercepts(means, unequal)
            yield self._by_output(fitted)


def _products(features: Array, deviations: Array) -> Array:
    """(n_features, n_targets) each feature's product with each centred target, or exactly 0.

    A feature can have the same mean in both classes, as a binary edge can. Weights fitted to the
    rounding errors of that 0 would still rank the test rows.
    """
    products = features.T @ deviations
    largest = np.outer(mean_squares(features), mean_squares(deviations)) * len(features) ** 2
    return products * exceeds_rounding(products**2, largest)
