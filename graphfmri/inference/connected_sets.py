"""Connected sets of strong edges: the network-based statistic (Zalesky et al. 2010).

An edge is kept if its |t| is past a threshold, and kept edges that share a node belong to one set.
A set's size is its number of edges. Each layer is a graph of its own, and so is each sign of t.

Everywhere, `ends` are (n_edges,) the first and the second node of each of a layer's features.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphfmri.arrays import Array

Ends = tuple[Array, Array]


def numbered_sets(t: Array, ends: Ends, threshold: float) -> tuple[Array, Array]:
    """Return each edge's set in the shape of `t`, (..., n_edges), and (n_sets,) their sizes.

    Sets are numbered from 1, the largest first. An edge that is in none has 0.
    """
    kept, labels = _label_kept_edges(np.nan_to_num(t), ends, threshold)
    _, set_of_edge, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    largest_first = np.argsort(-sizes, kind="stable")
    number_of_set = np.argsort(largest_first) + 1
    numbers = np.zeros(t.shape, int)
    numbers.flat[kept] = number_of_set[set_of_edge]
    return numbers, sizes[largest_first].astype(float)


def largest_set_sizes(t: Array, ends: Ends, threshold: float) -> Array:
    """Return (n_draws,) the size of the largest set in `t`, (n_draws, n_layers, n_edges), or 0."""
    first, second = ends
    largest = np.zeros(len(t))
    if (first != second).any():  # or else the features are nodes, which form no sets
        kept, labels = _label_kept_edges(t, ends, threshold)
        draw_of_edge = kept // t[0].size
        size_of_its_set = np.bincount(labels)[labels]
        np.maximum.at(largest, draw_of_edge, size_of_its_set)
    return largest


def _label_kept_edges(t: Array, ends: Ends, threshold: float) -> tuple[Array, Array]:
    """Return (n_kept,) the kept edges' positions in the flattened `t`, and a label for their sets.

    A search for every draw, layer and sign would be slow. So each of those graphs gets its own copy
    of the nodes, and all are searched at once as one large graph.
    """
    first, second = ends
    n_nodes = second.max() + 1
    kept = np.flatnonzero((np.abs(t) > threshold) & (first != second))
    graph, edge = np.divmod(kept, len(first))
    is_negative = t.ravel()[kept] < 0
    offsets = np.where(is_negative, 2 * graph + 1, 2 * graph) * n_nodes
    sources = offsets + first[edge]
    destinations = offsets + second[edge]
    n_copied_nodes = offsets.max(initial=0) + n_nodes
    adjacency = sparse.coo_array(
        (np.ones(len(kept)), (sources, destinations)), shape=(n_copied_nodes, n_copied_nodes)
    )
    _, label_of_node = connected_components(adjacency, directed=False)
    return kept, label_of_node[sources]
