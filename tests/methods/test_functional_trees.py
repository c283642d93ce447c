"""Functional trees against the folds and predictions of Weka 3.6.14."""

import json
from functools import partial

import numpy as np
import pytest
from sklearn import datasets

from graphfmri.methods.models.tree_estimators import (
    BoostedFunctionalTrees,
    FunctionalTreeClassifier,
)

DATASETS = ["iris", "wine", "breast_cancer", "conn30x4005", "rings"]


def weka_dataset(folder, name):
    """Return a dataset's features, classes and folds, and Weka's results on them by run."""
    reference = json.loads((folder / "weka/reference.json").read_text())["datasets"][name]
    if name == "conn30x4005":
        X = np.load(folder / "weka/conn30x4005.npz")["X"]
    elif name == "rings":
        X = np.random.RandomState(0).standard_normal((600, 4)).round(6)
    else:
        X = getattr(datasets, f"load_{name}")().data
    assert X.sum() == pytest.approx(reference["X_sum"])
    return X, np.array(reference["y"]), np.array(reference["fold"]), reference["runs"]


def cross_validate(make_model, X, y, folds):
    """Return (n_rows, n_classes) the held-out probabilities, and each fold's number of nodes."""
    probabilities = np.empty((len(y), y.max() + 1))
    sizes = []
    for fold in np.unique(folds):
        model = make_model().fit(X[folds != fold], y[folds != fold])
        probabilities[folds == fold] = model.predict_proba(X[folds == fold])
        sizes.append(len(model.forest_["links"]))
    return probabilities, sizes


@pytest.mark.parametrize(("run", "min_leaf"), [("FT", 15), ("FT_M5", 5)])
@pytest.mark.parametrize("name", DATASETS)
def test_single_tree_equals_weka(real_data, name, run, min_leaf):
    X, y, folds, runs = weka_dataset(real_data, name)
    probabilities, sizes = cross_validate(lambda: FunctionalTreeClassifier(min_leaf), X, y, folds)
    assert probabilities.argmax(axis=1).tolist() == runs[run]["pred"]
    assert sizes == runs[run]["size"]
    np.testing.assert_allclose(probabilities, runs[run]["proba"], atol=1e-8)


@pytest.mark.parametrize("name", DATASETS)
def test_boosting_is_within_sampling_error_of_weka(real_data, name):
    X, y, folds, runs = weka_dataset(real_data, name)
    # On 30 rows the random draws alone move accuracy by 0.06, so average over a few.
    seeds = range(5 if len(y) < 100 else 1)
    accuracies = []
    for seed in seeds:
        make_model = partial(BoostedFunctionalTrees, random_state=seed)
        probabilities, _ = cross_validate(make_model, X, y, folds)
        accuracies.append(np.mean(probabilities.argmax(axis=1) == y))
    weka_accuracy = runs["AdaBoostM1_FT_M5"]["accuracy"]
    standard_error = np.sqrt(weka_accuracy * (1 - weka_accuracy) / len(y))
    assert abs(np.mean(accuracies) - weka_accuracy) <= 2 * standard_error


def test_boosting_resamples_so_every_round_runs_on_wide_data():
    X = np.random.default_rng(0).normal(size=(28, 500))
    model = BoostedFunctionalTrees(random_state=0).fit(X, np.arange(28) % 2)
    assert len(model.forest_["votes"]) == 21


def test_constant_features_give_the_majority():
    model = BoostedFunctionalTrees(random_state=0).fit(np.full((40, 3), 0.1), [0] * 30 + [1] * 10)
    assert model.predict(np.full((2, 3), 0.1)).tolist() == [0, 0]
