"""A short walk over commands and configs, and proof that it would notice a fault."""

import numpy as np
import pandas as pd
import pytest

import graphfmri
from benchmarks import walk


def test_a_short_walk_ends_in_results_and_messages(tmp_path):
    endings = [walk.walk_one(seed, tmp_path / str(seed)) for seed in range(40)]
    assert not [str(ending) for ending in endings if ending.faults]
    with_results = [ending for ending in endings if ending.message is None]
    assert len(with_results) >= 28
    assert {ending.command for ending in with_results} == set(walk.COMMANDS)


@pytest.mark.parametrize("fail", [lambda: [][0], lambda: np.ones(1) / 0], ids=["error", "warning"])
def test_the_walk_notices_a_crash(tmp_path, monkeypatch, fail):
    for command in ("check", "export_features", "explain", "run", "sweep"):
        monkeypatch.setattr(graphfmri, command, lambda *_, **__: fail())
    (fault,) = walk.walk_one(0, tmp_path / "study").faults
    assert "IndexError" in fault or "RuntimeWarning" in fault


def predictions_with(scores, training_mean=0.0):
    where = {"variant": "v", "split": "test", "repeat": 0, "fold": 0}
    rows = {"sample": [0, 1], "subject": ["p", "q"], "y_pred": ["a", "b"], "score": scores}
    return pd.DataFrame(where | rows | {"training_mean": training_mean})


@pytest.mark.parametrize(
    ("predictions", "words"),
    [
        (predictions_with([np.nan, 1]), "not finite"),
        (predictions_with([-1e-16, 1e-16]), "decides a fold by rounding"),
        (predictions_with([0.3, 0.1 + 0.2], training_mean=0.3), "auc 1.0 from rounding"),
    ],
)
def test_the_walk_notices_scores_without_meaning(predictions, words):
    scores = pd.DataFrame({"variant": ["v"], "split": "test", "metric": "auc", "value": 1.0})
    (fault,) = walk.faults_of_predictions(predictions, scores)
    assert words in fault


@pytest.mark.parametrize(("y_pred", "n_faults"), [([1e-14, 1e-14], 0), ([1e-14, 2e-14], 1)])
def test_a_quantity_near_zero_is_a_fault_only_where_it_ranks_the_rows(y_pred, n_faults):
    predictions = predictions_with(np.nan).assign(y_pred=y_pred, baseline=-0.1)
    scores = pd.DataFrame({"variant": ["v"], "split": "test", "metric": "rmse", "value": 1.9})
    assert len(list(walk.faults_of_predictions(predictions, scores))) == n_faults


def test_the_walk_notices_wrong_statistics_and_saved_models():
    wrong = pd.DataFrame({"value": [0.9], "ci_low": 0.2, "ci_high": 0.8, "p_value": 0.0})
    assert len(list(walk.faults_of_statistics("scores", wrong))) == 2
    assert (
        len(list(walk.disagreements(predictions_with([-1.0, 1]), predictions_with([-1, 1.1])))) == 1
    )
