"""What a scan's JSON sidecars say. The first that has a field wins."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.file_access import reading
from graphfmri.data.sources.companions import GIGA_CONNECTOME
from graphfmri.data.sources.listing import Scan
from graphfmri.errors import InputError
from graphfmri.limits import MAX_TR, MIN_TR


def stated_tr(scan: Scan) -> float | None:
    """The TR that the table or a sidecar gives, in seconds."""
    if scan.tr:
        return scan.tr
    if fields := _fields(scan.sidecars, "RepetitionTime", "VolumeTiming"):
        path, name, value = fields[0]
        return _plausible_tr(np.diff(value).mean() if value.size > 1 else value.sum(), path, name)
    # Other tools use the field otherwise: HALFpipe puts the TR itself there.
    is_in_hertz = scan.records and scan.records.tool == GIGA_CONNECTOME
    if is_in_hertz and (fields := _fields(scan.sidecars, "SamplingFrequency")):
        path, name, value = fields[0]
        return _plausible_tr(1 / value.sum() if value.sum() else 0, path, name)
    return None


def _plausible_tr(seconds: float, path: Path, field: str) -> float:
    if not MIN_TR <= seconds <= MAX_TR:
        raise InputError(
            f"{path}: {field} gives a TR of {seconds:g}. Correct it to seconds, or set "
            "`dataset.tr`."
        )
    return round(float(seconds), 9)  # the inverse of 1 / 0.72 is not quite 0.72


def require_even_times(scan: Scan) -> None:
    """Refuse a run whose `VolumeTiming` has unequal steps, as in sparse sampling."""
    for path, _, times in _fields(scan.sidecars, "VolumeTiming")[:1]:
        if times.size > 2 and np.ptp(steps := np.diff(times)) > 0.02 * steps.mean():
            raise InputError(
                f"{path}: by its VolumeTiming the volumes are not evenly spaced, which events and "
                "filters need. Estimate a map for each event, and give those. Without events, "
                "`dataset.tr` treats them as evenly spaced."
            )


def start_time(scan: Scan) -> float:
    """The time of the run's first volume on the events' clock, which slice timing moves."""
    for path, name, value in _fields(scan.sidecars, "StartTime", "VolumeTiming"):
        if not 0 <= (seconds := float(value.flat[0])) <= MAX_TR:
            raise InputError(f"{path}: {name} is {seconds:g}. Give it in seconds.")
        return seconds
    return 0


def mean_displacement(scan: Scan) -> float | None:
    """The mean framewise displacement, as HALFpipe and giga_connectome record it."""
    return first_number(scan.sidecars, "FDMean", "MeanFramewiseDisplacement")


def first_number(sidecars: Sequence[Path], *names: str) -> float | None:
    """The first value of any of these fields, each a count or a size; None if there is none."""
    for path, name, value in _fields(sidecars, *names):
        if np.isnan(value).all():
            continue
        if value.size > 1 or not 0 <= value.sum() < np.inf:
            raise InputError(f"{path}: {name} is {value}. Make it one number, of 0 or more.")
        return float(value.sum())
    return None


def _fields(sidecars: Sequence[Path], *names: str) -> list[tuple[Path, str, Array]]:
    """The file, name and numbers of each of these fields that a sidecar has."""
    values = []
    for path in sidecars:
        with reading(path, "a JSON sidecar"):
            fields = json.loads(path.read_bytes())
            given = [name for name in names if fields.get(name) not in (None, [], "n/a")]
            values += [(path, name, np.array(fields[name], float)) for name in given]
    return values
