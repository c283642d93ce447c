"""What reading any file needs: errors that name it, a check of its size, and its hash."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from graphfmri.errors import InputError, Problems
from graphfmri.limits import MAX_ARRAY_VALUES
from graphfmri.runtime.cache import file_hash
from graphfmri.runtime.resources import available_memory, format_bytes

_BYTES_THAT_ALWAYS_FIT = 100_000_000  # below this, the system is not asked for its memory


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a library raises on a file into an `InputError` that names the file.

    Damage can surface as any exception. `what` is the expected format, such as "a NIfTI image".
    """
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(
            f"{path} does not fit in this machine's memory as {what}. If it is corrupt, copy or "
            "download it again. Otherwise ask for more memory, or split it into several files."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Correct the path.") from error
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {what} ({error}). If it is truncated or corrupt, "
            "copy or download it again."
        ) from error


def require_readable_size(
    path: Path, shape: Sequence[int], what: str = "an array", bytes_per_value: int = 8
) -> None:
    """Refuse a shape that is past the limit or the memory. Call it before allocating anything."""
    n_values = math.prod(map(int, shape))
    claim = f"{path} claims to hold {what} of {' x '.join(f'{size:,}' for size in shape)} values"
    remedy = "If the file is corrupt, copy or download it again. Otherwise save it in smaller parts"
    if min(shape, default=0) < 0 or n_values > MAX_ARRAY_VALUES:
        raise InputError(f"{claim}, and the limit is {MAX_ARRAY_VALUES:,}. {remedy}.")
    n_bytes = n_values * bytes_per_value
    if n_bytes <= _BYTES_THAT_ALWAYS_FIT:
        return
    memory = available_memory()
    if n_bytes > memory:
        raise InputError(
            f"{claim}, which need {format_bytes(n_bytes)} of memory, and this machine has "
            f"{format_bytes(memory)}. {remedy}, or ask for more memory."
        )


def hash_files(paths: list[Path]) -> dict[str, str]:
    """Return the hash of each file's content by its path, or report all that cannot be read."""
    hashes = {}
    problems = Problems()
    for path in paths:
        with problems.collect(), reading(path, "a file"):
            hashes[str(path)] = file_hash(path)
    problems.raise_any()
    return hashes
