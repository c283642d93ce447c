"""Arrays that stay in their file until they are used.

A file may hold a whole workspace, of which one array is needed. Its arrays are chosen among by
their shapes and types, and each size is checked before any memory is taken.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graphfmri.arrays import Array
from graphfmri.data.file_access import reading, require_readable_size
from graphfmri.errors import InputError
from graphfmri.limits import MAX_ARRAY_DEPTH, MAX_ARRAY_PARTS

NUMBER_KINDS = ("b", "i", "u", "f")
"""NumPy's letters for booleans and real numbers."""


@dataclass(frozen=True, eq=False)
class UnreadArray:
    """What a file says about one array, and the way to read it."""

    shape: tuple[int, ...]
    dtype_kind: str
    """NumPy's letter for its type: `U` for text, `O` for a cell array."""
    read: Callable[[], Array]
    cells: tuple["UnreadArray", ...] = ()
    """The arrays within a cell array, flattened."""

    @classmethod
    def of(cls, array: Array) -> "UnreadArray":
        """Return the record of an array of numbers or text that is in memory already."""
        return cls(array.shape, array.dtype.kind, lambda: array)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def long_axes(self) -> tuple[int, ...]:
        """Its shape without the sizes of 1."""
        return tuple(size for size in self.shape if size != 1)

    @property
    def holds_numbers(self) -> bool:
        """Whether it is of real numbers, or a cell array of those."""
        arrays = self.cells or (self,)
        return all(array.dtype_kind in NUMBER_KINDS for array in arrays if array.size)

    @cached_property
    def n_values(self) -> int:
        """How many values reading it gives, with those in its cells."""
        return self.size + sum(cell.n_values for cell in self.cells)


class FileArrays(Mapping[str, Array]):
    """A file's arrays by name. Each is read when it is first asked for, if its size allows.

    `listed` describes them without reading any. `file_type` is for messages, as in "a MATLAB file".
    """

    def __init__(self, path: Path, file_type: str, listed: dict[str, UnreadArray]) -> None:
        self.path = path
        self.file_type = file_type
        self.listed = listed
        self._in_memory: dict[str, Array] = {}

    @classmethod
    def of(cls, path: Path, arrays: Mapping[str, Array]) -> "FileArrays":
        """Return arrays that were made from the file already."""
        return cls(path, "arrays", {name: UnreadArray.of(array) for name, array in arrays.items()})

    def __getitem__(self, name: str) -> Array:
        if name not in self._in_memory:
            unread = self.listed[name]
            shape = (unread.n_values,) if unread.cells else unread.shape
            require_readable_size(self.path, shape, f"the array '{name}'" if name else "an array")
            with reading(self.path, self.file_type):
                self._in_memory[name] = unread.read()
        return self._in_memory[name]

    def __contains__(self, name: object) -> bool:
        return name in self.listed  # `Mapping` would read the array to find out

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)


@dataclass
class PartCount:
    """The cells, fields or arrays met so far in one file, held to their limits."""

    path: Path
    n_parts: int = 0

    def add(self, n_parts: int, depth: int = 0) -> None:
        """Count the parts of a container that lies within `depth` others, or refuse the file."""
        self.n_parts += n_parts
        remedy = "If the file is corrupt, copy or download it again. Otherwise save only the data."
        if depth >= MAX_ARRAY_DEPTH:
            raise InputError(
                f"{self.path} has cell arrays or structs within each other to a depth past the "
                f"limit of {MAX_ARRAY_DEPTH}. {remedy}"
            )
        if self.n_parts > MAX_ARRAY_PARTS:
            raise InputError(
                f"{self.path} claims to hold at least {self.n_parts:,} cells, fields or arrays, "
                f"and the limit is {MAX_ARRAY_PARTS:,}. {remedy}"
            )
