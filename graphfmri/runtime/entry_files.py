"""Named arrays in one file, as the cache keeps them.

A study has several small entries for each scan. `np.load` spends a millisecond on each, in its zip
archive and in parsing a header for every array, which is more than the rest of a cached run. These
files load in a tenth of that:

    4 bytes   the length of the index
    index     JSON: each array's name, dtype, shape and order
    values    each array's bytes, from a multiple of 16
    4 bytes   the CRC-32 of all that
"""

import json
import math
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from isal.isal_zlib import crc32

from graphfmri.arrays import Arrays

_NUMBER_BYTES = 4  # of the index's length, and of the checksum
_ALIGNMENT = 16


def write_entry(file: BinaryIO, arrays: Arrays) -> None:
    """Write arrays of numbers or text for `read_entry`."""
    index = []
    contents: list[bytes | memoryview] = []
    for name, value in arrays.items():
        array = np.asarray(value)
        if array.dtype.hasobject:
            raise TypeError(f"the array '{name}' holds Python objects")
        # The order is kept, since it decides how sums are rounded.
        order: Literal["C", "F"] = "F" if np.isfortran(array) else "C"
        index.append([name, array.dtype.str, array.shape, order])
        contents.append(array.ravel(order).view(np.uint8).data)
    text = json.dumps(index).encode()
    contents.insert(0, len(text).to_bytes(_NUMBER_BYTES) + text)

    checksum = 0
    for content in contents:
        for part in (content, bytes(_padding_after(len(content)))):
            checksum = crc32(part, checksum)
            file.write(part)
    file.write(checksum.to_bytes(_NUMBER_BYTES))


def read_entry(path: Path) -> Arrays | None:
    """Return the arrays in the file, or None if it is damaged."""
    whole = np.fromfile(path, np.uint8)
    body = whole[:-_NUMBER_BYTES]
    if not len(body) or crc32(body.data) != int.from_bytes(whole[-_NUMBER_BYTES:].tobytes()):
        return None
    position = _NUMBER_BYTES + int.from_bytes(body[:_NUMBER_BYTES].tobytes())
    arrays = {}
    for name, dtype, shape, order in json.loads(body[_NUMBER_BYTES:position].tobytes()):
        start = position + _padding_after(position)
        position = start + math.prod(shape) * np.dtype(dtype).itemsize
        values = body[start:position]
        if 2 * len(values) < len(body):
            # A view would keep the whole file in memory: a scan's series, for its list of regions.
            values = values.copy()
        arrays[name] = values.view(dtype).reshape(shape, order=order)
    return arrays


def _padding_after(n_bytes: int) -> int:
    return -n_bytes % _ALIGNMENT
