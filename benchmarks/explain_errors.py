"""How often `explain` finds something where there is nothing: `make explain-errors`."""

import argparse
import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks import real_nulls
from benchmarks.calibration import FIRST_SEED, LEVEL, MOST_FALSE_POSITIVES, row, unless_refused
from graphfmri.config.loading import load_config
from graphfmri.pipeline import make_plan
from graphfmri.planning.explanation import tests_of
from graphfmri.runtime.executor import open_executor

PERMUTATIONS = 199
SIZE = {"people": 48, "every": 3}
DESIGNS = [
    *("groups", "groups_and_age", "halves", "halves_and_order", "three_unequal_classes"),
    *("siblings", "lengths", "censoring_within_people", "sites"),
]
FAMILIES = {
    "Edges": "p_familywise",
    "Edges, FDR": "p_fdr",
    "Connected sets": "component_p",
    "Network pairs": "pair_p",
    "Global": "global_p",
}
INTRODUCTION = """\
# What `explain` finds in noise

Written by `make explain-errors`. Each study draws up to 48 resting scans from a site of ABIDE (Di
Martino et al. 2014), in 37 of their regions and five arbitrary networks, and invents labels. The
features are `direct`, with 199 permutations. Cells show the per cent of studies in which anything
in that family has p ≤ 0.05. Studies that were refused are not counted.
"""


def effects(design, seed, planted=False):
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stderr(io.StringIO()):
        folder = Path(name)
        config = real_nulls.write_study(folder, design, seed, planted=planted, **SIZE)
        count = config["dataset"]["regions"]
        regions = [f"r{n},net{min(n // 12, 1) + max(n - 12, 0) // 7}\n" for n in range(count)]
        (folder / "regions.csv").write_text("".join(["name,network\n", *regions]))
        config |= {"features": "direct", "parcellation": {"names": folder / "regions.csv"}}
        with open_executor(1, False) as executor:
            return tests_of(
                make_plan(load_config(config), executor), PERMUTATIONS, executor
            ).effects


def findings(design, seed):
    found = effects(design, seed)
    return [(getattr(found, name) <= LEVEL).any() for name in FAMILIES.values()]


def rates(design, seeds, jobs=1):
    """Each family's share of studies with a finding, and the number of studies."""
    tasks = (delayed(unless_refused)(findings, design, seed) for seed in seeds)
    found = list(filter(None, Parallel(jobs)(tasks)))
    return np.mean(found, axis=0), len(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=600)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="a pattern for the designs")
    options = parser.parse_args()
    seeds, worst = range(options.first_seed, options.first_seed + options.studies), 0
    print(INTRODUCTION)
    row("Design", "Studies", *FAMILIES)
    row("---", *["--:"] * (len(FAMILIES) + 1))
    for design in (name for name in DESIGNS if re.search(options.only, name)):
        shares, count = rates(design, seeds, options.jobs)
        row(
            getattr(real_nulls.Inventor, design).__doc__, count, *(f"{100 * s:.1f}" for s in shares)
        )
        worst = max(worst, *shares)
    sys.exit(0 if worst <= MOST_FALSE_POSITIVES else "A figure misses its limit.")


if __name__ == "__main__":
    main()
