"""What the features add to the covariates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge

import graphfmri
from benchmarks.added_value_studies import Setting, StudyWithCovariates
from benchmarks.error_rates import unless_refused
from graphfmri.config.loading import load_config
from graphfmri.numerics.curves import CurvedFit, with_curves
from graphfmri.numerics.projection import Projection
from graphfmri.pipeline import make_plan
from graphfmri.validation.crossval import cross_validate
from tests.cases import analyse, map_study, score
from tests.validation.test_routes import by_both_routes

FOLDS = {"folds": 3, "inner": 3}
HOLD_OUT = FOLDS | {"holdout": {"part": "test"}}


def people(n_classes=0, effect=0.0, shape=lambda age: age, count=150):
    """Maps and their table. They show age, and with an `effect` the rest of the target too."""
    random = np.random.default_rng(0)
    age = random.normal(size=count)
    own_part = random.normal(size=count)
    maps = random.normal(size=(count, 6))
    maps[:, :3] += 3 * shape(age)[:, None]
    maps[:, 3:] += effect * own_part[:, None]
    y = shape(age) + own_part
    if n_classes:
        bounds = np.quantile(y, [0.7] if n_classes == 2 else [0.3, 0.7])
        y = np.array(list("abc"))[np.searchsorted(bounds, y)]
    part = np.where(np.arange(count) % 3 == 0, "test", "train")
    return maps, {"y": y, "age": age, "sex": random.choice(["f", "m"], count), "part": part}


def study(folder, maps, columns, **model):
    model = {"method": "ridge", "covariates": ["age"]} | model
    return map_study(folder, maps, **columns) | {"model": model, "cv": FOLDS}


def added(results, metric, split="cv"):
    return results.added_value.set_index(["split", "metric"]).loc[(split, metric)]


def folds_and_outcomes(config, executor):
    (arm,) = make_plan(load_config(config), executor).variants
    (outcomes,) = cross_validate([arm], executor)
    return zip(arm.design.folds, outcomes, strict=True)


def test_both_predictions_of_a_quantity_equal_scikit_learns(tmp_path, executor):
    maps, columns = people(effect=1)
    y = columns["y"]
    z = (columns["sex"] == "f")[:, None] * 1.0  # two values, and so no curves

    def baseline_and_score(train, test):
        baseline = LinearRegression().fit(z[train], y[train])
        residuals = maps - LinearRegression().fit(z[train], maps[train]).predict(z)
        model = Ridge(alpha=300).fit(residuals[train], y[train] - baseline.predict(z[train]))
        return baseline.predict(z[test]), model.predict(residuals[test])

    config = study(tmp_path, maps, columns, covariates=["sex"], alpha=300, scale=False)
    for fold, outcome in folds_and_outcomes(config, executor):
        inner = np.empty(len(fold.train))
        for rows in fold.inner_rows:
            _, scores = baseline_and_score(np.delete(fold.train, rows), fold.train[rows])
            inner[rows] = scores - scores.mean()
        alone, outer = baseline_and_score(fold.train, fold.test)
        both = LinearRegression().fit(np.c_[z[fold.train], inner], y[fold.train])
        stacked = outcome.stacked
        np.testing.assert_allclose(stacked.covariates_alone.decisions[:, 0], alone)
        expected = both.predict(np.c_[z[fold.test], outer])
        np.testing.assert_allclose(stacked.with_features.decisions[:, 0], expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("priors", ["equal", "training"])
def test_classes_alone_are_those_of_discriminant_analysis(tmp_path, executor, n_classes, priors):
    maps, columns = people(n_classes)
    age = columns["age"][:, None]
    y = np.unique(columns["y"], return_inverse=True)[1]
    for fold, outcome in folds_and_outcomes(
        study(tmp_path, maps, columns, priors=priors), executor
    ):
        oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(age[fold.train], y[fold.train])
        probabilities = oracle.predict_proba(age[fold.test])
        if priors == "equal":
            probabilities /= oracle.priors_
        decisions = outcome.stacked.covariates_alone.decisions[:, 0]
        predicted = decisions > 0 if n_classes == 2 else decisions
        np.testing.assert_array_equal(predicted, probabilities.argmax(axis=1))


def test_a_result_has_one_score_of_the_covariates_alone(tmp_path):
    maps, columns = people(effect=1)
    site = np.arange(150) % 2
    columns |= {"y": columns["y"] + 2 * site, "site": site}
    config = study(tmp_path, maps, columns) | {"cv": HOLD_OUT | {"repeats": 2}, "report": False}
    results = graphfmri.run(config, jobs=1, out=tmp_path / "out")

    controls = results.controls.set_index(["variant", "split", "metric"]).value
    for row in results.added_value.itertuples():
        assert (
            row.covariates_alone == controls["covariates alone (age, site)", row.split, row.metric]
        )
        assert row.difference == pytest.approx(row.with_features - row.covariates_alone)
        assert row.ci_low < row.difference < row.ci_high
    held_out = results.predictions.query("split == 'test'")
    of_baseline = np.sqrt(np.mean((held_out.y_true - held_out.baseline) ** 2))
    assert added(results, "rmse", "test").covariates_alone == pytest.approx(of_baseline)
    assert f"alone gives an RMSE of {added(results, 'rmse').covariates_alone:#.4g}" in results.table
    assert "Do the features add to age and site in the hold-out? Yes" in results.table
    loaded = graphfmri.load_results(tmp_path / "out")
    pd.testing.assert_frame_equal(loaded.added_value, results.added_value)


@pytest.mark.parametrize(
    ("n_classes", "model"),
    [
        (0, {"method": "cpm"}),
        (0, {"method": "KNeighborsRegressor"}),
        (2, {"method": "logistic", "C": 1}),
        (2, {"method": "GaussianNB"}),
        (3, {"method": "svm", "C": 0.01}),
    ],
)
def test_other_models_add_only_a_real_effect(tmp_path, n_classes, model):
    for effect in (0, 2):
        config = study(tmp_path / str(effect), *people(n_classes, effect), **model)
        results = analyse(config)
        gain = added(results, "auc" if n_classes else "r2")
        assert (gain.p_value <= 0.05) == (gain.ci_low > 0) == bool(effect)
        assert ("? Yes" in results.table) == bool(effect)


@pytest.mark.parametrize(("n_classes", "rows_each"), [(0, 1), (2, 1), (0, 2)])
def test_inner_folds_of_one_person_find_the_gain_too(tmp_path, n_classes, rows_each):
    maps, columns = people(n_classes, effect=1, count=60)
    person = np.repeat(np.arange(60), rows_each)
    noise = np.random.default_rng(1).normal(size=maps[person].shape) / 10
    columns = {name: column[person] for name, column in columns.items()} | {"subject": person}
    # So strong a penalty leaves the scores far smaller than the inner models' intercepts.
    config = study(tmp_path, maps[person] + noise, columns, alpha=1e5)
    in_five, one_by_one = (
        added(analyse(config, cv=FOLDS | {"inner": inner}), "auc" if n_classes else "r2")
        for inner in (5, "leave_one_subject_out")
    )
    assert one_by_one.ci_low > 0
    assert one_by_one.with_features == pytest.approx(in_five.with_features, abs=0.05)


def test_a_bend_with_age_fools_the_models_own_score_but_adds_nothing(tmp_path):
    results = analyse(study(tmp_path, *people(shape=np.square)))
    assert score(results, "r2") > 0.4
    assert abs(added(results, "r2").difference) < 0.03
    assert (results.added_value.p_value > 0.05).all()
    assert "Do the features add to age? No gain is shown" in results.table


def test_a_covariate_that_is_alike_in_both_conditions_counts_as_chance(tmp_path):
    maps, columns = people()
    condition = np.arange(150) % 2
    person = np.arange(150) // 2
    columns |= {"y": condition, "subject": person, "age": columns["age"][person]}
    results = analyse(study(tmp_path, maps + 2 * np.outer(condition, np.eye(6)[5]), columns))
    assert added(results, "auc").covariates_alone == 0.5
    assert added(results, "auc").ci_low > 0.2
    assert "over chance" in results.table


def test_the_hold_outs_labels_change_neither_prediction(tmp_path, executor):
    maps, columns = people(effect=1)
    other_labels = np.where(columns["part"] == "test", -columns["y"], columns["y"])
    predictions = []
    for name, y in {"true": columns["y"], "other": other_labels}.items():
        config = study(tmp_path / name, maps, columns | {"y": y}) | {"cv": HOLD_OUT}
        *_, (_, outcome) = folds_and_outcomes(config, executor)
        stacked = outcome.stacked
        predictions.append([stacked.covariates_alone.decisions, stacked.with_features.decisions])
    np.testing.assert_array_equal(*predictions)


@pytest.mark.parametrize(("n_classes", "alpha"), [(0, 50), (3, "auto")])
def test_both_routes_agree(tmp_path, n_classes, alpha):
    config = study(tmp_path, *people(n_classes, effect=1), alpha=alpha)
    exact, iterated = by_both_routes(analyse, config)
    assert "Columns" in iterated.provenance["tasks_run"]
    pd.testing.assert_frame_equal(iterated.added_value, exact.added_value, atol=0.002)


def test_permutations_and_other_variants_change_nothing(tmp_path):
    config = study(tmp_path, *people(effect=1), method="KNeighborsRegressor")
    by_itself = analyse(config).added_value.drop(columns="variant")
    # These permutations take two chunks, of which only the first has inner folds.
    permuted = analyse(config, permutations=33, cv=FOLDS).added_value
    pd.testing.assert_frame_equal(permuted[by_itself.columns], by_itself)

    swept = analyse(config, features=["regions", "global_mean"], selected=True)
    of_regions = swept.added_value.query("features == 'regions'").reset_index()
    pd.testing.assert_frame_equal(of_regions[by_itself.columns], by_itself)
    assert swept.added_value.variant[0] == "selected"
    assert set(swept.controls.variant) == {"training mean", "covariates alone (age)"}


def test_each_training_size_has_its_own_covariates_alone(tmp_path):
    results = analyse(study(tmp_path, *people()), cv=FOLDS | {"training_subjects": [30, 60]})
    controls = results.controls.set_index(["variant", "metric"]).value
    for row in results.added_value.itertuples():
        name = f"covariates alone (age) for {row.variant}"
        assert row.covariates_alone == controls[name, row.metric]


def test_without_covariates_there_is_no_added_value(tmp_path):
    results = analyse(study(tmp_path, *people(), covariates=[]))
    assert results.added_value is None
    assert "added value" not in results.table


def test_the_test_seldom_fires_on_scans_that_show_only_the_covariates():
    def p_value(seed, effect):
        setting = Setting("", n_classes=0, shape="plateau")
        by_metric, _ = StudyWithCovariates(setting, seed, effect, n_fresh=0).analyse()
        return by_metric["rmse"].comparison.p_value

    assert sum(p_value(seed, effect=0) <= 0.05 for seed in range(16)) <= 1
    assert sum(p_value(seed, effect=0.7) <= 0.05 for seed in range(6)) >= 4


def test_curves_do_not_run_wild_on_a_row_that_is_unlike_any_in_training():
    random = np.random.default_rng(0)
    first = random.normal(size=101)
    regressors = np.c_[first, first + 1e-4 * random.normal(size=101)]
    regressors[100] = [1, -1]
    train = np.arange(100)
    curved = Projection.fit(with_curves(regressors, 100, pairs=[], most=10), train)
    fit = CurvedFit.of(Projection.fit(regressors[:, :1], train), curved)
    values = random.normal(size=(101, 1))
    assert abs(curved.fitted(values[train])[100]) > 100
    assert abs(fit.residuals(values)[100]) < 4


def test_error_rates_leave_out_only_the_studies_that_are_confounded(tmp_path):
    maps, columns = people(n_classes=2)
    config = study(tmp_path, maps, columns | {"site": columns["y"]})
    assert unless_refused(analyse, config) is None
    with pytest.raises(graphfmri.InputError, match="height"):
        unless_refused(analyse, config | {"model": {"method": "ridge", "covariates": "height"}})
