"""Matrices that stay in the cache, in chunks of rows.

Each chunk is one memory-mapped entry. So a task is sent a few keys and not the matrix, and a change
to one sample costs only its chunk.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.runtime.cache import Cache, MatrixFile
from graphfmri.runtime.executor import Executor

_STAGE = "features"
_SHORT_ROW = 1024  # for up to so many features, a read for each row costs more than a memory map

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

    def chunks(self) -> Iterator[Array]:
        """Yield every `chunk`, in order."""
        return map(self.chunk, range(len(self.keys)))

    @cached_property
    def n_features(self) -> int:
        return int(self.chunk(0).shape[1])

    def take(self, rows: Array, features: slice = slice(None)) -> Array:
        """Return (len(rows), n_taken_features) a copy of these rows, in the order of `rows`."""
        first, stop, step = features.indices(self.n_features)
        assert step == 1, "the features must be consecutive"
        taken = np.empty((len(rows), max(stop - first, 0)), self._files[0].dtype)
        positions_by_chunk = defaultdict(list)
        for position, index in enumerate((rows // self.chunk_size).tolist()):
            positions_by_chunk[index].append(position)
        place_in_chunk = rows % self.chunk_size
        for index, positions in positions_by_chunk.items():
            places = place_in_chunk[positions]
            if self.n_features <= _SHORT_ROW:
                taken[positions] = self.chunk(index)[places, features]
            else:
                destinations = (taken[position] for position in positions)
                self._files[index].read_into(destinations, places.tolist(), first)
        return taken.astype(float, copy=False)

    @cached_property
    def _files(self) -> list[MatrixFile]:
        return [self.cache.matrix_file(_STAGE, key) for key in self.keys]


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
