"""Exact principal components, from the smaller of XᵀX and X Xᵀ."""

import numpy as np
from scipy import linalg

from graphfmri.arrays import Array
from graphfmri.numerics.solvers.tridiagonal import Tridiagonal

_SMALL_MATRIX = 100  # up to this order, computing all eigenvectors takes next to no time


def principal_axes(centred: Array, count: int | None = None) -> Array:
    """Return (n_features, n_components) at most `count` unit axes of `centred` rows.

    The axis with the most variance comes first, and each is signed by `score_signs`.
    """
    n_rows, n_features = centred.shape
    if n_features <= n_rows:
        _, axes = leading_eigenpairs(centred.T @ centred, count)
        return axes * score_signs(centred @ axes)
    # With X Xᵀ = U Λ Uᵀ, the axes are Xᵀ U / √Λ, and the scores U √Λ.
    eigenvalues, vectors = leading_eigenpairs(centred @ centred.T, count)
    return centred.T @ (vectors * score_signs(vectors) / np.sqrt(eigenvalues))


def score_signs(scores: Array) -> Array:
    """Return (n_components,) signs that give the `scores`, (n_rows, n_components), a positive skew.

    An eigenvector's sign is arbitrary. With this rule, XᵀX and X Xᵀ lead to the same axes.
    """
    sums_of_cubes = np.einsum("ij,ij,ij->j", scores, scores, scores)
    return np.where(sums_of_cubes < 0, -1.0, 1.0)


def leading_eigenpairs(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """Return a Gram matrix's eigenvalues, (k,), largest first, and its eigenvectors, (n, k).

    k is at most `count`. Directions that hold only rounding error are dropped.
    """
    order = len(matrix)
    if order == 0:
        return np.empty(0), np.empty((0, 0))
    if count and 2 * count < order and order > _SMALL_MATRIX:
        eigenvalues, vectors = _largest_eigenpairs(matrix, count)
    else:
        eigenvalues, vectors = np.linalg.eigh(matrix)
    # `matrix_rank` allows the largest eigenvalue times the order times ε. This is at least ten
    # times that, since summing and centring the matrix added errors of their own.
    rounding = max(eigenvalues[-1], 0) * max(order, 100) * 10 * np.finfo(float).eps
    largest_first = np.flatnonzero(eigenvalues > rounding)[::-1]
    kept = largest_first[:count]
    return eigenvalues[kept], vectors[:, kept]


def _largest_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return the last `count` eigenvalues and eigenvectors that `np.linalg.eigh` would.

    Like that, it reduces the matrix to a tridiagonal one, decomposes that, and rotates the vectors
    back. But it rotates only the wanted ones, which also beats LAPACK's own drivers for a subset.
    """
    reduced = Tridiagonal.of(matrix)
    eigenvalues, vectors = linalg.eigh_tridiagonal(
        reduced.diagonal, reduced.off_diagonal, lapack_driver="stevd"
    )
    return eigenvalues[-count:], reduced.times_q(vectors[:, -count:])
