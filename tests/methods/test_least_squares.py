"""Each way of solving ridge and least squares, at sizes that take it, against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.linear_model import Ridge as PlainRidge

from benchmarks.simulated_studies import ArrayRows
from graphfmri.methods.models.linear import Linear
from graphfmri.methods.models.model import Size
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.numerics.solvers.shifted_systems import shifted_products
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.fold import FoldData, run_fold

N_TRAIN = 120
N_ROWS = 140
FOLD = Fold("cv", 0, 0, np.arange(N_TRAIN), np.arange(N_TRAIN, N_ROWS), np.arange(N_TRAIN) % 4, 0)
RANDOM = np.random.default_rng(0)
SITE = RANDOM.integers(3, size=N_ROWS)
AGE = RANDOM.normal(size=N_ROWS)
TABLE = {"site": SITE.astype(str), "age": AGE}
DESIGN = np.column_stack([np.eye(3)[SITE], AGE])
ALPHAS = np.logspace(4, -2, 7)


def problem(n_features, rank):
    random = np.random.default_rng(1)
    X = random.normal(size=(N_ROWS, rank)) @ random.normal(size=(rank, n_features)) / rank**0.5
    X += DESIGN @ random.normal(size=(4, n_features)) + 100
    return X, X[:, :3].sum(axis=1) + SITE + random.normal(size=N_ROWS)


def outcome_of(model, X, y, covariates):
    steps = (RemoveCovariates(("site", "age")),) if covariates else ()
    data = FoldData(ArrayRows(X), TABLE, FOLD)
    return run_fold(data, [(*steps, Standardise(scale=False))], model, y[:N_TRAIN, None], True)


def predicted(estimator, X, y, train, covariates):
    """Return all rows' predictions: the baseline, plus a fit to what it leaves of X and y."""
    design = DESIGN if covariates else np.ones((N_ROWS, 1))
    residuals = X - LinearRegression().fit(design[train], X[train]).predict(design)
    baseline = LinearRegression().fit(design[train], y[train]).predict(design)
    return baseline + estimator.fit(residuals[train], (y - baseline)[train]).predict(residuals)


def inner_loss(estimator, X, y, covariates):
    errors = np.empty(N_TRAIN)
    for held_out in FOLD.inner_rows:
        train = np.setdiff1d(FOLD.train, held_out)
        errors[held_out] = (predicted(estimator, X, y, train, covariates) - y)[held_out]
    return (errors**2).mean()


@pytest.fixture(params=[True, False], ids=["hat matrix", "refitting"])
def by_either_way(request, monkeypatch):
    monkeypatch.setattr(Ridge, "_prefers_hat_matrix", lambda *_: request.param)


@pytest.mark.parametrize("covariates", [False, True])
@pytest.mark.parametrize("shape", [(40, 40), (40, 5), (110, 110), (200, 200), (200, 5)], ids=str)
def test_tuned_ridge_equals_scikit_learn(by_either_way, shape, covariates):
    X, y = problem(*shape)
    outcome = outcome_of(Ridge(alpha={"tune": ALPHAS.tolist()}).for_problem(0), X, y, covariates)
    losses = [inner_loss(PlainRidge(alpha), X, y, covariates) for alpha in ALPHAS]
    best = ALPHAS[np.argmin(losses)]
    assert outcome["value"][0] == best
    assert outcome["inner_loss"][0] == pytest.approx(min(losses), rel=1e-8)
    expected = predicted(PlainRidge(best), X, y, FOLD.train, covariates)
    np.testing.assert_allclose(outcome["decisions"][:, 0], expected[FOLD.test], atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_features", [60, 200])
def test_classes_are_decided_alike_by_either_way(monkeypatch, n_features, n_classes):
    X, trait = problem(n_features, n_features)
    y = np.digitize(trait, np.quantile(trait, [0.2, 0.5][: n_classes - 1])).astype(float)
    outcomes = []
    for prefers_hat_matrix in (True, False):
        monkeypatch.setattr(Ridge, "_prefers_hat_matrix", lambda *_, it=prefers_hat_matrix: it)
        outcomes.append(outcome_of(Ridge().for_problem(n_classes), X, y, covariates=True))
    for name, values in outcomes[0].items():
        np.testing.assert_allclose(outcomes[1][name], values, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("n_features", [40, 200])
def test_a_tiny_alpha_does_not_fit_rounding_errors(n_features):
    X, y = problem(n_features, rank=5)
    outcome = outcome_of(Ridge(alpha=1e-13).for_problem(0), X, y, covariates=False)
    expected = predicted(PlainRidge(1e-7, solver="svd"), X, y, FOLD.train, covariates=False)
    np.testing.assert_allclose(outcome["decisions"][:, 0], expected[FOLD.test], atol=1e-5)


@pytest.mark.parametrize("n_features", [2, 200])
def test_features_with_the_same_mean_in_both_classes_score_exactly_0(n_features):
    X = np.repeat(np.random.default_rng(0).normal(size=(N_ROWS // 2, n_features)), 2, axis=0)
    X[::2] += 1e-16  # each row comes once in each class, but for rounding
    y = np.arange(N_ROWS) % 2.0
    outcome = outcome_of(Ridge(alpha=1).for_problem(2), X, y, covariates=False)
    assert not outcome["decisions"].any()


@pytest.mark.parametrize("covariates", [False, True])
@pytest.mark.parametrize("shape", [(40, 40), (40, 5), (118, 118), (200, 200), (200, 5)], ids=str)
def test_least_squares_are_the_limit_of_ridge_in_a_fold_and_in_a_saved_model(shape, covariates):
    X, y = problem(*shape)
    model = Linear().for_problem(0)
    limit = PlainRidge(1e-12 if shape[0] == shape[1] else 1e-7, solver="svd")
    outcome = outcome_of(model, X, y, covariates)
    expected = predicted(limit, X, y, FOLD.train, covariates)
    np.testing.assert_allclose(outcome["decisions"][:, 0], expected[FOLD.test], atol=1e-4)
    if not covariates:
        state = model.fit(X[FOLD.train], y[FOLD.train], value=0)
        np.testing.assert_allclose(model.decide(state, X), expected, atol=1e-4)


@pytest.mark.parametrize("order", [1, 2, 30])
@pytest.mark.parametrize("n_values", [1, 6])
@pytest.mark.parametrize("n_left", [2, 40])
def test_each_vector_is_solved_with_its_own_shifts(order, n_values, n_left):
    random = np.random.default_rng(0)
    rows = random.normal(size=(20, order))
    left = random.normal(size=(n_left, order))
    right = random.normal(size=(order, 3))
    shifts = random.permutation(np.arange(1.0, 1 + 3 * n_values)).reshape(n_values, 3)
    products = shifted_products(left, rows.T @ rows, right, shifts)
    for (value, vector), shift in np.ndenumerate(shifts):
        solution = np.linalg.solve(rows.T @ rows + shift * np.eye(order), right[:, vector])
        np.testing.assert_allclose(products[value, :, vector], left @ solution)


@pytest.mark.parametrize(
    "n_train, n_features, n_targets, n_inner, expected",
    [
        (1800, 369, 1, 5, False),
        (1350, 19_900, 1, 5, False),
        (1350, 19_900, 1, 30, True),
        (384, 6216, 1001, 5, True),
        (58, 4005, 1, 5, True),
    ],
)
def test_the_hat_matrix_is_for_many_targets_many_inner_folds_or_few_rows(
    n_train, n_features, n_targets, n_inner, expected
):
    size = Size(n_train, n_train, n_features, n_targets, n_inner, refitted=False)
    assert Ridge().for_problem(2)._prefers_hat_matrix(size) == expected
