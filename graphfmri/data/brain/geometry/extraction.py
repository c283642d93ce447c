"""From the voxels of an image to the signals of an atlas's regions, one volume at a time.

Labels, spheres and overlapping maps are all `VoxelRegions`. Put on an image's grid, each becomes an
`Extraction`, which says which voxels to read and makes signals of them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from graphfmri.arrays import Array, Arrays

Shape = tuple[int, ...]


class Tally(Protocol):
    """The sums that one part of an atlas keeps while a run is read."""

    def add(self, values: Array) -> None:
        """Take in the next volume's (n_voxels,) values at the part's `voxels`."""

    def finish(self) -> tuple[Array, int]:
        """Return (n_volumes, n_regions) signals, NaN where lost; and how many voxels hold data."""


class Part(Protocol):
    """Regions on one image's grid whose signals are found together, by means or least squares."""

    @property
    def voxels(self) -> Array:
        """(n_voxels,) positions in a volume that is flattened in Fortran order. They may repeat."""

    def keeping(self, is_kept: Array) -> "Part":
        """Return it with only those of its `voxels` at which the (n_voxels,) mask holds."""

    def tally(self) -> Tally:
        """Return empty sums for one run."""

    def overlaps(self, codes: Array, n_codes: int) -> Array:
        """Return (n_regions, n_codes) how much of each region has each of the (n_voxels,) codes."""


@dataclass(frozen=True, eq=False)
class Extraction:
    """An atlas on the grid of one image."""

    parts: tuple[Part, ...]
    n_expected: float
    """How many voxels it would read if the image covered all of the atlas."""
    kept: Array | None = None
    """(n_nodes,) the regions that are wanted, counted through all parts. None is all of them."""

    @cached_property
    def voxels(self) -> Array:
        """(n_voxels,) those of each part in turn."""
        return np.concatenate([part.voxels for part in self.parts])

    def within(self, mask: Array) -> "Extraction":
        """Return it with only the voxels inside an (x, y, z) mask on the same grid."""
        is_inside = mask.ravel(order="F")
        parts = tuple(part.keeping(is_inside[part.voxels]) for part in self.parts)
        return replace(self, parts=parts)

    def signals(self, volumes: Iterable[Array]) -> tuple[Array, float]:
        """Return (n_volumes, n_nodes) signals, and the share of the atlas that holds data.

        Each item holds one volume's values at `voxels`. Voxels that are not finite, or hold no data
        in any volume, are left out. A region that this leaves without a signal is NaN.
        """
        tallies = [part.tally() for part in self.parts]
        ends = np.cumsum([len(part.voxels) for part in self.parts])
        for values in volumes:
            for tally, part_values in zip(tallies, np.split(values, ends[:-1]), strict=True):
                tally.add(part_values)
        by_part, counts = zip(*(tally.finish() for tally in tallies), strict=True)
        signals = by_part[0] if len(by_part) == 1 else np.hstack(by_part)  # voxels' are large
        if self.kept is not None:
            signals = signals[:, self.kept]
        return signals, sum(counts) / self.n_expected

    def overlaps(self, codes: Array, n_codes: int) -> Array:
        """Return (n_nodes, n_codes) how much of each region lies on each of the (x, y, z) codes."""
        code_of_voxel = codes.ravel(order="F")
        overlaps = np.vstack(
            [part.overlaps(code_of_voxel[part.voxels], n_codes) for part in self.parts]
        )
        return overlaps if self.kept is None else overlaps[self.kept]


class VoxelRegions(Protocol):
    """Where an atlas's regions lie in a volume."""

    @property
    def n_nodes(self) -> int: ...

    @property
    def nodes(self) -> Array:
        """(x, y, z) integers: 0 is background, and k is node k - 1, or the foremost of several."""

    @property
    def affine(self) -> Array:
        """(4, 4), from the voxels of `nodes` to millimetres."""

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        """Return the regions on the grid of an image."""

    def paint(self, values: Array) -> Array:
        """Return (n_nodes,) finite values as an (x, y, z) float32 image on the grid of `nodes`."""

    def arrays(self) -> Arrays:
        """Return all that defines it, by name, for the cache and for saved models."""


def voxel_volume(affine: Array) -> float:
    """Return the cubic millimetres of one voxel."""
    return float(abs(np.linalg.det(affine)))
