"""Nothing about a test row may reach anything that is fitted."""

import numpy as np
import pytest

from graphfmri import InputError
from tests.cases import analyse, coupled_series, map_study, ring, score, series_study

EVERYTHING = {
    "graph": ["correlation", {"data": "training", "knn": 3}],
    "features": [
        "direct",
        {"method": "dissimilarity", "prototypes": [None, 4]},
        {"method": "spectral", "components": 3},
        "tangent",
        {"method": ["multiband", "energy"], "levels": 2},
    ],
    "model": [
        {"method": "svm", "covariates": ["age"]},
        {"method": "ridge", "select": 3, "pca": 2},
        {"method": "functional_trees", "trees": 3, "min_leaf": 2},
    ],
    "exclude": [
        {
            "graph.data": "training",
            "features": ["direct", "dissimilarity", "spectral", "tangent", "multiband"],
        }
    ],
    "cv": {"method": "leave_one_subject_out", "inner": 2},
    "selected": True,
}
SERIES = coupled_series(n_subjects=6, coupling=0.5)
AGES = [20 + row // 2 for row in range(12)]


def scores_of(results, samples):
    rows = results.predictions.sort_values(["variant", "sample"])
    return rows.loc[rows["sample"].isin(samples), "score"].to_numpy()


@pytest.fixture
def original(tmp_path):
    return analyse(series_study(tmp_path / "a", SERIES, age=AGES), **EVERYTHING)


def test_a_held_out_subjects_labels_change_none_of_that_folds_predictions(tmp_path, original):
    labels = ["task", "rest", *["rest", "task"] * 5]
    changed = analyse(series_study(tmp_path / "b", SERIES, age=AGES, group=labels), **EVERYTHING)
    np.testing.assert_array_equal(scores_of(changed, [0, 1]), scores_of(original, [0, 1]))
    assert (scores_of(changed, [2]) != scores_of(original, [2])).any()


def test_a_held_out_samples_data_change_no_other_prediction_of_its_fold(tmp_path, original):
    series = SERIES.copy()
    series[0] = 50 * coupled_series(coupling=9, seed=5)[1]
    changed = analyse(series_study(tmp_path / "b", series, age=[950, *AGES[1:]]), **EVERYTHING)
    np.testing.assert_array_equal(scores_of(changed, [1]), scores_of(original, [1]))
    assert (scores_of(changed, [0]) != scores_of(original, [0])).any()


def test_the_hold_out_influences_no_score_or_choice_of_cross_validation(tmp_path):
    random = np.random.default_rng(0)
    maps = random.normal(size=(40, 12))
    y = random.normal(size=40)
    maps[5, 3] = np.nan
    parts = ["train"] * 30 + ["test"] * 10
    settings = {
        "features": ["regions", "fourier", "sgwt", "weighted_sgwt"],
        "model": {"method": "lasso", "pca": 5},
        "cv": {"folds": 3, "holdout": {"part": "test"}},
        "selected": True,
        "permutations": 5,
    }
    first = analyse(map_study(tmp_path / "a", maps, ring(12), y=y, part=parts), **settings)
    maps[30:] = 100 * maps[30:] + 7
    y[30:] = 50 * y[30:]
    second = analyse(map_study(tmp_path / "b", maps, ring(12), y=y, part=parts), **settings)
    assert first.scores.query("split == 'cv'").equals(second.scores.query("split == 'cv'"))
    choices = ["variant", "split", "alpha", "chosen"]
    assert first.folds[choices].equals(second.folds[choices])


def test_a_subject_on_both_sides_is_refused(tmp_path):
    config = series_study(tmp_path, visit=["first", "second"] * 10)
    with pytest.raises(InputError, match="'p00' is only partly in cv.holdout"):
        analyse(config, cv={"holdout": {"visit": "second"}})
    with pytest.raises(InputError, match="'p00' has several values of 'visit'"):
        analyse(config, cv={"method": "leave_one_group_out", "group": "visit"})


def test_a_group_graph_from_the_samples_themselves_is_refused(tmp_path):
    config = series_study(tmp_path)
    with pytest.raises(InputError, match="shares scans"):
        analyse(config, features="energy", graph={"data": config["dataset"]})


def test_the_target_cannot_be_a_covariate(tmp_path):
    with pytest.raises(InputError, match="target cannot be a covariate"):
        analyse(series_study(tmp_path), model={"method": "ridge", "covariates": "Group"})


@pytest.mark.parametrize(
    "cv",
    [
        {"method": "kfold", "folds": 3, "repeats": 2},
        {"method": "leave_one_subject_out"},
        {"method": "leave_one_group_out", "group": "site"},
        {"method": "split", "test_size": 0.3},
    ],
)
def test_a_subjects_windows_stay_in_one_fold(tmp_path, cv):
    config = series_study(tmp_path, site=[row // 8 for row in range(20)])
    predictions = analyse(config, dataset={**config["dataset"], "window": 20}, cv=cv).predictions
    by_subject = predictions.groupby(["repeat", "subject"])["fold"]
    assert (by_subject.nunique() == 1).all()
    assert (by_subject.size() == 8).all()


def test_within_subject_cannot_score_by_recognising_people(tmp_path):
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(8), 6)
    maps = 5 * random.normal(size=(8, 10))[person] + random.normal(size=(48, 10))
    cv = {"method": "leave_one_group_out", "group": "run", "within_subject": True}
    columns = {"subject": person, "run": np.tile([1, 1, 2, 2, 3, 3], 8)}
    with pytest.raises(InputError, match="only need to recognise people"):
        analyse(map_study(tmp_path, maps, y=person % 2, **columns), cv=cv)
    scores = []
    p_values = []
    for _ in range(8):
        config = map_study(tmp_path, maps, y=person + random.normal(size=48), **columns)
        results = analyse(config, cv=cv, permutations=39)
        scores.append(score(results, "r2"))
        p_values.append(score(results, "r2", column="p_value"))
    assert np.mean(scores) > 0.5
    assert np.median(p_values) > 0.2


@pytest.mark.parametrize("length", ["match", "shortest"])
@pytest.mark.parametrize("change", ["label", "tr", "length", "coverage", "site"])
def test_nothing_about_a_held_out_series_reaches_the_training_rows(tmp_path, change, length):
    """Each person has two scans of unequal length, and one label."""
    series = [scan[: 60 + 20 * (row % 2)] for row, scan in enumerate(coupled_series(n_subjects=14))]
    columns = {"group": list("aabb" * 7), "tr": [1.0] * 28, "site": list("xxxxyyyy" * 4)[:28]}
    settings = {
        "features": ["direct", {"method": "multiband", "levels": 2}],
        "cv": {"folds": 2, "holdout": {"part": "test"}},
        "permutations": 9,
    }
    cv_tables = []
    for name in ("before", "after"):
        config = series_study(
            tmp_path / name, series, part=["train"] * 20 + ["test"] * 8, **columns
        )
        results = analyse(
            config, dataset=config["dataset"] | {"tr": None, "length": length}, **settings
        )
        cv_tables.append(
            [frame.query("split == 'cv'") for frame in (results.predictions, results.scores)]
        )
        if change == "length":
            series[-1] = series[-1][:30]
        elif change == "coverage":
            series[-1][:, 0] = series[-2][:, 0] = 0
        else:
            column, values = {
                "label": ("group", "ab"),
                "tr": ("tr", (3.0, 3.0)),
                "site": ("site", "zz"),
            }[change]
            columns[column][-2:] = values
    for before, after in zip(*cv_tables, strict=True):
        np.testing.assert_array_equal(before.select_dtypes("number"), after.select_dtypes("number"))


def test_a_group_graph_from_other_scans_of_the_same_people_is_refused(tmp_path):
    config = series_study(tmp_path / "task", subject=[f"sub-{row // 2:02}" for row in range(20)])
    rest = series_study(tmp_path / "rest", coupled_series(seed=1), subject=range(8, 28))["dataset"]
    with pytest.raises(InputError, match="shares 2 subjects with the dataset, such as 'sub-08'"):
        analyse(config, features="energy", graph={"data": rest})
    others = rest | {"where": {"subject": list(range(10, 28))}}
    assert score(analyse(config, features="energy", graph={"data": others}), "auc") > 0.5
