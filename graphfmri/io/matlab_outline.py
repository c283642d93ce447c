"""The names and shapes in a MATLAB v5 file, from its tags alone.

SciPy's reader allocates whatever a file claims, and recurses in C as deep as it goes. So the file
is walked here first. The layout is that of MathWorks' "MAT-File Format": each element is a tag
with its type and length, and an array is an element whose first three are its flags, its shape
and its name.
"""

import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from graphfmri.io.unread import PartCount

_HEADER_BYTES = 128
_TAG_BYTES = 8
_CHUNK_BYTES = 1 << 16
_LONGEST_DESCRIPTION = 4096  # bytes of an array's flags, shape or name

_ARRAY = 14
_COMPRESSED = 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}

_CONTAINER_CLASSES = {1, 2, 3}  # cell arrays, structs and objects
_NUMERIC_CLASSES = range(5, 16)  # sparse, and then double to uint64
_OPAQUE_CLASS = 17  # such as `table` and `string`, which have no shape
_COMPLEX_FLAG = 0x800


@dataclass(frozen=True)
class Outline:
    """One variable of the file."""

    name: str
    shape: tuple[int, ...]
    is_numeric: bool
    is_complex: bool
    n_values: int
    """How many SciPy would allocate to read it. A sparse array takes none until it is used."""


def outline_variables(path: Path) -> list[Outline]:
    """The file's variables, once their depth and their number of cells have passed the limits."""
    outlines = []
    parts = PartCount(path)
    n_bytes_in_file = path.stat().st_size
    with path.open("rb") as file:
        byte_order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        while file.tell() < n_bytes_in_file:
            element_type, n_bytes = struct.unpack(f"{byte_order}II", file.read(_TAG_BYTES))
            end = file.tell() + n_bytes
            if end > n_bytes_in_file:
                raise EOFError("it ends within a variable")
            stream = _Elements(file, byte_order, is_compressed=element_type == _COMPRESSED)
            if element_type == _COMPRESSED:
                element_type, n_bytes = stream.unpack("II")
            if element_type != _ARRAY:
                raise ValueError("it holds something other than variables")
            outlines.append(_outline(stream, n_bytes, parts, depth=0))
            file.seek(end)
    return outlines


def _outline(stream: "_Elements", n_bytes: int, parts: PartCount, depth: int) -> Outline:
    """The outline of the array that the stream is at, which lies within `depth` others."""
    end = stream.position + n_bytes
    flags = stream.next_integers()[0]
    array_class = flags & 0xFF
    shape = () if array_class == _OPAQUE_CLASS else stream.next_integers()
    name = stream.next_content().decode("latin-1")
    is_numeric = array_class in _NUMERIC_CLASSES
    if min(shape, default=0) < 0:
        raise ValueError("an array has a negative size")
    n_values = 0 if array_class == _NUMERIC_CLASSES[0] else math.prod(shape)
    if array_class in _CONTAINER_CLASSES:
        parts.add(n_values)

    n_children = 0
    while stream.position < end:
        element_type, n_bytes, padding = stream.next_tag()
        if is_numeric and depth == 0:  # no more is needed, and skipping would decompress it
            break
        if element_type != _ARRAY:
            stream.skip(n_bytes + padding)
        elif n_bytes:
            n_children += 1
            is_counted = n_children <= math.prod(shape)  # a struct has more: one for each field
            parts.add(0 if is_counted else 1, depth)
            n_values += _outline(stream, n_bytes, parts, depth + 1).n_values
    return Outline(name, shape, is_numeric, bool(flags & _COMPLEX_FLAG), n_values)


class _Elements:
    """Reads forwards through the elements of one variable, and decompresses as far as it goes."""

    def __init__(self, file: BinaryIO, byte_order: str, is_compressed: bool) -> None:
        self.file = file
        self.byte_order = byte_order
        self.decompressor = zlib.decompressobj() if is_compressed else None
        self.position = 0

    def next_tag(self) -> tuple[int, int, int]:
        """An element's type, its length, and the length of the padding after it."""
        (first,) = self.unpack("I")
        if n_bytes := first >> 16:  # a small element has its length and its data in the tag
            element_type = first & 0xFFFF
            padding = 4 - n_bytes
        else:
            element_type = first
            (n_bytes,) = self.unpack("I")
            padding = -n_bytes % 8
        if padding < 0 or element_type not in {*_VALUE_TYPES, _ARRAY}:
            raise ValueError("it has an element of no known type")
        return element_type, n_bytes, padding

    def next_content(self) -> bytes:
        _, n_bytes, padding = self.next_tag()
        if n_bytes > _LONGEST_DESCRIPTION:
            raise ValueError("an array's description is too long")
        return self._read(n_bytes + padding)[:n_bytes]

    def next_integers(self) -> tuple[int, ...]:
        content = self.next_content()
        return struct.unpack(f"{self.byte_order}{len(content) // 4}i", content)

    def unpack(self, layout: str) -> tuple[int, ...]:
        layout = self.byte_order + layout
        return struct.unpack(layout, self._read(struct.calcsize(layout)))

    def skip(self, n_bytes: int) -> None:
        for start in range(0, n_bytes, _CHUNK_BYTES):
            self._read(min(_CHUNK_BYTES, n_bytes - start))

    def _read(self, n_bytes: int) -> bytes:
        content = b"" if self.decompressor else self.file.read(n_bytes)
        while self.decompressor and not self.decompressor.eof and len(content) < n_bytes:
            compressed = self.decompressor.unconsumed_tail or self.file.read(_CHUNK_BYTES // 16)
            more = self.decompressor.decompress(compressed, n_bytes - len(content))
            if not (more or compressed):
                break
            content += more
        if len(content) < n_bytes:
            raise EOFError("it ends within a variable")
        self.position += n_bytes
        return content
