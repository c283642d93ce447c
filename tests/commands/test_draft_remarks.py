"""What `graphfmri init` says of the positive class, and of files that it does not use."""

import numpy as np
import pytest
import yaml

from graphfmri.commands.init.drafting import draft_config
from tests.data.builders import (
    load,
    noise,
    paint,
    slab_labels,
    write_fmriprep,
    write_image,
    write_study,
)

SERIES = [noise(seed) for seed in range(4)]


@pytest.mark.parametrize(
    ("patients", "controls"),
    [
        ("ASD", "TD"),
        ("AD", "cn"),
        ("autism", "Control"),
        ("ADHD", "HC"),
        ("SZ", "Healthy_controls"),
    ],
)
def test_the_controls_are_not_positive_unless_the_user_says_so(
    tmp_path, executor, patients, controls
):
    path = write_study(tmp_path, SERIES, group=[controls, patients] * 2)
    assert yaml.safe_load(draft_config(path, tmp_path))["dataset"]["positive"] == patients
    options = {"path": path, "target": "group", "regions": 6}
    study = load(executor, **options)
    assert study.classes == [controls, patients]
    assert study.target.tolist() == [0, 1, 0, 1]
    assert load(executor, **options, positive=controls).classes == [patients, controls]


def test_positive_is_only_offered_where_the_names_do_not_settle_it(tmp_path):
    coded = draft_config(write_study(tmp_path / "a", SERIES, group=[1, 2] * 2), tmp_path)
    assert '# positive: "2"' in coded
    three = draft_config(
        write_study(tmp_path / "b", SERIES, group=["AD", "CN", "MCI", "CN"]), tmp_path
    )
    assert "positive" not in three
    columns = {"group": ["all"] * 4, "age": [8, 9, 11, 12], "status": ["ASD", "TD"] * 2}
    undecided = draft_config(write_study(tmp_path / "c", SERIES, **columns), tmp_path)
    assert "# positive: ASD  # For the target status" in undecided


def test_motion_files_and_masks_are_named_unless_a_scan_takes_them(tmp_path):
    for number in range(4):
        np.savetxt(tmp_path / f"rp_scan{number}.txt", noise(number)[:, :3])
    (tmp_path / "task-motion_events.tsv").write_text("onset\tduration\n0\t1\n")
    write_image(tmp_path / "brainmask.nii", np.ones((2, 2, 2)))
    text = draft_config(write_study(tmp_path, SERIES), tmp_path)
    assert "Motion files seen and not used: rp_scan0.txt, rp_scan1.txt and 2 more." in text
    assert "Masks seen and not used: brainmask.nii." in text

    confounds = [f"rp_scan{number}.txt" for number in range(4)]
    text = draft_config(write_study(tmp_path, SERIES, confounds=confounds), tmp_path)
    assert "Motion files" not in text


def test_fmripreps_confounds_and_masks_are_used(tmp_path):
    runs = {f"sub-0{number}_task-rest": series for number, series in enumerate(SERIES[:2])}
    write_fmriprep(tmp_path, runs, slab_labels(6))
    assert "not used" not in draft_config(tmp_path, tmp_path)


def test_an_atlas_list_without_a_header_is_no_table_of_people(tmp_path):
    for person in range(1, 7):
        for condition in ("heat", "warmth"):
            np.save(tmp_path / f"{condition}_sub_{person:02}.npy", noise((person, len(condition))))
    rows = [f"{label} Region_{label} {2000 + label}" for label in range(1, 9)]
    (tmp_path / "aal_labels.txt").write_text("\n".join(rows))
    dataset = yaml.safe_load(draft_config(tmp_path, tmp_path))["dataset"]
    assert "phenotypes" not in dataset
    assert dataset["target"] == "condition"


@pytest.mark.parametrize(
    "name",
    [
        "my_atlas.nii",
        "aal116.nii.gz",
        "atlas/aal116.nii.gz",
        "AAL3v1_1mm.nii.gz",
        "Schaefer2018_100Parcels_7Networks_order_FSLMNI152_2mm.nii.gz",
        "HarvardOxford-cort-maxprob-thr25-2mm.nii.gz",
    ],
)
def test_an_atlas_beside_the_scans_is_used(tmp_path, name):
    labels = slab_labels(6)
    for person in range(1, 7):
        for condition in ("heat", "warmth"):
            values = paint(noise((person, len(condition)))[0], labels)
            write_image(tmp_path / f"{condition}_sub_{person:02}.nii", values)
    write_image(tmp_path / name, labels)
    draft = yaml.safe_load(draft_config(tmp_path, tmp_path))
    assert draft["parcellation"] == {"atlas": name}
    assert draft["dataset"]["target"] == "condition"
