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
_NOT_SIGNALS = {
    "an events file": {"onset", "duration"},
    "a confounds file": {"framewise_displacement", "trans_x"},
}


def read_grid(path: Path, variable: str | None = None, margins: Margins = UNKNOWN_MARGINS) -> Grid:
    """The matrix in a file; `variable` chooses among several. `margins` are for text."""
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
    if suffix == ".netts":
        return replace(grid.transposed(), regions_in_columns=True)
    _require_signals(path, grid)
    return without_clocks(path, _rows_like_columns(grid))


def is_text_matrix(path: Path) -> bool:
    """Whether the file is read as delimited text: by its extension, or since it has none.

    Accepted: `sc.csv`, BrainNet's `sc.edge`, probtrackx's `fdt_network_matrix`, and `sc_thr0.25`.
    Refused: `sc.json`.
    """
    suffix = path.suffix.lower()
    return suffix in (*TEXT_SUFFIXES, ".edge") or not re.fullmatch(r"\.[a-z][a-z0-9]*", suffix)


def _rows_like_columns(grid: Grid) -> Grid:
    """A matrix of regions by regions may have been sorted along one axis alone."""
    rows, columns = grid.row_names or [], grid.column_names or []
    if rows == columns or sorted(rows) != sorted(columns) or len(set(rows)) < len(rows):
        return grid
    aligned = replace(grid, values=grid.values[list(map(rows.index, columns))], row_names=columns)
    may_be_volumes = as_numbers(rows) is not None and not is_symmetric(aligned.values)
    return grid if may_be_volumes else aligned


def _require_signals(path: Path, grid: Grid) -> None:
    names = set(map(column_key, [*grid.labels, *(grid.column_names or [])]))
    for what, columns in _NOT_SIGNALS.items():
        if columns <= names:
            raise InputError(f"{path} is {what}, not regional data. Name the signals' file here.")
