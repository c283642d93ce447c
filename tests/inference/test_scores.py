"""Clinical scores, scores by class, CPM and learning curves."""

import numpy as np
import pytest
from scipy import stats
from sklearn import linear_model, metrics
from sklearn.preprocessing import StandardScaler

import graphfmri
from graphfmri import InputError
from graphfmri.config.loading import load_config
from graphfmri.methods.models.cpm import Cpm
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.pipeline import make_plan
from tests.cases import analyse, map_study, score
from tests.data.builders import noise


def test_clinical_scores_equal_scikit_learn(tmp_path):
    y = np.repeat([0, 1], [50, 30])
    results = analyse(map_study(tmp_path, noise(0, 80, 8) + 0.4 * y[:, None], y=y))
    truth, predicted = results.predictions[["y_true", "y_pred"]].astype(int).to_numpy().T
    precision, recall, _, _ = metrics.precision_recall_fscore_support(truth, predicted)
    names = "npv", "ppv", "specificity", "sensitivity"
    np.testing.assert_allclose([score(results, name) for name in names], [*precision, *recall])
    np.testing.assert_allclose(results.classes[["ppv", "sensitivity"]].T, [precision, recall])
    assert (results.scores.ci_low < results.scores.value).all()


def test_mae_and_spearman_equal_scikit_learn_and_scipy(tmp_path):
    maps = noise(0, 50, 6)
    results = analyse(map_study(tmp_path, maps[:, 1:], y=np.exp(maps[:, :2].sum(axis=1))))
    predictions = results.predictions
    assert score(results, "mae") == pytest.approx(
        metrics.mean_absolute_error(predictions.y_true, predictions.y_pred)
    )
    expected = stats.spearmanr(
        (predictions.y_pred - predictions.baseline) / predictions.inner_sd, predictions.y_true
    ).statistic
    assert score(results, "spearman") == pytest.approx(expected)


@pytest.mark.parametrize("model", ["ridge", "svm", "logistic", "cpm", "GaussianNB", "SVC"])
def test_auc_of_several_classes_equals_scikit_learn(tmp_path, model):
    y = np.arange(90) % 3
    maps = noise(0, 90, 12) + np.eye(3, 12)[y] * 1.5
    results = analyse(map_study(tmp_path, maps, y=np.array(list("abc"))[y]), model=model)
    predictions = results.predictions
    columns = ["score_a", "score_b", "score_c"]
    by_fold = [
        metrics.roc_auc_score(
            fold.y_true.to_numpy()[:, None] == list("abc"), fold[columns], average=None
        )
        for _, fold in predictions.groupby("fold")
    ]
    np.testing.assert_allclose(results.classes.auc, np.mean(by_fold, axis=0))
    assert score(results, "auc") == pytest.approx(np.mean(by_fold))
    assert score(results, "auc") > 0.75
    confusion = metrics.confusion_matrix(predictions.y_true, predictions.y_pred)
    assert results.classes.n_correct.tolist() == np.diag(confusion).tolist()


@pytest.mark.parametrize(
    "model", ["ridge", "svm", "cpm", {"method": "ridge", "priors": "training"}], ids=str
)
def test_several_classes_left_out_one_at_a_time_are_at_chance(tmp_path, model):
    y = list("a" * 11 + "b" * 10 + "c" * 10)
    areas = []
    for seed in range(10):
        config = map_study(tmp_path, noise(seed, 31, 200), y=y)
        areas.append(score(analyse(config, model=model, cv="leave_one_subject_out"), "auc"))
    assert np.mean(areas) == pytest.approx(0.5, abs=0.09)


def test_tests_follow_the_metrics_and_name_them(tmp_path):
    y = np.arange(40) % 2
    config = map_study(tmp_path, noise(0, 40, 5) + y[:, None], y=y) | {"model": ["ridge", "svm"]}
    table = {"metrics": ["auc", "sensitivity"], "columns": "model"}
    text = analyse(config, table=table, permutations=19).table
    assert "Tests of cross-validated AUC" in text
    assert "Tests of cross-validated sensitivity" in text
    assert "majority class (AUC 0.500, sensitivity 0.0%)" in text
    assert "accuracy" not in text


def plain_cpm(train, y, test, threshold):
    """The test rows' predictions from the sums of the positively and negatively tied features."""
    r, p = stats.pearsonr(train, y[:, None])
    sets = np.column_stack([(p < threshold) & (r > 0), (p < threshold) & (r < 0)])
    return linear_model.LinearRegression().fit(train @ sets, y).predict(test @ sets)


@pytest.mark.parametrize("threshold", [1e-9, 0.01, 0.2])
@pytest.mark.parametrize("classes", [False, True])
def test_cpm_equals_a_plain_script(tmp_path, classes, threshold):
    maps = noise(0, 60, 80) * np.arange(1, 81)
    y = maps[:, 10] - maps[:, 11] + maps[:, 12]
    y = np.sign(y - np.median(y)) if classes else y
    predictions = analyse(
        map_study(tmp_path, maps, y=y), model={"method": "cpm", "threshold": threshold}
    ).predictions
    for _, fold in predictions.groupby("fold"):
        train = np.delete(np.arange(60), fold["sample"])
        expected = plain_cpm(maps[train], y[train], maps[fold["sample"]], threshold)
        np.testing.assert_allclose(fold.score if classes else fold.y_pred, expected, atol=1e-8)


def test_cpm_says_when_it_keeps_nothing(tmp_path):
    config = map_study(tmp_path, noise(0, 30, 10), y=np.arange(30) % 2)
    assert "no feature passed" in analyse(config, model={"method": "cpm", "threshold": 1e-9}).table
    assert "no feature passed" not in analyse(config, model={"method": "cpm", "threshold": 1}).table


def test_cpm_with_covariates_selects_by_partial_correlation(tmp_path):
    signal = noise(0, 50, 60)
    age = noise(1, 50, 1)
    maps = signal + age
    y = signal[:, 0] - signal[:, 1] + 2 * age[:, 0]
    model = {"method": "cpm", "covariates": "age", "threshold": 0.05, "scale": True}
    predictions = analyse(
        map_study(tmp_path, maps, y=y, age=age[:, 0]), model=model, cv="split"
    ).predictions
    train = np.delete(np.arange(50), predictions["sample"])
    both = np.column_stack([maps, y])
    residuals = both - linear_model.LinearRegression().fit(age[train], both[train]).predict(age)
    X = StandardScaler().fit(residuals[train, :-1]).transform(residuals[:, :-1])
    r = stats.pearsonr(X[train], residuals[train, -1:]).statistic
    kept = 2 * stats.t.sf(np.abs(r) * np.sqrt(37 / (1 - r**2)), 37) < 0.05
    sums = X @ np.column_stack([kept & (r > 0), kept & (r < 0)])
    from_sums = linear_model.LinearRegression().fit(sums[train], residuals[train, -1]).predict(sums)
    expected = (y - residuals[:, -1] + from_sums)[predictions["sample"]]
    np.testing.assert_allclose(predictions.y_pred, expected)


def test_cpm_permutations_equal_one_fit_for_each(tmp_path):
    X = noise(0, 40, 300)
    Y = noise(1, 30, 50)
    view = FoldView(Weighted(Space.of(X)), {}, np.arange(30), np.arange(30, 40))
    (predicted,) = Cpm().solve(view, Y, np.full((1, 50), 0.01), np.zeros(50, bool))
    np.testing.assert_allclose(
        predicted.T, [plain_cpm(X[:30], y, X[30:], 0.01) for y in Y.T], atol=1e-9
    )


def test_a_learning_curve_keeps_the_test_folds(tmp_path):
    person = np.arange(240) // 2
    maps = noise(0, 240, 150) + 0.25 * (person % 2)[:, None] * np.resize([1, -1], 150)
    config = map_study(tmp_path, maps, y=person % 2, subject=person)
    results = analyse(config, cv={"folds": 5, "training_subjects": [6, 24, "all"]})
    by_size = dict(list(results.predictions.groupby("cv.training_subjects")))
    whole = analyse(config).predictions
    np.testing.assert_array_equal(by_size["all"].score, whole.score)
    for of_size in by_size.values():
        np.testing.assert_array_equal(of_size[["fold", "sample"]], whole[["fold", "sample"]])
    areas = [score(results, "auc", f"regions,ridge,training_subjects={n}") for n in (6, 24, "all")]
    assert areas == sorted(areas)
    assert "with 6 training subjects to" in results.table
    with pytest.raises(InputError, match="a fold trains on only 96 subjects"):
        analyse(config, cv={"folds": 5, "training_subjects": [200]})


def test_training_sets_of_a_curve_are_nested_balanced_and_of_whole_families(tmp_path, executor):
    family = np.arange(80) // 2
    config = map_study(tmp_path, noise(0, 80, 4), y=1 * (family % 4 == 0), family=family)
    config["cv"] = {"folds": 4, "group": "family", "training_subjects": [16, 40]}
    small, large = (arm.design.folds for arm in make_plan(load_config(config), executor).variants)
    for few, more in zip(small, large, strict=True):
        assert (len(few.train), len(more.train)) == (16, 40)
        assert set(few.train) < set(more.train)
        assert set(np.bincount(family[few.train])) == {0, 2}
        assert (family[few.train] % 4 == 0).sum() in (4, 6)


@pytest.mark.parametrize(("n_classes", "chance"), [(2, "100.0%"), (3, "50.0%")])
def test_always_guessing_one_class_is_chance_in_a_hold_out_that_lacks_another(
    tmp_path, n_classes, chance
):
    y = np.concatenate([np.arange(90) % n_classes, np.arange(60) % (n_classes - 1)])
    maps = noise(0, 150, 10)
    maps[:90, 0] += 1.5 * (y[:90] == 0)
    maps[90:, 0] += 20  # so that the whole hold-out looks like the first class
    config = map_study(tmp_path, maps, y=np.array(list("pqr"))[y], part=["a"] * 90 + ["b"] * 60)
    config |= {"model": "ridge", "cv": {"holdout": {"part": "b"}}}
    results = graphfmri.run(config, out=tmp_path / "out", jobs=1)
    assert set(results.predictions.query("split == 'test'").y_pred) == {"p"}
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert f"where chance is {chance}. That cannot be told from chance" in report
