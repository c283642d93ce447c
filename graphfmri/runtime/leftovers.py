"""Temporary files and folders that a later command clears if this one is killed.

A name says which process on which machine made it, so that commands can share a folder.
"""

import hashlib
import os
import re
import shutil
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

# It accepts `.graphfmri-1a2b3c4d-4711-0123456789ab`, and refuses a user's `graphfmri-results`.
_TEMPORARY_NAME = re.compile(
    r"\.?graphfmri-(?P<machine>[0-9a-f]{8})-(?P<pid>\d{1,10})-[0-9a-f]{12}"
)
_SECONDS_IN_A_WEEK = 7 * 86_400


def temporary_name() -> str:
    """Return a new name for a file or folder that only this process needs. A dot may precede it."""
    return f"graphfmri-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder within `parent`, and delete it afterwards."""
    clear_leftovers(parent)
    folder = parent / f".{temporary_name()}"
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def clear_leftovers(parent: Path) -> None:
    """Delete what has a `temporary_name` in this folder, if its process is gone."""
    try:
        paths = list(parent.iterdir())
    except OSError:  # it is not there yet, or is closed to us, as a container's home can be
        return
    for path in paths:
        with suppress(OSError):  # it is someone else's, or another command is deleting it
            if not _is_abandoned(path):
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def is_alive(pid: int) -> bool:
    """Return whether a process of this machine is running. A zombie is not."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # it is another user's
        return True


def _is_abandoned(path: Path) -> bool:
    name = _TEMPORARY_NAME.fullmatch(path.name)
    if name is None:
        return False
    if name["machine"] == _machine():
        return not is_alive(int(name["pid"]))
    # Another machine's processes cannot be seen from here, but their writing can.
    last_change = max(part.stat().st_mtime for part in (path, *path.glob("*")))
    return time.time() - last_change > _SECONDS_IN_A_WEEK


@cache
def _machine() -> str:
    """Return a short name for the set of processes that this one can see.

    A container numbers its processes by itself, so it counts as a machine of its own.
    """
    link = Path("/proc/self/ns/pid")
    pid_namespace = link.readlink() if link.is_symlink() else ""
    identity = f"{socket.gethostname()} {pid_namespace}"
    return hashlib.sha256(identity.encode()).hexdigest()[:8]
