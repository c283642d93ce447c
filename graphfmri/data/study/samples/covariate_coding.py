"""Columns of the sample table as numbers or labels."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.samples.sites import is_named_for_a_site
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    find_column,
    id_key,
    is_missing,
    is_number,
    label_key,
)
from graphfmri.data.table.numerals import looks_like_a_number
from graphfmri.errors import InputError

_MOST_LEVELS_OF_ONE_ROW = 10
"""So many rare labels are accepted in any study, however small."""

Coding = dict[str, list[str] | None]
"""Each covariate's levels, or None if it is a number."""


def infer_coding(
    table: pd.DataFrame,
    names: Sequence[str],
    categorical: Sequence[str],
    codes: Sequence[str] | None,
) -> Coding:
    """Return the coding of the named covariates, by the table's spelling of their columns.

    A column is labels if it holds text, is listed as `categorical`, or is named for a site. `codes`
    are those of `dataset.missing`.
    """
    categorical_columns = {find_column(table, name, "model.categorical") for name in categorical}
    coding: Coding = {}
    for name in names:
        column = find_column(table, name, "model.covariates")
        levels = as_labels(table[column])[1]
        if not levels:
            raise InputError(f"model.covariates: column '{column}' is empty.")
        if column in categorical_columns or is_named_for_a_site(table, column):
            coding[column] = levels
        elif as_numbers(table[column]) is not None:
            refuse_likely_codes(table[column], column, codes)
            coding[column] = None
        else:
            _refuse_spoilt_numbers(column, table[column])
            _refuse_unshared_labels(column, table[column])
            coding[column] = levels
    return coding


def _refuse_spoilt_numbers(column: str, cells: pd.Series) -> None:
    """Refuse text that is meant as numbers, since each number would become a level of its own.

    Refused: ages with one `unknown` or `89+`; `12 y`, `13 y`, `14 y`; many like `12y 3m`.
    Accepted: `22-25`, `26-30`, `36+`; and `1.5T`, `3T`, as two levels fit like two numbers.
    """
    codes, levels = as_labels(cells)
    if len(levels) <= 2:
        return
    counts = np.bincount(codes[codes >= 0])
    is_numeric = np.array([looks_like_a_number(level) for level in levels])
    # Half of the levels, or half of the samples.
    mostly_numeric = is_numeric.mean() >= 0.5 or counts[is_numeric].sum() >= counts.sum() / 2
    begins_with_digit = np.array([level[:1].isdigit() for level in levels])
    n_unshared = np.count_nonzero(begins_with_digit & (counts == 1))
    if mostly_numeric or n_unshared > max(_MOST_LEVELS_OF_ONE_ROW, len(levels) / 2):
        text = next(level for level in levels if not is_number(level))
        raise InputError(
            f"model.covariates: column '{column}' seems to hold numbers, but '{text}' is no plain "
            "number. Write numbers without a unit or sign such as `<`, and list codes for no value "
            "under `dataset.missing`. If they are labels, list the column under "
            "`model.categorical`."
        )


def _refuse_unshared_labels(column: str, cells: pd.Series) -> None:
    """Refuse labels that most samples have alone: nothing learnt of one applies to anyone else.

    Refused: ids, remarks, and `age 23.4`. Accepted: a few rare labels beside common ones.
    """
    codes, levels = as_labels(cells)
    counts = np.bincount(codes[codes >= 0])
    alone = [level for level, count in zip(levels, counts, strict=True) if count == 1]
    if len(alone) > max(_MOST_LEVELS_OF_ONE_ROW, counts.sum() / 2):
        raise InputError(
            f"model.covariates: column '{column}' gives {len(alone)} of {counts.sum()} samples a "
            f"label that no other has, such as '{alone[0]}'. If it is a quantity, write plain "
            "numbers. If not, merge its labels into a few groups, or leave it out."
        )


def typed_columns(table: pd.DataFrame, coding: Coding) -> Arrays:
    """Return each covariate as (n_rows,) numbers with NaN where missing, or as `label_keys`."""
    columns = {}
    for name, levels in coding.items():
        values = table[find_column(table, name, "model.covariates")]
        column = as_numbers(values) if levels is None else label_keys(values)
        if column is None:
            raise InputError(f"The covariate '{name}' should hold numbers, as in training.")
        columns[name] = column
    return columns


def label_keys(values: Iterable[object]) -> Array:
    """Return (n_values,) texts with one spelling for each label, and empty where missing."""
    return np.array(
        ["" if is_missing(value) else id_key(label_key(value)) for value in values], str
    )
