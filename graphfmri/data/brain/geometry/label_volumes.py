"""Label volumes: numbering, splitting and moving them between grids."""

from dataclasses import dataclass

import numpy as np
import scipy

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.geometry.affines import apply_affine
from graphfmri.data.brain.geometry.averages import Membership
from graphfmri.data.brain.geometry.extraction import Extraction, Shape, voxel_volume
from graphfmri.numerics.groups import group_means

_FEWEST_LEVELS = 8  # fewer can be tissues, which do lie one inside the other
_FEWEST_VOXELS = 3  # for each value, on average
_STRONG = 0.6  # a correlation
_SCATTERED = 0.3  # the share of a typical value's voxels that touch none with that value


@dataclass(frozen=True, eq=False)
class Volume:
    """The voxels of each node, as a label image gives them."""

    nodes: Array
    """(x, y, z) integers: 0 is background, and k is node k - 1 of every signal."""
    affine: Array
    """(4, 4), from voxels to millimetres."""
    n_nodes: int
    """A node that has lost all its voxels still counts."""

    def centroids(self) -> Array:
        """Return (n_nodes, 3) the mean position of each node's voxels, in millimetres."""
        voxels = np.argwhere(self.nodes)
        return apply_affine(self.affine, group_means(voxels, self.nodes[*voxels.T] - 1))

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        """Return the voxels of each node on an image's grid, by nearest neighbour."""
        n_expected = float(np.count_nonzero(self.nodes))
        node_sizes = np.bincount(self.nodes.ravel(), minlength=self.n_nodes + 1)[1:]
        if (node_sizes == 1).all():
            # Each voxel looks up its value: moving the atlas onto a coarser grid would lose most.
            numbers = np.arange(1, np.prod(shape) + 1).reshape(shape, order="F")
            nearest = on_grid(numbers, affine, self.nodes.shape, self.affine)
            is_in_both = (nearest > 0) & (self.nodes > 0)
            voxels = nearest[is_in_both] - 1
            regions = self.nodes[is_in_both] - 1
        else:
            labels = on_grid(self.nodes, self.affine, shape, affine).ravel(order="F")
            voxels = np.flatnonzero(labels)
            regions = labels[voxels] - 1
            n_expected *= voxel_volume(self.affine) / voxel_volume(affine)
        order = np.argsort(regions, kind="stable")
        return Extraction((Membership(voxels[order], regions[order], self.n_nodes),), n_expected)

    def paint(self, values: Array) -> Array:
        return np.append(0, values).astype(np.float32)[self.nodes]

    def take(self, kept: Array) -> "Volume":
        """Return the nodes at these (n_kept,) positions. The others become background."""
        return Volume(renumbered(self.nodes, kept, self.n_nodes), self.affine, len(kept))

    def arrays(self) -> Arrays:
        return {
            "kind": np.array("labels"),
            "nodes": self.nodes,
            "affine": self.affine,
            "n_nodes": np.array(self.n_nodes),
        }


def renumbered(nodes: Array, kept: Array, n_nodes: int) -> Array:
    """Return nodes that count from 1 as they count among the (n_kept,) positions; others are 0."""
    new_numbers = np.zeros(n_nodes + 1, np.int32)
    new_numbers[kept + 1] = np.arange(1, len(kept) + 1)
    return new_numbers[nodes]


def number_labels(labels: Array, affine: Array) -> tuple[Volume, Array]:
    """Return a node for each positive value of the (x, y, z) integers, and those values, sorted."""
    values = np.unique(labels[labels > 0])
    nodes = np.where(labels > 0, np.searchsorted(values, labels) + 1, 0).astype(np.int32)
    return Volume(nodes, affine, len(values)), values


def looks_like_intensities(values: Array) -> bool:
    """Return whether (x, y, z) integers are probabilities or intensities, and no labels.

    A region is a compact patch with an arbitrary number. The percentages of one region's
    probability instead rise from its rim to its core, and those of grey matter scatter each value
    over the brain. Atlases with a label for each voxel, or with two patches for each, are neither.
    """
    padded = np.pad(values, 1)
    inside = padded > 0
    levels, ranks, sizes = np.unique(padded[inside], return_inverse=True, return_counts=True)
    if len(levels) < _FEWEST_LEVELS or sizes.mean() < _FEWEST_VOXELS:
        return False
    depth = scipy.ndimage.distance_transform_cdt(inside, "taxicab")[inside]
    if _correlate_strongly(depth, ranks):
        return True
    # (6, n_voxels): the value across each face of each voxel.
    neighbours = np.array(
        [np.roll(padded, step, axis)[inside] for axis in range(3) for step in (-1, 1)]
    )
    is_alone = (neighbours != padded[inside]).all(axis=0)
    is_scattered = np.median(np.bincount(ranks, is_alone) / sizes) > _SCATTERED
    return bool(is_scattered) and _correlate_strongly(neighbours.mean(axis=0), padded[inside])


def looks_like_labels(values: Array) -> bool:
    """Return whether (x, y, z) values are many whole numbers in compact patches."""
    filled = values[values != 0]
    if not (filled % 1 == 0).all() or len(np.unique(filled)) < _FEWEST_LEVELS:
        return False
    return not looks_like_intensities(values.astype(int))


def _correlate_strongly(first: Array, second: Array) -> bool:
    return bool(np.ptp(first) > 0 and np.corrcoef(first, second)[0, 1] > _STRONG)


def split_nodes(volume: Volume) -> tuple[Volume, list[int]]:
    """Return a node for each connected piece, and each old node's number of pieces.

    Voxels that touch only at a corner are connected.
    """
    nodes = np.zeros_like(volume.nodes)
    counts: list[int] = []
    for node, box in enumerate(scipy.ndimage.find_objects(volume.nodes), 1):
        pieces, count = scipy.ndimage.label(volume.nodes[box] == node, np.ones((3, 3, 3)))
        nodes[box] += np.where(pieces > 0, pieces + sum(counts), 0)
        counts.append(count)
    return Volume(nodes, volume.affine, sum(counts)), counts


def on_grid(volume: Array, affine: Array, shape: tuple[int, ...], target: Array) -> Array:
    """Return the volume on the grid with that `shape` and the affine `target`.

    Each voxel takes the nearest one's value, or 0 outside the volume.
    """
    if is_same_grid(volume.shape, affine, shape, target):
        return volume
    return scipy.ndimage.affine_transform(
        volume, to_source(affine, target), output_shape=shape, order=0
    )


def is_same_grid(shape: Shape, affine: Array, other_shape: Shape, other_affine: Array) -> bool:
    """Return whether two images have the same voxels, apart from rounding in their headers."""
    return shape == other_shape and np.allclose(affine, other_affine, atol=1e-4)


def to_source(source: Array, target: Array) -> Array:
    """Return the (4, 4) matrix from voxels under the affine `target` to those under `source`."""
    # Rounded, so that float32 noise in a header cannot push a border voxel outside.
    matrix = np.round(np.linalg.solve(source, target), 6) + 0.0
    matrix[3] = (0, 0, 0, 1)
    return matrix
