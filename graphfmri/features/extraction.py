"""Computes whatever needs no fold, in blocks of samples that stay in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone

from graphfmri.arrays import Array
from graphfmri.features.dissimilarity import DissimilarityEmbedding, graph_distances
from graphfmri.features.recipe import Recipe
from graphfmri.features.weighting import Weighting
from graphfmri.runtime.cache import Cache, key_of
from graphfmri.runtime.executor import Executor
from graphfmri.study.study import StoredSample

_STAGE = "features"
_VALUES_PER_BLOCK = 4_000_000


@dataclass(frozen=True)
class StoredRows:
    """A samples x features matrix on disk, of which only the part being read is in memory."""

    cache: Cache
    keys: tuple[str, ...]
    block_size: int

    def block(self, index: int) -> Array:
        return self.cache.map_matrix(_STAGE, self.keys[index])

    @property
    def n_columns(self) -> int:
        return int(self.block(0).shape[1])

    def take(self, rows: Array, columns: slice = slice(None)) -> Array:
        taken = np.empty((len(rows), len(range(self.n_columns)[columns])))
        blocks, offsets = np.divmod(rows, self.block_size)
        for index in np.unique(blocks):
            taken[blocks == index] = self.block(index)[offsets[blocks == index], columns]
        return taken


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The stored rows, and what remains to be done to them in each fold."""

    rows: StoredRows
    embeddings: Callable[[], list[Any]]
    scale: bool
    weighting: Weighting | None
    refit_on_inner_folds: bool
    pairwise: bool = False
    """The columns are samples too, and a fold may use only those of its training rows."""


@dataclass(frozen=True, eq=False)
class FeatureSource:
    recipe: Recipe
    samples: Sequence[StoredSample]

    @cached_property
    def key(self) -> str:
        recipe = self.recipe
        return key_of(recipe.identity(), recipe.scale, recipe.seed, self._block_keys)

    def stored_rows(self, cache: Cache) -> StoredRows:
        return StoredRows(cache, self._block_keys, self.block_size)

    @property
    def block_size(self) -> int:
        """Fixed by the data alone. Series take longer, so they are shared out in smaller blocks."""
        most = 1024 if self.recipe.row_identity() == "signal" else 32
        return int(np.clip(_VALUES_PER_BLOCK // self.recipe.row_size, 8, most))

    @property
    def blocks(self) -> list[Sequence[StoredSample]]:
        size = self.block_size
        return [self.samples[start : start + size] for start in range(0, len(self.samples), size)]

    @cached_property
    def _block_keys(self) -> tuple[str, ...]:
        identity = key_of(self.recipe.row_identity())
        return tuple(key_of(identity, [sample.key for sample in block]) for block in self.blocks)


Computations = dict[str, Callable[[], Array]]


def extract_rows(sources: Sequence[FeatureSource], executor: Executor) -> list[StoredRows]:
    """Each source's `Recipe.row` for every sample."""
    stored = [source.stored_rows(executor.cache) for source in sources]
    computations: Computations = {
        key: partial(_rows, source.recipe, block)
        for source, rows in zip(sources, stored, strict=True)
        for key, block in zip(rows.keys, source.blocks, strict=True)
    }
    largest = max((source.block_size * source.recipe.row_size for source in sources), default=0)
    _store_missing(computations, executor, "Features", 3 * 8 * largest)
    return stored


def extract(sources: Sequence[FeatureSource], executor: Executor) -> list[FeatureSet]:
    computations: Computations = {}
    feature_sets = [
        _ahead_of_folds(source.recipe, rows, computations)
        for source, rows in zip(sources, extract_rows(sources, executor), strict=True)
    ]
    _store_missing(computations, executor, "Embeddings")
    return feature_sets


def _ahead_of_folds(recipe: Recipe, rows: StoredRows, computations: Computations) -> FeatureSet:
    """Moves the part of an embedding that no fold can change out of the folds."""
    features = FeatureSet(
        rows,
        recipe.embeddings,
        recipe.scales_features,
        recipe.weighting,
        recipe.refit_on_inner_folds,
    )
    if recipe.shuffle is not None:  # hundreds of these would fill the disk to save little
        return features
    embedding = recipe.embeddings()[0]
    blocks = range(len(rows.keys))
    if isinstance(embedding, DissimilarityEmbedding):
        # A distance depends on its two samples alone.
        identity = key_of(rows.keys, embedding.distance, embedding.missing_cost)
        jobs = [partial(_distances, embedding, rows, index) for index in blocks]
        sliced = clone(embedding).set_params(distance="precomputed")
        features = replace(features, embeddings=partial(list, [sliced]), pairwise=True)
    elif recipe.embedding_is_fixed and not any(np.isnan(rows.block(i)).any() for i in blocks):
        identity = key_of(recipe.identity())
        jobs = [partial(_embedded, embedding, rows, index) for index in blocks]
        features = replace(features, embeddings=partial(list, [None]))
    else:
        return features
    keys = tuple(key_of(identity, key) for key in rows.keys)
    computations.update(zip(keys, jobs, strict=True))
    return replace(features, rows=replace(rows, keys=keys))


def _store_missing(
    computations: Computations, executor: Executor, label: str, task_bytes: int = 0
) -> None:
    cache = executor.cache
    missing = [
        (cache, key, compute)
        for key, compute in computations.items()
        if not cache.has_matrix(_STAGE, key)
    ]
    executor.map(_store, missing, label, task_bytes)


def _store(task: tuple[Cache, str, Callable[[], Array]]) -> None:
    cache, key, compute = task
    cache.save_matrix(_STAGE, key, compute())


def _rows(recipe: Recipe, samples: Sequence[StoredSample]) -> Array:
    return np.array([recipe.row(sample.load()) for sample in samples], dtype=float)


def _embedded(embedding: Any, rows: StoredRows, index: int) -> Array:
    return np.asarray(clone(embedding).fit_transform(rows.block(index)))


def _distances(embedding: DissimilarityEmbedding, rows: StoredRows, index: int) -> Array:
    own = np.array(rows.block(index))
    return np.hstack(
        [
            graph_distances(
                own, np.array(rows.block(i)), embedding.distance, embedding.missing_cost
            )
            for i in range(len(rows.keys))
        ]
    )
