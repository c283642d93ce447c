"""A saved model gives the very numbers of `run`'s hold-out."""

import numpy as np

import graphfmri
from graphfmri.models.svm import Svm
from graphfmri.steps.space import FoldView, Space, Weighted
from tests.cases import analyse, map_study


def test_the_baseline_of_two_classes_is_their_training_mean(tmp_path):
    maps = np.random.default_rng(0).normal(size=(30, 5))
    config = map_study(tmp_path, maps, y=[0, 0, 1] * 10, part=["train"] * 24 + ["test"] * 6)
    config["cv"] = {"folds": 2, "inner": 2, "holdout": {"part": "test"}}
    saved = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    predicted = graphfmri.predict(saved, config, jobs=1, write=False)
    hold_out = analyse(config).predictions.query("split == 'test'")
    np.testing.assert_allclose([*predicted.baseline, *hold_out.baseline], (8 - 16) / 24)


def test_a_saved_svm_agrees_far_within_the_tolerance_of_its_solver():
    model = Svm().for_problem(2)
    y = np.array([0.0, 1] * 5)
    for seed in range(200):
        rows = np.random.default_rng(seed).normal(size=(14, 12))
        view = FoldView(Weighted(Space.of(rows)), {}, np.arange(10), np.arange(10, 14))
        (in_a_fold,) = model.solve(view, y[:, None], np.array([[1.0]]), np.array([False]))
        saved = model.decide_together(model.fit_view(view, y, 1.0, False), view.features[1])
        np.testing.assert_allclose(saved, in_a_fold[:, 0], atol=1e-10)
