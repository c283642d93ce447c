"""The sample table of a `.mat` or `.npz` file that holds a whole study: signals, ids and labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.data.formats.stacks import Stack
from graphfmri.data.formats.variables import SeveralArraysError
from graphfmri.data.sources.indexed import CHOOSE_VARIABLE
from graphfmri.data.sources.sample_axes import axes_without_table, index_text
from graphfmri.data.table.columns import text_table
from graphfmri.errors import advising

_CHOOSE_VARIABLES = f"{CHOOSE_VARIABLE.removesuffix('.')}, or list them as `dataset.variables`."
_AXIS_COLUMNS = ("row", "column")
"""The columns that number a sample from 1, along the first and the second axis of samples."""


def table_of_whole_study(
    path: Path, variables: Sequence[str | None]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of the samples in these arrays, and how messages name each of its rows.

    Its columns are the file's vectors with a value for each sample, and the sample's place. It has
    `file` and `index` as a user's table would, unless the study is one matrix of maps.
    """
    has_several_arrays = len(variables) > 1
    records = []
    places = []
    for variable in variables:
        with advising(_CHOOSE_VARIABLES, SeveralArraysError):
            stack = Stack.read(path, variable)
        # Beside several arrays, nothing says which of them a vector describes.
        for index, cells in _samples(stack, with_vectors=not has_several_arrays):
            record = {"variable": variable, **cells} if has_several_arrays else {**cells}
            if has_several_arrays or not stack.is_matrix:
                record |= {"file": path.name, "index": index}
            else:
                record.pop("index", None)  # a vector of that name would be taken for ours
            records.append({name: cell or None for name, cell in record.items()})
            places.append(f"{path}, {variable or 'sample '}({index})")
    return text_table(records), places


def _samples(stack: Stack, with_vectors: bool) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Yield the `index` and the cells of each sample, passing over a cell array's empty cells.

    In 4 people x 2 drugs, a sample has its person's entry of each vector of 4, its drug's entry of
    each vector of 2, and its own entry of each 4 x 2 array.
    """
    axes = axes_without_table(stack)
    shape = [stack.values.shape[axis] for axis in axes]
    vectors_by_axis = [stack.columns(size) if with_vectors else {} for size in shape]
    arrays = stack.columns(*shape) if len(shape) > 1 else {}
    for flat_position, position in enumerate(np.ndindex(*shape)):
        if stack.is_empty(axes, position):
            continue
        cells: dict[str, str | None] = {}
        # Where two axes are equally long, a vector fits both. The first axis comes last, and wins.
        for vectors, entry in reversed(list(zip(vectors_by_axis, position, strict=True))):
            cells |= {name: vector[entry] for name, vector in vectors.items()}
        cells |= {name: array[flat_position] for name, array in arrays.items()}
        for name, entry in zip(_AXIS_COLUMNS, position, strict=False):
            cells[name] = str(entry + 1)
        yield index_text(stack, axes, position), cells
