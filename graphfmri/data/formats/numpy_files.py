"""NumPy's `.npy` and `.npz` files. Nothing is ever unpickled."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from graphfmri.arrays import Array
from graphfmri.data.file_access import require_readable_size
from graphfmri.data.formats.unread import PartCount, UnreadArray
from graphfmri.errors import InputError

PICKLED = "pickled"
"""The `dtype_kind` of an array of Python objects, whose `O` would be taken for a cell array."""


def list_numpy_arrays(path: Path) -> dict[str, UnreadArray]:
    """Return an archive's arrays by name, or the one array of a `.npy` file under an empty name."""
    with path.open("rb") as file:
        if not file.peek().startswith(b"PK"):  # as every ZIP archive does
            shape, dtype_kind, _ = _header(file)
            return {"": UnreadArray(shape, dtype_kind, partial(_read_file, path))}
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
        PartCount(path).add(len(entries))
        arrays = {}
        for entry in entries:
            with archive.open(entry) as content:
                shape, dtype_kind, _ = _header(content)
            name = entry.filename.removesuffix(".npy")
            arrays[name] = UnreadArray(shape, dtype_kind, partial(_read_entry, path, entry))
    return arrays


def read_npy(path: Path, file: IO[bytes], n_bytes: int) -> Array:
    """Return the array in an open `.npy` file of `n_bytes`, which is `path` or lies within it.

    What its header claims is held against the limits and the length before any memory is taken.
    """
    shape, dtype_kind, bytes_per_value = _header(file)
    if dtype_kind == PICKLED:
        raise pickle_refusal(path)
    require_readable_size(path, shape, bytes_per_value=bytes_per_value)
    if file.tell() + math.prod(shape) * bytes_per_value > n_bytes:
        raise EOFError(f"it ends before its {' x '.join(map(str, shape))} values do")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def pickle_refusal(path: Path) -> InputError:
    """Return the error for a file whose data are Python objects."""
    return InputError(
        f"{path} holds Python objects, which are never loaded because they can run code. Save an "
        "array of plain numbers with numpy.save."
    )


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], str, int]:
    """Return an array's shape, its dtype's letter or `PICKLED`, and the bytes of one value."""
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    dtype_kind = PICKLED if dtype.hasobject else dtype.kind
    return shape, dtype_kind, dtype.itemsize


def _read_file(path: Path) -> Array:
    with path.open("rb") as file:
        return read_npy(path, file, path.stat().st_size)


def _read_entry(path: Path, entry: zipfile.ZipInfo) -> Array:
    with zipfile.ZipFile(path) as archive, archive.open(entry) as file:
        return read_npy(path, file, entry.file_size)
