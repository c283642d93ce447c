"""Both passes over the data of the wanted rows, which turn each row into its samples."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from graphfmri.config.datasets import Dataset
from graphfmri.errors import InputError, Problems
from graphfmri.io.columns import column_key
from graphfmri.io.grid import Grid
from graphfmri.io.nifti import open_image
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.signals.atlas import Atlas
from graphfmri.signals.blocks import take_blocks
from graphfmri.sources.listing import Scan
from graphfmri.study.candidates import Candidate
from graphfmri.study.layout import (
    COLUMNS,
    Kind,
    Layout,
    Regions,
    expected_regions,
    settle_axes,
    settle_kind,
    settle_regions,
)
from graphfmri.study.runs import Cleaned, Cleaner, Run, clean_run, identity_of
from graphfmri.study.samples import InlineMap, Segment, StoredValues, as_map, as_matrix
from graphfmri.study.stage2_read import Header, Reader, StoredAtlas, read_header

_COPIES_WHILE_CLEANING = 6


@dataclass(eq=False)
class Gathered:
    kind: Kind
    regions: Regions
    samples: dict[Candidate, list[Candidate]] = field(default_factory=dict)
    """What became of each row."""
    identities: dict[str, str] = field(default_factory=dict)
    """The place of each scan, by the hash of its data."""
    duplicates: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    cleaners: dict[str, Cleaner] = field(default_factory=dict)
    """By cache entry."""
    notes: list[str] = field(default_factory=list)
    task_bytes: int = 0

    def add(self, row: Candidate, samples: list[Candidate], identity: str) -> None:
        self.samples[row] = samples
        place = _described(row)
        if row.left_out is None and self.identities.setdefault(identity, place) != place:
            self.duplicates.append(f"{self.identities[identity]} and {place} hold the same data")


def gather_maps(
    rows: list[Candidate], maps: Grid, origin: str, dataset: Dataset, atlas: Atlas | None
) -> Gathered:
    """`maps` has one row for each of `rows`."""
    problems = Problems()
    files = {origin: (maps.values.shape[1], maps.column_names)}
    regions, orders = settle_regions(files, expected_regions(dataset, atlas), atlas, problems)
    problems.raise_any()
    signals = Layout(COLUMNS, orders[origin]).apply(maps.values)
    signals = np.where(np.isfinite(signals), signals, np.nan)
    gathered = Gathered("map", regions)
    for row, signal in zip(rows, signals, strict=True):
        row.stored = InlineMap(key_of(signal), signal)
        _note_missing(row, int(np.isnan(signal).sum()), regions)
        gathered.add(row, [row], identity_of(signal))
    return gathered


def gather_scans(
    scans: dict[Candidate, Scan],
    dataset: Dataset,
    atlas: Atlas | None,
    executor: Executor,
    voxelwise: bool,
    problems: Problems,
) -> Gathered:
    """Files that cannot be used are added to `problems`, and the others are still read."""
    executor.require_visible([path for scan in scans.values() for path in scan.paths])
    stored = StoredAtlas.of(atlas, executor.cache, voxelwise) if atlas else None
    rows = {_described(row): row for row in scans}
    readers = {
        place: Reader(scans[row], executor.cache, dataset.variable, stored)
        for place, row in rows.items()
    }
    images = [reader.scan.data for reader in readers.values() if reader.is_image]
    if images and atlas is None:
        raise InputError(
            f"{images[0]} is an image, so the config needs a `parcellation`, such as "
            "`{atlas: schaefer, resolution: 200}`."
        )
    task_bytes = _voxel_bytes(images[0], atlas) if voxelwise and images and atlas else 0
    headers = {}
    results = executor.map(read_header, list(readers.values()), "reading files", task_bytes)
    for place, result in zip(readers, results, strict=True):
        if isinstance(result, InputError):
            problems.add(*_located(rows[place], result))
        else:
            headers[place] = result
    if not headers:
        problems.raise_any()

    gathered, layouts = _settle(headers, dataset, atlas, voxelwise, problems)
    gathered.task_bytes = task_bytes
    tasks = [Cleaner(readers[p], headers[p], layout, dataset) for p, layout in layouts.items()]
    readable = [rows[place] for place in layouts]
    if gathered.kind == "series":
        _add_runs(gathered, readable, tasks, executor, problems)
    else:
        _add_values(gathered, readable, tasks, executor)
    return gathered


def _settle(
    headers: dict[str, Header],
    dataset: Dataset,
    atlas: Atlas | None,
    voxelwise: bool,
    problems: Problems,
) -> tuple[Gathered, dict[str, Layout]]:
    kind = settle_kind(headers, dataset.kind, problems)
    if not headers:
        problems.raise_any()
    if atlas and voxelwise:
        gathered = Gathered(kind, Regions(atlas.names.tolist(), True))
        return gathered, dict.fromkeys(headers, Layout(COLUMNS))
    count = expected_regions(dataset, atlas)
    axes, notes = settle_axes(headers, kind, count, problems)
    if not axes:
        problems.raise_any()
    shared: dict[str, list[str] | None] = {}  # thousands of files bear the same names
    files = {}
    for place, axis in axes.items():
        header = headers[place]
        files[place] = (
            header.shape[axis],
            shared.setdefault(header.labels[axis], header.names(axis)),
        )
    regions, orders = settle_regions(files, count, atlas, problems)
    layouts = {
        place: Layout(axes[place], None if headers[place].parcellated else order)
        for place, order in orders.items()
    }
    return Gathered(kind, regions, notes=notes), layouts


def _add_runs(
    gathered: Gathered,
    rows: list[Candidate],
    tasks: list[Cleaner],
    executor: Executor,
    problems: Problems,
) -> None:
    largest = max((math.prod(task.header.shape) for task in tasks), default=0)
    gathered.task_bytes = 8 * _COPIES_WHILE_CLEANING * largest
    results = executor.map(clean_run, tasks, "cleaning runs", gathered.task_bytes)
    denoised: dict[str, str] = {}
    for row, task, result in zip(rows, tasks, results, strict=True):
        if isinstance(result, InputError):
            problems.add(*_located(row, result))
            continue
        denoised.setdefault(result.run.denoising, _described(row))
        gathered.hashes |= result.hashes
        gathered.runs.append(result.run)
        gathered.cleaners[result.entry] = task
        with problems.collect():
            gathered.add(row, _samples_of_run(row, result, task.options), result.run.identity)
    if len(denoised) > 1:
        problems.add(
            f"{' and '.join(denoised.values())} would be denoised differently, because their "
            "confounds files differ or are missing. Make them alike, or set `dataset.denoise`."
        )


def _samples_of_run(row: Candidate, cleaned: Cleaned, options: Dataset) -> list[Candidate]:
    run = cleaned.run
    row.tr, row.mean_fd, row.left_out, row.kept = run.tr, run.mean_fd, run.left_out, cleaned.kept
    row.flat_regions, row.missing_regions = run.flat_regions, run.missing_regions
    row.segments = (Segment(cleaned.entry, run.content, None),)
    if run.cuts is None or options.events is None:
        return [row]
    taken = set(map(column_key, row.columns))
    if column_key(options.events.column) in taken:
        raise InputError(
            f"Both the table and the events have a column '{options.events.column}'. Rename one."
        )
    samples = []
    for cut in run.cuts:
        added = {"condition": cut.columns[options.events.column]} | cut.columns
        columns = row.columns | {k: v for k, v in added.items() if column_key(k) not in taken}
        blocks = tuple(block for block in cut.blocks if cleaned.kept[slice(*block)].any())
        samples.append(
            replace(
                row,
                columns=columns,
                segments=(Segment(cleaned.entry, run.content, blocks),),
                kept=take_blocks(cleaned.kept, blocks or cut.blocks),
                left_out=row.left_out or (None if blocks else "all its volumes are censored"),
            )
        )
    return samples


def _add_values(
    gathered: Gathered, rows: list[Candidate], tasks: list[Cleaner], executor: Executor
) -> None:
    kind = gathered.kind
    results = executor.map(_check_values, [(task, kind) for task in tasks], "checking files")
    for row, task, (key, identity, missing) in zip(rows, tasks, results, strict=True):
        row.stored = StoredValues(key, executor.cache, task.header.key, task.layout, kind)
        gathered.hashes |= task.header.hashes
        _note_missing(row, missing, gathered.regions)
        gathered.add(row, [row], identity)


def _check_values(task: tuple[Cleaner, Kind]) -> tuple[str, str, int]:
    """A map's or matrix's key, identity and count of missing regions. Mends a damaged entry."""
    cleaner, kind = task
    values = cleaner.reader.values(cleaner.header.key)
    if kind == "map":
        values = as_map(values, cleaner.layout)
        missing = np.isnan(values).sum()
    else:
        values = as_matrix(values, cleaner.layout, kind)
        missing = (np.isnan(values) | np.eye(len(values), dtype=bool)).all(axis=0).sum()
    return key_of(values), identity_of(values), int(missing)


def _note_missing(row: Candidate, missing: int, regions: Regions) -> None:
    row.missing_regions = missing
    if missing == len(regions.names):
        row.left_out = "no region has data"


def _described(row: Candidate) -> str:
    return row.place if row.file in row.place else f"{row.place} ({row.file})"


def _located(row: Candidate, error: InputError) -> list[str]:
    """Each problem with its row and file, unless it names them already."""
    located = []
    for problem in error.problems:
        named = bool(row.file) and row.file in problem
        if named and row.place == row.file:
            located.append(problem)
        else:
            located.append(f"{row.place if named else _described(row)}: {problem}")
    return located


def _voxel_bytes(image: object, atlas: Atlas) -> int:
    n_volumes = open_image(Path(str(image))).n_volumes
    return 8 * _COPIES_WHILE_CLEANING * n_volumes * len(atlas.labels)
