"""A fold's features by a few numbers for each column, which is all that some steps need."""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.steps.space import SampleTable


@dataclass(frozen=True, eq=False)
class Moments:
    """Of the training rows, after some steps. Each array has a last axis of columns."""

    table: SampleTable
    means: Array
    variances: Array
    """0 where only rounding varies."""
    slopes: Array
    """On the regressors that a step is to remove."""
    residual_variances: Array
    factors: Array
    """What the steps so far have multiplied the columns by."""

    def times(self, factors: Array) -> "Moments":
        """Once they are centred, and multiplied by these."""
        variances, factors = self.variances * factors**2, self.factors * factors
        return replace(self, means=0 * self.means, variances=variances, factors=factors)


@dataclass(frozen=True, eq=False)
class Regression:
    """On a mean and some regressors, fitted to the `train` rows and applied to all rows.

    It gives what `linalg.least_squares` gives, but holds nothing that is as long as the rows.
    """

    design: Array
    """(n_rows, 1 + n_regressors), which several can share. The first column holds ones."""
    train: Array
    """(n_rows,) a mask."""
    to_basis: Array
    """From the design's columns to ones that are orthonormal in the training rows."""

    @classmethod
    def on(cls, design: Array, rows: Array) -> "Regression":
        centres = design[rows, 1:].mean(axis=0)
        centred = design[rows, 1:] - centres
        spreads = np.sqrt((centred**2).mean(axis=0))
        spreads[spreads < 1e-12] = np.inf
        _, sizes, axes = np.linalg.svd(centred / spreads, full_matrices=False)
        kept = sizes > 1e-10 * sizes.max(initial=0)
        slopes = axes[kept].T / sizes[kept] / spreads[:, None]
        mean = np.eye(design.shape[1], 1) / np.sqrt(len(rows))
        train = np.zeros(len(design), bool)
        train[rows] = True
        return cls(design, train, np.hstack([mean, np.vstack([-centres @ slopes, slopes])]))

    @property
    def basis(self) -> Array:
        """(rank, n_rows), with 0 outside the training rows."""
        return (self.design @ self.to_basis).T * self.train

    def residuals(self, values: Array) -> Array:
        """Of each row of (k, n_rows)."""
        coordinates = (values * self.train) @ self.design @ self.to_basis
        return values - coordinates @ self.to_basis.T @ self.design.T

    def training_residuals(self, values: Array) -> Array:
        return self.residuals(values) * self.train
