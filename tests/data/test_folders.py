"""The sources `files` and `bids`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat
from scipy.signal import detrend

from graphfmri.data.sources.bids_runs import entity_table, find_runs
from graphfmri.errors import InputError
from tests.data.builders import (
    SPACE,
    XCPD_NAMINGS,
    load,
    noise,
    paint,
    slab_labels,
    write_fmriprep,
    write_image,
    write_json,
    write_study,
    write_tsv,
    write_xcpd,
)

LABELS = slab_labels(6)
PLAIN = {"subject": ["1", "1", "2", "2"], "task": ["movie", "rest"] * 2}
STEMS = [
    f"sub-0{person}_ses-a_task-{task}_run-1" for person, task in zip(*PLAIN.values(), strict=True)
]


@pytest.fixture
def runs():
    return {stem: noise(seed, 60) for seed, stem in enumerate(STEMS)}


@pytest.fixture
def real_runs(real_data):
    files = [f"song/sub-00{person}/{run}.mat" for person in "12" for run in ("sitcomep2", "rest1")]
    return {
        stem: loadmat(real_data / file)["ts"][:80, :6]
        for stem, file in zip(STEMS, files, strict=True)
    }


def assert_same_samples(study, expected):
    assert study.target.tolist() == expected.target.tolist()
    assert study.trs.tolist() == expected.trs.tolist()
    for sample, expected_sample in zip(study.stored, expected.stored, strict=True):
        assert_allclose(sample.load().series, expected_sample.load().series, atol=1e-9)


@pytest.mark.parametrize("naming", ["timeseries", "regressors"])
def test_fmriprep_equals_a_plain_table(tmp_path, executor, atlas, real_runs, naming):
    confounds = write_fmriprep(tmp_path / "fmriprep", real_runs, LABELS, confounds=naming)
    table = write_study(tmp_path, list(real_runs.values()), confounds=confounds, **PLAIN)
    study = load(executor, atlas, source="bids", path=tmp_path / "fmriprep", target="task")
    assert_same_samples(study, load(executor, path=table, target="task", tr=2, regions=6))
    assert study.denoising == {"simple"}


@pytest.mark.parametrize("version", XCPD_NAMINGS)
def test_xcpd_equals_a_plain_table(tmp_path, executor, real_runs, version):
    write_xcpd(tmp_path / "xcpd", real_runs, version)
    table = write_study(tmp_path, list(real_runs.values()), **PLAIN)
    study = load(
        executor, source="bids", path=tmp_path / "xcpd", target="task", where={"atlas": "Glasser"}
    )
    assert_same_samples(study, load(executor, path=table, target="task", tr=2, regions=6))
    assert study.domain.names[0] == "Parcel_1"
    assert study.table["mean_fd"].tolist() == ["0.125"] * 4


def test_xcpd_puts_censored_volumes_back_and_skips_its_concatenations(tmp_path, executor, runs):
    runs[STEMS[0]][:, 4] = np.nan
    write_xcpd(tmp_path, runs | {"sub-01_ses-a_task-rest": noise(9, 120)}, censored=[7, 8])
    study = load(executor, source="bids", path=tmp_path, target="task")
    assert study.quality["missing_regions"].tolist() == [1, 0, 0, 0]
    sample = study.stored[1].load()
    assert np.flatnonzero(~sample.kept).tolist() == [7, 8]
    assert_allclose(sample.series[9:], runs[STEMS[1]][9:])


def test_a_pattern_finds_the_same_companions_as_bids(tmp_path, executor, atlas, runs):
    write_fmriprep(tmp_path / "fmriprep", runs, LABELS)
    write_xcpd(tmp_path / "xcpd", runs, censored=[7, 8])
    for name, ending in [("fmriprep", "bold.nii.gz"), ("xcpd", "timeseries.tsv")]:
        pattern = tmp_path / name / f"{{subject}}/*/func/*_task-{{task}}_run-1_*{ending}"
        regions = atlas if name == "fmriprep" else None
        assert_same_samples(
            load(executor, regions, source="files", pattern=pattern, target="task", tr=2),
            load(executor, regions, source="bids", path=tmp_path / name, target="task"),
        )


def test_xcpd_matrices(tmp_path, executor, runs):
    runs[STEMS[0]][:, 0] = np.nan
    write_xcpd(tmp_path, runs)
    study = load(executor, source="bids", path=tmp_path, target="task", kind="matrix")
    expected = np.nan_to_num(np.corrcoef(runs[STEMS[0]].T))
    assert_allclose(study.stored[0].load().matrix, expected)


def test_several_spaces_or_atlases_must_be_narrowed(tmp_path, executor, atlas, runs):
    write_fmriprep(tmp_path / "fmriprep", runs, LABELS, spaces=[SPACE, "T1w"])
    write_xcpd(tmp_path / "xcpd", runs, "0.7", atlases=["Glasser", "Gordon"])
    with pytest.raises(InputError, match=r"by `atlas` \(Glasser, Gordon\)"):
        load(executor, source="bids", path=tmp_path / "xcpd", target="task")
    section = {"source": "bids", "path": tmp_path / "fmriprep", "target": "task"}
    with pytest.raises(InputError, match=f"where: {{space: {SPACE}}}"):
        load(executor, atlas, **section)
    assert "space T1w" in load(executor, atlas, where={"space": "T1w"}, **section).notes[0]


@pytest.mark.parametrize(
    ("tool", "name", "versions", "sidecar"),
    [
        ("C-PAC", "atlas-A_space-MNI_reg-{}_desc-Mean_timeseries.1D", "reg", {"RepetitionTime": 2}),
        (
            "giga_connectome",
            "seg-A_desc-denoise{}_timeseries.tsv",
            "desc",
            {"SamplingFrequency": 0.5},
        ),
        (
            "XCP-D",
            "space-M_cohort-{}_atlas-A_desc-timeseries_bold.tsv",
            "cohort",
            {"RepetitionTime": 2},
        ),
        ("XCP-D", "hash-{}_atlas-A_stat-mean_timeseries.tsv", "hash", {"RepetitionTime": 2}),
    ],
)
def test_other_tools_are_named_and_their_copies_narrowed(
    tmp_path, executor, runs, tool, name, versions, sidecar
):
    for stem, series in runs.items():
        for version, values in {"One": series, "Two": -series}.items():
            path = tmp_path / stem[:6] / "ses-a/func" / f"{stem}_{name.format(version)}"
            write_json(path.with_name(path.stem.replace("seg-A_", "") + ".json"), **sidecar)
            np.savetxt(path, values, delimiter="\t")
    section = {"source": "bids", "path": tmp_path, "target": "task"}
    with pytest.raises(InputError, match=rf"by `{versions}` \(\w*One, \w*Two\)"):
        load(executor, **section)
    study = load(
        executor, **section, where={versions: "denoiseTwo" if versions == "desc" else "Two"}
    )
    assert (study.description.split()[0], study.trs.tolist()) == (tool, [2] * 4)
    assert_allclose([-sample.load().series for sample in study.stored], list(runs.values()))


def test_a_star_does_not_hide_copies_of_a_run(tmp_path, executor, runs):
    write_xcpd(tmp_path, runs, atlases=["Glasser", "Gordon"])
    pattern = tmp_path / "{subject}/*/func/*_task-{task}_run-1_*_timeseries.tsv"
    with pytest.raises(InputError, match="several versions of a run, by `atlas`"):
        load(executor, source="files", pattern=pattern, target="task")


def test_xcpd_concatenations_that_keep_their_direction_are_skipped(tmp_path, executor):
    stems = [f"sub-{n}_task-rest_dir-AP{run}" for n in "12" for run in ("_run-1", "_run-2", "")]
    write_xcpd(tmp_path, {stem: noise(seed) for seed, stem in enumerate(stems)}, "0.6")
    study = load(executor, source="bids", path=tmp_path, target="run")
    assert study.table["run"].tolist() == list("1212")


def test_null_chooses_the_matrices_that_have_no_desc(tmp_path, executor, runs):
    write_xcpd(tmp_path, runs)
    for path in list(tmp_path.rglob("*relmat.tsv")):
        np.savetxt(str(path).replace("_relmat", "_desc-26volumes_relmat"), np.eye(6))
    section = {"source": "bids", "path": tmp_path, "target": "task", "kind": "matrix"}
    with pytest.raises(InputError, match=r"by `desc` \(null, 26volumes\)"):
        load(executor, **section)
    study = load(executor, **section, where={"desc": None})
    assert_allclose(
        [s.load().matrix for s in study.stored], [np.corrcoef(r.T) for r in runs.values()]
    )


def test_xcpd_motion_is_the_filtered_one_under_any_hash(tmp_path, executor, runs):
    write_xcpd(tmp_path, runs)
    columns = {
        "framewise_displacement_hash-a+b": 0.5,
        "framewise_displacement_filtered_hash-a+b": 0.25,
    }
    for path in tmp_path.rglob("*_motion.tsv"):
        write_tsv(path, {name: [value] * 60 for name, value in columns.items()})
    study = load(executor, source="bids", path=tmp_path, target="task")
    assert set(study.quality["mean_fd"]) == {0.25}


def test_xcpd_without_atlases_has_its_images_read(tmp_path, executor, atlas, runs):
    for stem, series in runs.items():
        name = f"{stem[:6]}/ses-a/func/{stem}_space-{SPACE}_desc-denoised_bold.nii.gz"
        write_image(tmp_path / name, paint(series, LABELS))
    study = load(executor, atlas, source="bids", path=tmp_path, target="task")
    assert study.description.startswith("XCP-D")
    assert_allclose([sample.load().series for sample in study.stored], list(runs.values()))


def test_events_and_participants_come_from_the_raw_dataset(tmp_path, executor, atlas, runs):
    root = tmp_path / "fmriprep"
    raw = tmp_path / "raw"
    write_fmriprep(root, runs, LABELS)
    write_tsv(raw / "participants.tsv", {"participant_id": ["sub-02", "sub-01"], "age": [30, 20]})
    events = {"onset": [10, 40], "duration": [10, 10], "trial_type": ["a", "b"]}
    write_tsv(raw / "task-movie_events.tsv", events)
    events_of_one_run = raw / "sub-02/ses-a/func/sub-02_ses-a_task-movie_run-01_events.tsv"
    write_tsv(events_of_one_run, events | {"onset": [21, 60]})
    write_json(next(root.glob("sub-02/**/*movie*bold.json")), RepetitionTime=2, StartTime=1)
    study = load(
        executor,
        atlas,
        source="bids",
        path=root,
        raw=raw,
        events={"lag": 0},
        denoise="none",
        where={"task": "movie"},
    )
    assert study.table["age"].tolist() == ["20", "20", "30", "30"]
    assert_allclose(study.stored[0].load().series, detrend(runs[STEMS[0]][5:10], axis=0))
    assert_allclose(study.stored[2].load().series, detrend(runs[STEMS[2]][10:15], axis=0))


def test_a_real_fmriprep_listing(real_data, tmp_path):
    for name in (real_data / "formats/fmriprep_file_listing.txt").read_text().split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    table = entity_table(find_runs(tmp_path / "ds000001-fmriprep"))
    assert table["run"].tolist() == ["1", "2", "3"] * table["subject"].nunique()
    assert set(table["space"]) == {SPACE}


def test_a_pattern_with_phenotypes_joined_on_subject_and_session(tmp_path, executor):
    folder = tmp_path / "my [data]"
    for seed, name in enumerate(
        ["007/007_ses-01", "007/007_ses-02", "10/10_ses-01", "NA/NA_ses-01"]
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, noise(seed)[0])
    people = {"ID": ["NA", "sub-007", "7.0"], "session": [1, "ses-02", 1], "score": [3, 2, 1]}
    study = load(
        executor,
        source="files",
        pattern=folder / "{subject}/{subject}_ses-{session}.npy",
        phenotypes=write_tsv(tmp_path / "people.tsv", people),
        subject="ID",
        target="score",
    )
    assert (study.subjects.tolist(), study.target.tolist()) == (["007", "007", "NA"], [1, 2, 3])
    assert study.notes[0] == "With a file but no row in people.tsv: 10."
    assert "10_ses-01.npy" in study.notes[1]


def test_a_name_that_fits_a_pattern_in_two_ways_is_refused(tmp_path, executor):
    np.save(tmp_path / "sub_01_rest.npy", noise(0))
    with pytest.raises(InputError, match="in two ways"):
        load(executor, source="files", pattern=tmp_path / "{subject}_{condition}.npy")


def test_pain_runs_with_gaps(real_data, executor):
    folder = real_data / "pain_ratings/runs"
    pattern = folder / "{subject}_run-01_timeseries.tsv"
    study = load(
        executor,
        source="files",
        pattern=pattern,
        tr=2,
        events={"lag": 0, "gaps": "rest"},
        length="keep",
    )
    assert (len(study.stored), study.classes) == (48, ["heat", "rating", "rest"])
    n_volumes = len(np.loadtxt(folder / "sub-01_run-01_timeseries.tsv", skiprows=1))
    assert study.volumes[study.subjects == "sub-01"].sum() == n_volumes


def test_pearsons_correlation_is_the_suggested_version(tmp_path, executor, runs):
    for stem, series in runs.items():
        folder = tmp_path / stem[:6] / "ses-a/func"
        folder.mkdir(parents=True, exist_ok=True)
        for measure in ("PartialNilearn", "PearsonNilearn"):
            path = folder / f"{stem}_atlas-A_desc-{measure}_correlations.tsv"
            np.savetxt(path, np.corrcoef(series.T), delimiter="\t")
    with pytest.raises(InputError, match="desc: PearsonNilearn"):
        load(executor, source="bids", path=tmp_path, target="task", kind="matrix")


@pytest.mark.parametrize("folder", ["NDAR07X", "{subject}"])
def test_one_persons_pattern_is_not_described_by_their_id(tmp_path, executor, folder):
    (tmp_path / "NDAR07X").mkdir()
    for seed, task in enumerate(["rest", "film"]):
        np.save(tmp_path / f"NDAR07X/NDAR07X_{task}.npy", noise(seed))
    pattern = tmp_path / folder / "NDAR07X_{task}.npy"
    study = load(executor, source="files", pattern=pattern, target="task", regions=6)
    assert study.description == "one person's files"


@pytest.mark.parametrize(
    ("folder", "is_shown"),
    [
        ("sub-NDAR07X", False),
        ("ndar07x_denoised", False),
        ("sub-01", False),
        ("s1", False),
        ("rerun_001", False),
        ("derivatives", True),
        ("run12", True),
        ("tool-23.1.0", True),
    ],
)
@pytest.mark.parametrize(
    ("ending", "description"),
    [
        ("seg-A_stat-mean_timeseries.tsv", "XCP-D output"),
        ("atlas-A_timeseries.tsv", "Derivatives"),
    ],
)
def test_a_folder_that_is_named_for_a_person_is_not_described_by_its_name(
    tmp_path, executor, folder, is_shown, ending, description
):
    for seed, person in enumerate(["sub-01", "sub-NDAR07X"]):
        path = tmp_path / folder / person / "func" / f"{person}_task-rest_{ending}"
        path.parent.mkdir(parents=True)
        np.savetxt(path, noise(seed), delimiter="\t")
    study = load(executor, source="bids", path=tmp_path / folder, call={"target": "unused"})
    assert study.description == (f"{description} in {folder}" if is_shown else description)
