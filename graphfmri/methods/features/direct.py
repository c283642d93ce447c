"""A graph as the vector of its edges."""

from typing import Literal

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.feature_method import FeatureLayout, FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.numerics.graphs.edges import count_edges, pack
from graphfmri.options import Citation, Cite, Phrase, phrase

RICHIARDI = Citation(
    short="Richiardi et al. 2010",
    full="Richiardi J, Van De Ville D, Riesen K, Bunke H (2010). Vector space embedding "
    "of undirected graphs with fixed-cardinality vertex sequences for "
    "classification. International Conference on Pattern Recognition.",
)


class OnEdges(FeatureMethod):
    """Methods whose rows are (n_edges,) the weights of a sample's edges."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        return pack(builder.graph(sample))

    def row_identity(self, builder: GraphBuilder) -> object:
        return "edges", builder

    def row_size(self, builder: GraphBuilder) -> int:
        return count_edges(builder.n_nodes)


class Direct(OnEdges):
    """The weights of a sample's edges."""

    method: Literal["direct"] = "direct"

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("edges", ["edges"])

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase("edge weights", "the edge weights themselves", cite(RICHIARDI))
