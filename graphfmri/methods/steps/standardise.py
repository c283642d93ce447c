"""Missing values, centring and scaling."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.step import Rows, Shortcut, Step
from graphfmri.runtime.rows import StoredRows


def observed_means(train: Array) -> Array:
    """Feature means without the missing values; 0 for a feature that has no other."""
    means = train.sum(axis=0) / max(len(train), 1)
    gaps = np.flatnonzero(np.isnan(means))
    counts = np.isfinite(train[:, gaps]).sum(axis=0)
    means[gaps] = np.nansum(train[:, gaps], axis=0) / np.maximum(counts, 1)
    return means


def centred(X: Array, means: Array) -> Array:
    """X − means, in which a missing value is 0, that is the mean."""
    deviations = X - means
    if np.isnan(deviations.sum()):
        deviations[np.isnan(deviations)] = 0
    return deviations


def mean_squares(X: Array) -> Array:
    return np.einsum("ij,ij->j", X, X) / len(X)


class Fill(Step):
    """A missing value takes its feature's training mean."""

    name = "fill"
    featurewise = True

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        return {"means": observed_means(rows)}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return np.where(np.isnan(rows), state["means"], rows)

    def ahead_of_folds(self, rows: StoredRows) -> Shortcut | None:
        gaps = any(np.isnan(rows.chunk(index)).any() for index in range(len(rows.keys)))
        return None if gaps else Shortcut(None)


@dataclass(frozen=True, eq=False)
class Standardise(Step):
    """Fill and centre each feature, and perhaps scale it to a variance of 1."""

    name = "standardise"
    featurewise = works_on_moments = True
    scale: bool

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        factors = self._factors(moments.variances > 0, moments.variances)
        return {"means": moments.means, "factors": factors}, moments.times(factors)

    def fit_transform(
        self, rows: Array, table: SampleTable, train: Rows, target: Array | None
    ) -> tuple[Arrays, Array]:
        """In one pass, since with few samples this is most of a fold's work."""
        means = observed_means(rows[train])
        adjusted = centred(rows, means)
        variances = mean_squares(adjusted[train])
        factors = self._factors(exceeds_rounding(variances, means**2 + variances), variances)
        adjusted *= factors
        return {"means": means, "factors": factors}, adjusted

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return centred(rows, state["means"]) * state["factors"]

    def _factors(self, varies: Array, variances: Array) -> Array:
        return varies / np.sqrt(np.where(varies & self.scale, variances, 1))
