"""Ridge's iterative route gives the exact one's results, on real data."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.inference.relevance import relevance
from graphfmri.models import newton, svm
from graphfmri.pipeline import make_plan
from graphfmri.runtime.executor import open_executor
from graphfmri.validation import cost, feature_chunks, iterative
from graphfmri.validation.crossval import cross_validate
from tests.cases import analyse, map_study, score, series_study

FOLDS = {"folds": 3, "inner": 3}


@contextmanager
def route(is_iterative):
    """Whatever the size, and with the columns in several blocks."""
    chosen = property(lambda work: is_iterative and work.can_iterate)
    with (
        mock.patch.object(cost.Workload, "is_iterative", chosen),
        mock.patch.multiple(feature_chunks, _VALUES_IN_A_CHUNK=1, _NARROWEST=700),
    ):
        yield


def by_both_routes(function, *arguments, **options):
    found = []
    for is_iterative in (False, True):
        with route(is_iterative):
            found.append(function(*arguments, **options))
    return found


def assert_close(found, exact):
    found, exact = np.asarray(found, float), np.asarray(exact, float)
    assert np.abs(found - exact).max() < 0.001 * exact.std()


def assert_same_predictions(config):
    exact, found = by_both_routes(analyse, config)
    assert "Columns" in found.provenance["tasks_run"]
    assert "Columns" not in exact.provenance["tasks_run"]
    for variant, rows in exact.predictions.groupby("variant"):
        own = found.predictions[found.predictions.variant == variant]
        columns = list(rows.filter(like="score").dropna(axis=1)) or ["y_pred"]
        assert_close(own[columns], rows[columns])
    return exact, found


@pytest.fixture(scope="module")
def abide(real_data, tmp_path_factory):
    """2000 edges of three sites' scans, and their table."""
    dataset = {"source": "abide", "where": {"SITE_ID": ["NYU", "KKI", "USM"]}}
    config = {"dataset": dataset, "features": "direct", "model": "ridge"}
    out = tmp_path_factory.mktemp("abide") / "features"
    graphfmri.export_features(config, out=out, jobs=1, cache=False)
    return np.load(out / "features.npy")[:, :6000:3], pd.read_csv(out / "samples.csv")


def edge_study(folder, edges, table, y):
    columns = {"site": table.SITE_ID, "age": table.AGE_AT_SCAN, "sex": table.SEX}
    return map_study(folder, edges, y=y, **columns) | {"cv": FOLDS}


@pytest.mark.parametrize(
    "target, model",
    [
        ("DX_GROUP", {}),
        ("DX_GROUP", {"covariates": ["age", "sex", "site"], "scale": [True, False]}),
        ("SEX", {"priors": ["equal", "training"]}),
        ("AGE_AT_SCAN", {"covariates": ["sex"], "alpha": ["auto", 30]}),
    ],
)
def test_classes_covariates_and_tied_sites(abide, tmp_path, target, model):
    config = edge_study(tmp_path, *abide, abide[1][target])
    assert_same_predictions(config | {"model": {"method": "ridge", **model}})


def test_gaps_offsets_units_and_constant_columns(abide, tmp_path):
    edges, random = abide[0].copy(), np.random.default_rng(0)
    edges[random.random(edges.shape) < 0.01] = np.nan
    edges[:, :100], edges[:, 100:200], edges[:, 200] = (
        edges[:, :100] + 1e4,
        edges[:, 100:200] / 1e9,
        3,
    )
    config = edge_study(tmp_path, edges, abide[1], abide[1].DX_GROUP)
    assert_same_predictions(config | {"dataset": config["dataset"] | {"nuisance": "keep"}})


def test_many_classes_within_people(real_data):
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
def scans(real_data, tmp_path):
    """Real series in 28 regions: the older half of a site against the younger."""
    folder = real_data / "ABIDE_pcp"
    table = pd.read_csv(next(folder.glob("Pheno*.csv"))).set_index("FILE_ID")
    files = sorted(folder.glob("cpac/*/NYU*.1D"))[::2]
    ages = np.array([table.AGE_AT_SCAN[file.name.split("_rois")[0]] for file in files])
    series = [np.loadtxt(file)[:, ::4] for file in files]
    columns = {"subject": range(len(files)), "group": np.where(ages > np.median(ages), "b", "a")}
    return series_study(tmp_path, series, **columns, noise=ages[::-1]) | {"cv": FOLDS}


def test_band_weights_selection_and_permutations(scans):
    features = ["direct", "logarithm", {"method": "multiband", "levels": 2}]
    changes = {"features": features, "selected": True, "permutations": 9}
    exact, found = assert_same_predictions(scans | changes)
    pd.testing.assert_frame_equal(found.folds, exact.folds, rtol=1e-4, atol=0.01)
    assert score(found, "auc", "selected", column="p_value") == 0.1


def test_maps(scans):
    def maps():
        features = {"method": "multiband", "levels": 2}
        model = {"method": "ridge", "covariates": ["noise"]}
        with open_executor(1) as executor:
            plan = make_plan(load_config(scans | {"features": features, "model": model}), executor)
            (outcomes,) = cross_validate(plan.variants, executor)
            return relevance(plan.variants[0], outcomes, executor).values

    exact, found = by_both_routes(maps)
    for name in ("pattern", "weight"):
        assert np.abs(found[name] - exact[name]).max() < 0.002 * np.abs(exact[name]).max()


def test_lesions(scans, tmp_path):
    names = pd.DataFrame({"name": [f"r{n}" for n in range(28)], "network": list("abcd" * 7)})
    names.to_csv(tmp_path / "names.csv", index=False)
    config = scans | {"parcellation": {"names": str(tmp_path / "names.csv")}, "permutations": 20}
    exact, found = by_both_routes(graphfmri.explain, config, jobs=1, write=False)
    assert len(exact.networks.dropna(axis=1, how="all").filter(like="without").columns)
    pd.testing.assert_frame_equal(found.networks, exact.networks, atol=0.02)


@pytest.mark.parametrize("target", ["SEX", "AGE_AT_SCAN"])
def test_a_saved_model(abide, tmp_path, target):
    config = edge_study(tmp_path, *abide, abide[1][target])
    config["model"] = {"method": "ridge", "covariates": ["site"]}
    new = edge_study(tmp_path / "new", abide[0][::-1] ** 3, abide[1], abide[1][target])

    def predictions():
        model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
        found = graphfmri.predict(model, new, jobs=1, write=False)
        return found.score if target == "SEX" else found.y_pred

    assert_close(*by_both_routes(predictions)[::-1])


def test_labels_that_only_follow_the_site_score_at_chance(abide, tmp_path):
    (edges, table), scores = abide, []
    for seed in range(4):
        chances = np.where(table.SITE_ID == "NYU", 0.75, 0.25)
        y = 1 * (np.random.default_rng(seed).random(len(table)) < chances)
        with route(True):
            scores.append(score(analyse(edge_study(tmp_path, edges, table, y)), "auc"))
    assert abs(np.mean(scores) - 0.5) < 0.06


def test_a_test_rows_label_and_data_reach_no_other_prediction_of_its_fold(abide, tmp_path):
    edges, table = abide[0].copy(), abide[1]
    y = np.random.default_rng(0).normal(size=len(edges)) + 5 * edges[:, 0]

    def held_out(name):
        part = np.where(np.arange(len(y)) % 5, "train", "test")
        config = map_study(tmp_path / name, edges, y=y, part=part, age=table.AGE_AT_SCAN)
        config |= {"model": {"method": "ridge", "covariates": ["age"]}}
        with route(True):
            found = analyse(config, cv=FOLDS | {"holdout": {"part": "test"}}).predictions
        return found.query("split == 'test'").sort_values("sample").y_pred.to_numpy()

    before = held_out("a")
    y[::5], edges[0] = 1000 * y[::5], -20 * edges[0]
    assert_close(held_out("b")[1:], before[1:])


@pytest.mark.parametrize(
    "model, limit",
    [
        ("ridge", (iterative, "MOST_STEPS")),
        ("svm", (svm, "MAX_ITERATIONS")),
        ("logistic", (newton, "MOST_STEPS")),
    ],
)
def test_a_solver_that_stops_early_says_so(tmp_path, model, limit):
    config, options = series_study(tmp_path) | {"model": model}, {"jobs": 1, "cache": False}
    with route(True):
        assert "converge" not in graphfmri.run(config, write=False, **options).table
        with mock.patch.object(*limit, 1):
            assert "did not converge" in graphfmri.run(config, write=False, **options).table


@pytest.mark.parametrize("features", ["logarithm", {"method": "multiband", "levels": 2}])
def test_one_gram_matrix_for_all_folds_equals_one_for_each(scans, monkeypatch, features):
    config = scans | {"features": features, "model": ["ridge", "svm"]}
    apart = graphfmri.run(config, jobs=1, cache=False, write=False)
    monkeypatch.setattr(cost, "_WORTH_SHARING", 0)
    shared = analyse(config)
    assert "Gram matrices" in set(shared.provenance["tasks_run"]) - set(
        apart.provenance["tasks_run"]
    )
    np.testing.assert_allclose(shared.predictions.score, apart.predictions.score, atol=1e-4)


def test_two_cores_give_the_digits_of_one(abide, tmp_path, monkeypatch):
    config = edge_study(tmp_path, *abide, abide[1].DX_GROUP)
    monkeypatch.setattr("graphfmri.runtime.executor._HEAVY_TASK_BYTES", 0)
    with route(True), mock.patch.object(iterative, "thread_map", wraps=iterative.thread_map) as spy:
        one, two = (graphfmri.run(config, jobs=n, cache=False, write=False) for n in (1, 2))
    assert spy.call_count >= 2
    np.testing.assert_array_equal(one.predictions.score, two.predictions.score)


@pytest.mark.parametrize("alpha", ["auto", 200])
def test_a_wild_test_row_does_not_end_the_fit_early(abide, tmp_path, alpha):
    edges, table = abide[0].copy(), abide[1]
    edges[0] *= 1e5
    part = np.where(np.arange(len(edges)) % 5, "train", "test")
    config = map_study(tmp_path, edges, y=table.AGE_AT_SCAN, part=part)
    config |= {
        "model": {"method": "ridge", "alpha": alpha},
        "cv": FOLDS | {"holdout": {"part": "test"}},
    }
    exact, found = (
        own.predictions.query("split == 'test' and sample > 0").y_pred
        for own in by_both_routes(analyse, config)
    )
    assert_close(found, exact)
