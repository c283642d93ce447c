"""Symmetric matrices as vectors."""

from functools import lru_cache
from math import isqrt

import numpy as np
from sklearn.utils.validation import check_array

from graphfmri.arrays import Array


def pack(matrices: Array, diagonal: bool = False) -> Array:
    """The upper triangles of (..., n_regions, n_regions), row by row."""
    n_regions = matrices.shape[-1]
    flat = matrices.reshape(*matrices.shape[:-2], n_regions**2)
    return np.take(flat, _upper_triangle(n_regions, diagonal), axis=-1)


def unpack(vectors: Array, diagonal: bool = False) -> Array:
    """The symmetric matrices that `pack` turned into `vectors`."""
    side = (isqrt(8 * vectors.shape[-1] + 1) - 1) // 2
    if side * (side + 1) // 2 != vectors.shape[-1]:
        raise ValueError(f"{vectors.shape[-1]} values are not the triangle of a square matrix")
    n_regions = side if diagonal else side + 1
    rows, columns = np.divmod(_upper_triangle(n_regions, diagonal), n_regions)
    matrices = np.zeros((*vectors.shape[:-1], n_regions, n_regions))
    matrices[..., rows, columns] = matrices[..., columns, rows] = vectors
    return matrices


def as_edges(graphs: Array) -> Array:
    """Pack a stack of matrices; pass rows that are already packed."""
    return pack(check_stack(graphs)) if getattr(graphs, "ndim", 2) == 3 else graphs


def check_stack(graphs: Array) -> Array:
    graphs = check_array(graphs, allow_nd=True, dtype=float)
    if graphs.ndim != 3 or graphs.shape[1] != graphs.shape[2]:
        raise ValueError(f"expected (n_samples, n_regions, n_regions), got {graphs.shape}")
    return graphs


@lru_cache(maxsize=8)
def _upper_triangle(n_regions: int, diagonal: bool) -> Array:
    rows, columns = np.triu_indices(n_regions, 0 if diagonal else 1)
    return rows * n_regions + columns
