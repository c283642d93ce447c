"""Atlases on the surface, and the meshes that place and draw them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.cifti import Cifti
from graphfmri.io.hemispheres import SIDES, Mesh, named_side, read_labels, read_mesh
from graphfmri.signals.surfaces import FSAVERAGE, HEMISPHERES, Points, Surface
from graphfmri.study.domain import Domain, mesh_family
from graphfmri.study.regions import renamed_labels

_NO_REGION = re.compile(r"medial.?wall|\?\?\?|background|unknown$|corpus.?callosum$", re.IGNORECASE)
_FSAVERAGE5 = 10242

Pair = tuple[Path, Path]


def is_surface_atlas(path: Path) -> bool:
    return path.name.lower().endswith((".dlabel.nii", ".label.gii", ".annot"))


def surface_atlas(files: Path | Pair, renamed: dict[int, str], mesh: Pair | None) -> Domain:
    """`renamed` comes from the user's table of names."""
    first = files if isinstance(files, Path) else files[0]
    points, labels, names, remarks = _dense(files) if isinstance(files, Path) else _halves(files)
    names = renamed_labels(names, renamed)
    present = np.unique(labels[labels >= 0]).tolist()
    names = {label: names.get(label) or str(label) for label in present}
    is_background = {label: _is_background(label, names[label]) for label in present}
    values = np.array([label for label in present if not is_background[label]], int)
    if walls := [names[label] for label in present if label and is_background[label]]:
        remarks.append(
            f"Labels of the atlas that are no regions: {', '.join(dict.fromkeys(walls))}."
        )
    nodes = np.where(np.isin(labels, values), np.searchsorted(values, labels) + 1, 0)
    is_freesurfer = first.suffix.lower() == ".annot"
    kind = "cifti" if isinstance(files, Path) else "mgh" if is_freesurfer else "gifti"
    space = mesh_family(first.name)
    if is_freesurfer and not space and set(points.meshes.values()) <= set(FSAVERAGE):
        space = "fsaverage"
    return Domain(
        [names[value] for value in values.tolist()],
        labels=values,
        surface=Surface(points, nodes.astype(np.int32), len(values), kind),
        mesh=mesh,
        space=space,
        remarks=tuple(remarks),
    )


def _is_background(label: int, name: str) -> bool:
    return label == 0 or bool(_NO_REGION.search(name))


def _dense(path: Path) -> tuple[Points, Array, dict[int, str], list[str]]:
    """A label in both hemispheres is one region, as in Workbench."""
    cifti = Cifti.open(path)
    if not cifti.maps or cifti.maps[0].label_table is None:
        raise InputError(f"{path} has no table of labels. Give a .dlabel.nii file.")
    first, *others = cifti.maps
    labels = _whole(np.concatenate([block[:, 0] for block in cifti.blocks()]), path)
    remark = f"{path.name} holds {len(cifti.maps)} atlases. The first is used: {first.map_name}."
    names = {key: entry.label for key, entry in first.label_table.items()}
    return cifti.points(), labels, names, [remark] if others else []


def _halves(files: Pair) -> tuple[Points, Array, dict[int, str], list[str]]:
    """Where both use the same labels, the right one's are counted on from the left one's."""
    _require_sides(files)
    halves = [read_labels(path, side) for side, path in enumerate(files)]
    labels = [_whole(own, path) for (own, _), path in zip(halves, files, strict=True)]
    names = [
        {key: known.get(key) or str(key) for key in np.unique(own[own > 0]).tolist()}
        for own, (_, known) in zip(labels, halves, strict=True)
    ]
    regions = [{k: v for k, v in own.items() if not _is_background(k, v)} for own in names]
    if set(regions[0].values()) & set(regions[1].values()):
        names = [
            {k: f"{s}_{v}" for k, v in own.items()} for s, own in zip("LR", names, strict=True)
        ]
    offset = max(names[0], default=0) if regions[0].keys() & regions[1].keys() else 0
    both = np.concatenate([labels[0], np.where(labels[1] > 0, labels[1] + offset, 0)])
    joined = names[0] | {key + offset: name for key, name in names[1].items()}
    return Points.of_hemispheres(*map(len, labels)), both, joined, []


def _whole(labels: Array, path: Path) -> Array:
    if (labels != np.rint(labels)).any():
        raise InputError(f"{path} holds values that are not whole numbers, so it is no atlas.")
    return np.maximum(labels, 0).astype(np.int64)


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
