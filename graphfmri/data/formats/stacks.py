"""Many samples in one array or cell array.

Which axes count the samples is decided in `sources/sample_axes.py`. Here they are given as `axes`,
and a sample's `position` has one number from 0 for each of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.clocks import without_clocks
from graphfmri.data.formats.grid import Grid, is_symmetric
from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.formats.unread import NUMBER_KINDS, FileArrays
from graphfmri.data.formats.variables import ARRAY_SUFFIXES, Variables, describe, names_regions
from graphfmri.errors import InputError

Axes = tuple[int, ...]
"""The axes that count the samples: one for people, say, or two for people and sessions."""


@dataclass(frozen=True, eq=False)
class Stack:
    """The array that holds a file's samples, and the file's other arrays."""

    variables: Variables
    values: Array
    """Numbers in any shape, such as (n_regions, n_regions, n_samples), or an array of arrays."""

    @classmethod
    def read(cls, path: Path, variable: str | None) -> "Stack":
        """Return the array named `variable`, or else the only one that can hold the samples."""
        if path.suffix.lower() in ARRAY_SUFFIXES:
            variables = Variables.read(path)
            return cls(variables, variables.choose(variable, stacked=True))
        grid = read_grid(path, variable)
        other_arrays = {"names": np.array(grid.column_names)} if grid.column_names else {}
        return cls(Variables(path, FileArrays.of(path, other_arrays)), grid.values)

    @property
    def is_cell_array(self) -> bool:
        return self.values.dtype.kind == "O"

    @property
    def is_matrix(self) -> bool:
        """Whether it is of numbers, with at most two axes that are longer than 1."""
        return not self.is_cell_array and self.values.squeeze().ndim <= 2

    @property
    def description(self) -> str:
        """The start of a message, such as `all.mat holds an array of 90 x 90 x 40`."""
        return f"{self.variables.path} holds {describe(self.values)}"

    def columns(self, *shape: int) -> dict[str, list[str]]:
        """Return, as text by name, the file's other arrays that have a value for each sample.

        `shape` is the number of samples along each of their axes.

        Accepted: 40 `ages` beside 90 x 90 x 40 values. Refused: 90 `names` beside 90 x 90 x 90.
        """
        long_axes = tuple(size for size in shape if size > 1)
        arrays = self.variables.arrays
        columns = {}
        for name, unread in arrays.listed.items():
            if unread.long_axes != long_axes or unread.dtype_kind not in (*NUMBER_KINDS, "U"):
                continue
            if arrays[name] is self.values:
                continue
            if names_regions(name) and unread.size in self._sizes_within_samples(long_axes):
                continue
            field_name = name.rpartition(".")[2]
            columns[field_name] = [_as_cell(value) for value in arrays[name].ravel().tolist()]
        return columns

    def leaves_symmetric(self, axes: Axes) -> bool:
        """Return whether the first sample along these axes is a symmetric matrix, and not all 0."""
        first = self._values_at(axes, [0] * len(axes)).squeeze()
        return first.dtype.kind != "O" and is_symmetric(first) and bool(first.any())

    def is_empty(self, axes: Axes, position: Sequence[int]) -> bool:
        """Return whether a sample's cell holds nothing, as for a session that someone missed."""
        return not self._values_at(axes, position).size

    def sample(self, axes: Axes, position: Sequence[int]) -> Grid:
        """Return one sample's matrix, with the file's names of regions."""
        if self.is_empty(axes, position):
            raise InputError(f"its cell of {self.variables.path} is empty. Delete the row.")
        grid = self.variables.grid(self._values_at(axes, position))
        return without_clocks(self.variables.path, grid)

    def _values_at(self, axes: Axes, position: Sequence[int]) -> Array:
        index_by_axis = dict(zip(axes, position, strict=True))
        # A cell array's other axes have a size of 1, and indexing them too gives the cell's array.
        along_other_axes = 0 if self.is_cell_array else slice(None)
        index = tuple(index_by_axis.get(axis, along_other_axes) for axis in range(self.values.ndim))
        return self.values[index]

    def _sizes_within_samples(self, sample_counts: tuple[int, ...]) -> list[int]:
        """Return the sizes of the samples' own axes, one of which is the number of regions."""
        if self.is_cell_array:
            return [size for cell in self.values.flat for size in cell.shape]
        sizes = list(self.values.shape)
        for count in sample_counts:
            if count in sizes:
                sizes.remove(count)
        return sizes


def _as_cell(value: object) -> str:
    """Return a value as a table would show it: `7` for 7.0, and `1` for True."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(int(value))
    return str(value)
