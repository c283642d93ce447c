"""The cores and memory that this process may really use."""

import os
from contextlib import suppress
from pathlib import Path

import joblib
import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from graphfmri.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Cores after CPU affinity, container quotas and a SLURM allocation."""
    cores = joblib.cpu_count()
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))


def available_memory() -> int:
    """The bytes that are free now, within container limits and a SLURM allocation."""
    return min([psutil.virtual_memory().available, *_memory_limits()])


def total_memory() -> int:
    """The bytes within those limits, however many of them are in use."""
    return min([psutil.virtual_memory().total, *_memory_limits()])


def _memory_limits() -> list[int]:
    limits = _cgroup_limits()
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(megabytes * 2**20)
    if megabytes := int(os.environ.get("SLURM_MEM_PER_CPU") or 0):
        cores = int(os.environ.get("SLURM_CPUS_ON_NODE") or available_cores())
        limits.append(megabytes * 2**20 * cores)
    return limits


def format_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def parse_bytes(text: str) -> int:
    """A bare number is refused: read as bytes, a 20 that meant GB would empty the cache."""
    with suppress(ValidationError):
        if text.strip()[-1:].isalpha():
            return int(TypeAdapter(ByteSize).validate_python(text.strip()))
    raise InputError(f"'{text}' is not a size. Give it with its unit, as in 20GB or 500MB.")


def format_seconds(seconds: float) -> str:
    """To one digit, since it is an estimate."""
    units = [(86_400 * 2, 86_400, "days"), (5400, 3600, "hours"), (90, 60, "minutes")]
    size, name = next(
        ((size, name) for least, size, name in units if seconds >= least), (1, "seconds")
    )
    return f"{float(f'{max(seconds / size, 2):.1g}'):,.0f} {name}"


def _cgroup_limits() -> list[int]:
    """The memory limits of this process's control group and its ancestors, version 1 or 2."""
    membership = Path("/proc/self/cgroup")
    if not membership.exists():
        return []
    files = []
    for line in membership.read_text().splitlines():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            files += [
                _CGROUPS / folder / "memory.max",
                _CGROUPS / "memory" / folder / "memory.limit_in_bytes",
            ]
    values = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(value) for value in values if value.isdigit()]
