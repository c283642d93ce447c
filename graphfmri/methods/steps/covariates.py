"""Regressing columns of the sample table out of the features.

A covariate is a column of the table. It becomes one or more regressors, which are numbers:

- A column of labels gives a regressor of 0 and 1 for each level.
- A column of numbers gives itself.
- A `curved` column gives one regressor for each segment of a broken line. Ages from 20 to 80 with
  a median of 35 give the age clipped to [20, 35], and the age clipped to [35, 80].

`regressor_coding` settles that coding on the training rows, and `regressors` applies it to any.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.standardise import centred, mean_squares, observed_means
from graphfmri.methods.steps.step import Step, rows_of_table
from graphfmri.numerics.groups import group_codes, group_sums
from graphfmri.numerics.projection import Projection

PERSON = "(person)"
"""The table's column of who each sample is. Its presence is also a switch: where the table has it,
slopes are fitted apart between and within people.

`combat.SUBJECT` is a second key for the same values. ComBat has to count people in every design,
and with this key it would turn that switch on.
"""

_ROWS_PER_SEGMENT = 20  # the fewest that earn a curved covariate a further slope
_MOST_VALUES_AS_KNOTS = 4  # a number with so few values is a setting, such as the TR
_NEGLIGIBLE_SHARE = 1e-9  # of a regressor's variance: far above rounding, far below any effect


@dataclass(frozen=True, eq=False)
class RemoveCovariates(Step):
    """Replace each feature by its residuals from a least-squares fit on the covariates.

    A missing value, or a level that training never saw, counts as the training average.

    Its state is the arrays of `regressor_coding`, and:

    - `centres`, (n_regressors,), and `means`, (n_features,): the training means.
    - `slopes`, (n_regressors, n_features).
    - `kept`, (n_features,): False where the covariates explain a feature fully. It is then set to
      0, since its residuals are rounding errors that a later step would scale up.
    """

    name = "covariates"
    featurewise = True
    works_on_moments = True
    covariates: tuple[str, ...]
    curved: tuple[str, ...] = ()
    """The covariates that enter as a broken line if they are numbers."""

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        coding = regressor_coding(table, self.covariates, self.curved)
        values = regressors(coding, table)
        centres = observed_means(values)
        projection = Projection.fit(np.where(np.isnan(values), centres, values))

        means = observed_means(rows)
        deviations = centred(rows, means)
        slopes = projection.slopes(deviations)
        residual_variances = mean_squares(deviations - centred(values, centres) @ slopes)
        kept = exceeds_rounding(residual_variances, means**2 + mean_squares(deviations))
        return coding | {"centres": centres, "means": means, "slopes": slopes, "kept": kept}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        explained = centred_regressors(state, table) @ state["slopes"]
        return (centred(rows, state["means"]) - explained) * state["kept"]

    def in_fold(self, view: FoldView) -> FoldView:
        """Return the view of the residuals, with the regressors noted in it.

        An inner fold that starts from this view regresses them out again, on its own training
        rows. `fold_view.py` shows why and how.
        """
        design = self.design(view.table, view.train)
        residuals = super().in_fold(view)
        # This fit is on the view's own training rows, even if the view is an inner fold's.
        return replace(residuals, regressors=design, regress_again=False)

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        coding = regressor_coding(moments.table, self.covariates, self.curved)
        centres = observed_means(regressors(coding, moments.table))
        kept = moments.residual_variances > 0
        state = {"centres": centres, "means": moments.means, "slopes": moments.slopes, "kept": kept}
        residual_moments = replace(moments, variances=moments.residual_variances)
        return coding | state, residual_moments.centred_and_scaled(kept)

    def design(self, table: SampleTable, train: Array) -> Array:
        """Return (n_rows, n_regressors) all rows' regressors, coded and filled as in `train`."""
        coding = regressor_coding(rows_of_table(table, train), self.covariates, self.curved)
        values = regressors(coding, table)
        return np.where(np.isnan(values), observed_means(values[train]), values)


class _Regressor(NamedTuple):
    covariate: str
    level: str = ""
    bounds: tuple[float, float] = (0, 1)


def regressor_coding(
    table: SampleTable, covariates: Sequence[str], curved: Collection[str] = ()
) -> Arrays:
    """Return what each regressor stands for, from the training rows' `table`.

    - `covariates`, (n_regressors,): the column that it is made from.
    - `levels`, (n_regressors,): the label that it marks, or an empty text for a number.
    - `bounds`, (n_regressors, 2): the range that a number is clipped to.
    - `averaged`, (n_regressors,): whether it is then averaged over each person's rows.
    """
    listed: list[_Regressor] = []
    for name in covariates:
        column = table[name]
        if _holds_labels(column):
            levels = sorted(set(column) - {""})
            listed += [_Regressor(name, level=level) for level in levels]
        else:
            knots = _knots(column[np.isfinite(column)]) if name in curved else [-np.inf, np.inf]
            listed += [_Regressor(name, bounds=segment) for segment in pairwise(knots)]
    coding = {
        "covariates": np.array([regressor.covariate for regressor in listed], str),
        "levels": np.array([regressor.level for regressor in listed], str),
        "bounds": np.array([regressor.bounds for regressor in listed], float).reshape(-1, 2),
        "averaged": np.zeros(len(listed), bool),
    }
    return _with_person_means(coding, table) if PERSON in table else coding


def regressors(coding: Arrays, table: SampleTable) -> Array:
    """Return (n_rows, n_regressors) the values of the regressors that `regressor_coding` listed.

    A value that is missing, or a level that is not listed, gives NaN.
    """
    any_column = next(iter(table.values()))
    values = np.empty((len(any_column), len(coding["covariates"])))
    for name in set(coding["covariates"]):
        column = table[name]
        from_column = coding["covariates"] == name
        if _holds_labels(column):
            has_level = column[:, None] == coding["levels"][from_column]
            is_listed = has_level.any(axis=1, keepdims=True)
            values[:, from_column] = np.where(is_listed, has_level, np.nan)
        else:
            lower, upper = coding["bounds"][from_column].T
            values[:, from_column] = column[:, None].clip(lower, upper)
    averaged = coding["averaged"]
    if averaged.any():
        values[:, averaged] = _person_means(values[:, averaged], table[PERSON])
    return values


def centred_regressors(state: Arrays, table: SampleTable) -> Array:
    """Return (n_rows, n_regressors) a fitted step's regressors, less their training means."""
    return centred(regressors(state, table), state["centres"])


def _holds_labels(column: Array) -> bool:
    return column.dtype.kind == "U"


def _knots(values: Array) -> list[float]:
    """Return the ends and bends of the broken line for a covariate's known training `values`.

    One bend follows a smooth effect. More would follow the target too, and take power away.

    - The ages 1 to 41 give 1, 21 and 41. The ages 1 to 39 are too few for a bend, and give 1, 39.
    - 60 rows with a TR of 1, 2, 2.5 or 3 give those four, so that each TR has a mean of its own.
    """
    distinct = np.unique(values)
    most_segments = max(len(values) // _ROWS_PER_SEGMENT, 1)
    if len(distinct) <= min(_MOST_VALUES_AS_KNOTS, most_segments + 1):
        return distinct.tolist()
    quantiles = [0, 0.5, 1] if most_segments >= 2 else [0, 1]
    return np.unique(np.quantile(values, quantiles)).tolist()


def _with_person_means(coding: Arrays, table: SampleTable) -> Arrays:
    """Return `coding` with an averaged copy of regressors that vary between and within people.

    Head motion gets such a copy. Age, which is the same in all of a person's rows, does not.

    A common slope would pick up how people happen to differ, and write that into the difference
    between a person's conditions, in training and test rows alike.
    """
    values = regressors(coding, table)
    deviations = centred(values, observed_means(values))
    total_variances = mean_squares(deviations)
    between = mean_squares(_person_means(deviations, table[PERSON]))
    within = total_variances - between
    varies_both_ways = np.minimum(between, within) > _NEGLIGIBLE_SHARE * total_variances

    copies = {key: array[varies_both_ways] for key, array in coding.items()}
    copies["averaged"][:] = True
    return {key: np.concatenate([coding[key], copies[key]]) for key in coding}


def _person_means(values: Array, people: Array) -> Array:
    """Return (n_rows, n_regressors) the mean of each row's person's known `values`, or else NaN."""
    person_of_row = group_codes(people)
    is_known = ~np.isnan(values)
    sums = group_sums(np.where(is_known, values, 0), person_of_row)
    counts = group_sums(is_known.astype(float), person_of_row)
    means = sums / np.where(counts > 0, counts, np.nan)
    return means[person_of_row]
