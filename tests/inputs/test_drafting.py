import numpy as np
import pytest
import yaml

from graphfmri.errors import InputError
from graphfmri.init.drafting import draft_config
from graphfmri.sources.listing import Context
from graphfmri.sources.registry import SOURCES
from graphfmri.study.atlases import Parcellation, load_atlas
from graphfmri.study.building import build_study
from graphfmri.study.stage1_select import select
from tests.inputs.builders import (
    SPACE,
    noise,
    slab_labels,
    write_basc,
    write_fmriprep,
    write_study,
    write_tsv,
    write_xcpd,
)


@pytest.fixture
def draft(tmp_path, executor):
    """The drafted config, and the study that it loads."""

    def drafted(path):
        context = {"folder": tmp_path / "configs"}
        config = yaml.safe_load(draft_config(path, context["folder"]))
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
    config, study = draft(path)
    assert config["dataset"]["path"] == "../yes: #1 'é'/samples.tsv"
    assert (config["features"], config["cv"]) == (["logarithm", "direct"], "kfold")
    assert (study.classes, len(study.domain.names)) == (["a", "b"], 6)
    assert "Other columns: age" in draft_config(path.parent, tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "{s}/{c}.txt",
        "{c}/sub-{s}.txt",
        "ROISignals_{s}_{c}.txt",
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
    config, study = draft(tmp_path / "study")
    assert (len(study.stored), len(set(study.subjects)), study.classes) == (6, 3, ["film", "rest"])
    assert config["features"] == ["logarithm", "direct"]


@pytest.mark.parametrize("given", ["", "clinical.tsv"])
def test_matrices_with_a_phenotype_table(tmp_path, draft, given):
    people = {"ID": [4, 3, 2, 1], "sex": list("fmfm"), "Diagnosis": list("ppcc")}
    folder = write_tsv(tmp_path / "study/clinical.tsv", people).parent
    for person in range(1, 5):
        np.savetxt(folder / f"fc_{person:03}.csv", np.corrcoef(noise(person).T), delimiter=",")
    config, study = draft(folder / given)
    assert (config["graph"], study.kind, study.target.tolist()) == (
        "dataset",
        "matrix",
        [0, 0, 1, 1],
    )


def test_derivatives_are_narrowed_and_their_raw_dataset_found(tmp_path, data, draft):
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


def test_real_folders(real_data, draft):
    config, study = draft(real_data / "haxby")
    assert config["cv"] == {"method": "leave_one_group_out", "group": "run", "within_subject": True}
    assert len(study.stored) == 96
    config, study = draft(real_data / "pain_ratings/levels.tsv")
    assert (config["features"], study.target_name, len(study.stored)) == ("regions", "rating", 165)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Found no data"):
        draft_config(tmp_path, tmp_path)
