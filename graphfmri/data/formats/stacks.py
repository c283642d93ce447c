"""Many samples in one array or cell array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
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


@dataclass(frozen=True, eq=False)
class Stack:
    variables: Variables
    values: Array

    @classmethod
    def read(cls, path: Path, variable: str | None) -> "Stack":
        if path.suffix.lower() in ARRAY_SUFFIXES:
            variables = Variables.read(path)
            return cls(variables, variables.choose(variable, stacked=True))
        grid = read_grid(path, variable)
        names = {"names": np.array(grid.column_names)} if grid.column_names else {}
        return cls(Variables(path, FileArrays.of(path, names)), grid.values)

    @property
    def is_cell_array(self) -> bool:
        return self.values.dtype.kind == "O"

    @property
    def is_matrix(self) -> bool:
        return not self.is_cell_array and self.values.squeeze().ndim <= 2

    @property
    def description(self) -> str:
        return f"{self.variables.path} holds {describe(self.values)}"

    def columns(self, *shape: int) -> dict[str, list[str]]:
        """The file's other arrays that have one value for each of so many samples, as text."""
        wanted = tuple(size for size in shape if size > 1)
        arrays = self.variables.arrays
        return {
            name.rpartition(".")[2]: [_text(value) for value in arrays[name].ravel().tolist()]
            for name, array in arrays.listed.items()
            if array.long_axes == wanted
            and array.kind in (*NUMBER_KINDS, "U")
            and arrays[name] is not self.values
            and not (names_regions(name) and array.size in self._sample_sizes(wanted))
        }

    def possible_axes(self, largest: Sequence[int]) -> list[Axes]:
        """The axes that positions up to these could run along, as far as the array tells."""
        shape = self.values.shape
        found = [
            axes
            for axes in combinations(range(len(shape)), len(largest))
            if all(shape[axis] >= size for axis, size in zip(axes, largest, strict=True))
            and len(self._rest(axes)) in ((0,) if self.is_cell_array else (1, 2))
        ]
        tests: list[Callable[[Axes], bool]] = [
            self.leaves_symmetric,
            lambda axes: [shape[axis] for axis in axes] == list(largest),
            lambda axes: len(self._rest(axes)) == 2 and len(set(self._rest(axes))) == 1,
        ]
        for test in tests:
            found = list(filter(test, found)) or found
        return found

    def leaves_symmetric(self, axes: Axes) -> bool:
        first = self._take(axes, [0] * len(axes)).squeeze()
        return first.dtype.kind != "O" and is_symmetric(first) and bool(first.any())

    def is_empty(self, axes: Axes, position: Sequence[int]) -> bool:
        return not self._take(axes, position).size

    def sample(self, axes: Axes, position: Sequence[int]) -> Grid:
        """`position` counts from 0."""
        if self.is_empty(axes, position):
            raise InputError(f"its cell of {self.variables.path} is empty. Delete the row.")
        grid = self.variables.grid(self._take(axes, position))
        return without_clocks(self.variables.path, grid)

    def _take(self, axes: Axes, position: Sequence[int]) -> Array:
        at = dict(zip(axes, position, strict=True))
        whole = 0 if self.is_cell_array else slice(None)
        return self.values[tuple(at.get(axis, whole) for axis in range(self.values.ndim))]

    def _rest(self, axes: Axes) -> list[int]:
        return [
            size for axis, size in enumerate(self.values.shape) if axis not in axes and size > 1
        ]

    def _sample_sizes(self, counts: tuple[int, ...]) -> list[int]:
        """The sizes of a sample's own axes."""
        if self.is_cell_array:
            return [size for cell in self.values.flat for size in cell.shape]
        sizes = list(self.values.shape)
        for count in counts:
            if count in sizes:
                sizes.remove(count)
        return sizes


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(int(value) if isinstance(value, bool) else value)
