"""Region averages of volumes that arrive one at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.label_volumes import Volume, on_grid

_RESIDUE = 1e-7  # about the precision of float32
_LARGE_QUANTILE = 0.99  # stands for the largest value, but no outlier moves it


@dataclass(frozen=True, eq=False)
class Membership:
    """Which voxels of one image grid make up each region."""

    voxels: Array
    """(n_voxels,) positions in a volume flattened in Fortran order, sorted by region."""
    regions: Array
    """(n_voxels,) the 0-based region of each of `voxels`."""
    n_regions: int
    share: float
    """The part of the atlas's volume that one of `voxels` stands for."""

    def within(self, mask: Array) -> "Membership":
        """Return only the voxels inside an (x, y, z) mask on the same grid."""
        inside = mask.ravel(order="F")[self.voxels]
        return replace(self, voxels=self.voxels[inside], regions=self.regions[inside])


def membership(volume: Volume, shape: tuple[int, ...], affine: Array) -> Membership:
    """Return the voxels of each of the atlas's nodes on an image's grid, by nearest neighbour."""
    share = 1 / np.count_nonzero(volume.nodes)
    node_sizes = np.bincount(volume.nodes.ravel(), minlength=volume.n_nodes + 1)[1:]
    if (node_sizes == 1).all():
        # Each voxel looks up its value: moving the atlas onto a coarser grid would lose most.
        numbers = np.arange(1, np.prod(shape) + 1).reshape(shape, order="F")
        nearest = on_grid(numbers, affine, volume.nodes.shape, volume.affine)
        is_in_both = (nearest > 0) & (volume.nodes > 0)
        voxels = nearest[is_in_both] - 1
        regions = volume.nodes[is_in_both] - 1
    else:
        labels = on_grid(volume.nodes, volume.affine, shape, affine).ravel(order="F")
        voxels = np.flatnonzero(labels)
        regions = labels[voxels] - 1
        share *= abs(np.linalg.det(affine) / np.linalg.det(volume.affine))
    order = np.argsort(regions, kind="stable")
    return Membership(
        voxels=voxels[order], regions=regions[order], n_regions=volume.n_nodes, share=float(share)
    )


def holds_data(sizes: Array) -> Array:
    """Return whether each of these absolute values is more than 0, or what rounding left of 0."""
    largest = np.quantile(sizes[sizes > 0], _LARGE_QUANTILE) if sizes.any() else 0
    return sizes > _RESIDUE * largest


def average_regions(voxel_values: Iterable[Array], node_voxels: Membership) -> tuple[Array, float]:
    """Return (n_volumes, n_regions) means, and the part of the atlas that holds data.

    Each item holds one volume's values at `node_voxels.voxels`. Voxels that are not finite, or hold
    no data in any volume, are left out; a region with no voxel left is NaN.
    """
    present, starts, sizes = np.unique(node_voxels.regions, return_index=True, return_counts=True)
    ever_finite = np.zeros(len(node_voxels.voxels), bool)
    peaks = np.zeros(len(node_voxels.voxels), np.float32)
    sums = []
    counts = []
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
    # Which voxels are empty is known only now. They added nothing to the sums, but were counted.
    ever_nonzero = holds_data(peaks)
    n_empty = np.add.reduceat(ever_finite & ~ever_nonzero, starts, dtype=np.intp)
    means = np.full((len(sums), node_voxels.n_regions), np.nan)
    for mean, total, count in zip(means, sums, counts, strict=True):
        mean[present] = total / np.where(count > n_empty, count - n_empty, np.nan)
    return means, node_voxels.share * int(np.count_nonzero(ever_nonzero))
