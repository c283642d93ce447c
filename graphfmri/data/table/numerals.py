"""Numbers as people write them: decimal marks and thousands separators.

Tables and matrices both pass their cells through `with_plain_numbers`, so the same cells give the
same numbers in either. A plain number has a decimal point and no separator. A cell's readings are
the plain numbers that it can stand for: `12,5` has one, and `1,234` has two, 1.234 and 1234.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from graphfmri.data.table.cells import Row, WorkbookNumber
from graphfmri.data.table.columns import Doubtful, is_missing

_POINT = "."
_COMMA = ","
_MARK_NAMES = {_POINT: "point", _COMMA: "comma"}
_OTHER_MARK = {_POINT: _COMMA, _COMMA: _POINT}
_NEVER_DECIMAL = "'\N{RIGHT SINGLE QUOTATION MARK} \xa0\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}"
_WHOLE_NUMBER = re.compile(r"[-+]?\d+")
_DECORATED_NUMBER = re.compile(
    r"""
    [(<>=≤≥~≈±$€£¥\s]*                            # a bound, or a currency
    [-+]?[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?
    (([-+%‰°$€£*?)]|[^\W\d_]{1,8}[./23]?)\s*){0,3}  # a unit, a sign or a footnote
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What Python prints for an array or a NumPy number, and a duration of ISO 8601.
_WRAPPED = re.compile(
    r"""
    ([\w.]*\( | [\[{"'] | b')+    # np.float64(, array([ or a quote
    \s*(?P<content>[^()\[\],]+?)
    (\]*,\s?dtype=[\w.]+)?
    ,?[\])}"']+
    """,
    re.VERBOSE,
)
_DURATION = re.compile(r"P(\d+(\.\d+)?[YMWD])+")


def _notation(decimal_mark: str, other_mark: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal mark. Any other may separate thousands."""
    separator = rf"(?P<separator>[{other_mark}{_NEVER_DECIMAL}])"
    grouped = rf"[1-9]\d{{0,2}}{separator}\d{{3}}((?P=separator)\d{{3}})*"
    fraction = rf"[{decimal_mark}]\d+"
    return re.compile(rf"[-+]?(({grouped}|\d+)({fraction})?|{fraction})([eE][-+]?\d+)?")


_NOTATIONS = {_POINT: _notation(_POINT, _COMMA), _COMMA: _notation(_COMMA, _POINT)}


def is_numeral(cell: str) -> bool:
    """Return whether the cell is a number in some notation: `1.234,5` or `1 234`, not `12 y`."""
    return any(notation.fullmatch(cell) for notation in _NOTATIONS.values())


def looks_like_a_number(cell: object) -> bool:
    """Return whether a person would read the cell as one quantity, even if it is no plain number.

    Accepted: `12`, `12,5`, `1 234`, `12 y`, `<5`, `89+`, `25%`, `$1,200`, `3T`, `[23.4]`,
    `np.float64(23.4)`, `P23Y`. Refused: `site1`, `22-25`, `(20, 25]`, `2024-03-01`, `left`.
    """
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped["content"]
    return bool(_DECORATED_NUMBER.fullmatch(text) or _DURATION.fullmatch(text))


def with_plain_numbers(path: Path, rows: list[Row], delimiter: str) -> list[Row]:
    """Return the rows with a decimal point and no thousands separator in each column of numbers.

    Most numbers can be read in one way only: `12,5`, `1,234.5`, `1 234`. They settle how to read
    `1,234` and `1.234`, first in their own column and then in the file. A cell that nothing settles
    becomes `Doubtful`.
    """
    if _are_plain(rows):
        return rows
    cells_by_column = zip_longest(*(row.cells for row in rows), fillvalue="")
    columns = [_Column.of(cells, delimiter) for cells in cells_by_column]
    file_evidence = _Evidence(
        decimal_marks={mark for column in columns for mark in column.evidence.decimal_marks},
        separators={mark for column in columns for mark in column.evidence.separators},
    )
    spellings_by_column = [column.plain_spellings(file_evidence, delimiter) for column in columns]

    def plain_cell(cell: str, spellings: dict[str, str | None], line: int) -> str:
        if cell not in spellings or isinstance(cell, WorkbookNumber):
            return cell
        return spellings[cell] or Doubtful.because(cell, f"{path}, line {line}: {_doubt(cell)}")

    plain_rows = []
    for row in rows:
        pairs = zip(row.cells, spellings_by_column, strict=False)  # a row may be short
        cells = [plain_cell(cell, spellings, row.line) for cell, spellings in pairs]
        plain_rows.append(Row(row.line, cells))
    return plain_rows


def _are_plain(rows: list[Row]) -> bool:
    """Return whether the only mark is the point, and it is surely decimal. Most files end here.

    Accepted: `1.234` beside `0.5`. Refused: `1.234` beside only `987`.
    """
    text = "\t".join("\t".join(row.cells) for row in rows)
    if any(mark in text for mark in _COMMA + _NEVER_DECIMAL):
        return False
    cells = (cell for row in rows for cell in row.cells if not isinstance(cell, WorkbookNumber))
    return _POINT not in text or any(_readings(cell).keys() == {_POINT} for cell in cells)


def _readings(cell: str) -> dict[str, str]:
    """Return the plain number that the cell is, for each decimal mark that fits it."""
    readings = {}
    for decimal_mark, notation in _NOTATIONS.items():
        if match := notation.fullmatch(cell):
            ungrouped = cell.replace(match["separator"], "") if match["separator"] else cell
            readings[decimal_mark] = ungrouped.replace(decimal_mark, _POINT)
    return readings


@dataclass(frozen=True)
class _Evidence:
    """What the numbers that have only one reading show about points and commas."""

    decimal_marks: set[str]
    """The marks that are seen to be decimal."""
    separators: set[str]
    """The marks that are seen to separate thousands."""


@dataclass(frozen=True)
class _Column:
    """The numbers of one column, and what they show about its notation."""

    readings_by_cell: dict[str, dict[str, str]]
    """The `_readings` of each distinct number. It is empty for a column of labels."""
    evidence: _Evidence

    @classmethod
    def of(cls, cells: tuple[str, ...], delimiter: str) -> "_Column":
        """Return the column of these cells. It is of labels if most distinct cells are words."""
        text_cells = {cell for cell in cells if not isinstance(cell, WorkbookNumber)}
        readings_by_cell = {}
        for cell in text_cells:
            if delimiter == _COMMA and " " in cell:
                continue  # `12,345 678,901` would be cut into 12, `345 678` and 901
            readings = _readings(cell)
            if readings:
                readings_by_cell[cell] = readings
        n_words = sum(not is_missing(cell) for cell in text_cells - readings_by_cell.keys())
        if n_words > len(set(cells)) / 2:
            readings_by_cell = {}

        evidence = _Evidence(decimal_marks=set(), separators=set())
        for cell, readings in readings_by_cell.items():
            if len(readings) == 1:
                (decimal_mark,) = readings
                evidence.decimal_marks.add(decimal_mark)
                if _OTHER_MARK[decimal_mark] in cell:
                    evidence.separators.add(_OTHER_MARK[decimal_mark])
        return cls(readings_by_cell, evidence)

    def plain_spellings(self, file_evidence: _Evidence, delimiter: str) -> dict[str, str | None]:
        """Return the plain form of each distinct number, or None where that is in doubt."""
        decimal_mark_for = {
            mark: self._decimal_mark(mark, file_evidence, delimiter) for mark in _NOTATIONS
        }
        has_both_marks = len(self.evidence.decimal_marks) == 2
        spellings: dict[str, str | None] = {}
        for cell, readings in self.readings_by_cell.items():
            if has_both_marks and _COMMA in cell:
                spellings[cell] = None
            elif len(set(readings.values())) == 1:
                spellings[cell] = next(iter(readings.values()))
            else:
                decimal_mark = decimal_mark_for[_COMMA if _COMMA in cell else _POINT]
                spellings[cell] = readings[decimal_mark] if decimal_mark else None
        return spellings

    def _decimal_mark(self, mark: str, file_evidence: _Evidence, delimiter: str) -> str | None:
        """Return the decimal mark under which to read `1,234` or `1.234`, whichever has `mark`.

        `1,234` is 1.234 above `12,5`, and 1234 above `1,234.5`. Above `12.5` it is in doubt, which
        gives None.
        """
        other = _OTHER_MARK[mark]
        for evidence in (self.evidence, file_evidence):
            if evidence.decimal_marks == {mark}:
                return mark
            if evidence.decimal_marks == {other} and mark in file_evidence.separators:
                return other
            if evidence.decimal_marks:
                # Counts such as 1,234 are usual beside a column of 12.5. The reverse is not safe:
                # programs write 1.234 as a decimal number in every country.
                may_be_counts = not self.evidence.decimal_marks and delimiter != ";"
                if may_be_counts and mark == _COMMA and file_evidence.decimal_marks == {_POINT}:
                    return _POINT
                return None
        return mark if self._is_customary(mark, delimiter) else None

    def _is_customary(self, mark: str, delimiter: str) -> bool:
        """Return whether the mark can be taken as decimal, where no number shows that it is.

        Semicolons go with decimal commas, and other delimiters with points. But whole numbers
        just under a thousand speak for thousands, and any at all do where a point meets semicolons.

        Accepted: `12.345` and `1.050` between tabs. Refused: the same above `987`.
        """
        if delimiter == _COMMA or (mark == _COMMA and delimiter != ";"):
            return mark == _POINT
        smallest_suspect = 1 if mark == _POINT and delimiter == ";" else 100
        return not any(smallest_suspect <= size < 1000 for size in self._whole_number_sizes())

    def _whole_number_sizes(self) -> Iterator[float]:
        whole_numbers = filter(_WHOLE_NUMBER.fullmatch, self.readings_by_cell)
        return (abs(float(cell)) for cell in whole_numbers)


def _doubt(cell: str) -> str:
    """Return the sentences that say why the cell cannot be read, and the remedy."""
    readings = _readings(cell)
    if len(readings) == 1:
        return (
            f"'{cell}' is in a column whose numbers are written with both commas and points. Save "
            "them with one decimal mark and no thousands separator."
        )
    mark = _COMMA if _COMMA in cell else _POINT
    other = _OTHER_MARK[mark]
    return (
        f"'{cell}' is ambiguous in this file. Its {_MARK_NAMES[mark]} may be the decimal mark or "
        f"separate thousands, so it stands for {cell.replace(mark, other)} or {readings[other]}. "
        f"Save the file without thousands separators; or, if it has none, write {cell}0."
    )
