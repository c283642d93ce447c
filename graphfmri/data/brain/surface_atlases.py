"""Atlases on the surface, and the meshes that place and draw them.

A label is the number that a file gives a point. Not every label is a region: atlases also label the
medial wall, which has no cortex. The regions are put with the left ones first, however the files
number them, so that one atlas has one order in all its formats.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain, mesh_family
from graphfmri.data.brain.geometry.surface_points import FSAVERAGE, HEMISPHERES, Points, Surface
from graphfmri.data.brain.region_names import is_background
from graphfmri.data.formats.cifti import Cifti
from graphfmri.data.formats.hemisphere_files import (
    SIDES,
    Mesh,
    SurfaceLabels,
    dense_labels,
    named_side,
    read_labels,
    read_mesh,
)
from graphfmri.errors import InputError

_NO_REGION = re.compile(r"medial.?wall|\?\?\?|background|unknown$|corpus.?callosum$", re.IGNORECASE)
# What tools call a label 0 that was given no name, such as `L_0` or `label_000`.
_UNNAMED_ZERO = re.compile(r"([lr]h?[\W_])?(label|unnamed)?[\W_]*0+", re.IGNORECASE)
_NO_LABEL = -1
_MAP_FORMAT_BY_SUFFIX = {".nii": "cifti", ".annot": "mgh"}
_FSAVERAGE5_VERTICES = 10242

Pair = tuple[Path, Path]
"""The left hemisphere's file and the right one's."""


@dataclass(frozen=True, eq=False)
class _Labelling:
    """An atlas's files as they label their points."""

    labels: Array
    """(n_points,) `_NO_LABEL` where a point has none."""
    names: dict[int, str]
    """The name of each label that occurs."""
    remarks: list[str]

    @property
    def regions(self) -> dict[int, str]:
        """The names by label, without those of walls and the background."""
        return {label: name for label, name in self.names.items() if not _NO_REGION.search(name)}


def surface_atlas(files: Path | Pair, new_names: dict[int, str], mesh: Pair | None) -> Domain:
    """Return the atlas under its own names, with the left regions before the right ones.

    `new_names` are those of the user's table by label. Here they only decide which labels are
    regions: a table can make a wall a region, or the reverse.
    """
    if isinstance(files, Path):
        first_file = files
        points, labelling = _read_dense(files)
    else:
        first_file = files[0]
        points, labelling = _read_hemispheres(files)
    final_names = {label: new_names.get(label, name) for label, name in labelling.names.items()}
    ascending_labels = sorted(replace(labelling, names=final_names).regions)
    region_labels = _left_before_right(ascending_labels, labelling.labels, points)
    is_reordered = region_labels != ascending_labels

    remarks = list(labelling.remarks)
    walls = [name for label, name in final_names.items() if label not in region_labels]
    if walls:
        remarks.append(
            f"Labels of the atlas that are no regions: {', '.join(dict.fromkeys(walls))}."
        )
    if is_reordered:
        remarks.append(
            "The atlas does not number its left regions first, but here they come first. A graph "
            "or file without names must have that order."
        )

    node_of_label = {label: node for node, label in enumerate(region_labels, 1)}
    nodes = np.array([node_of_label.get(label, 0) for label in labelling.labels.tolist()], np.int32)
    map_format = _MAP_FORMAT_BY_SUFFIX.get(first_file.suffix.lower(), "gifti")
    return Domain(
        names=[labelling.names[label] for label in region_labels],
        labels=np.array(region_labels, int),
        surface=Surface(points, nodes=nodes, n_nodes=len(region_labels), format=map_format),
        mesh=mesh,
        space=_mesh_family_of(first_file, points),
        remarks=tuple(remarks),
        # Workbench saves the parcels of a .dlabel.nii in the order of their labels.
        has_two_orders=isinstance(files, Path) and is_reordered,
    )


def _mesh_family_of(path: Path, points: Points) -> str | None:
    """Return the family that an atlas's name mentions, or fsaverage for an `.annot` of its size."""
    family = mesh_family(path.name)
    has_fsaverage_size = set(points.meshes.values()) <= set(FSAVERAGE)
    if family is None and path.suffix.lower() == ".annot" and has_fsaverage_size:
        return "fsaverage"
    return family


def _left_before_right(regions: list[int], labels: Array, points: Points) -> list[int]:
    """Return the labels with the left cortex before the right. Subcortical ones keep their places.

    An atlas with a region in both hemispheres has no such order, and stays as it is.
    """
    left, right = (
        set(np.unique(labels[points.within(name)]).tolist()) & set(regions) for name in HEMISPHERES
    )
    if left & right:
        return regions
    cortex = iter([*sorted(left), *sorted(right)])
    return [next(cortex) if label in left or label in right else label for label in regions]


def _read_dense(path: Path) -> tuple[Points, _Labelling]:
    """Return a .dlabel.nii's labels. One in both hemispheres is one region, as in Workbench."""
    cifti = Cifti.open(path)
    labelling = _labelling_of(dense_labels(cifti), path)
    return cifti.points(), labelling


def _read_hemispheres(files: Pair) -> tuple[Points, _Labelling]:
    """Return both files' labels as one atlas, in which no region lies on both sides.

    If both files use the same names, all get `L_` or `R_`. If both use the same labels, the right
    ones count on from the left: 1 to 180 twice become 1 to 360.
    """
    _require_sides(files)
    left = _labelling_of(read_labels(files[0], side=0), files[0])
    right = _labelling_of(read_labels(files[1], side=1), files[1])
    points = Points.of_hemispheres(len(left.labels), len(right.labels))
    if set(left.regions.values()) & set(right.regions.values()):
        left = replace(left, names={label: f"L_{name}" for label, name in left.names.items()})
        right = replace(right, names={label: f"R_{name}" for label, name in right.names.items()})
    if left.regions.keys() & right.regions.keys():
        right = _counting_on(right, last_label=max(left.names))
    # One side's wall may bear the label of a region of the other side, and is no part of that.
    left_labels = np.where(np.isin(left.labels, list(right.regions)), _NO_LABEL, left.labels)
    right_labels = np.where(np.isin(right.labels, list(left.regions)), _NO_LABEL, right.labels)
    return points, _Labelling(
        labels=np.concatenate([left_labels, right_labels]),
        names=left.names | right.names | left.regions,  # a region's name wins over a wall's
        remarks=[*left.remarks, *right.remarks],
    )


def _counting_on(labelling: _Labelling, last_label: int) -> _Labelling:
    """Return the labels shifted so that all come after `last_label`."""
    offset = last_label + 1 if 0 in labelling.names else last_label
    return replace(
        labelling,
        labels=np.where(labelling.labels == _NO_LABEL, _NO_LABEL, labelling.labels + offset),
        names={label + offset: name for label, name in labelling.names.items()},
    )


def _labelling_of(file: SurfaceLabels, path: Path) -> _Labelling:
    """Return a file's labels. 0 is the background, unless it has a region's name.

    A 0 named `V1` is a region. One named `???`, `Medial_Wall` or `L_0` is not.
    """
    if (file.values != np.rint(file.values)).any():
        raise InputError(f"{path} holds values that are not whole numbers, so it is no atlas.")
    labels = np.maximum(file.values.astype(np.int64), _NO_LABEL)
    remarks = []
    if len(file.atlases) > 1:
        which = f": {file.atlases[0]}" if file.atlases[0] else ""
        remarks.append(f"{path.name} holds {len(file.atlases)} atlases. The first is used{which}.")
    zero_name = file.names.get(0) or ""
    if (
        is_background(zero_name)
        or _NO_REGION.search(zero_name)
        or _UNNAMED_ZERO.fullmatch(zero_name)
    ):
        labels[labels == 0] = _NO_LABEL
    elif (labels == 0).any():
        remarks.append(
            f"The label 0 of {path.name} is named '{zero_name}', so it is a region. If it is the "
            "background, leave it out with `dataset.drop_regions`."
        )
    present_labels = np.unique(labels[labels != _NO_LABEL]).tolist()
    names = {label: file.names.get(label) or str(label) for label in present_labels}
    return _Labelling(labels, names, remarks)


def _require_sides(files: Pair) -> None:
    """Refuse a pair that is one file twice, or whose names say that the sides are swapped."""
    if files[0] == files[1]:
        raise InputError(f"{files[0]} is given as both hemispheres. Name each one's own file.")
    for side, path in enumerate(files):
        if named_side(path) == 1 - side:
            raise InputError(
                f"{path} is given as `{SIDES[side]}`, but is the {SIDES[1 - side]} hemisphere. "
                "Correct the two paths."
            )


def meshes_of(domain: Domain, inflated: bool = False) -> dict[str, Mesh]:
    """Return the mesh of each of the domain's hemispheres by its name in `HEMISPHERES`, if known.

    `inflated` applies only to fsaverage. The user's meshes are taken as they are.
    """
    mesh_sizes = domain.surface.points.meshes if domain.surface else {}
    files = domain.mesh
    if files:
        _require_sides(files)
    elif (
        domain.space == "fsaverage" and min(mesh_sizes.values(), default=0) >= _FSAVERAGE5_VERTICES
    ):
        files = _fsaverage5_files(inflated)
    else:
        return {}
    meshes = {}
    for side, path in enumerate(files):
        hemisphere = HEMISPHERES[side]
        if hemisphere not in mesh_sizes:
            continue
        mesh = read_mesh(path, side)
        n_vertices = len(mesh.coordinates)
        is_nested = domain.space == "fsaverage" and n_vertices in FSAVERAGE
        if n_vertices != mesh_sizes[hemisphere] and not is_nested:
            raise InputError(
                f"{path} has {n_vertices:,} vertices, but the atlas is on a mesh of "
                f"{mesh_sizes[hemisphere]:,}. Give that one as `parcellation.mesh`."
            )
        meshes[hemisphere] = mesh
    return meshes


def _fsaverage5_files(inflated: bool) -> Pair:
    """Return the meshes that come with nilearn, with which every finer fsaverage begins."""
    from nilearn.datasets import fetch_surf_fsaverage

    paths = fetch_surf_fsaverage("fsaverage5")
    shape = "infl" if inflated else "white"
    return Path(paths[f"{shape}_left"]), Path(paths[f"{shape}_right"])


def with_centres(domain: Domain) -> Domain:
    """Return the domain with the centre of each node, if it has a mesh that is not inflated."""
    coordinates_by_hemisphere = {
        hemisphere: mesh.coordinates
        for hemisphere, mesh in meshes_of(domain).items()
        if mesh.is_anatomical
    }
    if not (coordinates_by_hemisphere and domain.surface):
        return domain
    return replace(domain, coordinates=domain.surface.centroids(coordinates_by_hemisphere))
