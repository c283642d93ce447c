"""Tables with a header: samples, phenotypes, events."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mode

import pandas as pd

from graphfmri.errors import InputError
from graphfmri.io.cells import Row, points_may_be_thousands, read_rows, thousands_doubt
from graphfmri.io.columns import BLANKS, Doubtful, column_key, is_missing, is_number, text_table

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,?\d+(e[-+]?\d+)?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TITLE_LINES = 20


def read_table(path: Path, expected: Sequence[str] = ()) -> pd.DataFrame:
    """Text cells, None where blank, indexed by line number.

    `expected` are column names that help to tell the header from a title above it.
    """
    rows, delimiter = read_rows(path)
    rows = [row for row in rows if row.extent and not _is_comment(row)]
    start = _header_position(rows, expected)
    body = [row for row in rows[start + 1 :] if row.cells != rows[start].cells]
    if not body:
        raise InputError(f"{path} has no rows. It needs a header and at least one row below it.")
    names = _names(path, rows[start], body)
    _check_widths(path, names, body, delimiter)
    columns = {
        name: [_cell(row, position) for row in body] for position, name in enumerate(names) if name
    }
    converted = _with_decimal_points(columns, delimiter)
    if delimiter == ";" or converted != columns:
        converted |= _doubting_points(
            path, columns, [row.line for row in body], converted != columns
        )
    table = text_table(converted)
    table.index = pd.Index([row.line for row in body])
    return table


def _is_comment(row: Row) -> bool:
    return row.extent == 1 and row.cells[0].startswith("#")


def _header_position(rows: list[Row], expected: Sequence[str]) -> int:
    if not rows:
        return 0
    usual = mode(row.extent for row in reversed(rows))
    keys = set(map(column_key, expected))
    for position, row in enumerate(rows[:_TITLE_LINES]):
        if row.extent >= usual - 1 and keys & set(map(column_key, row.cells)):
            return position
    return next(position for position, row in enumerate(rows) if row.extent >= usual)


def _names(path: Path, header: Row, body: list[Row]) -> list[str]:
    names = header.cells[: header.extent]
    if all(
        row.extent == len(names) + 1 and row.cells[0] == str(n) for n, row in enumerate(body, 1)
    ):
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


def _cell(row: Row, position: int) -> str | None:
    text = row.cells[position] if position < len(row.cells) else ""
    return None if text.casefold() in BLANKS else text


def _with_decimal_points(
    columns: dict[str, list[str | None]], delimiter: str
) -> dict[str, list[str | None]]:
    """Rewrite decimal commas, unless every comma might as well separate thousands."""
    with_commas = {
        name: commas
        for name, cells in columns.items()
        if (commas := [cell for cell in cells if cell and "," in cell])
        and all(is_missing(cell) or _DECIMAL_COMMA.fullmatch(str(cell)) for cell in cells)
    }
    commas = [cell for cells in with_commas.values() for cell in cells]
    if delimiter != ";" and all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
        return columns
    return columns | {
        name: [cell and cell.replace(",", ".") for cell in columns[name]] for name in with_commas
    }


def _doubting_points(
    path: Path, columns: dict[str, list[str | None]], lines: list[int], has_commas: bool
) -> dict[str, list[str | None]]:
    """Where the comma may be the decimal mark, the point of 1.234 may separate thousands."""
    numbers = {name: [c for c in cells if c and is_number(c)] for name, cells in columns.items()}
    every = [cell for cells in numbers.values() for cell in cells]
    if not (has_commas or points_may_be_thousands(every)):
        return {}
    return {
        name: [
            Doubtful.because(cell, thousands_doubt(path, line, cell))
            if cell in cells and "." in cell
            else cell
            for cell, line in zip(columns[name], lines, strict=True)
        ]
        for name, own in numbers.items()
        if points_may_be_thousands(cells := set(own))
        and (has_commas or any("." not in cell for cell in cells))
    }
