"""Stage results on disk, found by the content that they were computed from.

An entry is the file `STAGE/KEY-CODE.graphfmri.bin`, or `.npy` for a matrix that is memory-mapped.
KEY is the `key_of` its inputs and options, and CODE is the `code_version`. So nothing is ever
invalidated: after a change of data, options or code, the old entry is just not asked for.

Entries appear whole or not at all and carry a checksum, so several commands can share a cache and
a damaged entry is simply computed again.
"""

import hashlib
import json
import math
import os
import shutil
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal.isal_zlib import crc32
from pydantic import BaseModel

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import RunError
from graphfmri.runtime.entry_files import read_entry, write_entry
from graphfmri.runtime.leftovers import clear_leftovers
from graphfmri.runtime.privacy import GROUP_VARIABLE, create_private_file, make_private_folder

# A new version of any of these may change a number.
_LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "pywavelets",
    "pygsp",
    "nibabel",
    "nilearn",
    "pandas",
    "h5py",
    "openpyxl",
    "fastnumbers",
    "orjson",
)
# These can only change how results are read from a config, written or drawn.
_PRESENTING_LIBRARIES = ("matplotlib", "pillow", "jinja2", "pydantic", "pyyaml")
READING_STAGES = ("grids", "headers", "values")
"""The stages that hold an atlas's nodes, parsed files and averaged images."""

# A stale entry is a wrong result. So all code counts unless it is listed here, and a file that is
# added, moved or renamed can only cost time.
PRESENTING_CODE = ("api.py", "cli.py", "commands/init", "config", "report")
"""What computes no cache entry but a command's finished output, whose key has `presenting_version`.
It may ask for other entries, or choose options that become their keys."""
CODE_THAT_READS_NOTHING = (
    "commands",
    "pipeline.py",
    "plan",
    "inference",
    "validation",
    "methods",
    "numerics/solvers",
    # These steer the reading, but the options and voxels that they give are part of the keys.
    "data/sources/dataset.py",
    "data/brain/atlases.py",
    "data/brain/named_atlases.py",
    "data/brain/parcellation.py",
)
"""What computes no entry of the reading stages."""

# Earlier releases wrote `.npz` files, which `graphfmri cache` must still count and delete.
_ENTRY_SUFFIXES = (".graphfmri.bin", ".graphfmri.npy", ".graphfmri.npz", ".graphfmri.part")
_UNFINISHED_FOLDER = ".graphfmri-unfinished"
_SECONDS_IN_A_DAY = 86_400
_CHECKSUM_BYTES = 4  # CRC-32


def key_of(*parts: object) -> str:
    """Return a cache key for JSON-like values, arrays, options and dataclasses.

    An object with a `cache_identity` method counts as what that returns. Paths are refused: pass
    `file_hash(path)`, so that the key follows the content.
    """
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:40]


def file_hash(path: Path) -> str:
    """Return the SHA-256 of the file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _as_json(value: object) -> Any:
    """Return what stands in a key for a value that JSON has no form for."""
    if hasattr(value, "cache_identity"):
        return value.cache_identity()
    if is_dataclass(value):
        return type(value).__name__, [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":  # objects and text, whose bytes are pointers or padded
            return value.tolist()
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    raise TypeError(f"a {type(value).__name__} cannot be part of a cache key")


@cache
def code_version(only_reading: bool = False) -> str:
    """Return a hash of the code and libraries that entries depend on.

    Parsing files and averaging images is slow, so with `only_reading` it leaves out later stages.
    """
    left_out: tuple[str, ...] = PRESENTING_CODE
    if only_reading:
        left_out += CODE_THAT_READS_NOTHING
    library_versions = " ".join(version(library) for library in _LIBRARIES)
    digest = hashlib.sha256(library_versions.encode())
    for name, source in _sources():
        if not _is_within(name, left_out):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@cache
def presenting_version() -> str:
    """Return a hash of what `code_version` leaves out, but tables and figures depend on."""
    versions = [sys.version, *(version(library) for library in _PRESENTING_LIBRARIES)]
    digest = hashlib.sha256(" ".join(versions).encode())
    for name, source in _sources():
        if _is_within(name, PRESENTING_CODE):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _sources() -> list[tuple[str, Path]]:
    """Return the package's modules, templates and tables, with names such as `report/html.py`."""
    package = Path(__file__).parents[1]
    paths = [*package.rglob("*.py"), *package.rglob("*.jinja"), *package.rglob("*.tsv")]
    return sorted((path.relative_to(package).as_posix(), path) for path in paths)


def _is_within(name: str, files_and_folders: tuple[str, ...]) -> bool:
    return any(name == path or name.startswith(f"{path}/") for path in files_and_folders)


@dataclass(frozen=True)
class MatrixFile:
    """A stored matrix, whose rows lie one after another in a file."""

    path: Path
    offset: int
    """The bytes before its first value."""
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    def read_into(self, destinations: Iterable[Array], rows: list[int], first_column: int) -> None:
        """Fill each destination, (n_read,), with one of the `rows` from `first_column` on.

        For a few columns of long rows, this is several times as fast as a new memory map, whose
        pages the system has to look up and release again.
        """
        with _explaining_lost_entries(), self.path.open("rb", buffering=0) as file:
            for destination, row in zip(destinations, rows, strict=True):
                file.seek(self.offset + self.dtype.itemsize * (row * self.shape[1] + first_column))
                if file.readinto(destination.data) != destination.nbytes:
                    raise _damaged(self.path)


@dataclass(frozen=True)
class Cache:
    """A folder with one subfolder for each stage."""

    root: Path
    scratch: Path | None = None
    """Where memory-mapped matrices go if they are not worth keeping; otherwise under `root`."""
    command: str = "any"
    """A name for the command that is using it."""
    group: str | None = None
    """The Unix group that may read and write it besides its owner."""

    @property
    def unfinished(self) -> Path:
        """The folder of the command's temporary files, which goes when it ends."""
        return self.root / _UNFINISHED_FOLDER / self.command

    def prepare(self) -> None:
        """Make the folders that writing needs, and close the stages' folders to other users.

        A root that the user made may hold other things, so it keeps its permissions.
        """
        with self._explaining_failed_writes():
            if not self.root.exists():
                make_private_folder(self.root, self.group)
            stage_folders = {path.parent for path in self.entries(most=1)}
            for folder in stage_folders | {self.unfinished.parent}:
                make_private_folder(folder, self.group)
            make_private_folder(self.unfinished, self.group)

    def load(self, stage: str, key: str) -> Arrays | None:
        """Return the entry's arrays, or None if it is absent or damaged."""
        path = self._path(stage, key, "bin")
        _mark_as_used(path)
        try:
            return read_entry(path)
        except OSError:
            return None

    def save(self, stage: str, key: str, arrays: Arrays) -> None:
        """Store named arrays for `load`, in place of any entry with that key."""
        with self._writing(self._path(stage, key, "bin")) as file:
            write_entry(file, arrays)

    def fetch(self, stage: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the entry's arrays, which are computed and stored if they cannot be loaded."""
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
        """Return whether the matrix is there and intact. This reads all of it."""
        path = self._path(stage, key, "npy")
        _mark_as_used(path)
        try:
            with path.open("rb") as file:
                file.seek(-_CHECKSUM_BYTES, os.SEEK_END)
                return file.read() == _checksum(np.load(path, mmap_mode="r"))
        except Exception:  # a damaged header can fail anywhere in NumPy's parser
            return False

    def map_matrix(self, stage: str, key: str) -> Array:
        """Return the matrix as a read-only memory map. Only `has_matrix` checks it for damage."""
        return np.asarray(_mapped(self._path(stage, key, "npy")))

    def matrix_file(self, stage: str, key: str) -> MatrixFile:
        """Return where the matrix's values lie, for reading many small parts of it."""
        path = self._path(stage, key, "npy")
        matrix = _mapped(path)
        return MatrixFile(path, offset=matrix.offset, shape=matrix.shape, dtype=matrix.dtype)

    def usage(self) -> dict[str, tuple[int, int]]:
        """Return each stage's number of entries, and their bytes."""
        sizes_by_stage = defaultdict(list)
        for path in sorted(self.entries()):
            sizes_by_stage[path.parent.name].append(path.stat().st_size)
        return {stage: (len(sizes), sum(sizes)) for stage, sizes in sizes_by_stage.items()}

    def prune(self, days: float = math.inf, size: float = math.inf) -> tuple[int, int]:
        """Delete entries unused for so many `days`, and the least recently used beyond `size`.

        Return the number of entries that went, and their bytes.
        """
        now = time.time()
        statuses = {path: path.stat() for path in self.entries()}
        newest_first = sorted(statuses, key=lambda path: -_last_use(statuses[path]))
        bytes_so_far = 0
        deleted_sizes = []
        for path in newest_first:
            status = statuses[path]
            bytes_so_far += status.st_size
            is_old = now - _last_use(status) > days * _SECONDS_IN_A_DAY
            if is_old or bytes_so_far > size:
                path.unlink(missing_ok=True)
                deleted_sizes.append(status.st_size)
        clear_leftovers(self.root)
        for folder in self.root.glob(f"{_UNFINISHED_FOLDER}/*"):  # left by killed commands
            if size == 0 or now - folder.stat().st_mtime > _SECONDS_IN_A_DAY:
                shutil.rmtree(folder, ignore_errors=True)
        return len(deleted_sizes), sum(deleted_sizes)

    def entries(self, most: int | None = None) -> list[Path]:
        """Return the files that graphfmri wrote here, and no others; up to `most` of each stage."""
        paths: list[Path] = []
        for stage_folder in self.root.glob("*/"):
            with suppress(OSError), os.scandir(stage_folder) as files:  # it may be someone else's
                entries = (Path(file) for file in files if file.name.endswith(_ENTRY_SUFFIXES))
                paths += islice(entries, most)
        return paths

    def _path(self, stage: str, key: str, extension: str) -> Path:
        code = code_version(only_reading=stage in READING_STAGES)
        root = self.scratch if self.scratch and extension == "npy" else self.root
        return root / stage / f"{key}-{code}.graphfmri.{extension}"

    @contextmanager
    def _writing(self, path: Path) -> Iterator[BinaryIO]:
        """Yield a temporary file that is renamed to `path` once it is complete."""
        partial = self.unfinished / f"{uuid.uuid4().hex}.graphfmri.part"
        with self._explaining_failed_writes():
            if not self.unfinished.exists():
                self.prepare()
            make_private_folder(path.parent, self.group)
            try:
                with create_private_file(partial, self.group) as file:
                    yield file
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    @contextmanager
    def _explaining_failed_writes(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, PermissionError):
                remedy = f"To share it, all need {GROUP_VARIABLE};"
            else:
                remedy = "Free some space,"
            raise RunError(
                f"Cannot write to the cache at {self.root}: {error.strerror or error}. {remedy} or "
                "point GRAPHFMRI_CACHE elsewhere. Then run again; finished work is kept."
            ) from error


@contextmanager
def _explaining_lost_entries() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise RunError(
            f"{error.filename} left the cache during the run. Run the command again."
        ) from error


def _mapped(path: Path) -> "np.memmap[Any, Any]":
    with _explaining_lost_entries():
        try:
            return np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise _damaged(path) from error


def _damaged(path: Path) -> RunError:
    return RunError(f"{path} was damaged during the run. Run the command again.")


def _mark_as_used(path: Path) -> None:
    """Set the file's access time, which pruning goes by and many file systems do not record."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def _last_use(status: os.stat_result) -> float:
    return max(status.st_atime, status.st_mtime)


def _checksum(matrix: Array) -> bytes:
    """Return the CRC-32 of a contiguous matrix's type, shape and values."""
    type_and_shape = f"{matrix.dtype.str}{matrix.shape}".encode()
    return crc32(matrix.data, crc32(type_and_shape)).to_bytes(_CHECKSUM_BYTES)


def pack_facts(**facts: object) -> Arrays:
    """Return JSON-like values as an array named `facts`, since an entry holds only arrays."""
    return {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}


def unpack_facts(entry: Arrays) -> dict[str, Any]:
    """Return the values that `pack_facts` put in the entry. Tuples come back as lists."""
    return json.loads(entry["facts"].tobytes())


def require_entry(cache: Cache, stage: str, key: str) -> Arrays:
    """Return an entry that this run stored or saw earlier, and stop the run if it is gone."""
    entry = cache.load(stage, key)
    if entry is None:
        raise RunError(
            f"An entry of {cache.root / stage} was removed or damaged during the run. "
            "Run the command again."
        )
    return entry
