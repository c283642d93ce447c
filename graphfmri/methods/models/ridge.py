"""Ridge: one eigendecomposition serves every alpha, every target and every inner fold.

Rotating the features changes nothing, so ridge is fitted on all principal components. Their
training scores S are orthogonal, with sums of squares λ, so the weights for a centred target y are

    w = Sᵀ y / (λ + α).
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.linear import LeastSquaresModel
from graphfmri.methods.models.model import Hyperparameter, Size
from graphfmri.methods.steps.space import FoldView
from graphfmri.methods.steps.standardise import mean_squares

# The ends of `auto`, as powers of 10 times the features' total variance.
_STRONGEST_PENALTY = 2.5
_WEAKEST_PENALTY = -3

_SMALLEST_RELATIVE_ALPHA = 1e-8  # of the top eigenvalue; I − H then keeps half of its digits
_HIGHEST_LEVERAGE = 1 - 1e-6  # at 1, only the held-out rows determine some regressor's slope


class Ridge(LeastSquaresModel):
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
        from sklearn import linear_model

        if self.n_classes:
            return linear_model.RidgeClassifier(alpha=value)
        return linear_model.Ridge(alpha=value)

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        coded = self.coded(y[:, None])
        if not _cross_products(X, coded - coded.mean(axis=0)).any():
            X = np.zeros_like(X)  # so that the weights are exactly 0, as in `solve`
        return super().fit(X, y, value)

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return self.penalties(view.total_variance)

    def penalties(self, total_variance: float) -> Array:
        """Return (n_values,) the alphas to try, for features with that summed training variance."""
        if self.alpha != "auto":
            return np.array(self._listed_values, float)
        return total_variance * np.logspace(_STRONGEST_PENALTY, _WEAKEST_PENALTY, self.auto_values)

    def scores(self, fitted: Array, means: Array, unequal: Array) -> Array:
        """Return scores, from `fitted` values of the coded targets less their training `means`.

        Both have a last axis of n_targets * n_outputs, as `coded` gives it.
        """
        return self._with_axis_of_outputs(fitted + self.intercepts(means, unequal))

    def memory(self, size: Size) -> int:
        # `_held_out` has one inner fold's arrays for all alphas at once.
        n_held_out = size.n_train / size.n_inner
        per_alpha = 3 * n_held_out * size.n_targets * self.n_outputs
        if size.suits_hat_matrix:
            per_alpha += n_held_out * (size.rank + 3 * n_held_out)
        return super().memory(size) + int(8 * self.n_values * per_alpha)

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterator[Array]:
        train, test = view.components
        coded = self.coded(targets)
        means = coded.mean(axis=0)
        products = _cross_products(train, coded - means)
        for alphas in np.repeat(grid, self.n_outputs, axis=1):
            weights = products / (view.eigenvalues[:, None] + alphas)
            yield self.scores(test @ weights, means, unequal)

    def solve_inner_folds(
        self, view: FoldView, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterable[Array] | None:
        alphas = grid[:, :1]  # they are the same for every target
        if max(len(rows) for rows in folds) > len(view.eigenvalues):
            return None  # with so few components, refitting is faster
        if alphas.min() < _SMALLEST_RELATIVE_ALPHA * view.eigenvalues[0]:
            return None  # I − H would be lost to rounding
        if view.projection is None:
            n_train = len(targets)
            basis = np.full((n_train, 1), n_train**-0.5)
        else:
            basis = view.projection.basis
            if max(np.linalg.norm(basis[rows], ord=2) for rows in folds) > _HIGHEST_LEVERAGE:
                return None  # an inner fold holds all of a site, so I − H has no inverse there
        coded = self.coded(targets)
        return self._held_out(view, folds, coded, alphas=alphas, basis=basis, unequal=unequal)

    def _held_out(
        self,
        view: FoldView,
        folds: Sequence[Array],
        coded: Array,
        *,
        alphas: Array,
        basis: Array,
        unequal: Array,
    ) -> Iterator[Array]:
        """Yield each inner fold's scores for all `alphas`, (n_values, 1), without refitting.

        If a penalised least-squares fit to all rows is H y, then the same fit without the rows i
        has the errors (I − H)_ii⁻¹ (y − H y)_i on them. That is applied to two fits:

        - On the mean and the covariates alone, H = Q Qᵀ, with their `basis` Q, (n_train, rank).
        - On those and the features, H = Q Qᵀ + S diag(1 / (λ + α)) Sᵀ.

        The difference between the two errors is what the features add. By Frisch, Waugh and Lovell,
        that is ridge on features from which the inner fold has regressed the covariates out again.
        """
        components = view.components[0]
        totals = coded.sum(axis=0)
        covariate_residuals = coded - basis @ (basis.T @ coded)
        products = components.T @ covariate_residuals
        for rows in folds:
            covariate_part = np.eye(len(rows)) - basis[rows] @ basis[rows].T  # (I − H)_ii
            covariate_errors = np.linalg.inv(covariate_part) @ covariate_residuals[rows]
            inner_means = (totals - coded[rows].sum(axis=0)) / (len(coded) - len(rows))

            # From here on, arrays have a first axis of alphas.
            shrunk = components[rows] / (view.eigenvalues + alphas)[:, None, :]
            residuals = covariate_residuals[rows] - shrunk @ products
            fitted = -np.linalg.inv(covariate_part - shrunk @ components[rows].T) @ residuals
            fitted += covariate_errors + self.intercepts(inner_means, unequal)
            yield self._with_axis_of_outputs(fitted)


def _cross_products(features: Array, deviations: Array) -> Array:
    """Return (n_features, n_coded) Xᵀ y for centred targets y, with rounding errors set to 0.

    A feature can have the same mean in both classes, as a binary edge can. Weights fitted to the
    rounding errors of that 0 would still rank the test rows.
    """
    products = features.T @ deviations
    # By Cauchy and Schwarz, (xᵀ y)² is at most |x|² |y|².
    largest = np.outer(mean_squares(features), mean_squares(deviations)) * len(features) ** 2
    return products * exceeds_rounding(products**2, largest)
