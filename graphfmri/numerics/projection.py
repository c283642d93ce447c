"""Least squares on a constant and some regressors: the one way in which anything is removed."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding

_INDEPENDENT = 1e-10
"""A direction whose singular value is below this share of the largest only repeats others."""


@dataclass(frozen=True, eq=False)
class Projection:
    """A regression that is fitted on some training rows, and can be applied to all rows.

    Regressors may have any units, may be constant, and may repeat each other, as a column for
    every site does. Methods take the `values` of the training rows, (n_train, n_columns), and fit
    each column on its own.
    """

    design: Array
    """(n_rows, 1 + n_regressors) a column of ones, then the regressors less some constant."""
    train: Array
    """(n_train,) the rows that it is fitted on."""
    to_basis: Array
    """(1 + n_regressors, rank) turns the design into columns that are orthonormal in the training
    rows. The first of those is the constant."""

    @classmethod
    def fit(cls, regressors: Array, train: Array | None = None) -> "Projection":
        """The projection on `regressors`, (n_rows, n_regressors), in the `train` rows or in all."""
        train = np.arange(len(regressors)) if train is None else train
        means = regressors[train].mean(axis=0)
        centred = (regressors - means) * _varies(regressors[train])
        design = np.column_stack([np.ones(len(regressors)), centred])
        return cls(design, train, _orthonormalising(centred[train]))

    def refitted(self, train: Array) -> "Projection":
        """The same projection fitted on some of its training rows, as an inner fold needs."""
        return Projection(self.design, train, _orthonormalising(self.design[train, 1:]))

    @property
    def rank(self) -> int:
        """The degrees of freedom that it uses, the constant's included."""
        return self.to_basis.shape[1]

    @property
    def basis(self) -> Array:
        """(n_train, rank) orthonormal columns that span the constant and the regressors."""
        return self.design[self.train] @ self.to_basis

    def slopes(self, values: Array) -> Array:
        """(n_regressors, n_columns) the slope on each regressor, in that regressor's unit."""
        return self._coefficients(values)[1:]

    def fitted(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """(len(rows), n_columns) what the regressors predict for these rows, or for all."""
        return self.design[rows] @ self._coefficients(values)

    def residuals(self, values: Array) -> Array:
        """(n_train, n_columns) what the fit leaves. A fully explained column is exactly 0."""
        left = values - self.fitted(values, self.train)
        return left * exceeds_rounding((left**2).sum(axis=0), (values**2).sum(axis=0))

    def adjusted_r2(self, values: Array) -> Array:
        """(n_columns,) the share of variance that the regressors explain beyond chance, or 0."""
        n_train = len(values)
        variances = values.var(axis=0)
        left = self.residuals(values).var(axis=0) * (n_train - 1) / max(n_train - self.rank, 1)
        return np.maximum(variances - left, 0) / np.where(variances > 0, variances, np.inf)

    def _coefficients(self, values: Array) -> Array:
        return self.to_basis @ (self.basis.T @ values)


def _varies(regressors: Array) -> Array:
    return exceeds_rounding(regressors.var(axis=0), (regressors**2).mean(axis=0))


def _orthonormalising(regressors: Array) -> Array:
    """`Projection.to_basis`, from the training rows' regressors."""
    n_rows, n_regressors = regressors.shape
    means = regressors.mean(axis=0)
    # In standard units, so that a covariate's own unit decides nothing.
    deviations = np.where(_varies(regressors), regressors.std(axis=0), np.inf)
    _, sizes, axes = np.linalg.svd((regressors - means) / deviations, full_matrices=False)
    independent = sizes > _INDEPENDENT * sizes.max(initial=0)
    slopes = axes[independent].T / sizes[independent] / deviations[:, None]
    constant = np.eye(1 + n_regressors, 1) / np.sqrt(n_rows)
    return np.hstack([constant, np.vstack([-means @ slopes, slopes])])
