"""Values that correlations, Fisher's z and covariances cannot have."""

import numpy as np

from graphfmri.arrays import Array

_LARGEST_R = 1.001  # with room for rounding
_LARGEST_Z = 5  # an r of 0.9999, which no two different regions reach
_LARGEST_IMPLIED_R = 1.05  # variances and covariances may come from slightly different volumes


def impossible_kinds(values: Array) -> dict[str, str]:
    """Return the values of `dataset.kind` that a (n, n) matrix rules out, each with its reason.

    An edge of 2.5 can be Fisher's z but no correlation, and one of 15 can be neither. The diagonal
    counts only for covariances, since tools leave all sorts of things there.
    """
    if values.shape[0] != values.shape[1]:
        return {}
    finite = np.where(np.isfinite(values), values, 0).astype(float)
    edges = np.abs(finite)
    np.fill_diagonal(edges, 0)
    largest = edges.max(initial=0)
    reasons = {}
    if largest > _LARGEST_R:
        reasons["correlation"] = (
            f"values of up to {largest:.4g}, which are no correlations: those lie between -1 and "
            "1. Set `dataset.kind` to `fisher_z` for z-transformed ones, or else to `matrix`."
        )
    if largest > _LARGEST_Z:
        reasons["fisher_z"] = (
            f"values of up to {largest:.4g}, which are no Fisher's z: a z of 3 is already a "
            "correlation of 0.995. For z or t statistics, or betas, set `dataset.kind: matrix`."
        )
    if _is_no_covariance(edges, finite.diagonal()):
        reasons["covariance"] = (
            "a diagonal that is negative or too small for its edges, so it holds no variances. Set "
            "`dataset.kind` to `correlation`, which ignores the diagonal, or else to `matrix`."
        )
    return reasons


def _is_no_covariance(edges: Array, variances: Array) -> bool:
    """Return whether a variance is negative, or an edge exceeds the product of its regions' SDs.

    That holds for an edge of 2 between variances of 1, but not between variances of 4.
    """
    if (variances < 0).any():
        return True
    limits = np.outer(np.sqrt(variances), np.sqrt(variances))
    is_known = limits > 0  # a diagonal may have been blanked
    return bool((edges[is_known] > _LARGEST_IMPLIED_R * limits[is_known]).any())
