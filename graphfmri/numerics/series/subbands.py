"""The undecimated wavelet transform in time, at any length."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np
import pywt
import scipy

from graphfmri.arrays import Array

_LARGEST_DENOMINATOR = 200  # of the ratio of two TRs, with which the filter's length grows


def split_subbands(
    series: Array,
    levels: int,
    wavelet: str = "sym4",
    boundary: str = "reflect",
    only: Sequence[int] | None = None,
) -> Array:
    """Return (n_bands, n_volumes, n_regions) the wavelet coefficients of (n_volumes, n_regions).

    Bands run from subband 1, the fastest, to subband `levels`, then the smooth remainder; `only`
    picks some by index. With `boundary="periodic"` they equal `pywt.swt(norm=True)`, which
    accepts only multiples of 2**levels.
    """
    n_volumes = len(series)
    extended = np.concatenate([series, series[::-1]]) if boundary == "reflect" else series
    responses = _frequency_responses(len(extended), levels, wavelet)
    if only is not None:
        responses = responses[list(only)]
    spectrum = scipy.fft.rfft(extended, axis=0)
    return scipy.fft.irfft(responses[:, :, None] * spectrum, n=len(extended), axis=1)[:, :n_volumes]


def subband_series(
    series: Array, subband: int, wavelet: str = "sym4", boundary: str = "reflect"
) -> Array:
    """Return (n_volumes, n_regions) the coefficients of one subband, counted from 1."""
    bands = split_subbands(
        series, levels=subband, wavelet=wavelet, boundary=boundary, only=[subband - 1]
    )
    return bands[0]


def band_in_hz(subband: int, tr: float) -> tuple[float, float]:
    """Return the subband's lowest and highest frequency: an octave, counted down from Nyquist."""
    return 1 / (2 ** (subband + 1) * tr), 1 / (2**subband * tr)


def filter_length(subband: int, wavelet: str) -> int:
    """Return the number of volumes that one coefficient draws on."""
    return int((pywt.Wavelet(wavelet).dec_len - 1) * (2**subband - 1) + 1)


def resample(series: Array, kept: Array, tr: float, new_tr: float) -> tuple[Array, Array]:
    """Return the series (n_new_volumes, n_regions) and `kept` (n_new_volumes,) at the new TR.

    The series is centred, and low-passed against aliasing, unless the TRs are as good as equal. A
    new volume is kept if the nearest old one was.
    """
    ratio = Fraction(tr / new_tr).limit_denominator(_LARGEST_DENOMINATOR)
    if ratio == 1:
        return series, kept

    # The polyphase filter's gain ripples, which would turn a large mean into shared signal.
    centred = series - series.mean(axis=0)
    resampled = scipy.signal.resample_poly(
        centred, up=ratio.numerator, down=ratio.denominator, axis=0, padtype="symmetric"
    )
    nearest = np.rint(np.arange(len(resampled)) / float(ratio)).astype(int)
    return resampled, kept[np.minimum(nearest, len(kept) - 1)]


@lru_cache(maxsize=64)
def _frequency_responses(n_volumes: int, levels: int, wavelet: str) -> Array:
    """Return (levels + 1, n_frequencies) the complex gain of each subband and of the remainder.

    Each level splits what the earlier ones left. Its filters are those of the first level with
    their taps 2**level volumes apart, so their gain at f is the first level's at 2**level · f.
    """
    filters = pywt.Wavelet(wavelet)
    taps = np.array([filters.dec_lo, filters.dec_hi]) / np.sqrt(2)
    delays = np.arange(filters.dec_len) - filters.dec_len / 2
    frequencies = scipy.fft.rfftfreq(n_volumes)
    smooth = np.ones(len(frequencies), dtype=complex)
    bands = []
    for level in range(levels):
        low, high = taps @ np.exp(-2j * np.pi * np.outer(delays, 2**level * frequencies))
        bands.append(smooth * high)
        smooth = smooth * low
    return np.array([*bands, smooth])


def format_band(subband: int, tr: float) -> str:
    """Return the subband's range as text, as in `0.125–0.25 Hz` for subband 1 at a TR of 2 s."""
    low, high = band_in_hz(subband, tr)
    return f"{format_hertz(low)}–{format_hertz(high)} Hz"


def format_hertz(frequency: float) -> str:
    """Return a frequency without its unit: three significant digits, or two below 0.1 Hz."""
    return f"{frequency:.3g}" if frequency >= 0.1 else f"{frequency:.2g}"
