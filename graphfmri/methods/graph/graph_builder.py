"""A variant's graphs: each sample's own, or one for all."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.data.study.stored import Signals
from graphfmri.methods.graph.graph_methods import Correlation, GraphMethod
from graphfmri.numerics.graphs import sparsify
from graphfmri.numerics.graphs.laplacian import as_weights
from graphfmri.numerics.series.subbands import (
    band_in_hz,
    format_band,
    format_hertz,
    resample,
    split_subbands,
    subband_series,
)

_NEGATIVE_WEIGHTS: dict[str, Callable[[Array], Array]] = {
    "auto": lambda weights: weights,  # logarithms were dealt with as the file was read
    "keep": lambda weights: weights,
    "zero": lambda weights: np.maximum(weights, 0),
    "absolute": np.abs,
}


@dataclass(frozen=True, eq=False)
class GraphBuilder:
    n_nodes: int
    options: GraphMethod = field(default_factory=Correlation)
    tr: float | None = None
    """What series are resampled to before they are split, so that a subband is one band in Hz."""
    coordinates: Array | None = None
    group: Array | None = None
    """Weights for all samples; without them each has its own."""
    seed: int = 0
    shuffle: int | None = None
    """Which reordering of the graph's nodes to use, for the null distribution."""
    remarks: tuple[str, ...] = ()
    """Sentences on what was done to graphs from files."""

    def graph(self, sample: Signals) -> Array:
        return self._shuffled(self.finish(self.matrix(sample)))

    def matrix(self, sample: Signals) -> Array:
        """A sample's connectivity with its diagonal, before any edge is dropped."""
        if sample.graph is not None:
            return sample.graph
        if sample.matrix is not None:
            return sample.matrix
        if not self.options.subband:
            assert sample.series is not None
            return self.options.measure(sample.series[sample.kept])
        return self.options.measure(self.subband_and_whole(sample)[0])

    def subband_and_whole(self, sample: Signals) -> tuple[Array, Array]:
        """The chosen subband and the unfiltered series, both without censored volumes."""
        options = self.options
        assert options.subband is not None
        series, kept = self._on_common_grid(sample)
        band = subband_series(series, options.subband, options.wavelet, options.boundary)
        return band[kept], series[kept]

    def bands(self, sample: Signals, levels: int) -> Array:
        """All subbands and the remainder, (levels + 1, n_kept_volumes, n_regions)."""
        series, kept = self._on_common_grid(sample)
        return split_subbands(series, levels, self.options.wavelet, self.options.boundary)[:, kept]

    def observed(self, sample: Signals) -> Array:
        """`matrix`, with NaN at flat regions so that they stay out of an average."""
        matrix = self.matrix(sample)
        connected = as_weights(matrix).any(axis=1)
        return np.where(np.outer(connected, connected), matrix, np.nan)

    def finish(self, matrix: Array) -> Array:
        """Weights with a zero diagonal, after learning and sparsifying."""
        options = self.options
        weights = _NEGATIVE_WEIGHTS[options.negative](as_weights(options.learn(matrix)))
        if options.semi_local:
            assert self.coordinates is not None
            radius = None if options.semi_local is True else options.semi_local
            weights = sparsify.keep_local(weights, self.coordinates, radius)
        if options.threshold:
            weights = sparsify.keep_above(weights, options.threshold)
        if options.density:
            weights = sparsify.keep_density(weights, options.density)
        if options.knn:
            weights = sparsify.keep_nearest(weights, options.knn)
        return (weights != 0).astype(float) if options.binary else weights

    @property
    def shared(self) -> Array | None:
        """The group graph, with its nodes shuffled in a control."""
        return None if self.group is None else self._shuffled(self.group)

    @property
    def n_connected(self) -> int:
        """The nodes that have an edge, as far as that is known without the samples."""
        return self.n_nodes if self.group is None else int(self.group.any(axis=1).sum())

    def band_names(self, levels: int) -> list[str]:
        assert self.tr is not None
        names = [format_band(subband, self.tr) for subband in range(1, levels + 1)]
        return [*names, f"below {format_hertz(band_in_hz(levels, self.tr)[0])} Hz"]

    def cache_identity(self) -> object:
        options = self.options.model_dump(exclude={"data", "path", "shuffles"})
        shuffle = None if self.shuffle is None else (self.seed, self.shuffle)
        return options, self.tr, self.coordinates, self.group, shuffle

    def _shuffled(self, weights: Array) -> Array:
        if self.shuffle is None:
            return weights
        order = generator(self.seed, "node shuffle", self.shuffle).permutation(self.n_nodes)
        return weights[np.ix_(order, order)]

    def _on_common_grid(self, sample: Signals) -> tuple[Array, Array]:
        assert sample.series is not None and sample.kept is not None
        if self.tr is None or sample.tr is None:
            return sample.series, sample.kept
        return resample(sample.series, sample.kept, sample.tr, self.tr)
