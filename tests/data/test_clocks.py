"""A column that only rises is no region."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat, savemat

from graphfmri.data.formats.regional_files import read_grid
from tests.data.builders import load, noise, write_table, write_tsv

NAMES = list("ABCDEF")
SERIES = noise(0, 60)
JITTER = np.random.default_rng(1).normal(0, 0.01, 60)
CLOCKS = {
    "jittered": 2 * np.arange(60) + JITTER,
    "since 1970": 1.7e9 + 0.8 * np.arange(60) + JITTER,
    "rounded": np.round(0.72 * np.arange(60)),
    "uneven": np.random.default_rng(2).exponential(2, 60).cumsum(),
}


@pytest.mark.parametrize("position", [0, 6])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_clock_of_any_name_is_set_aside_and_named(tmp_path, executor, clock, position):
    frame = pd.DataFrame(SERIES, columns=NAMES)
    frame.insert(position, "acq_clock", CLOCKS[clock])
    files = [write_tsv(tmp_path / "run.tsv", frame)]
    study = load(executor, path=write_table(tmp_path, files), call={"target": "unused"})
    assert study.domain.names == NAMES
    assert_allclose(study.stored[0].load().series, SERIES)
    assert "'acq_clock'" in " ".join(study.notes)


@pytest.mark.parametrize("in_rows", [False, True])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("run.txt", np.savetxt),
        ("run.npy", np.save),
        ("run.mat", lambda path, values: savemat(path, {"ts": values})),
    ],
)
def test_a_clock_without_a_name_on_either_axis(tmp_path, name, save, in_rows):
    values = np.insert(SERIES, 0, CLOCKS["jittered"], axis=1)
    save(tmp_path / name, values.T if in_rows else values)
    assert_array_equal(read_grid(tmp_path / name).values, SERIES)


def test_volumes_that_such_a_clock_skips_are_missing(tmp_path):
    frame = pd.DataFrame(SERIES, columns=NAMES).assign(stamp=CLOCKS["jittered"])
    expected = SERIES.copy()
    expected[[7, 30, 31]] = np.nan
    assert_allclose(
        read_grid(write_tsv(tmp_path / "a.tsv", frame.drop([7, 30, 31]))).values, expected
    )


@pytest.mark.parametrize(
    "values",
    [
        noise(3, 200, 30) + 2.5 * np.arange(30),
        np.sin(0.05 * np.arange(25)[:, None] + np.arange(30)),
        np.abs(np.subtract.outer(CLOCKS["uneven"], CLOCKS["uneven"])),
        np.sort(noise(4, 40, 1), axis=0),
    ],
    ids=["ascending baselines", "a short slow stretch", "distances", "a sorted map"],
)
def test_signals_that_rise_are_kept(tmp_path, values):
    np.save(tmp_path / "values.npy", values)
    assert_array_equal(read_grid(tmp_path / "values.npy").values.ravel(), values.ravel())


def test_a_real_series_keeps_its_regions(tmp_path, real_data):
    series = loadmat(real_data / "song/sub-001/rest1.mat")["ts"]
    times = np.arange(len(series)) + np.random.default_rng(0).normal(0, 0.02, len(series))
    np.save(tmp_path / "run.npy", np.column_stack([series, times]))
    assert_array_equal(read_grid(tmp_path / "run.npy").values, series)
