"""What the two ways of fitting an arm have in common. `cost.Workload` chooses between them."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array, Arrays
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor, Result
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.folds import Fold


@dataclass(frozen=True, eq=False)
class Piece:
    """One arm in one fold, for one chunk of the targets."""

    arm: Arm
    fold: Fold
    targets_key: str
    """Where the cache holds that chunk, (n_rows, n_targets)."""
    score_inner: bool
    key: str
    """Where the cache holds the outcome."""


class Choice(NamedTuple):
    """What tuning chose in a fold."""

    fold: Fold
    candidate: int
    """An index into `Arm.candidates`."""
    value: float
    """Of the model's hyperparameter."""


class Refit(NamedTuple):
    """All that a saved model needs of one fit."""

    step_states: list[Arrays]
    """One for each step of the chosen candidate."""
    members: list[Arrays]
    """The states of the model, whose scores are averaged."""
    typical: Arrays
    """The `means` and `spreads` of the stored training rows, and their `count`."""


class Route(ABC):
    """A way to fit arms. All routes give the same results, up to the tolerance of a solver."""

    @abstractmethod
    def run_folds(
        self, pieces: Sequence[Piece], finished: Container[str], executor: Executor
    ) -> dict[str, Arrays]:
        """By key, the outcome of at least each piece that is not `finished`. They are cached."""

    @abstractmethod
    def tune(self, arm: Arm, executor: Executor) -> Arrays:
        """The outcome, as `deciding.decide` describes it, of all rows outside the hold-out."""

    @abstractmethod
    def refit(self, arm: Arm, choice: Choice, executor: Executor) -> Refit:
        """The steps and the model, fitted to the true target of the choice's training rows."""

    @abstractmethod
    def maps(self, arm: Arm, choices: Sequence[Choice], executor: Executor) -> Array:
        """(n_choices, 2, n_outputs, n_features) a linear model's pattern, and then its weights.

        The pattern is each feature's covariance with the standardised decision (Haufe et al. 2014).
        Weights also cancel noise, so they can be large where there is no signal. Patterns are not.
        """


FoldTask = Callable[[], dict[str, Arrays]]


def run_tasks(tasks: Sequence[FoldTask], executor: Executor, task_bytes: int) -> dict[str, Arrays]:
    """The outcomes of all the tasks' pieces, by key."""
    results = executor.map(_call, tasks, "Folds", task_bytes)
    return {key: outcome for of_task in results for key, outcome in of_task.items()}


def _call(task: FoldTask) -> dict[str, Arrays]:
    return task()


def save_outcome(cache: Cache, key: str, outcome: Arrays, converged: bool) -> Arrays:
    """Put a piece's outcome in the cache, and return it as it is stored."""
    stored = outcome | {"converged": np.array([converged])}
    del stored["shift"], stored["baseline_weights"]  # only a saved model needs them
    cache.save("folds", key, stored)
    return stored


@contextmanager
def convergence() -> Iterator[Callable[[], bool]]:
    """Gives a way to ask whether every fit inside it converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield lambda: not any(warning.category is ConvergenceWarning for warning in caught)


def run_single_fit(
    fit: Callable[[Array], Result], y: Array, executor: Executor, label: str, task_bytes: int
) -> Result:
    """`fit(y)` as one task. No table will say if it did not converge, so the console does."""
    ((result, converged),) = executor.map(partial(_watched, fit), [y], label, task_bytes)
    if not converged:
        print(f"{label}: some fits did not converge.", file=sys.stderr)
    return result


def _watched(fit: Callable[[Array], Result], y: Array) -> tuple[Result, bool]:
    with convergence() as converged:
        return fit(y), converged()
