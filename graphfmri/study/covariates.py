"""Columns of the sample table as numbers or labels."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError
from graphfmri.io.columns import (
    as_labels,
    as_numbers,
    find_column,
    id_key,
    is_missing,
    label_key,
)
from graphfmri.sources.dataset import Dataset
from graphfmri.study.missing import refuse_likely_codes

_SITE_COLUMN = re.compile(
    r"(^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:(site|scanner|cent(re|er)|cohort|batch)s?"
    r"[\W_]?(id|name|no|num|number|code|label|model|type|vendor|manufacturer)?)$"
)

Coding = dict[str, list[str] | None]
"""Each covariate's levels, or None if it is a number."""


def infer_coding(
    table: pd.DataFrame,
    names: Sequence[str],
    categorical: Sequence[str],
    codes: Sequence[str] | None,
) -> Coding:
    """`codes` are those of `dataset.missing`."""
    labels = {find_column(table, name, "model.categorical") for name in categorical}
    coding: Coding = {}
    for name in names:
        column = find_column(table, name, "model.covariates")
        levels = as_labels(table[column])[1]
        if not levels:
            raise InputError(f"model.covariates: column '{column}' is empty.")
        numbers = as_numbers(table[column])
        named = column in labels or is_named_for_a_site(table, column)
        if not named and numbers is not None:
            refuse_likely_codes(table[column], column, codes)
        elif not named:
            _refuse_stray_text(column, levels)
        coding[column] = levels if named or numbers is None else None
    return coding


def is_named_for_a_site(table: pd.DataFrame, column: str) -> bool:
    """And holds labels or whole numbers."""
    if not _SITE_COLUMN.search(column):
        return False
    numbers = as_numbers(table[column])
    return numbers is None or not np.nansum(numbers % 1)


def site_columns(table: pd.DataFrame, dataset: Dataset, target: str | None) -> list[str]:
    if dataset.site is None:
        names = [name for name in table if name != target and is_named_for_a_site(table, name)]
        return [find_column(table, name, "dataset.site") for name in names]
    return [] if dataset.site == "none" else [find_column(table, dataset.site, "dataset.site")]


def _refuse_stray_text(column: str, levels: list[str]) -> None:
    """One `unknown` among ages would otherwise turn every age into a level of its own."""
    text = [level for level in levels if as_numbers(pd.Series([level])) is None]
    if text and len(text) < len(levels) / 2:
        raise InputError(
            f"model.covariates: column '{column}' holds numbers, but also '{text[0]}'. List that "
            "under `dataset.missing`, or the column under `model.categorical`."
        )


def typed_columns(table: pd.DataFrame, coding: Coding) -> Arrays:
    """Numbers with NaN where missing, or labels in one spelling with an empty text."""
    columns = {}
    for name, levels in coding.items():
        values = table[find_column(table, name, "model.covariates")]
        column = as_numbers(values) if levels is None else label_keys(values)
        if column is None:
            raise InputError(f"The covariate '{name}' should hold numbers, as in training.")
        columns[name] = column
    return columns


def label_keys(values: Iterable[object]) -> Array:
    return np.array(
        ["" if is_missing(value) else id_key(label_key(value)) for value in values], str
    )
