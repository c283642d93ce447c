"""The stages of a study in order.

`select` is apart from `build_study`, so that one selection can be read on several atlases.
"""

from dataclasses import replace

from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context
from graphfmri.data.sources.pooled import PooledSource
from graphfmri.data.study.assemble import assemble
from graphfmri.data.study.clean import Cleaning, clean
from graphfmri.data.study.cut import Holdout, cut
from graphfmri.data.study.duplicates import check_duplicates
from graphfmri.data.study.pool.joining import join_members
from graphfmri.data.study.pool.pooled_regions import read_members
from graphfmri.data.study.pool.pooled_selection import select_members
from graphfmri.data.study.read import Reading, read
from graphfmri.data.study.select import Selection, TargetUse, fetch_files, list_rows
from graphfmri.data.study.study import Matching, Study
from graphfmri.errors import InputError, Problems
from graphfmri.runtime.executor import Executor


def select(dataset: Dataset, context: Context, use: TargetUse = "required") -> Selection:
    """Return a dataset's wanted rows and their files, which are downloaded if need be: stage 1."""
    if isinstance(dataset, PooledSource):
        return select_members(dataset, context, use)
    return fetch_files(list_rows(dataset, context, use))


def build_study(
    selection: Selection,
    atlas: Domain | None,
    executor: Executor,
    nodes: type[Domain] = Domain,
    holdout: Holdout | None = None,
    matching: Matching | None = None,
    onto: Domain | None = None,
    for_early_model: bool = False,
) -> Study:
    """Return the study that stages 2 to 5 make, or raise one error with the problems of all files.

    `nodes` is `Domain` for regions, or else `Voxels` or `Vertices`. `holdout` is `cv.holdout`.

    The last three arguments prepare new data for a saved model. `matching` is that of its training,
    and `onto` are its regions, which the data must have. Models of formats 1 and 2 are given their
    data `for_early_model`, as in their training: runs are joined without being put on one scale,
    and events do not allow for the volumes that another tool dropped.
    """
    # A faulty file does not stop the others from being read and cleaned.
    problems = Problems(selection.problems)
    with problems.collect():
        domain = _nodes_to_read_on(selection, atlas, nodes)
        readings = _read_parts(selection, domain, executor, problems, onto)
        if for_early_model:
            readings = [_ignoring_dropped_volumes(reading) for reading in readings]
        selection, reading, cleaning = _clean_and_join(selection, readings, executor, problems)
        cleaning = check_duplicates(cleaning, selection, problems)
    problems.raise_any()

    cutting = cut(selection, cleaning, holdout or {}, matching)
    return assemble(
        selection, reading, cleaning, cutting, executor, scales_runs=not for_early_model
    )


def _nodes_to_read_on(
    selection: Selection, atlas: Domain | None, nodes: type[Domain]
) -> Domain | None:
    """Return the domain that images are averaged over, or None to take the files' own columns."""
    # Regions are dropped after reading. Voxels and vertices must be dropped before.
    if not nodes.keeps_series:
        _require_regions_to_drop(selection, atlas)
        if atlas and selection.dataset.drop_regions:
            atlas = atlas.take(atlas.positions_without(selection.dataset.drop_regions))
    scans = [scan for part in selection.parts for scan in part.scans.values()]
    return nodes.for_scans(scans, atlas)


def _require_regions_to_drop(selection: Selection, atlas: Domain | None) -> None:
    """Refuse a `drop_regions` that could not take effect on voxels or vertices."""
    if any(member.dataset.drop_regions for member in selection.members.values()):
        raise InputError(
            "All members must have the same voxels. Give `drop_regions` once, beside `datasets`."
        )
    if selection.dataset.drop_regions and not (atlas and (atlas.volume or atlas.surface)):
        raise InputError(
            "`dataset.drop_regions` needs an atlas to say which voxels those are. Set "
            "`parcellation.atlas`, or remove it."
        )


def _read_parts(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None,
) -> list[Reading]:
    """Return a reading for each of `selection.parts`, all on the same nodes in the same order."""
    if selection.members:
        readings = read_members(selection, domain, executor, problems)
    else:
        readings = [read(selection, domain, executor, problems, onto)]
    if not onto:
        return readings
    order = match_regions(onto, readings[0].domain, "The data", "the model").order
    return [reading.on(onto, order) for reading in readings]


def _ignoring_dropped_volumes(reading: Reading) -> Reading:
    """Return the reading with onsets that count from the first volume of each file."""
    files = {
        number: replace(cleaner, counts_dropped=False) for number, cleaner in reading.files.items()
    }
    return replace(reading, files=files)


def _clean_and_join(
    selection: Selection, readings: list[Reading], executor: Executor, problems: Problems
) -> tuple[Selection, Reading, Cleaning]:
    """Return the records of stages 1 to 3 for the whole dataset, whether it is pooled or plain."""
    cleanings = [
        clean(part, reading, executor, problems)
        for part, reading in zip(selection.parts, readings, strict=True)
    ]
    if not selection.members:
        return selection, readings[0], cleanings[0]
    problems.raise_any()
    return join_members(selection, readings, cleanings)
