"""Small simulated studies with covariates, analysed in memory by the code that `run` uses.

The target follows age and sex, and so do the scans, strongly. With an `effect`, the scans also show
the part of the target that the covariates leave. The true added value is that of the same fitted
models on fresh people.

`REAL_DESIGNS` give ABIDE's scans (Di Martino et al. 2014) invented targets that follow real age.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks import hard_designs, real_nulls
from benchmarks.simulated_studies import ArrayRows
from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.study import Sample
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import metrics_for
from graphfmri.inference.pooled_folds import pool
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.covariates import PERSON, RemoveCovariates
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.validation.design.cv_methods import KFold, LeaveOneGroupOut
from graphfmri.validation.design.design import make_design
from graphfmri.validation.exact.fold import FoldData, run_fold
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.stacking import Stack

METRICS = ("accuracy", "balanced_accuracy", "auc", "sensitivity")
METRICS += ("rmse", "pearson", "pearson_within")
N_FEATURES = 40
N_FRESH = 2400
N_FOLDS = 5
N_SITES = 6
PEOPLE_AT_A_FRESH_SITE = 20
SHOWN_STRENGTH = 3
"""For each SD of what the covariates say of the target, one factor of the scans moves by 3."""

SHAPES = {
    "line": lambda age, sex: age + 0.5 * sex,
    "bend": lambda age, sex: age + (age**2 - 1) / 2,
    "plateau": lambda age, sex: 1.6 * np.tanh(2 * age),
    "step": lambda age, sex: np.sign(age - 0.3),
    "interaction": lambda age, sex: age * (0.5 + sex),
}
"""What age, in SDs, and sex, as ±1, do to both the target and the scans."""


@dataclass(frozen=True)
class Setting:
    name: str
    n_classes: int
    """0 for a quantity."""
    people: int = 150
    shape: str = "line"
    strength: float = 0.8
    """Of the covariates on the target, whose own part has an SD of 1."""
    shares: tuple = ()
    """Of the classes, if they are unequal."""
    rows: int = 1
    within: bool = False
    """Whether the target's own part differs between a person's rows."""
    sites: str = ""
    """`tied` sites shift the target and the scans. Such sites can also be `left out` in turn."""
    held_out: int = 0
    reliability: float = 1
    """Of the recorded age. Below 1 the scans do add to it, so a test that fires is not in error."""


SETTINGS = [
    Setting("A quantity", 0),
    Setting("Two classes", 2),
    Setting("Three classes", 3),
    Setting("A quantity in 50 people", 0, people=50),
    Setting("Two classes in 50 people", 2, people=50),
    Setting("30 patients among 150", 2, shares=(0.8, 0.2)),
    Setting("Two classes, unrelated to the covariates", 2, strength=0),
    Setting("A quantity that bends with age", 0, people=300, shape="bend"),
    Setting("Two classes that bend with age", 2, people=300, shape="bend"),
    Setting("A quantity that levels off with age", 0, people=300, shape="plateau"),
    Setting("A quantity that jumps at one age", 0, people=300, shape="step"),
    Setting("A quantity whose slope differs by sex", 0, people=300, shape="interaction"),
    Setting("A quantity, three rows for each of 80 people", 0, people=80, rows=3),
    Setting("A quantity that varies within 40 people", 0, people=40, rows=4, within=True),
    Setting("Classes that vary within 40 people", 2, people=40, rows=4, within=True),
    Setting("Two classes at six tied sites", 2, sites="tied"),
    Setting("A quantity at six sites, one left out", 0, sites="left out"),
    Setting("Two classes at six sites, one left out", 2, sites="left out"),
    Setting("Two classes, in a hold-out of 100", 2, held_out=100),
    Setting("A quantity, with age recorded at a reliability of 0.95", 0, reliability=0.95),
    Setting("A quantity, with age recorded at a reliability of 0.8", 0, reliability=0.8),
]


class StudyWithCovariates:
    """The study's people, followed by fresh ones from the same population."""

    def __init__(self, setting, seed, effect, n_fresh=N_FRESH):
        self.setting = setting
        random = np.random.default_rng(seed)
        n_own = setting.people + setting.held_out
        n_people = n_own + n_fresh // setting.rows
        self.n_rows = n_own * setting.rows
        self.person = person = np.repeat(np.arange(n_people), setting.rows)
        self.site = person % N_SITES
        if setting.sites == "left out":
            fresh_site = N_SITES + (person - n_own) // PEOPLE_AT_A_FRESH_SITE
            self.site = np.where(person < n_own, self.site, fresh_site)

        age = random.normal(size=n_people)[person]
        sex = random.choice([-1.0, 1.0], size=n_people)[person]
        of_covariates = SHAPES[setting.shape](age, sex)
        own_part = random.normal(size=len(person))
        if not setting.within:
            own_part = own_part[person]
        latent = setting.strength * of_covariates + own_part

        factors = random.normal(size=(len(person), 5))
        if setting.rows > 1:  # half of their variance is the person's own
            factors = (factors + random.normal(size=(n_people, 5))[person]) / np.sqrt(2)
        factors[:, 0] += SHOWN_STRENGTH * of_covariates
        factors[:, 1] += effect * own_part
        if setting.sites:
            latent += 0.7 * random.normal(size=self.site.max() + 1)[self.site]
            factors += 0.5 * random.normal(size=(self.site.max() + 1, 5))[self.site]
        loadings = random.normal(size=(5, N_FEATURES)) / np.sqrt(5)
        self.features = factors @ loadings + random.normal(size=(len(person), N_FEATURES))

        self.y = latent
        if setting.n_classes:
            shares = setting.shares or [1 / setting.n_classes] * setting.n_classes
            bounds = np.quantile(latent[: self.n_rows], np.cumsum(shares)[:-1])
            self.y = np.searchsorted(bounds, latent).astype(float)
        error = np.sqrt(1 / setting.reliability - 1) * random.normal(size=n_people)[person]
        self.table = {"age": age + error, "sex": np.where(sex > 0, "f", "m")}
        self.design = self._design(seed)
        nuisances = ("site",) if self.design.regressed else ()
        self.regression = RemoveCovariates(("age", "sex", *nuisances), curved=nuisances)
        self.table["site"] = self.site.astype(str)
        if self.design.compares_within_people:
            self.table[PERSON] = person

    def _design(self, seed):
        setting = self.setting
        own = slice(self.n_rows)
        study = SimpleNamespace(
            dataset=Dataset(source="simulated"),
            domain=Domain([]),
            samples=[Sample("", row, "", {}) for row in range(self.n_rows)],
            target_name="y",
            target=self.y[own],
            classes=list("abc"[: setting.n_classes]) or None,
            subjects=self.person[own],
            origins=np.arange(self.n_rows),
            held_out=self.person[own] >= setting.people,
            sites=["site"] if setting.sites else [],
            table=pd.DataFrame({"site": self.site[own].astype(str)}, dtype=object),
        )
        leaves_out_sites = setting.sites == "left out"
        cv = LeaveOneGroupOut(group="site") if leaves_out_sites else KFold(folds=N_FOLDS)
        return make_design(study, cv, seed, 0)

    def analyse(self, model=None):
        """Return by metric the added value, and the true difference if there are fresh people."""
        setting = self.setting
        model = (model or Ridge()).for_problem(setting.n_classes)
        split = "test" if setting.held_out else "cv"
        folds = [fold for fold in self.design.folds if fold.split == split]
        fresh_by_fold = np.array_split(np.arange(self.n_rows, len(self.y)), len(folds))
        by_site = self.design.leaves_out_sites
        observed = []
        on_fresh_people = []
        for fold, fresh in zip(folds, fresh_by_fold, strict=True):
            outcome = self._outcome(replace(fold, test=np.concatenate([fold.test, fresh])), model)
            is_fresh = outcome.samples >= self.n_rows
            observed.append(outcome.take(~is_fresh))
            groups = self.site[outcome.samples] * by_site
            for group in np.unique(groups[is_fresh]):
                on_fresh_people.append(outcome.stacked.take(is_fresh & (groups == group)))

        own = slice(self.n_rows)
        suited = metrics_for(setting.n_classes, self.y[own], self.person[own])
        metrics = [metric for metric in suited if metric.name in METRICS]
        sampling = "sites" if by_site else "units"
        alone = [outcome.stacked.covariates_alone for outcome in observed]
        control = Entry("alone", alone, setting.n_classes, metrics, sampling)
        entry = replace(control, name="variant", outcomes=observed, covariates_alone=control)
        added = {metric.name: entry.added_values[split, metric.name] for metric in metrics}
        return added, self._true_differences(on_fresh_people, metrics) if on_fresh_people else None

    def _true_differences(self, folds, metrics):
        n_classes = self.setting.n_classes
        by_site = self.design.leaves_out_sites
        alone = pool([fold.covariates_alone for fold in folds], n_classes, by_site)
        with_features = pool([fold.with_features for fold in folds], n_classes, by_site)
        return {
            metric.name: np.nan_to_num(metric.score(with_features).values[0])
            - np.nan_to_num(metric.score(alone).values[0])
            for metric in metrics
        }

    def _outcome(self, fold, model):
        steps = (self.regression, Standardise(scale=True))
        data = FoldData(ArrayRows(self.features), self.table, fold)
        y = self.y[fold.train]
        decided = run_fold(data, [steps], model, y[:, None], score_inner=True)
        outcome = FoldOutcome.of(
            decided,
            split=fold.split,
            repeat=0,
            index=fold.index,
            samples=fold.test,
            subjects=self.person[fold.test],
            units=self.person[fold.test],
            sites=self.site[fold.test].astype(str),
            targets=self.y[fold.test, None],
        )
        n_units = len(np.unique(self.person[fold.train]))
        stack = Stack.fit(
            self.regression, self.table, fold, y=y, n_classes=model.n_classes, n_units=n_units
        )
        return stack.added_to(outcome, decided, model)


@dataclass(frozen=True)
class RealDesign:
    name: str
    n_classes: int
    sites: tuple = ("NYU",)
    peaks: bool = False
    """Whether the target is highest at the median age. Otherwise it rises with the log of age."""


REAL_DESIGNS = [
    RealDesign("Real scans, a score that follows age", 0),
    RealDesign("Real scans, a score that peaks at the median age", 0, peaks=True),
    RealDesign("Real scans, two classes that follow age", 2),
    RealDesign("Real scans at six sites, two classes that follow age", 2, (*hard_designs.SITES,)),
]


def added_value_in_real_scans(design, seed, effect):
    """Return the added value by metric. An `effect`, in SDs, moves 15 of the 276 edges."""
    random = np.random.default_rng(seed)
    tables, edges_by_site = zip(*map(hard_designs.people_of, design.sites), strict=True)
    people = pd.concat(tables)
    edges = np.vstack(edges_by_site)
    age = people.AGE_AT_SCAN.to_numpy()
    of_age = -np.abs(np.log(age / np.median(age))) if design.peaks else np.log(age)
    own_part = random.normal(size=len(age))
    y = of_age / of_age.std() + own_part
    edges += effect * np.outer(own_part, hard_designs.AFFECTED * edges.std(axis=0))
    if design.n_classes:
        y = np.where(y > np.median(y), "b", "a")
    columns = {"y": y, "age": age, "sex": people.SEX.to_numpy(), "site": people.SITE_ID.to_numpy()}
    study = hard_designs.Invented(edges, columns, covariates=["age", "sex"])
    with real_nulls.scratch() as folder:
        (variant,) = real_nulls.summary_of(hard_designs.write_study(folder, study, seed)).variants
    return {name: added for (_, name), added in variant.added_values.items() if name in METRICS}
