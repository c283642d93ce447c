"""Series on a graph's modes, the eigenvectors of its Laplacian.

A mode with a small eigenvalue is smooth: it differs little between regions that the graph joins.
Modes are (n_regions, n_modes), the smoothest first.

Everything here depends on a series only through its `correlations`, the (n_regions, n_regions)
mean products of the regions' z-scores. So the series itself is never projected, and the
`correlations` of several samples can be averaged.
"""

import numpy as np
import scipy

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.graphs.laplacian import as_weights, graph_spectrum

_ROUNDING = 1e-10  # an energy that counts as none, beside a z-score's variance of 1


def correlations_of(series: Array) -> Array:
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
    _, piece_of_region = scipy.sparse.csgraph.connected_components(as_weights(weights) != 0)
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


def energies(correlations: Array, modes: Array) -> Array:
    """Return (n_modes,) the mean square of the z-scored series on each mode u, which is uᵀ C u."""
    return np.einsum("ij,ij->j", modes, correlations @ modes)


def log_energies(correlations: Array, modes: Array) -> Array:
    """Return (n_regions,) the log of each mode's energy, or NaN if it is absent or holds none."""
    n_regions, n_modes = modes.shape
    energy = np.zeros(n_regions)
    energy[:n_modes] = energies(correlations, modes)
    return np.log(np.where(energy > _ROUNDING, energy, np.nan))


def halving_cutoff(energy: Array) -> int:
    """Return the fewest first modes that hold half of the (n_modes,) energy, but never all."""
    holds_half = np.cumsum(energy) >= energy.sum() / 2
    return int(min(holds_half.argmax() + 1, len(energy) - 1))


def decoupling_index(correlations: Array, smooth: Array) -> Array:
    """Return (n_regions,) the structural decoupling index (Preti and Van De Ville 2019).

    That is log2 of the norm of what the `smooth` modes leave of a region's series, over the norm of
    what they hold. It is NaN where either is nothing.
    """
    # With C the `correlations` and P = U Uᵀ the projection on the smooth modes U, the squared
    # norms are diag(P C P) and diag((I − P) C (I − P)) = diag(C) − 2 diag(C P) + diag(P C P).
    variances = correlations.diagonal()
    on_modes = correlations @ smooth
    coupled = np.einsum("ij,ij->i", smooth @ (smooth.T @ on_modes), smooth)
    decoupled = variances - 2 * np.einsum("ij,ij->i", on_modes, smooth) + coupled
    is_defined = (coupled > _ROUNDING) & (decoupled > _ROUNDING) & (variances > 0)
    return np.log2(np.where(is_defined, decoupled, np.nan) / coupled) / 2
