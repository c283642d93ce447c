"""Numeric labels around a text matrix, where the data are whole numbers too."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from graphfmri.data.formats.regional_files import read_grid
from tests.data.builders import load, write_table

LABELS = [10, 11, 12, 13, 17, 49]
NAMES = list(map(str, LABELS))


def streamlines(seed, n_regions=6):
    counts = np.triu(np.random.default_rng(seed).integers(1, 900, (n_regions, n_regions)), 1)
    return counts + counts.T


def write_like(style, path, values):
    table = pd.DataFrame(values, LABELS if len(values) == len(LABELS) else None, LABELS)
    options = {
        "pandas": {},
        "zero corner": {"index_label": "0"},
        "header": {"index": False},
        "row labels": {"header": False},
        "R": {"index_label": False, "sep": " "},
    }
    table.to_csv(path, **options[style])
    return path


@pytest.mark.parametrize("style", ["pandas", "header", "row labels", "R"])
def test_one_connectome_shows_its_labels(tmp_path, style):
    grid = read_grid(write_like(style, tmp_path / "counts.txt", streamlines(0)))
    assert_array_equal(grid.values, streamlines(0))
    assert (grid.column_names or grid.row_names) == NAMES


@pytest.mark.parametrize("style", ["pandas", "zero corner", "header", "row labels", "R"])
def test_labels_are_no_region_of_a_study(tmp_path, executor, style):
    files = [write_like(style, tmp_path / f"{n}.txt", streamlines(n)) for n in range(4)]
    study = load(executor, path=write_table(tmp_path, files), target="group", kind="matrix")
    assert study.domain.names == NAMES
    for seed, sample in enumerate(study.stored):
        assert_array_equal(sample.load().matrix, streamlines(seed))


@pytest.mark.parametrize(("low", "high"), [(900, 1100), (0, 60)], ids=["apart", "alike"])
def test_a_numeric_header_is_no_volume(tmp_path, executor, low, high):
    series = np.random.default_rng(0).integers(low, high, (4, 40, 6))
    files = [write_like("header", tmp_path / f"{n}.csv", series[n]) for n in range(4)]
    study = load(executor, path=write_table(tmp_path, files), target="group", regions=6)
    assert study.domain.names == NAMES
    assert_array_equal([sample.load().series for sample in study.stored], series)


def test_whole_numbers_without_labels_are_all_data(tmp_path, executor):
    random = np.random.default_rng(0)
    for seed in range(40):
        counts = streamlines(seed, n_regions=5 + seed).astype(float)
        np.fill_diagonal(counts, np.nan if seed % 2 else 0)
        for values in (counts, random.integers(900, 1100, (30, 6 + seed))):
            np.savetxt(tmp_path / "plain.txt", values, fmt="%g")
            assert_array_equal(read_grid(tmp_path / "plain.txt").values, values)
    files = [tmp_path / f"{seed}.txt" for seed in range(4)]
    for seed, path in enumerate(files):
        np.savetxt(path, streamlines(seed), fmt="%d")
    study = load(executor, path=write_table(tmp_path, files), target="group", kind="matrix")
    assert_array_equal([s.load().matrix for s in study.stored], list(map(streamlines, range(4))))
