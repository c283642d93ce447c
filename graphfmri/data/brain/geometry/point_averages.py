"""Region averages of a run on the surface, whose points arrive a few at a time."""

from collections.abc import Iterable

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.averages import holds_data
from graphfmri.numerics.compiling import compiled


def average_points(chunks: Iterable[Array], nodes: Array, n_nodes: int) -> tuple[Array, Array]:
    """Return (n_volumes, n_nodes) means, and (n_points,) which points hold data.

    `nodes`, (n_points,), counts from 1, with 0 for no node. Each chunk is (n_points_in_chunk,
    n_volumes) for the next of them. Values that are not finite, and points that are 0 throughout,
    are left out; a region with none left is NaN.
    """
    sums = n_missing = np.zeros((0, 0))  # until the first chunk tells the number of volumes
    squares = np.zeros(len(nodes))
    start = 0
    for chunk in chunks:
        if start == 0:
            sums, n_missing = np.zeros((2, n_nodes + 1, chunk.shape[1]))
        span = slice(start, start + len(chunk))
        start += len(chunk)
        values = np.ascontiguousarray(chunk, np.promote_types(chunk.dtype, np.float32))
        _add(values, nodes[span], sums, n_missing, squares[span])
    has_data = holds_data(np.sqrt(squares))
    n_with_data = np.bincount(nodes, weights=has_data, minlength=n_nodes + 1)
    counts = np.subtract(n_with_data[:, None], n_missing, out=n_missing)
    counts[counts <= 0] = np.nan
    sums /= counts
    return sums[1:].T, has_data


@compiled(fastmath={"reassoc"})
def _add(chunk: Array, nodes: Array, sums: Array, n_missing: Array, squares: Array) -> None:
    """Add a chunk to its nodes' `sums` and `n_missing`, and set each point's sum of `squares`.

    It is compiled, since converting to double precision first would take longer than the reading.
    """
    for point in range(len(chunk)):
        values = chunk[point]
        total = sums[nodes[point]]
        square = 0.0
        for t in range(len(values)):
            square += np.float64(values[t]) * values[t]
        if np.isfinite(square):  # then so is every value
            for t in range(len(values)):
                total[t] += values[t]
        else:
            finite = np.isfinite(values)
            known = np.where(finite, values, 0.0)
            square = (known * known).sum()
            total += known
            if square > 0:  # a point without data is left out as a whole
                n_missing[nodes[point]] += ~finite
        squares[point] = square
