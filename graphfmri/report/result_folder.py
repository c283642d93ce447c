"""Writes a result folder whole or not at all, and loses nothing that was there.

The new files are first written to a hidden folder, and take their place only once all are on disk.
Whatever they replace is moved aside, and is deleted only if nothing would be lost by that.

| The folder holds              | What moves         | Earlier results go to |
|-------------------------------|--------------------|-----------------------|
| Only what is to be replaced   | The whole folder   | `out.replaced-TIME/`  |
| Other files too: it is shared | One file at a time | `out/replaced-TIME/`  |

`provenance.json` lists each file's hash, which tells our untouched files from the user's.
"""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from graphfmri.errors import InputError, RunError
from graphfmri.runtime.cache import file_hash
from graphfmri.runtime.leftovers import clear_leftovers, temporary_name

FORMAT = 2
"""The version of a result folder's format."""
PROVENANCE = "provenance.json"
_SAME_ANALYSIS = ("command", "config_hash", "inputs", "versions")
"""Two records that agree in these keys are of one analysis."""

Content = bytes | Iterator[bytes]
"""A file's bytes: whole, or in pieces if they need not fit in memory."""


def require_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written, before the work and not after it.

    The path is tried inside a temporary folder, so that a run which fails leaves nothing behind.
    """
    try:
        resolved = folder.resolve()
        existing = resolved
        while not existing.exists() and existing != existing.parent:
            existing = existing.parent
        with tempfile.TemporaryDirectory(prefix=".graphfmri-", dir=existing) as trial:
            Path(trial, resolved.relative_to(existing)).mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot write results to {folder}: {reason}. Choose another --out."
        ) from None


def require_no_inputs(folder: Path, names: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse a result with the name of a file that the run reads, unless graphfmri wrote that."""
    folder = folder.resolve()
    input_paths = {Path(path).resolve() for path in inputs}
    earlier_results = _read_record(folder).get("files", {})
    for name in names:
        if name not in earlier_results and folder / name in input_paths:
            raise InputError(f"{folder / name} is an input of this run. Choose another --out.")


def publish(
    folder: Path, files: Mapping[str, Content], provenance: dict[str, Any], inputs: Iterable[str]
) -> Path | None:
    """Put the files in the folder. Return where earlier results went, if any were moved aside.

    Only the untouched results of the same analysis are replaced. Files that graphfmri did not
    write stay where they are, unless one has the name of a new file, and then it is moved aside.
    """
    folder = folder.resolve()
    names = [*files, PROVENANCE]
    with _writing(folder):
        earlier = _read_record(folder)
        candidates = dict.fromkeys([PROVENANCE, *_remaining_results(folder, earlier), *names])
        replaced = [name for name in candidates if os.path.lexists(folder / name)]
        require_no_inputs(folder, replaced, inputs)
        # Only a folder on the same disk can be moved into place in one step.
        is_shared = folder.exists() and _is_shared(folder, replaced)
        staging = (folder if is_shared else folder.parent) / f".{temporary_name()}"
        try:
            hashes = {name: _write(staging / name, content) for name, content in files.items()}
            record = {"format": FORMAT, **provenance, "files": hashes}
            _write(staging / PROVENANCE, json.dumps(record, indent=1).encode())
            disposable = _is_disposable(folder, replaced, earlier=earlier, record=record)
            if is_shared:
                aside = _swap_files(folder, staging, arriving=names, leaving=replaced)
            else:
                aside = _swap_folders(folder, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        if disposable:
            shutil.rmtree(aside, ignore_errors=True)
            return None
        return aside


def publish_file(path: Path, content: bytes) -> Path | None:
    """Write one file. Return where a different one of that name went, if there was one."""
    with _writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{temporary_name()}")
        aside = None
        try:
            partial.write_bytes(content)
            if path.exists() and path.read_bytes() != content:
                aside = path.rename(_dated_path(path.parent, f"{path.stem}.replaced", path.suffix))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return aside


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to the folder, and turn a disk's error into advice."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    # The lock lies elsewhere, since the folder itself is renamed. We never delete its empty file: a
    # command that had already opened it would lock the deleted file, the next would lock a new
    # one of that name, and both would write at once.
    lock_path = Path(tempfile.gettempdir()) / f"graphfmri-{name}.lock"
    try:
        with FileLock(lock_path, mode=0o666):  # other users may write to the same folder
            for home in (folder, folder.parent):  # where a killed command was writing
                clear_leftovers(home)
            yield
    except OSError as error:
        raise RunError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier results are kept. Free "
            "some space or choose another --out, then run again."
        ) from error


def _read_record(folder: Path) -> dict[str, Any]:
    """Return the folder's `provenance.json`, or {} if it is absent, damaged or another tool's."""
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
    except (OSError, ValueError):
        return {}
    lists_files = isinstance(record, dict) and isinstance(record.get("files"), dict)
    return record if lists_files else {}


def _remaining_results(folder: Path, record: dict[str, Any]) -> list[str]:
    """Return the record's files that are still there. A name such as `../x` is never ours."""
    return [
        name
        for name in record.get("files", {})
        if (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder)
    ]


def _is_disposable(
    folder: Path, replaced: list[str], earlier: dict[str, Any], record: dict[str, Any]
) -> bool:
    """Return whether deleting the replaced files loses nothing.

    That is so if they are the untouched results of the same analysis, or equal the new files.
    """
    on_disk = {name: file_hash(folder / name) for name in replaced if (folder / name).is_file()}
    earlier_results = _remaining_results(folder, earlier)
    same_analysis = all(earlier.get(key) == record.get(key) for key in _SAME_ANALYSIS)
    untouched = all(on_disk[name] == earlier["files"][name] for name in earlier_results)
    all_ours = set(replaced) == {PROVENANCE, *earlier_results}
    if same_analysis and untouched and all_ours:
        return True
    new_hashes = record["files"]
    return all(name in new_hashes and on_disk.get(name) == new_hashes[name] for name in replaced)


def _write(path: Path, content: Content) -> str:
    """Write a new file, and return its SHA-256 in hexadecimal."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
        return hashlib.sha256(content).hexdigest()
    with path.open("wb") as file:
        file.writelines(content)
    return file_hash(path)


def _swap_files(folder: Path, staging: Path, arriving: list[str], leaving: list[str]) -> Path:
    """Exchange some of the folder's files for those in `staging`. Return where the former went."""
    aside = _dated_path(folder, "replaced")
    # The provenance leaves first and arrives last, so half a folder never looks whole.
    _move(leaving, source=folder, destination=aside)
    _move(arriving, source=staging, destination=folder)
    return aside


def _swap_folders(folder: Path, staging: Path) -> Path:
    """Put `staging` in the folder's place. Return where the folder went, if there was one."""
    aside = _dated_path(folder.parent, f"{folder.name}.replaced")
    if folder.exists():
        folder.rename(aside)
    staging.rename(folder)
    return aside


def _is_shared(folder: Path, replaced: list[str]) -> bool:
    """Return whether the folder itself must stay: it cannot be renamed, or holds other files."""
    if folder == Path.cwd() or os.path.ismount(folder) or not os.access(folder.parent, os.W_OK):
        return True
    leaving = {folder / name for name in replaced}
    leaving |= {parent for path in leaving for parent in path.parents}
    return any(path not in leaving for path in folder.rglob("*"))


def _dated_path(home: Path, stem: str, suffix: str = "") -> Path:
    """Return an unused path with the time in its name, such as `out.replaced-20250131-093000`."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    path = home / f"{stem}-{stamp}{suffix}"
    if not path.exists():
        return path
    return home / f"{stem}-{stamp}-{uuid.uuid4().hex[:6]}{suffix}"


def _move(names: list[str], source: Path, destination: Path) -> None:
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(destination / name)
