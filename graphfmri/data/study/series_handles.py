"""The handles of samples that are made of runs.

A series of regions is put together from its cleaned runs whenever it is loaded. Series of voxels or
vertices are too large for the cache, so only each sample's mean activity is stored, as a map.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphfmri.arrays import Arrays
from graphfmri.data.study.clean import Cleaning, run_bytes
from graphfmri.data.study.read import Reading
from graphfmri.data.study.scans.layout import COLUMNS, Layout
from graphfmri.data.study.scans.runs import Cleaner
from graphfmri.data.study.stored import (
    StoredSample,
    StoredSeries,
    StoredValues,
    join_segments,
    with_activity,
)
from graphfmri.data.study.study import Sample
from graphfmri.errors import plural
from graphfmri.runtime.executor import Executor

_MEANS = "means"
"""The stage of the cache that holds the mean activity."""


def with_series_handles(
    samples: list[Sample],
    reading: Reading,
    cleaning: Cleaning,
    executor: Executor,
    scales_runs: bool,
) -> list[Sample]:
    """Return the samples, each with the handle that loads its volumes."""
    series = [
        StoredSeries(
            cache=executor.cache,
            segments=sample.segments,
            tr=sample.tr,
            start=sample.start,
            stop=sample.stop,
            scales_runs=scales_runs,
        )
        for sample in samples
    ]
    handles: Sequence[StoredSample] = series
    if not reading.domain.keeps_series:
        handles = _mean_activities(series, reading, cleaning, executor)
    return [replace(sample, stored=handle) for sample, handle in zip(samples, handles, strict=True)]


def _mean_activities(
    series: list[StoredSeries], reading: Reading, cleaning: Cleaning, executor: Executor
) -> list[StoredValues]:
    """Store the mean activity of each series, and return handles on those maps.

    The runs are cleaned once more for it, so samples that share their runs share a task.
    """
    cleaners = {cleaned.entry: reading.files[number] for number, cleaned in cleaning.runs.items()}
    series_by_runs = defaultdict(list)
    for sample in series:
        series_by_runs[frozenset(segment.entry for segment in sample.segments)].append(sample)
    tasks = [
        ({entry: cleaners[entry] for entry in entries}, samples)
        for entries, samples in series_by_runs.items()
    ]
    most_runs_in_a_task = max(map(len, series_by_runs))
    task_bytes = run_bytes(reading) * most_runs_in_a_task
    executor.map(_store_means, tasks, f"averaging {plural(reading.domain.noun)}", task_bytes)
    return [
        StoredValues(
            key=sample.key,
            cache=sample.cache,
            entry=sample.key,
            layout=Layout(COLUMNS),
            kind="map",
            stage=_MEANS,
        )
        for sample in series
    ]


def _store_means(task: tuple[dict[str, Cleaner], list[StoredSeries]]) -> None:
    """Save the (1, n_nodes) mean activity of some samples, given their runs' cleaners by entry."""
    cleaners, samples = task
    uncached = [sample for sample in samples if sample.cache.load(_MEANS, sample.key) is None]
    if not uncached:
        return
    by_events = samples[0].segments[0].by_events
    runs = {
        entry: with_activity(cleaner.clean()[1], by_events) for entry, cleaner in cleaners.items()
    }
    joined_segments = None
    joined: Arrays = {}
    for sample in uncached:
        if sample.segments != joined_segments:  # consecutive windows have the same
            joined_segments = sample.segments
            joined = join_segments(runs, sample.segments, scaled=False)  # activity is never scaled
        signal = np.atleast_2d(np.asarray(sample.take(joined).signal, np.float32))
        sample.cache.save(_MEANS, sample.key, {"values": signal})
