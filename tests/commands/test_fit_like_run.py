"""A saved model gives the very numbers of `run`'s hold-out."""

import subprocess
import sys

import numpy as np
import pytest

import graphfmri
from graphfmri.methods.models.svm import Svm
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.space import Space, Weighted
from tests.cases import analyse, coupled_series, map_study, score, series_study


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


def test_a_scan_that_fits_a_model_with_and_without_its_dropped_regions_is_asked_about(tmp_path):
    series = coupled_series(n_regions=40, n_volumes=60)
    config = series_study(tmp_path, series)
    config["dataset"]["drop_regions"] = [39, 40]
    saved = graphfmri.fit(config, out=tmp_path / "out", jobs=1)

    def score(scan, *changes):
        np.save(tmp_path / "scan.npy", scan)
        options = {"set": changes, "jobs": 1, "write": False}
        return graphfmri.predict(saved, tmp_path / "scan.npy", **options).score.item()

    scan = series[0]
    for same_scan in (scan.T, scan[:, :38], scan[:, :38].T):
        assert score(same_scan) == pytest.approx(score(scan))
    with pytest.raises(graphfmri.InputError, match="nothing says which axis is time"):
        score(scan[:40, :38])
    answer = "dataset.regions=38"
    assert score(scan[:40, :38], answer) == pytest.approx(score(scan[:40, :38].T, answer))


def test_samples_without_a_site_are_corrected_alike_where_the_site_is_a_covariate(tmp_path):
    random = np.random.default_rng(0)
    site = np.array(["a", "b", "c"] * 70, dtype=object)
    y = random.normal(size=210) + 2 * (site == "a")
    site[[0, 1, 209]] = "n/a"
    maps = random.normal(size=(210, 5)) + y[:, None]
    config = map_study(tmp_path, maps, y=y, site=site, part=["train"] * 190 + ["test"] * 20)
    config["cv"] = {"folds": 2, "inner": 2, "holdout": {"part": "test"}}
    config["model"] = {"method": "ridge", "covariates": "site"}
    saved = graphfmri.fit(config, with_training_data=True, out=tmp_path / "out", jobs=1)
    predicted = graphfmri.predict(saved, config, jobs=1, write=False)
    hold_out = analyse(config).predictions.query("split == 'test'")
    np.testing.assert_allclose(predicted.y_pred[190:], hold_out.y_pred, atol=1e-6)


def test_a_score_that_is_only_rounding_error_is_zero_in_predict_too(tmp_path):
    # No two noisy graphs share an edge's weight, so each is equally far from all training graphs.
    config = series_study(tmp_path, part=["train"] * 14 + ["test"] * 6)
    config["features"] = {"method": "dissimilarity", "distance": "edit"}
    config["cv"] = {"folds": 2, "inner": 2, "holdout": {"part": "test"}}
    saved = graphfmri.fit(config, with_training_data=True, out=tmp_path / "out", jobs=1)
    predicted = graphfmri.predict(saved, config, jobs=1, write=False)[14:]
    hold_out = analyse(config).predictions.query("split == 'test'")
    assert predicted.score.tolist() == hold_out.score.tolist() == [0] * 6
    assert predicted.y_pred.tolist() == hold_out.y_pred.tolist()


def test_rounding_errors_that_a_weak_penalty_magnifies_decide_and_rank_nothing(tmp_path):
    config = series_study(tmp_path, coupled_series(n_regions=20))
    config["features"] = {"method": "dissimilarity", "distance": "edit"}
    config["model"] = {"method": "ridge", "alpha": 1, "scale": False}
    results = analyse(config)
    assert not results.predictions.score.any()
    assert score(results, "auc") == 0.5


def test_magnified_rounding_errors_give_a_quantity_no_correlation(tmp_path):
    y = np.random.default_rng(0).normal(size=30).round(3)
    series = coupled_series(n_subjects=15, n_regions=20)
    config = series_study(tmp_path, series, group=y, subject=range(30))
    config["features"] = {"method": "dissimilarity", "distance": "edit"}
    config["model"] = {"method": "ridge", "alpha": 1, "scale": False}
    assert np.isnan(score(analyse(config), "pearson"))


def test_a_new_process_knows_the_steps_that_a_models_options_add():
    code = (
        "from graphfmri.commands.saved.model_file import STEP_TYPES\n"
        "known = set(STEP_TYPES)\n"
        "import graphfmri.validation.arm\n"
        "print(*set(STEP_TYPES) - known)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []
