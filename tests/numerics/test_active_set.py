"""The Lasso's solver, against the conditions that define its solution and against scikit-learn."""

import numpy as np
import pytest
from sklearn import linear_model

from graphfmri.methods.models.lasso import Lasso
from graphfmri.numerics.solvers import active_set
from graphfmri.numerics.solvers.active_set import LassoSolver
from graphfmri.validation.route import watch_convergence

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.normal(size=shape)


FEATURES = {
    "narrow": noise(60, 20),
    "square": noise(30, 30),
    "wide": noise(25, 150),
    "working sets": noise(40, 900) + noise(40, 1),
    "working sets of most features": noise(200, 201),
    "low rank": noise(50, 6) @ noise(6, 40),
    "low rank in working sets": noise(50, 6) @ noise(6, 400),
    "low rank but for rounding": (noise(50, 6) @ noise(6, 40)).astype(np.float32).astype(float),
    "copies": np.tile(noise(30, 10), 30),
    "nearly copies": np.tile(noise(30, 10), 3) + 1e-7 * noise(30, 30),
    "binary, with ties": (noise(12, 300) > 0).astype(float),
    "unequal units": noise(40, 30) * np.logspace(-4, 4, 30),
    "mostly constant": np.hstack([noise(20, 3), np.ones((20, 300))]),
    "two rows": noise(2, 300),
    "one feature": noise(10, 1),
    "no features": noise(10, 0),
}


def centred_problem(name):
    """Return features, a target of whole numbers, and alphas from too strong to very weak."""
    X = FEATURES[name] - FEATURES[name].mean(axis=0)
    y = np.round(X[:, :3].sum(axis=1) + 3 * np.random.default_rng(1).normal(size=len(X)))
    y -= y.mean()
    strongest = np.abs(X.T @ y).max(initial=1) / len(y)
    return X, y, strongest * np.logspace(0.2, -5, 15)


def weights_along_path(X, y, alphas):
    weights = np.zeros((X.shape[1], len(alphas)))
    for column, (active, values) in zip(weights.T, LassoSolver(X).path(y, alphas), strict=True):
        column[active] = values
    return weights


@pytest.mark.parametrize("order", ["descending", "ascending", "the weakest alone"])
@pytest.mark.parametrize("name", FEATURES)
def test_each_solution_meets_the_conditions_of_a_minimum(name, order):
    X, y, alphas = centred_problem(name)
    alphas = {"descending": alphas, "ascending": alphas[::-1]}.get(order, alphas[-1:])
    with watch_convergence() as has_converged:
        weights = weights_along_path(X, y, alphas)
    assert has_converged()
    covariances = X.T @ (y[:, None] - X @ weights) / len(y)
    errors = np.where(
        weights == 0, np.abs(covariances) - alphas, np.abs(covariances - alphas * np.sign(weights))
    )
    assert (errors <= 1e-9 * y.std() * X.std(axis=0)[:, None]).all()


@pytest.mark.parametrize("name", ["narrow", "wide", "working sets"])
def test_the_path_equals_least_angle_regression(name):
    X, y, alphas = centred_problem(name)
    alphas = alphas[:9]
    knots, _, at_knots = linear_model.lars_path(X, y, method="lasso", alpha_min=alphas[-1])
    expected = [np.interp(-alphas, -knots, of_feature) for of_feature in at_knots]
    np.testing.assert_allclose(weights_along_path(X, y, alphas), expected, atol=1e-7)


def test_a_constant_target_gets_no_weights():
    X, y, alphas = centred_problem("working sets")
    assert not weights_along_path(X, 0 * y, alphas).any()


@pytest.mark.parametrize(
    "name, limit", [("narrow", "_MOST_STEPS"), ("working sets", "_MOST_WORKING_SETS")]
)
def test_stopping_early_is_reported(monkeypatch, name, limit):
    X, y, alphas = centred_problem(name)
    monkeypatch.setattr(active_set, limit, 1)
    with watch_convergence() as has_converged:
        weights_along_path(X, y, alphas[-1:])
    assert not has_converged()


@pytest.mark.parametrize("pca", [None, 20])
def test_a_fitted_model_equals_scikit_learns(pca):
    X, y, alphas = centred_problem("narrow")
    if pca:
        X = X @ np.linalg.svd(X)[2].T
    state = Lasso(pca=pca).fit(X + 5, y + 7, alphas[2])
    expected = linear_model.Lasso(alphas[2], tol=1e-12).fit(X + 5, y + 7)
    np.testing.assert_allclose(state["coefficients"][:, 0], expected.coef_, atol=1e-9)
    np.testing.assert_allclose(state["intercepts"], expected.intercept_, atol=1e-8)
