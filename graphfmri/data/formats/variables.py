"""Files of named arrays: NumPy's and MATLAB's. No reader unpickles."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.file_access import reading
from graphfmri.data.formats.conn import conn_regions, is_conn
from graphfmri.data.formats.grid import Grid, is_symmetric
from graphfmri.data.formats.matlab import list_matlab_arrays
from graphfmri.data.formats.numpy_files import PICKLED, list_numpy_arrays, pickle_refusal
from graphfmri.data.formats.unread import FileArrays, UnreadArray
from graphfmri.data.table.columns import column_key
from graphfmri.errors import InputError, suggest

_FORMATS = {
    ".npy": ("a NumPy array", list_numpy_arrays),
    ".npz": ("a NumPy archive", list_numpy_arrays),
    ".mat": ("a MATLAB file", list_matlab_arrays),
}
ARRAY_SUFFIXES = tuple(_FORMATS)
_REGION_NAMES = re.compile(r"names|(region|roi|node|parcel)(s|_?names?|_?labels?)")


class SeveralArraysError(InputError):
    """The caller knows how its user can choose one."""


@dataclass(frozen=True, eq=False)
class Variables:
    path: Path
    arrays: FileArrays
    """Of numbers, of text, or cell arrays of either."""

    @classmethod
    def read(cls, path: Path) -> "Variables":
        """The file's arrays, of which only those that are used will be read."""
        file_type, list_arrays = _FORMATS[path.suffix.lower()]
        with reading(path, file_type):
            arrays = FileArrays(path, file_type, list_arrays(path))
            if is_conn(arrays):
                arrays = FileArrays.of(path, conn_regions(arrays))
        return cls(path, arrays)

    def candidates(self, stacked: bool = False) -> list[str]:
        """The likeliest holders of data: matrices before vectors, and stacks first if wanted."""

        def rank(array: UnreadArray) -> int:
            is_stack = array.kind == "O" or len(array.long_axes) > 2
            return (3 if stacked else 2) if is_stack else len(array.long_axes)

        ranks = {name: rank(array) for name, array in self._data.items()}
        highest = max(ranks.values(), default=0)
        return [name for name in ranks if ranks[name] == highest]

    def choose(self, variable: str | None, stacked: bool = False) -> Array:
        """The array of that name, or else the only one that can hold the data."""
        pickled = [name for name, array in self.arrays.listed.items() if array.kind == PICKLED]
        # Without a name, the data may well be the array that cannot be read.
        if pickled and (variable is None or variable in pickled or not self._data):
            raise pickle_refusal(self.path)
        if not self._data:
            raise InputError(f"{self.path} holds no array of real numbers. Save them as a matrix.")
        if variable is not None and "" not in self._data:
            if variable not in self._data:
                known = suggest(variable, self._data)
                raise InputError(f"{self.path} has no array '{variable}'. {known}")
            return self.arrays[variable]
        names = self.candidates(stacked)
        if len(names) > 1:
            raise SeveralArraysError(f"{self.path} holds several arrays ({', '.join(names)}).")
        return self.arrays[names[0]]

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
        for name, array in self.arrays.listed.items():
            if array.kind == "U" and names_regions(name):
                return list(self.arrays[name].ravel().tolist())
        return None

    @cached_property
    def _data(self) -> dict[str, UnreadArray]:
        listed = self.arrays.listed
        return {
            name: array for name, array in listed.items() if array.size > 1 and array.holds_numbers
        }


def names_regions(variable: str) -> bool:
    return bool(_REGION_NAMES.fullmatch(column_key(variable.rpartition(".")[2])))


def describe(array: Array) -> str:
    kind = "a cell array" if array.dtype.kind == "O" else "an array"
    return f"{kind} of {' x '.join(map(str, array.shape))}"
