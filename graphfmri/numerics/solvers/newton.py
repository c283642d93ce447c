"""Logistic regression for a sequence of penalties, by Newton's method from warm starts.

It minimises the summed cross-entropy plus |w|² / 2C, with no penalty on the intercepts. The loss
and its gradient are in double precision, which fixes the minimum. The Hessian only has to point
there, so it is in single precision, and is solved only roughly.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array

MOST_STEPS = 100
_SMALL_STEP = 1e-3  # in any score; the next would be far smaller
_LOSS_ROUNDING = 1e-12  # a relative rise of the loss that rounding can explain

# Conjugate gradients, within one Newton step. The tolerances are shares of the gradient.
_ROUGH_TOLERANCE = 0.1
_CLOSE_TOLERANCE = 1e-3
_MOST_CG_ITERATIONS = 500


def logistic_path(X: Array, truth: Array, values: Array) -> Iterator[Array]:
    """Yield (n_features + 1, n_outputs) the weights for each C in `values`, the intercepts last.

    X is (n_rows, n_features). `truth`, (n_rows, n_outputs), marks each class with 0 and 1, or only
    the second of two. Several values are only there to be chosen among, so their scores are right
    to 1e-4, and those of a single one to 1e-6.
    """
    n_rows, n_features = X.shape
    n_outputs = truth.shape[1]
    # Each feature gets a mean square of 1, so that single precision will do for the Hessian.
    factors = np.ones((n_features + 1, 1))
    factors[:-1, 0] = 1 / np.maximum(np.sqrt(np.mean(X**2, axis=0)), 1e-100)
    design = np.column_stack([X, np.ones(n_rows)])
    design *= factors.T

    weights = np.zeros((n_features + 1, n_outputs))
    for C in values:
        penalties = np.append(np.full(n_features, 1 / C), 0)[:, None] * factors**2
        weights = _Problem(design, truth, penalties).minimum(weights, closely=len(values) == 1)
        if n_outputs > 1:  # a constant added to all of a row's scores changes nothing
            weights = weights - weights.mean(axis=1, keepdims=True)
        yield weights * factors


class _Problem:
    """The loss for one C. Weights, gradients and steps are (n_weights, n_outputs)."""

    def __init__(self, design: Array, truth: Array, penalties: Array) -> None:
        """`design` is (n_rows, n_weights), and `penalties` (n_weights, 1)."""
        self._design = design
        self._truth = truth
        self._penalties = penalties
        self._single_design = design.astype(np.float32)
        self._single_squares = self._single_design**2

    def minimum(self, weights: Array, *, closely: bool) -> Array:
        """Return the best weights, starting from these. `closely` solves the last step closely."""
        scores = self._design @ weights
        for _ in range(MOST_STEPS):
            _, probabilities = _softmax(scores)
            gradient = self._design.T @ (probabilities - self._truth) + self._penalties * weights
            step = self._newton_step(probabilities, gradient, tolerance=_ROUGH_TOLERANCE)
            change = self._design @ step
            if np.abs(change).max() < _SMALL_STEP:
                if closely:
                    step = self._newton_step(
                        probabilities, gradient, tolerance=_CLOSE_TOLERANCE, start=step
                    )
                return weights - step

            # Far from the minimum, a whole step can overshoot.
            highest_loss = self._loss(scores, weights) * (1 + _LOSS_ROUNDING)
            while self._loss(scores - change, weights - step) > highest_loss:
                step = step / 2
                change = change / 2
            scores = scores - change
            weights = weights - step
        warnings.warn("Logistic regression did not converge.", ConvergenceWarning, stacklevel=1)
        return weights

    def _loss(self, scores: Array, weights: Array) -> float:
        log_normalisers, _ = _softmax(scores)
        cross_entropy = log_normalisers.sum() - np.vdot(scores, self._truth)
        return cross_entropy + np.vdot(weights, self._penalties * weights) / 2

    def _newton_step(
        self, probabilities: Array, gradient: Array, *, tolerance: float, start: Array | None = None
    ) -> Array:
        """Return H⁻¹ gradient by conjugate gradients, without forming the Hessian H.

        The equations are scaled to a diagonal of 1. On principal components H is nearly diagonal,
        so that few iterations are needed.
        """
        variances = (probabilities * (1 - probabilities)).astype(np.float32)
        diagonal = (self._single_squares.T @ variances + self._penalties).ravel()
        scaling = np.maximum(diagonal, 1e-300) ** -0.5

        def times_scaled_hessian(flat: Array) -> Array:
            direction = (scaling * flat).reshape(gradient.shape)
            return scaling * self._times_hessian(probabilities, direction).ravel()

        hessian = LinearOperator((gradient.size, gradient.size), times_scaled_hessian, dtype=float)
        scaled_step, _ = cg(
            hessian,
            scaling * gradient.ravel(),
            x0=None if start is None else start.ravel() / scaling,
            rtol=tolerance,
            atol=1e-12,
            maxiter=_MOST_CG_ITERATIONS,
        )
        return (scaling * scaled_step).reshape(gradient.shape)

    def _times_hessian(self, probabilities: Array, direction: Array) -> Array:
        """Return H direction: how the gradient changes as the weights move that way."""
        # If a row's scores change by s, its probabilities change by p (s − Σ p s).
        changes = probabilities * (self._single_design @ direction.astype(np.float32))
        changes -= probabilities * changes.sum(axis=1, keepdims=True)
        return self._single_design.T @ changes.astype(np.float32) + self._penalties * direction


def _softmax(scores: Array) -> tuple[Array, Array]:
    """Return (n_rows, 1) each row's log Σ exp(scores), and (n_rows, n_outputs) its probabilities.

    A single output is that of the second of two classes, of which the first has a score of 0.
    """
    if scores.shape[1] == 1:
        log_normalisers = np.logaddexp(0, scores)
        return log_normalisers, np.exp(scores - log_normalisers)
    highest = scores.max(axis=1, keepdims=True)
    exponentials = np.exp(scores - highest)
    sums = exponentials.sum(axis=1, keepdims=True)
    return highest + np.log(sums), exponentials / sums
