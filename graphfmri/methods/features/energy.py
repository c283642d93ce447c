"""Both papers joined: energy by temporal subband, graph scale and region."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.sgwt import OnWavelets
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.numerics.graphs.edges import pack, unpack
from graphfmri.numerics.graphs.wavelets import band_covariances, log_energy, wavelet_operators
from graphfmri.options import Level


class Energy(OnWavelets):
    """A series' log energy in each temporal subband and graph scale at each region."""

    reads = "series"
    graph_use = "any"
    takes_training_graph = True
    method: Literal["energy"] = "energy"
    levels: Level = 4
    """The number of subbands; the smooth remainder is used as well."""

    @property
    def subbands(self) -> int:
        return self.levels

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        """For a training graph: the triangles of its connectivity and its bands' covariances."""
        covariances = band_covariances(builder.bands(sample, self.levels))
        if builder.options.data == "training":
            return pack(np.concatenate([builder.observed(sample)[None], covariances]), True).ravel()
        if builder.group is None:
            return log_energy(covariances, self.operators(builder.graph(sample)))
        return log_energy(covariances, _shared_operators(self, builder))

    def row_identity(self, builder: GraphBuilder) -> object:
        if builder.options.data == "training":
            return "band covariances", self.levels, builder
        return self, builder

    def row_size(self, builder: GraphBuilder) -> int:
        if builder.options.data == "training":
            return (self.levels + 2) * math.comb(builder.n_nodes + 1, 2)
        return super().row_size(builder)

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        bands = builder.band_names(self.levels)
        return FeatureLayout(
            "nodes", [f"{band}, {scale}" for band in bands for scale in self.scales]
        )

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return (
            [(Fill(), _OnTrainingGraph(self, builder))]
            if builder.options.data == "training"
            else [()]
        )

    def operators(self, graph: Array | None) -> Array:
        bank = self.bank_on(graph)
        return wavelet_operators(bank.vectors, bank.responses)


@lru_cache(maxsize=1)
def _shared_operators(method: Energy, builder: GraphBuilder) -> Array:
    return method.operators(builder.shared)


@dataclass(frozen=True, eq=False)
class _OnTrainingGraph(Step):
    name = "wavelet_energy"
    method: Energy
    builder: GraphBuilder

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        mean = _matrices(rows.mean(axis=0), self.builder.n_nodes)[0]
        return {"operators": self.method.operators(self.builder.finish(mean))}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        operators, n_nodes = state["operators"], state["operators"].shape[-1]
        return np.array([log_energy(_matrices(row, n_nodes)[1:], operators) for row in rows])

    def width(self, n_rows: int, n_features: int) -> int:
        return self.method.layout(self.builder).count(self.builder.n_nodes)


def _matrices(row: Array, n_nodes: int) -> Array:
    return unpack(row.reshape(-1, math.comb(n_nodes + 1, 2)), diagonal=True)
