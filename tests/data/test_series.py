"""Cleaning, cutting and cropping."""

import numpy as np
import pytest
from nilearn.signal import clean
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import detrend
from scipy.stats import zscore

from graphfmri.data.study.scans import scan_reader
from graphfmri.errors import InputError
from graphfmri.numerics.series.cleaning import denoise
from tests.data.builders import fmriprep_confounds, load, noise, write_study, write_tsv

UNUSED = {"target": "unused"}
BAND = {"high_pass": 0.01, "low_pass": 0.1}


def one_run(tmp_path, executor, series, confounds=None, **options):
    """Return the study of a single run of 6 regions, at a TR of 2 s unless that is given."""
    columns = {} if confounds is None else {"confounds": [write_tsv(tmp_path / "c.tsv", confounds)]}
    path = write_study(tmp_path, [series], **columns)
    return load(executor, path=path, regions=6, call=UNUSED, **{"tr": 2} | options)


def test_flat_and_missing_regions_are_exactly_zero_after_filtering(tmp_path, executor):
    series = noise(0, 100)
    series[:, :4] = 1234.5, 0, np.nan, 0
    series[:, 3] += 1e-9 * noise(1, 100)[:, 0]
    study = one_run(tmp_path, executor, series, denoise=BAND)
    sample = study.stored[0].load()
    assert sample.series.any(axis=0).tolist() == [False] * 4 + [True] * 2
    assert np.isnan(sample.signal).tolist() == [True] * 4 + [False] * 2
    counts = study.quality.loc[0, ["flat_regions", "missing_regions", "volumes"]]
    assert counts.tolist() == [3, 1, 100]


def test_tiny_units_are_not_flat(tmp_path, executor):
    tiny = noise(0) * 1e-13
    assert_array_equal(one_run(tmp_path, executor, tiny).stored[0].load().series, tiny)


def test_missing_values_censor_their_volumes(tmp_path, executor):
    series = noise(0)
    series[10, 2] = series[20] = np.nan
    study = one_run(tmp_path, executor, series)
    sample = study.stored[0].load()
    assert np.flatnonzero(~sample.kept).tolist() == [10, 20]
    assert_allclose(sample.series[10], series[[9, 11]].mean(axis=0))
    assert_allclose(sample.signal, series[sample.kept].mean(axis=0))
    assert study.quality.loc[0, ["volumes", "censored_volumes"]].tolist() == [38, 2]


@pytest.mark.parametrize("filters", [{}, BAND, {"high_pass": 0.01}, {"low_pass": 0.1}])
@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_denoising_agrees_with_nilearn(tmp_path, executor, filters, linear):
    series = 100 + noise(0, 120)
    confounds = fmriprep_confounds(1, 120)
    columns = ["csf", "trans_x", "rot_z_derivative1"]
    options = {"columns": columns, "detrend": linear, **filters}
    sample = one_run(tmp_path, executor, series, confounds, denoise=options).stored[0].load()
    regressors = confounds[columns].bfill().to_numpy()
    expected = clean(
        series, detrend=linear, standardize=None, confounds=regressors, t_r=2, **filters
    )
    assert_allclose(sample.series, expected, atol=1e-8)
    assert_allclose(sample.signal, series.mean(axis=0))


def test_a_censored_spike_reaches_no_kept_volume():
    kept = ~np.isin(np.arange(100), [30, 69])
    series = noise(0, 100)
    confounds = noise(1, 100, 2)
    calm, spiked = (
        denoise(series + spike, kept, confounds + spike, linear_trend=True, low_pass=0.2)
        for spike in (0, np.where(kept, 0, 1000)[:, None])
    )
    assert_array_equal(calm, spiked)


def test_regression_uses_the_kept_volumes_alone(tmp_path, executor):
    confounds = fmriprep_confounds(1, 60, non_steady=3)
    study = one_run(tmp_path, executor, noise(0, 60), confounds, denoise={"columns": "csf"})
    sample = study.stored[0].load()
    csf = confounds["csf"].to_numpy()[3:]
    slopes = np.polyfit(csf, noise(0, 60)[3:], 1)[0]
    assert_allclose(
        sample.series[sample.kept], noise(0, 60)[3:] - np.outer(csf - csf.mean(), slopes)
    )
    assert float(study.table["mean_fd"][0]) == pytest.approx(
        confounds["framewise_displacement"].mean()
    )


def test_a_scan_that_is_scrubbed_away_is_left_out_by_name(tmp_path, executor):
    tables = [fmriprep_confounds(seed, 60) for seed in range(3)]
    tables[1]["framewise_displacement"] = 2.0
    files = [write_tsv(tmp_path / f"c{n}.tsv", table) for n, table in enumerate(tables)]
    path = write_study(
        tmp_path, [noise(n, 60) for n in range(3)], confounds=files, group=list("aab")
    )
    study = load(executor, path=path, target="group", regions=6, denoise="scrubbing")
    assert study.positions.tolist() == [0, 2]
    assert study.quality["left_out"].tolist() == ["", "0 of 60 volumes are usable", ""]
    assert "scan1.npy" in study.notes[0]


@pytest.mark.parametrize(
    ("confounds", "options", "message"),
    [
        (fmriprep_confounds(0, 39), {}, "39 rows, but its run has 40 volumes"),
        ({"wm": noise(1)[:, 0]}, {}, "no column 'trans_x'"),
        (None, {"denoise": "simple"}, "needs a confounds file"),
        (None, {"denoise": {"low_pass": 0.3}}, "nothing above 0.25 Hz"),
        (None, {"denoise": BAND, "tr": None}, "needs its TR"),
        (None, {"events": {"lag": 0}}, "no events file"),
    ],
)
def test_cleaning_that_cannot_be_done_is_refused(tmp_path, executor, confounds, options, message):
    with pytest.raises(InputError, match=message):
        one_run(tmp_path, executor, noise(0), confounds, **options)


def test_runs_must_be_denoised_alike(tmp_path, executor):
    confounds = [write_tsv(tmp_path / "c.tsv", fmriprep_confounds(0, 40)), None]
    path = write_study(tmp_path, [noise(0), noise(1)], confounds=confounds)
    with pytest.raises(InputError, match="denoised differently"):
        load(executor, path=path, target="group", regions=6)


class TestEvents:
    @pytest.fixture(autouse=True)
    def events(self, tmp_path):
        rows = {
            "onset": [-4, 16, None, 36, 60],
            "duration": [12, 10, 4, 12, 8],
            "trial_type": ["face", "house", "face", "Face ", None],
            "rating": [1, 2, 3, 4, 5],
        }
        write_tsv(tmp_path / "scan0_events.tsv", rows)

    def test_blocks_are_detrended_and_joined_and_their_mean_is_the_signal(self, tmp_path, executor):
        run = noise(0)
        study = one_run(tmp_path, executor, run, events={"lag": 2})
        assert study.table["trial_type"].tolist() == ["face", "house"]
        face = study.stored[0].load()
        assert_allclose(
            face.series, np.vstack([detrend(run[:5], axis=0), detrend(run[19:25], axis=0)])
        )
        assert_allclose(face.signal, zscore(detrend(run, axis=0))[np.r_[:5, 19:25]].mean(axis=0))
        assert "Ignored 2 events" in study.notes[0]

    def test_non_steady_volumes_do_not_shift_the_blocks(self, tmp_path, executor):
        confounds = fmriprep_confounds(0, 40, non_steady=2)
        study = one_run(tmp_path, executor, noise(0), confounds, events={"lag": 0}, denoise={})
        assert study.volumes.tolist() == [2 + 6, 5]
        assert_allclose(study.stored[1].load().series, detrend(noise(0)[8:13], axis=0))

    def test_gaps_leave_out_events_without_a_condition(self, tmp_path, executor):
        study = one_run(
            tmp_path,
            executor,
            noise(0),
            events={"lag": 0, "gaps": "rest"},
            where={"condition": "rest"},
        )
        assert study.volumes.tolist() == [40 - 4 - 5 - 6 - 4]

    def test_blocks_as_samples_bring_their_columns(self, tmp_path, executor):
        path = write_study(tmp_path, [noise(0)])
        study = load(
            executor,
            path=path,
            tr=2,
            regions=6,
            events={"lag": 0, "unit": "block"},
            target="rating",
        )
        assert study.target.tolist() == [1, 2, 4]
        assert study.positions.tolist() == [0, 1, 2]
        assert study.volumes.tolist() == [4, 4, 4]

    def test_onsets_past_the_end_point_to_a_wrong_unit(self, tmp_path, executor):
        with pytest.raises(InputError, match="start after the run ends at 20 s"):
            one_run(tmp_path, executor, noise(0), events={"lag": 0}, tr=0.5)


class TestLengths:
    def study(self, tmp_path, executor, lengths, columns=None, **options):
        runs = [noise(seed, length) for seed, length in enumerate(lengths)]
        path = write_study(tmp_path, runs, **(columns or {}))
        return load(executor, path=path, regions=6, **{"target": "group"} | options)

    def test_a_persons_samples_are_cropped_to_their_shortest(self, tmp_path, executor):
        people = {"subject": list("xxyy")}
        study = self.study(tmp_path, executor, [20, 40, 30, 50], people)
        assert study.volumes.tolist() == [20, 20, 30, 30]
        assert study.matching == "blocks"
        assert_array_equal(study.stored[3].load().series, noise(3, 50)[:30])
        call = {"target": "optional", "matching": "blocks"}
        new = self.study(tmp_path, executor, [20, 40, 30, 50], people, target="absent", call=call)
        assert [sample.key for sample in new.stored] == [sample.key for sample in study.stored]

    def test_cropping_counts_usable_volumes(self, tmp_path, executor):
        long = noise(1, 40)
        long[3:8] = np.nan
        path = write_study(tmp_path, [noise(0, 20), long], subject=["x", "x"])
        sample = load(executor, path=path, target="group").stored[1].load()
        assert len(sample.series) == 25
        assert sample.kept.sum() == 20

    @pytest.mark.parametrize(
        ("options", "volumes"),
        [
            ({}, [20, 40, 50, 30]),
            ({"length": "shortest"}, [20] * 4),
            ({"length": 25}, [25] * 3),
            ({"length": "keep", "min_volumes": 31}, [40, 50]),
        ],
    )
    def test_lengths_where_everyone_has_one_sample(self, tmp_path, executor, options, volumes):
        study = self.study(tmp_path, executor, [20, 40, 50, 30], **options)
        assert study.volumes.tolist() == volumes

    def test_windows_share_their_origin_and_drop_the_remainder(self, tmp_path, executor):
        study = self.study(tmp_path, executor, [25, 39], tr=2, window=20)
        assert study.origins.tolist() == [0, 0, 1, 1, 1]
        assert study.positions.tolist() == [0, 1, 2, 3, 4]
        assert_array_equal(study.stored[4].load().series, noise(1, 39)[20:30])

    def test_combined_runs_are_centred_first(self, tmp_path, executor):
        runs = [noise(0) + 500, noise(1), noise(2), noise(3)]
        path = write_study(tmp_path, runs, subject=["x"] * 4, run=[1, 1, 2, 2])
        study = load(executor, path=path, regions=6, target="group", combine="subject")
        assert study.table["group"].tolist() == ["a", "b"]
        assert study.table["run"].tolist() == [None, None]
        expected = np.vstack([zscore(run) for run in runs[::2]])
        assert_allclose(zscore(study.stored[0].load().series), expected, atol=1e-10)


def test_only_what_changed_is_read_again_and_damage_is_mended(tmp_path, executor, monkeypatch):
    parsed_files = []
    read_grid = scan_reader.read_grid

    def recording_read_grid(path, *arguments):
        parsed_files.append(path.name)
        return read_grid(path, *arguments)

    monkeypatch.setattr(scan_reader, "read_grid", recording_read_grid)

    def keys():
        parsed_files.clear()
        study = load(executor, path=tmp_path / "samples.tsv", target="group", regions=6)
        assert_array_equal(study.stored[0].load().series, noise(0))
        return [sample.key for sample in study.stored]

    write_study(tmp_path, [noise(0), noise(1)])
    before = keys()
    write_study(tmp_path, [noise(0), noise(1)], group=["yes", "no"])
    assert keys() == before
    assert parsed_files == []

    np.save(tmp_path / "scan1.npy", noise(2))
    after = keys()
    assert after[0] == before[0]
    assert after[1] != before[1]
    assert parsed_files == ["scan1.npy"]

    for entry in executor.cache.entries():
        entry.write_bytes(entry.read_bytes()[:100])
    assert keys() == after
