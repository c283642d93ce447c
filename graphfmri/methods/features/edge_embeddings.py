"""`direct`, `spectral` and `dissimilarity` as scikit-learn transformers."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from graphfmri.arrays import Array
from graphfmri.numerics.graphs.distances import graph_distances
from graphfmri.numerics.graphs.edges import as_edges, check_stack, pack
from graphfmri.numerics.graphs.prototypes import choose_prototypes
from graphfmri.numerics.solvers.principal_components import principal_axes


class DirectEmbedding(TransformerMixin, BaseEstimator):
    """Graphs (n_samples, n_regions, n_regions) as their n_regions (n_regions − 1) / 2 weights.

    Examples
    --------
    >>> import numpy as np
    >>> DirectEmbedding().fit_transform(np.ones((2, 90, 90))).shape
    (2, 4005)
    """

    def fit(self, X: Array, y: object = None) -> Self:
        """Check the shape of X. There is nothing to learn."""
        check_stack(X)
        return self

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_edges) each graph's upper triangle, row by row."""
        return pack(check_stack(X))

    def fit_transform(self, X: Array, y: object = None) -> Array:
        """Return what `transform` does. Checking X is half of the work, so it is done once."""
        return self.transform(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.requires_fit = False
        return tags


class SpectralEmbedding(TransformerMixin, BaseEstimator):
    """Graphs on the leading eigenvectors of the covariance of the training graphs' weights.

    X is (n_samples, n_regions, n_regions), or rows of edge weights.

    Parameters
    ----------
    components : int
        The number of eigenvectors, or fewer if the training graphs span fewer dimensions.

    Attributes
    ----------
    mean_ : (n_edges,)
    axes_ : (n_edges, n_components)
    """

    def __init__(self, components: int = 20) -> None:
        self.components = components

    def fit(self, X: Array, y: object = None) -> Self:
        """Find the mean and the principal axes of the graphs' weights."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Array, y: object = None) -> Array:
        """Fit, and return what `transform` would for the same graphs."""
        edges = validate_data(self, as_edges(X), dtype=np.float64)
        self.mean_ = edges.mean(axis=0)
        centred = edges - self.mean_
        self.axes_ = principal_axes(centred, self.components)
        return centred @ self.axes_

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_components) each graph's scores on the axes."""
        check_is_fitted(self)
        edges = validate_data(self, as_edges(X), reset=False)
        return (edges - self.mean_) @ self.axes_


class DissimilarityEmbedding(TransformerMixin, BaseEstimator):
    """Graphs as their distances to training graphs, (n_samples, n_prototypes).

    X is (n_samples, n_regions, n_regions), or rows of edge weights.

    Parameters
    ----------
    distance : "l1", "edit" or "precomputed"
        "l1" sums the absolute differences of the weights, and "edit" counts the edges that differ
        at all. With "precomputed", X holds distances to the training graphs.
    missing_cost : float
        What "l1" charges for an edge whose weight is 0 in only one of the two graphs.
    prototypes : int or None
        How many training graphs to keep; None keeps all.
    selection : "k_centres" or "random"
        "k_centres" starts with the most central graph, and keeps adding the one that is farthest
        from those chosen.
    random_state : int, RandomState or None
        For the "random" selection.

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
        """Choose the prototypes among the graphs of X."""
        X = validate_data(self, as_edges(X))
        self.indices_ = choose_prototypes(
            len(X),
            self.prototypes,
            selection=self.selection,
            distances=lambda: X if self.distance == "precomputed" else self._distances(X, X),
            random=check_random_state(self.random_state),
        )
        self.prototypes_ = X[self.indices_]
        return self

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_prototypes) each graph's distance to each prototype."""
        check_is_fitted(self)
        X = validate_data(self, as_edges(X), reset=False)
        if self.distance == "precomputed":
            return X[:, self.indices_]
        return self._distances(X, self.prototypes_)

    def _distances(self, edges: Array, others: Array) -> Array:
        return graph_distances(
            edges, others, distance=self.distance, missing_cost=self.missing_cost
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.distance == "precomputed"
        return tags
