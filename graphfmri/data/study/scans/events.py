"""Events files: which volumes of a run make up each sample."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Events
from graphfmri.data.sources.timings import timing_rows
from graphfmri.data.table.columns import (
    find_column,
    is_missing,
    is_number,
    label_key,
    require_no_doubt,
)
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from graphfmri.limits import MIN_TR
from graphfmri.numerics.series.blocks import Block, covered, event_blocks
from graphfmri.numerics.series.cleaning import stretches

# Limits beyond which events seem to be in another unit than seconds, or of another run.
_MAX_SHARE_AFTER_THE_END = 0.25  # of the events, for a run that was stopped early
_FAR_PAST_THE_END = 1.1  # times the length of the run
_MOST_RUNS_IN_AN_EVENT = 10
_LAST_ONSET_IN_MINUTES = 1 / 50  # of the run: a sixtieth, with room for dropped volumes
_LAST_END_IN_MINUTES = 1 / 4  # with room for durations that are in seconds


@dataclass(frozen=True)
class Cut:
    """One sample's blocks, and its values for the columns that events add."""

    blocks: list[Block]
    """(start, stop) in the run's volumes."""
    columns: dict[str, str | None]


def cut_run(
    events: Path | dict[str, Path] | pd.DataFrame,
    options: Events,
    tr: float,
    n_volumes: int,
    start_time: float = 0,
) -> tuple[list[Cut], int]:
    """Return the run's cuts in order of time, and how many events had no timing, label or volume.

    `events` is a BIDS file, FSL's timing file for each condition, or a simulator's table.
    `start_time` is the time of the first volume on the events' clock.
    """
    table, origin = _events_table(events, options.column)
    condition = find_column(table, options.column, f"{origin} (dataset.events.column)")
    onsets, durations = _timing(table, origin)
    run_seconds = n_volumes * tr
    _require_inside_run(table.index, onsets - start_time, durations, origin, run_seconds)
    is_timed = ~np.isnan(onsets + durations)
    onsets = onsets[is_timed]
    durations = durations[is_timed]
    _refuse_minutes(onsets, durations, origin, run_seconds)
    blocks = event_blocks(onsets + options.lag - start_time, durations, tr, n_volumes)

    cuts = []
    for (start, stop), cells in zip(blocks, table[is_timed].to_dict("records"), strict=True):
        if start < stop and not is_missing(cells[condition]):
            cuts.append(Cut([(start, stop)], _renamed(cells, old=condition, new=options.column)))
    n_unused = len(table) - len(cuts)
    if options.gaps:  # an event without a condition is no part of the time between events
        between_events = stretches(~covered(blocks, n_volumes))
        cuts += [Cut([block], {options.column: options.gaps}) for block in between_events]
    if not cuts:
        raise InputError(f"{origin} has no event with a `{condition}` inside its run. Add one.")
    cuts.sort(key=lambda cut: cut.blocks)
    if options.unit == "run":
        cuts = _by_condition(cuts, options, n_volumes)
    return cuts, n_unused


def require_known_lag(options: Events, tr: float) -> None:
    """Refuse the default lag, which is the BOLD response's, for data too fast to be fMRI."""
    if tr < MIN_TR and "lag" not in options.model_fields_set:
        raise InputError(
            f"a TR of {tr:g} s is far below fMRI's, so the haemodynamic delay of {options.lag:g} s "
            "is not assumed. Set `dataset.events.lag` in seconds: 0 for EEG or MEG."
        )


def _events_table(
    events: Path | dict[str, Path] | pd.DataFrame, column: str
) -> tuple[pd.DataFrame, str]:
    """Return the events as a table that is indexed by their lines, and how messages name it."""
    if isinstance(events, Path):
        return read_table(events, ["onset"]), str(events)
    if isinstance(events, dict):
        return _from_timings(events, column), " or ".join(map(str, events.values()))
    return events, "The simulated events"


def _from_timings(files: dict[str, Path], column: str) -> pd.DataFrame:
    """Return the events of FSL's timing files, with each file's condition in `column`.

    Their three columns are the onset, the duration and a weight, which is 0 for no event.
    """
    records = []
    lines = []
    for condition, path in files.items():
        for row in timing_rows(path):
            require_no_doubt(row.cells)
            if row.extent != 3 or not all(map(is_number, row.cells[:3])):
                raise InputError(
                    f"{path}, line {row.line}: a timing file has three numbers in each row: the "
                    "onset and duration in seconds, and a weight. Or give it a header."
                )
            if float(row.cells[2]):
                lines.append(row.line)
                records.append([*row.cells[:3], condition])
    return pd.DataFrame(
        records, index=lines, columns=["onset", "duration", "weight", column], dtype=object
    )


def _timing(table: pd.DataFrame, origin: str) -> tuple[Array, Array]:
    """Return the (n_events,) onsets and durations in seconds, or NaN. Most must have both."""
    onsets = _seconds(table, "onset", origin)
    durations = _seconds(table, "duration", origin)
    negative = table.index[durations < 0]
    if len(negative):
        raise InputError(
            f"{origin}, line {negative[0]}: the duration is negative. Give it in seconds."
        )
    untimed = table.index[np.isnan(onsets + durations)]
    if 2 * len(untimed) > len(table):
        raise InputError(
            f"{origin}, line {untimed[0]}: {len(untimed)} of {len(table)} events have no onset or "
            "no duration, so the run cannot be cut. Give both in seconds."
        )
    return onsets, durations


def _require_inside_run(
    lines: pd.Index, onsets: Array, durations: Array, origin: str, run_seconds: float
) -> None:
    """Refuse events that cannot be this run's, as when they are in milliseconds.

    `onsets` count from the file's first volume. Accepted: a run that was stopped during its last
    block, and one event that outlasts a shortened run.
    """
    late = lines[onsets > run_seconds]
    if len(late) > _MAX_SHARE_AFTER_THE_END * len(lines):
        raise InputError(
            f"{origin}, line {late[0]}: {len(late)} of {len(lines)} events start after the run "
            f"ends at {run_seconds:g} s. Check the TR and that onsets are in seconds; if the run "
            "was stopped early, delete those rows."
        )
    overruns = (onsets < run_seconds) & (onsets + durations > _FAR_PAST_THE_END * run_seconds)
    # Only one event at a time is under way when a run stops, though it may have several rows.
    several_overrun = len(np.unique(onsets[overruns])) > 1
    if several_overrun or (durations > _MOST_RUNS_IN_AN_EVENT * run_seconds).any():
        longest = int(np.nanargmax(durations))
        raise InputError(
            f"{origin}, line {lines[longest]}: events of up to {durations[longest]:g} s outlast "
            f"the run of {run_seconds:g} s. Give durations in seconds, not in milliseconds or as "
            "the time at which an event ends, and check the TR."
        )


def _refuse_minutes(onsets: Array, durations: Array, origin: str, run_seconds: float) -> None:
    """Refuse events that all crowd into the start of their run, as when they are in minutes.

    Refused: onsets of 0.5, 1 and 4.5 in 300 s. Accepted: one early event, and a cue at 0 s before a
    film from 2 s to the end.
    """
    if len(np.unique(onsets)) < 2 or onsets.min() < 0:
        return
    start_early = onsets.max() < _LAST_ONSET_IN_MINUTES * run_seconds
    if start_early and (onsets + durations).max() < _LAST_END_IN_MINUTES * run_seconds:
        raise InputError(
            f"{origin}: all {len(onsets)} events start within the first {onsets.max():.3g} s of a "
            f"run of {run_seconds:g} s. Give onsets and durations in seconds, not in minutes, and "
            "check the TR."
        )


def _seconds(table: pd.DataFrame, column: str, origin: str) -> Array:
    """Return a column's (n_events,) numbers, with NaN where missing."""
    cells = table[find_column(table, column, origin)]
    for line, cell in cells.items():
        if not (is_missing(cell) or is_number(cell)):
            raise InputError(
                f"{origin}, line {line}: the {column} is '{cell}'. Give it in seconds with a "
                "decimal point, or as n/a."
            )
    return np.array([np.nan if is_missing(cell) else float(cell) for cell in cells])


def _renamed(cells: dict[str, str | None], old: str, new: str) -> dict[str, str | None]:
    """Return an event's cells with one column respelt, so that all files spell it alike."""
    return {new if column == old else column: cell for column, cell in cells.items()}


def _by_condition(cuts: list[Cut], options: Events, n_volumes: int) -> list[Cut]:
    """Return one cut for each condition, in which events that touch or overlap form one block."""
    groups: dict[str, list[Cut]] = {}
    for cut in cuts:
        groups.setdefault(label_key(cut.columns[options.column]), []).append(cut)
    merged = []
    for group in groups.values():
        is_covered = covered([cut.blocks[0] for cut in group], n_volumes)
        first_spelling = group[0].columns[options.column]
        merged.append(Cut(stretches(is_covered), {options.column: first_spelling}))
    return merged
