"""Connectivity matrices in the tangent space at their mean.

The mean is learnt from the training samples, so a stored row is just the matrix's upper triangle.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.errors import advising
from graphfmri.methods.features.logarithm import RAISE_SHRINKAGE, OnCovariances
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.numerics.graphs.connectivity import shrink
from graphfmri.numerics.graphs.edges import check_stack, pack, unpack
from graphfmri.numerics.graphs.geometry import (
    geometric_mean,
    matrix_function,
    matrix_logarithm,
    tangent_vector,
)
from graphfmri.options import Citation, Options, Share

_AUTO_SHRINKAGES = [0.5, 0.1]


class TuneShare(Options):
    """Values from 0 to 1 to choose from on inner folds."""

    tune: list[Share] = Field(min_length=1, max_length=100)


class Tangent(OnCovariances):
    """The matrix logarithm of a sample's graph, relative to the training graphs' mean."""

    citations = (
        Citation(
            short="Varoquaux et al. 2010",
            full="Varoquaux G, Baronnet F, Kleinschmidt A, Fillard P, Thirion B (2010). Detection "
            "of brain functional-connectivity difference in post-stroke patients using "
            "group-level covariance modeling. MICCAI.",
        ),
    )
    method: Literal["tangent"] = "tangent"
    shrinkage: Share | Literal["auto"] | TuneShare = "auto"
    """The weight of the identity in each matrix; `auto` tries 0.1 and 0.5."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        return pack(self.covariance(sample, builder), diagonal=True)

    def row_identity(self, builder: GraphBuilder) -> object:
        return "matrix", builder  # the same for every shrinkage

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(_TangentSpace(shrinkage),) for shrinkage in self._shrinkages_to_try()]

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
        with advising(RAISE_SHRINKAGE):
            reference = TangentEmbedding(self.shrinkage).fit(rows).reference_
        return {"reference": reference, "shrinkage": np.array(self.shrinkage)}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        embedding = TangentEmbedding(float(state["shrinkage"]))
        embedding.reference_ = state["reference"]
        with advising(RAISE_SHRINKAGE):
            return embedding.transform(rows)

    def choice(self) -> dict[str, float]:
        return {"shrinkage": self.shrinkage}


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
        self.reference_ = geometric_mean(self._shrunk(X))
        return self

    def transform(self, X: Array) -> Array:
        """Return (n_samples, n_regions (n_regions + 1) / 2) each matrix's tangent vector."""
        check_is_fitted(self)
        matrices = self._shrunk(X)
        if matrices.shape[1:] != self.reference_.shape:
            raise ValueError(f"X has {matrices.shape[1]} regions, not {len(self.reference_)}")
        whitener = matrix_function(self.reference_, lambda eigenvalues: eigenvalues**-0.5)
        return np.array(
            [tangent_vector(matrix_logarithm(whitener @ matrix @ whitener)) for matrix in matrices]
        )

    def _shrunk(self, X: Array) -> Array:
        """Return (n_samples, n_regions, n_regions) shrunk copies of the matrices or triangles."""
        X = np.asarray(X)
        matrices = check_stack(unpack(X, diagonal=True) if X.ndim == 2 else X.copy())
        for matrix in matrices:  # in place, since the stack can be most of a fold's memory
            matrix[:] = shrink(matrix, self.shrinkage)
        return matrices

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
