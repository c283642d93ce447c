"""Which rows and columns of a text matrix are labels: names, ids, indices and times.

Words show themselves. Numbers are labels by their heading, or by a pattern that no measurement has.
Where the data are whole numbers too, `margins.py` has further rules.
"""

import re
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.text_values import is_text
from graphfmri.data.table import roles
from graphfmri.data.table.cells import Row
from graphfmri.data.table.columns import NAMES_REMEMBERED, column_key
from graphfmri.data.table.roles import has_role

_ID_ROLES = (roles.SAVED_INDEX, roles.PERSON, roles.RECORDING, roles.REGION)
_MEASUREMENT = re.compile(r"[-+(]?\d+[.,]\d")  # with a unit or a stray mark, and still no label
_ROWS_PROBED = 3  # from all over the file, for columns that may be of words
_FEWEST_FOR_A_PATTERN = 5  # fewer values form a straight line or a count by chance
_UNLIKELY_BY_CHANCE = 10  # this many integers do not ascend by accident
_UNEVENNESS = 0.01  # of a step, as from times that were rounded


@lru_cache(maxsize=NAMES_REMEMBERED)
def heads_labels(name: str) -> bool:
    """Return whether this is a heading of ids or times: `subject`, `ROI` or `t`, but not `V1`."""
    return has_role(name, *_ID_ROLES, roles.TIME)


def columns_of_text(rows: list[Row]) -> list[int]:
    """Return the columns with words in most rows, or in any row below a heading like `subject`.

    Accepted: `V1, MT, PCC`; and `101, 102, 103b` below `subject`.
    Refused: numbers with one stray word, and `1.5 mV, 0.5 mV`. Those are later refused as data.
    """
    wide_rows = [row for row in rows if row.extent > 1 and not row.starts_with_hash]
    if not wide_rows:
        return []
    possible_header, *body = wide_rows

    def is_word(row: Row, column: int) -> bool:
        cell = row.cells[column] if column < len(row.cells) else ""
        return is_text(cell) and not _MEASUREMENT.match(cell)

    def count_words(column: int) -> int:
        return sum(is_word(row, column) for row in body)

    # To look at every cell would be slow, so a few rows say which columns are worth counting.
    probed_rows = body[:: max(len(body) // _ROWS_PROBED, 1)]
    with_a_word = {
        column for row in probed_rows for column in range(len(row.cells)) if is_word(row, column)
    }
    headed_as_ids = {
        column
        for column, name in enumerate(possible_header.cells)
        if heads_labels(name) and has_role(name, roles.PERSON, roles.RECORDING)
    }
    mostly_words = {column for column in with_a_word if 2 * count_words(column) > len(body)}
    ids_with_words = {column for column in headed_as_ids if count_words(column)}
    return sorted(mostly_words | ids_with_words)


def saved_index_columns(names: list[str] | None) -> list[int]:
    """Return the columns that are headed as the row numbers of pandas or R."""
    return [column for column, name in enumerate(names or []) if has_role(name, roles.SAVED_INDEX)]


def numeric_label_columns(
    names: list[str] | None, values: Array, not_data: Collection[str], text_columns: list[int]
) -> list[int]:
    """Return the columns of (n_rows, n_columns) numbers that are no data, perhaps with repeats.

    Accepted: a first column that counts the rows; under a header also `subject`, `time`, any
    straight line, and the names in `not_data`. Refused: a signal that is headed `T`.
    """
    label_columns = []
    has_enough_rows = names is None or len(values) >= _FEWEST_FOR_A_PATTERN
    may_have_index = not text_columns and values.shape[1] > 1 and has_enough_rows
    if may_have_index and _numbers_the_rest(values[:, 0], values[:, 1:]):
        label_columns.append(0)
    is_straight_line = _rises_evenly(values)
    not_data_keys = set(map(column_key, not_data))
    for column, name in enumerate(names or []):
        is_headed_as_labels = heads_labels(name) and (
            has_role(name, *_ID_ROLES) or _holds_times(name, values[:, column])
        )
        if is_headed_as_labels or is_straight_line[column] or column_key(name) in not_data_keys:
            label_columns.append(column)
    return label_columns


def _holds_times(name: str, values: Array) -> bool:
    """Return whether a column is of times. Under a short name such as `t`, they must never fall."""
    if not has_role(name, roles.TIME):
        return False
    return column_key(name).startswith("time") or bool((np.diff(values) >= 0).all())


def has_numbered_header(values: Array) -> bool:
    """Return whether the first row of (n_rows, n_columns) numbers labels the columns.

    Accepted: 2001, 2002, 2101 above fractions. Refused: 612, 587, 840 above such whole numbers.
    """
    inner = values[1:, 1:]
    if values.shape[1] > 2 and _numbers_the_rest(values[1:, 0], inner):
        return _numbers_the_rest(values[0, 1:], inner)  # above row labels, any corner will do
    return _numbers_the_rest(values[0], values[1:])


def _rises_evenly(values: Array) -> Array:
    """Return (n_columns,) whether each column is a rising straight line, as no measurement is."""
    if len(values) < _FEWEST_FOR_A_PATTERN:
        return np.zeros(values.shape[1], bool)
    steps = np.diff(np.where(np.isinf(values), np.nan, values), axis=0)
    return (np.abs(steps - steps[0]) < _UNEVENNESS * steps[0]).all(axis=0)


def _numbers_the_rest(line: Array, rest: Array) -> bool:
    """Return whether a row or column labels the `rest` of the matrix, and is no data itself.

    Accepted: 0, 0.72, 1.44 and so on; any distinct whole numbers beside fractions; and beside whole
    numbers 3, 1, 2, or ten that ascend. Refused: 12, 80, 31 beside whole numbers.
    """
    if len(line) < 2 or not np.isfinite(line).all() or len(np.unique(line)) < len(line):
        return False
    if _rises_evenly(line[:, None])[0]:
        return True
    if (line % 1).any() or line.min() < 0:
        return False
    data = rest[np.isfinite(rest) & (rest != 0)]
    data_are_mostly_fractions = data.size > 0 and np.mean(data % 1 == 0) < 0.5
    counts_in_any_order = line.min() <= 1 and np.ptp(line) == len(line) - 1 and len(line) > 2
    ascends_for_long = len(line) >= _UNLIKELY_BY_CHANCE and (np.diff(line) > 0).all()
    return bool(data_are_mostly_fractions or counts_in_any_order or ascends_for_long)
