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
    """Whether to find the inner folds' loss even if there is nothing to tune."""
    key: str
    """Where the cache holds the outcome."""


class Choice(NamedTuple):
    """What tuning chose in a fold."""

    fold: Fold
    candidate: int
    """An index into `Arm.candidates`."""
    value: float
    """The value of the model's hyperparameter."""


class Refit(NamedTuple):
    """All that a saved model needs of one fit."""

    step_states: list[Arrays]
    """One for each step of the chosen candidate."""
    model_states: list[Arrays]
    """The states of the model, whose scores are averaged."""
    typical: Arrays
    """What `typical_values` returns for the stored training rows."""


def typical_values(means: Array, variances: Array, n_train: int) -> Arrays:
    """Return the arrays by which a saved model tells how unlike its training rows new ones are.

    `means` and `variances` are (n_features,). The names are part of the model file's format.
    """
    return {"means": means, "spreads": np.sqrt(variances), "count": np.array(n_train)}


class Route(ABC):
    """A way to fit arms. All routes give the same results, up to the tolerance of a solver."""

    @abstractmethod
    def run_folds(
        self, pieces: Sequence[Piece], finished: Container[str], executor: Executor
    ) -> dict[str, Arrays]:
        """Cache and return, by key, the outcome of at least each piece that is not `finished`."""

    @abstractmethod
    def tune(self, arm: Arm, executor: Executor) -> Arrays:
        """Return what `deciding.decide` gives for the truth, trained on all available rows."""

    @abstractmethod
    def refit(self, arm: Arm, choice: Choice, executor: Executor) -> Refit:
        """Return the steps and the model, fitted to the truth in the choice's training rows."""

    @abstractmethod
    def maps(self, arm: Arm, choices: Sequence[Choice], executor: Executor) -> Array:
        """Return (n_choices, 2, n_outputs, n_features) a linear model's pattern and weights.

        The pattern is each feature's covariance with the standardised decision (Haufe et al. 2014).
        Weights also cancel noise, so they can be large where there is no signal. Patterns are not.
        """


FoldTask = Callable[[], dict[str, Arrays]]
"""Fits some pieces on a worker, and returns their outcomes by key."""


def run_tasks(tasks: Sequence[FoldTask], executor: Executor, task_bytes: int) -> dict[str, Arrays]:
    """Run the tasks, each in up to `task_bytes`, and return all their pieces' outcomes by key."""
    results = executor.map(_call, tasks, "Folds", task_bytes)
    return {key: outcome for of_task in results for key, outcome in of_task.items()}


def _call(task: FoldTask) -> dict[str, Arrays]:
    return task()


def save_outcome(cache: Cache, key: str, outcome: Arrays, converged: bool) -> Arrays:
    """Put a piece's outcome in the cache, and return it as it is stored."""
    stored = outcome | {"converged": np.array([converged])}
    # Only a saved model needs these.
    del stored["shift"]
    del stored["baseline_weights"]
    cache.save("folds", key, stored)
    return stored


@contextmanager
def watch_convergence() -> Iterator[Callable[[], bool]]:
    """Silence the warnings inside it, and yield a function that says whether all fits converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # By name, which our own solvers' warning shares with scikit-learn's.
        yield lambda: all(warning.category.__name__ != "ConvergenceWarning" for warning in caught)


def run_single_fit(
    fit: Callable[[Array], Result], y: Array, executor: Executor, *, label: str, task_bytes: int
) -> Result:
    """Return `fit(y)`, run as one task. No table will say if it did not converge, so this does."""
    ((result, converged),) = executor.map(partial(_fit_watched, fit), [y], label, task_bytes)
    if not converged:
        print(f"{label}: some fits did not converge.", file=sys.stderr)
    return result


def _fit_watched(fit: Callable[[Array], Result], y: Array) -> tuple[Result, bool]:
    """Return `fit(y)`, and whether it converged."""
    with watch_convergence() as has_converged:
        result = fit(y)
    return result, has_converged()
