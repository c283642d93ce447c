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
"""The `kind` of an array of Python objects."""


def list_numpy_arrays(path: Path) -> dict[str, UnreadArray]:
    """The arrays of an archive by name, or the one array of a `.npy` file under an empty name."""
    with path.open("rb") as file:
        if not file.peek().startswith(b"PK"):  # as every ZIP archive does
            shape, kind, _ = _header(file)
            return {"": UnreadArray(shape, kind, partial(_read_file, path))}
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        PartCount(path).add(len(members))
        arrays = {}
        for member in members:
            with archive.open(member) as content:
                shape, kind, _ = _header(content)
            name = member.filename.removesuffix(".npy")
            arrays[name] = UnreadArray(shape, kind, partial(_read_member, path, member))
    return arrays


def read_npy(path: Path, file: IO[bytes], n_bytes: int) -> Array:
    """The array in an open `.npy` file of this length, which is `path` or lies within it.

    What its header claims is held against the limits and the length before any memory is taken.
    """
    shape, kind, bytes_per_value = _header(file)
    if kind == PICKLED:
        raise pickle_refusal(path)
    require_readable_size(path, shape, bytes_per_value=bytes_per_value)
    if file.tell() + math.prod(shape) * bytes_per_value > n_bytes:
        raise EOFError(f"it ends before its {' x '.join(map(str, shape))} values do")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def pickle_refusal(path: Path) -> InputError:
    """The error for a file whose data are Python objects."""
    return InputError(
        f"{path} holds Python objects, which are never loaded because they can run code. Save an "
        "array of plain numbers with numpy.save."
    )


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], str, int]:
    """An array's shape, its kind, and the bytes of one value."""
    is_short = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return shape, PICKLED if dtype.hasobject else dtype.kind, dtype.itemsize


def _read_file(path: Path) -> Array:
    with path.open("rb") as file:
        return read_npy(path, file, path.stat().st_size)


def _read_member(path: Path, member: zipfile.ZipInfo) -> Array:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return read_npy(path, file, member.file_size)
