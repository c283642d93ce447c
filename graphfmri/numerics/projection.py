"""Least squares on a constant and some regressors: the one way in which anything is removed."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding

_RANK_TOLERANCE = 1e-10
"""A direction whose singular value is below this share of the largest only repeats others."""


@dataclass(frozen=True, eq=False)
class Projection:
    """A regression that is fitted on some training rows, and can be applied to all rows.

    Regressors may have any units, may be constant, and may repeat each other, as one for every
    site does. Methods take the `values` of the training rows, (n_train, n_variables), and fit each
    variable on its own.

    With an orthonormal basis Q = design[train] @ to_basis, the fit to values y is Q Qᵀ y. So the
    coefficients on the design are to_basis @ Qᵀ y, and nothing is solved again for a new y.
    """

    design: Array
    """(n_rows, 1 + n_regressors) ones, and then the regressors less some constant."""
    train: Array
    """(n_train,) the rows that it is fitted on."""
    to_basis: Array
    """(1 + n_regressors, rank) turns the design into vectors that are orthonormal in the training
    rows. The first of those is the constant."""

    @classmethod
    def fit(cls, regressors: Array, train: Array | None = None) -> "Projection":
        """Return the projection on `regressors`, (n_rows, n_regressors), in `train` or all rows."""
        if train is None:
            train = np.arange(len(regressors))
        means = regressors[train].mean(axis=0)
        # Once centred, a constant regressor's rounding errors would pass for variance.
        centred = (regressors - means) * _varies(regressors[train])
        design = np.column_stack([np.ones(len(regressors)), centred])
        return cls(design, train, to_basis=_map_to_basis(centred[train]))

    def refitted(self, train: Array) -> "Projection":
        """Return the same projection fitted on some of its training rows, for an inner fold."""
        return Projection(self.design, train, to_basis=_map_to_basis(self.design[train, 1:]))

    @property
    def rank(self) -> int:
        """The degrees of freedom that it uses, the constant's included."""
        return self.to_basis.shape[1]

    @property
    def basis(self) -> Array:
        """(n_train, rank) orthonormal vectors that span the constant and the regressors."""
        return self.design[self.train] @ self.to_basis

    def slopes(self, values: Array) -> Array:
        """Return (n_regressors, n_variables) the slope on each regressor, in its own unit."""
        return self._coefficients(values)[1:]

    def fitted(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """Return (len(rows), n_variables) what the regressors predict for these rows, or all."""
        return self.design[rows] @ self._coefficients(values)

    def residuals(self, values: Array) -> Array:
        """Return (n_train, n_variables) what the fit leaves: exactly 0 if it explains all."""
        residuals = values - self.fitted(values, self.train)
        varies = exceeds_rounding((residuals**2).sum(axis=0), (values**2).sum(axis=0))
        return residuals * varies

    def adjusted_r2(self, values: Array) -> Array:
        """Return (n_variables,) the share of variance that the regressors explain beyond chance.

        That is 1 − (1 − R²) (n − 1) / (n − rank), or 0 if it is negative or nothing varies.
        """
        n_train = len(values)
        degrees_of_freedom = max(n_train - self.rank, 1)
        variances = values.var(axis=0)
        unexplained = self.residuals(values).var(axis=0) * (n_train - 1) / degrees_of_freedom
        return np.maximum(variances - unexplained, 0) / np.where(variances > 0, variances, np.inf)

    def _coefficients(self, values: Array) -> Array:
        """Return (1 + n_regressors, n_variables) the intercepts, and then the slopes."""
        return self.to_basis @ (self.basis.T @ values)


def _varies(regressors: Array) -> Array:
    """Return (n_regressors,) whether each regressor varies by more than rounding."""
    return exceeds_rounding(regressors.var(axis=0), (regressors**2).mean(axis=0))


def _map_to_basis(regressors: Array) -> Array:
    """Return `Projection.to_basis` for the training rows' `regressors`, (n_train, n_regressors).

    If the z-scored regressors are Z = U S Vᵀ, then Z V / S = U is orthonormal.
    """
    n_rows, n_regressors = regressors.shape
    means = regressors.mean(axis=0)
    # In standard units, so that a covariate's own unit decides nothing. A constant one becomes 0.
    sds = np.where(_varies(regressors), regressors.std(axis=0), np.inf)
    _, singular_values, axes = np.linalg.svd((regressors - means) / sds, full_matrices=False)
    independent = singular_values > _RANK_TOLERANCE * singular_values.max(initial=0)

    slopes = axes[independent].T / singular_values[independent] / sds[:, None]
    intercepts = -means @ slopes
    to_constant = np.eye(1 + n_regressors, 1) / np.sqrt(n_rows)
    return np.hstack([to_constant, np.vstack([intercepts, slopes])])
