"""Cross-validates arms as small tasks, each of which leaves its result in the cache.

The work is cut into `Piece`s: one arm in one fold, for one chunk of the targets. A piece is known
by its content, so one that two arms share is fitted once, and a run that was stopped resumes.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.deciding import join_targets
from graphfmri.validation.design.design import Design
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.exact_route import ExactRoute
from graphfmri.validation.iterative.iterative_route import IterativeRoute
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.route import Piece, Route
from graphfmri.validation.stacking import Stack

_ROUTES: dict[str, Route] = {"exact": ExactRoute(), "iterative": IterativeRoute()}


def route_of(arm: Arm) -> Route:
    """Return the route that the arm's workload chose, for its folds, maps and saved model."""
    return _ROUTES[arm.workload.cost.route]


def cross_validate(
    arms: Sequence[Arm], executor: Executor, score_inner: bool = False
) -> list[list[FoldOutcome]]:
    """Return each arm's outcome in each of its folds.

    `score_inner` asks for the inner folds' losses even of variants that are not tuned, so that
    `selected_outcomes` can choose among them.
    """
    chunks = _TargetChunks()
    pieces_by_arm = [
        [_pieces_of_fold(arm, fold, chunks, score_inner) for fold in arm.design.folds]
        for arm in arms
    ]
    distinct = {
        piece.key: piece for of_arm in pieces_by_arm for of_fold in of_arm for piece in of_fold
    }
    outcomes = _load_or_run(list(distinct.values()), chunks, executor)
    by_arm = [[_fold_outcome(of_fold, outcomes) for of_fold in of_arm] for of_arm in pieces_by_arm]

    for positions in _sharing_covariates(arms):
        first = arms[positions[0]]
        for index, fold in enumerate(first.design.folds):
            stack = _stack_of(first, fold)
            for position in positions:
                with_true_target = outcomes[pieces_by_arm[position][index][0].key]
                by_arm[position][index] = stack.added_to(
                    by_arm[position][index], with_true_target, arms[position].model
                )
    return by_arm


def _tests_added_value(arm: Arm) -> bool:
    """Return whether its features are set against the covariates alone. A lesion's are not."""
    return arm.role == "variant" and bool(arm.coding) and arm.only_features is None


def _sharing_covariates(arms: Sequence[Arm]) -> list[list[int]]:
    """Return the positions of the arms that test their added value, grouped by their `Stack`s."""
    groups = defaultdict(list)
    for position, arm in enumerate(arms):
        if _tests_added_value(arm):
            groups[arm.design, key_of(arm.table), tuple(arm.coding)].append(position)
    return list(groups.values())


def _stack_of(arm: Arm, fold: Fold) -> Stack:
    assert arm.regression is not None
    design = arm.design
    return Stack.fit(
        arm.regression,
        arm.table,
        fold,
        y=design.targets[fold.train, 0],
        n_classes=arm.model.n_classes,
        n_units=len(np.unique(design.units[fold.train])),
    )


class _TargetChunks:
    """Chunks of targets by content, so that workers get a key and not a copy."""

    def __init__(self) -> None:
        self.by_key: dict[str, Array] = {}
        self._keys: dict[tuple[Design, int, int], str] = {}

    def key(self, design: Design, start: int, stop: int) -> str:
        """Return the key of the targets from `start` to `stop`, which are hashed only once."""
        place = (design, start, stop)
        if place not in self._keys:
            chunk = design.targets[:, start:stop]
            key = key_of(chunk)
            self._keys[place] = key
            self.by_key[key] = chunk
        return self._keys[place]


def _pieces_of_fold(arm: Arm, fold: Fold, chunks: _TargetChunks, score_inner: bool) -> list[Piece]:
    """Return one piece for each chunk of the fold's targets."""
    n_targets = arm.n_targets(fold)
    chunk_size = arm.workload.cost.targets_at_once
    # A tuned arm scores its inner folds anyway, so its key does not depend on being asked to.
    score_inner = arm.is_tuned or (score_inner and arm.role == "variant")
    fold_identity = (fold.train, fold.test, fold.inner, fold.seed)

    pieces = []
    for start in range(0, n_targets, chunk_size):
        targets_key = chunks.key(arm.design, start, min(start + chunk_size, n_targets))
        # The added value needs inner folds too, but only those of the true target.
        needs_inner = score_inner or (_tests_added_value(arm) and start == 0)
        key = key_of((arm.key, needs_inner), fold_identity, targets_key)
        pieces.append(Piece(arm, fold, targets_key=targets_key, score_inner=needs_inner, key=key))
    return pieces


def _load_or_run(
    pieces: list[Piece], chunks: _TargetChunks, executor: Executor
) -> dict[str, Arrays]:
    """Return each piece's outcome by its key: from the cache, or else from its arm's route."""
    outcomes = {}
    missing = []
    for piece in pieces:
        cached = executor.cache.load("folds", piece.key)
        if cached:
            outcomes[piece.key] = cached
        else:
            missing.append(piece)
    if not missing:
        return outcomes

    for key in {piece.targets_key for piece in missing}:
        executor.cache.save_matrix("targets", key, chunks.by_key[key])
    for route in _ROUTES.values():
        on_route = [piece for piece in pieces if route_of(piece.arm) is route]
        outcomes |= route.run_folds(on_route, finished=outcomes, executor=executor)
    return outcomes


def _fold_outcome(pieces: list[Piece], outcomes: dict[str, Arrays]) -> FoldOutcome:
    """Return the outcome of one fold's pieces. Only here does it meet the test rows' targets."""
    arm = pieces[0].arm
    fold = pieces[0].fold
    decided = join_targets([outcomes[piece.key] for piece in pieces])
    return FoldOutcome.of(
        decided,
        split=fold.split,
        repeat=fold.repeat,
        index=fold.index,
        samples=arm.study.positions[fold.test],
        subjects=arm.study.subjects[fold.test],
        units=arm.design.units[fold.test],
        sites=arm.design.sites[fold.test],
        targets=arm.design.targets[fold.test, : arm.n_targets(fold)],
        choice=arm.describe_choice(int(decided["candidate"][0]), float(decided["value"][0])),
        is_tuned=arm.is_tuned,
        converged=bool(decided["converged"].all()),
    )
