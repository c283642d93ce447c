"""Tables with a header: samples, phenotypes, events."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mode

import pandas as pd

from graphfmri.data.table.cells import Row, read_rows
from graphfmri.data.table.columns import BLANKS, Doubtful, column_key, text_table
from graphfmri.data.table.numerals import is_numeral, with_plain_numbers
from graphfmri.data.table.roles import holds_ids
from graphfmri.data.table.summary_rows import without_summary_rows
from graphfmri.errors import InputError

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")
_TITLE_LINES = 20


def read_table(path: Path, expected: Sequence[str] = (), unnamed: str = "") -> pd.DataFrame:
    """Text cells, None where blank, indexed by line number.

    `expected` are column names that help to tell the header from a title above it. Columns without
    a heading are left out, except that the first is kept under the name `unnamed`, if given.
    """
    rows, delimiter = read_rows(path)
    rows = [row for row in rows if row.extent and not (row.is_comment and row.extent == 1)]
    start = _header_position(rows, expected, delimiter)
    body = [
        row for row in rows[start + 1 :] if row.cells != rows[start].cells and not row.is_comment
    ]
    if not body:
        raise InputError(f"{path} has no rows. It needs a header and at least one row below it.")
    names = _names(path, _as_header(rows[start], delimiter), body)
    if delimiter == " " and len(names) == 1:  # the spaces of `Left Thalamus` separate nothing
        body = [Row(row.line, [" ".join(row.cells)]) for row in body]
    if "" in names:
        names[names.index("")] = unnamed
    _check_widths(path, names, body, delimiter)
    body = without_summary_rows(with_plain_numbers(path, body, delimiter))
    table = text_table(
        {name: _column(body, position, name) for position, name in enumerate(names) if name}
    )
    table.index = pd.Index([row.line for row in body])
    return table


def _as_header(row: Row, delimiter: str) -> Row:
    """The row without the `# ` that NumPy puts before a header. A column may be named `#`."""
    first, *others = row.cells
    if first == "#" and delimiter == " ":
        return Row(row.line, others)
    return Row(row.line, [first.removeprefix("# "), *others])


def _header_position(rows: list[Row], expected: Sequence[str], delimiter: str) -> int:
    """The first row with an expected name, or else the first that is as wide as most."""
    if not rows:
        return 0
    usual = mode(row.extent for row in reversed(rows))
    keys = set(map(column_key, expected))
    if delimiter == " " and rows[0].extent == 1 and _has_any(rows[0], keys):
        return 0  # of a single column, however many words its cells have
    candidates = {}
    for position, row in enumerate(rows):
        below = rows[position + 1] if position + 1 < len(rows) else row
        header = _as_header(row, delimiter)
        # A comment is the header only if it fits the columns, and no other header follows it.
        if not row.is_comment or (header.extent == usual and _is_above_data(header, below, keys)):
            candidates[position] = header
    for position, header in list(candidates.items())[:_TITLE_LINES]:
        if header.extent >= usual - 1 and _has_any(header, keys):
            return position
    return next((position for position, row in candidates.items() if row.extent >= usual), 0)


def _is_above_data(header: Row, below: Row, keys: set[str]) -> bool:
    """Whether the row below is data: by its numbers, or since the expected names came before it."""
    if below.is_comment or _has_any(below, keys):
        return False
    return _has_any(header, keys) or any(map(is_numeral, below.cells))


def _has_any(row: Row, keys: set[str]) -> bool:
    return not keys.isdisjoint(map(column_key, row.cells))


def _names(path: Path, header: Row, body: list[Row]) -> list[str]:
    names = header.cells[: header.extent]
    row_numbers = {str(number + 1) for number in range(len(body))}
    one_longer = all(row.extent == len(names) + 1 for row in body)
    if one_longer and {row.cells[0] for row in body} == row_numbers:
        names = ["", *names]  # R writes no name above its row numbers
    seen = set()
    for name in filter(None, names):
        if column_key(name) in seen:
            raise InputError(
                f"{path}, line {header.line}: two columns are named '{name}'. The first row must "
                "give each column a name of its own."
            )
        seen.add(column_key(name))
    return names


def _check_widths(path: Path, names: list[str], body: list[Row], delimiter: str) -> None:
    # Where spaces separate the cells, an empty one leaves no trace and shifts the rest.
    ragged = [
        row
        for row in body
        if row.extent > len(names) or (delimiter == " " and row.extent < len(names))
    ]
    if ragged:
        raise InputError(
            f"{path}, line {ragged[0].line}: {ragged[0].extent} cells under a header of "
            f"{len(names)}. Name every column, and quote values that contain the separator."
        )


def _column(body: list[Row], position: int, name: str) -> list[str | None]:
    """One column's cells, with None for the blank ones."""
    is_of_ids = holds_ids(name)  # `1,001` names the same person whichever number it is
    column: list[str | None] = []
    for row in body:
        cell = row.cells[position] if position < len(row.cells) else ""
        if isinstance(cell, Doubtful) and not is_of_ids:
            column.append(cell)
        else:
            column.append(None if cell.casefold() in BLANKS else str(cell))
    return column
