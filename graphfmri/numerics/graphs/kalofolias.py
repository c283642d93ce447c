"""Graph learning from smooth signals with the log-degree barrier (Kalofolias 2016).

The weights w minimise 2 zᵀw − Σ log d + ‖w‖², where z are the squared distances between the nodes'
signals and d the nodes' summed weights. The first term joins nodes that are alike, the second
leaves none without an edge, and the third shares a node's weight among several edges. The larger
the distances, the sparser the graph, so scaling them sets its degree.
"""

import numpy as np
from scipy import linalg

from graphfmri.arrays import Array
from graphfmri.errors import InputError

_MAX_ITERATIONS = 200
_TOLERANCE = 1e-9  # the relative error in any node's summed weights
_EQUALLY_FAR = 1e-12  # the relative difference between distances that rounding can explain
_SUFFICIENT_DECREASE = 1e-4  # Armijo's rule: the share of the promised decrease that a step needs
_ROUNDING_OF_DUAL = 1e-13  # near the solution, a step's decrease is less than rounding


def kalofolias_graph(distances: Array, degree: int = 10) -> Array:
    """Return (n_regions, n_regions) weights with about `degree` neighbours for each node.

    `distances` are (n_regions, n_regions) squared distances between the nodes' signals.
    """
    return solve_log_degree(_distance_scale(distances, degree) * distances)


def _distance_scale(distances: Array, degree: int) -> float:
    """Return the factor θ that gives a mean degree near `degree` (Kalofolias and Perraudin 2019).

    A node has k neighbours while θ lies between the bounds for k + 1 and for k. This is the
    geometric mean of the two.
    """
    n_regions = len(distances)
    if not 2 <= degree <= n_regions - 2:
        raise InputError(
            f"The degree is {degree}, but with {n_regions} usable regions it must lie between "
            f"2 and {n_regions - 2}."
        )
    nearest_first = np.sort(_without_self(distances), axis=1)
    upper_bound = _largest_scale(nearest_first, k=degree)
    lower_bound = _largest_scale(nearest_first, k=degree + 1)
    return float(np.sqrt(upper_bound * lower_bound))


def _largest_scale(nearest_first: Array, k: int) -> float:
    """Return the mean over nodes of the largest θ at which a node keeps its k-th neighbour.

    With its ascending distances z, that is 1 / √(z_k (k z_k − z_1 − ... − z_k)).
    """
    kth_distance = nearest_first[:, k - 1]
    inverse_square = kth_distance * (k * kth_distance - nearest_first[:, :k].sum(axis=1))
    has_bound = inverse_square > _EQUALLY_FAR * kth_distance**2
    if not has_bound.any():
        raise InputError(
            f"Every region is equally far from its {k} nearest neighbours, so no Kalofolias "
            "graph has that degree. Raise it, or check for duplicated regions."
        )
    return np.mean(inverse_square[has_bound] ** -0.5)


def solve_log_degree(distances: Array) -> Array:
    """Return (n_regions, n_regions) the weights w ≥ 0 that minimise 2 zᵀw − Σ log d + ‖w‖².

    It uses Newton's method on the dual, which has only one variable u for each node: minimise
    ‖w‖² − Σ log u, where w_ij = max(0, (u_i + u_j) / 2 − z_ij). At the solution, u = 1 / d.
    """
    distances = _without_self(distances)
    closest = distances.min(axis=1)
    u = closest + np.sqrt(closest**2 + 2)  # so that every node starts with an edge
    weights, dual = _weights_and_dual(u, distances)
    for _ in range(_MAX_ITERATIONS):
        gradient = weights.sum(axis=1) - 1 / u
        if np.abs(u * gradient).max() < _TOLERANCE:
            return weights
        hessian = np.where(weights > 0, 0.5, 0.0)
        np.fill_diagonal(hessian, hessian.sum(axis=1) + u**-2)
        step = -linalg.cho_solve(linalg.cho_factor(hessian), gradient)

        # Halve the step until u stays positive, and then until the dual falls by enough.
        while (u + step).min() <= 0:
            step /= 2
        ceiling = dual + _ROUNDING_OF_DUAL * max(1, abs(dual))
        weights, dual = _weights_and_dual(u + step, distances)
        while dual > ceiling + _SUFFICIENT_DECREASE * gradient @ step:
            step /= 2
            weights, dual = _weights_and_dual(u + step, distances)
        u = u + step
    raise InputError(
        f"The Kalofolias graph did not converge in {_MAX_ITERATIONS} steps. Raise the degree, "
        "or check for nearly identical regions."
    )


def _weights_and_dual(u: Array, distances: Array) -> tuple[Array, float]:
    """Return the weights that the dual variables give, and the dual's objective."""
    weights = np.maximum(0, (u[:, None] + u) / 2 - distances)
    squared_norm = np.vdot(weights, weights) / 2  # the matrix holds each edge twice
    return weights, float(squared_norm - np.log(u).sum())


def _without_self(distances: Array) -> Array:
    """Return the distances with each node infinitely far from itself, so that it gets no loop."""
    return distances + np.diag(np.full(len(distances), np.inf))
