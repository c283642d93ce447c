"""The measures by which network neuroscience describes each node of a graph."""

from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.graphs.shortest_paths import betweenness, shortest_distances
from graphfmri.numerics.groups import one_hot

_NEGLIGIBLE = 1e-12
"""An edge with less than this share of the largest weight is rounding error. It would count as a
neighbour, and beside its length all other lengths would vanish."""


class NodeMeasures:
    """One graph's measures, each (n_nodes,). An isolated node has 0 in all of them.

    `weights` is (n_nodes, n_nodes), symmetric and with a zero diagonal. Negative weights are
    dropped, and the others keep their unit. An edge's length is 1 / its weight.

    >>> chain = NodeMeasures(np.array([[0, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0]]))
    >>> chain.efficiency().tolist()
    [0.375, 0.5, 0.375]
    >>> chain.betweenness().tolist()
    [0.0, 2.0, 0.0]
    """

    def __init__(self, weights: Array) -> None:
        self._has_edge = weights > _NEGLIGIBLE * weights.max()
        self._weights = np.where(self._has_edge, weights, 0.0)

    def strength(self) -> Array:
        """Return the sum of each node's weights, which in a binary graph is its degree."""
        return self._weights.sum(axis=1)

    def clustering(self) -> Array:
        """Return the mean of (w_ij w_jh w_hi)^(1/3) over the pairs j, h of node i's neighbours.

        That is the coefficient of Onnela et al. (2005), but for their dividing by the largest
        weight. A node with under two neighbours has 0.
        """
        roots = np.cbrt(self._weights)
        triangles = np.einsum("ij,ij->i", roots @ roots.T, roots)  # the diagonal of roots³
        degrees = self._has_edge.sum(axis=1)
        return triangles / np.maximum(degrees * (degrees - 1), 1)

    def efficiency(self) -> Array:
        """Return the mean of 1 / distance to the other nodes. One out of reach counts as 0."""
        distances = self._distances.copy()
        np.fill_diagonal(distances, np.inf)
        return (1 / distances).sum(axis=1) / max(len(distances) - 1, 1)

    def betweenness(self) -> Array:
        """Return the number of shortest paths through each node, counted in both directions."""
        return betweenness(self._lengths, self._distances)

    def participation(self, networks: Array) -> Array:
        """Return 1 − Σ (the share of a node's strength that goes to a network)², over networks.

        `networks`, (n_nodes,), labels the network of each node.
        """
        by_network = self._weights @ one_hot(networks)
        strengths = by_network.sum(axis=1)
        has_edges = strengths > 0
        shares = by_network / np.where(has_edges, strengths, 1)[:, None]
        return np.where(has_edges, 1 - (shares**2).sum(axis=1), 0)

    @cached_property
    def _lengths(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.ascontiguousarray(1 / self._weights)  # another layout would compile again

    @cached_property
    def _distances(self) -> Array:
        return shortest_distances(self._lengths)
