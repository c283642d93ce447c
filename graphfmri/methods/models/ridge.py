"""Ridge: one decomposition serves every alpha and every target.

For centred features X and a centred target y, the weights are

    w = (XᵀX + α I)⁻¹ Xᵀ y = Xᵀ (X Xᵀ + α I)⁻¹ y.

For a few targets, the smaller of those two systems is solved *directly*. Many targets, such as
permutations, repay the cost of the principal components. Their training scores S are orthogonal,
with sums of squares λ, so the weights on them are simply Sᵀ y / (λ + α).

Inner folds are fitted in the cheapest of three ways, which give the same scores:

- From the outer fit's hat matrix, which suits many targets or many inner folds.
- From the outer fold's XᵀX less the held-out rows' part, if features are fewer than rows.
- By `solve`, on a view of each inner fold.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.linear import LeastSquaresModel
from graphfmri.methods.models.model import Hyperparameter, Size, coded_targets
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.standardise import mean_squares
from graphfmri.numerics.solvers.principal_components import leading_eigenpairs
from graphfmri.numerics.solvers.shifted_systems import shifted_products
from graphfmri.options import Cite, Phrase, phrase

# The ends of `auto`, as powers of 10 times the features' total variance.
_STRONGEST_PENALTY = 2.5
_WEAKEST_PENALTY = -3

_SMALLEST_RELATIVE_ALPHA = 1e-8  # of the top eigenvalue; I − H then keeps half of its digits
_HIGHEST_LEVERAGE = 1 - 1e-6  # at 1, only the held-out rows determine some regressor's slope
_MOST_VECTORS_PER_DIMENSION = 4  # a vector is one target at one alpha; more repay the components

# Other work, as the operations that a matrix product does in the same time.
_OPERATIONS_OF_A_FOLD = 1e7  # setting up an inner fold, however small
_OPERATIONS_OF_A_VALUE = 300  # a few passes over one value of an array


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

    def in_words(self, cite: Cite) -> Phrase:
        grid = (
            f"{self.auto_values} log-spaced values from {10**_WEAKEST_PENALTY:.3g} to "
            f"{10**_STRONGEST_PENALTY:.3g} times the features' total variance"
        )
        return phrase(
            "ridge",
            "a ridge classifier" if self.n_classes else "ridge regression",
            ", with",
            self.hyperparameter_in_words("the penalty α", grid),
        )

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        classes = np.unique(y) if self.n_classes else np.empty(0)  # training may lack some
        numbered = np.searchsorted(classes, y) if self.n_classes else y
        coded = coded_targets(numbered, len(classes))
        means = X.mean(axis=0)
        weights = _weights(X - means, coded - coded.mean(axis=0), alpha=value)
        return {
            "coefficients": weights,
            "intercepts": coded.mean(axis=0) - means @ weights,
            "classes": classes,
        }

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
        # Both shortcuts for inner folds have one fold's arrays for all alphas at once.
        n_held_out = size.n_train / size.n_inner
        per_alpha = 3 * n_held_out * size.n_targets * self.n_outputs
        if self._prefers_hat_matrix(size):
            per_alpha += n_held_out * (size.rank + 3 * n_held_out)
        return super().memory(size) + int(8 * self.n_values * per_alpha)

    def operations(self, size: Size) -> float:
        n_scores = size.n_train * self.n_values * size.n_targets * self.n_outputs
        of_scoring = _OPERATIONS_OF_A_VALUE * n_scores
        if self._prefers_hat_matrix(size):
            return self._operations_by_hat_matrix(size) + of_scoring
        return self._operations_by_refitting(size) + of_scoring

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterator[Array]:
        coded = self.coded(targets)
        means = coded.mean(axis=0)
        alphas = np.repeat(grid, self.n_outputs, axis=1)
        solver = _directly if _suits_direct_solving(view, alphas) else _on_components
        for fitted in solver(view, coded - means, alphas):
            yield self.scores(fitted, means, unequal)

    def solve_inner_folds(
        self, view: FoldView, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterable[Array] | None:
        n_train, n_targets = targets.shape
        basis = view.removed_basis
        if view.projection is not None:
            leverage = max(np.linalg.norm(basis[rows], ord=2) for rows in folds)
            if leverage > _HIGHEST_LEVERAGE:
                return None  # an inner fold holds all of a site, so its slope has no solution
        coded = self.coded(targets)
        size = Size(
            n_rows=n_train,
            n_train=n_train,
            n_features=view.n_selected,
            n_targets=n_targets,
            n_inner=len(folds),
            refitted=False,
        )
        # The estimate takes the folds to be of one size, and the features to be of full rank.
        if self._prefers_hat_matrix(size) and max(map(len, folds)) <= len(view.eigenvalues):
            alphas = grid[:, :1]  # they are the same for every target
            if alphas.min() < _SMALLEST_RELATIVE_ALPHA * view.eigenvalues[0]:
                return None  # I − H would be lost to rounding
            return self._by_hat_matrix(
                view, folds, coded, alphas=alphas, basis=basis, unequal=unequal
            )
        alphas = np.repeat(grid, self.n_outputs, axis=1)
        if view.is_narrow and _suits_direct_solving(view, alphas):
            return self._by_subtraction(
                view, folds, coded, alphas=alphas, basis=basis, unequal=unequal
            )
        return None

    def _by_subtraction(
        self,
        view: FoldView,
        folds: Sequence[Array],
        coded: Array,
        *,
        alphas: Array,
        basis: Array,
        unequal: Array,
    ) -> Iterator[Array]:
        """Yield each inner fold's scores for all `alphas`, (n_values, n_coded), from sums.

        A sum over an inner fold's training rows is that over all rows, less that over the held-out
        ones. In those sums, regressing the features X on the `basis` Q of the mean and the
        covariates has the slopes B = (QᵀQ)⁻¹ QᵀX. It leaves XᵀX − Bᵀ QᵀX, and Xᵀy − Bᵀ Qᵀy.
        """
        X = view.features[0]
        totals = coded.sum(axis=0)
        y = coded - totals / len(coded)
        all_xy = X.T @ y
        all_qx = basis.T @ X
        all_qy = basis.T @ y
        for rows in folds:
            held_x = X[rows]
            held_q = basis[rows]
            qq = np.eye(basis.shape[1]) - held_q.T @ held_q
            qx = all_qx - held_q.T @ held_x
            qy = all_qy - held_q.T @ y[rows]
            slopes = np.linalg.solve(qq, qx)
            xx = view.scatter - held_x.T @ held_x
            xx -= slopes.T @ qx
            xy = all_xy - held_x.T @ y[rows] - slopes.T @ qy

            fitted = shifted_products(held_x - held_q @ slopes, xx, xy, alphas)
            yield self.scores(fitted, _means_without(coded, rows, totals), unequal)

    def _by_hat_matrix(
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
            inner_means = _means_without(coded, rows, totals)

            # From here on, arrays have a first axis of alphas.
            shrunk = components[rows] / (view.eigenvalues + alphas)[:, None, :]
            residuals = covariate_residuals[rows] - shrunk @ products
            fitted = -np.linalg.inv(covariate_part - shrunk @ components[rows].T) @ residuals
            fitted += covariate_errors + self.intercepts(inner_means, unequal)
            yield self._with_axis_of_outputs(fitted)

    # What the ways cost, counted in the operations that a matrix product does in that time.

    def _prefers_hat_matrix(self, size: Size) -> bool:
        if size.refitted:
            return False
        return self._operations_by_hat_matrix(size) < self._operations_by_refitting(size)

    def _operations_by_hat_matrix(self, size: Size) -> float:
        n_held_out = size.n_train / size.n_inner
        n_coded = size.n_targets * self.n_outputs
        # For one row and one alpha: its part of H, of the inverse, and of the products with both.
        of_a_row = n_held_out * (2 * size.rank + 5 * n_held_out) + 2 * n_held_out * n_coded
        of_a_row += 2 * size.rank * n_coded
        return _operations_for_components(size) + self.n_values * size.n_train * of_a_row

    def _operations_by_refitting(self, size: Size) -> float:
        n_vectors = self.n_values * size.n_targets * self.n_outputs
        inner = size._replace(n_train=size.n_train - size.n_train // size.n_inner)
        if self.pca or n_vectors > _MOST_VECTORS_PER_DIMENSION * inner.rank:
            of_outer = _operations_for_components(size)
            of_inner = _operations_for_components(inner)
        else:
            # Cholesky's method costs rank³ / 2 for each alpha, and a tridiagonal form 3 rank³.
            of_outer = size.rank**3 / 2
            n_rotated = min(n_vectors, size.n_train / size.n_inner)
            of_inner = min(self.n_values / 2, 3) * inner.rank**3 + 3 * inner.rank**2 * n_rotated
            of_inner += _OPERATIONS_OF_A_VALUE * inner.rank * n_vectors
            if size.is_narrow:
                of_outer += 2 * size.n_train * size.rank**2  # XᵀX, and its parts
        of_inner += _OPERATIONS_OF_A_FOLD + _OPERATIONS_OF_A_VALUE * inner.n_train * inner.rank
        return of_outer + size.n_inner * of_inner + 2 * size.n_train * size.rank * n_vectors


def _operations_for_components(size: Size) -> float:
    """Return the cost of `eigh`, and where features are few, of XᵀX and the rows' scores."""
    of_rows = 5 * size.n_train * size.rank**2 if size.is_narrow else 0
    return 13 * size.rank**3 + of_rows


def _suits_direct_solving(view: FoldView, alphas: Array) -> bool:
    """Return whether to do without components, for `alphas` of (n_values, n_coded)."""
    if view.pca or view.has_components:
        return False
    if alphas.size > _MOST_VECTORS_PER_DIMENSION * min(view.n_selected, len(view.train)):
        return False
    # Components leave out what is only rounding error, which a tiny alpha would not hold down.
    return bool(alphas.min() >= _SMALLEST_RELATIVE_ALPHA * view.sum_of_squares)


def _directly(view: FoldView, deviations: Array, alphas: Array) -> Array:
    """Return (n_values, n_test, n_coded) predictions of the centred targets, `deviations`."""
    if view.is_narrow:
        train, test = view.features
        return shifted_products(test, view.scatter, _cross_products(train, deviations), alphas)
    train_gram, test_gram = view.kernel
    # As in `_cross_products`: if Xᵀ y is only rounding error, then so is X Xᵀ y.
    largest = np.trace(train_gram) ** 2 * mean_squares(deviations)
    is_related = exceeds_rounding(mean_squares(train_gram @ deviations), largest)
    return shifted_products(test_gram, train_gram, deviations * is_related, alphas)


def _on_components(view: FoldView, deviations: Array, alphas: Array) -> Iterator[Array]:
    """Yield the same as `_directly`, for one row of `alphas` at a time."""
    train, test = view.components
    products = _cross_products(train, deviations)
    for row in alphas:
        yield test @ (products / (view.eigenvalues[:, None] + row))


def _means_without(values: Array, rows: Array, totals: Array) -> Array:
    """Return (n_coded,) the means of `values` outside some `rows`, from their `totals` in all."""
    return (totals - values[rows].sum(axis=0)) / (len(values) - len(rows))


def _weights(centred: Array, deviations: Array, alpha: float) -> Array:
    """Return (n_features, n_coded) the weights of `centred` features for centred targets.

    They are (XᵀX + α)⁻¹ Xᵀ y, and also Xᵀ (X Xᵀ + α)⁻¹ y. The smaller matrix is decomposed.
    """
    products = _cross_products(centred, deviations)
    n_rows, n_features = centred.shape
    if n_features <= n_rows:
        eigenvalues, axes = leading_eigenpairs(centred.T @ centred)
        return (axes / (eigenvalues + alpha)) @ (axes.T @ products)
    eigenvalues, vectors = leading_eigenpairs(centred @ centred.T)
    duals = (vectors / (eigenvalues + alpha)) @ (vectors.T @ deviations)
    return (centred.T @ duals) * products.any(axis=0)  # exactly 0 if they are, as in `solve`


def _cross_products(features: Array, deviations: Array) -> Array:
    """Return (n_features, n_coded) Xᵀ y for centred targets y, with rounding errors set to 0.

    A feature can have the same mean in both classes, as a binary edge can. Weights fitted to the
    rounding errors of that 0 would still rank the test rows.
    """
    products = features.T @ deviations
    # By Cauchy and Schwarz, (xᵀ y)² is at most |x|² |y|².
    largest = np.outer(mean_squares(features), mean_squares(deviations)) * len(features) ** 2
    return products * exceeds_rounding(products**2, largest)
