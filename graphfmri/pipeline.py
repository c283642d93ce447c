"""The stages in order: fetch, parcellate, graph, features and validation."""

import tempfile
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from graphfmri.config.loading import Config
from graphfmri.config.variants import Variant
from graphfmri.data.sources.listing import Context
from graphfmri.data.study.samples.covariate_coding import infer_coding
from graphfmri.errors import Problems
from graphfmri.inference.statistics import Sampling
from graphfmri.inference.summary import summarise
from graphfmri.plan.checks import (
    require_features,
    require_in_every_member,
    require_metrics,
    require_readable,
    require_solvable,
    require_something_left,
)
from graphfmri.plan.inputs import Inputs
from graphfmri.plan.needs import (
    require_room,
    require_room_before_reading,
    require_room_for_labels,
    worker_memory,
)
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.plan.unknown_confounds import require_known_confounds
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.design.design import Design, make_design
from graphfmri.validation.design.training_sizes import with_training_size
from graphfmri.validation.outcomes import FoldOutcome, constant_outcomes


def make_plan(
    config: Config, executor: Executor, draw: int = 0, memory: float | None = None
) -> Plan:
    """Read every input and join it to its variants, with all problems in one error.

    `memory` is that of a worker, which chooses the routes. By default the executor is asked.
    """
    memory = worker_memory(executor) if memory is None else memory
    inputs = Inputs(executor, Context(executor.cache, config.settings.seed, draw), config.cv)
    arms: list[Arm] = []
    problems = Problems()
    for variant in config.variants:
        with problems.collect():
            inputs.graph_study(variant)
        with problems.collect():
            like = arms[0].design if arms else None
            arms.append(_arm(variant, config, inputs, like, memory))
    problems.raise_any()
    return Plan(config, arms, inputs)


def _arm(
    variant: Variant, config: Config, inputs: Inputs, like: Design | None, memory: float
) -> Arm:
    settings, problems = config.settings, Problems()

    def section(name: str) -> AbstractContextManager[None]:
        return problems.collect(f"{config.document.where((name,))}: ")

    # Fetch and parcellate.
    selection = inputs.fetch(variant.dataset, "required", variant.parcellation)
    require_room_before_reading(variant, selection, inputs)
    study = inputs.parcellate(selection, variant.parcellation, variant.features.nodes)
    require_room_for_labels(study, settings.permutations)
    # Graph.
    with problems.collect():
        inputs.graph_study(variant)
        with section("graph" if variant.graph else "features"):
            require_readable(variant.features, study)
            inputs.builder(variant, study)
    # The design of the validation: folds, permutations, and the nuisances to remove.
    with section("cv"):
        options = config.cv, settings.seed, settings.permutations, inputs.context.draw, like
        whole = inputs.once((study, "design"), lambda: make_design(study, *options))
        sized = study, variant.cv.training_size
        design = inputs.once(sized, lambda: with_training_size(whole, study, variant.cv))
    with section("model"):
        require_solvable(variant.model, study)
        labels = [*variant.model.categorical, *study.sites]
        coding = infer_coding(study.table, variant.model.covariates, labels, study.dataset.missing)
        require_in_every_member(coding, study)
    with section("table"):
        require_metrics(settings.table.metrics, study)
    problems.raise_any()
    # Features. Their rows are computed when a fold first needs them.
    features = inputs.features(variant, study, design.blank_regions)
    model = variant.model.for_problem(len(study.classes or ()))
    arm = Arm("variant", variant.name, study, design, features, model, coding, worker_memory=memory)
    with section("model"):
        require_something_left(arm)
        require_known_confounds(arm)
    problems.raise_any()
    return arm


def validate_plan(plan: Plan, executor: Executor) -> Analysis:
    """Cross-validate every arm, and score it."""
    require_room(plan.arms, executor)
    config, design = plan.config, plan.design
    sampling: Sampling = "sites" if design.leaves_out_sites else "units"
    if config.draws == 1:
        *outcomes, constant = _outcomes(plan, executor)
    else:
        sampling = "draws"
        memory = plan.variants[0].worker_memory
        tasks = [(config, executor.cache, draw, memory) for draw in range(config.draws)]
        draws = executor.map(
            _outcomes_of_draw, tasks, "Draws", max(a.fold_bytes for a in plan.arms)
        )
        *outcomes, constant = (list(chain(*arm)) for arm in zip(*draws, strict=True))
    baseline = config.baseline.name if config.baseline else None
    options = config.settings.selected, baseline, sampling, config.settings.table.metrics
    return Analysis(plan, summarise(plan.arms, outcomes, constant, *options))


def _outcomes(plan: Plan, executor: Executor) -> list[list[FoldOutcome]]:
    """Those of each arm, and lastly those of a constant prediction."""
    outcomes = cross_validate(plan.arms, executor, score_inner=plan.config.settings.selected)
    for arm, of_arm in zip(plan.variants, outcomes, strict=False):  # the controls follow them
        for fold, outcome in zip(arm.design.folds, of_arm, strict=True):
            require_features(arm, fold, outcome.has_features)
    return [*outcomes, constant_outcomes(outcomes[0], plan.design, plan.n_classes)]


def _outcomes_of_draw(task: tuple[Config, Cache, int, float]) -> list[list[FoldOutcome]]:
    """A simulated dataset from start to end. Its folds are kept, but not its large features."""
    config, cache, draw, memory = task
    with tempfile.TemporaryDirectory(dir=cache.unfinished, ignore_cleanup_errors=True) as scratch:
        executor = Executor(replace(cache, scratch=Path(scratch)))
        return _outcomes(make_plan(config, executor, draw, memory), executor)
