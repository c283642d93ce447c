"""Delimited text and spreadsheets as rows of text cells."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from graphfmri.errors import InputError
from graphfmri.io.files import reading

_DELIMITERS = "\t;|,"  # a comma comes last, because it may be the decimal mark
_LINES_TO_JUDGE_BY = 200


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


def read_rows(path: Path) -> tuple[list[Row], str]:
    """The lines that are not blank, and the delimiter: a space for any white space."""
    if path.suffix.lower() == ".xlsx":
        return _spreadsheet_rows(path), "\t"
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


def points_may_be_thousands(numbers: Iterable[str]) -> bool:
    """Whether some have a point, and each could be 1.234 for 1234."""
    pointed = [number for number in numbers if "." in number]
    return bool(pointed) and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", n) for n in pointed)


def thousands_doubt(path: Path, line: int, cell: str) -> str:
    return (
        f"{path}, line {line}: '{cell}' is ambiguous in this file, since the point may be the "
        f"decimal mark or separate thousands. Write {cell.replace('.', ',')} or "
        f"{cell.replace('.', '')}, and likewise in the other rows."
    )


def _delimiter(text: str) -> str:
    lines = [line for line in text.split("\n", _LINES_TO_JUDGE_BY)[:-1] or [text] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    for share in (1, 0.9, 0.5):  # a title has none; a cell may hold another
        for delimiter in _DELIMITERS:
            count = sum(delimiter in line for line in bare)
            if count and count >= share * (len(bare) - 1) and 2 * count >= len(bare):
                return delimiter
    return " "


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


def _spreadsheet_rows(path: Path) -> list[Row]:
    from openpyxl import load_workbook

    with reading(path, "an Excel workbook"), path.open("rb") as file:
        for sheet in load_workbook(file, data_only=True).worksheets:
            rows = [
                Row(line, ["" if cell is None else str(cell).strip() for cell in cells])
                for line, cells in enumerate(sheet.iter_rows(values_only=True), 1)
            ]
            if sheet.sheet_state == "visible" and any(row.extent for row in rows):
                return rows
    return []
