"""Graph learning from smooth signals with the log-degree barrier (Kalofolias 2016)."""

import numpy as np
from scipy import linalg

from graphfmri.arrays import Array
from graphfmri.errors import InputError

_MAX_ITERATIONS = 200


def kalofolias_graph(distances: Array, degree: int = 10) -> Array:
    """Weights (n_regions, n_regions) with about `degree` neighbours for each node.

    `distances` are squared distances between the nodes' signals.
    """
    return solve_log_degree(distance_scale(distances, degree) * distances)


def distance_scale(distances: Array, degree: int) -> float:
    """The factor θ that gives a mean degree near `degree` (Kalofolias and Perraudin 2019)."""
    n_regions = len(distances)
    if not 2 <= degree <= n_regions - 2:
        raise InputError(
            f"The degree is {degree}, but with {n_regions} usable regions it must lie between "
            f"2 and {n_regions - 2}."
        )
    nearest = np.sort(_without_self(distances), axis=1)
    bounds = []
    for k in (degree, degree + 1):
        spread = nearest[:, k - 1] * (k * nearest[:, k - 1] - nearest[:, :k].sum(axis=1))
        informative = spread > 1e-12 * nearest[:, k - 1] ** 2
        if not informative.any():
            raise InputError(
                f"Every region is equally far from its {k} nearest neighbours, so no Kalofolias "
                "graph has that degree. Raise it, or check for duplicated regions."
            )
        bounds.append(np.mean(spread[informative] ** -0.5))
    return float(np.sqrt(bounds[0] * bounds[1]))


def solve_log_degree(distances: Array) -> Array:
    """Minimise 2 zᵀw − Σ log d + ‖w‖² over w ≥ 0, by Newton's method on the dual.

    The dual has one variable u for each node, and w_ij = max(0, u_i + u_j − 2 z_ij) / 2.
    """
    distances = _without_self(distances)

    def weights_and_dual(u: Array) -> tuple[Array, float]:
        weights = np.maximum(0, (u[:, None] + u) / 2 - distances)
        return weights, float(np.vdot(weights, weights) / 2 - np.log(u).sum())

    closest = distances.min(axis=1)
    u = closest + np.sqrt(closest**2 + 2)
    weights, dual = weights_and_dual(u)
    for _ in range(_MAX_ITERATIONS):
        gradient = weights.sum(axis=1) - 1 / u
        if np.abs(u * gradient).max() < 1e-9:
            return weights
        hessian = (weights > 0) / 2
        np.fill_diagonal(hessian, hessian.sum(axis=1) + u**-2)
        step = -linalg.cho_solve(linalg.cho_factor(hessian), gradient)
        while (u + step).min() <= 0:
            step /= 2
        ceiling = dual + 1e-13 * max(1, abs(dual))
        weights, dual = weights_and_dual(u + step)
        while dual > ceiling + 1e-4 * gradient @ step:
            step /= 2
            weights, dual = weights_and_dual(u + step)
        u = u + step
    raise InputError(
        f"The Kalofolias graph did not converge in {_MAX_ITERATIONS} steps. Raise the degree, "
        "or check for nearly identical regions."
    )


def _without_self(distances: Array) -> Array:
    return distances + np.diag(np.full(len(distances), np.inf))
