"""A series' energy by temporal subband, graph scale and region.

It joins wavelets in time to wavelets on the graph. The energies follow from each subband's
covariances and the graph's filters, so where the graph is known, a stored row holds them already.

With `graph.data: training`, the graph is learnt in each fold. A row then holds the triangles of
`levels + 2` matrices: the sample's connectivity, which is averaged into that graph, and then the
covariances of each subband and of the remainder.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.sgwt import OnWavelets
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.numerics.graphs.edges import count_edges, pack, unpack
from graphfmri.numerics.graphs.wavelets import band_covariances, log_energy, wavelet_operators
from graphfmri.options import Cite, Level, Phrase, Setting, phrase


class Energy(OnWavelets):
    """A series' log energy in each temporal subband and graph scale at each region."""

    reads = "series"
    graph_use = "any"
    takes_training_graph = True
    method: Literal["energy"] = "energy"
    levels: Level = 4
    """The number of subbands; the smooth remainder is used as well."""

    @property
    def n_subbands(self) -> int:
        return self.levels

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        covariances = band_covariances(builder.bands(sample, self.levels))
        if _has_training_graph(builder):
            connectivity = builder.matrix_for_averaging(sample)
            matrices = np.concatenate([connectivity[None], covariances])
            return pack(matrices, diagonal=True).ravel()
        if builder.group is None:
            return log_energy(covariances, self.operators(builder.graph(sample)))
        return log_energy(covariances, _shared_operators(self, builder))

    def row_identity(self, builder: GraphBuilder) -> object:
        if _has_training_graph(builder):
            return "band covariances", self.levels, builder  # the same for every kernel
        return self, builder

    def row_size(self, builder: GraphBuilder) -> int:
        if _has_training_graph(builder):
            return (self.levels + 2) * count_edges(builder.n_nodes, diagonal=True)
        return super().row_size(builder)

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        bands = builder.band_names(self.levels)
        layers = [f"{band}, {scale}" for band in bands for scale in self.scale_names]
        return FeatureLayout("nodes", layers)

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        if _has_training_graph(builder):
            return [(Fill(), _OnTrainingGraph(self, builder))]
        return super().embeddings(builder)

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "wavelet energies",
            "each region's log energy",
            Setting("in each of {} temporal subbands", self.levels),
            "and in the smooth remainder, at each scale of",
            *self.wavelets_in_words(cite),
        )

    def operators(self, graph: Array) -> Array:
        """Return (n_filters, n_nodes, n_nodes) each of its filters on this graph, as a matrix."""
        bank = self.bank_on(graph)
        return wavelet_operators(bank.vectors, bank.responses)


def _has_training_graph(builder: GraphBuilder) -> bool:
    return builder.options.data == "training"


@lru_cache(maxsize=1)
def _shared_operators(method: Energy, builder: GraphBuilder) -> Array:
    """Return the group graph's operators, computed once for a chunk of samples."""
    return method.operators(builder.shared_graph)


@dataclass(frozen=True, eq=False)
class _OnTrainingGraph(Step):
    """Gives each row's log energies on the mean graph of the training rows.

    Its state is that graph's `operators`, (n_filters, n_nodes, n_nodes).
    """

    name = "wavelet_energy"
    method: Energy
    builder: GraphBuilder

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        mean_connectivity, _ = _unpack_row(rows.mean(axis=0), self.builder.n_nodes)
        graph = self.builder.finish(mean_connectivity)
        return {"operators": self.method.operators(graph)}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        operators = state["operators"]
        n_nodes = operators.shape[-1]
        energies = []
        for row in rows:
            _, covariances = _unpack_row(row, n_nodes)
            energies.append(log_energy(covariances, operators))
        return np.array(energies)

    def width(self, n_rows: int, n_features: int) -> int:
        return self.method.layout(self.builder).count(self.builder.n_nodes)


def _unpack_row(row: Array, n_nodes: int) -> tuple[Array, Array]:
    """Return (n_nodes, n_nodes) the connectivity, and (n_bands, n_nodes, n_nodes) covariances."""
    triangles = row.reshape(-1, count_edges(n_nodes, diagonal=True))
    matrices = unpack(triangles, diagonal=True)
    return matrices[0], matrices[1:]
