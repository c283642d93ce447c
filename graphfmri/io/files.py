"""What reading any file needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphfmri.errors import InputError, Problems
from graphfmri.runtime.cache import file_hash


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Name the file in whatever a library raises on it: damage can surface anywhere."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Correct the path.") from error
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {what} ({error}). If it is truncated or corrupt, "
            "copy or download it again."
        ) from error


def hash_files(paths: list[Path]) -> dict[str, str]:
    hashes, problems = {}, Problems()
    for path in paths:
        with problems.collect(), reading(path, "a file"):
            hashes[str(path)] = file_hash(path)
    problems.raise_any()
    return hashes
