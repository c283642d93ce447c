"""Flat regions, censoring and denoising. Series are (n_volumes, n_regions)."""

import numpy as np

from graphfmri.arrays import Array

_BUTTERWORTH_ORDER = 5


def missing_regions(series: Array) -> Array:
    """Regions that lack a value at more than half of the volumes that have any."""
    finite = np.isfinite(series)
    return finite.sum(axis=0) < max(1, finite.any(axis=1).sum() / 2)


def flat_regions(series: Array) -> Array:
    """Regions that vary by no more than rounding, against their own level or the other regions."""
    spread = np.ptp(series, axis=0)
    flat = spread <= 1e-12 * np.abs(series).max(axis=0)
    return flat if flat.all() else flat | (spread <= 1e-8 * np.median(spread[~flat]))


def interpolate(series: Array, kept: Array) -> Array:
    """Replace censored volumes by a line between their neighbours; at the ends, by the nearest."""
    if kept.all():
        return series
    known = np.flatnonzero(kept)
    place = np.interp(np.flatnonzero(~kept), known, np.arange(len(known)))
    before, after = known[np.floor(place).astype(int)], known[np.ceil(place).astype(int)]
    weight = (place % 1)[:, None]
    filled = series.copy()
    filled[~kept] = (1 - weight) * series[before] + weight * series[after]
    return filled


def detrend(series: Array, kept: Array) -> Array:
    """Subtract the straight line that fits the kept volumes."""
    if kept.sum() < 3:
        return np.zeros_like(series)
    time = np.arange(len(series)) - np.flatnonzero(kept).mean()
    centred = series - series[kept].mean(axis=0)
    slope = time[kept] @ centred[kept] / (time[kept] @ time[kept])
    return centred - np.outer(time, slope)


def scrub(outliers: Array, shortest: int) -> Array:
    """The volumes to keep: no outliers, and no stretch between them shorter than `shortest`."""
    kept = ~outliers
    for start, stop in stretches(kept):
        kept[start:stop] = stop - start >= shortest
    return kept


def stretches(mask: Array) -> list[tuple[int, int]]:
    """(start, stop) of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def denoise(
    series: Array,
    kept: Array,
    confounds: Array | None = None,
    *,
    linear_trend: bool = False,
    high_pass: float | None = None,
    low_pass: float | None = None,
) -> Array:
    """Interpolate, detrend and filter series and confounds alike, then regress on kept volumes.

    Cut-offs are in cycles per volume. No value of a censored volume reaches the result, in which
    those volumes are interpolated. Filtering the confounds too keeps the regression from putting
    back what the filter removed (Lindquist et al. 2019).
    """
    n_regions = series.shape[1]
    if confounds is not None:
        varying = confounds[:, np.ptp(confounds[kept], axis=0) > 0]
        scores = (varying - varying[kept].mean(axis=0)) / varying[kept].std(axis=0)
        series = np.hstack([series, scores])
    series = interpolate(series, kept)
    if linear_trend:
        series = detrend(series, kept)
    if high_pass or low_pass:
        series = _butterworth(series, high_pass, low_pass)
    series, scores = series[:, :n_regions], series[:, n_regions:]
    if scores.size:
        scores = scores - scores[kept].mean(axis=0)
        left, strength, right = np.linalg.svd(scores[kept], full_matrices=False)
        real = strength > 1e-9  # a confound that detrending removed leaves only rounding
        series = series - (scores @ right[real].T / strength[real]) @ (
            left[:, real].T @ series[kept]
        )
    return interpolate(series, kept)


def _butterworth(series: Array, high_pass: float | None, low_pass: float | None) -> Array:
    from scipy.signal import butter, sosfiltfilt

    if high_pass and low_pass:
        sections = butter(_BUTTERWORTH_ORDER, (high_pass, low_pass), "band", fs=1, output="sos")
    else:
        side = "high" if high_pass else "low"
        sections = butter(_BUTTERWORTH_ORDER, high_pass or low_pass, side, fs=1, output="sos")
    order = _BUTTERWORTH_ORDER * (bool(high_pass) + bool(low_pass))
    return sosfiltfilt(sections, series, axis=0, padlen=min(3 * (order + 1), len(series) - 1))
