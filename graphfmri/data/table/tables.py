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
_TITLE_LINES = 20  # how far down an expected name is sought, since the data may hold it too


def read_table(path: Path, expected: Sequence[str] = (), unnamed: str = "") -> pd.DataFrame:
    """Return a table of text cells, with None where blank, indexed by the file's line numbers.

    `expected` are column names that help to tell the header from a title above it. Columns without
    a heading are left out, except that the first is kept under the name `unnamed`, if given.
    """
    rows, delimiter = read_rows(path)
    # A comment of several cells stays for now, since it may be the header.
    rows = [row for row in rows if row.extent and not (row.is_comment and row.extent == 1)]
    header_position = _header_position(rows, expected, delimiter)
    # Files that were joined end to end repeat their header.
    body = [
        row
        for row in rows[header_position + 1 :]
        if row.cells != rows[header_position].cells and not row.is_comment
    ]
    if not body:
        raise InputError(f"{path} has no rows. It needs a header and at least one row below it.")
    names = _column_names(path, _as_header(rows[header_position], delimiter), body)
    if delimiter == " " and len(names) == 1:  # the spaces of `Left Thalamus` separate nothing
        body = [Row(row.line, [" ".join(row.cells)]) for row in body]
    if "" in names:
        names[names.index("")] = unnamed
    _require_even_widths(path, names, body, delimiter)
    body = without_summary_rows(with_plain_numbers(path, body, delimiter))
    table = text_table(
        {name: _column_cells(body, position, name) for position, name in enumerate(names) if name}
    )
    table.index = pd.Index([row.line for row in body])
    return table


def _as_header(row: Row, delimiter: str) -> Row:
    """Return the row without the `# ` that NumPy puts before a header. A name may be `#`."""
    first, *others = row.cells
    if first == "#" and delimiter == " ":
        return Row(row.line, others)
    return Row(row.line, [first.removeprefix("# "), *others])


def _header_position(rows: list[Row], expected: Sequence[str], delimiter: str) -> int:
    """Return the position of the first row with an expected name, or else of the first wide one.

    Accepted: `file,subject,score` below a title. Refused: the title `Exported:,today` above it.
    """
    if not rows:
        return 0
    usual_width = mode(row.extent for row in reversed(rows))  # the lower rows win a tie
    expected_keys = set(map(column_key, expected))
    if delimiter == " " and rows[0].extent == 1 and _has_expected_name(rows[0], expected_keys):
        return 0  # the table has a single column, however many words its cells have

    possible_headers = {}
    for position, row in enumerate(rows):
        below = rows[position + 1] if position + 1 < len(rows) else row
        header = _as_header(row, delimiter)
        # A comment is the header only if it fits the columns, and no other header follows it.
        if not row.is_comment or (
            header.extent == usual_width and _is_above_data(header, below, expected_keys)
        ):
            possible_headers[position] = header

    for position, header in list(possible_headers.items())[:_TITLE_LINES]:
        # R's header is one short, with no name above the row numbers.
        if header.extent >= usual_width - 1 and _has_expected_name(header, expected_keys):
            return position
    for position, header in possible_headers.items():
        if header.extent >= usual_width:
            return position
    return 0


def _is_above_data(header: Row, below: Row, expected_keys: set[str]) -> bool:
    """Return whether the row below a comment is data: it has numbers, or follows expected names.

    Accepted: `# onset duration` above `0 12`. Refused: `# first run` above `onset duration`.
    """
    if below.is_comment or _has_expected_name(below, expected_keys):
        return False
    return _has_expected_name(header, expected_keys) or any(map(is_numeral, below.cells))


def _has_expected_name(row: Row, expected_keys: set[str]) -> bool:
    return not expected_keys.isdisjoint(map(column_key, row.cells))


def _column_names(path: Path, header: Row, body: list[Row]) -> list[str]:
    """Return each column's heading, which may be empty, or refuse two that are spelt alike."""
    names = header.cells[: header.extent]
    row_numbers = {str(number + 1) for number in range(len(body))}
    rows_are_one_longer = all(row.extent == len(names) + 1 for row in body)
    if rows_are_one_longer and {row.cells[0] for row in body} == row_numbers:
        names = ["", *names]  # R writes no name above its row numbers
    seen_keys = set()
    for name in filter(None, names):
        if column_key(name) in seen_keys:
            raise InputError(
                f"{path}, line {header.line}: two columns are named '{name}'. The first row must "
                "give each column a name of its own."
            )
        seen_keys.add(column_key(name))
    return names


def _require_even_widths(path: Path, names: list[str], body: list[Row], delimiter: str) -> None:
    """Refuse the first row whose cells may not be under their own headings."""
    for row in body:
        # Where spaces separate the cells, an empty one leaves no trace and shifts the rest.
        may_be_shifted = delimiter == " " and row.extent < len(names)
        if row.extent > len(names) or may_be_shifted:
            raise InputError(
                f"{path}, line {row.line}: {row.extent} cells under a header of "
                f"{len(names)}. Name every column, and quote values that contain the separator."
            )


def _column_cells(body: list[Row], position: int, name: str) -> list[str | None]:
    """Return one column's cells, with None for the blank ones."""
    is_of_ids = holds_ids(name)  # `1,001` names the same person whichever number it is
    column: list[str | None] = []
    for row in body:
        cell = row.cells[position] if position < len(row.cells) else ""
        if isinstance(cell, Doubtful) and not is_of_ids:
            column.append(cell)
        else:
            column.append(None if cell.casefold() in BLANKS else str(cell))
    return column
