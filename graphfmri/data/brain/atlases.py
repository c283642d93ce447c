"""The atlas that a `parcellation` section names."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.atlas_names import named_by
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.label_volumes import (
    looks_like_intensities,
    number_labels,
    split_nodes,
)
from graphfmri.data.brain.named_atlases import download_atlas
from graphfmri.data.brain.parcellation import Hemispheres, Parcellation
from graphfmri.data.brain.region_tables import RegionTable, read_regions
from graphfmri.data.brain.surface_atlases import surface_atlas, with_centres
from graphfmri.data.formats.nifti import read_mask, read_volume
from graphfmri.data.sources.bids_names import entities
from graphfmri.errors import InputError
from graphfmri.limits import MAX_REGIONS

_LABEL_TOLERANCE = 0.01  # how far from a whole number a label may be that was saved as a float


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
