"""Recognising the same data in another file."""

import hashlib

import numpy as np

from graphfmri.arrays import Array

_SKETCH_BITS = 131  # a prime, so that a bit's steps seldom all come from the same few regions
_FEWEST_STEPS = 500  # some four for each bit; with few, different series could share a sketch


def identity_of(values: Array) -> str:
    """Return a hash that is the same whether the numbers were saved in single or double precision.

    All values that are not finite count as the same, and so do 0 and −0.
    """
    without_negative_zeros = values + 0.0
    single = np.where(np.isfinite(values), without_negative_zeros, np.inf).astype(np.float32)
    return hashlib.sha256(single.tobytes()).hexdigest()


def sketch_of(series: Array) -> str:
    """Return a hash of (n_volumes, n_regions) that nearly always survives rounding and z-scoring.

    The steps from each volume to the next are dealt out in turn to a number of sums, and the sign
    of each sum is one bit. A series with too few steps gives an empty string.
    """
    with np.errstate(invalid="ignore"):  # between two infinite values
        steps = np.diff(series, axis=0)
    steps[~np.isfinite(steps)] = 0
    if np.count_nonzero(steps) < _FEWEST_STEPS:
        return ""
    mean_sizes = np.abs(steps).mean(axis=0)
    relative_steps = steps / np.where(mean_sizes > 0, mean_sizes, 1)
    # Unclipped, a spike that all scans begin with would make them alike.
    clipped = relative_steps.clip(-1, 1).ravel()
    in_whole_rounds = np.concatenate([clipped, np.zeros(-len(clipped) % _SKETCH_BITS)])
    sums = in_whole_rounds.reshape(-1, _SKETCH_BITS).sum(axis=0)
    bits = sums > 0
    return hashlib.sha256(bits.tobytes() + str(series.shape).encode()).hexdigest()
