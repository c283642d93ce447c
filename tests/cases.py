"""Small simulated studies on disk, and quick ways to run them."""

import subprocess
import sys

import numpy as np
import yaml

import graphfmri
from tests.data.builders import write_study, write_tsv


def analyse(config, **changes):
    return graphfmri.run({**config, **changes}, jobs=1, write=False)


def score(results, metric, variant=None, split="cv", column="value"):
    scores = results.scores
    rows = (scores["metric"] == metric) & (scores["split"] == split)
    if variant:
        rows &= scores["variant"] == variant
    return scores.loc[rows, column].item()


def write_config(folder, config, name="study.yaml"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    return folder / name


def command(*arguments, **options):
    """Run the command line in a new process."""
    words = [sys.executable, "-m", "graphfmri", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, **options)


def coupled_series(n_subjects=10, n_regions=8, n_volumes=80, coupling=1.0, seed=0):
    """Two scans of each person. In the second, regions 0 and 1 share a signal."""
    random = np.random.default_rng(seed)
    series = random.normal(size=(2 * n_subjects, n_volumes, n_regions))
    series[1::2, :, :2] += coupling * random.normal(size=(n_subjects, n_volumes, 1))
    return series + random.normal(size=(2 * n_subjects, 1, n_regions))


def series_study(folder, series=None, labels=("rest", "task"), **columns):
    series = coupled_series() if series is None else series
    defaults = {
        "subject": [f"p{row // 2:02}" for row in range(len(series))],
        "group": [labels[row % 2] for row in range(len(series))],
    }
    table = write_study(folder, series, **(defaults | columns))
    dataset = {"source": "table", "path": str(table), "target": "group", "tr": 1.0}
    return {
        "name": "series",
        "dataset": {**dataset, "regions": series[0].shape[1]},
        "features": "direct",
        "model": "ridge",
        "cv": {"folds": 5},
    }


def map_study(folder, maps, graph=None, **columns):
    """By default each row is another person. The target is the column `y`."""
    table = write_tsv(folder / "maps.tsv", {"subject": range(len(maps)), **columns})
    np.save(folder / "maps.npy", maps)
    config = {
        "name": "maps",
        "dataset": {
            "source": "table",
            "path": str(table),
            "maps": str(folder / "maps.npy"),
            "target": "y",
        },
        "features": "regions",
        "model": "ridge",
        "cv": {"folds": 5},
    }
    if graph is not None:
        np.save(folder / "graph.npy", graph)
        config["graph"] = {"method": "file", "path": str(folder / "graph.npy")}
    return config


def ring(n_regions, seed=0):
    """Each node joined to two neighbours on either side, with unequal weights."""
    weights = np.random.default_rng(seed).uniform(0.5, 1.5, (n_regions, n_regions))
    edges = weights * sum(np.roll(np.eye(n_regions), shift, axis=0) for shift in (1, 2))
    return edges + edges.T
