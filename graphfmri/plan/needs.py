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
from graphfmri.validation.design.cv_methods import CrossValidation, KFold

WHAT_SCALES = (
    "`model: ridge` scales, with covariates but without `pca`, `select` or `harmonize`, on "
    "features such as `direct`, `logarithm`, `multiband` or `regions`."
)
# Rough sizes, which `make scale` sets against real runs.
_BYTES_OF_A_SAMPLE = 16_000  # its record and its row of the table, without its data
_BYTES_OF_A_REPORT = 100_000_000
_SECONDS_OF_A_REPORT = 5
_BYTES_OF_A_DECISION = 48  # one test row for one target, in all the arrays that hold it
_BYTES_OF_A_CLASS_SCORE = 12
_BYTES_TO_SCORE_A_CLASS = 56  # for each decision, while the metrics are computed
_BYTES_TO_SCORE_A_QUANTITY = 128
_BYTES_OF_A_ROW_IN_A_FOLD = 24
_TOO_QUICK_FOR_WORKERS = 0.5  # seconds
_SLOW_TO_READ = 1000  # scans
_SHARE_USED = 0.75  # of the scans, after those that reading them may leave out


@dataclass(frozen=True)
class Needs:
    """What `check` expects a run to take."""

    peak_bytes: int
    """The memory of all processes on this machine together."""
    workers: int
    disk_bytes: int
    """What the cache will grow by, besides the files that were read."""
    seconds: float
    """The time, if the cache has no features or folds yet."""


def worker_memory(executor: Executor) -> int:
    """Return the bytes that a task could have if nothing else ran, by which routes are chosen.

    Free memory would let other programs change the route, and with it the last digits.
    """
    return executor.task_memory() if executor.cluster else total_memory()


def needs_of(arms: Sequence[Arm], executor: Executor, draws: int = 1) -> Needs:
    """Return what it takes to cross-validate these arms, or refuse them if they cannot fit."""
    require_room(arms, executor)
    workers = executor.workers_for(max(arm.fold_bytes for arm in arms), "Cross-validation")
    of_folds = sum(arm.workload.cost.seconds for arm in arms)
    seconds = draws * (_seconds_for_features(arms) + of_folds)
    return Needs(
        peak_bytes=peak_bytes(
            arms,
            executor,
            draws,
            in_command=max(map(bytes_for_maps, arms)),
            starts_workers=seconds > _TOO_QUICK_FOR_WORKERS,
        ),
        workers=workers,
        disk_bytes=_bytes_on_disk(arms),
        seconds=seconds / workers + _SECONDS_OF_A_REPORT,
    )


def peak_bytes(
    arms: Sequence[Arm],
    executor: Executor,
    draws: int,
    *,
    in_command: int,
    starts_workers: bool = True,
) -> int:
    """Return the most memory of all processes together, in a command that cross-validates `arms`.

    `in_command` is what its own process needs for a while before or after that, as for maps.
    """
    costs = [arm.workload.cost for arm in arms]
    fold_bytes = max(cost.task_bytes for cost in costs)
    workers = executor.workers_for(fold_bytes, "Cross-validation")

    # Features come before folds, so only the larger of the two counts. The peak of the folds needs
    # enough large tasks to keep every worker busy with one.
    n_large_tasks = draws * sum(cost.n_tasks for cost in costs if 2 * cost.task_bytes >= fold_bytes)
    in_features = executor.jobs * max(arm.features.task_bytes for arm in arms)
    in_folds = min(workers, n_large_tasks) * fold_bytes
    in_tasks = 0 if executor.cluster else max(in_features, in_folds)

    n_processes = 1
    if executor.jobs > 1 and starts_workers:
        n_processes += executor.jobs
    throughout = n_processes * WORKER_BYTES + _bytes_held_throughout(arms, draws)
    return throughout + max(in_tasks, in_command, _bytes_held_for_a_while(arms))


def require_room(arms: Sequence[Arm], executor: Executor) -> None:
    """Refuse arms whose largest fold, or whose predictions together, would not fit in memory."""
    for arm in arms:
        _require_scalable(arm.workload, arm.name, executor)
    executor.workers_for(max(arm.fold_bytes for arm in arms), "Cross-validation")
    _require_scores_fit(sum(map(_bytes_of_scores, arms)))


def require_room_for_labels(study: Study, permutations: int) -> None:
    """Refuse more permutations than fit in memory, before they are drawn."""
    _require_scores_fit(_BYTES_OF_A_DECISION * len(study.samples) * permutations)


def require_room_before_reading(variant: Variant, selection: Selection, inputs: Inputs) -> None:
    """Refuse a large study that cannot fit, before hours are spent on reading its files.

    Every size is guessed on the low side, so that no study is refused which would have run.
    """
    dataset = selection.dataset
    n_scans = len(selection.scans)
    if n_scans < _SLOW_TO_READ or dataset.combine:
        return
    atlas = inputs.atlas(variant.parcellation)
    n_regions = expected_regions(dataset, atlas) or _fewest_regions(selection, inputs.executor)
    builder = GraphBuilder(max(n_regions - len(dataset.drop_regions), 2), tr=1)
    # Methods on a group graph have at least a feature for each region.
    method = variant.features if variant.features.graph_use == "own" else Regions()
    model = variant.model
    corrections = (Combat(()),) if model.harmonize else ()
    candidates = [
        (*steps, *model.reductions()) for steps in method.steps(builder, corrections, scale=False)
    ]
    n_rows = int(_SHARE_USED * n_scans)
    least = Workload(
        candidates=candidates,
        model=model,
        n_rows=n_rows,
        row_size=method.row_size(builder),
        n_regressors=0,
        n_inner=5,
        n_targets=[1],
        n_train=_fewest_training_rows(variant.cv, n_rows),
    )
    _require_scalable(least, variant.name, inputs.executor, about="over")


def _fewest_training_rows(cv: CrossValidation, n_rows: int) -> int:
    """Return a low guess at the size of a training set, before the folds are known."""
    if cv.training_size:
        return cv.training_size
    if cv.holdout:
        return n_rows // 4
    if isinstance(cv, KFold):
        return n_rows - n_rows // cv.folds
    return n_rows // 2


def _fewest_regions(selection: Selection, executor: Executor) -> int:
    """Return a lower bound on the number of regions: the first file's shorter axis, or else 1."""
    first_scan = next(iter(selection.scans.values()))
    reader = Reader(first_scan, executor.cache, selection.dataset.variable)
    with suppress(InputError):  # it is reported with those of the other files
        return 1 if reader.is_image else min(reader.header().shape)
    return 1


def _require_scalable(work: Workload, name: str, executor: Executor, about: str = "about") -> None:
    """Refuse a fold that is too large for a worker, unless the iterative route can take it."""
    needed = work.cost.task_bytes
    memory = executor.task_memory()
    if needed > memory and not work.can_iterate:
        raise InputError(
            f"'{name}' does not scale to this study: one fold needs {about} "
            f"{format_bytes(needed)} of memory, and there is room for {format_bytes(memory)}. "
            f"{WHAT_SCALES}"
        )


def _require_scores_fit(needed: int) -> None:
    memory = available_memory()
    if needed > memory:
        raise InputError(
            f"The predictions of all variants and permutations need about {format_bytes(needed)} "
            f"of memory, but this machine has {format_bytes(memory)}. Use fewer `permutations`."
        )


def _n_decisions(arm: Arm) -> int:
    """Return the number of test rows times targets, over all folds."""
    return sum(len(fold.test) * arm.n_targets(fold) for fold in arm.design.folds)


def _n_class_scores(arm: Arm) -> int:
    """Return how many scores of single classes are kept. With two, the decision is the score."""
    n_classes = arm.model.n_classes
    return _n_decisions(arm) * n_classes if n_classes > 2 else 0


def _bytes_of_scores(arm: Arm) -> int:
    return _BYTES_OF_A_DECISION * _n_decisions(arm) + _BYTES_OF_A_CLASS_SCORE * _n_class_scores(arm)


def _bytes_of_input_maps(arms: Sequence[Arm]) -> int:
    """Return the size of the matrices of maps that stay in the command's own process."""
    studies = {arm.study for arm in arms if arm.study.holds_its_maps}
    return sum(8 * len(study.samples) * len(study.domain) for study in studies)


def _bytes_held_throughout(arms: Sequence[Arm], draws: int) -> int:
    """Return the memory that the command's own process keeps until it ends."""
    n_samples = sum(len(study.samples) for study in {arm.study for arm in arms})
    designs = {arm.design for arm in arms}
    n_rows_in_folds = sum(len(design.folds) * len(design.targets) for design in designs)
    return (
        2 * _bytes_of_input_maps(arms)
        + _BYTES_OF_A_SAMPLE * n_samples
        + _BYTES_OF_A_ROW_IN_A_FOLD * n_rows_in_folds
        + draws * sum(map(_bytes_of_scores, arms))
        + _BYTES_OF_A_REPORT
    )


def _bytes_held_for_a_while(arms: Sequence[Arm]) -> int:
    """Return the most that reading or scoring adds to that."""
    for_each = _BYTES_TO_SCORE_A_CLASS if arms[0].model.n_classes else _BYTES_TO_SCORE_A_QUANTITY
    while_scoring = for_each * max(map(_n_decisions, arms))
    return max(_bytes_of_input_maps(arms), while_scoring)


def _bytes_on_disk(arms: Sequence[Arm]) -> int:
    """Return the size of the new cache entries. Arms on the same features share theirs."""
    of_features = {}
    of_routes = {}
    for arm in arms:
        workload = arm.workload
        of_features[arm.features.keys] = 8 * workload.n_rows * workload.row_size
        of_routes[arm.features.keys, workload.cost.route] = workload.cost.disk_bytes
    of_targets = sum(design.targets.nbytes for design in {arm.design for arm in arms})
    # Decisions are doubles, and class scores singles.
    of_folds = sum(8 * _n_decisions(arm) + 4 * _n_class_scores(arm) for arm in arms)
    of_maps = 4 * 8 * max(map(values_in_a_map, arms))
    return sum(of_features.values()) + sum(of_routes.values()) + of_targets + of_folds + of_maps


def _seconds_for_features(arms: Sequence[Arm]) -> float:
    """Return the time to compute each different set of rows once."""
    by_name = {arm.name: _seconds_for_rows(arm.features) for arm in arms if arm.role == "variant"}
    # A shuffled graph has its variant's name, and takes as long. Other controls take no time.
    by_rows = {arm.features.keys: by_name.get(arm.name, 0) for arm in arms}
    return sum(by_rows.values())


def _seconds_for_rows(features: Features) -> float:
    """Return the time for all rows, from the quicker of two, since the first may fill a cache."""
    times = []
    for sample in features.samples[:2]:
        started = time.perf_counter()
        features.method.row(sample.load(), features.builder)
        times.append(time.perf_counter() - started)
    return min(times) * len(features.samples)
