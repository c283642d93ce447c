"""Exact principal components, through the smaller matrix."""

import numpy as np
from scipy import linalg

from graphfmri.arrays import Array


def leading_eigenpairs(matrix: Array, count: int | None = None) -> tuple[Array, Array]:
    """At most `count` eigenvalues of a Gram matrix, largest first, and their vectors as columns.

    Directions that hold only rounding error are dropped.
    """
    if not len(matrix):
        return np.empty(0), np.empty((0, 0))
    if count and 2 * count < len(matrix) and len(matrix) > 100:
        eigenvalues, vectors = _top_eigenpairs(matrix, count)
    else:
        eigenvalues, vectors = np.linalg.eigh(matrix)
    floor = max(eigenvalues[-1], 0) * max(len(matrix), 100) * 10 * np.finfo(float).eps
    keep = np.flatnonzero(eigenvalues > floor)[::-1][:count]
    return eigenvalues[keep], vectors[:, keep]


def _top_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """LAPACK's divide and conquer, but only the wanted vectors leave the tridiagonal basis.

    That beats both the full decomposition and LAPACK's own drivers for a subset.
    """
    work = 64 * len(matrix) + 4160
    reflectors, diagonal, beside, scales, _ = linalg.lapack.dsytrd(matrix.T, lower=1, lwork=work)
    eigenvalues, vectors = linalg.eigh_tridiagonal(diagonal, beside, lapack_driver="stevd")
    vectors = vectors[:, -count:]
    vectors[1:] = linalg.lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], work)[0]
    return eigenvalues[-count:], vectors


def principal_axes(centred: Array, count: int | None = None) -> Array:
    """Unit axes (n_features, n_components) of centred rows, each signed by `score_signs`."""
    if centred.shape[1] <= len(centred):
        axes = leading_eigenpairs(centred.T @ centred, count)[1]
        return axes * score_signs(centred @ axes)
    eigenvalues, vectors = leading_eigenpairs(centred @ centred.T, count)
    return centred.T @ (vectors * score_signs(vectors) / np.sqrt(eigenvalues))


def score_signs(scores: Array) -> Array:
    """Signs that give each column a positive skew, so that every route finds the same axes."""
    return np.where(np.einsum("ij,ij,ij->j", scores, scores, scores) < 0, -1.0, 1.0)
