"""One file with a map, matrix or series for each row of a sample table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Arrays
from graphfmri.data.file_access import hash_files
from graphfmri.data.formats.cifti import read_cifti
from graphfmri.data.formats.edge_rows import (
    EdgeOrder,
    Triangle,
    UnsettledDiagonalError,
    UnsettledOrderError,
    evident_order,
    triangle_order,
)
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.regional_files import is_text_matrix
from graphfmri.data.formats.stacks import Stack
from graphfmri.data.formats.surface_files import is_surface, open_surface
from graphfmri.data.formats.text_matrices import read_text_grid
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.indexed import read_stack, volumes_of
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Scan
from graphfmri.data.sources.pairing import NO_SAMPLE, Labels, Pairing, pair_rows
from graphfmri.data.sources.sample_axes import axes_for_table
from graphfmri.data.table.columns import column_key, id_key, is_number, optional_column
from graphfmri.data.table.roles import TIME, has_role, holds_ids
from graphfmri.errors import InputError
from graphfmri.runtime.cache import Cache, key_of, pack_facts, unpack_facts

_FEWEST_VOLUMES_OF_A_SERIES = 20
"""A person with fewer values of `time` may have that many visits or trials, each with its map."""
_FEWEST_ROWS_TO_JUDGE = 5
"""In fewer rows, a region may hold only whole numbers by chance."""

Samples = Grid | Callable[[int], Scan]
"""(n_rows, n_regions) a map for each row of the table, or a function from a row to its scan."""


@dataclass(frozen=True, eq=False)
class MapsFile:
    """The file of `dataset.maps`, beside the table whose rows it has the data for.

    It is an image with a volume for each sample, a matrix with a row for each (of regions or of
    edges), or a stack of matrices or series.
    """

    path: Path
    options: Dataset
    table: pd.DataFrame
    origin: str
    """How messages name the table. It is `path` if the table was made from the file itself."""

    def samples(self, triangle: Triangle | None, cache: Cache) -> tuple[Samples, tuple[str, ...]]:
        """Return the samples in the order of the table's rows, and notes on how they were read."""
        self._refuse_volumes_as_rows()
        if is_image(self.path) or is_surface(self.path):
            self._refuse_triangle(triangle, "holds images")
            return self._from_image()
        if is_text_matrix(self.path):
            rows = self._with_samples_in_rows(self._read_text(cache))
        elif self.path.name.lower().endswith(".pscalar.nii"):
            rows = read_cifti(self.path)
            rows = replace(rows, labels=self._ids_in_map_names(rows.map_names or []))
        else:
            stack = read_stack(self.path, self.options.variable)
            if not stack.is_matrix:
                self._refuse_triangle(triangle, "holds whole matrices or series")
                return self._from_stack(stack)
            rows = self._with_samples_in_rows(stack.variables.grid(stack.values), stack)
        n_rows, n_values = rows.values.shape
        pairing = self._pairing(rows.labels, n_rows, noun=f"rows of {n_values} values")
        if self.options.holds_matrices:
            return self._from_rows_of_edges(rows, pairing, triangle)
        self._refuse_triangle(triangle, "is read as maps, unless `dataset.kind` is a matrix")
        self._refuse_whole_numbers(rows)
        return _in_table_order(rows, pairing), pairing.notes

    @property
    def _subject(self) -> str | None:
        """The table's column of people."""
        return optional_column(self.table, self.options.id_column or "", *SUBJECT_COLUMNS)

    def _people(self) -> set[str]:
        """Return the `id_key` of everyone in the table."""
        return set(map(id_key, self.table[self._subject])) if self._subject else set()

    def _from_image(self) -> tuple[Samples, tuple[str, ...]]:
        volumes = volumes_of(self.path)
        ids = self._ids_in_map_names(_map_names(volumes[0]))
        pairing = self._pairing(ids, len(volumes), noun="volumes")
        return self._by_table_row(volumes.__getitem__, pairing), pairing.notes

    def _from_stack(self, stack: Stack) -> tuple[Samples, tuple[str, ...]]:
        # With ids, the file may hold more or fewer samples than the table lists.
        sizes_with_ids = [size for size in stack.values.shape if _ids_in_stack(stack, size)]
        n_samples = len(self.table)
        if sizes_with_ids and n_samples not in sizes_with_ids:
            n_samples = sizes_with_ids[0]
        axes = axes_for_table(stack, n_samples, self.origin)
        pairing = self._pairing(_ids_in_stack(stack, n_samples), n_samples, noun="samples")

        def sample(position: int) -> Scan:
            return Scan(stack.sample(axes, [position]))

        return self._by_table_row(sample, pairing), pairing.notes

    def _from_rows_of_edges(
        self, rows: Grid, pairing: Pairing, triangle: Triangle | None
    ) -> tuple[Samples, tuple[str, ...]]:
        order = self._edge_order(rows, triangle)

        def sample(position: int) -> Scan:
            return Scan(order.matrix(rows.values[position]))

        note = f"The rows of {self.path.name} are read as {order.description}."
        return self._by_table_row(sample, pairing), (*pairing.notes, note)

    def _edge_order(self, rows: Grid, triangle: Triangle | None) -> EdgeOrder:
        """Return the pair of regions of each column, or ask: a guess would misname every edge."""
        order = evident_order(rows)
        if order:
            self._refuse_triangle(triangle, f"is read as {order.description}")
            return order
        try:
            return triangle_order(
                rows.values, str(self.options.kind), triangle, self.options.regions
            )
        except UnsettledOrderError as error:
            remedy = (
                "Set `dataset.triangle: upper` for 1-2, 1-3, 1-4, ..., as from NumPy's "
                "triu_indices, squareform or MATLAB's tril. Set `lower` for 1-2, 1-3, 2-3, ..., as "
                "from nilearn, MATLAB's triu or R's upper.tri. If they include the diagonal, set "
                "`dataset.regions` too."
            )
            raise InputError(f"{self.path}: {error} {remedy}") from None
        except UnsettledDiagonalError as error:
            raise InputError(f"{self.path}: {error} Set `dataset.regions`.") from None
        except InputError as error:
            raise InputError(
                f"{error} Check the columns of {self.path}, and `dataset.kind`."
            ) from None

    def _pairing(self, labels: Labels, n_samples: int, noun: str) -> Pairing:
        """Return which of the file's samples each row of the table gets."""
        if self.origin == str(self.path):
            return Pairing(rows=list(range(n_samples)), notes=())
        return pair_rows(
            self.table,
            labels,
            subject=self._subject,
            origin=self.origin,
            path=self.path,
            n_samples=n_samples,
            noun=noun,
        )

    def _by_table_row(self, sample: Callable[[int], Scan], pairing: Pairing) -> Samples:
        """Return a function of the table's row, from one of the position in the file."""

        def scan(row: int) -> Scan:
            if pairing.rows[row] == NO_SAMPLE:
                raise InputError(f"{self.path} has nothing under its id. Delete the row.")
            return sample(pairing.rows[row])

        return scan

    def _ids_in_map_names(self, names: list[str]) -> Labels:
        """Return the ids of maps of which most are named for people in the table, or else nothing.

        `100206` and `100206_thickness` name the person 100206. Maps named 1, 2, 3 are only counted.
        """
        if not self._subject:
            return {}
        people = self._people()
        first_words = [re.split("[_ .]", name)[0] for name in names]
        counting = [str(position + 1) for position in range(len(names))]
        for ids in (names, first_words):
            n_known = sum(id_key(text) in people for text in ids)
            if n_known > len(ids) / 2 and ids != counting:
                return {"": ids}
        return {}

    def _with_samples_in_rows(self, grid: Grid, stack: Stack | None = None) -> Grid:
        """Return the matrix as (n_samples, n_values), with any labels of its samples.

        Unless its rows have ids, it is transposed if its columns do, or if only they are as many
        as the table's rows. For a table of 40, 90 x 40 is transposed and 40 x 40 is not.
        """
        n_rows, n_columns = grid.values.shape
        if stack:
            grid = replace(grid, labels=_ids_in_stack(stack, n_rows))
            ids_of_columns = _ids_in_stack(stack, n_columns)
        else:
            ids_of_columns = self._ids_in_header(grid)
        rows_have_ids = any(map(holds_ids, grid.labels))
        only_columns_fit = n_columns == len(self.table) and n_rows != len(self.table)
        if not rows_have_ids and (ids_of_columns or only_columns_fit):
            return replace(grid.transposed(), labels=ids_of_columns)
        return grid

    def _ids_in_header(self, grid: Grid) -> Labels:
        """Return a text file's headings if most of them are people in the table, or else nothing.

        `p1, p2, p3` can be people. `1, 2, 3` number the regions if the rows fit the table.
        """
        headings = grid.column_names or []
        numbers_regions = all(map(is_number, headings)) and len(grid.values) == len(self.table)
        n_known = len(self._people().intersection(map(id_key, headings)))
        if n_known > len(headings) / 2 and not numbers_regions:
            return {"": headings}
        return {}

    def _read_text(self, cache: Cache) -> Grid:
        """Return a text file's numbers. Columns that the table has too are labels, not regions."""
        if str(self.path) == self.origin:
            raise InputError(
                f"{self.path} is both the table and the maps, so nothing says which columns are "
                "regions. Copy the ids and the columns that are no regions to a file of their own, "
                "and give that as `dataset.path`."
            )
        table_columns = [name for name in self.table if not is_number(name)]

        def parse() -> Arrays:
            grid = read_text_grid(self.path, skip_empty_rows=True, not_data=table_columns)
            facts = {name: value for name, value in vars(grid).items() if name != "values"}
            return {"values": grid.values, **pack_facts(**facts)}

        key = key_of("maps", *hash_files([self.path]).values(), table_columns)
        entry = cache.fetch("values", key, parse)
        return Grid(entry["values"], **unpack_facts(entry))

    def _refuse_triangle(self, triangle: Triangle | None, reason: str) -> None:
        """Refuse `dataset.triangle`, which has no effect on this file for the given reason."""
        if triangle:
            raise InputError(
                f"`dataset.triangle` is for rows of unnamed edges, but {self.path} {reason}. "
                "Remove it."
            )

    def _refuse_volumes_as_rows(self) -> None:
        """Refuse time series in long format, whose every volume would count as a sample.

        A `time` with 3 values for each person passes, and one with 200 does not.
        """
        # A column `tr` gives each scan's TR, and counts no volumes.
        times = [name for name in self.table if has_role(name, TIME) and column_key(name) != "tr"]
        if not (times and self._subject and self.options.kind is None):
            return
        most_times = self.table.groupby(self._subject)[times[0]].nunique().max()
        if most_times >= _FEWEST_VOLUMES_OF_A_SERIES:
            raise InputError(
                f"By its column `{times[0]}`, the rows of {self.origin} are volumes of time "
                "series. Save each scan as a file, with a row for each volume and a column for "
                "each region. If each row is to be a sample, set `dataset.kind: map`."
            )

    def _refuse_whole_numbers(self, rows: Grid) -> None:
        """Refuse what looks like an id or a diagnosis among the regions, which would be decoded.

        One column of 1 and 2 among 90 of fractions is refused. A column of zeros passes, and so
        does a file in which all regions hold counts.
        """
        values = np.nan_to_num(rows.values)
        is_whole = (values % 1 == 0).all(axis=0)
        varies = np.ptp(values, axis=0) > 0
        suspects = np.flatnonzero(is_whole & varies)
        n_rows, n_columns = values.shape
        if n_rows >= _FEWEST_ROWS_TO_JUDGE and 0 < len(suspects) < n_columns / 2:
            column = int(suspects[0])
            name = f"'{rows.column_names[column]}'" if rows.column_names else column + 1
            raise InputError(
                f"{self.path}: its column {name} holds only whole numbers, unlike the others, and "
                f"would be read as a region. Delete it, or move it to {self.origin}."
            )


def _in_table_order(maps: Grid, pairing: Pairing) -> Grid:
    """Return (n_rows, n_regions) the map of each row of the table, with NaN where it has none."""
    # `NO_SAMPLE` is -1, and so picks the added last row.
    values = np.vstack([maps.values, np.full(maps.values.shape[1], np.nan)])
    labels = {
        heading: ["" if position == NO_SAMPLE else cells[position] for position in pairing.rows]
        for heading, cells in maps.labels.items()
    }
    return Grid(values[pairing.rows], maps.column_names, labels=labels)


def _map_names(scan: Scan) -> list[str]:
    """Return the names that a surface file gives its maps. An image gives none."""
    return open_surface(Path(str(scan.data)), scan.right).names if scan.is_on_surface else []


def _ids_in_stack(stack: Stack, n_samples: int) -> Labels:
    """Return the file's vectors of this length that are named like ids, such as `subjects`."""
    return {name: cells for name, cells in stack.columns(n_samples).items() if holds_ids(name)}
