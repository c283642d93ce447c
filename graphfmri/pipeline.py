"""The stages in order."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from graphfmri.config.loading import Config
from graphfmri.inference.statistics import Sampling
from graphfmri.inference.summary import Summary, summarise
from graphfmri.planning.plan import Plan, make_plan
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.outcomes import FoldOutcome, constant_outcomes


@dataclass(frozen=True, eq=False)
class Analysis:
    plan: Plan
    summary: Summary
    notes: list[str]


def analyse(config: Config, executor: Executor, tell: Callable[[str], None]) -> Analysis:
    """Fetch, parcellate and build group graphs; then features and cross-validation; then scores."""
    plan = make_plan(config, executor)
    notes = plan.notes()
    for note in notes:
        tell(note)

    if config.draws == 1:
        *outcomes, constant = _evaluate(plan, executor)
    else:
        tasks = [(config, executor.cache, draw) for draw in range(config.draws)]
        draws = executor.map(_evaluate_draw, tasks, "Draws", max(a.fold_bytes for a in plan.arms))
        *outcomes, constant = (
            [o for folds in arm for o in folds] for arm in zip(*draws, strict=True)
        )

    baseline = config.baseline.name if config.baseline else None
    select = config.settings.selected
    summary = summarise(plan.arms, outcomes, constant, select, baseline, _sampling(config))
    return Analysis(plan, summary, notes)


def _sampling(config: Config) -> Sampling:
    if config.draws > 1:
        return "draws"
    by_site = config.cv.method == "leave_one_group_out" and not config.cv.within_subject
    return "sites" if by_site else "units"


def _evaluate(plan: Plan, executor: Executor) -> list[list[FoldOutcome]]:
    """The outcomes of each arm, and lastly those of a constant prediction."""
    outcomes = cross_validate(plan.arms, executor, score_inner=plan.config.settings.selected)
    return [*outcomes, constant_outcomes(outcomes[0], plan.arms[0].design, plan.n_classes)]


def _evaluate_draw(task: tuple[Config, Cache, int]) -> list[list[FoldOutcome]]:
    """A simulated dataset from start to end. Its folds are kept, but not its large features."""
    config, cache, draw = task
    with tempfile.TemporaryDirectory(prefix="graphfmri-", ignore_cleanup_errors=True) as scratch:
        executor = Executor(replace(cache, scratch=Path(scratch)))
        return _evaluate(make_plan(config, executor, draw), executor)
