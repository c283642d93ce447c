"""Every shortcut against the plain scikit-learn pipeline that it stands for."""

from itertools import product

import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.metrics import balanced_accuracy_score, mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.simulated_studies import ArrayRows
from graphfmri.config.sections import options_class
from graphfmri.methods.models.model import predictions_from
from graphfmri.methods.steps import space
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.numerics.solvers.principal_components import principal_axes
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.fold import FoldData, run_fold

N_TRAIN, N_TEST = 40, 12
FOLD = Fold("cv", 0, 0, np.arange(N_TRAIN), N_TRAIN + np.arange(N_TEST), np.arange(N_TRAIN) % 4, 0)
SHAPES = {
    "narrow": (12, 12),
    "wide": (150, 150),
    "narrow, low rank": (20, 6),
    "wide, low rank": (150, 9),
}
REDUCTIONS = {
    "none": {},
    "pca": {"pca": 5},
    "more components than samples": {"pca": 100},
    "select": {"select": 7},
    "select and pca": {"select": 10, "pca": 4},
}
MODELS = {
    "ridge": ("ridge", 0, "alpha", [0.1, 10, 1000], linear_model.Ridge, 1e-7),
    "ridge, 2 classes": ("ridge", 2, "alpha", [10], linear_model.RidgeClassifier, 1e-7),
    "ridge, 3 classes": ("ridge", 3, "alpha", [1000, 10, 0.1], linear_model.RidgeClassifier, 0),
    "lasso": (
        "lasso",
        0,
        "alpha",
        [0.05, 1, 0.3],
        lambda a: linear_model.Lasso(a, tol=1e-12, max_iter=10**6),
        1e-7,
    ),
    "linear": ("linear", 0, None, [0], lambda _: linear_model.LinearRegression(), 1e-6),
    "logistic": (
        "logistic",
        2,
        "C",
        [0.5],
        lambda c: linear_model.LogisticRegression(C=c, tol=1e-10, max_iter=9999),
        1e-4,
    ),
    "svm": ("svm", 2, "C", [0.003, 0.03, 1], lambda c: svm.SVC(C=c, kernel="linear"), 0.01),
    "svm, 3 classes": ("svm", 3, "C", [0.01, 1], lambda c: svm.SVC(C=c, kernel="linear"), 0),
    "svm, regression": ("svm", 0, "C", [0.003, 0.1], lambda c: svm.SVR(C=c, kernel="linear"), 0.01),
}


def problem(shape, n_classes, seed=0):
    n_features, rank = SHAPES[shape]
    random = np.random.default_rng(seed)
    latent = random.normal(size=(N_TRAIN + N_TEST, rank))
    X = (latent @ random.normal(size=(rank, n_features))) * random.uniform(1, 9, n_features) + 100
    y = 2 * StandardScaler().fit_transform(X)[:, :3].sum(axis=1) + random.normal(size=len(X))
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.linspace(0.1, 1, n_classes + 1)[1:-1]))
    return X, y.astype(float)


def ours(X, targets, n_classes, covariates=None, scale=True, **options):
    options = {"priors": "training", **options}
    model = options_class("model", options["method"])(**options).for_problem(n_classes)
    corrections = [RemoveCovariates(tuple(covariates))] if covariates else []
    steps = (*corrections, Standardise(scale), *model.reductions())
    data = FoldData(ArrayRows(X), covariates or {}, FOLD)
    return run_fold(data, [steps], model, targets.reshape(len(X), -1)[:N_TRAIN], score_inner=True)


def plain(estimator, n_classes, rank, select=None, pca=None):
    steps = [SelectKBest(f_classif if n_classes else f_regression, k=select)] if select else []
    steps += [PCA(min(pca, rank), svd_solver="full")] if pca else []
    return make_pipeline(*steps, estimator)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", MODELS)
def test_nested_fold_equals_scikit_learn(name, shape, reduction):
    method, n_classes, parameter, values, make, tolerance = MODELS[name]
    options = REDUCTIONS[reduction]
    if method == "lasso" and "pca" not in options:
        tolerance = 0.03  # coordinate descent stops at scikit-learn's default tolerance
    X, y = problem(shape, n_classes)
    tuned = {parameter: {"tune": values}} if parameter else {}
    found = ours(X, y, n_classes, method=method, **tuned, **options)

    Z = StandardScaler().fit(X[:N_TRAIN]).transform(X)
    train, test, y = Z[:N_TRAIN], Z[N_TRAIN:], y[:N_TRAIN]
    losses = []
    for value in values:
        pipeline = plain(make(value), n_classes, min(SHAPES[shape][1], 29), **options)
        inner = cross_val_predict(pipeline, train, y, cv=PredefinedSplit(FOLD.inner))
        losses.append(
            1 - balanced_accuracy_score(y, inner) if n_classes else mean_squared_error(y, inner)
        )
    best = int(np.argmin(np.round(losses, 12)))
    assert found["value"][0] == values[best]
    assert found["inner_loss"][0] == pytest.approx(losses[best], rel=max(tolerance, 1e-9))

    final = plain(make(values[best]), n_classes, min(SHAPES[shape][1], 39), **options).fit(train, y)
    decisions = found["decisions"][:, 0]
    expected = final.decision_function(test) if n_classes == 2 else final.predict(test)
    np.testing.assert_allclose(decisions, expected, atol=tolerance)
    if n_classes:
        np.testing.assert_array_equal(predictions_from(decisions, n_classes), final.predict(test))


@pytest.mark.parametrize("reduction", ["none", "pca", "select"])
@pytest.mark.parametrize("name", MODELS)
def test_each_permutation_is_tuned_and_fitted_as_if_alone(name, reduction):
    method, n_classes = MODELS[name][:2]
    X, y = problem("wide", n_classes)
    targets = np.column_stack([y, *(np.random.default_rng(seed).permutation(y) for seed in (1, 2))])
    options = {"method": method, "priors": "equal", **REDUCTIONS[reduction]}
    # In regression, rounding can send the SVM's solver another way to the same tolerance, which
    # decides between the largest values of `auto`.
    options |= {"C": {"tune": MODELS[name][3]}} if name == "svm, regression" else {}
    together, alone = (ours(X, own, n_classes, **options) for own in (targets, targets[:, 2]))
    tolerance = 0.01 if name == "svm, regression" else 1e-9
    for key, values in alone.items():
        np.testing.assert_allclose(together[key][..., 2], values[..., 0], atol=tolerance)


def test_gram_matrices_summed_in_chunks_equal_the_whole(monkeypatch):
    X, y = problem("wide", 0)
    whole = ours(X, y, 0, method="ridge")
    monkeypatch.setattr(space, "features_in_a_chunk", lambda _: 16)
    np.testing.assert_allclose(ours(X, y, 0, method="ridge")["decisions"], whole["decisions"])


@pytest.mark.parametrize("n_kept", [2, 5, 6])
def test_a_lesions_gram_matrices_are_those_of_the_features_it_keeps(n_kept):
    """Of 6 features in each of 2 bands. With 5, they are found by subtraction."""
    X = np.random.default_rng(0).normal(size=(7, 12))
    bands = np.arange(n_kept), 6 + np.arange(n_kept)
    found = space.Space.of(X).subset(np.concatenate(bands)).grams(2)
    np.testing.assert_allclose(found, [X[:, kept] @ X[:, kept].T for kept in bands])


def test_an_estimator_by_name_is_tuned_like_the_others():
    X, y = problem("narrow", 2)
    params = {"n_neighbors": {"tune": [1, 5, 15]}}
    found = ours(X, y, 2, scale=False, method="KNeighborsClassifier", params=params)
    chosen = KNeighborsClassifier([1, 5, 15][int(found["value"][0])]).fit(X[:N_TRAIN], y[:N_TRAIN])
    np.testing.assert_array_equal(found["decisions"][:, 0] > 0, chosen.predict(X[N_TRAIN:]))


def test_missing_values_take_the_training_mean_and_covariates_are_regressed_out():
    X, y = problem("narrow", 0)
    age = np.random.default_rng(1).uniform(20, 80, (len(X), 1))
    X += age
    gappy = X.copy()
    gappy[[3, 45], 2] = np.nan
    found = ours(gappy, y, 0, {"age": age[:, 0]}, method="ridge", alpha=3)

    X[[3, 45], 2] = np.nanmean(gappy[:N_TRAIN, 2])
    X -= linear_model.LinearRegression().fit(age[:N_TRAIN], X[:N_TRAIN]).predict(age)
    pipeline = make_pipeline(StandardScaler(), linear_model.Ridge(3)).fit(X[:N_TRAIN], y[:N_TRAIN])
    from_age = linear_model.LinearRegression().fit(age[:N_TRAIN], y[:N_TRAIN]).predict(age)
    expected = from_age + pipeline.predict(X) - y[:N_TRAIN].mean()
    np.testing.assert_allclose(found["decisions"][:, 0], expected[N_TRAIN:])


@pytest.mark.parametrize("pca", [None, 2])
@pytest.mark.parametrize("method", ["ridge", "lasso", "linear", "svm", "mlp"])
def test_constant_features_predict_a_constant(method, pca):
    X, y = problem("narrow", 0)
    decisions = ours(0 * X + 0.1, y, 0, method=method, pca=pca)["decisions"]
    assert np.ptp(decisions) < 1e-9
    assert abs(decisions[0, 0] - y.mean()) < y.std()


@pytest.mark.parametrize("method", ["ridge", "lasso", "svm"])
def test_auto_does_not_depend_on_the_targets_units(method):
    X, y = problem("wide", 0)
    usual, tiny = (ours(X, y * unit, 0, method=method)["decisions"] for unit in (1, 2.0**-20))
    np.testing.assert_allclose(tiny * 2**20, usual, atol=1e-6)


@pytest.mark.parametrize("rank", [10, 300])
def test_leading_components_of_a_large_gram_matrix_equal_pca(rank):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, rank)) @ random.normal(size=(rank, 400))
    X -= X.mean(axis=0)
    expected = PCA(min(rank, 30), svd_solver="full").fit_transform(X)
    np.testing.assert_allclose(np.abs(X @ principal_axes(X, 30)), np.abs(expected), atol=1e-8)


@pytest.mark.parametrize("reduction", ["none", "pca", "select"])
@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("name", ["ridge", "svm, regression"])
def test_covariates_are_regressed_out_again_in_each_inner_fold(name, shape, reduction):
    method, _, parameter, values, make, tolerance = MODELS[name]
    (X, y), random = problem(shape, 0), np.random.default_rng(1)
    site, age = random.integers(3, size=len(X)), random.normal(size=len(X))
    X, y = X + 9 * random.normal(size=(3, X.shape[1]))[site], y + site + age
    table = {"site": site.astype(str), "age": age}
    options = REDUCTIONS[reduction]
    found = ours(X, y, 0, table, method=method, **{parameter: {"tune": values}}, **options)

    design, train = np.column_stack([np.eye(3)[site], age]), FOLD.train

    def residuals(values, rows):
        return values - linear_model.LinearRegression().fit(design[rows], values[rows]).predict(
            design
        )

    Z = residuals(X, train) / residuals(X, train)[train].std(axis=0)
    losses = np.zeros(len(values))
    for (fit, held), (index, value) in product(
        PredefinedSplit(FOLD.inner).split(), enumerate(values)
    ):
        again = residuals(Z, fit)
        left = residuals(y, fit)
        pipeline = plain(make(value), 0, 99, **options).fit(again[fit], left[fit])
        losses[index] += ((pipeline.predict(again[held]) - left[held]) ** 2).sum() / N_TRAIN
    assert found["value"][0] == values[losses.argmin()]
    assert found["inner_loss"][0] == pytest.approx(losses.min(), rel=tolerance)


@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("share", [0.5, 0.25], ids=["equal classes", "unequal classes"])
@pytest.mark.parametrize("name", ["ridge, 2 classes", "svm", "logistic"])
def test_class_scores_gain_the_baseline_times_its_slope_on_the_inner_folds(name, share, shape):
    method, _, parameter, values, make, tolerance = MODELS[name]
    X, trait = problem(shape, 0)
    y = 1.0 * (trait > np.quantile(trait[:N_TRAIN], 1 - share))
    age = (y + np.random.default_rng(1).normal(size=len(y)))[:, None]
    options = {"method": method, "priors": "equal", parameter: values[0]}
    found = ours(X, y, 2, {"age": age[:, 0]}, **options)

    def baseline(values, rows):
        return linear_model.LinearRegression().fit(age[rows], values[rows]).predict(age)

    signs = 2 * y - 1
    Z = X - baseline(X, FOLD.train)
    Z /= Z[:N_TRAIN].std(axis=0)
    inner, inner_baseline = np.empty((2, N_TRAIN))
    for fit, held in PredefinedSplit(FOLD.inner).split():
        again = Z - baseline(Z, fit)
        scores = make(values[0]).fit(again[fit], y[fit]).decision_function(again)
        inner[held] = scores[held] - scores[fit].mean()
        inner_baseline[held] = baseline(signs, fit)[held]
    slope = np.polyfit(signs[:N_TRAIN] - inner_baseline, inner, 1)[0]
    scores = make(values[0]).fit(Z[:N_TRAIN], y[:N_TRAIN]).decision_function(Z)
    expected = scores + slope * baseline(signs, FOLD.train)
    if share != 0.5:
        corrected = inner + slope * inner_baseline
        midway = np.mean([corrected[y[:N_TRAIN] == label].mean() for label in (0, 1)])
        expected -= scores[:N_TRAIN].mean() + midway
    np.testing.assert_allclose(found["decisions"][:, 0], expected[N_TRAIN:], atol=tolerance)
    np.testing.assert_allclose(found["baselines"][:, 0], baseline(signs, FOLD.train)[N_TRAIN:])


@pytest.mark.parametrize("name", ["ridge, 2 classes", "svm", "logistic"])
def test_equal_priors_put_the_boundary_midway_between_the_classes_inner_scores(name):
    method, _, parameter, values, make, tolerance = MODELS[name]
    X, y = problem("wide", 0)
    y = 1.0 * (y > np.quantile(y, 0.75))
    found = ours(X, y, 2, method=method, priors="equal", **{parameter: values[0]})

    Z = StandardScaler().fit(X[:N_TRAIN]).transform(X)

    def centred_scores(fit, held):
        scores = make(values[0]).fit(Z[fit], y[fit]).decision_function(Z)
        return scores[held] - scores[fit].mean()

    inner = np.empty(N_TRAIN)
    for fit, held in PredefinedSplit(FOLD.inner).split():
        inner[held] = centred_scores(fit, held)
    midway = np.mean([inner[y[:N_TRAIN] == label].mean() for label in (0, 1)])
    expected = centred_scores(FOLD.train, FOLD.test) - midway
    np.testing.assert_allclose(found["decisions"][:, 0], expected, atol=tolerance)
