"""Connectivity matrices from a series of shape (n_volumes, n_regions).

A constant region has no edges, and keeps its row and column.
"""

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from graphfmri.arrays import Array
from graphfmri.errors import InputError

Shrinkage = float | str
"""The weight of the identity, from 0 to 1, or `ledoit_wolf` to estimate it from the series."""


def varying_regions(series: Array) -> Array:
    return np.ptp(series, axis=0) > 0


def standardize(series: Array) -> Array:
    """Each region with mean 0 and variance 1, or all 0 if it is constant."""
    centred = series - series.mean(axis=0)
    return centred / np.where(varying_regions(series), centred.std(axis=0), np.inf)


def shrink(matrix: Array, shrinkage: float) -> Array:
    """(1 − s) C + s · mean(diag C) · I."""
    shrunk = (1 - shrinkage) * matrix
    shrunk[np.diag_indices(len(matrix))] += shrinkage * np.trace(matrix) / len(matrix)
    return shrunk


def covariance(series: Array, shrinkage: Shrinkage = 0.0) -> Array:
    centred = (series - series.mean(axis=0)) * varying_regions(series)
    return shrink(centred.T @ centred / (len(series) - 1), _amount(centred, shrinkage))


def correlation(series: Array, shrinkage: Shrinkage = 0.0) -> Array:
    """Pearson's r."""
    scores = standardize(series)
    matrix = (1 - _amount(scores, shrinkage)) / len(series) * (scores.T @ scores)
    np.fill_diagonal(matrix, 1)
    return matrix


def partial_correlation(series: Array, shrinkage: Shrinkage = "ledoit_wolf") -> Array:
    eigenvalues, vectors = np.linalg.eigh(correlation(series, shrinkage))
    if eigenvalues[0] < 1e-10 * eigenvalues[-1]:
        raise InputError(
            f"Partial correlation is undefined for these {len(series)} volumes of "
            f"{series.shape[1]} regions."
        )
    factor = vectors / np.sqrt(eigenvalues)
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    factor[~varying_regions(series)] = 0
    matrix = -(factor @ factor.T)
    np.fill_diagonal(matrix, 1)
    return matrix


def _amount(centred: Array, shrinkage: Shrinkage) -> float:
    if shrinkage == "ledoit_wolf":
        return float(
            ledoit_wolf_shrinkage(centred[:, varying_regions(centred)], assume_centered=True)
        )
    return float(shrinkage)
