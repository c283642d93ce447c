"""Flat regions, censoring and denoising.

A series is (n_volumes, n_regions), and `kept` is (n_volumes,) and False at censored volumes.
"""

import numpy as np

from graphfmri.arrays import Array

_BUTTERWORTH_ORDER = 5  # as in nilearn
_FLAT_FOR_ITS_LEVEL = 1e-12  # a range that is only rounding of the region's own values
_FLAT_AMONG_OTHERS = 1e-8  # a range that is rounding of values since subtracted, such as a mean
_FEWEST_TO_DETREND = 3  # a line passes through two volumes exactly
_LEAST_SINGULAR_VALUE = 1e-9  # of z-scored confounds; one that detrending removed leaves less


def missing_regions(series: Array) -> Array:
    """Return (n_regions,) whether a region lacks values at over half the volumes that have any."""
    has_value = np.isfinite(series)
    n_volumes_with_values = has_value.any(axis=1).sum()
    return has_value.sum(axis=0) < max(1, n_volumes_with_values / 2)


def flat_regions(series: Array) -> Array:
    """Return (n_regions,) whether a region varies by no more than rounding.

    That is judged against its own level, and against the other regions. Where those have a range
    of 1, a range of 1e-9 is flat and one of 1e-7 is not.
    """
    ranges = np.ptp(series, axis=0)
    is_flat = ranges <= _FLAT_FOR_ITS_LEVEL * np.abs(series).max(axis=0)
    if is_flat.all():
        return is_flat
    usual_range = np.median(ranges[~is_flat])
    return is_flat | (ranges <= _FLAT_AMONG_OTHERS * usual_range)


def interpolate(series: Array, kept: Array) -> Array:
    """Return the series with censored volumes on a line between their kept neighbours.

    At the ends of the run they repeat the nearest kept volume.
    """
    if kept.all():
        return series
    kept_volumes = np.flatnonzero(kept)
    # Where each censored volume lies among the kept: 2.25 is a quarter of the way from 2 to 3.
    place = np.interp(np.flatnonzero(~kept), kept_volumes, np.arange(len(kept_volumes)))
    before = kept_volumes[np.floor(place).astype(int)]
    after = kept_volumes[np.ceil(place).astype(int)]
    weight_of_after = (place % 1)[:, None]
    filled = series.copy()
    filled[~kept] = (1 - weight_of_after) * series[before] + weight_of_after * series[after]
    return filled


def detrend(series: Array, kept: Array) -> Array:
    """Return the series less the straight line that fits each region's kept volumes."""
    if kept.sum() < _FEWEST_TO_DETREND:
        return np.zeros_like(series)
    time = np.arange(len(series)) - np.flatnonzero(kept).mean()
    centred = series - series[kept].mean(axis=0)
    slopes = time[kept] @ centred[kept] / (time[kept] @ time[kept])
    return centred - np.outer(time, slopes)


def scrub(outliers: Array, shortest: int) -> Array:
    """Return (n_volumes,) which to keep: no outlier, nor a stretch of fewer than `shortest`."""
    kept = ~outliers
    for start, stop in stretches(kept):
        if stop - start < shortest:
            kept[start:stop] = False
    return kept


def stretches(mask: Array) -> list[tuple[int, int]]:
    """Return (start, stop) of each stretch of true values in a mask (n_volumes,)."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))


def denoise(
    series: Array,
    kept: Array,
    confounds: Array | None = None,
    *,
    linear_trend: bool = False,
    high_pass: float | None = None,
    low_pass: float | None = None,
) -> Array:
    """Return (n_volumes, n_regions) the series, filtered and residualised on the confounds.

    `confounds` are (n_volumes, n_confounds), and cut-offs are in cycles per volume. No value of a
    censored volume reaches the result, in which those volumes are interpolated.

    The confounds are interpolated, detrended and filtered along with the series. That keeps the
    regression from putting back what the filter removed (Lindquist et al. 2019).
    """
    n_regions = series.shape[1]
    signals = series
    if confounds is not None:
        signals = np.hstack([series, _z_scored_confounds(confounds, kept)])
    signals = interpolate(signals, kept)
    if linear_trend:
        signals = detrend(signals, kept)
    if high_pass or low_pass:
        signals = _butterworth(signals, high_pass, low_pass)
    cleaned = signals[:, :n_regions]
    filtered_confounds = signals[:, n_regions:]
    if filtered_confounds.size:
        cleaned = _residualised(cleaned, filtered_confounds, kept)
    return interpolate(cleaned, kept)


def _z_scored_confounds(confounds: Array, kept: Array) -> Array:
    """Return the confounds that vary over the kept volumes, z-scored over those."""
    varying = confounds[:, np.ptp(confounds[kept], axis=0) > 0]
    return (varying - varying[kept].mean(axis=0)) / varying[kept].std(axis=0)


def _residualised(series: Array, confounds: Array, kept: Array) -> Array:
    """Return the series less its least-squares fit on the kept volumes' confounds. Its mean stays.

    With the centred confounds X, and U S Vᵀ those of the kept volumes, the fit is X V S⁻¹ Uᵀ y.
    The cut-off for S is absolute, since filtering may have left only rounding of every confound.
    """
    centred = confounds - confounds[kept].mean(axis=0)
    left, singular_values, right = np.linalg.svd(centred[kept], full_matrices=False)
    is_real = singular_values > _LEAST_SINGULAR_VALUE
    basis = centred @ right[is_real].T / singular_values[is_real]
    coefficients = left[:, is_real].T @ series[kept]
    return series - basis @ coefficients


def _butterworth(series: Array, high_pass: float | None, low_pass: float | None) -> Array:
    """Return the series filtered forwards and backwards, so that nothing shifts in time."""
    from scipy.signal import butter, sosfiltfilt

    if high_pass and low_pass:
        sections = butter(_BUTTERWORTH_ORDER, (high_pass, low_pass), "band", fs=1, output="sos")
        order = 2 * _BUTTERWORTH_ORDER
    else:
        side = "high" if high_pass else "low"
        sections = butter(_BUTTERWORTH_ORDER, high_pass or low_pass, side, fs=1, output="sos")
        order = _BUTTERWORTH_ORDER
    padding = min(3 * (order + 1), len(series) - 1)  # SciPy's default, if the run is that long
    return sosfiltfilt(sections, series, axis=0, padlen=padding)
