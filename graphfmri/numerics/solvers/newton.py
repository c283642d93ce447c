"""Logistic regression for a sequence of penalties, by Newton's method from warm starts."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array

MOST_STEPS = 100
_SMALL_STEP = 1e-3  # in any score; the next would be far smaller


def logistic_path(X: Array, truth: Array, values: Array) -> Iterator[Array]:
    """For each C the weights, (n_features + 1, n_outputs), with the intercepts last.

    `truth` has a column of 0 and 1 for each class, or one for the second of two. Several
    values are only there to be chosen among, so their scores are right to 1e-4 and not 1e-6.
    """
    design, unit = np.column_stack([X, np.ones(len(X))]), np.ones((X.shape[1] + 1, 1))
    unit[:-1, 0] = 1 / np.maximum(np.sqrt(np.mean(X**2, axis=0)), 1e-100)
    design *= unit.T  # so that single precision will do for the Hessian
    weights = np.zeros((design.shape[1], truth.shape[1]))
    for C in values:
        penalties = np.append(np.full(X.shape[1], 1 / C), 0)[:, None] * unit**2
        weights = _minimum(design, truth, penalties, weights, closely=len(values) == 1)
        if truth.shape[1] > 1:  # a constant added to all scores changes nothing
            weights = weights - weights.mean(axis=1, keepdims=True)
        yield weights * unit


def _minimum(design: Array, truth: Array, penalties: Array, weights: Array, closely: bool) -> Array:
    def loss(scores: Array, weights: Array) -> float:
        fit = _softened(scores)[0].sum() - np.vdot(scores, truth)
        return fit + np.vdot(weights, penalties * weights) / 2

    scores, single = design @ weights, design.astype(np.float32)
    newton_step = partial(_newton_step, single, single**2, penalties)
    for _ in range(MOST_STEPS):
        chances = _softened(scores)[1]
        gradient = design.T @ (chances - truth) + penalties * weights
        step = newton_step(chances, gradient)
        change, before = design @ step, loss(scores, weights)
        if np.abs(change).max() < _SMALL_STEP:
            return weights - (newton_step(chances, gradient, step) if closely else step)
        while loss(scores - change, weights - step) > before * (1 + 1e-12):
            step, change = step / 2, change / 2
        scores, weights = scores - change, weights - step
    warnings.warn("Logistic regression did not converge.", ConvergenceWarning, 1)
    return weights


def _softened(scores: Array) -> tuple[Array, Array]:
    """The log of each row's summed odds, and the chances. A single score is set against 0."""
    if scores.shape[1] == 1:
        totals = np.logaddexp(0, scores)
        return totals, np.exp(scores - totals)
    tops = scores.max(axis=1, keepdims=True)
    odds = np.exp(scores - tops)
    sums = odds.sum(axis=1, keepdims=True)
    return tops + np.log(sums), odds / sums


def _newton_step(
    design: Array,
    squares: Array,
    penalties: Array,
    chances: Array,
    gradient: Array,
    rough: Array | None = None,
) -> Array:
    """By conjugate gradients: roughly, or closely from a `rough` one. On principal components the
    Hessian is nearly diagonal."""

    def curvature(flat: Array) -> Array:
        weights = flat.reshape(gradient.shape)
        moved = chances * (design @ weights.astype(np.float32))
        moved -= chances * moved.sum(axis=1, keepdims=True)
        return (design.T @ moved.astype(np.float32) + penalties * weights).ravel()

    diagonal = (squares.T @ (chances * (1 - chances)).astype(np.float32) + penalties).ravel()
    units, shape = np.maximum(diagonal, 1e-300) ** -0.5, (gradient.size,) * 2
    hessian = LinearOperator(shape, lambda flat: units * curvature(units * flat), dtype=float)
    start, tolerance = (None, 0.1) if rough is None else (rough.ravel() / units, 1e-3)
    step = cg(hessian, units * gradient.ravel(), start, rtol=tolerance, atol=1e-12, maxiter=500)[0]
    return (units * step).reshape(gradient.shape)
