"""Laplacians of signed graphs, and their spectra."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphfmri.arrays import Array
from graphfmri.errors import InputError


def as_weights(matrix: Array) -> Array:
    """Exactly symmetric, with no self-loops."""
    weights = (matrix + matrix.T) / 2
    np.fill_diagonal(weights, 0)
    return weights


def laplacian(matrix: Array, kind: str = "combinatorial") -> Array:
    """L = D − W, or D^(−1/2) L D^(−1/2). Degrees sum absolute weights, so L has no negative
    eigenvalue."""
    if kind not in ("combinatorial", "normalized"):
        raise ValueError(f"laplacian must be 'combinatorial' or 'normalized', not {kind!r}")
    weights = as_weights(matrix)
    degrees = np.abs(weights).sum(axis=1)
    combinatorial = np.diag(degrees) - weights
    if kind == "combinatorial":
        return combinatorial
    scale = np.where(degrees > 0, degrees, np.inf) ** -0.5
    return combinatorial * np.outer(scale, scale)


def graph_spectrum(matrix: Array, kind: str = "combinatorial") -> tuple[Array, Array]:
    """Ascending eigenvalues (n_regions,) of the Laplacian, and its eigenvectors as columns."""
    operator = laplacian(matrix, kind)
    if not operator.any():
        raise InputError("The graph has no edges.")
    eigenvalues, vectors = np.linalg.eigh(operator)
    eigenvalues[eigenvalues < 1e-10 * eigenvalues[-1]] = 0
    return eigenvalues, with_fixed_signs(vectors)


def with_fixed_signs(vectors: Array) -> Array:
    """Columns whose largest entry is positive, since an eigenvector's sign is arbitrary."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
    return vectors * np.where(largest < 0, -1, 1)


def count_pieces(weights: Array) -> tuple[int, int]:
    """The number of connected components, and how many of them are isolated nodes."""
    edges = as_weights(weights) != 0
    return connected_components(edges)[0], int((~edges.any(axis=1)).sum())
