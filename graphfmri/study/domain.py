"""The nodes that a study's signals live on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, suggest
from graphfmri.io.columns import label_key
from graphfmri.io.nifti import is_image, open_image
from graphfmri.signals.labels import Volume, number_labels, on_grid
from graphfmri.sources.listing import Scan

NO_NETWORK = "(none)"
_YEO = "Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default"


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

    noun: ClassVar[str] = "region"
    keeps_series: ClassVar[bool] = True
    """False where a run is as large as its file, so that only a sample's mean is stored."""

    def __len__(self) -> int:
        return len(self.names)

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
        volume = self.volume
        if volume:
            numbers = np.zeros(len(self) + 1, volume.nodes.dtype)
            numbers[kept + 1] = np.arange(1, len(kept) + 1)
            volume = Volume(numbers[volume.nodes], volume.affine, len(kept))
        fields = "names", "labels", "coordinates", "networks", "aliases"
        parts = {name: of(getattr(self, name)) for name in fields}
        of_whole = kept if self.kept is None else self.kept[kept]
        return replace(self, **parts, volume=volume, whole=self.whole or self, kept=of_whole)

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: "Domain | None") -> "Domain | None":
        """The nodes to read these scans on. None leaves it to the files' own columns."""
        return atlas


class Voxels(Domain):
    """One node for each voxel, named `i_j_k`."""

    noun = "voxel"
    keeps_series = False

    @classmethod
    def for_scans(cls, scans: Sequence[Scan], atlas: Domain | None) -> Domain:
        """The voxels of the first image that lie inside the atlas."""
        paths = [scan.data for scan in scans if isinstance(scan.data, Path) and is_image(scan.data)]
        if not paths or len(paths) < len(scans):
            raise InputError(
                "`voxels` needs NIfTI images, but this dataset holds regional data. Use `regions`."
            )
        if isinstance(atlas, cls):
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


DOMAINS = {domain.noun: domain for domain in (Domain, Voxels)}
