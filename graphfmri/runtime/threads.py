"""Spare cores within one task."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_info, threadpool_limits


@contextmanager
def thread_map() -> Iterator[Callable[..., Iterator]]:
    """A `map` on as many threads as the task was given for BLAS. Unlike BLAS's own, these give
    the same digits however many they are."""
    given = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    with threadpool_limits(1), ThreadPoolExecutor(count := min(given, default=1)) as pool:
        yield pool.map if count > 1 else map
