"""The `tangent` features as a scikit-learn transformer."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphfmri.arrays import Array
from graphfmri.numerics.graphs.edges import check_stack, unpack
from graphfmri.numerics.graphs.geometric_mean import fit_tangent_space
from graphfmri.numerics.graphs.geometry import shrink_each, tangent_vectors_at


class TangentEmbedding(TransformerMixin, BaseEstimator):
    """log(R^(−1/2) C R^(−1/2)) as a vector, where R is the training matrices' geometric mean.

    X holds covariances or correlations, (n_samples, n_regions, n_regions), or their upper
    triangles with the diagonal. The result is (n_samples, n_regions (n_regions + 1) / 2).

    Parameters
    ----------
    shrinkage : float
        The weight, from 0 to 1, of the identity in each matrix.

    Attributes
    ----------
    reference_ : (n_regions, n_regions), the geometric mean R of the shrunk training matrices
    """

    def __init__(self, shrinkage: float = 0.1) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Array, y: object = None) -> Self:
        """Find the geometric mean of the shrunk matrices."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Array, y: object = None) -> Array:
        """Fit, and return what `transform` would to a relative 1e-4, without its cost."""
        self.reference_, vectors = fit_tangent_space(self._shrunk(X))
        return vectors

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_regions (n_regions + 1) / 2) each matrix's tangent vector."""
        check_is_fitted(self)
        matrices = self._shrunk(X)
        if matrices.shape[1:] != self.reference_.shape:
            raise ValueError(f"X has {matrices.shape[1]} regions, not {len(self.reference_)}")
        return tangent_vectors_at(self.reference_, matrices)

    def _shrunk(self, X: Array) -> Array:
        """Return (n_samples, n_regions, n_regions) shrunk copies of the matrices or triangles."""
        X = np.asarray(X)
        matrices = check_stack(unpack(X, diagonal=True) if X.ndim == 2 else X.copy())
        return shrink_each(matrices, self.shrinkage)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
