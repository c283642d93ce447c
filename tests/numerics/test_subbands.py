"""Wavelets in time against PyWavelets, and resampling."""

import numpy as np
import pytest
import pywt

from graphfmri.numerics.series.subbands import (
    band_in_hz,
    filter_length,
    resample,
    split_subbands,
    subband_series,
)


@pytest.mark.parametrize("wavelet", ["db4", "sym4", "coif2"])
@pytest.mark.parametrize("n_volumes", [16, 400])
def test_periodic_subbands_equal_pywavelets(wavelet, n_volumes):
    series = np.random.default_rng(0).normal(size=(n_volumes, 3))
    expected = pywt.swt(series, wavelet, 4, axis=0, norm=True, trim_approx=True)[::-1]
    np.testing.assert_allclose(split_subbands(series, 4, wavelet, "periodic"), expected, atol=1e-12)


def test_reflection_equals_pywavelets_on_the_mirrored_series():
    series = np.random.default_rng(0).normal(size=(200, 3))
    mirrored = np.vstack([series, series[::-1]])
    expected = pywt.swt(mirrored, "sym4", 3, axis=0, norm=True, trim_approx=True)[1][:200]
    np.testing.assert_allclose(subband_series(series, 3), expected, atol=1e-12)


@pytest.mark.parametrize("n_volumes", [45, 78, 168, 409])
def test_energy_is_preserved_at_any_length(n_volumes):
    series = np.random.default_rng(0).normal(size=(n_volumes, 2))
    bands = split_subbands(series, 4, boundary="periodic")
    np.testing.assert_allclose((bands**2).sum(axis=(0, 1)), (series**2).sum(axis=0))


def test_bands_and_filter_lengths_at_a_tr_of_1_1_seconds():
    bands = [np.round(band_in_hz(subband, 1.1), 2).tolist() for subband in (1, 2, 3, 4)]
    assert bands == [[0.23, 0.45], [0.11, 0.23], [0.06, 0.11], [0.03, 0.06]]
    assert [filter_length(subband, "sym4") for subband in (1, 2, 3, 4)] == [8, 22, 50, 106]


def test_resampling_keeps_slow_signal_drops_aliases_and_moves_censoring():
    time = np.arange(400) * 1.5
    slow = np.sin(2 * np.pi * 0.05 * time)
    fast = np.sin(2 * np.pi * 0.31 * time)  # above the new Nyquist frequency of 0.2 Hz
    kept = time != 30
    series, kept = resample(1e4 + np.column_stack([slow, fast]), kept, tr=1.5, new_tr=2.5)
    new_time = np.arange(len(series)) * 2.5
    expected = np.column_stack([np.sin(2 * np.pi * 0.05 * new_time), 0 * new_time])
    np.testing.assert_allclose(series[15:-15], expected[15:-15], atol=0.01)
    assert new_time[~kept].tolist() == [30]
