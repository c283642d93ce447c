"""The atlas that a `parcellation` section names."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.atlas_names import (
    maps_named_by,
    named_by,
    require_sides_in_place,
    with_distinct_names,
)
from graphfmri.data.brain.derived_networks import (
    SCHAEFERS_ATLAS,
    with_networks_of,
    with_tabled_networks,
)
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.composites import Masked
from graphfmri.data.brain.geometry.label_volumes import (
    Volume,
    looks_like_intensities,
    number_labels,
    split_nodes,
)
from graphfmri.data.brain.geometry.overlapping_maps import OverlappingMaps
from graphfmri.data.brain.geometry.spheres import Spheres
from graphfmri.data.brain.joined_atlases import joined_atlas, require_one_space
from graphfmri.data.brain.map_atlases import map_atlas
from graphfmri.data.brain.named_atlases import (
    NAMED_ATLASES,
    download_labels,
    download_maps,
)
from graphfmri.data.brain.parcellation import Atlas, Hemispheres, Parcellation
from graphfmri.data.brain.region_tables import RegionTable, read_regions, with_networks
from graphfmri.data.brain.sphere_atlases import named_spheres, spheres_of_table
from graphfmri.data.brain.surface_atlases import surface_atlas, with_centres
from graphfmri.data.formats.nifti import open_image, read_mask, read_volume
from graphfmri.data.sources.bids_names import entities
from graphfmri.errors import InputError
from graphfmri.limits import MAX_REGIONS

_LABEL_TOLERANCE = 0.01  # how far from a whole number a label may be that was saved as a float


def load_atlas(options: Parcellation) -> Domain:
    """Return the regions that a `parcellation` section describes, downloaded if need be.

    With only `names`, these are the regions of that table, which have no voxels or vertices.
    """
    atlas = _joined(options) if options.join else _one_atlas(options)
    reference = options.networks
    if reference:
        title = SCHAEFERS_ATLAS if reference.atlas == "schaefer" else reference.title
        networks = with_networks(_one_atlas(reference))
        require_one_space([atlas, networks], [options.title, title], "parcellation.networks")
        atlas = with_networks_of(networks, atlas, title)
    if atlas.networks_from:
        atlas = replace(atlas, remarks=(*atlas.remarks, f"{options.title}:{atlas.network_remark}"))
    return atlas


def _joined(options: Parcellation) -> Domain:
    """Return the parts of a `join` as one atlas, with any names and mask beside it."""
    parts = [with_networks(_one_atlas(part)) for part in options.parts]
    atlas = joined_atlas(parts, [part.title for part in options.parts])
    if len(atlas) > MAX_REGIONS:
        raise InputError(
            f"`parcellation.join` has {len(atlas)} regions; the limit is {MAX_REGIONS}."
        )
    if options.names:
        atlas = named_by(read_regions(options.names, of_atlas=True), atlas)
        if atlas.volume:
            require_sides_in_place(atlas, options.names)
    return _masked(atlas, options.mask) if options.mask else atlas


def _one_atlas(options: Atlas) -> Domain:
    """Return one atlas, named, split and masked."""
    table = read_regions(options.names, of_atlas=bool(options.atlas)) if options.names else None
    if options.atlas is None:
        assert table is not None
        return table.regions
    atlas = _atlas_on_surface(options, table) if options.is_on_surface else _volume_atlas(options)
    if table is not None and len(atlas):
        is_of_maps = isinstance(atlas.volume, OverlappingMaps)
        atlas = maps_named_by(table, atlas) if is_of_maps else named_by(table, atlas)
    source_of_names = options.names or options.atlas
    if atlas.volume and isinstance(source_of_names, Path):
        require_sides_in_place(atlas, source_of_names)
    if isinstance(atlas.volume, OverlappingMaps | Spheres):
        atlas = with_distinct_names(atlas)
    if options.split:
        atlas = _in_pieces(atlas)
    if not 2 <= len(atlas) <= MAX_REGIONS:
        hint = "" if options.is_of_spheres else " A binary image belongs under `parcellation.mask`."
        raise InputError(
            f"The atlas {options.atlas} has {len(atlas)} regions. Use one with 2 to "
            f"{MAX_REGIONS}.{hint}"
        )
    return _masked(atlas, options.mask) if options.mask else atlas


def _atlas_on_surface(options: Atlas, table: RegionTable | None) -> Domain:
    """Return the regions of a `.dlabel.nii` or of two hemispheres' files, with their centres."""
    assert options.atlas is not None
    files = options.atlas.files if isinstance(options.atlas, Hemispheres) else Path(options.atlas)
    atlas = surface_atlas(
        files,
        new_names=table.names_by_label if table and table.has_index else {},
        mesh=options.mesh.files if options.mesh else None,
    )
    return with_centres(atlas)


def _volume_atlas(options: Atlas) -> Domain:
    """Return the labels, overlapping maps or spheres of the user's file or of a named atlas."""
    assert isinstance(options.atlas, str | Path)
    if isinstance(options.atlas, Path):
        atlas = _atlas_in_file(options.atlas, options)
    else:
        atlas = with_tabled_networks(_named_atlas(options.atlas, options), options.atlas)
    return replace(atlas, space=_space_of(options.atlas))


def _atlas_in_file(path: Path, options: Atlas) -> Domain:
    """Return the spheres of a table, the maps of a 4D image, or the labels of a 3D one."""
    if options.is_of_spheres:
        return spheres_of_table(path, options.radius)
    image = open_image(path)
    if image.n_volumes > 1:
        return map_atlas(image)
    labels, affine = _read_label_image(path)
    # A table has to name every label, which settles what they are.
    if not options.names and looks_like_intensities(labels):
        raise InputError(
            f"{path} is not a label image: its values change gradually from voxel to "
            "voxel, as probabilities or intensities do. Use the atlas's maximum-probability "
            "version, or its 4D image with a map for each region. If each value really is a "
            "region, list them in `parcellation.names`."
        )
    return atlas_from_labels(labels, affine, {})


def _named_atlas(name: str, options: Atlas) -> Domain:
    kind = NAMED_ATLASES[name].kind
    if kind == "spheres":
        return named_spheres(name, options.radius)
    if kind == "maps":
        image_path, names_path = download_maps(name, options.resolution)
        return maps_named_by(read_regions(names_path), map_atlas(open_image(image_path)))
    path, names = download_labels(name, options.resolution, options.version)
    labels, affine = _read_label_image(path)
    labels = np.where(np.isin(labels, list(names)), labels, 0)  # drops AAL's cerebellum
    return atlas_from_labels(labels, affine, names)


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
    if not isinstance(atlas.volume, Volume):
        raise InputError("`parcellation.split` is for labels, not for maps or spheres. Remove it.")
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
    if isinstance(volume, Volume):
        is_inside = read_mask(mask, volume.nodes.shape, volume.affine)
        volume = replace(volume, nodes=np.where(is_inside, volume.nodes, 0))
    else:
        image = open_image(mask)
        is_inside = read_mask(mask, image.shape, image.affine)
        volume = Masked(volume, is_inside.astype(np.uint8), image.affine)
    if not volume.nodes.any():
        raise InputError(f"{mask} does not overlap the atlas. Use a mask in its space.")
    return replace(atlas, volume=volume)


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
