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
reordering x is the same as doing so to A and w. Draws do the latter, so that many of them take a
few matrix products with the unchanged features. No feature's t depends on another feature, so they
can be given a chunk at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from graphfmri.arrays import Array
from graphfmri.numerics.groups import centred_within, group_means, group_sums, one_hot
from graphfmri.numerics.projection import Projection

Column = TypeVar("Column")

_VALUES_AT_ONCE = 500_000  # drawn t values, few enough to stay in the processor's cache
_WEIGHTS_AT_ONCE = 8_000_000  # of a drawn column, which has one for each draw and cell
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

    @property
    def n_draws(self) -> int:
        return len(self.signs)

    @property
    def n_nulls(self) -> int:
        """How many `nulls` it has: flipping, and permuting if the cells can swap."""
        return 1 if self.orders is None else 2

    def with_draws(self, draws: slice) -> "Contrast":
        """Return the same model with only some of its draws."""
        orders = None if self.orders is None else self.orders[draws]
        return replace(self, signs=self.signs[draws], orders=orders)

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
        smallest = max(2.0 ** (1 - self.n_informative), 1 / (1 + self.n_draws))
        if self.orders is None:
            return smallest
        centred = centred_within(self.tested, self.groups)
        products = np.array([centred[order] @ centred for order in self.orders])
        unchanged = np.abs(products) >= (1 - _ROUNDING) * (centred @ centred)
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
        """Return the t values under each null, as tiles of (n_draws in it, n_features).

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
        restored = self._leverage_of_covariates.corrected(residuals)
        raw_scores = group_sums(self._weights[:, None] * restored, self.units)
        raw_variances = (raw_scores**2).sum(axis=0).astype(np.float32)  # which no sign changes
        features = restored.astype(np.float32, order="C")
        for draws in self._draws_at_once(residuals.shape[1]):
            signs = self.signs[draws].astype(np.float32).take(self.units, axis=1)
            product = partial(_flipped_product, signs, features)
            yield self._drawn_t_values(self._stretches, product, raw_variances)

    def _permuted(self, residuals: Array, orders: Array) -> Iterator[Array]:
        """Yield the t of the residuals in other orders (Freedman and Lane 1983)."""
        features = residuals.astype(np.float32, order="C")
        squared_features = features**2
        squared_weights = (self._weights**2).astype(np.float32)
        for draws in self._draws_at_once(residuals.shape[1]):
            order = orders[draws].astype(np.intp)
            # Each unit is one cell, so Σ (w_gᵀ x_g)² is Σ w² x².
            raw_variances = _permuted_product(order, squared_features, squared_weights)
            product = partial(_permuted_product, order, features)
            yield self._drawn_t_values(self._permuted_columns, product, raw_variances)

    def _drawn_t_values(
        self,
        columns: Sequence[tuple[Column, Column]],
        product: Callable[[Column], Array],
        raw_variances: Array,
    ) -> Array:
        """Return (n_draws, n_features) t = aᵀx / √(Σ (w_gᵀ x_g)² + (Aᵀx) · (Cᵀx)).

        `columns` are the last or all of A and C, in pairs. `product` multiplies one, as each draw
        has it, with the features x. `raw_variances` are the first sum under the root.
        """
        mixing = self._mixing
        earlier_slopes: list[Array] = []
        variances = raw_variances
        for index, (column, correction) in enumerate(columns, self.basis.shape[1] - len(columns)):
            slopes = product(column)
            if mixing is None:
                updated = product(correction)
            else:
                updated = mixing[index, index] * slopes
                for back, earlier in enumerate(reversed(earlier_slopes), 1):
                    updated += mixing[index - back, index] * earlier
                earlier_slopes.append(slopes)
            # This is `variances + slopes * (correctionᵀ x)`, without temporary arrays.
            updated *= slopes
            updated += variances
            variances = updated
        np.maximum(variances, _LEAST_DRAWN_VARIANCE, out=variances)
        slopes /= np.sqrt(variances, out=variances)  # the last column is the tested one
        return slopes

    @cached_property
    def _mixing(self) -> Array | None:
        """(rank, rank) an upper triangle M with (Aᵀx) · (Cᵀx) = (Aᵀx)ᵀ M (Aᵀx), if there is one.

        For two groups without covariates, C has one value in each group, and so is A times a
        matrix. Its products with the features, which are half of the work, then follow from A's.
        """
        on_basis = self.basis.T @ self._corrections
        left_over = np.linalg.norm(self._corrections - self.basis @ on_basis)
        if left_over > _ROUNDING * np.linalg.norm(self._corrections):
            return None
        return (np.triu(on_basis) + np.triu(on_basis.T, 1)).astype(np.float32)

    def _draws_at_once(self, n_features: int) -> Iterator[slice]:
        """Return the slices of the draws that are computed together."""
        fitting = min(_VALUES_AT_ONCE // n_features, _WEIGHTS_AT_ONCE // len(self.tested))
        size = max(fitting, _FEWEST_DRAWS_AT_ONCE)
        return (slice(start, start + size) for start in range(0, self.n_draws, size))

    @cached_property
    def _columns(self) -> list[tuple[Array, Array]]:
        """Each column of A with that of C, both (n_cells,) and in single precision."""
        basis = self.basis.T.astype(np.float32, order="C")
        corrections = self._corrections.T.astype(np.float32, order="C")
        return list(zip(basis, corrections, strict=True))

    @cached_property
    def _stretches(self) -> list[tuple["_Stretch", "_Stretch"]]:
        """The `_columns` without their outer zeros, so that all sites cost what one column does."""
        return [(_Stretch.of(column), _Stretch.of(other)) for column, other in self._columns]

    @cached_property
    def _permuted_columns(self) -> list[tuple[Array, Array]]:
        """The `_columns` on which a permuted feature can have a slope.

        Residuals sum to 0 in each group, and still do if no cell leaves its group. The groups'
        columns then add nothing to t.
        """
        assert self.orders is not None
        cells_stay = all((self.groups[order] == self.groups).all() for order in self.orders)
        if self.groups_lie_in_units or not cells_stay:
            return self._columns
        return self._columns[self.groups.max() + 1 :]

    @cached_property
    def _leverage_of_covariates(self) -> "_Leverage":
        """That of the model without the tested variable."""
        return _Leverage.of(self.basis[:, :-1], self.units)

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
        return _Leverage.of(self.basis, self.units).corrected(direction)[:, 0]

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


def bytes_for_tiles(n_rows: int, n_draws: int) -> int:
    """Return the memory that `Contrast.nulls` takes for its draws, besides that of the features."""
    n_weights = min(n_draws * n_rows, max(_WEIGHTS_AT_ONCE, _FEWEST_DRAWS_AT_ONCE * n_rows))
    return 16 * n_weights + 4 * 6 * _VALUES_AT_ONCE  # orders and drawn columns; some tiles


class _Stretch(NamedTuple):
    """A column from its first to its last entry that is not 0."""

    cells: slice
    values: Array

    @classmethod
    def of(cls, column: Array) -> "_Stretch":
        used = np.flatnonzero(column)
        cells = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        return cls(cells, column[cells])


def _flipped_product(signs: Array, features: Array, column: _Stretch) -> Array:
    """Return (n_draws, n_features) columnᵀ x, with the column flipped by (n_draws, n_cells)."""
    return (signs[:, column.cells] * column.values) @ features[column.cells]


def _permuted_product(orders: Array, features: Array, column: Array) -> Array:
    """Return (n_draws, n_features) columnᵀ x, with the column in `orders`, (n_draws, n_cells)."""
    return column.take(orders) @ features


@dataclass(frozen=True, eq=False)
class _Leverage:
    """The matrix (I − B_g B_gᵀ)^(−1/2) of every unit g, for a basis B, (n_cells, rank).

    A fit on B shrinks each unit's residuals towards 0, and this is CR2's way to undo that. For a
    unit of one cell it is HC2's 1 / √(1 − leverage). With the singular value decomposition
    B_g = U S Vᵀ, the matrix is I + U ((1 − S²)^(−1/2) − 1) Uᵀ.
    """

    directions: sparse.csr_array
    """(n_directions, n_cells) the rows of every unit's Uᵀ."""
    stretched: sparse.csr_array
    """(n_cells, n_directions) every unit's U ((1 − S²)^(−1/2) − 1)."""

    @classmethod
    def of(cls, basis: Array, units: Array) -> "_Leverage":
        n_cells = len(units)
        by_unit = np.argsort(units, kind="stable")
        unit_sizes = np.bincount(units)[units[by_unit]]
        blocks = []
        gains = []
        for size in np.unique(unit_sizes):  # units of one size are decomposed in one call
            cells = by_unit[unit_sizes == size].reshape(-1, size)  # (n_units, size)
            vectors, singular_values, _ = np.linalg.svd(basis[cells], full_matrices=False)
            unfitted = 1 - singular_values.ravel() ** 2
            # What a unit fits all by itself, with a leverage of 1, leaves no residual: it gets 0.
            gains.append(1 / np.sqrt(np.where(unfitted > _ROUNDING, unfitted, np.inf)) - 1)
            unit, cell, direction = np.indices(vectors.shape).reshape(3, vectors.size)
            positions = (unit * vectors.shape[2] + direction, cells[unit, cell])
            blocks.append(
                sparse.csr_array((vectors.ravel(), positions), shape=(len(unfitted), n_cells))
            )
        directions = sparse.vstack(blocks, format="csr")
        return cls(directions, stretched=sparse.csr_array(directions.T * np.concatenate(gains)))

    def corrected(self, values: Array) -> Array:
        """Return (n_cells, n) each unit's rows of `values` times that unit's matrix."""
        return values + self.stretched @ (self.directions @ values)
