"""Series on a graph's modes, the eigenvectors of its Laplacian.

Everything here depends on the series only through `moments`, the mean products of their z-scores.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.laplacian import as_weights, graph_spectrum, laplacian

_ROUNDING = 1e-10  # of a z-score's variance


def moments_of(series: Array) -> Array:
    """(n_regions, n_regions) correlations, which are 0 for a flat region, even with itself."""
    deviations = series - series.mean(axis=0)
    norms = np.linalg.norm(deviations, axis=0)
    deviations /= np.where(norms > 0, norms, np.inf)
    return deviations.T @ deviations


def connected_modes(weights: Array, kind: str) -> Array:
    """(n_regions, n_modes), the smoothest first.

    Each piece of the graph has modes of its own, the largest piece first where they tie. An
    isolated region has none: its own would count as the smoothest of all.
    """
    piece = connected_components(as_weights(weights) != 0)[1]
    sizes, eigenvalues, modes = np.bincount(piece), [], []
    for code in np.argsort(-sizes, kind="stable")[: (sizes > 1).sum()]:
        own = piece == code
        values, vectors = graph_spectrum(weights[np.ix_(own, own)], kind)
        eigenvalues.append(values)
        modes.append(np.zeros((len(piece), len(values))))
        modes[-1][own] = vectors
    if not modes:
        raise InputError("The graph has no edges.")
    return np.hstack(modes)[:, np.argsort(np.concatenate(eigenvalues), kind="stable")]


def with_empty_modes(modes: Array) -> Array:
    """(n_regions, n_regions), with a column of zeros for each isolated region."""
    return np.pad(modes, [(0, 0), (0, len(modes) - modes.shape[1])])


def energies(moments: Array, modes: Array) -> Array:
    """(n_modes,) the mean square of the series on each."""
    return np.einsum("ij,ij->j", modes, moments @ modes)


def halving_cutoff(energy: Array) -> int:
    """The fewest modes that hold half of the energy, leaving at least one."""
    reached = np.cumsum(energy) >= energy.sum() / 2
    return int(min(reached.argmax() + 1, len(energy) - 1))


def decoupling_index(moments: Array, smooth: Array) -> Array:
    """(n_regions,) log2 of the norm of what the `smooth` modes leave of each region's series, over
    that of what they hold (Preti and Van De Ville 2019). NaN where either is nothing."""
    products = moments @ smooth
    low = np.einsum("ij,ij->i", smooth @ (smooth.T @ products), smooth)
    high = moments.diagonal() - 2 * np.einsum("ij,ij->i", products, smooth) + low
    defined = (low > _ROUNDING) & (high > _ROUNDING) & (moments.diagonal() > 0)
    return np.log2(np.where(defined, high, np.nan) / low) / 2


def log_energies(moments: Array, modes: Array) -> Array:
    """(n_regions,) with NaN for the modes that are absent or empty."""
    energy = np.zeros(len(moments))
    energy[: modes.shape[1]] = energies(moments, modes)
    return np.log(np.where(energy > _ROUNDING, energy, np.nan))


class Smoothness(NamedTuple):
    """In standard deviations above the mean over all shuffles of the graph's regions."""

    as_given: float
    shifted: float
    """The best of the orders that are only rotated, as when one hemisphere comes first."""
    shift: int


def smoothness(weights: Array, moments: Array) -> Smoothness:
    """Mantel's statistic: how much more alike the series are where the graph joins them."""
    n = len(weights)
    (graph, graph_parts), (data, data_parts) = map(
        _centred, (-laplacian(weights, "normalized"), moments)
    )
    # The parts that follow a row's and a column's mean, and the rest, are shuffled independently.
    spread = np.sqrt((graph_parts * data_parts / [n - 1, n * (n - 3) / 2]).sum()) or np.inf
    rows = np.arange(n)[:, None]
    graph, data = (np.fft.rfft(m[rows, (rows + rows.T) % n], axis=0) for m in (graph, data))
    by_shift = np.fft.irfft((graph * data.conj()).sum(axis=1), n) / spread
    shift = int(by_shift[1:].argmax()) + 1
    return Smoothness(by_shift[0], by_shift[shift], min(shift, n - shift))


def _centred(matrix: Array) -> tuple[Array, Array]:
    """Less its edges' mean; and the sums of squares that regions' means do and do not give."""
    n, edges = len(matrix), as_weights(matrix)
    edges = as_weights(edges - edges.sum() / (n * (n - 1)))
    of_regions = 2 * (edges.sum(axis=1) ** 2).sum() / (n - 2)
    return edges, np.array([of_regions, max((edges**2).sum() - of_regions, 0)])
