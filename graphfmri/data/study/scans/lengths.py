"""How much of each series is used: combining runs, cropping and windows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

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
    """One sample for each person, session if one is named, and value of the columns `by`."""
    groups: dict[object, list[Sample]] = defaultdict(list)
    for sample in samples:
        values = [label_key(sample.columns.get(column)) for column in by]
        visit = id_key(sample.columns.get(session or ""))
        key = sample if sample.left_out else (sample.subject, sample.held_out, visit, *values)
        groups[key].append(sample)
    return [_joined(group) for group in groups.values()]


def _joined(group: list[Sample]) -> Sample:
    first = group[0]
    if len(group) == 1:
        return first
    for other in group:
        if other.tr != first.tr:
            raise InputError(
                f"{first.place} and {other.place} have different TRs, so they cannot be joined. "
                "Remove `dataset.combine`, or keep one protocol with `dataset.where`."
            )
    shared = {
        column: value
        if all(label_key(run.columns.get(column)) == label_key(value) for run in group)
        else None
        for column, value in first.columns.items()
    }
    motion = [run.mean_fd for run in group if run.mean_fd is not None]
    return replace(
        first,
        columns=shared,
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
    pairs = {(sample.subject, label_key(sample.columns.get(column))) for sample in samples}
    return len(pairs) > len({sample.subject for sample in samples})


def matched_within_people(samples: list[Sample], matching: Matching) -> list[Sample]:
    """A person's samples with one length, and one number and length of blocks or runs."""
    people = defaultdict(list)
    for sample in remaining(samples):
        people[sample.subject, sample.held_out].append(sample)
    matched: dict[Sample, Sample] = {}
    for own in people.values():
        in_blocks = any(len(s.segments) > 1 or s.segments[0].by_events for s in own)
        if matching == "blocks" and in_blocks and len(own) > 1:
            pieces = matched_blocks([[kept for *_, kept in _blocks_of(sample)] for sample in own])
            matched |= {s: _made_of(s, chosen) for s, chosen in zip(own, pieces, strict=True)}
        else:
            shortest = min(sample.volumes for sample in own)
            matched |= {sample: cropped(sample, shortest) for sample in own}
    return [matched.get(sample, sample) for sample in samples]


def _blocks_of(sample: Sample) -> list[tuple[Segment, int, Array]]:
    """Each block's segment, its start in that run, and its mask of kept volumes."""
    blocks = [(segment, block) for segment in sample.segments for block in segment.blocks]
    masks = np.split(np.asarray(sample.kept), np.cumsum([b - a for _, (a, b) in blocks])[:-1])
    return [(segment, a, kept) for (segment, (a, _)), kept in zip(blocks, masks, strict=True)]


def _made_of(sample: Sample, pieces: list[Piece]) -> Sample:
    blocks, segments, masks = _blocks_of(sample), [], []
    for index, start, stop in pieces:
        segment, offset, kept = blocks[index]
        segments.append(replace(segment, blocks=((offset + start, offset + stop),)))
        masks.append(kept[start:stop])
    kept = np.concatenate(masks)
    return replace(
        sample, segments=tuple(segments), kept=kept, cropped=sample.volumes - int(kept.sum())
    )


def cropped(sample: Sample, volumes: int) -> Sample:
    """The series up to its usable volume number `volumes`."""
    if sample.left_out or sample.kept is None or sample.volumes <= volumes:
        return sample
    stop = np.flatnonzero(sample.kept)[volumes - 1] + 1
    return replace(
        sample, kept=sample.kept[:stop], cropped=sample.cropped + sample.volumes - volumes
    )


def windows(series: Sample, seconds: float) -> list[Sample]:
    """Consecutive windows of a series; a remainder is dropped."""
    if series.left_out or series.kept is None:
        return [series]
    require_known_times([series], "`dataset.window`")
    size = _window_volumes(series, seconds)
    starts = range(0, len(series.kept) - size + 1, size)
    parts = [replace(series, start=i, kept=series.kept[i : i + size]) for i in starts]
    fewest, reason = max(MIN_VOLUMES, size / 2), "too much of the window is censored"
    parts = [part.left_out_if(part.volumes < fewest, reason) for part in parts]
    return parts or [replace(series, left_out=f"shorter than one window of {seconds:g} s")]


def require_known_times(samples: Sequence[Sample], needed_by: str) -> None:
    """Refuse series from which another tool removed volumes at unknown places."""
    for sample in samples:
        unplaced = max((segment.unplaced_volumes for segment in sample.segments), default=0)
        if unplaced:
            raise InputError(f"{sample.file}: {unknown_times(unplaced, needed_by)}")


def _window_volumes(series: Sample, seconds: float) -> int:
    if series.tr is None:
        raise InputError(f"{series.place}: `dataset.window` needs its TR. Set `dataset.tr`.")
    size = round(seconds / series.tr)
    if size < MIN_VOLUMES:
        raise InputError(
            f"`dataset.window` of {seconds:g} s holds {size} volumes at a TR of {series.tr:g} s. "
            f"Make it at least {MIN_VOLUMES * series.tr:g}."
        )
    return size
