"""The totals and means that people add below their data in a spreadsheet."""

import math
import re

from graphfmri.data.table.cells import Row
from graphfmri.data.table.columns import is_missing, is_number

_HEADING = re.compile(
    r"((grand )?totals?|sum|mean|average|avg|median|sd|std(ev)?|sem?|min|max|count|n):?",
    re.IGNORECASE,
)
_FEWEST_ROWS_OF_DATA = 3
_ROUNDING_OF_LAST_DIGIT = 0.51  # half a unit, with room for the error of floats


def without_summary_rows(body: list[Row]) -> list[Row]:
    """Return rows whose numbers are plain already, less those at the end that sum up the others.

    Accepted: `Mean` and `SD` rows, where the former holds the mean of a column above it.
    Refused: a last event of the condition `sum`, whose onset is no sum of the others.
    """
    end = len(body)
    while end > _FEWEST_ROWS_OF_DATA and _HEADING.fullmatch(_first_text(body[end - 1])):
        end -= 1
    data = body[:end]
    return data if any(_sums_up(row, data) for row in body[end:]) else body


def _first_text(row: Row) -> str:
    return next(filter(None, row.cells), "")


def _sums_up(summary: Row, data: list[Row]) -> bool:
    """Return whether most of a row's numbers are their column's sum or mean, to the last digit."""
    fits = []
    for position, cell in enumerate(summary.cells):
        above = [row.cells[position] for row in data if position < len(row.cells)]
        values = [float(text) for text in above if is_number(text) and not is_missing(text)]
        if values and is_number(cell):
            total = math.fsum(values)
            mean = total / len(values)
            fits.append(_rounds_to(total, cell) or _rounds_to(mean, cell))
    return 2 * sum(fits) > len(fits)


def _rounds_to(value: float, cell: str) -> bool:
    """Return whether the cell is this value, with as many decimals as the cell shows."""
    n_decimals = len(cell.partition(".")[2])
    rounding = _ROUNDING_OF_LAST_DIGIT * 10.0**-n_decimals
    return math.isclose(float(cell), value, rel_tol=1e-6, abs_tol=rounding)
