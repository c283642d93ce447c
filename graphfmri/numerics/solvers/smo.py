"""Many small support vector problems in one call.

This is sequential minimal optimisation with the second-order choice of pairs of Fan, Chen and Lin
(2005) and LIBSVM's stopping rule. At the sizes of fMRI studies a call to `SVC` costs far more than
its solver does.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled

TOLERANCE = 1e-3
EPSILON_INSENSITIVITY = 0.1
MAX_ITERATIONS = 10_000_000


@compiled(error_model="numpy")
def _solve(
    kernel: Array, goals: Array, n_positive: int, C: float, beta: Array, limit: int
) -> tuple[float, bool, bool]:
    """Fill `beta` with the minimum of ½ βᵀKβ − goalsᵀβ, where Σβ = 0.

    The first `n_positive` lie in [0, C] and the rest in [−C, 0]. Returns the intercept; whether
    C ever got in the way, or else every larger C has the same solution; and whether it converged.
    """
    n = len(goals)
    residuals = goals.copy()
    diagonal = np.empty(n)
    # Added to a residual, these hide the variables that cannot move up, or down.
    no_rise, no_fall = np.zeros(n), np.zeros(n)
    for t in range(n):
        beta[t], diagonal[t] = 0.0, kernel[t, t]
        if t < n_positive:
            no_fall[t] = np.inf
        else:
            no_rise[t] = -np.inf
    gains = np.empty(n)
    bounded = False
    top = bottom = 0.0
    for _ in range(limit):
        i, top, bottom = 0, -np.inf, np.inf
        for t in range(n):
            if residuals[t] + no_rise[t] >= top:
                i, top = t, residuals[t] + no_rise[t]
            bottom = min(bottom, residuals[t] + no_fall[t])
        if top - bottom < TOLERANCE:
            break
        row = kernel[i]
        for t in range(n):
            gap = max(top - residuals[t] - no_fall[t], 0.0)
            gains[t] = gap * gap / max(diagonal[i] + diagonal[t] - 2 * row[t], 1e-12)
        j, best = 0, 0.0
        for t in range(n):
            if gains[t] >= best:
                j, best = t, gains[t]

        ceiling = C if i < n_positive else 0.0
        floor = 0.0 if j < n_positive else -C
        step = (top - residuals[j]) / max(diagonal[i] + diagonal[j] - 2 * row[j], 1e-12)
        step = min(step, ceiling - beta[i], beta[j] - floor)
        no_fall[i] = no_rise[j] = 0.0
        if step == ceiling - beta[i]:
            beta[i], no_rise[i] = ceiling, -np.inf
        else:
            beta[i] += step
        if step == beta[j] - floor:
            beta[j], no_fall[j] = floor, np.inf
        else:
            beta[j] -= step
        bounded = bounded or beta[i] == C or beta[j] == -C
        other = kernel[j]
        for t in range(n):
            residuals[t] -= step * (row[t] - other[t])

    total, n_free = 0.0, 0
    for t in range(n):
        if no_rise[t] == 0 and no_fall[t] == 0:
            total += residuals[t]
            n_free += 1
    return (total / n_free if n_free else (top + bottom) / 2), bounded, top - bottom < TOLERANCE


@compiled(nogil=True)
def solve_grid(
    kernel: Array, targets: Array, grid: Array, first: int, second: int, limit: int
) -> tuple[Array, Array, bool]:
    """Dual coefficients (n_values, n_targets, n_train), intercepts (n_values, n_targets), and
    whether every fit converged within `limit` iterations.

    Decisions are positive for class `second` against `first`, ignoring any other. With `first` of
    −1 the targets are regressed. `targets` is (n_targets, n_train).
    """
    n_targets, n_train = targets.shape
    duals = np.zeros((len(grid), n_targets, n_train))
    intercepts = np.zeros((len(grid), n_targets))
    rows, goals = np.empty(2 * n_train, np.int64), np.empty(2 * n_train)
    all_converged = True
    for target in range(n_targets):
        n = n_positive = 0
        for sign in (1.0, -1.0):
            n_positive = n
            for t in range(n_train):
                y = targets[target, t]
                if first < 0 or y == (first if sign > 0 else second):
                    rows[n] = t
                    goals[n] = y - sign * EPSILON_INSENSITIVITY if first < 0 else sign
                    n += 1
        towards = 1.0 if first < 0 else -1.0
        if n_positive == 0 or n_positive == n:  # a class is absent
            for value in range(len(grid)):
                intercepts[value, target] = 1.0 if n_positive == 0 else -1.0
            continue
        own = np.empty((n, n))
        for a in range(n):
            for b in range(n):
                own[a, b] = kernel[rows[a], rows[b]]
        beta, intercept, free_from = np.empty(n), 0.0, np.inf
        for value in range(len(grid)):
            C = grid[value, target]
            if free_from > C:
                intercept, bounded, converged = _solve(own, goals[:n], n_positive, C, beta, limit)
                all_converged = all_converged and converged
                free_from = np.inf if bounded else C
            intercepts[value, target] = towards * intercept
            for a in range(n):
                duals[value, target, rows[a]] += towards * beta[a]
    return duals, intercepts, all_converged
