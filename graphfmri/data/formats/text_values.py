"""The cells of a text matrix as words, missing values or numbers."""

from contextlib import suppress
from pathlib import Path

import fastnumbers
import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.table.cells import Row
from graphfmri.data.table.columns import MISSING_CODE, Doubtful, is_missing, require_no_doubt
from graphfmri.data.table.numerals import is_numeral, with_plain_numbers
from graphfmri.errors import InputError

CHARACTERS_SHOWN = 40
"""How much of a cell a message quotes."""

_NULLS = {"none", "null"}  # in a table they can be labels, as of a medication, but not here


def is_text(cell: str) -> bool:
    """Return whether the cell is neither a number, in any notation, nor a missing value.

    Accepted: `V1`, and the edge `1_2`. Refused: `1,5`, `inf`, `n/a`, `None`.
    """
    try:
        float(cell)
    except ValueError:
        return not (_has_no_value(cell) or is_numeral(cell))
    return "_" in cell  # Python reads `1_2` as 12


def _has_no_value(cell: str) -> bool:
    return is_missing(cell) or cell.casefold() in _NULLS


def data_cells(row: Row, label_columns: list[int], blank: str = "") -> list[str]:
    """Return the row's cells, with a `blank` in place of those in these columns."""
    if not label_columns:
        return row.cells
    return [blank if column in label_columns else cell for column, cell in enumerate(row.cells)]


def plain_body(path: Path, body: list[Row], delimiter: str, has_header: bool) -> list[Row]:
    """Return the rows in plain numbers, where each is judged beside those that measure the same."""
    first = body[0]
    if len(body) == 1:
        return [plain_row(path, first, delimiter)]
    if not has_header and all(cell.isdecimal() for cell in first.cells if cell):
        # These may be the regions' numbers, which say nothing of the values below them.
        return [first, *with_plain_numbers(path, body[1:], delimiter)]
    return with_plain_numbers(path, body, delimiter)


def plain_row(path: Path, row: Row, delimiter: str) -> Row:
    """Return a map or a header in plain numbers. Its cells are judged as if they were a column."""
    as_column = [Row(row.line, [cell]) for cell in row.cells]
    plain_column = with_plain_numbers(path, as_column, delimiter)
    return Row(row.line, [single.cells[0] for single in plain_column])


def matrix_values(path: Path, body: list[Row], text_columns: list[int]) -> Array:
    """Return (n_rows, n_cells) numbers, with NaN for missing values and in the columns of text."""
    values = np.empty((len(body), len(body[0].cells)))
    for row_values, row in zip(values, body, strict=True):
        cells = data_cells(row, text_columns, blank="nan")
        try:  # quickly, for a row of nothing but plain numbers
            if not "".join(cells).isascii():
                raise ValueError("a footnote's ² would be read as 2")
            fastnumbers.try_array(cells, row_values)
        except ValueError:
            row_values[:] = [cell_value(path, row.line, cell) for cell in cells]
    return without_missing_code(values)


def without_missing_code(values: Array) -> Array:
    """Return the values with NaN for the number that stands for a missing one."""
    return np.where(values == MISSING_CODE, np.nan, values)


def cell_value(path: Path, line: int, cell: str) -> float:
    """Return the cell's number, or NaN if it is missing, or refuse it.

    A `Doubtful` cell is not refused yet, since its column may prove to be of ids.
    """
    if "_" not in cell:
        with suppress(ValueError):
            return float(cell)
    if _has_no_value(cell) or isinstance(cell, Doubtful):
        return np.nan
    raise InputError(
        f"{path}, line {line}: '{cell[:CHARACTERS_SHOWN]}' is not a number. Remove it, or write "
        "n/a for a missing value."
    )


def require_no_doubtful_data(body: list[Row], label_columns: list[int]) -> None:
    """Refuse the first `Doubtful` cell outside the columns of labels."""
    for row in body:
        if set(map(type, row.cells)) != {str}:  # quick, since most rows hold only plain text
            require_no_doubt(data_cells(row, label_columns))
