"""The config that `graphfmri init PATH` drafts, and the study that it then loads."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import savemat

import graphfmri
from graphfmri.commands.init.drafting import draft_config
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.data.sources.listing import Context
from graphfmri.data.sources.placeholders import match_pattern
from graphfmri.data.sources.registry import SOURCES
from graphfmri.data.study.building import build_study, select
from graphfmri.errors import InputError
from tests.data.builders import (
    SPACE,
    load,
    noise,
    slab_labels,
    write_basc,
    write_fmriprep,
    write_json,
    write_study,
    write_tsv,
    write_xcpd,
)


@pytest.fixture
def draft(tmp_path, executor):
    """Return a function that gives a path's drafted config, and the study that this loads.

    It takes the answers to the draft's questions, which must be exactly those that are asked.
    """

    def drafted(path, **answers):
        context = {"folder": tmp_path / "configs"}
        config = yaml.safe_load(draft_config(path, context["folder"]))
        assert {key for key, value in config["dataset"].items() if value == "???"} == set(answers)
        config["dataset"] |= answers
        dataset = SOURCES[config["dataset"]["source"]].model_validate(
            config["dataset"], context=context
        )
        atlas = None
        if "parcellation" in config:
            options = Parcellation.model_validate(config["parcellation"], context=context)
            atlas = load_atlas(options)
        return config, build_study(select(dataset, Context(executor.cache)), atlas, executor)

    return drafted


def test_a_table_in_a_folder_with_an_awkward_name(tmp_path, draft):
    path = write_study(
        tmp_path / "yes: #1 'é'", list(map(noise, range(4))), tr=[2] * 4, age=range(4)
    )
    config, study = draft(path, regions=6)
    assert config["dataset"]["path"] == "../yes: #1 'é'/samples.tsv"
    assert (config["features"], config["cv"]) == (["logarithm", "direct"], "kfold")
    assert (study.classes, len(study.domain.names)) == (["a", "b"], 6)
    assert "Other columns: age" in draft_config(path.parent, tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "{s}/{c}.txt",
        "{c}/sub-{s}.txt",
        "signals_{s}_{c}.txt",
        "sub-{s}/sub-{s}_task-{c}_ts.txt",
        "p{s}-{c}.txt",
    ],
)
def test_patterns_are_inferred(tmp_path, draft, name):
    for seed in range(6):
        path = tmp_path / "study" / name.format(s=f"0{seed // 2}", c=["film", "rest"][seed % 2])
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, noise(seed))
    (tmp_path / "study/README.txt").write_text("Our scans")
    asked = {"subject": ["subject"]} if name.startswith("{c}") else {}
    config, study = draft(tmp_path / "study", regions=6, **asked)
    assert (len(study.stored), len(set(study.subjects)), study.classes) == (6, 3, ["film", "rest"])
    assert config["features"] == ["logarithm", "direct"]


@pytest.mark.parametrize("given", ["", "clinical.tsv"])
def test_matrices_with_a_phenotype_table(tmp_path, draft, given):
    people = {"ID": [4, 3, 2, 1], "sex": list("fmfm"), "Diagnosis": list("ppcc")}
    folder = write_tsv(tmp_path / "study/clinical.tsv", people).parent
    for person in range(1, 5):
        np.savetxt(folder / f"fc_{person:03}.csv", np.corrcoef(noise(person).T), delimiter=",")
    config, study = draft(folder / given)
    assert (config["graph"], study.kind) == ("dataset", "matrix")
    assert study.target.tolist() == [0, 0, 1, 1]


def test_derivatives_are_narrowed_and_their_raw_dataset_found(tmp_path, draft, monkeypatch):
    data = tmp_path / "data"
    monkeypatch.setenv("GRAPHFMRI_DATA", str(data))
    raw = tmp_path / "raw"
    runs = {f"sub-0{person}_task-faces": noise(person, 60) for person in range(2)}
    write_basc(data, slab_labels(6), 122, "sym")
    write_fmriprep(raw / "derivatives/fmriprep", runs, slab_labels(6), spaces=["T1w", SPACE])
    write_xcpd(raw / "derivatives/xcpd", runs, atlases=["Glasser", "Gordon"])
    write_tsv(
        raw / "sub-00/func/sub-00_task-faces_events.tsv",
        {"onset": [0], "duration": 30, "trial_type": "face"},
    )
    write_tsv(raw / "task-faces_events.tsv", {"onset": [9], "duration": 30, "trial_type": "face"})
    for name, where in [("fmriprep", {"space": SPACE}), ("xcpd", {"atlas": "Glasser"})]:
        config, study = draft(raw / "derivatives" / name)
        assert (config["dataset"]["where"], study.classes) == (where, ["face", "rest"])


def test_images_outside_mni_space_ask_for_an_atlas_and_guess_none(tmp_path):
    runs = {f"sub-0{person}_task-rest": noise(person, 60) for person in range(2)}
    write_fmriprep(tmp_path / "fmriprep", runs, slab_labels(6), spaces=["T1w"])
    text = draft_config(tmp_path / "fmriprep", tmp_path)
    assert yaml.safe_load(text)["parcellation"] == "???"
    assert "atlas is a guess" not in text


def test_real_folders(real_data, draft):
    config, study = draft(real_data / "haxby")
    assert config["cv"] == {"method": "leave_one_group_out", "group": "run", "within_subject": True}
    assert len(study.stored) == 96
    config, study = draft(real_data / "pain_ratings/levels.tsv")
    assert (config["features"], study.target_name, len(study.stored)) == ("regions", "rating", 165)


def test_abide_as_it_is_downloaded(real_data, draft):
    config, study = draft(real_data / "ABIDE_pcp")
    people = pd.read_csv(next(real_data.glob("ABIDE_pcp/*.csv")), index_col="FILE_ID")
    assert (len(study.samples), len(study.domain), study.sites) == (427, 111, ["SITE_ID"])
    assert config["dataset"]["target"] == "DX_GROUP"
    assert (study.target + 1).tolist() == people["DX_GROUP"][study.subjects].tolist()


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("scans/ROISignals_Sub_{:02}.txt", "Sub_{:02}"),
        ("scans/ROISignals_s{:03}.txt", "{}"),
        ("scans/NAP_{0:03}/ROISignals_NAP_{0:03}.txt", "NAP_{:03}"),
        ("scans/ROISignals_A{}.txt", "a{}"),
    ],
)
@pytest.mark.parametrize("given", ["", "scans"])
def test_a_table_elsewhere_is_found_by_its_ids(tmp_path, draft, name, ids, given):
    for person in range(3, 11):
        path = tmp_path / "study" / name.format(person)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, noise(person))
    people = {
        "age": [4, 5] * 4,
        "Proband": map(ids.format, range(10, 2, -1)),
        "dx": list("aaaabbbb"),
    }
    write_tsv(tmp_path / "study" / ("" if given else "clinical") / "export 2024.csv", people)
    write_tsv(tmp_path / "study/regions.tsv", {"id": range(1, 7), "name": list("uvwxyz")})
    _, study = draft(tmp_path / "study" / given)
    assert (study.target_name, study.target.tolist()) == ("dx", [1] * 4 + [0] * 4)


@pytest.mark.parametrize(
    "versions", [("aal", "cc200"), ("MNI152", "T1w"), ("atlas-mine", "atlas-yours"), ("fc", "ts")]
)
def test_an_atlas_or_template_is_narrowed_and_never_the_target(tmp_path, draft, versions):
    for seed in range(12):
        np.savetxt(
            tmp_path / f"p{seed // 2}_{versions[seed % 2]}.txt", noise(seed, 50, 20 + seed % 2)
        )
    config = yaml.safe_load(draft_config(tmp_path, tmp_path))["dataset"]
    assert (config["target"], config["regions"]) == ("???", "???")
    assert len(match_pattern(tmp_path / config["pattern"])) == 6


def test_check_asks_what_init_could_not_know(tmp_path):
    path = write_study(
        tmp_path, list(map(noise, range(12))), group=None, age=range(12), iq=[90, 99] * 6
    )
    config = tmp_path / "draft.yaml"
    config.write_text(draft_config(path, tmp_path))
    with pytest.raises(InputError) as raised:
        graphfmri.check(config, jobs=1)
    target, regions = raised.value.problems
    assert "dataset.target. The column to predict: age, iq" in target
    assert "dataset.regions. 40 or 6?" in regions
    plan = graphfmri.check(config, set=["dataset.target=age", "dataset.regions=6"], jobs=1)
    assert "regression. The target runs from 0 to 11" in plan


def test_a_draft_is_written_whatever_is_wrong(tmp_path):
    assert yaml.safe_load(draft_config(tmp_path, tmp_path))["dataset"]["path"] == "???"
    path = write_study(tmp_path, list(map(noise, range(4))))
    for file in tmp_path.glob("*.npy"):
        file.write_bytes(b"")
    text = draft_config(path, tmp_path)
    assert "To be mended" in text
    assert yaml.safe_load(text)["dataset"]["target"] == "group"


def test_a_whole_study_in_one_mat_file(tmp_path, draft):
    matrices = [np.corrcoef(noise(seed).T) for seed in range(8)]
    ids = np.array([f"p{n}" for n in range(8)], object)
    content = {"FC": np.stack(matrices, -1), "coords": noise(0, 6, 3), "group": [1, 2] * 4}
    savemat(tmp_path / "study.mat", content | {"subjectID": ids})
    for given in (tmp_path, tmp_path / "study.mat"):
        config, study = draft(given)
        assert (config["graph"], study.subjects.tolist()) == ("dataset", ids.tolist())
        assert study.target.tolist() == [0, 1] * 4
        np.testing.assert_allclose([sample.load().matrix for sample in study.stored], matrices)


def test_halfpipe(tmp_path, draft):
    write_tsv(tmp_path / "participants.tsv", {"participant_id": range(6), "drug": list("ab") * 3})
    for seed in range(12):
        person = f"sub-{seed // 2}"
        feature = ["corrMatrix", "corrMatrixGSR"][seed % 2]
        stem = f"{person}/func/task-rest/{person}_task-rest_feature-{feature}_atlas-own"
        write_json(tmp_path / f"{stem}_timeseries.json", RepetitionTime=2, FDMean=0.25)
        np.savetxt(tmp_path / f"{stem}_timeseries.tsv", noise(seed), delimiter="\t")
        for kind in ("correlation", "covariance"):
            np.savetxt(tmp_path / f"{stem}_desc-{kind}_matrix.tsv", np.corrcoef(noise(seed).T))
    config, study = draft(tmp_path)
    assert (config["dataset"]["where"], study.target_name) == ({"feature": "corrMatrix"}, "drug")
    assert (study.trs.tolist(), set(study.quality["mean_fd"])) == ([2] * 6, {0.25})
    assert study.description.startswith("HALFpipe")
    np.testing.assert_allclose(study.stored[1].load().series, noise(2))


@pytest.fixture
def two_sites(tmp_path):
    """Return a study whose two sites each number their people from 1, and have their own table."""
    for number, (site, diagnoses) in enumerate({"north": "aabb", "south": "baab"}.items()):
        folder = tmp_path / "study" / site
        write_tsv(folder / "people.tsv", {"ID": range(1, 5), "Diagnosis": list(diagnoses)})
        for person in range(1, 5):
            np.save(folder / f"sub{person}.npy", noise(10 * number + person, 30 + 5 * person))
    return tmp_path / "study"


def test_each_site_is_joined_to_its_own_table(draft, two_sites):
    _, study = draft(two_sites, subject=["condition", "ID"])
    assert "".join(study.table["Diagnosis"]) == "aabbbaab"
    assert len(set(study.subjects)) == 8


def test_one_table_for_both_sites_is_joined_on_the_folder_too(draft, two_sites):
    sheets = {path.parent.name: path for path in two_sites.glob("*/people.tsv")}
    rows = pd.concat(pd.read_table(path).assign(Site=site) for site, path in sheets.items())
    for path in sheets.values():
        path.unlink()
    write_tsv(two_sites / "all.tsv", rows.query("not (Site == 'south' and ID == 1)"))
    _, study = draft(two_sites, subject=["Site", "ID"])
    assert "".join(study.table["Diagnosis"]) == "aabbaab"


def test_one_sites_table_is_not_given_to_the_other(executor, two_sites):
    pattern = two_sites / "{site}/{subject}.npy"
    sheet = two_sites / "north/people.tsv"
    options = {"source": "files", "subject": ["site", "ID"], "target": "Diagnosis"}
    with pytest.raises(InputError, match="does not say which `site` its rows belong to"):
        load(executor, pattern=pattern, phenotypes=sheet, **options)


def test_patients_and_controls_who_share_ids_are_asked_about(executor, tmp_path):
    columns = {"subject": [1, 2, 1, 2], "group": ["patient"] * 2 + ["control"] * 2}
    table = write_study(tmp_path, [noise(seed) for seed in range(4)], **columns)
    with pytest.raises(InputError, match=r"dataset.subject: \[group, subject\]"):
        load(executor, path=table, target="group", regions=6)


def test_volumes_in_one_long_table_are_not_taken_for_samples(executor, tmp_path):
    rows = {
        "subject": np.repeat([1, 2], 20),
        "time": np.tile(range(20), 2),
        "y": [0] * 20 + [1] * 20,
    }
    np.save(tmp_path / "values.npy", noise(0))
    with pytest.raises(InputError, match="are volumes of time series. Save each scan"):
        load(executor, path=write_tsv(tmp_path / "rows.tsv", rows), maps=tmp_path / "values.npy")
