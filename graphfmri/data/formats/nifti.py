"""NIfTI files, read one volume at a time."""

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

_PAIR = re.compile(r"\.(img|hdr)(\.gz)?$", re.IGNORECASE)
_AFNI_LABELS = re.compile(rb'atr_name="BRICK_LABS"\s*>\s*"([^"]*)"')


@dataclass(frozen=True, eq=False)
class Image:
    """A NIfTI file's header."""

    path: Path
    shape: tuple[int, ...]
    affine: Array
    n_volumes: int
    """Along all further dimensions."""
    layers: list[str]
    """The names of the parts of a fifth dimension, or else their numbers."""
    tr: float | None
    proxy: Any

    @property
    def rounding(self) -> float:
        """How far a value can be off, where it was stored as a scaled integer."""
        scaled = (self.proxy.slope, self.proxy.inter) != (1, 0) and self.proxy.dtype.kind in "iu"
        return 0.51 * abs(self.proxy.slope) if scaled else 0


def is_image(path: Path) -> bool:
    name = path.name.lower()
    is_cifti = name.endswith(("tseries.nii", "scalar.nii", "conn.nii", "label.nii"))
    return bool(name.endswith((".nii", ".nii.gz")) or _PAIR.search(name)) and not is_cifti


def image_files(path: Path) -> list[Path]:
    """The file, with the other halves of a `.img` and `.hdr` pair."""
    if not (match := _PAIR.search(path.name)):
        return [path]
    endings = [f".img{match[2] or ''}", f".hdr{match[2] or ''}", ".mat"]
    cased = (ending.upper() if match[1].isupper() else ending for ending in endings)
    others = (path.with_name(path.name[: match.start()] + ending) for ending in cased)
    return [path, *(other for other in others if other != path and other.is_file())]


def open_image(path: Path) -> Image:
    import nibabel

    with reading(path, "a NIfTI image"):
        if _PAIR.search(path.name) and len(image_files(path)) == 1 and path.exists():
            raise InputError(
                f"{path} is one half of a .img and .hdr pair. Put the other beside it."
            )
        image: Any = nibabel.load(path)
        if not isinstance(image, nibabel.AnalyzeImage):  # which NIfTI extends
            raise InputError(f"{path} is not a NIfTI volume. Save it as .nii or .nii.gz.")
        _require_possible_size(path, image.dataobj)
        header, is_nifti = image.header, isinstance(image, nibabel.Nifti1Pair)
        if is_nifti:
            oriented = header["sform_code"] or header["qform_code"]
        else:
            oriented = any(other.suffix.lower() == ".mat" for other in image_files(path))
        if not oriented:
            raise InputError(
                f"{path} has no orientation in its header, so left cannot be told from right. "
                "Save it again as NIfTI with its sform or qform, such as that of the image that "
                "it was made from."
            )
        np.linalg.inv(image.affine)
        return Image(
            path,
            (*image.shape, 1, 1)[:3],
            image.affine,
            math.prod(image.shape[3:]),
            _layers(header, math.prod(image.shape[4:])),
            _header_tr(header) if is_nifti else None,
            image.dataobj,
        )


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
    if data_file.suffix.lower() in (".nii", ".img"):
        volume_bytes = math.prod(proxy.shape[:3]) * proxy.dtype.itemsize
        n_whole = max(data_file.stat().st_size - proxy.offset, 0) // volume_bytes
        if n_whole < n_volumes:
            raise EOFError(f"it ends in volume {n_whole + 1} of {n_volumes}")


def read_volume(path: Path) -> tuple[Array, Image]:
    """A 3D image's values, with 0 for NaN, and its header."""
    image = open_image(path)
    if image.n_volumes != 1:
        raise InputError(
            f"{path} has {image.n_volumes} volumes. A mask or label image must have one; "
            "for a probabilistic atlas, use its maximum-probability version."
        )
    (values,) = stream_volumes(image)
    return np.nan_to_num(values).reshape(image.shape, order="F"), image


def read_mask(path: Path, shape: tuple[int, ...], affine: Array) -> Array:
    """True inside the mask, on another image's grid."""
    values, own = read_volume(path)
    return on_grid(holds_data(np.abs(values)).astype(np.uint8), own.affine, shape, affine) > 0


def stream_volumes(image: Image, voxels: Array | None = None) -> Iterator[Array]:
    """Each volume's values at these positions in Fortran order, or at all."""
    from isal import igzip

    proxy, path = image.proxy, Path(image.proxy.file_like)
    with (
        reading(image.path, "a NIfTI image"),
        igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file,
    ):
        if proxy.dtype.kind not in "iuf":
            raise ValueError(f"its voxels are of type {proxy.dtype}, not real numbers")
        size = math.prod(image.shape) * proxy.dtype.itemsize
        file.read(proxy.offset)
        for volume in range(image.n_volumes):
            data = file.read(size)
            if len(data) < size:
                raise EOFError(f"it ends in volume {volume + 1} of {image.n_volumes}")
            values = np.frombuffer(data, proxy.dtype)
            values = values if voxels is None else values.take(voxels)
            if (proxy.slope, proxy.inter) != (1, 0):
                values = values * np.float64(proxy.slope) + proxy.inter
                values[np.abs(values) <= image.rounding] = 0  # no stored integer may be exactly 0
            yield values
        file.read()  # gzip verifies its checksum at the end


def _layers(header: Any, count: int) -> list[str]:
    for extension in getattr(header, "extensions", ()) if count > 1 else ():
        content = extension.get_content()
        found = _AFNI_LABELS.search(content) if isinstance(content, bytes) else None
        if found and len(names := found[1].decode(errors="replace").split("~")) >= count:
            return names[:count]
    return [str(number + 1) for number in range(count)]


def _header_tr(header: Any) -> float | None:
    step, code = float(str(header["pixdim"][4])), int(header["xyzt_units"]) & 0x38
    if code == 0 and step == 1:  # what writers put when they do not know
        return None
    per_second = {0: 1, 8: 1, 16: 1e3, 24: 1e6}.get(code)  # the other codes are not of time
    return plausible_tr(step / per_second) if per_second else None
