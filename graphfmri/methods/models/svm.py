"""The linear support vector machine, from a Gram matrix.

The solver gives *duals*: a weight for each training row. A row's score is the sum of its inner
products with the training rows, so weighted, plus an intercept. The features' weights are Xᵀ duals.

As in `SVC`, each pair of classes has a machine of its own, and the pairs vote. So there is an
output for each pair, which is positive for its second class.
"""

import warnings
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter, Output, Size
from graphfmri.methods.steps.space import FoldView

_NO_CLASS = -1
_AUTO_C = (0.01, 0.1, 0.3, 1, 3, 10, 100)  # over the features' total variance


class Svm(LinearModel):
    """A linear support vector machine. In regression its epsilon is 0.1, which under `C: auto`
    is in standard deviations of the target."""

    hyperparameter = "C"
    targets_per_task = 1024
    needs = "gram"
    auto_values = len(_AUTO_C)
    method: Literal["svm"] = "svm"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `SVC` and `SVR`."""

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        """Each output's first and second class. A regression has one output, and no classes."""
        if self.n_classes < 2:
            return [(_NO_CLASS, _NO_CLASS)]
        return list(combinations(range(self.n_classes), 2))

    @property
    def n_outputs(self) -> int:
        return len(self._pairs)

    def outputs(self, classes: list[str]) -> list[Output]:
        return [Output(second, against=first) for first, second in combinations(classes, 2)]

    def memory(self, size: Size) -> int:
        # A regression has two variables for each row, so the solver's kernel is 4 times as large.
        n_kernels = 5 if self.n_classes else 8
        per_row = n_kernels * size.n_train
        if size.n_features <= size.n_train:  # the kernel is then made from the features
            per_row += 4 * size.n_features
        per_row += 3 * self.n_values * size.n_targets * self.n_outputs
        return 8 * size.n_rows * per_row

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.outer(np.array(_AUTO_C) / view.total_variance, self._target_units(targets))

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        return self._fit_to_kernel(X, X @ X.T, y, value)

    def fit_view(self, view: FoldView, y: Array, value: float, unequal: bool) -> list[Arrays]:
        """Return the state fitted to the very kernel that `solve` uses.

        One that differs by rounding leads the solver elsewhere within its tolerance.
        """
        X = view.features[0]
        state = self._fit_to_kernel(X, view.kernel[0], y, value)
        if unequal:
            state["intercepts"] = self.fair_intercepts(state, X, y)
        return [state]

    def decide(self, state: Arrays, X: Array) -> Array:
        scores = X @ state["coefficients"] + state["intercepts"]
        return scores if self.n_classes > 2 else scores[:, 0]

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        train_kernel, test_kernel = view.kernel
        solutions = self._solve_pairs(train_kernel, targets, grid)
        scores_by_pair = []
        for pair, (duals, intercepts) in zip(self._pairs, solutions, strict=True):
            if unequal.any():  # as in `fair_intercepts`, for all values and targets
                mean_kernel = train_kernel @ _averaging_weights(targets, pair)
                mean_scores = np.einsum("vtr,rt->vt", duals, mean_kernel)
                intercepts = np.where(unequal & _has_both(targets, pair), -mean_scores, intercepts)
            scores_by_pair.append(test_kernel @ duals.transpose(0, 2, 1) + intercepts[:, None, :])
        return np.stack(scores_by_pair, axis=-1) if self.n_classes > 2 else scores_by_pair[0]

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Return (n_outputs,) intercepts that give each pair's training rows a mean score of 0.

        A pair of which training lacks a class keeps its intercept, and votes for the other.
        """
        weights = np.column_stack([_averaging_weights(y, pair) for pair in self._pairs])
        has_both = np.array([_has_both(y, pair) for pair in self._pairs])
        mean_scores = (weights * (X @ state["coefficients"])).sum(axis=0)
        return np.where(has_both, -mean_scores, state["intercepts"])

    def midpoints(self) -> Array:
        # Each pair's boundary lies midway between its own two classes.
        return np.abs(self._signs_in_pairs()).T / 2

    def class_scores(self, scores: Array) -> Array:
        """Return (..., n_classes) each class's mean score in its pairs. Votes would mostly tie."""
        return scores @ self._signs_in_pairs() / (self.n_classes - 1)

    def decisions(self, scores: Array) -> Array:
        if self.n_classes <= 2:
            return scores
        votes = np.zeros((self.n_classes, *scores.shape[:-1]), np.int16)
        for output, (first, second) in enumerate(self._pairs):
            votes[first] += scores[..., output] < 0
            votes[second] += scores[..., output] >= 0
        return votes.argmax(axis=0)

    def _signs_in_pairs(self) -> Array:
        """Return (n_outputs, n_classes) −1 for a pair's first class, 1 for its second, else 0."""
        signs = np.zeros((self.n_outputs, self.n_classes))
        for output, (first, second) in enumerate(self._pairs):
            signs[output, first] = -1
            signs[output, second] = 1
        return signs

    def _fit_to_kernel(self, X: Array, kernel: Array, y: Array, value: float) -> Arrays:
        """Return the state for one target and one C, where `kernel` is X Xᵀ."""
        solutions = list(self._solve_pairs(kernel, targets=y[:, None], grid=np.array([[value]])))
        return {
            "coefficients": X.T @ np.column_stack([duals[0, 0] for duals, _ in solutions]),
            "intercepts": np.array([intercepts[0, 0] for _, intercepts in solutions]),
        }

    def _solve_pairs(
        self, kernel: Array, targets: Array, grid: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Yield each pair's duals, (n_values, n_targets, n_train), and intercepts for the grid."""
        from sklearn.exceptions import ConvergenceWarning

        from graphfmri.numerics.solvers.smo import MOST_ITERATIONS, solve_grid

        # Dividing the target and C by a unit divides the solution by it, if epsilon is in that
        # unit. The arrays always have one type and order, so that Numba compiles only once.
        units = self._target_units(targets)
        kernel = np.array(kernel, float, order="C")
        scaled_targets = np.array((targets / units).T, float, order="C")
        scaled_grid = np.array(grid / units, float, order="C")
        for first, second in self._pairs:
            duals, intercepts, converged = solve_grid(
                kernel, scaled_targets, scaled_grid, first, second, MOST_ITERATIONS
            )
            if not converged:
                warnings.warn("The SVM did not converge.", ConvergenceWarning, stacklevel=1)
            duals[_cancel_out(duals, kernel)] = 0
            yield duals * units[:, None], intercepts * units

    def _target_units(self, targets: Array) -> Array:
        """Return (n_targets,) the unit of epsilon: a quantity's SD under `auto`, and else 1."""
        if self.n_classes or self.C != "auto":
            return np.ones(targets.shape[1])
        sds = targets.std(axis=0)
        return np.where(sds > 0, sds, 1)


def _cancel_out(duals: Array, kernel: Array) -> Array:
    """Return (n_values, n_targets) whether the duals, with a last axis of rows, give weights of 0.

    That is the optimum where a small class lies within a large one. The scores would then be
    rounding errors, which still rank the rows.
    """
    largest_possible = np.abs(duals).sum(axis=-1) * kernel.diagonal().max()
    scores = duals @ kernel
    return ~exceeds_rounding((scores**2).mean(axis=-1), largest_possible**2)


def _averaging_weights(targets: Array, pair: tuple[int, int]) -> Array:
    """Return weights that average over the rows of a pair's classes, in the shape of `targets`."""
    first, second = pair
    is_in_pair = (targets == first) | (targets == second)
    return is_in_pair / np.maximum(is_in_pair.sum(axis=0), 1)


def _has_both(targets: Array, pair: tuple[int, int]) -> Array:
    """Return for each target whether it has rows of both of a pair's classes."""
    first, second = pair
    return (targets == first).any(axis=0) & (targets == second).any(axis=0)
