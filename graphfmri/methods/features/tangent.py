"""Connectivity matrices in the tangent space at their mean.

The mean is learnt from the training samples, so a stored row is just the matrix's upper triangle.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.errors import advising, list_in_words
from graphfmri.methods.features.logarithm import RAISE_SHRINKAGE, SHRUNK, OnCovariances
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.step import Rows, Step, Steps, rows_of_table
from graphfmri.numerics.graphs.edges import pack, unpack
from graphfmri.numerics.graphs.geometric_mean import fit_tangent_space
from graphfmri.numerics.graphs.geometry import shrink_each, tangent_vectors_at
from graphfmri.options import Citation, Cite, Options, Phrase, Setting, Share, phrase

_AUTO_SHRINKAGES = [0.5, 0.1]
_VAROQUAUX = Citation(
    short="Varoquaux et al. 2010",
    full="Varoquaux G, Baronnet F, Kleinschmidt A, Fillard P, Thirion B (2010). Detection "
    "of brain functional-connectivity difference in post-stroke patients using "
    "group-level covariance modeling. MICCAI.",
)


class TuneShare(Options):
    """Values from 0 to 1 to choose from on inner folds."""

    tune: list[Share] = Field(min_length=1, max_length=100)


class Tangent(OnCovariances):
    """The matrix logarithm of a sample's graph, relative to the training graphs' mean."""

    method: Literal["tangent"] = "tangent"
    shrinkage: Share | Literal["auto"] | TuneShare = "auto"
    """The weight of the identity in each matrix; `auto` tries 0.1 and 0.5."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        return pack(self.covariance(sample, builder), diagonal=True)

    def row_identity(self, builder: GraphBuilder) -> object:
        return "matrix", builder  # the same for every shrinkage

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(_TangentSpace(shrinkage),) for shrinkage in self._shrinkages_to_try()]

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        shrinkages = [f"{shrinkage:g}" for shrinkage in sorted(self._shrinkages_to_try())]
        shrinkage = Setting(SHRUNK, shrinkages[0])
        if len(shrinkages) > 1:
            wording = "shrunk towards the identity with a weight tuned among {}"
            shrinkage = Setting(wording, list_in_words(shrinkages))
        return phrase(
            "the tangent space",
            "the coordinates of each connectivity matrix in the tangent space at the training "
            f"samples' geometric mean {cite(_VAROQUAUX)}, with each matrix first",
            shrinkage,
        )

    def _shrinkages_to_try(self) -> list[float]:
        if self.shrinkage == "auto":
            return _AUTO_SHRINKAGES
        if isinstance(self.shrinkage, TuneShare):
            return self.shrinkage.tune
        return [self.shrinkage]


@dataclass(frozen=True, eq=False)
class _TangentSpace(Step):
    """Turns the triangles of matrices into tangent vectors of the same length.

    Its state is the `reference`, (n_nodes, n_nodes), and the `shrinkage`.
    """

    name = "tangent"
    shrinkage: float

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        return self._state_and_vectors(rows)[0]

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        matrices = shrink_each(unpack(rows, diagonal=True), float(state["shrinkage"]))
        with advising(RAISE_SHRINKAGE):
            return tangent_vectors_at(state["reference"], matrices)

    def fit_transform(
        self, rows: Array, table: SampleTable, train: Rows, target: Array | None
    ) -> tuple[Arrays, Array]:
        """Return the same as `Step`'s, taking the training rows' vectors from the fit."""
        state, training_vectors = self._state_and_vectors(rows[train])
        vectors = np.empty(rows.shape)
        vectors[train] = training_vectors
        others = np.delete(np.arange(len(rows)), train)
        vectors[others] = self.transform(state, rows[others], rows_of_table(table, others))
        return state, vectors

    def choice(self) -> dict[str, float]:
        return {"shrinkage": self.shrinkage}

    def _state_and_vectors(self, rows: Array) -> tuple[Arrays, Array]:
        """Return the state learnt from the training `rows`, and their tangent vectors."""
        matrices = shrink_each(unpack(rows, diagonal=True), self.shrinkage)
        with advising(RAISE_SHRINKAGE):
            mean, vectors = fit_tangent_space(matrices)
        return {"reference": mean, "shrinkage": np.array(self.shrinkage)}, vectors
