"""Which axis of each file holds the regions, and which is time.

A file's own evidence comes first: its format, its labels, or an axis as long as the stated number
of regions. Files without any take that number from those that have some, or else from the shapes
of all. Where that leaves a doubt, the user is asked, since a transposed series gives plausible
nonsense.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_names import PLACEHOLDER
from graphfmri.data.formats.margins import Margins
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.scans.scan_reader import Header
from graphfmri.data.table.columns import as_numbers, column_key
from graphfmri.data.table.roles import REGION, TIME
from graphfmri.errors import InputError, Problems

Kind = Literal["series", "map", "matrix", "correlation", "covariance", "fisher_z"]
MATRICES = ("matrix", "correlation", "covariance", "fisher_z")
ROWS = 0
COLUMNS = 1

# What the labels along an axis say of it. The axis with the greater value holds the regions.
_NAMES_REGIONS = 1
_ONLY_COUNTS = 0
_NAMES_TIMES = -1

_EVEN_STEP_TOLERANCE = 0.01  # for times that were saved with few digits
_LEAST_SHARE_OF_REGIONS = 0.9
"""Files that merely lack some regions of an atlas are taken to have at least this share of them."""
_MOST_ATLASES = 4
"""More sizes than this along one axis are lengths of runs, and not a mix of atlases."""
_CLEARLY_SMOOTHER = 0.1
"""A difference in autocorrelation at lag 1 that tells time from regions."""


@dataclass(frozen=True, eq=False)
class Layout:
    """How one file's grid becomes (n_volumes, n_regions) in the study's order of regions."""

    region_axis: int
    order: Array | None = None
    """(n_regions,) where the file has each of the study's regions; None if they are in place."""

    def apply(self, values: Array) -> Array:
        """Return the file's values as contiguous (n_volumes, n_regions) floats."""
        values = values if self.region_axis == COLUMNS else values.T
        return np.ascontiguousarray(values if self.order is None else values[:, self.order], float)

    def then(self, order: Array) -> "Layout":
        """Return the layout that applies this one, and then takes its regions in `order`."""
        return Layout(self.region_axis, order if self.order is None else self.order[order])


def shared_margins(headers: Collection[Header]) -> Margins:
    """Return the margins that some files took for data, though all have the same numbers there.

    No two scans begin with the same distinct whole numbers, so those label the regions.
    """

    def is_shared(axis: int) -> bool:
        if not any(header.unsure_labels[axis] for header in headers):
            return False
        lines = {header.unsure_labels[axis] or header.labels[axis] for header in headers}
        return len({tuple(sorted(line.split("\n"))) for line in lines}) == 1

    are_several = len({header.key for header in headers}) > 1
    return Margins(
        first_row=are_several and is_shared(COLUMNS), first_column=are_several and is_shared(ROWS)
    )


def settle_axes(
    headers: dict[str, Header], kind: Kind, count: int | None, problems: Problems
) -> tuple[dict[str, int], list[str]]:
    """Return each file's axis of regions, and a note if any series has them in rows.

    `headers` are keyed by how messages name the files, and `count` is the number of regions if it
    is known. A file that stays in doubt goes to `problems`, and gets no axis.
    """
    evident = {place: _evident_axis(header, kind, count) for place, header in headers.items()}
    if None in evident.values() and count is None:
        count = _inferred_count(headers, evident)
        evident = {place: _evident_axis(header, kind, count) for place, header in headers.items()}

    axes_of_others = {axis for axis in evident.values() if axis is not None}
    axes = {}
    for place, axis in evident.items():
        fits_both_ways = headers[place].shape == (count, count)
        if axis is not None:
            axes[place] = axis
        elif not fits_both_ways:
            axes[place] = COLUMNS  # its number of regions is wrong either way, and is reported
        elif len(axes_of_others) == 1:
            (axes[place],) = axes_of_others
        else:
            problems.add(
                f"{place} has as many volumes as regions, so nothing says which axis is time. "
                "Save it as text with a header of region names. If it is a connectivity matrix, "
                "set `dataset.kind`."
            )

    n_transposed = list(axes.values()).count(ROWS)
    if kind != "series" or not n_transposed:
        return axes, []
    note = f"Read {n_transposed} of {len(axes)} files with regions in rows and time in columns."
    return axes, [note]


def _inferred_count(headers: dict[str, Header], evident_axes: dict[str, int | None]) -> int:
    """Return the number of regions of most files whose axis is evident, or else by all shapes."""
    sizes = [headers[place].shape[axis] for place, axis in evident_axes.items() if axis is not None]
    count = Counter(sizes).most_common(1)[0][0] if sizes else _count_by_shapes(headers.values())
    if count is None:
        place, header = next(iter(headers.items()))
        n_rows, n_columns = header.shape
        or_kind = ", or `dataset.kind` for connectivity matrices" if n_rows == n_columns else ""
        raise InputError(
            f"{place} holds {n_rows} x {n_columns} values, and nothing says which axis is time. "
            f"Set `dataset.regions` to the number of regions{or_kind}."
        )
    return count


def has_regions(header: Header, kind: Kind, count: int) -> bool:
    """Return whether a file can be read as having this many regions."""
    axis = _evident_axis(header, kind, count)
    return count in header.shape if axis is None else header.shape[axis] == count


def _evident_axis(header: Header, kind: Kind, count: int | None) -> int | None:
    """Return the axis of regions by this file alone and their `count`, or None if in doubt."""
    if header.regions_in_columns:
        return COLUMNS
    if kind == "map":
        return COLUMNS if header.shape[ROWS] == 1 else ROWS
    if kind != "series":
        return ROWS if header.names(ROWS) and not header.names(COLUMNS) else COLUMNS
    by_rows = _evidence(header.labels[ROWS], header.corner)
    by_columns = _evidence(header.labels[COLUMNS])
    if by_rows != by_columns:
        return ROWS if by_rows > by_columns else COLUMNS
    fitting = [axis for axis in (ROWS, COLUMNS) if header.shape[axis] == count]
    return fitting[0] if len(fitting) == 1 else None


@lru_cache
def _evidence(labels: str, heading: str = "") -> int:
    """Return what an axis's labels, one to a line, say of it. Their `heading` speaks first.

    Regions: `Insula, Thalamus`; `ROI1, ROI2`; and uneven whole numbers, as in `2, 17, 53`.
    Times: `t1, t2`. Nothing: `1, 2, 3`; `0, 0.72, 1.44`; and R's `V1, V2`.
    """
    if not labels:
        return _ONLY_COUNTS
    if TIME.fullmatch(heading):
        return _NAMES_TIMES
    if REGION.fullmatch(heading):
        return _NAMES_REGIONS
    names = labels.split("\n")
    numbers = as_numbers(names)
    if numbers is not None:
        steps = np.diff(numbers)
        are_evenly_spaced = np.allclose(steps, steps[:1], rtol=_EVEN_STEP_TOLERANCE)
        have_fractions = (numbers % 1).any()
        return _ONLY_COUNTS if are_evenly_spaced or have_fractions else _NAMES_REGIONS
    without_numbers = {re.sub(r"_?[\d.]+s?$", "", column_key(name)) for name in names}
    if len(without_numbers) > 1:
        return _NAMES_REGIONS
    (word,) = without_numbers
    if TIME.fullmatch(word):
        return _NAMES_TIMES
    return _ONLY_COUNTS if PLACEHOLDER.fullmatch(word) else _NAMES_REGIONS


def _count_by_shapes(headers: Collection[Header]) -> int | None:
    """Return the number of regions, where the files' shapes or their numbered columns show it.

    Accepted: 150 x 90 beside 200 x 90, which share only the 90. Refused: files that are all
    150 x 90, unless their columns are numbered from 1 and their rows are not.
    """
    shapes = [header.shape for header in headers]
    shared_sizes = set.intersection(*map(set, shapes))
    if not shared_sizes:
        return None
    if len(shared_sizes) > 1:
        numbers_only_columns = all(
            _counts_from_one(header, COLUMNS) and not _counts_from_one(header, ROWS)
            for header in headers
        )
        return shapes[0][COLUMNS] if numbers_only_columns else None

    (size,) = shared_sizes
    other_sizes = [n_rows + n_columns - size for n_rows, n_columns in shapes]
    is_in_columns = all(n_columns == size for _, n_columns in shapes)
    # Runs of one length that lack a few regions look like regions in rows.
    others_differ_widely = min(other_sizes) < _LEAST_SHARE_OF_REGIONS * max(other_sizes)
    if (is_in_columns or others_differ_widely) and not _may_be_time(headers, size):
        return size
    return None


def _counts_from_one(header: Header, axis: int) -> bool:
    names = header.names(axis)
    return names is not None and names[0] == "1"


def _may_be_time(headers: Collection[Header], size: int) -> bool:
    """Return whether the size that all files share may be their number of volumes.

    Runs of one length in a few atlases share their axis of time, which is the smoother one.
    """
    extra_smoothness = []
    for header in headers:
        along_rows, along_columns = header.smoothness
        difference = along_rows - along_columns
        extra_smoothness.append(difference if header.shape[ROWS] == size else -difference)
    n_other_sizes = len({sum(header.shape) for header in headers})
    return n_other_sizes <= _MOST_ATLASES and bool(np.mean(extra_smoothness) > _CLEARLY_SMOOTHER)


def expected_regions(dataset: Dataset, atlas: Domain | None) -> int | None:
    """Return the number of regions that the config states, by an atlas or `dataset.regions`."""
    if atlas is not None and dataset.regions not in (None, len(atlas)):
        raise InputError(
            f"`dataset.regions` is {dataset.regions}, but the atlas has {len(atlas)}. "
            "Remove one of the two."
        )
    return dataset.regions if atlas is None else len(atlas)
