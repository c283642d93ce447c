"""Cross-validates arms as small tasks, each of which leaves its result in the cache."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from graphfmri.arrays import Array, Arrays
from graphfmri.features.features import extract
from graphfmri.models.model import Model
from graphfmri.models.ridge import Ridge
from graphfmri.runtime.cache import Cache, key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing
from graphfmri.steps.space import SampleTable, features_in_a_chunk
from graphfmri.steps.step import Steps
from graphfmri.validation.arm import Arm
from graphfmri.validation.feature_chunks import FeatureChunks
from graphfmri.validation.fold import FoldData, run_fold
from graphfmri.validation.grams import planned_grams
from graphfmri.validation.iterative import Iterative
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.splits import Fold


@dataclass(frozen=True, eq=False)
class _Piece:
    """One arm in one fold, for one chunk of targets."""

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
    grams: StoredRows | None = None

    def __call__(self) -> dict[str, Arrays]:
        data, finished = FoldData(self.rows, self.table, self.fold, self.grams), {}
        targets = self.rows.cache.map_matrix("targets", self.targets_key)[self.fold.train]
        for key, candidates, model, score_inner in self.fits:
            with convergence() as converged:
                outcome = run_fold(data, candidates, model, targets, score_inner)
            finished[key] = _saved(self.rows.cache, key, outcome, converged())
        return finished


@dataclass(frozen=True, eq=False)
class _IterativeTask:
    """Several folds of one arm, which share each pass over its features."""

    solver: Iterative
    candidates: list[Steps]
    folds: dict[str, Fold]
    targets_key: str
    score_inner: bool

    def __call__(self) -> dict[str, Arrays]:
        cache, folds = self.solver.chunks.stored.cache, list(self.folds.values())
        targets = cache.map_matrix("targets", self.targets_key)
        with convergence() as converged:
            outcomes = self.solver.run_folds(folds, targets, self.candidates, self.score_inner)
        pairs = zip(self.folds, outcomes, strict=True)
        return {key: _saved(cache, key, outcome, converged()) for key, outcome in pairs}


def _run(task: Callable[[], dict[str, Arrays]]) -> dict[str, Arrays]:
    return task()


@contextmanager
def convergence() -> Iterator[Callable[[], bool]]:
    """Gives a way to ask whether every fit inside it converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield lambda: not any(warning.category is ConvergenceWarning for warning in caught)


def _saved(cache: Cache, key: str, outcome: Arrays, converged: bool) -> Arrays:
    del outcome["shift"], outcome["baseline_weights"]  # only a saved model needs them
    cache.save("folds", key, outcome := outcome | {"converged": np.array([converged])})
    return outcome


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
        exact = [piece for piece in missing if not piece.arm.workload.is_iterative]
        task_bytes = max((piece.arm.fold_bytes for piece in exact), default=0)
        finished = executor.map(_run, _tasks(exact, executor), "Folds", task_bytes)
        groups = _grouped([p for p in wanted.values() if p.arm.workload.is_iterative])
        groups = [own for own in groups if any(piece.key not in done for piece in own)]
        task_bytes = max((own[0].arm.fold_bytes for own in groups), default=0)
        finished += executor.map(_run, _iterative_tasks(groups, executor), "Folds", task_bytes)
        done |= {key: outcome for own in finished for key, outcome in own.items()}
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


def _pieces(arm: Arm, fold: Fold, chunks: _TargetChunks, score_inner: bool) -> Iterator[_Piece]:
    n_targets, at_once = arm.n_targets(fold), arm.workload.targets_at_once
    score_inner = arm.is_tuned or (score_inner and arm.role == "variant")
    what = arm.key, score_inner
    where = fold.train, fold.test, fold.inner, fold.seed
    for start in range(0, n_targets, at_once):
        targets_key = chunks.key(arm, start, min(start + at_once, n_targets))
        yield _Piece(arm, fold, targets_key, score_inner, key_of(what, where, targets_key))


def ready_for_folds(
    arms: Sequence[Arm], executor: Executor
) -> list[tuple[StoredRows, list[Steps]]]:
    """Each arm's stored rows and candidates, once the work that no fold can change is done."""
    ready, computations = [], Computations()
    for arm, rows in zip(arms, extract([arm.features for arm in arms], executor), strict=True):
        candidates, chunk = arm.candidates, None
        while chunk is None and len({steps[0].key for steps in candidates}) == 1:
            first = candidates[0][0]
            if (shortcut := first.ahead_of_folds(rows)) is None:
                break
            candidates = [(*shortcut.remainder, *steps[1:]) for steps in candidates]
            if chunk := shortcut.chunk:
                identity = key_of(first.key, rows.keys)
                rows = replace(rows, keys=tuple(key_of(identity, key) for key in rows.keys))
                computations |= {key: partial(chunk, i) for i, key in enumerate(rows.keys)}
        ready.append((rows, candidates))
    store_missing(computations, executor, "Embeddings")
    return ready


def _tasks(pieces: list[_Piece], executor: Executor) -> list[_Task]:
    """Models that share features, a fold and targets go in one task."""
    arms = list(dict.fromkeys(piece.arm for piece in pieces))
    ready = dict(zip(arms, ready_for_folds(arms, executor), strict=True))
    grams = _shared_grams({arm: rows for arm, (rows, _) in ready.items()}, executor)
    tasks: dict[object, _Task] = {}
    for piece in pieces:
        arm, (rows, candidates) = piece.arm, ready[piece.arm]
        task = _Task(rows, arm.table, piece.fold, piece.targets_key, [], grams.get(arm.data_key))
        task = tasks.setdefault((arm.data_key, piece.fold, piece.targets_key), task)
        model = arm.model.for_problem(arm.model.n_classes, piece.fold.seed)
        task.fits.append((piece.key, candidates, model, piece.score_inner))
    return list(tasks.values())


def _shared_grams(stored: dict[Arm, StoredRows], executor: Executor) -> dict[str, StoredRows]:
    """By `data_key`."""
    grams, computations, task_bytes = {}, Computations(), 0
    for arm, rows in stored.items():
        if n_bands := arm.workload.shared_grams:
            n_rows = arm.workload.n_rows
            grams[arm.data_key], own = planned_grams(rows, n_rows, arm.design.available, n_bands)
            computations |= own
            task_bytes = max(task_bytes, 8 * n_rows * 3 * (n_rows + features_in_a_chunk(n_rows)))
    store_missing(computations, executor, "Gram matrices", task_bytes)
    return grams


def _grouped(pieces: list[_Piece]) -> list[list[_Piece]]:
    """Always alike, whichever are in the cache, so that a run that resumes has the same digits."""
    groups = defaultdict(list)
    for piece in pieces:
        position = piece.arm.design.folds.index(piece.fold) // piece.arm.workload.folds_at_once
        groups[piece.arm, piece.targets_key, position].append(piece)
    return list(groups.values())


def _iterative_tasks(groups: list[list[_Piece]], executor: Executor) -> list[_IterativeTask]:
    solvers = {
        arm: iterative_solver(arm, executor) for arm in dict.fromkeys(g[0].arm for g in groups)
    }
    return [
        _IterativeTask(
            solvers[first.arm],
            first.arm.candidates,
            {piece.key: piece.fold for piece in (first, *others)},
            first.targets_key,
            first.score_inner,
        )
        for first, *others in groups
    ]


def iterative_solver(arm: Arm, executor: Executor) -> Iterative:
    assert isinstance(arm.model, Ridge)
    (rows,) = extract([arm.features], executor)
    chunks = FeatureChunks.of(rows, arm.workload.n_rows, arm.design.available, executor)
    return Iterative(chunks, arm.table, arm.regression, arm.model)


def _outcome(parts: list[_Piece], done: dict[str, Arrays]) -> FoldOutcome:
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
