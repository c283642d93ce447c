"""The linear support vector machine, from a Gram matrix. As in `SVC`, pairs of classes vote."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter, Size
from graphfmri.methods.steps.space import FoldView
from graphfmri.numerics.solvers.smo import MAX_ITERATIONS, solve_grid


class Svm(LinearModel):
    """A linear support vector machine. In regression its epsilon is 0.1, which under `C: auto`
    is in standard deviations of the target."""

    hyperparameter = "C"
    targets_per_task = 1024
    needs = "gram"
    auto_values = 7
    method: Literal["svm"] = "svm"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `SVC` and `SVR`."""

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        values = np.array([0.01, 0.1, 0.3, 1, 3, 10, 100]) / view.total_variance
        return np.outer(values, self._target_units(targets))

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        (train, test), scores = view.kernel, []
        for pair, (duals, intercepts) in zip(
            self._pairs, self._solve_pairs(train, targets, grid), strict=True
        ):
            if unequal.any():
                members, both = _shares(targets, pair)
                mean_scores = np.einsum("vcn,nc->vc", duals, train @ members)
                intercepts = np.where(unequal & both, -mean_scores, intercepts)
            scores.append(test @ duals.transpose(0, 2, 1) + intercepts[:, None, :])
        return np.stack(scores, axis=-1) if self.n_classes > 2 else scores[0]

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        return self._state(X, X @ X.T, y, value)

    def fit_view(self, view: FoldView, y: Array, value: float, unequal: bool) -> list[Arrays]:
        """The state from the very kernel that `solve` uses.

        One that differs by rounding leads the solver elsewhere within its tolerance.
        """
        X = view.features[0]
        state = self._state(X, view.kernel[0], y, value)
        return [state | {"intercepts": self.fair_intercepts(state, X, y)} if unequal else state]

    def _state(self, X: Array, kernel: Array, y: Array, value: float) -> Arrays:
        solved = list(self._solve_pairs(kernel, y[:, None], np.array([[value]])))
        return {
            "coefficients": X.T @ np.column_stack([duals[0, 0] for duals, _ in solved]),
            "intercepts": np.array([intercepts[0, 0] for _, intercepts in solved]),
        }

    def decide(self, state: Arrays, X: Array) -> Array:
        scores = X @ state["coefficients"] + state["intercepts"]
        return scores if self.n_classes > 2 else scores[:, 0]

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Those that make the mean score of each pair's training rows 0."""
        members, both = map(
            np.hstack, zip(*(_shares(y[:, None], pair) for pair in self._pairs), strict=True)
        )
        mean_scores = (members * (X @ state["coefficients"])).sum(axis=0)
        return np.where(both, -mean_scores, state["intercepts"])

    def midpoints(self) -> Array:
        return np.array([np.isin(range(self.n_classes), pair) for pair in self._pairs]).T / 2

    @property
    def n_outputs(self) -> int:
        return len(self._pairs)

    def memory(self, size: Size) -> int:
        """A regression has two variables for each row, and so four times the kernel."""
        n, n_scores = size.n_rows, self.n_values * size.n_targets * self.n_outputs
        narrow = 4 * size.n_features * (size.n_features <= size.n_train)
        return 8 * n * ((5 if self.n_classes else 8) * size.n_train + narrow + 3 * n_scores)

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
            duals, intercepts, converged = solve_grid(
                kernel, targets, grid, first, second, MAX_ITERATIONS
            )
            if not converged:
                warnings.warn("The SVM did not converge.", ConvergenceWarning, 1)
            duals[_cancel_out(duals, kernel)] = 0
            yield duals * units[:, None], intercepts * units

    def _target_units(self, targets: Array) -> Array:
        """Under `auto`, epsilon is in standard deviations, so that units do not matter."""
        spread = targets.std(axis=0)
        relative = self.C == "auto" and not self.n_classes
        return np.where(relative & (spread > 0), spread, 1)

    def class_scores(self, scores: Array) -> Array:
        """The mean over its pairs, since votes would leave most rows tied."""
        signs = np.array(
            [np.diff(np.eye(self.n_classes)[list(pair)], axis=0)[0] for pair in self._pairs]
        )
        return scores @ signs / (self.n_classes - 1)

    def decisions(self, scores: Array) -> Array:
        if self.n_classes <= 2:
            return scores
        votes = np.zeros((self.n_classes, *scores.shape[:-1]), np.int16)
        for output, (first, second) in enumerate(self._pairs):
            votes[first] += scores[..., output] < 0
            votes[second] += scores[..., output] >= 0
        return votes.argmax(axis=0)


def _cancel_out(duals: Array, kernel: Array) -> Array:
    """(n_values, n_targets) whether the duals, with a last axis of rows, give weights of 0.

    That is the optimum where a small class lies within a large one. The scores would then be
    rounding errors, which still rank the rows.
    """
    largest_possible = np.abs(duals).sum(axis=-1) * kernel.diagonal().max()
    scores = duals @ kernel
    return ~exceeds_rounding((scores**2).mean(axis=-1), largest_possible**2)


def _shares(targets: Array, pair: tuple[int, int]) -> tuple[Array, Array]:
    """Weights that average over a pair's rows, and which targets have both of its classes."""
    first, second = (targets == label for label in pair)
    members = first | second
    return members / np.maximum(members.sum(axis=0), 1), first.any(axis=0) & second.any(axis=0)
