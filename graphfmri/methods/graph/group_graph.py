"""Fitting the `graph` options to a study, and averaging a group graph over other scans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.study.scans.lengths import require_known_times
from graphfmri.data.study.stored import StoredSample
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import id_key
from graphfmri.errors import InputError, counted
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor

_SCANS_PER_TASK = 16
_FINISHING = {"negative", "semi_local", "threshold", "density", "knn", "binary"}


def mean_matrix(builder: GraphBuilder, scans: Sequence[StoredSample], executor: Executor) -> Array:
    """The scans' mean connectivity. A region counts only in the scans where it is not flat."""
    measured = builder.options.model_dump(exclude={"data", "shuffles", *_FINISHING})

    def compute() -> dict[str, Array]:
        starts = range(0, len(scans), _SCANS_PER_TASK)
        tasks = [(builder, scans[start : start + _SCANS_PER_TASK]) for start in starts]
        total, count = np.sum(executor.map(_total_and_count, tasks, "Group graph"), axis=0)
        return {"mean": total / np.maximum(count, 1)}

    key = key_of(measured, builder.tr, [scan.key for scan in scans])
    return executor.cache.fetch("graphs", key, compute)["mean"]


def _total_and_count(task: tuple[GraphBuilder, Sequence[StoredSample]]) -> Array:
    builder, scans = task
    matrices = np.array([builder.observed(scan.load()) for scan in scans])
    return np.array([np.nansum(matrices, axis=0), np.isfinite(matrices).sum(axis=0)])


def builder_for(
    options: GraphMethod, study: Study, splits_time: bool, seed: int, group: Array | None = None
) -> GraphBuilder:
    """`group` is the connectivity of a group graph, before any edge is dropped."""
    domain = study.domain
    if options.semi_local and (domain.coordinates is None or np.isnan(domain.coordinates).any()):
        raise InputError("graph.semi_local needs every region's position. Name a `parcellation`.")
    if group is None and not options.is_per_sample:
        require_graph_input(options, study, "the dataset")
    needs_tr = splits_time or (group is None and options.subband)
    tr = common_tr(study, "dataset") if needs_tr else None
    coordinates = domain.coordinates if options.semi_local else None
    builder = GraphBuilder(len(domain), options, tr, coordinates, seed=seed)
    if group is None:
        return builder
    weights = builder.finish(group)
    if not weights.any():
        raise InputError("the group graph has no edges. Lower graph.threshold.")
    return replace(builder, group=weights)


def group_matrix(
    options: GraphMethod, source: Study, study: Study, new_people: bool, executor: Executor
) -> Array:
    """The mean over the scans of `source`, in the study's order of regions.

    `new_people` says that the scores are to speak of people whom nothing was fitted to.
    """
    require_graph_input(options, source, "graph.data")
    if source.scans & study.scans:
        raise InputError(
            "graph.data shares scans with the dataset, so test samples would shape the graph. "
            "Use other scans, or `data: training` with `energy` features."
        )
    if new_people and source.has_ids and not (source.simulated or study.simulated):
        _require_other_people(source, study)
    order = match_regions(study.domain, source.domain, "graph.data", "the dataset").order
    tr = common_tr(source, "graph.data") if options.subband else None
    return mean_matrix(GraphBuilder(len(source.domain), options, tr), source.stored, executor)[
        np.ix_(order, order)
    ]


def _require_other_people(source: Study, study: Study) -> None:
    theirs = {id_key(name) for sample in source.samples for name in sample.ids}
    if shared := list(
        dict.fromkeys(s.subject for s in study.samples if theirs & set(map(id_key, s.ids)))
    ):
        raise InputError(
            f"graph.data shares {counted(len(shared), 'subject')} with the dataset, such as "
            f"'{shared[0]}', so test subjects would shape the graph. Leave them out with "
            "graph.data.where. If they are other people with the same ids, give them other ids."
        )


def common_tr(study: Study, section: str) -> float:
    """The longest outside the hold-out."""
    require_known_times(study.samples, "Subbands")
    if np.isnan(study.trs).any():
        raise InputError(
            f"Subbands are ranges in Hz, so they need the TR, and {np.isnan(study.trs).sum()} of "
            f"{len(study.trs)} samples have none. Set {section}.tr, or add a `tr` column."
        )
    return float(study.trs[~study.held_out].max(initial=0))


def require_graph_input(graph: GraphMethod, study: Study, section: str) -> None:
    if study.kind == "map":
        raise InputError(
            f"The samples of {section} are maps, which have no connectivity of their own. Use "
            "features such as `regions`, or `sgwt` with time series under graph.data."
        )
    if (study.kind == "matrix") != graph.is_ready_made:
        remedy = "dataset" if study.kind == "matrix" else "correlation"
        raise InputError(
            f"graph '{graph.method}' does not fit the {study.kind} samples of {section}. "
            f"Use `graph: {remedy}`."
        )
