"""Spare cores within one task."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits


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


def openmp_like_blas() -> AbstractContextManager[object]:
    """Return a context in which scikit-learn's OpenMP has as many threads as BLAS has now.

    A limit holds only for the libraries that were loaded when it was set, and scikit-learn is
    imported later than a command sets its own.
    """
    pools = _pools_with_scikit_learn()
    blas_pools = pools.select(user_api="blas").info()
    n_threads = min((pool["num_threads"] for pool in blas_pools), default=1)
    return pools.limit(limits=n_threads, user_api="openmp")


@cache
def _pools_with_scikit_learn() -> ThreadpoolController:
    """Return the loaded libraries' thread pools. Finding them takes longer than many a fit."""
    import sklearn  # noqa: F401

    return ThreadpoolController()
