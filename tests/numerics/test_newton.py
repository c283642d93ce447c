"""Logistic regression for many targets at once, against scikit-learn on each alone."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from graphfmri.methods.models.logistic import Logistic
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.validation.route import watch_convergence

N_TRAIN = 45


def study(n_features, n_classes):
    """Return features, and three targets: one that they separate, and two permutations of it."""
    random = np.random.default_rng(0)
    y = np.arange(60) % n_classes
    X = random.normal(size=(60, n_features)) + 2 * random.normal(size=(n_classes, n_features))[y]
    y = y[:N_TRAIN].astype(float)
    return X, np.column_stack([y, random.permutation(y), random.permutation(y)])


def our_scores(X, targets, grid, n_classes):
    """Return (n_values, n_test, n_targets) scores, with a last axis for over two classes."""
    view = FoldView(Weighted(Space.of(X)), {}, np.arange(N_TRAIN), np.arange(N_TRAIN, len(X)))
    model = Logistic().for_problem(n_classes)
    with watch_convergence() as has_converged:
        scores = np.array(list(model.solve(view, targets, grid, np.zeros(3, bool))))
    assert has_converged()
    return scores


def converged_scores(X, y, C):
    estimator = LogisticRegression(C=C, solver="newton-cg", tol=1e-11, max_iter=500)
    return estimator.fit(X[:N_TRAIN], y).decision_function(X[N_TRAIN:])


@pytest.mark.filterwarnings("ignore:.*line.?search", "ignore:Line Search")  # the oracle's rounding
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_features", [6, 100])
@pytest.mark.parametrize(
    "values, tolerance",
    [([0.001, 0.1, 30], 3e-4), ([10, 10, 0.001, 1], 3e-4), ([30], 3e-6)],
    ids=["ascending", "in any order", "single"],
)
def test_each_target_and_value_equals_scikit_learn(values, tolerance, n_features, n_classes):
    X, targets = study(n_features, n_classes)
    grid = np.outer(values, [1, 2, 0.5])
    scores = our_scores(X, targets, grid, n_classes)
    for (row, target), C in np.ndenumerate(grid):
        expected = converged_scores(X, targets[:, target], C)
        np.testing.assert_allclose(scores[row, :, target], expected, atol=tolerance)


def test_targets_that_lack_a_class_are_fitted_to_the_classes_that_they_have():
    X, targets = study(n_features=6, n_classes=4)
    targets[targets[:, 1] == 2, 1] = 0
    (scores,) = our_scores(X, targets, np.ones((1, 3)), n_classes=4)
    for target, y in enumerate(targets.T):
        present = np.unique(y).astype(int)
        np.testing.assert_allclose(scores[:, target, present], converged_scores(X, y, 1), atol=1e-5)
    assert (scores[:, 1].argmin(axis=1) == 2).all()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_features_units_change_nothing(unit, n_classes):
    X, targets = study(100, n_classes)
    grid = np.outer([1e-9, 1, 1e6], np.ones(3))
    rescaled = our_scores(X * unit, targets, grid / unit**2, n_classes)
    np.testing.assert_allclose(rescaled, our_scores(X, targets, grid, n_classes), atol=1e-3)


@pytest.mark.parametrize("n_features, n_classes", [(6, 2), (100, 2), (6, 4), (100, 15)])
def test_inner_folds_on_the_outer_components_equal_refitting(n_features, n_classes):
    """With 15 classes the folds take several batches, and some lack a class."""
    X, targets = study(n_features, n_classes)
    rows = np.arange(N_TRAIN)
    outer = FoldView(Weighted(Space.of(X)), {}, train=rows, test=rows)
    folds = [rows[rows % 3 == 0], rows[rows % 3 == 1], rows[rows % 3 == 2]]
    model = Logistic().for_problem(n_classes)
    grid = np.outer([0.01, 1], [1, 2, 0.5])
    unequal = np.array([True, False, True])
    together = model.solve_inner_folds(outer, folds, targets, grid, unequal)
    for held_out, scores in zip(folds, together, strict=True):
        inner = replace(outer, train=np.delete(rows, held_out), test=held_out)
        expected = list(model.solve(inner, targets[inner.train], grid, unequal))
        np.testing.assert_allclose(scores, expected, atol=3e-4)


def test_an_inner_fold_does_not_see_its_held_out_labels():
    X, targets = study(n_features=100, n_classes=2)
    rows = np.arange(N_TRAIN)
    outer = FoldView(Weighted(Space.of(X)), {}, train=rows, test=rows)
    arguments = {"folds": np.split(rows, 3), "grid": np.ones((1, 3)), "unequal": np.ones(3, bool)}
    model = Logistic().for_problem(2)
    before = list(model.solve_inner_folds(outer, targets=targets, **arguments))
    targets[:15] = 1 - targets[:15]
    after = list(model.solve_inner_folds(outer, targets=targets, **arguments))
    np.testing.assert_allclose(after[0], before[0], atol=1e-9)
    assert np.abs(after[1] - before[1]).max() > 0.1
