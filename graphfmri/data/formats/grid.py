"""A file's numbers, with what it says about its two axes."""

from dataclasses import dataclass, field

import numpy as np

from graphfmri.arrays import Array
from graphfmri.limits import MAX_TR, MIN_TR


@dataclass(frozen=True, eq=False)
class Grid:
    values: Array
    """(n_rows, n_columns) as stored; NaN where missing."""
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    corner: str = ""
    """The heading above the row names."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """The columns that are no data, such as ids and times, by their headings."""
    regions_in_columns: bool = False
    """Whether the format itself says so."""
    kind: str | None = None
    """`matrix` or `fisher_z`, where the format itself says so."""
    tr: float | None = None
    map_names: list[str] | None = None
    """Where the format says that its rows are separate maps, and no series."""
    was_chosen: bool = False
    """Whether a `variable` picked it from its file."""

    def transposed(self) -> "Grid":
        return Grid(self.values.T, self.row_names, self.column_names)


def is_symmetric(values: Array) -> bool:
    """Whether this is a square matrix that is symmetric or has one empty triangle."""
    if values.ndim != 2 or not len(values) == values.shape[1] > 1:
        return False
    finite = np.where(np.isfinite(values), values, 0)
    if np.triu(finite, 1).any() != np.tril(finite, -1).any():
        return True
    return bool(np.allclose(finite, finite.T, rtol=1e-4, atol=1e-6 * np.abs(finite).max()))


def plausible_tr(seconds: float) -> float | None:
    """A header's TR, if a scanner could have it. Writers often leave it in milliseconds."""
    seconds = seconds / 1000 if seconds >= 1000 * MIN_TR else seconds
    return seconds if MIN_TR <= seconds <= MAX_TR else None
