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

_NAME = re.compile(r"\.?graphfmri-(?P<machine>[0-9a-f]{8})-(?P<pid>\d{1,10})-[0-9a-f]{12}")
_WEEK = 7 * 86_400


def temporary_name() -> str:
    """A new name for a file or folder that only this process needs. A dot may be put before it."""
    return f"graphfmri-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A new hidden folder within `parent`, for as long as the block lasts."""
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
    """Whether this process of this machine can still do anything."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _is_abandoned(path: Path) -> bool:
    name = _NAME.fullmatch(path.name)
    if name is None:
        return False
    if name["machine"] == _machine():
        return not is_alive(int(name["pid"]))
    # Another machine's processes cannot be seen from here, but their writing can.
    last_change = max(part.stat().st_mtime for part in (path, *path.glob("*")))
    return time.time() - last_change > _WEEK


@cache
def _machine() -> str:
    """A short name for the set of processes that this one can see, which a container narrows."""
    namespace = Path("/proc/self/ns/pid")
    identity = f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"
    return hashlib.sha256(identity.encode()).hexdigest()[:8]
