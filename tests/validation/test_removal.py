"""Removing a site or a covariate costs a real effect only what it must."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import graphfmri
from benchmarks import hard_designs
from graphfmri import InputError
from tests.cases import analyse, map_study, score, series_study
from tests.data.builders import noise
from tests.validation.table_studies import sites_with
from tests.validation.test_routes import assert_same_predictions

CLASSIFIERS = ["ridge", "svm", "logistic"]
SIX_SITES = ["NYU", "USM", "UCLA_1", "PITT", "YALE", "KKI"]


@pytest.fixture(scope="module")
def edges():
    """(175, 1540) z-scored edges between 56 regions, whose 8 networks vary between people."""
    random = np.random.default_rng(0)
    upper = np.triu_indices(56, 1)
    common_loadings = random.normal(0, 0.4, (8, 56))
    rows = []
    for _ in range(175):
        loadings = common_loadings + random.normal(0, 0.2, common_loadings.shape)
        series = random.normal(size=(176, 8)) @ loadings + random.normal(size=(176, 56))
        # Shrunk partial correlations, which share less between edges than plain ones do.
        rows.append(np.linalg.inv(np.corrcoef(series.T) + np.eye(56))[upper])
    values = np.array(rows)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def pattern(edges, seed):
    """A tenth of the edges, each with a sign."""
    return np.random.default_rng(seed).choice([-1, 0, 1], edges.shape[1], p=[0.05, 0.9, 0.05])


def batches(folder, edges, counts, effect, seed=0):
    """Two batches that leave no mark, with so many people of each class."""
    batch, y = sites_with(*counts)
    rows = edges[np.random.default_rng(seed).permutation(len(edges))[: len(y)]]
    for code in range(1, y.max() + 1):
        rows = rows + effect * np.outer(y == code, pattern(edges, code))
    batch_names = np.array(["first", "second"])[batch]
    return map_study(folder, rows, y=np.array(list("abc"))[y], batch=batch_names)


def values(results, metric):
    return results.scores.query("metric == @metric and split == 'cv'").value.to_numpy()


TWO_CLASSES = [(48, 12), (12, 48)]
THREE_CLASSES = [(40, 20, 10), (10, 20, 40)]


@pytest.mark.parametrize("counts", [TWO_CLASSES, THREE_CLASSES, [(60, 6), (24, 30)]], ids=str)
def test_a_batch_that_leaves_no_mark_costs_next_to_nothing(tmp_path, edges, counts):
    results = analyse(batches(tmp_path, edges, counts, effect=1.1), model=CLASSIFIERS)
    assert "so batch was regressed out" in results.table
    assert values(results, "balanced_accuracy").min() > 0.98


@pytest.mark.parametrize("counts", [TWO_CLASSES, THREE_CLASSES], ids=str)
def test_without_an_effect_the_batch_does_not_leak(tmp_path, edges, counts):
    studies = (batches(tmp_path, edges[:, ::5], counts, effect=0, seed=seed) for seed in range(5))
    aucs = [values(analyse(study, model=CLASSIFIERS), "auc") for study in studies]
    np.testing.assert_allclose(np.mean(aucs, axis=0), 0.5, atol=0.08)


def test_labels_that_follow_real_motion_are_at_chance_with_every_model(real_data):
    summaries = (
        hard_designs.summary("groups_follow_motion", seed, model=CLASSIFIERS) for seed in range(5)
    )
    aucs = [[v.scores["cv", "auc"].value for v in summary.variants] for summary in summaries]
    np.testing.assert_allclose(np.mean(aucs, axis=0), 0.5, atol=0.08)


def cohorts(folder, edges):
    """Two cohorts that leave no mark differ by 2 in the target."""
    cohort = np.repeat([0, 1], 60)
    y = 2 * cohort + noise(0, 120, 1)[:, 0]
    rows = edges[:120] + 0.5 * np.outer(y, pattern(edges, 0))
    part = np.where(np.arange(120) % 4, "train", "test")
    return map_study(folder, rows, y=y, cohort=np.array(["young", "old"])[cohort], part=part)


@pytest.mark.parametrize("model", ["ridge", "svm", "cpm", {"method": "lasso", "pca": 20}], ids=str)
def test_a_quantity_is_predicted_on_its_own_scale_in_each_cohort(tmp_path, edges, model):
    results = analyse(cohorts(tmp_path, edges), model=model, cv={"holdout": {"part": "test"}})
    rows = results.predictions
    errors = (rows.y_pred - rows.y_true).groupby([rows.split, rows.site]).mean()
    assert errors["cv"].abs().max() < 0.1
    assert errors["test"].abs().max() < 0.4  # of 15 people each; 1 without the baseline
    assert score(results, "r2") > 0.8


def test_any_regressor_predicts_the_baseline_plus_its_fit_to_the_residuals(tmp_path, edges):
    config = cohorts(tmp_path, edges)
    rows = analyse(config, model="KNeighborsRegressor").predictions.sort_values("sample")
    X = np.load(config["dataset"]["maps"])
    y = rows.y_true.to_numpy()
    is_old = (rows.site == "old").to_numpy(float)[:, None]
    for fold in set(rows.fold):
        train = (rows.fold != fold).to_numpy()
        baseline = LinearRegression().fit(is_old[train], y[train]).predict(is_old)
        residuals = X - LinearRegression().fit(is_old[train], X[train]).predict(is_old)
        features = residuals / residuals[train].std(axis=0)
        neighbours = KNeighborsRegressor().fit(features[train], (y - baseline)[train])
        expected = baseline + neighbours.predict(features)
        np.testing.assert_allclose(rows.y_pred[~train], expected[~train], atol=1e-9)


def test_r2_and_r_are_partial_and_chance_is_what_is_removed(tmp_path, edges):
    config = cohorts(tmp_path, edges)
    results = analyse(config, model=["ridge", "svm"], selected=True, permutations=19)
    for variant, predictions in results.predictions.groupby("variant"):
        for fold, rows in predictions.groupby("fold"):
            training_means = predictions[predictions.fold != fold].groupby("site").y_true.mean()
            np.testing.assert_allclose(rows.baseline, training_means[rows.site])
        left = predictions.y_true - predictions.baseline
        gained = predictions.y_pred - predictions.baseline
        r2 = 1 - ((left - gained) ** 2).mean() / left.var(ddof=0)
        assert score(results, "r2", variant) == pytest.approx(r2)
        assert score(results, "pearson", variant) == pytest.approx(
            left.corr(gained / predictions.inner_sd)
        )
    assert f"alone gives an RMSE of {np.sqrt((left**2).mean()):.4g}" in results.table
    assert "R² and correlations are partial" in results.table
    # The site's own R² is of the whole target, and must not stand in a column of partial ones.
    site_row = next(line for line in results.table.splitlines() if " alone  " in line)
    assert site_row.split()[-2:] == ["–", "–"]


def test_a_covariate_that_predicts_the_target_does_not_make_the_rmse_significant(tmp_path):
    p_values = []
    for seed in range(8):
        age = noise(seed, 50, 1)[:, 0]
        y = 3 * age + noise(seed + 20, 50, 1)[:, 0]
        config = map_study(tmp_path, noise(seed + 40, 50, 10), y=y, age=age)
        results = analyse(config, model={"method": "ridge", "covariates": "age"}, permutations=39)
        p_values.append(score(results, "rmse", column="p_value"))
    assert np.median(p_values) > 0.2


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_both_routes_and_a_saved_model_agree(tmp_path, n_classes):
    site = np.arange(120) % 3
    y = site + noise(0, 120, 1)[:, 0]
    maps = noise(1, 120, 800) + 0.3 * np.outer(y, noise(2, 1, 800)) + noise(3, 3, 800)[site]
    if n_classes:
        y = np.array(list("abc"))[np.digitize(y, [0.3, 1.7][: n_classes - 1])]
    config = map_study(tmp_path, maps, y=y, site=site, part=np.arange(120) // 90)
    config["cv"] = {"folds": 3, "holdout": {"part": 1}}
    exact, _ = assert_same_predictions(config)
    assert "site explains" in exact.table
    expected = exact.predictions.query("split == 'test'")
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    predictions = graphfmri.predict(
        model, config, set=["dataset.where={part: 1}"], jobs=1, write=False
    )
    columns = list(
        predictions.filter(regex="score|baseline|y_pred").select_dtypes(float).dropna(axis=1)
    )
    np.testing.assert_allclose(predictions[columns], expected[columns], atol=1e-5)


def test_age_is_right_on_average_at_each_of_six_sites(real_data):
    dataset = {"source": "abide", "target": "AGE_AT_SCAN", "where": {"SITE_ID": SIX_SITES}}
    results = analyse({"dataset": dataset, "features": "logarithm", "model": "ridge"})
    predictions = results.predictions
    assert score(results, "rmse") < 4.7
    assert (predictions.y_pred - predictions.y_true).groupby(
        predictions.site
    ).mean().abs().max() < 1


def test_a_baseline_that_is_fitted_to_too_few_people_is_pointed_out(tmp_path):
    covariates = {f"c{n}": noise(n, 16, 1)[:, 0] for n in range(8)}
    config = map_study(tmp_path, noise(9, 16, 10), y=noise(10, 16, 1)[:, 0], **covariates)
    tables = (
        analyse(config, model={"method": "ridge", "covariates": names}, cv={"folds": 3}).table
        for names in (list(covariates), ["c0"])
    )
    assert ["fitted to too few subjects" in table for table in tables] == [True, False]


def test_corrections_that_use_up_a_training_set_are_refused_before_any_fit(tmp_path):
    covariates = {f"c{n}": noise(n, 40, 1)[:, 0] for n in range(5)}
    config = map_study(tmp_path, noise(9, 40, 10), y=np.arange(40) % 2, **covariates)
    config["model"] = {"method": "ridge", "covariates": list(covariates)}
    with pytest.raises(InputError, match="uses up all 6 training rows of fold"):
        graphfmri.check(config | {"cv": {"folds": 3, "training_subjects": [6]}})
    assert np.abs(analyse(config, cv={"training_subjects": [8]}).predictions.score).max() > 1e-6


@pytest.mark.parametrize("model", ["ridge", "svm", "cpm", "KNeighborsClassifier"])
def test_features_that_are_only_a_covariate_leave_nothing_to_fit(tmp_path, model):
    age = noise(0, 30, 1)
    config = map_study(tmp_path, age * noise(1, 1, 50), y=np.arange(30) % 2, age=age[:, 0])
    config["model"] = {"method": model, "covariates": "age"}
    with pytest.raises(InputError, match="Nothing is left to fit.*after removing age"):
        analyse(config)
    with pytest.raises(InputError, match="Nothing is left to fit"):
        graphfmri.fit(config, with_training_data=True, out=tmp_path / "out", jobs=1)


def test_nuisance_values_that_differ_only_by_rounding_are_one_value(tmp_path):
    y = np.arange(40) % 2
    motion = np.where(np.arange(40) % 4 < 2, 0.1 + 0.2, 0.3)
    assert "motion" not in analyse(series_study(tmp_path, mean_fd=motion[:20])).table
    motion[(y == 1) & (np.arange(40) < 24)] = 0.5
    assert (
        "motion explains"
        in analyse(map_study(tmp_path, noise(0, 40, 5), y=y, mean_fd=motion)).table
    )
