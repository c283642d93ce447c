"""Scores, intervals, comparisons and p-values, against their formulas and on noise."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from benchmarks import calibration
from benchmarks.error_rates import Judge, findings_of
from benchmarks.simulated_studies import HOLD_OUTS, LAYOUTS
from graphfmri import InputError
from graphfmri.data.study.samples.covariate_coding import infer_coding
from graphfmri.inference.p_values import holm
from tests.cases import analyse, map_study, ring, score, series_study


def noise(n_rows, n_regions, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_regions))


def test_classification_scores_equal_scikit_learn(tmp_path):
    y = np.repeat(["patient", "control"], [20, 40])
    maps = noise(60, 8) + 0.5 * (y == "patient")[:, None]
    results = analyse(map_study(tmp_path, maps, y=y))
    predictions = results.predictions
    assert score(results, "accuracy") == metrics.accuracy_score(
        predictions.y_true, predictions.y_pred
    )
    balanced = metrics.balanced_accuracy_score(predictions.y_true, predictions.y_pred)
    assert score(results, "balanced_accuracy") == pytest.approx(balanced)
    by_fold = [
        metrics.roc_auc_score(f.y_true == "patient", f.score)
        for _, f in predictions.groupby("fold")
    ]
    assert score(results, "auc") == pytest.approx(np.mean(by_fold))
    assert score(results, "auc", column="fold_se") == pytest.approx(stats.sem(by_fold))
    assert (predictions.groupby("fold").y_true.value_counts().unstack() == [8, 4]).all(axis=None)
    assert results.table.index("Balanced accuracy") < results.table.index("  Accuracy")
    assert results.controls.value[:3].tolist() == pytest.approx([2 / 3, 0.5, 0.5])
    assert results.controls.ci_low.isna().all()


def test_positive_turns_the_score_round(tmp_path):
    config = series_study(tmp_path)
    usual = analyse(config)
    turned = analyse(config, dataset={**config["dataset"], "positive": "rest"})
    np.testing.assert_allclose(turned.predictions.score, -usual.predictions.score)
    assert score(turned, "auc") == score(usual, "auc")


def test_regression_scores_equal_scikit_learn_and_pearson_is_centred_by_fold(tmp_path):
    maps = noise(50, 6)
    results = analyse(map_study(tmp_path, maps, y=maps[:, 0] + noise(50, 1, 1)[:, 0]))
    predictions = results.predictions
    assert score(results, "rmse") == pytest.approx(
        metrics.root_mean_squared_error(predictions.y_true, predictions.y_pred)
    )
    assert score(results, "r2") == pytest.approx(
        metrics.r2_score(predictions.y_true, predictions.y_pred)
    )
    training_means = [
        predictions.y_true[predictions.fold != fold].mean() for fold in predictions.fold
    ]
    np.testing.assert_allclose(predictions.training_mean, training_means)
    np.testing.assert_allclose(predictions.baseline, training_means)
    scaled = (predictions.y_pred - training_means) / predictions.inner_sd
    expected = stats.pearsonr(scaled, predictions.y_true).statistic
    assert score(results, "pearson") == pytest.approx(expected)


@pytest.mark.parametrize(("metric", "chance"), [("pearson", 0), ("auc", 0.5)])
def test_leaving_one_out_does_not_push_pooled_scores_below_chance(tmp_path, metric, chance):
    model = {"method": "ridge", "alpha": 1e7, "priors": "training"}
    naive = []
    corrected = []
    for seed in range(8):
        y = np.arange(40) % 2 if metric == "auc" else noise(40, 1, 100 + seed)[:, 0]
        config = map_study(tmp_path, noise(40, 300, seed), y=y)
        results = analyse(config, model=model, cv="leave_one_subject_out")
        predictions = results.predictions
        raw = predictions.score if metric == "auc" else predictions.y_pred
        naive.append(np.corrcoef(predictions.y_true.astype(float), raw)[0, 1])
        corrected.append(score(results, metric))
    assert max(naive) < -0.9
    assert np.mean(corrected) == pytest.approx(chance, abs=0.15)


def test_interval_and_comparison_follow_their_formulas(tmp_path):
    maps = noise(60, 10)
    config = map_study(
        tmp_path, maps, y=maps[:, 0] + noise(60, 1, 1)[:, 0], subject=np.arange(60) // 2
    )
    results = analyse(
        config, features=["regions", "global_mean"], baseline={"features": "global_mean"}
    )
    predictions = results.predictions.assign(loss=lambda rows: (rows.y_true - rows.y_pred) ** 2)
    losses = predictions.groupby(["subject", "features"]).loss.mean().unstack()
    margin = stats.t.ppf(0.975, 29) * np.sqrt(2) * stats.sem(losses.regions)
    mse = losses.regions.mean()
    assert score(results, "mse", "regions,ridge", column="ci_high") == pytest.approx(
        mse * np.exp(margin / mse)
    )
    paired = stats.ttest_rel(losses.regions, losses.global_mean).statistic / np.sqrt(2)
    row = results.comparisons.set_index("metric").loc["mse"]
    assert row.difference == pytest.approx((losses.regions - losses.global_mean).mean())
    assert row.p_value == pytest.approx(2 * stats.t.sf(abs(paired), 29))


def test_a_hold_out_has_the_plain_paired_t_test_and_its_own_shuffles(tmp_path):
    maps = noise(80, 10)
    y = maps[:, 0] + maps.mean(axis=1) + 0.5 * noise(80, 1, 1)[:, 0]
    part = np.repeat(["train", "held"], 40)
    config = map_study(tmp_path, maps, ring(10), y=y, subject=np.arange(80) // 2, part=part)
    results = analyse(
        config,
        graph={**config["graph"], "shuffles": 4},
        features=["fourier", "global_mean"],
        baseline={"features": "global_mean"},
        cv={"holdout": {"part": "held"}},
    )
    held_out = results.predictions.query("split == 'test'")
    held_out = held_out.assign(loss=(held_out.y_true - held_out.y_pred) ** 2)
    losses = held_out.groupby(["subject", "features"]).loss.mean().unstack()
    expected = stats.ttest_rel(losses.fourier, losses.global_mean)
    row = results.comparisons.set_index(["split", "metric"]).loc["test", "mse"]
    is_better_than_chance = losses.mean() < ((held_out.y_true - held_out.training_mean) ** 2).mean()
    assert is_better_than_chance.all()  # or else the next test's rule would apply
    assert row.p_value == pytest.approx(expected.pvalue)
    assert (row.ci_low, row.ci_high) == pytest.approx(expected.confidence_interval())

    # Every order of the nodes gives a basis that keeps the signal, so all score about the same.
    shuffled = results.shuffles.query("metric == 'r2'").groupby("split").value
    real = results.scores.query("features == 'fourier' and metric == 'r2'").set_index("split").value
    assert shuffled.count().to_dict() == {"cv": 4, "test": 4}
    assert shuffled.mean().to_dict() == pytest.approx(real.to_dict(), abs=0.03)
    assert abs(real["cv"] - real["test"]) > 0.06


def test_on_a_hold_out_a_model_that_overfits_noise_does_not_make_another_better(tmp_path):
    part = np.repeat(["train", "held"], [30, 100])
    config = map_study(tmp_path, noise(130, 20), y=noise(130, 1, 1)[:, 0], part=part)
    results = analyse(
        config,
        model={"method": "ridge", "alpha": [0.01, 1e9]},
        baseline={"model.alpha": 0.01},
        cv={"folds": 2, "holdout": {"part": "held"}},
    )
    row = results.comparisons.set_index(["split", "metric"]).loc["test", "rmse"]
    assert row.difference < -0.3
    assert row.ci_low < row.difference < 0 < row.ci_high
    assert row.p_value > 0.5


def priors_compared_on_a_hold_out(folder, effect):
    """Equal priors against those of the training set, which favour the four fifths of controls."""
    is_patient = np.arange(300) % 5 == 0
    config = map_study(
        folder,
        noise(300, 5) + effect * is_patient[:, None],
        y=np.where(is_patient, "patient", "control"),
        part=np.repeat(["train", "held"], [100, 200]),
    )
    results = analyse(
        config,
        model={"method": "ridge", "priors": ["equal", "training"]},
        baseline={"model.priors": "equal"},
        cv={"folds": 2, "holdout": {"part": "held"}},
        table={"metrics": ["accuracy", "sensitivity", "specificity"]},
    )
    comparisons = results.comparisons.query("split == 'test'").set_index("metric")
    return comparisons, results.predictions.query("split == 'test'")


def test_on_a_hold_out_favouring_a_class_does_not_make_one_model_of_noise_better(tmp_path):
    comparisons, _ = priors_compared_on_a_hold_out(tmp_path, effect=0)
    for metric in ("accuracy", "sensitivity", "specificity"):
        row = comparisons.loc[metric]
        assert abs(row.difference) > 0.15
        assert row.ci_low <= 0 <= row.ci_high
        assert row.p_value > 0.05


def test_on_a_hold_out_real_models_differ_in_specificity_by_the_paired_t_test(tmp_path):
    comparisons, predictions = priors_compared_on_a_hold_out(tmp_path, effect=0.7)
    controls = predictions.query("y_true == 'control'")
    equal, training = (
        1.0 * (rows.y_pred == "control").to_numpy() for _, rows in controls.groupby("variant")
    )
    expected = stats.ttest_rel(training, equal)
    row = comparisons.loc["specificity"]
    assert row.p_value < 0.001
    assert (row.ci_low, row.ci_high) == pytest.approx(expected.confidence_interval(), abs=0.002)


def test_the_interval_of_a_correlation_follows_its_formula(tmp_path):
    maps = noise(40, 6)
    config = map_study(tmp_path, maps, y=maps[:, 0] + noise(40, 1, 1)[:, 0])
    results = analyse(config, cv="leave_one_subject_out")
    predictions = results.predictions
    x = stats.zscore((predictions.y_pred - predictions.training_mean) / predictions.inner_sd)
    y = stats.zscore(predictions.y_true)
    r = np.mean(x * y)
    influence = (x * y - r * (x**2 + y**2) / 2) / (1 - r**2)
    error = max(stats.sem(influence), np.sqrt(40 / 39 / 37))
    margin = stats.t.ppf(0.975, 39) * np.sqrt(2) * error
    assert score(results, "pearson", column="ci_low") == pytest.approx(
        np.tanh(np.arctanh(r) - margin)
    )


def test_a_perfect_score_still_has_an_interval_and_the_smallest_p_value(tmp_path):
    maps = noise(30, 4) + 9 * (np.arange(30) % 2)[:, None]
    results = analyse(map_study(tmp_path, maps, y=np.arange(30) % 2), permutations=49)
    assert score(results, "accuracy") == 1
    assert 0.8 < score(results, "accuracy", column="ci_low") < 0.95
    assert score(results, "accuracy", column="p_value") == 1 / 50
    assert "between subjects of the same fold" in results.table


def test_a_score_below_chance_does_not_make_another_variant_better(tmp_path):
    """The classes are matched in the maps' mean, so that it scores far below chance."""
    maps = noise(60, 30)
    maps += np.repeat(noise(30, 1, 1), 2, axis=0) - maps.mean(axis=1, keepdims=True)
    config = map_study(tmp_path, maps, y=[0, 1] * 30) | {"cv": "leave_one_subject_out"}
    results = analyse(
        config, features=["regions", "global_mean"], baseline={"features": "global_mean"}
    )
    row = results.comparisons.set_index("metric").loc["auc"]
    assert score(results, "auc", "global_mean,ridge") < 0.1
    assert row.difference > 0.2
    assert row.ci_low < 0
    assert row.p_value > 0.05


def test_holm_steps_down_and_does_not_count_a_missing_p_value():
    adjusted = holm(np.array([0.04, 0.01, np.nan, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, 0.04, np.nan, 0.09, 0.6])


def test_a_signal_that_is_only_a_covariate_falls_to_chance(tmp_path):
    age = np.random.default_rng(1).normal(50, 10, 200)
    maps = noise(200, 20) + np.outer(age, noise(1, 20, 2)) / 10
    config = map_study(tmp_path, maps, y=age + 5 * noise(200, 1, 3)[:, 0] > 50, age=age)
    assert score(analyse(config), "auc") > 0.85
    adjusted = analyse(config, model={"method": "ridge", "covariates": ["age"]})
    assert score(adjusted, "auc") == pytest.approx(0.5, abs=0.1)
    alone = adjusted.controls.set_index(["variant", "metric"]).value
    assert alone["covariates alone (age)", "auc"] > 0.85
    assert "covariates alone (age)" in adjusted.table


def test_a_covariate_that_determines_the_target_is_refused(tmp_path):
    """Everyone is a year older at the second scan."""
    config = series_study(tmp_path, age=[20 + 3 * (row // 2) + row % 2 for row in range(20)])
    with pytest.raises(InputError, match=r"covariates \(age\) determine 'group' within people"):
        analyse(config, model={"method": "svm", "covariates": "age"})


def test_a_site_unseen_in_training_is_the_average_site(tmp_path):
    site = np.arange(60) % 3
    maps = noise(60, 5)
    config = map_study(tmp_path, maps + site[:, None], y=maps[:, 0], site=site + 1)
    cv = {"method": "leave_one_group_out", "group": "site"}
    predictions = analyse(
        config, cv=cv, model={"method": "linear", "covariates": "site"}
    ).predictions
    shifts = (predictions.y_pred - predictions.y_true).groupby(predictions.fold).mean()
    np.testing.assert_allclose(shifts, [-1.5, 0, 1.5], atol=0.5)


def test_stray_text_in_a_numeric_covariate_is_refused(tmp_path):
    config = series_study(tmp_path, age=["unknown", *range(19)])
    with pytest.raises(InputError, match="'unknown' is no plain number"):
        analyse(config, model={"method": "ridge", "covariates": "age"})


def test_selected_takes_each_folds_predictions_from_its_chosen_variant(tmp_path):
    maps = noise(40, 12)
    config = map_study(tmp_path, maps, ring(12), y=noise(40, 1, 1)[:, 0])
    results = analyse(
        config, features=["regions", "fourier", "sgwt"], selected=True, permutations=9
    )
    chosen = results.folds.query("variant == 'selected'").set_index("fold").chosen
    predictions = results.predictions
    picked = predictions[predictions.variant == predictions.fold.map(chosen)].sort_values("sample")
    selected = predictions.query("variant == 'selected'").sort_values("sample")
    np.testing.assert_array_equal(selected.y_pred, picked.y_pred)
    assert (results.scores.p_familywise >= results.scores.p_value).all()


@pytest.mark.parametrize("n_classes", [2, 3, 0])
@pytest.mark.parametrize(
    "layout", [*LAYOUTS[:2], LAYOUTS[3], HOLD_OUTS[1]], ids=lambda layout: layout.name
)
def test_quick_calibration(layout, n_classes):
    """The limits allow for 20 and 5 studies; `make calibration` has hundreds."""

    def rates(n_studies, effect):
        tasks = [(layout, n_classes, seed, effect) for seed in range(n_studies)]
        findings = findings_of(calibration.simulated_study, tasks, jobs=1)
        return findings["accuracy" if n_classes else "rmse"].mean()

    assert rates(20, 0)[["permutation", "family", "comparison", "missed"]].max() <= 4 / 20
    assert rates(5, calibration.EFFECT)["permutation"] > 0.5


def test_the_calibration_passes_true_rates_of_5_per_cent_and_fails_one_of_15():
    def passes(rates, seed):
        random = np.random.default_rng(seed)
        judge = Judge()
        for cell, rate in enumerate(rates):
            judge.rate(str(cell), pd.Series(random.random(400) < rate))
        with pytest.raises(SystemExit) as ending:
            judge.conclude()
        return ending.value.code == 0

    assert all(passes([0.05] * 200, seed) for seed in range(3))
    assert not any(passes([0.05] * 200 + [0.15], seed) for seed in range(3))


def test_selected_is_at_chance_where_the_best_variant_is_not():
    accuracies = findings_of(calibration.best_and_selected, [[seed] for seed in range(8)], 1).mean()
    assert accuracies["best"] > 0.62
    assert accuracies["selected"] == pytest.approx(0.5, abs=0.08)


def test_a_small_study_can_still_reach_significance_or_is_told_that_it_cannot(tmp_path):
    y = np.arange(12) % 2
    config = map_study(tmp_path / "between", noise(12, 4) + 9 * y[:, None], y=y)
    assert score(analyse(config, cv="kfold", permutations=199), "accuracy", column="p_value") < 0.02
    config = map_study(tmp_path / "within", noise(8, 4), y=y[:8], subject=np.arange(8) // 2)
    assert (
        "repeat the true labels, and no p-value can be below"
        in analyse(config, permutations=199).table
    )


def test_site_means_cannot_make_a_correlation(tmp_path):
    site = np.arange(60) % 2
    cv = {"method": "leave_one_group_out", "group": "site"}
    correlations = []
    for seed in range(6):
        maps = noise(60, 20, seed) + 5 * np.outer(site, noise(1, 20, 10 + seed))
        config = map_study(tmp_path, maps, y=10 * site + noise(60, 1, 20 + seed)[:, 0], site=site)
        config["dataset"]["nuisance"] = "keep"
        correlations.append(score(analyse(config, cv=cv), "pearson"))
    assert np.abs(correlations).max() < 0.4


def test_a_few_patients_give_a_wide_interval_and_a_lone_one_is_refused(tmp_path):
    config = map_study(tmp_path, noise(36, 30), y=["patient"] * 5 + ["control"] * 31)
    results = analyse(config, model={"method": "svm", "C": 1e-6})
    assert score(results, "balanced_accuracy", column="ci_high") > 0.75
    with pytest.raises(InputError, match="class 'c' of 'y' has 1 subject"):
        analyse(map_study(tmp_path, noise(21, 4), y=["c", *"ab" * 10]))


def test_only_a_site_column_of_whole_numbers_is_taken_as_labels():
    table = pd.DataFrame(
        {"SITE_ID": ["1", "2"], "age_centered": ["-1", "1"], "batch": ["0.5", "1"]}
    )
    coding = infer_coding(table, list(table), [], None)
    assert coding == {"SITE_ID": ["1", "2"], "age_centered": None, "batch": None}


def test_tuning_does_not_push_a_pooled_auc_below_chance(tmp_path):
    plain = []
    reported = []
    for seed in range(25):
        config = map_study(tmp_path, noise(20, 10, seed), y=np.arange(20) % 2)
        results = analyse(config, cv="leave_one_subject_out")
        predictions = results.predictions
        centred = predictions.score - predictions.training_mean
        plain.append(metrics.roc_auc_score(predictions.y_true, centred))
        reported.append(score(results, "auc"))
        assert reported[-1] == pytest.approx(
            metrics.roc_auc_score(predictions.y_true, centred / predictions.inner_sd)
        )
    assert np.mean(reported) > np.mean(plain) + 0.02
