"""Activity in the eigenbasis of a graph's Laplacian."""

from dataclasses import dataclass
from typing import Literal

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError, advising
from graphfmri.methods.features.activity import OnActivity
from graphfmri.methods.features.feature_method import FeatureLayout, FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import FixedStep, Steps, WorkAheadOfFolds
from graphfmri.numerics.graphs.laplacian import graph_spectrum
from graphfmri.numerics.graphs.modes import connected_modes
from graphfmri.options import Cite, Count, Phrase, Setting, phrase
from graphfmri.runtime.rows import StoredRows

_IF_NO_EDGES = "Lower graph.threshold, or check its data."
_LATEST_STATE: dict[str, Arrays] = {}
"""The state of the `OnGroupGraph` step that this process fitted last, by its key."""


class OnSpectrum(FeatureMethod):
    """Methods that use the eigenvectors of a graph's Laplacian, which are called its modes."""

    laplacian: Literal["combinatorial", "normalized"] = "combinatorial"
    """The graph's Laplacian."""

    def spectrum(self, graph: Array) -> tuple[Array, Array]:
        """Return (n_nodes,) all eigenvalues, ascending, and (n_nodes, n_nodes) their vectors."""
        with advising(_IF_NO_EDGES):
            return graph_spectrum(graph, self.laplacian)

    def modes_of(self, graph: Array) -> Array:
        """Return (n_nodes, n_modes) the modes, smoothest first, less those of isolated nodes."""
        with advising(_IF_NO_EDGES):
            return connected_modes(graph, self.laplacian)

    @property
    def laplacian_in_words(self) -> Setting:
        kind = "normalised" if self.laplacian == "normalized" else "combinatorial"
        return Setting("the {} Laplacian", kind)


class Fourier(OnSpectrum, OnActivity):
    """A sample's activity in the eigenbasis of a group graph's Laplacian."""

    graph_use = "group"
    method: Literal["fourier"] = "fourier"
    modes: Count | None = None
    """Keep only so many of the smoothest modes."""

    @property
    def leaves_out_isolated(self) -> bool:
        return self.modes is not None

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method], modes=self.modes or builder.n_nodes)

    def require_suitable_graph(self, builder: GraphBuilder) -> None:
        if self.modes and self.modes > builder.n_connected:
            raise InputError(
                f"features.modes is {self.modes}, but the graph has {builder.n_connected}. "
                "Lower it."
            )

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(Fill(), _OntoModes(self, builder))]

    def only_rotates(self, builder: GraphBuilder) -> bool:
        return self.modes in (None, builder.n_nodes)

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "the graph Fourier transform",
            "the graph Fourier transform of the activity, on",
            Setting("{} eigenvectors", f"the {self.modes} smoothest" if self.modes else "all"),
            "of",
            self.laplacian_in_words,
        )


@dataclass(frozen=True, eq=False)
class OnGroupGraph(FixedStep):
    """A linear map of activity that the group graph alone decides."""

    method: OnSpectrum
    builder: GraphBuilder

    def state_of(self, graph: Array) -> Arrays:
        """Return its state for (n_nodes, n_nodes) weights."""
        raise NotImplementedError

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        # An arm's folds follow one another, and decomposing the graph can take as long as a fold.
        state = _LATEST_STATE.get(self.key)
        if state is None:
            state = self.state_of(self.builder.shared_graph)
            _LATEST_STATE.clear()
            _LATEST_STATE[self.key] = state
        return state

    def ahead_of_folds(self, rows: StoredRows) -> WorkAheadOfFolds | None:
        if self.builder.shuffle is not None:
            return None  # hundreds of shuffled graphs would fill the disk to save little
        return super().ahead_of_folds(rows)


@dataclass(frozen=True, eq=False)
class _OntoModes(OnGroupGraph):
    """Projects activity on the `eigenvectors` in its state, (n_nodes, n_modes)."""

    name = "graph_fourier"
    method: Fourier

    def width(self, n_rows: int, n_features: int) -> int:
        return self.method.modes or n_features

    def state_of(self, graph: Array) -> Arrays:
        if self.method.modes:
            eigenvectors = self.method.modes_of(graph)[:, : self.method.modes]
        else:  # a whole basis, in which an isolated node's activity is kept too
            _, eigenvectors = self.method.spectrum(graph)
        return {"eigenvectors": eigenvectors}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows @ state["eigenvectors"]
