"""What a scan's JSON sidecars say. The first that has a field wins."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.file_access import reading
from graphfmri.data.sources.companions import GIGA_CONNECTOME
from graphfmri.data.sources.listing import Scan
from graphfmri.errors import InputError
from graphfmri.limits import MAX_TR, MIN_TR

_MOST_JITTER = 0.02
"""The share of the TR by which steps between volumes may differ, as when times were rounded."""


class _Field(NamedTuple):
    """One field of one sidecar."""

    path: Path
    name: str
    value: Array
    """One number, or one for each volume."""


def stated_tr(scan: Scan) -> float | None:
    """Return the TR that the table or a sidecar gives, in seconds."""
    if scan.tr:
        return scan.tr
    field = _first_field(scan.sidecars, "RepetitionTime", "VolumeTiming")
    if field:
        has_times = field.value.size > 1
        return _plausible_tr(np.diff(field.value).mean() if has_times else field.value.sum(), field)
    # Other tools use that field otherwise: HALFpipe puts the TR itself there.
    is_in_hertz = scan.records and scan.records.tool == GIGA_CONNECTOME
    field = _first_field(scan.sidecars, "SamplingFrequency") if is_in_hertz else None
    if field:
        hertz = field.value.sum()
        return _plausible_tr(1 / hertz if hertz else 0, field)
    return None


def _plausible_tr(seconds: float, field: _Field) -> float:
    """Return the TR that a field gives, or refuse one that is likely in another unit."""
    if not MIN_TR <= seconds <= MAX_TR:
        raise InputError(
            f"{field.path}: {field.name} gives a TR of {seconds:g}. Correct it to seconds, or set "
            "`dataset.tr`."
        )
    return round(float(seconds), 9)  # the inverse of 1 / 0.72 is not quite 0.72


def require_even_times(scan: Scan) -> None:
    """Refuse a run whose `VolumeTiming` has unequal steps, as in sparse sampling."""
    times = _first_field(scan.sidecars, "VolumeTiming")
    if times is None or times.value.size <= 2:
        return
    steps = np.diff(times.value)
    if np.ptp(steps) > _MOST_JITTER * steps.mean():
        raise InputError(
            f"{times.path}: by its VolumeTiming the volumes are not evenly spaced, which events "
            "and filters need. Estimate a map for each event, and give those. Without events, "
            "`dataset.tr` treats them as evenly spaced."
        )


def start_time(scan: Scan) -> float:
    """Return the time of the run's first volume on the events' clock, which slice timing moves."""
    field = _first_field(scan.sidecars, "StartTime", "VolumeTiming")
    if field is None:
        return 0
    seconds = float(field.value.flat[0])
    if not 0 <= seconds <= MAX_TR:
        raise InputError(f"{field.path}: {field.name} is {seconds:g}. Give it in seconds.")
    return seconds


def mean_displacement(scan: Scan) -> float | None:
    """Return the mean framewise displacement, as HALFpipe and giga_connectome record it."""
    return first_number(scan.sidecars, "FDMean", "MeanFramewiseDisplacement")


def first_number(sidecars: Sequence[Path], *names: str) -> float | None:
    """Return the first value of any of these fields, each a count or a size; or else None."""
    for path, name, value in _fields(sidecars, *names):
        if np.isnan(value).all():
            continue
        if value.size > 1 or not 0 <= value.sum() < np.inf:
            raise InputError(f"{path}: {name} is {value}. Make it one number, of 0 or more.")
        return float(value.sum())
    return None


def _first_field(sidecars: Sequence[Path], *names: str) -> _Field | None:
    fields = _fields(sidecars, *names)
    return fields[0] if fields else None


def _fields(sidecars: Sequence[Path], *names: str) -> list[_Field]:
    """Return those of the named fields that have a value, sidecar by sidecar."""
    fields = []
    for path in sidecars:
        with reading(path, "a JSON sidecar"):
            content = json.loads(path.read_bytes())
            for name in names:
                if content.get(name) not in (None, [], "n/a"):
                    fields.append(_Field(path, name, np.array(content[name], float)))
    return fields
