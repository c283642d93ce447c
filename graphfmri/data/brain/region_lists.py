"""Lists of regions without a header, as most atlases ship them.

    HIP-rh                              a name on each line, as Tian's
    1 Precentral_L 2001                 an index, and perhaps a second one, as AAL's
    1 7Networks_LH_Vis_1 120 18 131 0   an index and a colour, as FreeSurfer's and Schaefer's
    HIP-rh  /  1 255 0 0 255            the same on two lines, as Workbench's
    -25 -98 -12                         coordinates

Each becomes a table with the headings that `region_tables.py` knows.
"""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from graphfmri.data.table.cells import Row, read_rows
from graphfmri.data.table.columns import text_table
from graphfmri.data.table.numerals import is_numeral, with_plain_numbers
from graphfmri.errors import InputError

SECOND_INDEX = "second index"
"""The heading of the number after a name, where another stands before it."""
_TITLE_LINES = 20
_NUMBERS_OF_A_PLACE = 3
_NUMBERS_OF_A_WORKBENCH_LABEL = 5  # its key, red, green, blue and alpha


def read_list(path: Path, are_headings: Callable[[list[str]], bool]) -> pd.DataFrame | None:
    """Return a list's columns, indexed by line; or None if the cells of a row `are_headings`."""
    rows, delimiter = read_rows(path)
    rows = [Row(row.line, row.cells[: row.extent]) for row in rows if row.extent]
    if not rows or any(
        are_headings(_possible_headings(row, rows[-1], delimiter)) for row in rows[:_TITLE_LINES]
    ):
        return None
    rows = _pairs_joined([row for row in rows if not row.starts_with_hash])
    if not rows:
        return None
    if all(is_numeral(cell) for row in rows for cell in row.cells):
        columns = _coordinate_columns(with_plain_numbers(path, rows, delimiter), path)
    else:
        columns = _name_columns(rows, delimiter, path)
    return text_table(columns).set_axis([row.line for row in rows])


def _possible_headings(row: Row, last_row: Row, delimiter: str) -> list[str]:
    """Return a row's cells if it could be a header, and else none.

    Accepted: `index name`, also after NumPy's `#`. Refused: `1 Label 1`; and FreeSurfer's comment
    `#No. Label Name: R G B A`, which has a word too many.
    """
    cells = [cell.lstrip("# ") for cell in row.cells]
    if delimiter == " ":
        cells = list(filter(None, cells))
    if row.starts_with_hash and len(cells) != last_row.extent:
        return []
    return [] if any(map(is_numeral, cells)) else cells


def _pairs_joined(rows: list[Row]) -> list[Row]:
    """Return Workbench's pairs of lines as rows of a key and a name. Others stay as they are."""
    names = rows[::2]
    keys = rows[1::2]
    are_pairs = len(names) == len(keys) and all(
        key.extent == _NUMBERS_OF_A_WORKBENCH_LABEL
        and all(map(is_numeral, key.cells))
        and not all(map(is_numeral, name.cells))
        for name, key in zip(names, keys, strict=False)
    )
    if not are_pairs:
        return rows
    return [
        Row(name.line, [key.cells[0], " ".join(name.cells), *key.cells[1:]])
        for name, key in zip(names, keys, strict=True)
    ]


def _coordinate_columns(rows: list[Row], path: Path) -> dict[str, list[str]]:
    """Return three columns of numbers as x, y and z. A fourth could be an index or a radius."""
    for row in rows:
        if row.extent != _NUMBERS_OF_A_PLACE:
            raise InputError(
                f"{path}, line {row.line}: only numbers, and no header says what they are. Add "
                "one, such as `index name` or `x y z radius`."
            )
    return {axis: [row.cells[position] for row in rows] for position, axis in enumerate("xyz")}


def _name_columns(rows: list[Row], delimiter: str, path: Path) -> dict[str, list[str]]:
    """Return the names, and the index if there is one. Several numbers after a name are a colour.

    Where spaces separate the cells, a last number can be part of the name. It is an index only if
    both it and the rest tell the rows apart: so in `Insula 7, Cuneus 3`, but not in `ROI 1, ROI 2`.
    """
    n_before = min(_n_leading_numbers(row.cells) for row in rows)
    n_after = min(_n_leading_numbers(row.cells[n_before:][::-1]) for row in rows)
    _require_one_form(rows, n_before, path)
    words = [row.cells[n_before : row.extent - n_after] for row in rows]
    last_numbers = [row.cells[-1] for row in rows]
    has_last_index = n_after == 1 and len(set(last_numbers)) == len(rows)
    if n_after == 1 and delimiter == " ":
        has_last_index = has_last_index and len(set(map(tuple, words))) == len(rows)
        if not has_last_index:
            words = [row.cells[n_before:] for row in rows]

    columns = {"name": _names(words, rows, delimiter, path)}
    if n_before and n_before != _NUMBERS_OF_A_PLACE:
        columns["index"] = [row.cells[0] for row in rows]
    elif n_before or n_after > 1:
        raise _needs_header(path, rows[0], "numbers that may or may not be its index")
    if has_last_index:
        columns[SECOND_INDEX if n_before else "index"] = last_numbers
    return columns


def _n_leading_numbers(cells: list[str]) -> int:
    return next((n for n, cell in enumerate(cells) if not is_numeral(cell)), len(cells))


def _require_one_form(rows: list[Row], n_before: int, path: Path) -> None:
    """Refuse a line without an index among lines that have one: it is a title or a header."""
    unnumbered = [row for row in rows if not is_numeral(row.cells[0])]
    if not n_before and 2 * len(unnumbered) <= len(rows):
        row = unnumbered[0]
        raise InputError(
            f"{path}, line {row.line}: '{' '.join(row.cells)}' is not like the lines that begin "
            "with a number. If it is the header, it needs the column `name`, or `x`, `y` and `z`. "
            "Otherwise delete it."
        )


def _names(words: list[list[str]], rows: list[Row], delimiter: str, path: Path) -> list[str]:
    """Return each row's words as one name, or refuse what looks like several columns of text."""
    if delimiter == " ":
        return [" ".join(row_words) for row_words in words]
    widths = set(map(len, words))
    if delimiter == "," and min(widths) == 1:  # as in `Cingulate Gyrus, anterior division`
        return [", ".join(row_words) for row_words in words]
    for row, row_words in zip(rows, words, strict=True):
        if len(row_words) > 1:
            raise _needs_header(path, row, "several columns that may be its name")
    return ["".join(row_words) for row_words in words]


def _needs_header(path: Path, row: Row, doubt: str) -> InputError:
    return InputError(
        f"{path}, line {row.line}: the region has {doubt}. The file needs the column `name`, under "
        "a header that says so, and may have `index`, `network`, `x`, `y` and `z`."
    )
