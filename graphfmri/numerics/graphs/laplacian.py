"""Laplacians of signed graphs, and their spectra."""

import numpy as np
import scipy

from graphfmri.arrays import Array
from graphfmri.errors import InputError

_ZERO_BELOW = 1e-10  # of the largest eigenvalue; a true 0 comes out as rounding of either sign


def as_weights(matrix: Array) -> Array:
    """Return (n_regions, n_regions) an exactly symmetric copy with a zero diagonal."""
    weights = (matrix + matrix.T) / 2
    np.fill_diagonal(weights, 0)
    return weights


def has_edges(matrix: Array) -> Array:
    """Return (n_regions,) whether each node has an edge to another."""
    return np.asarray(as_weights(matrix).any(axis=1))


def laplacian(matrix: Array, form: str = "combinatorial") -> Array:
    """Return (n_regions, n_regions) L = D − W, or D^(−1/2) L D^(−1/2) in the `normalized` form.

    The degrees D sum absolute weights, so L has no negative eigenvalue even if W is signed. An
    isolated node's row is 0 in both forms.
    """
    if form not in ("combinatorial", "normalized"):
        raise ValueError(f"laplacian must be 'combinatorial' or 'normalized', not {form!r}")
    weights = as_weights(matrix)
    degrees = np.abs(weights).sum(axis=1)
    combinatorial = np.diag(degrees) - weights
    if form == "combinatorial":
        return combinatorial
    scale = np.where(degrees > 0, degrees, np.inf) ** -0.5
    return combinatorial * np.outer(scale, scale)


def graph_spectrum(matrix: Array, form: str = "combinatorial") -> tuple[Array, Array]:
    """Return the Laplacian's ascending eigenvalues and its eigenvectors. Refuse an empty graph.

    They are (n_regions,) and (n_regions, n_regions), with `vectors[:, k]` for eigenvalue k.
    """
    operator = laplacian(matrix, form)
    if not operator.any():
        raise InputError("The graph has no edges.")
    eigenvalues, vectors = np.linalg.eigh(operator)
    eigenvalues[eigenvalues < _ZERO_BELOW * eigenvalues[-1]] = 0
    return eigenvalues, with_fixed_signs(vectors)


def with_fixed_signs(vectors: Array) -> Array:
    """Return (n_entries, n_vectors) the vectors, each signed so that its largest entry is positive.

    An eigenvector's sign is arbitrary, and would otherwise depend on the machine's LAPACK.
    """
    place_of_largest = np.abs(vectors).argmax(axis=0)
    largest = np.take_along_axis(vectors, place_of_largest[None], axis=0)
    return vectors * np.where(largest < 0, -1, 1)


def count_pieces(weights: Array) -> tuple[int, int]:
    """Return the number of connected components, and how many of them are isolated nodes."""
    n_pieces, _ = scipy.sparse.csgraph.connected_components(as_weights(weights) != 0)
    return n_pieces, int(np.count_nonzero(~has_edges(weights)))
