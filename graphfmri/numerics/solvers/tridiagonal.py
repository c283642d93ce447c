"""A symmetric matrix in tridiagonal form, which is the first quarter of the work of `eigh`."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from graphfmri.arrays import Array

# LAPACK takes as many reflectors at a time as its workspace allows. These numbers were quickest.
_REFLECTORS_IN_REDUCING = 16
_REFLECTORS_IN_ROTATING = 64
_FEW_VECTORS = 16  # up to this many are rotated by one reflector at a time


class Tridiagonal(NamedTuple):
    """M = Q T Qᵀ, where T is tridiagonal. The orthogonal Q is kept as a product of reflectors."""

    diagonal: Array
    """(order,) of T."""
    off_diagonal: Array
    """(order − 1,) of T."""
    reflectors: Array
    """(order − 1, order − 1) as LAPACK packs them."""
    reflector_scales: Array
    """(order − 1,)"""

    @classmethod
    def of(cls, matrix: Array) -> "Tridiagonal":
        """Return the form of a symmetric `matrix`, (order, order), whose order is at least 2."""
        packed, diagonal, off_diagonal, scales, _ = lapack.dsytrd(
            matrix.T, lower=1, lwork=_REFLECTORS_IN_REDUCING * len(matrix)
        )
        return cls(diagonal, off_diagonal, np.asfortranarray(packed[1:, :-1]), scales)

    def times_q(self, vectors: Array, transposed: bool = False) -> Array:
        """Return (order, k) Q `vectors`, or Qᵀ `vectors` if `transposed`."""
        but_first, _, _ = lapack.dormqr(
            side="L",
            trans="T" if transposed else "N",
            a=self.reflectors,
            tau=self.reflector_scales,
            c=vectors[1:],
            lwork=_workspace_to_rotate(vectors.shape[1]),
        )
        return np.vstack([vectors[:1], but_first])  # Q leaves the first entry as it is


def _workspace_to_rotate(n_vectors: int) -> int:
    if n_vectors <= _FEW_VECTORS:
        return n_vectors
    # A row for each vector, and a triangular factor that combines the reflectors.
    return _REFLECTORS_IN_ROTATING * (n_vectors + _REFLECTORS_IN_ROTATING + 1)
