"""Files of one hemisphere: GIFTI, and FreeSurfer's overlays, annotations and meshes."""

import gzip
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES, spoken
from graphfmri.data.file_access import reading, require_readable_size
from graphfmri.data.formats.cifti import Cifti
from graphfmri.data.formats.grid import plausible_tr
from graphfmri.errors import InputError

SIDES = ("left", "right")
_STRUCTURES = ("CortexLeft", "CortexRight")
_MARK = re.compile(
    r"(?<=hemi-)[LR](?![A-Za-z])|(?<![A-Za-z0-9-])([lr]h|[LR]H?|[lL]eft|[rR]ight)(?![A-Za-z0-9])"
)
_PAIRS = {"L": "R", "lh": "rh", "LH": "RH", "left": "right", "Left": "Right"}
_OPPOSITES = _PAIRS | {right: left for left, right in _PAIRS.items()}


def _mark(path: Path) -> re.Match[str] | None:
    """`left` may also be a hand, so the usual marks come first."""
    marks = list(_MARK.finditer(path.name))
    usual = [m for m in marks if m[1] in (None, "lh", "rh") or f".{m[0]}." in path.name] or marks
    return usual[0] if len(usual) == 1 else None


def named_side(path: Path) -> int | None:
    """0 for left and 1 for right, where its name has `hemi-L`, `lh` or `.L.`."""
    return int(mark[0] not in _PAIRS) if (mark := _mark(path)) else None


def other_side(path: Path) -> Path | None:
    """The name that the other hemisphere's file would have."""
    if not (mark := _mark(path)):
        return None
    return path.with_name(path.name[: mark.start()] + _OPPOSITES[mark[0]] + path.name[mark.end() :])


@dataclass(frozen=True, eq=False)
class Overlay:
    values: Array
    """(n_vertices, n_volumes)"""
    names: list[str]
    tr: float | None


def read_overlay(path: Path, side: int) -> Overlay:
    from nibabel import MGHImage

    if _is_gifti(path):
        with reading(path, "a GIFTI file"):
            values, arrays = _vertex_data(_gifti(path, side), path)
            step = float(arrays[0].meta.get("TimeStep") or 1)  # 1 is what writers put for unknown
        names = [array.meta.get("Name") or "" for array in arrays]
        return Overlay(values, names, None if step == 1 else plausible_tr(step))
    with reading(path, "a FreeSurfer overlay"):
        image: Any = MGHImage.from_filename(path)
        require_readable_size(path, image.shape, "an overlay")
        if min(image.shape[:3]) > 1:
            raise InputError(f"{path} is a volume, not a surface overlay. Convert it to NIfTI.")
        values = np.asarray(image.dataobj).reshape(np.prod(image.shape[:3]), -1, order="F")
        return Overlay(values, [], plausible_tr(float(image.header["tr"]) / 1000))


def _vertex_data(image: Any, path: Path) -> tuple[Array, list[Any]]:
    """Return a GIFTI file's (n_vertices, n_columns) values, and the arrays that hold them.

    AFNI and SUMA add an array that says which vertex each row is, and some files carry their mesh.
    """
    indices = image.get_arrays_from_intent("node index")
    mesh = [*image.get_arrays_from_intent("pointset"), *image.get_arrays_from_intent("triangle")]
    arrays = [array for array in image.darrays if array not in (*indices, *mesh)]
    if not arrays:
        raise InputError(f"{path} holds no values at its vertices. Name the file of data here.")
    values = np.column_stack([array.data for array in arrays])
    if not indices:
        return values, arrays
    vertices = indices[0].data.ravel()
    if not np.array_equal(np.sort(vertices), np.arange(len(values))):
        raise InputError(
            f"{path} lists only some of its mesh's vertices, and does not say how many that has. "
            "Save it with all of them, as AFNI's `ConvertDset -pad_to_node` does."
        )
    return values[np.argsort(vertices)], arrays


@dataclass(frozen=True, eq=False)
class SurfaceLabels:
    values: Array
    """(n_points,) negative where a point has no label."""
    names: dict[int, str]
    atlases: list[str]
    """The names of all the atlases that the file holds. `values` are the first one's."""


def read_labels(path: Path, side: int) -> SurfaceLabels:
    """Return the label of each vertex of one hemisphere."""
    from nibabel.freesurfer import read_annot

    if _is_gifti(path):
        image = _gifti(path, side)
        with reading(path, "a GIFTI file of labels"):
            values, arrays = _vertex_data(image, path)
            atlases = [array.meta.get("Name") or "" for array in arrays]
            return SurfaceLabels(values[:, 0], image.labeltable.get_labels_as_dict(), atlases)
    if path.suffix.lower() == ".nii":
        return _hemisphere_of(Cifti.open(path), side)
    if path.suffix.lower() != ".annot":
        raise InputError(
            f"{path} is no atlas of a hemisphere. Give a .label.gii, .annot or .dlabel.nii."
        )
    with reading(path, "a FreeSurfer annotation"):
        values, _, names = read_annot(path)
        return SurfaceLabels(values, dict(enumerate(name.decode() for name in names)), [""])


def dense_labels(cifti: Cifti) -> SurfaceLabels:
    """Return the label of each point of a `.dlabel.nii`."""
    if not cifti.maps or cifti.maps[0].label_table is None:
        raise InputError(f"{cifti.path} has no table of labels. Give a .dlabel.nii file.")
    values = np.concatenate([block[:, 0] for block in cifti.blocks()])
    names = {key: entry.label for key, entry in cifti.maps[0].label_table.items()}
    return SurfaceLabels(values, names, cifti.map_names)


def _hemisphere_of(cifti: Cifti, side: int) -> SurfaceLabels:
    """Return a `.dlabel.nii` of one hemisphere on its whole mesh."""
    labels = dense_labels(cifti)
    points = cifti.points()
    is_of_side = points.within(HEMISPHERES[side])
    elsewhere = ~is_of_side & (labels.values > 0)
    if elsewhere.any() or not is_of_side.any():
        structure = points.structures[points.structure[elsewhere.argmax()]]
        raise InputError(
            f"{cifti.path} is given as the {SIDES[side]} hemisphere, but labels the "
            f"{spoken(structure)}. Correct the two paths, or give one file with all regions as "
            "`parcellation.atlas`."
        )
    values = np.full(points.meshes[HEMISPHERES[side]], -1.0)
    values[points.number[is_of_side]] = labels.values[is_of_side]
    return replace(labels, values=values)


@dataclass(frozen=True, eq=False)
class Mesh:
    coordinates: Array
    faces: Array
    is_anatomical: bool
    """False where it is inflated or flattened, so that its coordinates are no places."""


def read_mesh(path: Path, side: int) -> Mesh:
    from nibabel.freesurfer import read_geometry

    with reading(path, "a mesh"):
        if _is_gifti(path):
            image = _gifti(path, side)
            coordinates, faces = image.agg_data(("pointset", "triangle"))
            kind = image.get_arrays_from_intent("pointset")[0].meta.get("GeometricType", "")
        else:
            (coordinates, faces), kind = read_geometry(path), ""
    deformed = re.search("infl|spher|flat", f"{kind} {path.name}", re.IGNORECASE)
    return Mesh(coordinates, faces, not deformed)


def overlay_bytes(values: Array, names: list[str], side: int, as_gifti: bool) -> bytes:
    """A `.func.gii` or an `.mgz` of (n_maps, n_vertices)."""
    from nibabel import MGHImage, gifti

    if not as_gifti:
        frames = values.T[:, None, None]
        image = MGHImage(frames[..., 0] if len(values) == 1 else frames, np.eye(4))
        return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
    arrays = [
        gifti.GiftiDataArray(row, meta={"Name": name})
        for row, name in zip(values, names, strict=True)
    ]
    meta = gifti.GiftiMetaData(AnatomicalStructurePrimary=_STRUCTURES[side])
    return gifti.GiftiImage(meta=meta, darrays=arrays).to_bytes()


def _is_gifti(path: Path) -> bool:
    return path.name.lower().endswith((".gii", ".gii.gz"))


def _gifti(path: Path, side: int) -> Any:
    from nibabel import GiftiImage

    with reading(path, "a GIFTI file"):
        image = GiftiImage.from_filename(path)
    stated = [part.meta.get("AnatomicalStructurePrimary") for part in (image, *image.darrays[:1])]
    if _STRUCTURES[1 - side] in stated:
        raise InputError(
            f"{path} is given as the {SIDES[side]} hemisphere, but by its header it is the "
            f"{SIDES[1 - side]} one. Swap the two, or correct the file."
        )
    return image
