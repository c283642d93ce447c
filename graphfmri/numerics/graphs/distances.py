"""Distances between graphs on the same nodes."""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled


def graph_distances(
    edges: Array, others: Array, distance: str = "l1", missing_cost: float = 2.0
) -> Array:
    """Distances (n, m) between rows of edge weights, in which 0 is a missing edge.

    `l1` sums |w − w'| over edges that both graphs have, and `missing_cost` for each edge that only
    one has. `edit` is the graph edit distance: the number of edges that differ at all.
    """
    if distance not in ("l1", "edit"):
        raise ValueError(f"distance must be 'l1' or 'edit', not {distance!r}")
    edges, others = (np.ascontiguousarray(rows, dtype=float) for rows in (edges, others))
    return _distances(edges, others, distance == "edit", float(missing_cost))


@compiled(fastmath={"reassoc"})
def _distances(edges: Array, others: Array, edit: bool, missing_cost: float) -> Array:
    distances = np.empty((len(edges), len(others)))
    for row in range(len(edges)):
        for column in range(len(others)):
            first, second = edges[row], others[column]
            total = 0.0
            if edit:
                for edge in range(len(first)):
                    total += first[edge] != second[edge]
            else:
                for edge in range(len(first)):
                    a, b = first[edge], second[edge]
                    total += missing_cost if (a == 0) != (b == 0) else abs(a - b)
            distances[row, column] = total
    return distances


def k_centres(distances: Array, k: int) -> Array:
    """Start at the most central graph, then keep adding the one farthest from those chosen."""
    chosen = [int(distances.sum(axis=1).argmin())]
    gaps = distances[chosen[0]].astype(float)
    while len(chosen) < k:
        gaps[chosen] = -np.inf
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, distances[chosen[-1]])
    return np.array(chosen)
