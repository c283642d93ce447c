"""Stage 4: what each sample is made of. Runs are combined, cropped and cut into windows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.columns import is_missing, optional_column
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import SESSION_COLUMNS
from graphfmri.study import lengths
from graphfmri.study.quality import usable
from graphfmri.study.stage1_select import Selection, passes
from graphfmri.study.stage3_clean import Cleaning
from graphfmri.study.study import Sample, remaining, table_of
from graphfmri.study.targets import encode_target, target_column, target_name, unless_unlabelled


@dataclass(frozen=True, eq=False)
class Cutting:
    samples: list[Sample]
    """Those that are left out included."""
    target_name: str | None
    matched_within: bool
    common_volumes: int | None


def cut(selection: Selection, cleaning: Cleaning, match_within: bool | None) -> Cutting:
    """`match_within` says, in place of the target, whether to match each person's samples."""
    dataset, samples = selection.dataset, cleaning.samples
    if dataset.events:
        samples = _wanted_conditions(samples, selection)
    table = table_of(samples)
    column = optional_column(table, target_name(dataset) or "")
    if selection.use == "required":
        column = target_column(table, dataset, selection.listing.origin)
        samples = [unless_unlabelled(sample, column) for sample in samples]
    if dataset.combine:
        samples = _combined(samples, table, column, dataset)
    for option in ("min_volumes", "length"):
        if isinstance(fewest := getattr(dataset, option), int):
            reason = f"fewer than {fewest} usable volumes (`{option}`)"
            samples = [sample.left_out_if(sample.volumes < fewest, reason) for sample in samples]

    matched, common = False, None
    if dataset.length == "match" and cleaning.runs:
        samples, matched = _matched(samples, column, selection, match_within)
    elif dataset.length not in ("match", "keep"):
        shortest = min(sample.volumes for sample in usable(samples))
        common = dataset.length if isinstance(dataset.length, int) else shortest
        samples = [lengths.cropped(sample, common) for sample in samples]

    samples = [replace(sample, origin=origin) for origin, sample in enumerate(samples)]
    if dataset.window:
        samples = [part for sample in samples for part in lengths.windows(sample, dataset.window)]
    if dataset.events or dataset.window or dataset.combine:
        positions = count()
        samples = [replace(s, position=-1 if s.left_out else next(positions)) for s in samples]
    return Cutting(samples, column, matched, common)


def encoded_target(
    samples: list[Sample], column: str | None, selection: Selection
) -> tuple[Array | None, list[str] | None]:
    if column is None or selection.use == "unused":
        return None, None
    arguments = samples, column, selection.dataset, selection.listing.positives.get(column)
    if selection.use == "required":
        return encode_target(*arguments)
    if not any(is_missing(sample.columns.get(column)) for sample in samples):
        with suppress(InputError):
            return encode_target(*arguments)
    return None, None


def _wanted_conditions(samples: list[Sample], selection: Selection) -> list[Sample]:
    """Apply `where` to the columns that events added."""
    listing = selection.listing
    where = {
        k: v for k, v in selection.dataset.where.items() if not optional_column(listing.table, k)
    }
    passing = passes(table_of(samples), where, listing.origin)
    # A row without segments was never cut, but is still to be reported.
    return [s for s, passed in zip(samples, passing, strict=True) if passed or not s.segments]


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


def _matched(
    samples: list[Sample], column: str | None, selection: Selection, match_within: bool | None
) -> tuple[list[Sample], bool]:
    """Apply `length: match`, and say whether that meant cropping within people."""
    target, classes = encoded_target(usable(samples), column, selection)
    varying = 0 if target is None else lengths.share_varying_within(remaining(samples), target)
    matched = varying > 0 if match_within is None else match_within
    if matched:
        samples = lengths.cropped_within_people(samples)
    # Matching cannot help where most people have one value. Windows are all of one length.
    if (
        target is not None
        and selection.use == "required"
        and varying < 0.5
        and not selection.dataset.window
    ):
        lengths.refuse_telling_lengths(remaining(samples), target, classes is not None)
    return samples, matched
