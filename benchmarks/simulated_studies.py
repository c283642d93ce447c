"""Small simulated studies, analysed in memory by the fold loop and statistics that `run` uses."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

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
FRESH_SUBJECTS = 400


@dataclass(frozen=True)
class Layout:
    name: str
    subjects: int
    rows: int
    within: bool = False
    sites: int = 0
    prevalence: float = 0.5
    leave_one_out: bool = False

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

    def features(self, effect):
        """Ten shared factors plus noise, half of it the person's own. The target moves one factor
        by `effect` of its standard deviations for each of the target's."""
        random, n_rows = self.random, len(self.person)

        def noise(width):
            by_person = random.normal(size=(self.person[-1] + 1, width))[self.person]
            return (by_person + random.normal(size=(n_rows, width))) / np.sqrt(2)

        factors = noise(N_FACTORS)
        factors += self.site_effect * random.normal(size=(self.n_sites, N_FACTORS))[self.site]
        factors[:, 0] += effect * (self.y - self.y.mean()) / self.y.std()
        loadings = random.normal(size=(N_FACTORS, N_FEATURES)) / np.sqrt(N_FACTORS)
        return factors @ loadings + noise(N_FEATURES)

    def analyse(self, name, values, with_truth=False):
        """Tuned ridge: its entry, and if asked that of the same fitted models on fresh people."""
        table = {"site": self.site.astype(str)} if self.design.regressed else {}
        corrections = (RemoveCovariates(("site",)),) if table else ()
        rows, steps = ArrayRows(values), (*corrections, Standardise(scale=True))
        model, targets = Ridge().for_problem(self.n_classes), self.design.targets
        observed, truth = [], []
        for fold in self.design.folds:
            fresh = self._fresh_rows(fold) if with_truth else np.empty(0, dtype=int)
            extended = replace(fold, test=np.concatenate([fold.test, fresh]))
            found = run_fold(FoldData(rows, table, extended), [steps], model, targets[fold.train])
            own, others = np.split(found["decisions"], [len(fold.test)])
            observed.append(self._outcome(fold, fold.test, targets[fold.test], own, found))
            truth.append(
                self._outcome(fold, fresh, self.y[fresh, None], others, found).truth_only()
            )
        sampling = "sites" if self.layout.sites else "units"
        return Entry(name, observed, self.n_classes, sampling), Entry(name, truth, self.n_classes)

    def _fresh_rows(self, fold):
        if self.layout.sites:
            mine = self.site == self.site[fold.test[0]]
        else:
            mine = self.person % len(self.design.folds) == fold.index
        return np.flatnonzero(mine & (self.person >= self.layout.subjects))

    def _outcome(self, fold, rows, targets, decisions, found):
        people = self.person[rows]
        return FoldOutcome(
            "cv",
            0,
            fold.index,
            rows,
            people,
            people,
            targets,
            decisions,
            found["offset"],
            found["spread"],
            found["inner_loss"],
        )
