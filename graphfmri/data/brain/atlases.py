"""The atlas that a `parcellation` section names."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt, ValidationInfo, field_validator, model_validator

from graphfmri.arrays import Array
from graphfmri.data.brain.atlas_names import named_by
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.label_volumes import (
    looks_like_intensities,
    number_labels,
    split_nodes,
)
from graphfmri.data.brain.region_tables import read_regions
from graphfmri.data.brain.surface_atlases import is_surface_atlas, placed, surface_atlas
from graphfmri.data.formats.nifti import read_mask, read_volume
from graphfmri.data.sources.companions import entities
from graphfmri.errors import InputError, RunError
from graphfmri.limits import MAX_REGIONS
from graphfmri.options import ConfigPath, Options, resolve_path
from graphfmri.runtime.folders import data_folder

_AAL_CEREBRUM = 90
NAMED_ATLASES = ("aal", "basc", "schaefer", "harvard_oxford")
_RESOLUTIONS = {
    "basc": (7, 12, 20, 36, 64, 122, 197, 325, 444),
    "schaefer": tuple(range(100, 1001, 100)),
}


class Hemispheres(Options):
    """A file for each."""

    left: ConfigPath
    """The left hemisphere's."""
    right: ConfigPath
    """The right one's."""

    @property
    def files(self) -> tuple[Path, Path]:
        return self.left, self.right


class Parcellation(Options):
    """The regions that images are averaged over."""

    atlas: str | Path | Hemispheres | None = None
    """`aal` (90 regions), `basc`, `schaefer`, `harvard_oxford`, the path of a label image or a
    `.dlabel.nii`, or `{left: FILE, right: FILE}` of `.label.gii`, `.annot` or `.dlabel.nii`."""
    resolution: PositiveInt | None = None
    """The number of regions of `basc` or `schaefer`."""
    version: Literal["sym", "asym"] = "sym"
    """The symmetric or asymmetric `basc`."""
    split: bool = False
    """Split regions into their connected pieces."""
    mask: ConfigPath | None = None
    """Use only the voxels inside this image."""
    names: ConfigPath | None = None
    """A table with each region's `name`, and optionally its `index` in the atlas, its `alias`
    in your files, `network`, `x`, `y` and `z`. Regional data need no `atlas` with it."""
    mesh: Hemispheres | None = None
    """The shape of a surface atlas's mesh, as `{left: FILE, right: FILE}` of `.surf.gii` or
    FreeSurfer's surfaces. It places regions and draws maps. fsaverage needs none."""

    @field_validator("atlas", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, dict | Hemispheres) or value in (*NAMED_ATLASES, None):
            return value
        path = resolve_path(value, info)
        if is_surface_atlas(path) and path.suffix.lower() != ".nii":
            raise ValueError("that is one hemisphere; give both, as {left: FILE, right: FILE}")
        return path

    @model_validator(mode="after")
    def _resolution_exists(self) -> Self:
        allowed = _RESOLUTIONS.get(str(self.atlas), ())
        if allowed and self.resolution not in allowed:
            raise ValueError(f"{self.atlas} needs a resolution: {', '.join(map(str, allowed))}")
        if not allowed and self.resolution:
            raise ValueError("only basc and schaefer have a resolution; remove it")
        if self.version != "sym" and self.atlas != "basc":
            raise ValueError("only basc has a version; remove it")
        if self.atlas is None and (self.names is None or self.mask or self.split):
            raise ValueError("give an `atlas`, or only `names`")
        if self.is_on_surface and (self.mask or self.split):
            raise ValueError("`mask` and `split` are for an atlas of voxels; remove it")
        if self.mesh and not self.is_on_surface:
            raise ValueError("`mesh` is for an atlas on the surface; remove it")
        return self

    @property
    def is_on_surface(self) -> bool:
        atlas = self.atlas
        return (
            is_surface_atlas(atlas) if isinstance(atlas, Path) else isinstance(atlas, Hemispheres)
        )

    def cites(self) -> tuple[str, ...]:
        return (_CITATIONS[self.atlas],) if isinstance(self.atlas, str) else ()


# nilearn's fetcher for each named atlas, and its arguments.
_FETCHERS: dict[str, Callable[[Parcellation], tuple[str, dict[str, Any]]]] = {
    "aal": lambda options: ("fetch_atlas_aal", {"version": "SPM12"}),
    "basc": lambda options: (
        "fetch_atlas_basc_multiscale_2015",
        {"resolution": options.resolution, "version": options.version},
    ),
    "schaefer": lambda options: (
        "fetch_atlas_schaefer_2018",
        {"n_rois": options.resolution, "resolution_mm": 2},
    ),
    "harvard_oxford": lambda options: (
        "fetch_atlas_harvard_oxford",
        {"atlas_name": "cortl-maxprob-thr25-2mm"},
    ),
}

_CITATIONS = {
    "aal": "Tzourio-Mazoyer N et al. (2002). Automated anatomical labeling of activations in SPM "
    "using a macroscopic anatomical parcellation of the MNI MRI single-subject brain. NeuroImage "
    "15, 273-289.",
    "basc": "Bellec P et al. (2010). Multi-level bootstrap analysis of stable clusters in "
    "resting-state fMRI. NeuroImage 51, 1126-1139.",
    "schaefer": "Schaefer A et al. (2018). Local-global parcellation of the human cerebral cortex "
    "from intrinsic functional connectivity MRI. Cerebral Cortex 28, 3095-3114.",
    "harvard_oxford": "Desikan RS et al. (2006). An automated labeling system for subdividing the "
    "human cerebral cortex on MRI scans into gyral based regions of interest. NeuroImage 31, "
    "968-980.",
}


def load_atlas(options: Parcellation) -> Domain:
    """Return the atlas, downloaded if need be, then named, split and masked."""
    table = read_regions(options.names, of_atlas=bool(options.atlas)) if options.names else None
    if options.atlas is None:
        assert table is not None
        return table.regions
    if options.is_on_surface:
        files = (
            options.atlas.files if isinstance(options.atlas, Hemispheres) else Path(options.atlas)
        )
        renamed = table.names_by_label if table and table.has_index else {}
        atlas = placed(surface_atlas(files, renamed, options.mesh.files if options.mesh else None))
    else:
        atlas = _volume_atlas(options)
    if table is not None and len(atlas):
        atlas = named_by(table, atlas)
    if options.split:
        atlas = _in_pieces(atlas)
    if not 2 <= len(atlas) <= MAX_REGIONS:
        raise InputError(
            f"The atlas {options.atlas} has {len(atlas)} regions. Use a label image with "
            f"2 to {MAX_REGIONS}; a binary image belongs under `parcellation.mask`."
        )
    return _masked(atlas, options.mask) if options.mask else atlas


def _volume_atlas(options: Parcellation) -> Domain:
    assert isinstance(options.atlas, str | Path)
    names: dict[int, str] = {}
    if isinstance(options.atlas, Path):
        labels, affine = _read_labels(options.atlas)
        # A table has to name every label, which settles what they are.
        if not options.names and looks_like_intensities(labels):
            raise InputError(
                f"{options.atlas} is not a label image: its values change gradually from voxel to "
                "voxel, as probabilities or intensities do. Use the atlas's maximum-probability "
                "version. If each value really is a region, list them in `parcellation.names`."
            )
    else:
        path, names = _download(options)
        labels, affine = _read_labels(path)
        labels = np.where(np.isin(labels, list(names)), labels, 0)
    return replace(atlas_from_labels(labels, affine, names), space=_space_of(options.atlas))


def atlas_from_labels(labels: Array, affine: Array, names: dict[int, str]) -> Domain:
    """Return a region for each positive value of the (x, y, z) integers."""
    volume, values = number_labels(labels, affine)
    texts = [names.get(value, str(value)) for value in values.tolist()]
    return Domain(texts, True, values, volume.centroids(), volume)


def _in_pieces(atlas: Domain) -> Domain:
    """Return a region for each connected piece, named as in `Insula_2`."""
    assert atlas.volume is not None
    volume, counts = split_nodes(atlas.volume)
    region_of_piece = np.repeat(np.arange(len(atlas)), counts)
    names = [
        name if count == 1 else f"{name}_{piece + 1}"
        for name, count in zip(atlas.names, counts, strict=True)
        for piece in range(count)
    ]
    return replace(
        atlas,
        names=names,
        aliases=None,
        labels=np.asarray(atlas.labels)[region_of_piece],
        networks=atlas.networks and [atlas.networks[region] for region in region_of_piece],
        coordinates=volume.centroids(),
        volume=volume,
    )


def _masked(atlas: Domain, mask: Path) -> Domain:
    """Return the atlas without the voxels outside the mask. A region that loses all is missing."""
    volume = atlas.volume
    assert volume is not None
    nodes = volume.nodes * read_mask(mask, volume.nodes.shape, volume.affine)
    if not nodes.any():
        raise InputError(f"{mask} does not overlap the atlas. Use a mask in its space.")
    return replace(atlas, volume=replace(volume, nodes=nodes))


def _space_of(atlas: str | Path) -> str | None:
    if isinstance(atlas, str):
        return "MNI152"
    named = entities(atlas)
    return named.get("space") or named.get("tpl") or ("MNI152" if "MNI152" in atlas.name else None)


def _read_labels(path: Path) -> tuple[Array, Array]:
    values, image = read_volume(path)
    labels = np.rint(values).astype(np.int64)
    if image.rounding >= 0.5 and image.proxy.slope % 1:
        raise InputError(f"{path} is scaled too coarsely to keep its labels. Save it unscaled.")
    if (
        np.abs(values - labels).max() > max(0.01, image.rounding)
        or labels.min() < 0
        or not labels.any()
    ):
        raise InputError(
            f"{path} is not a label image: it should hold 0 for the background and a positive "
            "whole number for each region. If it was resampled, use nearest-neighbour resampling."
        )
    return labels, image.affine


def _download(options: Parcellation) -> tuple[Path, dict[int, str]]:
    from nilearn import datasets

    fetcher, arguments = _FETCHERS[str(options.atlas)](options)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as on names that have no voxels
            fetched = getattr(datasets, fetcher)(data_dir=data_folder(), verbose=0, **arguments)
    except Exception as error:  # nilearn passes on whatever the network or an archive raises
        raise RunError(
            f"Cannot download the atlas {options.atlas} into {data_folder()}: {error}. Check the "
            "connection and run again, or give the path of a label image as `atlas`."
        ) from error
    table = fetched.lut[fetched.lut["index"] > 0].sort_values("index")
    if options.atlas == "aal":
        table = table[:_AAL_CEREBRUM]
    names = dict(zip(table["index"].tolist(), table["name"].tolist(), strict=True))
    return Path(fetched.get("filename") or fetched.maps), names
