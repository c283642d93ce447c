"""The stages in order: fetch, parcellate, graph, features and validation.

`make_plan` does the first four for every variant, and finds all that is wrong with a config before
anything is fitted. `validate_plan` does the last.
"""

import tempfile
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from graphfmri.config.loading import Config
from graphfmri.config.variants import Variant
from graphfmri.data.study.samples.covariate_coding import infer_coding
from graphfmri.data.study.study import Study
from graphfmri.errors import Problems
from graphfmri.inference.scores import Sampling
from graphfmri.inference.summary import summarise
from graphfmri.plan.centrable import require_centrable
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

Outcomes = list[list[FoldOutcome]]
"""For each arm of a plan, and lastly for a constant prediction, the outcome of each fold."""


def make_plan(
    config: Config, executor: Executor, draw: int = 0, memory: float | None = None
) -> Plan:
    """Return the config's variants joined to their data, or raise one error with all problems.

    `draw` numbers the copies of a simulated dataset. `memory` is a worker's, in bytes, by which
    routes are chosen; by default the executor is asked.
    """
    return plan_on(Inputs.of(config, executor, draw), config, memory)


def plan_on(inputs: Inputs, config: Config, memory: float | None = None) -> Plan:
    """Return what `make_plan` does, from inputs that may have been listed already."""
    if memory is None:
        memory = worker_memory(inputs.executor)
    arms: list[Arm] = []
    problems = Problems()
    for variant in config.variants:
        with problems.collect():
            inputs.graph_study(variant)  # so that its problems show even if the dataset has some
        with problems.collect():
            first_design = arms[0].design if arms else None
            arms.append(_make_arm(variant, config, inputs, first_design, memory))
    problems.raise_any()
    return Plan(config, arms, inputs)


def _make_arm(
    variant: Variant, config: Config, inputs: Inputs, first_design: Design | None, memory: float
) -> Arm:
    """Return one variant joined to its study, its design and its features."""
    problems = Problems()

    def section(name: str) -> AbstractContextManager[None]:
        """Collect errors under the line at which this section of the config starts."""
        return problems.collect(f"{config.document.where((name,))}: ")

    # Fetch and parcellate.
    selection = inputs.fetch(variant.dataset, "required", variant.parcellation)
    require_room_before_reading(variant, selection, inputs)
    study = inputs.parcellate(selection, variant.parcellation, variant.features.nodes)
    require_room_for_labels(study, config.settings.permutations)

    # Graph.
    with problems.collect():
        inputs.graph_study(variant)  # its errors name their own files, and need no line
        with section("graph" if variant.graph else "features"):
            require_readable(variant.features, study)
            inputs.builder(variant, study)

    # The design of the validation: folds, permutations, and what is to be removed.
    with section("cv"):
        design = _design(variant, study, config, inputs, first_design)
    with section("model"):
        require_solvable(variant.model, study)
        categorical = [*variant.model.categorical, *study.sites]
        coding = infer_coding(
            study.table, variant.model.covariates, categorical, study.dataset.missing
        )
        require_in_every_member(coding, study)
    with section("table"):
        require_metrics(config.settings.table.metrics, study)
    problems.raise_any()

    # Features. Their rows are computed when a fold first needs them.
    arm = Arm(
        role="variant",
        name=variant.name,
        study=study,
        design=design,
        features=inputs.features(variant, study, design.blank_regions),
        model=variant.model.for_problem(len(study.classes or ())),
        coding=coding,
        worker_memory=memory,
    )
    with section("model"):
        require_centrable(arm, config.cv)
        require_something_left(arm)
        require_known_confounds(arm)
    problems.raise_any()
    return arm


def _design(
    variant: Variant, study: Study, config: Config, inputs: Inputs, first_design: Design | None
) -> Design:
    """Return the variant's design. Variants on one study and training size get the same object.

    On another study, as in a sweep over windows, people keep the folds of `first_design`.
    """
    make_whole = partial(
        make_design,
        study,
        config.cv,
        seed=config.settings.seed,
        n_permutations=config.settings.permutations,
        first_repeat=inputs.context.draw,
        like=first_design,
    )
    whole = inputs.once((study, "design"), make_whole)
    cut_to_size = partial(with_training_size, whole, study, variant.cv)
    return inputs.once((study, variant.cv.training_size), cut_to_size)


def validate_plan(plan: Plan, executor: Executor) -> Analysis:
    """Return the plan with the scores and tests of all its arms, which it cross-validates."""
    require_room(plan.arms, executor)
    config = plan.config
    sampling: Sampling  # what the intervals take as independent
    if config.draws > 1:
        sampling = "draws"
        *of_arms, of_constant = _outcomes_of_all_draws(plan, executor)
    else:
        sampling = "sites" if plan.design.leaves_out_sites else "units"
        *of_arms, of_constant = _outcomes(plan, executor)
    summary = summarise(
        plan.arms,
        outcomes=of_arms,
        constant=of_constant,
        select=config.settings.selected,
        baseline=config.baseline.name if config.baseline else None,
        sampling=sampling,
        shown=config.settings.table.metrics,
    )
    return Analysis(plan, summary)


def _outcomes(plan: Plan, executor: Executor) -> Outcomes:
    outcomes = cross_validate(plan.arms, executor, score_inner=plan.config.settings.selected)
    for arm, of_arm in zip(plan.variants, outcomes, strict=False):  # the controls follow them
        for fold, outcome in zip(arm.design.folds, of_arm, strict=True):
            require_features(arm, fold, outcome.has_features)
    return [*outcomes, constant_outcomes(outcomes[0], plan.design, plan.n_classes)]


def _outcomes_of_all_draws(plan: Plan, executor: Executor) -> Outcomes:
    """Return each arm's folds in every copy of a simulated dataset, one draw after another."""
    memory = plan.variants[0].worker_memory
    run_draw = partial(_outcomes_of_draw, plan.config, executor.cache, memory)
    task_bytes = max(arm.fold_bytes for arm in plan.arms)
    by_draw = executor.map(run_draw, list(range(plan.config.draws)), "Draws", task_bytes)
    return [list(chain(*draws_of_arm)) for draws_of_arm in zip(*by_draw, strict=True)]


def _outcomes_of_draw(config: Config, cache: Cache, memory: float, draw: int) -> Outcomes:
    """Simulate and analyse one draw. The cache keeps its folds, but not its large features."""
    with tempfile.TemporaryDirectory(dir=cache.unfinished, ignore_cleanup_errors=True) as scratch:
        executor = Executor(replace(cache, scratch=Path(scratch)))
        return _outcomes(make_plan(config, executor, draw, memory), executor)
