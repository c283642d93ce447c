"""The cores and memory that this process may really use, and sizes and times as text."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from graphfmri.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")
_SLURM_MEGABYTE = 2**20
_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


def available_cores() -> int:
    """Return the number of cores after CPU affinity, container quotas and a SLURM allocation."""
    import joblib

    cores = joblib.cpu_count()
    return min(cores, _whole_number_in("SLURM_CPUS_PER_TASK", default=cores))


def available_memory() -> int:
    """Return the bytes that are free now, within container limits and a SLURM allocation."""
    return min([psutil.virtual_memory().available, *_cgroup_limits(), *_slurm_limits()])


def total_memory() -> int:
    """Return the bytes within container limits and a SLURM allocation, whether in use or not."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits()])


def _slurm_limits() -> list[int]:
    """Return the bytes that a job's `--mem` and `--mem-per-cpu` allow, where they are set."""
    limits = []
    per_node = _whole_number_in("SLURM_MEM_PER_NODE", default=0)
    if per_node:
        limits.append(per_node * _SLURM_MEGABYTE)
    per_core = _whole_number_in("SLURM_MEM_PER_CPU", default=0)
    if per_core:
        cores = _whole_number_in("SLURM_CPUS_ON_NODE", default=available_cores())
        limits.append(per_core * _SLURM_MEGABYTE * cores)
    return limits


def _whole_number_in(variable: str, default: int) -> int:
    return int(os.environ.get(variable) or default)


def _cgroup_limits() -> list[int]:
    """Return the bytes that this process's control groups and their ancestors allow."""
    membership = Path("/proc/self/cgroup")
    if not membership.exists():
        return []
    files = []
    for line in membership.read_text().splitlines():
        _, _, group_path = line.split(":", maxsplit=2)  # as in `0::/user.slice/session-2.scope`
        group = Path(group_path.lstrip("/"))
        for folder in (group, *group.parents):
            files.append(_CGROUPS / folder / "memory.max")  # version 2
            files.append(_CGROUPS / "memory" / folder / "memory.limit_in_bytes")  # version 1
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(limit) for limit in limits if limit.isdigit()]  # no limit is written `max`


def format_bytes(size: float) -> str:
    """Return a size in decimal units, as in `1.7 GB` or `300 MB`."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def parse_bytes(text: str) -> int:
    """Return the bytes in a size such as `20GB`.

    A bare number is refused: read as bytes, a 20 that meant GB would empty the cache.
    """
    size = text.strip()
    ends_in_unit = size[-1:].isalpha()
    if ends_in_unit:
        with suppress(ValidationError):
            return int(TypeAdapter(ByteSize).validate_python(size))
    raise InputError(f"'{text}' is not a size. Give it with its unit, as in 20GB or 500MB.")


def format_seconds(seconds: float) -> str:
    """Return an estimated time to one significant digit, as in `20 minutes` for 1,400 seconds."""
    if seconds >= 2 * _DAY:
        return _roughly(seconds / _DAY, "days")
    if seconds >= 1.5 * _HOUR:
        return _roughly(seconds / _HOUR, "hours")
    if seconds >= 1.5 * _MINUTE:
        return _roughly(seconds / _MINUTE, "minutes")
    return _roughly(seconds, "seconds")


def _roughly(amount: float, units: str) -> str:
    plural_amount = max(amount, 2)
    rounded = float(f"{plural_amount:.1g}")
    return f"{rounded:,.0f} {units}"
