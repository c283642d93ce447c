"""The recipe for a variant's graphs: each sample's own, or one for all.

A graph is made in two stages. `matrix` measures connectivity, which can be averaged over scans.
`finish` turns one such matrix, or their average, into weights, and drops edges.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.data.study.stored import Signals
from graphfmri.methods.graph.graph_methods import Correlation, GraphMethod
from graphfmri.numerics.graphs import sparsify
from graphfmri.numerics.graphs.laplacian import as_weights, has_edges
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
    """The `graph` options, with all that they need from a study. `builder_for` makes one."""

    n_nodes: int
    options: GraphMethod = field(default_factory=Correlation)
    tr: float | None = None
    """What series are resampled to before they are split, so that a subband is one band in Hz."""
    coordinates: Array | None = None
    """(n_nodes, 3) the nodes' positions in mm, where `semi_local` needs them."""
    networks: Array | None = None
    """(n_nodes,) a code for each node's network, if there are at least two. No graph depends on
    them, so features that do must add them to their `row_identity`."""
    group: Array | None = None
    """(n_nodes, n_nodes) finished weights for all samples; without them each has its own."""
    seed: int = 0
    shuffle: int | None = None
    """Which reordering of the graph's nodes to use, for the null distribution."""
    remarks: tuple[str, ...] = ()
    """Sentences on what was done to graphs from files."""

    def graph(self, sample: Signals) -> Array:
        """Return (n_nodes, n_nodes) the sample's own finished weights."""
        return self._shuffled(self.finish(self.matrix(sample)))

    @property
    def shared_graph(self) -> Array:
        """(n_nodes, n_nodes) the group graph, which must exist, shuffled if this is a control."""
        assert self.group is not None
        return self._shuffled(self.group)

    def matrix(self, sample: Signals) -> Array:
        """Return (n_nodes, n_nodes) a sample's connectivity, with its diagonal and every edge."""
        if sample.graph is not None:
            return sample.graph
        if sample.matrix is not None:
            return sample.matrix
        if self.options.subband:
            band, _ = self.subband_and_whole(sample)
            return self.options.measure(band)
        assert sample.series is not None
        return self.options.measure(sample.series[sample.kept])

    def matrix_for_averaging(self, sample: Signals) -> Array:
        """Return `matrix` with NaN at flat regions, so that they stay out of an average."""
        matrix = self.matrix(sample)
        is_connected = has_edges(matrix)
        return np.where(np.outer(is_connected, is_connected), matrix, np.nan)

    def finish(self, matrix: Array) -> Array:
        """Return (n_nodes, n_nodes) weights with a zero diagonal, learnt and sparsified."""
        options = self.options
        weights = as_weights(options.learn(matrix))
        weights = _NEGATIVE_WEIGHTS[options.negative](weights)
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
        if options.binary:
            weights = (weights != 0).astype(float)
        return weights

    def subband_and_whole(self, sample: Signals) -> tuple[Array, Array]:
        """Return the chosen subband and the unfiltered series, both (n_kept_volumes, n_nodes)."""
        options = self.options
        assert options.subband is not None
        series, kept = self._at_common_tr(sample)
        band = subband_series(
            series, options.subband, wavelet=options.wavelet, boundary=options.boundary
        )
        return band[kept], series[kept]

    def bands(self, sample: Signals, levels: int) -> Array:
        """Return (levels + 1, n_kept_volumes, n_nodes) all subbands, and then the remainder."""
        series, kept = self._at_common_tr(sample)
        bands = split_subbands(
            series, levels, wavelet=self.options.wavelet, boundary=self.options.boundary
        )
        return bands[:, kept]

    def band_names(self, levels: int) -> list[str]:
        """Return the range in Hz of each of `bands`, as text."""
        assert self.tr is not None
        names = [format_band(subband, self.tr) for subband in range(1, levels + 1)]
        lowest_hz, _ = band_in_hz(levels, self.tr)
        return [*names, f"below {format_hertz(lowest_hz)} Hz"]

    @property
    def n_connected(self) -> int:
        """The number of nodes that have an edge, as far as that is known without the samples."""
        if self.group is None:
            return self.n_nodes
        return int(self.group.any(axis=1).sum())

    def cache_identity(self) -> object:
        """Return all that decides its graphs, so that equal builders share their cached rows."""
        # `group` itself stands for where it came from, and only a shuffle draws on the seed.
        options = self.options.model_dump(exclude={"data", "path", "shuffles"})
        shuffle = None if self.shuffle is None else (self.seed, self.shuffle)
        return options, self.tr, self.coordinates, self.group, shuffle

    def _shuffled(self, weights: Array) -> Array:
        if self.shuffle is None:
            return weights
        order = generator(self.seed, "node shuffle", self.shuffle).permutation(self.n_nodes)
        return weights[np.ix_(order, order)]

    def _at_common_tr(self, sample: Signals) -> tuple[Array, Array]:
        """Return the sample's series and its mask of kept volumes, resampled to `tr`."""
        assert sample.series is not None and sample.kept is not None
        if self.tr is None or sample.tr is None:
            return sample.series, sample.kept
        return resample(sample.series, sample.kept, tr=sample.tr, new_tr=self.tr)
