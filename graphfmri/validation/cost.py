"""What cross-validating takes by each route, and so which route an arm takes."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from graphfmri.models.krylov import KEPT_VECTORS
from graphfmri.models.model import Model, Size
from graphfmri.runtime.resources import FLOPS, SECONDS_PER_VALUE, available_memory
from graphfmri.steps.reductions import Weigh
from graphfmri.steps.space import features_in_a_chunk
from graphfmri.steps.standardise import Standardise
from graphfmri.steps.step import Steps, before_reductions, widths
from graphfmri.validation.feature_chunks import chunk_width

WORTH_APPROXIMATING = 30
"""Seconds. Anything quicker is solved exactly."""
_WORTH_SHARING = 0.25  # seconds for one Gram matrix
_USUAL_STEPS, _MOST_VECTORS, _BYTES_OF_VECTORS = 40, 256, 1_200_000_000
_FEWEST_VECTORS = 10  # with fewer, a pass takes as long as reading the features does


@dataclass(frozen=True)
class Cost:
    task_bytes: int
    seconds: float
    """On one core, for all folds."""
    n_tasks: int
    disk_bytes: int = 0


@dataclass(frozen=True, eq=False)
class Workload:
    candidates: list[Steps]
    model: Model
    n_rows: int
    row_size: int
    n_regressors: int
    n_inner: int
    n_targets: list[int]
    """In each fold."""
    n_train: int

    @cached_property
    def is_iterative(self) -> bool:
        """Fixed by the sizes alone, unless the exact route would not fit in memory."""
        if not self.can_iterate:
            return False
        exact, iterative = self.exact, self.iterative
        if exact.seconds > max(WORTH_APPROXIMATING, 2 * iterative.seconds):
            return True
        return iterative.task_bytes < available_memory() < exact.task_bytes

    @property
    def can_iterate(self) -> bool:
        steps = self.candidates[0]
        return self.model.works_by_products and all(step.works_on_moments for step in steps)

    @property
    def cost(self) -> Cost:
        return self.iterative if self.is_iterative else self.exact

    @cached_property
    def shared_grams(self) -> int:
        """How many Gram matrices, one for each band, serve all folds. With scaling or covariates,
        each fold has its own."""
        steps, model = self.candidates[0], self.model
        bands = [len(step.layers) for step in steps if isinstance(step, Weigh)]
        (first, *others), n = before_reductions(steps), self.n_rows
        only_centres = isinstance(first, Standardise) and not (first.scale or others)
        is_used = bands or ((model.needs == "gram" or model.pca) and not model.select)
        is_large = n < self.row_size and n * n * self.row_size > _WORTH_SHARING * FLOPS
        return (
            max([1, *bands]) if only_centres and is_used and is_large and self.n_targets[2:] else 0
        )

    @property
    def targets_at_once(self) -> int:
        return self._targets_in_a_pass if self.is_iterative else self.model.targets_at_once

    @property
    def folds_at_once(self) -> int:
        """In even groups."""
        most = max(self._most_vectors // (self._vectors * max(self.n_targets)), 1)
        return ceil(len(self.n_targets) / ceil(len(self.n_targets) / most))

    @cached_property
    def exact(self) -> Cost:
        n, model, steps = self.n_rows, self.model, self.candidates[0]
        *before, last = widths(steps, n, self.row_size)
        n_features = widths(before_reductions(steps), n, self.row_size)[-1]
        n_prefixes = len({tuple(s.key for s in before_reductions(own)) for own in self.candidates})
        refitted = np.logical_or.accumulate([step.refit_in_inner_folds for step in steps]).tolist()
        at_once = min(max(self.n_targets), model.targets_at_once)
        size = Size(n, self.n_train, last, at_once, self.n_inner, any(refitted))

        task_bytes = 8 * n * 4 * min(n_features, features_in_a_chunk(n)) + model.memory(size)
        task_bytes += 8 * n * (at_once + 4 * self.n_regressors)
        of_fold = n * n_features * SECONDS_PER_VALUE * len(before_reductions(steps))
        of_fold += 4 * n * n_features * self.n_regressors / FLOPS
        for step, width, again in zip(steps, before, refitted, strict=True):
            is_kept = not step.featurewise and step in before_reductions(steps)
            copies = n_prefixes * (1 + again * self.n_inner)
            task_bytes += step.memory(n, width) + is_kept * 8 * n * step.width(n, width) * (
                copies - 1
            )
            of_fold += step.seconds(n, width) * copies
        gram = n * n * n_features / FLOPS * (model.needs == "gram" and self.n_train < last)
        of_fold = gram / len(self.n_targets) if self.shared_grams else of_fold + gram * n_prefixes

        pieces = [min(at_once, c - start) for c in self.n_targets for start in range(0, c, at_once)]
        of_models = {count: model.seconds(size._replace(n_targets=count)) for count in set(pieces)}
        seconds = sum(of_fold + len(self.candidates) * of_models[count] for count in pieces)
        ahead = sum(step.stored_features(n, w) for step, w in zip(steps, before, strict=True))
        return Cost(task_bytes, seconds, len(pieces), 8 * n * (n * self.shared_grams + ahead))

    @cached_property
    def iterative(self) -> Cost:
        n, p = self.n_rows, self.row_size
        at_once = self._targets_in_a_pass
        n_vectors, width = self._vectors * at_once * self.folds_at_once, chunk_width(n, p)
        of_folds = self.folds_at_once * (
            8 * 3 * (n + p) * (self.n_regressors + 3) + 16 * p * len(self.candidates)
        )
        task_bytes = n_vectors * self._bytes_of_a_vector + of_folds + 14 * n * width
        n_tasks = ceil(sum(ceil(c / at_once) for c in self.n_targets) / self.folds_at_once)
        total = max(self._vectors * sum(self.n_targets), _FEWEST_VECTORS * n_tasks)
        of_step = 2 * n * p / FLOPS + n * SECONDS_PER_VALUE * (3 + self.n_regressors / 8)
        seconds = _USUAL_STEPS * total * of_step + n * p * SECONDS_PER_VALUE
        return Cost(task_bytes, seconds, n_tasks, 4 * n * p)

    @property
    def _targets_in_a_pass(self) -> int:
        return int(np.clip(self._most_vectors // self._vectors, 1, max(self.n_targets)))

    @property
    def _vectors(self) -> int:
        """For one fold and one target."""
        return (1 + self.n_inner) * len(self.candidates) * self.model.n_outputs

    @property
    def _bytes_of_a_vector(self) -> int:
        tracked = 3 * self.model.n_values / max(self.n_inner, 1)
        return int(self.n_rows * (4 * KEPT_VECTORS + 8 * (6 + tracked)))

    @property
    def _most_vectors(self) -> int:
        return min(_MOST_VECTORS, _BYTES_OF_VECTORS // self._bytes_of_a_vector)
