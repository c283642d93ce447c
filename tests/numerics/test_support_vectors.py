"""The SVM's solvers against LIBSVM at a tight tolerance, and the conditions of a minimum."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from graphfmri.methods.models import svm
from graphfmri.methods.models.model import Size
from graphfmri.methods.models.svm import Svm
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.numerics.solvers import interior_point, support_vectors
from graphfmri.numerics.solvers.convergence import ConvergenceWarning
from graphfmri.numerics.solvers.support_vectors import fit_machines, fit_machines_to_features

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


def fitted_to_features(X, y, grid, pairs):
    """Return what `fitted` does, without a kernel."""
    machines = fit_machines_to_features(X, y[:, None], np.array(grid, float)[:, None], pairs=pairs)
    return machines._replace(products=machines.products @ X.T)


either_solver = pytest.mark.parametrize("fit", [fitted, fitted_to_features])


def tall_problem(pairs, signal):
    """Return enough rows for working sets, some of them twice, and a feature that repeats one."""
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 6)) / np.sqrt(6)
    X[:50] = X[50:100]
    X[:, 5] = X[:, 4]
    y = signal * X[:, 0] + random.normal(size=600)
    return X, 1.0 * (y > 0.5) if pairs else y


def scores_of(machines):
    """Return (n_values, n_outputs, n_rows) the scores for the first target."""
    return (machines.products + machines.intercepts[..., None])[:, 0]


@either_solver
@pytest.mark.parametrize("pairs", [TWO_CLASSES, REGRESSION], ids=["classes", "quantity"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_value_of_c_in_any_order_equals_libsvm(kind, pairs, fit):
    X, y = problem(kind, pairs)
    grid = [1e-4, 0.1, 1, 100, 10, 30, 0.3]
    scores = scores_of(fit(X, y, grid, pairs))[:, 0]
    X = X - X.mean(axis=0)  # LIBSVM keeps its kernel in single precision
    for C, found in zip(grid, scores, strict=True):
        if pairs:
            expected = SVC(kernel="linear", C=C, tol=1e-6).fit(X, y).decision_function(X)
        else:
            expected = SVR(kernel="linear", C=C, tol=1e-6).fit(X, y).predict(X)
        # At its usual tolerance, which is SMO's, LIBSVM itself can be 0.02 from the minimum.
        np.testing.assert_allclose(found, expected, atol=0.02 if fit is fitted else 0.002)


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


@either_solver
def test_where_many_intercepts_are_optimal_the_middle_one_is_taken_as_in_libsvm(fit):
    X, y = problem("narrow", TWO_CLASSES)
    X = np.exp(3 * X)  # skewed, so that the middle is not the mean
    grid = [1e-7, 3e-5, 7e-4]
    intercepts = fit(X, y, grid, TWO_CLASSES).intercepts.ravel()
    expected = [SVC(kernel="linear", C=C).fit(X, y).intercept_[0] for C in grid]
    np.testing.assert_allclose(intercepts, expected, rtol=1e-4)


@either_solver
def test_each_pair_of_many_classes_equals_libsvm_and_an_absent_class_loses(fit):
    X, trait = problem("narrow", REGRESSION)
    y = 1.0 * np.digitize(trait, [-1, 0.5])
    pairs = list(combinations(range(4), 2))
    machines = fit(X, y, [3], pairs)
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


@pytest.mark.parametrize("pairs", [TWO_CLASSES, REGRESSION], ids=["classes", "quantity"])
def test_working_sets_give_what_all_rows_do_even_if_they_misjudge_some(pairs, monkeypatch):
    X, y = tall_problem(pairs, signal=5)
    grid = [0.001, 0.1, 1, 100, 0.01]
    sizes = []
    minimise = interior_point._minimise

    def recorded(problem, start, limit):
        sizes.append(len(problem.design))
        return minimise(problem, start, limit)

    monkeypatch.setattr(interior_point, "_minimise", recorded)
    along_the_path = scores_of(fitted_to_features(X, y, grid, pairs))
    assert min(sizes) < len(y) / 2
    assert len(sizes) > len(grid)
    alone = [scores_of(fitted_to_features(X, y, [C], pairs))[0] for C in grid]
    np.testing.assert_allclose(along_the_path, alone, atol=0.001)


def test_without_a_kernel_a_small_class_within_a_large_one_gets_weights_of_exactly_0():
    X, y = tall_problem(TWO_CLASSES, signal=0)
    assert np.abs(SVC(kernel="linear").fit(X, y).coef_).max() < 1e-3
    machines = fitted_to_features(X, y, [0.001, 1, 100], TWO_CLASSES)
    assert not machines.products.any()
    assert not machines.fair_intercepts.any()
    np.testing.assert_allclose(machines.intercepts, -1)


def test_without_a_kernel_a_quantity_within_epsilon_is_predicted_as_its_midrange():
    X, y = tall_problem(REGRESSION, signal=5)
    y = 3 + y / 200
    scores = scores_of(fitted_to_features(X, y, [1], REGRESSION))
    np.testing.assert_allclose(scores, (y.min() + y.max()) / 2)


@pytest.mark.parametrize("pairs", [TWO_CLASSES, REGRESSION], ids=["classes", "quantity"])
def test_without_a_kernel_the_features_unit_and_offset_change_no_score(pairs):
    X, y = tall_problem(pairs, signal=5)
    grid = np.array([0.1, 1e9])
    expected = scores_of(fitted_to_features(X, y, grid, pairs))
    found = scores_of(fitted_to_features(1e5 * X + 1e8, y, grid / 1e10, pairs))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_too_few_newton_steps_give_a_warning(monkeypatch):
    monkeypatch.setattr(support_vectors, "MOST_NEWTON_STEPS", 2)
    with pytest.warns(ConvergenceWarning):
        fitted_to_features(*tall_problem(TWO_CLASSES, signal=5), [1], TWO_CLASSES)


@pytest.mark.parametrize("n_classes, unequal", [(0, False), (2, False), (2, True), (3, True)])
def test_a_tall_fold_gets_the_kernels_scores_and_saves_its_own(n_classes, unequal, monkeypatch):
    X, y = tall_problem(REGRESSION, signal=5)
    y = 1.0 * np.digitize(y, [-1, 0.5][: n_classes - 1]) if n_classes else 10 * y
    train = np.arange(500)
    X[500:] += 0.5  # so that it matters where the rows are centred
    model = Svm().for_problem(n_classes)
    targets = np.column_stack([y[train], y[train] if n_classes else -2 * y[train]])

    def solved(grid):
        view = FoldView(Weighted(Space.of(X + 1)), {}, train, np.arange(500, 600))
        return view, model.solve(view, targets, np.array(grid), np.array([unequal, False]))

    grid = [[0.1, 0.2], [1.0, 3.0]]
    _, from_kernel = solved(grid)
    monkeypatch.setattr(svm, "_TALL_ROWS", 0)
    view, scores = solved(grid)
    assert not view.space.plain.known_grams
    np.testing.assert_allclose(scores, from_kernel, atol=0.01 * targets.std())

    _, (scores,) = solved([[1.0, 1.0]])
    training_rows, test_rows = view.features
    alone = model.fit_states(training_rows, y[train], 1.0, unequal, regressors=None)
    for states in (alone, model.fit_view(view, y[train], 1.0, unequal)):
        found = model.decide_together(states, test_rows)
        np.testing.assert_allclose(found, scores[:, 0], atol=1e-10)


@pytest.mark.parametrize("n_classes", [0, 2, 24])
def test_the_estimates_for_a_tall_study_grow_in_proportion_to_its_rows(n_classes):
    model = Svm().for_problem(n_classes)
    small, large = (
        Size(n, n * 9 // 10, n_features=122, n_targets=1, n_inner=5, refitted=False)
        for n in (40_000, 400_000)
    )
    assert model.memory(large) == 10 * model.memory(small)
    assert model.operations(large) == pytest.approx(10 * model.operations(small))
