"""Data frames as CSV files, in which whatever users wrote stays text.

A map of 1000 regions has half a million rows, and pandas takes seconds to write their cells one by
one. Here each of a column's different values is written only once, and its numbers in one call.
"""

import io
import re

import numpy as np
import orjson
import pandas as pd

from graphfmri.arrays import Array

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""How a spreadsheet's formula starts. Apostrophes may lead, so that adding one can be undone."""
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[,"\n\r]')
_ROWS_AT_ONCE = 20_000  # a cell takes many times its length in memory until its line is joined


def as_csv(frame: pd.DataFrame) -> bytes:
    """Return the frame as CSV, with an apostrophe before text that a spreadsheet would run.

    A number has the fewest digits that give it back, and a missing value is an empty cell.
    """
    file = io.BytesIO()
    file.write(_lines([[_cell(name)] for name in frame.columns]))
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame.iloc[start : start + _ROWS_AT_ONCE]
        file.write(_lines([_cells(column) for _, column in rows.items()]))
    return file.getvalue()


def from_csv_cell(value: object) -> object:
    """Return a cell without the apostrophe that `as_csv` may have put before it."""
    if isinstance(value, str) and value.startswith("'") and _FORMULA.match(value):
        return value[1:]
    return value


def _lines(columns: list[list[str]]) -> bytes:
    """Return the lines of these columns' cells, each with its line end."""
    if len(columns) == 1:  # readers skip an empty line
        columns = [[cell or '""' for cell in columns[0]]]
    lines = map(",".join, zip(*columns, strict=True))
    return ("\n".join(lines) + "\n").encode()


def _cells(column: pd.Series) -> list[str]:
    """Return the cell of each of the column's values."""
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        # Lists cannot be hashed, and 1, 1.0 and True would count as one value.
        values = zip(column, column.isna(), strict=True)
        return ["" if is_missing else _cell(value) for value, is_missing in values]
    if column.dtype in (np.float32, np.float64):
        bits = column.to_numpy().view(f"i{column.dtype.itemsize}")  # which tell 0.0 from -0.0
        codes, distinct = pd.factorize(bits)
        cells = _cells_of_floats(distinct.view(column.dtype))
    else:
        codes, distinct = column.factorize()
        cells = [_cell(text) for text in distinct.astype(str).tolist()]
    # A missing text has the code −1, and so takes the last cell.
    return np.array([*cells, ""], dtype=object)[codes].tolist()


def _cells_of_floats(values: Array) -> list[str]:
    """Return the cells of (n_rows,) numbers, which orjson writes much faster than Python does."""
    as_list = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    cells = as_list[1:-1].decode().replace("null", "").split(",")
    for row in np.flatnonzero(np.isinf(values)):  # JSON has only `null` for these too
        cells[row] = _cell(values[row])
    return cells


def _cell(value: object) -> str:
    text = str(value)
    if isinstance(value, str) and _is_formula(text):
        text = f"'{text}"
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text


def _is_formula(text: str) -> bool:
    """True of `=1+1` and `@name`; not of `-0.5`, which is only a number."""
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
