"""What other tools record of a run's time and motion, and BIDS's files of sessions."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from scipy.io import savemat
from scipy.signal import detrend

import graphfmri
from graphfmri.commands.init.drafting import draft_config
from graphfmri.errors import InputError
from tests.data.builders import (
    load,
    noise,
    write_image,
    write_json,
    write_study,
    write_table,
    write_tsv,
)

UNUSED = {"target": "unused"}
EVENTS = {"onset": [60, 90], "duration": [20, 20], "trial_type": ["a", "b"]}
SERIES = {
    "HALFpipe": "feature-corr_atlas-A_timeseries.tsv",
    "giga_connectome": "seg-A_desc-denoiseSimple_timeseries.tsv",
    "XCP-D": "space-fsLR_seg-A_stat-mean_timeseries.tsv",
    "C-PAC": "atlas-A_reg-36P_desc-Mean_timeseries.1D",
    "unknown": "atlas-A_desc-filtered_timeseries.tsv",
}


def write_run(root, ending, values, stem="sub-01_task-t", **sidecar):
    """Write one run, and return a function from an ending to the path of a file beside it."""
    folders = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
    folder = root.joinpath(*folders, "func")
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / f"{stem}_{ending}", values, delimiter="\t")
    if sidecar:
        write_json((folder / f"{stem}_{ending}").with_suffix(".json"), **sidecar)
    return lambda ending: folder / f"{stem}_{ending}"


def read(executor, root, call=UNUSED, **options):
    return load(executor, source="bids", path=root, call=call, **options)


def cut(executor, tmp_path, **options):
    """Return the study in `out`, cut by `EVENTS`. Its first event is volumes 30 to 39."""
    write_tsv(tmp_path / "raw/task-t_events.tsv", EVENTS)
    section = {"raw": tmp_path / "raw", "tr": 2, "events": {"lag": 0}} | options
    return read(executor, tmp_path / "out", **section)


def assert_first_event_is(study, volumes):
    assert_allclose(study.stored[0].load().series, detrend(volumes, axis=0), atol=1e-9)


@pytest.mark.parametrize("desc", ["desc-denoiseSimple_", ""])
def test_giga_connectomes_frequency_is_one_over_the_tr(tmp_path, executor, desc):
    beside = write_run(tmp_path, SERIES["giga_connectome"], noise(0, 240))
    write_json(beside(f"{desc}timeseries.json"), SamplingFrequency=0.5)
    study = read(executor, tmp_path, window=60)
    assert (study.trs.tolist(), study.volumes.tolist()) == ([2] * 8, [30] * 8)


def test_halfpipes_frequency_is_not_inverted(tmp_path, executor):
    write_run(tmp_path, SERIES["HALFpipe"], noise(0), RepetitionTime=2, SamplingFrequency=2)
    assert read(executor, tmp_path).trs.tolist() == [2]


@pytest.mark.parametrize("dropped", [0, 3, 18])
@pytest.mark.parametrize("tool", SERIES)
def test_events_find_their_volumes_whatever_a_tool_dropped(tmp_path, executor, tool, dropped):
    run = noise(0, 60)
    beside = write_run(tmp_path / "out", SERIES[tool], run[dropped:])
    if tool == "HALFpipe":
        write_json(beside("feature-corr_atlas-A_timeseries.json"), ScanStart=2.0 * dropped)
    elif tool == "giga_connectome":
        record = {"NumberOfVolumesDiscardedByNonsteadyStatesDetector": dropped}
        write_json(beside("desc-denoiseSimple_timeseries.json"), **record)
    elif tool == "XCP-D":
        record = {"task": ["t"], "num_dummy_volumes_hash-a+b": [dropped]}
        write_tsv(beside("space-fsLR_den-91k_desc-linc_qc.tsv"), record)
    else:
        write_json(tmp_path / "out/timeseries.json", DummyScans=dropped)
    study = cut(executor, tmp_path)
    assert_first_event_is(study, run[30:40])
    assert not any("Nothing says" in note for note in study.notes)


def test_an_early_model_counts_onsets_from_the_first_volume_that_is_there(tmp_path, executor):
    write_run(tmp_path / "out", SERIES["HALFpipe"], noise(0, 60), ScanStart=6)
    assert_first_event_is(cut(executor, tmp_path), noise(0, 60)[27:37])
    early = cut(executor, tmp_path, call=UNUSED | {"for_early_model": True})
    assert_first_event_is(early, noise(0, 60)[30:40])


def test_the_scanners_own_dummy_scans_move_nothing(tmp_path, executor):
    write_run(tmp_path / "out", SERIES["C-PAC"], noise(0, 60))
    write_json(tmp_path / "raw/task-t_bold.json", DummyScans=4)
    study = cut(executor, tmp_path)
    assert_first_event_is(study, noise(0, 60)[30:40])
    assert any("Nothing says" in note for note in study.notes)


def test_a_longer_raw_image_shows_volumes_that_were_dropped_without_a_record(tmp_path, executor):
    write_run(tmp_path / "out", SERIES["C-PAC"], noise(0, 60))
    image = tmp_path / "raw/sub-01/func/sub-01_task-t_bold.nii.gz"
    write_image(image, np.zeros((2, 2, 2, 60)))
    assert cut(executor, tmp_path).notes == []
    write_image(image, np.zeros((2, 2, 2, 64)))
    with pytest.raises(InputError, match="removed 4 volumes without saying where.*DummyScans"):
        cut(executor, tmp_path)


@pytest.mark.parametrize(
    "options",
    [{}, {"events": None, "window": 20}, {"events": None, "denoise": {"high_pass": 0.01}}],
    ids=["events", "window", "filter"],
)
@pytest.mark.parametrize("tool", ["giga_connectome", "C-PAC"])
def test_series_scrubbed_at_unknown_places_have_no_times(tmp_path, executor, tool, options):
    beside = write_run(tmp_path / "out", SERIES[tool], noise(0, 53))
    if tool == "C-PAC":
        np.savetxt(beside("desc-FDPower_motion.1D"), np.full(60, 0.1))
    else:
        write_json(beside("timeseries.json"), NumberOfVolumesDiscardedByMotionScrubbing=7)
    assert cut(executor, tmp_path, events=None).volumes.tolist() == [53]
    with pytest.raises(InputError, match="removed 7 volumes without saying where"):
        cut(executor, tmp_path, **options)


def test_cpacs_invented_session_finds_the_persons_own_events(tmp_path, executor):
    write_run(tmp_path / "out", SERIES["C-PAC"], noise(0, 60), "sub-01_ses-1_task-t")
    events = EVENTS | {"onset": [10, 40]}
    write_tsv(tmp_path / "raw/sub-01/func/sub-01_task-t_events.tsv", events)
    assert_first_event_is(cut(executor, tmp_path), noise(0, 60)[5:15])


@pytest.mark.parametrize(
    ("matrix", "record", "content"),
    [
        ("atlas-A_stat-pearsoncorrelation_relmat.tsv", "motion.tsv", None),
        ("atlas-A_reg-36P_desc-PearsonNilearn_correlations.tsv", "desc-FDPower_motion.1D", None),
        (
            "feature-corr_atlas-A_desc-correlation_matrix.tsv",
            "feature-corr_atlas-A_timeseries.json",
            "FDMean",
        ),
        (
            "seg-A_meas-PearsonCorrelation_desc-denoiseSimple_relmat.tsv",
            "desc-denoiseSimple_timeseries.json",
            "MeanFramewiseDisplacement",
        ),
    ],
    ids=["XCP-D", "C-PAC", "HALFpipe", "giga_connectome"],
)
def test_motion_beside_matrices(tmp_path, executor, matrix, record, content):
    moved = np.abs(noise(9, 2, 40))
    for person in range(2):
        beside = write_run(tmp_path, matrix, np.corrcoef(noise(person).T), f"sub-{person}_task-t")
        if content:
            write_json(beside(record), **{content: moved[person].mean()})
        elif record.endswith(".1D"):
            np.savetxt(beside(record), moved[person])
        else:
            write_tsv(beside(record), {"framewise_displacement": moved[person]})
    study = read(executor, tmp_path, kind="matrix")
    assert_allclose([sample.mean_fd for sample in study.samples], moved.mean(axis=1))
    assert_allclose(study.table["mean_fd"].astype(float), moved.mean(axis=1))


def test_a_tables_motion_wins_and_its_gaps_are_filled(tmp_path, executor):
    for person in range(2):
        write_run(tmp_path, SERIES["HALFpipe"], noise(person), f"sub-{person}_task-t", FDMean=0.5)
    people = {"participant_id": ["sub-0", "sub-1"], "Mean_FD": [0.25, None]}
    write_tsv(tmp_path / "participants.tsv", people)
    assert [sample.mean_fd for sample in read(executor, tmp_path).samples] == [0.25, 0.5]
    write_tsv(tmp_path / "participants.tsv", people | {"Mean_FD": [0.25, "failed"]})
    with pytest.raises(InputError, match="`Mean_FD` is head motion, but holds 'failed'"):
        read(executor, tmp_path)


def test_an_unknown_tool_keeps_its_own_name(tmp_path, executor):
    write_run(tmp_path, SERIES["unknown"], noise(0))
    study = read(executor, tmp_path)
    assert study.description == f"Derivatives in {tmp_path.name}"
    assert "does not know the tool" in study.notes[0]
    made_by = [{"Name": "fmripost-x"}, {"Name": "fMRIPrep"}]
    write_json(tmp_path / "dataset_description.json", GeneratedBy=made_by)
    assert read(executor, tmp_path).description.startswith("fmripost-x output")


def test_an_unknown_tools_motion_mask_is_asked_about(tmp_path, executor):
    beside = write_run(tmp_path, f"bold_{SERIES['unknown']}", noise(0))
    moved = np.arange(40) % 10 == 3
    savemat(beside("desc-filtered_motion_mask.mat"), {"frame_removal": moved})
    with pytest.raises(InputError, match="motion_mask.mat seems to list volumes to censor"):
        read(executor, tmp_path)
    assert read(executor, tmp_path, denoise="none").volumes.tolist() == [40]
    write_tsv(beside("outliers.tsv"), {"censor": moved.astype(int)})
    assert read(executor, tmp_path).stored[0].load().kept.tolist() == (~moved).tolist()


def test_raw_entities_need_not_be_everyones(tmp_path, executor):
    stems = ["sub-1_task-t", "sub-2_task-t_rec-norm", "sub-3_task-t_part-mag"]
    for seed, stem in enumerate(stems):
        write_run(tmp_path, SERIES["XCP-D"], noise(seed), stem)
    assert len(read(executor, tmp_path).samples) == 3
    write_run(tmp_path, SERIES["XCP-D"], noise(9), "sub-3_task-t_part-phase")
    with pytest.raises(InputError, match=r"where: \{part: \[null, mag\]\}"):
        read(executor, tmp_path)
    where = yaml.safe_load(draft_config(tmp_path, tmp_path))["dataset"]["where"]
    series = [sample.load().series for sample in read(executor, tmp_path, where=where).stored]
    assert_allclose(series, [noise(seed) for seed in range(3)])


def test_a_templates_cohort_is_no_site(tmp_path, executor):
    write_run(tmp_path, f"cohort-2_{SERIES['XCP-D']}", noise(0))
    assert read(executor, tmp_path).sites == []


class TestSessions:
    @pytest.fixture(autouse=True)
    def two_people_seen_twice(self, tmp_path):
        for seed in range(4):
            stem = f"sub-{seed // 2}_ses-0{seed % 2 + 1}_task-t"
            write_run(tmp_path, SERIES["XCP-D"], noise(seed), stem)
        people = {"participant_id": ["sub-0", "sub-1"], "age": [8, 9], "sex": ["F", "M"]}
        write_tsv(tmp_path / "participants.tsv", people)
        visits = {"session_id": ["ses-02", "ses-01"], "Age": [10.5, 8], "sex": [None, "F"]}
        write_tsv(tmp_path / "sub-0/sub-0_sessions.tsv", visits)

    def test_each_scan_has_its_sessions_values(self, tmp_path, executor):
        write_tsv(tmp_path / "sub-1/sub-1_sessions.tsv", {"session_id": [1, 2], "age": [9, 12]})
        study = read(executor, tmp_path, call={}, target="age")
        assert study.target.tolist() == [8, 10.5, 9, 12]
        assert study.table["sex"].tolist() == list("FFMM")

    def test_what_changes_is_not_taken_from_the_person(self, tmp_path, executor):
        assert read(executor, tmp_path).table["age"].tolist() == ["8.0", "10.5", None, None]

    def test_sessions_that_match_no_scan_do_not_leave_the_first_age(self, tmp_path, executor):
        visits = {"session_id": ["ses-pre", "ses-post"], "age": [8, 10]}
        write_tsv(tmp_path / "sub-0/sub-0_sessions.tsv", visits)
        assert read(executor, tmp_path).table["age"].tolist() == [None] * 4

    def test_one_file_may_hold_everyones_sessions(self, tmp_path, executor):
        visits = {"participant_id": "sub-1", "session_id": ["ses-01", "ses-02"], "age": [9, 12]}
        write_tsv(tmp_path / "sessions.tsv", visits)
        assert read(executor, tmp_path, call={}, target="age").target.tolist() == [8, 10.5, 9, 12]

    def test_the_users_own_table_is_not_overruled_in_silence(self, tmp_path, executor):
        phenotypes = tmp_path / "participants.tsv"
        study = read(executor, tmp_path, call={}, target="sex", phenotypes=phenotypes)
        assert len(study.samples) == 4
        with pytest.raises(InputError, match="line 2: `age` is 10.5, but 8 in"):
            read(executor, tmp_path, call={}, target="age", phenotypes=phenotypes)
        visits = {"subject": [0, 0, 1, 1], "session": [1, 2, 1, 2], "age": [1, 2, 3, 4]}
        phenotypes = write_tsv(tmp_path / "visits.tsv", visits)
        study = read(executor, tmp_path, call={}, target="age", phenotypes=phenotypes)
        assert study.target.tolist() == [1, 2, 3, 4]


def test_conns_files_are_not_taken_for_what_they_are_not(tmp_path, executor):
    savemat(tmp_path / "resultsROI_Subject001_Condition001.mat", {"Z": np.corrcoef(noise(0).T)})
    savemat(tmp_path / "ROI_Subject001_Session001.mat", {"data": noise(0)})
    section = {"source": "files", "call": UNUSED, "regions": 6}
    with pytest.raises(InputError, match="holds no correlations. Set `dataset.kind: fisher_z`"):
        load(executor, pattern=tmp_path / "results*.mat", kind="correlation", **section)
    with pytest.raises(InputError, match="before denoising"):
        load(executor, pattern=tmp_path / "ROI*.mat", **section)
    study = load(executor, pattern=tmp_path / "ROI*.mat", denoise="none", **section)
    assert_allclose(study.stored[0].load().series, noise(0))


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"path": "a.npz", "maps": "b.npy"}, "`dataset.maps` would not be read"),
        ({"path": "a.npz", "variable": "x", "variables": ["y"]}, "not both"),
        ({"path": "samples.tsv", "triangle": "upper"}, "`dataset.triangle` is for rows of edges"),
        ({"source": "files", "pattern": "*.npy", "events_files": "a.tsv"}, "only read with"),
    ],
)
def test_a_key_that_could_have_no_effect_is_refused(
    tmp_path, executor, monkeypatch, section, message
):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, [noise(0), noise(1)])
    with pytest.raises(InputError, match=message):
        load(executor, **section)


def test_voxels_cannot_be_dropped_without_an_atlas(tmp_path):
    files = [write_image(tmp_path / f"{n}.nii", noise(n, 4, 16).reshape(4, 4, 4)) for n in range(4)]
    dataset = {"source": "table", "path": write_table(tmp_path, files), "target": "group"}
    config = {"dataset": dataset | {"drop_regions": [1]}, "features": "voxels", "model": "ridge"}
    with pytest.raises(InputError, match="`dataset.drop_regions` needs an atlas"):
        graphfmri.check(config, jobs=1)


def test_scrubbed_series_have_no_subbands(tmp_path):
    record = {"SamplingFrequency": 1, "NumberOfVolumesDiscardedByMotionScrubbing": 7}
    for n in range(12):
        write_run(
            tmp_path, SERIES["giga_connectome"], noise(n, 99), f"sub-{n}_task-{n % 2}", **record
        )
    dataset = {"source": "bids", "path": tmp_path, "target": "task"}
    config = {"dataset": dataset, "graph": {"subband": 2}, "features": "direct", "model": "ridge"}
    with pytest.raises(InputError, match="removed 7 volumes without saying where"):
        graphfmri.check(config, jobs=1)
