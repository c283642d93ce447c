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

_MOST_WAITING_EDGES = 1_000_000


def numbered_sets(t: Array, ends: Ends, threshold: float) -> tuple[Array, Array]:
    """Return each edge's set in the shape of `t`, (..., n_edges), and (n_sets,) their sizes.

    Sets are numbered from 1, the largest first. An edge that is in none has 0.
    """
    first, second = ends
    kept = np.flatnonzero((np.abs(t) > threshold) & (first != second))
    graph, edge = np.divmod(kept, len(first))
    n_nodes = second.max() + 1
    sources, destinations = _copied_ends(ends, n_nodes, graph, edge, t.ravel()[kept] < 0)
    n_graphs = t.size // len(first)
    labels = _label_nodes(sources, destinations, n_nodes=2 * n_graphs * n_nodes)[sources]
    _, set_of_edge, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    largest_first = np.argsort(-sizes, kind="stable")
    number_of_set = np.argsort(largest_first) + 1
    numbers = np.zeros(t.shape, int)
    numbers.flat[kept] = number_of_set[set_of_edge]
    return numbers, sizes[largest_first].astype(float)


def count_joined_nodes(ends: Ends) -> int:
    """Return the number of nodes; or 0 if the features are nodes themselves, and form no sets."""
    first, second = ends
    return int(second.max()) + 1 if (first != second).any() else 0


class GrowingSets:
    """The connected sets of many draws of one layer, whose kept edges arrive a few at a time.

    A later edge can join any two sets, so no size is final until all have come. But earlier edges
    need not be kept for that: it is enough to know each node's set, and each set's size.
    """

    def __init__(self, n_draws: int, ends: Ends) -> None:
        self._ends = ends
        self._n_draws = n_draws
        self._n_nodes = count_joined_nodes(ends)
        self._set_of_node = np.arange(2 * n_draws * self._n_nodes, dtype=np.int32)
        self._sizes: Array = np.zeros(len(self._set_of_node))
        self._waiting: list[Ends] = []
        self._n_waiting = 0

    def add(self, draws: Array, edges: Array, is_negative: Array) -> None:
        """Add kept edges, each by its draw, its place in the layer and its sign: all (n_kept,)."""
        first, second = self._ends
        joins = first[edges] != second[edges]
        self._waiting.append(
            _copied_ends(self._ends, self._n_nodes, draws[joins], edges[joins], is_negative[joins])
        )
        self._n_waiting += int(joins.sum())
        if self._n_waiting >= _MOST_WAITING_EDGES:  # a search takes as long for few as for many
            self._merge()

    def largest_sizes(self) -> Array:
        """Return (n_draws,) the size of each draw's largest set, or 0."""
        self._merge()
        by_draw = self._sizes[self._set_of_node].reshape(self._n_draws, 2 * self._n_nodes)
        return by_draw.max(axis=1, initial=0)

    def _merge(self) -> None:
        """Join the sets that the waiting edges connect, as if each set were one node."""
        if self._n_waiting:
            sources, destinations = self._set_of_node[np.concatenate(self._waiting, axis=1)]
            joined = _label_nodes(sources, destinations, n_nodes=len(self._sizes))
            self._sizes = np.bincount(joined, weights=self._sizes)
            np.add.at(self._sizes, joined[sources], 1.0)
            self._set_of_node = joined[self._set_of_node]
        self._waiting = []
        self._n_waiting = 0


def _copied_ends(ends: Ends, n_nodes: int, graphs: Array, edges: Array, is_negative: Array) -> Ends:
    """Return (n_kept,) twice: the ends of some `edges`, among the nodes of their graph and sign.

    A search for every draw, layer and sign would be slow. So each of those gets its own copy of the
    nodes, and all are searched at once as one large graph.
    """
    first, second = ends
    offsets = np.where(is_negative, 2 * graphs + 1, 2 * graphs) * n_nodes
    return offsets + first[edges], offsets + second[edges]


def _label_nodes(sources: Array, destinations: Array, n_nodes: int) -> Array:
    """Return (n_nodes,) a label from 0 that nodes share if these edges connect them."""
    adjacency = sparse.coo_array(
        (np.ones(len(sources)), (sources, destinations)), shape=(n_nodes, n_nodes)
    )
    return connected_components(adjacency, directed=False)[1]
