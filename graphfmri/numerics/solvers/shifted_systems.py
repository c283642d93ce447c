"""Solving (M + α I) x = b for several α, without the eigenvectors of M.

At order 369, a Cholesky factorisation takes 0.6 ms and serves one α. Reducing M to a tridiagonal
matrix takes 4 ms and serves them all. Going on from there to the eigenvectors takes 17 ms in all.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from graphfmri.arrays import Array
from graphfmri.numerics.solvers.tridiagonal import Tridiagonal

_MOST_FACTORISATIONS = 5  # for more different shifts, the tridiagonal matrix is quicker
_WORST_CONDITION = 1e10  # beyond it, fewer than 6 digits of a solution may be right
_ROUNDING = 1e-9  # of a solution's largest product; a small shift magnifies rounding errors


def shifted_products(left: Array, matrix: Array, right: Array, shifts: Array) -> Array:
    """Return (n_values, n_left, k) the products `left` (M + α I)⁻¹ `right`.

    `left` is (n_left, order), and `right` (order, k). `shifts`, (n_values, k), are the values of α
    for each of the k vectors. The `matrix` must be positive semidefinite, and every shift well
    above its rounding errors. A product that is 0 but for rounding is exactly 0.
    """
    order = len(matrix)
    if len(np.unique(shifts)) <= _MOST_FACTORISATIONS or order == 1:
        solutions = _solve_each(partial(_by_cholesky, matrix), right, shifts)
    else:
        # If M = Q T Qᵀ, then (M + α I)⁻¹ = Q (T + α I)⁻¹ Qᵀ. The first Q can go to either side.
        reduced = Tridiagonal.of(matrix)
        rotated = reduced.times_q(right, transposed=True)
        solutions = _solve_each(partial(_by_tridiagonal, reduced), rotated, shifts)
        if len(left) < shifts.size:
            left = reduced.times_q(left.T, transposed=True).T
        else:
            solutions = reduced.times_q(solutions)
    products = left @ solutions
    sizes = np.abs(products)
    products[sizes < _ROUNDING * sizes.max(axis=0, initial=0)] = 0
    return products.reshape(len(left), *shifts.shape).swapaxes(0, 1)


def solve_if_well_conditioned(matrix: Array, right: Array) -> Array | None:
    """Return (order, k) the solution of M x = `right`, or None if M is singular or nearly so.

    The `matrix` must be positive semidefinite.
    """
    factor, failure = lapack.dpotrf(matrix.T, lower=1, clean=0)
    if failure:
        return None
    reciprocal_condition, _ = lapack.dpocon(factor, lapack.dlange("1", matrix.T), uplo="L")
    if reciprocal_condition * _WORST_CONDITION < 1:
        return None
    return np.asarray(lapack.dpotrs(factor, right, lower=1)[0])


def _solve_each(solve: Callable[[Array, float], Array], right: Array, shifts: Array) -> Array:
    """Return (order, n_values · k) the solutions, from one call of `solve` for each shift."""
    order, n_vectors = right.shape
    solutions = np.empty((order, shifts.size), order="F")
    for shift in np.unique(shifts):
        places = np.flatnonzero(shifts == shift)
        solutions[:, places] = solve(right[:, places % n_vectors], shift)
    return solutions


def _by_tridiagonal(reduced: Tridiagonal, right: Array, shift: float) -> Array:
    *_, solved, failure = lapack.dptsv(reduced.diagonal + shift, reduced.off_diagonal, right)
    _require_success(failure)
    return np.asarray(solved)


def _by_cholesky(matrix: Array, right: Array, shift: float) -> Array:
    shifted = matrix.copy()
    shifted[np.diag_indices(len(matrix))] += shift
    # The transpose is the same matrix in LAPACK's order, so it is not copied again.
    _, solved, failure = lapack.dposv(shifted.T, right, lower=1, overwrite_a=1)
    _require_success(failure)
    return np.asarray(solved)


def _require_success(failure: int) -> None:
    if failure:
        raise np.linalg.LinAlgError("The shifted matrix is not positive definite.")
