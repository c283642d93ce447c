"""The matrix logarithm of a sample's graph."""

from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.errors import advising
from graphfmri.methods.features.feature_method import Columns, FeatureMethod
from graphfmri.methods.graph.graph_builder import Graphs
from graphfmri.numerics.graphs.geometry import shrunk_logarithm
from graphfmri.options import Share

RAISE_SHRINKAGE = "Raise features.shrinkage."


class OnCovariances(FeatureMethod):
    needs_covariance = True
    scaled_by_default = False

    def columns(self, graphs: Graphs) -> Columns:
        return Columns("edges", ["edges"], diagonal=True)

    def covariance(self, sample: Signals, graphs: Graphs) -> Array:
        matrix = graphs.matrix(sample)
        # Correlation matrices are often saved with their diagonal blanked.
        return matrix if matrix.diagonal().any() else matrix + np.eye(len(matrix))


class Logarithm(OnCovariances):
    """The matrix logarithm of a sample's shrunk graph: a tangent space with no reference to fit."""

    method: Literal["logarithm"] = "logarithm"
    shrinkage: Share = 0.5
    """The weight of the identity in each matrix."""

    def row(self, sample: Signals, graphs: Graphs) -> Array:
        matrix = self.covariance(sample, graphs)
        with advising(RAISE_SHRINKAGE):
            return shrunk_logarithm(matrix, self.shrinkage)
