"""Region averages of volumes that arrive one at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.signals.labels import Volume, on_grid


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


def average_regions(voxel_values: Iterable[Array], members: Membership) -> tuple[Array, float]:
    """(n_volumes, n_regions) means, and the part of the atlas that holds data.

    Each item holds one volume's values at `members.voxels`. Voxels that are not finite, or are 0
    in every volume, are left out; a region with no voxel left is NaN.
    """
    present, starts, sizes = np.unique(members.regions, return_index=True, return_counts=True)
    ever_finite = np.zeros(len(members.voxels), bool)
    ever_nonzero = ever_finite.copy()
    sums, counts = [], []
    for values in voxel_values:
        finite = np.isfinite(values)
        if finite.all():
            counts.append(sizes)
        else:
            values = np.where(finite, values, 0)
            counts.append(np.add.reduceat(finite, starts, dtype=np.intp))
        ever_finite |= finite
        ever_nonzero |= values != 0
        sums.append(np.add.reduceat(values, starts, dtype=np.float64))
    zeros = np.add.reduceat(ever_finite & ~ever_nonzero, starts, dtype=np.intp)
    means = np.full((len(sums), members.n_regions), np.nan)
    for mean, total, count in zip(means, sums, counts, strict=True):
        mean[present] = total / np.where(count > zeros, count - zeros, np.nan)
    return means, members.share * int(np.count_nonzero(ever_nonzero))
