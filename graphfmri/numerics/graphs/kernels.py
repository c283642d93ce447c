"""Filter banks on a graph's spectrum.

Each kernel takes the Laplacian's eigenvalues, the number of filters and the points at which to
evaluate, and returns (n_filters, n_points), the low-pass filter first.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.numerics.groups import group_means

FEWEST_FILTERS = {"spline": 4, "meyer": 2, "itersine": 2, "mexican_hat": 4, "warped": 3}
"""With fewer, a kernel's bank leaves part of the spectrum uncovered."""
_OVERLAP = 3  # the windows over each point: the fewest whose squares sum to a constant
_TIED_WITHIN = 1e-9  # of the largest eigenvalue; closer ones differ only by rounding
_LEAST_RESPONSE = 0.01  # of the bank's peak, for a filter to count as passing an eigenvalue


def _warped(eigenvalues: Array, n_filters: int, points: Array) -> Array:
    """Return spectrum-adapted translates of a Hann window (Shuman et al. 2015): a tight frame.

    The windows are evenly spaced over the eigenvalues' ranks, not their values, so that none is
    left empty where the spectrum is sparse.
    """
    # Positions are counted in the shifts from one window to the next, and a window spans _OVERLAP.
    starts = np.arange(1, n_filters + 1)[:, None] - _OVERLAP
    positions = (n_filters + 1 - _OVERLAP) * _spectral_rank(eigenvalues, points)
    phase = (positions - starts) / _OVERLAP  # from 0 to 1 across each window
    height = np.sqrt(8 / (3 * _OVERLAP))  # sin⁴ has the mean 3/8, so the squares sum to 1
    return np.where((phase > 0) & (phase < 1), height * np.sin(np.pi * phase) ** 2, 0)


def _spectral_rank(eigenvalues: Array, points: Array) -> Array:
    """Return (n_points,) the eigenvalues' smoothed distribution function, from 0 to 1.

    Ties share their mean rank, or else the filters would depend on the order of the nodes.
    """
    from scipy.interpolate import PchipInterpolator

    ascending = np.sort(eigenvalues)
    rises = np.diff(ascending) > _TIED_WITHIN * ascending[-1]
    if not rises.any():
        raise InputError("The graph has a single eigenvalue, so it has no scales to separate.")
    tie_groups = np.concatenate([[0], np.cumsum(rises)])
    knots = group_means(ascending, tie_groups)
    ranks = group_means(np.arange(len(ascending)), tie_groups)
    monotone_warp = PchipInterpolator(knots, (ranks - ranks[0]) / (ranks[-1] - ranks[0]))
    within_spectrum = np.clip(points, knots[0], knots[-1])
    return np.clip(monotone_warp(within_spectrum), 0, 1)


def _from_pygsp(class_name: str, eigenvalues: Array, n_filters: int, points: Array) -> Array:
    from pygsp import filters

    # PyGSP's Graph mishandles signed weights, and its banks need nothing of it but `lmax`.
    graph = SimpleNamespace(lmax=float(eigenvalues.max()))
    bank = getattr(filters, class_name)(graph, Nf=n_filters)
    return np.asarray(bank.evaluate(points))


KERNELS: dict[str, Callable[[Array, int, Array], Array]] = {
    "spline": partial(_from_pygsp, "Abspline"),
    "meyer": partial(_from_pygsp, "Meyer"),
    "itersine": partial(_from_pygsp, "Itersine"),
    "mexican_hat": partial(_from_pygsp, "MexicanHat"),
    "warped": _warped,
}


def filter_bank(
    kernel: str, eigenvalues: Array, n_filters: int, points: Array | None = None
) -> Array:
    """Return (n_filters, n_points) the filters' responses, by default at the eigenvalues."""
    if kernel not in KERNELS:
        raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {kernel!r}")
    if n_filters < FEWEST_FILTERS[kernel]:
        raise ValueError(
            f"the {kernel} kernel needs at least {FEWEST_FILTERS[kernel]} filters, not {n_filters}"
        )
    if points is None:
        points = eigenvalues
    return KERNELS[kernel](eigenvalues, n_filters, points)


def frame_bounds(responses: Array) -> tuple[float, float]:
    """Return the least and greatest gain in energy of (n_filters, n_eigenvalues) responses.

    The two are equal for a tight frame.
    """
    gain = (responses**2).sum(axis=0)
    return float(gain.min()), float(gain.max())


def eigenvalues_per_filter(responses: Array) -> Array:
    """Return (n_filters,) how many eigenvalues each passes with over 1% of the bank's peak."""
    magnitudes = np.abs(responses)
    return (magnitudes > _LEAST_RESPONSE * magnitudes.max()).sum(axis=1)
