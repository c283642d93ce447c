"""A graph as its distances to prototype graphs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.features.direct import RICHIARDI, OnEdges
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.step import ROW, Step, Steps, WorkAheadOfFolds
from graphfmri.numerics.graphs.prototypes import choose_prototypes
from graphfmri.options import Cite, Count, Phrase, Setting, phrase
from graphfmri.runtime.rows import StoredRows


class Dissimilarity(OnEdges):
    """The distances from a sample's graph to training graphs."""

    method: Literal["dissimilarity"] = "dissimilarity"
    distance: Literal["l1", "edit"] = "l1"
    """Summed differences of weights, or the graph edit distance."""
    missing_cost: NonNegativeFloat = 2.0
    """What `l1` charges for an edge that only one graph has; 2 suits correlations."""
    prototypes: Count | None = None
    """How many training graphs to measure against; otherwise all."""
    selection: Literal["k_centres", "random"] = "k_centres"
    """How they are chosen."""

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(_Distances(self, builder.seed),)]

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        distance = "L1 distance" if self.distance == "l1" else "edit distance"
        prototypes = "every training graph"
        if self.prototypes:
            how = "at random" if self.selection == "random" else "by k-centres clustering"
            prototypes = f"{self.prototypes} training graphs chosen {how}"
        cost = Setting(", at a cost of {} for an edge that only one graph had", self.missing_cost)
        return phrase(
            "graph dissimilarities",
            f"a dissimilarity embedding {cite(RICHIARDI)}, that is, each graph's",
            Setting("{}", distance),
            Setting("to {}", prototypes),
            cost if self.distance == "l1" else None,
        )


@dataclass(frozen=True, eq=False)
class _Distances(Step):
    """Turns rows of edges into (n_rows, n_prototypes) their distances to some training rows.

    Its state is those `prototypes`, (n_prototypes, n_edges), and the two options of the distance.
    """

    name = "dissimilarity"
    holds_rows = True
    refit_in_inner_folds = True  # a prototype lies at 0 from itself, as no new row does
    options: Dissimilarity
    seed: int

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        chosen = self.prototypes_among(len(rows), lambda: self._distances(rows, rows))
        return {
            "prototypes": rows[chosen],
            "distance": np.array(self.options.distance),
            "missing_cost": np.array(self.options.missing_cost),
        }

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        from graphfmri.numerics.graphs.distances import graph_distances

        return graph_distances(
            rows,
            state["prototypes"],
            distance=str(state["distance"]),
            missing_cost=float(state["missing_cost"]),
        )

    def width(self, n_rows: int, n_features: int) -> int:
        return min(n_rows, self.options.prototypes or n_rows)

    def memory(self, n_rows: int, n_features: int) -> int:
        """Return the bytes of three matrices of distances, which are all that a fold reads."""
        return 8 * 3 * n_rows**2

    def ahead_of_folds(self, rows: StoredRows) -> WorkAheadOfFolds:
        """Store all distances once, since each depends on its two samples alone."""
        return WorkAheadOfFolds(
            partial(self._distances_to_all, rows), remainder=(_PickPrototypes(self),)
        )

    def stored_features(self, n_rows: int, n_features: int) -> int:
        return n_rows

    def prototypes_among(self, n_rows: int, distances: Callable[[], Array]) -> Array:
        """Return the prototypes' positions among training rows, which have these `distances`."""
        return choose_prototypes(
            n_rows,
            self.options.prototypes,
            selection=self.options.selection,
            distances=distances,
            random=np.random.RandomState(self.seed),
        )

    def _distances(self, rows: Array, others: Array) -> Array:
        from graphfmri.numerics.graphs.distances import graph_distances

        return graph_distances(
            rows, others, distance=self.options.distance, missing_cost=self.options.missing_cost
        )

    def _distances_to_all(self, rows: StoredRows, index: int) -> Array:
        """Return (n_rows_in_chunk, n_rows) the distances from one chunk's rows to all rows."""
        # Copies, since Numba would compile the loop once more for read-only memory maps.
        chunk = np.array(rows.chunk(index))
        return np.hstack([self._distances(chunk, np.array(other)) for other in rows.chunks()])


@dataclass(frozen=True, eq=False)
class _PickPrototypes(Step):
    """Keeps, of the distances to all samples, those to prototypes among the training rows.

    It stands in for `_Distances` within folds, and is never saved in a model.
    """

    refit_in_inner_folds = True
    distances: _Distances

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        training_samples = table[ROW]
        chosen = self.distances.prototypes_among(len(rows), lambda: rows[:, training_samples])
        return {"prototype_samples": training_samples[chosen]}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows[:, state["prototype_samples"]]
