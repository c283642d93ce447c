"""Whole runs on simulated data, whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphfmri
from benchmarks.film_effect import film_effect
from graphfmri.methods.features.registry import FEATURES
from graphfmri.numerics.graphs.laplacian import graph_spectrum
from tests.cases import analyse, coupled_series, map_study, ring, score, series_study
from tests.data import builders

CONFIGS = Path(__file__).parents[2] / "configs"


def shipped(name, *changes):
    return graphfmri.run(CONFIGS / f"{name}.yaml", set=changes, jobs=1, write=False)


def test_brain_decoding_has_table_1s_layout(capsys):
    results = shipped("brain_decoding", "dataset.subjects=6", "dataset.regions=12")
    assert results.scores.variant.nunique() == 20
    assert results.table.startswith("brain_decoding (SIMULATED DATA)")
    assert "4 (0.028–0.057 Hz)  MLP" in results.table
    assert "movie_vs_rest" in capsys.readouterr().err


def test_edit_distance_fails_as_paper_1_predicts(tmp_path):
    config = series_study(tmp_path, coupled_series(coupling=2))
    features = {"method": "dissimilarity", "distance": ["l1", "edit"]}
    results = analyse(config, features=features, model="svm")
    assert score(results, "accuracy", "dissimilarity,distance=l1,svm") > 0.8
    assert score(results, "accuracy", "dissimilarity,distance=edit,svm") == 0.5


def test_synthetic_regression_favours_any_wavelet_over_none():
    results = shipped("synthetic_regression", "dataset.draws=2")
    r2 = results.scores.query("metric == 'r2'").set_index("variant").value
    assert (r2.filter(like="sgwt") > 0.85).sum() == 4
    assert r2["regions,linear,select=100"] < 0.6
    assert results.predictions.repeat.unique().tolist() == [0, 1]


def test_emotion_ratings_runs_on_a_stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHFMRI_DATA", str(tmp_path))
    random, labels = np.random.default_rng(0), np.zeros((50, 10, 10), np.int16)
    for region in range(16):  # nilearn keeps only pieces of at least 10 voxels
        labels[1 + 3 * region : 3 + 3 * region, 2:8, 2:8] = 1 + region % 14
    builders.write_basc(tmp_path, labels)
    metadata = [
        {"SubjectID": 100 + person, "Rating": rating, "Holdout": "Test" if person > 7 else "Train"}
        for person in range(11)
        for rating in range(1, 5)
    ]
    maps = [row["Rating"] * (labels % 3) + random.normal(size=labels.shape) for row in metadata]
    builders.write_neurovault(tmp_path, 1964, maps, metadata)
    builders.write_adhd(tmp_path, [100 + random.normal(size=(*labels.shape, 40)) for _ in range(2)])
    results = shipped("emotion_ratings", "graph.data.subjects=2")
    assert "16 regions" in results.table
    assert results.scores.variant.nunique() == 2 + 4 * 4
    assert results.predictions.groupby("split").subject.nunique().to_dict() == {"cv": 8, "test": 3}
    assert (results.scores.query("metric == 'pearson'").value > 0.8).all()


@pytest.mark.parametrize("problem", ["classification", "regression"])
def test_every_feature_method_works_with_svm_ridge_and_mlp(tmp_path, problem):
    config = series_study(tmp_path, coupled_series(n_subjects=8, coupling=2), labels=("0", "1"))
    np.save(tmp_path / "graph.npy", ring(8))
    own = [name for name, options in FEATURES.items() if options.graph_use == "own"]
    shared = [name for name, options in FEATURES.items() if options.graph_use == "group"]
    results = analyse(
        config,
        dataset={**config["dataset"], "problem": problem},
        graph=["correlation", {"method": "file", "path": tmp_path / "graph.npy"}],
        features=[name for name in FEATURES if name != "voxels"],
        model=["svm", "ridge", {"method": "mlp", "hidden": 3}],
        exclude=[{"graph": "file", "features": own}, {"graph": "correlation", "features": shared}],
        cv={"folds": 2, "inner": 2},
        permutations=1,
    )
    metric, good = ("auc", 0.8) if problem == "classification" else ("pearson", 0.5)
    scores = results.scores[results.scores.metric == metric]
    assert set(scores.features) == set(FEATURES) - {"voxels"}
    telling = scores.query("features in ['direct', 'tangent', 'logarithm'] and model != 'mlp'")
    assert (telling.value > good).all()


def test_an_unscaled_tight_frame_equals_regions_and_the_table_says_so(tmp_path):
    maps = np.random.default_rng(0).normal(size=(30, 16))
    config = map_study(tmp_path, maps, ring(16), y=maps[:, 0])
    features = ["regions", {"method": "sgwt", "kernel": ["warped", "spline"]}]
    results = analyse(
        config, features=features, model={"method": "lasso", "pca": 6, "scale": False}
    )
    regions, warped, spline = (
        score(results, "rmse", name) for name in results.scores.variant.unique()
    )
    assert warped == pytest.approx(regions, abs=1e-10)
    assert spline != pytest.approx(regions, abs=1e-4)
    marked = [line for line in results.table.splitlines() if "(1)" in line]
    assert len(marked) == 2
    assert "warped" in marked[0]
    assert "Mathematically the same as regions" in marked[1]


def test_a_region_missing_from_one_map_is_its_training_mean_even_for_wavelets(tmp_path):
    maps = 5 + np.random.default_rng(0).normal(size=(30, 10))
    y, parts = maps[:, 0].copy(), ["train"] * 25 + ["test"] * 5
    found = []
    for name, value in (("missing", np.nan), ("mean", maps[:25, 0].mean())):
        maps[29, 0] = value
        config = map_study(tmp_path / name, maps, ring(10), y=y, part=parts)
        found.append(analyse(config, features="sgwt", cv={"holdout": {"part": "test"}}).predictions)
    np.testing.assert_allclose(found[0].y_pred, found[1].y_pred)


def test_scale_weights_find_the_scales_that_hold_the_signal(tmp_path):
    random, graph = np.random.default_rng(0), ring(120)
    smooth = graph_spectrum(graph)[1][:, :15]
    maps = random.normal(size=(90, 120))
    y = maps @ smooth @ random.normal(size=15) / np.sqrt(15) + 0.3 * random.normal(size=90)
    config = map_study(tmp_path, maps, graph, y=y)
    results = analyse(
        config,
        graph={**config["graph"], "shuffles": 19},
        features=["regions", "weighted_sgwt"],
        baseline={"features": "regions"},
    )
    regions = score(results, "r2", "regions,ridge")
    assert score(results, "r2", "weighted_sgwt,ridge") > regions + 0.2
    assert results.comparisons.p_holm.max() < 0.05
    assert results.shuffles.query("metric == 'r2'").value.mean() > regions - 0.04
    assert results.folds["weight scale 1"].mean() > 2
    assert "Graph p" in results.table
    tests = results.table.partition("Graph p")[2].splitlines()
    assert next(row for row in tests if row.startswith("Weighted SGWT")).endswith("0.050")


def test_multiband_weights_go_to_the_band_that_holds_the_signal(tmp_path):
    random = np.random.default_rng(0)
    series = coupled_series(n_subjects=30, n_volumes=200, coupling=0)
    fast = np.diff(random.normal(size=(30, 204, 1)), 4, axis=1) / 14
    series[1::2, :, :2] += fast
    results = analyse(series_study(tmp_path, series), features="multiband")
    weights = results.folds.filter(like="weight").mean()
    assert weights.idxmax() == "weight 0.25–0.5 Hz"
    assert "Mean weights learnt" in results.table


def test_scans_with_different_trs_share_one_band(tmp_path, capsys):
    """People are scanned at either TR, and only the band at 0.09 Hz tells the conditions apart."""
    random, series, trs = np.random.default_rng(0), [], [1, 1, 2, 2] * 5
    for row, tr in enumerate(trs):
        time = np.arange(0, 400, tr)[:, None]
        waves = [np.sin(2 * np.pi * hertz * time + random.uniform(0, 6)) for hertz in (0.09, 0.2)]
        scan = random.normal(size=(len(time), 4))
        scan[:, :2] += 2 * waves[0] if row % 2 else 2 * waves[1]
        series.append(scan)
    config = series_study(tmp_path, series, tr=trs, site=trs)
    del config["dataset"]["tr"]
    results = analyse(
        config, graph={"subband": 2}, cv={"method": "leave_one_group_out", "group": "site"}
    )
    assert score(results, "auc") == 1
    assert "subband 2 is 0.062–0.125 Hz in all" in capsys.readouterr().err


def test_isolated_nodes_work_and_are_counted(tmp_path, capsys):
    graph = ring(10)
    graph[:2] = graph[:, :2] = 0
    maps = np.random.default_rng(0).normal(size=(40, 10))
    results = analyse(map_study(tmp_path, maps, graph, y=maps[:, 0]), features="sgwt")
    assert score(results, "r2") > 0.9
    assert "3 components, 2 of them isolated" in capsys.readouterr().err


def test_connectivity_matrices_give_what_their_series_give(tmp_path):
    series = coupled_series()
    expected = analyse(series_study(tmp_path / "series", series), features=["direct", "tangent"])
    fisher = [np.arctanh(np.corrcoef(scan.T) * (1 - np.eye(8))) for scan in series]
    config = series_study(tmp_path / "matrices", fisher)
    dataset = {**config["dataset"], "kind": "fisher_z"}
    found = analyse(config, dataset=dataset, graph="dataset", features=["direct", "tangent"])
    np.testing.assert_allclose(found.predictions.score, expected.predictions.score, atol=1e-6)


def test_a_graph_file_is_aligned_by_region_name(tmp_path):
    maps, names, graph = np.random.default_rng(0).normal(size=(30, 6)), list("abcdef"), ring(6)
    config = map_study(tmp_path, maps, graph, y=maps[:, 0]) | {"features": "sgwt"}
    expected = analyse(config).predictions
    builders.write_tsv(tmp_path / "named.tsv", pd.DataFrame(maps, columns=names))
    order = [3, 0, 5, 1, 4, 2]
    builders.write_tsv(
        tmp_path / "graph.tsv", pd.DataFrame(graph, columns=names).iloc[order, order]
    )
    config["dataset"]["maps"], config["graph"]["path"] = (
        tmp_path / "named.tsv",
        tmp_path / "graph.tsv",
    )
    np.testing.assert_allclose(analyse(config).predictions.y_pred, expected.y_pred)


def test_a_sweep_over_window_lengths_selects_on_shared_folds(tmp_path):
    config = series_study(tmp_path, coupled_series(coupling=0.8))
    results = graphfmri.sweep(config, over=["dataset.window=5,40"], jobs=1, write=False)
    short, long = (score(results, "accuracy", f"window={w},direct,ridge") for w in (5, 40))
    assert long > short + 0.1
    assert score(results, "accuracy", "selected") == long


def test_without_an_effect_the_simulator_is_at_chance_in_its_fastest_subband():
    dataset = {"source": "simulated_blocks", "effect": 0, "subjects": 60, "regions": 30}
    config = {"dataset": dataset, "graph": {"subband": 1}, "features": ["direct", "dissimilarity"]}
    scores = analyse(config, model="svm").scores
    np.testing.assert_allclose(scores.query("metric == 'accuracy'").value, 0.5, atol=0.1)


def test_the_simulated_film_changes_connectivity_as_much_as_a_real_one(real_data):
    simulated = film_effect("simulated_blocks", subjects=40)
    np.testing.assert_allclose(simulated, film_effect("song"), rtol=0.1)
