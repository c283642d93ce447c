"""Models of earlier formats, as a manifest and arrays of today's.

Format 1 had a fixed row of stages: an `embedding`, an `adjustment` and a `reduction`, with the
`means` that filled missing values. Later formats hold a list of named steps. Format 2 needs no
migration, since format 3 only adds arrays and fields that may be absent.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphfmri.arrays import Arrays
from graphfmri.data.study.samples.covariate_coding import Coding, label_keys
from graphfmri.methods.models.scikit_learn_classes import ESTIMATORS

Manifest = dict[str, Any]
Folders = dict[str, Arrays]
"""A model file's arrays by their folder in the archive, and then by their name."""
NamedState = tuple[str, Arrays]


def from_format_1(manifest: Manifest, old: Folders) -> tuple[Manifest, Folders]:
    """Return the manifest and the arrays as a later release would have saved the same model."""
    training = dict(manifest["training"])
    domain = {
        "of": "voxel" if manifest["features"]["method"] == "voxels" else "region",
        "names": training.pop("region_names"),
        "named": training.pop("named_regions"),
    }
    was_matched = training.pop("matched_within")
    training |= {
        "scans": [],  # they were cache keys, which only that release could compute
        "matching": "volumes" if was_matched else "none",
        "nuisance": [],
        "blank_regions": [],
        "sites": [],
        "site_column": None,
        "constant": None,
        "covariate_spreads": {},
    }
    steps = [*_embedding_steps(manifest, old), *_later_steps(training["coding"], old)]
    atlas = dict(old["atlas"])
    if "centroids" in atlas:
        atlas["coordinates"] = atlas.pop("centroids")

    folders = {"domain": atlas, "graph": old["graph"], "model0": _model_state(manifest, old)}
    for index, (_, state) in enumerate(steps):
        folders[f"step{index}"] = state
    changes = {
        "training": training,
        "domain": domain,
        "graph": manifest["graph"] or {"method": "correlation"},
        "steps": [name for name, _ in steps],
        "members": 1,
    }
    return manifest | changes, folders


def _model_state(manifest: Manifest, old: Folders) -> Arrays:
    """Return the model's state. A scikit-learn estimator's now holds its tuned parameters."""
    options = manifest["model"]
    state = old["model"]
    if "params" not in options:
        return state
    chosen = manifest["training"]["choice"]
    params = {key: chosen.get(key, value) for key, value in options["params"].items()}
    if "random_state" in ESTIMATORS[options["method"]]().get_params():
        params.setdefault("random_state", manifest["model_seed"])
    return {"X": state["X"], "y": state["y"], "params": np.array(json.dumps(params))}


def _embedding_steps(manifest: Manifest, old: Folders) -> Iterator[NamedState]:
    """Yield the steps of the feature method. Its arrays were an estimator's, such as `mean_`."""
    method = manifest["features"]["method"]
    learnt = {name.rstrip("_"): array for name, array in old["embedding"].items()}
    if learnt or method == "global_mean":
        yield "fill", {"means": old["means"]["rows"]}
    match method:
        case "dissimilarity":
            options = {name: np.array(value) for name, value in manifest["features"].items()}
            yield "dissimilarity", options | learnt
        case "spectral":
            yield "spectral", learnt
        case "tangent":
            shrinkage = manifest["training"]["choice"]["shrinkage"]
            yield "tangent", learnt | {"shrinkage": np.array(shrinkage)}
        case "global_mean":
            yield "global_mean", {}
        case "fourier":
            yield "graph_fourier", learnt
        case "sgwt" | "weighted_sgwt" if learnt:
            yield "standardise", {"means": learnt["mean"], "factors": 1 / learnt["scale"]}
            yield "graph_wavelets", learnt
        case "energy" if learnt:
            yield "wavelet_energy", learnt


def _later_steps(coding: Coding, old: Folders) -> Iterator[NamedState]:
    """Yield the steps between the features and the model."""
    adjustment = old["adjustment"]
    reduction = old["reduction"]
    means = adjustment["means"]
    if coding:
        yield "covariates", _covariate_state(coding, old)
        means = np.zeros_like(means)  # that step has centred them
    yield "standardise", {"means": means, "factors": adjustment["factors"]}
    yield "select", {"columns": reduction["columns"]}
    yield "weigh", {"factors": reduction["factors"]}
    if "axes" in reduction:
        yield "pca", {"axes": reduction["axes"]}


def _covariate_state(coding: Coding, old: Folders) -> Arrays:
    """Return the state of `RemoveCovariates`: a regressor for each number, and for each level."""
    adjustment = old["adjustment"]
    centres = old["means"]["covariates"]
    pairs = [
        (name, level) for name, levels in coding.items() for level in label_keys(levels or [""])
    ]
    names, levels = np.array(pairs).T
    by_regressor = {
        "covariates": names,
        "levels": levels,
        "centres": centres,
        "slopes": adjustment["slopes"],
        "bounds": np.tile([-np.inf, np.inf], (len(names), 1)),
        "averaged": np.zeros(len(names), bool),
    }
    in_training = (levels == "") | (centres > 0)  # a level's centre is its share of the rows
    state = {name: values[in_training] for name, values in by_regressor.items()}
    return state | {"means": adjustment["means"], "kept": adjustment["factors"] > 0}
