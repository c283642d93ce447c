"""A config's arms, known to fit their data, and what came of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from graphfmri.config.loading import Config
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
from graphfmri.methods.steps.covariates import regressor_coding, regressors
from graphfmri.numerics.series.subbands import format_band
from graphfmri.plan import diagnostics
from graphfmri.plan.inputs import Inputs
from graphfmri.runtime.cache import key_of
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.design import Design


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a run needs to start fitting. `pipeline.make_plan` makes it."""

    config: Config
    variants: list[Arm]
    """One arm for each of the config's variants, in its order."""
    inputs: Inputs

    def __post_init__(self) -> None:
        if len({tuple(study.classes or ()) for study in self.studies}) > 1:
            raise InputError("The swept datasets have different classes. Use a config for each.")
        cv = self.config.cv
        fold_counts = {len(arm.design.folds) for arm in self.variants}
        if self.config.baseline and cv.folds_are_groups and len(fold_counts) > 1:
            raise InputError(
                f"The swept datasets differ in their values of '{cv.group}'. Remove `baseline`."
            )

    @cached_property
    def arms(self) -> list[Arm]:
        """The variants in order, then their shuffled graphs, then the controls on confounds."""
        shuffles = [control for arm in self.variants for control in _shuffled_graphs(arm)]
        controls = {}
        for arm in reversed(self.variants):  # so that of two with one name, the earlier stays
            design = arm.design.uncut or arm.design
            for control in confound_controls(arm.study, design, like=arm.model):
                controls[control.name] = replace(control, worker_memory=arm.worker_memory)
        return [*self.variants, *shuffles, *controls.values()]

    @property
    def design(self) -> Design:
        """The design that tables describe: the first variant's, with its whole training sets."""
        return self.variants[0].design.uncut or self.variants[0].design

    @property
    def studies(self) -> list[Study]:
        """The variants' different studies. Those on regions come first, as tables count regions."""
        studies = dict.fromkeys(arm.study for arm in self.variants)
        return sorted(studies, key=lambda study: not study.domain.keeps_series)

    @property
    def graph_studies(self) -> list[Study]:
        """The different studies from which the variants' group graphs are averaged."""
        studies = [self.graph_study(arm) for arm in self.variants]
        return list(dict.fromkeys(study for study in studies if study))

    @property
    def classes(self) -> list[str] | None:
        return self.studies[0].classes

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for a quantity."""
        return len(self.classes or ())

    def arm(self, variant: str) -> Arm:
        """Return the arm of the variant with this name."""
        return next(arm for arm in self.variants if arm.name == variant)

    def graph_study(self, arm: Arm) -> Study | None:
        """Return the study that `graph.data` names for this arm, if it names one."""
        return self.inputs.graph_study(self.config.variant(arm.name))

    def subband(self, arm: Arm) -> str | None:
        """Return the band in Hz that `graph.subband` stands for, or None if there is none."""
        subband = arm.features.builder.options.subband
        if not subband:
            return None
        source = self.graph_study(arm) or arm.study
        return format_band(subband, common_tr(source, "dataset"))

    def bands(self, arm: Arm) -> list[str]:
        """Return every band in Hz that the arm uses: its graph's, and then its features'."""
        of_graph = self.subband(arm)
        bands = [of_graph] if of_graph else []
        n_subbands = arm.features.method.n_subbands
        if n_subbands:
            bands += arm.features.builder.band_names(n_subbands)
        return bands

    def footnotes(self, arm: Arm) -> list[str]:
        """Return the remarks that belong beside the arm's row in a table."""

        def find() -> list[str]:
            cache = self.inputs.executor.cache
            return list(diagnostics.footnotes(arm, self.graph_study(arm), cache))

        return self.inputs.once((arm, "footnotes"), find)

    @cached_property
    def notes(self) -> list[str]:
        """Every remark for the console, once. Those on the studies may name people and files."""
        notes = [note for study in self.studies for note in study.notes]
        notes += [f"graph.data: {note}" for study in self.graph_studies for note in study.notes]
        return list(dict.fromkeys([*notes, *self.notes_on_variants]))

    @cached_property
    def notes_on_variants(self) -> list[str]:
        """The remarks on graphs, features and models, which name no person or file."""
        cache = self.inputs.executor.cache
        return [
            note
            for arm in self.variants
            for note in diagnostics.notes(arm, self.graph_study(arm), cache)
        ]


@dataclass(frozen=True, eq=False)
class Analysis:
    """A plan with its scores: all that a report is made from."""

    plan: Plan
    summary: Summary


def _shuffled_graphs(arm: Arm) -> Iterator[Arm]:
    """Yield a copy of the arm for each of `graph.shuffles`, with the graph's nodes reordered."""
    builder = arm.features.builder
    for shuffle in range(builder.options.shuffles):
        features = replace(arm.features, builder=replace(builder, shuffle=shuffle))
        yield replace(arm, role="shuffle", features=features)


def confound_controls(study: Study, design: Design, like: Model) -> Iterator[Arm]:
    """Yield ridge arms whose only features are a tied nuisance, or motion.

    They show what could be scored without the scans. `like` gives their priors and problem. The
    covariates alone are scored in `validation/stacking.py`.
    """
    tables = {f"{tie.nuisance.name} alone": tie.nuisance.columns for tie in design.ties}
    tables["motion alone"] = motion(study)
    for name, table in tables.items():
        if not table:
            continue
        # Each regressor poses as a region of a map, so that the usual pipeline can take it.
        rows = regressors(regressor_coding(table, list(table)), table)
        maps = [InlineMap(key_of(row), row) for row in rows]
        yield Arm(
            role="control",
            name=name,
            study=study,
            design=design,
            features=Features(Regions(), GraphBuilder(n_nodes=rows.shape[1]), maps),
            model=Ridge(priors=like.priors).for_problem(like.n_classes),
            coding={},
        )
