"""The atlas that a `parcellation` section names."""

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
from graphfmri.data.brain.named_atlases import CITATIONS, RESOLUTIONS, download_atlas
from graphfmri.data.brain.region_tables import RegionTable, read_regions
from graphfmri.data.brain.surface_atlases import is_surface_atlas, surface_atlas, with_centres
from graphfmri.data.formats.nifti import read_mask, read_volume
from graphfmri.data.sources.bids_names import entities
from graphfmri.errors import InputError
from graphfmri.limits import MAX_REGIONS
from graphfmri.options import ConfigPath, Options, resolve_path

NAMED_ATLASES = ("aal", "basc", "schaefer", "harvard_oxford")
_LABEL_TOLERANCE = 0.01  # how far from a whole number a label may be that was saved as a float


class Hemispheres(Options):
    """A file for each."""

    left: ConfigPath
    """The left hemisphere's."""
    right: ConfigPath
    """The right one's."""

    @property
    def files(self) -> tuple[Path, Path]:
        """The left file and the right one."""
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
    def _keys_fit_the_atlas(self) -> Self:
        allowed = RESOLUTIONS.get(str(self.atlas), ())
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
        """Whether the atlas labels vertices, and not the voxels of a volume."""
        if isinstance(self.atlas, Path):
            return is_surface_atlas(self.atlas)
        return isinstance(self.atlas, Hemispheres)

    def references(self) -> tuple[str, ...]:
        """Return the reference of a named atlas. The user's own file has none."""
        return (CITATIONS[self.atlas],) if isinstance(self.atlas, str) else ()


def load_atlas(options: Parcellation) -> Domain:
    """Return the atlas, downloaded if need be, then named, split and masked.

    With only `names`, these are the regions of that table, which have no voxels or vertices.
    """
    table = read_regions(options.names, of_atlas=bool(options.atlas)) if options.names else None
    if options.atlas is None:
        assert table is not None
        return table.regions
    atlas = _atlas_on_surface(options, table) if options.is_on_surface else _volume_atlas(options)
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


def _atlas_on_surface(options: Parcellation, table: RegionTable | None) -> Domain:
    """Return the regions of a `.dlabel.nii` or of two hemispheres' files, with their centres."""
    assert options.atlas is not None
    files = options.atlas.files if isinstance(options.atlas, Hemispheres) else Path(options.atlas)
    atlas = surface_atlas(
        files,
        new_names=table.names_by_label if table and table.has_index else {},
        mesh=options.mesh.files if options.mesh else None,
    )
    return with_centres(atlas)


def _volume_atlas(options: Parcellation) -> Domain:
    """Return the regions of the user's label image or of a named atlas."""
    assert isinstance(options.atlas, str | Path)
    names: dict[int, str] = {}
    if isinstance(options.atlas, Path):
        labels, affine = _read_label_image(options.atlas)
        # A table has to name every label, which settles what they are.
        if not options.names and looks_like_intensities(labels):
            raise InputError(
                f"{options.atlas} is not a label image: its values change gradually from voxel to "
                "voxel, as probabilities or intensities do. Use the atlas's maximum-probability "
                "version. If each value really is a region, list them in `parcellation.names`."
            )
    else:
        path, names = download_atlas(options.atlas, options.resolution, options.version)
        labels, affine = _read_label_image(path)
        labels = np.where(np.isin(labels, list(names)), labels, 0)  # drops AAL's cerebellum
    return replace(atlas_from_labels(labels, affine, names), space=_space_of(options.atlas))


def atlas_from_labels(labels: Array, affine: Array, names: dict[int, str]) -> Domain:
    """Return a region for each positive value of the (x, y, z) integers, in ascending order.

    A label that is not in `names` is named by its number.
    """
    volume, region_labels = number_labels(labels, affine)
    return Domain(
        names=[names.get(label, str(label)) for label in region_labels.tolist()],
        labels=region_labels,
        coordinates=volume.centroids(),
        volume=volume,
    )


def _in_pieces(atlas: Domain) -> Domain:
    """Return a region for each connected piece, named as in `Insula_2`."""
    assert atlas.volume is not None
    volume, piece_counts = split_nodes(atlas.volume)
    region_of_piece = np.repeat(np.arange(len(atlas)), piece_counts)
    names = [
        name if n_pieces == 1 else f"{name}_{piece + 1}"
        for name, n_pieces in zip(atlas.names, piece_counts, strict=True)
        for piece in range(n_pieces)
    ]
    networks = [atlas.networks[region] for region in region_of_piece] if atlas.networks else None
    return replace(
        atlas,
        names=names,
        aliases=None,
        labels=np.asarray(atlas.labels)[region_of_piece],
        networks=networks,
        coordinates=volume.centroids(),
        volume=volume,
    )


def _masked(atlas: Domain, mask: Path) -> Domain:
    """Return the atlas without the voxels outside the mask. A region that loses all is missing."""
    volume = atlas.volume
    assert volume is not None
    is_inside = read_mask(mask, volume.nodes.shape, volume.affine)
    nodes = np.where(is_inside, volume.nodes, 0)
    if not nodes.any():
        raise InputError(f"{mask} does not overlap the atlas. Use a mask in its space.")
    return replace(atlas, volume=replace(volume, nodes=nodes))


def _space_of(atlas: str | Path) -> str | None:
    """Return the template of a named atlas, or the one that a file's name states, or None.

    Accepted: `tpl-MNIPediatricAsym_dseg.nii`, `my_MNI152_2mm.nii`. Refused: `atlas_mni.nii`.
    """
    if isinstance(atlas, str):
        return "MNI152"
    name_entities = entities(atlas)
    stated_space = name_entities.get("space") or name_entities.get("tpl")
    if stated_space:
        return stated_space
    return "MNI152" if "MNI152" in atlas.name else None


def _read_label_image(path: Path) -> tuple[Array, Array]:
    """Return an image's (x, y, z) labels and its (4, 4) affine, or refuse other values."""
    values, image = read_volume(path)
    labels = np.rint(values).astype(np.int64)
    # A step of 1 or more between stored values can land on a neighbouring label.
    if image.rounding >= 0.5 and image.proxy.slope % 1:
        raise InputError(f"{path} is scaled too coarsely to keep its labels. Save it unscaled.")
    has_fractions = np.abs(values - labels).max() > max(_LABEL_TOLERANCE, image.rounding)
    if has_fractions or labels.min() < 0 or not labels.any():
        raise InputError(
            f"{path} is not a label image: it should hold 0 for the background and a positive "
            "whole number for each region. If it was resampled, use nearest-neighbour resampling."
        )
    return labels, image.affine
