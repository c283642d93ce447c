"""Filling, covariate removal and scaling. Each column is treated on its own."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array


def observed_means(train: Array) -> Array:
    """Column means without the missing values; 0 for a column that has no other."""
    means = train.mean(axis=0)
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


def filled(X: Array, means: Array) -> Array:
    return np.where(np.isnan(X), means, X)


def covariate_design(covariates: Array, means: Array, indicators: Array) -> Array:
    """Centred covariates. A level that training never saw counts as the average level.

    `indicators` gives, for each column, the categorical covariate that it belongs to, or −1.
    """
    design = centred(covariates, means)
    for covariate in np.unique(indicators[indicators >= 0]):
        levels = indicators == covariate
        unseen = ~(covariates[:, levels & (means > 0)] == 1).any(axis=1)
        design[np.ix_(unseen, levels)] = 0
    return design


@dataclass(frozen=True, eq=False)
class Adjustment:
    means: Array
    slopes: Array
    """(n_covariates, n_features)"""
    factors: Array

    def apply(self, X: Array, design: Array) -> Array:
        return (centred(X, self.means) - design @ self.slopes) * self.factors


def adjust(X: Array, design: Array, n_train: int, scale: bool) -> tuple[Array, Adjustment]:
    """All rows adjusted by what the first `n_train` show, and that adjustment."""
    means = observed_means(X[:n_train])
    adjusted = centred(X, means)
    variances = _mean_squares(adjusted[:n_train])
    rounding = 1e-24 * (means**2 + variances)
    slopes = np.zeros((0, X.shape[1]))
    if design.shape[1]:
        spreads = np.sqrt(_mean_squares(design[:n_train]))
        spreads[spreads < 1e-12] = np.inf
        slopes = np.linalg.pinv(design[:n_train] / spreads, rcond=1e-10) @ adjusted[:n_train]
        slopes /= spreads[:, None]
        adjusted -= design @ slopes
        variances = _mean_squares(adjusted[:n_train])
    # A feature that is constant in training teaches nothing, and its rounding must not be scaled.
    factors = (variances > rounding).astype(float)
    if scale:
        factors /= np.sqrt(np.where(factors, variances, 1))
    adjusted *= factors
    return adjusted, Adjustment(means, slopes, factors)


def _mean_squares(X: Array) -> Array:
    return np.einsum("ij,ij->j", X, X) / len(X)
