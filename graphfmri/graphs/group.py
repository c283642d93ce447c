"""One graph for all samples: the mean over the scans of another dataset."""

from collections.abc import Sequence

import numpy as np

from graphfmri.arrays import Array
from graphfmri.graphs.construction import GraphBuilder
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.study.study import StoredSample

_SCANS_PER_TASK = 16
_FINISHING = {"negative", "semi_local", "threshold", "density", "knn", "binary", "degree"}


def mean_matrix(builder: GraphBuilder, scans: Sequence[StoredSample], executor: Executor) -> Array:
    """The scans' mean connectivity. A region counts only in the scans where it is not flat."""
    measured = builder.options.model_dump(exclude={"data", "shuffles", *_FINISHING})

    def compute() -> dict[str, Array]:
        starts = range(0, len(scans), _SCANS_PER_TASK)
        tasks = [(builder, scans[start : start + _SCANS_PER_TASK]) for start in starts]
        total, count = np.sum(executor.map(_total_and_count, tasks, "Group graph"), axis=0)
        return {"mean": total / np.maximum(count, 1)}

    key = key_of(measured, builder.tr, [scan.key for scan in scans])
    return executor.cache.fetch("graphs", key, compute)["mean"]


def _total_and_count(task: tuple[GraphBuilder, Sequence[StoredSample]]) -> Array:
    builder, scans = task
    matrices = np.array([builder.observed(scan.load()) for scan in scans])
    return np.array([np.nansum(matrices, axis=0), np.isfinite(matrices).sum(axis=0)])
