"""The structural decoupling index: how far each region's series departs from the graph.

What a stored row holds depends on whether the cutoff between smooth and rough modes is known:

| `cutoff` | Graph       | Row                                                   |
|----------|-------------|-------------------------------------------------------|
| A number | Either      | The index itself                                      |
| `auto`   | One for all | The triangle of the sample's correlations             |
| `auto`   | Its own     | That triangle, and then its modes, (n_nodes, n_nodes) |

An `auto` cutoff is learnt from several samples, so a step finds it, and the index, in each fold.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.errors import InputError
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.spectrum import PRETI, SeriesOnModes, shared_modes
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.numerics.graphs.edges import count_edges, pack, unpack
from graphfmri.numerics.graphs.modes import (
    decoupling_index,
    energies,
    halving_cutoff,
    with_empty_modes,
)
from graphfmri.options import Cite, Count, Phrase, Setting, phrase


class Decoupling(SeriesOnModes):
    """For each region, log2 of its series' norm on the graph's rough modes over that on the smooth
    ones."""

    method: Literal["decoupling"] = "decoupling"
    cutoff: Count | Literal["auto"] = "auto"
    """The number of smooth modes. `auto` takes those that hold half the training energy."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        correlations = self.correlations(sample)
        if self.cutoff != "auto":
            modes = self.modes_for(sample, builder)
            self._require_rough_modes(n_modes=modes.shape[1])
            return decoupling_index(correlations, modes[:, : self.cutoff])
        triangle = pack(correlations, diagonal=True)
        if builder.group is not None:
            return triangle
        modes = with_empty_modes(self.modes_for(sample, builder))
        return np.concatenate([triangle, modes.ravel()])

    def row_identity(self, builder: GraphBuilder) -> object:
        if self.cutoff == "auto" and builder.group is not None:
            return "correlations"  # the same for every group graph, and for its shuffles
        return self, builder

    def row_size(self, builder: GraphBuilder) -> int:
        if self.cutoff != "auto":
            return builder.n_nodes
        triangle_size = count_edges(builder.n_nodes, diagonal=True)
        if builder.group is not None:
            return triangle_size
        return triangle_size + builder.n_nodes**2

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method])

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        if self.cutoff == "auto":
            return [(_AtHalfTheEnergy(self, builder),)]
        return super().embeddings(builder)

    def require_suitable_graph(self, builder: GraphBuilder) -> None:
        self._require_rough_modes(n_modes=builder.n_connected)

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        smooth = f"the first {self.cutoff}"
        if self.cutoff == "auto":
            smooth = "those that held half of the training samples' energy"
        return phrase(
            "the decoupling index",
            f"each region's decoupling index {cite(PRETI)}, that is, the log2 ratio of its "
            "z-scored series' norms on the rough and on the smooth eigenvectors of",
            self.laplacian_in_words,
            ", the smooth ones being",
            Setting("{}", smooth),
        )

    def cutoff_for(self, energy: Array) -> int:
        """Return the number of smooth modes, given (n_modes,) the mean energy in each."""
        return halving_cutoff(energy) if self.cutoff == "auto" else self.cutoff

    def _require_rough_modes(self, n_modes: int) -> None:
        if self.cutoff != "auto" and self.cutoff >= n_modes:
            raise InputError(
                f"features.cutoff is {self.cutoff}, which leaves none of the graph's {n_modes} "
                "modes above it. Lower it."
            )


@dataclass(frozen=True, eq=False)
class _AtHalfTheEnergy(Step):
    """Gives (n_rows, n_nodes) the index at the cutoff that halves the training rows' mean energy.

    With a group graph, its state is the smooth `modes`, (n_nodes, cutoff). Where each row brings
    its own modes, it is the `cutoff` and `n_nodes`.
    """

    name = "decoupling"
    method: Decoupling
    builder: GraphBuilder

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        if self.builder.group is None:
            return self._fit_on_sample_graphs(rows)
        modes = shared_modes(self.method, self.builder)
        # Energy is linear in the correlations, so that of their mean is the mean energy.
        mean_correlations = unpack(rows.mean(axis=0), diagonal=True)
        cutoff = halving_cutoff(energies(mean_correlations, modes))
        return {"modes": np.ascontiguousarray(modes[:, :cutoff])}

    def _fit_on_sample_graphs(self, rows: Array) -> Arrays:
        n_nodes = self.builder.n_nodes
        energy_of_rows = []
        for row in rows:
            correlations, modes = _correlations_and_modes(row, n_nodes)
            energy_of_rows.append(energies(correlations, modes))
        cutoff = halving_cutoff(np.mean(energy_of_rows, axis=0))
        return {"cutoff": np.array(cutoff), "n_nodes": np.array(n_nodes)}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        indices = []
        for row in rows:
            if "modes" in state:
                correlations = unpack(row, diagonal=True)
                smooth_modes = state["modes"]
            else:
                correlations, modes = _correlations_and_modes(row, int(state["n_nodes"]))
                smooth_modes = modes[:, : int(state["cutoff"])]
            indices.append(decoupling_index(correlations, smooth_modes))
        return np.array(indices)

    def width(self, n_rows: int, n_features: int) -> int:
        return self.builder.n_nodes

    def memory(self, n_rows: int, n_features: int) -> int:
        """Return the bytes of the rows and a copy. Only one at a time is unpacked."""
        return 8 * 2 * n_rows * n_features


def _correlations_and_modes(row: Array, n_nodes: int) -> tuple[Array, Array]:
    """Return the two (n_nodes, n_nodes) matrices in the row of a sample with a graph of its own."""
    triangle_size = count_edges(n_nodes, diagonal=True)
    correlations = unpack(row[:triangle_size], diagonal=True)
    modes = row[triangle_size:].reshape(n_nodes, n_nodes)
    return correlations, modes
