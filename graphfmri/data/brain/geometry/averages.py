"""Region averages of volumes that arrive one at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.label_volumes import Volume, on_grid

_RESIDUE = 1e-7  # about the precision of float32


@dataclass(frozen=True, eq=False)
class Membership:
    """Which voxels of one image grid make up each region."""

    voxels: Array
    """Positions in a volume flattened in Fortran order, sorted by region."""
    regions: Array
    """The 0-based region of each of `voxels`."""
    n_regions: int
    share: float
    """The part of the atlas's volume that one of `voxels` stands for."""

    def within(self, mask: Array) -> "Membership":
        inside = mask.ravel(order="F")[self.voxels]
        return Membership(self.voxels[inside], self.regions[inside], self.n_regions, self.share)


def membership(volume: Volume, shape: tuple[int, ...], affine: Array) -> Membership:
    """The atlas on an image's grid, by nearest neighbour."""
    share = 1 / np.count_nonzero(volume.nodes)
    if (np.bincount(volume.nodes.ravel(), minlength=volume.n_nodes + 1)[1:] == 1).all():
        # Each voxel looks up its value: moving the atlas onto a coarser grid would lose most.
        numbers = np.arange(1, np.prod(shape) + 1).reshape(shape, order="F")
        nearest = on_grid(numbers, affine, volume.nodes.shape, volume.affine)
        found = (nearest > 0) & (volume.nodes > 0)
        voxels, regions = nearest[found] - 1, volume.nodes[found] - 1
    else:
        labels = on_grid(volume.nodes, volume.affine, shape, affine).ravel(order="F")
        voxels = np.flatnonzero(labels)
        regions = labels[voxels] - 1
        share *= abs(np.linalg.det(affine) / np.linalg.det(volume.affine))
    order = np.argsort(regions, kind="stable")
    return Membership(voxels[order], regions[order], volume.n_nodes, float(share))


def holds_data(sizes: Array) -> Array:
    """False where an absolute value is 0, or only what rounding left of it."""
    largest = np.quantile(sizes[sizes > 0], 0.99) if sizes.any() else 0
    return sizes > _RESIDUE * largest


def average_regions(voxel_values: Iterable[Array], members: Membership) -> tuple[Array, float]:
    """(n_volumes, n_regions) means, and the part of the atlas that holds data.

    Each item holds one volume's values at `members.voxels`. Voxels that are not finite, or hold no
    data in any volume, are left out; a region with no voxel left is NaN.
    """
    present, starts, sizes = np.unique(members.regions, return_index=True, return_counts=True)
    ever_finite = np.zeros(len(members.voxels), bool)
    peaks = np.zeros(len(members.voxels), np.float32)
    sums, counts = [], []
    for values in voxel_values:
        finite = np.isfinite(values)
        if finite.all():
            counts.append(sizes)
        else:
            values = np.where(finite, values, 0)
            counts.append(np.add.reduceat(finite, starts, dtype=np.intp))
        ever_finite |= finite
        np.maximum(peaks, np.abs(values, dtype=np.float32), out=peaks)
        sums.append(np.add.reduceat(values, starts, dtype=np.float64))
    ever_nonzero = holds_data(peaks)
    zeros = np.add.reduceat(ever_finite & ~ever_nonzero, starts, dtype=np.intp)
    means = np.full((len(sums), members.n_regions), np.nan)
    for mean, total, count in zip(means, sums, counts, strict=True):
        mean[present] = total / np.where(count > zeros, count - zeros, np.nan)
    return means, members.share * int(np.count_nonzero(ever_nonzero))
