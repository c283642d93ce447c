"""`model.centre: subject` equals centring by hand, and is refused where it would mislead."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.errors import InputError
from graphfmri.methods.features import features
from graphfmri.methods.steps.centring import CentreWithinPeople
from graphfmri.methods.steps.combat import SUBJECT
from graphfmri.validation.exact import shared_grams
from tests.cases import analyse, coupled_series, map_study, ring, score, series_study
from tests.validation.test_routes import route

N_PEOPLE = 15
PERSON = np.tile(np.arange(N_PEOPLE), 4)  # a person's rows are far apart
CONDITION = np.repeat([0, 1, 0, 1], N_PEOPLE)
CENTRED = {"method": "ridge", "centre": "subject"}
CV = {"folds": 3, "inner": 3, "holdout": {"part": "test"}}


def personal_maps(n_regions=12, effect=1.0):
    """People differ far more than conditions do."""
    random = np.random.default_rng(0)
    maps = 5 * random.normal(size=(N_PEOPLE, n_regions))[PERSON]
    maps += random.normal(size=maps.shape)
    maps[:, :6] += effect * CONDITION[:, None]
    return maps


def by_hand(maps):
    frame = pd.DataFrame(maps)
    return (frame - frame.groupby(PERSON).transform("mean")).to_numpy()


def study(folder, maps, **columns):
    folder.mkdir(exist_ok=True)
    usual = {
        "subject": PERSON,
        "y": np.array(["rest", "task"])[CONDITION],
        "part": np.where(PERSON < 12, "train", "test"),
        "drift": np.random.default_rng(1).normal(size=len(PERSON)) + PERSON / 5,
        "run": np.repeat(np.arange(4), N_PEOPLE),
    }
    config = map_study(folder, maps, graph=ring(maps.shape[1]), **usual | columns)
    return config | {"model": CENTRED, "cv": CV}


def assert_equals_centring_by_hand(folder, maps, model, atol=1e-7, **changes):
    centred = analyse(study(folder / "raw", maps), model=model | {"centre": "subject"}, **changes)
    plain = analyse(study(folder / "by_hand", by_hand(maps)), model=model, **changes)
    np.testing.assert_allclose(centred.predictions.score, plain.predictions.score, atol=atol)
    return centred


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("regions", {"method": "ridge"}),
        ("regions", {"method": "ridge", "select": 8, "pca": 5, "covariates": ["drift"]}),
        ("sgwt", {"method": "ridge"}),
    ],
)
def test_it_equals_centring_by_hand(tmp_path, method, model):
    with mock.patch.object(features, "_MOST_ACTIVITY_ROWS_PER_CHUNK", 8):
        results = assert_equals_centring_by_hand(tmp_path, personal_maps(), model, features=method)
    assert "relative to the same person's other samples" in " ".join(results.table.split())


def test_a_learning_curve_has_centred_rows(tmp_path):
    cv = CV | {"training_subjects": [5]}
    assert_equals_centring_by_hand(tmp_path, personal_maps(), {"method": "ridge"}, cv=cv)


def test_a_missing_region_stays_out_of_the_mean(tmp_path):
    maps = personal_maps()
    maps[[0, 16, 17], [1, 1, 2]] = np.nan
    assert_equals_centring_by_hand(tmp_path, maps, {"method": "ridge"})


def test_a_feature_that_a_person_always_has_is_exactly_zero():
    rows = np.full((6, 1), 0.1)
    assert rows[:3].sum() / 3 != 0.1
    assert not CentreWithinPeople.transform({}, rows, {SUBJECT: np.repeat(["a", "b"], 3)}).any()


def test_shared_gram_matrices_are_of_centred_rows(tmp_path):
    model = {"method": "ridge", "scale": False}
    with mock.patch.object(shared_grams, "_FEWEST_PRODUCTS", 0):
        results = assert_equals_centring_by_hand(tmp_path, personal_maps(n_regions=70), model)
    assert "Gram matrices" in results.provenance["tasks_run"]


def test_the_iterative_route_centres_and_saves(tmp_path):
    config = study(tmp_path, personal_maps()) | {"model": CENTRED | {"covariates": ["drift"]}}
    exact = analyse(config).predictions
    with route(is_iterative=True):
        iterated = analyse(config)
        model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    assert "Columns" in iterated.provenance["tasks_run"]
    np.testing.assert_allclose(iterated.predictions.score, exact.score, atol=1e-3)
    predicted = graphfmri.predict(model, config, jobs=1, write=False)
    held_out = exact.query("split == 'test'")
    np.testing.assert_allclose(predicted.score[PERSON >= 12], held_out.score, atol=1e-3)


def test_a_tested_person_changes_no_one_elses_prediction(tmp_path):
    maps = personal_maps()
    before = analyse(study(tmp_path / "before", maps)).predictions
    maps[0] += 100
    after = analyse(study(tmp_path / "after", maps)).predictions
    is_changed = before["sample"].isin(before["sample"][before.subject.astype(int) == 0])
    beside_them = (before.split == "cv") & (before.fold == before.fold[is_changed].iloc[0])
    others = beside_them & ~is_changed
    assert others.any()
    np.testing.assert_allclose(after.score[others], before.score[others], atol=1e-9)


def test_it_finds_an_effect_that_peoples_differences_hide(tmp_path):
    config = study(tmp_path, personal_maps(n_regions=20, effect=1.5)) | {"cv": {"folds": 3}}
    results = analyse(config, model={"method": "ridge", "centre": ["none", "subject"]})
    assert score(results, "accuracy", "regions,ridge") < 0.75
    assert score(results, "accuracy", "regions,ridge,centre=subject") > 0.85


def test_errors_of_a_quantity_are_on_its_own_scale(tmp_path):
    """The features tell each trial's deviation perfectly, and each person's level too."""
    random = np.random.default_rng(0)
    levels = random.normal(size=N_PEOPLE)[PERSON]
    ratings = 50 + levels + random.normal(size=len(PERSON))
    maps = ratings[:, None] + 0.01 * random.normal(size=(len(PERSON), 12))
    results = analyse(study(tmp_path, maps, y=ratings), cv={"folds": 3})
    rows = results.predictions
    assert score(results, "rmse") == pytest.approx(((rows.y_pred - rows.y_true) ** 2).mean() ** 0.5)
    share_within = by_hand(ratings).var() / ratings.var()
    assert score(results, "r2") <= share_within
    assert score(results, "pearson_within") > 0.95
    assert f"{1 - share_within:.0%} of its variance" in " ".join(results.table.split())


def test_people_with_one_class_are_counted(tmp_path):
    classes = np.where((CONDITION == 0) | (PERSON < 2), "rest", "task")
    table = analyse(study(tmp_path, personal_maps(), y=classes)).table
    assert "2 subjects with a single class" in " ".join(table.split())


@pytest.mark.parametrize(
    ("columns", "cv", "words"),
    [
        ({"y": np.where(PERSON % 2, "a", "b")}, CV, "each subject has one value of it"),
        ({"y": 20 + 3 * PERSON + 0.5 * CONDITION}, CV, "100% of its variance lies between people"),
        ({"subject": [99, *PERSON[1:]]}, CV, r"1 subject has only one \(99\)"),
        ({"subject": [*PERSON[:-1], 99]}, CV, r"1 subject has only one \(99\)"),  # held out
        ({}, {"folds": 4, "group": "run", "within_subject": True}, "would leak"),
        (
            {"subject": 0 * PERSON},
            {"folds": 4, "group": "run", "within_subject": True},
            "one person",
        ),
    ],
)
def test_it_is_refused(tmp_path, columns, cv, words):
    with pytest.raises(InputError, match=words):
        analyse(study(tmp_path, personal_maps(), **columns), cv=cv)


@pytest.mark.parametrize(("longer", "is_refused"), [("aaab", True), ("aabb", False)])
def test_only_a_linear_model_may_have_counts_that_follow_the_target(tmp_path, longer, is_refused):
    people = ["ab", longer] * 10
    subjects = np.repeat(np.arange(20), [len(classes) for classes in people])
    config = map_study(tmp_path, personal_maps(), subject=subjects, y=list("".join(people)))
    graphfmri.check(config | {"model": CENTRED}, jobs=1)
    refusal = pytest.raises(InputError, match="number of a person's samples")
    with refusal if is_refused else nullcontext():
        graphfmri.check(config | {"model": CENTRED | {"method": "mlp"}}, jobs=1)


def test_explain_compares_within_people_with_or_without_it(tmp_path):
    config = study(tmp_path, personal_maps()) | {"permutations": 19, "report": False}
    centred = graphfmri.explain(config, out=tmp_path / "a", jobs=1)
    plain = graphfmri.explain(config | {"model": "ridge"}, out=tmp_path / "b", jobs=1)
    pd.testing.assert_frame_equal(
        centred.effects[["t", "p_value"]], plain.effects[["t", "p_value"]]
    )


def test_a_saved_model_centres_after_its_embedding_and_needs_a_persons_samples(tmp_path):
    columns = {"part": ["train"] * 20 + ["test"] * 4, "site": list("aabb" * 6)}
    config = series_study(tmp_path, coupled_series(n_subjects=12), **columns) | {
        "features": {"method": "tangent", "shrinkage": 0.5},
        "model": CENTRED | {"harmonize": "combat"},
        "cv": CV,
    }
    expected = analyse(config).predictions.query("split == 'test'")
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)

    def predict(*changes):
        return graphfmri.predict(model, config, set=list(changes), jobs=1, write=False)

    found = predict("dataset.where={part: test}")
    np.testing.assert_allclose(found.score, expected.score, atol=1e-6)
    np.testing.assert_allclose(found.score.to_numpy()[::2], -found.score.to_numpy()[1::2])
    with pytest.raises(InputError, match="needs several of everyone at once, but 12 subjects"):
        predict("dataset.where={group: task}")
