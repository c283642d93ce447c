"""Regressing columns of the sample table out of the features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.steps.space import SampleTable
from graphfmri.steps.standardise import centred, exceeds_rounding, mean_squares, observed_means
from graphfmri.steps.step import Step


def regressor_names(table: SampleTable, covariates: Sequence[str]) -> Arrays:
    """Each regressor's covariate and level. A number is one regressor, with an empty level."""
    pairs = [
        (name, level)
        for name in covariates
        for level in (sorted(set(table[name]) - {""}) if table[name].dtype.kind == "U" else [""])
    ]
    names, levels = np.array(pairs, str).reshape(-1, 2).T
    return {"covariates": names, "levels": levels}


def regressors(names: Arrays, table: SampleTable) -> Array:
    """(n_rows, n_regressors), with NaN for a value that is missing or a level that is unknown."""
    covariates, levels = names["covariates"], names["levels"]
    values = np.empty((len(next(iter(table.values()))), len(levels)))
    for name in set(covariates):
        column, own = table[name], covariates == name
        if column.dtype.kind == "U":
            members = column[:, None] == levels[own]
            values[:, own] = np.where(members.any(axis=1, keepdims=True), members, np.nan)
        else:
            values[:, own] = column[:, None]
    return values


@dataclass(frozen=True, eq=False)
class RemoveCovariates(Step):
    """A missing value, or a level that training never saw, counts as the training average."""

    name = "covariates"
    columnwise = True
    covariates: tuple[str, ...]

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        names = regressor_names(table, self.covariates)
        values = regressors(names, table)
        centres, means = observed_means(values), observed_means(rows)
        design, deviations = centred(values, centres), centred(rows, means)
        spreads = np.sqrt(mean_squares(design))
        spreads[spreads < 1e-12] = np.inf
        slopes = np.linalg.pinv(design / spreads, rcond=1e-10) @ deviations / spreads[:, None]
        left = mean_squares(deviations - design @ slopes)
        kept = exceeds_rounding(left, means**2 + mean_squares(deviations))
        return names | {"centres": centres, "means": means, "slopes": slopes, "kept": kept}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        design = centred(regressors(state, table), state["centres"])
        return (centred(rows, state["means"]) - design @ state["slopes"]) * state["kept"]
