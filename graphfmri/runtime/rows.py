"""Matrices that stay in the cache, in chunks of rows.

Each chunk is one memory-mapped entry. So a task is sent a few keys and not the matrix, and a change
to one sample costs only its chunk.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor

_STAGE = "features"

Computations = dict[str, Callable[[], Array]]
"""For each chunk's cache key, the function that returns the chunk."""


@dataclass(frozen=True)
class StoredRows:
    """A matrix (n_rows, n_features) on disk, of which only the part being read is in memory."""

    cache: Cache
    keys: tuple[str, ...]
    """The cache key of each chunk, in order."""
    chunk_size: int
    """The number of rows in a chunk. The last may have fewer."""

    def chunk(self, index: int) -> Array:
        """Return (n_rows_in_chunk, n_features) one chunk, as a read-only memory map."""
        return self.cache.map_matrix(_STAGE, self.keys[index])

    @property
    def n_features(self) -> int:
        return int(self.chunk(0).shape[1])

    def take(self, rows: Array, features: slice = slice(None)) -> Array:
        """Return (len(rows), n_taken_features) a copy of these rows, in the order of `rows`."""
        n_taken_features = len(range(self.n_features)[features])
        taken = np.empty((len(rows), n_taken_features))
        chunk_of_row, place_in_chunk = np.divmod(rows, self.chunk_size)
        for index in np.unique(chunk_of_row):
            is_in_chunk = chunk_of_row == index
            taken[is_in_chunk] = self.chunk(index)[place_in_chunk[is_in_chunk], features]
        return taken


def store_missing(
    computations: Computations, executor: Executor, label: str, task_bytes: int = 0
) -> None:
    """Compute and store the chunks that are absent from the cache or damaged, each as one task."""
    cache = executor.cache
    tasks = [
        (cache, key, compute)
        for key, compute in computations.items()
        if not cache.has_matrix(_STAGE, key)
    ]
    executor.map(_store_chunk, tasks, label, task_bytes)


def _store_chunk(task: tuple[Cache, str, Callable[[], Array]]) -> None:
    cache, key, compute = task
    cache.save_matrix(_STAGE, key, compute())
