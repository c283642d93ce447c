"""Rows that name one file, and say in the column `index` which of its samples they are."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.data.file_access import hash_files
from graphfmri.data.formats.cifti import Cifti
from graphfmri.data.formats.nifti import image_files, is_image, open_image
from graphfmri.data.formats.stacks import Axes, Stack
from graphfmri.data.formats.surface_files import is_surface, open_surface
from graphfmri.data.formats.variables import ARRAY_SUFFIXES, SeveralArraysError
from graphfmri.data.sources.hemisphere_pairs import with_other_side
from graphfmri.data.sources.listing import OneVolume, Scan
from graphfmri.data.sources.sample_axes import axes_for_indices
from graphfmri.errors import InputError, advising

Index = tuple[int | None, ...]
"""Positions from 0, with None for the axes that `:` leaves whole."""
CHOOSE_VARIABLE = "Name one as `dataset.variable`."
"""The remedy for a file with several arrays."""


class IndexedFiles:
    """Takes each row's sample out of the stack that it names: a 4D image, or an array of samples.

    The three lists have an entry for each row of the table. Each stack is read once.
    """

    def __init__(
        self, files: list[Path | None], variables: list[str | None], indices: list[str | None]
    ) -> None:
        self._files = files
        self._variables = variables
        self._indices = indices
        self._rows_of_stack = defaultdict(list)
        for row, file in enumerate(files):
            if file and indices[row]:
                self._rows_of_stack[file, variables[row]].append(row)
        self._stack = _remembered(read_stack)
        self._axes = _remembered(self._find_axes)
        self._volumes = _remembered(volumes_of)

    @cached_property
    def paths(self) -> list[Path]:
        """The files of the stacks. There are none where `index` only numbers the table's rows."""
        if not self._index_picks_samples():
            return []
        stacks = [file for file, _ in self._rows_of_stack if file.is_file()]
        return [path for stack in stacks for path in image_files(stack)]

    def scan(self, row: int) -> Scan | None:
        """Return the sample that the row's `index` picks, or None if it takes its file whole."""
        file = self._files[row]
        text = self._indices[row]
        variable = self._variables[row]
        if not (file and text and self.paths):
            return None
        index = _parse_index(text)
        position = [number for number in index if number is not None]
        if is_image(file) or is_surface(file):
            volumes = self._volumes(file)
            if len(position) > 1 or position[0] >= len(volumes):
                raise InputError(f"`index` is {text}, but {file} has {len(volumes)} volumes.")
            return volumes[position[0]]
        stack = self._stack(file, variable)
        if None not in index:  # as in `3`, which leaves open which axis it counts along
            axes = self._axes(file, variable, len(index))
        elif _fits(index, stack.values.shape):
            axes = tuple(axis for axis, number in enumerate(index) if number is not None)
        else:
            raise InputError(f"`index` is {text}, but {stack.description}.")
        return Scan(stack.sample(axes, position))

    def _find_axes(self, file: Path, variable: str | None, n_numbers: int) -> Axes:
        """Return the axes that a stack's indices of `n_numbers` numbers and no `:` run along."""
        stack = self._stack(file, variable)
        rows = self._rows_of_stack[file, variable]
        indices = [_parse_index(str(self._indices[row])) for row in rows]
        alike = [index for index in indices if len(index) == n_numbers and None not in index]
        largest = np.max(np.array(alike), axis=0) + 1
        return axes_for_indices(stack, largest.tolist())

    def _index_picks_samples(self) -> bool:
        """Whether `index` picks samples, and is not the row numbers that pandas saves as `index`.

        It does if two rows name one file, or if the first file holds several samples. It does not
        if each row names a series of its own.
        """
        if not self._rows_of_stack:
            return False
        if any(len(rows) > 1 for rows in self._rows_of_stack.values()):
            return True
        file, variable = next(iter(self._rows_of_stack))
        return self._holds_several_samples(file, variable)

    def _holds_several_samples(self, file: Path, variable: str | None) -> bool:
        """Whether the file itself shows so. A plain 4D image does not, as it may be one run."""
        if not file.is_file():
            return False
        holds_arrays = file.suffix.lower() in ARRAY_SUFFIXES
        if variable is not None and not holds_arrays:
            return False  # it chooses the map, which leaves nothing for an index to count
        if is_image(file):
            return len(open_image(file).layers) > 1
        if file.name.lower().endswith(".pscalar.nii"):
            return len(Cifti.open(file).maps) > 1
        if is_surface(file):
            return file.name.lower().endswith(".dscalar.nii") and open_surface(file).n_volumes > 1
        return holds_arrays and not self._stack(file, variable).is_matrix


def read_stack(path: Path, variable: str | None) -> Stack:
    """Return a file's array of samples. Where it has several arrays, ask for `variable`."""
    with advising(CHOOSE_VARIABLE, SeveralArraysError):
        return Stack.read(path, variable)


def volumes_of(path: Path) -> list[Scan]:
    """Return a scan for each volume of an image, or for each map of a surface file."""
    path, right = with_other_side(path)
    files = Scan(path, right=right).data_files
    digest = "".join(hash_files(files).values())
    image = open_surface(path, right) if is_surface(path) else open_image(path)
    return [
        Scan(path, volume=OneVolume(position, digest), right=right)
        for position in range(image.n_volumes)
    ]


def _remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` with its results cached, and its input errors too.

    A bad file is then not read again for each of its rows.
    """

    @cache
    def result_or_error(*arguments: object) -> Any:
        try:
            return function(*arguments)
        except InputError as error:
            return error

    def remembered(*arguments: object) -> Any:
        outcome = result_or_error(*arguments)
        if isinstance(outcome, InputError):
            raise InputError(*outcome.problems)
        return outcome

    return remembered


def _parse_index(text: str) -> Index:
    """Return a cell of `index` counted from 0: `(:,:,3)` is (None, None, 2). `0` is refused."""
    # A table's reader takes the comma of 3,2 for a decimal mark, and hands over 3.2.
    parts = re.split(r"\s*[,.;]\s*", text.strip("(){}[] ").removesuffix(".0"))
    numbers = [part for part in parts if part != ":"]
    if not numbers or not all(part.isdecimal() and int(part) > 0 for part in numbers):
        raise InputError(f"`index` is '{text}'. Count from 1, as in 3, or 3,2 for two dimensions.")
    return tuple(None if part == ":" else int(part) - 1 for part in parts)


def _fits(index: Index, shape: tuple[int, ...]) -> bool:
    """Whether an index has an entry for each axis of an array, and lies within it."""
    if len(index) != len(shape):
        return False
    return all((number or 0) < size for number, size in zip(index, shape, strict=True))
