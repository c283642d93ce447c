"""How a study's signals lie on its graph. It describes the data, and sees no target.

The formulas are in `numerics/graphs/modes.py`. They need only a sample's graph and the correlations
between its regions. This module chooses the samples, averages over them, and caches the results.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from graphfmri.arrays import Array, Arrays, evenly_spaced, generator
from graphfmri.data.study.stored import StoredSample
from graphfmri.data.study.study import Study
from graphfmri.methods.features.decoupling import Decoupling
from graphfmri.methods.features.features import Features
from graphfmri.methods.features.fourier import OnSpectrum
from graphfmri.methods.steps.standardise import centred, observed_means
from graphfmri.numerics.graphs import mantel, modes
from graphfmri.numerics.graphs.edges import pack
from graphfmri.numerics.ranks import average_ranks
from graphfmri.runtime.cache import Cache, key_of

N_SHUFFLES = 20
"""The number of random orders of the regions that the spectrum is drawn against."""

# A description needs only some of the samples, and so its time does not grow with the study.
_MOST_SERIES = 100
_MOST_MAPS = 500
_MOST_SERIES_FOR_CHECKS = 16  # fewer still, since the checks delay the start of a run

_N_MODES_KEPT = 6  # the smoothest, for the figure
_FEWEST_VALUES_TO_RANK = 3  # so that a binary graph has no rank correlation


@dataclass(frozen=True, eq=False)
class GraphFit:
    """The signals of a study, on a graph that was not made from them."""

    features: Features
    study: Study
    rows: Array
    """(n_rows,) the indices of the samples outside the hold-out."""
    cache: Cache

    @classmethod
    def of(cls, features: Features, study: Study, rows: Array, cache: Cache) -> "GraphFit | None":
        """Return the fit, or None unless the features put signals on a graph from elsewhere."""
        builder = features.builder
        has_outside_graph = builder.group is not None or builder.options.is_per_sample
        if has_outside_graph and isinstance(features.method, OnSpectrum) and study.graph is None:
            return cls(features=features, study=study, rows=rows, cache=cache)
        return None

    def samples(self, most_series: int = _MOST_SERIES) -> list[StoredSample]:
        """Return the samples that are described, evenly spaced over the rows."""
        most = most_series if self.study.kind == "series" else _MOST_MAPS
        chosen = self.rows[evenly_spaced(len(self.rows), most)]
        return [self.features.samples[row] for row in chosen]

    def smoothness(self) -> mantel.Smoothness:
        """Return how much more alike the signals are where the mean graph joins their regions.

        That is Mantel's statistic, as a z-score. It is near 0 if the graph's regions are in another
        order than the data's.
        """
        samples = self.samples(_MOST_SERIES_FOR_CHECKS)

        def compute() -> Arrays:
            graph = _mean(self._graphs(samples))
            correlations = _mean(self._correlations(samples))
            return {"smoothness": np.array(mantel.smoothness(graph, correlations))}

        unshifted, shifted, shift = self._cached("smoothness", samples, compute)["smoothness"]
        return mantel.Smoothness(unshifted=unshifted, shifted=shifted, shift=int(shift))

    def rise_with_distance(self) -> float:
        """Return Spearman's correlation of the edges' weights with their lengths, or 0 if unknown.

        Connections weaken with distance, so a high value suggests a matrix of lengths.
        """
        coordinates = self.study.domain.coordinates
        if coordinates is None:
            return 0
        samples = self.samples(_MOST_SERIES_FOR_CHECKS)
        weights = pack(_mean(self._graphs(samples)))
        lengths = scipy.spatial.distance.pdist(coordinates)
        known = (weights > 0) & np.isfinite(lengths)
        n_distinct = min(len(np.unique(values[known])) for values in (weights, lengths))
        if n_distinct < _FEWEST_VALUES_TO_RANK:
            return 0
        return float(
            np.corrcoef(average_ranks(weights[known]), average_ranks(lengths[known]))[0, 1]
        )

    def spectrum(self) -> Arrays:
        """Return how the signals' energy is divided among the graph's modes, the smoothest first.

        - `energy`, (n_nodes,): the mean over samples of uᵀ R u, for a mode u and correlations R.
        - `shuffled`, (N_SHUFFLES, n_nodes): the same with the graph's regions in random orders.
        - `modes`, (n_nodes, up to 6): the smoothest modes of the mean graph.
        """
        samples = self.samples()
        random = generator(self.features.builder.seed, "spectrum")
        n_nodes = self.features.builder.n_nodes

        def compute() -> Arrays:
            orders = [np.arange(n_nodes), *(random.permutation(n_nodes) for _ in range(N_SHUFFLES))]
            energies = _mean(
                np.array([modes.energies(correlations, vectors[order]) for order in orders])
                for correlations, vectors in self._correlations_and_modes(samples, averaged=True)
            )
            mean_graph_modes = self._modes(_mean(self._graphs(samples)))
            return {
                "energy": energies[0],
                "shuffled": energies[1:],
                "modes": mean_graph_modes[:, :_N_MODES_KEPT],
            }

        return self._cached("spectrum", samples, compute)

    def decoupling(self) -> tuple[int, Array] | None:
        """Return the number of smooth modes, and the structural-decoupling index of each region.

        The index (Preti and Van De Ville 2019) is (n_series, n_nodes), and maps count as one
        series. None unless the features are `decoupling`.
        """
        method = self.features.method
        if not isinstance(method, Decoupling):
            return None
        samples = self.samples()
        cutoff = method.cutoff_for(self.spectrum()["energy"])

        def compute() -> Arrays:
            indices = [
                modes.decoupling_index(correlations, vectors[:, :cutoff])
                for correlations, vectors in self._correlations_and_modes(samples, averaged=False)
            ]
            return {"index": np.array(indices)}

        return cutoff, self._cached("decoupling", samples, compute)["index"]

    def _cached(
        self, name: str, samples: list[StoredSample], compute: Callable[[], Arrays]
    ) -> Arrays:
        features = self.features
        sample_keys = [sample.key for sample in samples]
        key = key_of(name, features.method, features.builder, features.builder.seed, sample_keys)
        return self.cache.fetch("graphs", key, compute)

    def _graphs(self, samples: list[StoredSample]) -> Iterator[Array]:
        """Yield (n_nodes, n_nodes) the group's graph alone, or else each sample's.

        Samples' graphs are scaled to one total, or the person with the most streamlines would
        decide their mean.
        """
        builder = replace(self.features.builder, shuffle=None)
        if builder.group is not None:
            yield builder.group
            return
        for sample in samples:
            graph = builder.graph(sample.load())
            yield graph / (np.abs(graph).sum() or 1)

    def _correlations(self, samples: list[StoredSample]) -> Iterator[Array]:
        """Yield (n_nodes, n_nodes) the correlations of each series.

        Maps give a single matrix, as if they were the volumes of one series.
        """
        if self.study.kind != "series":
            maps = np.array([sample.load().signal for sample in samples])
            yield modes.correlations_of(centred(maps, observed_means(maps)))
            return
        for sample in samples:
            signals = sample.load()
            yield modes.correlations_of(np.asarray(signals.series)[signals.kept])

    def _correlations_and_modes(
        self, samples: list[StoredSample], averaged: bool
    ) -> Iterator[tuple[Array, Array]]:
        """Yield each matrix of correlations with the modes of the graph that goes with it.

        Where all share one graph, `averaged` yields only their mean. That is quicker, and gives the
        same mean of whatever is linear in the correlations, as energy is.
        """
        correlations = self._correlations(samples)
        if self.features.builder.group is None and self.study.kind == "series":
            yield from zip(correlations, map(self._modes, self._graphs(samples)), strict=True)
            return
        shared_modes = self._modes(_mean(self._graphs(samples)))
        if averaged:
            yield _mean(correlations), shared_modes
        else:
            yield from ((matrix, shared_modes) for matrix in correlations)

    def _modes(self, graph: Array) -> Array:
        """Return (n_nodes, n_nodes) the graph's modes as columns, the smoothest first."""
        assert isinstance(self.features.method, OnSpectrum)
        return modes.with_empty_modes(self.features.method.modes_of(graph))


def _mean(arrays: Iterator[Array]) -> Array:
    """Return the mean of the arrays, holding only one of them at a time."""
    total = next(arrays).copy()
    count = 1
    for array in arrays:
        total += array
        count += 1
    return total / count
