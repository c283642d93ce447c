"""Stage 3: censor and denoise each run and part it by its events, or check each map or matrix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.conn import is_connectivity_result, is_undenoised_series
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Scan
from graphfmri.data.study.read import COPIES_WHILE_CLEANING, Reading, described, successes
from graphfmri.data.study.samples.missing import without_codes
from graphfmri.data.study.scans.confounds import Confounds, mean_displacement
from graphfmri.data.study.scans.layout import Kind
from graphfmri.data.study.scans.runs import CleanedRun, Cleaner, absent_nodes
from graphfmri.data.study.select import Selection
from graphfmri.data.study.stored import (
    InlineMap,
    Segment,
    StoredSample,
    StoredValues,
    as_map,
    as_matrix,
)
from graphfmri.data.study.study import Sample, remaining
from graphfmri.data.table.columns import column_key
from graphfmri.errors import InputError, Problems
from graphfmri.numerics.series.blocks import take_blocks
from graphfmri.numerics.series.identity import identity_of
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor

_SERIES_OPTIONS = ("events", "window", "combine", "min_volumes", "denoise", "length")


@dataclass(frozen=True, eq=False)
class Cleaning:
    samples: list[Sample]
    """What became of each row, those that are left out included."""
    runs: dict[int, CleanedRun]
    notes: list[str]


def clean(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> Cleaning:
    runs = {}
    if reading.kind == "series":
        # A saved model's new data must be like its training data, however those were.
        if selection.use != "optional":
            problems.add(*_unfinished_runs(selection))
        runs = _clean_runs(selection, reading, executor, problems)
        made = {n: _of_run(selection.rows[n], run, selection.dataset) for n, run in runs.items()}
    else:
        refuse_series_options(selection.dataset, reading.kind)
        _refuse_conn_as_correlations(selection)
        made = _of_values(selection, reading, executor, problems)
    samples = [sample for n, row in selection.rows.items() for sample in made.get(n, [row])]
    return Cleaning(samples, runs, [])


def without_duplicates(cleaning: Cleaning, selection: Selection, problems: Problems) -> Cleaning:
    duplicates = _duplicates(cleaning.samples)
    if selection.use != "unused":  # a graph's data are never split, so nothing can leak
        leak = "which would leak between training and test. Remove one, or correct its file."
        problems.add(*(f"{pair}, {leak}" for pair in duplicates))
    return replace(cleaning, notes=[f"{pair}, so that scan counts twice." for pair in duplicates])


def run_bytes(reading: Reading) -> int:
    largest = max((math.prod(file.header.shape) for file in reading.files.values()), default=0)
    return 8 * COPIES_WHILE_CLEANING * largest


def _unfinished_runs(selection: Selection) -> Iterator[str]:
    """A problem for each series that its tool has left for the user to denoise or censor."""
    denoise = selection.dataset.denoise
    for scan in selection.scans.values():
        mask = scan.records.motion_mask if scan.records else None
        if mask and denoise not in ("none", "scrubbing"):
            yield (
                f"{mask} seems to list volumes to censor, which the series beside it may still "
                "hold. Save your choice of them beside it as STEM_outliers.tsv, with a 1 or 0 for "
                "each volume, where STEM names the run, like sub-01_task-rest. Or set "
                "`dataset.denoise: none` to use the series as it is."
            )
        if denoise is None and scan.confounds is None and is_undenoised_series(scan.data):
            yield (
                f"{scan.data} holds CONN's series before denoising. Use those in results/"
                "preprocessing, named ROI_Subject*_Condition*.mat, or set `dataset.denoise`."
            )


def _refuse_conn_as_correlations(selection: Selection) -> None:
    kind = selection.dataset.kind
    files = [*selection.listing.files, *(scan.data for scan in selection.scans.values())]
    path = next(filter(is_connectivity_result, files), None)
    if path and kind in ("correlation", "covariance"):
        raise InputError(
            f"{path} is CONN's, so it holds no {kind}s. Set `dataset.kind: fisher_z` if CONN "
            "measured correlations, or `matrix` for the betas of a regression or gPPI."
        )


def _clean_runs(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> dict[int, CleanedRun]:
    files = list(reading.files.values())
    results = executor.try_each(Cleaner.fetch, files, "cleaning runs", run_bytes(reading))
    runs = successes(dict(zip(reading.files, results, strict=True)), selection, problems)
    denoised: dict[str, str] = {}
    for number, cleaned in runs.items():
        denoised.setdefault(cleaned.run.denoising, described(selection.rows[number]))
    if len(denoised) > 1:
        problems.add(
            f"{' and '.join(denoised.values())} would be denoised differently, because their "
            "confounds files differ or are missing. Make them alike, or set `dataset.denoise`."
        )
    return runs


def _of_run(row: Sample, cleaned: CleanedRun, dataset: Dataset) -> list[Sample]:
    run = cleaned.run
    whole = replace(
        row,
        left_out=run.left_out,
        scans=tuple(filter(None, [run.identity, run.sketch])),
        flat_regions=run.flat_regions,
        missing_regions=run.missing_regions,
        absent=frozenset(run.absent),
        demeaned=run.demeaned,
        mean_fd=run.mean_fd,
        tr=run.tr,
        segments=(
            Segment(
                cleaned.entry,
                run.content,
                ((0, len(cleaned.kept)),),
                unplaced_volumes=run.unplaced_volumes,
            ),
        ),
        kept=cleaned.kept,
    )
    if dataset.events is None:
        return [whole]
    taken = set(map(column_key, row.columns))
    if column_key(dataset.events.column) in taken:
        raise InputError(
            f"Both the table and the events have a column '{dataset.events.column}'. Rename one."
        )
    samples = []
    for cut in run.cuts:
        added = {"condition": cut.columns[dataset.events.column]} | cut.columns
        added = without_codes(added, dataset.missing)
        blocks = tuple(block for block in cut.blocks if cleaned.kept[slice(*block)].any())
        sample = replace(
            whole,
            columns=row.columns | {k: v for k, v in added.items() if column_key(k) not in taken},
            segments=(Segment(cleaned.entry, run.content, blocks, by_events=True),),
            kept=take_blocks(cleaned.kept, blocks or cut.blocks),
        )
        samples.append(sample.left_out_if(not blocks, "all its volumes are censored"))
    return samples


def _of_values(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> dict[int, list[Sample]]:
    """The sample that each row's map or matrix makes."""
    facts = {
        n: _facts(signal, InlineMap(key_of(signal), signal)) for n, signal in reading.maps.items()
    }
    tasks = [(file, reading.kind) for file in reading.files.values()]
    facts.update(zip(reading.files, executor.map(_check, tasks, "checking files"), strict=True))
    displacements = _displacements(selection, reading, executor, problems)
    samples = {}
    for number, (stored, identity, missing, odd) in facts.items():
        row = replace(
            selection.rows[number],
            stored=stored,
            scans=(identity,),
            missing_regions=int(missing.sum()),
            absent=frozenset(absent_nodes(missing)),
            has_odd_diagonal=odd,
            mean_fd=displacements.get(number),
        )
        samples[number] = [row.left_out_if(missing.all(), "no region has data")]
    return samples


def _displacements(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> dict[int, float | None]:
    """By row, the mean framewise displacement that the files beside a map or matrix give."""
    scans = {number: file.reader.scan for number, file in reading.files.items()}
    # Without their data, which can be large, since they are sent to the workers.
    described_by = {
        number: replace(scan, data=Path())
        for number, scan in scans.items()
        if scan.confounds or scan.motion or scan.sidecars
    }
    if not described_by:
        return {}
    means = executor.try_each(
        _displacement, list(described_by.values()), "reading motion", task_bytes=0
    )
    return successes(dict(zip(described_by, means, strict=True)), selection, problems)


def _displacement(scan: Scan) -> float | None:
    tables = [Confounds.read(path) for path in (scan.confounds, scan.motion) if path]
    return mean_displacement(scan, *tables)


def _check(task: tuple[Cleaner, Kind]) -> tuple[StoredSample, str, Array, bool]:
    """Reading the values also mends a damaged entry."""
    file, kind = task
    grid = file.reader.values(file.header.key)
    values = as_map(grid, file.layout) if kind == "map" else as_matrix(grid, file.layout, kind)
    return _facts(
        values, StoredValues(key_of(values), file.reader.cache, file.header.key, file.layout, kind)
    )


def _facts(values: Array, stored: StoredSample) -> tuple[StoredSample, str, Array, bool]:
    """A map's or matrix's handle, identity and missing regions, and whether its diagonal is odd."""
    missing, odd = np.isnan(values), False
    if values.ndim == 2:
        missing = np.asarray((missing | np.eye(len(values), dtype=bool)).all(axis=0))
        known = np.nan_to_num(values)
        diagonal = known.diagonal()[known.diagonal() != 0]
        odd = np.abs(np.triu(known, 1)).max() <= 1 and not np.allclose(diagonal, 1, atol=1e-4)
    return stored, identity_of(values), missing, bool(odd)


def _duplicates(samples: list[Sample]) -> list[str]:
    first: dict[str, str] = {}
    places = dict.fromkeys((scan, described(s)) for s in remaining(samples) for scan in s.scans)
    pairs = (
        f"{first[scan]} and {place} hold the same data"
        for scan, place in places
        if first.setdefault(scan, place) != place
    )
    return list(dict.fromkeys(pairs))


def refuse_series_options(dataset: Dataset, kind: Kind) -> None:
    for option in _SERIES_OPTIONS:
        if getattr(dataset, option) not in (None, "none", "match", "keep"):
            raise InputError(
                f"`dataset.{option}` is for time series, but each sample here is a "
                f"{'map' if kind == 'map' else 'matrix'}. Remove it."
            )
