"""The spectral graph wavelet transform of activity, plain or with learnt weights on the scales."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import Signals
from graphfmri.methods.features.activity import OnActivity
from graphfmri.methods.features.feature_method import ACTIVITY, FeatureLayout
from graphfmri.methods.features.fourier import OnGroupGraph, OnSpectrum
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.condensing import WAVELETS
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.reductions import Weigh, smooth_profiles
from graphfmri.methods.steps.standardise import Fill, Standardise
from graphfmri.methods.steps.step import Steps
from graphfmri.numerics.graphs.kernels import FEWEST_FILTERS, filter_bank, frame_bounds
from graphfmri.numerics.graphs.wavelets import Bank, analyze
from graphfmri.options import Citation, Cite, Part, Phrase, Setting, phrase

_TIGHT_WITHIN = 1e-9  # how far rounding may take a tight frame's gain from 1
_KERNELS_IN_WORDS = {
    "warped": "warped",
    "spline": "cubic-spline",
    "meyer": "Meyer",
    "itersine": "iterated-sine",
    "mexican_hat": "Mexican-hat",
}
_SHUMAN = Citation(
    short="Shuman et al. 2015",
    full="Shuman DI, Wiesmeyr C, Holighaus N, Vandergheynst P (2015). Spectrum-adapted tight "
    "graph wavelet and vertex-frequency frames. IEEE Transactions on Signal Processing "
    "63, 4223-4235.",
)
_HAMMOND = Citation(
    short="Hammond et al. 2011",
    full="Hammond DK, Vandergheynst P, Gribonval R (2011). Wavelets on graphs via "
    "spectral graph theory. Applied and Computational Harmonic Analysis 30, 129-150.",
)
_PILAVCI = Citation(
    short="Pilavci and Farrugia 2019",
    full="Pilavci YY, Farrugia N (2019). Spectral graph wavelet transform as feature "
    "extractor for machine learning in neuroimaging. IEEE ICASSP.",
)


class OnWavelets(OnSpectrum):
    """Methods that apply a bank of filters to a graph's spectrum, one for each scale."""

    kernel: Literal["warped", "spline", "meyer", "itersine", "mexican_hat"] = "warped"
    """The filter bank."""
    filters: Annotated[int, Field(le=64)] = 6
    """The number of filters, the low-pass included."""

    @model_validator(mode="after")
    def _covers_the_spectrum(self) -> Self:
        fewest = FEWEST_FILTERS[self.kernel]
        if self.filters < fewest:
            raise ValueError(f"the {self.kernel} kernel needs `filters` of at least {fewest}")
        return self

    def wavelets_in_words(self, cite: Cite) -> list[Part]:
        """Return the parts of `spectral graph wavelets (...) on the ... Laplacian, with ...`."""
        kernel = _KERNELS_IN_WORDS[self.kernel]
        if self.kernel == "warped":
            kernel += f" {cite(_SHUMAN)}"
        return [
            f"spectral graph wavelets {cite(_HAMMOND, _PILAVCI)} on",
            self.laplacian_in_words,
            ", with",
            Setting("{} filters", self.filters),
            "(one of them low-pass) of",
            Setting("the {} kernel", kernel),
        ]

    def bank_on(self, graph: Array) -> Bank:
        """Return its filters on the spectrum of (n_nodes, n_nodes) weights."""
        eigenvalues, vectors = self.spectrum(graph)
        responses = filter_bank(self.kernel, eigenvalues, self.filters)
        return Bank(self.kernel, eigenvalues=eigenvalues, vectors=vectors, responses=responses)

    def bank(self, builder: GraphBuilder) -> Bank | None:
        return None if builder.group is None else self.bank_on(builder.shared_graph)

    @property
    def scale_names(self) -> list[str]:
        """A name for each filter; `scale 1` is the low-pass."""
        return [f"scale {number}" for number in range(1, self.filters + 1)]


class _WaveletsOfActivity(OnWavelets, OnActivity):
    """Methods whose features are the wavelet coefficients of a sample's activity."""

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", self.scale_names)


class Sgwt(_WaveletsOfActivity):
    """The spectral graph wavelet transform of a sample's activity."""

    graph_use = "any"
    method: Literal["sgwt"] = "sgwt"

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        """Return the coefficients on the sample's own graph, or the activity for a group graph.

        A step then applies the group graph, so that all kernels and shuffles share the rows.
        """
        signal = super().row(sample, builder)
        if builder.group is not None:
            return signal
        # A region without signal has no edges in this graph, so it reaches no other coefficient.
        bank = self.bank_on(builder.graph(sample))
        coefficients = analyze(np.nan_to_num(signal)[None], bank.vectors, bank.responses)[0]
        is_missing = np.tile(np.isnan(signal), self.filters)
        return np.where(is_missing, np.nan, coefficients)

    def row_identity(self, builder: GraphBuilder) -> object:
        if builder.group is not None:
            return ACTIVITY
        return self, builder

    def row_size(self, builder: GraphBuilder) -> int:
        if builder.group is not None:
            return builder.n_nodes
        return self.filters * builder.n_nodes

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        if builder.group is not None:
            return [(Fill(), _Wavelets(self, builder))]
        return super().embeddings(builder)

    def only_rotates(self, builder: GraphBuilder) -> bool:
        bank = self.bank(builder)
        if bank is None:
            return False
        return np.allclose(frame_bounds(bank.responses), 1, rtol=0, atol=_TIGHT_WITHIN)

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "graph wavelets", "the activity's coefficients in", *self.wavelets_in_words(cite)
        )


class WeightedSgwt(_WaveletsOfActivity):
    """`sgwt` with a smooth weighting of the scales learnt in the fold. The model's `scale`
    applies to the regions, so equal weights on a tight frame give `regions`."""

    graph_use = "group"
    method: Literal["weighted_sgwt"] = "weighted_sgwt"

    def embeddings(self, builder: GraphBuilder) -> list[Steps]:
        return [(Fill(), _Wavelets(self, builder))]

    def steps(self, builder: GraphBuilder, corrections: Steps, scale: bool) -> list[Steps]:
        """Return an alternative for each profile of weights over the scales.

        It is the regions that are z-scored, so that the weights alone set the scales' sizes.
        """
        on_regions = Standardise(scale=True) if scale else Fill()
        unweighted = (on_regions, _Wavelets(self, builder), *corrections, Standardise(scale=False))
        return [
            (*unweighted, Weigh(self.scale_names, profile, equalize=False))
            for profile in smooth_profiles(self.filters)
        ]

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        return phrase(
            "weighted graph wavelets",
            "the activity's coefficients in",
            *self.wavelets_in_words(cite),
            ", with a smooth weighting of the scales tuned, and any z-scoring applied to the "
            "regions beforehand",
        )


@dataclass(frozen=True, eq=False)
class _Wavelets(OnGroupGraph):
    """Turns activity into (n_rows, n_filters · n_nodes) its coefficients on the group graph.

    Its state is the `eigenvectors`, (n_nodes, n_nodes), and the `responses`, (n_filters, n_nodes).
    """

    name = WAVELETS
    method: OnWavelets

    def state_of(self, graph: Array) -> Arrays:
        bank = self.method.bank_on(graph)
        return {"eigenvectors": bank.vectors, "responses": bank.responses}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return analyze(rows, state["eigenvectors"], state["responses"])

    def width(self, n_rows: int, n_features: int) -> int:
        return self.method.filters * n_features
