"""Whole commands at ten times the usual size, with two jobs: `make scale`. It needs 15 GB free."""

import os
import sys
import tempfile
from pathlib import Path

import yaml

import graphfmri
from benchmarks import workloads
from benchmarks.measuring import command

CASES = {
    "scans": ("5000 scans x 400 regions, tuned ridge", 8, lambda f: workloads.scans(f, 5000, 400)),
    "voxels": ("800 maps x 200,000 voxels, tuned ridge", 6, workloads.voxel_maps),
}

if __name__ == "__main__":
    print("| Case, 10 folds | Seconds | Peak GB | Target GB | AUC |\n|---|--:|--:|--:|--:|")
    for title, target, make in (CASES[name] for name in sys.argv[1:] or CASES):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["GRAPHFMRI_CACHE"] = str(folder / "cache")
            (folder / "study.yaml").write_text(yaml.safe_dump(make(folder) | {"model": "ridge"}))
            found = command("run", folder / "study.yaml", "--jobs", 2, "--out", folder / "out")
            auc = graphfmri.load_results(folder / "out").scores.set_index("metric").value["auc"]
            cells = f"{found.seconds:.0f} | {found.megabytes / 1000:.1f} | {target} | {auc:.2f}"
            print(f"| {title} | {cells} |", flush=True)
