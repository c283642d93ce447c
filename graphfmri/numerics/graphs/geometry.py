"""Positive definite matrices as points of a curved space.

The matrix logarithm maps them to a flat tangent space, where a linear model can work. A single
matrix is (n_regions, n_regions) throughout, and a stack is (n_samples, n_regions, n_regions).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.connectivity import shrink
from graphfmri.numerics.graphs.edges import count_edges, pack

NOT_POSITIVE_DEFINITE = "A connectivity matrix is not positive definite, so it has no logarithm."
_SINGULAR_BELOW = 1e-12  # the smallest eigenvalue over the largest; less may be a rounded 0
_ROUNDING_OF_A_LOGARITHM = 1e-12  # whose entries have no unit, and are seldom above 1
_LOW_RANK = 0.7  # of the regions; with more volumes, a factor saves no time
_ROUNDING_OF_A_FACTOR = 1e-12  # of the largest variance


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


def shrunk_logarithm(matrix: Array, shrinkage: float, n_volumes: int | None = None) -> Array:
    """Return the shrunk matrix's `tangent_vector` at the identity, which needs no other sample.

    `n_volumes`, from which the matrix was measured, only says whether to try a shortcut.
    """
    if shrinkage > 0 and n_volumes is not None and n_volumes < _LOW_RANK * len(matrix):
        factor = _thin_factor(matrix)
        if factor is not None:
            return tangent_vector(_shrunk_logarithm_of_product(factor, shrinkage))
    return tangent_vector(matrix_logarithm(shrink(matrix, shrinkage)))


def _thin_factor(matrix: Array) -> Array | None:
    """Return (n_regions, rank) F with F Fᵀ = `matrix`, or None if there is none, or it is 0.

    Correlations of 30 volumes have a rank below 30. Once thresholded, they have no such factor.
    """
    lower, order, rank, _ = lapack.dpstrf(matrix, lower=1)  # Cholesky's, largest pivot first
    factor = np.empty((len(matrix), rank))
    factor[order - 1] = np.tril(lower[:, :rank])
    error = np.abs(factor @ factor.T - matrix).max()
    return factor if error < _ROUNDING_OF_A_FACTOR * matrix.diagonal().max() else None


def _shrunk_logarithm_of_product(factor: Array, shrinkage: float) -> Array:
    """Return the logarithm of F Fᵀ, shrunk, from the small matrix Fᵀ F = V Λ Vᵀ.

    Shrunk, it is a I + b F Fᵀ. Its eigenvalues are a + b λ along the directions F v / √λ, and a
    along all others. So its logarithm is log(a) I + F V diag(log(1 + b λ / a) / λ) Vᵀ Fᵀ.
    """
    eigenvalues, vectors = np.linalg.eigh(factor.T @ factor)
    floor = shrinkage * eigenvalues.sum() / len(factor)
    gains = (1 - shrinkage) * eigenvalues
    require_positive(np.array([floor, floor + gains[-1]]))
    directions = factor @ vectors
    weights = np.divide(
        np.log1p(gains / floor), eigenvalues, out=np.zeros_like(gains), where=eigenvalues > 0
    )
    logarithm = (directions * weights) @ directions.T
    logarithm[np.diag_indices(len(factor))] += np.log(floor)
    return logarithm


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
    vectors = pack(weighted, diagonal=True)
    # A flat region's entries are 0 but for rounding, which `scale` would turn into features.
    vectors[np.abs(vectors) < _ROUNDING_OF_A_LOGARITHM] = 0
    return vectors


def require_positive(eigenvalues: Array) -> Array:
    """Return the eigenvalues, ascending along the last axis, unless one is not clearly above 0."""
    if not np.all(eigenvalues[..., 0] > _SINGULAR_BELOW * eigenvalues[..., -1]):
        raise InputError(NOT_POSITIVE_DEFINITE)
    return eigenvalues
