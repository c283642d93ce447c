"""Ridge's route for large studies: several folds at once, from products with the features."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.features.features import extract
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.step import Steps
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.iterative.feature_chunks import FeatureChunks
from graphfmri.validation.iterative.iterative_ridge import Iterative
from graphfmri.validation.route import (
    Choice,
    Piece,
    Refit,
    Route,
    convergence,
    run_single_fit,
    run_tasks,
    save_outcome,
)


class IterativeRoute(Route):
    def run_folds(
        self, pieces: Sequence[Piece], finished: Container[str], executor: Executor
    ) -> dict[str, Arrays]:
        # A group is solved whole even if part of it is finished, so that a run that resumes has
        # the digits of one that never stopped.
        groups = [
            group for group in _grouped(pieces) if any(piece.key not in finished for piece in group)
        ]
        arms = dict.fromkeys(group[0].arm for group in groups)
        solvers = {arm: _solver(arm, executor) for arm in arms}
        tasks = [
            _Task(
                solver=solvers[group[0].arm],
                candidates=group[0].arm.candidates,
                folds={piece.key: piece.fold for piece in group},
                targets_key=group[0].targets_key,
                score_inner=group[0].score_inner,
            )
            for group in groups
        ]
        return run_tasks(tasks, executor, max((arm.fold_bytes for arm in arms), default=0))

    def tune(self, arm: Arm, executor: Executor) -> Arrays:
        # The test rows only show the solver how large the predictions are.
        fold = replace(arm.design.final, test=arm.design.final.train)
        solver = _solver(arm, executor)
        tuning = partial(solver.run_folds, [fold], candidates=arm.candidates, score_inner=False)
        targets = arm.design.targets[:, :1]
        (outcome,) = run_single_fit(tuning, targets, executor, "Tuning", arm.fold_bytes)
        return outcome

    def refit(self, arm: Arm, choice: Choice, executor: Executor) -> Refit:
        fitting = partial(_solver(arm, executor).fit, _with_steps(arm, [choice]))
        y = arm.design.targets[:, 0]
        (solution,) = run_single_fit(fitting, y, executor, "Fitting", arm.fold_bytes)
        typical = {
            "means": solution.stored.means,
            "spreads": np.sqrt(solution.stored.variances),
            "count": np.array(len(choice.fold.train)),
        }
        return Refit(solution.states, [solution.model], typical)

    def maps(self, arm: Arm, choices: Sequence[Choice], executor: Executor) -> Array:
        fitting = partial(_solver(arm, executor).fit, _with_steps(arm, choices))
        (solutions,) = executor.map(fitting, [arm.design.targets[:, 0]], "Maps", arm.fold_bytes)
        return np.array([[solution.pattern, solution.weights] for solution in solutions])


@dataclass(frozen=True, eq=False)
class _Task:
    """Several folds of one arm, which share each pass over its features."""

    solver: Iterative
    candidates: list[Steps]
    folds: dict[str, Fold]
    """By the key of each piece."""
    targets_key: str
    score_inner: bool

    def __call__(self) -> dict[str, Arrays]:
        cache = self.solver.chunks.stored.cache
        folds = list(self.folds.values())
        targets = cache.map_matrix("targets", self.targets_key)
        with convergence() as converged:
            outcomes = self.solver.run_folds(folds, targets, self.candidates, self.score_inner)
        return {
            key: save_outcome(cache, key, outcome, converged())
            for key, outcome in zip(self.folds, outcomes, strict=True)
        }


def _grouped(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The pieces of each task: consecutive folds of one arm, with the same targets."""
    groups = defaultdict(list)
    for piece in pieces:
        position = piece.arm.design.folds.index(piece.fold) // piece.arm.workload.folds_at_once
        groups[piece.arm, piece.targets_key, position].append(piece)
    return list(groups.values())


def _solver(arm: Arm, executor: Executor) -> Iterative:
    assert isinstance(arm.model, Ridge)
    (rows,) = extract([arm.features], executor)
    chunks = FeatureChunks.of(rows, arm.workload.n_rows, arm.design.available, executor)
    return Iterative(chunks, arm.table, arm.regression, arm.model)


def _with_steps(arm: Arm, choices: Sequence[Choice]) -> list[tuple[Fold, Steps, float]]:
    return [(choice.fold, arm.candidates[choice.candidate], choice.value) for choice in choices]
