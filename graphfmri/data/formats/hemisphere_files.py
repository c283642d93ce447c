"""Files of one hemisphere: GIFTI, and FreeSurfer's overlays, annotations and meshes.

A `side` is a position in `SIDES`: 0 for left and 1 for right. Readers take the side that the user
gave the file as, and refuse a header that says otherwise.
"""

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
_GIFTI_STRUCTURES = ("CortexLeft", "CortexRight")
_SIDE_MARK = re.compile(
    r"(?<=hemi-)[LR](?![A-Za-z])|(?<![A-Za-z0-9-])([lr]h|[LR]H?|[lL]eft|[rR]ight)(?![A-Za-z0-9])"
)
_LEFT_TO_RIGHT = {"L": "R", "lh": "rh", "LH": "RH", "left": "right", "Left": "Right"}
_OPPOSITES = _LEFT_TO_RIGHT | {right: left for left, right in _LEFT_TO_RIGHT.items()}


def _side_mark(path: Path) -> re.Match[str] | None:
    """Return the one part of a file's name that says its hemisphere, or None.

    `left` may also be a hand, so the usual marks come first: `hemi-L`, `lh` and one between dots.

    Accepted: `lh` in `lh.right_hand.mgh`. Refused: `left_vs_right.mgh` and `task-left_bold.gii`.
    """

    def is_usual(mark: re.Match[str]) -> bool:
        follows_hemi = mark[1] is None
        return follows_hemi or mark[0] in ("lh", "rh") or f".{mark[0]}." in path.name

    marks = list(_SIDE_MARK.finditer(path.name))
    likeliest = list(filter(is_usual, marks)) or marks
    return likeliest[0] if len(likeliest) == 1 else None


def named_side(path: Path) -> int | None:
    """Return the side that a file's name says, as by `hemi-L`, `lh` or `.L.`, or None."""
    mark = _side_mark(path)
    if mark is None:
        return None
    return 0 if mark[0] in _LEFT_TO_RIGHT else 1


def other_side(path: Path) -> Path | None:
    """Return the path that the other hemisphere's file would have, or None if it names no side."""
    mark = _side_mark(path)
    if mark is None:
        return None
    return path.with_name(path.name[: mark.start()] + _OPPOSITES[mark[0]] + path.name[mark.end() :])


@dataclass(frozen=True, eq=False)
class Overlay:
    """A series or a set of maps on one hemisphere."""

    values: Array
    """(n_vertices, n_volumes)"""
    names: list[str]
    """The volumes' names in a GIFTI file, which may be empty. FreeSurfer's files have none."""
    tr: float | None


def read_overlay(path: Path, side: int) -> Overlay:
    """Return the values of a GIFTI, `.mgh` or `.mgz` file."""
    return _gifti_overlay(path, side) if _is_gifti(path) else _freesurfer_overlay(path)


def _gifti_overlay(path: Path, side: int) -> Overlay:
    with reading(path, "a GIFTI file"):
        values, arrays = _vertex_data(_open_gifti(path, side), path)
        step = float(arrays[0].meta.get("TimeStep") or 1)  # 1 is what writers put for unknown
    names = [array.meta.get("Name") or "" for array in arrays]
    return Overlay(values, names, tr=None if step == 1 else plausible_tr(step))


def _freesurfer_overlay(path: Path) -> Overlay:
    from nibabel import MGHImage

    with reading(path, "a FreeSurfer overlay"):
        image: Any = MGHImage.from_filename(path)
        require_readable_size(path, image.shape, "an overlay")
        if min(image.shape[:3]) > 1:
            raise InputError(f"{path} is a volume, not a surface overlay. Convert it to NIfTI.")
        n_vertices = np.prod(image.shape[:3])  # which may be folded over two axes
        values = np.asarray(image.dataobj).reshape(n_vertices, -1, order="F")
        milliseconds = float(image.header["tr"])
        return Overlay(values, names=[], tr=plausible_tr(milliseconds / 1000))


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
    """The content of a surface atlas's file."""

    values: Array
    """(n_points,) negative where a point has no label."""
    names: dict[int, str]
    """The name of each label in the file's table, whether or not it occurs."""
    atlases: list[str]
    """The names of all the atlases that the file holds. `values` are the first one's."""


def read_labels(path: Path, side: int) -> SurfaceLabels:
    """Return the label of each vertex of one hemisphere."""
    from nibabel.freesurfer import read_annot

    if _is_gifti(path):
        image = _open_gifti(path, side)
        with reading(path, "a GIFTI file of labels"):
            values, arrays = _vertex_data(image, path)
            atlases = [array.meta.get("Name") or "" for array in arrays]
            names = image.labeltable.get_labels_as_dict()
            return SurfaceLabels(values[:, 0], names, atlases)
    if path.suffix.lower() == ".nii":
        return _hemisphere_of(Cifti.open(path), side)
    if path.suffix.lower() != ".annot":
        raise InputError(
            f"{path} is no atlas of a hemisphere. Give a .label.gii, .annot or .dlabel.nii."
        )
    with reading(path, "a FreeSurfer annotation"):
        values, _, encoded_names = read_annot(path)
        names = {label: name.decode() for label, name in enumerate(encoded_names)}
        return SurfaceLabels(values, names, atlases=[""])


def dense_labels(cifti: Cifti) -> SurfaceLabels:
    """Return the label of each point of a `.dlabel.nii`."""
    if not cifti.maps or cifti.maps[0].label_table is None:
        raise InputError(f"{cifti.path} has no table of labels. Give a .dlabel.nii file.")
    values = np.concatenate([chunk[:, 0] for chunk in cifti.chunks()])
    names = {key: entry.label for key, entry in cifti.maps[0].label_table.items()}
    return SurfaceLabels(values, names, cifti.map_names)


def _hemisphere_of(cifti: Cifti, side: int) -> SurfaceLabels:
    """Return a `.dlabel.nii` of one hemisphere on its whole mesh, with -1 for unlisted vertices."""
    labels = dense_labels(cifti)
    points = cifti.points()
    is_of_side = points.within(HEMISPHERES[side])
    is_labelled_elsewhere = ~is_of_side & (labels.values > 0)
    if is_labelled_elsewhere.any() or not is_of_side.any():
        structure = points.structures[points.structure[is_labelled_elsewhere.argmax()]]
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
    """The shape of one hemisphere."""

    coordinates: Array
    """(n_vertices, 3) in millimetres."""
    faces: Array
    """(n_faces, 3) the vertices of each triangle."""
    is_anatomical: bool
    """False where it is inflated or flattened, so that its coordinates are no places."""


def read_mesh(path: Path, side: int) -> Mesh:
    """Return the mesh in a `.surf.gii` or in one of FreeSurfer's surfaces.

    It is anatomical unless its header or name says otherwise: `lh.pial` is, `lh.inflated` is not.
    """
    from nibabel.freesurfer import read_geometry

    with reading(path, "a mesh"):
        if _is_gifti(path):
            image = _open_gifti(path, side)
            coordinates, faces = image.agg_data(("pointset", "triangle"))
            stated_shape = image.get_arrays_from_intent("pointset")[0].meta.get("GeometricType", "")
        else:
            coordinates, faces = read_geometry(path)
            stated_shape = ""
    is_deformed = re.search("infl|spher|flat", f"{stated_shape} {path.name}", re.IGNORECASE)
    return Mesh(coordinates, faces, is_anatomical=not is_deformed)


def overlay_bytes(values: Array, names: list[str], side: int, as_gifti: bool) -> bytes:
    """Return the content of a `.func.gii` or an `.mgz` that holds (n_maps, n_vertices) values."""
    from nibabel import MGHImage, gifti

    if not as_gifti:
        frames = values.T[:, None, None]  # (n_vertices, 1, 1, n_maps)
        image = MGHImage(frames[..., 0] if len(values) == 1 else frames, np.eye(4))
        return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
    arrays = [
        gifti.GiftiDataArray(row, meta={"Name": name})
        for row, name in zip(values, names, strict=True)
    ]
    meta = gifti.GiftiMetaData(AnatomicalStructurePrimary=_GIFTI_STRUCTURES[side])
    return gifti.GiftiImage(meta=meta, darrays=arrays).to_bytes()


def _is_gifti(path: Path) -> bool:
    return path.name.lower().endswith((".gii", ".gii.gz"))


def _open_gifti(path: Path, side: int) -> Any:
    """Return nibabel's image of a GIFTI file, or refuse one whose header is of the other side."""
    from nibabel import GiftiImage

    with reading(path, "a GIFTI file"):
        image = GiftiImage.from_filename(path)
    stated_structures = [
        part.meta.get("AnatomicalStructurePrimary") for part in (image, *image.darrays[:1])
    ]
    if _GIFTI_STRUCTURES[1 - side] in stated_structures:
        raise InputError(
            f"{path} is given as the {SIDES[side]} hemisphere, but by its header it is the "
            f"{SIDES[1 - side]} one. Swap the two, or correct the file."
        )
    return image
