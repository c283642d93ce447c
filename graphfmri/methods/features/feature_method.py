"""What every feature method provides, on both sides of the line that divides the pipeline.

`row` sees one sample and is cached. `steps` may learn from several and are fitted inside the fold.
A method has no other way to see data, so it cannot leak.

    sample --row--> stored row --embeddings--> features --corrections, Standardise--> the model

`row_size` is the length of a stored row, and `layout` describes the features. The two agree unless
an embedding changes the row, as `fourier` does when it keeps only some modes.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain, Modes
from graphfmri.data.study.stored import Signals
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.methods.steps.step import Steps
from graphfmri.numerics.graphs.edges import count_edges, unpack
from graphfmri.numerics.graphs.wavelets import Bank
from graphfmri.options import Cite, Method, Phrase

GraphUse = Literal["none", "own", "any", "group"]
"""The graph that a method takes: none, each sample's own, either, or one for all samples."""
ACTIVITY = "activity"
"""The `row_identity` of a sample's plain activity."""


@dataclass(frozen=True)
class FeatureLayout:
    """What each feature means: a node or an edge, in one of several layers such as bands or scales.

    All features of the first layer come before those of the second. Within a layer, edges are in
    the order of `edges.pack`.
    """

    of: Literal["nodes", "edges"]
    layers: list[str]
    """The name of each layer."""
    diagonal: bool = False
    """Whether a node's edge to itself is a feature."""
    modes: int = 0
    """If not 0, the features belong to so many modes of the graph, and not to the study's nodes."""

    def places(self, domain: Domain) -> Domain:
        """Return what the features belong to: the study's `domain`, or else its graph's modes."""
        if self.modes:
            return Modes([f"mode {number}" for number in range(1, self.modes + 1)])
        return domain

    def count(self, n_nodes: int) -> int:
        """Return the number of features of a study with so many nodes."""
        n_places = self.modes or n_nodes
        per_layer = n_places if self.of == "nodes" else count_edges(n_places, self.diagonal)
        return len(self.layers) * per_layer

    def ends(self, n_nodes: int) -> tuple[Array, Array]:
        """Return the first and the second node of each feature in a layer, both (n_per_layer,).

        A node's feature has that node at both ends. `n_nodes` is the number of `places`.
        """
        if self.of == "nodes":
            return np.arange(n_nodes), np.arange(n_nodes)
        first, second = np.triu_indices(n_nodes, k=0 if self.diagonal else 1)
        return first, second

    def locate(self, values: Array) -> Array:
        """Return (n_features,) values as (n_layers, n_nodes), or (n_layers, n_nodes, n_nodes)."""
        by_layer = values.reshape(len(self.layers), -1)
        return by_layer if self.of == "nodes" else unpack(by_layer, self.diagonal)


class FeatureMethod(Method):
    """The options of a `features.method`. A new one needs only `row` and `layout`."""

    reads: ClassVar[Literal["graph", "series", "signal"]] = "graph"
    """What it needs of a sample: connectivity, the series itself, or activity at each node."""
    graph_use: ClassVar[GraphUse] = "own"
    takes_training_graph: ClassVar[bool] = False
    """Whether it can learn its graph in each fold, as `graph.data: training` asks."""
    needs_covariance: ClassVar[bool] = False
    """Whether it needs whole correlation or covariance matrices, with no edge altered."""
    scaled_by_default: ClassVar[bool] = True
    """Whether its features may be z-scored where the model's `scale` is not set."""
    nodes: ClassVar[type[Domain]] = Domain
    """The type of domain that it works on: regions, unless it asks for voxels."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        """Return (row_size,) what is stored of one sample. NaN is a missing value."""
        raise NotImplementedError

    def row_identity(self, builder: GraphBuilder) -> object:
        """Return all that decides `row` besides the sample, as a part of its cache key.

        Methods with equal identities share their rows. So it may leave out only what `row` does
        not depend on, or else a variant is silently given the rows of another.
        """
        return self, builder

    def row_size(self, builder: GraphBuilder) -> int:
        """Return the length of `row`, so that memory can be planned before any is computed."""
        layout = self.layout(builder)
        assert layout is not None, "a method without a `layout` must give its `row_size`"
        return layout.count(builder.n_nodes)

    def layout(self, builder: GraphBuilder) -> FeatureLayout | None:
        """Return what the features mean after the embedding, or None if they have no place."""
        return None

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        """Return the alternative steps from stored rows to features, for inner folds to choose.

        The default is one alternative with no step: the rows are the features.
        """
        return [()]

    def steps(self, builder: GraphBuilder, corrections: Steps, scale: bool) -> list[Steps]:
        """Return the alternatives to tune over, each from stored rows to centred features.

        `corrections` are the steps that remove sites and covariates.
        """
        return [
            (*embedding, *corrections, Standardise(scale)) for embedding in self.embeddings(builder)
        ]

    @property
    def n_alternatives(self) -> int:
        """The number of alternatives that `steps` gives, which is the same for any study."""
        any_builder = GraphBuilder(n_nodes=2, tr=1)
        return len(self.steps(any_builder, corrections=(), scale=False))

    @property
    def n_subbands(self) -> int:
        """The number of temporal subbands that it splits a series into."""
        return 0

    @property
    def leaves_out_isolated(self) -> bool:
        """Whether a region without edges has no part in the features."""
        return False

    def bank(self, builder: GraphBuilder) -> Bank | None:
        """Return its filters on the group graph, or None if it lacks either."""
        return None

    def builder_as_used(self, builder: GraphBuilder) -> GraphBuilder:
        """Return the builder of the graphs that `row` works on, if it overrides an option."""
        return builder

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        """Return the words that follow "As features we took", with every option of its own."""
        return self.plain_phrase(FeatureMethod)

    def require_suitable_graph(self, builder: GraphBuilder) -> None:
        """Refuse options that this graph cannot serve."""

    def only_rotates(self, builder: GraphBuilder) -> bool:
        """Return whether the features are the regions' values with all their distances intact."""
        return False

    def conflict(self, graph: GraphMethod) -> tuple[str, str] | None:
        """Return the section to change and why, if it cannot work on this graph with any data."""
        name = f"features '{self.method}'"
        if self.graph_use == "own" and (graph.is_shared or graph.shuffles):
            return "graph", f"{name} describe each sample's own graph, not a group graph"
        if self.graph_use == "group" and not (graph.is_shared or graph.is_ready_made):
            return "graph", f"{name} need one graph for all samples: give graph.data"
        if self.graph_use == "group" and graph.is_per_sample:
            return "graph", f"{name} need one graph for all samples: give graph.path"
        if graph.data == "training" and not self.takes_training_graph:
            return "graph", f"{name} cannot use `data: training`; name a separate dataset"
        alters_edges = graph.drops_edges or graph.binary or graph.negative != "keep"
        if self.needs_covariance and (alters_edges or not graph.gives_covariance):
            return "features", f"{name} need a whole correlation or covariance matrix"
        reason = graph.conflict()
        return ("graph", reason) if reason else None
