"""What every feature method provides, on both sides of the line that divides the pipeline.

`row` sees one sample and is cached. `steps` may learn from several and are fitted inside the fold.
A method has no other way to see data, so it cannot leak.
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
from graphfmri.numerics.graphs.edges import unpack
from graphfmri.numerics.graphs.wavelets import Bank
from graphfmri.options import Method

GraphUse = Literal["none", "own", "any", "group"]
ACTIVITY = "activity"
"""The `row_identity` of a sample's plain activity."""


@dataclass(frozen=True)
class FeatureLayout:
    """What each feature means: a node or an edge, in a band or scale. Layers follow each other."""

    of: Literal["nodes", "edges"]
    layers: list[str]
    diagonal: bool = False
    """Whether a node's edge to itself has a column."""
    modes: int = 0
    """Where the nodes are not the study's but so many modes of its graph."""

    def places(self, domain: Domain) -> Domain:
        return Modes([f"mode {n + 1}" for n in range(self.modes)]) if self.modes else domain

    def count(self, n_nodes: int) -> int:
        n_nodes = self.modes or n_nodes
        n_edges = n_nodes * (n_nodes + 1 if self.diagonal else n_nodes - 1) // 2
        return len(self.layers) * (n_nodes if self.of == "nodes" else n_edges)

    def ends(self, n_nodes: int) -> tuple[Array, Array]:
        """The two nodes of each of a layer's features; a node's own has it twice."""
        if self.of == "nodes":
            return np.arange(n_nodes), np.arange(n_nodes)
        first, second = np.triu_indices(n_nodes, 0 if self.diagonal else 1)
        return first, second

    def locate(self, values: Array) -> Array:
        """One value for each feature as (n_layers, n_nodes) or (n_layers, n_nodes, n_nodes)."""
        by_layer = values.reshape(len(self.layers), -1)
        return by_layer if self.of == "nodes" else unpack(by_layer, self.diagonal)


class FeatureMethod(Method):
    reads: ClassVar[Literal["graph", "series", "signal"]] = "graph"
    graph_use: ClassVar[GraphUse] = "own"
    """Whether it takes each sample's own graph, a group graph, or either."""
    takes_training_graph: ClassVar[bool] = False
    needs_covariance: ClassVar[bool] = False
    scaled_by_default: ClassVar[bool] = True
    nodes: ClassVar[type[Domain]] = Domain

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        raise NotImplementedError

    def row_identity(self, builder: GraphBuilder) -> object:
        """All that decides `row`. Methods with equal identities share their rows."""
        return self, builder

    def row_size(self, builder: GraphBuilder) -> int:
        layout = self.layout(builder)
        assert layout is not None, "a method without a `layout` must give its `row_size`"
        return layout.count(builder.n_nodes)

    def layout(self, builder: GraphBuilder) -> FeatureLayout | None:
        """What the features mean after the embedding, or None if they have no place."""
        return None

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        """From rows to features. Inner folds choose among several."""
        return [()]

    def steps(self, builder: GraphBuilder, corrections: Steps, scale: bool) -> list[Steps]:
        """The alternatives to tune over, each from stored rows to centred features."""
        return [(*steps, *corrections, Standardise(scale)) for steps in self.embeddings(builder)]

    @property
    def n_alternatives(self) -> int:
        """How many lists `steps` gives."""
        return len(self.steps(GraphBuilder(2, tr=1), (), scale=False))

    @property
    def subbands(self) -> int:
        """How many temporal subbands it splits a series into."""
        return 0

    @property
    def leaves_out_isolated(self) -> bool:
        """Whether a region without edges has no part in the features."""
        return False

    def bank(self, builder: GraphBuilder) -> Bank | None:
        """Its filters on the group graph, if it has both."""
        return None

    def require_fit(self, builder: GraphBuilder) -> None:
        """Refuse options that this graph cannot serve."""

    def only_rotates(self, builder: GraphBuilder) -> bool:
        """Whether the features are the regions' values in other coordinates."""
        return False

    def conflict(self, graph: GraphMethod) -> tuple[str, str] | None:
        """The section to change and the reason, if it cannot work on this graph with any data."""
        name = f"features '{self.method}'"
        if self.graph_use == "own" and (graph.is_shared or graph.shuffles):
            return "graph", f"{name} describe each sample's own graph, not a group graph"
        if self.graph_use == "group" and not (graph.is_shared or graph.is_ready_made):
            return "graph", f"{name} need one graph for all samples: give graph.data"
        if self.graph_use == "group" and graph.is_per_sample:
            return "graph", f"{name} need one graph for all samples: give graph.path"
        if graph.data == "training" and not self.takes_training_graph:
            return "graph", f"{name} cannot use `data: training`; name a separate dataset"
        altered = graph.drops_edges or graph.binary or graph.negative != "keep"
        if self.needs_covariance and (altered or not graph.gives_covariance):
            return "features", f"{name} need a whole correlation or covariance matrix"
        return ("graph", reason) if (reason := graph.conflict()) else None
