"""From a `dataset` section to a study: list, select, read, clean, cut and crop."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.config.datasets import Dataset
from graphfmri.errors import InputError, Problems
from graphfmri.io.columns import as_numbers, is_missing, optional_column, text_table
from graphfmri.io.files import hash_files
from graphfmri.io.grid import Grid
from graphfmri.runtime.executor import Executor
from graphfmri.signals.atlas import Atlas
from graphfmri.sources import list_source
from graphfmri.sources.listing import SESSION_COLUMNS, Context, Listing, Scan
from graphfmri.study import lengths, quality
from graphfmri.study import stage1_select as selection
from graphfmri.study.candidates import Candidate, remaining
from graphfmri.study.confounds import STRATEGY_DESCRIPTIONS
from graphfmri.study.samples import StoredSeries
from graphfmri.study.stage3_clean import Gathered, gather_maps, gather_scans
from graphfmri.study.study import StoredSample, Study
from graphfmri.study.targets import encode_target
from graphfmri.study.voxels import store_signals, voxel_grid

TargetUse = Literal["required", "optional", "unused"]
Encoded = tuple[Array | None, list[str] | None]

_SERIES_OPTIONS = ("events", "window", "combine", "min_volumes", "denoise", "length")


def load_study(
    dataset: Dataset,
    atlas: Atlas | None,
    executor: Executor,
    *,
    seed: int = 0,
    draw: int = 0,
    voxelwise: bool = False,
    target: TargetUse = "required",
    match_within: bool | None = None,
) -> Study:
    """Read a dataset, or raise one `InputError` with the problems of all its files.

    With `voxelwise`, each voxel is a region and samples have a signal but no series. An
    `optional` target may be absent or incomplete, and is then None. `match_within` decides, in
    place of the target, whether `length: match` crops each person's samples to their shortest.
    """
    listing = list_source(dataset, Context(executor.cache, seed, draw))
    problems = Problems()
    with problems.collect():
        rows = selection.select_rows(listing, dataset, target != "unused", problems)
        if target == "required":
            _check_target_early(list(rows.values()), listing, dataset, problems)
        gathered, atlas = _gather(rows, listing, dataset, atlas, executor, voxelwise, problems)
        _report_duplicates(gathered, target, problems)
        _refuse_series_options(dataset, gathered)
    problems.raise_any()

    candidates = [cut for row in rows.values() for cut in gathered.samples.get(row, [row])]
    if dataset.events:
        candidates = selection.select_cuts(candidates, listing, dataset)
    table = selection.table_of(candidates)
    column = optional_column(table, selection.target_name(dataset) or "")
    if target == "required":
        column = selection.target_column(table, dataset, listing.origin)
        selection.leave_out_unlabelled(candidates, column)
    if dataset.combine:
        candidates = _combine(candidates, table, column, dataset)
    if dataset.min_volumes:
        lengths.leave_out_short(candidates, dataset.min_volumes, "min_volumes")
    if isinstance(dataset.length, int):
        lengths.leave_out_short(candidates, dataset.length, "length")

    def encoded() -> Encoded:
        return _encode(_usable(candidates), column, target, dataset, listing)

    matched, common = False, None
    if gathered.kind == "series":
        matched, common = _crop(_usable(candidates), encoded(), dataset, target, match_within)
    for origin, sample in enumerate(remaining(candidates)):
        sample.origin = origin
    if dataset.window:
        candidates = lengths.cut_windows(candidates, dataset.window)
    if dataset.events or dataset.window or dataset.combine:
        _renumber(candidates)

    samples = _usable(candidates)
    values, classes = encoded()
    table = _with_motion(samples)
    standard = any(run.denoising in STRATEGY_DESCRIPTIONS for run in gathered.runs)
    return Study(
        kind="matrix" if gathered.kind == "fisher_z" else gathered.kind,
        samples=_handles(samples, gathered, executor, voxelwise),
        table=table,
        subjects=np.array([sample.subject for sample in samples]),
        origins=np.unique([sample.origin for sample in samples], return_inverse=True)[1],
        positions=np.array([sample.position for sample in samples]),
        target=values,
        classes=classes,
        region_names=gathered.regions.names,
        named_regions=gathered.regions.named,
        atlas=atlas,
        trs=np.array([sample.tr for sample in samples], float),
        volumes=np.array([sample.volumes for sample in samples]),
        quality=quality.quality_table(candidates, dataset),
        input_hashes=hash_files(list(listing.files)) | gathered.hashes,
        content_hashes=frozenset(gathered.identities),
        description=listing.description,
        simulated=listing.simulated,
        graph=listing.graph,
        notes=[
            *listing.notes,
            *gathered.notes,
            *quality.data_notes(candidates, gathered.runs, voxelwise),
        ],
        methods=quality.methods_sentences(dataset, gathered.runs, samples),
        citations=[*listing.citations, *[quality.DENOISING_CITATION] * standard],
        denoising=frozenset(run.denoising for run in gathered.runs),
        target_name=None if target == "unused" else column,
        matched_within=matched,
        common_volumes=common,
    )


def _check_target_early(
    rows: list[Candidate], listing: Listing, dataset: Dataset, problems: Problems
) -> None:
    """Report a bad target along with the files' problems, and spare unlabelled rows the reading."""
    if dataset.events and not optional_column(listing.table, selection.target_name(dataset) or ""):
        return
    with problems.collect():
        column = selection.target_column(listing.table, dataset, listing.origin)
        selection.leave_out_unlabelled(rows, column)
        if listing.scan:
            _encode(_usable(rows), column, "required", dataset, listing)


def _gather(
    rows: dict[int, Candidate],
    listing: Listing,
    dataset: Dataset,
    atlas: Atlas | None,
    executor: Executor,
    voxelwise: bool,
    problems: Problems,
) -> tuple[Gathered, Atlas | None]:
    _usable(list(rows.values()))
    wanted = {number: row for number, row in rows.items() if row.left_out is None}
    listing.prepare(list(wanted))
    scans: dict[Candidate, Scan] = {}
    if listing.scan:
        for number, row in rows.items():
            # A row that is left out needs no files, but is named by them where it has any.
            with (Problems() if row.left_out else problems).collect(f"{row.place}: "):
                scan = listing.scan(number)
                row.file = str(scan.data) if isinstance(scan.data, Path) else ""
                if row.left_out is None:
                    scans[row] = scan
        if not scans:
            problems.raise_any()
    if voxelwise:
        atlas = voxel_grid(list(scans.values()), atlas)
    if listing.maps is None:
        return gather_scans(scans, dataset, atlas, executor, voxelwise, problems), atlas
    maps = Grid(listing.maps.values[list(wanted)], listing.maps.column_names)
    origin = str(listing.files[-1]) if listing.files else listing.origin
    return gather_maps(list(wanted.values()), maps, origin, dataset, atlas), atlas


def _report_duplicates(gathered: Gathered, use: TargetUse, problems: Problems) -> None:
    for duplicate in gathered.duplicates:
        if use == "unused":  # a graph's data are never split, so nothing can leak
            gathered.notes.append(f"{duplicate}, so that scan counts twice.")
        else:
            problems.add(
                f"{duplicate}, which would leak between training and test. Remove one, or "
                "correct its file."
            )


def _refuse_series_options(dataset: Dataset, gathered: Gathered) -> None:
    if gathered.kind == "series":
        return
    for option in _SERIES_OPTIONS:
        if getattr(dataset, option) not in (None, "none", "match", "keep"):
            raise InputError(
                f"`dataset.{option}` is for time series, but each sample here is a "
                f"{'map' if gathered.kind == 'map' else 'matrix'}. Remove it."
            )
    if dataset.kind not in (None, gathered.kind):
        raise InputError("Each row of `maps` is a map. Remove `dataset.kind`.")


def _usable(candidates: list[Candidate]) -> list[Candidate]:
    if samples := remaining(candidates):
        return samples
    raise InputError(" ".join(["No sample is left.", *quality.left_out_notes(candidates)]))


def _encode(
    samples: list[Candidate], column: str | None, use: TargetUse, dataset: Dataset, listing: Listing
) -> Encoded:
    if column is None or use == "unused":
        return None, None
    positive = listing.positives.get(column)
    if use == "required":
        return encode_target(samples, column, dataset, positive)
    if not any(is_missing(sample.columns.get(column)) for sample in samples):
        with suppress(InputError):
            return encode_target(samples, column, dataset, positive)
    return None, None


def _combine(
    candidates: list[Candidate], table: pd.DataFrame, target: str | None, dataset: Dataset
) -> list[Candidate]:
    if dataset.events and dataset.events.unit == "block":
        raise InputError("`dataset.combine` would undo `events.unit: block`. Remove one of them.")
    session = optional_column(table, *SESSION_COLUMNS) if dataset.combine == "session" else None
    if dataset.combine == "session" and session is None:
        raise InputError("`dataset.combine: session` needs a `session` column. Use `subject`.")
    conditions = [target, *(optional_column(table, name) for name in ("condition", "task"))]
    if dataset.events:
        conditions.append(dataset.events.column)
    return lengths.combine(candidates, list(filter(None, conditions)), session)


def _crop(
    samples: list[Candidate],
    encoded: Encoded,
    dataset: Dataset,
    use: TargetUse,
    match_within: bool | None,
) -> tuple[bool, int | None]:
    """Apply `length`. Returns whether it matched within people, and any common length."""
    if dataset.length == "keep":
        return False, None
    if dataset.length != "match":
        shortest = min(sample.volumes for sample in samples)
        common = shortest if dataset.length == "shortest" else dataset.length
        for sample in samples:
            lengths.crop(sample, common)
        return False, common
    target, classes = encoded
    varying = 0 if target is None else lengths.share_varying_within(samples, target)
    matched = varying > 0 if match_within is None else match_within
    if matched:
        lengths.crop_within_people(samples)
    # Matching cannot help where most people have one value. Windows are all of one length.
    if target is not None and use == "required" and varying < 0.5 and not dataset.window:
        lengths.refuse_telling_lengths(samples, target, classes is not None)
    return matched, None


def _renumber(candidates: list[Candidate]) -> None:
    for candidate in candidates:
        candidate.position = -1
    for position, sample in enumerate(remaining(candidates)):
        sample.position = position


def _with_motion(samples: list[Candidate]) -> pd.DataFrame:
    """The samples' table. It gains `mean_fd` from the confounds, or lends them its own."""
    table = selection.table_of(samples)
    if column := optional_column(table, "mean_fd"):
        if (own := as_numbers(table[column])) is not None:
            for sample, value in zip(samples, own.tolist(), strict=True):
                sample.mean_fd = value
    elif any(sample.mean_fd is not None for sample in samples):
        motion = [None if sample.mean_fd is None else repr(sample.mean_fd) for sample in samples]
        table = text_table(table.to_dict("list") | {"mean_fd": motion})
    return table


def _handles(
    samples: list[Candidate], gathered: Gathered, executor: Executor, voxelwise: bool
) -> list[StoredSample]:
    if gathered.kind != "series":
        return [sample.stored for sample in samples if sample.stored]
    series = [
        StoredSeries(executor.cache, s.segments, s.tr, s.start, s.start + s.volumes + s.censored)
        for s in samples
    ]
    return [*(store_signals(series, gathered, executor) if voxelwise else series)]
