"""Stage 5: the study, with its target, a handle on each sample and a record of what happened."""

from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.file_access import hash_files
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.clean import Cleaning
from graphfmri.data.study.cut import Cutting
from graphfmri.data.study.quality import data_notes, quality_table, require_remaining
from graphfmri.data.study.read import Reading
from graphfmri.data.study.samples.conditions import range_exclusions
from graphfmri.data.study.samples.motion_columns import MEAN_FD, displacements
from graphfmri.data.study.samples.people import is_group_of_people, require_own_ids
from graphfmri.data.study.samples.sites import site_columns
from graphfmri.data.study.samples.targets import encode_target
from graphfmri.data.study.select import Selection
from graphfmri.data.study.series_handles import with_series_handles
from graphfmri.data.study.study import Sample, Study, table_of
from graphfmri.data.table.columns import find_column, is_missing, optional_column
from graphfmri.runtime.executor import Executor


def assemble(
    selection: Selection,
    reading: Reading,
    cleaning: Cleaning,
    cutting: Cutting,
    executor: Executor,
    scales_runs: bool,
) -> Study:
    """Return the study of the samples that are left. Its notes and `quality` tell of the others.

    `scales_runs` says whether runs that are joined are put on one scale first.
    """
    dataset = selection.dataset
    listing = selection.listing
    target_name = cutting.target_name

    all_samples = _with_motion(cutting.samples, dataset)
    samples = require_remaining(all_samples)
    if reading.kind == "series":  # maps and matrices got their handles in stage 3
        samples = with_series_handles(samples, reading, cleaning, executor, scales_runs)
    target, classes = _encoded_target(samples, target_name, selection)
    sites = _site_columns(samples, selection, target_name)
    if selection.use == "required" and not isinstance(dataset.subject, list):
        may_number_apart = list(sites)
        if any(map(is_group_of_people, classes or ())):
            may_number_apart.append(str(target_name))
        require_own_ids(samples, may_number_apart, dataset.id_column or selection.subject)

    runs = [cleaned.run for cleaned in cleaning.runs.values()]
    datasets = [dataset, *(member.dataset for member in selection.members.values())]
    # After `recode`, the source's words for its codes may no longer be true.
    class_labels = {} if dataset.recode else listing.class_labels.get(str(target_name), {})
    exclusions = range_exclusions(
        all_samples, datasets, target_name if classes else None, class_labels
    )
    notes = [
        *listing.notes,
        *reading.notes,
        *cleaning.notes,
        *data_notes(all_samples, runs, reading.domain, with_names=True),
    ]
    return Study(
        dataset=dataset,
        kind=reading.kind if reading.kind in ("series", "map") else "matrix",
        domain=reading.domain,
        samples=samples,
        target_name=None if selection.use == "unused" else target_name,
        target=target,
        classes=classes,
        class_labels=class_labels,
        exclusions=exclusions,
        quality=quality_table(all_samples, dataset),
        input_hashes=_input_hashes(selection, reading, cleaning),
        description=listing.description,
        simulated=listing.simulated,
        has_ids=selection.subject is not None,
        graph=listing.graph,
        notes=notes,
        counts=data_notes(all_samples, runs, reading.domain, with_names=False),
        left_out=[sample for sample in all_samples if sample.left_out],
        runs={cleaned.entry: cleaned for cleaned in cleaning.runs.values()},
        sites=sites,
        denoising=frozenset(run.denoising for run in runs),
        matching=cutting.matching,
        common_volumes=cutting.common_volumes,
    )


def _with_motion(samples: list[Sample], dataset: Dataset) -> list[Sample]:
    """Return the samples with one `mean_fd` as field and as cell: the table's, or their files'."""
    column = optional_column(table_of(samples), MEAN_FD) or MEAN_FD
    millimetres = displacements(samples, dataset.missing).tolist()
    completed = []
    for sample, displacement in zip(samples, millimetres, strict=True):
        mean_fd = None if np.isnan(displacement) else displacement
        columns = dict(sample.columns)
        if mean_fd is not None and is_missing(columns.get(column)):
            columns[column] = repr(mean_fd)
        completed.append(replace(sample, mean_fd=mean_fd, columns=columns))
    return completed


def _encoded_target(
    samples: list[Sample], column: str | None, selection: Selection
) -> tuple[Array | None, list[str] | None]:
    """Return the (n_samples,) target and its classes, or None twice if no model is to be fitted."""
    if column is None or selection.use != "required":
        return None, None
    default_positive = selection.listing.positives.get(column)
    return encode_target(samples, column, selection.dataset, default_positive)


def _site_columns(samples: list[Sample], selection: Selection, target: str | None) -> list[str]:
    """Return the study's columns of sites, the finest first."""
    table = table_of(samples)
    settled_by_pooling = selection.listing.sites
    if settled_by_pooling is not None:
        columns = [find_column(table, name, "dataset.site") for name in settled_by_pooling]
        return list(dict.fromkeys(columns))
    return site_columns(
        table,
        people=[sample.subject for sample in samples],
        stated=selection.dataset.site,
        ignored=[target, *selection.listing.not_sites],
        may_ask=selection.use == "required",
    )


def _input_hashes(selection: Selection, reading: Reading, cleaning: Cleaning) -> dict[str, str]:
    """Return the SHA-256 of every file that was read, by path."""
    hashes = hash_files(list(selection.listing.files))
    for number, file in reading.files.items():
        # Cleaning may have read one file more than the header knows of: CompCor's sidecar.
        hashes |= cleaning.runs.get(number, file.header).hashes
    return hashes
