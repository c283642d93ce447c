"""Logistic regression for many targets and a sequence of penalties, by Newton's method.

It minimises the summed cross-entropy plus |w|² / 2C, with no penalty on the intercepts. The loss
and its gradient are in double precision, which fixes the minimum. The Hessian only has to point
there, so it is in single precision, and is solved only roughly.

All targets share each matrix product, but each has its own step lengths and stops on its own. So a
target gets the same fit as it would alone. Every array has the targets on its first axis:

- Weights, gradients and steps are (n_targets, n_outputs, n_features + 1), the intercepts last.
- Scores, probabilities and the truth are (n_targets, n_outputs, n_rows).
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.solvers.convergence import ConvergenceWarning

MOST_STEPS = 100
_LOSS_ROUNDING = 1e-13  # the rise of the loss that rounding can explain, over the size of its terms

# The last step changes no score by more than this, and leaves an error of about a tenth of it.
_SMALL_STEP_IN_TUNING = 1e-3
_SMALL_STEP = 1e-5

# Conjugate gradients, within one Newton step.
_CG_TOLERANCE = 0.07  # a share of the gradient
_NEGLIGIBLE_GRADIENT = 1e-12
_MOST_CG_ITERATIONS = 500


def logistic_paths(X: Array, truth: Array, is_fitted: Array, grid: Array) -> Iterator[Array]:
    """Yield the weights for each row of the `grid`, (n_values, n_targets), which has values of C.

    X is (n_rows, n_features). `truth` marks each class with 0 and 1, or only the second of two.
    Each target is fitted to the rows that `is_fitted`, (n_targets, n_rows), marks for it.

    Several values are only there to be chosen among, so their scores are right to about 1e-4, and
    those of a single one to 1e-6.
    """
    design = _Design(X)
    row_weights = is_fitted[:, None, :].astype(float)
    truth = truth * row_weights
    small_step = _SMALL_STEP if len(grid) == 1 else _SMALL_STEP_IN_TUNING
    weights = np.zeros((*truth.shape[:2], X.shape[1] + 1))
    slopes = np.zeros_like(weights)  # of the weights against log C, between the last two values
    log_changes = np.diff(np.log(grid), axis=0, prepend=np.log(grid[:1]))[..., None, None]
    for values, log_change in zip(grid, log_changes, strict=True):
        penalties = design.unit_penalties / values[:, None, None]
        problem = _Problem(design, truth, row_weights, penalties)
        start = problem.better_of(weights, weights + slopes * log_change)
        minimum = _minimum(problem, start, small_step)
        slopes = _ratios(minimum - weights, log_change)
        weights = minimum
        yield weights * design.factors


class _Design:
    """The features and a constant, each with a mean square of 1 so that single precision does."""

    def __init__(self, X: Array) -> None:
        sizes = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
        self.factors = np.append(1 / np.maximum(sizes, 1e-100), 1)
        self.unit_penalties = np.append(self.factors[:-1] ** 2, 0)  # those of C = 1
        self.matrix = np.column_stack([X, np.ones(len(X))])
        self.matrix *= self.factors
        self.single = self.matrix.astype(np.float32)
        self.single_squares = self.single**2


class _Point(NamedTuple):
    """Some weights, and what follows from them."""

    weights: Array
    scores: Array
    probabilities: Array
    """0 in a row that is left out, which so adds nothing to the gradient or the Hessian."""
    losses: Array
    """(n_targets, 1, 1)"""


class _Problem(NamedTuple):
    """The loss of some targets, each for one C."""

    design: _Design
    truth: Array
    row_weights: Array
    """(n_targets, 1, n_rows) 1, or 0 for a row that is left out, where the truth is 0 too."""
    penalties: Array
    """(n_targets, 1, n_features + 1)"""

    def of_targets(self, kept: Array) -> "_Problem":
        """Return the problem of only some of the targets."""
        return _Problem(self.design, self.truth[kept], self.row_weights[kept], self.penalties[kept])

    def point(self, weights: Array, scores: Array) -> _Point:
        """Return the point of some weights, whose scores are known."""
        log_normalisers, probabilities = _softmax(scores)
        probabilities *= self.row_weights
        cross_entropies = _dots(log_normalisers, self.row_weights) - _dots(scores, self.truth)
        losses = cross_entropies + _dots(weights, self.penalties * weights) / 2
        return _Point(weights, scores, probabilities, losses)

    def better_of(self, weights: Array, others: Array) -> _Point:
        """Return the point of each target's `weights` or `others`, whichever lose less."""
        first = self.point(weights, _times(weights, self.design.matrix.T))
        second = self.point(others, _times(others, self.design.matrix.T))
        is_better = second.losses < first.losses
        return _Point(*(np.where(is_better, b, a) for a, b in zip(first, second, strict=True)))

    def after_step(self, point: _Point, step: Array, change: Array) -> _Point:
        """Return the point less a `step`, which takes `change` off the scores.

        Far from the minimum a whole step can overshoot, and is halved until the loss falls.
        """
        sizes = point.losses + np.abs(point.scores).sum(axis=(1, 2), keepdims=True)
        highest_losses = point.losses + _LOSS_ROUNDING * sizes
        shares = np.ones_like(point.losses)
        while True:
            moved = self.point(point.weights - shares * step, point.scores - shares * change)
            overshoots = moved.losses > highest_losses
            if not overshoots.any():
                return moved
            shares[overshoots] /= 2

    def newton_step(self, point: _Point) -> Array:
        """Return H⁻¹ gradient by conjugate gradients, without forming the Hessian H.

        On principal components H is nearly diagonal, so its diagonal is a good preconditioner.
        SciPy's `cg` would take only one target at a time.
        """
        probabilities = point.probabilities
        residual = _times(probabilities - self.truth, self.design.matrix)
        residual += self.penalties * point.weights
        variances = probabilities * (1 - probabilities)
        diagonal = _times(variances, self.design.single_squares) + self.penalties
        preconditioner = 1 / np.maximum(diagonal, 1e-300)

        step = np.zeros_like(residual)
        direction = preconditioner * residual
        squared_norms = _dots(residual, direction)
        goals = np.maximum(_CG_TOLERANCE**2 * squared_norms, _NEGLIGIBLE_GRADIENT**2)
        for _ in range(_MOST_CG_ITERATIONS):
            is_unfinished = squared_norms > goals
            if not is_unfinished.any():
                break
            direction *= is_unfinished
            product = self._times_hessian(probabilities, direction)
            lengths = _ratios(squared_norms, _dots(direction, product))
            step += lengths * direction
            residual -= lengths * product
            preconditioned = preconditioner * residual
            previous_norms = squared_norms
            squared_norms = _dots(residual, preconditioned)
            direction *= _ratios(squared_norms, previous_norms)
            direction += preconditioned
        if step.shape[1] > 1:  # a constant added to all of a row's scores changes nothing
            step -= step.mean(axis=1, keepdims=True)
        return step

    def _times_hessian(self, probabilities: Array, direction: Array) -> Array:
        """Return H direction: how the gradient changes as the weights move that way."""
        # If a row's scores change by s, its probabilities change by p (s − Σ p s).
        changes = probabilities * _times(direction, self.design.single.T)
        changes -= probabilities * changes.sum(axis=1, keepdims=True)
        return _times(changes, self.design.single) + self.penalties * direction


def _minimum(problem: _Problem, point: _Point, small_step: float) -> Array:
    """Return each target's best weights, starting from the `point`."""
    best = np.empty_like(point.weights)
    targets = np.arange(len(best))  # those that are still in the problem
    for _ in range(MOST_STEPS):
        step = problem.newton_step(point)
        change = _times(step, problem.design.matrix.T)
        goes_on = np.abs(change).max(axis=(1, 2)) >= small_step
        if not goes_on.all():
            best[targets[~goes_on]] = (point.weights - step)[~goes_on]
            if not goes_on.any():
                return best
            targets = targets[goes_on]
            problem = problem.of_targets(goes_on)
            point = _Point(*(array[goes_on] for array in point))
            step = step[goes_on]
            change = change[goes_on]
        point = problem.after_step(point, step, change)
    warnings.warn("Logistic regression did not converge.", ConvergenceWarning, stacklevel=1)
    best[targets] = point.weights
    return best


def _softmax(scores: Array) -> tuple[Array, Array]:
    """Return (n_targets, 1, n_rows) each row's log Σ exp(scores), and its probabilities.

    A single output is that of the second of two classes, of which the first has a score of 0.
    """
    if scores.shape[1] == 1:
        # `logaddexp(0, scores)`, in a third of its time.
        log_normalisers = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return log_normalisers, np.exp(scores - log_normalisers)
    highest = scores.max(axis=1, keepdims=True)
    exponentials = np.exp(scores - highest)
    sums = exponentials.sum(axis=1, keepdims=True)
    return highest + np.log(sums), exponentials / sums


def _times(stack: Array, matrix: Array) -> Array:
    """Return `stack @ matrix` as a single product, in the precision of the `matrix`."""
    n_targets, n_outputs, width = stack.shape
    flat = stack.reshape(-1, width).astype(matrix.dtype, copy=False)
    return (flat @ matrix).reshape(n_targets, n_outputs, -1)


def _dots(first: Array, second: Array) -> Array:
    """Return (n_targets, 1, 1) each target's inner product of two arrays."""
    return first.reshape(len(first), 1, -1) @ second.reshape(len(second), -1, 1)


def _ratios(numerators: Array, denominators: Array) -> Array:
    """Return the ratios, with 0 where the denominator is 0."""
    return numerators / np.where(denominators == 0, np.inf, denominators)
