"""A graph as its distances to prototype graphs (Richiardi et al. 2010)."""

from typing import Self

import numpy as np
from numba import njit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from graphfmri.arrays import Array
from graphfmri.features.edges import as_edges


def graph_distances(
    edges: Array, others: Array, distance: str = "l1", missing_cost: float = 2.0
) -> Array:
    """Distances (n, m) between rows of edge weights, in which 0 is a missing edge.

    `l1` sums |w − w'| over edges that both graphs have, and `missing_cost` for each edge that only
    one has. `edit` is the graph edit distance: the number of edges that differ at all.
    """
    if distance not in ("l1", "edit"):
        raise ValueError(f"distance must be 'l1' or 'edit', not {distance!r}")
    edges, others = (np.ascontiguousarray(rows, dtype=float) for rows in (edges, others))
    return _distances(edges, others, distance == "edit", float(missing_cost))


@njit(cache=True, fastmath={"reassoc"})
def _distances(edges: Array, others: Array, edit: bool, missing_cost: float) -> Array:
    distances = np.empty((len(edges), len(others)))
    for row in range(len(edges)):
        for column in range(len(others)):
            first, second = edges[row], others[column]
            total = 0.0
            if edit:
                for edge in range(len(first)):
                    total += first[edge] != second[edge]
            else:
                for edge in range(len(first)):
                    a, b = first[edge], second[edge]
                    total += missing_cost if (a == 0) != (b == 0) else abs(a - b)
            distances[row, column] = total
    return distances


def k_centres(distances: Array, k: int) -> Array:
    """Start at the most central graph, then keep adding the one farthest from those chosen."""
    chosen = [int(distances.sum(axis=1).argmin())]
    gaps = distances[chosen[0]].astype(float)
    while len(chosen) < k:
        gaps[chosen] = -np.inf
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, distances[chosen[-1]])
    return np.array(chosen)


class DissimilarityEmbedding(TransformerMixin, BaseEstimator):
    """Graphs as their distances to training graphs, (n_samples, n_prototypes).

    X is (n_samples, n_regions, n_regions), or rows of edge weights.

    Parameters
    ----------
    distance : "l1", "edit" or "precomputed"
        See `graph_distances`. With "precomputed", X holds distances to the training graphs.
    missing_cost : float
    prototypes : int or None
        How many training graphs to keep; None keeps all.
    selection : "k_centres" or "random"
    random_state : int, RandomState or None

    Attributes
    ----------
    indices_ : (n_prototypes,) the prototypes' rows in the training data
    prototypes_ : (n_prototypes, n_edges)
    """

    def __init__(
        self,
        distance: str = "l1",
        missing_cost: float = 2.0,
        prototypes: int | None = None,
        selection: str = "k_centres",
        random_state: int | None = None,
    ) -> None:
        self.distance = distance
        self.missing_cost = missing_cost
        self.prototypes = prototypes
        self.selection = selection
        self.random_state = random_state

    def fit(self, X: Array, y: object = None) -> Self:
        X = validate_data(self, as_edges(X))
        if self.selection not in ("k_centres", "random"):
            raise ValueError(f"selection must be 'k_centres' or 'random', not {self.selection!r}")
        if self.prototypes is None or self.prototypes >= len(X):
            self.indices_ = np.arange(len(X))
        elif self.selection == "random":
            random = check_random_state(self.random_state)
            self.indices_ = random.choice(len(X), self.prototypes, replace=False)
        else:
            distances = X if self.distance == "precomputed" else self._distances(X, X)
            self.indices_ = k_centres(distances, self.prototypes)
        self.prototypes_ = X[self.indices_]
        return self

    def transform(self, X: Array) -> Array:
        check_is_fitted(self)
        X = validate_data(self, as_edges(X), reset=False)
        if self.distance == "precomputed":
            return X[:, self.indices_]
        return self._distances(X, self.prototypes_)

    def _distances(self, edges: Array, others: Array) -> Array:
        return graph_distances(edges, others, self.distance, self.missing_cost)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.distance == "precomputed"
        return tags
