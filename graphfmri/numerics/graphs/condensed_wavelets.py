"""What can be known of wavelet coefficients from their signals' spectra, without making them.

A signal x has the spectrum s = x U, with a number for each of the graph's N modes. Its M · N
coefficients are s W, where W is N x MN, and its column for filter m at region i is g_m ∘ U[i].
Most kernels give a filter only a few modes to pass, and the others are skipped. The work then falls
as filters are added.

`vectors` and `responses` are as in `wavelets.py`.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.numerics.graphs.wavelets import is_empty_wavelet, wavelet_norms

_FAINT_BELOW = 1e-6  # of the terms that sum to a variance; above it, about 10 digits are left


def coefficient_scales(spectra: Array, vectors: Array, responses: Array) -> tuple[Array, Array]:
    """Return what z-scores each coefficient, and whether it is faint; both (n_filters, n_regions).

    `spectra`, (n_rows, n_regions), must be centred. A constant coefficient gets a factor of 0.

    A coefficient's variance is wᵀ C w, for its column w of W and the spectra's covariance C. It is
    *faint* if the terms of that sum nearly cancel, as they do amid regions without signal. Squares
    have then lost its digits, so it is computed itself.
    """
    covariance = spectra.T @ spectra / len(spectra)
    mode_variances = covariance.diagonal()
    variances = np.zeros(responses.shape)
    for index, modes, wavelets in _passing_filters(vectors, responses):
        variances[index] = np.einsum("ik,ik->i", wavelets @ covariance[modes, modes], wavelets)

    sizes_of_terms = (responses**2 * mode_variances) @ (vectors**2).T
    is_faint = variances < _FAINT_BELOW * sizes_of_terms
    faint_coefficients = spectra @ wavelet_columns(vectors, responses, is_faint)
    variances[is_faint] = (faint_coefficients**2).mean(axis=0)

    # Rounding leaves in every mode a little of the others, which must not be scaled up.
    norms = wavelet_norms(vectors, responses)
    varies = exceeds_rounding(variances, norms**2 * mode_variances.mean())
    varies &= ~is_empty_wavelet(norms)
    factors = np.zeros(responses.shape)
    factors[varies] = 1 / np.sqrt(variances[varies])
    return factors, is_faint & varies


def condensing_axes(vectors: Array, responses: Array, factors: Array, is_faint: Array) -> Array:
    """Return (n_regions, n_axes) a matrix A with A Aᵀ = W D² Wᵀ, where D holds the `factors`.

    So s A has the same inner products as the coefficients s W D. `factors` and `is_faint` are
    (n_filters, n_regions). There are at most n_regions axes, and one more for each faint
    coefficient: its factor is so large that its square would drown the others.
    """
    summed_factors = np.where(is_faint, 0, factors)
    squares = np.zeros(vectors.shape)
    for index, modes, wavelets in _passing_filters(vectors, responses):
        wavelets *= summed_factors[index, :, None]
        squares[modes, modes] += wavelets.T @ wavelets
    of_faint = wavelet_columns(vectors, responses, is_faint) * factors[is_faint]
    return np.hstack([_square_root(squares), of_faint])


def wavelet_columns(vectors: Array, responses: Array, wanted: Array) -> Array:
    """Return (n_regions, n_wanted) the columns of W that the mask `wanted` marks.

    It is (n_filters, n_regions).
    """
    filters, regions = np.nonzero(wanted)
    return (responses[filters] * vectors[regions]).T


def _passing_filters(vectors: Array, responses: Array) -> Iterator[tuple[int, slice, Array]]:
    """Yield each filter's index, the modes that it passes, and its wavelets' spectra on those.

    The spectra are a new array of (n_regions, n_passed). A filter that passes nothing is left out.
    """
    for index, response in enumerate(responses):
        passed = np.flatnonzero(response)
        if len(passed):
            modes = slice(passed[0], passed[-1] + 1)
            yield index, modes, vectors[:, modes] * response[modes]


def _square_root(matrix: Array) -> Array:
    """Return (order, rank) L with L Lᵀ = `matrix`, which is positive semidefinite."""
    # On a unit diagonal, so that a mode with a small gain is not taken for rounding.
    sizes = np.sqrt(matrix.diagonal())
    divisors = np.where(sizes > 0, sizes, 1)
    unit = matrix / np.outer(divisors, divisors)
    # Cholesky's method with pivoting, which stops at the rank. LAPACK counts the pivots from 1.
    triangle, pivots, rank, _ = lapack.dpstrf(unit, lower=1)
    root = np.empty((len(matrix), rank))
    root[pivots - 1] = np.tril(triangle[:, :rank])
    return root * sizes[:, None]
