"""Runs small pure tasks: in this process, on local workers or on a Dask cluster."""

import os
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from graphfmri.errors import InputError, RunError
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.cluster import Cluster, connect
from graphfmri.runtime.folders import cache_folder
from graphfmri.runtime.leftovers import clear_leftovers, temporary_name
from graphfmri.runtime.privacy import sharing_group
from graphfmri.runtime.resources import available_cores, available_memory, format_bytes
from graphfmri.runtime.stopping import end_with_parent, stopping_cleanly

Task = TypeVar("Task")
Result = TypeVar("Result")

WORKER_BYTES = 300_000_000  # an interpreter with the scientific stack loaded
_SECONDS_TO_START_WORKERS = 1.5
_LIGHT_TASK_BYTES, _HEAVY_TASK_BYTES = 20_000_000, 150_000_000
_MOST_IN_A_BATCH = 64


@dataclass
class Executor:
    """Where tasks run, the cache that they share, and a count of what they did."""

    cache: Cache
    jobs: int = 1
    cluster: Cluster | None = None
    progress: bool = False
    tasks_run: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _workers_started: bool = False

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str,
        task_bytes: int = 0,
    ) -> list[Result]:
        """`function` of each task, in order. `task_bytes` is the peak memory of one task."""
        if not tasks:
            return []
        started = time.perf_counter()
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
        hidden = not (self.progress and console.is_terminal)
        with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
            workers = min(self.workers_for(task_bytes, label), len(tasks))
            if workers > 1 and task_bytes > _LIGHT_TASK_BYTES and len(tasks) < 10 * workers:
                self._workers_started = True  # too few tasks to spend one on finding out
            if not self.cluster and task_bytes > _HEAVY_TASK_BYTES and self.jobs >= 2 * workers:
                function = partial(_on_threads, self.jobs // workers, function)
            # Closing stops the workers at once if an interrupt arrives between two results.
            with closing(self._results(function, tasks, workers)) as results:
                finished = list(bar.track(results, total=len(tasks), description=label))
        self.tasks_run[label] += len(tasks)
        self.seconds[label] += time.perf_counter() - started
        return finished

    def try_each(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str, task_bytes: int
    ) -> list[Result | InputError]:
        """`map` with each task's input error for its result, so that one pass finds them all."""
        return self.map(partial(_or_error, function), tasks, label, task_bytes)

    def workers_for(self, task_bytes: int, label: str) -> int:
        """How many tasks of this size fit in memory at once. Refuses if not even one does."""
        if task_bytes > (memory := self.task_memory()):
            whose = "each of Dask's threads has" if self.cluster else "this machine has"
            raise InputError(
                f"{label}: one task needs about {format_bytes(task_bytes)} of memory, but "
                f"{whose} {format_bytes(memory)}. Ask for more, or use fewer regions or samples."
            )
        if self.cluster:
            return len(self.cluster.memories())
        return max(1, min(self.jobs, (memory - WORKER_BYTES) // (task_bytes + WORKER_BYTES)))

    def task_memory(self) -> int:
        """The most that one task can have."""
        if self.cluster:
            return max(min(self.cluster.memories()) - WORKER_BYTES, 0)
        return available_memory()

    def require_visible(self, paths: Sequence[Path]) -> None:
        """Refuse to go on if a cluster's workers cannot see these files."""
        if self.cluster:
            self.cluster.require_visible(paths, "the data")

    def _results(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], workers: int
    ) -> Generator[Result, None, None]:
        if self.cluster:
            # Short tasks, such as reading files, go in batches. Those of joblib grow too slowly,
            # and would leave each task to limit its own threads, which takes 3 ms.
            size = min(max(len(tasks) // (16 * workers), 1), _MOST_IN_A_BATCH)
            batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
            each = partial(_on_threads, 1, partial(_in_turn, function))
            yield from chain.from_iterable(self.cluster.map(each, batches))
            return
        done = 0  # tasks run here until their pace shows that workers are worth starting
        while done < len(tasks) and not (workers > 1 and self._workers_started):
            started = time.perf_counter()
            yield function(tasks[done])
            done += 1
            ahead = (time.perf_counter() - started) * (len(tasks) - done)
            if workers > 1 and ahead > 2 * _SECONDS_TO_START_WORKERS:
                self._workers_started = True
        if done < len(tasks):
            yield from _in_local_workers(function, tasks[done:], workers)


def _or_error(function: Callable[[Task], Result], task: Task) -> Result | InputError:
    try:
        return function(task)
    except InputError as error:
        return error


def _in_local_workers(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int
) -> Iterator[Result]:
    try:
        with parallel_config(
            "loky", inner_max_num_threads=1, initializer=end_with_parent, initargs=(os.getpid(),)
        ):
            parallel = Parallel(workers, return_as="generator", max_nbytes=None)
            yield from parallel(delayed(function)(task) for task in tasks)
    except BrokenExecutor as error:
        raise RunError(
            "A worker process died, most often for lack of memory. Run again, perhaps with "
            "fewer --jobs; finished work is kept."
        ) from error


def _on_threads(count: int, function: Callable[[Task], Result], task: Task) -> Result:
    with threadpool_limits(count):
        return function(task)


def _in_turn(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    return list(map(function, tasks))


@contextmanager
def open_executor(
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: bool = False,
) -> Iterator[Executor]:
    """An executor for one command. Without `cache`, stages go to a folder removed afterwards."""
    name = temporary_name()
    root = cache_folder()
    for parent in (Cache(root).unfinished.parent, root, Path(tempfile.gettempdir())):
        clear_leftovers(parent)
    if not cache:  # Dask's workers cannot see this machine's temporary folder
        root = (root if scheduler else Path(tempfile.gettempdir())) / name
    store = Cache(root, command=name, group=sharing_group() if cache else None)
    leftovers = store.unfinished if cache else root
    with ExitStack() as stack:
        # One BLAS thread unless cores are idle: no oversubscription, and the same digits.
        stack.enter_context(threadpool_limits(1))
        stack.enter_context(stopping_cleanly(partial(shutil.rmtree, leftovers, ignore_errors=True)))
        store.prepare()
        cluster = stack.enter_context(connect(scheduler, root)) if scheduler else None
        yield Executor(store, jobs or available_cores(), cluster, progress)
