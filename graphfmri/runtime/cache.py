"""Stage results on disk, found by the content that they were computed from.

Entries appear whole or not at all and carry a checksum, so several commands can share a cache and
a damaged entry is simply computed again.
"""

import hashlib
import json
import math
import os
import shutil
import time
import uuid
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.metadata import version
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import BaseModel

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import RunError
from graphfmri.runtime.leftovers import clear_leftovers
from graphfmri.runtime.privacy import GROUP, create, make_folder

_LIBRARIES = (
    *("numpy", "scipy", "scikit-learn", "numba", "pywavelets", "pygsp"),
    *("nibabel", "nilearn", "pandas", "h5py", "openpyxl"),
)
_READING_STAGES = ("grids", "headers", "values")
# A stale entry is a wrong result. So all code counts unless it is listed here, and a file that is
# added, moved or renamed can only cost time.
PRESENTING_CODE = ("api.py", "cli.py", "commands/init", "config", "report")
"""What computes no cache entry."""
CODE_THAT_READS_NOTHING = (
    *("commands", "pipeline.py", "plan", "inference", "validation", "methods", "numerics/solvers"),
    *("data/sources/dataset.py", "data/brain/atlases.py"),  # what they give is part of the keys
)
"""What computes no entry of the reading stages."""
_ENTRY_SUFFIXES = (".graphfmri.npz", ".graphfmri.npy", ".graphfmri.part")
_UNFINISHED, _DAY = ".graphfmri-unfinished", 86_400


def key_of(*parts: object) -> str:
    """A cache key from JSON-like values, arrays, options and dataclasses.

    Paths are refused: pass `file_hash(path)`, so that the key follows the content.
    """
    text = json.dumps(parts, sort_keys=True, default=_describe)
    return hashlib.sha256(text.encode()).hexdigest()[:40]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _describe(value: object) -> Any:
    if hasattr(value, "cache_identity"):
        return value.cache_identity()
    if is_dataclass(value):
        return type(value).__name__, [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":
            return value.tolist()
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    raise TypeError(f"a {type(value).__name__} cannot be part of a cache key")


@cache
def code_version(only_reading: bool = False) -> str:
    """A hash of the code and libraries that entries depend on.

    Parsing files and averaging images is slow, so with `only_reading` it leaves out later stages.
    """
    left_out = {*PRESENTING_CODE, *(CODE_THAT_READS_NOTHING if only_reading else ())}
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    package = Path(__file__).parents[1]
    for source in sorted(package.rglob("*.py")):
        name = source.relative_to(package)
        if not any(name.is_relative_to(path) for path in left_out):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    """A folder with one subfolder for each stage."""

    root: Path
    scratch: Path | None = None
    """Where to keep memory-mapped matrices that are not worth keeping, if not with the rest."""
    command: str = "any"
    """A name for the command that is using it."""
    group: str | None = None
    """Who may read it besides its owner."""

    @property
    def unfinished(self) -> Path:
        """The command's temporary files, which go when it ends."""
        return self.root / _UNFINISHED / self.command

    def prepare(self) -> None:
        """A folder that the user made may hold other things, so only those inside it are closed."""
        with self._failing_clearly():
            if not self.root.exists():
                make_folder(self.root, self.group)
            for stage in {path.parent for path in self.entries(most=1)} | {self.unfinished.parent}:
                make_folder(stage, self.group)
            make_folder(self.unfinished, self.group)

    def load(self, stage: str, key: str) -> Arrays | None:
        """The entry's arrays, or None if it is absent or damaged."""
        try:
            with _used(self._path(stage, key, "npz")).open("rb") as file, np.load(file) as entry:
                return dict(entry)
        except (OSError, ValueError, EOFError, TypeError, RuntimeError, zipfile.BadZipFile):
            return None

    def save(self, stage: str, key: str, arrays: Arrays) -> None:
        with self._writing(self._path(stage, key, "npz")) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def fetch(self, stage: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        arrays = self.load(stage, key)
        if arrays is None:
            arrays = compute()
            self.save(stage, key, arrays)
        return arrays

    def save_matrix(self, stage: str, key: str, matrix: Array) -> None:
        """Store one array so that it can be memory-mapped; its checksum follows it in the file."""
        matrix = np.ascontiguousarray(matrix)
        with self._writing(self._path(stage, key, "npy")) as file:
            np.save(file, matrix, allow_pickle=False)
            file.write(_checksum(matrix))

    def has_matrix(self, stage: str, key: str) -> bool:
        """Whether the matrix is there and intact. This reads all of it."""
        path = self._path(stage, key, "npy")
        try:
            with _used(path).open("rb") as file:
                file.seek(-4, os.SEEK_END)
                return file.read() == _checksum(np.load(path, mmap_mode="r"))
        except Exception:  # a damaged header can fail anywhere in NumPy's parser
            return False

    def map_matrix(self, stage: str, key: str) -> Array:
        try:
            return np.asarray(np.load(self._path(stage, key, "npy"), mmap_mode="r"))
        except FileNotFoundError as error:
            raise RunError(
                f"{error.filename} left the cache during the run. Run the command again."
            ) from error

    def usage(self) -> dict[str, tuple[int, int]]:
        """Each stage's number of entries and bytes."""
        sizes = defaultdict(list)
        for path in sorted(self.entries()):
            sizes[path.parent.name].append(path.stat().st_size)
        return {stage: (len(found), sum(found)) for stage, found in sizes.items()}

    def prune(self, days: float = math.inf, size: float = math.inf) -> tuple[int, int]:
        """Delete what was not used in so many days, and then the least recently used down to this
        size. Returns the number of entries and bytes that went."""
        now, found = time.time(), [(path, path.stat()) for path in self.entries()]
        found.sort(key=lambda entry: -max(entry[1].st_atime, entry[1].st_mtime))
        totals = accumulate(status.st_size for _, status in found)
        gone = [
            (path, status.st_size)
            for (path, status), total in zip(found, totals, strict=True)
            if total > size or now - max(status.st_atime, status.st_mtime) > days * _DAY
        ]
        for path, _ in gone:
            path.unlink(missing_ok=True)
        clear_leftovers(self.root)
        for folder in self.root.glob(f"{_UNFINISHED}/*"):  # left by commands that were killed
            if size == 0 or now - folder.stat().st_mtime > _DAY:
                shutil.rmtree(folder, ignore_errors=True)
        return len(gone), sum(size for _, size in gone)

    def entries(self, most: int | None = None) -> list[Path]:
        """The files that graphfmri wrote here, and no others; at `most` so many of each stage."""
        found: list[Path] = []
        for stage in self.root.glob("*/"):
            with suppress(OSError), os.scandir(stage) as files:  # it may be someone else's
                own = (Path(file) for file in files if file.name.endswith(_ENTRY_SUFFIXES))
                found += islice(own, most)
        return found

    def _path(self, stage: str, key: str, extension: str) -> Path:
        code = code_version(only_reading=stage in _READING_STAGES)
        root = self.scratch if self.scratch and extension == "npy" else self.root
        return root / stage / f"{key}-{code}.graphfmri.{extension}"

    @contextmanager
    def _writing(self, path: Path) -> Iterator[BinaryIO]:
        partial = self.unfinished / f"{uuid.uuid4().hex}.graphfmri.part"
        with self._failing_clearly():
            if not self.unfinished.exists():
                self.prepare()
            make_folder(path.parent, self.group)
            try:
                with create(partial, self.group) as file:
                    yield file
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = (
                f"To share it, all need {GROUP};"
                if isinstance(error, PermissionError)
                else "Free some space,"
            )
            raise RunError(
                f"Cannot write to the cache at {self.root}: {error.strerror or error}. {remedy} or "
                "point GRAPHFMRI_CACHE elsewhere. Then run again; finished work is kept."
            ) from error


def _used(path: Path) -> Path:
    """Many file systems do not record reading, which pruning goes by."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
    return path


def _checksum(matrix: Array) -> bytes:
    layout = f"{matrix.dtype.str}{matrix.shape}".encode()
    return zlib.crc32(matrix.data, zlib.crc32(layout)).to_bytes(4)


def pack_facts(**facts: object) -> Arrays:
    """JSON-like values in the form of a cache entry."""
    return {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}


def unpack_facts(entry: Arrays) -> dict[str, Any]:
    return json.loads(entry["facts"].tobytes())


def require_entry(cache: Cache, stage: str, key: str) -> Arrays:
    entry = cache.load(stage, key)
    if entry is None:
        raise RunError(
            f"An entry of {cache.root / stage} was removed or damaged during the run. "
            "Run the command again."
        )
    return entry
