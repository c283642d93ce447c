"""Exact spectral transforms of signals on a graph (Hammond et al. 2011).

A filter is the matrix G = U diag(g) Uᵀ. Its row i is the wavelet at region i. Throughout, `vectors`
are the Laplacian's eigenvectors U, (n_regions, n_regions), and `responses` are each filter's g at
each eigenvalue, (n_filters, n_regions).
"""

from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding

_EMPTY_WAVELET_NORM = 1e-12
_ENERGY_FLOOR = 1e-6  # beside a region's variance of 1; it gives an empty wavelet a logarithm


class Bank(NamedTuple):
    """A kernel's filters on a graph's spectrum."""

    kernel: str
    eigenvalues: Array
    """(n_regions,) the Laplacian's, ascending."""
    vectors: Array
    """(n_regions, n_regions) with `vectors[:, k]` for eigenvalue k."""
    responses: Array
    """(n_filters, n_regions) each filter at each eigenvalue."""


def analyze(signals: Array, vectors: Array, responses: Array) -> Array:
    """Return (n_samples, n_filters · n_regions) the coefficients of (n_samples, n_regions) signals.

    Coefficient m · n_regions + i is that of filter m at region i.
    """
    return coefficients_of_spectra(signals @ vectors, vectors, responses)


def coefficients_of_spectra(spectra: Array, vectors: Array, responses: Array) -> Array:
    """Return what `analyze` does for the signals with these `spectra`, (n_samples, n_regions)."""
    mean_squares = (spectra**2).mean(axis=1)
    norms = wavelet_norms(vectors, responses)
    coefficients = np.empty((len(spectra), *responses.shape))
    for index, response in enumerate(responses):
        of_filter = (spectra * response) @ vectors.T
        _clear_rounding(of_filter, mean_squares, norms[index])
        coefficients[:, index] = of_filter
    return coefficients.reshape(len(spectra), responses.size)


def _clear_rounding(coefficients: Array, mean_squares: Array, norms: Array) -> None:
    """Set to 0 those of one filter's coefficients, (n_samples, n_regions), that are only rounding.

    A scaler would blow them up into features. They come from a wavelet that is empty, or reaches
    only regions without signal, or passes only the mean of maps whose mean was removed.
    `mean_squares` are the signals', (n_samples,), and `norms` the wavelets', (n_regions,).
    """
    coefficients[:, is_empty_wavelet(norms)] = 0
    # Most regions have no value that small, and are spared the test of each.
    smallest = np.abs(coefficients).min(axis=0, initial=np.inf)
    suspect = ~exceeds_rounding(smallest**2, mean_squares.max(initial=0) * norms**2)
    usual_squares = np.outer(mean_squares, norms[suspect] ** 2)
    coefficients[:, suspect] *= exceeds_rounding(coefficients[:, suspect] ** 2, usual_squares)


def wavelet_norms(vectors: Array, responses: Array) -> Array:
    """Return (n_filters, n_regions) the length of each filter's wavelet at each region."""
    return np.sqrt(responses**2 @ (vectors**2).T)


def is_empty_wavelet(norms: Array) -> Array:
    """Return whether wavelets with these `norms` are 0 but for rounding."""
    return norms < _EMPTY_WAVELET_NORM


def synthesize(coefficients: Array, vectors: Array, responses: Array) -> Array:
    """Return (n_samples, n_regions) the signals that `analyze` turned into these coefficients.

    It filters with the dual frame, g_m / Σ g², so the frame need not be tight.
    """
    by_filter = coefficients.reshape(len(coefficients), len(responses), -1)
    spectra = by_filter @ vectors
    dual_responses = responses / (responses**2).sum(axis=0)
    return (spectra * dual_responses).sum(axis=1) @ vectors.T


def wavelet_operators(vectors: Array, responses: Array) -> Array:
    """Return (n_filters, n_regions, n_regions) each filter's matrix G."""
    return (vectors * responses[:, None, :]) @ vectors.T


def log_energy(covariances: Array, operators: Array) -> Array:
    """Return (n_bands · n_filters · n_regions,) the log variance over time of each coefficient.

    For each of the (n_bands, n_regions, n_regions) covariances C and each of the
    `wavelet_operators` G, the variances are diag(G C G). So the series itself is not needed.
    """
    wavelets = operators.reshape(-1, operators.shape[-1])
    energy = np.einsum("bij,ij->bi", wavelets @ covariances, wavelets)
    return np.log(np.maximum(energy, 0) + _ENERGY_FLOOR).ravel()


def band_covariances(bands: Array) -> Array:
    """Return (n_bands, n_regions, n_regions) the covariances of (n_bands, n_volumes, n_regions).

    Each region is scaled so that its bands' variances sum to 1, and a scanner's units drop out.
    """
    centred = bands - bands.mean(axis=1, keepdims=True)
    norms = np.sqrt((centred**2).sum(axis=(0, 1)))
    centred /= np.where(norms > 0, norms, np.inf)
    return centred.transpose(0, 2, 1) @ centred
