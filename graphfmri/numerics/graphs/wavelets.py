"""Exact spectral transforms of signals on a graph (Hammond et al. 2011)."""

from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.graphs.kernels import NEGLIGIBLE


class Bank(NamedTuple):
    """A kernel's filters on a graph's spectrum."""

    kernel: str
    eigenvalues: Array
    vectors: Array
    responses: Array


def analyze(signals: Array, vectors: Array, responses: Array) -> Array:
    """Coefficients (n_samples, n_filters · n_regions); column m · n_regions + i is filter m at
    region i."""
    spectra = signals @ vectors
    coefficients = np.hstack([(spectra * response) @ vectors.T for response in responses])
    # An empty wavelet leaves rounding residue, which a scaler would blow up into a feature.
    norms = np.sqrt(responses**2 @ (vectors**2).T).ravel()
    coefficients[:, norms < NEGLIGIBLE] = 0
    return coefficients


def synthesize(coefficients: Array, vectors: Array, responses: Array) -> Array:
    """The inverse of `analyze`, for any frame, tight or not."""
    spectra = coefficients.reshape(len(coefficients), len(responses), -1) @ vectors
    duals = responses / (responses**2).sum(axis=0)
    return (spectra * duals).sum(axis=1) @ vectors.T


def wavelet_operators(vectors: Array, responses: Array) -> Array:
    """Each filter as a matrix, (n_filters, n_regions, n_regions)."""
    return (vectors * responses[:, None, :]) @ vectors.T


def log_energy(covariances: Array, operators: Array) -> Array:
    """Log variance over time of each wavelet coefficient, (n_bands · n_filters · n_regions,).

    `covariances` is (n_bands, n_regions, n_regions); the variances are diag(G C G).
    """
    rows = operators.reshape(-1, operators.shape[-1])
    energy = np.einsum("bij,ij->bi", rows @ covariances, rows)
    return np.log(np.maximum(energy, 0) + 1e-6).ravel()


def band_covariances(bands: Array) -> Array:
    """(n_bands, n_regions, n_regions) from (n_bands, n_volumes, n_regions).

    Each region is scaled to a variance of 1 over all bands, so that a scanner's units drop out.
    """
    centred = bands - bands.mean(axis=1, keepdims=True)
    norms = np.sqrt((centred**2).sum(axis=(0, 1)))
    centred /= np.where(norms > 0, norms, np.inf)
    return centred.transpose(0, 2, 1) @ centred
