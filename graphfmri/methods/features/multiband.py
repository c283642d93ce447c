"""The matrix logarithm of a sample's graph in every temporal subband."""

from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.errors import advising
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.logarithm import RAISE_SHRINKAGE, SHRUNK, OnCovariances
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.reductions import Weigh, smooth_profiles
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.methods.steps.step import Steps
from graphfmri.numerics.graphs.geometry import shrunk_logarithm
from graphfmri.options import Cite, Level, Phrase, Setting, Share, phrase


class Multiband(OnCovariances):
    """`logarithm` in every subband and the smooth remainder, with weights learnt in the fold."""

    reads = "series"
    method: Literal["multiband"] = "multiband"
    levels: Level = 4
    """The number of subbands."""
    shrinkage: Share = 0.5
    """The weight of the identity in each matrix."""
    weights: Literal["auto", "equal"] = "auto"
    """Learn the bands' weights on inner folds, or keep them equal."""

    @property
    def n_subbands(self) -> int:
        return self.levels

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        logarithms = []
        for band in builder.bands(sample, self.levels):
            matrix = builder.options.measure(band)
            with advising(RAISE_SHRINKAGE):
                logarithms.append(shrunk_logarithm(matrix, self.shrinkage, n_volumes=len(band)))
        return np.concatenate(logarithms)

    def row_identity(self, builder: GraphBuilder) -> object:
        return self.model_dump(exclude={"weights"}), builder  # they apply only in the fold

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("edges", builder.band_names(self.levels), diagonal=True)

    def steps(self, builder: GraphBuilder, corrections: Steps, scale: bool) -> list[Steps]:
        """Return an alternative for each profile of weights over the bands."""
        bands = builder.band_names(self.levels)
        profiles = smooth_profiles(len(bands)) if self.weights == "auto" else [np.ones(len(bands))]
        return [
            (*corrections, Standardise(scale), Weigh(bands, profile, equalize=True))
            for profile in profiles
        ]

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "multiband logarithms",
            "the distinct entries of the matrix logarithms of the connectivity",
            Setting("in each of {} temporal subbands", self.levels),
            "and in the smooth remainder, each matrix first",
            Setting(SHRUNK, self.shrinkage),
            ", and the bands brought to equal variance and",
            Setting("given {} weights", "tuned" if self.weights == "auto" else "equal"),
        )
