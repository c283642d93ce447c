"""A file's numbers, with what it says about its two axes."""

from dataclasses import dataclass

from graphfmri.arrays import Array


@dataclass(frozen=True, eq=False)
class Grid:
    values: Array
    """(n_rows, n_columns) as stored; NaN where missing."""
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    corner: str = ""
    """The heading above the row names."""
    regions_in_columns: bool = False
    """Whether the format itself says so."""
    tr: float | None = None
