"""A study's features: rows that stay in the cache, and what each feature means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.stored import StoredSample
from graphfmri.methods.features.feature_method import ACTIVITY, FeatureLayout, FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing

_VALUES_PER_CHUNK = 4_000_000  # 32 MB
_FEWEST_ROWS_PER_CHUNK = 8  # or very wide rows would each be a task and a file
# A chunk is one task. Activity is only copied, but other rows take long enough to be shared out.
_MOST_ACTIVITY_ROWS_PER_CHUNK = 1024
_MOST_COMPUTED_ROWS_PER_CHUNK = 32


@dataclass(frozen=True, eq=False)
class Features:
    """A method applied to a study's samples. It holds no values: `extract` computes its rows."""

    method: FeatureMethod
    builder: GraphBuilder
    samples: Sequence[StoredSample]

    @property
    def layout(self) -> FeatureLayout | None:
        return self.method.layout(self.builder)

    @cached_property
    def row_size(self) -> int:
        return self.method.row_size(self.builder)

    @cached_property
    def chunk_size(self) -> int:
        """The number of rows in a chunk. It ignores the machine, so that any run finds its keys."""
        if self.method.row_identity(self.builder) == ACTIVITY:
            most_rows = _MOST_ACTIVITY_ROWS_PER_CHUNK
        else:
            most_rows = _MOST_COMPUTED_ROWS_PER_CHUNK
        return int(np.clip(_VALUES_PER_CHUNK // self.row_size, _FEWEST_ROWS_PER_CHUNK, most_rows))

    @property
    def task_bytes(self) -> int:
        """The peak memory of computing a chunk: its rows, their stack, and as much to spare."""
        n_rows = min(self.chunk_size, len(self.samples))
        return 3 * 8 * n_rows * self.row_size

    @cached_property
    def chunks(self) -> list[Sequence[StoredSample]]:
        """The samples of each chunk."""
        starts = range(0, len(self.samples), self.chunk_size)
        return [self.samples[start : start + self.chunk_size] for start in starts]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The cache key of each chunk."""
        identity = key_of(self.method.row_identity(self.builder))
        return tuple(key_of(identity, [sample.key for sample in chunk]) for chunk in self.chunks)


def extract(wanted: Sequence[Features], executor: Executor) -> list[StoredRows]:
    """Return the stored rows of each of `wanted`, after computing the chunks that the cache lacks.

    A chunk that several of them share is computed once.
    """
    computations: Computations = {}
    for features in wanted:
        for key, samples in zip(features.keys, features.chunks, strict=True):
            computations[key] = partial(_compute_chunk, features.method, features.builder, samples)
    task_bytes = max((features.task_bytes for features in wanted), default=0)
    store_missing(computations, executor, "Features", task_bytes)
    return [
        StoredRows(executor.cache, keys=features.keys, chunk_size=features.chunk_size)
        for features in wanted
    ]


def _compute_chunk(
    method: FeatureMethod, builder: GraphBuilder, samples: Sequence[StoredSample]
) -> Array:
    """Return (len(samples), row_size) the method's row for each sample."""
    return np.array([method.row(sample.load(), builder) for sample in samples], dtype=float)
