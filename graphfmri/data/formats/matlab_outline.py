"""The names and shapes in a MATLAB v5 file, from its tags alone.

SciPy's reader allocates whatever a file claims, recurses in C as deep as it goes, and crashes on
an element of the wrong type. So the file is walked here first. Each element is a tag with its type
and length. An array is an element made of others: its flags, its shape, its name and its content.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from graphfmri.data.formats.unread import PartCount

_HEADER_BYTES = 128
_TAG_BYTES = 8
_CHUNK_BYTES = 1 << 16  # skipped at a time
_COMPRESSED_BYTES = 1 << 12  # read at a time; few, since zlib copies the unused ones at each call
_LONGEST_DESCRIPTION = 4096  # bytes of an array's flags, shape or name

# The types of elements.
_ARRAY = 14
_COMPRESSED = 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # integers, floats and Unicode

# The classes of arrays, which are the lowest byte of their flags.
_CLASS_MASK = 0xFF
_CONTAINER_CLASSES = {1, 2, 3}  # cell arrays, structs and objects
_TEXT_CLASS = 4
_SPARSE_CLASS = 5
_DENSE_CLASSES = range(6, 16)  # double to uint64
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
    """Return the file's variables, or refuse those that are damaged, too deep or too many."""
    outlines = []
    parts = PartCount(path)
    n_bytes_in_file = path.stat().st_size
    with path.open("rb") as file:
        # The header ends in `MI` as one 16-bit number, so its two bytes show the byte order.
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
    """Return the outline of the array that the stream is at, which lies within `depth` others.

    The stream is left at the array's end, except in a real dense variable, which the caller skips.
    """
    end = stream.position + n_bytes
    flags = stream.next_integers()[0]
    array_class = flags & _CLASS_MASK
    shape = () if array_class == _OPAQUE_CLASS else stream.next_integers()
    name = stream.next_content().decode("latin-1")
    if min(shape, default=0) < 0:
        raise ValueError("an array has a negative size")
    is_numeric = array_class == _SPARSE_CLASS or array_class in _DENSE_CLASSES
    is_complex = is_numeric and bool(flags & _COMPLEX_FLAG)
    n_values = 0 if array_class == _SPARSE_CLASS else math.prod(shape)

    if array_class in _DENSE_CLASSES and depth == 0 and not is_complex:
        stream.next_tag(_VALUE_TYPES)  # and no further, since skipping would decompress it
    elif is_numeric or array_class == _TEXT_CLASS:
        n_vectors = 3 if array_class == _SPARSE_CLASS else 1  # its rows, columns and values
        if is_complex:
            n_vectors += 1
        for _ in range(n_vectors):
            _, n_vector_bytes, padding = stream.next_tag(_VALUE_TYPES)
            stream.skip(n_vector_bytes + padding)
    else:
        # The cells that it claims are counted first, since SciPy allocates them unseen.
        n_counted = n_values if array_class in _CONTAINER_CLASSES else 0
        parts.add(n_counted, depth)
        for number, child in enumerate(_children(stream, end, parts, depth), 1):
            n_values += child.n_values
            if number > n_counted:  # a struct has a child for each field of each element
                parts.add(1)
    return Outline(name, shape, is_numeric=is_numeric, is_complex=is_complex, n_values=n_values)


def _children(stream: "_Elements", end: int, parts: PartCount, depth: int) -> Iterator[Outline]:
    """Yield the outlines of the arrays within a container, which lies within `depth` others."""
    while stream.position < end:
        element_type, n_bytes, padding = stream.next_tag({*_VALUE_TYPES, _ARRAY})
        if element_type != _ARRAY:  # such as the names of the fields
            stream.skip(n_bytes + padding)
        elif n_bytes:
            yield _outline(stream, n_bytes, parts, depth + 1)


class _Elements:
    """Reads forwards through the elements of one variable, and decompresses as far as it goes."""

    def __init__(self, file: BinaryIO, byte_order: str, is_compressed: bool) -> None:
        self.file = file
        self.byte_order = byte_order
        self.decompressor = zlib.decompressobj() if is_compressed else None
        self.position = 0

    def next_tag(self, allowed_types: set[int]) -> tuple[int, int, int]:
        """Return the next element's type, its length, and the length of the padding after it."""
        (first_word,) = self.unpack("I")
        # An element of up to 4 bytes has its length in the upper half of the tag's first word, and
        # its data in the second word.
        n_bytes = first_word >> 16
        if n_bytes:
            element_type = first_word & 0xFFFF
            padding = 4 - n_bytes
        else:
            element_type = first_word
            (n_bytes,) = self.unpack("I")
            padding = -n_bytes % 8  # elements begin at multiples of 8 bytes
        if padding < 0 or element_type not in allowed_types:
            raise ValueError("it has an element of the wrong type")
        return element_type, n_bytes, padding

    def next_content(self) -> bytes:
        """Return the bytes of a short element: an array's flags, shape or name."""
        _, n_bytes, padding = self.next_tag(_VALUE_TYPES)
        if n_bytes > _LONGEST_DESCRIPTION:
            raise ValueError("an array's description is too long")
        return self._read(n_bytes + padding)[:n_bytes]

    def next_integers(self) -> tuple[int, ...]:
        content = self.next_content()
        return struct.unpack(f"{self.byte_order}{len(content) // 4}i", content)

    def unpack(self, struct_format: str) -> tuple[int, ...]:
        """Return the next numbers, as `struct.unpack` does, in the file's byte order."""
        struct_format = self.byte_order + struct_format
        return struct.unpack(struct_format, self._read(struct.calcsize(struct_format)))

    def skip(self, n_bytes: int) -> None:
        for start in range(0, n_bytes, _CHUNK_BYTES):
            self._read(min(_CHUNK_BYTES, n_bytes - start))

    def _read(self, n_bytes: int) -> bytes:
        content = self._decompress(n_bytes) if self.decompressor else self.file.read(n_bytes)
        if len(content) < n_bytes:
            raise EOFError("it ends within a variable")
        self.position += n_bytes
        return content

    def _decompress(self, n_bytes: int) -> bytes:
        """Return the next `n_bytes` of a compressed variable, or fewer if it ends."""
        assert self.decompressor is not None
        content = b""
        while not self.decompressor.eof and len(content) < n_bytes:
            compressed = self.decompressor.unconsumed_tail or self.file.read(_COMPRESSED_BYTES)
            more = self.decompressor.decompress(compressed, n_bytes - len(content))
            if not (more or compressed):
                break
            content += more
        return content
