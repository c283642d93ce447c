"""Many small support vector problems in one call.

This is sequential minimal optimisation with the second-order choice of pairs of Fan, Chen and Lin
(2005) and LIBSVM's stopping rule. At the sizes of fMRI studies a call to `SVC` costs far more than
its solver does.

Classification and regression are both brought into one form, with a kernel K:

    minimise ½ βᵀKβ − goalsᵀβ, where Σβ = 0, some β lie in [0, C], and the others in [−C, 0].

- Of two classes, each row has one β. The first class's are positive with a goal of 1, and the
  second's negative with a goal of −1.
- In regression each row has two: a positive one with the goal y − ε, and a negative one with y + ε.

A row's dual is the sum of its β, and the scores are Kβ plus an intercept.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled

MOST_ITERATIONS = 10_000_000
NO_CLASS = -1
"""In place of both classes, this asks `solve_grid` for a regression."""

# These are LIBSVM's values, so that the results are those of `SVC` and `SVR`.
_TOLERANCE = 1e-3
_EPSILON = 0.1
_LEAST_CURVATURE = 1e-12  # two equal rows have none


@compiled(nogil=True)
def solve_grid(
    kernel: Array, targets: Array, grid: Array, first: int, second: int, limit: int
) -> tuple[Array, Array, bool]:
    """Return the duals, the intercepts, and whether all fits converged within `limit` iterations.

    `kernel` is (n_train, n_train), `targets` (n_targets, n_train), and `grid` (n_values, n_targets)
    has the values of C. The duals are (n_values, n_targets, n_train), and the intercepts (n_values,
    n_targets). Scores are positive for class `second` against `first`. Other classes are ignored.
    """
    n_targets, n_train = targets.shape
    duals = np.zeros((len(grid), n_targets, n_train))
    intercepts = np.zeros((len(grid), n_targets))
    all_converged = True
    # As in LIBSVM, the first class is the positive one while solving. Its scores are then negated.
    sign = 1.0 if first == NO_CLASS else -1.0
    for target in range(n_targets):
        rows, goals, n_positive = _variables(targets[target], first, second)
        n = len(rows)
        if n_positive == 0 or n_positive == n:  # a class is absent, so the other always wins
            for value in range(len(grid)):
                intercepts[value, target] = 1.0 if n_positive == 0 else -1.0
            continue
        kernel_of_variables = np.empty((n, n))
        for a in range(n):
            for b in range(n):
                kernel_of_variables[a, b] = kernel[rows[a], rows[b]]

        beta = np.empty(n)
        intercept = 0.0
        holds_from = np.inf  # a solution that never met its C is that of every larger C too
        for value in range(len(grid)):
            C = grid[value, target]
            if holds_from > C:
                intercept, met_bound, converged = _solve(
                    kernel_of_variables, goals, n_positive, C, beta, limit
                )
                all_converged = all_converged and converged
                holds_from = np.inf if met_bound else C
            intercepts[value, target] = sign * intercept
            for a in range(n):
                duals[value, target, rows[a]] += sign * beta[a]
    return duals, intercepts, all_converged


@compiled()
def _variables(y: Array, first: int, second: int) -> tuple[Array, Array, int]:
    """Return each β's row and its goal, and the number of positive β, which come first."""
    rows = np.empty(2 * len(y), np.int64)
    goals = np.empty(2 * len(y))
    is_regression = first == NO_CLASS
    n = 0
    for row in range(len(y)):
        if is_regression or y[row] == first:
            rows[n] = row
            goals[n] = y[row] - _EPSILON if is_regression else 1.0
            n += 1
    n_positive = n
    for row in range(len(y)):
        if is_regression or y[row] == second:
            rows[n] = row
            goals[n] = y[row] + _EPSILON if is_regression else -1.0
            n += 1
    return rows[:n], goals[:n], n_positive


@compiled(error_model="numpy")
def _solve(
    kernel: Array, goals: Array, n_positive: int, C: float, beta: Array, limit: int
) -> tuple[float, bool, bool]:
    """Fill `beta` with the minimum. Return the intercept, whether any β met ±C, and convergence.

    The residuals, goals − Kβ, are the negative gradient. Each iteration raises a β_i with a high
    residual and lowers a β_j with a lower one by as much, which keeps Σβ = 0. At the minimum no
    such pair is left. It is all one function, since its loops are nearly all of an SVM's time.
    """
    n = len(goals)
    residuals = goals.copy()
    diagonal = np.empty(n)
    # −∞ for a β at its ceiling, and ∞ for one at its floor. Added to the residuals, they hide the
    # β that cannot rise or cannot fall, so that the loops need no branch for them.
    no_rise = np.zeros(n)
    no_fall = np.zeros(n)
    for t in range(n):
        beta[t] = 0.0
        diagonal[t] = kernel[t, t]
        if t < n_positive:
            no_fall[t] = np.inf
        else:
            no_rise[t] = -np.inf
    gains = np.empty(n)
    met_bound = False
    highest = 0.0
    lowest = 0.0
    for _ in range(limit):
        # i has the highest residual of those that can rise. Stop if none that can fall is lower.
        i = 0
        highest = -np.inf
        lowest = np.inf
        for t in range(n):
            if residuals[t] + no_rise[t] >= highest:
                i = t
                highest = residuals[t] + no_rise[t]
            lowest = min(lowest, residuals[t] + no_fall[t])
        if highest - lowest < _TOLERANCE:
            break

        # j gains most with i. A pair's best step is their residuals' difference over the curvature
        # K_ii + K_jj − 2 K_ij, and gains in proportion to the difference² over it.
        kernel_i = kernel[i]
        for t in range(n):
            difference = max(highest - residuals[t] - no_fall[t], 0.0)
            curvature = max(diagonal[i] + diagonal[t] - 2 * kernel_i[t], _LEAST_CURVATURE)
            gains[t] = difference * difference / curvature
        j = 0
        best_gain = 0.0
        for t in range(n):  # apart from the loop above, so that that one vectorises
            if gains[t] >= best_gain:
                j = t
                best_gain = gains[t]

        # Take that step, as far as the bounds allow. A β that reaches one is set exactly to it.
        ceiling = C if i < n_positive else 0.0
        floor = 0.0 if j < n_positive else -C
        curvature = max(diagonal[i] + diagonal[j] - 2 * kernel_i[j], _LEAST_CURVATURE)
        step = min((highest - residuals[j]) / curvature, ceiling - beta[i], beta[j] - floor)
        no_fall[i] = 0.0
        no_rise[j] = 0.0
        if step == ceiling - beta[i]:
            beta[i] = ceiling
            no_rise[i] = -np.inf
        else:
            beta[i] += step
        if step == beta[j] - floor:
            beta[j] = floor
            no_fall[j] = np.inf
        else:
            beta[j] -= step
        met_bound = met_bound or beta[i] == C or beta[j] == -C
        kernel_j = kernel[j]
        for t in range(n):
            residuals[t] -= step * (kernel_i[t] - kernel_j[t])

    # The intercept is the residual of any β between its bounds. Without one, it is only bracketed.
    total = 0.0
    n_free = 0
    for t in range(n):
        if no_rise[t] == 0 and no_fall[t] == 0:
            total += residuals[t]
            n_free += 1
    intercept = total / n_free if n_free else (highest + lowest) / 2
    return intercept, met_bound, highest - lowest < _TOLERANCE
