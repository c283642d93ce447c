"""The volumes that another tool removed from a run, and what is known of the others' times.

Volumes that were *dropped* from the start only shift the times, which events allow for. Those that
are *unplaced* were removed anywhere, so events, filters and windows cannot be used at all.
"""

import re
from dataclasses import dataclass

from graphfmri.data.sources.listing import Scan, ToolRecords
from graphfmri.data.study.scans.sidecars import first_number
from graphfmri.data.table.columns import as_numbers, optional_column
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError, counted

_DROPPED_FIELDS = ("DummyScans", "NumberOfVolumesDiscardedByNonsteadyStatesDetector")
"""HALFpipe's and giga_connectome's."""
_SCRUBBED_FIELD = "NumberOfVolumesDiscardedByMotionScrubbing"
"""giga_connectome's."""
_XCPD_DROPPED_COLUMN = "num_dummy_volumes"
HOW_TO_STATE_DROPPED = (
    'If it only dropped the first N volumes, write {"DummyScans": N} into the series\' JSON '
    "sidecar, or into a file timeseries.json for its whole folder."
)


@dataclass(frozen=True)
class LostVolumes:
    """What a tool's records say of one run."""

    dropped: int | None = 0
    """How many it dropped from the start; None if it left no record of that."""
    scrubbed: int = 0
    """How many it removed from further on, without saying where."""
    acquired: int | None = None
    """How many the raw image has, if that is at hand."""

    @classmethod
    def of(cls, scan: Scan, tr: float | None) -> "LostVolumes":
        """Return what a scan's records say. A scan without any has lost nothing."""
        records = scan.records
        if records is None:
            return cls()
        scrubbed = first_number(records.sidecars, _SCRUBBED_FIELD)
        return cls(
            dropped=_n_dropped(records, tr),
            scrubbed=round(scrubbed or 0),
            acquired=records.raw_volumes,
        )

    @property
    def start_is_assumed(self) -> bool:
        """Whether nothing tells if the series begins with the run's first volume."""
        return self.dropped is None and self.acquired is None

    def unplaced(self, n_volumes: int, n_motion_rows: int | None) -> int:
        """Return how many volumes a series of `n_volumes` lacks at unknown places.

        Where the tool does not say, a longer record of motion or a longer raw image shows it.
        """
        dropped = self.dropped or 0
        counts = [self.scrubbed, (n_motion_rows or 0) - dropped - n_volumes]
        if self.dropped is None and self.acquired:
            counts.append(self.acquired - n_volumes)
        return max(counts)


def unknown_times(n_unplaced: int, needed_by: str) -> InputError:
    """Return the error for something that needs each volume's time, such as `dataset.events`."""
    return InputError(
        f"the tool that wrote it removed {counted(n_unplaced, 'volume')} without saying where, so "
        f"the times of the others are unknown, and {needed_by} cannot be used. Run the tool again "
        f"without scrubbing. {HOW_TO_STATE_DROPPED}"
    )


def _n_dropped(records: ToolRecords, tr: float | None) -> int | None:
    """Return how many volumes were dropped from the start, by the first record that says."""
    count = first_number(records.sidecars, *_DROPPED_FIELDS)
    if count is not None:
        return round(count)
    seconds = first_number(records.sidecars, "ScanStart")  # HALFpipe's
    if seconds is not None and tr:
        return round(seconds / tr)
    if records.summary is None:
        return None
    table = read_table(records.summary, [_XCPD_DROPPED_COLUMN])
    table = table.rename(columns=lambda name: re.sub(r"_hash-.*", "", name))
    column = optional_column(table, _XCPD_DROPPED_COLUMN)
    if column is None:
        return None
    counts = as_numbers(table[column])
    if counts is None or not counts[0] >= 0:
        raise InputError(f"{records.summary}: `{column}` is no count. Copy it again from XCP-D.")
    return round(counts[0])
