"""Small simulated studies, analysed in memory by the fold loop and statistics that `run` uses."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.study import Sample
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import metrics_for
from graphfmri.inference.pooled_folds import pool
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.centring import CentreWithinPeople
from graphfmri.methods.steps.combat import SUBJECT
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.validation.design.cv_methods import KFold, LeaveOneGroupOut, LeaveOneSubjectOut
from graphfmri.validation.design.design import make_design
from graphfmri.validation.exact.fold import FoldData, run_fold
from graphfmri.validation.outcomes import FoldOutcome

N_FEATURES = 200
N_FACTORS = 10
FRESH_SUBJECTS = 1200
PEOPLE_AT_A_FRESH_SITE = 15


@dataclass(frozen=True)
class Layout:
    name: str
    subjects: int
    rows: int
    within: bool = False
    sites: int = 0
    prevalence: float = 0.5
    problems: tuple = (2, 0)
    """The numbers of classes to try, with 0 for a quantity."""
    leave_one_out: bool = False
    tied: bool = False
    """The sites are spread over 10 folds, and shift the target by a whole standard deviation."""
    unequal: bool = False
    """The largest site is six times the smallest, and fresh people come from fresh sites."""
    own_levels: bool = False
    """Half of the target's variance is between people, so that some have a single class."""
    centred: bool = False
    """The model has `centre: subject`."""
    held_out: int = 0
    """How many of the subjects are a hold-out. If any are, only they are scored."""

    @property
    def cv(self):
        if self.sites and not self.tied:
            return LeaveOneGroupOut(group="site")
        return LeaveOneSubjectOut() if self.leave_one_out else KFold()


LAYOUTS = [
    Layout("between subjects", 40, 1, problems=(2, 3, 0)),
    Layout("within subjects", 24, 2, within=True, problems=(2, 3, 0)),
    Layout("several rows per subject", 40, 3),
    Layout("four tied sites", 80, 1, sites=4, tied=True, problems=(2, 3, 0)),
    Layout("20 subjects", 20, 1, problems=(2,)),
    Layout("four sites, one left out", 60, 1, sites=4),
    Layout("two sites, one left out", 60, 1, sites=2),
    Layout("6 unequal sites, one left out", 120, 1, sites=6, unequal=True),
    Layout("20 unequal sites, one left out", 160, 1, sites=20, unequal=True),
    Layout("6 patients among 40", 40, 1, prevalence=0.15, problems=(2,)),
    Layout("between subjects, one left out", 30, 1, leave_one_out=True),
    Layout("within subjects, one left out", 24, 2, within=True, leave_one_out=True),
    Layout("within subjects, centred", 24, 2, within=True, centred=True, problems=(2, 3, 0)),
    Layout("levels of their own, centred", 24, 4, within=True, own_levels=True, centred=True),
]
HOLD_OUTS = [
    Layout("hold-out of 20", 60, 1, held_out=20),
    Layout("hold-out of 100", 160, 1, held_out=100, problems=(2, 3, 0)),
    Layout("hold-out of 20, several rows each", 60, 3, held_out=20),
    Layout("hold-out of 12, within subjects", 36, 2, within=True, held_out=12),
    Layout("hold-out of 60, 20% patients", 140, 1, held_out=60, prevalence=0.2, problems=(2,)),
]


@dataclass(frozen=True)
class ArrayRows:
    """Stands in for the cache's stored rows."""

    values: np.ndarray

    @property
    def n_features(self):
        return self.values.shape[1]

    def take(self, rows, features=slice(None)):
        return self.values[rows, features]


class SimulatedStudy:
    """The study's people, followed by fresh ones from the same population.

    Sites shift the target by 0.5 standard deviations and each latent factor by 0.5. Class sizes
    are fixed in the study, and equal within each person in a within-subject design.
    """

    def __init__(self, layout, n_classes, seed, permutations, fresh=FRESH_SUBJECTS):
        if layout.within and n_classes > 2:
            layout = replace(layout, rows=n_classes)
        self.layout = layout
        self.n_classes = n_classes
        self.random = random = np.random.default_rng(seed)
        n_people, n_sites = layout.subjects + fresh, layout.sites or 4
        self.site_effect, self.n_sites = 0.5 * bool(layout.sites), n_sites
        self.person = np.repeat(np.arange(n_people), layout.rows)
        self.site = self.person % n_sites
        if layout.unequal:
            reach = np.cumsum(np.geomspace(1, 6, n_sites))
            own = np.searchsorted(
                reach / reach[-1], (np.arange(layout.subjects) + 0.5) / layout.subjects
            )
            self.site = np.concatenate([own, n_sites + np.arange(fresh) // PEOPLE_AT_A_FRESH_SITE])
            self.n_sites = n_sites = self.site[-1] + 1
        self.n_rows = layout.subjects * layout.rows
        latent = random.normal(size=len(self.person))
        if not layout.within:
            latent = latent[:n_people][self.person]
            shifts = self.site_effect * random.normal(size=n_sites)
            if layout.tied:
                shifts = random.permutation([-1.34, -0.45, 0.45, 1.34])
            latent = latent + shifts[self.site]
        if layout.own_levels:
            latent = latent + random.normal(size=n_people)[self.person]
        self.y = latent
        if n_classes and layout.within and not layout.own_levels:
            self.y = np.arange(len(latent)) % float(n_classes)
        elif n_classes:
            shares = [1 - layout.prevalence] if n_classes == 2 else [1 / 3, 2 / 3]
            self.y = 1.0 * np.searchsorted(np.quantile(latent[: self.n_rows], shares), latent)
        own = slice(self.n_rows)
        study = SimpleNamespace(
            dataset=Dataset(source="simulated"),
            domain=Domain([]),
            samples=[Sample("", row, "", {}) for row in range(self.n_rows)],
            target_name="y",
            target=self.y[own],
            classes=list("abc"[:n_classes]) or None,
            subjects=self.person[own],
            origins=np.arange(self.n_rows),
            held_out=self.person[own] >= layout.subjects - layout.held_out,
            sites=["site"] if layout.sites else [],
            table=pd.DataFrame({"site": self.site[own].astype(str)}, dtype=object),
        )
        self.design = make_design(study, layout.cv, seed, permutations)
        self.metrics = metrics_for(n_classes, study.target, study.subjects)

    def features(self, effect, with_fresh=False):
        """Ten shared factors plus noise, half of it the person's own. The target moves one factor
        by `effect` of its standard deviations for each of the target's."""
        random, n_rows = self.random, len(self.person) if with_fresh else self.n_rows
        person, site = self.person[:n_rows], self.site[:n_rows]

        def noise(width):
            if self.layout.rows == 1:
                return random.normal(size=(n_rows, width))
            by_person = random.normal(size=(person[-1] + 1, width))[person]
            return (by_person + random.normal(size=(n_rows, width))) / np.sqrt(2)

        factors = noise(N_FACTORS)
        factors += self.site_effect * random.normal(size=(self.n_sites, N_FACTORS))[site]
        factors[:, 0] += effect * (self.y[:n_rows] - self.y.mean()) / self.y.std()
        loadings = random.normal(size=(N_FACTORS, N_FEATURES)) / np.sqrt(N_FACTORS)
        return factors @ loadings + noise(N_FEATURES)

    def analyse(self, name, values, permuted=True):
        """Tuned ridge: its entry, and the same fitted models' scores on any fresh people."""
        table = {"site": self.site.astype(str)} if self.design.regressed else {}
        corrections = (RemoveCovariates(("site",)),) if table else ()
        if self.layout.centred:
            table[SUBJECT] = self.person
            corrections = (CentreWithinPeople(self.person), *corrections)
        rows, steps = ArrayRows(values), (*corrections, Standardise(scale=True))
        model, targets = Ridge().for_problem(self.n_classes), self.design.targets
        targets = targets if permuted else targets[:, :1]
        by_site = self.design.leaves_out_sites
        observed = []
        on_fresh_people = []
        split = "test" if self.layout.held_out else "cv"
        for fold in (fold for fold in self.design.folds if fold.split == split):
            decided = run_fold(FoldData(rows, table, fold), [steps], model, targets[fold.train])
            observed.append(self._outcome(fold, targets[fold.test], decided))
            if len(values) > self.n_rows:
                fresh = replace(fold, test=self._fresh_rows(fold))
                truth = targets[fold.train, :1]
                decided = run_fold(FoldData(rows, table, fresh), [steps], model, truth)
                outcome = self._outcome(fresh, self.y[fresh.test, None], decided)
                sites = np.unique(outcome.sites) if self.layout.unequal else []
                on_fresh_people += [outcome.take(outcome.sites == s) for s in sites] or [outcome]
        true_scores = None
        if on_fresh_people:
            pooled = pool(on_fresh_people, self.n_classes, by_site)
            true_scores = {metric.name: metric.score(pooled).values[0] for metric in self.metrics}
        sampling = "sites" if by_site else "units"
        return Entry(name, observed, self.n_classes, self.metrics, sampling), true_scores

    def _fresh_rows(self, fold):
        if self.layout.held_out:
            mine = True
        elif self.layout.unequal:
            mine = self.site % self.layout.sites == fold.index
        elif self.design.leaves_out_sites:
            mine = self.site == self.site[fold.test[0]]
        else:
            mine = self.person // 4 % len(self.design.folds) == fold.index  # from every site
        return np.flatnonzero(mine & (self.person >= self.layout.subjects))

    def _outcome(self, fold, targets, decided):
        return FoldOutcome.of(
            decided,
            split=fold.split,
            repeat=0,
            index=fold.index,
            samples=fold.test,
            subjects=self.person[fold.test],
            units=self.person[fold.test],
            sites=self.site[fold.test].astype(str),
            targets=targets,
            is_tuned=True,
        )
