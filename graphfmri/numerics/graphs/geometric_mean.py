"""The geometric mean of positive definite matrices, and their tangent vectors at it.

The mean R is where the logarithms log(R^(−1/2) C R^(−1/2)) of the matrices C average to 0. Each
logarithm takes an eigendecomposition, and plain descent needs 6 to 9 of them for each matrix, and
one more for its tangent vector. Here one is usually enough:

1. Inverses, which cost a sixth as much, give a reference that is close to the mean.
2. Each matrix is decomposed at that reference.
3. The decompositions also say how the logarithms change as the reference moves. Newton's method
   finds the move after which they average to 0.
4. If that move is short, the logarithms are corrected for it. Otherwise go back to 2.

Nothing but the given matrices is used, so in cross-validation a fold's result depends on its
training rows alone. A stack is (n_samples, n_regions, n_regions) throughout.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.edges import count_edges
from graphfmri.numerics.graphs.geometry import (
    NOT_POSITIVE_DEFINITE,
    matrix_function,
    matrix_power,
    require_positive,
    tangent_vector,
)

TOLERANCE = 1e-4
"""The error of the mean and of a tangent vector, over the tangent vectors' typical length."""

# A move's spread is its largest eigenvalue less its smallest. Correcting a logarithm to first order
# leaves a relative error of at most spread² / 24, which is given half of the tolerance.
_SHORT_SPREAD = (12 * TOLERANCE) ** 0.5
_LONGEST_SPREAD = 1.0  # far from the mean, a whole Newton step can overshoot
_MOST_PASSES = 100
_MOST_CG_ITERATIONS = 50
_VALUES_IN_A_BATCH = 50_000  # so that a batch of matrices stays in the processor's cache


class TangentFit(NamedTuple):
    """A stack's geometric mean, and the stack as seen from there."""

    mean: Array
    """(n_regions, n_regions)"""
    vectors: Array
    """(n_samples, n_edges) what `tangent_vectors_at` the mean gives, within the `TOLERANCE`."""


def fit_tangent_space(matrices: Array) -> TangentFit:
    """Return the affine-invariant mean of a stack, and each matrix's tangent vector there."""
    factor = _factor_of_rough_mean(matrices)  # the reference is F Fᵀ
    for _ in range(_MOST_PASSES):
        logarithms = _Logarithms(matrices, whitener=np.linalg.inv(factor))
        move = logarithms.newton_move()
        spread = np.ptp(np.linalg.eigvalsh(move))
        if spread > _LONGEST_SPREAD:
            move *= _LONGEST_SPREAD / spread
        factor = factor @ matrix_function(move / 2, np.exp)
        if spread <= _SHORT_SPREAD:
            mean = factor @ factor.T
            # F whitens as the symmetric root R^(1/2) does, but for this rotation.
            rotation = matrix_power(mean, -0.5) @ factor
            return TangentFit(mean, logarithms.tangent_vectors_after(move, rotation))
    raise InputError("The connectivity matrices are too unlike each other to find their mean.")


def _factor_of_rough_mean(matrices: Array) -> Array:
    """Return F, (n_regions, n_regions), such that F Fᵀ is close to the geometric mean.

    For a whitened matrix M, Simpson's rule gives log M ≈ (M − M⁻¹) / 6 + 4/3 (I − 2 (M + I)⁻¹).
    The first term averages to 0 midway between the arithmetic and the harmonic mean. From there,
    the reference moves by the average of the second.
    """
    identity = np.eye(matrices.shape[1])
    root = matrix_power(matrices.mean(axis=0), 0.5)
    factor = root @ matrix_power(root @ _mean_inverse(matrices, added=0) @ root, -0.25)
    # With M = F⁻¹ C F⁻ᵀ, (M + I)⁻¹ is Fᵀ (C + F Fᵀ)⁻¹ F, so no matrix has to be whitened.
    mean_inverse = factor.T @ _mean_inverse(matrices, added=factor @ factor.T) @ factor
    move = 4 / 3 * (identity - 2 * mean_inverse)
    return factor @ matrix_function(move / 2, np.exp)


def _mean_inverse(matrices: Array, added: Array | float) -> Array:
    """Return the mean of (C + added)⁻¹ over the matrices C."""
    total = np.zeros(matrices.shape[1:], order="F")
    for matrix in matrices:
        # LAPACK's own routines take half the time of `inv`. They fill only the lower triangle.
        cholesky, failed = lapack.dpotrf((matrix + added).T, lower=True, overwrite_a=True)
        if failed:
            raise InputError(NOT_POSITIVE_DEFINITE)
        total += lapack.dpotri(cholesky, lower=True, overwrite_c=True)[0]
    return (total + np.tril(total, -1).T) / len(matrices)


class _Logarithms:
    """The logarithms V diag(l) Vᵀ of whitened matrices, and how they follow the reference.

    A *move* is a symmetric matrix D, which takes the reference from F Fᵀ to F exp(D) Fᵀ. To first
    order, that takes V (K ∘ Vᵀ D V) Vᵀ off a logarithm, where K_ab = x / tanh(x) with
    x = (l_a − l_b) / 2. The mean of this over the matrices is the Hessian's product with D.

    The decompositions are in double precision, which small eigenvalues need. What follows them is
    well conditioned, so it is in single precision.
    """

    def __init__(self, matrices: Array, whitener: Array) -> None:
        n_samples, n_regions, _ = matrices.shape
        batch_size = max(_VALUES_IN_A_BATCH // n_regions**2, 1)
        self._batches = [
            slice(first, first + batch_size) for first in range(0, n_samples, batch_size)
        ]
        self._values = np.empty((n_samples, n_regions), np.float32)  # each l
        self._axes = np.empty(matrices.shape, np.float32)  # each Vᵀ
        for batch in self._batches:
            eigenvalues, vectors = np.linalg.eigh(whitener @ matrices[batch] @ whitener.T)
            self._values[batch] = np.log(require_positive(eigenvalues))
            self._axes[batch] = vectors.mT

    def newton_move(self) -> Array:
        """Return the move after which the logarithms average to 0, by conjugate gradients."""
        typical_length = np.linalg.norm(self._values) / np.sqrt(len(self._values))
        residual = self._mean_logarithm()
        direction = residual
        move = np.zeros_like(residual)
        for _ in range(_MOST_CG_ITERATIONS):
            squared_residual = np.vdot(residual, residual)
            # No eigenvalue of the Hessian is below 1, so the move is no further off than this.
            if np.sqrt(squared_residual) <= TOLERANCE / 2 * typical_length:
                break
            change = self._times_hessian(direction)
            step_length = squared_residual / np.vdot(direction, change)
            move += step_length * direction
            residual = residual - step_length * change
            direction = residual + np.vdot(residual, residual) / squared_residual * direction
        # One more step is free. The Hessian's eigenvalues lie between 1 and the mean of the largest
        # K, so a step of 1 over their midpoint can only shrink what is left.
        largest_k = _x_over_tanh(np.ptp(self._values, axis=1) / 2).mean()
        return move + residual * 2 / (1 + largest_k)

    def tangent_vectors_after(self, move: Array, rotation: Array) -> Array:
        """Return (n_samples, n_edges) the vectors of Q L Qᵀ, for each logarithm L after a move."""
        n_samples, n_regions = self._values.shape
        regions = np.arange(n_regions)
        rotation = rotation.astype(np.float32)
        vectors = np.empty((n_samples, count_edges(n_regions, diagonal=True)))
        for batch in self._batches:
            on_axes = self._changes_on_axes(-move, batch)
            on_axes[:, regions, regions] += self._values[batch]
            axes = self._axes[batch] @ rotation.T
            vectors[batch] = tangent_vector(axes.mT @ (on_axes @ axes))
        return vectors

    def _mean_logarithm(self) -> Array:
        total = np.zeros(self._axes.shape[1:])
        for batch in self._batches:
            total += self._sum_of_products(batch, self._values[batch, :, None] * self._axes[batch])
        return (total + total.T) / (2 * len(self._axes))

    def _times_hessian(self, move: Array) -> Array:
        total = np.zeros(self._axes.shape[1:])
        for batch in self._batches:
            on_axes = self._changes_on_axes(move, batch)
            total += self._sum_of_products(batch, on_axes @ self._axes[batch])
        return (total + total.T) / (2 * len(self._axes))

    def _changes_on_axes(self, move: Array, batch: slice) -> Array:
        """Return the stack of K ∘ Vᵀ D V, for the move D and a batch of the matrices."""
        axes = self._axes[batch]
        halves = self._values[batch] / 2
        changes = _x_over_tanh(halves[:, :, None] - halves[:, None, :])
        changes *= axes @ move.astype(np.float32) @ axes.mT
        return changes

    def _sum_of_products(self, batch: slice, stack: Array) -> Array:
        """Return the sum of V B over a batch, where the B are in `stack`, as one matrix product."""
        n_regions = stack.shape[-1]
        return self._axes[batch].reshape(-1, n_regions).T @ stack.reshape(-1, n_regions)


def _x_over_tanh(x: Array) -> Array:
    """Return x / tanh(x), with its limit of 1 at 0."""
    ratios = x + 1e-20
    ratios /= np.tanh(ratios)
    return ratios
