"""Connectivity matrices from a series of shape (n_volumes, n_regions).

A constant region has no edges, and keeps its row and column.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError

Shrinkage = float | str
"""The weight of the identity, from 0 to 1, or `ledoit_wolf` to estimate it from the series."""

_SINGULAR_BELOW = 1e-10  # the smallest eigenvalue over the largest; an inverse would be noise


def covariance(series: Array, shrinkage: Shrinkage = 0.0) -> Array:
    """Return (n_regions, n_regions) the sample covariances, shrunk towards a scaled identity."""
    # A constant region's mean can be off by rounding, which must not become an edge.
    centred = (series - series.mean(axis=0)) * _varying_regions(series)
    unshrunk = centred.T @ centred / (len(series) - 1)
    return shrink(unshrunk, _identity_weight(centred, shrinkage))


def correlation(series: Array, shrinkage: Shrinkage = 0.0) -> Array:
    """Return (n_regions, n_regions) Pearson's r, shrunk towards the identity."""
    z_scores = _z_scores(series)
    identity_weight = _identity_weight(z_scores, shrinkage)
    matrix = (1 - identity_weight) / len(series) * (z_scores.T @ z_scores)
    np.fill_diagonal(matrix, 1)
    return matrix


def partial_correlation(series: Array, shrinkage: Shrinkage = "ledoit_wolf") -> Array:
    """Return (n_regions, n_regions) the correlation of each two regions given all the others.

    That is −P_ij / √(P_ii P_jj), where P is the inverse of the shrunk correlation matrix. A
    singular matrix is refused, as that of fewer volumes than regions is unless it is shrunk.
    """
    eigenvalues, vectors = np.linalg.eigh(correlation(series, shrinkage))
    if eigenvalues[0] < _SINGULAR_BELOW * eigenvalues[-1]:
        raise InputError(
            f"Partial correlation is undefined for these {len(series)} volumes of "
            f"{series.shape[1]} regions."
        )
    # P = F Fᵀ with F = V Λ^(−1/2), and row i of F has the norm √P_ii.
    factor = vectors / np.sqrt(eigenvalues)
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    factor[~_varying_regions(series)] = 0
    matrix = -(factor @ factor.T)
    np.fill_diagonal(matrix, 1)
    return matrix


def shrink(matrix: Array, shrinkage: float) -> Array:
    """Return (1 − s) C + s · mean(diag C) · I, for a square matrix C and the shrinkage s."""
    shrunk = (1 - shrinkage) * matrix
    shrunk[np.diag_indices(len(matrix))] += shrinkage * np.trace(matrix) / len(matrix)
    return shrunk


def _identity_weight(centred: Array, shrinkage: Shrinkage) -> float:
    """Return the shrinkage as a number, estimated from the centred series if that is asked for."""
    if shrinkage == "ledoit_wolf":
        from sklearn.covariance import ledoit_wolf_shrinkage

        varying = centred[:, _varying_regions(centred)]
        return float(ledoit_wolf_shrinkage(varying, assume_centered=True))
    return float(shrinkage)


def _z_scores(series: Array) -> Array:
    """Return the series with mean 0 and variance 1 in each region, or 0 in a constant one."""
    centred = series - series.mean(axis=0)
    return centred / np.where(_varying_regions(series), centred.std(axis=0), np.inf)


def _varying_regions(series: Array) -> Array:
    return np.ptp(series, axis=0) > 0
