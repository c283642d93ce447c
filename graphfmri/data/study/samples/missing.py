"""Codes that stand for no value. The user names them, and is asked about any that look like one."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from graphfmri.data.table.columns import Doubtful, is_missing, is_number, label_key
from graphfmri.data.table.roles import SAVED_INDEX, has_role, holds_ids
from graphfmri.errors import InputError

_WORDS = {"none", "null", "nil", "missing", "unknown", "n.a.", "n.a", "nd", "?", "-", "--"}
_LONG_CODES = {
    sign * int(digit * length) for digit in "789" for length in range(2, 7) for sign in (1, -1)
} | {555, 666, 997, 998, 9997, 9998, -100, -1000}
"""Repeated digits, from 77 to 999999 and with either sign, and a few other usual codes."""
_SHORT_CODES = {-1, -9, 9}
"""These are often real values too."""
_CLEARLY_BELOW_ZERO = 9
"""A code this far below 0 stands apart from values that are never negative, however they spread."""

# When negative numbers that are none of those codes are asked about.
_MOST_NEGATIVE_CODES = 2  # ADNI has -1 and -4
_FEWEST_OTHER_VALUES = 5  # to tell the usual step between values
_STEPS_APART = 4

# When zeros are asked about.
_FEWEST_NONZERO_VALUES = 10
_LARGEST_SHARE_OF_ZEROS = 0.1
_ZERO_SDS_APART = 4


def without_codes(
    columns: Mapping[str, str | None], codes: Collection[str] | None, subject: str | None = None
) -> dict[str, str | None]:
    """Return a row with None for its missing values. `codes` are those of `dataset.missing`.

    The column `subject` stays as it is, and no code applies to other ids: 999 can be a person.
    """
    code_keys = set(map(label_key, codes or ()))

    def is_absent(name: str, cell: str | None) -> bool:
        if name == subject or isinstance(cell, Doubtful):
            return False
        if is_missing(cell):
            return True
        is_code = bool(code_keys) and label_key(cell) in code_keys
        return is_code and not (holds_ids(name) or has_role(name, SAVED_INDEX))

    return {name: None if is_absent(name, cell) else cell for name, cell in columns.items()}


def refuse_likely_codes(
    values: Iterable[object], column: str, codes: Collection[str] | None
) -> None:
    """Ask about values of a column that look like codes for a missing value.

    `codes` are those of `dataset.missing`. Once that is given, even empty, the user has answered.
    """
    if codes is not None:
        return
    present = [label_key(value) for value in values if not is_missing(value)]
    likely = _likely_codes(set(present))
    if not likely:
        _refuse_stray_zeros(present, column)
        return
    count = sum(value in likely for value in present)
    listed = ", ".join(value if is_number(value) else f"'{value}'" for value in likely)
    raise InputError(
        f"`{column}` is {listed} in {count} of {len(present)} samples, which looks like a code for "
        f"a missing value. If it is one, set `dataset.missing: [{listed}]`. If it is a real value, "
        "set `dataset.missing: []`."
    )


def _likely_codes(distinct: set[str]) -> list[str]:
    """Return those of a column's distinct label keys that look like codes.

    Found: 999 beside 1 and 2; `none` beside `patient` and `control`. Not found: 99 between 80 and
    120; -1 beside 1; `none` beside `drug` alone.
    """
    words = distinct & _WORDS
    if words and len(distinct - words) > 1:
        return sorted(words)
    if not all(map(is_number, distinct)):
        return []
    numbers = set(map(float, distinct))
    ordinary = numbers - _LONG_CODES - _SHORT_CODES
    if not ordinary:
        return []
    apart = {code for code in numbers - ordinary if _stands_apart(code, ordinary, numbers)}
    return [label_key(code) for code in sorted(apart | _lone_negatives(numbers - apart))]


def _stands_apart(code: float, ordinary: set[float], numbers: set[float]) -> bool:
    """Return whether a usual code lies further from the `ordinary` values than those spread.

    `numbers` are all of the column's values, usual codes included.
    """
    if code in _SHORT_CODES and len(ordinary) < 2:  # such as classes of -1 and 1
        return False
    real = set(ordinary)
    if code in _LONG_CODES:  # short codes among the values may be real, and then widen their range
        real |= {number for number in numbers & _SHORT_CODES if abs(number) < abs(code)}
    lowest = min(real)
    highest = max(real)
    distance = max(lowest - code, code - highest)
    if distance > highest - lowest:
        return True
    is_clearly_negative = code <= -_CLEARLY_BELOW_ZERO and distance >= _CLEARLY_BELOW_ZERO
    return is_clearly_negative and min(ordinary) >= 0


def _lone_negatives(numbers: set[float]) -> set[float]:
    """Return the one or two negative whole numbers that lie well below otherwise positive values.

    Found: -4 among ages of 18 to 60. Not found: -1 among changes of 0, 1, 2, 3 and 5.
    """
    negatives = {number for number in numbers if number < 0}
    others = sorted(numbers - negatives)
    if not 0 < len(negatives) <= _MOST_NEGATIVE_CODES or len(others) < _FEWEST_OTHER_VALUES:
        return set()
    steps = np.diff(others)
    distance = others[0] - max(negatives)
    largest_low_step = steps[: len(steps) // 2].max()  # a long upper tail must not hide a code
    is_apart = distance >= _STEPS_APART * np.median(steps) and distance > largest_low_step
    return negatives if is_apart and all(number.is_integer() for number in negatives) else set()


def _refuse_stray_zeros(present: list[str], column: str) -> None:
    """Ask about a few zeros far below a narrow spread of values.

    Asked: two zeros among ages of 35 +- 7. Accepted: a dose, which is 0 for many people, has few
    levels, or spreads down towards 0.
    """
    n_zeros = present.count("0")
    are_few = 0 < n_zeros <= _LARGEST_SHARE_OF_ZEROS * len(present)
    if not are_few or not all(map(is_number, present)):
        return
    others = np.array([float(value) for value in present if value != "0"])
    if len(np.unique(others)) < _FEWEST_NONZERO_VALUES:
        return
    if others.mean() > _ZERO_SDS_APART * others.std() and others.min() > others.std():
        # `missing: [0]` is not offered, since it would also empty a class 0 in another column.
        raise InputError(
            f"`{column}` is 0 in {n_zeros} of {len(present)} samples and otherwise at least "
            f"{others.min():g}, which looks like a code for a missing value. If it is one, write "
            "n/a in those cells. If it is a real value, set `dataset.missing: []`."
        )
