"""Missing values, centring and scaling."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.step import Rows, Step, WorkAheadOfFolds
from graphfmri.runtime.rows import StoredRows


def observed_means(train: Array) -> Array:
    """Return (n_features,) each feature's mean without its missing values, or 0 if all are."""
    means = train.sum(axis=0) / max(len(train), 1)
    if not np.isnan(means).any():
        return means
    # `nansum` is slow, so it gets only the features that need it. Voxels outside the brain do not.
    is_all_missing = np.isnan(np.fmax.reduce(train, axis=0))
    means[is_all_missing] = 0
    incomplete = np.flatnonzero(np.isnan(means))
    counts = np.isfinite(train[:, incomplete]).sum(axis=0)
    means[incomplete] = np.nansum(train[:, incomplete], axis=0) / np.maximum(counts, 1)
    return means


def centred(X: Array, means: Array) -> Array:
    """Return (n_rows, n_features) X − means. A missing value counts as the mean, and gives 0."""
    deviations = X - means
    is_missing = np.isnan(deviations)
    if is_missing.any():
        np.copyto(deviations, 0, where=is_missing)
    return deviations


def mean_squares(X: Array) -> Array:
    """Return (n_features,) each feature's mean square, which is its variance if X is centred."""
    return np.einsum("ij,ij->j", X, X) / len(X)


class Fill(Step):
    """Replace each missing value by its feature's training mean."""

    name = "fill"
    featurewise = True

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        return {"means": observed_means(rows)}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return np.where(np.isnan(rows), state["means"], rows)

    def ahead_of_folds(self, rows: StoredRows) -> WorkAheadOfFolds | None:
        """Drop the step if no value is missing, so that the next may run ahead of the folds."""
        for index in range(len(rows.keys)):
            if np.isnan(rows.chunk(index)).any():
                return None
        return WorkAheadOfFolds(chunk=None)


@dataclass(frozen=True, eq=False)
class Standardise(Step):
    """Fill and centre each feature, and with `scale` give it a training variance of 1.

    Its state is `means` and `factors`, each (n_features,). A feature that is constant in the
    training rows gets a factor of 0, so that its rounding errors are not scaled up.
    """

    name = "standardise"
    featurewise = True
    works_on_moments = True
    scale: bool

    def fit_transform(
        self, rows: Array, table: SampleTable, train: Rows, target: Array | None
    ) -> tuple[Arrays, Array]:
        # There is no `fit`, which would centre the training rows a second time. With few samples
        # this step is most of a fold's work.
        means = observed_means(rows[train])
        standardised = centred(rows, means)
        variances = mean_squares(standardised[train])
        varies = exceeds_rounding(variances, means**2 + variances)
        factors = self._factors(variances, varies)
        standardised *= factors
        return {"means": means, "factors": factors}, standardised

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return centred(rows, state["means"]) * state["factors"]

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        factors = self._factors(moments.variances, varies=moments.variances > 0)
        return {"means": moments.means, "factors": factors}, moments.centred_and_scaled(factors)

    def _factors(self, variances: Array, varies: Array) -> Array:
        """Return (n_features,) 0 for a constant feature, and else 1 / SD, or 1 without `scale`."""
        factors = np.zeros(len(variances))
        factors[varies] = 1 / np.sqrt(variances[varies]) if self.scale else 1
        return factors
