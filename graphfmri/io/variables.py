"""Files of named arrays: NumPy's and MATLAB's. No reader unpickles."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError, suggest
from graphfmri.io.columns import column_key
from graphfmri.io.conn import conn_regions, is_conn
from graphfmri.io.files import reading
from graphfmri.io.grid import Grid, is_symmetric
from graphfmri.io.matlab import matlab_arrays

_REGION_NAMES = re.compile(r"names|(region|roi|node|parcel)(s|_?names?|_?labels?)")


class SeveralArraysError(InputError):
    """The caller knows how its user can choose one."""


@dataclass(frozen=True, eq=False)
class Variables:
    path: Path
    arrays: Arrays
    """Of numbers, of text, or cell arrays of either."""

    @classmethod
    def read(cls, path: Path) -> "Variables":
        what, reader = _READERS[path.suffix.lower()]
        with reading(path, what):
            arrays = dict(reader(path))
            return cls(path, conn_regions(arrays) if is_conn(arrays) else arrays)

    def candidates(self, stacked: bool = False) -> list[str]:
        """The likeliest holders of data: matrices before vectors, and stacks first if wanted."""

        def rank(array: Array) -> int:
            is_stack = array.dtype.kind == "O" or array.squeeze().ndim > 2
            return (3 if stacked else 2) if is_stack else array.squeeze().ndim

        ranks = {name: rank(array) for name, array in self._data.items()}
        return [name for name in ranks if ranks[name] == max(ranks.values())]

    def choose(self, variable: str | None, stacked: bool = False) -> Array:
        if not self._data:
            raise InputError(f"{self.path} holds no array of real numbers. Save them as a matrix.")
        if variable is not None and "" not in self._data:
            if variable not in self._data:
                known = suggest(variable, self._data)
                raise InputError(f"{self.path} has no array '{variable}'. {known}")
            return self._data[variable]
        names = self.candidates(stacked)
        if len(names) > 1:
            raise SeveralArraysError(f"{self.path} holds several arrays ({', '.join(names)}).")
        return self._data[names[0]]

    def grid(self, array: Array) -> Grid:
        """One sample, with the file's names of regions on the axis that they fit."""
        if array.squeeze().ndim > 2 or array.dtype.kind == "O":
            raise InputError(
                f"{self.path} holds {describe(array)}, so more than one sample. Give it as `maps` "
                "beside a sample table, or say which one each row takes in a column `index`."
            )
        values = np.ascontiguousarray(np.atleast_2d(array.squeeze()), dtype=np.float64)
        names = self.region_names or []
        if values.shape == (len(names), len(names)) and not is_symmetric(values):
            return Grid(values, names, names)  # which says nothing of the axis of time
        if len(names) == values.shape[1]:
            return Grid(values, column_names=names)
        return Grid(values, row_names=names if len(names) == len(values) else None)

    @cached_property
    def region_names(self) -> list[str] | None:
        for name, array in self.arrays.items():
            if array.dtype.kind == "U" and names_regions(name):
                return list(array.ravel().tolist())
        return None

    @cached_property
    def _data(self) -> Arrays:
        return {
            name: array
            for name, array in self.arrays.items()
            if array.size > 1
            and all(cell.dtype.kind in "biuf" for cell in _cells(array) if cell.size)
        }


def names_regions(variable: str) -> bool:
    return bool(_REGION_NAMES.fullmatch(column_key(variable.rpartition(".")[2])))


def describe(array: Array) -> str:
    kind = "a cell array" if array.dtype.kind == "O" else "an array"
    return f"{kind} of {' x '.join(map(str, array.shape))}"


def _cells(array: Array) -> list[Array]:
    return list(array.flat) if array.dtype.kind == "O" else [array]


def _numpy_arrays(path: Path) -> Iterator[tuple[str, Array]]:
    with path.open("rb") as file:
        try:
            content = np.load(file, allow_pickle=False)
            yield from [("", content)] if isinstance(content, np.ndarray) else content.items()
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise InputError(
                f"{path} is corrupt, or holds Python objects, which are never loaded because they "
                "can run code. Save an array of plain numbers with numpy.save."
            ) from error


_READERS = {
    ".npy": ("a NumPy array", _numpy_arrays),
    ".npz": ("a NumPy archive", _numpy_arrays),
    ".mat": ("a MATLAB file", matlab_arrays),
}
ARRAY_SUFFIXES = tuple(_READERS)
