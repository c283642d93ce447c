"""The nodes that a study's signals live on.

A plain `Domain` is of regions. Its subclasses have the same fields for other nodes: `Voxels`,
`Vertices`, and a graph's `Modes`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.composites import subset
from graphfmri.data.brain.geometry.extraction import VoxelRegions
from graphfmri.data.brain.geometry.label_volumes import number_labels, on_grid, renumbered
from graphfmri.data.brain.geometry.surface_points import FSAVERAGE, Surface
from graphfmri.data.formats.nifti import is_image, open_image
from graphfmri.data.formats.surface_files import open_surface, surface_format
from graphfmri.data.sources.listing import Scan
from graphfmri.data.table.columns import label_key
from graphfmri.errors import InputError, suggest

NO_NETWORK = "(none)"
"""The network of a region that is in none, where others are."""

YEO_NETWORKS = ("Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default")
_MESH_FAMILY_BY_PATTERN = {
    "fsnative": "fsnative",
    "fs_?LR": "fsLR",
    "fsaverage": "fsaverage",
    "onavg": "onavg",
}


def mesh_family(name: str) -> str | None:
    """Return the family of meshes that a file's name mentions, if it mentions only one.

    Accepted: `a.32k_fs_LR.dlabel.nii`, which is `fsLR`. Refused: `fsaverage_to_fsLR.func.gii`.
    """
    families = [
        family
        for pattern, family in _MESH_FAMILY_BY_PATTERN.items()
        if re.search(pattern, name, re.IGNORECASE)
    ]
    return families[0] if len(families) == 1 else None


@dataclass(frozen=True, eq=False)
class Domain:
    """A study's regions, in the order of every signal's last axis.

    Only `names` is always known. Files of regional data give no more than that, a table of regions
    can add labels, networks and coordinates, and an atlas adds a `volume` or a `surface`.
    """

    # Which nodes these are. `region_matching.py` lines up two domains by these and the aliases.
    names: list[str]
    """What results call each node."""
    named: bool = True
    """False where the names only count from 1, so that other data are matched by position."""
    labels: Array | None = None
    """(n_nodes,) the value that each has in its atlas."""

    # Where they lie: for averaging images, for graphs of distances, and for maps.
    coordinates: Array | None = None
    """(n_nodes, 3) their centres in millimetres; NaN where unknown."""
    volume: VoxelRegions | None = None
    """Their voxels, if they are labels, overlapping maps or spheres."""
    surface: Surface | None = None
    """Their vertices and subcortical voxels, if they are on the surface."""
    mesh: tuple[Path, Path] | None = None
    """The user's files of the left and right hemisphere's shape."""
    space: str | None = None
    """The template or family of meshes that they are known to be on, such as `MNI152`."""

    # What else an atlas or a table says.
    aliases: list[str] | None = None
    """What the files call each node, where an atlas or a table gave other names."""
    networks: list[str] | None = None
    """The network of each node, or `NO_NETWORK`."""
    networks_from: str | None = None
    """What messages call the atlas that they were derived from, if they are not the atlas's own."""
    remarks: tuple[str, ...] = ()
    """Sentences for the user on how the atlas was read."""

    # What `take` remembers, so that a file or graph with all the regions can still be matched.
    whole: "Domain | None" = None
    """The domain before any region was dropped, or None if none was."""
    kept: Array | None = None
    """(n_nodes,) the position of each node in `whole`."""

    # Why their order cannot stand in for names.
    has_two_orders: bool = False
    """Whether other tools order its regions differently, so that regional files must name them."""
    order_is_arbitrary: bool = False
    """Whether the files disagree on the order, so that nothing can be matched by position."""

    # What differs between the subclasses.
    noun: ClassVar[str] = "region"
    """What messages call a node. A saved model names its class by it."""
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
        """The lists of names that its regions go by: none if only counted, two with aliases."""
        if not self.named:
            return []
        return [names for names in (self.names, self.aliases) if names]

    @cached_property
    def network_names(self) -> list[str]:
        """The distinct networks as they first appear, except that Yeo's have their usual order."""
        names = list(dict.fromkeys(self.networks or ()))
        are_yeos = "Vis" in names and "SomMot" in names
        return sorted(names, key=_rank_among_yeos) if are_yeos else names

    @cached_property
    def network_codes(self) -> Array:
        """(n_nodes,) each node's position in `network_names`; empty if there are no networks."""
        return np.array([self.network_names.index(name) for name in self.networks or ()], int)

    @property
    def network_remark(self) -> str:
        """A space and a sentence to go wherever derived networks are shown, and else nothing."""
        if not self.networks_from:
            return ""
        return f" The networks are derived, from the regions' overlap with {self.networks_from}."

    def positions_without(self, regions: Sequence[str]) -> Array:
        """Return (n_kept,) the positions of all regions but these, for `dataset.drop_regions`.

        Each is a name, an alias, or a number from 1, as `7` or `#7`. If a region other than the
        seventh is named `7`, that is refused as ambiguous.
        """
        positions_by_key: dict[str, set[int]] = defaultdict(set)
        aliases = self.aliases or self.names
        for position, name in enumerate(self.names):
            for spelling in (name, aliases[position], position + 1, f"#{position + 1}"):
                positions_by_key[label_key(spelling)].add(position)
        dropped = []
        for region in regions:
            positions = sorted(positions_by_key[label_key(region)])
            if not positions:
                raise InputError(
                    f"`dataset.drop_regions`: there is no region '{region}' among these "
                    f"{len(self)}. {suggest(region, self.names)}"
                )
            if len(positions) > 1:
                meant = " or ".join(f"'#{n + 1}' ({self.names[n]})" for n in positions)
                raise InputError(f"`dataset.drop_regions`: '{region}' is ambiguous. Write {meant}.")
            dropped.append(positions[0])
        return np.setdiff1d(range(len(self)), dropped)

    def take(self, kept: Array) -> "Domain":
        """Return the nodes at these (n_kept,) positions, which remember the `whole`."""
        if len(kept) < 2:
            raise InputError("`dataset.drop_regions` leaves fewer than 2 regions.")
        volume = subset(self.volume, kept) if self.volume else None
        surface = self.surface
        if surface:
            nodes = renumbered(surface.nodes, kept, len(self))
            surface = replace(surface, nodes=nodes, n_nodes=len(kept))
        return replace(
            self,
            names=[self.names[node] for node in kept],
            labels=None if self.labels is None else self.labels[kept],
            coordinates=None if self.coordinates is None else self.coordinates[kept],
            volume=volume,
            surface=surface,
            aliases=[self.aliases[node] for node in kept] if self.aliases else None,
            networks=[self.networks[node] for node in kept] if self.networks else None,
            whole=self.whole or self,
            kept=kept if self.kept is None else self.kept[kept],
        )

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: "Domain | None") -> "Domain | None":
        """Return the nodes to read these scans on. None leaves that to the files' own regions."""
        first_on_surface = next((scan for scan in scans if scan.is_on_surface), None)
        if atlas and first_on_surface:
            return atlas._for_surface(first_on_surface)
        return atlas

    def _for_surface(self, scan: Scan) -> "Domain":
        """Return the atlas in the scan's format, and on its mesh if that is a coarser fsaverage."""
        if self.surface is None:
            return self
        path = Path(str(scan.data))
        surface = replace(self.surface, format=str(surface_format(path)))
        remarks = self.remarks
        scan_points = open_surface(path, scan.right).points
        atlas_sizes = set(surface.points.meshes.values())
        scan_sizes = set(scan_points.meshes.values())

        # Each mesh of fsaverage begins with the vertices of the coarser ones.
        are_nested = self.space == "fsaverage" and atlas_sizes | scan_sizes <= set(FSAVERAGE)
        is_coarser = are_nested and len(scan_sizes) == 1 and max(scan_sizes) < min(atlas_sizes)
        if is_coarser and self.keeps_series:
            surface = surface.coarsened(max(scan_sizes))
            remarks += (
                f"The atlas is on {FSAVERAGE[min(atlas_sizes)]}. The scans are taken to be on "
                f"{FSAVERAGE[max(scan_sizes)]}, whose vertices are among the atlas's.",
            )
        if scan_points.are_voxels.any() and not surface.nodes[surface.points.are_voxels].any():
            remarks += ("The atlas has no subcortical regions, so the scans' voxels are not used.",)
        return replace(self, surface=surface, remarks=remarks)


def _rank_among_yeos(network: str) -> int:
    """Return a key that sorts Yeo's networks first, then any others, and `NO_NETWORK` last."""
    if network in YEO_NETWORKS:
        return YEO_NETWORKS.index(network)
    return len(YEO_NETWORKS) + 1 if network == NO_NETWORK else len(YEO_NETWORKS)


class Voxels(Domain):
    """One node for each voxel, named `i_j_k`."""

    noun = "voxel"
    keeps_series = False

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: Domain | None) -> Domain:
        """Return the first image's voxels that lie inside the atlas, or all if there is none.

        Scans on the surface get `Vertices`. An `atlas` that is `Voxels` already, as a saved model's
        is, stays as it is.
        """
        if scans and all(scan.is_on_surface for scan in scans):
            return Vertices.for_scans(scans, atlas)
        paths = [scan.data for scan in scans if isinstance(scan.data, Path) and is_image(scan.data)]
        if not paths or len(paths) < len(scans):
            raise InputError(
                "`voxels` needs NIfTI images or else surface files for all samples. For regional "
                "data, use `regions`."
            )
        if atlas and (atlas.surface or isinstance(atlas, cls)):
            return atlas  # one on the surface is refused when the images are read
        image = open_image(paths[0])
        is_inside = np.ones(image.shape, bool)
        if atlas and atlas.volume:
            regions = on_grid(atlas.volume.nodes, atlas.volume.affine, image.shape, image.affine)
            is_inside = regions > 0
        if not is_inside.any():
            raise InputError(f"{paths[0]} does not overlap the atlas. Use images in its space.")
        # They count from 1 in C order, which is also the order of `argwhere`.
        voxel_numbers = np.where(is_inside, is_inside.cumsum().reshape(is_inside.shape), 0)
        volume, labels = number_labels(voxel_numbers, image.affine)
        return cls(
            names=[f"{i}_{j}_{k}" for i, j, k in np.argwhere(is_inside).tolist()],
            labels=labels,
            coordinates=volume.centroids(),
            volume=volume,
            space=atlas.space if atlas else None,
        )


class Vertices(Domain):
    """One node for each vertex, named as in `L_120`, and for each subcortical voxel."""

    noun = "vertex"
    keeps_series = False

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: Domain | None) -> Domain:
        """Return the points of the atlas's regions, or else all those of the first scan.

        An `atlas` that is `Vertices` already, as a saved model's is, stays as it is.
        """
        if atlas and (atlas.volume or isinstance(atlas, cls)):
            return atlas  # one of voxels is refused when the scans are read
        path = Path(str(scans[0].data))
        if atlas and atlas.surface:
            atlas = atlas._for_surface(scans[0])
            assert atlas.surface is not None
            points = atlas.surface.points.take(atlas.surface.nodes > 0)
            space = atlas.space
        else:
            points = open_surface(path, scans[0].right).points
            space = mesh_family(path.name)
        labels = np.arange(1, len(points) + 1, dtype=np.int32)
        file_format = str(surface_format(path))
        return cls(
            names=points.names(),
            labels=labels,
            surface=Surface(points, nodes=labels, n_nodes=len(points), format=file_format),
            mesh=atlas.mesh if atlas else None,
            space=space,
            remarks=atlas.remarks if atlas else (),
        )


class Modes(Domain):
    """The eigenvectors of a graph, the smoothest first. They stand in for nodes in tests."""

    noun = "mode"


DOMAINS = {domain.noun: domain for domain in (Domain, Voxels, Vertices)}
"""The classes that a saved model's nodes can have, by the noun that its file stores."""
