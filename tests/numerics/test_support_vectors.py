"""The SVM's solver against LIBSVM at a tight tolerance, and against the conditions of a minimum."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from graphfmri.methods.models.svm import Svm
from graphfmri.methods.steps.space import FoldView, Space, Weighted
from graphfmri.numerics.solvers import support_vectors
from graphfmri.numerics.solvers.support_vectors import fit_machines

pytestmark = pytest.mark.filterwarnings("error")

TWO_CLASSES = [(0, 1)]
REGRESSION = []
KINDS = ["narrow", "wide", "separable", "duplicates", "low rank", "unequal", "offset"]


def problem(kind, pairs):
    """Return features with a total variance of about 1, and a target."""
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 200 if kind == "wide" else 8))
    y = X[:, 0] + (kind != "separable") * random.normal(size=80)
    if kind == "duplicates":  # some of which disagree in their target
        X[40:] = X[:40]
    if kind == "low rank":
        X = X[:, :3] @ random.normal(size=(3, 120))
    X /= np.sqrt(X.var(axis=0).sum())
    if kind == "offset":
        X += 10
    if pairs:
        y = 1.0 * (y > np.quantile(y, 0.85 if kind == "unequal" else 0.5))
    return X, y


def fitted(X, y, grid, pairs, readout=None):
    """Return the machines for one target. Their products are by default the rows' scores."""
    kernel = X @ X.T
    readout = kernel if readout is None else readout
    grid = np.array(grid, float)[:, None]
    return fit_machines(kernel, np.arange(len(y)), y[:, None], grid, pairs=pairs, readout=readout)


def scores_of(machines):
    """Return (n_values, n_outputs, n_rows) the scores for the first target."""
    return (machines.products + machines.intercepts[..., None])[:, 0]


@pytest.mark.parametrize("pairs", [TWO_CLASSES, REGRESSION], ids=["classes", "quantity"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_value_of_c_in_any_order_equals_libsvm(kind, pairs):
    X, y = problem(kind, pairs)
    grid = [1e-4, 0.1, 1, 100, 10, 30, 0.3]
    scores = scores_of(fitted(X, y, grid, pairs))[:, 0]
    X = X - X.mean(axis=0)  # LIBSVM keeps its kernel in single precision
    for C, found in zip(grid, scores, strict=True):
        if pairs:
            expected = SVC(kernel="linear", C=C, tol=1e-6).fit(X, y).decision_function(X)
        else:
            expected = SVR(kernel="linear", C=C, tol=1e-6).fit(X, y).predict(X)
        # At its usual tolerance, which is ours, LIBSVM itself can be that far from the minimum.
        np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_the_duals_meet_the_conditions_of_a_minimum_at_a_very_large_c(kind):
    X, y = problem(kind, TWO_CLASSES)
    grid = [1, 100, 10_000]
    machines = fitted(X, y, grid, TWO_CLASSES, readout=np.eye(len(y)))
    signs = 2 * y - 1
    for C, duals, intercept in zip(
        grid, machines.products[:, 0, 0], machines.intercepts[:, 0, 0], strict=True
    ):
        alpha = signs * duals
        margins = signs * (X @ (X.T @ duals) + intercept)
        assert abs(duals.sum()) < 1e-9 * alpha.sum()
        assert alpha.min() >= 0
        assert alpha.max() <= C
        assert (margins[alpha < C] > 1 - 1e-3).all()
        assert (margins[alpha > 0] < 1 + 1e-3).all()


def test_where_many_intercepts_are_optimal_the_middle_one_is_taken_as_in_libsvm():
    X, y = problem("narrow", TWO_CLASSES)
    X = np.exp(3 * X)  # skewed, so that the middle is not the mean
    grid = [1e-7, 3e-5, 7e-4]
    intercepts = fitted(X, y, grid, TWO_CLASSES).intercepts.ravel()
    expected = [SVC(kernel="linear", C=C).fit(X, y).intercept_[0] for C in grid]
    np.testing.assert_allclose(intercepts, expected, rtol=1e-4)


def test_each_pair_of_many_classes_equals_libsvm_and_an_absent_class_loses():
    X, trait = problem("narrow", REGRESSION)
    y = 1.0 * np.digitize(trait, [-1, 0.5])
    pairs = list(combinations(range(4), 2))
    machines = fitted(X, y, [3], pairs)
    (scores,) = scores_of(machines)
    lacks_a_class = np.array([second == 3 for _, second in pairs])
    libsvm = SVC(kernel="linear", C=3, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    np.testing.assert_allclose(scores[~lacks_a_class], -libsvm.decision_function(X).T, atol=0.01)
    assert (scores[lacks_a_class] == -1).all()
    assert (machines.fair_intercepts[0, 0, lacks_a_class] == -1).all()


def test_few_features_and_a_large_c_take_a_quarter_of_libsvms_steps(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 30)) / np.sqrt(30)
    y = 1.0 * (X[:, 0] + random.normal(size=200) > 0)
    (libsvms_steps,) = SVC(kernel="linear", C=300).fit(X, y).n_iter_
    monkeypatch.setattr(support_vectors, "MOST_STEPS", int(libsvms_steps) // 4)
    assert fitted(X, y, [300], TWO_CLASSES).products.any()  # and without a warning


@pytest.mark.parametrize("unequal", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_kernel_of_all_rows_gives_what_the_training_rows_alone_do(n_classes, unequal):
    X, trait = problem("narrow", REGRESSION)
    y = 1.0 * np.digitize(trait, [-1, 0.5][: n_classes - 1])
    train = np.flatnonzero(np.arange(80) % 4)
    test = np.arange(0, 80, 4)
    X[test] += 3  # so that it matters where the rows are centred
    model = Svm().for_problem(n_classes)
    view = FoldView(Weighted(Space.of(X + 1)), {}, train, test)
    (scores,) = model.solve(view, y[train, None], np.array([[1.0]]), np.array([unequal]))

    training_rows, test_rows = view.features
    alone = model.fit_states(training_rows, y[train], 1.0, unequal, regressors=None)
    saved = model.fit_view(view, y[train], 1.0, unequal)
    np.testing.assert_allclose(model.decide_together(alone, test_rows), scores[:, 0], atol=0.02)
    np.testing.assert_allclose(model.decide_together(saved, test_rows), scores[:, 0], atol=1e-10)


def test_rows_outside_the_training_set_change_no_digit():
    X, y = problem("narrow", TWO_CLASSES)
    train = np.arange(0, 80, 2)
    kernel = X @ X.T
    hidden = kernel.copy()
    hidden[1::2] = hidden[:, 1::2] = np.nan
    grid = np.array([[0.1], [100.0]])
    seen, unseen = (
        fit_machines(given, train, y[train, None], grid, pairs=TWO_CLASSES, readout=X)
        for given in (kernel, hidden)
    )
    for expected, found in zip(seen, unseen, strict=True):
        np.testing.assert_array_equal(found, expected)
