"""A config's arms, known to fit their data, and what came of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from graphfmri.config.loading import Config
from graphfmri.data.study.samples.covariate_coding import Coding, typed_columns
from graphfmri.data.study.samples.nuisance import motion
from graphfmri.data.study.stored import InlineMap
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.inference.summary import Summary
from graphfmri.methods.features.activity import Regions
from graphfmri.methods.features.features import Features
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.group_graph import common_tr
from graphfmri.methods.models.model import Model
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.covariates import regressor_names, regressors
from graphfmri.numerics.series.subbands import format_band
from graphfmri.plan import diagnostics
from graphfmri.plan.inputs import Inputs
from graphfmri.runtime.cache import key_of
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.design import Design


@dataclass(frozen=True, eq=False)
class Plan:
    config: Config
    variants: list[Arm]
    inputs: Inputs

    def __post_init__(self) -> None:
        if len({tuple(study.classes or ()) for study in self.studies}) > 1:
            raise InputError("The swept datasets have different classes. Use a config for each.")
        cv, fold_counts = self.config.cv, {len(arm.design.folds) for arm in self.variants}
        if self.config.baseline and cv.folds_are_groups and len(fold_counts) > 1:
            raise InputError(
                f"The swept datasets differ in their values of '{cv.group}'. Remove `baseline`."
            )

    @cached_property
    def arms(self) -> list[Arm]:
        """The variants in order, then their controls."""
        shuffles = [control for arm in self.variants for control in _shuffled(arm)]
        alone = {
            c.name: replace(c, worker_memory=arm.worker_memory)
            for arm in self.variants[::-1]
            for c in columns_alone(arm.study, arm.design.uncut or arm.design, arm.coding, arm.model)
        }
        return [*self.variants, *shuffles, *alone.values()]

    @property
    def design(self) -> Design:
        """The one that tables describe. Only a sweep over the dataset has others."""
        return self.variants[0].design.uncut or self.variants[0].design

    @property
    def studies(self) -> list[Study]:
        """Those that keep their series come first, since it is their regions that tables count."""
        studies = dict.fromkeys(arm.study for arm in self.variants)
        return sorted(studies, key=lambda study: not study.domain.keeps_series)

    @property
    def graph_studies(self) -> list[Study]:
        return list(dict.fromkeys(filter(None, map(self.graph_study, self.variants))))

    @property
    def classes(self) -> list[str] | None:
        return self.studies[0].classes

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    def arm(self, variant: str) -> Arm:
        return next(arm for arm in self.variants if arm.name == variant)

    def graph_study(self, arm: Arm) -> Study | None:
        return self.inputs.graph_study(self.config.variant(arm.name))

    def subband(self, arm: Arm) -> str | None:
        """The band in Hz that `graph.subband` stands for."""
        subband, source = arm.features.builder.options.subband, self.graph_study(arm) or arm.study
        return format_band(subband, common_tr(source, "dataset")) if subband else None

    def bands(self, arm: Arm) -> list[str]:
        levels = arm.features.method.subbands
        of_features = arm.features.builder.band_names(levels) if levels else []
        return [*filter(None, [self.subband(arm)]), *of_features]

    def footnotes(self, arm: Arm) -> list[str]:
        found = diagnostics.footnotes(arm, self.graph_study(arm), self.inputs.executor.cache)
        return self.inputs.once((arm, "footnotes"), lambda: list(found))

    @cached_property
    def notes(self) -> list[str]:
        notes = [note for study in self.studies for note in study.notes]
        notes += [f"graph.data: {note}" for study in self.graph_studies for note in study.notes]
        return list(dict.fromkeys([*notes, *self.notes_on_variants]))

    @cached_property
    def notes_on_variants(self) -> list[str]:
        """Those on graphs, features and models, which name no person or file."""
        cache = self.inputs.executor.cache
        return [
            note
            for arm in self.variants
            for note in diagnostics.notes(arm, self.graph_study(arm), cache)
        ]


@dataclass(frozen=True, eq=False)
class Analysis:
    plan: Plan
    summary: Summary


def _shuffled(arm: Arm) -> Iterator[Arm]:
    builder = arm.features.builder
    for shuffle in range(builder.options.shuffles):
        features = replace(arm.features, builder=replace(builder, shuffle=shuffle))
        yield replace(arm, role="shuffle", features=features)


def columns_alone(study: Study, design: Design, coding: Coding, like: Model) -> Iterator[Arm]:
    """Ridge on the covariates, on each tied nuisance and on motion."""
    tables = {f"{tie.nuisance.name} alone": tie.nuisance.columns for tie in design.ties}
    tables["motion alone"] = motion(study)
    tables[f"covariates alone ({', '.join(coding)})"] = typed_columns(study.table, coding)
    for name, table in tables.items():
        if table:
            rows = regressors(regressor_names(table, list(table)), table)
            maps = [InlineMap(key_of(row), row) for row in rows]
            features = Features(Regions(), GraphBuilder(rows.shape[1]), maps)
            model = Ridge(priors=like.priors).for_problem(like.n_classes)
            yield Arm("control", name, study, design, features, model, {})
