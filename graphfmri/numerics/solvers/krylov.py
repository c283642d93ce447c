"""Solving (K + αI) x = b for many α at once, from products with a symmetric K alone.

The Lanczos recurrence builds orthonormal vectors v₁ = b / |b|, v₂, ... with one product each:

    e_{k+1} v_{k+1} = K v_k − d_k v_k − e_k v_{k−1}

In that basis K is tridiagonal, with the diagonal d and the off-diagonal e. Adding αI changes only
the diagonal, and so one basis serves every α. Each step adds a row to the LDLᵀ factors of each α's
tridiagonal matrix, which gives the next iterate of conjugate gradients:

    pivot_k = d_k + α − e_k² / pivot_{k−1}
    p_k = (v_k − e_k p_{k−1}) / pivot_k
    x_k = x_{k−1} + r_{k−1} p_k
    r_k = −r_{k−1} e_{k+1} / pivot_k

The residual b − (K + αI) x_k is r_k v_{k+1}, and r₀ = |b|.
"""

from collections.abc import Callable

import numpy as np

from graphfmri.arrays import Array

KEPT_VECTORS = 64
"""How many of the first vectors each new one is made orthogonal to again.

Rounding would bring back K's few strong directions, and those lie among the first vectors.
"""


class Lanczos:
    """Conjugate gradients for several right-hand sides, on a basis that all `alphas` share.

    The caller multiplies `vectors`, (n_sides, n_rows), by K and hands the products to `advance`,
    until the `residuals` are small. So one pass over the features can serve many solvers.

    x itself is not kept, since it is large and often only A x is wanted, such as the test rows'
    predictions. x is a sum of the vectors, so the caller hands in A v for each, and `solutions`,
    (n_alphas, n_sides, n_tracked), is the same sum of those.
    """

    def __init__(
        self, right_sides: Array, alphas: Array, project: Callable[[Array], Array]
    ) -> None:
        """`right_sides` is (n_sides, n_rows), and `alphas` (n_alphas,).

        `project` takes such vectors into the subspace in which the equations are to hold.
        """
        self._alphas = alphas[:, None]
        self._project = project
        self.n_steps = 0

        self.vectors, norms = _normalised(project(right_sides))
        self._previous_vectors = np.zeros_like(self.vectors)
        self._kept_vectors: list[Array] = []
        self._off_diagonal = np.zeros(len(norms))

        shape = (len(alphas), len(norms))
        self._signed_residuals = np.tile(norms, (len(alphas), 1))
        self._pivots = np.ones(shape)
        # The last axis is broadcast to n_tracked in the first step.
        self._directions = np.zeros((*shape, 1))
        self.solutions = np.zeros((*shape, 1))

    @property
    def residuals(self) -> Array:
        """(n_alphas, n_sides) the norms of b − (K + αI) x."""
        return np.abs(self._signed_residuals)

    def advance(self, products: Array, tracked: Array) -> None:
        """Take one step, from K v, (n_sides, n_rows), and A v, (n_sides, n_tracked)."""
        products = self._project(products)
        diagonal = np.vecdot(self.vectors, products)
        self._update_solutions(diagonal, tracked)
        self._next_vectors(diagonal, products)
        self._signed_residuals *= -self._off_diagonal / self._pivots
        self.n_steps += 1

    def _update_solutions(self, diagonal: Array, tracked: Array) -> None:
        off_diagonal = self._off_diagonal
        self._pivots = diagonal + self._alphas - off_diagonal**2 / self._pivots
        self._directions = tracked - off_diagonal[:, None] * self._directions
        self._directions /= self._pivots[..., None]
        self.solutions = self.solutions + self._signed_residuals[..., None] * self._directions

    def _next_vectors(self, diagonal: Array, products: Array) -> None:
        """Move `vectors` and the off-diagonal on by one step. `products` is overwritten."""
        products -= (
            diagonal[:, None] * self.vectors + self._off_diagonal[:, None] * self._previous_vectors
        )
        # Single precision halves the memory, and the products with K are no more exact.
        if self.n_steps < KEPT_VECTORS:
            self._kept_vectors.append(self.vectors.astype(np.float32))
        remainder = products.astype(np.float32)
        for kept in self._kept_vectors:
            remainder -= np.vecdot(kept, remainder)[:, None] * kept
        self._previous_vectors = self.vectors
        self.vectors, self._off_diagonal = _normalised(self._project(remainder))


def _normalised(vectors: Array) -> tuple[Array, Array]:
    """Return the `vectors`, (n_sides, n_rows), at a length of 1, and their norms. Zeros stay."""
    norms = np.linalg.norm(vectors, axis=1)
    return vectors / np.where(norms > 0, norms, 1)[:, None], norms
