"""NIfTI files, read one volume at a time.

nibabel reads the header. The values are streamed here, so that a long run never lies in memory.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.averages import holds_data
from graphfmri.data.brain.geometry.label_volumes import on_grid
from graphfmri.data.file_access import reading, require_readable_size
from graphfmri.data.formats.grid import plausible_tr
from graphfmri.errors import InputError
from graphfmri.limits import MAX_ARRAY_PARTS

_PAIR_ENDING = re.compile(r"\.(img|hdr)(\.gz)?$", re.IGNORECASE)
_CIFTI_ENDINGS = ("tseries.nii", "scalar.nii", "conn.nii", "label.nii")
_AFNI_LABELS = re.compile(rb'atr_name="BRICK_LABS"\s*>\s*"([^"]*)"')
_ROUNDING_IN_STEPS = 0.51  # half a step of a scaled integer, with room for the error of floats

# The bits of `xyzt_units` that give the fourth axis's unit, and its codes for units of time.
_TIME_UNIT_MASK = 0x38
_UNKNOWN_UNIT = 0
_UNITS_PER_SECOND = {_UNKNOWN_UNIT: 1, 8: 1, 16: 1e3, 24: 1e6}


@dataclass(frozen=True, eq=False)
class Image:
    """A NIfTI file's header."""

    path: Path
    shape: tuple[int, ...]
    """The number of voxels along each of the three axes of space."""
    affine: Array
    """(4, 4), from voxels to millimetres."""
    n_volumes: int
    """The product of the sizes of all further dimensions."""
    layers: list[str]
    """The names of the parts of a fifth dimension, as in AFNI's results, or else their numbers."""
    tr: float | None
    proxy: Any
    """nibabel's `ArrayProxy`, which knows the values' file, offset, type and scaling."""

    @property
    def is_scaled(self) -> bool:
        """Whether the stored values need the header's slope and intercept."""
        return (self.proxy.slope, self.proxy.inter) != (1, 0)

    @property
    def rounding(self) -> float:
        """How far a value can be off, where it was stored as a scaled integer, and else 0."""
        if self.is_scaled and self.proxy.dtype.kind in "iu":
            return _ROUNDING_IN_STEPS * abs(self.proxy.slope)
        return 0


def is_image(path: Path) -> bool:
    """Return whether it is named as a volume: `bold.nii.gz` or `con.img`, not `a.dtseries.nii`."""
    name = path.name.lower()
    if name.endswith(_CIFTI_ENDINGS):
        return False
    return name.endswith((".nii", ".nii.gz")) or bool(_PAIR_ENDING.search(name))


def image_files(path: Path) -> list[Path]:
    """Return the file, and for a `.img` or `.hdr` those of its other half and `.mat` that exist."""
    match = _PAIR_ENDING.search(path.name)
    if match is None:
        return [path]
    extension, compression = match.groups(default="")
    endings = [f".img{compression}", f".hdr{compression}", ".mat"]
    if extension.isupper():
        endings = [ending.upper() for ending in endings]
    stem = path.name[: match.start()]
    others = (path.with_name(stem + ending) for ending in endings)
    return [path, *(other for other in others if other != path and other.is_file())]


def open_image(path: Path) -> Image:
    """Return a NIfTI or Analyze file's header, or refuse one that is damaged or not oriented."""
    import nibabel

    with reading(path, "a NIfTI image"):
        if _PAIR_ENDING.search(path.name) and len(image_files(path)) == 1 and path.exists():
            raise InputError(
                f"{path} is one half of a .img and .hdr pair. Put the other beside it."
            )
        image: Any = nibabel.load(path)
        if not isinstance(image, nibabel.AnalyzeImage):  # which NIfTI extends
            raise InputError(f"{path} is not a NIfTI volume. Save it as .nii or .nii.gz.")
        _require_possible_size(path, image.dataobj)
        is_nifti = isinstance(image, nibabel.Nifti1Pair)
        _require_orientation(path, image, is_nifti)
        return Image(
            path=path,
            shape=(*image.shape, 1, 1)[:3],  # a slice has only two axes
            affine=image.affine,
            n_volumes=math.prod(image.shape[3:]),
            layers=_layer_names(image.header, n_layers=math.prod(image.shape[4:])),
            tr=_header_tr(image.header) if is_nifti else None,
            proxy=image.dataobj,
        )


def _require_orientation(path: Path, image: Any, is_nifti: bool) -> None:
    """Refuse an image whose affine nibabel could only guess, or that cannot be inverted."""
    if is_nifti:
        is_oriented = image.header["sform_code"] or image.header["qform_code"]
    else:  # Analyze has no place for it, so SPM keeps it in a file of its own
        is_oriented = any(other.suffix.lower() == ".mat" for other in image_files(path))
    if not is_oriented:
        raise InputError(
            f"{path} has no orientation in its header, so left cannot be told from right. "
            "Save it again as NIfTI with its sform or qform, such as that of the image that "
            "it was made from."
        )
    np.linalg.inv(image.affine)  # if it is singular, raise here, where the error names the file


def _require_possible_size(path: Path, proxy: Any) -> None:
    """Refuse a header that claims more than can be read, before anything of that size is made."""
    require_readable_size(path, proxy.shape[:3], "a volume")
    n_volumes = math.prod(proxy.shape[3:])  # they are read one by one, so memory is no limit
    if not 0 < n_volumes <= MAX_ARRAY_PARTS:
        raise InputError(
            f"{path} claims to hold {n_volumes:,} volumes, and the limit is {MAX_ARRAY_PARTS:,}. "
            "If the file is corrupt, copy or download it again."
        )
    data_file = Path(proxy.file_like)
    if data_file.suffix.lower() in (".nii", ".img"):  # not compressed, so its length tells
        volume_bytes = math.prod(proxy.shape[:3]) * proxy.dtype.itemsize
        n_whole_volumes = max(data_file.stat().st_size - proxy.offset, 0) // volume_bytes
        if n_whole_volumes < n_volumes:
            raise EOFError(f"it ends in volume {n_whole_volumes + 1} of {n_volumes}")


def read_volume(path: Path) -> tuple[Array, Image]:
    """Return a 3D image's (x, y, z) values, with 0 for NaN, and its header."""
    image = open_image(path)
    if image.n_volumes != 1:
        raise InputError(f"{path} has {image.n_volumes} volumes. A mask must have one.")
    (values,) = stream_volumes(image)
    return np.nan_to_num(values).reshape(image.shape, order="F"), image


def read_mask(path: Path, shape: tuple[int, ...], affine: Array) -> Array:
    """Return (x, y, z) whether each voxel of another image's grid lies inside the mask."""
    values, mask_image = read_volume(path)
    is_inside = holds_data(np.abs(values))
    return on_grid(is_inside.astype(np.uint8), mask_image.affine, shape, affine) > 0


def stream_volumes(image: Image, voxels: Array | None = None) -> Iterator[Array]:
    """Yield (n_voxels,) the values of each volume in turn.

    `voxels` are positions in the volume flattened in Fortran order, as it is stored. None is all.
    """
    from isal import igzip

    proxy = image.proxy
    data_file = Path(proxy.file_like)  # the `.img`, where `image.path` is a `.hdr`
    is_compressed = data_file.suffix.lower() == ".gz"
    with (
        reading(image.path, "a NIfTI image"),
        igzip.open(data_file) if is_compressed else data_file.open("rb") as file,
    ):
        if proxy.dtype.kind not in "iuf":
            raise ValueError(f"its voxels are of type {proxy.dtype}, not real numbers")
        volume_bytes = math.prod(image.shape) * proxy.dtype.itemsize
        file.read(proxy.offset)
        for volume in range(image.n_volumes):
            content = file.read(volume_bytes)
            if len(content) < volume_bytes:
                raise EOFError(f"it ends in volume {volume + 1} of {image.n_volumes}")
            values = np.frombuffer(content, proxy.dtype)
            if voxels is not None:
                values = values.take(voxels)
            if image.is_scaled:
                values = values * np.float64(proxy.slope) + proxy.inter
                # The background must stay 0, though no stored integer may give exactly that.
                values[np.abs(values) <= image.rounding] = 0
            yield values
        file.read()  # gzip verifies its checksum at the end


def _layer_names(header: Any, n_layers: int) -> list[str]:
    """Return AFNI's names for the parts of a fifth dimension, or else their numbers from 1."""
    extensions = getattr(header, "extensions", ()) if n_layers > 1 else ()
    for extension in extensions:
        content = extension.get_content()
        match = _AFNI_LABELS.search(content) if isinstance(content, bytes) else None
        names = match[1].decode(errors="replace").split("~") if match else []
        if len(names) >= n_layers:
            return names[:n_layers]
    return [str(number + 1) for number in range(n_layers)]


def _header_tr(header: Any) -> float | None:
    """Return the seconds between volumes, or None if the header states no plausible time."""
    step = float(str(header["pixdim"][4]))  # by way of text, so that a float32's 0.72 stays 0.72
    unit = int(header["xyzt_units"]) & _TIME_UNIT_MASK
    if unit == _UNKNOWN_UNIT and step == 1:  # what writers put when they do not know
        return None
    if unit not in _UNITS_PER_SECOND:  # such as hertz
        return None
    return plausible_tr(step / _UNITS_PER_SECOND[unit])
