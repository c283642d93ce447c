"""Stage 4: what each sample is made of. Runs are joined, cropped and cut into windows.

No signal is read here: only the samples' segments and their masks of kept volumes change. Held-out
samples are treated like the others, but have no say in how, or they would shape the training data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import SESSION_COLUMNS
from graphfmri.data.sources.where import rows_passing
from graphfmri.data.study.clean import Cleaning
from graphfmri.data.study.quality import require_remaining
from graphfmri.data.study.samples.targets import (
    left_out_if_unlabelled,
    optional_target_column,
    require_target_column,
)
from graphfmri.data.study.scans import lengths
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Matching, Sample, table_of
from graphfmri.data.table.columns import optional_column
from graphfmri.errors import InputError

Holdout = Mapping[str, list[str]]
"""`cv.holdout`: the values that the held-out rows have in some columns."""

# A run counts as broken off only below both limits, so that neither a study of brief runs nor one
# with a short and a long protocol loses any. The docstring of `dataset.min_volumes` states them.
_SHORT_SHARE_OF_USUAL = 0.2
_SHORT_VOLUMES = 30


@dataclass(frozen=True, eq=False)
class Cutting:
    """A study's final samples, and the rules of length that a saved model must repeat."""

    samples: list[Sample]
    """Those that are left out included."""
    target_name: str | None
    """The samples' spelling of the target's column, if they have it."""
    matching: Matching
    common_volumes: int | None
    """The length that all series were cropped to, if there is one."""


def cut(
    selection: Selection, cleaning: Cleaning, holdout: Holdout, matching: Matching | None
) -> Cutting:
    """Return the samples after the rest of `where`, `combine`, `min_volumes`, `length`, `window`.

    They apply in that order. A saved model gives its own `matching`; None infers it.
    """
    dataset = selection.dataset
    samples = selection.row_filter.after_reading(cleaning.samples)
    table = table_of(samples)
    target = optional_target_column(table, dataset)
    if selection.use == "required":
        target = require_target_column(table, dataset, selection.listing.table_name)
        samples = [left_out_if_unlabelled(sample, target) for sample in samples]
    if holdout:
        is_held_out = rows_passing(table, holdout, "cv.holdout", selection.subject).tolist()
        samples = [
            replace(sample, held_out=held_out)
            for sample, held_out in zip(samples, is_held_out, strict=True)
        ]

    # New data for a saved model are not judged by each other.
    if cleaning.runs and dataset.min_volumes is None and selection.use != "optional":
        samples = _leave_out_broken_runs(samples, cleaning)
    if dataset.combine:
        samples = _combined(samples, table, target, dataset)
    samples = _leave_out_shorter(samples, dataset.min_volumes, "min_volumes")

    if dataset.length == "keep" or not cleaning.runs:
        matching = "none"
    elif matching is None:
        matching = _needed_matching(samples, None if selection.use == "unused" else target)
    samples, common_volumes = _with_lengths(samples, dataset, matching)
    return Cutting(
        samples=_windowed_and_numbered(samples, dataset),
        target_name=target,
        matching=matching,
        common_volumes=common_volumes,
    )


def _training_samples(samples: list[Sample]) -> list[Sample]:
    """Return the usable samples outside the hold-out; or all, if the design is to refuse that."""
    usable = require_remaining(samples)
    return [sample for sample in usable if not sample.held_out] or usable


def _leave_out_broken_runs(samples: list[Sample], cleaning: Cleaning) -> list[Sample]:
    """Return the samples, with those left out whose run is far shorter than most.

    Such a run is noise beside the others, and would crop them. Left out: 4 volumes, where most
    runs have 200. Kept: 40 beside 400, and 10 beside 40.
    """
    run_volumes = {cleaned.entry: int(cleaned.kept.sum()) for cleaned in cleaning.runs.values()}

    def volumes_of_run(sample: Sample) -> int:
        return run_volumes[sample.segments[0].entry]  # no runs have been joined yet

    usual = np.median([volumes_of_run(sample) for sample in _training_samples(samples)])
    fewest = min(_SHORT_SHARE_OF_USUAL * usual, _SHORT_VOLUMES)
    reason = f"under {fewest:.0f} usable volumes in a run, where most have {usual:.0f}"
    return [
        sample.left_out_if(sample.segments and volumes_of_run(sample) < fewest, reason)
        for sample in samples
    ]


def _combined(
    samples: list[Sample], table: pd.DataFrame, target: str | None, dataset: Dataset
) -> list[Sample]:
    """Return the samples after `dataset.combine`, which never joins two conditions or targets."""
    if dataset.events and dataset.events.unit == "block":
        raise InputError("`dataset.combine` would undo `events.unit: block`. Remove one of them.")
    session = None
    if dataset.combine == "session":
        session = optional_column(table, *SESSION_COLUMNS)
        if session is None:
            raise InputError("`dataset.combine: session` needs a `session` column. Use `subject`.")
    conditions = [target, optional_column(table, "condition"), optional_column(table, "task")]
    if dataset.events:
        conditions.append(dataset.events.column)
    return lengths.combine(samples, by=list(filter(None, conditions)), session=session)


def _leave_out_shorter(samples: list[Sample], fewest: int | None, option: str) -> list[Sample]:
    """Return the samples, with those left out that have fewer usable volumes than `option` asks."""
    if fewest is None:
        return samples
    reason = f"fewer than {fewest} usable volumes (`{option}`)"
    return [sample.left_out_if(sample.volumes < fewest, reason) for sample in samples]


def _needed_matching(samples: list[Sample], target: str | None) -> Matching:
    """Return `blocks` if the target varies within people, since length could then give it away."""
    if target and lengths.varies_within_people(_training_samples(samples), target):
        return "blocks"
    return "none"


def _with_lengths(
    samples: list[Sample], dataset: Dataset, matching: Matching
) -> tuple[list[Sample], int | None]:
    """Return the samples after `dataset.length`, and the length that all share, if it sets one."""
    # A common length comes to the same as matching, unless there are blocks to match.
    matches_blocks = matching == "blocks" and (dataset.events or dataset.combine)
    if matches_blocks or (matching != "none" and dataset.length == "match"):
        samples = lengths.matched_within_people(samples, matching)

    common_volumes = None
    if isinstance(dataset.length, int):
        common_volumes = dataset.length
    elif dataset.length == "shortest":
        common_volumes = min(sample.volumes for sample in _training_samples(samples))
    if common_volumes:
        samples = _leave_out_shorter(samples, common_volumes, "length")
        samples = [lengths.cropped(sample, common_volumes) for sample in samples]
    return samples, common_volumes


def _windowed_and_numbered(samples: list[Sample], dataset: Dataset) -> list[Sample]:
    """Return the samples or their windows, with their final `origin` and `position`."""
    samples = [replace(sample, origin=origin) for origin, sample in enumerate(samples)]
    if dataset.window:
        samples = [
            window for sample in samples for window in lengths.windows(sample, dataset.window)
        ]
    if not (dataset.events or dataset.window or dataset.combine):
        return samples  # each is still one row of the table, and keeps that row's position
    positions = count()
    return [
        replace(sample, position=-1 if sample.left_out else next(positions)) for sample in samples
    ]
