"""Whether the first row and column of a text matrix are the regions' numbers, or data.

Among fractions, whole numbers stand out as labels. These rules are for data that are whole numbers
themselves, such as counts of streamlines.
"""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.grid import is_symmetric

_FEWEST_LABELS = 3  # any two whole numbers are likely to differ
_FEWEST_TO_COMPARE = 5  # rows and columns; a shorter row ascends by chance too often


@dataclass(frozen=True)
class Margins:
    """Whether the first row and the first column of a matrix are known to hold labels."""

    first_row: bool = False
    first_column: bool = False


UNKNOWN_MARGINS = Margins()


def may_be_labels(line: Array) -> bool:
    """Return whether a row or column is of distinct whole numbers, of which none is negative.

    Accepted: 10, 49, 11. Refused: 10, 11, 11, and 10, 11.5, 49.
    """
    if len(line) < _FEWEST_LABELS or not np.isfinite(line).all():
        return False
    return bool(line.min() >= 0 and not (line % 1).any() and len(np.unique(line)) == len(line))


def label_rows_and_columns(first_row: Array, first_column: Array) -> bool:
    """Return whether two lines are the labels of one matrix: the same numbers, or one counts.

    Accepted: 10, 11, 49 with 49, 10, 11 or with 1, 2, 3, 4. Refused: 10, 11, 49 with 12, 80, 31.
    """
    if not (may_be_labels(first_row) and may_be_labels(first_column)):
        return False
    one_counts = any((np.diff(line) == 1).all() for line in (first_row, first_column))
    return one_counts or set(first_row) == set(first_column)


def evident_margins(values: Array) -> Margins:
    """Return the margins of (n_rows, n_columns) that the matrix itself shows to be labels.

    Accepted: an empty corner between two lines of labels; one line beside a square connectome.
    Refused: a symmetric matrix whose corner is empty because its whole diagonal is.
    """
    if min(values.shape) < _FEWEST_LABELS:
        return UNKNOWN_MARGINS
    has_empty_corner = np.isnan(values[0, 0]) and not np.isnan(values.diagonal()).all()
    if has_empty_corner and label_rows_and_columns(values[0, 1:], values[1:, 0]):
        return Margins(first_row=True, first_column=True)
    row_holds_labels = may_be_labels(values[0]) and (
        _is_connectome(values[1:]) or _ascends_on_another_scale(values[0], values[1:])
    )
    column_holds_labels = may_be_labels(values[:, 0]) and _is_connectome(values[:, 1:])
    return Margins(first_row=row_holds_labels, first_column=column_holds_labels)


def _is_connectome(values: Array) -> bool:
    """Return whether this is square, and is symmetric or has nothing on its diagonal."""
    filled = np.nan_to_num(values) != 0
    if len(values) != values.shape[1] or not filled.any():
        return False
    return is_symmetric(values) or not filled.diagonal().any()


def _ascends_on_another_scale(row: Array, below: Array) -> bool:
    """Return whether a row ascends, and is under half or over twice all that its columns hold.

    Accepted: 10, 11, 12, 13, 49 above signals near 1000. Refused: a first volume near 1300.
    """
    if min(below.shape) < _FEWEST_TO_COMPARE or (np.diff(row) <= 0).any():
        return False
    sizes = np.abs(np.nan_to_num(below))
    is_far_smaller = (2 * row < sizes).all(axis=0)
    is_far_larger = (row > 2 * sizes).all(axis=0)
    return bool((is_far_smaller | is_far_larger).all())


def possible_labels(line: Array) -> list[int]:
    """Return a first row or column's sorted numbers if they may be labels, and else an empty list.

    Labels are the same in every file of a study and data are not, so files are compared by these.
    """
    numbers = line[1:] if np.isnan(line[0]) else line  # past an empty corner
    return sorted(map(int, numbers)) if may_be_labels(numbers) else []
