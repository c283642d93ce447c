"""Regressing columns of the sample table out of the features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import FoldView, SampleTable
from graphfmri.methods.steps.standardise import centred, mean_squares, observed_means
from graphfmri.methods.steps.step import Step
from graphfmri.numerics.projection import Projection

PERSON = "(person)"
"""Where the table has this column, slopes are fitted apart between and within people."""
_ROWS_PER_SEGMENT, _FEW_VALUES = 20, 4


def regressor_names(
    table: SampleTable, covariates: Sequence[str], curved: Collection[str] = ()
) -> Arrays:
    """Each regressor's covariate, and its level or else the bounds that a number is clipped to.

    A `curved` number gets one regressor for each segment of a broken line.
    """
    found: list[tuple[str, str, Sequence[float]]] = []
    for name in covariates:
        column = table[name]
        if column.dtype.kind == "U":
            found += [(name, level, (0, 1)) for level in sorted(set(column) - {""})]
        else:
            knots = _knots(column[np.isfinite(column)]) if name in curved else [-np.inf, np.inf]
            found += [(name, "", segment) for segment in pairwise(knots)]
    names = {
        "covariates": np.array([name for name, _, _ in found], str),
        "levels": np.array([level for _, level, _ in found], str),
        "bounds": np.array([bounds for _, _, bounds in found], float).reshape(-1, 2),
        "averaged": np.zeros(len(found), bool),
    }
    return _with_averages(names, table) if PERSON in table else names


def _with_averages(names: Arrays, table: SampleTable) -> Arrays:
    """Add each person's average of a regressor that varies both between and within people.

    A common slope would pick up how people happen to differ, and write that into the difference
    between a person's conditions, in training and test rows alike.
    """
    values = regressors(names, table)
    values = centred(values, observed_means(values))
    between, total = mean_squares(_averages(values, table[PERSON])), mean_squares(values)
    mixed = np.minimum(between, total - between) > 1e-9 * total
    averages = names | {"averaged": mixed}
    return {name: np.concatenate([names[name], averages[name][mixed]]) for name in names}


def _averages(values: Array, people: Array) -> Array:
    """Over each row's person, of the values that are known."""
    person, known = np.unique(people, return_inverse=True)[1], ~np.isnan(values)
    sums, counts = np.zeros((2, person.max() + 1, values.shape[1]))
    np.add.at(sums, person, np.where(known, values, 0))
    np.add.at(counts, person, known)
    return (sums / np.where(counts, counts, np.nan))[person]


def _knots(values: Array) -> list[float]:
    """One bend follows a smooth effect. More would follow the target too, and take power away."""
    distinct = np.unique(values)
    if len(distinct) <= min(_FEW_VALUES, max(len(values) // _ROWS_PER_SEGMENT, 1) + 1):
        return distinct.tolist()
    shares = [0, 0.5, 1] if len(values) >= 2 * _ROWS_PER_SEGMENT else [0, 1]
    return np.unique(np.quantile(values, shares)).tolist()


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
            values[:, own] = column[:, None].clip(*names["bounds"][own].T)
    if (averaged := names["averaged"]).any():
        values[:, averaged] = _averages(values[:, averaged], table[PERSON])
    return values


@dataclass(frozen=True, eq=False)
class RemoveCovariates(Step):
    """A missing value, or a level that training never saw, counts as the training average."""

    name = "covariates"
    featurewise = works_on_moments = True
    covariates: tuple[str, ...]
    curved: tuple[str, ...] = ()

    def in_fold(self, view: FoldView) -> FoldView:
        """Inner folds regress again, which a view can do on its Gram matrix. Residuals sum to 0
        within a site, so that otherwise inner test rows would mirror inner training rows."""
        design = self.design(view.table, view.train)
        return replace(super().in_fold(view), regressors=design, regress_again=False)

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        names, kept = (
            regressor_names(moments.table, self.covariates, self.curved),
            moments.residual_variances > 0,
        )
        centres = observed_means(regressors(names, moments.table))
        state = {"centres": centres, "means": moments.means, "slopes": moments.slopes, "kept": kept}
        return names | state, replace(moments, variances=moments.residual_variances).times(kept)

    def design(self, table: SampleTable, train: Array) -> Array:
        """(n_rows, n_regressors) every row's regressors, as the `train` rows define them."""
        training = {name: column[train] for name, column in table.items()}
        values = regressors(regressor_names(training, self.covariates, self.curved), table)
        return np.where(np.isnan(values), observed_means(values[train]), values)

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        names = regressor_names(table, self.covariates, self.curved)
        values = regressors(names, table)
        centres = observed_means(values)
        projection = Projection.fit(np.where(np.isnan(values), centres, values))
        means = observed_means(rows)
        deviations = centred(rows, means)
        slopes = projection.slopes(deviations)
        left = mean_squares(deviations - centred(values, centres) @ slopes)
        kept = exceeds_rounding(left, means**2 + mean_squares(deviations))
        return names | {"centres": centres, "means": means, "slopes": slopes, "kept": kept}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        explained = centred_regressors(state, table) @ state["slopes"]
        return (centred(rows, state["means"]) - explained) * state["kept"]


def centred_regressors(state: Arrays, table: SampleTable) -> Array:
    """(n_rows, n_regressors) the regressors of a fitted step, less their training means."""
    return centred(regressors(state, table), state["centres"])
