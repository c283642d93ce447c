"""Positive definite matrices as points of a curved space.

The matrix logarithm maps them to a flat tangent space, where a linear model can work. A single
matrix is (n_regions, n_regions) throughout.
"""

from collections.abc import Callable

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.connectivity import shrink
from graphfmri.numerics.graphs.edges import pack

_MAX_ITERATIONS = 50
_SHORTEST_STEP = 0.05  # so that one poor estimate of the step length cannot stall the descent
_LONGEST_STEP = 1.0  # the step that reaches the mean at once if the matrices commute
_SINGULAR_BELOW = 1e-12  # the smallest eigenvalue over the largest; less may be a rounded 0


def matrix_function(matrix: Array, function: Callable[[Array], Array]) -> Array:
    """Return V f(Λ) Vᵀ for the symmetric matrix V Λ Vᵀ. f is given the ascending eigenvalues."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * function(eigenvalues)) @ vectors.T


def matrix_logarithm(matrix: Array) -> Array:
    """Return the logarithm of a symmetric matrix, and refuse one that is not positive definite."""
    return matrix_function(matrix, lambda eigenvalues: np.log(_require_positive(eigenvalues)))


def shrunk_logarithm(matrix: Array, shrinkage: float) -> Array:
    """Return the shrunk matrix's `tangent_vector` at the identity, which needs no other sample."""
    return tangent_vector(matrix_logarithm(shrink(matrix, shrinkage)))


def tangent_vector(logarithm: Array) -> Array:
    """Return (n_regions (n_regions + 1) / 2,) the upper triangle, with the diagonal over √2.

    The matrix holds each off-diagonal entry twice, so the vector's length is the Frobenius norm
    over √2.
    """
    weighted = logarithm.copy()
    weighted[np.diag_indices(len(weighted))] /= np.sqrt(2)
    return pack(weighted, diagonal=True)


def geometric_mean(matrices: Array, tolerance: float = 1e-7) -> Array:
    """Return the affine-invariant mean of (n_samples, n_regions, n_regions), by gradient descent.

    The mean is kept as F Fᵀ, and starts as the arithmetic one. Each pass over the matrices C finds
    G = mean(log(F⁻¹ C F⁻ᵀ)), which is 0 at the solution, and moves F to F exp(step · G / 2). It
    stops when the norm of G, over its number of entries, is below `tolerance`.
    """
    factor = _matrix_square_root(matrices.mean(axis=0))
    step = _LONGEST_STEP
    previous_gradient = None
    for _ in range(_MAX_ITERATIONS):
        gradient = _mean_logarithm(matrices, whitener=np.linalg.inv(factor))
        if previous_gradient is not None:
            # Moving F along the geodesic carries the last gradient with it, so two gradients give
            # a Barzilai-Borwein step length. That halves the passes over the data.
            change = previous_gradient - gradient
            estimate = step * np.vdot(previous_gradient, change) / np.vdot(change, change)
            step = np.clip(estimate, _SHORTEST_STEP, _LONGEST_STEP)
        factor = factor @ matrix_function(step * gradient / 2, np.exp)
        if np.linalg.norm(gradient) < tolerance * gradient.size:
            break
        previous_gradient = gradient
    return factor @ factor.T


def _mean_logarithm(matrices: Array, whitener: Array) -> Array:
    total = np.zeros_like(whitener)
    for matrix in matrices:
        total += matrix_logarithm(whitener @ matrix @ whitener.T)
    return total / len(matrices)


def _matrix_square_root(matrix: Array) -> Array:
    return matrix_function(matrix, lambda eigenvalues: np.sqrt(_require_positive(eigenvalues)))


def _require_positive(eigenvalues: Array) -> Array:
    """Return the ascending eigenvalues as they are, unless the first is not clearly above 0."""
    if eigenvalues[0] <= _SINGULAR_BELOW * eigenvalues[-1]:
        raise InputError("A connectivity matrix is not positive definite, so it has no logarithm.")
    return eigenvalues
