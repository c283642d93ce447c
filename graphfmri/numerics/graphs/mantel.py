"""Mantel's test of whether regions that a graph joins have more alike series than others."""

from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.graphs.laplacian import as_weights, laplacian


class Smoothness(NamedTuple):
    """Mantel's statistic, in SDs above its mean over all shuffles of the graph's regions."""

    unshifted: float
    """With the regions in the order that they have."""
    shifted: float
    """The best of the orders that are only rotated, as when one hemisphere comes first."""
    shift: int
    """The number of places by which that order is rotated, in the shorter direction."""


def smoothness(weights: Array, correlations: Array) -> Smoothness:
    """Return how much more alike the series are where the graph joins their regions.

    Mantel's statistic is Σ A_ij C_ij, for the normalised weights A and the `correlations` C. Its
    mean and variance over all shuffles are known exactly, so none is drawn.
    """
    n_regions = len(weights)
    graph = _centred_edges(-laplacian(weights, "normalized"))
    data = _centred_edges(correlations)
    # The part that follows from the regions' means, and the rest, add their variances.
    degrees_of_freedom = [n_regions - 1, n_regions * (n_regions - 3) / 2]
    variance = (_sums_of_squares(graph) * _sums_of_squares(data) / degrees_of_freedom).sum()
    sd = np.sqrt(variance) or np.inf  # where all shuffles are alike, every order scores 0
    by_shift = _statistic_by_shift(graph, data) / sd
    best_shift = int(by_shift[1:].argmax()) + 1
    return Smoothness(
        unshifted=by_shift[0],
        shifted=by_shift[best_shift],
        shift=min(best_shift, n_regions - best_shift),
    )


def _centred_edges(matrix: Array) -> Array:
    """Return the off-diagonal entries less their mean, with a zero diagonal."""
    n_regions = len(matrix)
    edges = as_weights(matrix)
    return as_weights(edges - edges.sum() / (n_regions * (n_regions - 1)))


def _sums_of_squares(centred: Array) -> Array:
    """Return (2,) the sum of squares that a fit of a_i + a_j to edges explains, and the rest."""
    explained = 2 * (centred.sum(axis=1) ** 2).sum() / (len(centred) - 2)
    residual = max((centred**2).sum() - explained, 0)
    return np.array([explained, residual])


def _statistic_by_shift(graph: Array, data: Array) -> Array:
    """Return (n_regions,) Σ graph[i + s, j + s] data[i, j] for each circular shift s.

    A shift moves entries along their wrapped diagonals. So this is the sum of the diagonals'
    circular cross-correlations, which the FFT gives for all shifts at once.
    """
    n_regions = len(graph)
    regions = np.arange(n_regions)[:, None]
    wrapped_diagonals = regions, (regions + regions.T) % n_regions
    graph_transform = np.fft.rfft(graph[wrapped_diagonals], axis=0)
    data_transform = np.fft.rfft(data[wrapped_diagonals], axis=0)
    return np.fft.irfft((graph_transform * data_transform.conj()).sum(axis=1), n_regions)
