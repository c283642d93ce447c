"""Rows that name one file, and say in the column `index` which of its samples they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphfmri.data.file_access import hash_files
from graphfmri.data.formats.cifti import Cifti
from graphfmri.data.formats.nifti import image_files, is_image, open_image
from graphfmri.data.formats.stacks import Axes, Stack
from graphfmri.data.formats.surface_files import is_surface, open_surface
from graphfmri.data.formats.variables import ARRAY_SUFFIXES, SeveralArraysError
from graphfmri.data.sources.hemisphere_pairs import with_other_side
from graphfmri.data.sources.listing import OneVolume, Scan
from graphfmri.data.sources.sample_axes import axes_for_indices, axes_without_table, index_text
from graphfmri.data.table.columns import text_table
from graphfmri.errors import InputError, advising

Index = tuple[int | None, ...]
"""Positions from 0, with None for the axes that `:` leaves whole."""
CHOOSE_VARIABLE = "Name one as `dataset.variable`."


class IndexedFiles:
    def __init__(
        self, files: list[Path | None], variables: list[str | None], indices: list[str | None]
    ) -> None:
        self.files, self.variables, self.indices = files, variables, indices
        self._rows = defaultdict(list)
        for row, file in enumerate(files):
            if file and indices[row]:
                self._rows[file, variables[row]].append(row)
        self._stack, self._axes = _once(read_stack), _once(self._axes_of)
        self._volumes = _once(volumes_of)

    @cached_property
    def paths(self) -> list[Path]:
        """The stacks. There are none where `index` is only a table's saved row numbers."""
        repeated = any(len(rows) > 1 for rows in self._rows.values())
        if not (repeated or (self._rows and self._holds_several(*next(iter(self._rows))))):
            return []
        return [path for file, _ in self._rows if file.is_file() for path in image_files(file)]

    def scan(self, row: int) -> Scan | None:
        file, text, variable = self.files[row], self.indices[row], self.variables[row]
        if not (file and text and self.paths):
            return None
        index = _parse(text)
        position = [number for number in index if number is not None]
        if is_image(file) or is_surface(file):
            volumes = self._volumes(file)
            if len(position) > 1 or position[0] >= len(volumes):
                raise InputError(f"`index` is {text}, but {file} has {len(volumes)} volumes.")
            return volumes[position[0]]
        stack = self._stack(file, variable)
        if None not in index:
            return Scan(stack.sample(self._axes(file, variable, len(index)), position))
        shape = stack.values.shape
        if len(index) != len(shape) or any(
            (n or 0) >= size for n, size in zip(index, shape, strict=True)
        ):
            raise InputError(f"`index` is {text}, but {stack.description}.")
        axes = tuple(axis for axis, number in enumerate(index) if number is not None)
        return Scan(stack.sample(axes, position))

    def _axes_of(self, file: Path, variable: str | None, count: int) -> Axes:
        stack = self._stack(file, variable)
        own = [str(self.indices[row]) for row in self._rows[file, variable]]
        whole = [index for index in map(_parse, own) if len(index) == count and None not in index]
        largest = np.max(np.array(whole), axis=0) + 1
        return axes_for_indices(stack, largest.tolist())

    def _holds_several(self, file: Path, variable: str | None) -> bool:
        if not file.is_file():
            return False
        if variable is not None and file.suffix.lower() not in ARRAY_SUFFIXES:
            return False  # it chooses the map, which leaves nothing for an index to count
        if is_image(file):
            return len(open_image(file).layers) > 1
        if file.name.lower().endswith(".pscalar.nii"):
            return len(Cifti.open(file).maps) > 1
        if is_surface(file):
            return file.name.lower().endswith(".dscalar.nii") and open_surface(file).n_volumes > 1
        return file.suffix.lower() in ARRAY_SUFFIXES and not self._stack(file, variable).is_matrix


def _once(function: Callable[..., Any]) -> Callable[..., Any]:
    """Errors are remembered too, so that a bad file is not read again for each of its rows."""

    @cache
    def outcome(*arguments: object) -> Any:
        try:
            return function(*arguments)
        except InputError as error:
            return error

    def remembered(*arguments: object) -> Any:
        if isinstance(found := outcome(*arguments), InputError):
            raise InputError(*found.problems)
        return found

    return remembered


def read_stack(path: Path, variable: str | None) -> Stack:
    with advising(CHOOSE_VARIABLE, SeveralArraysError):
        return Stack.read(path, variable)


def volumes_of(path: Path) -> list[Scan]:
    path, right = with_other_side(path)
    digest = "".join(hash_files(Scan(path, right=right).data_files).values())
    image = open_surface(path, right) if is_surface(path) else open_image(path)
    return [Scan(path, volume=OneVolume(n, digest), right=right) for n in range(image.n_volumes)]


def own_table(path: Path, variables: Sequence[str | None]) -> tuple[pd.DataFrame, list[str]]:
    """The sample table of a file that holds a whole study, and how messages name its rows.

    Its columns are the file's vectors with a value for each sample, and the sample's place.
    """
    records, places = [], []
    for variable in variables:
        advice = f"{CHOOSE_VARIABLE[:-1]}, or list them as `dataset.variables`."
        with advising(advice, SeveralArraysError):
            stack = Stack.read(path, variable)
        axes = axes_without_table(stack)
        shape = [stack.values.shape[axis] for axis in axes]
        along = [stack.columns(size) if len(variables) == 1 else {} for size in shape]
        each = stack.columns(*shape) if len(shape) > 1 else {}
        for number, position in enumerate(np.ndindex(*shape)):
            if stack.is_empty(axes, position):
                continue
            record = {"variable": variable} if len(variables) > 1 else {}
            for columns, at in reversed(list(zip(along, position, strict=True))):
                record |= {name: cells[at] for name, cells in columns.items()}
            record |= {name: cells[number] for name, cells in each.items()}
            record |= {
                name: str(at + 1) for name, at in zip(("row", "column"), position, strict=False)
            }
            index = index_text(stack, axes, position)
            if len(variables) > 1 or not stack.is_matrix:
                record |= {"file": path.name, "index": index}
            else:
                record.pop("index", None)
            records.append({name: cell or None for name, cell in record.items()})
            places.append(f"{path}, {variable or 'sample '}({index})")
    return text_table(records), places


def _parse(text: str) -> Index:
    # A table's reader takes the comma of 3,2 for a decimal mark.
    parts = re.split(r"\s*[,.;]\s*", text.strip("(){}[] ").removesuffix(".0"))
    if not all(part == ":" or (part.isdecimal() and int(part)) for part in parts) or set(parts) == {
        ":"
    }:
        raise InputError(f"`index` is '{text}'. Count from 1, as in 3, or 3,2 for two dimensions.")
    return tuple(None if part == ":" else int(part) - 1 for part in parts)
