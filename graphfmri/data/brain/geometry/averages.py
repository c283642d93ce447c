"""Region averages of volumes that arrive one at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array

_RESIDUE = 1e-7  # about the precision of float32
_LARGE_QUANTILE = 0.99  # stands for the largest value, but no outlier moves it


def holds_data(sizes: Array) -> Array:
    """Return whether each of these absolute values is more than 0, or what rounding left of 0."""
    largest = np.quantile(sizes[sizes > 0], _LARGE_QUANTILE) if sizes.any() else 0
    return sizes > _RESIDUE * largest


@dataclass(frozen=True, eq=False)
class Membership:
    """Which voxels of one image grid make up each region. It is a `Part` of an `Extraction`."""

    voxels: Array
    """(n_voxels,) positions in a volume flattened in Fortran order, sorted by region."""
    regions: Array
    """(n_voxels,) the 0-based region of each of `voxels`."""
    n_regions: int

    def keeping(self, is_kept: Array) -> "Membership":
        return replace(self, voxels=self.voxels[is_kept], regions=self.regions[is_kept])

    @cached_property
    def stretches(self) -> tuple[Array, Array, Array]:
        """The regions that have voxels, where each one's begin in `voxels`, and their numbers."""
        return np.unique(self.regions, return_index=True, return_counts=True)

    def tally(self) -> "_RegionSums":
        return _RegionSums(self)

    def overlaps(self, codes: Array, n_codes: int) -> Array:
        counts = np.zeros((self.n_regions, n_codes))
        np.add.at(counts, (self.regions, codes), 1)
        return counts


class _RegionSums:
    """Each region's sum and number of finite voxels, for every volume so far."""

    def __init__(self, membership: Membership) -> None:
        self.n_regions = membership.n_regions
        self.present, self.starts, self.sizes = membership.stretches
        self.ever_finite = np.zeros(len(membership.voxels), bool)
        self.peaks = np.zeros(len(membership.voxels), np.float32)
        self.sums: list[Array] = []
        self.counts: list[Array] = []

    def add(self, values: Array) -> None:
        finite = np.isfinite(values)
        if finite.all():
            self.counts.append(self.sizes)
        else:
            values = np.where(finite, values, 0)
            self.counts.append(self._by_region(finite, np.intp))
        self.ever_finite |= finite
        np.maximum(self.peaks, np.abs(values, dtype=np.float32), out=self.peaks)
        self.sums.append(self._by_region(values, np.float64))

    def finish(self) -> tuple[Array, int]:
        # The empty voxels are known only now. They added nothing to the sums, but were counted.
        ever_nonzero = holds_data(self.peaks)
        n_empty = self._by_region(self.ever_finite & ~ever_nonzero, np.intp)
        means = np.full((len(self.sums), self.n_regions), np.nan)
        for mean, total, count in zip(means, self.sums, self.counts, strict=True):
            mean[self.present] = total / np.where(count > n_empty, count - n_empty, np.nan)
        return means, int(np.count_nonzero(ever_nonzero))

    def _by_region(self, values: Array, dtype: type) -> Array:
        """Return the sum of the (n_voxels,) values in each of the `present` regions."""
        if len(self.starts) == len(values):  # each voxel is a node, and `reduceat` would be slow
            return values.astype(dtype)
        return np.add.reduceat(values, self.starts, dtype=dtype)
