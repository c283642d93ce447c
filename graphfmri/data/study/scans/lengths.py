"""How much of each series is used: combining runs, cropping and windows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.scans.lost_volumes import unknown_times
from graphfmri.data.study.scans.runs import MIN_VOLUMES
from graphfmri.data.study.stored import Segment
from graphfmri.data.study.study import Matching, Sample, remaining
from graphfmri.data.table.columns import id_key, label_key
from graphfmri.errors import InputError
from graphfmri.numerics.series.blocks import Piece, matched_blocks


def combine(samples: list[Sample], by: list[str], session: str | None) -> list[Sample]:
    """Return one sample for each person, value of the columns `by`, and `session` if one is named.

    Held-out runs are never joined with training runs, and those left out stay as they are.
    """
    groups: dict[object, list[Sample]] = defaultdict(list)
    for sample in samples:
        conditions = [label_key(sample.columns.get(column)) for column in by]
        visit = id_key(sample.columns.get(session or ""))
        key = sample if sample.left_out else (sample.subject, sample.held_out, visit, *conditions)
        groups[key].append(sample)
    return [_joined(group) for group in groups.values()]


def _joined(group: list[Sample]) -> Sample:
    """Return the runs as one sample, which keeps the cells on which they all agree."""
    first = group[0]
    if len(group) == 1:
        return first
    for other in group:
        if other.tr != first.tr:
            raise InputError(
                f"{first.place} and {other.place} have different TRs, so they cannot be joined. "
                "Remove `dataset.combine`, or keep one protocol with `dataset.where`."
            )
    shared_cells = {}
    for column, cell in first.columns.items():
        all_agree = all(label_key(run.columns.get(column)) == label_key(cell) for run in group)
        shared_cells[column] = cell if all_agree else None
    motion = [run.mean_fd for run in group if run.mean_fd is not None]
    return replace(
        first,
        columns=shared_cells,
        file="; ".join(dict.fromkeys(run.file for run in group)),
        scans=tuple(scan for run in group for scan in run.scans),
        segments=tuple(segment for run in group for segment in run.segments),
        kept=np.concatenate([run.kept for run in group if run.kept is not None]),
        flat_regions=max(run.flat_regions for run in group),
        missing_regions=max(run.missing_regions for run in group),
        absent=frozenset().union(*(run.absent for run in group)),
        demeaned=any(run.demeaned for run in group),
        mean_fd=float(np.mean(motion)) if motion else None,
    )


def varies_within_people(samples: list[Sample], column: str) -> bool:
    """Return whether anyone has samples with different values in this column."""
    pairs = {(sample.subject, label_key(sample.columns.get(column))) for sample in samples}
    return len(pairs) > len({sample.subject for sample in samples})


def matched_within_people(samples: list[Sample], matching: Matching) -> list[Sample]:
    """Return the samples, with each person's made equally long.

    Under `blocks`, samples made of blocks or of several runs also get equally many of those,
    pair by pair of one length. Any others are cropped to the person's shortest.
    """
    by_person = defaultdict(list)
    for sample in remaining(samples):
        by_person[sample.subject, sample.held_out].append(sample)
    matched: dict[Sample, Sample] = {}
    for group in by_person.values():
        has_blocks = any(
            len(sample.segments) > 1 or sample.segments[0].by_events for sample in group
        )
        if matching == "blocks" and has_blocks and len(group) > 1:
            masks = [[block.kept for block in _blocks_of(sample)] for sample in group]
            for sample, pieces in zip(group, matched_blocks(masks), strict=True):
                matched[sample] = _made_of(sample, pieces)
        else:
            shortest = min(sample.volumes for sample in group)
            matched |= {sample: cropped(sample, shortest) for sample in group}
    return [matched.get(sample, sample) for sample in samples]


class _PlacedBlock(NamedTuple):
    """One of a sample's blocks, and where it lies."""

    segment: Segment
    start: int
    """Its first volume in the segment's run."""
    kept: Array
    """(n_volumes_in_block,) False at censored volumes."""


def _blocks_of(sample: Sample) -> list[_PlacedBlock]:
    """Return the blocks of a sample that has not been cropped, in order."""
    kept = np.asarray(sample.kept)
    blocks = []
    n_before = 0
    for segment in sample.segments:
        for start, stop in segment.blocks:
            size = stop - start
            blocks.append(_PlacedBlock(segment, start, kept[n_before : n_before + size]))
            n_before += size
    return blocks


def _made_of(sample: Sample, pieces: list[Piece]) -> Sample:
    """Return the sample with only these pieces: (index of a block, start and stop within it)."""
    blocks = _blocks_of(sample)
    segments = []
    masks = []
    for index, start, stop in pieces:
        block = blocks[index]
        in_run = (block.start + start, block.start + stop)
        segments.append(replace(block.segment, blocks=(in_run,)))
        masks.append(block.kept[start:stop])
    kept = np.concatenate(masks)
    return replace(
        sample, segments=tuple(segments), kept=kept, cropped=sample.volumes - int(kept.sum())
    )


def cropped(sample: Sample, volumes: int) -> Sample:
    """Return the sample, ended as soon as it has this many usable volumes."""
    if sample.left_out or sample.kept is None or sample.volumes <= volumes:
        return sample
    stop = np.flatnonzero(sample.kept)[volumes - 1] + 1
    return replace(
        sample, kept=sample.kept[:stop], cropped=sample.cropped + sample.volumes - volumes
    )


def windows(series: Sample, seconds: float) -> list[Sample]:
    """Return the consecutive windows of a series. A remainder is dropped.

    A window is left out if over half of it is censored, and a series if it fills no window.
    """
    if series.left_out or series.kept is None:
        return [series]
    require_known_times([series], "`dataset.window`")
    size = _window_volumes(series, seconds)
    fewest_usable = max(MIN_VOLUMES, size / 2)
    reason = "too much of the window is censored"
    parts = []
    for start in range(0, len(series.kept) - size + 1, size):
        window = replace(series, start=start, kept=series.kept[start : start + size])
        parts.append(window.left_out_if(window.volumes < fewest_usable, reason))
    return parts or [replace(series, left_out=f"shorter than one window of {seconds:g} s")]


def require_known_times(samples: Sequence[Sample], needed_by: str) -> None:
    """Refuse series from which another tool removed volumes at unknown places."""
    for sample in samples:
        unplaced = max((segment.unplaced_volumes for segment in sample.segments), default=0)
        if unplaced:
            raise InputError(f"{sample.file}: {unknown_times(unplaced, needed_by)}")


def _window_volumes(series: Sample, seconds: float) -> int:
    """Return how many volumes of this series a window of `seconds` holds."""
    if series.tr is None:
        raise InputError(f"{series.place}: `dataset.window` needs its TR. Set `dataset.tr`.")
    size = round(seconds / series.tr)
    if size < MIN_VOLUMES:
        raise InputError(
            f"`dataset.window` of {seconds:g} s holds {size} volumes at a TR of {series.tr:g} s. "
            f"Make it at least {MIN_VOLUMES * series.tr:g}."
        )
    return size
