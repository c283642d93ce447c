"""Models of earlier formats, as a manifest and arrays of today's."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphfmri.arrays import Arrays
from graphfmri.data.study.samples.covariate_coding import Coding, label_keys
from graphfmri.methods.models.estimator import estimator_classes

Manifest = dict[str, Any]
Groups = dict[str, Arrays]


def from_format_1(manifest: Manifest, old: Groups) -> tuple[Manifest, Groups]:
    training, model, state = dict(manifest["training"]), manifest["model"], old["model"]
    domain = {
        "of": "voxel" if manifest["features"]["method"] == "voxels" else "region",
        "names": training.pop("region_names"),
        "named": training.pop("named_regions"),
    }
    training["scans"] = []  # they were cache keys, which only that release could compute
    training["matching"] = "volumes" if training.pop("matched_within") else "none"
    training |= {"nuisance": [], "blank_regions": [], "sites": []}
    training |= {"site_column": None, "constant": None, "covariate_spreads": {}}
    if "params" in model:  # a scikit-learn estimator, whose tuned parameters were an index
        params = {key: training["choice"].get(key, value) for key, value in model["params"].items()}
        if "random_state" in estimator_classes()[model["method"]]().get_params():
            params.setdefault("random_state", manifest["model_seed"])
        state = {"X": state["X"], "y": state["y"], "params": np.array(json.dumps(params))}
    steps = [*_embedding(manifest, old), *_adjustments(training["coding"], old)]
    atlas = {"coordinates" if name == "centroids" else name: v for name, v in old["atlas"].items()}
    groups = {"domain": atlas, "graph": old["graph"], "model0": state}
    groups |= {f"step{index}": arrays for index, (_, arrays) in enumerate(steps)}
    graph = manifest["graph"] or {"method": "correlation"}
    changed = {"training": training, "domain": domain, "graph": graph}
    return manifest | changed | {"steps": [name for name, _ in steps], "members": 1}, groups


def _embedding(manifest: Manifest, old: Groups) -> Iterator[tuple[str, Arrays]]:
    options = {name: np.array(value) for name, value in manifest["features"].items()}
    learnt = {name.rstrip("_"): array for name, array in old["embedding"].items()}
    if learnt or options["method"] == "global_mean":
        yield "fill", {"means": old["means"]["rows"]}
    match str(options["method"]):
        case "dissimilarity":
            yield "dissimilarity", options | learnt
        case "spectral":
            yield "spectral", learnt
        case "tangent":
            yield (
                "tangent",
                learnt | {"shrinkage": np.array(manifest["training"]["choice"]["shrinkage"])},
            )
        case "global_mean":
            yield "global_mean", {}
        case "fourier":
            yield "graph_fourier", learnt
        case "sgwt" | "weighted_sgwt" if learnt:
            yield "standardise", {"means": learnt["mean"], "factors": 1 / learnt["scale"]}
            yield "graph_wavelets", learnt
        case "energy" if learnt:
            yield "wavelet_energy", learnt


def _adjustments(coding: Coding, old: Groups) -> Iterator[tuple[str, Arrays]]:
    adjustment, reduction = old["adjustment"], old["reduction"]
    if coding:
        pairs = [
            (name, level) for name, levels in coding.items() for level in label_keys(levels or [""])
        ]
        (names, levels), centres = np.array(pairs).T, old["means"]["covariates"]
        seen = (levels == "") | (centres > 0)
        design = {
            "covariates": names,
            "levels": levels,
            "centres": centres,
            "slopes": adjustment["slopes"],
        }
        design["bounds"] = np.tile([-np.inf, np.inf], (len(names), 1))
        design["averaged"] = np.zeros(len(names), bool)
        columns = {"means": adjustment["means"], "kept": adjustment["factors"] > 0}
        yield "covariates", {name: values[seen] for name, values in design.items()} | columns
    means = np.zeros_like(adjustment["means"]) if coding else adjustment["means"]
    yield "standardise", {"means": means, "factors": adjustment["factors"]}
    yield "select", {"columns": reduction["columns"]}
    yield "weigh", {"factors": reduction["factors"]}
    if "axes" in reduction:
        yield "pca", {"axes": reduction["axes"]}
