"""The linear support vector machine, from a Gram matrix. As in `SVC`, pairs of classes vote."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.models.model import Hyperparameter, Model
from graphfmri.models.smo import solve_grid
from graphfmri.steps.space import Split


class Svm(Model):
    """A linear support vector machine. In regression its epsilon is 0.1, which under `C: auto`
    is in standard deviations of the target."""

    hyperparameter = "C"
    columns_per_task = 1024
    needs = "gram"
    is_linear = True
    method: Literal["svm"] = "svm"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `SVC` and `SVR`."""

    def auto_grid(self, split: Split, targets: Array) -> Array:
        values = np.array([0.01, 0.1, 0.3, 1, 3, 10, 100]) / split.total_variance
        return np.outer(values, self._target_units(targets))

    def solve(self, split: Split, targets: Array, grid: Array) -> Iterable[Array]:
        train, test = split.kernel
        return self._vote(
            test @ duals.transpose(0, 2, 1) + intercepts[:, None, :]
            for duals, intercepts in self._solve_pairs(train, targets, grid)
        )

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        solved = list(self._solve_pairs(X @ X.T, y[:, None], np.array([[value]])))
        return {
            "coefficients": X.T @ np.column_stack([duals[0, 0] for duals, _ in solved]),
            "intercepts": np.array([intercepts[0, 0] for _, intercepts in solved]),
        }

    def decide(self, state: Arrays, X: Array) -> Array:
        return self._vote(iter((X @ state["coefficients"] + state["intercepts"]).T))

    def memory(self, n_rows: int, n_features: int, n_columns: int) -> int:
        return super().memory(n_rows, n_rows, n_columns)

    def outputs(self, classes: list[str]) -> list[str]:
        return [f"{second} over {first}" for first, second in combinations(classes, 2)]

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.n_classes), 2)) or [(-1, -1)]

    def _solve_pairs(
        self, kernel: Array, targets: Array, grid: Array
    ) -> Iterator[tuple[Array, Array]]:
        units = self._target_units(targets)
        kernel, targets, grid = (
            np.array(a, float, order="C") for a in (kernel, (targets / units).T, grid / units)
        )
        for first, second in self._pairs:
            duals, intercepts = solve_grid(kernel, targets, grid, first, second)
            yield duals * units[:, None], intercepts * units

    def _target_units(self, targets: Array) -> Array:
        """Under `auto`, epsilon is in standard deviations, so that units do not matter."""
        spread = targets.std(axis=0)
        relative = self.C == "auto" and not self.n_classes
        return np.where(relative & (spread > 0), spread, 1)

    def _vote(self, decisions: Iterator[Array]) -> Array:
        if self.n_classes <= 2:
            return next(decisions)
        votes: list[Array | int] = [0] * self.n_classes
        for (first, second), decision in zip(self._pairs, decisions, strict=True):
            votes[first] = votes[first] + (decision < 0)
            votes[second] = votes[second] + (decision >= 0)
        return np.argmax(np.array(votes), axis=0)
