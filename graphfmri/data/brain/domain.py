"""The nodes that a study's signals live on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.label_volumes import Volume, number_labels, on_grid
from graphfmri.data.brain.geometry.surface_points import FSAVERAGE, Surface
from graphfmri.data.formats.nifti import is_image, open_image
from graphfmri.data.formats.surface_files import open_surface, surface_format
from graphfmri.data.sources.listing import Scan
from graphfmri.data.table.columns import label_key
from graphfmri.errors import InputError, suggest

NO_NETWORK = "(none)"
_YEO = "Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default"
_MESHES = {"fsnative": "fsnative", "fs_?LR": "fsLR", "fsaverage": "fsaverage", "onavg": "onavg"}


def mesh_family(name: str) -> str | None:
    """The one that a file's name mentions, if it mentions only one."""
    found = [family for text, family in _MESHES.items() if re.search(text, name, re.IGNORECASE)]
    return found[0] if len(found) == 1 else None


@dataclass(frozen=True, eq=False)
class Domain:
    """Regions, in the order of every signal's columns."""

    names: list[str]
    named: bool = True
    """False where the files do not name them, so that other data are matched by position."""
    labels: Array | None = None
    """(n_nodes,) the value that each has in its atlas."""
    coordinates: Array | None = None
    """(n_nodes, 3) in millimetres; NaN where unknown."""
    volume: Volume | None = None
    networks: list[str] | None = None
    space: str | None = None
    """The template that its atlas is known to be for, such as `MNI152`."""
    aliases: list[str] | None = None
    """What the files call them, where an atlas or a table gave other names."""
    whole: "Domain | None" = None
    kept: Array | None = None
    """Where regions were dropped: all of them, and the positions of those that are left."""
    surface: Surface | None = None
    mesh: tuple[Path, Path] | None = None
    """The user's files of the left and right hemisphere's shape."""
    remarks: tuple[str, ...] = ()
    """On how its atlas was read."""
    has_two_orders: bool = False
    """Whether other tools order its regions differently, so that regional files must name them."""
    order_is_arbitrary: bool = False
    """Whether the files disagree on the order, so that nothing can be matched by position."""

    noun: ClassVar[str] = "region"
    keeps_series: ClassVar[bool] = True
    """False where a run is as large as its file, so that only a sample's mean is stored."""

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def of_file(cls, names: list[str] | None, count: int) -> "Domain":
        """Return the regions of a file, which are numbered from 1 if it does not name them."""
        return cls(names or [str(region + 1) for region in range(count)], named=bool(names))

    @property
    def spellings(self) -> list[list[str]]:
        """The lists of names that its regions go by; none where they are only counted."""
        return [names for names in (self.names, self.aliases) if names] if self.named else []

    @cached_property
    def network_names(self) -> list[str]:
        """Yeo's in their usual order, and others as they first appear."""
        names = dict.fromkeys(self.networks or ())
        if not {"Vis", "SomMot"} <= names.keys():
            return list(names)
        return sorted(names, key=lambda name: (*_YEO, name).index(name) + (name == NO_NETWORK))

    @cached_property
    def network_codes(self) -> Array:
        return np.array([self.network_names.index(name) for name in self.networks or ()], int)

    def others_than(self, regions: Sequence[str]) -> Array:
        """The positions of all but these. Each is a name, or a number from 1, as `7` or `#7`."""
        known: dict[str, set[int]] = defaultdict(set)
        for at, name in enumerate(self.names):
            for spelling in (name, at + 1, f"#{at + 1}", (self.aliases or self.names)[at]):
                known[label_key(spelling)].add(at)
        for region in regions:
            found = sorted(known[label_key(region)])
            if not found:
                raise InputError(
                    f"`dataset.drop_regions`: there is no region '{region}' among these "
                    f"{len(self)}. {suggest(region, self.names)}"
                )
            if len(found) > 1:
                meant = " or ".join(f"'#{at + 1}' ({self.names[at]})" for at in found)
                raise InputError(f"`dataset.drop_regions`: '{region}' is ambiguous. Write {meant}.")
        return np.setdiff1d(range(len(self)), [min(known[label_key(name)]) for name in regions])

    def take(self, kept: Array) -> "Domain":
        def of(values: Any) -> Any:
            return (
                values[kept]
                if isinstance(values, np.ndarray)
                else values and [values[i] for i in kept]
            )

        if len(kept) < 2:
            raise InputError("`dataset.drop_regions` leaves fewer than 2 regions.")
        numbers = np.zeros(len(self) + 1, np.int32)
        numbers[kept + 1] = np.arange(1, len(kept) + 1)
        fields = "names", "labels", "coordinates", "networks", "aliases"
        parts = {name: of(getattr(self, name)) for name in fields}
        for name in ("volume", "surface"):
            if own := getattr(self, name):
                parts[name] = replace(own, nodes=numbers[own.nodes], n_nodes=len(kept))
        of_whole = kept if self.kept is None else self.kept[kept]
        return replace(self, **parts, whole=self.whole or self, kept=of_whole)

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: "Domain | None") -> "Domain | None":
        """The nodes to read these scans on. None leaves it to the files' own columns."""
        first = next((scan for scan in scans if scan.is_on_surface), None)
        return atlas._for_surface(first) if first and atlas else atlas

    def _for_surface(self, scan: Scan) -> "Domain":
        """In the scan's format, and on its mesh if that is a coarser fsaverage."""
        path = Path(str(scan.data))
        if self.surface is None:
            return self
        surface, remarks = replace(self.surface, format=str(surface_format(path))), self.remarks
        points = open_surface(path, scan.right).points
        own, theirs = set(surface.points.meshes.values()), set(points.meshes.values())
        nested = self.space == "fsaverage" and own | theirs <= set(FSAVERAGE)
        if nested and self.keeps_series and len(theirs) == 1 and max(theirs) < min(own):
            surface = surface.coarsened(max(theirs))
            remarks += (
                f"The atlas is on {FSAVERAGE[min(own)]}. The scans are taken to be on "
                f"{FSAVERAGE[max(theirs)]}, whose vertices are among the atlas's.",
            )
        if points.are_voxels.any() and not surface.nodes[surface.points.are_voxels].any():
            remarks += ("The atlas has no subcortical regions, so the scans' voxels are not used.",)
        return replace(self, surface=surface, remarks=remarks)


class Voxels(Domain):
    """One node for each voxel, named `i_j_k`."""

    noun = "voxel"
    keeps_series = False

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: Domain | None) -> Domain:
        """The voxels of the first image that lie inside the atlas."""
        if scans and all(scan.is_on_surface for scan in scans):
            return Vertices.for_scans(scans, atlas)
        paths = [scan.data for scan in scans if isinstance(scan.data, Path) and is_image(scan.data)]
        if not paths or len(paths) < len(scans):
            raise InputError(
                "`voxels` needs NIfTI images or else surface files for all samples. For regional "
                "data, use `regions`."
            )
        if atlas and (atlas.surface or isinstance(atlas, cls)):
            return atlas
        first = open_image(paths[0])
        inside = np.ones(first.shape, bool)
        if atlas and atlas.volume:
            inside = on_grid(atlas.volume.nodes, atlas.volume.affine, first.shape, first.affine) > 0
        if not inside.any():
            raise InputError(f"{paths[0]} does not overlap the atlas. Use images in its space.")
        volume, labels = number_labels(inside * inside.cumsum().reshape(inside.shape), first.affine)
        names = [f"{i}_{j}_{k}" for i, j, k in np.argwhere(inside).tolist()]
        return cls(
            names, True, labels, volume.centroids(), volume, space=atlas.space if atlas else None
        )


class Vertices(Domain):
    """One node for each vertex, named as in `L_120`, and for each subcortical voxel."""

    noun = "vertex"
    keeps_series = False

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: Domain | None) -> Domain:
        """Those of the atlas's regions, or else of the first scan."""
        if atlas and (atlas.volume or isinstance(atlas, cls)):
            return atlas
        path = Path(str(scans[0].data))
        if atlas and atlas.surface:
            atlas = atlas._for_surface(scans[0])
            assert atlas.surface is not None
            points, space = atlas.surface.points.take(atlas.surface.nodes > 0), atlas.space
        else:
            points, space = open_surface(path, scans[0].right).points, mesh_family(path.name)
        labels = np.arange(1, len(points) + 1, dtype=np.int32)
        surface = Surface(points, labels, len(points), str(surface_format(path)))
        mesh, remarks = (atlas.mesh, atlas.remarks) if atlas else (None, ())
        return cls(
            points.names(), labels=labels, space=space, surface=surface, mesh=mesh, remarks=remarks
        )


class Modes(Domain):
    """The eigenvectors of a graph, the smoothest first. They stand in for nodes in tests."""

    noun = "mode"


DOMAINS = {domain.noun: domain for domain in (Domain, Voxels, Vertices)}
