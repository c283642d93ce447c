"""What the fold loop asks of a model.

A model returns *decisions*: the prediction in regression, a score that is positive for the second
of two classes, or the class index where there are more. Targets come as a matrix, (n_train,
n_columns), and hyperparameters as a grid, (n_values, n_columns).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.models.space import Split


def predictions_from(decisions: Array, n_classes: int) -> Array:
    return (decisions > 0).astype(float) if n_classes == 2 else decisions


@dataclass(frozen=True)
class Model:
    options: Any
    n_classes: int
    """0 in regression."""
    seed: int = 0

    hyperparameter: ClassVar[str | None] = None
    columns_per_task: ClassVar[int] = 32
    """Few where each column is a fit of its own, so that permutations spread over the workers."""
    sees_only_distances: ClassVar[bool] = False
    """Whether rotating the features changes nothing, so that a Gram matrix will do."""

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        """The fitted model as arrays. `y` holds at least two classes."""
        raise NotImplementedError

    def decide(self, state: Arrays, X: Array) -> Array:
        raise NotImplementedError

    def solve(self, split: Split, targets: Array, grid: Array) -> Iterable[Array]:
        """Decisions (n_test, n_columns) for each row of the grid. Shortcuts override this."""
        train, test = self.inputs(split)
        for values in grid:
            pairs = zip(targets.T, values, strict=True)
            yield np.column_stack([self._fit_and_decide(train, y, v, test) for y, v in pairs])

    def solve_inner_folds(
        self, split: Split, folds: Sequence[Array], targets: Array, grid: Array
    ) -> Iterable[Array] | None:
        """For each set of held-out training rows, what `solve` would give, if there is a way to
        get that from the outer split alone."""
        return None

    def inputs(self, split: Split) -> tuple[Array, Array]:
        return split.features

    def grid(self, split: Split, targets: Array) -> Array:
        value = self._setting
        values = (
            self.auto_grid(split, targets) if value == "auto" else getattr(value, "tune", [value])
        )
        column = np.asarray(values, dtype=float).reshape(len(values), -1)
        return np.broadcast_to(column, (len(values), targets.shape[1]))

    def auto_grid(self, split: Split, targets: Array) -> Array:
        """Values suited to the training rows' scale, the strongest penalty first."""
        raise NotImplementedError

    @property
    def is_tuned(self) -> bool:
        return self._setting == "auto" or len(getattr(self._setting, "tune", ())) > 1

    def describe(self, value: float) -> dict[str, Any]:
        return {self.hyperparameter: value} if self.hyperparameter else {}

    def smooth_loss(self, decisions: Array, signs: Array) -> Array | None:
        """For two classes, a steadier guide to tuning than counting errors, if there is one."""
        return None

    @property
    def _setting(self) -> Any:
        return getattr(self.options, self.hyperparameter) if self.hyperparameter else 0.0

    def _fit_and_decide(self, train: Array, y: Array, value: float, test: Array) -> Array:
        if train.shape[1] and np.ptp(y) > 0:
            return self.decide(self.fit(train, y, value), test)
        return np.full(len(test), constant_decision(y, self.n_classes))

    def _from_scores(self, scores: Array, classes: Array) -> Array:
        """Decisions from one score for each fitted class, or a single one for two."""
        if self.n_classes <= 2:
            return scores[:, -1]
        return classes[scores.argmax(axis=1) if len(classes) > 2 else (scores[:, -1] > 0) * 1]

    def _from_probabilities(self, probabilities: Array, classes: Array) -> Array:
        if self.n_classes == 2:
            return probabilities[:, 1] - 0.5
        return classes[probabilities.argmax(axis=1)]


def constant_decision(y: Array, n_classes: int) -> float:
    """The training mean, or the majority class."""
    if n_classes > 2:
        return float(np.bincount(y.astype(int)).argmax())
    return float(2 * y.mean() - 1 if n_classes else y.mean())
