"""NIfTI files, read one volume at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.files import reading
from graphfmri.limits import MAX_TR
from graphfmri.signals.labels import on_grid


@dataclass(frozen=True, eq=False)
class Image:
    """A NIfTI file's header."""

    path: Path
    shape: tuple[int, ...]
    affine: Array
    n_volumes: int
    tr: float | None
    proxy: Any


def is_image(path: Path) -> bool:
    name = path.name.lower()
    is_cifti = name.endswith(("tseries.nii", "scalar.nii", "conn.nii", "label.nii"))
    return name.endswith((".nii", ".nii.gz")) and not is_cifti


def open_image(path: Path) -> Image:
    import nibabel

    with reading(path, "a NIfTI image"):
        image: Any = nibabel.load(path)
        if not isinstance(image, nibabel.Nifti1Image):
            raise InputError(f"{path} is not a NIfTI volume. Save it as .nii or .nii.gz.")
        shape = (*image.shape, 1, 1)[:3]
        np.linalg.inv(image.affine)
        n_volumes = math.prod(image.shape[3:])
        return Image(path, shape, image.affine, n_volumes, _header_tr(image.header), image.dataobj)


def read_volume(path: Path) -> tuple[Array, Array]:
    """A 3D image's values, with 0 for NaN, and its affine."""
    image = open_image(path)
    if image.n_volumes != 1:
        raise InputError(
            f"{path} has {image.n_volumes} volumes. A mask or label image must have one; "
            "for a probabilistic atlas, use its maximum-probability version."
        )
    (values,) = stream_volumes(image, np.arange(math.prod(image.shape)))
    return np.nan_to_num(values).reshape(image.shape, order="F"), image.affine


def read_mask(path: Path, shape: tuple[int, ...], affine: Array) -> Array:
    """True inside the mask, on another image's grid."""
    values, own = read_volume(path)
    return on_grid((values != 0).astype(np.uint8), own, shape, affine) > 0


def stream_volumes(image: Image, voxels: Array) -> Iterator[Array]:
    from isal import igzip

    proxy = image.proxy
    compressed = image.path.suffix.lower() == ".gz"
    with (
        reading(image.path, "a NIfTI image"),
        igzip.open(image.path) if compressed else image.path.open("rb") as file,
    ):
        if proxy.dtype.kind not in "iuf":
            raise ValueError(f"its voxels are of type {proxy.dtype}, not real numbers")
        size = math.prod(image.shape) * proxy.dtype.itemsize
        file.read(proxy.offset)
        for volume in range(image.n_volumes):
            data = file.read(size)
            if len(data) < size:
                raise EOFError(f"it ends in volume {volume + 1} of {image.n_volumes}")
            values = np.frombuffer(data, proxy.dtype).take(voxels)
            scaled = (proxy.slope, proxy.inter) != (1, 0)
            yield values * np.float64(proxy.slope) + proxy.inter if scaled else values
        file.read()  # gzip verifies its checksum at the end


def _header_tr(header: Any) -> float | None:
    step, unit = float(str(header["pixdim"][4])), header.get_xyzt_units()[1]
    if not step > 0 or (unit == "unknown" and step == 1):  # what writers put when they do not know
        return None
    seconds = step / {"msec": 1e3, "usec": 1e6}.get(unit, 1)
    return seconds / 1e3 if seconds > MAX_TR else seconds
