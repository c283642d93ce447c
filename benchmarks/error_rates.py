"""Counting how often tests fire over many studies, and judging those counts."""

import argparse
import sys
from dataclasses import dataclass, field

import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binom

from graphfmri.errors import ConfoundedError

LEVEL = 0.05
FIRST_SEED = 500_000  # develop on lower ones
FALSE_ALARMS = 0.01
"""How often code whose every rate is exactly 5% would fail a whole run."""


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def unless_refused(study, *arguments):
    """A study's findings; or None if, by chance, a confound all but determined its target."""
    try:
        return study(*arguments)
    except ConfoundedError:
        return None


def findings_of(study, tasks, jobs):
    """A row for each study that was not refused, and a column for each key of its findings."""
    findings = Parallel(jobs)(delayed(unless_refused)(study, *task) for task in tasks)
    return pd.DataFrame([pd.Series(each, dtype=float) for each in findings if each is not None])


@dataclass
class Judge:
    """Collects counts of errors that should each occur in at most 5% of studies.

    Among hundreds of such counts some are high by chance. So each is held to a binomial limit that
    allows for their number, by Bonferroni's rule. The numbers of studies are fixed in advance.
    """

    counts: dict = field(default_factory=dict)

    def rate(self, name, errors):
        """The per cent of studies with an error, which is also recorded. NaN counts as no study."""
        self.counts[name] = int(errors.sum()), int(errors.count())
        return 100 * errors.mean()

    def limit(self, n_studies):
        """The most errors that so many studies may have."""
        return binom.isf(FALSE_ALARMS / len(self.counts), n_studies, LEVEL)

    def conclude(self):
        """Print the verdict, and end with an error if a count is past its limit."""
        past = [name for name, (errors, n) in self.counts.items() if errors > self.limit(n)]
        usual = pd.Series([n for _, n in self.counts.values()]).mode()[0]
        print(
            f"\n## Verdict\n\nThere are {len(self.counts)} error rates. Each is held to a binomial "
            f"limit that code with true rates of {LEVEL:.0%}\nwould pass in all of them "
            f"{1 - FALSE_ALARMS:.0%} of the time. For {usual} studies it is "
            f"{self.limit(usual) / usual:.1%}. Past their limit: {'; '.join(past) or 'none'}."
        )
        sys.exit("A rate is past its limit." if past else 0)


def command_line(description):
    """The options that the commands share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="a pattern for the designs")
    return parser.parse_args()


def seeds_of(first_seed, n_nulls, n_effects):
    """Those of the null studies, and those of the studies with an effect."""
    nulls = range(first_seed, first_seed + n_nulls)
    return nulls, range(nulls.stop, nulls.stop + n_effects)
