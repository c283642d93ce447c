"""Connectivity matrices that were saved as one row of edges each."""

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
_ROWS_TRIED = 8


@dataclass(frozen=True, eq=False)
class EdgeOrder:
    first: Array
    second: Array
    """The two regions of each column."""
    description: str
    names: list[str] | None = None

    def matrix(self, row: Array) -> Grid:
        size = max(self.first.max(), self.second.max()) + 1
        values = np.zeros((size, size))
        values[self.second, self.first] = row
        values[self.first, self.second] = row
        return Grid(values, self.names)


class UnsettledOrderError(InputError):
    """The values fit several orders. The caller knows how its user can name one."""


class UnsettledDiagonalError(InputError):
    """The values may or may not include a diagonal."""


def whole_order(rows: Grid) -> EdgeOrder | None:
    """Return the order of columns that name their pairs of regions, or are whole matrices."""
    if named := _by_names(rows.column_names or []):
        return named
    n_edges = rows.values.shape[1]
    side = math.isqrt(n_edges)
    if side**2 == n_edges and is_symmetric(rows.values[0].reshape(side, side)):
        return EdgeOrder(*np.divmod(np.arange(n_edges), side), f"whole matrices of {side} regions")
    return None


def triangle_order(
    values: Array, kind: str, triangle: Triangle | None, n_regions: int | None
) -> EdgeOrder:
    """Return the one triangle that (n_samples, n_edges) values and the user's statements allow.

    45 values are 10 regions without the diagonal, or 9 with it, in the upper or the lower half.
    """
    n_edges = values.shape[1]
    size = (math.isqrt(8 * n_edges + 1) + 1) // 2
    if math.comb(size, 2) != n_edges:
        raise InputError(
            f"Rows of {n_edges} values are no triangle of a matrix: {size} regions have "
            f"{math.comb(size, 2)} edges, and {size + 1} have {math.comb(size + 1, 2)}."
        )
    halves: list[Triangle] = [triangle] if triangle else ["upper", "lower"]
    with_diagonal = [_triangle(half, size - 1, diagonal=True) for half in halves]
    without = [_triangle(half, size, diagonal=False) for half in halves]
    constant = [order for order in with_diagonal if _has_constant_diagonal(order, values)]
    largest = [order for order in with_diagonal if _has_variances(order, values)]

    if n_regions != size and (constant or n_regions == size - 1 or kind == "covariance"):
        orders = constant or largest or with_diagonal
    elif n_regions != size and largest and kind == "matrix" and size > 3:
        raise UnsettledDiagonalError(
            f"Rows of {n_edges} values can be {size} regions without the diagonal, or "
            f"{size - 1} with it."
        )
    else:
        tried = values[:: max(len(values) // _ROWS_TRIED, 1)]
        tried = np.where(np.isfinite(tried), tried, 0)
        orders = _likely_as_correlations(without, np.tanh(tried) if kind == "fisher_z" else tried)
    if not all(_is_same(order, orders[0]) for order in orders):
        raise UnsettledOrderError(
            f"Nothing says in which order its rows of {n_edges} values list the edges."
        )
    return orders[0]


def _has_constant_diagonal(order: EdgeOrder, values: Array) -> bool:
    diagonal = values[:, order.first == order.second]
    return len(np.unique(diagonal[~np.isnan(diagonal)].round(4))) <= 1


def _has_variances(order: EdgeOrder, values: Array) -> bool:
    """Return whether the diagonal would bound every edge, as that of covariances does."""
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
    # (n_orders, n_rows, n_regions), with 0 on the diagonal, so those of correlations are over -1.
    eigenvalues = np.array(
        [[np.linalg.eigvalsh(order.matrix(row).values) for row in rows] for order in orders]
    )
    shortfalls = -1 - eigenvalues.min(axis=(1, 2))
    is_possible = shortfalls < max(_ROUNDING, _FAR_LESS * shortfalls.max())
    most_structured = int((eigenvalues**4).sum(axis=(1, 2)).argmax())
    if is_possible.sum() == 1 and is_possible[most_structured]:
        return [orders[most_structured]]
    return orders


def _is_same(order: EdgeOrder, other: EdgeOrder) -> bool:
    """Return whether both list the same pairs, as the two triangles of 3 regions do."""
    pairs = np.sort([order.first, order.second], axis=0)
    return np.array_equal(pairs, np.sort([other.first, other.second], axis=0))


def _triangle(name: Triangle, size: int, diagonal: bool) -> EdgeOrder:
    offset = 0 if diagonal else 1
    pairs = np.triu_indices(size, offset) if name == "upper" else np.tril_indices(size, -offset)
    with_diagonal = "with" if diagonal else "without"
    return EdgeOrder(
        *pairs, f"the {name} triangle of {size} regions, row by row, {with_diagonal} its diagonal"
    )


def _by_names(columns: list[str]) -> EdgeOrder | None:
    for separator in _PAIR_SEPARATORS if columns else ():
        pairs = [column.split(separator) for column in columns]
        names = list(dict.fromkeys(name for pair in pairs for name in pair))
        complete = len(set(map(frozenset, pairs))) == len(pairs) == math.comb(len(names), 2)
        if complete and all(len(set(pair)) == len(pair) == 2 for pair in pairs):
            names.sort(key=lambda name: int(name) if name.isdecimal() else 0)
            number = {name: position for position, name in enumerate(names)}
            first, second = np.array([[number[name] for name in pair] for pair in pairs]).T
            return EdgeOrder(first, second, "the pairs of regions that their columns name", names)
    return None
