"""From samples and the config's `graph` options to weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.config.stages import Graph
from graphfmri.graphs import connectivity, sparsify
from graphfmri.graphs.kalofolias import kalofolias_graph
from graphfmri.graphs.laplacian import as_weights
from graphfmri.signals.subbands import resample, split_subbands, subband_series
from graphfmri.study.study import Sample


def _learn_kalofolias(correlation: Array, options: Any) -> Array:
    usable = np.flatnonzero(as_weights(correlation).any(axis=1))
    among = np.ix_(usable, usable)
    weights = np.zeros_like(correlation)
    weights[among] = kalofolias_graph(2 * (1 - as_weights(correlation[among])), options.degree)
    return weights


@dataclass(frozen=True)
class Method:
    measure: Callable[[Array, Any], Array]
    """From a series to a matrix that can be averaged over scans."""
    learn: Callable[[Array, Any], Array] | None = None
    """From that matrix, or the average, to the graph."""


METHODS = {
    "correlation": Method(lambda series, o: connectivity.correlation(series, o.shrinkage)),
    "covariance": Method(lambda series, o: connectivity.covariance(series, o.shrinkage)),
    "partial_correlation": Method(
        lambda series, o: connectivity.partial_correlation(series, o.shrinkage)
    ),
    "kalofolias": Method(lambda series, _: connectivity.correlation(series), _learn_kalofolias),
}
_NEGATIVE_WEIGHTS: dict[str, Callable[[Array], Array]] = {
    "keep": lambda weights: weights,
    "zero": lambda weights: np.maximum(weights, 0),
    "absolute": np.abs,
}


@dataclass(frozen=True, eq=False)
class GraphBuilder:
    options: Graph
    tr: float | None = None
    """What series are resampled to before they are split, so that a subband is one band in Hz."""
    centroids: Array | None = None

    def graph(self, sample: Sample) -> Array:
        return self.finish(self.matrix(sample))

    def matrix(self, sample: Sample) -> Array:
        """A sample's connectivity with its diagonal, before any edge is dropped."""
        if sample.matrix is not None:
            return sample.matrix
        if not self.options.subband:
            assert sample.series is not None
            return self.measure(sample.series[sample.kept])
        return self.measure(self.subband_and_whole(sample)[0])

    def subband_and_whole(self, sample: Sample) -> tuple[Array, Array]:
        """The chosen subband and the unfiltered series, both without censored volumes."""
        options = self.options
        assert options.subband is not None
        series, kept = self._on_common_grid(sample)
        band = subband_series(series, options.subband, options.wavelet, options.boundary)
        return band[kept], series[kept]

    def measure(self, series: Array) -> Array:
        return METHODS[self.options.method].measure(series, self.options)

    def bands(self, sample: Sample, levels: int) -> Array:
        """All subbands and the remainder, (levels + 1, n_kept_volumes, n_regions)."""
        series, kept = self._on_common_grid(sample)
        return split_subbands(series, levels, self.options.wavelet, self.options.boundary)[:, kept]

    def observed(self, sample: Sample) -> Array:
        """`matrix`, with NaN at flat regions so that they stay out of an average."""
        matrix = self.matrix(sample)
        connected = as_weights(matrix).any(axis=1)
        return np.where(np.outer(connected, connected), matrix, np.nan)

    def finish(self, matrix: Array) -> Array:
        """Weights with a zero diagonal, after learning and sparsifying."""
        options = self.options
        method = METHODS.get(options.method)
        if method and method.learn:
            matrix = method.learn(matrix, options)
        weights = _NEGATIVE_WEIGHTS[options.negative](as_weights(matrix))
        if options.semi_local:
            assert self.centroids is not None
            radius = None if options.semi_local is True else options.semi_local
            weights = sparsify.keep_local(weights, self.centroids, radius)
        if options.threshold:
            weights = sparsify.keep_above(weights, options.threshold)
        if options.density:
            weights = sparsify.keep_density(weights, options.density)
        if options.knn:
            weights = sparsify.keep_nearest(weights, options.knn)
        return (weights != 0).astype(float) if options.binary else weights

    def describe(self) -> object:
        """All that decides a graph, for cache keys."""
        options = self.options.model_dump(exclude={"data", "path", "shuffles"})
        return options, self.tr, self.centroids if self.options.semi_local else None

    def _on_common_grid(self, sample: Sample) -> tuple[Array, Array]:
        assert sample.series is not None and sample.kept is not None
        if self.tr is None or sample.tr is None:
            return sample.series, sample.kept
        return resample(sample.series, sample.kept, sample.tr, self.tr)
