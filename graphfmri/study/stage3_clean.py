"""Stage 3: censor and denoise each run and part it by its events, or check each map or matrix."""

import math
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, Problems
from graphfmri.io.columns import column_key
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.signals.blocks import take_blocks
from graphfmri.signals.identity import identity_of
from graphfmri.sources.dataset import Dataset
from graphfmri.study.layout import Kind
from graphfmri.study.missing import without_codes
from graphfmri.study.runs import CleanedRun, Cleaner, absent_nodes
from graphfmri.study.stage1_select import Selection
from graphfmri.study.stage2_read import COPIES_WHILE_CLEANING, Reading, described, successes
from graphfmri.study.stored import InlineMap, Segment, StoredSample, StoredValues, as_map, as_matrix
from graphfmri.study.study import Sample, remaining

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
        runs = _clean_runs(selection, reading, executor, problems)
        made = {n: _of_run(selection.rows[n], run, selection.dataset) for n, run in runs.items()}
    else:
        refuse_series_options(selection.dataset, reading.kind)
        made = _of_values(selection, reading, executor)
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
        segments=(Segment(cleaned.entry, run.content, ((0, len(cleaned.kept)),)),),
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
    selection: Selection, reading: Reading, executor: Executor
) -> dict[int, list[Sample]]:
    found = {
        n: _facts(signal, InlineMap(key_of(signal), signal)) for n, signal in reading.maps.items()
    }
    tasks = [(file, reading.kind) for file in reading.files.values()]
    found.update(zip(reading.files, executor.map(_check, tasks, "checking files"), strict=True))
    samples = {}
    for number, (stored, identity, missing, odd) in found.items():
        row = replace(
            selection.rows[number],
            stored=stored,
            scans=(identity,),
            missing_regions=int(missing.sum()),
            absent=frozenset(absent_nodes(missing)),
            has_odd_diagonal=odd,
        )
        samples[number] = [row.left_out_if(missing.all(), "no region has data")]
    return samples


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
