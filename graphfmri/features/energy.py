"""Both papers joined: energy by temporal subband, graph scale and region."""

from collections.abc import Callable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from graphfmri.arrays import Array
from graphfmri.features.edges import unpack
from graphfmri.features.graph_wavelets import log_energy


def band_covariances(bands: Array) -> Array:
    """(n_bands, n_regions, n_regions) from (n_bands, n_volumes, n_regions).

    Each region is scaled to a variance of 1 over all bands, so that a scanner's units drop out.
    """
    centred = bands - bands.mean(axis=1, keepdims=True)
    norms = np.sqrt((centred**2).sum(axis=(0, 1)))
    centred /= np.where(norms > 0, norms, np.inf)
    return centred.transpose(0, 2, 1) @ centred


class TrainingGraphEnergy(TransformerMixin, BaseEstimator):
    """`log_energy` on the mean graph of the training samples.

    A row of X holds the upper triangles, with diagonals, of a sample's connectivity and then of
    its `band_covariances`.

    Parameters
    ----------
    operators : callable
        From the mean connectivity to `wavelet_operators`.
    n_bands : int
    """

    def __init__(self, operators: Callable[[Array], Array], n_bands: int) -> None:
        self.operators = operators
        self.n_bands = n_bands

    def fit(self, X: Array, y: object = None) -> Self:
        self.operators_ = self.operators(self._matrices(X.mean(axis=0))[0])
        return self

    def transform(self, X: Array) -> Array:
        return np.array([log_energy(self._matrices(row)[1:], self.operators_) for row in X])

    def _matrices(self, row: Array) -> Array:
        return unpack(row.reshape(self.n_bands + 1, -1), diagonal=True)
