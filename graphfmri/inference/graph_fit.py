"""How a study's signals lie on its graph. It describes the data, and sees no target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from graphfmri.arrays import Array, Arrays, evenly_spaced, generator
from graphfmri.data.study.stored import StoredSample
from graphfmri.data.study.study import Study
from graphfmri.methods.features.decoupling import Decoupling
from graphfmri.methods.features.features import Features
from graphfmri.methods.features.fourier import OnSpectrum
from graphfmri.methods.steps.standardise import centred, observed_means
from graphfmri.numerics.graphs import modes
from graphfmri.numerics.graphs.edges import pack
from graphfmri.runtime.cache import Cache, key_of

SHUFFLES = 20
_MOST_SERIES, _MOST_MAPS, _SERIES_FOR_ORDER = 100, 500, 16


@dataclass(frozen=True, eq=False)
class GraphFit:
    features: Features
    study: Study
    rows: Array
    """Those outside the hold-out."""
    cache: Cache

    @classmethod
    def of(cls, features: Features, study: Study, rows: Array, cache: Cache) -> "GraphFit | None":
        """None unless the features put signals on a graph that came from elsewhere."""
        given = features.builder.group is not None or features.builder.options.is_per_sample
        applies = given and isinstance(features.method, OnSpectrum) and study.graph is None
        return cls(features, study, rows, cache) if applies else None

    def samples(self, most_series: int = _MOST_SERIES) -> list[StoredSample]:
        """Spread evenly over the rows."""
        most = most_series if self.study.kind == "series" else _MOST_MAPS
        chosen = self.rows[evenly_spaced(len(self.rows), most)]
        return [self.features.samples[row] for row in chosen]

    def smoothness(self) -> modes.Smoothness:
        samples = self.samples(_SERIES_FOR_ORDER)

        def compute() -> Arrays:
            graph, moments = _mean(self._graphs(samples)), _mean(self._moments(samples))
            return {"found": np.array(modes.smoothness(graph, moments))}

        as_given, shifted, shift = self._cached("smoothness", samples, compute)["found"]
        return modes.Smoothness(as_given, shifted, int(shift))

    def rise_with_distance(self) -> float:
        """Spearman's correlation of the edges' weights with their lengths; 0 if it is unknown."""
        if (centres := self.study.domain.coordinates) is None:
            return 0
        weights, lengths = (
            pack(_mean(self._graphs(self.samples(_SERIES_FOR_ORDER)))),
            pdist(centres),
        )
        known = (weights > 0) & np.isfinite(lengths)
        if min(len(np.unique(values[known])) for values in (weights, lengths)) < 3:
            return 0
        return float(spearmanr(weights[known], lengths[known]).statistic)

    def spectrum(self) -> Arrays:
        """The mean `energy` in each mode, the same on `shuffled` graphs, and the first `modes`."""
        samples, random = self.samples(), generator(self.features.builder.seed, "spectrum")
        n_nodes = self.features.builder.n_nodes

        def compute() -> Arrays:
            orders = [np.arange(n_nodes), *(random.permutation(n_nodes) for _ in range(SHUFFLES))]
            pairs = self._pairs(samples, averaged=True)
            found = _mean(
                np.array([modes.energies(moments, vectors[order]) for order in orders])
                for moments, vectors in pairs
            )
            of_mean = self._modes(_mean(self._graphs(samples)))
            return {"energy": found[0], "shuffled": found[1:], "modes": of_mean[:, :6]}

        return self._cached("spectrum", samples, compute)

    def decoupling(self) -> tuple[int, Array] | None:
        """The cutoff, and the index of each sample and region."""
        method, samples = self.features.method, self.samples()
        if not isinstance(method, Decoupling):
            return None
        cutoff = method.cutoff_for(self.spectrum()["energy"])

        def compute() -> Arrays:
            pairs = self._pairs(samples, averaged=False)
            return {"index": np.array([modes.decoupling_index(m, v[:, :cutoff]) for m, v in pairs])}

        return cutoff, self._cached("decoupling", samples, compute)["index"]

    def _cached(
        self, what: str, samples: list[StoredSample], compute: Callable[[], Arrays]
    ) -> Arrays:
        features = self.features
        keys = [sample.key for sample in samples]
        key = key_of(what, features.method, features.builder, features.builder.seed, keys)
        return self.cache.fetch("graphs", key, compute)

    def _graphs(self, samples: list[StoredSample]) -> Iterator[Array]:
        """Each person's has the same total, or else the one with most streamlines would decide."""
        builder = replace(self.features.builder, shuffle=None)
        if builder.group is not None:
            yield builder.group
            return
        for sample in samples:
            graph = builder.graph(sample.load())
            yield graph / (np.abs(graph).sum() or 1)

    def _moments(self, samples: list[StoredSample]) -> Iterator[Array]:
        """Those of each series; or of the maps, as if they were the volumes of one."""
        if self.study.kind != "series":
            maps = np.array([sample.load().signal for sample in samples])
            yield modes.moments_of(centred(maps, observed_means(maps)))
            return
        for sample in samples:
            signals = sample.load()
            yield modes.moments_of(np.asarray(signals.series)[signals.kept])

    def _pairs(self, samples: list[StoredSample], averaged: bool) -> Iterator[tuple[Array, Array]]:
        """Moments with their graph's modes."""
        if self.features.builder.group is None and self.study.kind == "series":
            yield from zip(
                self._moments(samples), map(self._modes, self._graphs(samples)), strict=True
            )
            return
        vectors, each = self._modes(_mean(self._graphs(samples))), self._moments(samples)
        yield from ((moments, vectors) for moments in ([_mean(each)] if averaged else each))

    def _modes(self, graph: Array) -> Array:
        assert isinstance(self.features.method, OnSpectrum)
        return modes.with_empty_modes(self.features.method.modes_of(graph))


def _mean(arrays: Iterator[Array]) -> Array:
    total, count = next(arrays).copy(), 1
    for array in arrays:
        total += array
        count += 1
    return total / count
