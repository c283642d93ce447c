"""Joining the `graph` options to a study, and averaging a group graph over other scans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array, Arrays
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

_SCANS_PER_TASK = 16  # fixed, so that the order of the sum does not depend on the workers
# Variants that differ only in these share one mean, since they apply to it afterwards.
_FINISHING_OPTIONS = {"negative", "semi_local", "threshold", "density", "knn", "binary"}


def builder_for(
    options: GraphMethod, study: Study, splits_time: bool, seed: int, group: Array | None = None
) -> GraphBuilder:
    """Return the builder of a study's graphs, and refuse options that the study cannot serve.

    `splits_time` says that the features split series into subbands. `group` is the
    (n_regions, n_regions) connectivity of a group graph, before any edge is dropped.
    """
    domain = study.domain
    if options.semi_local and (domain.coordinates is None or np.isnan(domain.coordinates).any()):
        raise InputError("graph.semi_local needs every region's position. Name a `parcellation`.")
    if group is None and not options.is_per_sample:
        _require_connectivity(options, study, section="the dataset")
    # A group graph's subband was taken from other scans, at their TR.
    needs_tr = splits_time or (group is None and options.subband)
    builder = GraphBuilder(
        n_nodes=len(domain),
        options=options,
        tr=common_tr(study, "dataset") if needs_tr else None,
        coordinates=domain.coordinates if options.semi_local else None,
        networks=domain.network_codes if len(domain.network_names) > 1 else None,
        seed=seed,
    )
    if group is None:
        return builder
    weights = builder.finish(group)
    if not weights.any():
        raise InputError("the group graph has no edges. Lower graph.threshold.")
    return replace(builder, group=weights)


def group_matrix(
    options: GraphMethod, source: Study, study: Study, new_people: bool, executor: Executor
) -> Array:
    """Return (n_regions, n_regions) the mean connectivity of `source`, in the study's regions.

    `source` is the study of `graph.data`, and may share no scan with `study`. With `new_people`,
    the scores are to speak of people whom nothing was fitted to, so it may share no person either.
    """
    _require_connectivity(options, source, section="graph.data")
    if source.scans & study.scans:
        raise InputError(
            "graph.data shares scans with the dataset, so test samples would shape the graph. "
            "Use other scans, or `data: training` with `energy` features."
        )
    if new_people and source.has_ids and not (source.simulated or study.simulated):
        _require_other_people(source, study)
    order = match_regions(study.domain, source.domain, "graph.data", "the dataset").order
    builder = GraphBuilder(
        n_nodes=len(source.domain),
        options=options,
        tr=common_tr(source, "graph.data") if options.subband else None,
    )
    mean = _mean_matrix(builder, source.stored, executor)
    return mean[np.ix_(order, order)]


def common_tr(study: Study, section: str) -> float:
    """Return the TR that series are resampled to for subbands: the longest outside the hold-out.

    A study with an unknown TR is refused, and the message names the config's `section`.
    """
    require_known_times(study.samples, "Subbands")
    n_without_tr = np.isnan(study.trs).sum()
    if n_without_tr:
        raise InputError(
            f"Subbands are ranges in Hz, so they need the TR, and {n_without_tr} of "
            f"{len(study.trs)} samples have none. Set {section}.tr, or add a `tr` column."
        )
    return float(study.trs[~study.held_out].max(initial=0))


def _mean_matrix(builder: GraphBuilder, scans: Sequence[StoredSample], executor: Executor) -> Array:
    """Return the scans' mean connectivity. A region counts only in scans where it is not flat."""

    def compute() -> Arrays:
        starts = range(0, len(scans), _SCANS_PER_TASK)
        tasks = [(builder, scans[start : start + _SCANS_PER_TASK]) for start in starts]
        total, count = np.sum(executor.map(_total_and_count, tasks, "Group graph"), axis=0)
        return {"mean": total / np.maximum(count, 1)}

    measuring = builder.options.model_dump(exclude={"data", "shuffles", *_FINISHING_OPTIONS})
    key = key_of(measuring, builder.tr, [scan.key for scan in scans])
    return executor.cache.fetch("graphs", key, compute)["mean"]


def _total_and_count(task: tuple[GraphBuilder, Sequence[StoredSample]]) -> Array:
    """Return (2, n_regions, n_regions) each edge's sum over the scans, and how many have it."""
    builder, scans = task
    matrices = np.array([builder.matrix_for_averaging(scan.load()) for scan in scans])
    return np.array([np.nansum(matrices, axis=0), np.isfinite(matrices).sum(axis=0)])


def _require_other_people(source: Study, study: Study) -> None:
    """Refuse if anyone in the study also has scans in the graph's `source`."""
    source_ids = {id_key(name) for sample in source.samples for name in sample.ids}
    subjects_in_both = [
        sample.subject
        for sample in study.samples
        if any(id_key(name) in source_ids for name in sample.ids)
    ]
    if subjects_in_both:
        n_subjects = len(set(subjects_in_both))
        raise InputError(
            f"graph.data shares {counted(n_subjects, 'subject')} with the dataset, such as "
            f"'{subjects_in_both[0]}', so test subjects would shape the graph. Leave them out with "
            "graph.data.where. If they are other people with the same ids, give them other ids."
        )


def _require_connectivity(graph: GraphMethod, study: Study, section: str) -> None:
    """Refuse samples that give this method no matrix: series are measured, and matrices taken."""
    if study.kind == "map":
        raise InputError(
            f"The samples of {section} are maps, which have no connectivity of their own. Use "
            "features such as `regions`, or `sgwt` with time series under graph.data."
        )
    holds_matrices = study.kind == "matrix"
    if holds_matrices != graph.is_ready_made:
        fitting_method = "dataset" if holds_matrices else "correlation"
        raise InputError(
            f"graph '{graph.method}' does not fit the {study.kind} samples of {section}. "
            f"Use `graph: {fitting_method}`."
        )
