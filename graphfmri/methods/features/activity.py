"""A sample's activity as it is: in each voxel, in each region, or over all regions."""

from typing import ClassVar, Literal

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.domain import Voxels
from graphfmri.data.study.stored import Signals
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.methods.features.feature_method import (
    ACTIVITY,
    FeatureLayout,
    FeatureMethod,
    GraphUse,
)
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import FixedStep, Steps


class OnActivity(FeatureMethod):
    """Methods whose rows are a map, or a series' mean."""

    reads = "signal"
    graph_use: ClassVar[GraphUse] = "none"

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        assert sample.signal is not None
        return sample.signal

    def row_identity(self, builder: GraphBuilder) -> object:
        return ACTIVITY

    def row_size(self, builder: GraphBuilder) -> int:
        return builder.n_nodes


class Regions(OnActivity):
    """A sample's activity in each region."""

    method: Literal["regions"] = "regions"

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method])


class EachVoxel(OnActivity):
    """A sample's activity in every voxel that the parcellation covers."""

    nodes = Voxels
    method: Literal["voxels"] = "voxels"

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method])


class GlobalMean(OnActivity):
    """A sample's mean over regions: a one-number baseline."""

    method: Literal["global_mean"] = "global_mean"

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(Fill(), _MeanOverNodes())]


class _MeanOverNodes(FixedStep):
    name = "global_mean"

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows.mean(axis=1, keepdims=True)

    def width(self, n_rows: int, n_features: int) -> int:
        return 1


def require_means(method: FeatureMethod, study: Study) -> None:
    """Of a series without a mean, what cropping or censoring leaves over would be decoded."""
    demeaned = [sample.demeaned for sample in study.samples]
    if not study.dataset.events and 4 * sum(demeaned) >= len(demeaned):
        raise InputError(
            f"features '{method.method}' need each sample's mean activity, but {sum(demeaned)} of "
            f"{len(demeaned)} series have had their means removed. Give dataset.events, or use "
            "features of the series such as logarithm or energy."
        )
