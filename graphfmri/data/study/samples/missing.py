"""Codes that stand for no value. The user names them, and is asked about any that look like one."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from graphfmri.data.table.columns import Doubtful, is_missing, is_number, label_key
from graphfmri.data.table.roles import SAVED_INDEX, has_role, holds_ids
from graphfmri.errors import InputError

_WORDS = {"none", "null", "nil", "missing", "unknown", "n.a.", "n.a", "nd", "?", "-", "--"}
_LONG_CODES = {sign * int(digit * n) for digit in "789" for n in range(2, 7) for sign in (1, -1)}
_LONG_CODES |= {555, 666, 997, 998, 9997, 9998, -100, -1000}
_SHORT_CODES = {-1, -9, 9}
_MOST_NEGATIVE_CODES = 2  # ADNI has -1 and -4
_FEWEST_OTHER_VALUES = 5
_STEPS_APART = 4
_FEWEST_VALUES_BESIDE_ZERO = 10
_LARGEST_SHARE_OF_ZEROS = 0.1
_ZERO_SDS_APART = 4


def without_codes(
    columns: Mapping[str, str | None], codes: Collection[str] | None, subject: str | None = None
) -> dict[str, str | None]:
    """A row with None for its missing values. Ids can be any number or word."""
    keys = set(map(label_key, codes or ()))

    def is_absent(name: str, cell: str | None) -> bool:
        if name == subject or isinstance(cell, Doubtful):
            return False
        coded = bool(keys) and label_key(cell) in keys
        return is_missing(cell) or (coded and not (holds_ids(name) or has_role(name, SAVED_INDEX)))

    return {name: None if is_absent(name, cell) else cell for name, cell in columns.items()}


def refuse_likely_codes(
    values: Iterable[object], column: str, codes: Collection[str] | None
) -> None:
    """Once `dataset.missing` is given, even empty, the user has answered."""
    present = [label_key(value) for value in values if not is_missing(value)]
    if codes is not None:
        return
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
    if (words := distinct & _WORDS) and len(distinct - words) > 1:
        return sorted(words)
    if not all(map(is_number, distinct)):
        return []
    numbers = set(map(float, distinct))
    ordinary = numbers - _LONG_CODES - _SHORT_CODES
    if not ordinary:
        return []
    low, high = min(ordinary), max(ordinary)

    def stands_apart(code: float) -> bool:
        if code in _SHORT_CODES and len(ordinary) < 2:  # such as classes of -1 and 1
            return False
        # Short codes among the values may be real, and then widen their range.
        nearer = [number for number in numbers & _SHORT_CODES if abs(number) < abs(code)]
        span = [low, high, *(nearer if code in _LONG_CODES else [])]
        gap = max(min(span) - code, code - max(span))
        return gap > max(span) - min(span) or (code <= -9 and low >= 0 and gap >= 9)

    apart = set(filter(stands_apart, numbers - ordinary))
    return [label_key(code) for code in sorted(apart | _lone_negatives(numbers - apart))]


def _lone_negatives(numbers: set[float]) -> set[float]:
    """Return the one or two negative whole numbers that lie well below otherwise positive values.

    Found: -4 among ages of 18 to 60. Not found: -1 among changes of 0, 1, 2, 3 and 5.
    """
    negatives = {number for number in numbers if number < 0}
    others = sorted(numbers - negatives)
    if not 0 < len(negatives) <= _MOST_NEGATIVE_CODES or len(others) < _FEWEST_OTHER_VALUES:
        return set()
    steps = np.diff(others)
    gap = others[0] - max(negatives)
    is_apart = gap >= _STEPS_APART * np.median(steps) and gap > steps[: len(steps) // 2].max()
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
    if len(np.unique(others)) < _FEWEST_VALUES_BESIDE_ZERO:
        return
    if others.mean() > _ZERO_SDS_APART * others.std() and others.min() > others.std():
        # `missing: [0]` is not offered, since it would also empty a class 0 in another column.
        raise InputError(
            f"`{column}` is 0 in {n_zeros} of {len(present)} samples and otherwise at least "
            f"{others.min():g}, which looks like a code for a missing value. If it is one, write "
            "n/a in those cells. If it is a real value, set `dataset.missing: []`."
        )
