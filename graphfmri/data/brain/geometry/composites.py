"""`VoxelRegions` that are made of others: several joined, or one masked or with regions dropped.

Each acts on the image's own grid, after its parts were put there. So a part is resampled once, and
just as it would be alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.geometry.extraction import (
    Extraction,
    Part,
    Shape,
    VoxelRegions,
    voxel_volume,
)
from graphfmri.data.brain.geometry.label_volumes import Volume, on_grid, renumbered, to_source

_ROUNDING = 1e-3  # of a voxel


@dataclass(frozen=True, eq=False)
class Joined:
    """Several atlases' regions in turn. A voxel belongs to the first atlas that has it."""

    parts: tuple[VoxelRegions, ...]

    @property
    def n_nodes(self) -> int:
        return sum(part.n_nodes for part in self.parts)

    @property
    def affine(self) -> Array:
        return self._grid[1]

    @cached_property
    def nodes(self) -> Array:
        nodes = np.zeros(self._grid[0], np.int32)
        n_earlier = 0
        for part in self.parts:
            part_nodes = on_grid(part.nodes, part.affine, *self._grid)
            is_new = (part_nodes > 0) & (nodes == 0)
            nodes[is_new] = part_nodes[is_new] + n_earlier
            n_earlier += part.n_nodes
        return nodes

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        is_free = np.ones(np.prod(shape), bool)
        on_this_grid: list[Part] = []
        n_expected = 0.0
        for part in self.parts:
            whole = part.on_image(shape, affine)
            remaining = whole.within(is_free)
            is_free[whole.voxels] = False
            on_this_grid += remaining.parts
            n_expected += whole.n_expected - (len(whole.voxels) - len(remaining.voxels))
        return Extraction(tuple(on_this_grid), n_expected)

    def paint(self, values: Array) -> Array:
        image = np.zeros(self._grid[0], np.float32)
        start = 0
        for part in self.parts:
            stop = start + part.n_nodes
            painted = on_grid(part.paint(values[start:stop]), part.affine, *self._grid)
            np.copyto(image, painted, where=(start < self.nodes) & (self.nodes <= stop))
            start = stop
        return image

    def arrays(self) -> Arrays:
        arrays = {"kind": np.array("joined"), "n_parts": np.array(len(self.parts))}
        for number, part in enumerate(self.parts):
            arrays |= _nested(part, str(number))
        return arrays

    @cached_property
    def _grid(self) -> tuple[Shape, Array]:
        """The shape and affine of the widest part's grid, grown until it holds all the regions.

        The finest grid may be that of a small nucleus, and could not be grown over a whole brain.
        """
        widest = max(
            self.parts, key=lambda part: round(part.nodes.size * voxel_volume(part.affine))
        )
        lowest = np.zeros(3)
        highest = np.array(widest.nodes.shape) - 1.0
        for part in self.parts:
            indices = np.nonzero(part.nodes)
            corners = np.array(list(product(*[(axis.min(), axis.max()) for axis in indices], [1])))
            on_widest = (corners @ to_source(widest.affine, part.affine).T)[:, :3]
            lowest = np.minimum(lowest, np.floor(on_widest.min(axis=0) + _ROUNDING))
            highest = np.maximum(highest, np.ceil(on_widest.max(axis=0) - _ROUNDING))
        shift = np.eye(4)
        shift[:3, 3] = lowest
        return tuple((highest - lowest + 1).astype(int).tolist()), widest.affine @ shift


@dataclass(frozen=True, eq=False)
class Masked:
    """Regions without their voxels outside a mask."""

    regions: VoxelRegions
    mask: Array
    """(x, y, z) 1 inside and 0 outside, on a grid of its own."""
    mask_affine: Array

    @property
    def n_nodes(self) -> int:
        return self.regions.n_nodes

    @property
    def affine(self) -> Array:
        return self.regions.affine

    @cached_property
    def nodes(self) -> Array:
        nodes = self.regions.nodes
        return np.where(self._inside(nodes.shape, self.affine), nodes, 0)

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        extraction = self.regions.on_image(shape, affine).within(self._inside(shape, affine))
        share_inside = np.count_nonzero(self.nodes) / np.count_nonzero(self.regions.nodes)
        return replace(extraction, n_expected=extraction.n_expected * share_inside)

    def paint(self, values: Array) -> Array:
        return self.regions.paint(values) * (self.nodes > 0)

    def arrays(self) -> Arrays:
        arrays = {"kind": np.array("masked"), "mask": self.mask, "mask_affine": self.mask_affine}
        return arrays | _nested(self.regions, "regions")

    def _inside(self, shape: Shape, affine: Array) -> Array:
        return on_grid(self.mask, self.mask_affine, shape, affine) > 0


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of an atlas's regions, with the signals that they have in the whole.

    A dropped map is still fitted, and a dropped region still keeps its voxels from later parts.
    """

    regions: VoxelRegions
    kept: Array
    """(n_nodes,) positions among all the regions."""

    @property
    def n_nodes(self) -> int:
        return len(self.kept)

    @property
    def affine(self) -> Array:
        return self.regions.affine

    @cached_property
    def nodes(self) -> Array:
        return renumbered(self.regions.nodes, self.kept, self.regions.n_nodes)

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        return replace(self.regions.on_image(shape, affine), kept=self.kept)

    def paint(self, values: Array) -> Array:
        all_values = np.zeros(self.regions.n_nodes)
        all_values[self.kept] = values
        return self.regions.paint(all_values)

    def arrays(self) -> Arrays:
        return {"kind": np.array("subset"), "kept": self.kept} | _nested(self.regions, "regions")


def subset(regions: VoxelRegions, kept: Array) -> VoxelRegions:
    """Return the regions at these (n_kept,) positions."""
    if isinstance(regions, Volume):  # a label's mean does not depend on the other labels
        return regions.take(kept)
    if isinstance(regions, Subset):
        return Subset(regions.regions, regions.kept[kept])
    return Subset(regions, kept)


def _nested(regions: VoxelRegions, prefix: str) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in regions.arrays().items()}


def plain_parts(regions: VoxelRegions) -> list[VoxelRegions]:
    """Return the labels, maps or spheres that the regions are made of: several only for a join."""
    if isinstance(regions, Joined):
        return [plain for part in regions.parts for plain in plain_parts(part)]
    return plain_parts(regions.regions) if isinstance(regions, Masked | Subset) else [regions]
