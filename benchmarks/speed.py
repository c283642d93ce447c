"""graphfmri beside its peers, on one thread each: `make benchmark`, or name some cases.

Our times are for `graphfmri.run` without a cache, from files to scores. Imports, and compiling
the inner loops once after installation, are left out on both sides.
"""

import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import graphfmri
from benchmarks import workloads
from benchmarks.comparing import design_of, ours, peer, report
from benchmarks.large_ridge import large_study, song_windows
from benchmarks.measuring import Measurement, command, isolated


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


def many_classes(folder):
    """Real maps, which need GRAPHFMRI_DATA."""
    files = Path(os.environ["GRAPHFMRI_DATA"], "hcp/task_maps")
    dataset = {"source": "table", "path": f"{files}.tsv", "maps": f"{files}.npy"}
    config = {"dataset": dataset | {"target": "condition"}, "features": "regions"}
    config["model"] = "logistic"
    own, other = (
        isolated(ours, config),
        isolated(peer, "logistic_search", config, design_of(config)),
    )
    report("Logistic regression, 24 classes, against LogisticRegressionCV", own, other, "")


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


def region_means(measurement, path):
    from graphfmri.data.brain.atlases import Parcellation, load_atlas
    from graphfmri.data.formats.nifti import open_image
    from graphfmri.data.study.scans.images import StoredNodes, VolumeAverager
    from graphfmri.runtime.cache import Cache

    cache = Cache(path.with_name("cache"))
    with measurement.timing():
        atlas = load_atlas(Parcellation(atlas=path.with_name("atlas.nii.gz")))
        averager = VolumeAverager(open_image(path), cache, StoredNodes.of(atlas, cache))
        measurement.result = averager.average(None)


def averages(folder):
    path = folder / "bold.nii.gz"
    workloads.bold_run(path, 200)
    own, other = isolated(region_means, path), isolated(peer, "labels_masker", path)
    workloads.bold_run(path, 800)
    own.note = f"{isolated(region_means, path).megabytes:.0f} MB at 800 volumes"
    report("Region averages, 2 mm, 200 volumes", own, other, "4x", own.result, 1e-3)


def dense_means(measurement, path):
    from graphfmri.data.brain.atlases import Parcellation, load_atlas
    from graphfmri.data.brain.geometry.point_averages import average_points
    from graphfmri.data.formats.surface_files import open_surface
    from graphfmri.data.study.scans.images import StoredNodes
    from graphfmri.data.study.scans.surface_scans import SurfaceAverager
    from graphfmri.runtime.cache import Cache

    cache = Cache(path.with_name("cache"))
    nodes = StoredNodes.of(
        load_atlas(Parcellation(atlas=path.with_name("atlas.dlabel.nii"))), cache
    )
    average_points([np.ones((1, 1), np.float32)], np.ones(1, int), 1)
    with measurement.timing():
        measurement.result = SurfaceAverager(open_surface(path), cache, nodes).average(None)


def dense_reading(measurement, path):
    from nibabel import cifti2  # noqa: F401 (imports are left out)

    from graphfmri.data.formats.surface_files import open_surface

    with measurement.timing():
        measurement.result = sum(map(len, open_surface(path).chunks()))


def dense_run(folder):
    workloads.dense_run(path := folder / "run.dtseries.nii")
    own = isolated(dense_means, path)
    own.note = f"only reading takes {isolated(dense_reading, path).seconds:.2f} s"
    for dtype in ("float64", "float32"):
        other = isolated(peer, "dense_means", path, dtype)
        case = f"Region averages, 91,282 x 1200, against nibabel in {dtype}"
        report(case, own, other, "3x, 300 MB", own.result, 0.01)


def whole_command(folder):
    """Here the times are those of the command, with its imports and its report."""
    config = workloads.paper_2_maps(folder) | {"permutations": 1000}
    config["features"] = ["regions", {"method": "sgwt", "kernel": ["spline", "meyer", "warped"]}]
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    runs = {}
    for name, jobs, cache in (("serial", 1, "a"), ("parallel", 2, "b"), ("again", 2, "b")):
        os.environ["GRAPHFMRI_CACHE"] = str(folder / cache)
        runs[name] = command("run", folder / "study.yaml", "--jobs", jobs, "--out", folder / name)
        runs[name].seconds = runs[name].wall_seconds
        runs[name].result = graphfmri.load_results(folder / name).predictions.y_pred
    report(
        "A full config, 2 jobs against 1",
        runs["parallel"],
        runs["serial"],
        "1.7x",
        runs["parallel"].result,
        0,
    )
    tasks = json.loads((folder / "again/provenance.json").read_text())["tasks_run"]
    runs["again"].note = f"{sum(tasks.values())} tasks run"
    report(
        "The same again, against its first run",
        runs["again"],
        runs["parallel"],
        "no fit",
        runs["again"].result,
        0,
    )


def edge_tests(measurement, config):
    from graphfmri.commands.explain.explanation import tests_of
    from graphfmri.config.loading import load_config
    from graphfmri.pipeline import make_plan
    from graphfmri.runtime.executor import open_executor

    with open_executor(1) as executor:
        plan = make_plan(load_config(config), executor)
        with measurement.timing():
            tests_of(plan, 1000, executor)


def abide_nyu(folder):
    """Real scans, which need GRAPHFMRI_DATA or a download."""
    os.environ["GRAPHFMRI_CACHE"] = str(folder / "cache")
    dataset = {"source": "abide", "where": {"SITE_ID": "NYU"}, "nuisance": "keep"}
    config = {"dataset": dataset, "features": "direct", "model": "ridge"}
    exported = graphfmri.export_features(config, out=folder / "features", jobs=1)
    patient = pd.read_csv(exported / "samples.csv").DX_GROUP.to_numpy() == 1
    own = isolated(edge_tests, config)
    other = isolated(
        peer, "network_based_statistic", np.load(exported / "features.npy"), patient, 1000
    )
    # Its t is Student's and ours Welch's. The tests compare their sets in groups of equal size.
    report("explain's tests, 172 x 6105, against nbs_bct", own, other, "100x")
    ridge, cpm = (
        isolated(ours, config | {"model": m, "permutations": 1000}) for m in ("ridge", "cpm")
    )
    report("1000 permutations of ridge, against CPM's", ridge, cpm, "near 1x")


OF_MODELS = paper_2, paper_1, many_scans, song_windows, large_study, many_classes, trees
CASES = {
    case.__name__: case for case in (*OF_MODELS, averages, dense_run, abide_nyu, whole_command)
}

if __name__ == "__main__":
    print("| Case | Ours, s | Peer, s | Ratio | Target | Peak MB, ours / peer | Notes |")
    print("|---|--:|--:|--:|--:|--:|---|")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            CASES[name](Path(scratch))
