"""Regional data in any supported format. No reader unpickles."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, suggest
from graphfmri.io.cifti import read_cifti
from graphfmri.io.columns import column_key
from graphfmri.io.files import reading
from graphfmri.io.grid import Grid
from graphfmri.io.matlab import matlab_arrays
from graphfmri.io.text import read_text_grid

TEXT_SUFFIXES = (".tsv", ".csv", ".txt", ".1d", ".dat")
_NOT_SIGNALS = {
    "an events file": {"onset", "duration"},
    "a confounds file": {"framewise_displacement", "trans_x"},
}


class SeveralArraysError(InputError):
    """The caller knows how its user can choose one."""


def read_grid(path: Path, variable: str | None = None, skip_empty_rows: bool = False) -> Grid:
    """The matrix in a file; `variable` chooses among several."""
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        return _signals_only(path, read_text_grid(path, skip_empty_rows))
    if suffix == ".nii":
        return read_cifti(path)
    if suffix not in ARRAY_READERS:
        raise InputError(
            f"{path} is not in a format that holds regional data. Use .tsv, .csv, .txt, .1D, "
            ".npy, .npz, .mat, .ptseries.nii, .nii or .nii.gz."
        )
    what, reader = ARRAY_READERS[suffix]
    with reading(path, what):
        arrays = dict(reader(path))
    return Grid(_as_matrix(path, _choose(path, arrays, None if suffix == ".npy" else variable)))


def _signals_only(path: Path, grid: Grid) -> Grid:
    names = {grid.corner, *map(column_key, grid.column_names or [])}
    for what, columns in _NOT_SIGNALS.items():
        if columns <= names:
            raise InputError(f"{path} is {what}, not regional data. Name the signals' file here.")
    return grid


def _numpy_arrays(path: Path) -> Iterator[tuple[str, Any]]:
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


ARRAY_READERS = {
    ".npy": ("a NumPy array", _numpy_arrays),
    ".npz": ("a NumPy archive", _numpy_arrays),
    ".mat": ("a MATLAB file", matlab_arrays),
}


def _choose(path: Path, arrays: dict[str, Any], variable: str | None) -> Array:
    numeric = {
        name: value
        for name, value in arrays.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1
    }
    if not numeric:
        raise InputError(f"{path} holds no array of real numbers. Save the signals as a matrix.")
    if variable is not None:
        if variable not in numeric:
            raise InputError(f"{path} has no array '{variable}'. {suggest(variable, numeric)}")
        return numeric[variable]
    candidates = [name for name in numeric if numeric[name].squeeze().ndim > 1] or list(numeric)
    if len(candidates) > 1:
        raise SeveralArraysError(f"{path} holds several arrays ({', '.join(candidates)}).")
    return numeric[candidates[0]]


def _as_matrix(path: Path, array: Array) -> Array:
    if array.squeeze().ndim > 2:
        raise InputError(
            f"{path} holds an array of shape {array.shape}. Save each sample as a file of its own "
            "with one or two dimensions."
        )
    return np.ascontiguousarray(np.atleast_2d(array.squeeze()), dtype=np.float64)
