"""Matrices that stay in the cache, in chunks of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor

_STAGE = "features"

Computations = dict[str, Callable[[], Array]]


@dataclass(frozen=True)
class StoredRows:
    """A samples x features matrix on disk, of which only the part being read is in memory."""

    cache: Cache
    keys: tuple[str, ...]
    chunk_size: int

    def chunk(self, index: int) -> Array:
        return self.cache.map_matrix(_STAGE, self.keys[index])

    @property
    def n_features(self) -> int:
        return int(self.chunk(0).shape[1])

    def take(self, rows: Array, features: slice = slice(None)) -> Array:
        taken = np.empty((len(rows), len(range(self.n_features)[features])))
        chunks, offsets = np.divmod(rows, self.chunk_size)
        for index in np.unique(chunks):
            taken[chunks == index] = self.chunk(index)[offsets[chunks == index], features]
        return taken


def typical_row(values: Array, among: Array) -> Array:
    """The median of some rows: an offset to take off before products, which no outlier moves."""
    some = np.sort(values[among[:: max(len(among) // 32, 1)]], axis=0)  # gaps come last
    middle = np.maximum(np.isfinite(some).sum(axis=0) - 1, 0) // 2
    return np.nan_to_num(np.take_along_axis(some, middle[None], 0)[0])


def store_missing(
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
