"""Recognising the same data in another file."""

import hashlib

import numpy as np

from graphfmri.arrays import Array

_BUCKETS, _FEWEST_VALUES = 131, 500  # a prime, so that a bucket seldom holds whole regions


def identity_of(values: Array) -> str:
    """A hash that is the same whether the numbers were saved in single or double precision."""
    single = np.where(np.isfinite(values), values + 0.0, np.inf).astype(np.float32)
    return hashlib.sha256(single.tobytes()).hexdigest()


def sketch_of(series: Array) -> str:
    """A hash that nearly always survives rounding, scaling and demeaning; empty for tiny series.

    It has one bit for the sign of each of some sums of steps between volumes. Steps are clipped,
    or else a spike that all scans begin with would make them alike.
    """
    steps = np.diff(np.where(np.isfinite(series), series, np.nan), axis=0)
    steps[np.isnan(steps)] = 0
    if np.count_nonzero(steps) < _FEWEST_VALUES:
        return ""
    sizes = np.abs(steps).mean(axis=0)
    steps = (steps / np.where(sizes > 0, sizes, 1)).clip(-1, 1).ravel()
    sums = np.bincount(np.arange(len(steps)) % _BUCKETS, steps)
    return hashlib.sha256((sums > 0).tobytes() + str(series.shape).encode()).hexdigest()
