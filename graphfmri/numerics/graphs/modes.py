"""Series on a graph's modes, the eigenvectors of its Laplacian.

A mode with a small eigenvalue is smooth: it differs little between regions that the graph joins.
Modes are (n_regions, n_modes), the smoothest first.

Everything here depends on a series only through its `moments`, the (n_regions, n_regions) mean
products of the regions' z-scores. So the series itself is never projected, and the `moments` of
several samples can be averaged.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.laplacian import as_weights, graph_spectrum, laplacian

_ROUNDING = 1e-10  # an energy that counts as none, beside a z-score's variance of 1


def moments_of(series: Array) -> Array:
    """Return (n_regions, n_regions) Pearson's r, which is 0 for a flat region even with itself."""
    deviations = series - series.mean(axis=0)
    norms = np.linalg.norm(deviations, axis=0)
    deviations /= np.where(norms > 0, norms, np.inf)
    return deviations.T @ deviations


def connected_modes(weights: Array, form: str) -> Array:
    """Return (n_regions, n_modes) the modes of that `form` of Laplacian, the smoothest first.

    Each connected piece of the graph has modes of its own, the largest piece first where they tie.
    An isolated region has none: its own would count as the smoothest of all.
    """
    _, piece_of_region = connected_components(as_weights(weights) != 0)
    piece_sizes = np.bincount(piece_of_region)
    eigenvalues = []
    modes = []
    for piece in np.argsort(-piece_sizes, kind="stable"):
        if piece_sizes[piece] == 1:
            continue
        is_in_piece = piece_of_region == piece
        piece_eigenvalues, vectors = graph_spectrum(weights[np.ix_(is_in_piece, is_in_piece)], form)
        piece_modes = np.zeros((len(weights), len(piece_eigenvalues)))
        piece_modes[is_in_piece] = vectors
        eigenvalues.append(piece_eigenvalues)
        modes.append(piece_modes)
    if not modes:
        raise InputError("The graph has no edges.")
    smoothest_first = np.argsort(np.concatenate(eigenvalues), kind="stable")
    return np.hstack(modes)[:, smoothest_first]


def with_empty_modes(modes: Array) -> Array:
    """Return (n_regions, n_regions) the modes, and then one of zeros for each isolated region."""
    n_regions, n_modes = modes.shape
    return np.pad(modes, [(0, 0), (0, n_regions - n_modes)])


def energies(moments: Array, modes: Array) -> Array:
    """Return (n_modes,) the mean square of the z-scored series on each mode u, which is uᵀ C u."""
    return np.einsum("ij,ij->j", modes, moments @ modes)


def log_energies(moments: Array, modes: Array) -> Array:
    """Return (n_regions,) the log of each mode's energy, or NaN if it is absent or holds none."""
    n_regions, n_modes = modes.shape
    energy = np.zeros(n_regions)
    energy[:n_modes] = energies(moments, modes)
    return np.log(np.where(energy > _ROUNDING, energy, np.nan))


def halving_cutoff(energy: Array) -> int:
    """Return the fewest first modes that hold half of the (n_modes,) energy, but never all."""
    holds_half = np.cumsum(energy) >= energy.sum() / 2
    return int(min(holds_half.argmax() + 1, len(energy) - 1))


def decoupling_index(moments: Array, smooth: Array) -> Array:
    """Return (n_regions,) the structural decoupling index (Preti and Van De Ville 2019).

    That is log2 of the norm of what the `smooth` modes leave of a region's series, over the norm of
    what they hold. It is NaN where either is nothing.
    """
    # With C the `moments` and P = U Uᵀ the projection on the smooth modes U, the squared norms are
    # diag(P C P) and diag((I − P) C (I − P)) = diag(C) − 2 diag(C P) + diag(P C P).
    variances = moments.diagonal()
    on_modes = moments @ smooth
    coupled = np.einsum("ij,ij->i", smooth @ (smooth.T @ on_modes), smooth)
    decoupled = variances - 2 * np.einsum("ij,ij->i", on_modes, smooth) + coupled
    is_defined = (coupled > _ROUNDING) & (decoupled > _ROUNDING) & (variances > 0)
    return np.log2(np.where(is_defined, decoupled, np.nan) / coupled) / 2


class Smoothness(NamedTuple):
    """Mantel's statistic, in SDs above its mean over all shuffles of the graph's regions."""

    as_given: float
    """With the regions in the order that they have."""
    shifted: float
    """The best of the orders that are only rotated, as when one hemisphere comes first."""
    shift: int
    """The number of places by which that order is rotated, in the shorter direction."""


def smoothness(weights: Array, moments: Array) -> Smoothness:
    """Return how much more alike the series are where the graph joins their regions.

    Mantel's statistic is Σ A_ij C_ij, for the normalised weights A and the `moments` C. Its mean
    and variance over all shuffles are known exactly, so none is drawn.
    """
    n_regions = len(weights)
    graph = _centred_edges(-laplacian(weights, "normalized"))
    data = _centred_edges(moments)
    # The part that follows from the regions' means, and the rest, add their variances.
    degrees_of_freedom = [n_regions - 1, n_regions * (n_regions - 3) / 2]
    variance = (_sums_of_squares(graph) * _sums_of_squares(data) / degrees_of_freedom).sum()
    sd = np.sqrt(variance) or np.inf  # where all shuffles are alike, every order scores 0
    by_shift = _statistic_by_shift(graph, data) / sd
    best_shift = int(by_shift[1:].argmax()) + 1
    return Smoothness(
        as_given=by_shift[0],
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
