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
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import FixedStep, Steps
from graphfmri.options import Cite, Phrase, phrase

_TOO_MANY_DEMEANED = 0.25  # as a share of the samples; a few may have means near 0 by chance


class OnActivity(FeatureMethod):
    """Methods whose rows are (n_nodes,) a map, or a series' mean activity."""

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

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase("regional activity", "the activity in each region")


class EachVoxel(OnActivity):
    """A sample's activity in every voxel that the parcellation covers."""

    nodes = Voxels
    method: Literal["voxels"] = "voxels"

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", [self.method])

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase("voxel activity", "the activity in each voxel or vertex of the analysed area")


class GlobalMean(OnActivity):
    """A sample's mean over regions: a one-number baseline."""

    method: Literal["global_mean"] = "global_mean"

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(Fill(), _MeanOverNodes())]

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase("the global mean", "the mean activity over all regions")


class _MeanOverNodes(FixedStep):
    """Turns rows (n_rows, n_nodes) into their means, (n_rows, 1)."""

    name = "global_mean"

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows.mean(axis=1, keepdims=True)

    def width(self, n_rows: int, n_features: int) -> int:
        return 1


def require_means(method: FeatureMethod, study: Study) -> None:
    """Refuse features of mean activity if a quarter or more of the series have been demeaned.

    All that could be decoded from those is what cropping or censoring leaves over. With events,
    activity is measured against the rest of the run, and needs no mean.
    """
    if study.dataset.events:
        return
    n_samples = len(study.samples)
    n_demeaned = sum(sample.demeaned for sample in study.samples)
    if n_demeaned >= _TOO_MANY_DEMEANED * n_samples:
        raise InputError(
            f"features '{method.method}' need each sample's mean activity, but {n_demeaned} of "
            f"{n_samples} series have had their means removed. Give dataset.events, or use "
            "features of the series such as logarithm or energy."
        )
