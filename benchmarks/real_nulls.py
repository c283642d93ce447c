"""Real resting scans with invented labels, so that there is nothing to decode.

Only how the scans are cut, censored or gathered follows the labels. With `planted`, a few regions
also share a signal in proportion to the label, which must still be found. The scans are ABIDE's
(Di Martino et al. 2014), from the test data in GRAPHFMRI_DATA.
"""

import contextlib
import io
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.inference.summary import summarise
from graphfmri.pipeline import make_plan
from graphfmri.runtime.executor import open_executor
from graphfmri.runtime.folders import data_folder
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.outcomes import constant_outcomes

TR = 2
COUPLED_REGIONS = 12


@cache
def resting_scans(site):
    """Those in which no region is flat, by name."""
    files = sorted((data_folder() / "ABIDE_pcp/cpac/nofilt_noglobal").glob(f"{site}_*.1D"))
    scans = {file.name.removesuffix("_rois_ho.1D"): np.loadtxt(file) for file in files}
    return {name: scan for name, scan in scans.items() if np.ptp(scan, axis=0).all()}


@cache
def ages():
    people = pd.read_csv(data_folder() / "ABIDE_pcp/Phenotypic_V1_0b_preprocessed1.csv")
    return people.set_index("FILE_ID").AGE_AT_SCAN


@dataclass
class Inventor:
    """Each design gives the rows of a sample table, and what it changes in the config."""

    random: np.random.Generator
    planted: bool = False
    people: int = 160
    every: int = 1
    """Keep only every so many regions, for speed."""

    def scans(self, count=None, site="NYU"):
        scans = list(resting_scans(site).values())
        chosen = self.random.permutation(len(scans))[: min(count or self.people, self.people)]
        return [scans[index][:, :: self.every].copy() for index in chosen]

    def coupled(self, scan, amount=1.0):
        """Mix a slow signal into some regions of `scan` itself, with alternating signs."""
        if self.planted and amount:
            own = scan[:, :COUPLED_REGIONS]
            slow = np.convolve(self.random.normal(size=len(scan) + 3), [0.5] * 4, "valid")
            added = np.outer(slow, own.std(axis=0) * np.resize([1, -1], own.shape[1]))
            share = 0.36 * amount
            own[:] = np.sqrt(1 - share) * (own - own.mean(axis=0)) + np.sqrt(share) * added
        return scan

    def labelled(self, count=None, shares=(0.5, 0.5), site="NYU"):
        scans = self.scans(count, site)
        labels = np.searchsorted(np.cumsum(shares), (np.arange(len(scans)) + 0.5) / len(scans))
        last = len(shares) - 1
        return [(self.coupled(scan, y / last), y) for scan, y in zip(scans, labels, strict=True)]

    def censored(self, scan, mean_share):
        share = np.clip(self.random.normal(mean_share, 0.09), 0, 0.45)
        scan[1 + self.random.permutation(len(scan) - 2)[: int(share * len(scan))]] = np.nan
        return scan

    def chance(self, y, of_each):
        return self.random.random() < of_each[y]

    def in_blocks(self, protocol, first_onset):
        """`protocol` is the conditions with their volumes, which are repeated while they fit."""
        rows = []
        for scan in self.scans():
            events, onset = [], first_onset()
            for name, size in protocol * 8:
                if onset >= 0 and onset + size <= len(scan):
                    events.append((TR * onset, TR * size, name))
                    self.coupled(scan[onset : onset + size], name == "short")
                onset += size
            columns = ["onset", "duration", "trial_type"]
            rows.append({"scan": scan, "events": pd.DataFrame(events, columns=columns)})
        return rows, {"dataset": {"events": {"lag": 0}, "target": "trial_type"}}

    def blocks(self):
        """Blocks of 10 volumes alternate with blocks of 30, from any phase."""
        return self.in_blocks([("short", 10), ("long", 30)], lambda: -self.random.integers(40))

    def one_long_block(self):
        """Five short blocks against a single long one, in either order."""
        protocol = [("short", 12), ("n/a", 4)] * 5 + [("long", 88)]
        return self.in_blocks(protocol, lambda: -80 * self.random.integers(2))

    def lengths(self):
        """One group more often stopped after 60 volumes."""
        pairs = self.labelled()
        return [
            {"scan": s[:60] if self.chance(y, (0.23, 0.73)) else s, "y": y} for s, y in pairs
        ], {}

    def lengths_and_a_score(self):
        """The higher a person's score, the sooner they stopped."""
        rows = []
        for scan in self.scans():
            y = self.random.random()
            volumes = int(np.clip(170 - 100 * y + self.random.normal(0, 25), 40, None))
            rows.append({"scan": self.coupled(scan, y)[:volumes], "y": y})
        return rows, {}

    def censoring(self):
        """One group moved more, and all scans are cropped to one usable length."""
        rows = [{"scan": self.censored(s, (0.06, 0.28)[y]), "y": y} for s, y in self.labelled()]
        return rows, {"dataset": {"length": "shortest"}}

    def censoring_within_people(self):
        """A run's halves are two conditions, and in one of them people moved more."""
        rows = []
        for person, scan in enumerate(self.scans(80)):
            for y, half in zip(self.random.permutation(2), np.array_split(scan, 2), strict=True):
                half = self.censored(self.coupled(half, y), (0.08, 0.22)[y])
                rows.append({"scan": half, "y": y, "subject": person})
        return rows, {}

    def coverage(self):
        """One group more often has three regions out of view."""
        pairs = self.labelled()
        for scan, y in pairs:
            scan[:, -3:] *= not self.chance(y, (0.05, 0.7))
        return [{"scan": scan, "y": y} for scan, y in pairs], {}

    def other_regions_missing(self):
        """Everyone lacks one region, but the groups tend to lack different ones."""
        pairs = self.labelled()
        for scan, y in pairs:
            scan[:, -1 - self.random.integers(3) - 3 * self.chance(y, (0.2, 0.8))] = 0
        return [{"scan": scan, "y": y} for scan, y in pairs], {}

    def trs(self):
        """One group was more often scanned at twice the TR, for as many volumes."""
        rows = []
        for scan, y in self.labelled():
            step = 2 if self.chance(y, (0.25, 0.75)) else 1
            rows.append({"scan": scan[::step][:88], "y": y, "tr": TR * step})
        return rows, {"dataset": {"tr": None}}

    def joins(self):
        """One group's time in the scanner more often comes in four runs than in one."""
        rows = []
        for person, (scan, y) in enumerate(self.labelled()):
            starts, size = ([0, 48, 96, 144], 30) if self.chance(y, (0.25, 0.75)) else ([28], 120)
            rows += [{"scan": scan[i : i + size], "y": y, "subject": person} for i in starts]
        return rows, {"dataset": {"combine": "subject"}}

    def sites(self):
        """Patients are a fifth of one site and four fifths of the other."""
        rows = []
        for site, shares in (("NYU", (0.8, 0.2)), ("USM", (0.2, 0.8))):
            pairs = self.labelled(60, shares, site)
            rows += [{"scan": scan[:176], "y": y, "site": site} for scan, y in pairs]
        return rows, {}

    def left_out(self):
        """Forty people with one label each, left out one at a time."""
        rows = [{"scan": scan, "y": y} for scan, y in self.labelled(40)]
        return rows, {"cv": "leave_one_subject_out"}

    def three_unequal_classes(self):
        """Classes of 60%, 25% and 15%."""
        return [{"scan": s, "y": "abc"[y]} for s, y in self.labelled(shares=(0.6, 0.25, 0.15))], {}

    def twins(self):
        """A run's halves are twins, who share their label."""
        rows = [
            {"scan": half, "y": y, "family": family}
            for family, (scan, y) in enumerate(self.labelled(60))
            for half in np.array_split(scan, 2)
        ]
        return rows, {"cv": {"group": "family"}}

    def groups(self):
        """Two groups, of a third and two thirds."""
        return [{"scan": scan, "y": y} for scan, y in self.labelled(shares=(0.67, 0.33))], {}

    def groups_and_age(self):
        """One group is older, and people's real age is a covariate."""
        scans, rows = resting_scans("NYU"), []
        for name in self.random.permutation(list(scans))[: self.people]:
            age = ages()[name]
            y = int(self.random.random() < age / 40)
            rows.append(
                {"scan": self.coupled(scans[name][:, :: self.every].copy(), y), "y": y, "age": age}
            )
        return rows, {"model": {"method": "ridge", "covariates": "age"}}

    def halves(self, late=0.5):
        """A run's halves are two conditions."""
        rows = []
        for person, scan in enumerate(self.scans(self.people // 2)):
            labels = (0, 1) if self.random.random() < late else (1, 0)
            for order, (y, half) in enumerate(zip(labels, np.array_split(scan, 2), strict=True)):
                rows.append(
                    {"scan": self.coupled(half, y), "y": y, "subject": person, "order": order}
                )
        return rows, {}

    def halves_and_order(self):
        """One condition is more often the second half, and the order is a covariate."""
        return self.halves(0.75)[0], {"model": {"method": "ridge", "covariates": "order"}}

    def siblings(self):
        """A run's halves are siblings, of whom four in five pairs share their label."""
        rows, changes = self.twins()
        for row in rows[::2]:
            row["y"] = abs(row["y"] - (self.random.random() < 0.2))
        return rows, changes


DESIGNS = [
    *("blocks", "one_long_block", "lengths", "lengths_and_a_score", "censoring"),
    *("censoring_within_people", "coverage", "other_regions_missing", "trs", "joins", "sites"),
    *("left_out", "three_unequal_classes", "twins"),
]
OTHER_DESIGNS = ["groups", "groups_and_age", "halves", "halves_and_order", "siblings"]


def write_study(folder, design, seed, **options):
    """The config of one study, whose files go in `folder`. `options` are the `Inventor`'s."""
    random = np.random.default_rng([seed, [*DESIGNS, *OTHER_DESIGNS].index(design)])
    rows, changes = getattr(Inventor(random, **options), design)()
    n_regions = rows[0]["scan"].shape[1]
    for number, row in enumerate(rows):
        np.save(folder / f"{number}.npy", row.pop("scan"))
        row.update(file=f"{number}.npy", subject=row.get("subject", number))
        if "events" in row:
            row["events"].to_csv(folder / f"{number}.csv", index=False)
            row["events"] = f"{number}.csv"
    pd.DataFrame(rows).to_csv(folder / "samples.csv", index=False)
    dataset = {"source": "table", "path": folder / "samples.csv", "target": "y", "tr": TR}
    dataset |= {"regions": n_regions} | changes.pop("dataset", {})
    return {"dataset": dataset, "features": "logarithm", "model": "ridge", "seed": seed, **changes}


@contextlib.contextmanager
def scratch():
    """A folder for one study's files, while its notes are kept off the terminal."""
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stderr(io.StringIO()):
        yield Path(name)


def analyse(design, seed, changes, **options):
    """The results of one study, as `graphfmri run` gives them."""
    with scratch() as folder:
        config = write_study(folder, design, seed, **options) | changes
        return graphfmri.run(config, jobs=1, cache=False, write=False)


def summary_of(config):
    """The scores and tests that `graphfmri run` gives, without its controls and tables."""
    loaded = load_config(config)
    with open_executor(1, False) as executor:
        plan = make_plan(loaded, executor)
        outcomes = cross_validate(plan.variants, executor)
    constant = constant_outcomes(outcomes[0], plan.design, plan.n_classes)
    baseline = loaded.baseline and loaded.baseline.name
    sampling = "sites" if plan.design.leaves_out_sites else "units"
    return summarise(plan.variants, outcomes, constant, False, baseline, sampling, shown=[])
