"""The memory, disk and time that a run will take, and the refusal of one that cannot fit."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from graphfmri.config.variants import Variant
from graphfmri.connectivity.graphs import Graphs
from graphfmri.errors import InputError
from graphfmri.features.activity import Regions
from graphfmri.features.features import Features
from graphfmri.planning.inputs import Inputs
from graphfmri.runtime.executor import WORKER_BYTES, Executor
from graphfmri.runtime.resources import available_memory, format_bytes
from graphfmri.study.files import Reader
from graphfmri.study.layout import expected_regions
from graphfmri.study.stage1_select import Selection
from graphfmri.study.study import Study
from graphfmri.validation.arm import Arm
from graphfmri.validation.cost import Workload

WHAT_SCALES = (
    "`model: ridge` scales, with covariates but without `pca`, `select` or `harmonize`, on "
    "features such as `direct`, `logarithm`, `multiband` or `regions`."
)
_BYTES_OF_A_SAMPLE, _BYTES_OF_A_REPORT, _SECONDS_OF_A_REPORT = 16_000, 150_000_000, 5
_BYTES_OF_A_DECISION, _BYTES_WHILE_SCORING = 48, 64
_SLOW_TO_READ = 1000  # scans
_SHARE_USED, _SHARE_TRAINING = 0.75, 0.4  # at least, after exclusions and hold-outs


@dataclass(frozen=True)
class Needs:
    peak_bytes: int
    """Of all processes on this machine together."""
    workers: int
    disk_bytes: int
    """Besides the files that were read."""
    seconds: float
    """If the cache has no features or folds yet."""


def needs_of(arms: Sequence[Arm], executor: Executor, draws: int = 1) -> Needs:
    require_room(arms, executor)
    costs, own = [arm.workload.cost for arm in arms], _bytes_in_the_command(arms) * draws
    largest = max(costs, key=lambda cost: cost.task_bytes)
    workers = executor.workers_for(largest.task_bytes, "Cross-validation")
    busy = min(workers, largest.n_tasks * draws)
    tasks = busy * largest.task_bytes + (executor.jobs > 1) * workers * WORKER_BYTES
    features = {arm.features.keys: arm.features for arm in arms}.values()
    disk = sum(8 * len(own.samples) * own.row_size for own in features)
    disk += sum({arm.features.keys: arm.workload.cost.disk_bytes for arm in arms}.values())
    disk += sum(8 * _n_decisions(arm) * (1 + arm.model.n_outputs) for arm in arms)
    variants = {arm.name: _seconds_for_rows(arm.features) for arm in arms if arm.role == "variant"}
    of_rows = {arm.features.keys: variants.get(arm.name, 0) for arm in arms}
    seconds = draws * (sum(of_rows.values()) + sum(cost.seconds for cost in costs)) / workers
    return Needs(WORKER_BYTES + own + tasks, workers, disk, seconds + _SECONDS_OF_A_REPORT)


def require_room(arms: Sequence[Arm], executor: Executor) -> None:
    for arm in arms:
        _require_scalable(arm.workload, arm.name, executor)
    executor.workers_for(max(arm.fold_bytes for arm in arms), "Cross-validation")
    _require_scores_fit(sum(map(_bytes_of_scores, arms)))


def require_room_for_labels(study: Study, permutations: int) -> None:
    """Before they are drawn."""
    _require_scores_fit(_BYTES_OF_A_DECISION * len(study.samples) * permutations)


def require_room_before_reading(variant: Variant, selection: Selection, inputs: Inputs) -> None:
    """From a lower bound on the study's size, since reading its files can take hours."""
    n_scans, dataset = len(selection.scans), selection.dataset
    if n_scans < _SLOW_TO_READ or dataset.combine:
        return
    atlas, executor = inputs.atlas(variant.parcellation), inputs.executor
    n_regions = expected_regions(dataset, atlas) or _fewest_regions(selection, executor)
    graphs = Graphs(max(n_regions - len(dataset.drop_regions), 2), tr=1)
    method = variant.features if variant.features.graph_use == "own" else Regions()
    steps = [(*own, *variant.model.reductions()) for own in method.steps(graphs, (), False)]
    n_rows, n_train = int(_SHARE_USED * n_scans), int(_SHARE_TRAINING * n_scans)
    least = Workload(steps, variant.model, n_rows, method.row_size(graphs), 0, 5, [1], n_train)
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
    return sum(len(fold.test) * arm.n_columns(fold) for fold in arm.design.folds)


def _bytes_of_scores(arm: Arm) -> int:
    classes = arm.model.n_classes * (arm.model.n_classes > 2)
    return _n_decisions(arm) * (_BYTES_OF_A_DECISION + 12 * classes)


def _bytes_in_the_command(arms: Sequence[Arm]) -> int:
    """The studies, every arm's predictions, and the scoring of one."""
    studies = {arm.study for arm in arms}
    of_samples = sum(
        len(study.samples) * (_BYTES_OF_A_SAMPLE + 24 * len(study.domain) * study.holds_its_maps)
        for study in studies
    )
    scoring = _BYTES_WHILE_SCORING * max(map(_n_decisions, arms))
    return of_samples + sum(map(_bytes_of_scores, arms)) + scoring + _BYTES_OF_A_REPORT


def _seconds_for_rows(features: Features) -> float:
    """From the quicker of two samples, since the first may fill a cache."""
    times = []
    for sample in features.samples[:2]:
        started = time.perf_counter()
        features.method.row(sample.load(), features.graphs)
        times.append(time.perf_counter() - started)
    return min(times) * len(features.samples)
