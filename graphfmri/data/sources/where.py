"""Choosing rows by their values."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.table.columns import as_labels, find_column, id_key, matches
from graphfmri.data.table.roles import holds_ids
from graphfmri.errors import InputError, Problems, suggest

Conditions = Mapping[str, Sequence[str | None]]


def passes(table: pd.DataFrame, where: Conditions, what: str, subject: str | None = None) -> Array:
    """Which rows have the wanted values. A value that no row has is taken for a typing error.

    `what` says who asks, such as `dataset.where`.
    """
    passing, problems = np.ones(len(table), bool), Problems()
    for name, wanted in where.items():
        with problems.collect():
            column = find_column(table, name, what)
            values, ids = table[column], column == subject or holds_ids(column)
            for value in filter(None, wanted):
                if not matches(values.drop_duplicates(), [value], ids).any():
                    known = as_labels(values, id_key)[1]
                    problems.add(
                        f"{what}: no row has '{value}' as its `{name}`. {suggest(value, known)}"
                    )
            passing &= matches(values, wanted, ids)
    problems.raise_any()
    if not passing.any():
        raise InputError(f"{what}: no row has all of those values at once. Loosen them.")
    return passing
