"""Delimited text and spreadsheets as rows of text cells."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from graphfmri.data.file_access import reading, require_readable_size
from graphfmri.data.table.columns import SPREADSHEET_ERRORS
from graphfmri.errors import InputError

_DELIMITERS = "\t;|,"  # a comma comes last, because it may be the decimal mark
_LINES_TO_JUDGE_BY = 200
# The shares of lines that a delimiter must be in, tried in turn. One that is in every line wins
# over one that is only within some cells.
_SHARES_OF_LINES = (1, 0.9, 0.5)
_SPACES_WITHIN_A_LINE = " \t\v\f\x1c\x1d\x1e\x1f"  # those of ASCII that `strip` removes
_DOS_END_OF_FILE = "\x1a"
_QUOTED = re.compile(r'"[^"]*"')
_DIGITS_AND_MARKS = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


class WorkbookNumber(str):
    """A cell that a workbook stores as a number, so that its point is surely a decimal point."""


@dataclass(frozen=True)
class Row:
    """The cells of one line of a file, without their outer spaces."""

    line: int
    """Its number in the file, from 1, for messages."""
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1]:
            extent -= 1
        return extent

    @property
    def is_blank(self) -> bool:
        """Whether its line has neither a value nor a delimiter."""
        return len(self.cells) <= 1 and not any(self.cells)

    @property
    def starts_with_hash(self) -> bool:
        """Whether it begins with a `#` that is not that of a spreadsheet's `#N/A`."""
        return self.cells[0].startswith("#") and self.cells[0].casefold() not in SPREADSHEET_ERRORS

    @property
    def is_comment(self) -> bool:
        """Whether it is a remark, as `# run 2, repeated` and `#todo` are.

        In `#12,patient,3` and in the header `#2001 #2002`, the `#` is part of a label.
        """
        first_word = self.cells[0].partition(" ")[0]
        return self.starts_with_hash and (self.extent == 1 or not first_word.strip("#"))


def read_rows(path: Path) -> tuple[list[Row], str]:
    """Return the lines that are not blank, and the delimiter between their cells.

    The delimiter is a space for any white space, and a tab for a workbook. A line of empty cells,
    such as `,,`, is kept, since it may stand for a missing volume.
    """
    if is_workbook(path):
        return _workbook_rows(path), "\t"
    text, delimiter = read_text(path)
    return rows_in(path, text, delimiter), delimiter


def is_workbook(path: Path) -> bool:
    """Return whether the file is read as Excel's, and not as text."""
    return path.suffix.lower() == ".xlsx"


def read_text(path: Path) -> tuple[str, str]:
    """Return a file's text, and the delimiter between its cells."""
    with reading(path, "text"):
        text = _decoded_text(path)
    return text, _delimiter(text)


def rows_in(path: Path, text: str, delimiter: str) -> list[Row]:
    """Return the lines that are not blank in a file's `text`, or in its beginning."""
    if '"' not in text:
        return _unquoted_rows(text, delimiter)
    if delimiter == " ":
        single_spaced = re.sub(r"[^\S\n]+", " ", text)
        text = re.sub(r"(?m)^ | $", "", single_spaced)
    with reading(path, "text"):
        return _quoted_rows(path, text, delimiter)


def _decoded_text(path: Path) -> str:
    """Return the text of a UTF-8 file, with plain minus signs."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as 'CSV UTF-8'."
        ) from error
    return text.replace("\N{MINUS SIGN}", "-").rstrip(_DOS_END_OF_FILE)


def _delimiter(text: str) -> str:
    """Return the mark that separates the cells of most of the first lines, or else a space.

    Accepted: the semicolon in lines like `a;1,5`, though each also has a comma.
    Refused: a comma within quotation marks, or in one line of ten.
    """
    whole_lines = text.split("\n", _LINES_TO_JUDGE_BY)[:-1] or [text]
    lines = [line for line in whole_lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    unquoted_lines = [_QUOTED.sub("", line) for line in lines] if '"' in text else lines
    n_below_title = len(lines) - 1  # a title has no delimiter
    for share in _SHARES_OF_LINES:
        for delimiter in _DELIMITERS:
            n_with_it = sum(delimiter in line for line in unquoted_lines)
            if n_with_it and n_with_it >= share * n_below_title and 2 * n_with_it >= len(lines):
                if delimiter == "," and _has_commas_within_numbers(lines):
                    return " "
                return delimiter
    return " "


def _has_commas_within_numbers(lines: list[str]) -> bool:
    """Return whether spaces separate the cells, and every comma is part of a number.

    Accepted: `1,5 2,5`. Refused: `1, 5` and `site 1,a`.
    """
    for line in lines:
        if "," not in line:
            continue
        words = line.split()
        words_with_commas = (word for word in words if "," in word)
        if len(words) < 2 or not all(map(_DIGITS_AND_MARKS.fullmatch, words_with_commas)):
            return False
    return True


def _unquoted_rows(text: str, delimiter: str) -> list[Row]:
    """Return the rows of text without quotation marks, as matrices of numbers are.

    Splitting takes a quarter of the time of the `csv` module, and a study has thousands of files.
    """
    may_be_padded = not text.isascii() or any(
        space in text for space in _SPACES_WITHIN_A_LINE if space != delimiter
    )
    rows = []
    for line, content in enumerate(text.split("\n"), 1):
        if delimiter == " ":
            cells = content.split()
        elif may_be_padded:
            cells = [cell.strip() for cell in content.split(delimiter)]
        else:
            cells = content.split(delimiter)
        rows.append(Row(line, cells))
    return [row for row in rows if not row.is_blank]


def _quoted_rows(path: Path, text: str, delimiter: str) -> list[Row]:
    """Return the rows of delimited text, where a quoted cell may span lines."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = 1
    for cells in reader:
        spans_lines = reader.line_num > line
        if spans_lines and any(_swallows_rows(cell, delimiter) for cell in cells):
            raise InputError(f"{path}, line {line}: a quotation mark is never closed. Remove it.")
        rows.append(Row(line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    return [row for row in rows if not row.is_blank]


def _swallows_rows(cell: str, delimiter: str) -> bool:
    """Return whether a cell holds whole rows, as it does after a stray quotation mark.

    Accepted: three lines, with the delimiter in the later ones. Refused: a remark on two lines.
    """
    later_lines = cell.partition("\n")[2]
    return delimiter in later_lines and "\n" in later_lines


def _workbook_rows(path: Path) -> list[Row]:
    """Return the rows of the first visible sheet that has a value, padded to one width."""
    from openpyxl import load_workbook

    with reading(path, "an Excel workbook"), path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # the size that a sheet states counts formatted empty cells
            rows = _filled_rows(sheet.iter_rows(values_only=True))
            if rows:
                width = max(len(row.cells) for row in rows)
                require_readable_size(path, (len(rows), width), "a sheet")
                return [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]
    return []


def _filled_rows(values_by_row: Iterable[Sequence[object]]) -> list[Row]:
    """Return the rows with a value, each up to its last. Empty rows between them become one."""
    rows: list[Row] = []
    for line, values in enumerate(values_by_row, 1):
        if values.count(None) == len(values):  # quick, for a sheet of formatted empty cells
            continue
        row = Row(line, list(map(_workbook_cell, values)))
        if not row.extent:
            continue
        if rows and rows[-1].line + 1 < line:
            rows.append(Row(rows[-1].line + 1, []))
        rows.append(Row(line, row.cells[: row.extent]))
    return rows


def _workbook_cell(value: object) -> str:
    if isinstance(value, int | float):
        return WorkbookNumber(value)
    return "" if value is None else str(value).replace("\N{MINUS SIGN}", "-").strip()
