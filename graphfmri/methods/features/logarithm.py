"""The matrix logarithm of a sample's graph."""

from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.errors import advising
from graphfmri.methods.features.feature_method import FeatureLayout, FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.numerics.graphs.geometry import shrunk_logarithm
from graphfmri.options import Cite, Phrase, Setting, Share, phrase

RAISE_SHRINKAGE = "Raise features.shrinkage."
SHRUNK = "shrunk towards the identity with a weight of {}"
"""The wording of a `shrinkage`."""


class OnCovariances(FeatureMethod):
    """Methods that take the logarithm of a whole correlation or covariance matrix."""

    needs_covariance = True
    scaled_by_default = False

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("edges", ["edges"], diagonal=True)

    def covariance(self, sample: Signals, builder: GraphBuilder) -> Array:
        """Return (n_nodes, n_nodes) the sample's matrix, with ones for a diagonal of zeros."""
        matrix = builder.matrix(sample)
        # Correlation matrices are often saved with their diagonal blanked.
        return matrix if matrix.diagonal().any() else matrix + np.eye(len(matrix))


class Logarithm(OnCovariances):
    """The matrix logarithm of a sample's shrunk graph: a tangent space with no reference to fit."""

    method: Literal["logarithm"] = "logarithm"
    shrinkage: Share = 0.5
    """The weight of the identity in each matrix."""

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        matrix = self.covariance(sample, builder)
        n_volumes = None if sample.series is None else len(sample.series)
        with advising(RAISE_SHRINKAGE):
            return shrunk_logarithm(matrix, self.shrinkage, n_volumes)

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "the matrix logarithm",
            "the distinct entries of the matrix logarithm of each connectivity matrix, first",
            Setting(SHRUNK, self.shrinkage),
        )
