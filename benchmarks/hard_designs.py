"""Designs that break the usual tests, built on real scans with invented labels.

In each, the features do not go with the target *across people*, beyond the covariates. But groups
vary unequally, people have effects of their own, trials follow each other, relatives are alike, or
the target goes with a site. With an `effect`, six regions' edges also follow the target.

The edges are ABIDE's (Di Martino et al. 2014), and the trials those of Woo et al. 2015, from the
test data in GRAPHFMRI_DATA.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.real_nulls import resting_scans, scratch, summary_of
from graphfmri.config.loading import load_config
from graphfmri.inference.contrasts import contrasts_of
from graphfmri.inference.effects import measure_effects
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.steps.space import Space
from graphfmri.pipeline import make_plan
from graphfmri.runtime.executor import open_executor
from graphfmri.runtime.folders import data_folder

SITES = ["NYU", "USM", "UCLA_1", "Pitt", "Yale", "KKI"]
N_REGIONS = 24
FIRST, SECOND = np.triu_indices(N_REGIONS, 1)
AFFECTED = SECOND < 6
"""The 15 edges within the first network."""


def edges_of(scan):
    """Fisher's z between 24 of a scan's regions."""
    return np.arctanh(np.corrcoef(scan[:, : 4 * N_REGIONS : 4].T)[FIRST, SECOND])


@cache
def people_of(site):
    """A site's table of people, and their edges."""
    scans = resting_scans(site)
    table = pd.read_csv(data_folder() / "ABIDE_pcp/Phenotypic_V1_0b_preprocessed1.csv")
    people = table.set_index("FILE_ID").loc[list(scans)]
    return people, np.array([edges_of(scan) for scan in scans.values()])


@cache
def windows_of_people(n_windows):
    """(n_people, n_windows, n_edges) consecutive stretches of each scan at NYU."""
    scans = resting_scans("NYU").values()
    return np.array([[edges_of(part) for part in np.array_split(s, n_windows)] for s in scans])


@cache
def pain_trials():
    """The table of single trials in their order, and their maps."""
    folder = data_folder() / "pain_ratings"
    return pd.read_table(folder / "trials.tsv"), pd.read_table(folder / "trials_maps.tsv").values


@dataclass
class Invented:
    """One study: a row of edges or a map for each sample, its table, and its config's options."""

    rows: np.ndarray
    columns: dict
    covariates: list = field(default_factory=list)
    cv: dict = field(default_factory=dict)


@dataclass
class Designs:
    """Each method without an underscore is a design. `effect` is in SDs of the features."""

    random: np.random.Generator
    effect: float = 0

    def _people(self, count, site="NYU"):
        table, edges = people_of(site)
        chosen = self.random.permutation(len(edges))[:count]
        return table.iloc[chosen], edges[chosen]

    def _standard(self, count):
        """Some people's edges, with a mean of 0 and an SD of 1 in the population."""
        edges = people_of("NYU")[1]
        return (self._people(count)[1] - edges.mean(axis=0)) / edges.std(axis=0)

    def _windows(self, n_people, n_windows):
        windows = windows_of_people(n_windows)
        return np.vstack(windows[self.random.permutation(len(windows))[:n_people]])

    def _study(self, rows, y, covariates=(), cv=None, **columns):
        """Plants the effect: so many SDs between two classes, or for 2 SDs of a quantity."""
        y = np.asarray(y)
        is_quantity = y.dtype.kind == "f"
        amounts = y / (2 * y.std()) if is_quantity else 1.0 * (y == y.max())
        affected = AFFECTED if rows.shape[1] == len(FIRST) else np.arange(rows.shape[1]) < 6
        rows = rows + self.effect * np.outer(amounts, affected * rows.std(axis=0))
        columns["y"] = y if is_quantity else np.array(list("abc"))[1 * y]
        return Invented(rows, columns, list(covariates), cv or {})

    def _noisier(self, n_patients, n_controls):
        y = np.repeat([1, 0], [n_patients, n_controls])
        return self._standard(len(y)) * np.where(y, 1.5, 1)[:, None], y

    def _own_patterns(self, n_people):
        """A real pattern of edges for each person, with a random sign, so that they average 0."""
        return self._standard(n_people) * self.random.choice([-1, 1], (n_people, 1))

    def equal_groups(self):
        """25 against 25 people, who vary alike."""
        return self._study(self._standard(50), np.arange(50) % 2)

    def noisier_patients(self):
        """15 patients have 1.5 times the SD of 35 controls."""
        return self._study(*self._noisier(15, 35))

    def few_noisier_patients(self):
        """8 patients have 1.5 times the SD of 60 controls."""
        return self._study(*self._noisier(8, 60))

    def noisier_patients_and_covariates(self):
        """15 noisier patients and 35 controls, with five covariates that differ between them."""
        rows, y = self._noisier(15, 35)
        covariates = {f"c{n}": 0.4 * y + self.random.normal(size=len(y)) for n in range(5)}
        return self._study(rows, y, list(covariates), **covariates)

    def skewed_features(self):
        """8 against 60 people, with skewed features."""
        return self._study(np.exp(0.6 * self._standard(68)), np.arange(68) < 8)

    def skewed_quantity(self):
        """A skewed quantity in 50 people, with features whose SD grows with it."""
        y = self.random.exponential(size=50)
        return self._study(self._standard(50) * (1 + 0.4 * y[:, None]), y)

    def groups_follow_age(self):
        """Patients are much older, and real age is a covariate."""
        people, edges = self._people(60)
        age = people.AGE_AT_SCAN.to_numpy()
        y = np.log(age) + 0.3 * self.random.normal(size=60)
        return self._study(edges, y > np.median(y), ["age"], age=age)

    def quantity_follows_age(self):
        """A score rises with real age, which is a covariate."""
        people, edges = self._people(60)
        age = people.AGE_AT_SCAN.to_numpy()
        return self._study(edges, age + 6 * self.random.normal(size=60), ["age"], age=age)

    def groups_follow_motion(self):
        """Labels follow real head motion in 120 people."""
        people, edges = self._people(120)
        motion = people.func_mean_fd.to_numpy()
        y = np.log(motion) + 0.5 * self.random.normal(size=120)
        return self._study(edges, y > np.median(y), mean_fd=motion)

    def _at_sites(self, sites, count):
        edges = np.vstack([self._people(count, site)[1] for site in sites])
        level = np.repeat(self.random.permutation(np.linspace(-1, 1, len(sites))), count)
        return edges, level + self.random.normal(size=len(edges)), np.repeat(sites, count)

    def six_sites(self):
        """The share of patients differs between six real sites."""
        edges, y, site = self._at_sites(SITES, 16)
        return self._study(edges, y > 0, site=site)

    def six_sites_and_a_quantity(self):
        """A score differs between six real sites."""
        edges, y, site = self._at_sites(SITES, 16)
        return self._study(edges, y, site=site)

    def three_classes_at_sites(self):
        """Three classes, whose shares differ between three real sites."""
        edges, y, site = self._at_sites(SITES[:3], 30)
        return self._study(edges, np.digitize(y, [-0.5, 0.5]), site=site)

    def _families(self):
        """Stretches of one scan stand in for relatives. Families have one to three members."""
        family = np.repeat(np.arange(36), 3)
        is_kept = np.tile(np.arange(3), 36) <= family % 3
        y = self.random.normal(size=36)[family] + 0.7 * self.random.normal(size=len(family))
        return self._windows(36, 3)[is_kept], y[is_kept], family[is_kept]

    def families(self):
        """36 families of one to three, who are alike in their edges and often in their label."""
        edges, y, family = self._families()
        return self._study(edges, y > 0.4, cv={"group": "family"}, family=family)

    def families_and_a_quantity(self):
        """The same families, who are alike in a score."""
        edges, y, family = self._families()
        return self._study(edges, y, cv={"group": "family"}, family=family)

    def _conditions(self, labels, n_people=20):
        """Each person's classes differ by patterns of their own."""
        y = np.concatenate([self.random.permutation(labels) for _ in range(n_people)])
        person = np.repeat(np.arange(n_people), len(labels))
        rows = self._windows(n_people, len(labels))
        for label in set(labels):
            rows += 0.15 * (y == label)[:, None] * self._own_patterns(n_people)[person]
        return rows, y, person

    def personal_effects(self):
        """Each of 20 people differs between two conditions in a way of their own."""
        rows, y, person = self._conditions([0, 1] * 4)
        return self._study(rows, y, subject=person)

    def personal_effects_of_a_rare_condition(self):
        """The same, with one condition three times as common as the other."""
        rows, y, person = self._conditions([0, 0, 0, 1] * 2)
        return self._study(rows, y, subject=person)

    def personal_effects_of_three_conditions(self):
        """The same, with three conditions."""
        rows, y, person = self._conditions([0, 1, 2] * 3)
        return self._study(rows, y, subject=person)

    def personal_effects_and_a_covariate(self):
        """The same, with two conditions and a covariate that differs between them."""
        rows, y, person = self._conditions([0, 1] * 4)
        drift = y + self.random.normal(size=len(y))
        rows += 0.1 * np.outer(drift, self._standard(1))
        return self._study(rows, y, ["drift"], subject=person, drift=drift)

    def family_effects(self):
        """Twins in 15 families share their way of differing between two conditions."""
        rows, y, family = self._conditions([0, 1] * 4, n_people=15)
        twin = np.tile(np.arange(8) // 4, 15)
        columns = {"subject": 2 * family + twin, "family": family}
        return self._study(rows, y, cv={"group": "family"}, **columns)

    def personal_slopes(self):
        """Each of 20 people has slopes of their own on a rating."""
        person = np.repeat(np.arange(20), 8)
        y = self.random.normal(size=len(person))
        rows = self._windows(20, 8) + 0.15 * y[:, None] * self._own_patterns(20)[person]
        return self._study(rows, y, subject=person)

    def _drifting_ratings(self, n_people):
        trials, maps = pain_trials()
        is_chosen = trials.subject.isin(self.random.permutation(trials.subject.unique())[:n_people])
        y = lfilter([1], [1, -0.8], self.random.normal(size=is_chosen.sum()))
        return maps[is_chosen], y, trials[is_chosen]

    def autocorrelated_ratings(self):
        """Invented ratings drift over the real single trials of 16 people."""
        maps, y, trials = self._drifting_ratings(16)
        return self._study(maps, y, subject=trials.subject.to_numpy())

    def autocorrelated_windows(self):
        """The first and the second half of 20 scans are two conditions, in four windows each."""
        first = np.repeat(self.random.integers(2, size=20), 8)
        y = first ^ np.tile(np.arange(8) // 4, 20)
        return self._study(self._windows(20, 8), y, subject=np.repeat(np.arange(20), 8))

    def runs_of_one_person(self):
        """Ratings drift within each of 12 runs, which are 12 people's trials under one name."""
        maps, y, trials = self._drifting_ratings(12)
        cv = {"method": "leave_one_group_out", "group": "run", "within_subject": True}
        return self._study(maps, y, cv=cv, subject=0, run=trials.subject.to_numpy())


DESIGNS = [name for name in vars(Designs) if name[0] != "_" and callable(getattr(Designs, name))]


def invented(design, seed, effect=0.0):
    random = np.random.default_rng([seed, DESIGNS.index(design)])
    return getattr(Designs(random, effect), design)()


def write_study(folder, study, seed=0):
    """The config of a study, whose files go in `folder`. Its rows are given as maps, for speed."""
    np.save(folder / "rows.npy", study.rows)
    table = pd.DataFrame({"subject": range(len(study.rows))} | study.columns)
    table.to_csv(folder / "samples.csv", index=False)
    dataset = {"source": "table", "path": folder / "samples.csv", "maps": folder / "rows.npy"}
    return {
        "dataset": dataset | {"target": "y", "missing": []},
        "features": "regions",
        "model": {"method": "ridge", "covariates": study.covariates},
        "cv": study.cv if "method" in study.cv else {"folds": 5} | study.cv,
        "seed": seed,
    }


def summary(design, seed, effect=0.0, **changes):
    """The scores and tests of one study."""
    with scratch() as folder:
        return summary_of(write_study(folder, invented(design, seed, effect), seed) | changes)


def effects(design, seed, n_draws, effect=0.0):
    """What `graphfmri explain` finds in one study, whose regions form four networks."""
    study = invented(design, seed, effect)
    with scratch() as folder, open_executor(1, False) as executor:
        config = load_config(write_study(folder, study, seed))
        (arm,) = make_plan(config, executor).variants
    classes = arm.study.classes or []
    tested = classes[1:] if len(classes) == 2 else classes
    contrasts = contrasts_of(arm, tested, config.cv, n_draws, seed).contrasts
    of_edges = study.rows.shape[1] == len(FIRST)
    n_regions = N_REGIONS if of_edges else study.rows.shape[1]
    layout = FeatureLayout("edges" if of_edges else "nodes", [""])
    networks = np.minimum(np.arange(n_regions) // 6, 3)
    read = Space.of(study.rows).read
    return measure_effects(read, contrasts, layout, n_regions, networks, threshold=3)
