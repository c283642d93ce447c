"""Ways to drop edges from symmetric weights (n_regions, n_regions) with a zero diagonal.

Each returns new weights of that shape, with 0 for a dropped edge. "Strongest" always means the
largest absolute weight. Signs are kept, and ties go to the lower index.
"""

import numpy as np
import scipy

from graphfmri.arrays import Array

_ROUNDING_MM = 1e-9  # so that the edge which sets the radius is within it


def keep_above(weights: Array, threshold: float) -> Array:
    """Keep the edges whose absolute weight is at least `threshold`."""
    return np.where(np.abs(weights) >= threshold, weights, 0.0)


def keep_density(weights: Array, density: float) -> Array:
    """Keep the strongest edges, up to the share `density` of all possible ones."""
    first_ends, second_ends = np.triu_indices(len(weights), k=1)
    strongest_first = np.argsort(-np.abs(weights[first_ends, second_ends]), kind="stable")
    chosen = strongest_first[: round(density * len(strongest_first))]
    keep = np.zeros(weights.shape, dtype=bool)
    keep[first_ends[chosen], second_ends[chosen]] = True
    return np.where(keep | keep.T, weights, 0.0)


def keep_nearest(weights: Array, k: int) -> Array:
    """Keep each node's `k` strongest edges. An edge stays if either end chose it."""
    neighbours = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :k]
    keep = np.zeros(weights.shape, dtype=bool)
    np.put_along_axis(keep, neighbours, values=True, axis=1)
    return np.where(keep | keep.T, weights, 0.0)


def keep_local(weights: Array, centroids: Array, radius: float | None = None) -> Array:
    """Keep the edges that are no longer than `radius`, between (n_regions, 3) centroids.

    By default that is the shortest radius that leaves all centroids joined: the longest edge of
    their minimum spanning tree.
    """
    distances = scipy.spatial.distance.cdist(centroids, centroids)
    if radius is None:
        # SciPy reads a distance of 0 as no edge, which coinciding centroids would have.
        radius = scipy.sparse.csgraph.minimum_spanning_tree(distances + 1).max() - 1
    return np.where(distances <= radius + _ROUNDING_MM, weights, 0.0)
