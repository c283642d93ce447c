"""Choosing rows by their values."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.table.columns import as_labels, find_column, id_key, matches
from graphfmri.data.table.roles import holds_ids
from graphfmri.errors import InputError, Problems, suggest

Conditions = Mapping[str, Sequence[str | None]]
"""The values to keep, by column. None stands for a missing value."""


def rows_passing(
    table: pd.DataFrame, where: Conditions, asker: str, subject: str | None = None
) -> Array:
    """Return (n_rows,) whether each row has a wanted value in every column of `where`.

    A value that no row has is refused as a typing error, and so is a choice that leaves no row.
    `asker` says who asks, such as `dataset.where`. In the column `subject`, as in any column of
    ids, `7` also matches `sub-007`.
    """
    passing = np.ones(len(table), bool)
    problems = Problems()
    for name, wanted in where.items():
        with problems.collect():
            column = find_column(table, name, asker)
            cells = table[column]
            are_ids = column == subject or holds_ids(column)
            for value in filter(None, wanted):
                if not matches(cells.drop_duplicates(), [value], are_ids).any():
                    _, labels = as_labels(cells, id_key)
                    problems.add(
                        f"{asker}: no row has '{value}' as its `{name}`. {suggest(value, labels)}"
                    )
            passing &= matches(cells, wanted, are_ids)
    problems.raise_any()
    if not passing.any():
        raise InputError(f"{asker}: no row has all of those values at once. Loosen them.")
    return passing
