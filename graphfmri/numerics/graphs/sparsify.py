"""Ways to drop edges from symmetric weights (n_regions, n_regions) with a zero diagonal.

"Strongest" always means the largest absolute weight. Signs are kept, and ties go to the lower
index.
"""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from graphfmri.arrays import Array


def keep_above(weights: Array, threshold: float) -> Array:
    return np.where(np.abs(weights) >= threshold, weights, 0.0)


def keep_density(weights: Array, density: float) -> Array:
    """The strongest `density` share of all possible edges."""
    rows, columns = np.triu_indices(len(weights), 1)
    strongest = np.argsort(-np.abs(weights[rows, columns]), kind="stable")
    chosen = strongest[: round(density * len(rows))]
    keep = np.zeros(weights.shape, dtype=bool)
    keep[rows[chosen], columns[chosen]] = True
    return np.where(keep | keep.T, weights, 0.0)


def keep_nearest(weights: Array, k: int) -> Array:
    """Each node's `k` strongest edges. An edge stays if either end chose it."""
    strongest = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :k]
    keep = np.zeros(weights.shape, dtype=bool)
    np.put_along_axis(keep, strongest, True, axis=1)
    return np.where(keep | keep.T, weights, 0.0)


def keep_local(weights: Array, centroids: Array, radius: float | None = None) -> Array:
    """Edges no longer than `radius`: by default the shortest that leaves all centroids joined."""
    distances = cdist(centroids, centroids)
    if radius is None:
        # SciPy reads a distance of 0 as no edge, which coinciding centroids would have.
        radius = minimum_spanning_tree(distances + 1).max() - 1
    return np.where(distances <= radius + 1e-9, weights, 0.0)
