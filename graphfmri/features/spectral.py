"""The eigenspace of a set of graphs (Luo, Wilson and Hancock 2002)."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from graphfmri.arrays import Array
from graphfmri.features.edges import as_edges
from graphfmri.linalg import principal_axes


class SpectralEmbedding(TransformerMixin, BaseEstimator):
    """Graphs on the leading eigenvectors of the covariance of the training graphs' weights.

    X is (n_samples, n_regions, n_regions), or rows of edge weights.

    Parameters
    ----------
    components : int
        Fewer are returned if the training graphs span fewer dimensions.

    Attributes
    ----------
    mean_ : (n_edges,)
    axes_ : (n_edges, n_components)
    """

    def __init__(self, components: int = 20) -> None:
        self.components = components

    def fit(self, X: Array, y: object = None) -> Self:
        X = validate_data(self, as_edges(X), dtype=np.float64)
        self.mean_ = X.mean(axis=0)
        self.axes_ = principal_axes(X - self.mean_, self.components)
        return self

    def transform(self, X: Array) -> Array:
        check_is_fitted(self)
        return (validate_data(self, as_edges(X), reset=False) - self.mean_) @ self.axes_
