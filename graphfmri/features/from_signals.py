"""Feature methods that describe a sample's activity, on its own or as a signal on a graph."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.features.edges import pack
from graphfmri.features.energy import TrainingGraphEnergy, band_covariances
from graphfmri.features.graph_wavelets import (
    GraphFourierTransform,
    GraphWaveletTransform,
    analyze,
    log_energy,
    wavelet_operators,
)
from graphfmri.features.kernels import filter_bank, frame_bounds
from graphfmri.features.recipe import BrainMap, Recipe
from graphfmri.features.weighting import Weighting, smooth_profiles
from graphfmri.graphs.laplacian import graph_spectrum
from graphfmri.study.study import Sample


class Regions(Recipe):
    reads = "signal"

    def row(self, sample: Sample) -> Array:
        assert sample.signal is not None
        if (
            sample.series is not None
            and not (np.abs(sample.signal) > 1e-8 * sample.series.std(axis=0)).any()
        ):
            raise InputError(
                f"features '{self.options.method}' need each sample's mean activity, but these "
                "series have had their means removed. Give dataset.events, or use features of "
                "the series such as direct or energy."
            )
        return sample.signal

    def row_identity(self) -> object:
        return "signal"

    @property
    def row_size(self) -> int:
        return self.n_regions

    def locate(self, values: Array) -> BrainMap | None:
        return BrainMap("regions", values[None], [self.options.method])


class GlobalMean(Regions):
    def n_features(self, n_samples: int) -> int:
        return 1

    def embeddings(self) -> list[Any]:
        return [FunctionTransformer(np.mean, kw_args={"axis": 1, "keepdims": True})]

    def locate(self, values: Array) -> BrainMap | None:
        return None


class Fourier(Regions):
    def embeddings(self) -> list[Any]:
        return [GraphFourierTransform(self.shared_graph, self.options.laplacian)]

    @property
    def embedding_is_fixed(self) -> bool:
        return True

    @property
    def preserves_distances(self) -> bool:
        return True

    def locate(self, values: Array) -> BrainMap | None:
        return None


class OnWavelets(Recipe):
    """A filter bank on the group graph if there is one, else on each sample's own."""

    def bank(self, graph: Array) -> tuple[Array, Array, Array]:
        """Eigenvalues, eigenvectors and the filters' responses."""
        eigenvalues, vectors = graph_spectrum(graph, self.options.laplacian)
        responses = filter_bank(self.options.kernel, eigenvalues, self.options.filters)
        return eigenvalues, vectors, responses

    @cached_property
    def shared_bank(self) -> tuple[Array, Array, Array] | None:
        graph = self.shared_graph
        return None if graph is None else self.bank(graph)

    def scale_names(self) -> list[str]:
        return [f"scale {number}" for number in range(1, self.options.filters + 1)]


class Sgwt(OnWavelets, Regions):
    def row(self, sample: Sample) -> Array:
        signal = super().row(sample)
        if self.group_graph is not None:
            return signal
        # A region without signal has no edges in this graph, so it reaches no other coefficient.
        _, vectors, responses = self.bank(self.graphs.graph(sample))
        coefficients = analyze(np.nan_to_num(signal)[None], vectors, responses)[0]
        return np.where(np.tile(np.isnan(signal), len(responses)), np.nan, coefficients)

    def row_identity(self) -> object:
        return self.identity() if self.group_graph is None else super().row_identity()

    @property
    def row_size(self) -> int:
        return self.n_features(0) if self.group_graph is None else self.n_regions

    def n_features(self, n_samples: int) -> int:
        return int(self.options.filters) * self.n_regions

    def embeddings(self) -> list[Any]:
        if self.group_graph is None:
            return [None]
        return [
            GraphWaveletTransform(self.shared_graph, **self.options.model_dump(exclude={"method"}))
        ]

    @property
    def embedding_is_fixed(self) -> bool:
        return self.group_graph is not None

    @property
    def preserves_distances(self) -> bool:
        bank = self.shared_bank
        return bank is not None and np.allclose(frame_bounds(bank[2]), 1, rtol=0, atol=1e-9)

    def locate(self, values: Array) -> BrainMap | None:
        return BrainMap("regions", values.reshape(-1, self.n_regions), self.scale_names())


class WeightedSgwt(Sgwt):
    def embeddings(self) -> list[Any]:
        return [super().embeddings()[0].set_params(standardize=self.scale)]

    @property
    def embedding_is_fixed(self) -> bool:
        return False

    @property
    def scales_features(self) -> bool:
        return False

    @property
    def preserves_distances(self) -> bool:
        return False

    @property
    def weighting(self) -> Weighting:
        return Weighting(self.scale_names(), smooth_profiles(self.options.filters), equalize=False)


class Energy(OnWavelets):
    reads = "series"

    def row(self, sample: Sample) -> Array:
        covariances = band_covariances(self.graphs.bands(sample, self.options.levels))
        if self._from_training:
            matrices = np.concatenate([self.graphs.observed(sample)[None], covariances])
            return pack(matrices, diagonal=True).ravel()
        if self._shared_operators is None:
            return log_energy(covariances, self._operators(self.graphs.matrix(sample)))
        return log_energy(covariances, self._shared_operators)

    def row_identity(self) -> object:
        if self._from_training:
            return "band covariances", self.options.levels, self.graphs.describe()
        return self.identity()

    def identity(self) -> object:
        return super().identity(), self._from_training

    @property
    def row_size(self) -> int:
        if self._from_training:
            return int(self.options.levels + 2) * (self.n_edges + self.n_regions)
        return self.n_features(0)

    def n_features(self, n_samples: int) -> int:
        return int((self.options.levels + 1) * self.options.filters) * self.n_regions

    def embeddings(self) -> list[Any]:
        if self._from_training:
            return [TrainingGraphEnergy(self._operators, self.options.levels + 1)]
        return [None]

    def locate(self, values: Array) -> BrainMap | None:
        names = [f"{band}, {scale}" for band in self.band_names() for scale in self.scale_names()]
        return BrainMap("regions", values.reshape(-1, self.n_regions), names)

    @property
    def _from_training(self) -> bool:
        return self.graphs.options.data == "training"

    @cached_property
    def _shared_operators(self) -> Array | None:
        return None if self.shared_bank is None else wavelet_operators(*self.shared_bank[1:])

    def _operators(self, connectivity: Array) -> Array:
        return wavelet_operators(*self.bank(self.graphs.finish(connectivity))[1:])
