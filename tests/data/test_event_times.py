"""Which volumes an event takes: the lag, the unit of time, and volumes that a tool dropped."""

import json
import zipfile
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy.signal import detrend

from graphfmri.commands.saved.model_file import load_model
from graphfmri.commands.saved.new_data import dataset_for
from graphfmri.errors import InputError
from tests.data.builders import load, noise, write_study, write_tsv

FORMATS = Path(__file__).parents[1] / "formats"


def cut_one_run(folder, executor, onsets, durations, n_volumes=60, **options):
    """Return the study of one run at a TR of 1 s, whose events alternate between a and b."""
    conditions = ["ab"[number % 2] for number in range(len(onsets))]
    events = {"onset": onsets, "duration": durations, "trial_type": conditions}
    write_tsv(folder / "scan0_events.tsv", events)
    path = write_study(folder, [noise(0, n_volumes)])
    section = {"tr": 1, "events": {}, "length": "keep"} | options
    return load(executor, path=path, regions=6, **section)


def assert_holds(sample, volumes):
    """Assert that a sample is one block of these volumes, which is detrended on its own."""
    assert_allclose(sample.load().series, detrend(volumes, axis=0), atol=1e-9)


def test_events_are_five_seconds_late_by_default(tmp_path, executor):
    study = cut_one_run(tmp_path, executor, [10, 30], [10, 10])
    assert_holds(study.stored[0], noise(0, 60)[15:25])


def test_data_too_fast_for_fmri_need_a_lag_even_when_cached(tmp_path, executor):
    fast = {"onsets": [0.5, 1.5], "durations": [0.5, 0.5], "n_volumes": 800, "tr": 0.01}
    study = cut_one_run(tmp_path, executor, **fast, events={"lag": 5})
    assert_holds(study.stored[0], noise(0, 800)[550:600])
    with pytest.raises(InputError, match=r"TR of 0.01 s .* Set `dataset.events.lag`"):
        cut_one_run(tmp_path, executor, **fast)


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_earlier_model_keeps_the_lag_of_its_training(tmp_path, version):
    """Those releases wrote every option of `events` into the model, defaults included."""
    original = min((FORMATS / version / "models").iterdir())
    path = tmp_path / "model.graphfmri"
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(path, "w") as copy:
        manifest = json.loads(source.read("manifest.json"))
        events = {"column": "trial_type", "lag": 0.0, "gaps": None, "unit": "run"}
        manifest["training"]["dataset"]["events"] = events
        copy.writestr("manifest.json", json.dumps(manifest))
        for name in set(source.namelist()) - {"manifest.json"}:
            copy.writestr(name, source.read(name))
    dataset, _ = dataset_for(load_model(path), FORMATS / version / "data" / "samples.tsv", [])
    assert dataset.events.lag == 0


@pytest.mark.parametrize(
    ("onsets", "durations"),
    [([0, 20, 40], [4000] * 3), ([0, 20, 40], [50] * 3), ([5], [20000])],
    ids=["milliseconds", "brief milliseconds", "one event"],
)
def test_events_that_outlast_their_run_are_refused(tmp_path, executor, onsets, durations):
    with pytest.raises(InputError, match=f"events of up to {durations[0]} s outlast the run of 60"):
        cut_one_run(tmp_path, executor, onsets, durations)


def test_a_run_may_stop_during_its_last_block(tmp_path, executor):
    study = cut_one_run(tmp_path, executor, [0, 45], [45, 45], events={"lag": 0})
    assert study.volumes.tolist() == [45, 15]


def test_timing_files_may_have_comments_and_decimal_commas(tmp_path, executor):
    (tmp_path / "a.txt").write_text("# onset duration weight\n9,5\t10,0\t1\n")
    (tmp_path / "b.txt").write_text("30\t10\t1\n")
    path = write_study(tmp_path, [noise(0, 60)], events=["*.txt"])
    study = load(executor, path=path, regions=6, tr=1, events={"lag": 0})
    assert_holds(study.stored[0], noise(0, 60)[10:20])


def test_events_in_minutes_are_refused(tmp_path, executor):
    with pytest.raises(
        InputError, match="within the first 4.5 s of a run of 300 s.* not in minutes"
    ):
        cut_one_run(tmp_path, executor, [0.5, 1.5, 3, 4.5], [0.5] * 4, n_volumes=300)


def test_a_brief_cue_may_precede_one_long_event(tmp_path, executor):
    study = cut_one_run(tmp_path, executor, [0, 4], [4, 296], n_volumes=300, events={"lag": 0})
    assert study.volumes.tolist() == [4, 296]
