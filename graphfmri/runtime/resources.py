"""The cores and memory that this process may really use."""

import os
from pathlib import Path

import joblib
import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Cores after CPU affinity, container quotas and a SLURM allocation."""
    cores = joblib.cpu_count()
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))


def available_memory() -> int:
    """Bytes, after container limits and a SLURM allocation."""
    limits = [psutil.virtual_memory().available, *_cgroup_limits()]
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(megabytes * 2**20)
    if megabytes := int(os.environ.get("SLURM_MEM_PER_CPU") or 0):
        cores = int(os.environ.get("SLURM_CPUS_ON_NODE") or available_cores())
        limits.append(megabytes * 2**20 * cores)
    return min(limits)


def format_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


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
