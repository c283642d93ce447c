"""A matrix in delimited text, told apart from its title, header and index column."""

import re
from pathlib import Path
from statistics import mode

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.cells import Row, read_rows
from graphfmri.io.columns import BLANKS, column_key, label_key
from graphfmri.io.grid import Grid

TIME_HEADING = re.compile(
    r"(t|tr|times?|time_?points?|vol|volumes?|frames?|seconds?)(_?\(?m?s\)?)?"
)
REGION_HEADING = re.compile(r"(regions?|rois?|nodes?|parcels?|labels?|channels?)(_?(name|id))?")
_OTHER_HEADING = re.compile(r"|index|unnamed:_0|row|id|scan|sample|(subject|participant)(_?id)?")
_MEASUREMENT = re.compile(r"[-+(]?\d+[.,]\d")  # with a unit or a stray mark, and still no label
_NO_VALUE = BLANKS | {"na", "<na>"}
_UNLIKELY_BY_CHANCE = 10  # this many integers do not ascend by accident


def read_text_grid(path: Path, skip_empty_rows: bool = False) -> Grid:
    """`skip_empty_rows` is for callers that check the number of rows themselves."""
    rows, delimiter = read_rows(path)
    rows = _trimmed(path, rows)
    if delimiter != ",":
        rows = _with_decimal_points(path, rows)
    n_labels = _label_columns(rows)
    header, body = _split_header(path, rows, n_labels)
    body = _checked_body(path, body, delimiter, skip_empty_rows)
    values = _numbers(path, body, n_labels)
    # A separator at the end of every line is no column.
    width = max(row.extent for row in (Row(0, header or []), *body))
    values = values[:, : width - n_labels]
    width = n_labels + values.shape[1]

    if header is None and len(body) > 1 and _is_numbered_header(values):
        header, body, values = body[0].cells, body[1:], values[1:]
    elif header is not None and len(header) == width - 1:
        header = ["", *header]  # R writes no name above its row names
    heading = column_key(header[0]) if header else None
    if not n_labels and values.shape[1] > 1 and _is_index(heading, values):
        n_labels, values = 1, values[:, 1:]
    if not np.isfinite(values).any():
        raise InputError(f"{path} holds no numbers. It should be a matrix of regional values.")
    return Grid(
        values,
        column_names=_names(header[n_labels:width]) if header else None,
        row_names=_names([row.cells[0] for row in body]) if n_labels else None,
        corner=heading if heading and n_labels else "",
    )


def _is_text(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return cell.casefold() not in _NO_VALUE
    return False


def _names(cells: list[str]) -> list[str]:
    return [cell if _is_text(cell) or not cell[:1].isdigit() else label_key(cell) for cell in cells]


def _trimmed(path: Path, rows: list[Row]) -> list[Row]:
    """Without the empty rows around the matrix and the empty columns to its left."""
    filled = [position for position, row in enumerate(rows) if row.extent]
    if not filled:
        raise InputError(f"{path} is empty. It should be a matrix of regional values.")
    rows = rows[filled[0] : filled[-1] + 1]
    while not any(row.cells[0] for row in rows if row.cells):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    return [row for row in rows if row.cells]


def _with_decimal_points(path: Path, rows: list[Row]) -> list[Row]:
    comma = re.compile(r"[-+]?\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
    first = next(
        (row for row in rows if "," in "".join(row.cells) and any(map(comma.fullmatch, row.cells))),
        None,
    )
    if first is None:
        return rows
    if any("." in cell and not _is_text(cell) for row in rows for cell in row.cells):
        raise InputError(
            f"{path}, line {first.line}: numbers are written with both commas and points. Save "
            "them with one decimal mark and no thousands separator."
        )
    return [
        Row(row.line, [c.replace(",", ".") if comma.fullmatch(c) else c for c in row.cells])
        for row in rows
    ]


def _label_columns(rows: list[Row]) -> int:
    """How many leading columns hold text in most rows."""
    below_header = [row for row in rows if row.extent > 1 and not row.cells[0].startswith("#")][1:]
    count = 0
    for column in zip(*(row.cells for row in below_header), strict=False):
        labels = [cell for cell in column if _is_text(cell) and not _MEASUREMENT.match(cell)]
        if 2 * len(labels) <= len(column):
            break
        count += 1
    return count


def _split_header(path: Path, rows: list[Row], n_labels: int) -> tuple[list[str] | None, list[Row]]:
    def is_data(row: Row) -> bool:
        if row.cells[0].startswith("#") or row.extent <= n_labels:
            return False
        heading = n_labels and row is rows[0] and _is_heading(column_key(row.cells[0]))
        return not heading and not any(map(_is_text, row.cells[n_labels:]))

    start = next((position for position, row in enumerate(rows) if is_data(row)), None)
    if start is None:
        word = next(filter(_is_text, rows[-1].cells[n_labels:]), rows[-1].cells[0])
        raise InputError(
            f"{path}, line {rows[-1].line}: '{word[:40]}' is not a number, and no row is all "
            "numbers. A matrix of regional values has text only in its header and first column."
        )
    body = [row for row in rows[start:] if not row.cells[0].startswith("#")]
    width = max(mode(row.extent for row in body), 1)
    header = None
    for row in rows[:start]:
        cells = [cell.lstrip("#").strip() for cell in row.cells[row.cells[0] == "#" :]]
        fractions = [c for c in cells if "." in c and not _is_text(c) and float(c) % 1]
        if 2 * len(fractions) >= width > 1 and not _is_heading(column_key(cells[0])):
            _numbers(path, [row], n_labels)  # a row of data with a stray word: name the word
        filled = sum(map(bool, cells))
        if filled >= min(width, max(2, width - 1)) and Row(0, cells).extent <= len(body[0].cells):
            if header is None or len(set(cells)) >= len(set(header)):  # not a row of units
                header = cells
        elif 2 * filled > width > 3 and not row.cells[0].startswith("#"):
            raise InputError(
                f"{path}, line {row.line}: the header has {filled} names for {width} columns. "
                "Give each column one name."
            )
    return header, body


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


def _numbers(path: Path, body: list[Row], n_labels: int) -> Array:
    values = np.empty((len(body), len(body[0].cells) - n_labels))
    for target, row in zip(values, body, strict=True):
        cells = row.cells[n_labels:]
        try:
            target[:] = list(map(float, cells))
        except ValueError:
            if word := next(filter(_is_text, cells), None):
                raise InputError(
                    f"{path}, line {row.line}: '{word[:40]}' is not a number. Remove it, or write "
                    "n/a for a missing value."
                ) from None
            target[:] = [np.nan if c.casefold() in _NO_VALUE else float(c) for c in cells]
    return values


def _is_heading(key: str) -> bool:
    return any(kind.fullmatch(key) for kind in (TIME_HEADING, REGION_HEADING, _OTHER_HEADING))


def _is_numbered_header(values: Array) -> bool:
    if values.shape[1] > 2 and _counts(values[1:, 0], values[1:, 1:]):  # any corner will do
        return _counts(values[0, 1:], values[1:, 1:])
    return _counts(values[0], values[1:])


def _is_index(heading: str | None, values: Array) -> bool:
    if heading is not None and _is_heading(heading):
        return True
    return _counts(values[:, 0], values[:, 1:]) and (heading is None or len(values) > 4)


def _counts(line: Array, rest: Array) -> bool:
    """Whether a row or column numbers the others, as labels or times do, and is not data."""
    if len(line) < 2 or not np.isfinite(line).all() or len(np.unique(line)) < len(line):
        return False
    steps = np.diff(line)
    if len(line) > 4 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0):
        return True
    if (line % 1).any() or line.min() < 0:
        return False
    data = rest[np.isfinite(rest) & (rest != 0)]
    if data.size and np.mean(data % 1 == 0) < 0.5:
        return True
    if line.min() <= 1 and np.ptp(line) == len(line) - 1 and len(line) > 2:
        return True
    return len(line) >= _UNLIKELY_BY_CHANCE and bool((steps > 0).all())
