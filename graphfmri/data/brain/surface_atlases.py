"""Atlases on the surface, and the meshes that place and draw them."""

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
_UNNAMED_ZERO = re.compile(r"([lr]h?[\W_])?(label|unnamed)?[\W_]*0+", re.IGNORECASE)
_NO_LABEL = -1
_FSAVERAGE5 = 10242

Pair = tuple[Path, Path]


def is_surface_atlas(path: Path) -> bool:
    return path.name.lower().endswith((".dlabel.nii", ".label.gii", ".annot"))


@dataclass(frozen=True, eq=False)
class _Labelled:
    """An atlas's files as they label their points."""

    labels: Array
    """(n_points,) `_NO_LABEL` where a point has none."""
    names: dict[int, str]
    """Of the labels that occur."""
    remarks: list[str]

    @property
    def regions(self) -> dict[int, str]:
        return {label: name for label, name in self.names.items() if not _NO_REGION.search(name)}


def surface_atlas(files: Path | Pair, renamed: dict[int, str], mesh: Pair | None) -> Domain:
    """Return the atlas under its own names, with the left regions before the right ones.

    `renamed` are the names in the user's table, which can make a wall a region, or the reverse.
    """
    first = files if isinstance(files, Path) else files[0]
    points, atlas = _dense(files) if isinstance(files, Path) else _halves(files)
    final_names = {label: renamed.get(label, name) for label, name in atlas.names.items()}
    by_label = sorted(replace(atlas, names=final_names).regions)
    regions = _left_before_right(by_label, atlas.labels, points)

    remarks = list(atlas.remarks)
    if walls := [name for label, name in final_names.items() if label not in regions]:
        remarks.append(
            f"Labels of the atlas that are no regions: {', '.join(dict.fromkeys(walls))}."
        )
    if regions != by_label:
        remarks.append(
            "The atlas does not number its left regions first, but here they come first. A graph "
            "or file without names must have that order."
        )
    node_of_label = {label: node for node, label in enumerate(regions, 1)}
    nodes = np.array([node_of_label.get(label, 0) for label in atlas.labels.tolist()], np.int32)

    is_freesurfer = first.suffix.lower() == ".annot"
    kind = "cifti" if first.suffix.lower() == ".nii" else "mgh" if is_freesurfer else "gifti"
    space = mesh_family(first.name)
    if is_freesurfer and not space and set(points.meshes.values()) <= set(FSAVERAGE):
        space = "fsaverage"
    return Domain(
        [atlas.names[label] for label in regions],
        labels=np.array(regions, int),
        surface=Surface(points, nodes, len(regions), kind),
        mesh=mesh,
        space=space,
        remarks=tuple(remarks),
        # Workbench saves the parcels of a .dlabel.nii in the order of their labels.
        has_two_orders=isinstance(files, Path) and regions != by_label,
    )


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


def _dense(path: Path) -> tuple[Points, _Labelled]:
    """Return a .dlabel.nii's labels. One in both hemispheres is one region, as in Workbench."""
    cifti = Cifti.open(path)
    labelled = _labelled(dense_labels(cifti), path)
    return cifti.points(), labelled


def _halves(files: Pair) -> tuple[Points, _Labelled]:
    """Return both files' labels. Where they use the same, the right ones count on from the left."""
    _require_sides(files)
    left, right = (_labelled(read_labels(path, side), path) for side, path in enumerate(files))
    points = Points.of_hemispheres(len(left.labels), len(right.labels))
    if set(left.regions.values()) & set(right.regions.values()):
        left = replace(left, names={label: f"L_{name}" for label, name in left.names.items()})
        right = replace(right, names={label: f"R_{name}" for label, name in right.names.items()})
    if left.regions.keys() & right.regions.keys():
        offset = max(left.names) + (1 if 0 in right.names else 0)
        labels = np.where(right.labels == _NO_LABEL, _NO_LABEL, right.labels + offset)
        names = {label + offset: name for label, name in right.names.items()}
        right = _Labelled(labels, names, right.remarks)
    # One side's wall may bear the label of a region of the other side, and is no part of that.
    labels = np.concatenate(
        [
            np.where(np.isin(half.labels, list(other.regions)), _NO_LABEL, half.labels)
            for half, other in ((left, right), (right, left))
        ]
    )
    names = left.names | right.names | left.regions
    return points, _Labelled(labels, names, [*left.remarks, *right.remarks])


def _labelled(file: SurfaceLabels, path: Path) -> _Labelled:
    """Return a file's labels. 0 is the background, unless its name is a region's, such as `V1`."""
    if (file.values != np.rint(file.values)).any():
        raise InputError(f"{path} holds values that are not whole numbers, so it is no atlas.")
    labels = np.maximum(file.values.astype(np.int64), _NO_LABEL)
    remarks = []
    if len(file.atlases) > 1:
        which = f": {file.atlases[0]}" if file.atlases[0] else ""
        remarks.append(f"{path.name} holds {len(file.atlases)} atlases. The first is used{which}.")
    zero = file.names.get(0) or ""
    if is_background(zero) or _NO_REGION.search(zero) or _UNNAMED_ZERO.fullmatch(zero):
        labels[labels == 0] = _NO_LABEL
    elif (labels == 0).any():
        remarks.append(
            f"The label 0 of {path.name} is named '{zero}', so it is a region. If it is the "
            "background, leave it out with `dataset.drop_regions`."
        )
    present = np.unique(labels[labels != _NO_LABEL]).tolist()
    names = {label: file.names.get(label) or str(label) for label in present}
    return _Labelled(labels, names, remarks)


def _require_sides(files: Pair) -> None:
    if files[0] == files[1]:
        raise InputError(f"{files[0]} is given as both hemispheres. Name each one's own file.")
    for side, path in enumerate(files):
        if named_side(path) == 1 - side:
            raise InputError(
                f"{path} is given as `{SIDES[side]}`, but is the {SIDES[1 - side]} hemisphere. "
                "Correct the two paths."
            )


def meshes_of(domain: Domain, inflated: bool = False) -> dict[str, Mesh]:
    """The user's, or fsaverage5, which nilearn brings and every finer fsaverage begins with."""
    sizes = domain.surface.points.meshes if domain.surface else {}
    files = domain.mesh
    if files:
        _require_sides(files)
    elif domain.space == "fsaverage" and min(sizes.values(), default=0) >= _FSAVERAGE5:
        from nilearn.datasets import fetch_surf_fsaverage

        found, kind = fetch_surf_fsaverage("fsaverage5"), "infl" if inflated else "white"
        files = Path(found[f"{kind}_left"]), Path(found[f"{kind}_right"])
    meshes = {}
    for side, path in enumerate(files or ()):
        if (name := HEMISPHERES[side]) in sizes:
            meshes[name] = mesh = read_mesh(path, side)
            count = len(mesh.coordinates)
            if count != sizes[name] and not (domain.space == "fsaverage" and count in FSAVERAGE):
                raise InputError(
                    f"{path} has {count:,} vertices, but the atlas is on a mesh of "
                    f"{sizes[name]:,}. Give that one as `parcellation.mesh`."
                )
    return meshes


def placed(domain: Domain) -> Domain:
    """With the centre of each node, where a mesh tells."""
    meshes = {n: mesh.coordinates for n, mesh in meshes_of(domain).items() if mesh.is_anatomical}
    if not (meshes and domain.surface):
        return domain
    return replace(domain, coordinates=domain.surface.centroids(meshes))
