"""Regions that are spheres. They belong to no grid, so each image's own voxels are measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.geometry.averages import Membership
from graphfmri.data.brain.geometry.extraction import Extraction, Shape
from graphfmri.data.brain.geometry.label_volumes import Volume

_DRAWING_MILLIMETRES = 2
# Along the longest side. They bring the voxels down for a mouse's brain, and bound the memory.
_FEWEST_DRAWING_VOXELS = 64
_MOST_DRAWING_VOXELS = 256
_ROUNDING = 1e-9  # of a distance, so that a voxel at exactly the radius is inside


@dataclass(frozen=True, eq=False)
class Spheres:
    """`VoxelRegions` whose signal is the mean around a point. Spheres may share voxels."""

    centres: Array
    """(n_nodes, 3) in millimetres."""
    radii: Array
    """(n_nodes,) in millimetres."""

    @property
    def n_nodes(self) -> int:
        return len(self.centres)

    @property
    def nodes(self) -> Array:
        return self._drawn.nodes

    @property
    def affine(self) -> Array:
        return self._drawn.affine

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        indices, regions = self._voxels(affine)
        is_in_view = ((indices >= 0) & (indices < shape)).all(axis=1)
        voxels = np.ravel_multi_index(tuple(indices[is_in_view].T), shape, order="F")
        membership = Membership(voxels, regions[is_in_view], self.n_nodes)
        return Extraction((membership,), n_expected=len(indices))

    def paint(self, values: Array) -> Array:
        return self._drawn.paint(values)

    def arrays(self) -> Arrays:
        return {"kind": np.array("spheres"), "centres": self.centres, "radii": self.radii}

    def _voxels(self, affine: Array) -> tuple[Array, Array]:
        """Return (n_voxels, 3) the indices of each sphere's voxels in turn, and their sphere.

        The grid has no bounds. A sphere has the voxels whose centres lie within its radius, and
        always the one nearest to its own centre, as in nilearn's `NiftiSpheresMasker`.
        """
        axes = affine[:3, :3]
        origin = affine[:3, 3]
        to_indices = np.linalg.inv(axes)
        voxels_per_millimetre = np.linalg.norm(to_indices, axis=1)
        by_sphere = []
        for centre, radius in zip(self.centres, self.radii, strict=True):
            nearest = np.rint(to_indices @ (centre - origin)).astype(int)
            reach = np.ceil(radius * voxels_per_millimetre).astype(int)
            offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
            box = nearest + offsets
            distances = np.linalg.norm(box @ axes.T + origin - centre, axis=1)
            by_sphere.append(box[(distances <= radius + _ROUNDING) | ~offsets.any(axis=1)])
        sizes = [len(indices) for indices in by_sphere]
        return np.vstack(by_sphere), np.repeat(np.arange(self.n_nodes), sizes)

    @cached_property
    def _drawn(self) -> Volume:
        """The spheres as labels on a grid around them. A shared voxel goes to the nearer centre."""
        lowest = (self.centres - self.radii[:, None]).min(axis=0)
        highest = (self.centres + self.radii[:, None]).max(axis=0)
        extent = (highest - lowest).max()
        step = np.clip(
            _DRAWING_MILLIMETRES, extent / _MOST_DRAWING_VOXELS, extent / _FEWEST_DRAWING_VOXELS
        )
        # On multiples of the step, as in the MNI template, and with a border of background.
        first = np.floor(lowest / step) - 1
        shape = (np.ceil(highest / step) + 2 - first).astype(int)
        affine = np.diag([step, step, step, 1.0])
        affine[:3, 3] = first * step

        indices, regions = self._voxels(affine)
        distances = np.linalg.norm((indices + first) * step - self.centres[regions], axis=1)
        nearest_first = np.argsort(distances, kind="stable")
        positions = np.ravel_multi_index(tuple(indices[nearest_first].T), shape)
        voxels, first_claims = np.unique(positions, return_index=True)
        nodes = np.zeros(shape, np.int32)
        nodes.flat[voxels] = regions[nearest_first][first_claims] + 1
        return Volume(nodes, affine, self.n_nodes)
