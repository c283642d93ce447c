"""All shortest paths of an undirected graph: how long they are, and which nodes they pass.

`lengths` is (n_nodes, n_nodes) and symmetric, with a positive number for an edge, and infinity
elsewhere and on the diagonal.

Brain graphs are small and dense. Floyd and Warshall's n³ / 2 additions are then quicker than a
search with a heap from every node. SciPy does twice as many, and counts no paths.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled

_TIE = 1 + 1e-12
"""A path is as short as the shortest if it is at most this many times as long. Equal lengths that
are summed in another order can differ in the last digit, as 1/2 + 1/3 + 1/6 does from 1."""


@compiled()
def shortest_distances(lengths: Array) -> Array:
    """Return (n_nodes, n_nodes) the length of each shortest path, or infinity if there is none."""
    n_nodes = len(lengths)
    distances = lengths.copy()  # only the lower triangle is kept up to date
    to_via = np.empty(n_nodes)
    for via in range(n_nodes):
        for node in range(n_nodes):
            to_via[node] = distances[max(node, via), min(node, via)]
        for first in range(n_nodes):
            first_leg = to_via[first]
            if first_leg == np.inf:
                continue
            for second in range(first):
                distances[first, second] = min(distances[first, second], first_leg + to_via[second])
    for first in range(n_nodes):
        distances[first, first] = 0
        for second in range(first):
            distances[second, first] = distances[first, second]
    return distances


def betweenness(lengths: Array, distances: Array) -> Array:
    """Return (n_nodes,) how many shortest paths between two other nodes pass through each node.

    A pair counts in both directions, and one with k equally short paths gives 1 / k to each.
    """
    # An edge that has a shorter detour is on no shortest path. In a dense graph, most have one.
    is_useful = np.isfinite(lengths) & (lengths <= _TIE * distances)
    _, neighbours = np.nonzero(is_useful)
    first_edges = np.concatenate([[0], is_useful.sum(axis=1).cumsum()])
    nearest_first = np.argsort(distances, axis=1)
    return _count_paths(
        distances,
        nearest_first,
        first_edges.astype(np.uint64),
        neighbours.astype(np.uint64),  # Numba need not check these for negative indices
        lengths[is_useful],
    )


@compiled()
def _count_paths(
    distances: Array, nearest_first: Array, first_edges: Array, neighbours: Array, lengths: Array
) -> Array:
    """Return (n_nodes,) the betweenness, by the two passes of Brandes (2001) from each source.

    Node v's edges are those from `first_edges[v]` up to `first_edges[v + 1]` in `neighbours` and
    `lengths`, which are (n_edges,). A *step* u → v is an edge that ends a shortest path to v.

        outwards    paths[v] = Σ paths[u], over the steps u → v
        inwards     passing[u] = Σ paths[u] / paths[v] · (1 + passing[v]), over the steps u → v
    """
    n_nodes = len(distances)
    totals = np.zeros(n_nodes)
    step_starts = np.empty(len(neighbours), np.uint64)
    step_ends = np.empty(len(neighbours), np.uint64)
    for source in range(n_nodes):
        from_source = distances[source]
        paths = np.zeros(n_nodes)
        paths[source] = 1
        n_steps = 0
        for rank in range(1, n_nodes):
            node = nearest_first[source, rank]
            if from_source[node] == np.inf:
                break
            longest = _TIE * from_source[node]
            for edge in range(first_edges[node], first_edges[node + 1]):
                before = neighbours[edge]
                # Only a node that has had its turn has paths, so that no step leads backwards.
                if from_source[before] + lengths[edge] <= longest and paths[before] > 0:
                    paths[node] += paths[before]
                    step_starts[n_steps] = before
                    step_ends[n_steps] = node
                    n_steps += 1

        passing = np.zeros(n_nodes)
        for step in range(n_steps - 1, -1, -1):
            before = step_starts[step]
            after = step_ends[step]
            passing[before] += paths[before] / paths[after] * (1 + passing[after])
        for node in range(n_nodes):
            if node != source:
                totals[node] += passing[node]
    return totals
