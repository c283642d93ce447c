"""The cases of `frozen_outputs.py`.

Each writes its files and configs into the working folder, and returns the commands to run there.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks import frozen_studies as studies

Case = Callable[[], list[str]]

CASES: list[Case] = []
FEW_FOLDS = {"method": "kfold", "folds": 3, "inner": 2}


def case(function: Case) -> Case:
    CASES.append(function)
    return function


def write_config(name: str, study: studies.Config, **keys: Any) -> None:
    """Write NAME.yaml. Unless `keys` say otherwise, it has ridge, few folds and no report."""
    config = {"model": "ridge", "cv": FEW_FOLDS, "report": False} | study | keys
    Path(f"{name}.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


@case
def edge_features() -> list[str]:
    """Every feature method on a sample's own graph, with permutations between people."""
    features = [
        "direct",
        "logarithm",
        "tangent",
        {"method": "dissimilarity", "prototypes": 5},
        {"method": "spectral", "components": 4},
        {"method": "multiband", "levels": 2},
    ]
    study = studies.series_study("data", 18, "group")
    write_config(
        "study", study, features=features, permutations=9, baseline="direct,ridge", report=True
    )
    return ["check study.yaml", "run study.yaml", "features study.yaml --variant multiband,ridge"]


@case
def graph_methods() -> list[str]:
    """A sweep over ways to measure and prune graphs, with `selected`."""
    graphs = [
        {"method": "correlation", "subband": 2, "density": 0.5},
        {"method": "covariance", "shrinkage": "ledoit_wolf"},
        {"method": "partial_correlation", "negative": "absolute", "knn": 3, "binary": True},
        {"method": "kalofolias", "degree": 3},
    ]
    study = studies.series_study("data", 12, "score")
    write_config("study", study, graph=graphs, features="direct", permutations=4)
    return ["sweep study.yaml --over model.scale=true,false --set report=true"]


@case
def models_of_two_classes() -> list[str]:
    models = [
        "ridge",
        "svm",
        "logistic",
        {"method": "cpm", "threshold": "auto"},
        {"method": "mlp", "hidden": 2},
        {"method": "functional_trees", "trees": 2, "min_leaf": 3},
        {"method": "KNeighborsClassifier", "params": {"n_neighbors": {"tune": [1, 3]}}},
    ]
    study = studies.map_study("data", 32, "group")
    cv = FEW_FOLDS | {"holdout": {"split": "test"}}
    table = {"metrics": ["auc", "accuracy", "sensitivity", "specificity", "ppv", "npv"]}
    write_config("study", study, features="regions", model=models, cv=cv, table=table)
    return ["run study.yaml --set report=true"]


@case
def models_of_three_classes() -> list[str]:
    """With covariates, selection and PCA."""
    models = [
        {"method": "ridge", "covariates": ["age", "sex"], "pca": 4},
        {"method": "svm", "C": 1, "select": 5, "priors": "training"},
        {"method": "logistic", "C": {"tune": [0.1, 10]}, "covariates": ["age"]},
        {"method": "cpm", "threshold": 0.1},
    ]
    study = studies.map_study("data", 30, "stage")
    write_config("study", study, features="regions", model=models, permutations=3)
    return ["run study.yaml"]


@case
def models_of_a_quantity() -> list[str]:
    """With families and repeated folds."""
    models = [
        {"method": "ridge", "select": 4, "pca": 2},
        {"method": "svm", "covariates": ["age"]},
        {"method": "lasso", "alpha": {"tune": [0.03, 0.3]}},
        "linear",
        {"method": "cpm", "threshold": 0.1, "covariates": ["age"]},
        {"method": "mlp", "hidden": 2, "covariates": ["age"]},
    ]
    study = studies.map_study("data", 24, "score")
    cv = FEW_FOLDS | {"folds": 2, "repeats": 2, "group": "family"}
    write_config(
        "study", study, features="regions", model=models, cv=cv, baseline={"model": "linear"}
    )
    return ["run study.yaml"]


@case
def maps_on_a_group_graph() -> list[str]:
    """Ratings that vary within people, with shuffled graphs."""
    features = ["fourier", {"method": "sgwt", "filters": 4}, {"method": "weighted_sgwt"}]
    study = studies.rating_study("data") | studies.regions()
    graph = {"method": "file", "path": "graph.npy", "knn": 3, "shuffles": 2}
    write_config("graph", study, graph=graph, features=features, permutations=4, report=True)
    model = {"method": "ridge", "covariates": ["heat"]}
    cv = FEW_FOLDS | {"group": "run", "within_subject": True}
    features = ["regions", "global_mean"]
    write_config("runs", study, features=features, model=model, cv=cv, permutations=9)
    return ["run graph.yaml", "run runs.yaml", "explain runs.yaml --variant regions,ridge"]


@case
def series_on_a_group_graph() -> list[str]:
    """Graphs from other scans, from distances and from the training fold."""
    study = studies.series_study("data", 12, "group") | studies.regions()
    rest = studies.series_study("rest", 3, "group", seed=11)["dataset"]
    del rest["target"]
    energy = {"method": "energy", "levels": 1, "filters": 4, "kernel": "meyer"}
    graph = {"method": "correlation", "negative": "absolute", "data": rest}
    write_config("rest", study, graph=graph, features=[energy, "spectrum", "decoupling"])
    write_config("training", study, graph=graph | {"data": "training"}, features=energy)
    places = {"names": "regions.tsv"}
    write_config("distance", study, parcellation=places, graph="distance", features="decoupling")
    return ["run rest.yaml --set report=true", "run training.yaml", "run distance.yaml"]


@case
def tied_sites_and_motion() -> list[str]:
    """Removed, harmonised and kept, and then with each site left out."""
    study = studies.map_study("data", 60, "group", nuisances=True)
    models = ["ridge", {"method": "ridge", "harmonize": "combat", "covariates": ["age"]}]
    write_config("tied", study, features="regions", model=models, permutations=9, report=True)
    cv = {"method": "leave_one_group_out", "group": "site", "inner": 2}
    over = {"dataset.nuisance": ["auto", "keep"]}
    write_config("by_site", study, features="regions", model=models, cv=cv, over=over)
    return ["check tied.yaml", "run tied.yaml", "run by_site.yaml"]


@case
def iterative_ridge() -> list[str]:
    """About the smallest study that takes ridge's iterative route by its size alone."""
    study = studies.large_study("data", 1600)
    model = {"method": "ridge", "covariates": ["age"]}
    cv = {"folds": 20, "inner": 2}
    write_config("study", study, features="regions", model=model, cv=cv, report=True)
    return ["check study.yaml", "run study.yaml", "fit study.yaml --out model"]


@case
def pooled_datasets() -> list[str]:
    first = studies.series_study("first", 16, "group", nuisances=True)["dataset"]
    second = studies.series_study("second", 12, "group", seed=12, nuisances=True)["dataset"]
    table = pd.read_csv(second["path"], sep="\t").rename(columns={"age": "years"})
    table["group"] = table["group"].map({"control": 1, "patient": 2})
    studies.write_tsv(second["path"], table)
    second |= {"recode": {1: "control", 2: "patient"}, "rename": {"years": "age"}}
    first |= {"where": {"stage": ["early", "late", "middle"], "mean_fd": {"max": 0.25}}}
    dataset = {
        "source": "pooled",
        "datasets": {"first": first, "second": second},
        "where": {"age": {"min": 28}},
        "drop_regions": ["area_h"],
    }
    model = {"method": "ridge", "covariates": ["age"]}
    write_config("study", {"dataset": dataset}, features="logarithm", model=model)
    return [
        "run study.yaml --set report=true",
        "run study.yaml --out held --set 'cv.holdout={dataset: second}'",
    ]


@case
def events_and_confounds() -> list[str]:
    """Conditions and blocks cut from denoised runs, with permutations within people."""
    study = studies.task_study("data")
    cv = {"method": "leave_one_subject_out", "inner": 2}
    write_config("study", study, features="logarithm", cv=cv, permutations=9)
    return [
        "run study.yaml --set dataset.combine=subject --set report=true",
        "run study.yaml --out blocks --set dataset.events.unit=block --set features=regions",
        "fit study.yaml --out model",
        "fit study.yaml --out model --with-training-data",
        "predict model/model.graphfmri study.yaml",
    ]


@case
def windows_of_a_simulation() -> list[str]:
    blocks = {"source": "simulated_blocks", "subjects": 4, "regions": 8, "window": 90}
    cv = {"method": "split", "test_size": 0.25, "repeats": 2, "inner": 2}
    write_config("blocks", {"dataset": blocks}, features="direct", cv=cv)
    smooth = {"source": "simulated_smooth", "nodes": 12, "samples": 30, "draws": 2}
    smooth |= {"edge_probability": 0.4}
    write_config("smooth", {"dataset": smooth}, graph="dataset", features="sgwt")
    return ["run blocks.yaml", "run smooth.yaml"]


@case
def images_with_an_atlas() -> list[str]:
    write_config("study", studies.image_study("data"), features=["regions", "voxels"])
    return [
        "run study.yaml",
        "explain study.yaml --variant voxels,ridge --set permutations=19",
        "fit study.yaml --variant regions,ridge --out model",
        "predict model/model.graphfmri data/p7_00.nii",
    ]


@case
def bids_folder() -> list[str]:
    """From `init` to a result, with scrubbing."""
    studies.fmriprep_folder("fmriprep")
    changes = (
        "--set 'parcellation={atlas: atlas.nii}' --set dataset.denoise=scrubbing "
        "--set report=false --set features=direct --set permutations=4"
    )
    return ["init fmriprep --out study.yaml", f"run study.yaml {changes}"]


@case
def surfaces() -> list[str]:
    write_config("study", studies.surface_study("data"), features="direct", report=True)
    return ["run study.yaml"]


@case
def explained_matrices() -> list[str]:
    """Tests of edges, lesions and a learning curve, with a site, motion and a lacking region."""
    study = studies.matrix_study("data", 40, "group") | studies.regions()
    model = {"method": "ridge", "covariates": ["age"]}
    write_config(
        "study", study, features="direct", model=model, permutations=19, explain={"threshold": 1.5}
    )
    return [
        "explain study.yaml --set report=true",
        "run study.yaml --set 'cv.training_subjects=[12, all]' --set report=true",
    ]


@case
def saved_model_of_series() -> list[str]:
    """A subband and a dropped region, applied to new people, to one scan and to another TR."""
    study = studies.series_study("data", 16, "group")
    study["dataset"]["drop_regions"] = ["area_g"]
    studies.series_study("new", 8, "group", seed=13)
    scan = pd.read_csv("new/p13_00.tsv", sep="\t")
    studies.write_tsv("reordered.tsv", scan[scan.columns[::-1]])
    studies.write_tsv("fewer.tsv", scan[scan.columns[:5]])
    graph = {"method": "correlation", "subband": 1}
    write_config("study", study, graph=graph, features="tangent", model="svm")
    predict = "predict model/model.graphfmri"
    return [
        "fit study.yaml --out model",
        f"{predict} new/samples.tsv --out people --set dataset.tr=2",
        f"{predict} reordered.tsv --out scan --set dataset.tr=1.5",
        f"{predict} fewer.tsv --set dataset.tr=2",
        f"{predict} reordered.tsv",
    ]


@case
def saved_models_at_a_new_site() -> list[str]:
    """With and without ComBat, on known sites and a new one."""
    study = studies.map_study("data", 60, "group", nuisances=True)
    new = studies.map_study("new", 36, "group", seed=14, nuisances=True)
    table = pd.read_csv("new/samples.tsv", sep="\t")
    studies.write_tsv("new/samples.tsv", table.replace({"west": "east"}))
    write_config("new", new, features="regions")
    model = {"method": "logistic", "C": 1, "covariates": ["age", "sex"]}
    cv = FEW_FOLDS | {"holdout": {"split": "test"}}
    write_config("study", study, features="regions", model=model, cv=cv)
    return [
        "fit study.yaml --out plain",
        "predict plain/model.graphfmri new.yaml --out plain_scores",
        "fit study.yaml --out combat --set model.harmonize=combat --set model.pca=3",
        "predict combat/model.graphfmri new.yaml --out combat_scores",
    ]


@case
def error_messages() -> list[str]:
    study = studies.series_study("data", 8, "group")
    write_config("study", study, features="direct")
    Path("broken.yaml").write_text("dataset: [table\nmodel: ridge\n", encoding="utf-8")
    table = pd.read_csv("data/samples.tsv", sep="\t")
    for name in ("absent", "narrow"):
        studies.write_tsv(f"data/{name}.tsv", table.replace({"p1_03.tsv": f"{name}.npy"}))
    np.save("data/narrow.npy", np.random.default_rng(0).normal(size=(60, 5)))
    studies.write_tsv("data/twice.tsv", table.replace({"p1_03.tsv": "p1_02.tsv"}))
    changes = [
        "modle=svm",
        "model=rigde",
        "model.alpha=-1",
        "model=lasso",
        "model.covariates=[height]",
        "model.harmonize=combat",
        "features=fourier",
        "graph.subband=9",
        "dataset.target=grup",
        "dataset.where={group: patient}",
        "dataset.drop_regions=area_z",
        "dataset.tr=2000",
        "dataset.path=data/absent.tsv",
        "dataset.path=data/narrow.tsv",
        "dataset.path=data/twice.tsv",
        "cv.holdout={split: later}",
    ]
    return [
        *(f"check study.yaml --set '{change}'" for change in changes),
        "run broken.yaml",
        "explain study.yaml --set features=spectral",
        "features study.yaml --set features=tangent",
        "fit study.yaml --set features=dissimilarity",
        "predict study.yaml data/samples.tsv",
    ]
