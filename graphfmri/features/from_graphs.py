"""Feature methods that describe each sample's own graph."""

from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.features.dissimilarity import DissimilarityEmbedding
from graphfmri.features.edges import pack, unpack
from graphfmri.features.recipe import BrainMap, Recipe
from graphfmri.features.spectral import SpectralEmbedding
from graphfmri.features.tangent import TangentEmbedding, shrunk_logarithm
from graphfmri.features.weighting import Weighting, smooth_profiles
from graphfmri.graphs.laplacian import laplacian
from graphfmri.study.study import Sample

AUTO_SHRINKAGES = [0.5, 0.1]


class Direct(Recipe):
    def row(self, sample: Sample) -> Array:
        return pack(self.graphs.graph(sample))

    def row_identity(self) -> object:
        return "edges", self.graphs.describe()

    @property
    def row_size(self) -> int:
        return self.n_edges

    def locate(self, values: Array) -> BrainMap | None:
        return BrainMap("edges", unpack(values[None]), ["edges"])


class Dissimilarity(Direct):
    refit_on_inner_folds = True

    def n_features(self, n_samples: int) -> int:
        return min(n_samples, self.options.prototypes or n_samples)

    def embeddings(self) -> list[Any]:
        options = self.options.model_dump(exclude={"method"})
        return [DissimilarityEmbedding(**options, random_state=self.seed)]

    def locate(self, values: Array) -> BrainMap | None:
        return None


class Spectral(Direct):
    refit_on_inner_folds = True

    def row(self, sample: Sample) -> Array:
        if self._of_laplacian:
            return pack(laplacian(self.graphs.graph(sample)), diagonal=True)
        return super().row(sample)

    def row_identity(self) -> object:
        return (
            ("laplacian", self.graphs.describe()) if self._of_laplacian else super().row_identity()
        )

    @property
    def row_size(self) -> int:
        return self.n_edges + self.n_regions * self._of_laplacian

    def n_features(self, n_samples: int) -> int:
        return int(min(n_samples, self.options.components))

    def embeddings(self) -> list[Any]:
        return [SpectralEmbedding(self.options.components)]

    def locate(self, values: Array) -> BrainMap | None:
        return None

    @property
    def _of_laplacian(self) -> bool:
        return bool(self.options.matrix == "laplacian")


class Logarithm(Recipe):
    scaled_by_default = False

    def row(self, sample: Sample) -> Array:
        return shrunk_logarithm(self._covariance(sample), self.options.shrinkage)

    @property
    def row_size(self) -> int:
        return self.n_edges + self.n_regions

    def locate(self, values: Array) -> BrainMap | None:
        return BrainMap("edges", unpack(values[None], diagonal=True), ["edges"])

    def _covariance(self, sample: Sample) -> Array:
        matrix = self.graphs.matrix(sample)
        # Correlation matrices are often saved with their diagonal blanked.
        return matrix if matrix.diagonal().any() else matrix + np.eye(len(matrix))


class Tangent(Logarithm):
    def row(self, sample: Sample) -> Array:
        return pack(self._covariance(sample), diagonal=True)

    def row_identity(self) -> object:
        return "matrix", self.graphs.describe()

    def embeddings(self) -> list[Any]:
        return [TangentEmbedding(shrinkage) for shrinkage in self._shrinkages]

    def describe_embedding(self, index: int) -> dict[str, Any]:
        return {"shrinkage": self._shrinkages[index]}

    @property
    def _shrinkages(self) -> list[float]:
        value = self.options.shrinkage
        return AUTO_SHRINKAGES if value == "auto" else getattr(value, "tune", [value])


class Multiband(Recipe):
    reads = "series"
    scaled_by_default = False

    def row(self, sample: Sample) -> Array:
        matrices = map(self.graphs.measure, self.graphs.bands(sample, self.options.levels))
        return np.concatenate([shrunk_logarithm(m, self.options.shrinkage) for m in matrices])

    def row_identity(self) -> object:
        return self.options.model_dump(exclude={"weights"}), self.graphs.describe()

    @property
    def row_size(self) -> int:
        return int(self.options.levels + 1) * (self.n_edges + self.n_regions)

    @property
    def weighting(self) -> Weighting:
        profiles = smooth_profiles(self.options.levels + 1)
        learnt = self.options.weights == "auto"
        return Weighting(self.band_names(), profiles if learnt else profiles[:1], equalize=True)

    def locate(self, values: Array) -> BrainMap | None:
        names = self.band_names()
        return BrainMap("edges", unpack(values.reshape(len(names), -1), diagonal=True), names)
