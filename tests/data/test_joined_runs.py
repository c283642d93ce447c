"""`combine` puts a person's runs on one scale."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import zscore

from tests.data.builders import load, noise, write_study, write_tsv

RUNS = [noise(seed, 60) + noise(seed + 10, 60, 1) for seed in range(2)]


def joined(folder, executor, runs, call=None, **options):
    """Return the signals of one person's runs after `combine`."""
    path = write_study(folder, runs, subject=["p"] * len(runs), group=["a"] * len(runs))
    call = {"target": "unused", **(call or {})}
    study = load(executor, path=path, regions=6, combine="subject", call=call, **options)
    return study.stored[0].load()


def test_correlations_are_those_of_runs_that_were_each_z_scored(tmp_path, executor):
    gains = np.array([100, 300, 50, 1, 0.01, 7])
    series = joined(tmp_path, executor, [RUNS[0], RUNS[1] * gains + 1e4]).series
    expected = np.corrcoef(np.vstack([zscore(run) for run in RUNS]).T)
    assert_allclose(np.corrcoef(series.T), expected, atol=1e-9)


def test_runs_of_one_scale_keep_their_units_and_their_mean(tmp_path, executor):
    runs = [3 * zscore(run) + level for run, level in zip(RUNS, (10, 20), strict=True)]
    sample = joined(tmp_path, executor, runs)
    assert_allclose(sample.series.std(axis=0), 3)
    assert_allclose(sample.signal, 15)


def test_a_runs_gain_changes_no_correlation_of_its_blocks(tmp_path, executor):
    events = {"onset": [5, 35], "duration": 20, "trial_type": "a"}
    correlations = []
    for gain in (1, 100):
        write_tsv(tmp_path / str(gain) / "events.tsv", events)
        runs = [RUNS[0], gain * RUNS[1]]
        sample = joined(tmp_path / str(gain), executor, runs, tr=1, events={"lag": 0})
        correlations.append(np.corrcoef(sample.series.T))
    assert_allclose(*correlations, atol=1e-9)


def test_an_early_model_gets_its_runs_only_centred(tmp_path, executor):
    runs = [RUNS[0], 100 * RUNS[1]]
    joined(tmp_path, executor, runs)  # which must not be found in the cache
    series = joined(tmp_path, executor, runs, call={"for_early_model": True}).series
    assert_allclose(series, np.vstack([run - run.mean(axis=0) for run in runs]), atol=1e-9)
