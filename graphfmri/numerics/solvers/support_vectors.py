"""Many support vector machines in one call: for all targets, pairs of classes and values of C.

At the sizes of fMRI studies a call to `SVC` costs far more than its solver does. Each machine is
brought into the form that `smo.py` solves, where a β lies in [0, C] or in [−C, 0]:

- Of two classes, each row has one β. The first class's are positive with a goal of 1, and the
  second's negative with a goal of −1.
- In regression each row has two: a positive one with the goal y − ε, and a negative one with y + ε.

A row's *dual* is the sum of its β, and the features' weights are Xᵀ duals. As the duals sum to 0,
it makes no difference to the weights where the features were centred.

`fit_machines` solves that from a kernel. `fit_machines_to_features` hands the same problems to
`interior_point.py`, and finds their intercepts by the same rules.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.numerics.compiling import compiled_into_callers, compiled_loops
from graphfmri.numerics.solvers.convergence import ConvergenceWarning
from graphfmri.numerics.solvers.interior_point import best_betas, minimise_along
from graphfmri.numerics.solvers.smo import (
    VARIABLE,
    Workspace,
    extreme_residuals,
    minimise,
    new_workspace,
)

MOST_STEPS = 10_000_000
MOST_NEWTON_STEPS = 200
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
    """With a last axis of k: the duals times the `readout`, or without one the weights."""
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
    machines = _empty_machines(grid, pairs, n_products=readout.shape[1])
    n_variables = len(rows) if pairs else 2 * len(rows)
    # The arrays always have one type and order, so that Numba compiles only once.
    converged = _fit_all(
        _as_compiled(kernel),
        rows.astype(np.uint32),
        _as_compiled(targets.T),
        _as_compiled(grid.T),
        _as_compiled_pairs(pairs),
        _as_compiled(readout),
        machines,
        MOST_STEPS,
        np.empty(n_variables, np.uint32),
        np.empty(n_variables, VARIABLE),
        new_workspace(n_variables),
    )
    _warn_unless(converged)
    return machines


def fit_machines_to_features(
    X: Array, targets: Array, grid: Array, *, pairs: list[tuple[int, int]]
) -> Machines:
    """Return the machines fitted to X, (n_train, n_features), in time and memory linear in n_train.

    The products are the features' weights. The other arguments are those of `fit_machines`.
    """
    machines = _empty_machines(grid, pairs, n_products=X.shape[1])
    for target, y in enumerate(_as_compiled(targets.T)):
        for output, pair in enumerate(_as_compiled_pairs(pairs)):
            path = Machines(*(array[:, target, output] for array in machines))
            _warn_unless(_fit_path(X, y, pair, grid[:, target], path))
    return machines


def _fit_path(X: Array, y: Array, pair: Array, grid: Array, path: Machines) -> bool:
    """Fill in one target's and pair's machine for each C, and return whether all converged."""
    rows = np.empty(2 * len(y), np.uint32)
    variables = np.empty(2 * len(y), VARIABLE)
    n, n_positive = _compiled_pose_problem(np.arange(len(y)), y, pair, rows, variables)
    rows = rows[:n]
    variables = variables[:n]
    if n_positive in (0, n):
        path.intercepts[:] = path.fair_intercepts[:] = _score_with_an_absent_class(n_positive)
        return True

    goals = variables["goal"]
    weights, converged = minimise_along(X, rows, goals, n_positive, grid, MOST_NEWTON_STEPS)
    sign = _sign_of_outputs(pair)
    path.products[:] = sign * weights
    variables["ceiling"][:n_positive] = 1  # the β below are shares of C
    variables["floor"][n_positive:] = -1
    for value, of_value in enumerate(weights):
        scores = (X @ of_value)[rows]
        variables["score"] = scores
        variables["beta"] = best_betas(goals - scores, n_positive)
        path.intercepts[value] = sign * _compiled_intercept(variables)
        path.fair_intercepts[value] = -sign * scores.mean()
    return converged


def _empty_machines(grid: Array, pairs: list[tuple[int, int]], n_products: int) -> Machines:
    shape = (*grid.shape, max(len(pairs), 1))
    return Machines(np.zeros((*shape, n_products)), np.zeros(shape), np.zeros(shape))


def _warn_unless(converged: bool) -> None:
    if not converged:
        warnings.warn("The SVM did not converge.", ConvergenceWarning, stacklevel=1)


def _as_compiled_pairs(pairs: list[tuple[int, int]]) -> Array:
    return np.array(pairs or [(_NO_CLASS, _NO_CLASS)], np.int64)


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
            sign = _sign_of_outputs(pairs[output])
            holds_from = np.inf  # a solution with no β at ±C is that of every larger C too
            for value in range(grids.shape[1]):
                index = (value, target, output)
                C = grids[target, value]
                if n_positive == 0 or n_positive == n:
                    intercepts[index] = _score_with_an_absent_class(n_positive)
                    fair_intercepts[index] = intercepts[index]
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


@compiled_loops
def _compiled_pose_problem(
    training_rows: Array, y: Array, pair: Array, rows: Array, variables: Array
) -> tuple[int, int]:
    return _pose_problem(training_rows, y, pair, rows, variables)


@compiled_loops
def _compiled_intercept(variables: Array) -> float:
    return _intercept(variables, 0.0)


@compiled_into_callers
def _sign_of_outputs(pair: Array) -> float:
    """Return −1 for classes and else 1. As in LIBSVM, the first class is positive while solving."""
    return 1.0 if pair[0] == _NO_CLASS else -1.0


@compiled_into_callers
def _score_with_an_absent_class(n_positive: int) -> float:
    """Return every row's score where training lacks one class of a pair, so that the other wins."""
    return 1.0 if n_positive == 0 else -1.0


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
