"""Ridge: one eigendecomposition serves every alpha, every target and every inner fold."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array
from graphfmri.models.linear import LinearModel
from graphfmri.models.model import Hyperparameter
from graphfmri.steps.space import Split


class Ridge(LinearModel):
    """Least squares with a squared penalty. Classes are coded as ±1."""

    hyperparameter = "alpha"
    columns_per_task = 1024
    needs = "gram"
    method: Literal["ridge"] = "ridge"
    alpha: Hyperparameter = "auto"
    """As in scikit-learn's `Ridge` and `RidgeClassifier`."""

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
