"""Where each of a layer's features lies: its nodes, and its pair of networks.

In shapes, `n_places` is the number of a layer's features: its nodes, or its edges.
"""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.connected_sets import Ends
from graphfmri.methods.features.feature_method import FeatureLayout


@dataclass(frozen=True, eq=False)
class Places:
    """The places of one layer's features. All layers have the same."""

    ends: Ends
    """(n_places,) twice: each feature's two nodes."""
    in_means: Array
    """(n_places,) whether it counts in the means of networks and in the global mean."""
    pairs: Array
    """(n_pairs, 2) the pairs of networks that have features, the lower code first."""
    pair_of_place: Array
    """(n_places,) each feature's row of `pairs`, or n_pairs if it is in none."""

    @classmethod
    def of(cls, layout: FeatureLayout, n_nodes: int, networks: Array) -> "Places":
        """Return a layout's places. `networks` has a code for each node, or is empty."""
        first, second = layout.ends(n_nodes)
        in_means = counts_in_means(layout, n_nodes)
        if not len(networks):
            return cls((first, second), in_means, np.empty((0, 2), int), np.zeros(len(first), int))
        n_codes = networks.max() + 1
        lower = np.minimum(networks[first], networks[second]).astype(int)
        higher = np.maximum(networks[first], networks[second])
        codes, pair_of_counted = np.unique(
            (lower * n_codes + higher)[in_means], return_inverse=True
        )
        pair_of_place = np.full(len(first), len(codes))
        pair_of_place[in_means] = pair_of_counted
        pairs = np.column_stack(np.divmod(codes, n_codes))
        return cls((first, second), in_means, pairs, pair_of_place)

    def __len__(self) -> int:
        return len(self.in_means)

    def pair_sums(self, values: Array) -> Array:
        """Return (n_layers, n_pairs) the sum of each pair's `values`, (n_layers, n_places)."""
        n_pairs = len(self.pairs)
        sums = [np.bincount(self.pair_of_place, layer, minlength=n_pairs) for layer in values]
        return np.array(sums)[:, :n_pairs]


def counts_in_means(layout: FeatureLayout, n_nodes: int) -> Array:
    """Return (n_places,) whether each feature counts in the network means and the global mean.

    All do but those on a matrix's diagonal, which are no connections.
    """
    first, second = layout.ends(n_nodes)
    return (first != second) | (layout.of == "nodes")
