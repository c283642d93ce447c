"""Codes that stand for no value. The user names them, and is asked about any that look like one."""

from collections.abc import Collection, Iterable, Mapping

from graphfmri.errors import InputError
from graphfmri.io.columns import Doubtful, is_missing, is_number, label_key
from graphfmri.io.roles import SAVED_INDEX, has_role, holds_ids

_WORDS = {"none", "null", "nil", "missing", "unknown", "n.a.", "n.a", "nd", "?", "-", "--"}
_LONG_CODES = {sign * int(digit * n) for digit in "789" for n in range(2, 7) for sign in (1, -1)}
_LONG_CODES |= {555, 666, 997, 998, 9997, 9998, -100, -1000}
_SHORT_CODES = {-1, -9, 9}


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
    if codes is not None or not (likely := _likely_codes(set(present))):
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

    return [label_key(code) for code in sorted(numbers - ordinary) if stands_apart(code)]
