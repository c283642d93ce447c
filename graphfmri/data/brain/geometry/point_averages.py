"""Region averages of a run on the surface, whose points arrive a few at a time."""

from collections.abc import Iterable

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.averages import holds_data
from graphfmri.numerics.compiling import compiled


def average_points(blocks: Iterable[Array], nodes: Array, n_nodes: int) -> tuple[Array, Array]:
    """(n_columns, n_nodes) means, and which points hold data.

    Each block is (n_points, n_columns) for the next of `nodes`. Values that are not finite, and
    points that are 0 throughout, are left out; a region with none left is NaN.
    """
    sums = gaps = np.zeros((0, 0))
    squares, start = np.zeros(len(nodes)), 0
    for block in blocks:
        if start == 0:
            sums, gaps = np.zeros((2, n_nodes + 1, block.shape[1]))
        span, start = slice(start, start + len(block)), start + len(block)
        values = np.ascontiguousarray(block, np.promote_types(block.dtype, np.float32))
        _add(values, nodes[span], sums, gaps, squares[span])
    filled = holds_data(np.sqrt(squares))
    counts = np.subtract(np.bincount(nodes, filled, n_nodes + 1)[:, None], gaps, out=gaps)
    counts[counts <= 0] = np.nan
    sums /= counts
    return sums[1:].T, filled


@compiled(fastmath={"reassoc"})
def _add(block: Array, nodes: Array, sums: Array, gaps: Array, squares: Array) -> None:
    """Compiled, since converting to double precision first would take longer than the reading."""
    for point in range(len(block)):
        values, total, square = block[point], sums[nodes[point]], 0.0
        for t in range(len(values)):
            square += np.float64(values[t]) * values[t]
        if np.isfinite(square):
            for t in range(len(values)):
                total[t] += values[t]
        else:
            finite = np.isfinite(values)
            known = np.where(finite, values, 0.0)
            square = (known * known).sum()
            total += known
            if square > 0:
                gaps[nodes[point]] += ~finite
        squares[point] = square
