"""Every shortcut against the plain scikit-learn pipeline that it stands for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import Ridge, RidgeClassifier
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

N_TRAIN = 40
N_TEST = 12
N_INNER_TRAIN = 30  # of 4 inner folds
FOLD = Fold("cv", 0, 0, np.arange(N_TRAIN), N_TRAIN + np.arange(N_TEST), np.arange(N_TRAIN) % 4, 0)
INNER_FOLDS = PredefinedSplit(FOLD.inner)
# The number of features, and their rank. Wide features are handled as a Gram matrix.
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


class Case(NamedTuple):
    """One of our models, and the scikit-learn estimator that it must equal."""

    method: str
    n_classes: int
    hyperparameter: str | None
    values: list[float]
    estimator: Callable
    """Returns the estimator for one of the values."""
    tolerance: float
    """On the scores. With three classes only the decisions are compared, and exactly."""


def converged_lasso(alpha):
    return linear_model.Lasso(alpha, tol=1e-12, max_iter=10**6)


def converged_logistic(C):
    return linear_model.LogisticRegression(C=C, tol=1e-10, max_iter=9999)


def least_squares(_):
    return linear_model.LinearRegression()


def linear_svc(C):
    return svm.SVC(C=C, kernel="linear")


def linear_svr(C):
    return svm.SVR(C=C, kernel="linear")


CASES = {
    "ridge": Case("ridge", 0, "alpha", [0.1, 10, 1000], Ridge, tolerance=1e-7),
    "ridge, 2 classes": Case("ridge", 2, "alpha", [10], RidgeClassifier, tolerance=1e-7),
    "ridge, 3 classes": Case("ridge", 3, "alpha", [1000, 10, 0.1], RidgeClassifier, tolerance=0),
    "lasso": Case("lasso", 0, "alpha", [0.05, 1, 0.3], converged_lasso, tolerance=1e-7),
    "linear": Case("linear", 0, None, [0], least_squares, tolerance=1e-6),
    "logistic": Case("logistic", 2, "C", [0.5], converged_logistic, tolerance=1e-4),
    "svm": Case("svm", 2, "C", [0.003, 0.03, 1], linear_svc, tolerance=0.01),
    "svm, 3 classes": Case("svm", 3, "C", [0.01, 1], linear_svc, tolerance=0),
    "svm, regression": Case("svm", 0, "C", [0.003, 0.1], linear_svr, tolerance=0.01),
}


def problem(shape, n_classes):
    """Return features with unequal scales and an offset, and a target that three of them tell."""
    n_features, rank = SHAPES[shape]
    random = np.random.default_rng(0)
    latent = random.normal(size=(N_TRAIN + N_TEST, rank))
    X = (latent @ random.normal(size=(rank, n_features))) * random.uniform(1, 9, n_features) + 100
    y = 2 * StandardScaler().fit_transform(X)[:, :3].sum(axis=1) + random.normal(size=len(X))
    if n_classes:
        boundaries = np.quantile(y, np.linspace(0.1, 1, n_classes + 1)[1:-1])  # unequal classes
        y = np.digitize(y, boundaries)
    return X, y.astype(float)


def run_our_fold(X, targets, *, n_classes, covariates=None, scale=True, **options):
    """Return the outcome of `FOLD` for a model's `options`, by default with training priors."""
    options = {"priors": "training", **options}
    model = options_class("model", options["method"])(**options).for_problem(n_classes)
    corrections = [RemoveCovariates(tuple(covariates))] if covariates else []
    steps = (*corrections, Standardise(scale), *model.reductions())
    data = FoldData(ArrayRows(X), covariates or {}, FOLD)
    return run_fold(data, [steps], model, targets.reshape(len(X), -1)[:N_TRAIN], score_inner=True)


def plain_pipeline(case, value, *, rank, select=None, pca=None):
    """Return scikit-learn's pipeline for a case, on training rows that span `rank` dimensions."""
    steps = []
    if select:
        steps.append(SelectKBest(f_classif if case.n_classes else f_regression, k=select))
    if pca:
        steps.append(PCA(min(pca, rank), svd_solver="full"))
    return make_pipeline(*steps, case.estimator(value))


def explained(values, design, train):
    """Return what the `design` predicts of all rows' `values`, as fitted on the `train` rows."""
    return linear_model.LinearRegression().fit(design[train], values[train]).predict(design)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", CASES)
def test_nested_fold_equals_scikit_learn(name, shape, reduction):
    case = CASES[name]
    options = REDUCTIONS[reduction]
    tolerance = case.tolerance
    X, y = problem(shape, case.n_classes)
    tuned = {case.hyperparameter: {"tune": case.values}} if case.hyperparameter else {}
    outcome = run_our_fold(X, y, n_classes=case.n_classes, method=case.method, **tuned, **options)

    train, test = np.split(StandardScaler().fit(X[:N_TRAIN]).transform(X), [N_TRAIN])
    y_train = y[:N_TRAIN]
    _, rank = SHAPES[shape]
    losses = []
    for value in case.values:
        pipeline = plain_pipeline(case, value, rank=min(rank, N_INNER_TRAIN - 1), **options)
        predictions = cross_val_predict(pipeline, train, y_train, cv=INNER_FOLDS)
        if case.n_classes:
            losses.append(1 - balanced_accuracy_score(y_train, predictions))
        else:
            losses.append(mean_squared_error(y_train, predictions))
    best = int(np.argmin(np.round(losses, 12)))
    assert outcome["value"][0] == case.values[best]
    assert outcome["inner_loss"][0] == pytest.approx(losses[best], rel=max(tolerance, 1e-9))

    final = plain_pipeline(case, case.values[best], rank=min(rank, N_TRAIN - 1), **options)
    final.fit(train, y_train)
    decisions = outcome["decisions"][:, 0]
    expected = final.decision_function(test) if case.n_classes == 2 else final.predict(test)
    np.testing.assert_allclose(decisions, expected, atol=tolerance)
    if case.n_classes:
        predictions = predictions_from(decisions, case.n_classes)
        np.testing.assert_array_equal(predictions, final.predict(test))


@pytest.mark.parametrize("reduction", ["none", "pca", "select"])
@pytest.mark.parametrize("name", CASES)
def test_each_permutation_is_tuned_and_fitted_as_if_alone(name, reduction):
    case = CASES[name]
    X, y = problem("wide", case.n_classes)
    permutations = [np.random.default_rng(seed).permutation(y) for seed in (1, 2)]
    targets = np.column_stack([y, *permutations])
    options = {"method": case.method, "priors": "equal", **REDUCTIONS[reduction]}
    tolerance = 1e-9
    if name == "svm, regression":
        # Rounding can send the solver another way to the same tolerance, which decides between
        # the largest values of `auto`.
        options["C"] = {"tune": case.values}
        tolerance = 0.01
    together = run_our_fold(X, targets, n_classes=case.n_classes, **options)
    alone = run_our_fold(X, targets[:, 2], n_classes=case.n_classes, **options)
    for key, values in alone.items():
        np.testing.assert_allclose(together[key][..., 2], values[..., 0], atol=tolerance)


def test_gram_matrices_summed_in_chunks_equal_the_whole(monkeypatch):
    X, y = problem("wide", n_classes=0)
    whole = run_our_fold(X, y, n_classes=0, method="ridge")
    monkeypatch.setattr(space, "features_in_a_chunk", lambda _: 16)
    in_chunks = run_our_fold(X, y, n_classes=0, method="ridge")
    np.testing.assert_allclose(in_chunks["decisions"], whole["decisions"])


@pytest.mark.parametrize("n_kept", [2, 5, 6])
def test_a_lesions_gram_matrices_are_those_of_the_features_it_keeps(n_kept):
    """Each of 2 bands has 6 features. With 5 kept, the matrices are found by subtraction."""
    X = np.random.default_rng(0).normal(size=(7, 12))
    bands = [np.arange(n_kept), 6 + np.arange(n_kept)]
    grams = space.Space.of(X).subset(np.concatenate(bands)).grams(2)
    np.testing.assert_allclose(grams, [X[:, kept] @ X[:, kept].T for kept in bands])


def test_the_gram_matrices_of_all_lesions_take_one_pass_over_the_features(monkeypatch):
    monkeypatch.setattr(space, "_MOST_FEATURES_IN_A_CHUNK", 4)
    X = np.random.default_rng(0).normal(size=(7, 12))
    networks = np.tile([[1, 0, 0, 0, 1, 0], [1, 1, 0, 1, 0, 1], [0, 0, 1, 0, 1, 1]], 2) > 0
    chunks_read = []

    def read(chunk):
        chunks_read.append(chunk)
        return X[:, chunk]

    whole = space.Space(read, *X.shape)
    for is_kept in (*networks, *~networks, np.ones(12, bool)):
        lesion = whole if is_kept.all() else whole.subset(np.flatnonzero(is_kept), networks)
        expected = [band @ band.T for band in np.hsplit(X[:, is_kept], 2)]
        np.testing.assert_allclose(lesion.grams(2), expected)
    assert len(chunks_read) == 4


def test_an_estimator_by_name_is_tuned_like_the_others():
    X, y = problem("narrow", n_classes=2)
    values = [1, 5, 15]
    params = {"n_neighbors": {"tune": values}}
    outcome = run_our_fold(
        X, y, n_classes=2, scale=False, method="KNeighborsClassifier", params=params
    )
    chosen = KNeighborsClassifier(values[int(outcome["value"][0])]).fit(X[:N_TRAIN], y[:N_TRAIN])
    np.testing.assert_array_equal(outcome["decisions"][:, 0] > 0, chosen.predict(X[N_TRAIN:]))


def test_missing_values_take_the_training_mean_and_covariates_are_regressed_out():
    X, y = problem("narrow", n_classes=0)
    age = np.random.default_rng(1).uniform(20, 80, (len(X), 1))
    X += age
    incomplete = X.copy()
    incomplete[[3, 45], 2] = np.nan
    outcome = run_our_fold(
        incomplete, y, n_classes=0, covariates={"age": age[:, 0]}, method="ridge", alpha=3
    )

    X[[3, 45], 2] = np.nanmean(incomplete[:N_TRAIN, 2])
    X -= explained(X, age, FOLD.train)
    pipeline = make_pipeline(StandardScaler(), Ridge(3)).fit(X[:N_TRAIN], y[:N_TRAIN])
    expected = explained(y, age, FOLD.train) + pipeline.predict(X) - y[:N_TRAIN].mean()
    np.testing.assert_allclose(outcome["decisions"][:, 0], expected[N_TRAIN:])


@pytest.mark.parametrize("pca", [None, 2])
@pytest.mark.parametrize("method", ["ridge", "lasso", "linear", "svm", "mlp"])
def test_constant_features_predict_a_constant(method, pca):
    X, y = problem("narrow", n_classes=0)
    decisions = run_our_fold(np.full_like(X, 0.1), y, n_classes=0, method=method, pca=pca)[
        "decisions"
    ]
    assert np.ptp(decisions) < 1e-9
    assert abs(decisions[0, 0] - y.mean()) < y.std()


@pytest.mark.parametrize("method", ["ridge", "lasso", "svm"])
def test_auto_does_not_depend_on_the_targets_units(method):
    X, y = problem("wide", n_classes=0)
    unit = 2.0**-20  # a power of 2 changes no digit
    usual = run_our_fold(X, y, n_classes=0, method=method)["decisions"]
    tiny = run_our_fold(X, y * unit, n_classes=0, method=method)["decisions"]
    np.testing.assert_allclose(tiny / unit, usual, atol=1e-6)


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
    case = CASES[name]
    X, y = problem(shape, n_classes=0)
    random = np.random.default_rng(1)
    site = random.integers(3, size=len(X))
    age = random.normal(size=len(X))
    X = X + 9 * random.normal(size=(3, X.shape[1]))[site]
    y = y + site + age
    table = {"site": site.astype(str), "age": age}
    options = REDUCTIONS[reduction]
    tuned = {"method": case.method, case.hyperparameter: {"tune": case.values}}
    outcome = run_our_fold(X, y, n_classes=0, covariates=table, **tuned, **options)

    design = np.column_stack([np.eye(3)[site], age])
    outer_features = X - explained(X, design, FOLD.train)
    outer_features /= outer_features[FOLD.train].std(axis=0)
    losses = np.zeros(len(case.values))
    for train, held_out in INNER_FOLDS.split():
        features = outer_features - explained(outer_features, design, train)
        target = y - explained(y, design, train)
        for index, value in enumerate(case.values):
            pipeline = plain_pipeline(case, value, rank=N_INNER_TRAIN - 1, **options)
            pipeline.fit(features[train], target[train])
            errors = pipeline.predict(features[held_out]) - target[held_out]
            losses[index] += (errors**2).sum() / N_TRAIN
    assert outcome["value"][0] == case.values[losses.argmin()]
    assert outcome["inner_loss"][0] == pytest.approx(losses.min(), rel=case.tolerance)


def class_scores(case, features, y, train):
    """Return all rows' scores from a case's estimator at its first value, fitted on `train`."""
    estimator = case.estimator(case.values[0]).fit(features[train], y[train])
    return estimator.decision_function(features)


def midway_between_classes(training_scores, y):
    return np.mean([training_scores[y[:N_TRAIN] == label].mean() for label in (0, 1)])


@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("share", [0.5, 0.25], ids=["equal classes", "unequal classes"])
@pytest.mark.parametrize("name", ["ridge, 2 classes", "svm", "logistic"])
def test_class_scores_gain_the_baseline_times_its_slope_on_the_inner_folds(name, share, shape):
    case = CASES[name]
    X, trait = problem(shape, n_classes=0)
    y = (trait > np.quantile(trait[:N_TRAIN], 1 - share)).astype(float)
    age = y + np.random.default_rng(1).normal(size=len(y))
    options = {"method": case.method, "priors": "equal", case.hyperparameter: case.values[0]}
    outcome = run_our_fold(X, y, n_classes=2, covariates={"age": age}, **options)

    design = age[:, None]
    signs = 2 * y - 1
    outer_features = X - explained(X, design, FOLD.train)
    outer_features /= outer_features[FOLD.train].std(axis=0)
    inner_scores = np.empty(N_TRAIN)
    inner_baseline = np.empty(N_TRAIN)
    for train, held_out in INNER_FOLDS.split():
        features = outer_features - explained(outer_features, design, train)
        scores = class_scores(case, features, y, train)
        inner_scores[held_out] = scores[held_out] - scores[train].mean()
        inner_baseline[held_out] = explained(signs, design, train)[held_out]
    slope, _ = np.polyfit(signs[:N_TRAIN] - inner_baseline, inner_scores, deg=1)

    scores = class_scores(case, outer_features, y, FOLD.train)
    baseline = explained(signs, design, FOLD.train)
    expected = scores + slope * baseline
    if share != 0.5:
        midway = midway_between_classes(inner_scores + slope * inner_baseline, y)
        expected -= scores[FOLD.train].mean() + midway
    np.testing.assert_allclose(outcome["decisions"][:, 0], expected[FOLD.test], atol=case.tolerance)
    np.testing.assert_allclose(outcome["baselines"][:, 0], baseline[FOLD.test])


@pytest.mark.parametrize("name", ["ridge, 2 classes", "svm", "logistic"])
def test_equal_priors_put_the_boundary_midway_between_the_classes_inner_scores(name):
    case = CASES[name]
    X, trait = problem("wide", n_classes=0)
    y = (trait > np.quantile(trait, 0.75)).astype(float)
    options = {"method": case.method, "priors": "equal", case.hyperparameter: case.values[0]}
    outcome = run_our_fold(X, y, n_classes=2, **options)

    features = StandardScaler().fit(X[:N_TRAIN]).transform(X)

    def centred_scores(train, held_out):
        scores = class_scores(case, features, y, train)
        return scores[held_out] - scores[train].mean()

    inner_scores = np.empty(N_TRAIN)
    for train, held_out in INNER_FOLDS.split():
        inner_scores[held_out] = centred_scores(train, held_out)
    expected = centred_scores(FOLD.train, FOLD.test) - midway_between_classes(inner_scores, y)
    np.testing.assert_allclose(outcome["decisions"][:, 0], expected, atol=case.tolerance)
