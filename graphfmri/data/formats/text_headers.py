"""Where the data of a text matrix begin, and which row above them names the columns."""

from pathlib import Path
from statistics import mode

from graphfmri.data.formats.margins import label_rows_and_columns
from graphfmri.data.formats.text_labels import heads_labels
from graphfmri.data.formats.text_values import (
    CHARACTERS_SHOWN,
    cell_value,
    data_cells,
    is_text,
    plain_row,
)
from graphfmri.data.table.cells import Row
from graphfmri.data.table.columns import as_numbers, is_number
from graphfmri.data.table.numerals import is_numeral
from graphfmri.errors import InputError

_WIDEST_LIKE_A_TITLE = 3  # up to this many columns, a title can fill most of a row


def split_header(
    path: Path, rows: list[Row], text_columns: list[int], delimiter: str
) -> tuple[list[str] | None, list[Row]]:
    """Return the columns' names, or None, and the rows of data without their comments.

    The data begin at the first row that has only numbers outside the `text_columns`. So a header of
    plain numbers is still among them, unless a `#`, a heading or a missing corner sets it apart.

    Accepted as a header of 3 columns: `V1,MT,PCC`, `# V1 MT PCC` and `#2001 #2002 #2101`.
    Refused: the title `Run 1,,`, which is passed over, and `0.1,oops,0.3`, which is an error.
    """
    start = _first_row_of_data(path, rows, text_columns)
    body = [row for row in rows[start:] if not _is_remark(row, text_columns)]
    header = _header_among(path, rows[:start], body, text_columns, delimiter)
    if header is None and _lacks_only_a_corner(body):
        return body[0].cells, body[1:]
    return header, body


def _first_row_of_data(path: Path, rows: list[Row], text_columns: list[int]) -> int:
    """Return the position of the first row of numbers, or refuse a file that has none."""
    for position, row in enumerate(rows):
        if position == 0 and _begins_as_a_header(row, text_columns):
            continue
        cells = data_cells(row, text_columns)
        if not _is_remark(row, text_columns) and any(cells) and not any(map(is_text, cells)):
            return position
    last = rows[-1]
    word = next(filter(is_text, data_cells(last, text_columns)), last.cells[0])
    raise InputError(
        f"{path}, line {last.line}: '{word[:CHARACTERS_SHOWN]}' is not a number, and no row is all "
        "numbers. A matrix of regional values has text only in its header and its labels."
    )


def _begins_as_a_header(first_row: Row, text_columns: list[int]) -> bool:
    """Return whether a file's first row is no data, even if it is of numbers.

    Accepted: `subject,1,2,3` above a column of ids. Refused: `sub-01,1,2,3`.
    """
    above_labels = (cell for column, cell in enumerate(first_row.cells) if column in text_columns)
    return first_row.starts_with_hash or any(map(heads_labels, above_labels))


def _is_remark(row: Row, text_columns: list[int]) -> bool:
    """Return whether a `#` takes the row out of the data. In a column of labels, `#12` is one."""
    return row.is_comment or (row.starts_with_hash and 0 not in text_columns)


def _header_among(
    path: Path, rows_above: list[Row], body: list[Row], text_columns: list[int], delimiter: str
) -> list[str] | None:
    """Return the names in the row above the data that fits their width, or None.

    Of several such rows, it is the one with the most different names, and the last of those.

    Accepted: `V1,MT,PCC`. Refused: the units `mV,mV,mV` below it.
    """
    n_columns = max(mode(row.extent for row in body), 1)
    # One name may be lacking, above the rows' labels. But a single name is a title.
    fewest_names = min(n_columns, max(2, n_columns - 1))
    header = None
    for row in rows_above:
        names = _without_hashes(row)
        # Below a header, whole numbers are data. Elsewhere they may be the regions' labels.
        may_be_numbered = header is None or row.starts_with_hash
        if _is_mostly_data(names.cells, n_columns, may_be_numbered):
            _refuse_stray_words(path, row, text_columns)
        n_names = sum(map(bool, names.cells))
        if n_names >= fewest_names and names.extent <= len(body[0].cells):
            if header is None or len(set(names.cells)) >= len(set(header)):
                header = plain_row(path, names, delimiter).cells
        elif 2 * n_names > n_columns > _WIDEST_LIKE_A_TITLE and not row.starts_with_hash:
            raise InputError(
                f"{path}, line {row.line}: the header has {n_names} names for {n_columns} columns. "
                "Give each column one name."
            )
    return header


def _without_hashes(row: Row) -> Row:
    """Return the row without the `#` before it, as NumPy writes, or before each cell, as C-PAC."""
    cells = row.cells[1:] if row.cells[0] == "#" else row.cells
    return Row(row.line, [cell.lstrip("#").strip() for cell in cells])


def _is_mostly_data(cells: list[str], n_columns: int, may_be_numbered: bool) -> bool:
    """Return whether numbers fill at least half of a row, so that it is no title or header.

    Accepted: `0.1,oops,0.3`. Refused: `time,0.5,1.5`, and `1,2,brainstem` if `may_be_numbered`.
    """
    if may_be_numbered and all(cell.isdecimal() for cell in cells):
        return False  # quickly, for the usual header of numbered regions
    numbers = list(filter(is_numeral, cells))
    if may_be_numbered:
        numbers = [cell for cell in numbers if not _is_whole(cell)]
    return 2 * len(numbers) >= n_columns > 1 and not heads_labels(cells[0])


def _is_whole(numeral: str) -> bool:
    return is_number(numeral) and float(numeral).is_integer()


def _refuse_stray_words(path: Path, row: Row, text_columns: list[int]) -> None:
    """Refuse the first word in a row of data, which would otherwise be lost as a header."""
    for word in filter(is_text, data_cells(row, text_columns)):
        cell_value(path, row.line, word)


def _lacks_only_a_corner(rows: list[Row]) -> bool:
    """Return whether the first row is numeric labels, with no cell above those of the rows.

    Accepted: `10 11 49` above longer rows that begin with 10, 11 and 49, as R writes a matrix.
    Refused: a first row of data that was cut short, which has no such labels below it.
    """
    if not rows or any(len(row.cells) != len(rows[0].cells) + 1 for row in rows[1:]):
        return False
    first_row = as_numbers(rows[0].cells)
    first_column = as_numbers(row.cells[0] for row in rows[1:])
    if first_row is None or first_column is None:
        return False
    return label_rows_and_columns(first_row, first_column)
