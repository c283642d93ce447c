"""Whole commands on large studies: `make scale`. It needs 40 GB of disk.

    python -m benchmarks.scale [CASE ...] [--jobs 2]

A case's commands run in turn on the same files and the same cache, which starts empty. So `run`
reads the files and computes the features, and the others find those ready.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml

import graphfmri
from benchmarks import workloads
from benchmarks.measuring import command
from graphfmri.commands.explain.explain_needs import bytes_to_explain
from graphfmri.config.loading import load_config
from graphfmri.pipeline import make_plan
from graphfmri.plan.needs import needs_of
from graphfmri.runtime.executor import open_executor


class Case(NamedTuple):
    title: str
    make: Callable
    """Writes the study into a folder, and returns its config."""
    target_gigabytes: int = 8
    commands: tuple[str, ...] = ("run",)
    draws: int = 1000
    """Of each of `explain`'s nulls."""


def biobank(n_scans):
    return Case(
        f"{n_scans:,} scans x 200 regions",
        partial(workloads.biobank, n_scans=n_scans),
        commands=("run", "features", "fit", "predict", "explain"),
        draws=100,
    )


CASES = {
    "biobank_tenth": biobank(4000),
    "biobank": biobank(40_000),
    "scans": Case(
        "5000 scans x 400 regions", partial(workloads.scans, n_scans=5000, n_regions=400)
    ),
    "voxels": Case("800 maps x 200,000 voxels", workloads.voxel_maps, target_gigabytes=6),
    "fine_atlas": Case(
        "120 scans x 1000 regions", workloads.fine_atlas, commands=("run", "explain")
    ),
}
HEADINGS = [
    "Tuned ridge, 10 folds", "Command", "Seconds", "CPU seconds", "Peak GB", "By `check`",
    "Cache GB", "AUC", "Target GB",
]  # fmt: skip


def measure(case, folder, jobs):
    """Yield the cells of each command's row."""
    os.environ["GRAPHFMRI_CACHE"] = str(folder / "cache")
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump({"model": "ridge"} | case.make(folder)))
    out = folder / "out"
    for name in case.commands:
        arguments = arguments_of(name, case, path, jobs)
        found = command(name, *arguments, "--jobs", jobs, "--out", out)
        disk = sum(entry.stat().st_size for entry in folder.glob("cache/*/*"))
        stated = stated_bytes(name, case, path, jobs)
        auc = ""
        if name == "run":
            auc = f"{graphfmri.load_results(out).scores.set_index('metric').value['auc']:.2f}"
        shutil.rmtree(out)
        yield [
            case.title,
            f"`explain`, {case.draws} draws" if name == "explain" else f"`{name}`",
            f"{found.wall_seconds:.0f}",
            f"{found.seconds:.0f}",
            f"{found.megabytes / 1000:.2f}",
            f"{stated / 1e9:.2f}" if stated else "",
            f"{disk / 1e9:.1f}",
            auc,
            str(case.target_gigabytes),
        ]


def arguments_of(name, case, path, jobs):
    """Return a command's arguments, and for `predict` first fit its model."""
    if name == "explain":
        return [path, "--set", f"permutations={case.draws}"]
    if name == "predict":
        # Scans that a model was trained on are neither scored nor checked, which would spare work.
        model = path.with_name("model")
        command(
            "fit", path, "--set", "dataset.where={site: [0, 1]}", "--jobs", jobs, "--out", model
        )
        return [model, path]
    return [path]


def stated_bytes(name, case, path, jobs):
    """Return the memory that `check` states for a command, or None if it states none."""
    if name not in ("run", "explain"):
        return None
    changes = [f"permutations={case.draws}"] if name == "explain" else []
    with open_executor(jobs) as executor:
        plan = make_plan(load_config(path, changes), executor)
        if name == "explain":
            return bytes_to_explain(plan, executor)
        return needs_of(plan.arms, executor).peak_bytes


def print_table(cases, jobs):
    print(f"| {' | '.join(HEADINGS)} |")
    print("|---|---|" + "--:|" * (len(HEADINGS) - 2))
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            for cells in measure(case, Path(scratch), jobs):
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    print_table([CASES[name] for name in options.cases or CASES], options.jobs)
