"""A matrix in delimited text, told apart from its title, header, ids, indices and times.

A label that is taken for data becomes a region or a volume, and data that are taken for a label are
lost. So the file is read in stages, the surest evidence first:

1. Words show which columns are labels (`text_labels.py`) and where the header is
   (`text_headers.py`).
2. All other cells must be numbers or missing (`text_values.py`).
3. The first row and some columns of those numbers may prove to be labels too, by their headings or
   by their values (`text_labels.py`, `margins.py`).

For speed, the stages are first tried with only the file's first lines as cells (`plain_tails.py`).
"""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from statistics import mode

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.margins import UNKNOWN_MARGINS, Margins, evident_margins
from graphfmri.data.formats.plain_tails import read_head_and_tail
from graphfmri.data.formats.text_headers import split_header
from graphfmri.data.formats.text_labels import (
    columns_of_text,
    has_numbered_header,
    numeric_label_columns,
    saved_index_columns,
)
from graphfmri.data.formats.text_values import (
    matrix_values,
    plain_body,
    require_no_doubtful_data,
    without_missing_code,
)
from graphfmri.data.table.cells import Row, read_rows
from graphfmri.data.table.columns import NAMES_REMEMBERED, column_key, id_key, is_number
from graphfmri.data.table.roles import TIME, has_role
from graphfmri.data.table.summary_rows import without_summary_rows
from graphfmri.errors import InputError


def read_text_grid(
    path: Path,
    skip_empty_rows: bool = False,
    not_data: Collection[str] = (),
    every_column: bool = False,
    margins: Margins = UNKNOWN_MARGINS,
) -> Grid:
    """Return the numbers of a text file or workbook, with its header and labels set apart.

    `skip_empty_rows` is for callers that check the number of rows themselves. `not_data` names
    further columns of labels. With `every_column`, as for confounds, only text and a saved index
    are labels. `margins` are those that other files show to be labels.
    """
    grid_of = partial(
        _grid_of,
        path,
        skip_empty_rows=skip_empty_rows,
        not_data=not_data,
        every_column=every_column,
        margins=margins,
    )
    # A message must come from the whole file, so one from its head only ends this attempt.
    with suppress(InputError, _NeedsAllCells):
        in_two_parts = read_head_and_tail(path)
        if in_two_parts is not None:
            return grid_of(*in_two_parts)
    return grid_of(*read_rows(path), tail=None)


class _NeedsAllCells(Exception):
    """The first lines have labels, or numbers that others may cast in another light."""


def _grid_of(
    path: Path,
    rows: list[Row],
    delimiter: str,
    tail: Array | None,
    *,
    skip_empty_rows: bool,
    not_data: Collection[str],
    every_column: bool,
    margins: Margins,
) -> Grid:
    """Return the grid of a file's `rows`, below which may come the plain numbers of a `tail`."""
    rows = _trimmed(path, rows)
    text_columns = columns_of_text(rows)
    header, body = split_header(path, rows, text_columns, delimiter)

    as_written = _rectangular(path, body, delimiter, skip_empty_rows)
    body = plain_body(path, as_written, delimiter, has_header=header is not None)
    was_rewritten = body is not as_written
    body = without_summary_rows(body)
    # A separator at the end of every line is no column.
    n_columns = max(row.extent for row in (Row(0, header or []), *body))
    values = matrix_values(path, body, text_columns)[:, :n_columns]
    if tail is not None:
        if text_columns or was_rewritten or len(body) < 2 or tail.shape[1] != values.shape[1]:
            raise _NeedsAllCells
        values = np.vstack([values, without_missing_code(tail)])

    numbers = np.delete(values, text_columns, axis=1) if text_columns else values
    evident = evident_margins(numbers)
    first_row_is_labels = margins.first_row or evident.first_row
    first_column_is_labels = margins.first_column or (evident.first_column and header is None)
    if header is None and len(body) > 1 and (first_row_is_labels or has_numbered_header(numbers)):
        header = body[0].cells
        body = body[1:]
        values = values[1:]
    elif header is not None and len(header) == values.shape[1] - 1:
        header = ["", *header]  # R writes no name above its row names
    names = list(map(_as_name, header[:n_columns])) if header else None

    if every_column:
        numeric_labels = saved_index_columns(names)
    else:
        numeric_labels = numeric_label_columns(names, values, not_data, text_columns)
        if first_column_is_labels and not text_columns:
            numeric_labels.append(0)
    # Words come first, since they make better row names than numbers do.
    label_columns = [*text_columns, *sorted(set(numeric_labels) - set(text_columns))]
    if tail is not None and label_columns:
        raise _NeedsAllCells
    if was_rewritten:  # which alone makes a cell doubtful
        require_no_doubtful_data(body, label_columns)

    values = np.delete(values, label_columns, axis=1)
    if not np.isfinite(values).any():
        raise InputError(f"{path} holds no numbers. It should be a matrix of regional values.")
    labels = _labels_by_heading(body, names, label_columns)
    corner = _heading_of_row_names(labels)
    if names:
        names = [name for column, name in enumerate(names) if column not in label_columns]
    return Grid(
        values,
        column_names=names,
        row_names=None if corner is None else list(map(_as_name, labels[corner])),
        corner=column_key(corner or ""),
        labels=labels,
    )


def _trimmed(path: Path, rows: list[Row]) -> list[Row]:
    """Return the rows without the empty ones around the matrix, or empty columns to its left."""
    filled = [position for position, row in enumerate(rows) if row.extent]
    if not filled:
        raise InputError(f"{path} is empty. It should be a matrix of regional values.")
    rows = rows[filled[0] : filled[-1] + 1]
    while not any(row.cells[0] for row in rows if row.cells):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    return [row for row in rows if row.cells]


def _rectangular(path: Path, body: list[Row], delimiter: str, skip_empty_rows: bool) -> list[Row]:
    """Return the rows with equally many cells, or refuse one that is empty, short or long."""
    empty_rows = [row for row in body if not row.extent]
    if empty_rows and not skip_empty_rows:
        raise InputError(
            f"{path}, line {empty_rows[0].line}: the row is empty. Delete it, or fill it with n/a "
            "if it stands for a missing volume or region."
        )
    body = [row for row in body if row.extent]
    width = mode(len(row.cells) for row in body)
    for row in body:
        if len(row.cells) < width or row.extent > width:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} values where other rows have {width}. "
                "The file may be truncated; write n/a for a missing value."
            )
    _refuse_cut_decimals(path, body, delimiter)
    return [row if len(row.cells) == width else Row(row.line, row.cells[:width]) for row in body]


def _refuse_cut_decimals(path: Path, body: list[Row], delimiter: str) -> None:
    """Refuse lines that all look like `0,15`: one column with decimal commas, or two without."""
    if delimiter == "," and all(re.fullmatch(r"-?\d+,\d+", ",".join(row.cells)) for row in body):
        raise InputError(
            f"{path}, line {body[0].line}: '{','.join(body[0].cells)}' may be one number or two. "
            "Save the file with decimal points."
        )


@lru_cache(maxsize=NAMES_REMEMBERED)
def _as_name(cell: str) -> str:
    """Return a heading or row label as a name: `7` for `7.0` and for NumPy's `7.000e+00`.

    The hash of its settings that XCP-D may add to a name is removed.
    """
    if not is_number(cell):
        return cell.partition("_hash-")[0]
    if "e" in cell and float(cell).is_integer():
        return str(int(float(cell)))
    return id_key(cell)


def _labels_by_heading(
    body: list[Row], names: list[str] | None, label_columns: list[int]
) -> dict[str, list[str]]:
    """Return the cells of each column of labels. Of those with one heading, the first is kept."""
    labels: dict[str, list[str]] = {}
    for column in label_columns:
        heading = names[column] if names else ""
        labels.setdefault(heading, [row.cells[column] for row in body])
    return labels


def _heading_of_row_names(labels: dict[str, list[str]]) -> str | None:
    """Return the heading of the labels that tell all rows apart: times, or else the first such."""
    distinct = [heading for heading, cells in labels.items() if len(set(cells)) == len(cells)]
    for heading in distinct:
        if has_role(heading, TIME):
            return heading
    return distinct[0] if distinct else None
