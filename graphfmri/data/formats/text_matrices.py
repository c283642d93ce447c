"""A matrix in delimited text, told apart from its title, header, ids, indices and times."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from statistics import mode

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.margins import (
    UNKNOWN_MARGINS,
    Margins,
    evident_margins,
    label_rows_and_columns,
)
from graphfmri.data.table import roles
from graphfmri.data.table.cells import Row, read_rows
from graphfmri.data.table.columns import (
    MISSING_CODE,
    Doubtful,
    as_numbers,
    column_key,
    id_key,
    is_missing,
    is_number,
    require_no_doubt,
)
from graphfmri.data.table.numerals import is_numeral, with_plain_numbers
from graphfmri.data.table.roles import has_role
from graphfmri.data.table.summary_rows import without_summary_rows
from graphfmri.errors import InputError

_LABEL_ROLES = roles.SAVED_INDEX, roles.PERSON, roles.RECORDING, roles.REGION
_MEASUREMENT = re.compile(r"[-+(]?\d+[.,]\d")  # with a unit or a stray mark, and still no label
_NULLS = {"none", "null"}  # in a table they can be labels, as of a medication, but not here
_UNLIKELY_BY_CHANCE = 10  # this many integers do not ascend by accident


def read_text_grid(
    path: Path,
    skip_empty_rows: bool = False,
    not_data: Collection[str] = (),
    every_column: bool = False,
    margins: Margins = UNKNOWN_MARGINS,
) -> Grid:
    """`skip_empty_rows` is for callers that check the number of rows themselves.

    `not_data` names further columns of labels. With `every_column`, as for confounds, only text
    and a saved index are labels. `margins` are those that other files show to be labels.
    """
    rows, delimiter = read_rows(path)
    rows = _trimmed(path, rows)
    worded = _worded_columns(rows)
    header, body = _split_header(path, rows, worded, delimiter)
    if header is None and _lacks_only_a_corner(body):
        header = body[0].cells
        body = body[1:]
    body = _checked_body(path, body, delimiter, skip_empty_rows)
    body = _with_plain_numbers(path, body, delimiter, has_header=header is not None)
    body = without_summary_rows(body)
    # A separator at the end of every line is no column.
    width = max(row.extent for row in (Row(0, header or []), *body))
    values = _numbers(path, body, worded)[:, :width]
    numeric = np.delete(values, worded, axis=1)
    evident = evident_margins(numeric)
    has_header = margins.first_row or evident.first_row
    has_row_labels = margins.first_column or (evident.first_column and header is None)
    if header is None and len(body) > 1 and (has_header or _is_numbered_header(numeric)):
        header, body, values = body[0].cells, body[1:], values[1:]
    elif header is not None and len(header) == values.shape[1] - 1:
        header = ["", *header]  # R writes no name above its row names
    names = list(map(_name, header[:width])) if header else None

    if every_column:
        found = [n for n, name in enumerate(names or []) if has_role(name, roles.SAVED_INDEX)]
    else:
        found = _label_columns(names, values, set(map(column_key, not_data)), worded)
        if has_row_labels and not worded:
            found.append(0)
    positions = sorted({*worded, *found})
    _require_no_doubt(body, positions)
    values = np.delete(values, positions, axis=1)
    if not np.isfinite(values).any():
        raise InputError(f"{path} holds no numbers. It should be a matrix of regional values.")
    labels: dict[str, list[str]] = {}
    for position in sorted(positions, key=lambda position: position not in worded):
        labels.setdefault(names[position] if names else "", [row.cells[position] for row in body])
    distinct = [name for name, cells in labels.items() if len(set(cells)) == len(cells)]
    corner = next((name for name in distinct if has_role(name, roles.TIME)), None)
    corner = next(iter(distinct), None) if corner is None else corner
    return Grid(
        values,
        column_names=names and [name for n, name in enumerate(names) if n not in positions],
        row_names=None if corner is None else list(map(_name, labels[corner])),
        corner=column_key(corner or ""),
        labels=labels,
    )


def _label_columns(
    names: list[str] | None, values: Array, not_data: set[str], worded: list[int]
) -> list[int]:
    """The columns of numbers that are no data: by their names, or since they count the rows."""
    found: list[int] = []
    if not worded and values.shape[1] > 1 and (names is None or len(values) > 4):
        found = [0] if _counts(values[:, 0], values[:, 1:]) else []
    even = _rises_evenly(values)
    for position, name in enumerate(names or []):
        is_time = has_role(name, roles.TIME) and (
            column_key(name).startswith("time") or (np.diff(values[:, position]) >= 0).all()
        )
        if is_time or even[position] or column_key(name) in not_data or _is_heading(name, False):
            found.append(position)
    return found


def _is_remark(row: Row, worded: list[int]) -> bool:
    """Whether a `#` takes the row out of the data. In a column of labels, `#12` is one of them."""
    return row.is_comment or (row.starts_with_hash and 0 not in worded)


def _is_text(cell: str) -> bool:
    """Whether the cell is neither a number, in any notation, nor a missing value."""
    try:
        float(cell)
    except ValueError:
        return not (_has_no_value(cell) or is_numeral(cell))
    return "_" in cell  # Python reads the edge `1_2` as 12


def _has_no_value(cell: str) -> bool:
    return is_missing(cell) or cell.casefold() in _NULLS


def _name(cell: str) -> str:
    """Label 7 may have been saved as 7.0, and XCP-D may add a hash of its settings."""
    if is_number(cell):
        return str(int(float(cell))) if "e" in cell and not float(cell) % 1 else id_key(cell)
    return cell.partition("_hash-")[0]


def _trimmed(path: Path, rows: list[Row]) -> list[Row]:
    """Without the empty rows around the matrix and the empty columns to its left."""
    filled = [position for position, row in enumerate(rows) if row.extent]
    if not filled:
        raise InputError(f"{path} is empty. It should be a matrix of regional values.")
    rows = rows[filled[0] : filled[-1] + 1]
    while not any(row.cells[0] for row in rows if row.cells):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    return [row for row in rows if row.cells]


def _with_plain_numbers(path: Path, body: list[Row], delimiter: str, has_header: bool) -> list[Row]:
    """The body in plain numbers, where each is judged beside those that measure the same."""
    first = body[0]
    if len(body) == 1:
        return [_plain_row(path, first, delimiter)]
    if not has_header and all(cell.isdecimal() for cell in first.cells if cell):
        # These may be the regions' numbers, which say nothing of the values below them.
        return [first, *with_plain_numbers(path, body[1:], delimiter)]
    return with_plain_numbers(path, body, delimiter)


def _plain_row(path: Path, row: Row, delimiter: str) -> Row:
    """One row in plain numbers. It is a map or a header, so its cells are judged as one column."""
    column = with_plain_numbers(path, [Row(row.line, [cell]) for cell in row.cells], delimiter)
    return Row(row.line, [one.cells[0] for one in column])


def _require_no_doubt(body: list[Row], label_positions: list[int]) -> None:
    for row in body:
        if set(map(type, row.cells)) != {str}:  # quick, since most rows hold only plain text
            require_no_doubt(_data_cells(row, label_positions))


def _worded_columns(rows: list[Row]) -> list[int]:
    """The columns that hold text in most rows, or in any row below a heading such as `subject`."""
    wide_rows = [row for row in rows if row.extent > 1 and not row.starts_with_hash]
    below_header = wide_rows[1:]

    def is_word(row: Row, position: int) -> bool:
        cell = row.cells[position] if position < len(row.cells) else ""
        return _is_text(cell) and not _MEASUREMENT.match(cell)

    def count_words(position: int) -> int:
        return sum(is_word(row, position) for row in below_header)

    spread = below_header[:: max(len(below_header) // 3, 1)]  # most columns need no closer look
    likely = {n for row in spread for n in range(len(row.cells)) if is_word(row, n)}
    headings = wide_rows[0].cells if wide_rows else []
    headed = {n for n, name in enumerate(headings) if has_role(name, roles.PERSON, roles.RECORDING)}
    return sorted(
        {n for n in likely if 2 * count_words(n) > len(below_header)}
        | {n for n in headed if count_words(n)}
    )


def _data_cells(row: Row, worded: list[int]) -> list[str]:
    """With the labels blanked."""
    if not worded:
        return row.cells
    return ["" if position in worded else cell for position, cell in enumerate(row.cells)]


def _split_header(
    path: Path, rows: list[Row], worded: list[int], delimiter: str
) -> tuple[list[str] | None, list[Row]]:
    """The names of the columns, if there are any, and the rows of data without their comments."""

    def is_data(row: Row) -> bool:
        cells = _data_cells(row, worded)
        if row.starts_with_hash and (row is rows[0] or _is_remark(row, worded)):
            return False
        if not any(cells):
            return False
        above_labels = (cell for n, cell in enumerate(row.cells) if n in worded)
        heading = row is rows[0] and any(map(_is_heading, above_labels))
        return not heading and not any(map(_is_text, cells))

    start = next((position for position, row in enumerate(rows) if is_data(row)), None)
    if start is None:
        word = next(filter(_is_text, _data_cells(rows[-1], worded)), rows[-1].cells[0])
        raise InputError(
            f"{path}, line {rows[-1].line}: '{word[:40]}' is not a number, and no row is all "
            "numbers. A matrix of regional values has text only in its header and its labels."
        )
    body = [row for row in rows[start:] if not _is_remark(row, worded)]
    width = max(mode(row.extent for row in body), 1)
    header = None
    for row in rows[:start]:
        cells = row.cells[1:] if row.cells[0] == "#" else row.cells
        cells = [cell.lstrip("#").strip() for cell in cells]
        numbers = list(filter(is_numeral, cells))
        if header is None or row.starts_with_hash:  # whole numbers may then be the regions' labels
            numbers = [cell for cell in numbers if not _is_whole(cell)]
        if 2 * len(numbers) >= width > 1 and not _is_heading(cells[0]):
            for word in filter(_is_text, _data_cells(row, worded)):
                _number(path, row.line, word)  # a row of data with a stray word: name the word
        filled = sum(map(bool, cells))
        if filled >= min(width, max(2, width - 1)) and Row(0, cells).extent <= len(body[0].cells):
            if header is None or len(set(cells)) >= len(set(header)):  # not a row of units
                header = _plain_row(path, Row(row.line, cells), delimiter).cells
        elif 2 * filled > width > 3 and not row.starts_with_hash:
            raise InputError(
                f"{path}, line {row.line}: the header has {filled} names for {width} columns. "
                "Give each column one name."
            )
    return header, body


def _lacks_only_a_corner(rows: list[Row]) -> bool:
    """Return whether the first row is numeric labels, with no cell above those of the rows.

    R writes a matrix so. A first row of data that was cut short has no such labels below it.
    """
    if not rows or any(len(row.cells) != len(rows[0].cells) + 1 for row in rows[1:]):
        return False
    first_row = as_numbers(rows[0].cells)
    first_column = as_numbers(row.cells[0] for row in rows[1:])
    if first_row is None or first_column is None:
        return False
    return label_rows_and_columns(first_row, first_column)


def _checked_body(path: Path, body: list[Row], delimiter: str, skip_empty: bool) -> list[Row]:
    empty = [row for row in body if not row.extent]
    if empty and not skip_empty:
        raise InputError(
            f"{path}, line {empty[0].line}: the row is empty. Delete it, or fill it with n/a if it "
            "stands for a missing volume or region."
        )
    body = [row for row in body if row.extent]
    width = mode(len(row.cells) for row in body)
    for row in body:
        if len(row.cells) < width or row.extent > width:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} values where other rows have {width}. "
                "The file may be truncated; write n/a for a missing value."
            )
    if delimiter == "," and all(re.fullmatch(r"-?\d+,\d+", ",".join(row.cells)) for row in body):
        raise InputError(
            f"{path}, line {body[0].line}: '{','.join(body[0].cells)}' may be one number or two. "
            "Save the file with decimal points."
        )
    return [Row(row.line, row.cells[:width]) for row in body]


def _is_whole(numeral: str) -> bool:
    return is_number(numeral) and float(numeral).is_integer()


def _numbers(path: Path, body: list[Row], worded: list[int]) -> Array:
    """(n_rows, n_cells), with NaN for missing values and for the columns of text."""
    values = np.empty((len(body), len(body[0].cells)))
    for target, row in zip(values, body, strict=True):
        cells = _data_cells(row, worded)
        try:
            if "_" in "".join(cells):
                raise ValueError("Python allows underscores in numbers, and files do not")
            target[:] = list(map(float, cells))
        except ValueError:
            target[:] = [_number(path, row.line, cell) for cell in cells]
    values[values == MISSING_CODE] = np.nan
    return values


def _number(path: Path, line: int, cell: str) -> float:
    """The cell's value. One in doubt is NaN for now, since its column may prove to be of ids."""
    if "_" not in cell:
        with suppress(ValueError):
            return float(cell)
    if _has_no_value(cell) or isinstance(cell, Doubtful):
        return np.nan
    raise InputError(
        f"{path}, line {line}: '{cell[:40]}' is not a number. Remove it, or write n/a for a "
        "missing value."
    )


def _is_heading(name: str, of_times: bool = True) -> bool:
    return has_role(name, *_LABEL_ROLES) or (of_times and has_role(name, roles.TIME))


def _is_numbered_header(values: Array) -> bool:
    if values.shape[1] > 2 and _counts(values[1:, 0], values[1:, 1:]):  # any corner will do
        return _counts(values[0, 1:], values[1:, 1:])
    return _counts(values[0], values[1:])


def _rises_evenly(values: Array) -> Array:
    """For each column, whether it is a straight line, which no measurement is."""
    steps = np.diff(np.where(np.isinf(values), np.nan, values), axis=0)
    if len(values) <= 4:
        return np.zeros(values.shape[1], bool)
    return (np.abs(steps - steps[0]) < 0.01 * steps[0]).all(axis=0)


def _counts(line: Array, rest: Array) -> bool:
    """Whether a row or column numbers the others, as labels or times do, and is not data."""
    if len(line) < 2 or not np.isfinite(line).all() or len(np.unique(line)) < len(line):
        return False
    if _rises_evenly(line[:, None])[0]:
        return True
    if (line % 1).any() or line.min() < 0:
        return False
    data = rest[np.isfinite(rest) & (rest != 0)]
    if data.size and np.mean(data % 1 == 0) < 0.5:
        return True
    if line.min() <= 1 and np.ptp(line) == len(line) - 1 and len(line) > 2:
        return True
    return len(line) >= _UNLIKELY_BY_CHANCE and bool((np.diff(line) > 0).all())
