"""Positive definite matrices as points of a curved space."""

from collections.abc import Callable

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.connectivity import shrink
from graphfmri.numerics.graphs.edges import pack

_MAX_ITERATIONS = 50


def matrix_function(matrix: Array, function: Callable[[Array], Array]) -> Array:
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * function(eigenvalues)) @ vectors.T


def matrix_logarithm(matrix: Array) -> Array:
    return matrix_function(matrix, lambda eigenvalues: np.log(_positive(eigenvalues)))


def shrunk_logarithm(matrix: Array, shrinkage: float) -> Array:
    """The tangent vector at the identity, which needs no other sample."""
    return tangent_vector(matrix_logarithm(shrink(matrix, shrinkage)))


def tangent_vector(logarithm: Array) -> Array:
    """The upper triangle with its diagonal over √2, so that lengths follow the Frobenius norm."""
    weighted = logarithm.copy()
    weighted[np.diag_indices(len(weighted))] /= np.sqrt(2)
    return pack(weighted, diagonal=True)


def geometric_mean(matrices: Array, tolerance: float = 1e-7) -> Array:
    """The affine-invariant mean of (n_samples, n_regions, n_regions), by gradient descent.

    It stops when the gradient's norm per entry is below `tolerance`.
    """
    # With mean = F Fᵀ, moving F along the geodesic carries the last gradient with it, so two
    # gradients give a Barzilai-Borwein step length. That halves the passes over the data.
    factor = matrix_function(matrices.mean(axis=0), lambda values: np.sqrt(_positive(values)))
    step, previous = 1.0, None
    for _ in range(_MAX_ITERATIONS):
        whitener = np.linalg.inv(factor)
        gradient = sum(
            (matrix_logarithm(whitener @ matrix @ whitener.T) for matrix in matrices),
            start=np.zeros_like(factor),
        ) / len(matrices)
        if previous is not None:
            change = previous - gradient
            step = np.clip(step * np.vdot(previous, change) / np.vdot(change, change), 0.05, 1)
        factor = factor @ matrix_function(step * gradient / 2, np.exp)
        if np.linalg.norm(gradient) < tolerance * gradient.size:
            break
        previous = gradient
    return factor @ factor.T


def _positive(eigenvalues: Array) -> Array:
    if eigenvalues[0] <= 1e-12 * eigenvalues[-1]:
        raise InputError("A connectivity matrix is not positive definite, so it has no logarithm.")
    return eigenvalues
