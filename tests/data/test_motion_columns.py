"""Which column is head motion, for the nuisance and for `where`."""

import numpy as np
import pytest

from graphfmri.errors import InputError
from tests.cases import analyse, map_study
from tests.data.builders import load, load_section, noise, write_study

MILLIMETRES = [0.1, 0.15, 0.12, 0.4, 0.18, 0.3]


def study_with(folder, executor, columns, **options):
    """Return a study of 6 maps, whose table has these further columns."""
    path = write_study(folder, list(noise(0, 6)), **columns)
    return load(executor, path=path, target="group", **options)


@pytest.mark.parametrize(
    "name", ["Mean FD (mm)", "fd_mean.x", "mFD", "avg_fd", "FD", "func_mean_fd", "meanFD_power"]
)
def test_names_of_motion(tmp_path, executor, name):
    study = study_with(tmp_path, executor, {name: MILLIMETRES}, where={"mean_fd": {"max": 0.35}})
    assert [sample.mean_fd for sample in study.samples] == [0.1, 0.15, 0.12, 0.18, 0.3]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("max_fd", MILLIMETRES),
        ("func_perc_fd", MILLIMETRES),
        ("FD", [2.4, 2.5, 2.45, 2.6, 2.3, 2.55]),
        ("head_motion", ["low", "high"] * 3),
    ],
)
def test_columns_that_are_not_motion(tmp_path, executor, name, cells):
    study = study_with(tmp_path, executor, {name: cells})
    assert [sample.mean_fd for sample in study.samples] == [None] * 6


def test_a_range_takes_the_column_that_it_names(tmp_path, executor):
    columns = {"mean_fd": MILLIMETRES, "fd_mean": MILLIMETRES[::-1]}
    study = study_with(tmp_path, executor, columns, where={"fd_mean": {"max": 0.2}})
    assert study.subjects.tolist() == ["p1", "p3", "p4", "p5"]


def test_a_range_of_motion_needs_motion(tmp_path, executor):
    with pytest.raises(InputError, match="no column 'mean_fd', and no confounds"):
        study_with(tmp_path, executor, {}, where={"mean_fd": {"max": 0.2}})


def test_a_pools_range_applies_to_each_members_own_column(tmp_path):
    motion = np.tile([0.1, 0.11, 0.12, 0.13, 0.5], 4)
    members = {}
    for seed, column in enumerate(["mean_fd", "func_mean_fd"]):
        config = map_study(tmp_path / column, noise(seed, 20), y=[0, 1] * 10, **{column: motion})
        members[f"m{seed}"] = config["dataset"]
    dataset = {"source": "pooled", "datasets": members, "where": {"mean_fd": {"max": 0.2}}}
    quality = analyse(config, dataset=dataset).quality
    assert quality["mean_fd"].tolist() == [*motion, *motion]
    assert (quality["left_out"] != "").tolist() == [*(motion > 0.2), *(motion > 0.2)]


def test_each_members_range_counts_only_its_own_exclusions(tmp_path, executor):
    members = {}
    for seed, limit in enumerate([0.2, 0.3]):
        motion = [None, 0.25, 0.35, *np.linspace(0.1, 0.19, 17)]
        config = map_study(tmp_path / str(seed), noise(seed, 20), y=[0, 1] * 10, mean_fd=motion)
        members[f"m{seed}"] = config["dataset"] | {"where": {"mean_fd": {"max": limit}}}
    study = load_section(executor, {"source": "pooled", "datasets": members})
    assert study.exclusions == [
        "Keeping mean_fd at most 0.2 left out 3 samples (1 without a value): "
        "2 of 20 '0', 1 of 20 '1'.",
        "Keeping mean_fd at most 0.3 left out 2 samples (1 without a value): "
        "2 of 20 '0', 0 of 20 '1'.",
    ]
    assert study.quality["left_out"][:2].tolist() == [
        "no value for `mean_fd` (`where`)",
        "`mean_fd` is not at most 0.2 (`where`)",
    ]
