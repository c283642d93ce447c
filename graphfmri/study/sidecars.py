"""What a scan's JSON sidecars say. The first that has a field wins."""

import json
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.files import reading
from graphfmri.limits import MAX_TR, MIN_TR
from graphfmri.sources.companions import is_from_giga_connectome
from graphfmri.sources.listing import Scan


def stated_tr(scan: Scan) -> float | None:
    """The TR that the table or a sidecar gives."""
    if scan.tr:
        return scan.tr
    names = ["RepetitionTime", "VolumeTiming"]
    if isinstance(scan.data, Path) and is_from_giga_connectome(scan.data):
        names.append("SamplingFrequency")  # it puts the TR there, in seconds
    for path, name, value in _fields(scan, *names):
        seconds = float(np.diff(value).mean() if value.size > 1 else value.sum())
        if not MIN_TR <= seconds <= MAX_TR:
            raise InputError(
                f"{path}: {name} gives a TR of {seconds:g}. Correct it to seconds, or set "
                "`dataset.tr`."
            )
        return seconds
    return None


def require_even_times(scan: Scan) -> None:
    for path, _, times in _fields(scan, "VolumeTiming")[:1]:
        if times.size > 2 and np.ptp(steps := np.diff(times)) > 0.02 * steps.mean():
            raise InputError(
                f"{path}: by its VolumeTiming the volumes are not evenly spaced, which events and "
                "filters need. Estimate a map for each event, and give those. Without events, "
                "`dataset.tr` treats them as evenly spaced."
            )


def start_time(scan: Scan) -> float:
    """Of the first volume, on the events' clock."""
    for path, name, value in _fields(scan, "StartTime", "VolumeTiming"):
        if not 0 <= (seconds := float(value.flat[0])) <= MAX_TR:
            raise InputError(f"{path}: {name} is {seconds:g}. Give it in seconds.")
        return seconds
    return 0


def mean_displacement(scan: Scan) -> float | None:
    """As HALFpipe and giga_connectome record it."""
    found = _fields(scan, "FDMean", "MeanFramewiseDisplacement")
    return float(found[0][2].sum()) if found else None


def _fields(scan: Scan, *names: str) -> list[tuple[Path, str, Array]]:
    found = []
    for path in scan.sidecars:
        with reading(path, "a JSON sidecar"):
            fields = json.loads(path.read_bytes())
            given = [name for name in names if fields.get(name) not in (None, [])]
            found += [(path, name, np.array(fields[name], float)) for name in given]
    return found
