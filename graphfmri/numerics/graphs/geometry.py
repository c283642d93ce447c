"""Positive definite matrices as points of a curved space.

The matrix logarithm maps them to a flat tangent space, where a linear model can work. A single
matrix is (n_regions, n_regions) throughout, and a stack is (n_samples, n_regions, n_regions).
"""

from collections.abc import Callable

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.connectivity import shrink
from graphfmri.numerics.graphs.edges import count_edges, pack

NOT_POSITIVE_DEFINITE = "A connectivity matrix is not positive definite, so it has no logarithm."
_SINGULAR_BELOW = 1e-12  # the smallest eigenvalue over the largest; less may be a rounded 0


def matrix_function(matrix: Array, function: Callable[[Array], Array]) -> Array:
    """Return V f(Λ) Vᵀ for the symmetric matrix V Λ Vᵀ. f is given the ascending eigenvalues."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * function(eigenvalues)) @ vectors.T


def matrix_logarithm(matrix: Array) -> Array:
    """Return the logarithm of a symmetric matrix, and refuse one that is not positive definite."""
    return matrix_function(matrix, lambda eigenvalues: np.log(require_positive(eigenvalues)))


def matrix_power(matrix: Array, exponent: float) -> Array:
    """Return a power of a symmetric matrix, and refuse one that is not positive definite."""
    return matrix_function(matrix, lambda eigenvalues: require_positive(eigenvalues) ** exponent)


def shrink_each(matrices: Array, shrinkage: float) -> Array:
    """Shrink each matrix of a stack, and return it. In place, as it can fill most of the memory."""
    for matrix in matrices:
        matrix[:] = shrink(matrix, shrinkage)
    return matrices


def shrunk_logarithm(matrix: Array, shrinkage: float) -> Array:
    """Return the shrunk matrix's `tangent_vector` at the identity, which needs no other sample."""
    return tangent_vector(matrix_logarithm(shrink(matrix, shrinkage)))


def tangent_vectors_at(reference: Array, matrices: Array) -> Array:
    """Return (n_samples, n_edges) the `tangent_vector` of log(R^(−1/2) C R^(−1/2)), for each C."""
    whitener = matrix_power(reference, -0.5)
    vectors = np.empty((len(matrices), count_edges(len(reference), diagonal=True)))
    for vector, matrix in zip(vectors, matrices, strict=True):
        vector[:] = tangent_vector(matrix_logarithm(whitener @ matrix @ whitener))
    return vectors


def tangent_vector(logarithm: Array) -> Array:
    """Return (..., n_edges) the upper triangle of a matrix or a stack, with the diagonal over √2.

    The matrix holds each off-diagonal entry twice, so the vector's length is the Frobenius norm
    over √2.
    """
    weighted = logarithm.copy()
    regions = np.arange(weighted.shape[-1])
    weighted[..., regions, regions] /= np.sqrt(2)
    return pack(weighted, diagonal=True)


def require_positive(eigenvalues: Array) -> Array:
    """Return the eigenvalues, ascending along the last axis, unless one is not clearly above 0."""
    if not np.all(eigenvalues[..., 0] > _SINGULAR_BELOW * eigenvalues[..., -1]):
        raise InputError(NOT_POSITIVE_DEFINITE)
    return eigenvalues
