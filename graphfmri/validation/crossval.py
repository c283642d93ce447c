"""Cross-validates arms as small tasks, each of which leaves its result in the cache."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.exact_route import ExactRoute
from graphfmri.validation.iterative.iterative_route import IterativeRoute
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.route import Piece, Route

_ROUTES: dict[str, Route] = {"exact": ExactRoute(), "iterative": IterativeRoute()}


def route_of(arm: Arm) -> Route:
    """The route that the arm's workload chose, for its folds, its maps and its saved model."""
    return _ROUTES[arm.workload.cost.route]


def cross_validate(
    arms: Sequence[Arm], executor: Executor, score_inner: bool = False
) -> list[list[FoldOutcome]]:
    """Each arm's outcome in each fold. `score_inner` asks for inner losses even without tuning."""
    chunks = _TargetChunks()
    pieces = [
        [list(_pieces(arm, fold, chunks, score_inner)) for fold in arm.design.folds] for arm in arms
    ]
    wanted = {piece.key: piece for folds in pieces for parts in folds for piece in parts}
    done = {key: found for key in wanted if (found := executor.cache.load("folds", key))}
    missing = [piece for key, piece in wanted.items() if key not in done]
    if missing:
        for key in {piece.targets_key for piece in missing}:
            executor.cache.save_matrix("targets", key, chunks.by_key[key])
        for route in _ROUTES.values():
            on_route = [piece for piece in wanted.values() if route_of(piece.arm) is route]
            done |= route.run_folds(on_route, done, executor)
    return [[_outcome(parts, done) for parts in folds] for folds in pieces]


class _TargetChunks:
    """Chunks of targets by content, so that workers get a key and not a copy."""

    def __init__(self) -> None:
        self.by_key: dict[str, Array] = {}
        self._keys: dict[tuple[object, int, int], str] = {}

    def key(self, arm: Arm, start: int, stop: int) -> str:
        if (arm.design, start, stop) not in self._keys:
            chunk = arm.design.targets[:, start:stop]
            self._keys[arm.design, start, stop] = key = key_of(chunk)
            self.by_key[key] = chunk
        return self._keys[arm.design, start, stop]


def _pieces(arm: Arm, fold: Fold, chunks: _TargetChunks, score_inner: bool) -> Iterator[Piece]:
    n_targets, at_once = arm.n_targets(fold), arm.workload.cost.targets_at_once
    score_inner = arm.is_tuned or (score_inner and arm.role == "variant")
    what = arm.key, score_inner
    where = fold.train, fold.test, fold.inner, fold.seed
    for start in range(0, n_targets, at_once):
        targets_key = chunks.key(arm, start, min(start + at_once, n_targets))
        yield Piece(arm, fold, targets_key, score_inner, key_of(what, where, targets_key))


def _outcome(parts: list[Piece], done: dict[str, Arrays]) -> FoldOutcome:
    arm, fold = parts[0].arm, parts[0].fold
    joined = {
        name: np.concatenate([done[part.key][name] for part in parts], axis=-1)
        for name in done[parts[0].key]
    }
    return FoldOutcome.of(
        joined,
        split=fold.split,
        repeat=fold.repeat,
        index=fold.index,
        samples=arm.study.positions[fold.test],
        subjects=arm.study.subjects[fold.test],
        units=arm.design.units[fold.test],
        sites=arm.design.sites[fold.test],
        targets=arm.design.targets[fold.test, : len(joined["offset"])],
        choice=arm.describe_choice(int(joined["candidate"][0]), float(joined["value"][0])),
        is_tuned=arm.is_tuned,
        converged=bool(joined["converged"].all()),
    )
