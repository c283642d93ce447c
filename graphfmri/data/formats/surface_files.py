"""A scan on the surface: one dense CIFTI file, or a file for each hemisphere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.surface_points import Points
from graphfmri.data.formats.cifti import Cifti
from graphfmri.data.formats.hemisphere_files import read_overlay
from graphfmri.errors import InputError

_FORMAT_BY_ENDING = {
    ".dtseries.nii": "cifti",
    ".dscalar.nii": "cifti",
    ".gii": "gifti",
    ".mgh": "mgh",
    ".mgz": "mgh",
}
_VERTICES_AT_ONCE = 2048


def surface_format(path: Path) -> str | None:
    """Return `cifti`, `gifti` or `mgh` for a file named as a scan on the surface, or else None."""
    name = path.name.lower()
    if name.endswith((".label.gii", ".surf.gii")):  # an atlas or a mesh
        return None
    for ending, file_format in _FORMAT_BY_ENDING.items():
        if name.endswith(ending):
            return file_format
    return None


def is_surface(path: Path) -> bool:
    """Return whether it is named as a scan on the surface, and not as an atlas or a mesh."""
    return surface_format(path) is not None


def is_one_hemisphere(path: Path) -> bool:
    """Return whether it is a scan on the surface in a format that has a file for each side."""
    return surface_format(path) in ("gifti", "mgh")


@dataclass(frozen=True, eq=False)
class SurfaceScan:
    """A scan's points and volumes, whichever format it came in."""

    path: Path
    """The CIFTI file, or the left hemisphere's."""
    points: Points
    n_volumes: int
    names: list[str]
    """The names of its volumes, where it gives any."""
    holds_maps: bool
    """Whether the format says that its volumes are separate maps, and no series."""
    tr: float | None
    chunks: Callable[[], Iterator[Array]]
    """Yields (n_points, n_volumes) values for a few points at a time, in the order of `points`."""

    @property
    def layers(self) -> list[str]:
        """The names of the maps that a sample must choose among. A series is one nameless layer."""
        return self.names if self.holds_maps else [""]


def open_surface(path: Path, right: Path | None = None) -> SurfaceScan:
    """Return the scan in a CIFTI file, or with `right` the one whose left hemisphere is `path`."""
    return _open_cifti(path) if right is None else _open_hemispheres(path, right)


def _open_cifti(path: Path) -> SurfaceScan:
    cifti = Cifti.open(path)
    names = cifti.map_names
    return SurfaceScan(
        path=path,
        points=cifti.points(),
        n_volumes=cifti.shape[0],
        names=names,
        holds_maps=bool(names),
        tr=cifti.tr,
        chunks=cifti.chunks,
    )


def _open_hemispheres(left_path: Path, right_path: Path) -> SurfaceScan:
    left = read_overlay(left_path, side=0)
    right = read_overlay(right_path, side=1)
    n_volumes = left.values.shape[1]
    n_right_volumes = right.values.shape[1]
    if n_volumes != n_right_volumes:
        raise InputError(
            f"{left_path} has {n_volumes} volumes, but {right_path} has {n_right_volumes}. Give "
            "both hemispheres of one run."
        )

    def chunks() -> Iterator[Array]:
        for hemisphere in (left, right):
            for start in range(0, len(hemisphere.values), _VERTICES_AT_ONCE):
                yield hemisphere.values[start : start + _VERTICES_AT_ONCE]

    return SurfaceScan(
        path=left_path,
        points=Points.of_hemispheres(len(left.values), len(right.values)),
        n_volumes=n_volumes,
        names=left.names,
        holds_maps=False,
        tr=left.tr,
        chunks=chunks,
    )
