"""Ridge's route for large studies: several folds at once, from products with the features."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.ridge import Ridge
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.exact_route import ready_for_folds
from graphfmri.validation.iterative.feature_chunks import FeatureChunks
from graphfmri.validation.iterative.iterative_ridge import IterativeRidge
from graphfmri.validation.route import (
    Choice,
    Piece,
    Refit,
    Route,
    run_single_fit,
    run_tasks,
    save_outcome,
    typical_values,
    watch_convergence,
)


class IterativeRoute(Route):
    """Fits the steps from each feature's moments, and ridge by an iterative solver."""

    def run_folds(
        self, pieces: Sequence[Piece], finished: Container[str], executor: Executor
    ) -> dict[str, Arrays]:
        # A group is solved whole even if part of it is finished, so that a run that resumes has
        # the digits of one that never stopped.
        groups = [
            group for group in _grouped(pieces) if any(piece.key not in finished for piece in group)
        ]
        arms = dict.fromkeys(group[0].arm for group in groups)
        solvers = {arm: _make_solver(arm, executor) for arm in arms}
        tasks = [
            _Task(
                solver=solvers[group[0].arm],
                folds={piece.key: piece.fold for piece in group},
                targets_key=group[0].targets_key,
                score_inner=group[0].score_inner,
            )
            for group in groups
        ]
        task_bytes = max((arm.fold_bytes for arm in arms), default=0)
        return run_tasks(tasks, executor, task_bytes)

    def tune(self, arm: Arm, executor: Executor) -> Arrays:
        # The solver needs some test rows, but only to see how large the predictions are.
        fold = replace(arm.design.final, test=arm.design.final.train)
        tuning = partial(_make_solver(arm, executor).run_folds, folds=[fold], score_inner=False)
        targets = arm.design.targets[:, :1]
        (outcome,) = run_single_fit(
            tuning, targets, executor, label="Tuning", task_bytes=arm.fold_bytes
        )
        return outcome

    def refit(self, arm: Arm, choice: Choice, executor: Executor) -> Refit:
        fitting = partial(_make_solver(arm, executor).fit, choices=[choice])
        target = arm.design.targets[:, 0]
        (solution,) = run_single_fit(
            fitting, target, executor, label="Fitting", task_bytes=arm.fold_bytes
        )
        stored = solution.stored_moments
        typical = typical_values(stored.means, stored.variances, n_train=len(choice.fold.train))
        return Refit(
            step_states=solution.step_states,
            model_states=[solution.model_state],
            # The moments of centred rows say nothing of what new rows should be like.
            typical={} if arm.centring else typical,
        )

    def maps(self, arm: Arm, choices: Sequence[Choice], executor: Executor) -> Array:
        fitting = partial(_make_solver(arm, executor).fit, choices=choices)
        target = arm.design.targets[:, 0]
        (solutions,) = executor.map(fitting, [target], "Maps", arm.fold_bytes)
        return np.array([[solution.pattern, solution.weights] for solution in solutions])


@dataclass(frozen=True, eq=False)
class _Task:
    """Several folds of one arm, which share each pass over its features."""

    solver: IterativeRidge
    folds: dict[str, Fold]
    """By the key of each piece."""
    targets_key: str
    score_inner: bool

    def __call__(self) -> dict[str, Arrays]:
        cache = self.solver.chunks.stored.cache
        folds = list(self.folds.values())
        targets = cache.map_matrix("targets", self.targets_key)
        with watch_convergence() as has_converged:
            outcomes = self.solver.run_folds(targets, folds=folds, score_inner=self.score_inner)
        return {
            key: save_outcome(cache, key, outcome, converged=has_converged())
            for key, outcome in zip(self.folds, outcomes, strict=True)
        }


def _grouped(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Return the pieces of each task: consecutive folds of one arm, with the same targets."""
    groups = defaultdict(list)
    for piece in pieces:
        arm = piece.arm
        position = arm.design.folds.index(piece.fold) // arm.workload.folds_at_once
        groups[arm, piece.targets_key, position].append(piece)
    return list(groups.values())


def _make_solver(arm: Arm, executor: Executor) -> IterativeRidge:
    """Return the arm's solver, having stored its features in the chunks that it reads."""
    assert isinstance(arm.model, Ridge)
    (ready,) = ready_for_folds([arm], executor)  # which centres people, and leaves all other steps
    return IterativeRidge(
        chunks=FeatureChunks.store(ready.rows, arm.workload.n_rows, arm.design.available, executor),
        table=arm.table,
        regression=arm.regression,
        candidates=arm.candidates,
        model=arm.model,
    )
