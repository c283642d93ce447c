"""Runs small pure tasks: in this process, on local workers or on a Dask cluster.

A stage hands its tasks to `Executor.map`. Starting local workers takes longer than many a stage,
so tasks run in this process until their pace shows that workers will pay. Once started, the workers
serve all later stages. A task has one BLAS thread wherever it runs, so that its digits do not
depend on the place; only a heavy task gets more, when cores would otherwise be idle.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be limited)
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
_SECONDS_TO_IMPORT = 2  # scikit-learn or Numba, in the first task that needs it
# Before a task has run, its memory is all that tells how long it will take.
_LIGHT_TASK_BYTES = 20_000_000
_HEAVY_TASK_BYTES = 150_000_000
_FEW_TASKS_PER_WORKER = 10  # with fewer, it costs too much to run one alone to learn their pace
_BATCHES_PER_WORKER = 16  # on a cluster: enough for the workers to finish at about the same time
_MOST_IN_A_BATCH = 64


@dataclass
class Executor:
    """Where tasks run, the cache that they share, and a count of what they did."""

    cache: Cache
    jobs: int = 1
    """The most local workers to use."""
    cluster: Cluster | None = None
    progress: bool = False
    """Whether to show a progress bar in a terminal."""
    tasks_run: Counter[str] = field(default_factory=Counter)
    """The number of tasks so far under each label."""
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The time that they took, by the clock."""
    _uses_local_workers: bool = False
    """Whether workers have been found worth starting, in this stage or an earlier one."""

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str,
        task_bytes: int = 0,
    ) -> list[Result]:
        """Return `function` of each task, in order.

        `label` names the stage in the progress bar and the counts. `task_bytes` is the peak memory
        of one task.
        """
        if not tasks:
            return []
        started = time.perf_counter()
        n_workers = min(self.workers_for(task_bytes, label), len(tasks))
        are_few = len(tasks) < _FEW_TASKS_PER_WORKER * n_workers
        if n_workers > 1 and task_bytes > _LIGHT_TASK_BYTES and are_few:
            self._uses_local_workers = True
        threads_per_task = self.jobs // n_workers
        if not self.cluster and task_bytes > _HEAVY_TASK_BYTES and threads_per_task > 1:
            function = partial(_with_blas_threads, threads_per_task, function)
        if self.cluster:
            results = _on_cluster(self.cluster, function, tasks, n_workers)
        else:
            results = self._on_this_machine(function, tasks, n_workers)
        # Closing stops the workers at once if an interrupt arrives between two results.
        with closing(results):
            if self.progress:
                finished = _collect_with_progress_bar(results, len(tasks), label)
            else:
                finished = list(results)
        self.tasks_run[label] += len(tasks)
        self.seconds[label] += time.perf_counter() - started
        return finished

    def try_each(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str, task_bytes: int
    ) -> list[Result | InputError]:
        """Return each task's result or else its input error, so that one pass finds all errors."""
        return self.map(partial(_result_or_error, function), tasks, label, task_bytes)

    def workers_for(self, task_bytes: int, label: str) -> int:
        """Return how many tasks of this size can run at once. Refuse if not even one fits."""
        memory = self.task_memory()
        if task_bytes > memory:
            whose = "each of Dask's threads has" if self.cluster else "this machine has"
            raise InputError(
                f"{label}: one task needs about {format_bytes(task_bytes)} of memory, but "
                f"{whose} {format_bytes(memory)}. Ask for more, or use fewer regions or samples."
            )
        if self.cluster:
            return len(self.cluster.memories())
        # This process is an interpreter too, beside one for each task.
        n_fitting = (memory - WORKER_BYTES) // (task_bytes + WORKER_BYTES)
        return max(1, min(self.jobs, n_fitting))

    def task_memory(self) -> int:
        """Return the most bytes that one task can have."""
        if self.cluster:
            return max(min(self.cluster.memories()) - WORKER_BYTES, 0)
        return available_memory()

    def require_visible(self, paths: Sequence[Path]) -> None:
        """Refuse to go on if a cluster's workers cannot see these files."""
        if self.cluster:
            self.cluster.require_visible(paths, "the data")

    def _on_this_machine(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], n_workers: int
    ) -> Generator[Result, None, None]:
        """Yield the results: from this process, until the pace shows that workers will pay."""
        for position, task in enumerate(tasks):
            if n_workers > 1 and self._uses_local_workers:
                yield from _in_local_workers(function, tasks[position:], n_workers)
                return
            started = time.perf_counter()
            n_modules = len(sys.modules)
            yield function(task)
            seconds = time.perf_counter() - started
            if len(sys.modules) > n_modules:  # the next task will not have to import them again
                seconds -= _SECONDS_TO_IMPORT
            n_left = len(tasks) - position - 1
            seconds_left = seconds * n_left
            # Two workers would save half of that.
            if n_workers > 1 and seconds_left > 2 * _SECONDS_TO_START_WORKERS:
                self._uses_local_workers = True


def _collect_with_progress_bar(results: Iterator[Result], total: int, label: str) -> list[Result]:
    """Return the results as a list. In a terminal, a bar shows how many have come."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    description, bar = Progress.get_default_columns()[:2]
    with Progress(
        description,
        bar,
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        return list(progress.track(results, total=total, description=label))


def _on_cluster(
    cluster: Cluster, function: Callable[[Task], Result], tasks: Sequence[Task], n_workers: int
) -> Generator[Result, None, None]:
    """Yield the results of tasks that are sent in batches, since many are as short as a file read.

    joblib's own batches grow too slowly, and would leave each task to limit its own threads, which
    takes 3 ms.
    """
    batch_size = len(tasks) // (_BATCHES_PER_WORKER * n_workers)
    batch_size = min(max(batch_size, 1), _MOST_IN_A_BATCH)
    batches = [tasks[start : start + batch_size] for start in range(0, len(tasks), batch_size)]
    for results in cluster.map(partial(_run_batch, function), batches):
        yield from results


def _run_batch(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    with threadpool_limits(1):
        return [function(task) for task in tasks]


def _in_local_workers(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_workers: int
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    try:
        with parallel_config(
            "loky", inner_max_num_threads=1, initializer=end_with_parent, initargs=(os.getpid(),)
        ):
            # Large arrays go by way of the cache, so joblib need not map any to its own files.
            parallel = Parallel(n_jobs=n_workers, return_as="generator", max_nbytes=None)
            yield from parallel(delayed(function)(task) for task in tasks)
    except BrokenExecutor as error:
        raise RunError(
            "A worker process died, most often for lack of memory. Run again, perhaps with "
            "fewer --jobs; finished work is kept."
        ) from error


def _result_or_error(function: Callable[[Task], Result], task: Task) -> Result | InputError:
    try:
        return function(task)
    except InputError as error:
        return error


def _with_blas_threads(n_threads: int, function: Callable[[Task], Result], task: Task) -> Result:
    with threadpool_limits(n_threads):
        return function(task)


@contextmanager
def open_executor(
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: bool = False,
) -> Iterator[Executor]:
    """Yield an executor for one command, and remove the command's temporary files afterwards.

    Without `cache`, all stages go to a temporary folder. `scheduler` is a Dask cluster's address.
    """
    command = temporary_name()
    cache_root = cache_folder()
    system_temporary = Path(tempfile.gettempdir())
    for parent in (Cache(cache_root).unfinished.parent, cache_root, system_temporary):
        clear_leftovers(parent)
    if cache:
        store = Cache(cache_root, command=command, group=sharing_group())
        temporary = store.unfinished
    else:
        # Dask's workers cannot see this machine's temporary folder.
        temporary = (cache_root if scheduler else system_temporary) / command
        store = Cache(temporary, command=command)
    remove_temporary = partial(shutil.rmtree, temporary, ignore_errors=True)
    with ExitStack() as stack:
        # One BLAS thread unless cores are idle: no oversubscription, and the same digits.
        stack.enter_context(threadpool_limits(1))
        stack.enter_context(stopping_cleanly(remove_temporary))
        store.prepare()
        cluster = stack.enter_context(connect(scheduler, store.root)) if scheduler else None
        yield Executor(store, jobs=jobs or available_cores(), cluster=cluster, progress=progress)
