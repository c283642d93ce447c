"""A study's features: rows that stay in the cache, and what each column means."""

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

_VALUES_PER_CHUNK = 4_000_000


@dataclass(frozen=True, eq=False)
class Features:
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
        """Fixed by the data alone. Series take longer, so they are shared out in smaller chunks."""
        most = 1024 if self.method.row_identity(self.builder) == ACTIVITY else 32
        return int(np.clip(_VALUES_PER_CHUNK // self.row_size, 8, most))

    @property
    def task_bytes(self) -> int:
        return 3 * 8 * min(self.chunk_size, len(self.samples)) * self.row_size

    @cached_property
    def chunks(self) -> list[Sequence[StoredSample]]:
        starts = range(0, len(self.samples), self.chunk_size)
        return [self.samples[start : start + self.chunk_size] for start in starts]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        identity = key_of(self.method.row_identity(self.builder))
        return tuple(key_of(identity, [s.key for s in chunk]) for chunk in self.chunks)


def extract(wanted: Sequence[Features], executor: Executor) -> list[StoredRows]:
    """Each method's `row` for every sample, computed unless the cache has it."""
    computations: Computations = {
        key: partial(_rows, features.method, features.builder, chunk)
        for features in wanted
        for key, chunk in zip(features.keys, features.chunks, strict=True)
    }
    task_bytes = max((features.task_bytes for features in wanted), default=0)
    store_missing(computations, executor, "Features", task_bytes)
    return [StoredRows(executor.cache, features.keys, features.chunk_size) for features in wanted]


def _rows(method: FeatureMethod, builder: GraphBuilder, samples: Sequence[StoredSample]) -> Array:
    return np.array([method.row(sample.load(), builder) for sample in samples], dtype=float)
