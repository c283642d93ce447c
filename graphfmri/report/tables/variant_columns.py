"""The columns on the left of a table, which say which variant a row is."""

from dataclasses import dataclass
from functools import cached_property

from graphfmri.report.tables.table_formats import Table
from graphfmri.report.text.display_names import Labels

ABSENT = "–"
"""The cell of an option that a variant lacks, or of a combination that did not run."""


@dataclass(frozen=True, eq=False)
class VariantColumns:
    """One column of names, or a column for each part of them if the config lays the table out.

    Either way a row's cells, read from left to right, are the variant's name.
    """

    labels: Labels

    @cached_property
    def keys(self) -> list[str]:
        """The config keys that head the columns; none if whole names of several keys share one."""
        layout = self.labels.plan.config.settings.table
        keys = self.labels.shown_names.columns
        return keys if layout.rows or layout.columns or len(keys) == 1 else []

    @property
    def pivot_keys(self) -> list[str]:
        """The keys that `table.columns` puts across the top. A ranked table has none."""
        settings = self.labels.plan.config.settings
        return [] if settings.selected else settings.table.columns

    @property
    def headings(self) -> list[str]:
        return [self.labels.heading(key) for key in self.keys] or ["Variant"]

    def cells(self, name: str) -> list[str]:
        """Return a cell under each heading. A control, or a variant's label, fills the first."""
        parts = self.labels.shown_names.cells.get(name, {})
        is_spread_out = parts and parts.keys() <= set(self.keys) and not self.labels.for_name(name)
        if is_spread_out:
            return [parts.get(key, ABSENT) for key in self.keys]
        blanks = [""] * (len(self.headings) - 1)
        return [self.labels.variant(name), *blanks]

    def place_in_pivot(self, name: str) -> tuple[tuple[str, ...], str]:
        """Return the cells that lead a variant's row, and the heading of its column."""
        parts = self.labels.shown_names.cells[name]
        row = tuple(parts.get(key, ABSENT) for key in self.keys if key not in self.pivot_keys)
        heading = ", ".join(parts[key] for key in self.pivot_keys if key in parts)
        return row, heading or ABSENT


def names_in_files(labels: Labels) -> Table:
    """Return each variant's name beside the config's, which scripts use."""
    rows = [[labels.variant(arm.name), arm.name] for arm in labels.plan.variants]
    caption = "The variants' names, either of which works with --variant"
    return Table(caption, ["Variant", "In the CSV files"], rows, n_labels=2)
