"""A scan on the surface: one dense CIFTI file, or a file for each hemisphere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.surface_points import Points
from graphfmri.data.formats.cifti import Cifti
from graphfmri.data.formats.hemisphere_files import read_overlay
from graphfmri.errors import InputError

_FORMATS = {".dtseries.nii": "cifti", ".dscalar.nii": "cifti", ".gii": "gifti"}
_FORMATS |= {".mgh": "mgh", ".mgz": "mgh"}
_VERTICES_AT_ONCE = 2048


def surface_format(path: Path) -> str | None:
    name = path.name.lower()
    if name.endswith((".label.gii", ".surf.gii")):
        return None
    return next((kind for ending, kind in _FORMATS.items() if name.endswith(ending)), None)


def is_surface(path: Path) -> bool:
    return surface_format(path) is not None


def is_one_hemisphere(path: Path) -> bool:
    return surface_format(path) in ("gifti", "mgh")


@dataclass(frozen=True, eq=False)
class SurfaceScan:
    path: Path
    points: Points
    n_volumes: int
    names: list[str]
    """Of its volumes, where it gives any."""
    holds_maps: bool
    """Whether the format says that it is no series."""
    tr: float | None
    blocks: Callable[[], Iterator[Array]]
    """(n_points, n_volumes) for a few points at a time."""

    @property
    def layers(self) -> list[str]:
        """What one sample must choose among."""
        return self.names if self.holds_maps else [""]


def open_surface(path: Path, right: Path | None = None) -> SurfaceScan:
    """With `right`, `path` is the left hemisphere."""
    if right is None:
        cifti = Cifti.open(path)
        names = cifti.map_names
        return SurfaceScan(
            path, cifti.points(), cifti.shape[0], names, bool(names), cifti.tr, cifti.blocks
        )
    halves = read_overlay(path, 0), read_overlay(right, 1)
    (n_left, n_volumes), (n_right, n_other) = (half.values.shape for half in halves)
    if n_volumes != n_other:
        raise InputError(
            f"{path} has {n_volumes} volumes, but {right} has {n_other}. Give both hemispheres of "
            "one run."
        )

    def blocks() -> Iterator[Array]:
        for half in halves:
            for start in range(0, len(half.values), _VERTICES_AT_ONCE):
                yield half.values[start : start + _VERTICES_AT_ONCE]

    points = Points.of_hemispheres(n_left, n_right)
    return SurfaceScan(path, points, n_volumes, halves[0].names, False, halves[0].tr, blocks)
