"""One sample's regional data, in any supported format."""

import re
from dataclasses import replace
from pathlib import Path

from graphfmri.data.formats.afni import is_netcc, read_netcc
from graphfmri.data.formats.cifti import read_cifti
from graphfmri.data.formats.clocks import without_clocks
from graphfmri.data.formats.grid import Grid, is_symmetric
from graphfmri.data.formats.margins import UNKNOWN_MARGINS, Margins
from graphfmri.data.formats.text_matrices import read_text_grid
from graphfmri.data.formats.variables import ARRAY_SUFFIXES, Variables
from graphfmri.data.table.columns import as_numbers, column_key
from graphfmri.errors import InputError

TEXT_SUFFIXES = (".tsv", ".csv", ".txt", ".1d", ".dat", ".xlsx", ".netcc", ".netts")
# Files of numbers that lie beside the signals, and the columns that give each away.
_NOT_SIGNALS = {
    "an events file": {"onset", "duration"},
    "a confounds file": {"framewise_displacement", "trans_x"},
}


def read_grid(path: Path, variable: str | None = None, margins: Margins = UNKNOWN_MARGINS) -> Grid:
    """Return the matrix in a file of regional data, with a reader chosen by its extension.

    `variable` chooses among a file's several arrays. `margins` are those of a text file that other
    files show to be labels.
    """
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        variables = Variables.read(path)
        return without_clocks(path, variables.grid(variables.choose(variable)))
    if suffix == ".nii":
        return read_cifti(path)
    if not is_text_matrix(path):
        raise InputError(
            f"{path} is not in a format that holds regional data. Use .tsv, .csv, .txt, .1D, "
            ".netcc, .netts, .npy, .npz, .mat, .ptseries.nii, .nii, .nii.gz, .img, "
            ".dtseries.nii, .dscalar.nii, .func.gii or .mgz."
        )
    if is_netcc(path):
        return read_netcc(path, variable)
    grid = read_text_grid(path, margins=margins)
    if suffix == ".netts":  # AFNI writes a row for each region
        return replace(grid.transposed(), regions_in_columns=True)
    _require_signals(path, grid)
    return without_clocks(path, _rows_like_columns(grid))


def is_text_matrix(path: Path) -> bool:
    """Return whether the file is read as delimited text: by its extension, or since it has none.

    Accepted: `sc.csv`, BrainNet's `sc.edge`, probtrackx's `fdt_network_matrix`, and `sc_thr0.25`.
    Refused: `sc.json`.
    """
    suffix = path.suffix.lower()
    has_extension = re.fullmatch(r"\.[a-z][a-z0-9]*", suffix)
    return suffix in (*TEXT_SUFFIXES, ".edge") or not has_extension


def _rows_like_columns(grid: Grid) -> Grid:
    """Return a matrix of regions by regions with its rows in the order of its columns.

    Accepted: the rows `b, c, a` under the columns `a, b, c`, as after sorting in a spreadsheet.
    Refused: the rows `1, 2, 3` under `3, 1, 2`, which may be volumes, unless that gives symmetry.
    """
    row_names = grid.row_names or []
    column_names = grid.column_names or []
    is_reordered = row_names != column_names and sorted(row_names) == sorted(column_names)
    if not is_reordered or len(set(row_names)) < len(row_names):
        return grid
    order = [row_names.index(name) for name in column_names]
    aligned = replace(grid, values=grid.values[order], row_names=column_names)
    may_be_volumes = as_numbers(row_names) is not None and not is_symmetric(aligned.values)
    return grid if may_be_volumes else aligned


def _require_signals(path: Path, grid: Grid) -> None:
    """Refuse a file whose headings show that it holds events or confounds."""
    names = set(map(column_key, [*grid.labels, *(grid.column_names or [])]))
    for what, columns in _NOT_SIGNALS.items():
        if columns <= names:
            raise InputError(f"{path} is {what}, not regional data. Name the signals' file here.")
