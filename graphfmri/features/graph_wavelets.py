"""Exact spectral transforms of signals on a graph (Hammond et al. 2011)."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from graphfmri.arrays import Array
from graphfmri.features.kernels import NEGLIGIBLE, filter_bank, frame_bounds
from graphfmri.graphs.connectivity import correlation
from graphfmri.graphs.laplacian import graph_spectrum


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


class GraphFourierTransform(TransformerMixin, BaseEstimator):
    """Signals (n_samples, n_regions) in the eigenbasis of a graph's Laplacian.

    Parameters
    ----------
    graph : (n_regions, n_regions) array or None
        Signed weights. None takes the correlation between regions across the training samples.
    laplacian : "combinatorial" or "normalized"

    Attributes
    ----------
    eigenvalues_ : (n_regions,)
    eigenvectors_ : (n_regions, n_regions), one in each column
    """

    def __init__(self, graph: Array | None = None, laplacian: str = "combinatorial") -> None:
        self.graph = graph
        self.laplacian = laplacian

    def fit(self, X: Array, y: object = None) -> Self:
        X = validate_data(
            self, X, ensure_min_features=2, ensure_min_samples=2 if self.graph is None else 1
        )
        graph = correlation(X.astype(float)) if self.graph is None else check_array(self.graph)
        if graph.shape != (X.shape[1],) * 2:
            raise ValueError(f"graph has shape {graph.shape}, but X has {X.shape[1]} regions")
        self.eigenvalues_, self.eigenvectors_ = graph_spectrum(graph, self.laplacian)
        return self

    def transform(self, X: Array) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.eigenvectors_

    def inverse_transform(self, X: Array) -> Array:
        check_is_fitted(self)
        return check_array(X) @ self.eigenvectors_.T


class GraphWaveletTransform(GraphFourierTransform):
    """The spectral graph wavelet transform, to (n_samples, filters · n_regions).

    Parameters
    ----------
    graph, laplacian
        As for `GraphFourierTransform`.
    kernel : "warped", "spline", "meyer", "itersine" or "mexican_hat"
    filters : int
        The number of filters, the low-pass included.
    standardize : bool
        Z-score each region before the transform.

    Attributes
    ----------
    responses_ : (filters, n_regions), each filter at each eigenvalue
    frame_bounds_ : (2,)

    Examples
    --------
    >>> ring = np.roll(np.eye(8), 1, axis=0)
    >>> GraphWaveletTransform(ring + ring.T, filters=4).fit_transform(np.eye(8)).shape
    (8, 32)
    """

    def __init__(
        self,
        graph: Array | None = None,
        laplacian: str = "combinatorial",
        kernel: str = "warped",
        filters: int = 6,
        standardize: bool = False,
    ) -> None:
        super().__init__(graph, laplacian)
        self.kernel = kernel
        self.filters = filters
        self.standardize = standardize

    def fit(self, X: Array, y: object = None) -> Self:
        super().fit(X)
        self.responses_ = filter_bank(self.kernel, self.eigenvalues_, self.filters)
        self.frame_bounds_ = np.array(frame_bounds(self.responses_))
        self.mean_, self.scale_ = np.zeros(self.n_features_in_), np.ones(self.n_features_in_)
        if self.standardize:
            scaler = StandardScaler().fit(X)
            self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        return self

    def transform(self, X: Array) -> Array:
        check_is_fitted(self)
        signals = (validate_data(self, X, reset=False) - self.mean_) / self.scale_
        return analyze(signals, self.eigenvectors_, self.responses_)

    def inverse_transform(self, X: Array) -> Array:
        check_is_fitted(self)
        signals = synthesize(check_array(X), self.eigenvectors_, self.responses_)
        return signals * self.scale_ + self.mean_
