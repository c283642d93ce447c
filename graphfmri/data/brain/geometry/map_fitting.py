"""Least-squares fits of overlapping maps to volumes that arrive one at a time.

With the maps as the columns of M, the signals of a volume y are (MᵀM)⁻¹ Mᵀy, over the voxels that
hold data. Which those are is known only at the end of a run. But the others are 0 and add nothing
to Mᵀy, so that is all that is kept of a volume, and MᵀM is formed last.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.averages import holds_data

_LEAST_SHARE_LEFT = 0.1
"""Of a map's sum of squares. With less, its signal would have over 3 times the noise."""
_MOST_INFLATION = 100
"""Of a signal's variance by the other maps. They then explain 99% of its map."""
_NULL_EIGENVALUE = 1e-10  # of the maps' correlations, whose mean eigenvalue is 1
_DENSE_SHARE = 0.2  # of weights that are not 0, from which BLAS beats a sparse product


@dataclass(frozen=True, eq=False)
class MapRegressors:
    """Overlapping maps on one image's grid. They are a `Part` of an `Extraction`."""

    voxels: Array
    """(n_voxels,) positions in a volume flattened in Fortran order."""
    weights: Any
    """(n_voxels, n_maps) M, as an array or a sparse one."""
    whole_squares: Array
    """(n_maps,) the sum of squares that each would have on this grid, if none of it were lost."""
    _last_solution: dict[bytes, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls, voxels: Array, weights: "scipy.sparse.csr_array", whole_squares: Array
    ) -> "MapRegressors":
        """Return the maps in double precision, stored as suits their share of zeros."""
        is_dense = weights.nnz > _DENSE_SHARE * np.prod(weights.shape)
        matrix = weights.toarray() if is_dense else weights
        return cls(voxels, matrix.astype(float), whole_squares)

    def keeping(self, is_kept: Array) -> "MapRegressors":
        rows = np.flatnonzero(is_kept)
        return MapRegressors(self.voxels[rows], self.weights[rows], self.whole_squares)

    def tally(self) -> "_MapProducts":
        return _MapProducts(self)

    def overlaps(self, codes: Array, n_codes: int) -> Array:
        """Return sums of squared positive weights, in which a map's noisy rim counts little."""
        positive = (self.weights + abs(self.weights)) / 2
        return (positive * positive).T @ (codes[:, None] == np.arange(n_codes)).astype(float)

    def solver(self, is_used: Array) -> Array:
        """Return (n_maps, n_maps) the inverse of MᵀM over some voxels; NaN for lost maps.

        A map is lost if little of it is left, or if the others can stand in for what is. It still
        takes part in the fit, so that its signal does not leak into its neighbours'.
        """
        key = np.packbits(is_used).tobytes()  # a study's images often share their background
        solution = self._last_solution.get(key)
        if solution is not None:
            return solution
        weights = self.weights if is_used.all() else self.weights[np.flatnonzero(is_used)]
        products = weights.T @ weights
        if scipy.sparse.issparse(products):
            products = products.toarray()
        solution, inflations = _inverse_and_inflations(products)
        is_mostly_gone = products.diagonal() < _LEAST_SHARE_LEFT * self.whole_squares
        solution[:, is_mostly_gone | (inflations > _MOST_INFLATION)] = np.nan
        self._last_solution.clear()
        self._last_solution[key] = solution
        return solution

    def lost_maps(self) -> Array:
        """Return (n_lost,) the maps that would have no signal even if every voxel held data."""
        return np.flatnonzero(np.isnan(self.solver(np.ones(len(self.voxels), bool))[0]))


def _inverse_and_inflations(products: Array) -> tuple[Array, Array]:
    """Return a generalised inverse of MᵀM, and (n_maps,) the variance inflation factors.

    Those are 1 / (1 - R²) of each map on the others: the diagonal of the inverse, once the maps are
    scaled to length 1. Every generalised inverse gives the same signal where the factor is finite.
    """
    lengths = np.sqrt(products.diagonal())
    lengths[lengths == 0] = 1
    scales = np.outer(lengths, lengths)
    eigenvalues, vectors = np.linalg.eigh(products / scales)
    reciprocals = 1 / eigenvalues.clip(min=_NULL_EIGENVALUE)
    inflations = vectors**2 @ reciprocals
    reciprocals[eigenvalues <= _NULL_EIGENVALUE] = 0
    return (vectors * reciprocals) @ vectors.T / scales, inflations


class _MapProducts:
    """Mᵀy for every volume so far, and which voxels held data."""

    def __init__(self, regressors: MapRegressors) -> None:
        self.regressors = regressors
        self.transposed = regressors.weights.T
        self.peaks = np.zeros(len(regressors.voxels), np.float32)
        self.products: list[Array] = []
        # By the packed mask of their finite voxels, which in most runs is the same for all.
        self.volumes_by_mask: dict[bytes, list[int]] = defaultdict(list)

    def add(self, values: Array) -> None:
        finite = np.isfinite(values)
        if not finite.all():
            values = np.where(finite, values, 0)
        self.volumes_by_mask[np.packbits(finite).tobytes()].append(len(self.products))
        np.maximum(self.peaks, np.abs(values, dtype=np.float32), out=self.peaks)
        self.products.append(self.transposed @ values.astype(float))

    def finish(self) -> tuple[Array, int]:
        has_data = holds_data(self.peaks)
        products = np.array(self.products)
        signals = np.empty_like(products)
        for packed, volumes in self.volumes_by_mask.items():
            finite = np.unpackbits(np.frombuffer(packed, np.uint8), count=len(has_data))
            signals[volumes] = products[volumes] @ self.regressors.solver(has_data & (finite > 0))
        return signals, int(np.count_nonzero(has_data))
