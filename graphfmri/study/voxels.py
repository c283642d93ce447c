"""Voxels as regions. Only each sample's signal is stored, never a run of voxels."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from graphfmri.errors import InputError
from graphfmri.io.nifti import is_image, open_image
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.signals.atlas import Atlas
from graphfmri.signals.labels import is_voxel_atlas, on_grid, voxel_atlas
from graphfmri.sources.listing import Scan
from graphfmri.study.layout import COLUMNS, Layout
from graphfmri.study.runs import Cleaner
from graphfmri.study.samples import StoredSeries, StoredValues, join_segments, with_activity
from graphfmri.study.stage3_clean import Gathered


def voxel_grid(scans: list[Scan], atlas: Atlas | None) -> Atlas:
    """One region for each voxel of the first image that lies inside the atlas."""
    paths = [scan.data for scan in scans if isinstance(scan.data, Path) and is_image(scan.data)]
    if not paths or len(paths) < len(scans):
        raise InputError(
            "`voxels` needs NIfTI images, but this dataset holds regional data. Use `regions`."
        )
    if atlas is not None and is_voxel_atlas(atlas):
        return atlas
    first = open_image(paths[0])
    if atlas is None:
        return voxel_atlas(np.ones(first.shape, bool), first.affine)
    support = on_grid(atlas.volume, atlas.affine, first.shape, first.affine) > 0
    if not support.any():
        raise InputError(f"{paths[0]} does not overlap the atlas. Use images in the atlas's space.")
    return voxel_atlas(support, first.affine)


def store_signals(
    samples: list[StoredSeries], gathered: Gathered, executor: Executor
) -> list[StoredValues]:
    """Each sample's mean activity, for which its runs are read and cleaned once more."""
    by_runs = defaultdict(list)
    for sample in samples:
        by_runs[tuple(segment.entry for segment in sample.segments)].append(sample)
    tasks = [([gathered.cleaners[entry] for entry in runs], own) for runs, own in by_runs.items()]
    task_bytes = gathered.task_bytes * max(map(len, by_runs))
    executor.map(_store, tasks, "averaging voxels", task_bytes)
    return [
        StoredValues(
            _entry(sample), executor.cache, _entry(sample), Layout(COLUMNS), "map", sample.tr
        )
        for sample in samples
    ]


def _entry(sample: StoredSeries) -> str:
    return key_of("voxels", sample.key)


def _store(task: tuple[list[Cleaner], list[StoredSeries]]) -> None:
    cleaners, samples = task
    absent = [sample for sample in samples if sample.cache.load("values", _entry(sample)) is None]
    if not absent:
        return
    cut = bool(samples[0].segments[0].blocks)
    runs = [with_activity(cleaner.clean()[1], cut) for cleaner in cleaners]
    segments, joined = None, {}
    for sample in absent:
        if sample.segments != segments:
            segments, joined = sample.segments, join_segments(runs, sample.segments)
        signal = np.atleast_2d(np.asarray(sample.take(joined).signal, np.float32))
        sample.cache.save("values", _entry(sample), {"values": signal})
