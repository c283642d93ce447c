"""The stages of a study in order. Each takes the earlier ones' results and returns a new record."""

from dataclasses import replace

from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context
from graphfmri.data.sources.pooled import PooledSource
from graphfmri.data.study.assemble import assemble
from graphfmri.data.study.clean import clean, without_duplicates
from graphfmri.data.study.cut import Holdout, cut
from graphfmri.data.study.pool import pooling
from graphfmri.data.study.pool.pooled_regions import read_members
from graphfmri.data.study.read import Reading, read
from graphfmri.data.study.select import Selection, TargetUse, fetched, listed
from graphfmri.data.study.study import Matching, Study
from graphfmri.errors import InputError, Problems
from graphfmri.runtime.executor import Executor


def select(dataset: Dataset, context: Context, use: TargetUse = "required") -> Selection:
    """Stage 1."""
    if isinstance(dataset, PooledSource):
        return pooling.select_members(dataset, context, use)
    return fetched(listed(dataset, context, use))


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
    """Stages 2 to 5, or one `InputError` with the problems of all files.

    `onto` are a saved model's regions, which the data must have. Models of formats 1 and 2 are
    given their data `for_early_model`, as in their training: runs are joined without being put
    on one scale, and events do not allow for the volumes that another tool dropped.
    """
    problems = Problems(selection.problems)
    parts = selection.parts
    with problems.collect():
        if not nodes.keeps_series:
            _require_regions_to_drop(selection, atlas)
        if atlas and not nodes.keeps_series and (dropped := selection.dataset.drop_regions):
            atlas = atlas.take(atlas.others_than(dropped))
        domain = nodes.for_scans([scan for part in parts for scan in part.scans.values()], atlas)
        if selection.members:
            readings = read_members(selection, domain, executor, problems)
        else:
            readings = [read(selection, domain, executor, problems, onto)]
        if onto:
            order = match_regions(onto, readings[0].domain, "The data", "the model").order
            readings = [reading.on(onto, order) for reading in readings]
        if for_early_model:
            readings = list(map(_ignoring_dropped_volumes, readings))
        cleanings = [clean(*pair, executor, problems) for pair in zip(parts, readings, strict=True)]
        reading, cleaning = readings[0], cleanings[0]
        if selection.members:
            problems.raise_any()
            selection, reading, cleaning = pooling.joined(selection, readings, cleanings)
        cleaning = without_duplicates(cleaning, selection, problems)
    problems.raise_any()
    cutting = cut(selection, cleaning, holdout or {}, matching)
    return assemble(
        selection, reading, cleaning, cutting, executor, scales_runs=not for_early_model
    )


def _ignoring_dropped_volumes(reading: Reading) -> Reading:
    files = {row: replace(file, counts_dropped=False) for row, file in reading.files.items()}
    return replace(reading, files=files)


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
