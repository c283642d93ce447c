"""Folds in which a model learns nothing, or a step has nothing to learn from."""

import numpy as np
import pytest

from graphfmri.methods.models.cpm import Cpm
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.combat import SITE, SUBJECT, Combat
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.numerics.projection import Projection
from graphfmri.validation.baseline import without_baseline
from tests.cases import analyse, map_study, score, series_study

HOLD_OUT = {"folds": 2, "inner": 2, "holdout": {"part": "test"}}


def hold_out_of(folder, means, classes, model):
    """The results of 24 training and 12 test maps, whose one feature is their mean."""
    noise = np.random.default_rng(0).normal(size=(36, 1))
    maps = np.asarray(means)[:, None] + noise * [1, -1]
    config = map_study(folder, maps, y=classes, part=["train"] * 24 + ["test"] * 12)
    return analyse(config, features="global_mean", model=model, cv=HOLD_OUT)


def test_an_svm_without_weights_gives_scores_of_zero(tmp_path):
    # The small class lies amid the large one, so that no direction is better than none.
    results = hold_out_of(tmp_path, [-1, 0.3, 2] * 12, [0, 1, 0] * 12, {"method": "svm", "C": 1})
    assert (results.predictions.query("split == 'test'").score == 0).all()
    assert score(results, "auc", split="test") == 0.5


@pytest.mark.parametrize("method", ["ridge", "logistic", "svm", "cpm"])
def test_a_feature_that_is_alike_in_both_classes_ranks_nobody(tmp_path, method):
    means = np.r_[np.repeat(np.arange(12) / 7, 2), [0, 1] * 6]
    results = hold_out_of(tmp_path, means, [0, 1] * 18, method)
    assert score(results, "auc", split="test") == 0.5


def test_a_saved_ridge_has_no_weight_on_such_a_feature():
    feature = np.repeat(np.arange(12) / 7, 2)[:, None] + [[1e-15], [0]] * 12
    state = Ridge().for_problem(2).fit(feature - feature.mean(), np.array([0.0, 1] * 12), 1)
    assert not state["coefficients"].any()
    assert not state["intercepts"].any()


@pytest.mark.parametrize("priors", ["equal", "training"])
def test_constant_scores_of_three_classes_have_an_auc_of_a_half(tmp_path, priors):
    maps = np.random.default_rng(0).normal(size=(23, 4))
    config = map_study(tmp_path, maps, y=list("abc" * 6 + "aaaab"))
    model = {"method": "DummyClassifier", "priors": priors}
    assert score(analyse(config, model=model), "auc") == 0.5


def test_cpm_without_features_predicts_the_mean():
    # No principal component is left of rows that do not vary.
    view = FoldView(Weighted(Space.of(np.ones((6, 3)))), {}, np.arange(4), np.arange(4, 6), pca=2)
    targets = np.array([[1.0], [2], [3], [6]])
    (scores,) = Cpm().solve(view, targets, np.array([[0.05]]), np.array([False]))
    np.testing.assert_array_equal(scores, [[3], [3]])


@pytest.mark.filterwarnings("error")
def test_combat_changes_nothing_where_every_site_has_one_row():
    rows = np.random.default_rng(0).normal(size=(3, 4))
    table = {SITE: np.array(list("abc")), SUBJECT: np.array(list("pqr"))}
    state = Combat(()).fit(rows, table)
    np.testing.assert_allclose(Combat.transform(state, rows, table), rows)


def test_a_graph_that_is_equally_far_from_all_training_graphs_scores_zero(tmp_path):
    # No two noisy graphs share an edge's weight, so all edit distances between them are equal.
    features = {"method": "dissimilarity", "distance": "edit"}
    results = analyse(series_study(tmp_path), features=features)
    assert (results.predictions.score == 0).all()
    assert score(results, "accuracy") == 0.5


def test_permutations_do_not_change_the_last_digit_of_what_is_fitted():
    random = np.random.default_rng(0)
    targets = random.normal(size=(50, 20))
    projection = Projection.fit(random.normal(size=(50, 3)))
    alone = without_baseline(targets[:, 0].copy(), projection, n_classes=0)
    np.testing.assert_array_equal(without_baseline(targets, projection, n_classes=0)[:, 0], alone)
