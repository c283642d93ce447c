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
    triangle_order,
    whole_order,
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
from graphfmri.data.sources.pairing import Labels, Pairing, pair_rows
from graphfmri.data.sources.sample_axes import axes_for_table
from graphfmri.data.table.columns import column_key, id_key, is_number, optional_column
from graphfmri.data.table.roles import TIME, has_role, holds_ids
from graphfmri.errors import InputError
from graphfmri.runtime.cache import Cache, key_of, pack_facts, unpack_facts

_VOLUMES_OF_A_SERIES = 20

Samples = Grid | Callable[[int], Scan]
"""A row of regions for each row of the table, or a way to get each row's scan."""


@dataclass(frozen=True, eq=False)
class MapsFile:
    path: Path
    options: Dataset
    table: pd.DataFrame
    origin: str

    def samples(self, triangle: Triangle | None, cache: Cache) -> tuple[Samples, tuple[str, ...]]:
        """With notes on how they were read."""
        self._refuse_volumes()
        if is_image(self.path) or is_surface(self.path):
            self._refuse_triangle(triangle, "holds images")
            volumes = volumes_of(self.path)
            ids = self._ids_of_maps(_map_names(volumes[0]))
            return self._each(volumes.__getitem__, self._paired(ids, len(volumes), "volumes"))
        if is_text_matrix(self.path):
            rows = self._by_rows(self._parsed(cache))
        elif self.path.name.lower().endswith(".pscalar.nii"):
            rows = read_cifti(self.path)
            rows = replace(rows, labels=self._ids_of_maps(rows.map_names or []))
        elif (stack := read_stack(self.path, self.options.variable)).is_matrix:
            rows = self._by_rows(stack.variables.grid(stack.values), stack)
        else:
            self._refuse_triangle(triangle, "holds whole matrices or series")
            return self._of_stack(stack)
        n_rows, n_columns = rows.values.shape
        pairing = self._paired(rows.labels, n_rows, f"rows of {n_columns} values")
        if self.options.holds_matrices:
            order = self._edge_order(rows, triangle)
            each, notes = self._each(lambda row: Scan(order.matrix(rows.values[row])), pairing)
            return each, (*notes, f"The rows of {self.path.name} are read as {order.description}.")
        self._refuse_triangle(triangle, "is read as maps, unless `dataset.kind` is a matrix")
        self._refuse_counts(rows)
        values = np.vstack([rows.values, np.full(n_columns, np.nan)])
        labels = {
            heading: [cells[row] if row >= 0 else "" for row in pairing.rows]
            for heading, cells in rows.labels.items()
        }
        return Grid(values[pairing.rows], rows.column_names, labels=labels), pairing.notes

    @property
    def _subject(self) -> str | None:
        return optional_column(self.table, self.options.id_column or "", *SUBJECT_COLUMNS)

    def _edge_order(self, rows: Grid, triangle: Triangle | None) -> EdgeOrder:
        """Return the pair of regions of each column, or ask: a guess would misname every edge."""
        if order := whole_order(rows):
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

    def _refuse_triangle(self, triangle: Triangle | None, reason: str) -> None:
        if triangle:
            raise InputError(
                f"`dataset.triangle` is for rows of unnamed edges, but {self.path} {reason}. "
                "Remove it."
            )

    def _ids_of_maps(self, names: list[str]) -> Labels:
        """Return the ids of maps that are named for their people, as in `100206_thickness`."""
        if not self._subject:
            return {}
        ids = set(map(id_key, self.table[self._subject]))
        for words in (names, [re.split("[_ .]", name)[0] for name in names]):
            counting = words == [str(number + 1) for number in range(len(words))]
            if 2 * sum(id_key(word) in ids for word in words) > len(words) and not counting:
                return {"": words}
        return {}

    def _refuse_volumes(self) -> None:
        times = [name for name in self.table if has_role(name, TIME) and column_key(name) != "tr"]
        if times and self._subject and self.options.kind is None:
            most = self.table.groupby(self._subject)[times[0]].nunique().max()
            if most >= _VOLUMES_OF_A_SERIES:
                raise InputError(
                    f"By its column `{times[0]}`, the rows of {self.origin} are volumes of time "
                    "series. Save each scan as a file, with a row for each volume and a column for "
                    "each region. If each row is to be a sample, set `dataset.kind: map`."
                )

    def _paired(self, labels: Labels, count: int, noun: str) -> Pairing:
        if self.origin == str(self.path):
            return Pairing(list(range(count)), ())
        return pair_rows(self.table, self._subject, self.origin, labels, count, self.path, noun)

    def _each(
        self, sample: Callable[[int], Scan], pairing: Pairing
    ) -> tuple[Samples, tuple[str, ...]]:
        def scan(row: int) -> Scan:
            if pairing.rows[row] < 0:
                raise InputError(f"{self.path} has nothing under its id. Delete the row.")
            return sample(pairing.rows[row])

        return scan, pairing.notes

    def _of_stack(self, stack: Stack) -> tuple[Samples, tuple[str, ...]]:
        # With ids, the file may hold more or fewer samples than the table lists.
        sizes_with_ids = [size for size in stack.values.shape if _ids_of(stack, size)]
        count = len(self.table)
        if sizes_with_ids and count not in sizes_with_ids:
            count = sizes_with_ids[0]
        axes = axes_for_table(stack, count, self.origin)
        pairing = self._paired(_ids_of(stack, count), count, "samples")
        return self._each(lambda row: Scan(stack.sample(axes, [row])), pairing)

    def _by_rows(self, grid: Grid, stack: Stack | None = None) -> Grid:
        """With samples in rows. They are in columns if those bear the ids, or alone fit."""
        n_rows, n_columns = grid.values.shape
        if stack:
            grid = replace(grid, labels=_ids_of(stack, n_rows))
            across = _ids_of(stack, n_columns)
        else:
            ids = set(map(id_key, self.table[self._subject])) if self._subject else set()
            names = grid.column_names or []
            counting = all(map(is_number, names)) and n_rows == len(self.table)
            named = 2 * len(ids.intersection(map(id_key, names))) > len(names) and not counting
            across = {"": names} if named else {}
        has_ids = any(map(holds_ids, grid.labels))
        if not has_ids and (across or n_rows != len(self.table) == n_columns):
            return replace(grid.transposed(), labels=across)
        return grid

    def _parsed(self, cache: Cache) -> Grid:
        """The table's own columns are no regions, wherever they stand."""
        if str(self.path) == self.origin:
            raise InputError(
                f"{self.path} is both the table and the maps, so nothing says which columns are "
                "regions. Copy the ids and the columns that are no regions to a file of their own, "
                "and give that as `dataset.path`."
            )
        columns = [name for name in self.table if not is_number(name)]

        def parse() -> Arrays:
            grid = read_text_grid(self.path, skip_empty_rows=True, not_data=columns)
            facts = {name: value for name, value in vars(grid).items() if name != "values"}
            return {"values": grid.values, **pack_facts(**facts)}

        entry = cache.fetch(
            "values", key_of("maps", *hash_files([self.path]).values(), columns), parse
        )
        return Grid(entry["values"], **unpack_facts(entry))

    def _refuse_counts(self, rows: Grid) -> None:
        """An id or a diagnosis among the regions would be decoded like one."""
        values = np.nan_to_num(rows.values)
        whole = ~(values % 1).any(axis=0) & (np.ptp(values, axis=0) > 0)
        if len(values) > 4 and 0 < whole.sum() < len(whole) / 2:
            column = int(whole.argmax())
            name = f"'{rows.column_names[column]}'" if rows.column_names else column + 1
            raise InputError(
                f"{self.path}: its column {name} holds only whole numbers, unlike the others, and "
                f"would be read as a region. Delete it, or move it to {self.origin}."
            )


def _map_names(scan: Scan) -> list[str]:
    """Return the names that a surface file gives its maps. An image gives none."""
    return open_surface(Path(str(scan.data)), scan.right).names if scan.is_on_surface else []


def _ids_of(stack: Stack, count: int) -> Labels:
    return {name: cells for name, cells in stack.columns(count).items() if holds_ids(name)}
