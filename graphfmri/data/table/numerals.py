"""Numbers as people write them: decimal marks and thousands separators.

Tables and matrices both pass their cells through `with_plain_numbers`, so the same cells give the
same numbers in either.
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
    """The pattern of a number with this decimal mark. Anything else may separate its thousands."""
    separator = rf"(?P<separator>[{other_mark}{_NEVER_DECIMAL}])"
    grouped = rf"[1-9]\d{{0,2}}{separator}\d{{3}}((?P=separator)\d{{3}})*"
    fraction = rf"[{decimal_mark}]\d+"
    return re.compile(rf"[-+]?(({grouped}|\d+)({fraction})?|{fraction})([eE][-+]?\d+)?")


_NOTATIONS = {_POINT: _notation(_POINT, _COMMA), _COMMA: _notation(_COMMA, _POINT)}


def is_numeral(cell: str) -> bool:
    """Whether the cell is a number in some notation: `1.234,5` and `1 234` are, `12 y` is not."""
    return any(notation.fullmatch(cell) for notation in _NOTATIONS.values())


def looks_like_a_number(cell: object) -> bool:
    """Whether a person would read the cell as one quantity, even if it is no plain number.

    Accepted: `12`, `12,5`, `1 234`, `12 y`, `<5`, `89+`, `25%`, `$1,200`, `3T`, `[23.4]`,
    `np.float64(23.4)`, `P23Y`. Refused: `site1`, `22-25`, `(20, 25]`, `2024-03-01`, `left`.
    """
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped["content"]
    return bool(_DECORATED_NUMBER.fullmatch(text) or _DURATION.fullmatch(text))


def with_plain_numbers(path: Path, rows: list[Row], delimiter: str) -> list[Row]:
    """The rows, with a decimal point and no thousands separator in each column of numbers.

    Most numbers can be read in one way only: `12,5`, `1,234.5`, `1 234`. They settle how to read
    `1,234` and `1.234`, first in their own column and then in the file. A cell that nothing settles
    becomes `Doubtful`.
    """
    if _are_plain(rows):
        return rows
    cells_by_column = zip_longest(*(row.cells for row in rows), fillvalue="")
    columns = [_Column.of(cells, delimiter) for cells in cells_by_column]
    file = _Evidence(
        decimal_marks={mark for column in columns for mark in column.evidence.decimal_marks},
        separators={mark for column in columns for mark in column.evidence.separators},
    )
    spellings = [column.plain_spellings(file, delimiter) for column in columns]

    def plain_cell(cell: str, plain: dict[str, str | None], line: int) -> str:
        if cell not in plain or isinstance(cell, WorkbookNumber):
            return cell
        return plain[cell] or Doubtful.because(cell, f"{path}, line {line}: {_doubt(cell)}")

    return [
        Row(
            row.line,
            [
                plain_cell(cell, plain, row.line)
                for cell, plain in zip(row.cells, spellings, strict=False)
            ],
        )
        for row in rows
    ]


def _are_plain(rows: list[Row]) -> bool:
    """Whether only points occur, and one is surely decimal. That spares most files all work."""
    text = "\t".join("\t".join(row.cells) for row in rows)
    if any(mark in text for mark in _COMMA + _NEVER_DECIMAL):
        return False
    cells = (cell for row in rows for cell in row.cells if not isinstance(cell, WorkbookNumber))
    return _POINT not in text or any(_readings(cell).keys() == {_POINT} for cell in cells)


def _readings(cell: str) -> dict[str, str]:
    """The plain number that the cell is under each decimal mark that fits it."""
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
    separators: set[str]
    """The marks that are seen to separate thousands."""


@dataclass(frozen=True)
class _Column:
    readings: dict[str, dict[str, str]]
    """Those of each distinct number. A column of labels has none."""
    evidence: _Evidence

    @classmethod
    def of(cls, cells: tuple[str, ...], delimiter: str) -> "_Column":
        written = {cell for cell in cells if not isinstance(cell, WorkbookNumber)}
        readings = {cell: ways for cell in written if (ways := _readings(cell))}
        if delimiter == _COMMA:  # `12,345 678,901` would be cut into 12, `345 678` and 901
            readings = {cell: ways for cell, ways in readings.items() if " " not in cell}
        n_words = sum(not is_missing(cell) for cell in written - readings.keys())
        if n_words > len(set(cells)) / 2:
            readings = {}
        evidence = _Evidence(set(), set())
        for cell, ways in readings.items():
            if len(ways) == 1:
                (decimal_mark,) = ways
                evidence.decimal_marks.add(decimal_mark)
                evidence.separators.update(set(cell) & (_NOTATIONS.keys() - {decimal_mark}))
        return cls(readings, evidence)

    def plain_spellings(self, file: _Evidence, delimiter: str) -> dict[str, str | None]:
        """The plain form of each number, or None where that is in doubt."""
        decimal_mark_of = {mark: self._decimal_mark(mark, file, delimiter) for mark in _NOTATIONS}
        has_both_marks = len(self.evidence.decimal_marks) == 2
        spellings: dict[str, str | None] = {}
        for cell, ways in self.readings.items():
            if has_both_marks and _COMMA in cell:
                spellings[cell] = None
            elif len(set(ways.values())) == 1:
                spellings[cell] = next(iter(ways.values()))
            else:
                decimal_mark = decimal_mark_of[_COMMA if _COMMA in cell else _POINT]
                spellings[cell] = ways[decimal_mark] if decimal_mark else None
        return spellings

    def _decimal_mark(self, mark: str, file: _Evidence, delimiter: str) -> str | None:
        """The decimal mark under which to read `1,234` or `1.234`, whichever has this `mark`."""
        other = _COMMA if mark == _POINT else _POINT
        for evidence in (self.evidence, file):
            if evidence.decimal_marks == {mark}:
                return mark
            if evidence.decimal_marks == {other} and mark in file.separators:
                return other
            if evidence.decimal_marks:
                # Counts such as 1,234 are usual beside a column of 12.5. The reverse is not safe:
                # programs write 1.234 as a decimal number in every country.
                are_counts = not self.evidence.decimal_marks and delimiter != ";"
                return _POINT if are_counts and file.decimal_marks == {other} == {_POINT} else None
        return mark if self._is_customary(mark, delimiter) else None

    def _is_customary(self, mark: str, delimiter: str) -> bool:
        """Whether the mark can be taken as decimal in a file where no number shows that it is.

        Semicolons go with decimal commas, and other delimiters with points. But whole numbers
        just under a thousand speak for thousands, as 987 does beside `12.345` and `1.050`.
        """
        if delimiter == _COMMA or (mark == _COMMA and delimiter != ";"):
            return mark == _POINT
        smallest_suspect = 1 if mark == _POINT and delimiter == ";" else 100
        return not any(smallest_suspect <= size < 1000 for size in self._whole_numbers())

    def _whole_numbers(self) -> Iterator[float]:
        return (abs(float(cell)) for cell in self.readings if _WHOLE_NUMBER.fullmatch(cell))


def _doubt(cell: str) -> str:
    """Why the cell cannot be read, and the remedy."""
    readings = _readings(cell)
    if len(readings) == 1:
        return (
            f"'{cell}' is in a column whose numbers are written with both commas and points. Save "
            "them with one decimal mark and no thousands separator."
        )
    mark = _COMMA if _COMMA in cell else _POINT
    other = _COMMA if mark == _POINT else _POINT
    return (
        f"'{cell}' is ambiguous in this file. Its {_MARK_NAMES[mark]} may be the decimal mark or "
        f"separate thousands, so it stands for {cell.replace(mark, other)} or {readings[other]}. "
        f"Save the file without thousands separators; or, if it has none, write {cell}0."
    )
