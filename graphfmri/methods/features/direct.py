"""A graph as the vector of its edges."""

from typing import Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.feature_method import FeatureLayout, FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.numerics.graphs.edges import check_stack, count_edges, pack
from graphfmri.options import Citation


class OnEdges(FeatureMethod):
    """Methods whose rows are (n_edges,) the weights of a sample's edges."""

    citations = (
        Citation(
            short="Richiardi et al. 2010",
            full="Richiardi J, Van De Ville D, Riesen K, Bunke H (2010). Vector space embedding "
            "of undirected graphs with fixed-cardinality vertex sequences for "
            "classification. International Conference on Pattern Recognition.",
        ),
    )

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


class DirectEmbedding(TransformerMixin, BaseEstimator):
    """Graphs (n_samples, n_regions, n_regions) as their n_regions (n_regions − 1) / 2 weights.

    Examples
    --------
    >>> import numpy as np
    >>> DirectEmbedding().fit_transform(np.ones((2, 90, 90))).shape
    (2, 4005)
    """

    def fit(self, X: Array, y: object = None) -> Self:
        """Check the shape of X. There is nothing to learn."""
        check_stack(X)
        return self

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_edges) each graph's upper triangle, row by row."""
        return pack(check_stack(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.requires_fit = False
        return tags
