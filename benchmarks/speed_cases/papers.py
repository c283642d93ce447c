"""The two papers' analyses, and one of many scans, beside the usual scripts."""

import os
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import graphfmri
from benchmarks import workloads
from benchmarks.comparing import design_of, ours, peer, report
from benchmarks.measuring import Measurement, isolated


def paper_2(folder):
    config = workloads.paper_2_maps(folder)
    own, design = isolated(ours, config), design_of(config)
    for name, label, target in (
        ("lasso_grid_search", "GridSearchCV", "100x"),
        ("lasso_careful", "a careful script", "5x"),
    ):
        other = isolated(peer, name, config, design)
        report(
            f"Paper 2's size, against {label}",
            own,
            other,
            target,
            own.result.y_pred[: len(other.result)],
        )
    permuted = isolated(ours, config | {"permutations": 1000})
    permuted.result = permuted.result.y_pred
    report(
        "The same, against itself with 1000 permutations",
        own,
        permuted,
        "at most 3x",
        own.result.y_pred,
    )


def paper_1(folder):
    model = {"method": "svm", "C": {"tune": np.logspace(-5, 1, 7).tolist()}}
    config = workloads.scans(folder, 30, 90, per_subject=2, n_volumes=409)
    config |= {"model": model, "cv": "leave_one_subject_out", "permutations": 1000}
    own, design = isolated(ours, config), design_of(config)
    other = isolated(peer, "svm_permutations", config, design)
    report("Paper 1's size, SVM, 1000 permutations", own, other, "100x", own.result.y_pred)
    other = isolated(peer, "precomputed_svm", config, design)
    report("The same, against a precomputed kernel", own, other, "", own.result.y_pred)


def many_scans(folder):
    config = workloads.scans(folder, 900, 111)
    config["model"] = [
        {"method": "svm", "C": {"tune": np.logspace(-5, 1, 7).tolist()}},
        {"method": "ridge", "alpha": {"tune": np.logspace(6, 0, 7).tolist()}},
    ]
    own, other = isolated(ours, config), isolated(peer, "svm_and_ridge", config, design_of(config))
    report(
        "900 scans x 111 regions, SVM and ridge",
        own,
        other,
        "30x",
        own.result.query("fold == 0").y_pred,
    )
    config["model"] = config["model"][0]
    own, other = (
        isolated(ours, config),
        isolated(peer, "precomputed_svm", config, design_of(config)),
    )
    report("Their SVM alone, against a precomputed kernel", own, other, "", own.result.y_pred)


def boosted_trees(measurement, X, y):
    graphfmri.BoostedFunctionalTrees(2).fit(X, y)
    folds, correct = np.arange(len(y)) // 2, 0
    with measurement.timing():
        for fold in np.unique(folds):
            model = graphfmri.BoostedFunctionalTrees(random_state=1).fit(
                X[folds != fold], y[folds != fold]
            )
            correct += (model.predict(X[folds == fold]) == y[folds == fold]).sum()
    measurement.note = f"accuracy {correct / len(y):.2f}"


def trees(folder):
    data = Path(os.environ.get("GRAPHFMRI_DATA", ""), "weka/conn30x4005.npz")
    if not (data.exists() and import_module("benchmarks.peers").WEKA.exists()):
        sys.exit("This case needs Debian's weka, a JDK, and the test data in GRAPHFMRI_DATA.")
    X, y = (np.load(data)[name] for name in ("X", "y"))
    weka = Measurement()
    peer(weka, "weka_trees", X, y, folder)
    report("Boosted trees, 30 x 4005, against Weka", isolated(boosted_trees, X, y), weka, "20x")


CASES = (paper_2, paper_1, many_scans, trees)
