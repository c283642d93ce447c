"""A t statistic for each feature that takes the person as its unit, and its nulls.

The usual t assumes that all rows vary alike and are independent. This one takes its standard error
from each unit's own residuals (HC2, or CR2 where a unit has several cells; Bell and McCaffrey
2002). For two groups it is Welch's t, and for two conditions the paired t.

Let A be an orthonormal basis of the covariates, followed by the tested variable's residual a. For
a feature x with the full model's residuals e = x − A Aᵀ x,

    t = aᵀx / √(Σ over units g of (w_gᵀ e_g)²),    w_g = (I − A_g A_gᵀ)^(−1/2) a_g.

A null draw changes x and computes all of this again, the projection on the covariates included.
Leaving that projection out gives far too many findings where there are covariates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.groups import centred_within, group_means, group_sums, one_hot
from graphfmri.numerics.projection import Projection

_VALUES_AT_ONCE = 1_000_000
_FEWEST_DRAWS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Contrast:
    """A linear model of one variable beside some covariates, on the means of cells of rows."""

    cells: Array
    """(n_rows,) each row's cell. Cells are numbered in the order of their groups."""
    tested: Array
    """(n_cells,)"""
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
        """(n_cells, rank) A. Each group's column comes first, and is 0 outside that group."""
        columns = [self._projection.basis[:, 1:], self._tested_direction[:, None]]
        if not self.groups_lie_in_units:
            members = one_hot(self.groups)
            columns.insert(0, members / np.sqrt(members.sum(axis=0)))
        return np.hstack(columns)

    @property
    def is_testable(self) -> bool:
        """Whether the covariates leave something of the variable, and residuals to judge it by."""
        n_fitted = self.groups.max() + 1 + self._projection.rank
        return bool(
            self._tested_direction.any()
            and len(self.tested) - n_fitted >= 2
            and self.n_informative > 1
        )

    @property
    def n_informative(self) -> int:
        """The number of units in which the tested variable is not just its group's mean."""
        deviations = centred_within(self.tested, self.groups)
        return int(
            np.count_nonzero(
                group_sums(np.abs(deviations) > 1e-9 * np.ptp(self.tested), self.units)
            )
        )

    @cached_property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's, were all cells to vary alike. They are few if one group is small."""
        own = group_sums(self._weights**2, self.units)
        shared = self._weights_on_basis
        # The units' scores have the covariance diag(own) − shared sharedᵀ.
        overlaps = (shared**2).sum(axis=1)
        trace = own.sum() - overlaps.sum()
        trace_of_square = own @ own - 2 * own @ overlaps + ((shared.T @ shared) ** 2).sum()
        return float(trace**2 / trace_of_square)

    @cached_property
    def smallest_p_value(self) -> float:
        """The share of the null that amounts to the data as they are, or to their negative."""
        smallest = max(2.0 ** (1 - self.n_informative), 1 / (1 + len(self.signs)))
        if self.orders is None:
            return smallest
        centred = centred_within(self.tested, self.groups)
        unchanged = np.abs(centred[self.orders] @ centred) >= (1 - 1e-9) * (centred @ centred)
        return max(smallest, (1 + unchanged.sum()) / (1 + len(unchanged)))

    def residuals(self, features: Array) -> Array:
        """(n_cells, n_features) what the covariates leave of (n_rows, n_features) `features`.

        Each has length 1, or is 0 if only rounding is left.
        """
        means = group_means(features, self.cells)
        left = self._projection.residuals(centred_within(means, self.groups))
        lengths = np.linalg.norm(left, axis=0)
        return left / np.where(lengths > 1e-9 * np.linalg.norm(features, axis=0), lengths, np.inf)

    def t_values(self, residuals: Array) -> Array:
        """(n_features,) the observed t."""
        direction = self._tested_direction
        slopes = direction @ residuals
        errors = residuals - np.outer(direction, slopes)
        scores = group_sums(self._weights[:, None] * errors, self.units)
        return slopes / np.sqrt(np.maximum((scores**2).sum(axis=0), 1e-14))

    def nulls(self, residuals: Array) -> list[Iterator[Array]]:
        """The t values under each null, as chunks of (n_draws, n_features).

        Flipping allows for units that vary unequally, but takes features to be symmetric.
        Permuting allows for skewed features, but not fully for unequal variances. A finding has to
        pass both.
        """
        if self.orders is None:
            return [self._flipped(residuals)]
        return [self._flipped(residuals), self._permuted(residuals, self.orders)]

    def _flipped(self, residuals: Array) -> Iterator[Array]:
        """The wild bootstrap: each unit's residuals, at their full size, times a random sign."""
        restored = _without_shrinkage(residuals, self.basis[:, :-1], self.units)
        scores = group_sums(self._weights[:, None] * restored, self.units)
        squares = (scores**2).sum(axis=0).astype(np.float32)
        values = restored.astype(np.float32)
        for draws in _chunks(len(self.signs), residuals.shape[1]):
            signs = self.signs[draws][:, self.units]
            basis = (signs * column for column in self.basis.T)
            corrections = (signs * column for column in self._corrections.T)
            yield _drawn_t_values(basis, corrections, values, squares)

    def _permuted(self, residuals: Array, orders: Array) -> Iterator[Array]:
        """The residuals in other orders (Freedman and Lane 1983), by reordering the model."""
        values = residuals.astype(np.float32)
        squared = values**2
        for draws in _chunks(len(orders), residuals.shape[1]):
            order = orders[draws]
            basis = (column[order] for column in self.basis.T)
            corrections = (column[order] for column in self._corrections.T)
            squares = _product(self._weights[order] ** 2, squared)
            yield _drawn_t_values(basis, corrections, values, squares)

    @cached_property
    def _projection(self) -> Projection:
        return Projection.fit(centred_within(self.covariates, self.groups))

    @cached_property
    def _tested_direction(self) -> Array:
        """(n_cells,) a: what groups and covariates leave of the tested variable, of length 1."""
        left = self._projection.residuals(centred_within(self.tested[:, None], self.groups))[:, 0]
        length = np.linalg.norm(left)
        return left / length if length > 1e-7 * np.ptp(self.tested) else 0 * left

    @cached_property
    def _weights(self) -> Array:
        """(n_cells,) w."""
        return _without_shrinkage(self._tested_direction[:, None], self.basis, self.units)[:, 0]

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
    basis: Iterator[Array], corrections: Iterator[Array], values: Array, squares: Array
) -> Array:
    """(n_draws, n_features) from the columns of A and C, each as drawn: (n_draws, n_cells)."""
    variances = squares
    for column, correction in zip(basis, corrections, strict=True):
        slopes = _product(column, values)
        change = _product(correction, values)
        change *= slopes
        change += variances
        variances = change
    np.maximum(variances, 1e-12, out=variances)
    slopes /= np.sqrt(variances, out=variances)  # the last column is the tested one
    return slopes


def _product(weights: Array, values: Array) -> Array:
    """`weights @ values`, over only the stretch of cells that have a weight.

    All sites' columns together therefore cost what a single full column does.
    """
    used = np.flatnonzero(weights.any(axis=0))
    cells = slice(used[0], used[-1] + 1) if len(used) else slice(0)
    return weights[:, cells].astype(np.float32) @ values[cells]


def _chunks(n_draws: int, n_features: int) -> Iterator[slice]:
    size = max(_VALUES_AT_ONCE // n_features, _FEWEST_DRAWS_AT_ONCE)
    return (slice(start, start + size) for start in range(0, n_draws, size))


def _without_shrinkage(values: Array, basis: Array, units: Array) -> Array:
    """(n_cells, n) each unit's rows of `values` times (I − B_g B_gᵀ)^(−1/2), for a `basis` B.

    A fit pulls each unit's residuals towards 0, and this undoes it. For a unit of one cell it is
    1 / √(1 − leverage). What a unit fits all by itself stays 0.
    """
    restored = values.copy()
    if not basis.shape[1]:
        return restored
    order = np.argsort(units, kind="stable")
    for cells in np.split(order, np.cumsum(np.bincount(units))[:-1]):
        directions, sizes, _ = np.linalg.svd(basis[cells], full_matrices=False)
        left = 1 - sizes**2
        factors = 1 / np.sqrt(np.where(left > 1e-9, left, np.inf))
        restored[cells] += (directions * (factors - 1)) @ (directions.T @ values[cells])
    return restored
