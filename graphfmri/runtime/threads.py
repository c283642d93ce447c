"""Spare cores within one task."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_info, threadpool_limits


@contextmanager
def thread_map() -> Iterator[Callable[..., Iterator]]:
    """Yield a `map` that runs on as many threads as the task was given for BLAS.

    BLAS has one thread meanwhile. Its own threads divide a sum in ways that depend on their number,
    whereas these give the same digits however many they are.
    """
    blas_pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    n_threads = min((pool["num_threads"] for pool in blas_pools), default=1)
    with threadpool_limits(1), ThreadPoolExecutor(n_threads) as threads:
        yield threads.map if n_threads > 1 else map
