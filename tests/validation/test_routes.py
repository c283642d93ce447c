"""Ridge's iterative route gives the exact one's results."""

import threading
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.inference.relevance import relevance
from graphfmri.numerics.solvers import newton, support_vectors
from graphfmri.pipeline import make_plan
from graphfmri.runtime.executor import open_executor
from graphfmri.validation import cost
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.exact import shared_grams
from graphfmri.validation.iterative import feature_chunks, iterative_ridge
from tests.cases import analyse, map_study, score, series_study

FOLDS = {"folds": 3, "inner": 3}


@contextmanager
def route(is_iterative):
    """Whatever the size, and with the features in several chunks."""
    chosen = property(lambda work: is_iterative and work.can_iterate)
    with (
        mock.patch.object(cost.Workload, "is_iterative", chosen),
        mock.patch.multiple(feature_chunks, _VALUES_IN_A_CHUNK=1, _FEWEST_FEATURES_IN_A_CHUNK=700),
    ):
        yield


def by_both_routes(function, *arguments, **options):
    results = []
    for is_iterative in (False, True):
        with route(is_iterative):
            results.append(function(*arguments, **options))
    return results


def assert_close(iterated, exact):
    iterated = np.asarray(iterated, float)
    exact = np.asarray(exact, float)
    assert np.abs(iterated - exact).max() < 0.001 * exact.std()


def assert_same_predictions(config):
    exact, iterated = by_both_routes(analyse, config)
    assert "Columns" in iterated.provenance["tasks_run"]
    assert "Columns" not in exact.provenance["tasks_run"]
    for variant, rows in exact.predictions.groupby("variant"):
        iterated_rows = iterated.predictions[iterated.predictions.variant == variant]
        columns = list(rows.filter(like="score").dropna(axis=1)) or ["y_pred"]
        assert_close(iterated_rows[columns], rows[columns])
    return exact, iterated


def simulated_edges(effect_on_factors):
    """2000 simulated edges of 300 people at three sites, and their table.

    As in real scans, a few directions hold much of the variance, which is what makes the solver's
    work hard. Diagnosis, age and sex are all tied to the site. They change each edge a little, and
    the strong directions by `effect_on_factors`.
    """
    random = np.random.default_rng(0)
    site = np.repeat([0, 1, 2], [160, 60, 80])
    patient = random.random(300) < np.array([0.45, 0.3, 0.65])[site]
    female = random.random(300) < np.array([0.25, 0.35, 0.1])[site]
    age = np.array([15, 10, 22])[site] * random.lognormal(0, 0.3, 300)
    causes = np.column_stack([np.eye(3)[site], patient, female, (age - age.mean()) / age.std()])
    factors = random.normal(size=(300, 150))
    factors += effect_on_factors * causes @ np.random.default_rng(1).normal(size=(6, 150))
    factors *= 3 / np.arange(1, 151) ** 0.8
    edges = factors @ random.normal(size=(150, 2000)) + random.normal(size=(300, 2000))
    edges += 0.15 * causes @ random.normal(size=(6, 2000))
    table = {
        "site": np.array(["a", "b", "c"])[site],
        "diagnosis": 1 + patient,
        "sex": 1 + female,
        "age": age.round(2),
    }
    return 0.3 + edges / 20, pd.DataFrame(table)


@pytest.fixture(scope="module")
def wide():
    return simulated_edges(effect_on_factors=0.2)


def edge_study(folder, edges, table, y):
    columns = table[["site", "age", "sex"]].to_dict("series")
    return map_study(folder, edges, y=y, **columns) | {"cv": FOLDS}


@pytest.mark.parametrize(
    "target, model",
    [
        ("diagnosis", {}),
        ("diagnosis", {"covariates": ["age", "sex", "site"], "scale": [True, False]}),
        ("sex", {"priors": ["equal", "training"]}),
        ("age", {"covariates": ["sex"], "alpha": ["auto", 30]}),
    ],
)
def test_classes_covariates_and_tied_sites(wide, tmp_path, target, model):
    config = edge_study(tmp_path, *wide, wide[1][target])
    assert_same_predictions(config | {"model": {"method": "ridge", **model}})


def test_an_effect_that_only_a_weak_penalty_finds(tmp_path):
    """The strong directions are noise, so the loss can rise before it falls."""
    edges, table = simulated_edges(effect_on_factors=0)
    assert_same_predictions(map_study(tmp_path, edges, y=table.diagnosis) | {"cv": FOLDS})


def test_gaps_offsets_units_and_constant_features(wide, tmp_path):
    edges = wide[0].copy()
    random = np.random.default_rng(0)
    edges[random.random(edges.shape) < 0.01] = np.nan
    edges[:, :100] += 1e4
    edges[:, 100:200] /= 1e9
    edges[:, 200] = 3
    config = edge_study(tmp_path, edges, wide[1], wide[1].diagnosis)
    assert_same_predictions(config | {"dataset": config["dataset"] | {"nuisance": "keep"}})


def test_real_edges_of_three_sites(real_data):
    dataset = {"source": "abide", "where": {"SITE_ID": ["NYU", "KKI", "USM"]}}
    assert_same_predictions(
        {"dataset": dataset, "features": "direct", "model": "ridge", "cv": FOLDS}
    )


def test_many_classes_within_people(wide, tmp_path):
    subject, condition = np.divmod(np.arange(300), 6)
    patterns = np.random.default_rng(1).normal(0, 0.01, (6, 2000))
    maps = wide[0] + patterns[condition]
    config = map_study(tmp_path, maps, subject=subject, y=np.array(list("abcdef"))[condition])
    assert_same_predictions(config | {"cv": FOLDS})


def test_real_maps_of_many_classes(real_data):
    dataset = {
        "source": "table",
        "path": str(real_data / "hcp/task_maps.tsv"),
        "target": "condition",
    }
    dataset["maps"] = str(real_data / "hcp/task_maps.npy")
    assert_same_predictions(
        {"dataset": dataset, "features": "regions", "model": "ridge", "cv": FOLDS}
    )


@pytest.fixture
def scans(tmp_path):
    """90 series in 28 regions, which share four networks. These differ between two groups."""
    random = np.random.default_rng(0)
    common, change = random.normal(size=(2, 4, 28))
    series = []
    for scan in range(90):
        loadings = common + random.normal(0, 0.4, common.shape) + 0.15 * (scan % 2) * change
        series.append(random.normal(size=(120, 4)) @ loadings + random.normal(size=(120, 28)))
    columns = {"subject": range(90), "noise": random.normal(size=90)}
    return series_study(tmp_path, series, **columns) | {"cv": FOLDS}


def test_band_weights_selection_and_permutations(scans):
    features = ["direct", "logarithm", {"method": "multiband", "levels": 2}]
    changes = {"features": features, "selected": True, "permutations": 9}
    exact, iterated = assert_same_predictions(scans | changes)
    pd.testing.assert_frame_equal(iterated.folds, exact.folds, rtol=1e-4, atol=0.01)
    assert score(iterated, "auc", "selected", column="p_value") == 0.1


def test_maps(scans):
    def maps():
        features = {"method": "multiband", "levels": 2}
        model = {"method": "ridge", "covariates": ["noise"]}
        with open_executor(1) as executor:
            plan = make_plan(load_config(scans | {"features": features, "model": model}), executor)
            (outcomes,) = cross_validate(plan.variants, executor)
            return relevance(plan.variants[0], outcomes, executor).values

    exact, iterated = by_both_routes(maps)
    for name in ("pattern", "weight"):
        assert np.abs(iterated[name] - exact[name]).max() < 0.002 * np.abs(exact[name]).max()


def test_lesions(scans, tmp_path):
    names = pd.DataFrame({"name": [f"r{n}" for n in range(28)], "network": list("abcd" * 7)})
    names.to_csv(tmp_path / "names.csv", index=False)
    config = scans | {"parcellation": {"names": str(tmp_path / "names.csv")}, "permutations": 20}
    exact, iterated = by_both_routes(graphfmri.explain, config, jobs=1, write=False)
    assert len(exact.networks.dropna(axis=1, how="all").filter(like="without").columns)
    pd.testing.assert_frame_equal(iterated.networks, exact.networks, atol=0.02)


@pytest.mark.parametrize("target", ["sex", "age"])
def test_a_saved_model(wide, tmp_path, target):
    config = edge_study(tmp_path, *wide, wide[1][target])
    config["model"] = {"method": "ridge", "covariates": ["site"]}
    changed = wide[0][::-1] + np.random.default_rng(2).normal(0, 0.1, wide[0].shape)
    new = edge_study(tmp_path / "new", changed, wide[1], wide[1][target])

    def predictions():
        model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
        predicted = graphfmri.predict(model, new, jobs=1, write=False)
        return predicted.score if target == "sex" else predicted.y_pred

    exact, iterated = by_both_routes(predictions)
    assert_close(iterated, exact)


def test_labels_that_only_follow_the_site_score_at_chance(wide, tmp_path):
    edges, table = wide
    scores = []
    for seed in range(10, 14):  # not those that made the edges
        probabilities = np.where(table.site == "a", 0.75, 0.25)
        y = 1 * (np.random.default_rng(seed).random(len(table)) < probabilities)
        with route(True):
            scores.append(score(analyse(edge_study(tmp_path, edges, table, y)), "auc"))
    assert abs(np.mean(scores) - 0.5) < 0.06


def test_a_test_rows_label_and_data_reach_no_other_prediction_of_its_fold(wide, tmp_path):
    edges = wide[0].copy()
    table = wide[1]
    y = np.random.default_rng(0).normal(size=len(edges)) + 5 * edges[:, 0]

    def held_out(name):
        part = np.where(np.arange(len(y)) % 5, "train", "test")
        config = map_study(tmp_path / name, edges, y=y, part=part, age=table.age)
        config |= {"model": {"method": "ridge", "covariates": ["age"]}}
        with route(True):
            predictions = analyse(config, cv=FOLDS | {"holdout": {"part": "test"}}).predictions
        return predictions.query("split == 'test'").sort_values("sample").y_pred.to_numpy()

    before = held_out("a")
    y[::5] = 1000 * y[::5]
    edges[0] = -20 * edges[0]
    assert_close(held_out("b")[1:], before[1:])


@pytest.mark.parametrize(
    "model, limit",
    [
        ("ridge", (iterative_ridge, "MOST_STEPS")),
        ("svm", (support_vectors, "MOST_STEPS")),
        ("logistic", (newton, "MOST_STEPS")),
    ],
)
def test_a_solver_that_stops_early_says_so(tmp_path, model, limit):
    config = series_study(tmp_path) | {"model": model}
    options = {"jobs": 1, "cache": False}
    with route(True):
        assert "converge" not in graphfmri.run(config, write=False, **options).table
        with mock.patch.object(*limit, 1):
            assert "did not converge" in graphfmri.run(config, write=False, **options).table


@pytest.mark.parametrize("features", ["logarithm", {"method": "multiband", "levels": 2}])
def test_one_gram_matrix_for_all_folds_equals_one_for_each(scans, monkeypatch, features):
    config = scans | {"features": features, "model": ["ridge", "svm"]}
    apart = graphfmri.run(config, jobs=1, cache=False, write=False)
    monkeypatch.setattr(shared_grams, "_FEWEST_PRODUCTS", 0)
    shared = analyse(config)
    assert "Gram matrices" in set(shared.provenance["tasks_run"]) - set(
        apart.provenance["tasks_run"]
    )
    np.testing.assert_allclose(shared.predictions.score, apart.predictions.score, atol=1e-4)


def test_folds_fill_their_own_gaps_where_a_gram_matrix_could_be_shared(wide, tmp_path, monkeypatch):
    edges = wide[0].copy()
    edges[7, 1500] = np.nan
    config = edge_study(tmp_path, edges, wide[1], edges[:, 0])
    config |= {"model": {"method": "ridge", "scale": False}}
    config["dataset"] |= {"nuisance": "keep"}
    apart = graphfmri.run(config, jobs=1, cache=False, write=False)
    monkeypatch.setattr(shared_grams, "_FEWEST_PRODUCTS", 0)
    shared = analyse(config)
    assert "Gram matrices" in shared.provenance["tasks_run"]
    np.testing.assert_array_equal(shared.predictions.y_pred, apart.predictions.y_pred)


def test_two_cores_give_the_digits_of_one(wide, tmp_path, monkeypatch):
    # Without a site there is no control, and so a single task, which gets both cores.
    config = map_study(tmp_path, wide[0], y=wide[1].diagnosis) | {"cv": FOLDS}
    monkeypatch.setattr("graphfmri.runtime.executor._HEAVY_TASK_BYTES", 0)
    read_chunk = feature_chunks.FeatureChunks._read

    def scores_and_threads(jobs):
        """The threads are those that read the features during the fit."""
        threads = set()

        def watched(chunks, index):
            threads.add(threading.get_ident())
            return read_chunk(chunks, index)

        with route(True), mock.patch.object(feature_chunks.FeatureChunks, "_read", watched):
            results = graphfmri.run(config, jobs=jobs, cache=False, write=False)
        return results.predictions.score, threads

    on_one, threads_of_one = scores_and_threads(1)
    on_two, threads_of_two = scores_and_threads(2)
    assert len(threads_of_one) == 1
    assert len(threads_of_two - threads_of_one) >= 2
    np.testing.assert_array_equal(on_one, on_two)


@pytest.mark.parametrize("alpha", ["auto", 200])
def test_a_wild_test_row_does_not_end_the_fit_early(wide, tmp_path, alpha):
    edges = wide[0].copy()
    table = wide[1]
    edges[0] *= 1e5
    part = np.where(np.arange(len(edges)) % 5, "train", "test")
    config = map_study(tmp_path, edges, y=table.age, part=part)
    config |= {
        "model": {"method": "ridge", "alpha": alpha},
        "cv": FOLDS | {"holdout": {"part": "test"}},
    }
    exact, iterated = (
        results.predictions.query("split == 'test' and sample > 0").y_pred
        for results in by_both_routes(analyse, config)
    )
    assert_close(iterated, exact)
