"""Cross-validates arms as small tasks, each of which leaves its result in the cache."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array, Arrays
from graphfmri.features.features import extract
from graphfmri.models.model import Model
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing
from graphfmri.steps.space import SampleTable
from graphfmri.steps.step import Steps
from graphfmri.validation.arm import Arm
from graphfmri.validation.fold import FoldData, run_fold
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.splits import Fold


@dataclass(frozen=True, eq=False)
class _Piece:
    """One arm in one fold, for one block of target columns."""

    arm: Arm
    fold: Fold
    targets_key: str
    score_inner: bool
    key: str


@dataclass(frozen=True, eq=False)
class _Task:
    rows: StoredRows
    table: SampleTable
    fold: Fold
    targets_key: str
    fits: list[tuple[str, list[Steps], Model, bool]]


def cross_validate(
    arms: Sequence[Arm], executor: Executor, score_inner: bool = False
) -> list[list[FoldOutcome]]:
    """Each arm's outcome in each fold. `score_inner` asks for inner losses even without tuning."""
    blocks = _TargetBlocks()
    pieces = [
        [list(_pieces(arm, fold, blocks, score_inner)) for fold in arm.design.folds] for arm in arms
    ]
    wanted = {piece.key: piece for folds in pieces for parts in folds for piece in parts}
    done = {key: found for key in wanted if (found := executor.cache.load("folds", key))}
    missing = [piece for key, piece in wanted.items() if key not in done]
    if missing:
        for key in {piece.targets_key for piece in missing}:
            executor.cache.save_matrix("targets", key, blocks.by_key[key])
        task_bytes = max(piece.arm.fold_bytes for piece in missing)
        executor.workers_for(task_bytes, "Cross-validation")  # refuse before any feature is made
        for finished in executor.map(_run, _tasks(missing, executor), "Folds", task_bytes):
            done.update(finished)
    return [[_outcome(parts, done) for parts in folds] for folds in pieces]


class _TargetBlocks:
    """Blocks of target columns by content, so that workers get a key and not a copy."""

    def __init__(self) -> None:
        self.by_key: dict[str, Array] = {}
        self._keys: dict[tuple[object, int, int], str] = {}

    def key(self, arm: Arm, start: int, stop: int) -> str:
        if (arm.design, start, stop) not in self._keys:
            block = arm.design.targets[:, start:stop]
            self._keys[arm.design, start, stop] = key = key_of(block)
            self.by_key[key] = block
        return self._keys[arm.design, start, stop]


def _pieces(arm: Arm, fold: Fold, blocks: _TargetBlocks, score_inner: bool) -> Iterator[_Piece]:
    n_columns = 1 if arm.role == "shuffle" else arm.design.n_columns(fold)
    score_inner = arm.is_tuned or (score_inner and arm.role == "variant")
    what = arm.key, score_inner
    where = fold.train, fold.test, fold.inner, fold.seed
    for start in range(0, n_columns, arm.model.columns_at_once):
        targets_key = blocks.key(arm, start, min(start + arm.model.columns_at_once, n_columns))
        yield _Piece(arm, fold, targets_key, score_inner, key_of(what, where, targets_key))


def ready_for_folds(
    arms: Sequence[Arm], executor: Executor
) -> list[tuple[StoredRows, list[Steps]]]:
    """Each arm's stored rows and candidates, once the work that no fold can change is done."""
    ready, computations = [], Computations()
    for arm, rows in zip(arms, extract([arm.features for arm in arms], executor), strict=True):
        candidates, block = arm.candidates, None
        while block is None and len({steps[0].key for steps in candidates}) == 1:
            first = candidates[0][0]
            if (shortcut := first.ahead_of_folds(rows)) is None:
                break
            candidates = [(*shortcut.remainder, *steps[1:]) for steps in candidates]
            if block := shortcut.block:
                identity = key_of(first.key, rows.keys)
                rows = replace(rows, keys=tuple(key_of(identity, key) for key in rows.keys))
                computations |= {key: partial(block, i) for i, key in enumerate(rows.keys)}
        ready.append((rows, candidates))
    store_missing(computations, executor, "Embeddings")
    return ready


def _tasks(pieces: list[_Piece], executor: Executor) -> list[_Task]:
    """Models that share features, a fold and targets go in one task."""
    arms = list(dict.fromkeys(piece.arm for piece in pieces))
    ready = dict(zip(arms, ready_for_folds(arms, executor), strict=True))
    tasks: dict[object, _Task] = {}
    for piece in pieces:
        arm, (rows, candidates) = piece.arm, ready[piece.arm]
        task = _Task(rows, arm.table, piece.fold, piece.targets_key, [])
        task = tasks.setdefault((arm.data_key, piece.fold, piece.targets_key), task)
        model = arm.model.for_problem(arm.model.n_classes, piece.fold.seed)
        task.fits.append((piece.key, candidates, model, piece.score_inner))
    return list(tasks.values())


def _run(task: _Task) -> dict[str, Arrays]:
    data = FoldData(task.rows, task.table, task.fold)
    targets = task.rows.cache.map_matrix("targets", task.targets_key)[task.fold.train]
    finished = {}
    for key, candidates, model, score_inner in task.fits:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            outcome = run_fold(data, candidates, model, targets, score_inner)
        converged = not any(warning.category is ConvergenceWarning for warning in caught)
        del outcome["shift"]
        finished[key] = {**outcome, "converged": np.array([converged])}
        task.rows.cache.save("folds", key, finished[key])
    return finished


def _outcome(parts: list[_Piece], done: dict[str, Arrays]) -> FoldOutcome:
    arm, fold = parts[0].arm, parts[0].fold
    joined = {
        name: np.concatenate([done[part.key][name] for part in parts], axis=-1)
        for name in done[parts[0].key]
    }
    return FoldOutcome(
        split=fold.split,
        repeat=fold.repeat,
        index=fold.index,
        samples=arm.study.positions[fold.test],
        subjects=arm.study.subjects[fold.test],
        units=arm.design.units[fold.test],
        sites=arm.design.sites[fold.test],
        targets=arm.design.targets[fold.test, : len(joined["offset"])],
        decisions=joined["decisions"],
        offsets=joined["offset"],
        spreads=joined["spread"],
        inner_losses=joined["inner_loss"],
        candidate=int(joined["candidate"][0]),
        value=float(joined["value"][0]),
        choice=arm.describe_choice(int(joined["candidate"][0]), float(joined["value"][0])),
        converged=bool(joined["converged"].all()),
        class_scores=joined["class_scores"].swapaxes(1, 2) if "class_scores" in joined else None,
    )
