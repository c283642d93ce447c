"""How often `explain` finds something, where there is nothing and where there is an effect.

This is `make explain-errors`. It needs the test data in GRAPHFMRI_DATA.
"""

import re

from benchmarks import hard_designs, real_nulls
from benchmarks.calibration import HARD_EFFECT
from benchmarks.error_rates import LEVEL, Judge, command_line, findings_of, row, seeds_of
from graphfmri.commands.explain.explanation import tests_of
from graphfmri.config.loading import load_config
from graphfmri.pipeline import make_plan
from graphfmri.runtime.executor import open_executor

# The numbers of null studies and of studies with an effect, for each design.
N_HARD = 400, 50
N_SCANS = 200, 15

DRAWS = 199
SIZE = {"people": 48, "every": 3}
SCAN_DESIGNS = [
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

Written by `make explain-errors`. The scans are real and the labels invented. Cells show the per
cent of studies in which anything in that family has p ≤ 0.05, **without / with** a planted effect.
Each null has 199 draws. Studies that were refused are not counted.
"""
HARD = """\
## Where rows are not exchangeable

Each row has {0} null studies and {1} with an effect. The features are the 276 edges between 24
regions of ABIDE's scans (Di Martino et al. 2014), in four networks. The designs with drifting
ratings have single trials in 122 regions (Woo et al. 2015), and so no connected sets. An effect
adds 0.8 standard deviations to the 15 edges of one network, or to 6 regions.
"""
SCANS = """
## From the scans' files

Each row has {0} null studies and {1} with an effect. Each draws up to 48 resting scans from a site
of ABIDE, in 37 of their regions and five networks. The features are `direct`. In an effect, 12
regions share a signal with alternating signs, which hardly moves the global mean.
"""


def effects_in_scans(design, seed, planted=False):
    with real_nulls.scratch() as folder:
        config = real_nulls.write_study(folder, design, seed, planted=planted, **SIZE)
        count = config["dataset"]["regions"]
        regions = [f"r{n},net{min(n // 12, 1) + max(n - 12, 0) // 7}\n" for n in range(count)]
        (folder / "regions.csv").write_text("".join(["name,network\n", *regions]))
        config |= {"features": "direct", "parcellation": {"names": folder / "regions.csv"}}
        with open_executor(1, False) as executor:
            return tests_of(make_plan(load_config(config), executor), DRAWS, executor).effects


def _findings(effects):
    return {family: (getattr(effects, name) <= LEVEL).any() for family, name in FAMILIES.items()}


def hard_study(design, seed, planted):
    return _findings(hard_designs.effects(design, seed, DRAWS, HARD_EFFECT * planted))


def scan_study(design, seed, planted):
    return _findings(effects_in_scans(design, seed, planted))


def part(introduction, study, owner, designs, counts, options, judge):
    """`owner` is the class whose methods describe the designs."""
    print(introduction.format(*counts))
    row("Design", "Null studies", *FAMILIES)
    row("---", *["--:"] * (len(FAMILIES) + 1))
    null_seeds, effect_seeds = seeds_of(options.first_seed, *counts)
    for design in (name for name in designs if re.search(options.only, name)):
        nulls = findings_of(study, [(design, seed, False) for seed in null_seeds], options.jobs)
        planted = findings_of(study, [(design, seed, True) for seed in effect_seeds], options.jobs)
        cells = [
            f"{judge.rate(f'{design}, {name}', nulls[name]):.1f} / {100 * planted[name].mean():.0f}"
            for name in FAMILIES
        ]
        row(getattr(owner, design).__doc__, len(nulls), *cells)


def main():
    options = command_line(__doc__)
    judge = Judge()
    print(INTRODUCTION)
    part(HARD, hard_study, hard_designs.Designs, hard_designs.DESIGNS, N_HARD, options, judge)
    part(SCANS, scan_study, real_nulls.Inventor, SCAN_DESIGNS, N_SCANS, options, judge)
    judge.conclude()


if __name__ == "__main__":
    main()
