"""An interior-point method for one support vector problem with far more rows than features.

It solves the problem of `smo.py` for the weights w and an intercept b, and so needs no kernel. Each
variable has a row x, a goal, and the sign of its β. Its *shortfall* is sign (goal − xᵀw − b), and

    the objective is ½ wᵀw + Σ C max(shortfall, 0).

At the minimum w = Σ β x and Σ β = 0. The *size* |β| is C where the shortfall is positive, and 0
where it is negative. Mehrotra's method (1992) keeps every size strictly between the two, and gets
there in 10 to 20 Newton steps of n p² operations each, for n rows of p features.

From one C to the next, few shortfalls change their sign. So only the variables nearest to doing so
form the *working set*. The others are checked afterwards, and join it if they did change.

Here w and b are one vector of *coefficients*, and the *design* has a last feature of 1 for b.
"""

from typing import NamedTuple

import numpy as np
import scipy

from graphfmri.arrays import Array

TOLERANCE = 1e-8
"""On how far the objective can lie above its minimum, as a share of it."""

_WORKING_SHARE = 0.15  # of the variables, besides those for each feature
_WORKING_PER_FEATURE = 3  # about one for each feature has a shortfall of 0
_MOST_WORKING_SHARE = 0.7  # beyond it, leaving out the rest saves less than a second try costs
_SMALL_SHORTFALL = 1e-3
_SHARE_OF_A_STEP = 0.995  # of the way to the nearest bound
_DAMPING = 1e-12  # of the normal matrix's diagonal, so that rounding leaves it positive definite
_ROUNDING = 1e-12  # of an objective


class _Problem(NamedTuple):
    """The `design` is (n_rows, n_features + 1), and all else (n_variables,)."""

    design: Array
    rows: Array
    signs: Array
    goals: Array
    bounds: Array
    """The largest size of each β."""

    def shortfalls(self, coefficients: Array) -> Array:
        return self.signs * (self.goals - (self.design @ coefficients)[self.rows])

    def by_row(self, values: Array) -> Array:
        """Return (n_rows,) the sum of the `values` of each row's variables."""
        return np.bincount(self.rows, values, minlength=len(self.design))


def minimise_along(
    X: Array, rows: Array, goals: Array, n_positive: int, grid: Array, limit: int
) -> tuple[Array, bool]:
    """Return (n_values, n_features) the weights for each C, and whether `limit` steps were enough.

    `rows` and `goals`, (n_variables,), are the variables' rows of X and their goals. The first
    `n_positive` have a positive β, and at least one has a negative β.
    """
    signs = np.where(np.arange(len(rows)) < n_positive, 1.0, -1.0)
    goals = goals - goals.mean()  # like centring X, that changes only the intercept
    weights = np.zeros((len(grid), X.shape[1]))
    loss_without_weights = best_betas(goals, n_positive) @ goals
    if goals[:n_positive].max() <= goals[n_positive:].min():  # an intercept alone has no loss
        return weights, True

    used_rows, rows = np.unique(rows, return_inverse=True)
    design = np.ones((len(used_rows), X.shape[1] + 1))
    design[:, :-1] = X[used_rows]
    design[:, :-1] -= design[:, :-1].mean(axis=0)
    coefficients = np.zeros(design.shape[1])
    all_converged = True
    for value, C in enumerate(grid):
        problem = _Problem(design, rows, signs, goals, bounds=np.full(len(rows), C))
        minimise = _minimise_on_working_sets if value else _minimise
        coefficients, converged = minimise(problem, coefficients, limit)
        all_converged &= converged

        # Weights of 0 are the optimum where a small class lies within a large one. The steps only
        # come near them, and what is left would still rank the rows.
        residuals = goals - (design @ coefficients)[rows]
        loss = best_betas(residuals, n_positive) @ residuals
        objective = coefficients[:-1] @ coefficients[:-1] / 2 + C * loss
        if objective < (1 - _ROUNDING) * C * loss_without_weights:
            weights[value] = coefficients[:-1]
    return weights, all_converged


def best_betas(residuals: Array, n_positive: int) -> Array:
    """Return (n_variables,) the β / C that go with the best intercept for some weights.

    The `residuals` are goals − scores. A β is at its floor if its residual is below the intercept,
    and else at its ceiling. They sum to 0 if `n_positive` are at their floor. Their product with
    the residuals is then the sum of the positive shortfalls.
    """
    betas = np.zeros(len(residuals))
    betas[:n_positive] = 1
    betas[np.argpartition(residuals, n_positive)[:n_positive]] -= 1
    return betas


def _minimise_on_working_sets(problem: _Problem, start: Array, limit: int) -> tuple[Array, bool]:
    """Return what `_minimise` does, but sooner. The `start` is the minimum for another C."""
    n_variables = len(problem.rows)
    n_nearest = int(_WORKING_SHARE * n_variables) + _WORKING_PER_FEATURE * len(start)
    is_working = np.zeros(n_variables, bool)
    coefficients = start
    shortfalls = problem.shortfalls(coefficients)
    while n_nearest < _MOST_WORKING_SHARE * n_variables:
        distances = np.abs(shortfalls)
        is_working |= distances <= np.partition(distances, n_nearest)[n_nearest] + _SMALL_SHORTFALL
        if is_working.mean() > _MOST_WORKING_SHARE:
            break
        fell_short = shortfalls > 0
        reduced = _reduced(problem, is_working, is_at_bound=fell_short & ~is_working)
        coefficients, converged = _minimise(reduced, coefficients, limit)
        shortfalls = problem.shortfalls(coefficients)
        was_misjudged = ~is_working & (fell_short != (shortfalls > 0))
        if not was_misjudged.any():
            return coefficients, converged
        is_working |= was_misjudged
    return _minimise(problem, start, limit)


def _reduced(problem: _Problem, is_working: Array, is_at_bound: Array) -> _Problem:
    """Return the problem of a working set, with one more variable for each sign's β at ±C.

    That has their mean row and goal, and the sum of their bounds. While they all fall short, it
    adds to the objective just what they do (Portnoy and Koenker, 1997).
    """
    used_rows, rows = np.unique(problem.rows[is_working], return_inverse=True)
    parts = [
        _Problem(
            design=problem.design[used_rows],
            rows=rows,
            signs=problem.signs[is_working],
            goals=problem.goals[is_working],
            bounds=problem.bounds[is_working],
        )
    ]
    for sign in np.unique(problem.signs[is_at_bound]):
        is_merged = is_at_bound & (problem.signs == sign)
        shares = is_merged / is_merged.sum()
        merged = _Problem(
            design=(problem.by_row(shares) @ problem.design)[None],
            rows=np.array([sum(len(part.design) for part in parts)]),
            signs=np.array([sign]),
            goals=np.array([shares @ problem.goals]),
            bounds=np.array([problem.bounds[is_merged].sum()]),
        )
        parts.append(merged)
    return _Problem(*map(np.concatenate, zip(*parts, strict=True)))


def _minimise(problem: _Problem, start: Array, limit: int) -> tuple[Array, bool]:
    """Return the coefficients at the minimum, and whether `limit` steps were enough to reach it.

    Each size has two *slacks*, its distances from 0 and from its bound, and each slack a
    *multiplier*. All stay positive, while the product of each slack and its multiplier goes to 0.
    """
    features = problem.design[:, :-1]
    squared_norms = np.einsum("ij,ij->i", features, features)
    coefficients = start.copy()
    slacks, multipliers = _central_point(problem.shortfalls(start), problem.bounds)
    for _ in range(limit):
        shortfalls = problem.shortfalls(coefficients)
        sizes = slacks[0]
        weights = coefficients[:-1]
        imbalance = problem.by_row(problem.signs * sizes) @ problem.design  # Σ β x − w, and Σ β
        imbalance[:-1] -= weights
        loss = problem.bounds @ np.maximum(shortfalls, 0)
        # The objective less its dual, which lies below the minimum if Σ β = 0.
        gap = loss - sizes @ shortfalls + imbalance[:-1] @ imbalance[:-1] / 2
        objective = weights @ weights / 2 + loss
        if gap < TOLERANCE * objective and abs(imbalance[-1]) < TOLERANCE * sizes.sum():
            return coefficients, True

        # A first step aims at products of 0. The further it gets, the lower the second one aims.
        # That one also makes up for the product of the changes, which Newton's method leaves out.
        system = _NewtonSystem(problem, squared_norms, shortfalls, imbalance, slacks, multipliers)
        trial = system.step(products=0.0)
        total = np.vdot(slacks, multipliers)
        total_left = np.vdot(
            slacks + trial.length * trial.slacks, multipliers + trial.length * trial.multipliers
        )
        aim = (total_left / total) ** 3 * total / slacks.size
        step = system.step(products=aim - trial.slacks * trial.multipliers)
        coefficients += step.length * step.coefficients
        slacks += step.length * step.slacks
        multipliers += step.length * step.multipliers
    return coefficients, False


def _central_point(shortfalls: Array, bounds: Array) -> tuple[Array, Array]:
    """Return slacks and multipliers to start from, each (2, n_variables), with equal products.

    The multipliers differ by the shortfall, as at the minimum, and the slacks sum to the bound.
    """
    product = max(np.abs(shortfalls).mean(), _SMALL_SHORTFALL) * bounds.min()
    least = product / bounds
    middle = least + np.hypot(least, shortfalls / 2)
    multipliers = np.array([middle - shortfalls / 2, middle + shortfalls / 2])
    return product / multipliers, multipliers


class _Step(NamedTuple):
    """Changes, and the share of them, up to 1, that keeps all slacks and multipliers positive."""

    coefficients: Array
    slacks: Array
    multipliers: Array
    length: float


class _NewtonSystem:
    """The conditions of a minimum, made linear at one point and factorised.

    A size changes by its *give*, 1 / Σ (multiplier / slack), times the change in its shortfall. So
    with the design A, the coefficients have the normal matrix Aᵀ diag(give) A, plus 1 for a weight.
    """

    def __init__(
        self,
        problem: _Problem,
        squared_norms: Array,
        shortfalls: Array,
        imbalance: Array,
        slacks: Array,
        multipliers: Array,
    ) -> None:
        self._problem = problem
        self._shortfalls = shortfalls
        self._imbalance = imbalance
        self._slacks = slacks
        self._multipliers = multipliers
        self._ratios = multipliers / slacks
        self._give = 1 / self._ratios.sum(axis=0)
        matrix = _normal_matrix(problem.design, squared_norms, problem.by_row(self._give))
        self._factor = scipy.linalg.cho_factor(matrix, overwrite_a=True, check_finite=False)

    def step(self, products: Array | float) -> _Step:
        """Return the step that aims at these `products` of slacks and multipliers."""
        problem = self._problem
        wanted = products / self._slacks
        pulls = self._shortfalls + wanted[0] - wanted[1]
        right_side = problem.by_row(problem.signs * self._give * pulls) @ problem.design
        of_coefficients = scipy.linalg.cho_solve(
            self._factor, right_side + self._imbalance, check_finite=False
        )
        of_scores = (problem.design @ of_coefficients)[problem.rows]
        of_sizes = self._give * (pulls - problem.signs * of_scores)
        of_slacks = np.array([of_sizes, -of_sizes])
        of_multipliers = wanted - self._multipliers - self._ratios * of_slacks
        fall = -min((of_slacks / self._slacks).min(), (of_multipliers / self._multipliers).min())
        length = _SHARE_OF_A_STEP / max(fall, _SHARE_OF_A_STEP)
        return _Step(of_coefficients, of_slacks, of_multipliers, length)


def _normal_matrix(design: Array, squared_norms: Array, give: Array) -> Array:
    """Return the matrix of `_NewtonSystem`, for each row's `give` and features' `squared_norms`.

    Rows that together add less than ½ to the trace are left out of the weights' part, which has 1
    added anyway. That changes the steps a little, but not where they end.
    """
    counts = give * squared_norms > 0.5 / len(design)
    scaled = design[counts]
    scaled *= np.sqrt(give[counts])[:, None]
    matrix = scaled.T @ scaled
    matrix[-1] = matrix[:, -1] = give @ design
    diagonal = matrix.diagonal() * (1 + _DAMPING)
    diagonal[:-1] += 1
    np.fill_diagonal(matrix, diagonal)
    return matrix
