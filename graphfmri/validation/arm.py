"""One pipeline, ready to be cross-validated."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, Literal

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.study.samples.covariate_coding import Coding
from graphfmri.data.study.samples.nuisance import site_labels
from graphfmri.data.study.study import Study
from graphfmri.methods.features.features import Features
from graphfmri.methods.models.model import Model
from graphfmri.methods.preparation import prepare_table
from graphfmri.methods.steps.centring import CentreWithinPeople
from graphfmri.methods.steps.combat import Combat
from graphfmri.methods.steps.condensing import condensed
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.reductions import Keep, Weigh
from graphfmri.methods.steps.step import Steps, before_reductions, widths
from graphfmri.numerics.groups import group_codes
from graphfmri.runtime.cache import key_of
from graphfmri.validation.cost import Workload
from graphfmri.validation.design.design import Design
from graphfmri.validation.design.folds import Fold


@dataclass(frozen=True, eq=False)
class Arm:
    """A variant, or one of its controls: a shuffled graph, or some columns of the table alone."""

    role: Literal["variant", "shuffle", "control"]
    name: str
    study: Study
    design: Design
    features: Features
    model: Model
    coding: Coding
    """The covariates, and how each is read."""
    only_features: Array | None = None
    """(n_kept,) the indices of the features that a lesion keeps; None for all."""
    in_networks: Array | None = None
    """(n_networks, n_features) for a lesion, the features of all networks that are lesioned."""
    worker_memory: float = inf
    """The total bytes of a worker, as the plan found them. They bear on the route."""

    @property
    def is_scaled(self) -> bool:
        """Whether features are z-scored: as the config says, or else as method and model prefer."""
        if self.model.scale is not None:
            return self.model.scale
        return self.features.method.scaled_by_default and self.model.scaled_by_default

    @cached_property
    def places(self) -> Domain:
        """What its features belong to: the study's nodes, or the graph's modes."""
        layout = self.features.layout
        return layout.places(self.study.domain) if layout else self.study.domain

    @cached_property
    def regression(self) -> RemoveCovariates | None:
        """The step that regresses out the covariates and the tied nuisances, if there are any."""
        names = tuple(dict.fromkeys([*self.coding, *self.nuisance_columns]))
        return RemoveCovariates(names, curved=self.nuisance_columns) if names else None

    @property
    def removed(self) -> list[str]:
        """The names of the covariates and nuisances that are regressed out."""
        nuisances = [nuisance.name for nuisance in self.design.regressed]
        return list(dict.fromkeys([*self.coding, *nuisances]))

    @cached_property
    def harmonisation(self) -> Combat | None:
        """The step that makes the sites alike, if the model asks for it."""
        covariates = tuple(name for name in self.coding if name not in self.study.sites)
        return Combat(covariates) if self.model.harmonize else None

    @cached_property
    def centring(self) -> CentreWithinPeople | None:
        """The step that takes each person's mean from their features, if the model asks for it."""
        return CentreWithinPeople(group_codes(self.study.subjects)) if self.model.centre else None

    @property
    def nuisance_columns(self) -> tuple[str, ...]:
        """The columns of the site and the acquisition that are removed, besides the covariates."""
        return tuple(name for name in self.regressed_columns if name not in self.coding)

    @property
    def regressed_columns(self) -> list[str]:
        """The columns of all tied nuisances that are removed, even if they are covariates."""
        if self.role == "control":  # it shows what those very columns predict
            return []
        return [name for nuisance in self.design.regressed for name in nuisance.columns]

    @cached_property
    def candidates(self) -> list[Steps]:
        """The lists of steps, from stored rows to the model, that inner folds choose among.

        They are the `plain_candidates`, or quicker ones that give the same predictions.
        """
        if not self.model.ignores_rotations:
            return self.plain_candidates
        n_train = max(len(fold.train) for fold in self.design.folds)
        n_regions = self.features.builder.n_nodes
        return [condensed(steps, n_train, n_regions) for steps in self.plain_candidates]

    @cached_property
    def plain_candidates(self) -> list[Steps]:
        """The candidates as the config describes them, and as the report does."""
        in_order = (self.harmonisation, self.centring, self.regression)
        corrections = tuple(step for step in in_order if step)
        candidates = []
        for steps in self.features.method.steps(self.features.builder, corrections, self.is_scaled):
            # A lesion comes as late as it can, so that it shares the earlier steps with the whole.
            shared = before_reductions(steps)
            reductions = steps[len(shared) :]
            lesion = self._lesion(reductions)
            candidates.append((*shared, *lesion, *reductions, *self.model.reductions()))
        return candidates

    def _lesion(self, reductions: Steps) -> Steps:
        """Return the step that keeps `only_features` before the method's `reductions`, if any."""
        if self.only_features is None:
            return ()
        on_grams = self.model.ignores_rotations
        n_bands = max(
            (len(step.bands) for step in reductions if isinstance(step, Weigh)), default=1
        )
        return (Keep(self.only_features, self.in_networks if on_grams else None, n_bands),)

    @cached_property
    def table(self) -> SampleTable:
        """The columns that steps see, each (n_rows,): covariates, and the nuisances to remove."""
        study = self.study
        return prepare_table(
            study,
            coding=self.coding,
            nuisance=self.regressed_columns,
            within_people=self.design.compares_within_people,
            combat_sites=site_labels(study.table[study.sites[0]]) if self.model.harmonize else None,
            centres_people=self.centring is not None,
        )

    @cached_property
    def data_key(self) -> str:
        """A key that arms have in common if they can share the label-free work of each fold."""
        shared = [[step.key for step in before_reductions(steps)] for steps in self.candidates]
        return key_of(self.features.keys, self.table, shared)

    @cached_property
    def key(self) -> str:
        """The cache's key for all that decides its outcomes, apart from the fold and the targets.

        Scaling and covariates count by the steps that they come to, not by how they were spelt.
        """
        options = self.model.model_dump(exclude={"scale", "covariates", "categorical", "harmonize"})
        steps = [[step.key for step in steps] for steps in self.candidates]
        return key_of(self.data_key, steps, options, self.model.n_classes, self.workload.cost.route)

    @property
    def is_tuned(self) -> bool:
        """Whether inner folds have anything to choose."""
        return len(self.candidates) > 1 or self.model.is_tuned

    def describe_choice(self, candidate: int, value: float) -> dict[str, Any]:
        """Return the hyperparameters behind a fold's `candidate` and `value`, by name."""
        chosen = self.model.describe(value)
        for step in self.plain_candidates[candidate]:
            chosen = chosen | step.choice()
        return chosen

    def n_features(self, n_rows: int) -> int:
        """Return the number of features before any reduction, in a fold of `n_rows`."""
        steps = before_reductions(self.plain_candidates[0])
        return widths(steps, n_rows, self.features.row_size)[-1]

    @cached_property
    def workload(self) -> Workload:
        """Its sizes, from which its route and its cost follow."""
        design = self.design
        first_fold = design.folds[0]
        n_regressors = 0
        if self.regression:
            n_regressors = self.regression.design(self.table, first_fold.train).shape[1]
        return Workload(
            candidates=self.candidates,
            model=self.model,
            n_rows=len(design.targets),
            row_size=self.features.row_size,
            n_regressors=n_regressors,
            n_inner=first_fold.n_inner,
            n_targets=[self.n_targets(fold) for fold in design.folds],
            n_train=max(len(fold.train) for fold in design.folds),
            has_missing_values=any(sample.missing_regions for sample in self.study.samples),
            worker_memory=self.worker_memory,
        )

    def model_in(self, fold: Fold) -> Model:
        """Return the model with that fold's seed."""
        return self.model.for_problem(self.model.n_classes, fold.seed)

    def n_targets(self, fold: Fold) -> int:
        """Return how many targets a fold fits. A shuffled graph is a null, and is not permuted."""
        return 1 if self.role == "shuffle" else self.design.n_targets(fold)

    @property
    def fold_bytes(self) -> int:
        """An estimate of one task's peak memory."""
        return self.workload.cost.task_bytes
