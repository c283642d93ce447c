"""How an arm's signals lie on its graph. It describes the data, and sees no target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array, Arrays, generator
from graphfmri.features.decoupling import Decoupling
from graphfmri.features.fourier import OnSpectrum
from graphfmri.graphs import modes
from graphfmri.runtime.cache import Cache, key_of
from graphfmri.steps.standardise import centred, observed_means
from graphfmri.study.stored import StoredSample
from graphfmri.validation.arm import Arm

SHUFFLES = 20
_MOST_SERIES, _MOST_MAPS, _SERIES_FOR_ORDER = 100, 500, 16


@dataclass(frozen=True, eq=False)
class GraphFit:
    arm: Arm
    cache: Cache

    @classmethod
    def of(cls, arm: Arm, cache: Cache) -> "GraphFit | None":
        """None unless the features put signals on a graph that came from elsewhere."""
        graphs = arm.features.graphs
        given = graphs.group is not None or graphs.options.is_per_sample
        on_modes = isinstance(arm.features.method, OnSpectrum)
        return cls(arm, cache) if given and on_modes and arm.study.graph is None else None

    def samples(self, most_series: int = _MOST_SERIES) -> list[StoredSample]:
        """Spread evenly over the rows outside the hold-out."""
        rows = self.arm.design.available
        most = most_series if self.arm.study.kind == "series" else _MOST_MAPS
        chosen = np.unique(np.linspace(0, len(rows) - 1, most).round().astype(int))
        return [self.arm.features.samples[row] for row in rows[chosen]]

    def smoothness(self) -> modes.Smoothness:
        samples = self.samples(_SERIES_FOR_ORDER)

        def compute() -> Arrays:
            graph, moments = _mean(self._graphs(samples)), _mean(self._moments(samples))
            return {"found": np.array(modes.smoothness(graph, moments))}

        as_given, shifted, shift = self._cached("smoothness", samples, compute)["found"]
        return modes.Smoothness(as_given, shifted, int(shift))

    def spectrum(self) -> Arrays:
        """The mean `energy` in each mode, the same on `shuffled` graphs, and the first `modes`."""
        samples, random = self.samples(), generator(self.arm.features.graphs.seed, "spectrum")
        n_nodes = self.arm.features.graphs.n_nodes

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
        method, samples = self.arm.features.method, self.samples()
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
        features = self.arm.features
        keys = [sample.key for sample in samples]
        key = key_of(what, features.method, features.graphs, features.graphs.seed, keys)
        return self.cache.fetch("graphs", key, compute)

    def _graphs(self, samples: list[StoredSample]) -> Iterator[Array]:
        """Each person's has the same total, or else the one with most streamlines would decide."""
        graphs = replace(self.arm.features.graphs, shuffle=None)
        if graphs.group is not None:
            yield graphs.group
            return
        for sample in samples:
            graph = graphs.graph(sample.load())
            yield graph / (np.abs(graph).sum() or 1)

    def _moments(self, samples: list[StoredSample]) -> Iterator[Array]:
        """Those of each series; or of the maps, as if they were the volumes of one."""
        if self.arm.study.kind != "series":
            maps = np.array([sample.load().signal for sample in samples])
            yield modes.moments_of(centred(maps, observed_means(maps)))
            return
        for sample in samples:
            signals = sample.load()
            yield modes.moments_of(np.asarray(signals.series)[signals.kept])

    def _pairs(self, samples: list[StoredSample], averaged: bool) -> Iterator[tuple[Array, Array]]:
        """Moments with their graph's modes."""
        if self.arm.features.graphs.group is None and self.arm.study.kind == "series":
            yield from zip(
                self._moments(samples), map(self._modes, self._graphs(samples)), strict=True
            )
            return
        vectors, each = self._modes(_mean(self._graphs(samples))), self._moments(samples)
        yield from ((moments, vectors) for moments in ([_mean(each)] if averaged else each))

    def _modes(self, graph: Array) -> Array:
        """With empty ones for the isolated regions."""
        assert isinstance(self.arm.features.method, OnSpectrum)
        vectors = self.arm.features.method.modes_of(graph)
        return np.pad(vectors, [(0, 0), (0, len(vectors) - vectors.shape[1])])


def _mean(arrays: Iterator[Array]) -> Array:
    total, count = next(arrays).copy(), 1
    for array in arrays:
        total += array
        count += 1
    return total / count
