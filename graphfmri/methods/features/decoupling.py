"""The structural decoupling index."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.errors import InputError
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.spectrum import SeriesOnModes, shared_modes
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.numerics.graphs.edges import pack, unpack
from graphfmri.numerics.graphs.modes import (
    decoupling_index,
    energies,
    halving_cutoff,
    with_empty_modes,
)
from graphfmri.options import Count


class Decoupling(SeriesOnModes):
    """For each region, log2 of its series' norm on the graph's rough modes over that on the smooth
    ones."""

    method: Literal["decoupling"] = "decoupling"
    cutoff: Count | Literal["auto"] = "auto"
    """The number of smooth modes. `auto` takes those that hold half the training energy."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        """Until the cutoff is known: the triangle of its moments, and any modes of its own."""
        moments = self.moments(sample)
        if self.cutoff != "auto":
            modes = self.modes_for(sample, builder)
            self.require_fit(builder, modes.shape[1])
            return decoupling_index(moments, modes[:, : self.cutoff])
        if builder.group is not None:
            return pack(moments, diagonal=True)
        modes = with_empty_modes(self.modes_for(sample, builder))
        return np.concatenate([pack(moments, diagonal=True), modes.ravel()])

    def row_identity(self, builder: GraphBuilder) -> object:
        return "moments" if self.cutoff == "auto" and builder.group is not None else (self, builder)

    def row_size(self, builder: GraphBuilder) -> int:
        if self.cutoff != "auto":
            return builder.n_nodes
        return math.comb(builder.n_nodes + 1, 2) + (
            builder.n_nodes**2 if builder.group is None else 0
        )

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method])

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(_AtHalfTheEnergy(self, builder),)] if self.cutoff == "auto" else [()]

    def require_fit(self, builder: GraphBuilder, n_modes: int | None = None) -> None:
        n_modes = n_modes or builder.n_connected
        if self.cutoff != "auto" and self.cutoff >= n_modes:
            raise InputError(
                f"features.cutoff is {self.cutoff}, which leaves none of the graph's {n_modes} "
                "modes above it. Lower it."
            )

    def cutoff_for(self, energy: Array) -> int:
        return halving_cutoff(energy) if self.cutoff == "auto" else self.cutoff


@dataclass(frozen=True, eq=False)
class _AtHalfTheEnergy(Step):
    name = "decoupling"
    method: Decoupling
    builder: GraphBuilder

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        n_nodes = self.builder.n_nodes
        if self.builder.group is None:
            energy = np.mean([energies(*_parts(row, n_nodes)) for row in rows], axis=0)
            return {"cutoff": np.array(halving_cutoff(energy)), "n_nodes": np.array(n_nodes)}
        modes = shared_modes(self.method, self.builder)
        cutoff = halving_cutoff(energies(unpack(rows.mean(axis=0), diagonal=True), modes))
        return {"modes": np.ascontiguousarray(modes[:, :cutoff])}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        if "modes" in state:
            return np.array([decoupling_index(unpack(row, True), state["modes"]) for row in rows])
        parts, cutoff = (_parts(row, int(state["n_nodes"])) for row in rows), int(state["cutoff"])
        return np.array([decoupling_index(moments, modes[:, :cutoff]) for moments, modes in parts])

    def width(self, n_rows: int, n_features: int) -> int:
        return self.builder.n_nodes

    def memory(self, n_rows: int, n_features: int) -> int:
        return 8 * 2 * n_rows * n_features


def _parts(row: Array, n_nodes: int) -> tuple[Array, Array]:
    return unpack(row[: -(n_nodes**2)], True), row[-(n_nodes**2) :].reshape(n_nodes, n_nodes)
