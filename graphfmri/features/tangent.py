"""Connectivity matrices in the tangent space at their mean (Varoquaux et al. 2010)."""

from collections.abc import Callable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.features.edges import check_stack, pack, unpack
from graphfmri.graphs.connectivity import shrink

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
        raise InputError(
            "A connectivity matrix is not positive definite, so it has no logarithm. "
            "Raise features.shrinkage."
        )
    return eigenvalues


class TangentEmbedding(TransformerMixin, BaseEstimator):
    """log(R^(−1/2) C R^(−1/2)) as a vector, where R is the training matrices' geometric mean.

    X holds covariances or correlations, (n_samples, n_regions, n_regions), or their upper
    triangles with the diagonal. The result is (n_samples, n_regions (n_regions + 1) / 2).

    Parameters
    ----------
    shrinkage : float
        The weight, from 0 to 1, of the identity in each matrix.

    Attributes
    ----------
    reference_ : (n_regions, n_regions)
    """

    def __init__(self, shrinkage: float = 0.1) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Array, y: object = None) -> Self:
        self.reference_ = geometric_mean(self._shrunk(X))
        return self

    def transform(self, X: Array) -> Array:
        check_is_fitted(self)
        matrices = self._shrunk(X)
        if matrices.shape[1:] != self.reference_.shape:
            raise ValueError(f"X has {matrices.shape[1]} regions, not {len(self.reference_)}")
        whitener = matrix_function(self.reference_, lambda eigenvalues: eigenvalues**-0.5)
        return np.array(
            [tangent_vector(matrix_logarithm(whitener @ matrix @ whitener)) for matrix in matrices]
        )

    def _shrunk(self, X: Array) -> Array:
        X = np.asarray(X)
        matrices = check_stack(unpack(X, diagonal=True) if X.ndim == 2 else X.copy())
        for matrix in matrices:
            matrix[:] = shrink(matrix, self.shrinkage)
        return matrices

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
