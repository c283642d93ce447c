"""How a series' energy is spread over a graph's modes."""

from functools import lru_cache
from typing import Literal

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.fourier import OnSpectrum
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.numerics.graphs.modes import correlations_of, log_energies
from graphfmri.options import Citation, Cite, Phrase, phrase

PRETI = Citation(
    short="Preti and Van De Ville 2019",
    full="Preti MG, Van De Ville D (2019). Decoupling of brain function from structure "
    "reveals regional behavioral specialization in humans. Nature Communications 10, "
    "4747.",
)


class SeriesOnModes(OnSpectrum):
    """Methods that describe a z-scored series by the graph's modes."""

    reads = "series"
    graph_use = "any"
    laplacian: Literal["combinatorial", "normalized"] = "normalized"
    """The graph's Laplacian."""

    @property
    def leaves_out_isolated(self) -> bool:
        return True

    def correlations(self, sample: Signals) -> Array:
        """Return (n_nodes, n_nodes) those of the kept volumes, with all 0 for a flat region."""
        assert sample.series is not None
        return correlations_of(sample.series[sample.kept])

    def modes_for(self, sample: Signals, builder: GraphBuilder) -> Array:
        """Return (n_nodes, n_modes) the modes of the group graph, or else of the sample's own."""
        if builder.group is None:
            return self.modes_of(builder.graph(sample))
        return shared_modes(self, builder)


@lru_cache(maxsize=1)
def shared_modes(method: OnSpectrum, builder: GraphBuilder) -> Array:
    """Return (n_nodes, n_modes) the group graph's modes, computed once for a chunk of samples."""
    return method.modes_of(builder.shared_graph)


class Spectrum(SeriesOnModes):
    """The log energy of a sample's z-scored series in each of the graph's modes."""

    method: Literal["spectrum"] = "spectrum"

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        return log_energies(self.correlations(sample), self.modes_for(sample, builder))

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method], modes=builder.n_nodes)

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "the graph spectrum",
            "the log energy of the z-scored series in each eigenvector of",
            self.laplacian_in_words,
            cite(PRETI),
        )
