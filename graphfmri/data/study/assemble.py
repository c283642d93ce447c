"""Stage 5: the study, with its target, a handle on each sample and a record of what happened."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphfmri.data.file_access import hash_files
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study import quality
from graphfmri.data.study.clean import Cleaning, run_bytes
from graphfmri.data.study.cut import Cutting, encoded_target
from graphfmri.data.study.quality import usable
from graphfmri.data.study.read import Reading
from graphfmri.data.study.samples.conditions import exclusions
from graphfmri.data.study.samples.motion_columns import MEAN_FD, displacements
from graphfmri.data.study.samples.people import is_group_of_people, require_own_ids
from graphfmri.data.study.samples.sites import site_columns
from graphfmri.data.study.scans.layout import COLUMNS, Layout
from graphfmri.data.study.scans.runs import Cleaner
from graphfmri.data.study.select import Selection
from graphfmri.data.study.stored import (
    StoredSample,
    StoredSeries,
    StoredValues,
    join_segments,
    with_activity,
)
from graphfmri.data.study.study import Sample, Study, table_of
from graphfmri.data.table.columns import find_column, is_missing, optional_column
from graphfmri.errors import plural
from graphfmri.runtime.executor import Executor


def assemble(
    selection: Selection,
    reading: Reading,
    cleaning: Cleaning,
    cutting: Cutting,
    executor: Executor,
    scales_runs: bool,
) -> Study:
    dataset, listing = selection.dataset, selection.listing
    everything = _with_motion(cutting.samples, dataset)
    samples = usable(everything)
    if reading.kind == "series":
        handles = _series_handles(samples, reading, cleaning, executor, scales_runs)
        samples = [replace(s, stored=stored) for s, stored in zip(samples, handles, strict=True)]
    target, classes = encoded_target(samples, cutting.target_name, selection)
    sites = _sites(samples, selection, cutting.target_name)
    if selection.use == "required" and not isinstance(dataset.subject, list):
        groups = [str(cutting.target_name)] if any(map(is_group_of_people, classes or ())) else []
        require_own_ids(samples, [*sites, *groups], dataset.id_column or selection.subject)
    hashes = hash_files(list(listing.files))
    for number, file in reading.files.items():
        hashes |= cleaning.runs.get(number, file.header).hashes
    runs = [cleaned.run for cleaned in cleaning.runs.values()]
    notes = quality.data_notes(everything, runs, reading.domain, with_names=True)
    datasets = [dataset, *(member.dataset for member in selection.members.values())]
    left_out = list(exclusions(everything, datasets, cutting.target_name if classes else None))
    dropped = [
        f"Regions left out: {', '.join(own.drop_regions)}." for own in datasets if own.drop_regions
    ]
    return Study(
        dataset=dataset,
        kind=reading.kind if reading.kind in ("series", "map") else "matrix",
        domain=reading.domain,
        samples=samples,
        target_name=None if selection.use == "unused" else cutting.target_name,
        target=target,
        classes=classes,
        class_labels={}
        if dataset.recode
        else listing.class_labels.get(str(cutting.target_name), {}),
        exclusions=left_out,
        quality=quality.quality_table(everything, dataset),
        input_hashes=hashes,
        description=listing.description,
        simulated=listing.simulated,
        has_ids=selection.subject is not None,
        graph=listing.graph,
        notes=[*listing.notes, *reading.notes, *cleaning.notes, *notes],
        counts=quality.data_notes(everything, runs, reading.domain, with_names=False),
        methods=[
            *listing.methods,
            *left_out,
            *dropped,
            *quality.methods_sentences(dataset, runs, samples, cutting.matching),
        ],
        citations=[*listing.citations, *quality.denoising_citations(runs)],
        sites=sites,
        denoising=frozenset(run.denoising for run in runs),
        matching=cutting.matching,
        common_volumes=cutting.common_volumes,
    )


def _sites(samples: list[Sample], selection: Selection, target: str | None) -> list[str]:
    """The study's columns of sites, the finest first."""
    table = table_of(samples)
    if (settled := selection.listing.sites) is not None:
        return list(dict.fromkeys(find_column(table, name, "dataset.site") for name in settled))
    return site_columns(
        table,
        people=[sample.subject for sample in samples],
        stated=selection.dataset.site,
        ignored=[target, *selection.listing.not_sites],
        may_ask=selection.use == "required",
    )


def _with_motion(samples: list[Sample], dataset: Dataset) -> list[Sample]:
    """The samples with one `mean_fd` as fact and as column: the table's, or else their files'."""
    column = optional_column(table_of(samples), MEAN_FD) or MEAN_FD
    completed = []
    for sample, millimetres in zip(
        samples, displacements(samples, dataset.missing).tolist(), strict=True
    ):
        mean_fd = None if np.isnan(millimetres) else millimetres
        needs_cell = mean_fd is not None and is_missing(sample.columns.get(column))
        cell = {column: repr(mean_fd)} if needs_cell else {}
        completed.append(replace(sample, mean_fd=mean_fd, columns=sample.columns | cell))
    return completed


def _series_handles(
    samples: list[Sample],
    reading: Reading,
    cleaning: Cleaning,
    executor: Executor,
    scales_runs: bool,
) -> Sequence[StoredSample]:
    series = [
        StoredSeries(
            executor.cache, s.segments, s.tr, s.start, s.start + s.volumes + s.censored, scales_runs
        )
        for s in samples
    ]
    if reading.domain.keeps_series:
        return series
    # Only each sample's mean activity is stored, for which its runs are cleaned once more.
    files = {run.entry: reading.files[number] for number, run in cleaning.runs.items()}
    by_runs = defaultdict(list)
    for sample in series:
        by_runs[frozenset(segment.entry for segment in sample.segments)].append(sample)
    tasks = [({entry: files[entry] for entry in runs}, own) for runs, own in by_runs.items()]
    task_bytes = run_bytes(reading) * max(map(len, by_runs))
    executor.map(_store_means, tasks, f"averaging {plural(reading.domain.noun)}", task_bytes)
    return [StoredValues(s.key, s.cache, s.key, Layout(COLUMNS), "map", "means") for s in series]


def _store_means(task: tuple[dict[str, Cleaner], list[StoredSeries]]) -> None:
    cleaners, samples = task
    absent = [sample for sample in samples if sample.cache.load("means", sample.key) is None]
    if not absent:
        return
    cut = samples[0].segments[0].by_events
    runs = {entry: with_activity(cleaner.clean()[1], cut) for entry, cleaner in cleaners.items()}
    segments, joined = None, {}
    for sample in absent:
        if sample.segments != segments:
            segments = sample.segments
            joined = join_segments(runs, segments, scaled=False)  # only the activity is kept
        signal = np.atleast_2d(np.asarray(sample.take(joined).signal, np.float32))
        sample.cache.save("means", sample.key, {"values": signal})
