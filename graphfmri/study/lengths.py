"""How much of each series is used: combining runs, cropping and windows."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.columns import id_key, label_key
from graphfmri.study.candidates import Candidate, remaining
from graphfmri.study.runs import MIN_VOLUMES

_TELLING_AUC, _TELLING_CORRELATION = 0.8, 0.5


def combine(candidates: list[Candidate], by: list[str], session: str | None) -> list[Candidate]:
    """One sample for each person, session if one is named, and value of the columns `by`."""
    groups: dict[object, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        values = [label_key(candidate.columns.get(column)) for column in by]
        visit = id_key(candidate.columns.get(session or ""))
        key = candidate if candidate.left_out else (candidate.subject, visit, *values)
        groups[key].append(candidate)
    return [_joined(group) for group in groups.values()]


def _joined(group: list[Candidate]) -> Candidate:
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
        segments=tuple(segment for run in group for segment in run.segments),
        kept=np.concatenate([run.kept for run in group if run.kept is not None]),
        flat_regions=max(run.flat_regions for run in group),
        missing_regions=max(run.missing_regions for run in group),
        mean_fd=float(np.mean(motion)) if motion else None,
    )


def leave_out_short(candidates: list[Candidate], volumes: int, option: str) -> None:
    for candidate in remaining(candidates):
        if candidate.volumes < volumes:
            candidate.left_out = f"fewer than {volumes} usable volumes (`{option}`)"


def share_varying_within(samples: list[Candidate], target: Array) -> float:
    """The share of people whose samples have more than one value of the target."""
    values = defaultdict(set)
    for sample, value in zip(samples, target.tolist(), strict=True):
        values[sample.subject].add(value)
    return float(np.mean([len(own) > 1 for own in values.values()]))


def crop_within_people(samples: list[Candidate]) -> None:
    shortest: dict[str, int] = {}
    for sample in samples:
        shortest[sample.subject] = min(sample.volumes, shortest.get(sample.subject, sample.volumes))
    for sample in samples:
        crop(sample, shortest[sample.subject])


def crop(sample: Candidate, volumes: int) -> None:
    """Keep the series up to its usable volume number `volumes`."""
    if sample.kept is not None and sample.volumes > volumes:
        sample.cropped = sample.volumes - volumes
        sample.kept = sample.kept[: np.flatnonzero(sample.kept)[volumes - 1] + 1]


def refuse_telling_lengths(samples: list[Candidate], target: Array, is_class: bool) -> None:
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


def cut_windows(candidates: list[Candidate], seconds: float) -> list[Candidate]:
    """Consecutive windows of each series; a remainder is dropped."""
    windows = []
    for series in candidates:
        if series.left_out or series.kept is None:
            windows.append(series)
            continue
        size = _window_volumes(series, seconds)
        starts = range(0, len(series.kept) - size + 1, size)
        if not starts:
            windows.append(replace(series, left_out=f"shorter than one window of {seconds:g} s"))
        for start in starts:
            window = replace(series, start=start, kept=series.kept[start : start + size])
            if window.volumes < max(MIN_VOLUMES, size / 2):
                window.left_out = "too much of the window is censored"
            windows.append(window)
    return windows


def _window_volumes(series: Candidate, seconds: float) -> int:
    if series.tr is None:
        raise InputError(f"{series.place}: `dataset.window` needs its TR. Set `dataset.tr`.")
    size = round(seconds / series.tr)
    if size < MIN_VOLUMES:
        raise InputError(
            f"`dataset.window` of {seconds:g} s holds {size} volumes at a TR of {series.tr:g} s. "
            f"Make it at least {MIN_VOLUMES * series.tr:g}."
        )
    return size
