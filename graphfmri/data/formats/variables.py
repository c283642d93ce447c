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
    """Several arrays could hold the data. The caller knows how its user can choose one."""


@dataclass(frozen=True, eq=False)
class Variables:
    """A file's named arrays: which of them holds the data, and which names the regions."""

    path: Path
    arrays: FileArrays
    """Arrays of numbers or of text, and cell arrays of either."""

    @classmethod
    def read(cls, path: Path) -> "Variables":
        """Return the file's arrays, of which only those that are used will be read."""
        file_type, list_arrays = _FORMATS[path.suffix.lower()]
        with reading(path, file_type):
            arrays = FileArrays(path, file_type, list_arrays(path))
            if is_conn(arrays):
                arrays = FileArrays.of(path, conn_regions(arrays))
        return cls(path, arrays)

    def likeliest_names(self, stacked: bool = False) -> list[str]:
        """Return the names of the arrays that are likeliest to hold the data.

        A matrix comes before a vector, so a series is taken from beside its times. A stack of
        samples comes before both if `stacked`, and otherwise ties with a matrix.
        """
        matrix_rank = 2

        def rank(array: UnreadArray) -> int:
            is_stack = array.dtype_kind == "O" or len(array.long_axes) > 2
            if not is_stack:
                return len(array.long_axes)
            return matrix_rank + 1 if stacked else matrix_rank

        ranks = {name: rank(array) for name, array in self._numeric_arrays.items()}
        highest = max(ranks.values(), default=0)
        return [name for name in ranks if ranks[name] == highest]

    def choose(self, variable: str | None, stacked: bool = False) -> Array:
        """Return the array named `variable`, or else the only one of the `likeliest_names`."""
        numeric = self._numeric_arrays
        listed = self.arrays.listed
        pickled = [name for name, array in listed.items() if array.dtype_kind == PICKLED]
        # Without a name, the data may well be the array that cannot be read.
        if pickled and (variable is None or variable in pickled or not numeric):
            raise pickle_refusal(self.path)
        if not numeric:
            raise InputError(f"{self.path} holds no array of real numbers. Save them as a matrix.")
        has_names = "" not in numeric  # the array of a `.npy` file has none
        if variable is not None and has_names:
            if variable not in numeric:
                suggestion = suggest(variable, numeric)
                raise InputError(f"{self.path} has no array '{variable}'. {suggestion}")
            return self.arrays[variable]
        names = self.likeliest_names(stacked)
        if len(names) > 1:
            raise SeveralArraysError(f"{self.path} holds several arrays ({', '.join(names)}).")
        return self.arrays[names[0]]

    def grid(self, array: Array) -> Grid:
        """Return one sample's array as a matrix, with the regions' names on the axis they fit."""
        if array.squeeze().ndim > 2 or array.dtype.kind == "O":
            raise InputError(
                f"{self.path} holds {describe(array)}, so more than one sample. Give it as `maps` "
                "beside a sample table, or say which one each row takes in a column `index`."
            )
        values = np.ascontiguousarray(np.atleast_2d(array.squeeze()), dtype=np.float64)
        names = self.region_names or []
        if values.shape == (len(names), len(names)) and not is_symmetric(values):
            # Either axis may be time, so the names must speak for neither.
            return Grid(values, column_names=names, row_names=names)
        if len(names) == values.shape[1]:
            return Grid(values, column_names=names)
        if len(names) == values.shape[0]:
            return Grid(values, row_names=names)
        return Grid(values)

    @cached_property
    def region_names(self) -> list[str] | None:
        """The content of the first array of text whose name says that it names regions."""
        for name, array in self.arrays.listed.items():
            if array.dtype_kind == "U" and names_regions(name):
                return list(self.arrays[name].ravel().tolist())
        return None

    @cached_property
    def _numeric_arrays(self) -> dict[str, UnreadArray]:
        """The arrays that could hold data, which a single number such as the TR cannot."""
        listed = self.arrays.listed
        return {
            name: array for name, array in listed.items() if array.size > 1 and array.holds_numbers
        }


def names_regions(variable: str) -> bool:
    """Return whether an array of this name lists regions.

    Accepted: `names`, `atlas.ROI_labels`. Refused: `labels`, which may be the samples' classes.
    """
    field_name = variable.rpartition(".")[2]
    return bool(_REGION_NAMES.fullmatch(column_key(field_name)))


def describe(array: Array) -> str:
    """Return words for a message, such as `a cell array of 1 x 40`."""
    noun = "a cell array" if array.dtype.kind == "O" else "an array"
    return f"{noun} of {' x '.join(map(str, array.shape))}"
