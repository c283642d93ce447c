"""A file's numbers, with what it says about its two axes."""

from dataclasses import dataclass, field

import numpy as np

from graphfmri.arrays import Array
from graphfmri.limits import MAX_TR, MIN_TR


@dataclass(frozen=True, eq=False)
class Grid:
    """The matrix that every reader returns. Which axis holds the regions is decided later."""

    values: Array
    """(n_rows, n_columns) as stored; NaN where missing."""
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    corner: str = ""
    """The heading above the row names, as a `column_key`."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """The columns that are no data, such as ids and times, by their headings."""
    regions_in_columns: bool = False
    """Whether the format or a clock shows that the columns are the regions."""
    kind: str | None = None
    """`matrix` or `fisher_z`, where the format itself says so."""
    tr: float | None = None
    map_names: list[str] | None = None
    """The rows' names, where the format says that they are separate maps and no series."""
    was_chosen: bool = False
    """Whether a `variable` picked it from its file."""

    def transposed(self) -> "Grid":
        """Return the values and names with their axes exchanged. All other fields are dropped."""
        return Grid(self.values.T, column_names=self.row_names, row_names=self.column_names)


def is_symmetric(values: Array) -> bool:
    """Return whether this is a square matrix that is symmetric or has one empty triangle.

    Missing values count as 0. The tolerance allows for single precision and for rounded text.
    """
    if values.ndim != 2 or not len(values) == values.shape[1] > 1:
        return False
    finite = np.where(np.isfinite(values), values, 0)
    has_one_triangle = np.triu(finite, 1).any() != np.tril(finite, -1).any()
    if has_one_triangle:
        return True
    return bool(np.allclose(finite, finite.T, rtol=1e-4, atol=1e-6 * np.abs(finite).max()))


def plausible_tr(seconds: float) -> float | None:
    """Return a header's TR in seconds, or None if no scanner could have it.

    Accepted: 0.72, and 720, since writers often leave it in milliseconds. Refused: 0.002 and 50.
    """
    if seconds >= 1000 * MIN_TR:
        seconds = seconds / 1000
    return seconds if MIN_TR <= seconds <= MAX_TR else None
