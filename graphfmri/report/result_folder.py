"""Writes a result folder whole or not at all, and loses nothing that was there."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock

from graphfmri.errors import InputError, RunError
from graphfmri.runtime.cache import file_hash
from graphfmri.runtime.leftovers import clear_leftovers, temporary_name

FORMAT = 1
PROVENANCE = "provenance.json"
_SAME_ANALYSIS = ("command", "config_hash", "inputs", "versions")


def require_writable(folder: Path) -> None:
    """Fail before the work and not after it."""
    try:
        absent = list(
            takewhile(lambda path: not path.exists(), [folder.resolve(), *folder.resolve().parents])
        )
        nearest = absent[-1].parent if absent else folder.resolve()
        with tempfile.TemporaryDirectory(prefix=".graphfmri-", dir=nearest) as trial:
            Path(trial, folder.resolve().relative_to(nearest)).mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot write results to {folder}: {reason}. Choose another --out."
        ) from None


def require_no_inputs(folder: Path, names: Iterable[str], inputs: Iterable[str]) -> None:
    """No result may take the name of a file that the run reads, unless graphfmri wrote that."""
    folder, read = folder.resolve(), {Path(path).resolve() for path in inputs}
    ours = _read_record(folder).get("files", {})
    for name in names:
        if name not in ours and folder / name in read:
            raise InputError(f"{folder / name} is an input of this run. Choose another --out.")


def publish(
    folder: Path, files: dict[str, bytes], provenance: dict[str, Any], inputs: Iterable[str]
) -> Path | None:
    """Put the files in the folder. Returns where earlier results went, if any were moved aside.

    Only the untouched results of the same analysis are replaced. Files that graphfmri did not
    write stay where they are, unless one has the name of a new file, and then it is moved aside.
    """
    folder = folder.resolve()
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    record = {"format": FORMAT, **provenance, "files": hashes}
    files = {**files, PROVENANCE: json.dumps(record, indent=1).encode()}
    with _writing(folder):
        earlier = _read_record(folder)
        ours = [name for name in earlier.get("files", {}) if _is_file_inside(folder, name)]
        replaced = list(dict.fromkeys([PROVENANCE, *ours, *files]))
        replaced = [name for name in replaced if os.path.lexists(folder / name)]
        require_no_inputs(folder, replaced, inputs)
        found = {name: file_hash(folder / name) for name in replaced if (folder / name).is_file()}
        untouched = all(found[name] == earlier["files"][name] for name in ours)
        repeated = all(earlier.get(key) == record.get(key) for key in _SAME_ANALYSIS)
        disposable = (repeated and untouched and set(replaced) == {PROVENANCE, *ours}) or all(
            name in hashes and found.get(name) == hashes[name] for name in replaced
        )
        shared = folder.exists() and _is_shared(folder, replaced)
        home = folder if shared else folder.parent
        staging = home / f".{temporary_name()}"
        aside = _unused(home, "replaced" if shared else f"{folder.name}.replaced")
        try:
            for name, content in files.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            if shared:
                _move(replaced, folder, aside)  # provenance leaves first and arrives last
                _move(list(files), staging, folder)
            else:
                if folder.exists():
                    folder.rename(aside)
                staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if disposable:
            shutil.rmtree(aside, ignore_errors=True)
            return None
        return aside


def publish_file(path: Path, content: bytes) -> Path | None:
    """Write one file. Returns where a different one of that name went."""
    with _writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{temporary_name()}")
        aside = None
        try:
            partial.write_bytes(content)
            if path.exists() and path.read_bytes() != content:
                aside = path.rename(_unused(path.parent, f"{path.stem}.replaced", path.suffix))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return aside


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    try:
        with FileLock(Path(tempfile.gettempdir()) / f"graphfmri-{name}.lock", mode=0o666):
            for home in (folder, folder.parent):  # where a killed command was writing
                clear_leftovers(home)
            yield
    except OSError as error:
        raise RunError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier results are kept. Free "
            "some space or choose another --out, then run again."
        ) from error


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("files"), dict) else {}


def _is_file_inside(folder: Path, name: str) -> bool:
    return (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder)


def _is_shared(folder: Path, replaced: list[str]) -> bool:
    """Whether the folder itself must stay: it holds other files, or cannot be renamed."""
    ours = {folder / name for name in replaced}
    ours |= {parent for path in ours for parent in path.parents}
    fixed = folder == Path.cwd() or os.path.ismount(folder) or not os.access(folder.parent, os.W_OK)
    return fixed or any(path not in ours for path in folder.rglob("*"))


def _unused(home: Path, stem: str, suffix: str = "") -> Path:
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    path = home / f"{stem}-{stamp}{suffix}"
    return home / f"{stem}-{stamp}-{uuid.uuid4().hex[:6]}{suffix}" if path.exists() else path


def _move(names: list[str], source: Path, destination: Path) -> None:
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(destination / name)
