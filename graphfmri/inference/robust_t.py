"""A t statistic for each feature that takes the person as its unit, and its nulls.

The usual t assumes that all rows vary alike and are independent. This one takes its standard error
from each unit's own residuals (HC2, or CR2 where a unit has several cells; Bell and McCaffrey
2002). For two groups it is Welch's t, and for two conditions the paired t. A *cell* is a set of
rows that are averaged before the fit, such as one person's blocks of one condition.

Let A be an orthonormal basis of the covariates, followed by the tested variable's residual a. For
a feature x with the full model's residuals e = x − A Aᵀ x,

    t = aᵀx / √(Σ over units g of (w_gᵀ e_g)²),    w_g = (I − A_g A_gᵀ)^(−1/2) a_g.

The subscript g takes a unit's cells, and w_gᵀ e_g is that unit's *score*.

A null draw changes x and computes all of this again, the projection on the covariates included.
Leaving that projection out gives far too many findings where there are covariates. Flipping or
reordering x is the same as doing so to A and w. Draws do the latter, so that a whole chunk of them
takes a few matrix products with the unchanged features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.groups import centred_within, group_means, group_sums, one_hot
from graphfmri.numerics.projection import Projection

_VALUES_AT_ONCE = 1_000_000  # drawn t values in a chunk, which then takes 4 MB
_FEWEST_DRAWS_AT_ONCE = 32  # with fewer, reading the features costs more than the products
_FEWEST_RESIDUAL_DEGREES_OF_FREEDOM = 2

_ROUNDING = 1e-9
"""What is below this share of the values that it came from is only rounding."""
_LEAST_LEFT_TO_TEST = 1e-7
"""The length that covariates must leave of the tested variable, as a share of its range."""

# Floors under t's squared denominator, so that a perfect fit has a large t and not an infinite one.
_LEAST_VARIANCE = 1e-14
_LEAST_DRAWN_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Contrast:
    """A linear model of one variable beside some covariates, on the means of cells of rows."""

    cells: Array
    """(n_rows,) each row's cell. Cells are numbered in the order of their groups."""
    tested: Array
    """(n_cells,) the variable whose slope is tested: a quantity, or 1 for a class and else 0."""
    covariates: Array
    """(n_cells, n_covariates)"""
    groups: Array
    """(n_cells,) each group has a mean of its own: a site, a person, or all cells together."""
    groups_lie_in_units: bool
    """True where people's own means are removed. Flipping a unit then leaves those at 0."""
    units: Array
    """(n_cells,) the independent units: people, families or runs."""
    signs: Array
    """(n_draws, n_units) the flips of the wild bootstrap."""
    orders: Array | None
    """(n_draws, n_cells) permutations of the cells, if each is a unit of its own."""

    @cached_property
    def basis(self) -> Array:
        """(n_cells, rank) A: the groups' indicators, then the covariates, and lastly a.

        Groups that lie in units need no columns, since no draw can bring their means back.
        """
        covariates = self._projection.basis[:, 1:]  # the groups hold the constant
        columns = [covariates, self._tested_direction[:, None]]
        if not self.groups_lie_in_units:
            indicators = one_hot(self.groups)
            columns.insert(0, indicators / np.sqrt(indicators.sum(axis=0)))
        return np.hstack(columns)

    @property
    def is_testable(self) -> bool:
        """Whether the covariates leave something of the variable, and residuals to judge it by."""
        # The projection's rank counts a constant, which the groups already hold. So that count can
        # stand for the tested variable.
        n_fitted = self.groups.max() + 1 + self._projection.rank
        return bool(
            self._tested_direction.any()
            and len(self.tested) - n_fitted >= _FEWEST_RESIDUAL_DEGREES_OF_FREEDOM
            and self.n_informative > 1
        )

    @property
    def n_informative(self) -> int:
        """The number of units in which the tested variable is not just its group's mean."""
        deviations = centred_within(self.tested, self.groups)
        deviates = np.abs(deviations) > _ROUNDING * np.ptp(self.tested)
        return len(np.unique(self.units[deviates]))

    @cached_property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's, were all cells to vary alike. They are few if one group is small.

        They are tr(S)² / tr(S²) (Bell and McCaffrey 2002), where S = D − W Wᵀ is the covariance of
        the units' scores, and D is diagonal with w_gᵀ w_g. S itself is never formed:

            tr(S) = tr(D) − tr(W Wᵀ),    tr(S²) = tr(D²) − 2 tr(D W Wᵀ) + ‖WᵀW‖².
        """
        diagonal = group_sums(self._weights**2, self.units)
        on_basis = self._weights_on_basis
        fitted_diagonal = (on_basis**2).sum(axis=1)
        trace = diagonal.sum() - fitted_diagonal.sum()
        trace_of_square = (
            diagonal @ diagonal
            - 2 * diagonal @ fitted_diagonal
            + ((on_basis.T @ on_basis) ** 2).sum()
        )
        return float(trace**2 / trace_of_square)

    @cached_property
    def smallest_p_value(self) -> float:
        """The share of the null that amounts to the data as they are, or to their negative.

        Of the 2ⁿ flips of n units, two do. So does each permutation that leaves the tested variable
        as it is, or turns it round.
        """
        n_draws = len(self.signs)
        smallest = max(2.0 ** (1 - self.n_informative), 1 / (1 + n_draws))
        if self.orders is None:
            return smallest
        centred = centred_within(self.tested, self.groups)
        unchanged = np.abs(centred[self.orders] @ centred) >= (1 - _ROUNDING) * (centred @ centred)
        return max(smallest, (1 + unchanged.sum()) / (1 + len(unchanged)))

    def residuals(self, features: Array) -> Array:
        """Return (n_cells, n_features) what groups and covariates leave of the cells' means.

        `features` are (n_rows, n_features). Each result has length 1, which changes no t and suits
        single precision, or is 0 if only rounding is left.
        """
        means = group_means(features, self.cells)
        residuals = self._projection.residuals(centred_within(means, self.groups))
        lengths = np.linalg.norm(residuals, axis=0)
        varies = lengths > _ROUNDING * np.linalg.norm(features, axis=0)
        return residuals / np.where(varies, lengths, np.inf)

    def t_values(self, residuals: Array) -> Array:
        """Return (n_features,) the observed t, from the features' `residuals`."""
        direction = self._tested_direction
        slopes = direction @ residuals
        errors = residuals - np.outer(direction, slopes)
        scores = group_sums(self._weights[:, None] * errors, self.units)
        variances = (scores**2).sum(axis=0)
        return slopes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))

    def nulls(self, residuals: Array) -> list[Iterator[Array]]:
        """Return the t values under each null, as chunks of (n_draws in it, n_features).

        Flipping allows for units that vary unequally, but takes features to be symmetric.
        Permuting allows for skewed features, but not fully for unequal variances. A finding has to
        pass both.
        """
        if self.orders is None:
            return [self._flipped(residuals)]
        return [self._flipped(residuals), self._permuted(residuals, self.orders)]

    def _flipped(self, residuals: Array) -> Iterator[Array]:
        """Yield the wild cluster bootstrap under the null hypothesis (Cameron et al. 2008).

        Each unit's residuals from the covariates, at their full size, get one random sign.
        """
        restored = _corrected_for_leverage(residuals, self.basis[:, :-1], self.units)
        raw_scores = group_sums(self._weights[:, None] * restored, self.units)
        raw_variances = (raw_scores**2).sum(axis=0).astype(np.float32)  # which no sign changes
        features = restored.astype(np.float32)
        for draws in _chunks(len(self.signs), residuals.shape[1]):
            signs = self.signs[draws][:, self.units]
            basis = (signs * column for column in self.basis.T)
            corrections = (signs * column for column in self._corrections.T)
            yield _drawn_t_values(basis, corrections, features, raw_variances)

    def _permuted(self, residuals: Array, orders: Array) -> Iterator[Array]:
        """Yield the t of the residuals in other orders (Freedman and Lane 1983)."""
        features = residuals.astype(np.float32)
        squared_features = features**2
        for draws in _chunks(len(orders), residuals.shape[1]):
            order = orders[draws]
            basis = (column[order] for column in self.basis.T)
            corrections = (column[order] for column in self._corrections.T)
            # Each unit is one cell, so Σ (w_gᵀ x_g)² is Σ w² x².
            raw_variances = _product(self._weights[order] ** 2, squared_features)
            yield _drawn_t_values(basis, corrections, features, raw_variances)

    @cached_property
    def _projection(self) -> Projection:
        """The regression on the covariates, once the groups' means are out of those."""
        return Projection.fit(centred_within(self.covariates, self.groups))

    @cached_property
    def _tested_direction(self) -> Array:
        """(n_cells,) a: what groups and covariates leave of the tested variable, of length 1.

        It is 0 if they leave nothing.
        """
        centred = centred_within(self.tested[:, None], self.groups)
        residual = self._projection.residuals(centred)[:, 0]
        length = np.linalg.norm(residual)
        if length > _LEAST_LEFT_TO_TEST * np.ptp(self.tested):
            return residual / length
        return np.zeros_like(residual)

    @cached_property
    def _weights(self) -> Array:
        """(n_cells,) w: the weight of each cell's residual in its unit's score."""
        direction = self._tested_direction[:, None]
        return _corrected_for_leverage(direction, self.basis, self.units)[:, 0]

    @cached_property
    def _weights_on_basis(self) -> Array:
        """(n_units, rank) W, whose row g is w_gᵀ A_g."""
        return group_sums(self._weights[:, None] * self.basis, self.units)

    @cached_property
    def _corrections(self) -> Array:
        """(n_cells, rank) C, such that t's squared denominator is Σ (w_gᵀ x_g)² + (Aᵀx) · (Cᵀx).

        With b = Aᵀx, unit g's score is w_gᵀ x_g − W_g b. Squaring and summing over g leaves the
        terms −2 b · Σ W_g (w_gᵀ x_g) and bᵀ WᵀW b. Folding WᵀW into its upper triangle keeps a
        site's column of C at 0 outside that site.
        """
        on_basis = self._weights_on_basis
        products = on_basis.T @ on_basis
        folded = np.triu(products) + np.triu(products, 1)
        return self.basis @ folded - 2 * self._weights[:, None] * on_basis[self.units]


def _drawn_t_values(
    basis: Iterator[Array], corrections: Iterator[Array], features: Array, raw_variances: Array
) -> Array:
    """Return (n_draws, n_features) t = aᵀx / √(Σ (w_gᵀ x_g)² + (Aᵀx) · (Cᵀx)).

    `basis` and `corrections` yield the columns of A and C, each as drawn: (n_draws, n_cells).
    `features` are x, (n_cells, n_features), and `raw_variances` are the first sum under the root.
    """
    variances = raw_variances
    for column, correction in zip(basis, corrections, strict=True):
        slopes = _product(column, features)
        # This is `variances + slopes * (correction @ features)`, without temporary arrays.
        updated = _product(correction, features)
        updated *= slopes
        updated += variances
        variances = updated
    np.maximum(variances, _LEAST_DRAWN_VARIANCE, out=variances)
    slopes /= np.sqrt(variances, out=variances)  # the last column is the tested one
    return slopes


def _product(weights: Array, values: Array) -> Array:
    """Return `weights @ values`, over only the stretch of cells that have a weight.

    All sites' columns together therefore cost what a single full column does.
    """
    used = np.flatnonzero(weights.any(axis=0))
    cells = slice(used[0], used[-1] + 1) if len(used) else slice(0)
    return weights[:, cells].astype(np.float32) @ values[cells]


def _chunks(n_draws: int, n_features: int) -> Iterator[slice]:
    """Return the slices of the draws that are computed together."""
    size = max(_VALUES_AT_ONCE // n_features, _FEWEST_DRAWS_AT_ONCE)
    return (slice(start, start + size) for start in range(0, n_draws, size))


def _corrected_for_leverage(values: Array, basis: Array, units: Array) -> Array:
    """Return (n_cells, n) each unit's rows of `values` times (I − B_g B_gᵀ)^(−1/2).

    A fit on the `basis` B, (n_cells, rank), shrinks each unit's residuals towards 0, and this is
    CR2's way to undo that. For a unit of one cell it is HC2's 1 / √(1 − leverage). With the
    singular value decomposition B_g = U S Vᵀ, the matrix is I + U ((1 − S²)^(−1/2) − 1) Uᵀ.
    """
    corrected = values.copy()
    if not basis.shape[1]:
        return corrected
    by_unit = np.argsort(units, kind="stable")
    unit_starts = np.cumsum(np.bincount(units))[:-1]
    for cells in np.split(by_unit, unit_starts):
        directions, singular_values, _ = np.linalg.svd(basis[cells], full_matrices=False)
        unfitted = 1 - singular_values**2
        # What a unit fits all by itself, with a leverage of 1, leaves no residual and becomes 0.
        factors = 1 / np.sqrt(np.where(unfitted > _ROUNDING, unfitted, np.inf))
        corrected[cells] += (directions * (factors - 1)) @ (directions.T @ values[cells])
    return corrected
