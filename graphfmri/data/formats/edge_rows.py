"""Connectivity matrices that were saved as one row of edges each.

The wrong order would put every edge between the wrong regions, and nothing later would notice. So
an order is used only if the columns' names, the values or the user rule out all others.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.grid import Grid, is_symmetric
from graphfmri.errors import InputError

Triangle = Literal["upper", "lower"]
_PAIR_SEPARATORS = ("_to_", " - ", "--", "__", "~", "|", ":", "-", "_", ".")
_ROUNDING = 0.02  # in the eigenvalues of correlations that were saved with a few decimals
_FAR_LESS = 0.1  # coarser rounding still does far less harm than the wrong order
_ROWS_TRIED = 8  # each costs an eigendecomposition for each order


@dataclass(frozen=True, eq=False)
class EdgeOrder:
    """Which pair of regions each value of a row belongs to."""

    first: Array
    """(n_edges,) the position of one region of each edge."""
    second: Array
    """(n_edges,) the position of the other."""
    description: str
    """The order in words, for the user."""
    names: list[str] | None = None
    """The regions' names, where the columns give them."""

    def matrix(self, row: Array) -> Grid:
        """Return the (n_regions, n_regions) matrix of (n_edges,) values, with 0 where none is."""
        n_regions = max(self.first.max(), self.second.max()) + 1
        values = np.zeros((n_regions, n_regions))
        values[self.second, self.first] = row
        values[self.first, self.second] = row
        return Grid(values, column_names=self.names)


class UnsettledOrderError(InputError):
    """The values fit several orders. The caller knows how its user can name one."""


class UnsettledDiagonalError(InputError):
    """The values may or may not include a diagonal."""


def evident_order(rows: Grid) -> EdgeOrder | None:
    """Return the order of columns that name their pairs of regions or are whole matrices, or None.

    Accepted: 100 values that form a symmetric matrix of 10 regions. Refused: a map of 100 regions.
    """
    named_order = _order_by_names(rows.column_names or [])
    if named_order:
        return named_order
    n_edges = rows.values.shape[1]
    n_regions = math.isqrt(n_edges)
    if n_regions**2 == n_edges and is_symmetric(rows.values[0].reshape(n_regions, n_regions)):
        first, second = np.divmod(np.arange(n_edges), n_regions)
        return EdgeOrder(first, second, description=f"whole matrices of {n_regions} regions")
    return None


def triangle_order(
    values: Array, kind: str, triangle: Triangle | None, n_regions: int | None
) -> EdgeOrder:
    """Return the one triangle that (n_samples, n_edges) values and the user's statements allow.

    45 values are 10 regions without the diagonal, or 9 with it, in the upper or the lower half.
    `kind` is the config's `dataset.kind`. `triangle` and `n_regions` are None unless stated.
    """
    n_edges = values.shape[1]
    size = (math.isqrt(8 * n_edges + 1) + 1) // 2  # solves size * (size - 1) / 2 = n_edges
    if math.comb(size, 2) != n_edges:
        raise InputError(
            f"Rows of {n_edges} values are no triangle of a matrix: {size} regions have "
            f"{math.comb(size, 2)} edges, and {size + 1} have {math.comb(size + 1, 2)}."
        )
    halves: list[Triangle] = [triangle] if triangle else ["upper", "lower"]
    with_diagonal = [_triangle(half, size - 1, diagonal=True) for half in halves]
    without_diagonal = [_triangle(half, size, diagonal=False) for half in halves]
    with_constant = [order for order in with_diagonal if _has_constant_diagonal(order, values)]
    with_variances = [order for order in with_diagonal if _has_variances(order, values)]

    may_have_diagonal = n_regions != size
    if may_have_diagonal and (with_constant or n_regions == size - 1 or kind == "covariance"):
        orders = with_constant or with_variances or with_diagonal
    elif may_have_diagonal and with_variances and kind == "matrix" and size > 3:
        raise UnsettledDiagonalError(
            f"Rows of {n_edges} values can be {size} regions without the diagonal, or "
            f"{size - 1} with it."
        )
    else:
        orders = _likely_as_correlations(without_diagonal, _rows_to_try(values, kind))
    if not all(_is_same(order, orders[0]) for order in orders):
        raise UnsettledOrderError(
            f"Nothing says in which order its rows of {n_edges} values list the edges."
        )
    return orders[0]


def _rows_to_try(values: Array, kind: str) -> Array:
    """Return a few rows from all over the file, with Fisher's z undone and 0 for missing values."""
    rows = values[:: max(len(values) // _ROWS_TRIED, 1)]
    rows = np.where(np.isfinite(rows), rows, 0)
    return np.tanh(rows) if kind == "fisher_z" else rows


def _has_constant_diagonal(order: EdgeOrder, values: Array) -> bool:
    """Return whether this order puts one value, such as 1 or NaN, all along every diagonal."""
    diagonal = values[:, order.first == order.second]
    return len(np.unique(diagonal[~np.isnan(diagonal)].round(4))) <= 1


def _has_variances(order: EdgeOrder, values: Array) -> bool:
    """Return whether the diagonal would bound every edge, as in covariances: |c_ij| <= s_i s_j."""
    variances = values[:, order.first == order.second]
    if (variances < 0).any():
        return False
    limits = np.sqrt(variances[:, order.first] * variances[:, order.second])
    return not (np.abs(values) > (1 + _ROUNDING) * limits).any()


def _likely_as_correlations(orders: list[EdgeOrder], rows: Array) -> list[EdgeOrder]:
    """Return the one order in which the rows are correlations, or else all.

    Correlations in the wrong order are seldom a possible correlation matrix. Other measures, such
    as differences of correlations, can be possible only when scrambled, but then they lose the few
    large eigenvalues that networks give. So both signs must point to the same order.
    """
    if len(orders) == 1:
        return orders
    # (n_orders, n_rows, n_regions). A correlation matrix has no negative eigenvalue, so with 0 in
    # place of 1 on its diagonal it has none below -1.
    eigenvalues = np.array(
        [[np.linalg.eigvalsh(order.matrix(row).values) for row in rows] for order in orders]
    )
    shortfalls = -1 - eigenvalues.min(axis=(1, 2))
    is_possible = shortfalls < max(_ROUNDING, _FAR_LESS * shortfalls.max())
    # The sum of squares is the same in any order. Fourth powers favour a few large eigenvalues.
    most_structured = int((eigenvalues**4).sum(axis=(1, 2)).argmax())
    if is_possible.sum() == 1 and is_possible[most_structured]:
        return [orders[most_structured]]
    return orders


def _is_same(order: EdgeOrder, other: EdgeOrder) -> bool:
    """Return whether both list the same pairs, as the two triangles of 3 regions do."""
    pairs = np.sort([order.first, order.second], axis=0)
    return np.array_equal(pairs, np.sort([other.first, other.second], axis=0))


def _triangle(half: Triangle, n_regions: int, diagonal: bool) -> EdgeOrder:
    """Return the order of one half of a matrix, row by row."""
    offset = 0 if diagonal else 1
    if half == "upper":
        first, second = np.triu_indices(n_regions, offset)
    else:
        first, second = np.tril_indices(n_regions, -offset)
    with_or_without = "with" if diagonal else "without"
    description = (
        f"the {half} triangle of {n_regions} regions, row by row, {with_or_without} its diagonal"
    )
    return EdgeOrder(first, second, description=description)


def _order_by_names(columns: list[str]) -> EdgeOrder | None:
    """Return the order of columns that name every pair of some regions once, or None.

    Accepted: `V1-MT`, `V1-PCC`, `MT-PCC`. Refused: the regions `L_V1`, `R_V1`, `L_MT`.
    """
    if not columns:
        return None
    for separator in _PAIR_SEPARATORS:
        pairs = [column.split(separator) for column in columns]
        names = list(dict.fromkeys(name for pair in pairs for name in pair))
        n_distinct_pairs = len(set(map(frozenset, pairs)))
        is_complete = n_distinct_pairs == len(pairs) == math.comb(len(names), 2)
        if is_complete and all(len(set(pair)) == len(pair) == 2 for pair in pairs):
            # Numbers are sorted, and other names stay in the order in which they first appear.
            names.sort(key=lambda name: int(name) if name.isdecimal() else 0)
            position_of = {name: position for position, name in enumerate(names)}
            first, second = np.array([[position_of[name] for name in pair] for pair in pairs]).T
            description = "the pairs of regions that their columns name"
            return EdgeOrder(first, second, description=description, names=names)
    return None
