"""Stage 4: what each sample is made of. Runs are combined, cropped and cut into windows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import SESSION_COLUMNS
from graphfmri.data.sources.where import passes
from graphfmri.data.study.clean import Cleaning
from graphfmri.data.study.quality import usable
from graphfmri.data.study.samples.targets import (
    encode_target,
    target_column,
    target_name,
    unless_unlabelled,
)
from graphfmri.data.study.scans import lengths
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Matching, Sample, table_of
from graphfmri.data.table.columns import optional_column
from graphfmri.errors import InputError

Holdout = Mapping[str, list[str]]
_SHORT_SHARE, _SHORT_VOLUMES = 0.2, 30


@dataclass(frozen=True, eq=False)
class Cutting:
    samples: list[Sample]
    """Those that are left out included."""
    target_name: str | None
    matching: Matching
    common_volumes: int | None


def cut(
    selection: Selection, cleaning: Cleaning, holdout: Holdout, matching: Matching | None
) -> Cutting:
    """Rows in the `holdout` decide nothing. A saved model gives its own `matching`."""
    dataset = selection.dataset
    samples = selection.row_filter.after_reading(cleaning.samples)
    table = table_of(samples)
    column = optional_column(table, target_name(dataset) or "")
    if selection.use == "required":
        column = target_column(table, dataset, selection.listing.origin)
        samples = [unless_unlabelled(sample, column) for sample in samples]
    if holdout:
        flags = passes(table, holdout, "cv.holdout", selection.subject).tolist()
        samples = [replace(s, held_out=flag) for s, flag in zip(samples, flags, strict=True)]
    if cleaning.runs and dataset.min_volumes is None and selection.use != "optional":
        samples = _unless_cut_short(samples, cleaning)
    if dataset.combine:
        samples = _combined(samples, table, column, dataset)
    samples = _at_least(samples, dataset.min_volumes, "min_volumes")

    if dataset.length == "keep" or not cleaning.runs:
        matching = "none"
    elif matching is None:
        known = column and selection.use != "unused"
        varies = known and lengths.varies_within_people(_training(samples), str(column))
        matching = "blocks" if varies else "none"
    # A common length comes to the same as matching, unless there are blocks.
    if matching != "none" and (
        dataset.length == "match" or (matching == "blocks" and (dataset.events or dataset.combine))
    ):
        samples = lengths.matched_within_people(samples, matching)
    common = dataset.length if isinstance(dataset.length, int) else None
    if dataset.length == "shortest":
        common = min(sample.volumes for sample in _training(samples))
    if common:
        samples = [lengths.cropped(s, common) for s in _at_least(samples, common, "length")]

    samples = [replace(sample, origin=origin) for origin, sample in enumerate(samples)]
    if dataset.window:
        samples = [part for sample in samples for part in lengths.windows(sample, dataset.window)]
    if dataset.events or dataset.window or dataset.combine:
        positions = count()
        samples = [replace(s, position=-1 if s.left_out else next(positions)) for s in samples]
    return Cutting(samples, column, matching, common)


def encoded_target(
    samples: list[Sample], column: str | None, selection: Selection
) -> tuple[Array | None, list[str] | None]:
    if column is None or selection.use != "required":
        return None, None
    return encode_target(
        samples, column, selection.dataset, selection.listing.positives.get(column)
    )


def _combined(
    samples: list[Sample], table: pd.DataFrame, target: str | None, dataset: Dataset
) -> list[Sample]:
    if dataset.events and dataset.events.unit == "block":
        raise InputError("`dataset.combine` would undo `events.unit: block`. Remove one of them.")
    session = optional_column(table, *SESSION_COLUMNS) if dataset.combine == "session" else None
    if dataset.combine == "session" and session is None:
        raise InputError("`dataset.combine: session` needs a `session` column. Use `subject`.")
    conditions = [target, *(optional_column(table, name) for name in ("condition", "task"))]
    if dataset.events:
        conditions.append(dataset.events.column)
    return lengths.combine(samples, list(filter(None, conditions)), session)


def _at_least(samples: list[Sample], fewest: int | None, option: str) -> list[Sample]:
    reason = f"fewer than {fewest} usable volumes (`{option}`)"
    return [sample.left_out_if(sample.volumes < (fewest or 0), reason) for sample in samples]


def _training(samples: list[Sample]) -> list[Sample]:
    """If all are held out, the design will say so."""
    return [sample for sample in usable(samples) if not sample.held_out] or usable(samples)


def _unless_cut_short(samples: list[Sample], cleaning: Cleaning) -> list[Sample]:
    """A run that broke off, or whose file did, is noise beside the others, and would crop them."""
    volumes = {run.entry: int(run.kept.sum()) for run in cleaning.runs.values()}
    usual = np.median([volumes[sample.segments[0].entry] for sample in _training(samples)])
    fewest = min(_SHORT_SHARE * usual, _SHORT_VOLUMES)
    reason = f"under {fewest:.0f} usable volumes in a run, where most have {usual:.0f}"
    return [
        s.left_out_if(s.segments and volumes[s.segments[0].entry] < fewest, reason) for s in samples
    ]
