"""Distances between graphs on the same nodes."""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled

_OTHERS_AT_ONCE = 8  # these stay in the processor's cache while all graphs pass by


def graph_distances(
    edges: Array, others: Array, distance: str = "l1", missing_cost: float = 2.0
) -> Array:
    """Return (n_graphs, n_others) the distance from each graph to each of the `others`.

    `edges` is (n_graphs, n_edges) and `others` is (n_others, n_edges). A weight of 0 is a missing
    edge. `l1` sums |w − w'| over edges that both graphs have, and `missing_cost` for each edge that
    only one has. `edit` is the graph edit distance: the number of edges that differ at all.
    """
    if distance not in ("l1", "edit"):
        raise ValueError(f"distance must be 'l1' or 'edit', not {distance!r}")
    edges = np.ascontiguousarray(edges, dtype=float)
    others = np.ascontiguousarray(others, dtype=float)
    distances = np.empty((len(edges), len(others)))
    for start in range(0, len(others), _OTHERS_AT_ONCE):
        some = slice(start, start + _OTHERS_AT_ONCE)
        distances[:, some] = _distances(
            edges, others[some], count_edits=distance == "edit", missing_cost=float(missing_cost)
        )
    return distances


@compiled(fastmath={"reassoc"})  # a sum that may be reordered can use vector instructions
def _distances(edges: Array, others: Array, count_edits: bool, missing_cost: float) -> Array:
    distances = np.empty((len(edges), len(others)))
    for graph in range(len(edges)):
        for other in range(len(others)):
            weights = edges[graph]
            other_weights = others[other]
            total = 0.0
            if count_edits:
                for edge in range(len(weights)):
                    total += 1.0 if weights[edge] != other_weights[edge] else 0.0
            else:
                for edge in range(len(weights)):
                    weight = weights[edge]
                    other_weight = other_weights[edge]
                    is_in_only_one = (weight == 0) != (other_weight == 0)
                    total += missing_cost if is_in_only_one else abs(weight - other_weight)
            distances[graph, other] = total
    return distances
