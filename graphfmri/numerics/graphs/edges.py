"""Symmetric matrices as vectors."""

from functools import lru_cache
from math import isqrt

import numpy as np

from graphfmri.arrays import Array


def count_edges(n_regions: int, diagonal: bool = False) -> int:
    """Return the number of pairs of regions; with the `diagonal`, each also pairs with itself."""
    n_pairs = n_regions * (n_regions - 1) // 2
    return n_pairs + n_regions if diagonal else n_pairs


def pack(matrices: Array, diagonal: bool = False) -> Array:
    """Return (..., n_edges) the upper triangles of (..., n_regions, n_regions), row by row."""
    n_regions = matrices.shape[-1]
    flat = matrices.reshape(*matrices.shape[:-2], n_regions**2)
    return np.take(flat, _upper_triangle(n_regions, diagonal), axis=-1)


def unpack(vectors: Array, diagonal: bool = False) -> Array:
    """Return (..., n_regions, n_regions) the symmetric matrices that `pack` made `vectors` of.

    A diagonal that was not packed comes back as 0.
    """
    n_edges = vectors.shape[-1]
    side = (isqrt(8 * n_edges + 1) - 1) // 2  # the triangle's: n_edges = side (side + 1) / 2
    if side * (side + 1) // 2 != n_edges:
        raise ValueError(f"{n_edges} values are not the triangle of a square matrix")
    n_regions = side if diagonal else side + 1
    rows, columns = np.divmod(_upper_triangle(n_regions, diagonal), n_regions)
    matrices = np.zeros((*vectors.shape[:-1], n_regions, n_regions))
    matrices[..., rows, columns] = vectors
    matrices[..., columns, rows] = vectors
    return matrices


def as_edges(graphs: Array) -> Array:
    """Return (n_samples, n_edges) from a stack of matrices. Any other input passes unchecked."""
    is_stack = getattr(graphs, "ndim", None) == 3  # an estimator may be given a list
    return pack(check_stack(graphs)) if is_stack else graphs


def check_stack(graphs: Array) -> Array:
    """Return finite floats (n_samples, n_regions, n_regions), and refuse any other input."""
    from sklearn.utils.validation import check_array

    graphs = check_array(graphs, allow_nd=True, dtype=float)
    if graphs.ndim != 3 or graphs.shape[1] != graphs.shape[2]:
        raise ValueError(f"expected (n_samples, n_regions, n_regions), got {graphs.shape}")
    return graphs


@lru_cache(maxsize=8)
def _upper_triangle(n_regions: int, diagonal: bool) -> Array:
    """Return (n_edges,) where the upper triangle's entries lie in the flattened matrix."""
    rows, columns = np.triu_indices(n_regions, k=0 if diagonal else 1)
    return rows * n_regions + columns
