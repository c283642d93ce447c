"""The graph Fourier and wavelet transforms as scikit-learn transformers, for use from Python."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from graphfmri.arrays import Array
from graphfmri.numerics.graphs.connectivity import correlation
from graphfmri.numerics.graphs.kernels import filter_bank, frame_bounds
from graphfmri.numerics.graphs.laplacian import graph_spectrum
from graphfmri.numerics.graphs.wavelets import analyze, synthesize


class GraphFourierTransform(TransformerMixin, BaseEstimator):
    """Signals (n_samples, n_regions) in the eigenbasis of a graph's Laplacian.

    Parameters
    ----------
    graph : (n_regions, n_regions) array or None
        Signed weights. None takes the correlation between regions across the training samples.
    laplacian : "combinatorial" or "normalized"
        D − W, or D^(−1/2) (D − W) D^(−1/2), where the degrees D sum absolute weights.

    Attributes
    ----------
    eigenvalues_ : (n_regions,), ascending
    eigenvectors_ : (n_regions, n_regions), one in each column
    """

    def __init__(self, graph: Array | None = None, laplacian: str = "combinatorial") -> None:
        self.graph = graph
        self.laplacian = laplacian

    def fit(self, X: Array, y: object = None) -> Self:
        """Decompose the graph's Laplacian. X is learnt from only if no graph was given."""
        fewest_samples = 2 if self.graph is None else 1
        X = validate_data(self, X, ensure_min_features=2, ensure_min_samples=fewest_samples)
        n_regions = X.shape[1]
        graph = correlation(X.astype(float)) if self.graph is None else check_array(self.graph)
        if graph.shape != (n_regions, n_regions):
            raise ValueError(f"graph has shape {graph.shape}, but X has {n_regions} regions")
        self.eigenvalues_, self.eigenvectors_ = graph_spectrum(graph, self.laplacian)
        return self

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_regions) each signal's coefficients, the smoothest mode first."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.eigenvectors_

    def inverse_transform(self, X: Array) -> Array:
        """Return (n_samples, n_regions) the signals that have the coefficients X."""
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
    frame_bounds_ : (2,), the least and greatest gain in energy; equal for a tight frame
    mean_, scale_ : (n_regions,), what regions are z-scored with; 0 and 1 without `standardize`

    Examples
    --------
    >>> import numpy as np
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
        """Lay the filters on the graph's spectrum, and learn the z-scoring if it is asked for."""
        super().fit(X)
        self.responses_ = filter_bank(self.kernel, self.eigenvalues_, self.filters)
        self.frame_bounds_ = np.array(frame_bounds(self.responses_))
        if self.standardize:
            scaler = StandardScaler().fit(X)
            self.mean_ = scaler.mean_
            self.scale_ = scaler.scale_
        else:
            self.mean_ = np.zeros(self.n_features_in_)
            self.scale_ = np.ones(self.n_features_in_)
        return self

    def transform(self, X: Array) -> Array:
        """Return (n_samples, filters · n_regions) the coefficients, one filter after another."""
        check_is_fitted(self)
        signals = (validate_data(self, X, reset=False) - self.mean_) / self.scale_
        return analyze(signals, self.eigenvectors_, self.responses_)

    def inverse_transform(self, X: Array) -> Array:
        """Return (n_samples, n_regions) the signals that have the coefficients X."""
        check_is_fitted(self)
        signals = synthesize(check_array(X), self.eigenvectors_, self.responses_)
        return signals * self.scale_ + self.mean_
