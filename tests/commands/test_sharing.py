"""What people pass on, a saved model and the report, gives nobody away."""

import json
from unittest import mock

import numpy as np
import pytest

import graphfmri
from graphfmri import InputError
from graphfmri.report.figures import drawing, prediction_figures
from tests.cases import coupled_series, map_study, series_study
from tests.data.builders import noise

ROWS = np.arange(40)


def fit(config, folder, **options):
    return graphfmri.fit(config, out=folder / "out", jobs=1, **options)


@pytest.mark.parametrize(
    ("column", "named"),
    [
        (lambda n: np.where(n > ROWS, "rare", "usual"), "ward is 'rare'"),
        (lambda n: 1.0 * (n > ROWS), "unusual value of 'ward'"),
    ],
    ids=["a level", "a number"],
)
def test_a_covariate_that_under_five_people_have_needs_consent(tmp_path, column, named):
    def study(n_people):
        config = map_study(tmp_path, noise(0, 40, 6), y=ROWS % 2, ward=column(n_people))
        return config | {"model": {"method": "ridge", "covariates": "ward"}}

    for n_people in (1, 4):
        with pytest.raises(InputError, match=f"data of {n_people} subject.*{named}.*at least 5"):
            fit(study(n_people), tmp_path)
    assert fit(study(1), tmp_path, with_training_data=True).exists()
    assert fit(study(5), tmp_path).exists()


def test_people_are_counted_and_not_their_rows(tmp_path):
    site = np.where(ROWS < 8, "small", "large")
    config = map_study(tmp_path, noise(0, 40, 6), y=ROWS % 2, subject=ROWS // 2, site=site)
    with pytest.raises(InputError, match="4 subjects: the site 'small'"):
        fit(config | {"model": {"method": "ridge", "harmonize": "combat"}}, tmp_path)
    assert fit(config, tmp_path).exists()  # nothing is fitted to that site alone


def test_a_small_class_a_rare_region_and_a_single_person_need_consent(tmp_path):
    maps = noise(0, 40, 20)
    with pytest.raises(InputError, match="3 subjects: the class 'True'"):
        fit(map_study(tmp_path, maps, y=ROWS < 3), tmp_path)
    one = map_study(tmp_path, maps, y=ROWS % 2, subject=0, run=ROWS // 4)
    with pytest.raises(InputError, match="1 subject: all that it is trained on"):
        fit(one | {"cv": {"group": "run", "within_subject": True}}, tmp_path)
    maps[2:, 4] = np.nan
    with pytest.raises(InputError, match="2 subjects: those who have the region '5'"):
        fit(map_study(tmp_path, maps, y=ROWS % 2), tmp_path)


def test_someone_who_is_alone_only_in_a_combination_of_covariates_needs_consent(tmp_path):
    columns = {"ward": np.where(ROWS < 20, "a", "b"), "coil": np.where(ROWS < 21, "c", "d")}
    config = map_study(tmp_path, noise(0, 40, 6), y=ROWS % 2, **columns)
    with pytest.raises(InputError, match="One subject is so unlike the others in ward, coil"):
        fit(config | {"model": {"method": "ridge", "covariates": ["ward", "coil"]}}, tmp_path)


@pytest.mark.parametrize("command", [graphfmri.run, graphfmri.explain])
def test_the_report_holds_no_ids_and_no_paths(tmp_path, command):
    people = [f"NDAR{row // 2:02}X" for row in range(24)]
    groups = [None, None, *["rest", "task"] * 11]
    config = series_study(tmp_path / "private", coupled_series(12), subject=people, group=groups)
    config["dataset"]["where"] = {"subject": sorted(set(people))[:-1]}
    config["cv"] = {"folds": 2, "holdout": {"subject": ["NDAR03X", "NDAR04X"]}}
    folder = command(config | {"permutations": 19}, out=tmp_path / "out", jobs=1).folder
    page = (folder / "report.html").read_text(encoding="utf-8")
    for text in [
        page,
        *(path.read_text(encoding="utf-8") for path in folder.glob("figures/*.svg")),
    ]:
        assert "NDAR0" not in text
        assert str(tmp_path) not in text
    assert "Left out 2 samples: no value for" in page
    assert "subject: 11 values" in page
    assert "NDAR00X" in " ".join(json.loads((folder / "provenance.json").read_text())["notes"])


@pytest.mark.parametrize(
    ("module", "name"),
    [(prediction_figures, "_confusion"), (drawing.Figure, "savefig")],
    ids=["made", "saved"],
)
def test_a_figure_that_cannot_be_drawn_costs_nothing_else(tmp_path, capsys, module, name):
    with mock.patch.object(module, name, side_effect=ValueError("Too many bins")):
        folder = graphfmri.run(series_study(tmp_path), out=tmp_path / "out", jobs=1).folder
    assert "could not be drawn (ValueError: Too many bins)" in capsys.readouterr().err
    assert "could not be drawn" in (folder / "report.html").read_text(encoding="utf-8")
    assert len(graphfmri.load_results(folder).scores) == 7
    assert list(folder.glob("maps/*.csv"))
    assert (folder / "figures/scores.png").exists() == (name == "_confusion")


def test_values_that_are_equal_but_for_rounding_still_have_a_histogram():
    values = 0.3 + np.array([0, 1, 2]) * 2.0**-54
    assert np.histogram(values, drawing.bin_edges(values, 8))[0].sum() == 3
