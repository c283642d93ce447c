"""Many support vector machines in one call: for all targets, pairs of classes and values of C.

At the sizes of fMRI studies a call to `SVC` costs far more than its solver does. Each machine is
brought into the form that `smo.py` solves, where a β lies in [0, C] or in [−C, 0]:

- Of two classes, each row has one β. The first class's are positive with a goal of 1, and the
  second's negative with a goal of −1.
- In regression each row has two: a positive one with the goal y − ε, and a negative one with y + ε.

A row's *dual* is the sum of its β, and the features' weights are Xᵀ duals. As the duals sum to 0,
it makes no difference to the weights where the features were centred.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.numerics.compiling import compiled_into_callers, compiled_loops
from graphfmri.numerics.solvers.convergence import ConvergenceWarning
from graphfmri.numerics.solvers.smo import (
    VARIABLE,
    Workspace,
    extreme_residuals,
    minimise,
    new_workspace,
)

MOST_STEPS = 10_000_000
_EPSILON = 0.1  # as in `SVR`
_NO_CLASS = -1
_AT_A_BOUND = 1e-9  # as a share of the largest β; rounding can leave one that far from its bound

_exceeds_rounding: Callable[..., Any] = compiled_into_callers(exceeds_rounding)


class Machines(NamedTuple):
    """Fitted machines, each array with the axes (n_values, n_targets, n_outputs) first.

    A row's score is its inner product with the weights, plus the intercept. It is positive for
    the second class of the output's pair.
    """

    products: Array
    """With a last axis of k: the duals times the `readout`."""
    intercepts: Array
    fair_intercepts: Array
    """Those that give the training rows of a pair's classes a mean score of 0. A pair of which
    training lacks a class keeps its intercept, and so votes for the other."""


def fit_machines(
    kernel: Array,
    rows: Array,
    targets: Array,
    grid: Array,
    *,
    pairs: list[tuple[int, int]],
    readout: Array,
) -> Machines:
    """Return the machines fitted to some `rows`, (n_train,), of the `kernel`, (n_rows, n_rows).

    `targets` is (n_train, n_targets), and `grid` (n_values, n_targets) has the values of C. `pairs`
    are each output's first and second class; a regression has none, and one output.

    With the features as the `readout`, (n_rows, k), the products are their weights. With the inner
    products between the kernel's rows and k others, they are those rows' scores but for intercepts.
    """
    shape = (*grid.shape, max(len(pairs), 1))
    machines = Machines(np.zeros((*shape, readout.shape[1])), np.zeros(shape), np.zeros(shape))
    n_variables = len(rows) if pairs else 2 * len(rows)
    # The arrays always have one type and order, so that Numba compiles only once.
    converged = _fit_all(
        _as_compiled(kernel),
        rows.astype(np.uint32),
        _as_compiled(targets.T),
        _as_compiled(grid.T),
        np.array(pairs or [(_NO_CLASS, _NO_CLASS)], np.int64),
        _as_compiled(readout),
        machines,
        MOST_STEPS,
        np.empty(n_variables, np.uint32),
        np.empty(n_variables, VARIABLE),
        new_workspace(n_variables),
    )
    if not converged:
        warnings.warn("The SVM did not converge.", ConvergenceWarning, stacklevel=1)
    return machines


def _as_compiled(values: Array) -> Array:
    return np.require(values, float, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])


@compiled_loops
def _fit_all(
    kernel: Array,
    training_rows: Array,
    targets: Array,
    grids: Array,
    pairs: Array,
    readout: Array,
    machines: Machines,
    limit: int,
    rows: Array,
    room_for_variables: Array,
    workspace: Workspace,
) -> bool:
    """Fill in the `machines`, and return whether all converged within `limit` steps.

    `targets` and `grids` have a row for each target. The last three arguments are overwritten.
    """
    products, intercepts, fair_intercepts = machines
    all_converged = True
    for target in range(len(targets)):
        for output in range(len(pairs)):
            n, n_positive = _pose_problem(
                training_rows, targets[target], pairs[output], rows, room_for_variables
            )
            variables = room_for_variables[:n]
            # As in LIBSVM, the first class is the positive one while solving.
            sign = 1.0 if pairs[output, 0] == _NO_CLASS else -1.0
            holds_from = np.inf  # a solution with no β at ±C is that of every larger C too
            for value in range(grids.shape[1]):
                index = (value, target, output)
                C = grids[target, value]
                if n_positive == 0 or n_positive == n:  # a class is absent, so the other wins
                    intercepts[index] = fair_intercepts[index] = 1.0 if n_positive == 0 else -1.0
                elif holds_from <= C:
                    last = (value - 1, target, output)
                    intercepts[index] = intercepts[last]
                    fair_intercepts[index] = fair_intercepts[last]
                    _add_multiple(products[index], 1.0, products[last])
                else:
                    _change_bounds(variables, n_positive, C)
                    all_converged &= minimise(kernel, rows, variables, limit, workspace) < limit
                    largest_beta = _largest_beta(variables)
                    holds_from = C if largest_beta < C else np.inf
                    intercepts[index] = sign * _intercept(variables, _AT_A_BOUND * largest_beta)
                    mean_score, has_weights = _mean_score(kernel, rows, variables)
                    if has_weights:
                        fair_intercepts[index] = -sign * mean_score
                        for t in range(n):
                            dual = sign * variables[t].beta
                            _add_multiple(products[index], dual, readout[rows[t]])
    return all_converged


@compiled_into_callers
def _pose_problem(
    training_rows: Array, y: Array, pair: Array, rows: Array, variables: Array
) -> tuple[int, int]:
    """Fill in a pair's `variables` for a C of 0, and their `rows`.

    Return their number, and that of the positive ones, which come first.
    """
    is_regression = pair[0] == _NO_CLASS
    n = 0
    n_positive = 0
    for side in range(len(pair)):
        n_positive = n
        sign = 1.0 if side == 0 else -1.0
        for position in range(len(y)):
            if is_regression or y[position] == pair[side]:
                rows[n] = training_rows[position]
                variable = variables[n]
                variable.goal = y[position] - sign * _EPSILON if is_regression else sign
                variable.beta = variable.score = variable.floor = variable.ceiling = 0.0
                n += 1
    return n, n_positive


@compiled_into_callers
def _change_bounds(variables: Array, n_positive: int, C: float) -> None:
    """Give the problem a new C, and a start from its solution for the last.

    While many rows are misfitted, β grows in proportion to C. Once hardly any are, β stays as it
    is. Of those two starts, this takes the one with the lower objective.
    """
    last_C = variables[0].ceiling
    gain = 0.0
    norm = 0.0
    for t in range(len(variables)):
        gain += variables[t].beta * variables[t].goal
        norm += variables[t].beta * variables[t].score
    # The objective of s β is ½ s² norm − s gain, which is below that of β if (s + 1) norm < 2 gain.
    ratio = C / last_C if last_C > 0 else 1.0
    scales = last_C > 0 and (ratio < 1 or (ratio + 1) * norm < 2 * gain)
    for t in range(len(variables)):
        variable = variables[t]
        variable.floor = 0.0 if t < n_positive else -C
        variable.ceiling = C if t < n_positive else 0.0
        if scales:
            variable.beta = variable.beta / last_C * C  # so that one at its bound lands exactly
            variable.score *= ratio


@compiled_into_callers
def _largest_beta(variables: Array) -> float:
    largest = 0.0
    for t in range(len(variables)):
        largest = max(largest, abs(variables[t].beta))
    return largest


@compiled_into_callers
def _intercept(variables: Array, slack: float) -> float:
    """Return the mean residual of the β that lie further than `slack` from their bounds.

    Without such a β a whole range of intercepts is optimal. As in LIBSVM, its middle is taken.
    """
    total = 0.0
    n_free = 0
    for t in range(len(variables)):
        variable = variables[t]
        if variable.floor + slack < variable.beta < variable.ceiling - slack:
            total += variable.goal - variable.score
            n_free += 1
    if n_free > 0:
        return total / n_free
    highest, lowest = extreme_residuals(variables, slack)
    return (highest + lowest) / 2


@compiled_into_callers
def _mean_score(kernel: Array, rows: Array, variables: Array) -> tuple[float, bool]:
    """Return the rows' mean score without an intercept, and whether the weights are other than 0.

    Weights of 0 are the optimum where a small class lies within a large one. The scores are then
    rounding errors, which would still rank the rows.
    """
    n = len(variables)
    total = 0.0
    total_of_squares = 0.0
    total_beta = 0.0
    largest_norm = 0.0
    for t in range(n):
        variable = variables[t]
        total += variable.score
        total_of_squares += variable.score * variable.score
        total_beta += abs(variable.beta)
        largest_norm = max(largest_norm, kernel[rows[t], rows[t]])
    largest_score = total_beta * largest_norm
    return total / n, bool(_exceeds_rounding(total_of_squares / n, largest_score * largest_score))


@compiled_into_callers
def _add_multiple(total: Array, factor: float, values: Array) -> None:
    if factor != 0:
        for k in range(len(total)):
            total[k] += factor * values[k]
