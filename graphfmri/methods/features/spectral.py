"""A graph in the eigenspace of the training graphs: a PCA of their weights."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.direct import OnEdges
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.reductions import Pca
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.numerics.graphs.edges import count_edges, pack
from graphfmri.numerics.graphs.laplacian import laplacian
from graphfmri.options import Citation, Cite, Count, Phrase, Setting, phrase

_LUO = Citation(
    short="Luo et al. 2002",
    full="Luo B, Wilson R, Hancock E (2002). Eigenspaces for graphs. Asian Conference on "
    "Computer Vision, 487-492.",
)


class Spectral(OnEdges):
    """A sample's graph on the leading eigenvectors of the training graphs' covariance."""

    method: Literal["spectral"] = "spectral"
    components: Count = 20
    """The number of eigenvectors."""
    matrix: Literal["adjacency", "laplacian"] = "adjacency"
    """The matrix that stands for a graph."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        if self.matrix == "laplacian":
            return pack(laplacian(builder.graph(sample)), diagonal=True)
        return super().row(sample, builder)

    def row_identity(self, builder: GraphBuilder) -> object:
        if self.matrix == "laplacian":
            return "laplacian", builder
        return super().row_identity(builder)

    def row_size(self, builder: GraphBuilder) -> int:
        return count_edges(builder.n_nodes, diagonal=self.matrix == "laplacian")

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        # Centring a Gram matrix of large weights leaves errors that would pass for a component.
        return [(Standardise(scale=False), _Eigenspace(self.components))]

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "the spectral embedding",
            f"a spectral embedding {cite(_LUO)}, that is, the projection of each graph's",
            Setting("{} matrix", "Laplacian" if self.matrix == "laplacian" else "adjacency"),
            Setting("on the {} leading principal components", self.components),
            "of the training graphs",
        )


@dataclass(frozen=True, eq=False)
class _Eigenspace(Step):
    """Projects centred rows on the training rows' principal axes.

    Its state is the `axes`, (n_edges, n_components), and the rows' `mean`, (n_edges,). That is 0
    except in models of formats 1 and 2, which have no step before this one.
    """

    name = "spectral"
    refit_in_inner_folds = True  # rows vary more along axes that were fitted to them
    components: int

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return (rows - state["mean"]) @ state["axes"]

    def in_fold(self, view: FoldView) -> FoldView:
        """Return the view after this step, from a Gram matrix that the inner folds share.

        The scores need no axes, so those are found only for a saved model. They come from the same
        Gram matrix, since another would choose other axes where eigenvalues tie.
        """
        space = view.space.plain
        reduced = Pca(self.components).in_fold(view)
        _, scores = replace(reduced, test=np.arange(space.n_rows)).components

        def state() -> Arrays:
            return reduced.state() | {"mean": np.zeros(space.n_features)}

        return replace(view, space=Weighted(Space.of(scores)), state=state)

    def width(self, n_rows: int, n_features: int) -> int:
        return min(n_rows, self.components)
