"""How a series' energy is spread over a graph's modes."""

from functools import lru_cache
from typing import Literal

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.feature_method import Columns
from graphfmri.methods.features.fourier import OnSpectrum
from graphfmri.methods.graph.graph_builder import Graphs
from graphfmri.numerics.graphs.modes import log_energies, moments_of


class SeriesOnModes(OnSpectrum):
    citations = (
        "Preti MG, Van De Ville D (2019). Decoupling of brain function from structure reveals "
        "regional behavioral specialization in humans. Nature Communications 10, 4747.",
    )
    reads = "series"
    graph_use = "any"
    laplacian: Literal["combinatorial", "normalized"] = "normalized"
    """The graph's Laplacian."""

    @property
    def leaves_out_isolated(self) -> bool:
        return True

    def moments(self, sample: Signals) -> Array:
        assert sample.series is not None
        return moments_of(sample.series[sample.kept])

    def modes_for(self, sample: Signals, graphs: Graphs) -> Array:
        if graphs.group is None:
            return self.modes_of(graphs.graph(sample))
        return shared_modes(self, graphs)


@lru_cache(maxsize=1)
def shared_modes(method: OnSpectrum, graphs: Graphs) -> Array:
    return method.modes_of(graphs.shared)


class Spectrum(SeriesOnModes):
    """The log energy of a sample's z-scored series in each of the graph's modes."""

    method: Literal["spectrum"] = "spectrum"

    def row(self, sample: Signals, graphs: Graphs) -> Array:
        return log_energies(self.moments(sample), self.modes_for(sample, graphs))

    def columns(self, graphs: Graphs) -> Columns:
        return Columns("nodes", [self.method], modes=graphs.n_nodes)
