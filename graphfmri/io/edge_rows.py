"""Connectivity matrices that were saved as one row of edges each."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.grid import Grid, is_symmetric

Triangle = Literal["upper", "lower"]
_PAIR_SEPARATORS = ("_to_", " - ", "--", "__", "~", "|", ":", "-", "_", ".")
_ROUNDING = 0.02  # in the eigenvalues of correlations that were saved with a few decimals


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


def edge_order(rows: Grid, are_z: bool, triangle: Triangle | None) -> EdgeOrder:
    """From the columns' names if they are pairs of regions, or else a triangle, row by row."""
    if named := _by_names(rows.column_names or []):
        return named
    n_edges, values = rows.values.shape[1], rows.values
    side = math.isqrt(n_edges)
    if side**2 == n_edges and is_symmetric(values[0].reshape(side, side)):
        return EdgeOrder(*np.divmod(np.arange(n_edges), side), f"whole matrices of {side} regions")
    size = (math.isqrt(8 * n_edges + 1) + 1) // 2
    if size * (size - 1) // 2 != n_edges:
        raise InputError(
            f"Rows of {n_edges} values are no triangle of a matrix: {size} regions have "
            f"{size * (size - 1) // 2} edges, and {size + 1} have {size * (size + 1) // 2}."
        )
    triangles: list[Triangle] = [triangle] if triangle else ["upper", "lower"]
    for name in triangles:
        order = _triangle(name, size - 1, diagonal=True)
        diagonal = values[:, order.first == order.second]
        if len(np.unique(diagonal[~np.isnan(diagonal)].round(4))) <= 1:
            return order
    # Correlations in the wrong order are almost never a possible correlation matrix.
    orders = [_triangle(name, size, diagonal=False) for name in triangles]
    first = np.nan_to_num(np.tanh(values[0]) if are_z else values[0])
    return next((order for order in orders if _is_possible(order, first)), orders[0])


def _triangle(name: Triangle, size: int, diagonal: bool) -> EdgeOrder:
    offset = 0 if diagonal else 1
    pairs = np.triu_indices(size, offset) if name == "upper" else np.tril_indices(size, -offset)
    with_diagonal = "with" if diagonal else "without"
    return EdgeOrder(
        *pairs, f"the {name} triangle of {size} regions, row by row, {with_diagonal} its diagonal"
    )


def _is_possible(order: EdgeOrder, correlations: Array) -> bool:
    return bool(np.linalg.eigvalsh(order.matrix(correlations).values)[0] > -1 - _ROUNDING)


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
