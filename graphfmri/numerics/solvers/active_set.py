"""The Lasso for a sequence of penalties, solved exactly by an active-set method.

It minimises ½ |y − X w|² + λ Σ |w|. With the correlations c = Xᵀ (y − X w), that is done once

- c = λ sign(w) for the *active* features, which are those with a weight, and
- |c| ≤ λ for all others.

The first is a linear system in the active features' Gram matrix G. So the method keeps a Cholesky
factor of that, lets in one feature at a time that breaks the second condition, and drops any whose
weight reaches 0 (Osborne, Presnell and Turlach 2000). Coordinate descent takes thousands of sweeps
where features are correlated and the penalty is weak, which is no harder here than any other case.
Unlike LARS this can start from any solution, and every step lowers the loss.

Of more features than rows only a few can be active. The method then sees a *working set*: the
active features, and those that are closest to entering. It is chosen anew until no other would.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled
from graphfmri.numerics.solvers.convergence import ConvergenceWarning

_MOST_STEPS = 100_000
_MOST_WORKING_SETS = 1000  # for one penalty
_FEWEST_CANDIDATES = 100  # in a working set, beside the active features
_TOLERANCE = 1e-10  # on |c| − λ, over the lengths of the feature and of y
_LEAST_NEW_SHARE = 1e-12  # of a feature's sum of squares; with less it is a mix of the active ones

# Sums may be reordered, so that the processor can add several numbers at once.
_kernel = compiled(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")


class LassoSolver:
    """Centred features, made ready for any number of targets."""

    def __init__(self, X: Array) -> None:
        """X is (n_rows, n_features)."""
        self._n_rows, n_features = X.shape
        self._gram: Array | None = None  # only if no working sets are needed
        if n_features <= max(self._n_rows, 2 * _FEWEST_CANDIDATES):
            self._features = X.T
            self._gram = X.T @ X
        else:
            self._features = np.ascontiguousarray(X.T)  # so that a few are quick to pick out
        self._lengths = np.sqrt(np.einsum("ij,ij->j", X, X))

    def path(self, y: Array, alphas: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the indices of the active features and their weights, for each of the `alphas`.

        `y`, (n_rows,), is centred. An alpha is λ / n_rows, as in scikit-learn. Each solution starts
        from the last, so it is quickest if they descend.
        """
        fit = _Fit(most_active=min(self._features.shape), slack=_TOLERANCE * np.linalg.norm(y))
        with_target = self._features @ y
        correlations = with_target
        for penalty in self._n_rows * alphas:
            if self._gram is None:
                correlations = self._solve_on_working_sets(fit, y, correlations, penalty)
            else:
                fit.solve(self._gram, with_target, penalty)
            if not fit.has_converged:
                warnings.warn("The Lasso did not converge.", ConvergenceWarning, stacklevel=1)
            yield fit.active, fit.weights

    def _solve_on_working_sets(
        self, fit: "_Fit", y: Array, correlations: Array, penalty: float
    ) -> Array:
        """Move the `fit` to the solution, and return the new `correlations`, (n_features,)."""
        for _ in range(_MOST_WORKING_SETS):
            working = np.concatenate([fit.active, self._candidates(fit, correlations, penalty)])
            features = self._features[working]
            fit.active = np.arange(len(fit.active))  # as positions in the working set
            fit.solve(features @ features.T, features @ y, penalty)
            correlations = self._features @ (y - fit.weights @ features[fit.active])
            fit.active = working[fit.active]

            would_enter = np.abs(correlations) - penalty > fit.slack * self._lengths
            would_enter[working] = False
            if not would_enter.any() or not fit.has_converged:
                return correlations
        fit.has_converged = False
        return correlations

    def _candidates(self, fit: "_Fit", correlations: Array, penalty: float) -> Array:
        """Return the indices of the inactive features that are closest to entering, in order."""
        n_active = len(fit.active)
        count = min(max(_FEWEST_CANDIDATES, n_active // 2), len(correlations) - n_active)
        shortfalls = (penalty - np.abs(correlations)) / np.maximum(self._lengths, 1e-150)
        shortfalls[fit.active] = np.inf
        return np.sort(np.argpartition(shortfalls, count - 1)[:count])


class _Fit:
    """One target's active features, their weights, and the Cholesky factor of their Gram matrix."""

    def __init__(self, most_active: int, slack: float) -> None:
        """A feature enters once |c| − λ exceeds `slack` times its length."""
        self.slack = slack
        self.active = np.empty(0, np.int64)
        self.weights = np.empty(0)
        self.has_converged = True
        self._factor = np.empty((most_active, most_active))

    def solve(self, gram: Array, with_target: Array, penalty: float) -> None:
        """Move to the solution among some features, given their XᵀX and Xᵀy."""
        n_active = len(self.active)
        active = np.empty(len(self._factor), np.int64)
        active[:n_active] = self.active
        weights = np.zeros(len(gram))
        weights[self.active] = self.weights
        n_active = _adjust_weights(
            gram, with_target - gram @ weights, penalty, weights, active, n_active, self._factor
        )
        n_active, self.has_converged = _let_features_in(
            gram,
            with_target - gram @ weights,
            penalty,
            weights,
            active,
            n_active,
            self._factor,
            self.slack,
            _MOST_STEPS,
        )
        self.active = active[:n_active]
        self.weights = weights[self.active]


# In the compiled functions, `gram` is (n, n), and `correlations` and `weights` are (n,). The first
# `n_active` entries of `active` index those. The upper triangle of as many rows and columns of
# `factor` is R, with RᵀR = G. They change all but `gram` in place, and return the new `n_active`.


@_kernel
def _adjust_weights(
    gram: Array,
    correlations: Array,
    penalty: float,
    weights: Array,
    active: Array,
    n_active: int,
    factor: Array,
) -> int:
    """Move the active weights until c = λ sign(w), and drop those that reach 0 on the way."""
    step = np.empty(len(active))
    while True:
        for i in range(n_active):
            step[i] = correlations[active[i]] - math.copysign(penalty, weights[active[i]])
        _solve_with_transpose(factor, step, n_active)
        _solve(factor, step, n_active)
        _, leaving = _move(gram, correlations, weights, active, n_active, step, 1.0)
        if leaving < 0:
            return n_active
        n_active = _drop(leaving, weights, active, n_active, factor)


@_kernel
def _let_features_in(
    gram: Array,
    correlations: Array,
    penalty: float,
    weights: Array,
    active: Array,
    n_active: int,
    factor: Array,
    slack: float,
    most_steps: int,
) -> tuple[int, bool]:
    """Let in features until none has |c| > λ. Also return whether that point was reached.

    As feature j's weight grows by t, the active weights change by −t G⁻¹ g, where g holds their
    products with j. That leaves their correlations as they are, and lowers j's by t times the sum
    of squares that is new in j. Nothing is new if j is a mix of them, as when they span the rows.
    Then it grows until one of them leaves.
    """
    column = np.empty(len(active))
    step = np.empty(len(active))
    entering = -1
    for _ in range(most_steps):
        if entering < 0:
            entering = _next_to_enter(gram, correlations, penalty, weights, slack)
        if entering < 0:
            return n_active, True
        sign = math.copysign(1.0, correlations[entering])

        for i in range(n_active):
            column[i] = gram[entering, active[i]]
        _solve_with_transpose(factor, column, n_active)  # what R would gain
        new_squares = gram[entering, entering]
        for i in range(n_active):
            new_squares -= column[i] * column[i]
            step[i] = -sign * column[i]
        _solve(factor, step, n_active)

        longest = math.inf
        if n_active < len(active) and new_squares > _LEAST_NEW_SHARE * gram[entering, entering]:
            longest = (abs(correlations[entering]) - penalty) / new_squares
        length, leaving = _move(gram, correlations, weights, active, n_active, step, longest)
        if length == math.inf:  # only rounding can leave the loss without a minimum
            break
        weights[entering] += sign * length
        _subtract(correlations, sign * length, gram[entering])

        if leaving >= 0:
            n_active = _drop(leaving, weights, active, n_active, factor)
        else:
            for i in range(n_active):
                factor[i, n_active] = column[i]
            factor[n_active, n_active] = math.sqrt(new_squares)
            active[n_active] = entering
            n_active += 1
            entering = -1
    return n_active, False


@_kernel
def _next_to_enter(
    gram: Array, correlations: Array, penalty: float, weights: Array, slack: float
) -> int:
    """Return the feature without a weight whose |c| − λ is largest for its length, or −1."""
    best = -1
    best_gain = slack * slack
    for j in range(len(weights)):
        excess = abs(correlations[j]) - penalty
        if excess > 0 and weights[j] == 0 and excess * excess > best_gain * gram[j, j]:
            best = j
            best_gain = excess * excess / gram[j, j]
    return best


@_kernel
def _move(
    gram: Array,
    correlations: Array,
    weights: Array,
    active: Array,
    n_active: int,
    step: Array,
    longest: float,
) -> tuple[float, int]:
    """Add `longest` times the `step` to the active weights, or less if one would pass 0.

    Return that length, and the position of the weight that reached 0, or −1. An infinite length
    changes nothing.
    """
    length = longest
    leaving = -1
    for i in range(n_active):
        weight = weights[active[i]]
        if math.copysign(1.0, weight) * step[i] < 0 and -weight / step[i] <= length:
            length = -weight / step[i]
            leaving = i
    if length == math.inf:
        return length, leaving
    for i in range(n_active):
        weight = weights[active[i]]
        # If two reach 0 together, the second keeps its sign, and leaves in the next step.
        weights[active[i]] = math.copysign(max(abs(weight + length * step[i]), 1e-300), weight)
        _subtract(correlations, length * step[i], gram[active[i]])
    return length, leaving


@_kernel
def _drop(position: int, weights: Array, active: Array, n_active: int, factor: Array) -> int:
    """Take the feature at a `position` out of the active ones, and its column out of R."""
    weights[active[position]] = 0
    n_left = n_active - 1
    for i in range(position, n_left):
        active[i] = active[i + 1]
    for row in range(n_active):
        for i in range(max(position, row - 1), n_left):
            factor[row, i] = factor[row, i + 1]
    # The later columns now reach one row below the diagonal. Rotating pairs of rows mends that.
    for row in range(position, n_left):
        upper = factor[row, row:n_left]
        lower = factor[row + 1, row:n_left]
        radius = math.hypot(upper[0], lower[0])
        cosine = upper[0] / radius
        sine = lower[0] / radius
        for i in range(len(upper)):
            above = upper[i]
            upper[i] = cosine * above + sine * lower[i]
            lower[i] = cosine * lower[i] - sine * above
    return n_left


@_kernel
def _solve_with_transpose(factor: Array, vector: Array, n: int) -> None:
    """Overwrite the first n values of the `vector` with R⁻ᵀ times them."""
    for i in range(n):
        vector[i] /= factor[i, i]
        _subtract(vector[i + 1 : n], vector[i], factor[i, i + 1 : n])


@_kernel
def _solve(factor: Array, vector: Array, n: int) -> None:
    """Overwrite the first n values of the `vector` with R⁻¹ times them."""
    for i in range(n - 1, -1, -1):
        row = factor[i, i + 1 : n]
        solved = vector[i + 1 : n]
        total = 0.0
        for j in range(len(row)):
            total += row[j] * solved[j]
        vector[i] = (vector[i] - total) / factor[i, i]


@_kernel
def _subtract(vector: Array, multiple: float, other: Array) -> None:
    for i in range(len(vector)):
        vector[i] -= multiple * other[i]
