"""The nodes that a study's signals live on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.nifti import is_image, open_image
from graphfmri.signals.labels import Volume, number_labels, on_grid
from graphfmri.sources.listing import Scan


@dataclass(frozen=True, eq=False)
class Domain:
    """Regions, in the order of every signal's columns."""

    names: list[str]
    named: bool = True
    """False where the files do not name them, so that other data are matched by position."""
    labels: Array | None = None
    """(n_nodes,) the value that each has in its atlas."""
    coordinates: Array | None = None
    """(n_nodes, 3) in millimetres."""
    volume: Volume | None = None
    networks: list[str] | None = None
    space: str | None = None
    """The template that its atlas is known to be for, such as `MNI152`."""

    noun: ClassVar[str] = "region"
    keeps_series: ClassVar[bool] = True
    """False where a run is as large as its file, so that only a sample's mean is stored."""

    def __len__(self) -> int:
        return len(self.names)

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
