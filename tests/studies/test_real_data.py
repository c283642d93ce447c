"""Whole runs on real scans, against plain scripts where there is one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pywt
from pygsp import filters, graphs
from scipy.io import loadmat
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import graphfmri
from tests.cases import analyse, score, series_study
from tests.data.builders import AFFINE, slab_labels, write_fmriprep, write_image, write_xcpd

ROOT = Path(__file__).parents[2]


def shipped(path, *changes):
    return graphfmri.run(ROOT / path, set=changes, jobs=1, write=False)


def predictions_of(results, variant, column="y_pred"):
    return results.predictions.query("variant == @variant").sort_values("sample")[column].to_numpy()


def test_song_equals_a_plain_pywavelets_and_scikit_learn_script(real_data):
    results = shipped("configs/movie_vs_rest.yaml", "model={method: svm, C: 1}")
    table = pd.read_table(real_data / "song/samples.tsv")
    edges = []
    for file in table.file:
        series = loadmat(real_data / "song" / file)["ts"][:600]
        bands = pywt.swt(
            np.vstack([series, series[::-1]]), "sym4", 4, axis=0, trim_approx=True, norm=True
        )
        edges.append([np.corrcoef(band[:600].T)[np.triu_indices(200, 1)] for band in bands[:0:-1]])
    y, published = table.condition.to_numpy(str), []
    for subband, X in enumerate(np.swapaxes(edges, 0, 1), 1):
        distances = cdist(X, X, "cityblock")
        for features in ("direct", "dissimilarity"):
            expected = np.empty(len(y), dtype=object)
            for train, test in LeaveOneGroupOut().split(X, y, table.subject):
                Z = X if features == "direct" else distances[:, train]
                model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=1))
                expected[test] = model.fit(Z[train], y[train]).predict(Z[test])
            found = predictions_of(results, f"subband={subband},{features},svm")
            np.testing.assert_array_equal(found, expected)
            published.append(np.mean(found == y))
    reference = [0.981, 0.963, 0.963, 0.963, 1, 0.963, 0.981, 0.981]
    np.testing.assert_allclose(published, reference, atol=5e-4)


def test_one_resting_run_cut_into_200_and_400_volumes_decodes_at_chance(real_data, tmp_path):
    runs = [loadmat(path)["ts"] for path in sorted(real_data.glob("song/*/rest1.mat"))]
    config = series_study(tmp_path, [part for run in runs for part in (run[:200], run[200:])])
    config |= {
        "graph": {"subband": 4},
        "features": "dissimilarity",
        "model": {"method": "svm", "C": 1},
        "cv": "leave_one_subject_out",
    }
    assert score(analyse(config), "accuracy") == pytest.approx(0.5, abs=0.14)
    assert (
        score(analyse(config, dataset={**config["dataset"], "length": "keep"}), "accuracy") > 0.85
    )


def test_pain_ratings_equal_a_plain_pygsp_and_scikit_learn_script(real_data):
    rest = {
        "source": "table",
        "path": real_data / "rest_basc122/samples.tsv",
        "where": {"site": "essen"},
    }
    folder = real_data / "pain_ratings"
    results = analyse(
        {
            "dataset": {
                "source": "table",
                "path": folder / "levels.tsv",
                "maps": folder / "levels_maps.tsv",
                "target": "level",
            },
            "graph": {"negative": "zero", "data": rest},
            "features": [
                "regions",
                {"method": "sgwt", "kernel": ["spline", "meyer", "itersine", "warped"]},
            ],
            "model": {"method": "lasso", "alpha": 0.05, "pca": 32},
            "cv": "leave_one_subject_out",
        }
    )
    scans = sorted(real_data.glob("rest_basc122/sub-essen*"))
    weights = np.nanmean([pd.read_table(scan).corr() for scan in scans], axis=0).clip(0)
    np.fill_diagonal(weights, 0)
    graph = graphs.Graph(weights)
    graph.compute_fourier_basis()
    table, maps = (
        pd.read_table(folder / "levels.tsv"),
        pd.read_table(folder / "levels_maps.tsv").to_numpy(),
    )
    ranked = graphs.Graph(
        weights
    )  # the same eigenvectors, with each eigenvalue's rank for its value
    ranked.compute_fourier_basis()
    ranked.e[:], ranked._lmax = np.arange(122.0), 121.0
    banks = {
        "spline": filters.Abspline(graph, 6),
        "meyer": filters.Meyer(graph, 6),
        "itersine": filters.Itersine(graph, 6),
        "warped": filters.HalfCosine(ranked, 6),
    }
    features = {"regions,lasso": maps}
    for name, bank in banks.items():
        coefficients = bank.filter(maps.T, method="exact").transpose(1, 2, 0).reshape(len(maps), -1)
        features[f"sgwt,kernel={name},lasso"] = coefficients
    for variant, X in features.items():
        pipeline = make_pipeline(StandardScaler(), PCA(32, svd_solver="full"), Lasso(0.05))
        expected = cross_val_predict(
            pipeline, X, table.level, groups=table.subject, cv=LeaveOneGroupOut()
        )
        np.testing.assert_allclose(predictions_of(results, variant), expected, atol=1e-6, rtol=0)
    rmse = [score(results, "rmse", variant) for variant in features]
    np.testing.assert_allclose(rmse, [1.2709, 1.2608, 1.2733, 1.2888, 1.2806], atol=1e-4)


def test_every_graph_crossed_with_every_kernel_runs_on_pain_ratings(real_data):
    results = shipped("benchmarks/studies/pain_ratings.yaml", "permutations=0", "cv.method=split")
    rmse = results.scores.query("metric == 'rmse'")
    assert len(rmse) == 2 * (1 + 1 + 9 * 6)
    assert rmse.value.between(1.0, 1.6).all()


def test_heat_maps_run_from_nifti_with_voxels(real_data):
    results = shipped("benchmarks/studies/heat_maps.yaml", "permutations=0", "cv={folds: 4}")
    assert score(results, "auc", "voxels,ridge") > 0.7
    assert score(results, "auc", "regions,ridge") > 0.7


@pytest.mark.parametrize("cv", ["{folds: 3}", "{method: leave_one_group_out, group: SITE_ID}"])
def test_abide_runs_with_its_flat_regions(real_data, cv):
    results = shipped("configs/autism_abide.yaml", f"cv={cv}", "permutations=0")
    assert len(results.predictions) == 3 * 427
    assert (results.quality.flat_regions > 0).sum() == 2 * 59
    assert (results.scores.query("metric == 'auc'").value > 0.7).all()
    assert len(results.sites) == 3 * 6


def test_haxby_runs_from_images_and_events_leaving_out_runs(real_data):
    dataset = {
        "source": "files",
        "pattern": real_data / "haxby/run-{run}_bold.nii.gz",
        "events": {"lag": 5},
    }
    results = analyse(
        {
            "dataset": dataset,
            "parcellation": {"atlas": real_data / "haxby/labels.nii.gz"},
            "features": ["regions", "voxels"],
            "model": "svm",
            "cv": {"method": "leave_one_group_out", "group": "run", "within_subject": True},
        }
    )
    assert results.predictions.groupby(["variant", "fold"]).size().tolist() == [8] * 24
    assert score(results, "accuracy", "voxels,svm") > 1 / 8
    assert "not of new people" in results.table


def test_pain_runs_decode_heat_from_the_gaps(real_data):
    dataset = {
        "source": "files",
        "pattern": real_data / "pain_ratings/runs/{subject}_run-01_timeseries.tsv",
        "tr": 2,
        "events": {"lag": 4, "gaps": "rest"},
        "where": {"trial_type": ["heat", "rest"]},
    }
    results = analyse(
        {"dataset": dataset, "features": ["direct", "regions", "sgwt"], "model": "ridge"}
    )
    assert score(results, "accuracy", "regions,ridge") > 0.8


@pytest.mark.parametrize("layout", ["fmriprep", "0.6", "0.7", "26.0"])
def test_derivative_trees_predict_as_a_plain_table_does(real_data, tmp_path, layout):
    runs = {
        f"sub-{person:03}_task-{task}": 100
        + loadmat(real_data / f"song/sub-{person:03}/{run}.mat")["ts"][:80, ::25]
        for person in range(1, 7)
        for task, run in (("movie", "sitcomep2"), ("rest", "rest1"))
    }
    config = series_study(tmp_path / "plain", list(runs.values()), labels=("movie", "rest"))
    config |= {"graph": {"subband": 2}, "cv": "leave_one_subject_out"}
    changes = {
        "dataset": {
            "source": "bids",
            "path": tmp_path / "tree",
            "target": "task",
            "denoise": "none",
        }
    }
    if layout == "fmriprep":
        write_fmriprep(tmp_path / "tree", runs, slab_labels(8), tr=1.0)
        write_image(tmp_path / "atlas.nii.gz", slab_labels(8), AFFINE)
        changes["parcellation"] = {"atlas": tmp_path / "atlas.nii.gz"}
    else:
        write_xcpd(tmp_path / "tree", runs, layout, tr=1.0)
    expected, found = analyse(config).predictions, analyse(config, **changes).predictions
    assert found.y_pred.tolist() == expected.y_pred.tolist()
    np.testing.assert_allclose(found.score, expected.score, atol=1e-4)


def test_band_passed_data_are_marked_in_the_table(real_data):
    dataset = {"source": "abide", "where": {"SITE_ID": "USM"}}
    config = {
        "dataset": dataset,
        "graph": {"subband": [1, 3]},
        "features": "direct",
        "model": "ridge",
    }
    assert "of the signal's power" not in analyse(config).table
    filtered = analyse(config, dataset={**dataset, "denoise": {"low_pass": 0.08}}).table
    assert "(1) Subband 1 holds only" in filtered
    assert "Subband 3 holds" not in filtered
