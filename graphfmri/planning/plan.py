"""The arms of a config, with every problem that the data give them reported in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sklearn.base import is_classifier

from graphfmri.config import stages
from graphfmri.config.estimators import estimator_classes
from graphfmri.config.loading import Config
from graphfmri.config.variants import Variant
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.features.extraction import FeatureSource
from graphfmri.features.methods import RECIPES
from graphfmri.features.recipe import Recipe
from graphfmri.inference.metrics import metrics_for
from graphfmri.io.columns import column_key
from graphfmri.models.methods import make_model
from graphfmri.planning import diagnostics
from graphfmri.planning.inputs import Inputs, builder_for, require_graph_input
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.study.samples import InlineMap
from graphfmri.study.study import Study
from graphfmri.validation.arm import Arm
from graphfmri.validation.covariates import infer_coding
from graphfmri.validation.design import make_design


@dataclass(frozen=True, eq=False)
class Plan:
    config: Config
    arms: list[Arm]
    """The variants in order, then their controls."""
    inputs: Inputs

    @property
    def variants(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.role == "variant"]

    @property
    def studies(self) -> list[Study]:
        return list(dict.fromkeys(arm.study for arm in self.arms))

    @property
    def graph_studies(self) -> list[Study]:
        found = (self.inputs.graph_study(arm.variant) for arm in self.variants)
        return list(dict.fromkeys(filter(None, found)))

    @property
    def n_classes(self) -> int:
        return self.arms[0].model.n_classes

    def subband_tr(self, arm: Arm) -> float | None:
        return diagnostics.subband_tr(arm, self.inputs.graph_study(arm.variant))

    def footnotes(self, arm: Arm) -> list[str]:
        source, cache = self.inputs.graph_study(arm.variant), self.inputs.executor.cache
        return self.inputs.once(
            (arm, "footnotes"), lambda: [*diagnostics.footnotes(arm, source, cache)]
        )

    def notes(self) -> list[str]:
        notes = [note for study in self.studies for note in study.notes]
        notes += [f"graph.data: {note}" for study in self.graph_studies for note in study.notes]
        for arm in self.variants:
            source = self.inputs.graph_study(arm.variant)
            notes += diagnostics.notes(arm, source, self.inputs.executor.cache)
        for arm in {(arm.study, *arm.coding): arm for arm in self.variants}.values():
            notes += diagnostics.design_notes(arm, self.config.cv)
        return list(dict.fromkeys(notes))


def make_plan(config: Config, executor: Executor, draw: int = 0) -> Plan:
    inputs, problems = Inputs(executor, config.settings.seed, draw), Problems()
    arms = []
    for variant in config.variants:
        with problems.collect():
            inputs.graph_study(variant)
        with problems.collect():
            arms.append(_arm(variant, config, inputs))
    problems.raise_any()
    if len({tuple(arm.study.classes or ()) for arm in arms}) > 1:
        raise InputError("The swept datasets have different classes. Use a config for each.")
    by_group = config.cv.method == "leave_one_group_out"
    if config.baseline and by_group and len({len(arm.design.folds) for arm in arms}) > 1:
        raise InputError(
            f"The swept datasets differ in their values of '{config.cv.group}'. Remove `baseline`."
        )
    shuffles = [control for arm in arms for control in _shuffled(arm)]
    alone = {control.name: control for arm in arms[::-1] if (control := _covariates_alone(arm))}
    return Plan(config, [*arms, *shuffles, *alone.values()], inputs)


def _arm(variant: Variant, config: Config, inputs: Inputs) -> Arm:
    study, settings, problems = inputs.study(variant), config.settings, Problems()

    def at(section: str) -> str:
        return f"{config.document.where((section,))}: "

    with problems.collect(at("cv")):
        design = inputs.once(
            (study, "design"),
            lambda: make_design(
                study, config.cv, settings.seed, settings.permutations, inputs.draw
            ),
        )
    usable = [metric.name for metric in metrics_for(len(study.classes or ()))]
    for name in set(settings.table.metrics) - set(usable):
        problems.add(f"{at('table')}this target has no {name}. {suggest('', usable)}")
    with problems.collect(at("model")):
        _require_fitting_problem(variant.model, study)
        coding = infer_coding(study.table, variant.model.covariates, variant.model.categorical)
        if column_key(study.target_name or "") in map(column_key, coding):
            raise InputError("the target cannot be a covariate: it would reach the test rows.")
    with problems.collect():
        inputs.graph_study(variant)
        with problems.collect(at("features" if variant.graph is None else "graph")):
            recipe = _recipe(variant, study, inputs)
    problems.raise_any()
    model = make_model(variant.model, len(study.classes or ()))
    source = FeatureSource(recipe, study.samples)
    return Arm("variant", variant.name, variant, study, design, source, model, coding)


def _require_fitting_problem(model: stages.Model, study: Study) -> None:
    problem, solves = "classification" if study.classes else "regression", model.problems
    if isinstance(model, stages.Estimator):
        classifier = is_classifier(estimator_classes()[model.method]())
        solves = ("classification" if classifier else "regression",)
    if problem not in solves:
        raise InputError(
            f"{model.method} is for {solves[0]}, but predicting '{study.target_name}' is "
            f"{problem}. Use ridge, svm or mlp, which do both, or set dataset.problem."
        )


def _recipe(variant: Variant, study: Study, inputs: Inputs) -> Recipe:
    features, graph = variant.features, variant.graph
    recipe = RECIPES[features.method]
    if (recipe.reads, study.kind) in [
        ("signal", "matrix"),
        ("series", "matrix"),
        ("series", "map"),
    ]:
        raise InputError(
            f"features '{features.method}' need each sample's {recipe.reads}, but each sample "
            f"here is a {study.kind}. Use {'direct' if study.kind == 'matrix' else 'regions'}."
        )
    builder = group_graph = None
    if graph:
        group_graph = None if features.graph_use == "own" else inputs.group_graph(variant, study)
        if group_graph is None:
            require_graph_input(graph, study, "the dataset")
        splits_time = features.splits_time or (group_graph is None and bool(graph.subband))
        builder = builder_for(graph, study, splits_time)
    scale = recipe.scaled_by_default if variant.model.scale is None else variant.model.scale
    return recipe(features, len(study.region_names), scale, inputs.seed, builder, group_graph)


def _shuffled(arm: Arm) -> Iterator[Arm]:
    for shuffle in range(arm.variant.graph.shuffles if arm.variant.graph else 0):
        source = replace(arm.source, recipe=replace(arm.recipe, shuffle=shuffle))
        yield replace(arm, role="shuffle", source=source)


def _covariates_alone(arm: Arm) -> Arm | None:
    """Ridge on the covariates themselves, on the arm's folds."""
    if not arm.coding:
        return None
    rows = arm.covariates.values
    recipe = RECIPES["regions"](stages.Regions(), rows.shape[1], scale=True)
    return replace(
        arm,
        role="covariates",
        name=f"covariates alone ({', '.join(arm.coding)})",
        source=FeatureSource(recipe, [InlineMap(key_of(row), row) for row in rows]),
        model=make_model(stages.Ridge(), arm.model.n_classes),
        coding={},
    )
