"""(K + αI) x = b for many α at once, from products with K alone."""

from collections.abc import Callable

import numpy as np

from graphfmri.arrays import Array

KEPT_VECTORS = 64
"""Rounding would bring back the few strong directions, and those lie among the first vectors."""


class Lanczos:
    """Conjugate gradients for each row of `right_sides`, on a basis that all `alphas` share.

    The caller multiplies `vectors` by K and hands the products to `advance`, with any linear image
    of the vectors. `solutions`, (n_alphas, n_sides, n_tracked), holds that image of each x.
    """

    def __init__(
        self, right_sides: Array, alphas: Array, project: Callable[[Array], Array]
    ) -> None:
        """`project` is onto the subspace in which the equations hold."""
        self._alphas, self._project, self.n_steps = alphas[:, None], project, 0
        self.vectors, norms = _unit(project(right_sides))
        self._basis: list[Array] = []
        self._previous, self._beside = np.zeros_like(self.vectors), np.zeros(len(norms))
        self._signed_residuals = np.tile(norms, (len(alphas), 1))
        self._pivots = np.ones_like(self._signed_residuals)
        self._directions = self.solutions = np.zeros((*self._pivots.shape, 1))

    @property
    def residuals(self) -> Array:
        """(n_alphas, n_sides) the norms of b − (K + αI) x."""
        return np.abs(self._signed_residuals)

    def advance(self, products: Array, tracked: Array) -> None:
        products, beside = self._project(products), self._beside
        diagonal = np.vecdot(self.vectors, products)
        # One more row of the LDLᵀ factors of the tridiagonal matrix, for each α.
        self._pivots = diagonal + self._alphas - beside**2 / self._pivots
        self._directions = (tracked - beside[:, None] * self._directions) / self._pivots[..., None]
        self.solutions = self.solutions + self._signed_residuals[..., None] * self._directions

        products -= diagonal[:, None] * self.vectors + beside[:, None] * self._previous
        if self.n_steps < KEPT_VECTORS:
            self._basis.append(self.vectors.astype(np.float32))
        single = products.astype(np.float32)
        for earlier in self._basis:
            single -= np.vecdot(earlier, single)[:, None] * earlier
        self._previous = self.vectors
        self.vectors, self._beside = _unit(self._project(single))
        self._signed_residuals *= -self._beside / self._pivots
        self.n_steps += 1


def _unit(rows: Array) -> tuple[Array, Array]:
    norms = np.linalg.norm(rows, axis=1)
    return rows / np.where(norms > 0, norms, 1)[:, None], norms
