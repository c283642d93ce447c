"""Ridge, Lasso, least squares and logistic regression."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array, Arrays
from graphfmri.models.model import Model
from graphfmri.models.space import Split

_LASSO_ITERATIONS = 10_000


class LinearModel(Model):
    def estimator(self, value: float) -> Any:
        raise NotImplementedError

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        fitted = self.estimator(value).fit(X, y)
        return {
            "coefficients": np.atleast_2d(fitted.coef_).T,
            "intercepts": np.atleast_1d(fitted.intercept_),
            "classes": getattr(fitted, "classes_", np.empty(0)),
        }

    def decide(self, state: Arrays, X: Array) -> Array:
        return self._from_scores(X @ state["coefficients"] + state["intercepts"], state["classes"])


class Ridge(LinearModel):
    """One eigendecomposition serves every alpha, every target and every inner fold."""

    hyperparameter = "alpha"
    columns_per_task = 1024
    sees_only_distances = True

    def estimator(self, value: float) -> Any:
        return (linear_model.RidgeClassifier if self.n_classes else linear_model.Ridge)(value)

    def auto_grid(self, split: Split, targets: Array) -> Array:
        return split.total_variance * np.logspace(2.5, -3, 12)

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return (decisions - signs) ** 2

    def solve(self, split: Split, targets: Array, grid: Array) -> Iterator[Array]:
        train, test = split.components
        coded = self._code(targets)
        means = coded.mean(axis=0)
        projections = train.T @ (coded - means)
        for alphas in np.repeat(grid, coded.shape[1] // targets.shape[1], axis=1):
            yield self._decode(test @ (projections / (split.eigenvalues[:, None] + alphas)) + means)

    def solve_inner_folds(
        self, split: Split, folds: Sequence[Array], targets: Array, grid: Array
    ) -> Iterable[Array] | None:
        eigenvalues, alphas = split.eigenvalues, grid[:, :1]
        if max(map(len, folds)) > len(eigenvalues) or alphas.min() < 1e-8 * eigenvalues[0]:
            return None  # slower than refitting, or I − H would be lost to rounding
        return self._held_out(split, folds, self._code(targets), alphas)

    def _held_out(
        self, split: Split, folds: Sequence[Array], coded: Array, alphas: Array
    ) -> Iterator[Array]:
        """With hat matrix H, the errors on held-out rows i are (I − H)_ii⁻¹ (y − H y)_i."""
        scores = split.components[0]
        deviations = coded - coded.mean(axis=0)
        projections = scores.T @ deviations
        for rows in folds:
            smoothed = scores[rows] / (split.eigenvalues + alphas)[:, None, :]
            residuals = deviations[rows] - smoothed @ projections
            complement = np.eye(len(rows)) - 1 / len(scores) - smoothed @ scores[rows].T
            yield self._decode(coded[rows] - np.linalg.inv(complement) @ residuals)

    def _code(self, targets: Array) -> Array:
        if self.n_classes <= 2:
            return 2 * targets - 1 if self.n_classes else targets
        return 2.0 * (targets[..., None] == np.arange(self.n_classes)).reshape(len(targets), -1) - 1

    def _decode(self, fitted: Array) -> Array:
        if self.n_classes <= 2:
            return fitted
        return fitted.reshape(*fitted.shape[:-1], -1, self.n_classes).argmax(axis=-1)


class Lasso(LinearModel):
    hyperparameter = "alpha"
    columns_per_task = 1024

    def estimator(self, value: float) -> Any:
        return linear_model.Lasso(value, max_iter=_LASSO_ITERATIONS)

    def auto_grid(self, split: Split, targets: Array) -> Array:
        # At the top, by Cauchy and Schwarz, every coefficient is 0.
        largest = split.features[0].std(axis=0).max(initial=0) * targets.std(axis=0)
        return np.outer(np.logspace(0, -3, 20), np.where(largest > 0, largest, 1))

    def solve(self, split: Split, targets: Array, grid: Array) -> Iterable[Array]:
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


class LeastSquares(LinearModel):
    columns_per_task = 1024
    sees_only_distances = True

    def estimator(self, value: float) -> Any:
        return linear_model.LinearRegression()

    def solve(self, split: Split, targets: Array, grid: Array) -> Iterable[Array]:
        train, test = split.features
        if not train.shape[1]:
            return super().solve(split, targets, grid)
        return [self.estimator(0).fit(train, targets).predict(test).reshape(len(test), -1)]


class Logistic(LinearModel):
    hyperparameter = "C"
    sees_only_distances = True

    def estimator(self, value: float) -> Any:
        return linear_model.LogisticRegression(C=value, tol=1e-8, max_iter=5000)

    def inputs(self, split: Split) -> tuple[Array, Array]:
        return split.components  # the same fit, in at most n_train dimensions

    def auto_grid(self, split: Split, targets: Array) -> Array:
        return np.array([0.03, 0.3, 1, 3, 10, 30, 300, 3000]) / split.total_variance

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return np.logaddexp(0, -signs * decisions)
