"""Whether a column of numbers means the same in every member of a pooled study."""

from collections.abc import Collection, Iterable
from itertools import permutations

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.pooled import MEMBER
from graphfmri.data.table.columns import as_numbers, column_key
from graphfmri.errors import InputError

_SUSPECT_RATIO = 5  # children and young adults differ by less, and months and years by 12
_OLDEST_IN_YEARS = 110
_USUAL_CODES = {-1, 0, 1, 2}
"""Those from which a table takes two for a column such as sex."""


def require_like_units(
    table: pd.DataFrame, names: Iterable[str], confirmed: Collection[str]
) -> None:
    """Refuse a column whose numbers seem to be in another unit, or code, in one of the members.

    One slope cannot remove an age that is in years here and in months there. `table` is the
    pool's, and `confirmed` are the columns that the user vouches for.
    """
    for name in names:
        numbers = as_numbers(table[name])
        if numbers is None or column_key(name) in map(column_key, confirmed):
            continue
        values = {
            member: numbers[(table[MEMBER] == member).to_numpy() & np.isfinite(numbers)]
            for member in table[MEMBER].unique()
        }
        for (first, in_first), (second, in_second) in permutations(values.items(), 2):
            codes_differ = _seem_coded_differently(in_first, in_second)
            if codes_differ or _seem_in_a_smaller_unit(name, in_second, in_first):
                raise InputError(
                    f"`{name}` goes from {in_first.min():g} to {in_first.max():g} in '{first}', "
                    f"but from {in_second.min():g} to {in_second.max():g} in '{second}'. Is it in "
                    "another unit or code there? If so, convert it in one of the tables. If it "
                    f"means the same in both, set `same_units: [{name}]` beside `datasets`."
                )


def _seem_coded_differently(first: Array, second: Array) -> bool:
    """Return whether each has two usual codes, but not the same two: 0 and 1 beside 1 and 2."""
    codes = [set(values.tolist()) for values in (first, second)]
    are_codes = all(len(pair) == 2 and pair <= _USUAL_CODES for pair in codes)
    return are_codes and codes[0] != codes[1]


def _seem_in_a_smaller_unit(name: str, values: Array, others: Array) -> bool:
    """Return whether `values` are too large to share a unit with the `others`.

    Suspect: ages around 140 and 11, or 119 and 29; heights of 170 and 1.7; scores and z-scores.
    Not suspect: ages around 35 and 10; a dose that is 0 for everyone in one member.
    """
    if not (values.any() and others.any()):
        return False
    size = np.median(np.abs(values[values != 0]))
    other_size = np.median(np.abs(others[others != 0]))
    is_age = "age" in column_key(name).split("_")
    # Children in months can be under five times as "old" as adults in years.
    if is_age and size > _OLDEST_IN_YEARS > 2 * other_size:
        return True
    return bool(size >= _SUSPECT_RATIO * other_size)
