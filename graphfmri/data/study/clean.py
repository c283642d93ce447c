"""Stage 3: censor and denoise each run and divide it by its events, or check each map or matrix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.conn import is_connectivity_result, is_undenoised_series
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Scan
from graphfmri.data.study.read import Reading, keep_successes
from graphfmri.data.study.samples.missing import without_codes
from graphfmri.data.study.scans.confounds import Confounds, mean_displacement
from graphfmri.data.study.scans.layout import Kind
from graphfmri.data.study.scans.runs import CleanedRun, Cleaner, absent_nodes, bytes_to_clean
from graphfmri.data.study.select import Selection
from graphfmri.data.study.stored import (
    InlineMap,
    Segment,
    StoredSample,
    StoredValues,
    as_map,
    as_matrix,
)
from graphfmri.data.study.study import Sample
from graphfmri.data.table.columns import column_key
from graphfmri.errors import InputError, Problems
from graphfmri.numerics.series.blocks import take_blocks
from graphfmri.numerics.series.identity import identity_of
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor

_SERIES_OPTIONS = ("events", "window", "combine", "min_volumes", "denoise", "length")
_HARMLESS_VALUES = (None, "none", "match", "keep")
"""Values of those options that ask nothing of a map or matrix."""
_DIAGONAL_TOLERANCE = 1e-4  # for a 1 that was saved with few digits


@dataclass(frozen=True, eq=False)
class Cleaning:
    """A dataset's samples before any run is joined, cropped or cut into windows."""

    samples: list[Sample]
    """One for each row, or for each cut that events make of it. Those left out are included."""
    runs: dict[int, CleanedRun]
    """Under the same numbers as `Reading.files`. Empty for maps and matrices."""
    notes: list[str] = field(default_factory=list)


def clean(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> Cleaning:
    """Return the samples that the rows make. Files that cannot be cleaned go to `problems`."""
    if reading.kind == "series":
        # A saved model's new data must be like its training data, however those were.
        if selection.use != "optional":
            problems.add(*_unfinished_runs(selection))
        runs = _clean_runs(selection, reading, executor, problems)
        samples_by_number = {
            number: _samples_of_run(selection.rows[number], cleaned, selection.dataset)
            for number, cleaned in runs.items()
        }
    else:
        refuse_series_options(selection.dataset, reading.kind)
        _refuse_conn_as_correlations(selection)
        runs = {}
        samples_by_number = _samples_of_values(selection, reading, executor, problems)

    samples = []
    for number, row in selection.rows.items():
        samples += samples_by_number.get(number, [row])  # a row that was never read stays as it is
    return Cleaning(samples, runs)


def run_bytes(reading: Reading) -> int:
    """Return the peak memory of cleaning the largest run."""
    sizes = [math.prod(file.header.shape) for file in reading.files.values()]
    return bytes_to_clean(max(sizes, default=0))


def _unfinished_runs(selection: Selection) -> Iterator[str]:
    """Yield a problem for each series that its tool has left for the user to denoise or censor."""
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


def _clean_runs(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> dict[int, CleanedRun]:
    """Return the runs that could be cleaned, by number. All must be denoised in one way."""
    cleaners = list(reading.files.values())
    results = executor.try_each(Cleaner.fetch, cleaners, "cleaning runs", run_bytes(reading))
    runs = keep_successes(dict(zip(reading.files, results, strict=True)), selection, problems)
    example_by_strategy: dict[str, str] = {}
    for number, cleaned in runs.items():
        example_by_strategy.setdefault(cleaned.run.denoising, selection.rows[number].place_and_file)
    if len(example_by_strategy) > 1:
        examples = " and ".join(example_by_strategy.values())
        problems.add(
            f"{examples} would be denoised differently, because their confounds files differ or "
            "are missing. Make them alike, or set `dataset.denoise`."
        )
    return runs


def _samples_of_run(row: Sample, cleaned: CleanedRun, dataset: Dataset) -> list[Sample]:
    """Return the whole run as one sample, or a sample for each cut that its events make."""
    whole = _whole_run(row, cleaned)
    if dataset.events is None:
        return [whole]
    listed_keys = set(map(column_key, row.columns))
    if column_key(dataset.events.column) in listed_keys:
        raise InputError(
            f"Both the table and the events have a column '{dataset.events.column}'. Rename one."
        )
    samples = []
    for cut in cleaned.run.cuts:
        event_cells = {"condition": cut.columns[dataset.events.column]} | cut.columns
        new_cells = {
            column: cell
            for column, cell in without_codes(event_cells, dataset.missing).items()
            if column_key(column) not in listed_keys
        }
        blocks = tuple(
            (start, stop) for start, stop in cut.blocks if cleaned.kept[start:stop].any()
        )
        segment = Segment(
            entry=cleaned.entry, content=cleaned.run.content, blocks=blocks, by_events=True
        )
        sample = replace(
            whole,
            columns=row.columns | new_cells,
            segments=(segment,),
            # A cut without a usable block still reports how many volumes it lost.
            kept=take_blocks(cleaned.kept, blocks or cut.blocks),
        )
        samples.append(sample.left_out_if(not blocks, "all its volumes are censored"))
    return samples


def _whole_run(row: Sample, cleaned: CleanedRun) -> Sample:
    """Return the row with the facts of its run, and one segment of all its volumes."""
    run = cleaned.run
    segment = Segment(
        entry=cleaned.entry,
        content=run.content,
        blocks=((0, len(cleaned.kept)),),
        unplaced_volumes=run.unplaced_volumes,
    )
    return replace(
        row,
        left_out=run.left_out,
        scans=tuple(filter(None, [run.identity, run.sketch])),
        flat_regions=run.flat_regions,
        missing_regions=run.missing_regions,
        absent=frozenset(run.absent),
        demeaned=run.demeaned,
        mean_fd=run.mean_fd,
        tr=run.tr,
        segments=(segment,),
        kept=cleaned.kept,
    )


def refuse_series_options(dataset: Dataset, kind: Kind) -> None:
    """Refuse an option for time series, such as `window`, in a dataset of maps or matrices."""
    for option in _SERIES_OPTIONS:
        if getattr(dataset, option) not in _HARMLESS_VALUES:
            raise InputError(
                f"`dataset.{option}` is for time series, but each sample here is a "
                f"{'map' if kind == 'map' else 'matrix'}. Remove it."
            )


def _refuse_conn_as_correlations(selection: Selection) -> None:
    """Refuse to read CONN's matrices as r: it saves Fisher's z, or the betas of a regression."""
    kind = selection.dataset.kind
    files = [*selection.listing.files, *(scan.data for scan in selection.scans.values())]
    path = next(filter(is_connectivity_result, files), None)
    if path and kind in ("correlation", "covariance"):
        raise InputError(
            f"{path} is CONN's, so it holds no {kind}s. Set `dataset.kind: fisher_z` if CONN "
            "measured correlations, or `matrix` for the betas of a regression or gPPI."
        )


@dataclass(frozen=True, eq=False)
class _CheckedValues:
    """What a look at one map or matrix shows."""

    stored: StoredSample
    identity: str
    """A hash of the values, which finds the same scan under another name."""
    is_missing: Array
    """(n_nodes,) True at the nodes that have no data."""
    has_odd_diagonal: bool


def _samples_of_values(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> dict[int, list[Sample]]:
    """Return the one sample that each row's map or matrix makes, by number."""
    checked_by_number = {
        number: _check_values(signal, InlineMap(key_of(signal), signal))
        for number, signal in reading.maps.items()
    }
    tasks = [(file, reading.kind) for file in reading.files.values()]
    checked_files = executor.map(_check_file, tasks, "checking files")
    checked_by_number.update(zip(reading.files, checked_files, strict=True))
    displacements = _mean_displacements(selection, reading, executor, problems)

    samples = {}
    for number, checked in checked_by_number.items():
        sample = replace(
            selection.rows[number],
            stored=checked.stored,
            scans=(checked.identity,),
            missing_regions=int(checked.is_missing.sum()),
            absent=frozenset(absent_nodes(checked.is_missing)),
            has_odd_diagonal=checked.has_odd_diagonal,
            mean_fd=displacements.get(number),
        )
        samples[number] = [sample.left_out_if(checked.is_missing.all(), "no region has data")]
    return samples


def _check_file(task: tuple[Cleaner, Kind]) -> _CheckedValues:
    """Return the facts of one file's map or matrix. Reading it also mends a damaged cache entry."""
    file, kind = task
    grid = file.reader.values(file.header.key)
    values = as_map(grid, file.layout) if kind == "map" else as_matrix(grid, file.layout, kind)
    stored = StoredValues(
        key=key_of(values),
        cache=file.reader.cache,
        entry=file.header.key,
        layout=file.layout,
        kind=kind,
    )
    return _check_values(values, stored)


def _check_values(values: Array, stored: StoredSample) -> _CheckedValues:
    """Return the facts of an (n_nodes,) map or an (n_nodes, n_nodes) matrix."""
    is_matrix = values.ndim == 2
    is_missing = np.isnan(values)
    if is_matrix:  # a region is missing if all its off-diagonal entries are
        is_missing = np.asarray((is_missing | np.eye(len(values), dtype=bool)).all(axis=0))
    return _CheckedValues(
        stored=stored,
        identity=identity_of(values),
        is_missing=is_missing,
        has_odd_diagonal=is_matrix and _has_odd_diagonal(values),
    )


def _has_odd_diagonal(matrix: Array) -> bool:
    """Return whether the edges look like correlations, but the diagonal is neither 1 nor blank.

    Odd: edges of 0.3 with a diagonal of 0.8. Not odd: the same with 1, 0 or NaN; and edges of 25.
    """
    known = np.nan_to_num(matrix)
    filled_diagonal = known.diagonal()[known.diagonal() != 0]
    could_be_correlations = bool(np.abs(np.triu(known, 1)).max() <= 1)
    return could_be_correlations and not np.allclose(filled_diagonal, 1, atol=_DIAGONAL_TOLERANCE)


def _mean_displacements(
    selection: Selection, reading: Reading, executor: Executor, problems: Problems
) -> dict[int, float | None]:
    """Return by number the mean framewise displacement in the files beside a map or matrix."""
    scans = {number: file.reader.scan for number, file in reading.files.items()}
    # They are sent to the workers without their data, which can be large.
    with_companions = {
        number: replace(scan, data=Path())
        for number, scan in scans.items()
        if scan.confounds or scan.motion or scan.sidecars
    }
    if not with_companions:
        return {}
    tasks = list(with_companions.values())
    means = executor.try_each(_read_displacement, tasks, "reading motion", task_bytes=0)
    return keep_successes(dict(zip(with_companions, means, strict=True)), selection, problems)


def _read_displacement(scan: Scan) -> float | None:
    tables = [Confounds.read(path) for path in (scan.confounds, scan.motion) if path]
    return mean_displacement(scan, *tables)
