"""Columns of the sample table as regressors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.columns import as_labels, as_numbers, find_column, matches

SITE_COLUMN = re.compile(
    r"(^|[\W_])(site|scanner|cent(re|er)|cohort|batch)[\W_]?(id|name|no)?$", re.I
)

Coding = dict[str, list[str] | None]
"""Each covariate's levels, or None if it is a number."""


@dataclass(frozen=True, eq=False)
class Covariates:
    values: Array
    """(n_rows, n_columns): numbers, and one indicator for each level. NaN where missing."""
    indicators: Array
    """For each column, the categorical covariate that it belongs to, or −1."""


def infer_coding(table: pd.DataFrame, names: Sequence[str], categorical: Sequence[str]) -> Coding:
    labels = {find_column(table, name, "model.categorical") for name in categorical}
    coding: Coding = {}
    for name in names:
        column = find_column(table, name, "model.covariates")
        levels = as_labels(table[column])[1]
        if not levels:
            raise InputError(f"model.covariates: column '{column}' is empty.")
        numbers = as_numbers(table[column])
        whole = numbers is None or not np.nansum(numbers % 1)
        named = column in labels or (whole and SITE_COLUMN.search(column))
        if not named:
            _refuse_stray_text(column, levels)
        coding[column] = levels if named or numbers is None else None
    return coding


def _refuse_stray_text(column: str, levels: list[str]) -> None:
    """One `unknown` among ages would otherwise turn every age into a level of its own."""
    text = [level for level in levels if as_numbers(pd.Series([level])) is None]
    if text and len(text) < len(levels) / 2:
        raise InputError(
            f"model.covariates: column '{column}' holds numbers, but also '{text[0]}'. Write n/a "
            "for a missing value, or list the column under model.categorical."
        )


def encode(table: pd.DataFrame, coding: Coding) -> Covariates:
    columns: list[Array] = []
    indicators: list[int] = []
    for index, (name, levels) in enumerate(coding.items()):
        values = table[find_column(table, name, "model.covariates")]
        if levels is None:
            numbers = as_numbers(values)
            if numbers is None:
                raise InputError(f"The covariate '{name}' should hold numbers, as in training.")
            columns.append(numbers)
            indicators.append(-1)
        else:
            missing = values.isna().to_numpy()
            columns += [np.where(missing, np.nan, matches(values, [level])) for level in levels]
            indicators += [index] * len(levels)
    matrix = np.array(columns, dtype=float).reshape(len(columns), len(table)).T
    return Covariates(matrix, np.array(indicators, dtype=int))
