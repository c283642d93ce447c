"""A Dask cluster as a joblib backend, with checks that its workers share our files."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphfmri.errors import InputError, RunError
from graphfmri.runtime.cache import code_version
from graphfmri.runtime.resources import total_memory

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 3600  # a batch queue can take a while to start them


@dataclass(frozen=True)
class Cluster:
    """A connection to a Dask scheduler."""

    client: Any
    """A `distributed.Client`. Dask is optional, so it is imported only where it is used."""

    def map(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """Yield `function` of each task, in order."""
        from distributed import KilledWorker
        from joblib import Parallel, delayed, parallel_config

        try:
            with parallel_config("dask", client=self.client):
                parallel = Parallel(
                    n_jobs=-1, return_as="generator", batch_size=1, pre_dispatch="all"
                )
                yield from parallel(delayed(function)(task) for task in tasks)
        except KilledWorker as error:
            raise RunError(
                "Dask workers kept dying on one task, most often for lack of memory. Give them "
                "more and run again; finished work is kept."
            ) from error

    def memories(self) -> list[int]:
        """Return the bytes that each thread of each worker has: an even share of its worker's."""
        self.client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
        workers = self.client.run(_memory_and_threads).values()
        return [memory // threads for memory, threads in workers for _ in range(threads)]

    def require_visible(self, paths: Sequence[Path], what: str) -> None:
        """Refuse if a worker lacks one of the paths. The message calls them `what`."""
        for worker, missing in self.client.run(_missing_paths, list(paths)).items():
            if missing:
                raise InputError(
                    f"Dask worker {worker} cannot see {what}: {missing[0]} is not there. Keep the "
                    "data and GRAPHFMRI_CACHE on a file system that every worker mounts at the "
                    "same path."
                )


def _memory_and_threads(dask_worker: Any) -> tuple[int, int]:
    """Return a worker's bytes and threads. Dask passes the worker to a parameter of this name."""
    limit = dask_worker.memory_manager.memory_limit or total_memory()
    return int(limit), dask_worker.state.nthreads


def _missing_paths(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]


@contextmanager
def connect(address: str, cache_root: Path) -> Iterator[Cluster]:
    """Yield the cluster once it has a worker. Refuse workers that lack our code or our cache."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask: install graphfmri with its 'dask' extra."
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check the address that the "
            "scheduler printed."
        ) from error
    with client:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
        _require_same_code(client)
        cluster = Cluster(client)
        # A fresh file tells a shared folder from a local one with the same name.
        with tempfile.NamedTemporaryFile(dir=cache_root) as probe:
            cluster.require_visible([Path(probe.name)], "the cache")
        yield cluster


def _require_same_code(client: Any) -> None:
    # A worker that lacks a library returns its error, which equals no version.
    for worker, its_version in client.run(code_version, on_error="return").items():
        if its_version != code_version():
            raise InputError(
                f"Dask worker {worker} does not have this graphfmri and its libraries. Start the "
                "workers from the same environment as this command."
            )
