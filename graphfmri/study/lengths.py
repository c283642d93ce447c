"""How much of each series is used: combining runs, cropping and windows."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.columns import id_key, label_key
from graphfmri.study.runs import MIN_VOLUMES
from graphfmri.study.study import Sample, remaining

_TELLING_AUC, _TELLING_CORRELATION = 0.8, 0.5


def combine(samples: list[Sample], by: list[str], session: str | None) -> list[Sample]:
    """One sample for each person, session if one is named, and value of the columns `by`."""
    groups: dict[object, list[Sample]] = defaultdict(list)
    for sample in samples:
        values = [label_key(sample.columns.get(column)) for column in by]
        visit = id_key(sample.columns.get(session or ""))
        key = sample if sample.left_out else (sample.subject, visit, *values)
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
        mean_fd=float(np.mean(motion)) if motion else None,
    )


def share_varying_within(samples: list[Sample], target: Array) -> float:
    """The share of people whose samples have more than one value of the target."""
    values = defaultdict(set)
    for sample, value in zip(samples, target.tolist(), strict=True):
        values[sample.subject].add(value)
    return float(np.mean([len(own) > 1 for own in values.values()]))


def cropped_within_people(samples: list[Sample]) -> list[Sample]:
    shortest: dict[str, int] = {}
    for sample in remaining(samples):
        shortest[sample.subject] = min(sample.volumes, shortest.get(sample.subject, sample.volumes))
    return [cropped(sample, shortest.get(sample.subject, 0)) for sample in samples]


def cropped(sample: Sample, volumes: int) -> Sample:
    """The series up to its usable volume number `volumes`."""
    if sample.left_out or sample.kept is None or sample.volumes <= volumes:
        return sample
    stop = np.flatnonzero(sample.kept)[volumes - 1] + 1
    return replace(sample, kept=sample.kept[:stop], cropped=sample.volumes - volumes)


def refuse_telling_lengths(samples: list[Sample], target: Array, is_class: bool) -> None:
    """A shorter series gives a noisier graph, and a model can learn that in place of the target."""
    volumes = pd.Series([sample.volumes for sample in samples])
    if volumes.nunique() == 1:
        return
    ranks = volumes.rank().to_numpy()
    if is_class:
        aucs = [_auc(ranks, target == code) for code in np.unique(target)]
        strength = max(max(aucs), 1 - min(aucs))
        telling, measure = strength >= _TELLING_AUC, "AUC"
    else:
        strength = abs(np.corrcoef(ranks, pd.Series(target).rank())[0, 1])
        telling, measure = strength >= _TELLING_CORRELATION, "rank correlation"
    if telling:
        raise InputError(
            f"The number of usable volumes ({volumes.min()} to {volumes.max()}) predicts the "
            f"target by itself ({measure} {strength:.2f}), so a model could score well on length "
            "alone. Set `dataset.length` to `shortest` or a number of volumes, or to `keep` to "
            "accept that."
        )


def _auc(ranks: Array, inside: Array) -> float:
    n_inside = inside.sum()
    return float((ranks[inside].mean() - (n_inside + 1) / 2) / (len(ranks) - n_inside))


def windows(series: Sample, seconds: float) -> list[Sample]:
    """Consecutive windows of a series; a remainder is dropped."""
    if series.left_out or series.kept is None:
        return [series]
    size = _window_volumes(series, seconds)
    starts = range(0, len(series.kept) - size + 1, size)
    parts = [replace(series, start=i, kept=series.kept[i : i + size]) for i in starts]
    fewest, reason = max(MIN_VOLUMES, size / 2), "too much of the window is censored"
    parts = [part.left_out_if(part.volumes < fewest, reason) for part in parts]
    return parts or [replace(series, left_out=f"shorter than one window of {seconds:g} s")]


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
