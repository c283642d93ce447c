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
_DIGITS_AND_MARKS = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


class WorkbookNumber(str):
    """A cell that a workbook stores as a number, so that its point is surely a decimal point."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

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
    """The lines that are not blank, and the delimiter: a space for any white space."""
    if path.suffix.lower() == ".xlsx":
        return _workbook_rows(path), "\t"
    with reading(path, "text"):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object[: error.start].count(b"\n") + 1
            raise InputError(
                f"{path}, line {line}: this is not UTF-8 text. Save it as 'CSV UTF-8'."
            ) from error
        text = text.replace("\N{MINUS SIGN}", "-").rstrip("\x1a")
        delimiter = _delimiter(text)
        if delimiter == " ":
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[^\S\n]+", " ", text))
        return _text_rows(path, text, delimiter), delimiter


def _delimiter(text: str) -> str:
    lines = [line for line in text.split("\n", _LINES_TO_JUDGE_BY)[:-1] or [text] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    for share in (1, 0.9, 0.5):  # a title has none; a cell may hold another
        for delimiter in _DELIMITERS:
            count = sum(delimiter in line for line in bare)
            if count and count >= share * (len(bare) - 1) and 2 * count >= len(bare):
                return " " if delimiter == "," and _has_commas_within_numbers(lines) else delimiter
    return " "


def _has_commas_within_numbers(lines: list[str]) -> bool:
    """Whether spaces separate the cells, as in `1,5 2,5`, and not as in `1, 5` or `site 1,a`."""
    words_by_line = [line.split() for line in lines if "," in line]
    return all(
        len(words) > 1 and all(_DIGITS_AND_MARKS.fullmatch(word) for word in words if "," in word)
        for words in words_by_line
    )


def _text_rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        if reader.line_num > line and any(
            delimiter in cell.partition("\n")[2] and cell.count("\n") > 1 for cell in cells
        ):
            raise InputError(f"{path}, line {line}: a quotation mark is never closed. Remove it.")
        cells = [cell.strip() for cell in cells]
        if len(cells) > 1 or any(cells):
            rows.append(Row(line, cells))
        line = reader.line_num + 1
    return rows


def _workbook_rows(path: Path) -> list[Row]:
    """The rows of the first visible sheet that has a value."""
    from openpyxl import load_workbook

    with reading(path, "an Excel workbook"), path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # the size that a sheet states counts formatted empty cells
            if rows := _filled_rows(sheet.iter_rows(values_only=True)):
                width = max(len(row.cells) for row in rows)
                require_readable_size(path, (len(rows), width), "a sheet")
                return [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]
    return []


def _filled_rows(values_by_row: Iterable[Sequence[object]]) -> list[Row]:
    """The rows with a value, up to their last. One empty row stands for each gap between them."""
    rows: list[Row] = []
    for line, values in enumerate(values_by_row, 1):
        if values.count(None) == len(values):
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
