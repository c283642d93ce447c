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

NEGLIGIBLE = 1e-12
FEWEST_FILTERS = {"spline": 4, "meyer": 2, "itersine": 2, "mexican_hat": 4, "warped": 3}
"""With fewer, a kernel's bank leaves part of the spectrum uncovered."""
_OVERLAP = 3


def warped(eigenvalues: Array, n_filters: int, points: Array) -> Array:
    """Spectrum-adapted translates of a Hann window (Shuman et al. 2015): a tight frame."""
    shifts = np.arange(1, n_filters + 1)[:, None] - _OVERLAP
    t = ((n_filters + 1 - _OVERLAP) * _spectral_rank(eigenvalues, points) - shifts) / _OVERLAP
    return np.where((t > 0) & (t < 1), np.sqrt(8 / (3 * _OVERLAP)) * np.sin(np.pi * t) ** 2, 0)


def _spectral_rank(eigenvalues: Array, points: Array) -> Array:
    """The eigenvalues' distribution function. Ties share their mean rank, or else the filters
    would depend on the order of the nodes."""
    from scipy.interpolate import PchipInterpolator

    ordered = np.sort(eigenvalues)
    tie = np.concatenate([[0], np.cumsum(np.diff(ordered) > 1e-9 * ordered[-1])])
    if tie[-1] == 0:
        raise InputError("The graph has a single eigenvalue, so it has no scales to separate.")
    knots = group_means(ordered, tie)
    ranks = group_means(np.arange(len(ordered)), tie)
    warp = PchipInterpolator(knots, (ranks - ranks[0]) / (ranks[-1] - ranks[0]))
    return np.clip(warp(np.clip(points, knots[0], knots[-1])), 0, 1)


def _from_pygsp(bank: str, eigenvalues: Array, n_filters: int, points: Array) -> Array:
    from pygsp import filters

    # PyGSP's Graph mishandles signed weights, and its banks need nothing of it but `lmax`.
    graph = SimpleNamespace(lmax=float(eigenvalues.max()))
    return np.asarray(getattr(filters, bank)(graph, Nf=n_filters).evaluate(points))


KERNELS: dict[str, Callable[[Array, int, Array], Array]] = {
    "spline": partial(_from_pygsp, "Abspline"),
    "meyer": partial(_from_pygsp, "Meyer"),
    "itersine": partial(_from_pygsp, "Itersine"),
    "mexican_hat": partial(_from_pygsp, "MexicanHat"),
    "warped": warped,
}


def filter_bank(
    kernel: str, eigenvalues: Array, n_filters: int, points: Array | None = None
) -> Array:
    """Responses (n_filters, n_points), by default at the eigenvalues themselves."""
    if kernel not in KERNELS:
        raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {kernel!r}")
    if n_filters < FEWEST_FILTERS[kernel]:
        raise ValueError(
            f"the {kernel} kernel needs at least {FEWEST_FILTERS[kernel]} filters, not {n_filters}"
        )
    return KERNELS[kernel](eigenvalues, n_filters, eigenvalues if points is None else points)


def frame_bounds(responses: Array) -> tuple[float, float]:
    """The least and greatest gain in energy. They are equal for a tight frame."""
    gain = (responses**2).sum(axis=0)
    return float(gain.min()), float(gain.max())


def eigenvalues_per_filter(responses: Array) -> Array:
    """How many eigenvalues each filter passes with at least 1% of the bank's peak."""
    return (np.abs(responses) > 0.01 * np.abs(responses).max()).sum(axis=1)
