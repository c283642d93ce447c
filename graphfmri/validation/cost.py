"""What cross-validating takes by each route, and so which route an arm takes.

All of it follows from sizes. A model or step says how much memory it needs, since that decides
whether a run is refused. Times need only be rough, and are all estimated here.

A factor of 8 or 4 in front of a size is the bytes of a number in double or single precision.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf
from typing import Literal, NamedTuple

import numpy as np

from graphfmri.methods.models.model import Model, Size
from graphfmri.methods.steps.reductions import Pca
from graphfmri.methods.steps.space import features_in_a_chunk
from graphfmri.methods.steps.step import Reduction, Step, Steps, before_reductions, widths
from graphfmri.numerics.solvers.krylov import KEPT_VECTORS
from graphfmri.validation.exact.shared_grams import count_shared_grams
from graphfmri.validation.iterative.feature_chunks import bytes_to_store_a_chunk

WORTH_APPROXIMATING = 5
"""Seconds. Anything quicker is solved exactly."""
_WORTHWHILE_SPEEDUP = 2  # estimates are too rough to give up exactness for less
_USABLE_MEMORY = 0.75  # of a worker's total; the rest is left to the system and the command

# One core of a recent server. These are fixed, so that no machine's speed changes the route.
_FLOPS = 4.5e10  # in a matrix product
_SECONDS_PER_VALUE = 1e-8  # in a few passes over an array
_PASSES_OF_A_FIT = 10  # over the features, for a model that has no shortcut

# The iterative route. A vector is one right-hand side of its solver.
_USUAL_STEPS = 40  # of the solver, each a pass over the features
_MOST_VECTORS = 256  # in one task
_BYTES_OF_VECTORS = 1_200_000_000  # the most that one task's vectors may take
_FEWEST_VECTORS = 10  # with fewer, a pass takes as long as reading the features does


@dataclass(frozen=True)
class Cost:
    """How one route divides an arm's work into tasks, and what they take."""

    route: Literal["exact", "iterative"]
    targets_at_once: int
    """The size of a chunk of targets."""
    n_tasks: int
    task_bytes: int
    """The peak memory of the largest task."""
    disk_bytes: int
    """What it adds to the cache, besides the stored rows."""
    seconds: float
    """On one core, for all folds."""


class _FittedStep(NamedTuple):
    step: Step
    n_features: int
    """How many it is given."""
    n_fits: int
    """How often one outer fold fits it, for all candidates and inner folds."""


@dataclass(frozen=True, eq=False)
class Workload:
    """The sizes of an arm's cross-validation."""

    candidates: list[Steps]
    model: Model
    n_rows: int
    row_size: int
    """The number of features in a stored row."""
    n_regressors: int
    n_inner: int
    n_targets: list[int]
    """The number of targets in each fold."""
    n_train: int
    """The number of training rows in the largest fold."""
    has_missing_values: bool = False
    worker_memory: float = inf
    """The total bytes of a worker."""

    @cached_property
    def is_iterative(self) -> bool:
        """Whether to iterate: only if the exact route is slow, or would not fit in a worker."""
        if not self.can_iterate:
            return False
        worth_iterating = _WORTHWHILE_SPEEDUP * self.iterative.seconds
        if self.exact.seconds > max(WORTH_APPROXIMATING, worth_iterating):
            return True
        usable = _USABLE_MEMORY * self.worker_memory
        return self.exact.task_bytes > max(usable, self.iterative.task_bytes)

    @property
    def can_iterate(self) -> bool:
        """Whether the model and all steps can take the iterative route."""
        steps = self.candidates[0]
        return self.model.works_by_products and all(step.works_on_moments for step in steps)

    @property
    def cost(self) -> Cost:
        """The cost of the chosen route."""
        return self.iterative if self.is_iterative else self.exact

    # The exact route.

    @cached_property
    def exact(self) -> Cost:
        """The cost of the exact route, in which a task is one fold for one chunk of targets."""
        n_rows = self.n_rows
        at_once = self.model.targets_at_once
        targets_by_task = [
            min(at_once, n_targets - start)
            for n_targets in self.n_targets
            for start in range(0, n_targets, at_once)
        ]

        seconds_of_steps = self._seconds_before_the_model()
        seconds_of_model = {
            n_targets: len(self.candidates) * _seconds_of_model(self.model, self._size(n_targets))
            for n_targets in set(targets_by_task)
        }
        n_stored_features = sum(
            fitted.step.stored_features(n_rows, fitted.n_features) for fitted in self._fitted_steps
        )
        return Cost(
            route="exact",
            targets_at_once=at_once,
            n_tasks=len(targets_by_task),
            task_bytes=self._bytes_of_an_exact_task(max(targets_by_task)),
            disk_bytes=8 * n_rows * (n_rows * self.n_shared_grams + n_stored_features),
            seconds=sum(seconds_of_steps + seconds_of_model[count] for count in targets_by_task),
        )

    @cached_property
    def n_shared_grams(self) -> int:
        """How many Gram matrices serve all folds of the exact route."""
        return count_shared_grams(
            self.candidates[0],
            self.model,
            n_rows=self.n_rows,
            n_features=self.row_size,
            n_folds=len(self.n_targets),
        )

    def _size(self, n_targets: int) -> Size:
        """Return the size of the model's work in the largest fold, for so many targets."""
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
    def n_unreduced_features(self) -> int:
        """How many features a fold has before any reduction."""
        return widths(before_reductions(self.candidates[0]), self.n_rows, self.row_size)[-1]

    @cached_property
    def _n_embeddings(self) -> int:
        """How many candidates differ before their reductions."""
        prefixes = (before_reductions(steps) for steps in self.candidates)
        return len({tuple(step.key for step in steps) for steps in prefixes})

    @cached_property
    def _fitted_steps(self) -> list[_FittedStep]:
        """The first candidate's steps, which stand for those of the others."""
        steps = self.candidates[0]
        input_widths = widths(steps, self.n_rows, self.row_size)[:-1]
        fitted = []
        is_refitted = False
        for step, width in zip(steps, input_widths, strict=True):
            is_refitted = is_refitted or step.refit_in_inner_folds
            n_views = 1 + self.n_inner if is_refitted else 1
            fitted.append(_FittedStep(step, n_features=width, n_fits=self._n_embeddings * n_views))
        return fitted

    def _bytes_of_an_exact_task(self, n_targets: int) -> int:
        n_rows = self.n_rows
        # A chunk of features and the regressors, each about 4 times over, and the targets.
        chunk_width = min(self.n_unreduced_features, features_in_a_chunk(n_rows))
        total = 8 * n_rows * (4 * chunk_width + 4 * self.n_regressors + n_targets)
        total += self.model.memory(self._size(n_targets))
        for step, n_features, n_fits in self._fitted_steps:
            total += step.memory(n_rows, n_features)
            if not step.featurewise and step in before_reductions(self.candidates[0]):
                # The fold keeps the result of each further fit.
                total += 8 * n_rows * step.width(n_rows, n_features) * (n_fits - 1)
        return total

    def _seconds_before_the_model(self) -> float:
        """Return the seconds that one exact task spends on its steps and Gram matrices."""
        n_rows = self.n_rows
        n_values = n_rows * self.n_unreduced_features
        seconds_of_gram = 0.0
        if self.model.needs == "gram" and self.n_train < self._size(n_targets=1).n_features:
            seconds_of_gram = n_rows * n_values / _FLOPS
        if self.n_shared_grams:
            n_folds = len(self.n_targets)
            return seconds_of_gram / n_folds

        seconds = n_values * _SECONDS_PER_VALUE * len(before_reductions(self.candidates[0]))
        seconds += 4 * n_values * self.n_regressors / _FLOPS  # to fit slopes, and to apply them
        for step, n_features, n_fits in self._fitted_steps:
            seconds += n_fits * _seconds_of_step(step, n_rows, n_features)
        return seconds + seconds_of_gram * self._n_embeddings

    # The iterative route.

    @cached_property
    def iterative(self) -> Cost:
        """The cost of the iterative route, in which a task is several folds for some targets."""
        most_targets = self._most_vectors // self._vectors_of_a_target
        at_once = int(np.clip(most_targets, 1, max(self.n_targets)))
        n_pieces = sum(ceil(n_targets / at_once) for n_targets in self.n_targets)
        n_tasks = ceil(n_pieces / self.folds_at_once)
        n_matrices = 2 if self.has_missing_values else 1  # their mask is as large as the values
        return Cost(
            route="iterative",
            targets_at_once=at_once,
            n_tasks=n_tasks,
            task_bytes=self._bytes_of_an_iterative_task(at_once),
            disk_bytes=4 * self.n_rows * self.row_size * n_matrices,
            seconds=self._seconds_to_iterate(n_tasks),
        )

    @property
    def folds_at_once(self) -> int:
        """How many folds an iterative task solves: as many as fit, in groups of similar size.

        If 7 of 10 folds fit, that is two groups of 5.
        """
        n_folds = len(self.n_targets)
        vectors_of_a_fold = self._vectors_of_a_target * max(self.n_targets)
        most_folds = max(self._most_vectors // vectors_of_a_fold, 1)
        n_groups = ceil(n_folds / most_folds)
        return ceil(n_folds / n_groups)

    def _bytes_of_an_iterative_task(self, n_targets: int) -> int:
        of_vectors = self._vectors_of_a_target * n_targets * self._bytes_of_a_vector
        # A fold's bases span the rows, and its slopes and moments the features.
        of_moments = 8 * 3 * (self.n_rows + self.row_size) * (self.n_regressors + 3)
        # Each candidate's weights and fills, and their stacked copies.
        of_candidates = 4 * 4 * self.row_size * len(self.candidates)
        of_a_fold = of_vectors + of_moments + of_candidates
        return self.folds_at_once * of_a_fold + bytes_to_store_a_chunk(self.n_rows, self.row_size)

    def _seconds_to_iterate(self, n_tasks: int) -> float:
        n_values = self.n_rows * self.row_size
        n_vectors = max(self._vectors_of_a_target * sum(self.n_targets), _FEWEST_VECTORS * n_tasks)
        # For one vector in one step. Its two products are in single precision, and twice as fast.
        of_products = 2 * n_values / _FLOPS
        of_solver = self.n_rows * _SECONDS_PER_VALUE * (3 + self.n_regressors / 8)
        of_storing = n_values * _SECONDS_PER_VALUE
        return _USUAL_STEPS * n_vectors * (of_products + of_solver) + of_storing

    @property
    def _vectors_of_a_target(self) -> int:
        """How many vectors one target takes, in one outer fold with its inner folds."""
        return (1 + self.n_inner) * len(self.candidates) * self.model.n_outputs

    @property
    def _bytes_of_a_vector(self) -> int:
        """The solver's memory for one vector: its basis, 6 working copies, and its predictions."""
        # For each penalty there are about 3 arrays of the held-out rows, a share 1 / n_inner.
        of_predictions = 3 * self.model.n_values / max(self.n_inner, 1)
        return int(self.n_rows * (4 * KEPT_VECTORS + 8 * (6 + of_predictions)))

    @property
    def _most_vectors(self) -> int:
        return min(_MOST_VECTORS, _BYTES_OF_VECTORS // self._bytes_of_a_vector)


def _seconds_of_step(step: Step, n_rows: int, n_features: int) -> float:
    """Return the seconds of one fit, besides a pass over the values."""
    if isinstance(step, Pca):
        rank = min(n_rows, n_features)
        return (n_rows * n_features * rank / 3 + rank**3) / _FLOPS
    if step.featurewise or isinstance(step, Reduction):
        return 0
    # Any other step counts as one matrix product.
    return 2 * n_rows * n_features * step.width(n_rows, n_features) / _FLOPS


def _seconds_of_model(model: Model, size: Size) -> float:
    """Return the seconds of tuning and fitting in one fold, for one list of steps."""
    operations = model.operations(size)
    if operations is not None:
        return operations / _FLOPS
    n_train = size.n_train
    on_gram = model.needs == "gram"
    width = size.rank if on_gram else size.n_features
    n_inner = size.n_inner if model.is_tuned else 0
    of_components = _seconds_of_components(size) if on_gram else 0

    if model.method == "lasso" and not model.pca:
        return (1 + n_inner) * size.n_targets * _seconds_of_a_lasso_path(size)

    if not model.solves_targets_together:
        n_fits = (1 + n_inner * model.n_values) * size.n_targets
        passes_of_a_fit = 1 if on_gram else _PASSES_OF_A_FIT
        n_passes = passes_of_a_fit * max(model.n_classes / 2, 1)
        of_fits = n_fits * n_train * width * n_passes * _SECONDS_PER_VALUE
        return (1 + n_inner) * of_components + of_fits

    # Each value of the grid is then a product of the features with all the targets.
    n_coded = size.n_targets * model.n_outputs
    of_a_value = 2 * n_train * width * n_coded / _FLOPS + n_train * n_coded * _SECONDS_PER_VALUE
    return (1 + n_inner) * of_components + model.n_values * of_a_value


def _seconds_of_a_lasso_path(size: Size) -> float:
    """Return the seconds of all penalties, for one target on one set of training rows."""
    # About `rank` features enter, each for a few passes over a factor of up to rank² values.
    of_entering = 15 * size.rank**3 / _FLOPS
    if size.n_features <= size.n_train:
        return of_entering
    # Each working set takes a product with all features.
    return of_entering + 2 * size.n_train * size.n_features * _SECONDS_PER_VALUE


def _seconds_of_components(size: Size) -> float:
    """Return the seconds of an eigendecomposition, and of all rows' scores on it."""
    n_operations = 6 * size.rank**3 + 4 * size.n_rows * size.rank**2
    return n_operations / _FLOPS + 3 * size.n_rows * size.rank * _SECONDS_PER_VALUE
