"""The memory, disk and time that a run will take, and the refusal of one that cannot fit."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from graphfmri.config.variants import Variant
from graphfmri.data.study.scans.layout import expected_regions
from graphfmri.data.study.scans.scan_reader import Reader
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.inference.relevance import bytes_for_maps, values_in_a_map
from graphfmri.methods.features.activity import Regions
from graphfmri.methods.features.features import Features
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.combat import Combat
from graphfmri.plan.inputs import Inputs
from graphfmri.runtime.executor import WORKER_BYTES, Executor
from graphfmri.runtime.resources import available_memory, format_bytes, total_memory
from graphfmri.validation.arm import Arm
from graphfmri.validation.cost import Workload
from graphfmri.validation.design.cv_methods import KFold

WHAT_SCALES = (
    "`model: ridge` scales, with covariates but without `pca`, `select` or `harmonize`, on "
    "features such as `direct`, `logarithm`, `multiband` or `regions`."
)
_BYTES_OF_A_SAMPLE, _BYTES_OF_A_REPORT, _SECONDS_OF_A_REPORT = 16_000, 100_000_000, 5
_BYTES_OF_A_DECISION = 48
_TOO_QUICK_FOR_WORKERS = 0.5  # seconds
_SLOW_TO_READ = 1000  # scans
_SHARE_USED = 0.75  # of the scans, after those that reading them may leave out


@dataclass(frozen=True)
class Needs:
    peak_bytes: int
    """Of all processes on this machine together."""
    workers: int
    disk_bytes: int
    """Besides the files that were read."""
    seconds: float
    """If the cache has no features or folds yet."""


def worker_memory(executor: Executor) -> int:
    """The bytes that a task could have if nothing else ran, by which routes are chosen.

    Free memory would let other programs change the route, and with it the last digits.
    """
    return executor.task_memory() if executor.cluster else total_memory()


def needs_of(arms: Sequence[Arm], executor: Executor, draws: int = 1) -> Needs:
    require_room(arms, executor)
    costs = [arm.workload.cost for arm in arms]
    largest = max(costs, key=lambda cost: cost.task_bytes)
    workers = executor.workers_for(largest.task_bytes, "Cross-validation")
    alike = sum(cost.n_tasks for cost in costs if 2 * cost.task_bytes >= largest.task_bytes)
    in_features = executor.jobs * max(arm.features.task_bytes for arm in arms)
    in_folds = min(workers, alike * draws) * largest.task_bytes
    in_tasks = 0 if executor.cluster else max(in_features, in_folds)
    held, passing = _bytes_in_the_command(arms, draws)
    seconds = draws * (_seconds_for_features(arms) + sum(cost.seconds for cost in costs))
    processes = 1 + executor.jobs * (executor.jobs > 1 and seconds > _TOO_QUICK_FOR_WORKERS)
    peak = processes * WORKER_BYTES + held + max(in_tasks, passing)
    return Needs(peak, workers, _bytes_on_disk(arms), seconds / workers + _SECONDS_OF_A_REPORT)


def require_room(arms: Sequence[Arm], executor: Executor) -> None:
    for arm in arms:
        _require_scalable(arm.workload, arm.name, executor)
    executor.workers_for(max(arm.fold_bytes for arm in arms), "Cross-validation")
    _require_scores_fit(sum(map(_bytes_of_scores, arms)))


def require_room_for_labels(study: Study, permutations: int) -> None:
    """Before they are drawn."""
    _require_scores_fit(_BYTES_OF_A_DECISION * len(study.samples) * permutations)


def require_room_before_reading(variant: Variant, selection: Selection, inputs: Inputs) -> None:
    """From a low guess at the study's size, since reading its files can take hours."""
    n_scans, dataset = len(selection.scans), selection.dataset
    if n_scans < _SLOW_TO_READ or dataset.combine:
        return
    atlas, executor = inputs.atlas(variant.parcellation), inputs.executor
    n_regions = expected_regions(dataset, atlas) or _fewest_regions(selection, executor)
    builder = GraphBuilder(max(n_regions - len(dataset.drop_regions), 2), tr=1)
    method = variant.features if variant.features.graph_use == "own" else Regions()
    model, cv = variant.model, variant.cv
    corrections = (Combat(()),) if model.harmonize else ()
    steps = [(*own, *model.reductions()) for own in method.steps(builder, corrections, False)]
    n_rows = int(_SHARE_USED * n_scans)
    n_train = cv.training_size or n_rows // (4 if cv.holdout else 2)
    if isinstance(cv, KFold) and not (cv.holdout or cv.training_size):
        n_train = n_rows - n_rows // cv.folds
    least = Workload(
        candidates=steps,
        model=model,
        n_rows=n_rows,
        row_size=method.row_size(builder),
        n_regressors=0,
        n_inner=5,
        n_targets=[1],
        n_train=n_train,
    )
    _require_scalable(least, variant.name, executor, "over")


def _fewest_regions(selection: Selection, executor: Executor) -> int:
    reader = Reader(
        next(iter(selection.scans.values())), executor.cache, selection.dataset.variable
    )
    with suppress(InputError):  # it is reported with those of the other files
        return 1 if reader.is_image else min(reader.header().shape)
    return 1


def _require_scalable(work: Workload, name: str, executor: Executor, about: str = "about") -> None:
    needed, memory = work.cost.task_bytes, executor.task_memory()
    if needed > memory and not work.can_iterate:
        raise InputError(
            f"'{name}' does not scale to this study: one fold needs {about} "
            f"{format_bytes(needed)} of memory, and there is room for {format_bytes(memory)}. "
            f"{WHAT_SCALES}"
        )


def _require_scores_fit(needed: int) -> None:
    if needed > (memory := available_memory()):
        raise InputError(
            f"The predictions of all variants and permutations need about {format_bytes(needed)} "
            f"of memory, but this machine has {format_bytes(memory)}. Use fewer `permutations`."
        )


def _n_decisions(arm: Arm) -> int:
    return sum(len(fold.test) * arm.n_targets(fold) for fold in arm.design.folds)


def _n_class_scores(arm: Arm) -> int:
    return _n_decisions(arm) * arm.model.n_classes * (arm.model.n_classes > 2)


def _bytes_of_scores(arm: Arm) -> int:
    return _BYTES_OF_A_DECISION * _n_decisions(arm) + 12 * _n_class_scores(arm)


def _bytes_in_the_command(arms: Sequence[Arm], draws: int) -> tuple[int, int]:
    """What it holds throughout; and the most that reading, scoring or the maps add to that."""
    studies = {arm.study for arm in arms}
    maps = sum(8 * len(own.samples) * len(own.domain) for own in studies if own.holds_its_maps)
    samples = _BYTES_OF_A_SAMPLE * sum(len(study.samples) for study in studies)
    scoring = (56 if arms[0].model.n_classes else 128) * max(map(_n_decisions, arms))
    folds = sum(24 * len(own.folds) * len(own.targets) for own in {arm.design for arm in arms})
    held = 2 * maps + samples + folds + draws * sum(map(_bytes_of_scores, arms))
    return held + _BYTES_OF_A_REPORT, max(maps, scoring, *map(bytes_for_maps, arms))


def _bytes_on_disk(arms: Sequence[Arm]) -> int:
    of_rows, of_routes = {}, {}
    for arm in arms:
        work, keys = arm.workload, arm.features.keys
        of_rows[keys] = 8 * work.n_rows * work.row_size
        of_routes[keys, work.cost.route] = work.cost.disk_bytes
    labels = sum(design.targets.nbytes for design in {arm.design for arm in arms})
    of_folds = sum(8 * _n_decisions(arm) + 4 * _n_class_scores(arm) for arm in arms)
    of_maps = 4 * 8 * max(map(values_in_a_map, arms))
    return sum(of_rows.values()) + sum(of_routes.values()) + labels + of_folds + of_maps


def _seconds_for_features(arms: Sequence[Arm]) -> float:
    """A shuffled graph takes as long as its variant."""
    variants = {arm.name: _seconds_for_rows(arm.features) for arm in arms if arm.role == "variant"}
    return sum({arm.features.keys: variants.get(arm.name, 0) for arm in arms}.values())


def _seconds_for_rows(features: Features) -> float:
    """From the quicker of two samples, since the first may fill a cache."""
    times = []
    for sample in features.samples[:2]:
        started = time.perf_counter()
        features.method.row(sample.load(), features.builder)
        times.append(time.perf_counter() - started)
    return min(times) * len(features.samples)
