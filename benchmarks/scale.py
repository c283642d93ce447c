"""Whole commands on large studies, with two jobs: `make scale`. It needs 35 GB of disk."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import yaml

import graphfmri
from benchmarks import workloads
from benchmarks.measuring import command
from graphfmri.config.loading import load_config
from graphfmri.pipeline import make_plan
from graphfmri.plan.needs import needs_of
from graphfmri.runtime.executor import open_executor

CASES = {
    "biobank_tenth": ("4000 scans x 200 regions", 8, partial(workloads.biobank, n_scans=4000)),
    "biobank": ("40,000 scans x 200 regions", 8, partial(workloads.biobank, n_scans=40_000)),
    "scans": ("5000 scans x 400 regions", 8, partial(workloads.scans, n_scans=5000, n_regions=400)),
    "voxels": ("800 maps x 200,000 voxels", 6, workloads.voxel_maps),
}


def measure(folder, make):
    """The cells of one row."""
    os.environ["GRAPHFMRI_CACHE"], path = str(folder / "cache"), folder / "study.yaml"
    path.write_text(yaml.safe_dump({"model": "ridge"} | make(folder)))
    found = command("run", path, "--jobs", 2, "--out", folder / "out")
    disk = sum(entry.stat().st_size for entry in folder.glob("cache/*/*"))
    with open_executor(2) as executor:
        needs = needs_of(make_plan(load_config(path), executor).arms, executor)
    scores = graphfmri.load_results(folder / "out").scores.set_index("metric").value
    gigabytes = found.megabytes / 1000, needs.peak_bytes / 1e9, disk / 1e9
    return [
        f"{found.wall_seconds:.0f}",
        *(f"{size:.1f}" for size in gigabytes),
        f"{scores['auc']:.2f}",
    ]


if __name__ == "__main__":
    print("| Tuned ridge, 10 folds | Seconds | Peak GB | By `check` | Cache GB | AUC | Target GB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for title, target, make in (CASES[name] for name in sys.argv[1:] or CASES):
        with tempfile.TemporaryDirectory() as scratch:
            print(
                f"| {title} | {' | '.join(measure(Path(scratch), make))} | {target} |", flush=True
            )
