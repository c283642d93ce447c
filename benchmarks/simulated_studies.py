"""Small simulated studies, analysed in memory by the fold loop and statistics that `run` uses."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from graphfmri.inference.metrics import metrics_for
from graphfmri.inference.pooled import pool
from graphfmri.inference.summary import Entry
from graphfmri.models.ridge import Ridge
from graphfmri.sources.dataset import Dataset
from graphfmri.steps.covariates import RemoveCovariates
from graphfmri.steps.standardise import Standardise
from graphfmri.study.domain import Domain
from graphfmri.study.study import Sample
from graphfmri.validation.design import make_design
from graphfmri.validation.fold import FoldData, run_fold
from graphfmri.validation.methods import KFold, LeaveOneGroupOut, LeaveOneSubjectOut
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
    leave_one_out: bool = False
    unequal: bool = False
    """The largest site is six times the smallest, and fresh people come from fresh sites."""

    @property
    def cv(self):
        if self.sites:
            return LeaveOneGroupOut(group="site")
        return LeaveOneSubjectOut() if self.leave_one_out else KFold()


LAYOUTS = [
    Layout("between subjects", 40, 1),
    Layout("within subjects", 24, 2, within=True),
    Layout("several rows per subject", 40, 3),
    Layout("four sites, one left out", 60, 1, sites=4),
    Layout("two sites, one left out", 60, 1, sites=2),
    Layout("6 unequal sites, one left out", 120, 1, sites=6, unequal=True),
    Layout("20 unequal sites, one left out", 160, 1, sites=20, unequal=True),
    Layout("6 patients among 40", 40, 1, prevalence=0.15),
    Layout("between subjects, one left out", 30, 1, leave_one_out=True),
    Layout("within subjects, one left out", 24, 2, within=True, leave_one_out=True),
]


@dataclass(frozen=True)
class ArrayRows:
    """Stands in for the cache's stored rows."""

    values: np.ndarray

    @property
    def n_columns(self):
        return self.values.shape[1]

    def take(self, rows, columns=slice(None)):
        return self.values[rows, columns]


class SimulatedStudy:
    """The study's people, followed by fresh ones from the same population.

    Sites shift the target by 0.5 standard deviations and each latent factor by 0.5. Class sizes
    are fixed in the study, and equal within each person in a within-subject design.
    """

    def __init__(self, layout, classes, seed, permutations, fresh=FRESH_SUBJECTS):
        self.layout, self.n_classes = layout, 2 * classes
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
            latent = latent + self.site_effect * random.normal(size=n_sites)[self.site]
        self.y = latent
        if classes and layout.within:
            self.y = np.arange(len(latent)) % 2.0
        elif classes:
            self.y = (latent > np.quantile(latent[: self.n_rows], 1 - layout.prevalence)).astype(
                float
            )
        own = slice(self.n_rows)
        study = SimpleNamespace(
            dataset=Dataset(source="simulated"),
            domain=Domain([]),
            samples=[Sample("", row, "", {}) for row in range(self.n_rows)],
            target_name="y",
            target=self.y[own],
            classes=["a", "b"] if classes else None,
            subjects=self.person[own],
            origins=np.arange(self.n_rows),
            held_out=np.zeros(self.n_rows, bool),
            sites=["site"] if layout.sites else [],
            table=pd.DataFrame({"site": self.site[own].astype(str)}, dtype=object),
        )
        self.design = make_design(study, layout.cv, seed, permutations)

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

    def analyse(self, name, values):
        """Tuned ridge: its entry, and the same fitted models' scores on any fresh people."""
        table = {"site": self.site.astype(str)} if self.design.regressed else {}
        corrections = (RemoveCovariates(("site",)),) if table else ()
        rows, steps = ArrayRows(values), (*corrections, Standardise(scale=True))
        model, targets = Ridge().for_problem(self.n_classes), self.design.targets
        observed, truth, by_site = [], [], bool(self.layout.sites)
        for fold in self.design.folds:
            found = run_fold(FoldData(rows, table, fold), [steps], model, targets[fold.train])
            observed.append(self._outcome(fold, fold.test, targets[fold.test], found))
            if len(values) > self.n_rows:
                fresh, y = self._fresh_rows(fold), targets[fold.train, 0]
                data = FoldData(rows, table, replace(fold, test=fresh))
                train, test = data.outer(steps, y)[-1].features
                alpha, coded = found["value"][0], 2 * y - 1 if self.n_classes else y
                duals = np.linalg.solve(
                    train @ train.T + alpha * np.eye(len(y)), coded - coded.mean()
                )
                own = {"decisions": test @ (train.T @ duals)[:, None] + found["offset"][0]}
                outcome = self._outcome(fold, fresh, self.y[fresh, None], found | own).truth_only()
                sites = np.unique(outcome.sites) if self.layout.unequal else []
                truth += [outcome.take(outcome.sites == site) for site in sites] or [outcome]
        pooled = pool(truth, self.n_classes, by_site) if truth else None
        true_scores = pooled and {
            m.name: m.score(pooled).values[0] for m in metrics_for(self.n_classes)
        }
        return Entry(name, observed, self.n_classes, "sites" if by_site else "units"), true_scores

    def _fresh_rows(self, fold):
        if self.layout.unequal:
            mine = self.site % self.layout.sites == fold.index
        elif self.layout.sites:
            mine = self.site == self.site[fold.test[0]]
        else:
            mine = self.person % len(self.design.folds) == fold.index
        return np.flatnonzero(mine & (self.person >= self.layout.subjects))

    def _outcome(self, fold, rows, targets, found):
        people = self.person[rows]
        return FoldOutcome(
            "cv",
            0,
            fold.index,
            rows,
            people,
            people,
            self.site[rows].astype(str),
            targets,
            found["decisions"],
            found["offset"],
            found["spread"],
            found["inner_loss"],
        )
