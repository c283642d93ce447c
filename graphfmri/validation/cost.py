"""What cross-validating takes by each route, and so which route an arm takes.

All of it follows from sizes. A model or step says how much memory it needs, since that decides
whether a run is refused. Times need only be rough, and are all estimated here.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf
from typing import Literal

import numpy as np

from graphfmri.methods.models.model import Model, Size
from graphfmri.methods.steps.reductions import Pca
from graphfmri.methods.steps.space import features_in_a_chunk
from graphfmri.methods.steps.step import Reduction, Step, Steps, before_reductions, widths
from graphfmri.numerics.solvers.krylov import KEPT_VECTORS
from graphfmri.validation.exact.shared_grams import count_shared_grams
from graphfmri.validation.iterative.feature_chunks import chunk_width

WORTH_APPROXIMATING = 30
"""Seconds. Anything quicker is solved exactly."""
_USABLE_MEMORY = 0.75  # of a worker's total; the rest is left to the system and the command

# One core of a recent server. These are fixed, so that no machine's speed changes the route.
_FLOPS = 4.5e10  # in a matrix product
_SECONDS_PER_VALUE = 1e-8  # in a few passes over an array
_PASSES_OF_A_FIT = 10  # over the features, for a model that has no shortcut

# The iterative route. A vector is one right-hand side of its solver.
_USUAL_STEPS = 40
_MOST_VECTORS = 256
_BYTES_OF_VECTORS = 1_200_000_000
_FEWEST_VECTORS = 10  # with fewer, a pass takes as long as reading the features does


@dataclass(frozen=True)
class Cost:
    """How one route divides an arm's work into tasks, and what they take."""

    route: Literal["exact", "iterative"]
    targets_at_once: int
    n_tasks: int
    task_bytes: int
    disk_bytes: int
    seconds: float
    """On one core, for all folds."""


@dataclass(frozen=True, eq=False)
class Workload:
    """The sizes of an arm's cross-validation."""

    candidates: list[Steps]
    model: Model
    n_rows: int
    row_size: int
    n_regressors: int
    n_inner: int
    n_targets: list[int]
    """In each fold."""
    n_train: int
    """In the largest fold."""
    has_gaps: bool = False
    worker_memory: float = inf

    @cached_property
    def is_iterative(self) -> bool:
        """The choice of route: exact, unless that is slow or would not fit in a worker."""
        if not self.can_iterate:
            return False
        if self.exact.seconds > max(WORTH_APPROXIMATING, 2 * self.iterative.seconds):
            return True
        usable = _USABLE_MEMORY * self.worker_memory
        return self.exact.task_bytes > max(usable, self.iterative.task_bytes)

    @property
    def can_iterate(self) -> bool:
        steps = self.candidates[0]
        return self.model.works_by_products and all(step.works_on_moments for step in steps)

    @property
    def cost(self) -> Cost:
        """That of the chosen route."""
        return self.iterative if self.is_iterative else self.exact

    @cached_property
    def exact(self) -> Cost:
        n = self.n_rows
        at_once = self.model.targets_at_once
        targets_by_task = [
            min(at_once, n_targets - start)
            for n_targets in self.n_targets
            for start in range(0, n_targets, at_once)
        ]
        of_model = {
            n_targets: _seconds_of_model(self.model, self._size(n_targets))
            for n_targets in set(targets_by_task)
        }
        of_steps = self._seconds_before_the_model()
        seconds = sum(of_steps + len(self.candidates) * of_model[k] for k in targets_by_task)
        stored = sum(step.stored_features(n, width) for step, width, _ in self._fitted_steps)
        return Cost(
            route="exact",
            targets_at_once=at_once,
            n_tasks=len(targets_by_task),
            task_bytes=self._bytes_of_an_exact_task(max(targets_by_task)),
            disk_bytes=8 * n * (n * self.n_shared_grams + stored),
            seconds=seconds,
        )

    @cached_property
    def n_shared_grams(self) -> int:
        """How many Gram matrices serve all folds of the exact route."""
        return count_shared_grams(
            self.candidates[0], self.model, self.n_rows, self.row_size, len(self.n_targets)
        )

    def _size(self, n_targets: int) -> Size:
        steps = self.candidates[0]
        return Size(
            n_rows=self.n_rows,
            n_train=self.n_train,
            n_features=widths(steps, self.n_rows, self.row_size)[-1],
            n_targets=n_targets,
            n_inner=self.n_inner,
            refitted=any(step.refit_in_inner_folds for step in steps),
        )

    @cached_property
    def _n_embedded(self) -> int:
        """The number of features before any reduction."""
        return widths(before_reductions(self.candidates[0]), self.n_rows, self.row_size)[-1]

    @cached_property
    def _n_embeddings(self) -> int:
        """How many candidates differ before their reductions."""
        prefixes = (before_reductions(steps) for steps in self.candidates)
        return len({tuple(step.key for step in steps) for steps in prefixes})

    @cached_property
    def _fitted_steps(self) -> list[tuple[Step, int, int]]:
        """Each step, the number of features that it is given, and how often a fold fits it."""
        steps = self.candidates[0]
        fitted = []
        is_refitted = False
        for step, width in zip(steps, widths(steps, self.n_rows, self.row_size)[:-1], strict=True):
            is_refitted = is_refitted or step.refit_in_inner_folds
            n_views = 1 + self.n_inner if is_refitted else 1
            fitted.append((step, width, self._n_embeddings * n_views))
        return fitted

    def _bytes_of_an_exact_task(self, n_targets: int) -> int:
        n = self.n_rows
        total = 8 * n * 4 * min(self._n_embedded, features_in_a_chunk(n))
        total += 8 * n * (n_targets + 4 * self.n_regressors)
        total += self.model.memory(self._size(n_targets))
        for step, width, n_fits in self._fitted_steps:
            total += step.memory(n, width)
            if not step.featurewise and step in before_reductions(self.candidates[0]):
                total += 8 * n * step.width(n, width) * (n_fits - 1)  # the fold keeps each result
        return total

    def _seconds_before_the_model(self) -> float:
        """Those that one exact task spends on its steps and Gram matrices."""
        n = self.n_rows
        n_values = n * self._n_embedded
        gram = 0.0
        if self.model.needs == "gram" and self.n_train < self._size(1).n_features:
            gram = n * n_values / _FLOPS
        if self.n_shared_grams:
            return gram / len(self.n_targets)
        seconds = n_values * _SECONDS_PER_VALUE * len(before_reductions(self.candidates[0]))
        seconds += 4 * n_values * self.n_regressors / _FLOPS
        for step, width, n_fits in self._fitted_steps:
            seconds += n_fits * _seconds_of_step(step, n, width)
        return seconds + gram * self._n_embeddings

    @cached_property
    def iterative(self) -> Cost:
        n = self.n_rows
        p = self.row_size
        most_targets = self._most_vectors // self._vectors_of_a_target
        at_once = int(np.clip(most_targets, 1, max(self.n_targets)))
        n_pieces = sum(ceil(n_targets / at_once) for n_targets in self.n_targets)
        n_tasks = ceil(n_pieces / self.folds_at_once)

        of_fold = self._vectors_of_a_target * at_once * self._bytes_of_a_vector
        of_fold += 8 * 3 * (n + p) * (self.n_regressors + 3) + 16 * p * len(self.candidates)

        n_vectors = max(self._vectors_of_a_target * sum(self.n_targets), _FEWEST_VECTORS * n_tasks)
        of_step = 2 * n * p / _FLOPS + n * _SECONDS_PER_VALUE * (3 + self.n_regressors / 8)
        return Cost(
            route="iterative",
            targets_at_once=at_once,
            n_tasks=n_tasks,
            task_bytes=self.folds_at_once * of_fold + 14 * n * chunk_width(n, p),
            disk_bytes=4 * n * p * (2 if self.has_gaps else 1),  # the gaps are a mask of that size
            seconds=_USUAL_STEPS * n_vectors * of_step + n * p * _SECONDS_PER_VALUE,
        )

    @property
    def folds_at_once(self) -> int:
        """How many folds an iterative task solves: as many as fit, in groups of similar size."""
        n_folds = len(self.n_targets)
        most = max(self._most_vectors // (self._vectors_of_a_target * max(self.n_targets)), 1)
        return ceil(n_folds / ceil(n_folds / most))

    @property
    def _vectors_of_a_target(self) -> int:
        """In one outer fold with its inner folds."""
        return (1 + self.n_inner) * len(self.candidates) * self.model.n_outputs

    @property
    def _bytes_of_a_vector(self) -> int:
        tracked = 3 * self.model.n_values / max(self.n_inner, 1)
        return int(self.n_rows * (4 * KEPT_VECTORS + 8 * (6 + tracked)))

    @property
    def _most_vectors(self) -> int:
        return min(_MOST_VECTORS, _BYTES_OF_VECTORS // self._bytes_of_a_vector)


def _seconds_of_step(step: Step, n_rows: int, n_features: int) -> float:
    """Those of one fit, besides a pass over the values. A step counts as a matrix product."""
    if isinstance(step, Pca):
        rank = min(n_rows, n_features)
        return (n_rows * n_features * rank / 3 + rank**3) / _FLOPS
    if step.featurewise or isinstance(step, Reduction):
        return 0
    return 2 * n_rows * n_features * step.width(n_rows, n_features) / _FLOPS


def _seconds_of_model(model: Model, size: Size) -> float:
    """Those of tuning and fitting in one fold, for one list of steps."""
    n = size.n_train
    on_gram = model.needs == "gram"
    width = size.rank if on_gram else size.n_features
    n_inner = size.n_inner if model.is_tuned else 0
    of_components = _seconds_of_components(size) if on_gram else 0
    if not model.solves_targets_together:
        n_fits = (1 + n_inner * model.n_values) * size.n_targets
        passes = (1 if on_gram else _PASSES_OF_A_FIT) * max(model.n_classes / 2, 1)
        return (1 + n_inner) * of_components + n_fits * n * width * passes * _SECONDS_PER_VALUE

    # Each value of the grid is then a product of the features with all the targets.
    n_coded = size.n_targets * model.n_outputs
    of_value = 2 * n * width * n_coded / _FLOPS + n * n_coded * _SECONDS_PER_VALUE
    if on_gram and size.suits_hat_matrix:
        of_value += 2 * n * width * (n / size.n_inner) / _FLOPS
        return of_components + model.n_values * of_value
    return (1 + n_inner) * of_components + model.n_values * of_value


def _seconds_of_components(size: Size) -> float:
    """Those of an eigendecomposition, and of all rows' scores on it."""
    products = 6 * size.rank**3 + 4 * size.n_rows * size.rank**2
    return products / _FLOPS + 3 * size.n_rows * size.rank * _SECONDS_PER_VALUE
