"""A whole command on one core and on two, in wall time."""

import json
import os

import yaml

import graphfmri
from benchmarks import workloads
from benchmarks.comparing import report
from benchmarks.measuring import command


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


CASES = (whole_command,)
