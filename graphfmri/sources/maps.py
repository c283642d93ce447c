"""One file with a map, matrix or series for each row of a sample table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Arrays
from graphfmri.errors import InputError, advising
from graphfmri.io.arrays import TEXT_SUFFIXES
from graphfmri.io.columns import column_key, id_key, is_number, optional_column
from graphfmri.io.edge_rows import Triangle, edge_order
from graphfmri.io.files import hash_files
from graphfmri.io.grid import Grid
from graphfmri.io.nifti import is_image
from graphfmri.io.roles import TIME, has_role, holds_ids
from graphfmri.io.stacks import Stack
from graphfmri.io.surfaces import is_surface, open_surface
from graphfmri.io.text import read_text_grid
from graphfmri.runtime.cache import Cache, key_of, pack_facts, unpack_facts
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.indexed import read_stack, volumes_of, which_axis
from graphfmri.sources.listing import SUBJECT_COLUMNS, Scan
from graphfmri.sources.pairing import Labels, Pairing, pair_rows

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
            volumes = volumes_of(self.path)
            pairing = self._paired(self._ids_of_maps(volumes[0]), len(volumes), "volumes")
            return self._each(volumes.__getitem__, pairing)
        if self.path.suffix.lower() in TEXT_SUFFIXES:
            rows = self._by_rows(self._parsed(cache))
        elif (stack := read_stack(self.path, self.options.variable)).is_matrix:
            rows = self._by_rows(stack.variables.grid(stack.values), stack)
        else:
            return self._of_stack(stack)
        n_rows, n_columns = rows.values.shape
        pairing = self._paired(rows.labels, n_rows, f"rows of {n_columns} values")
        if self.options.holds_matrices:
            with advising(f"Check the columns of {self.path}, and `dataset.kind`."):
                order = edge_order(rows, self.options.kind == "fisher_z", triangle)
            each, notes = self._each(lambda row: Scan(order.matrix(rows.values[row])), pairing)
            return each, (*notes, f"The rows of {self.path.name} are read as {order.description}.")
        self._refuse_counts(rows)
        values = np.vstack([rows.values, np.full(n_columns, np.nan)])
        return Grid(values[pairing.rows], rows.column_names), pairing.notes

    @property
    def _subject(self) -> str | None:
        return optional_column(self.table, self.options.id_column or "", *SUBJECT_COLUMNS)

    def _ids_of_maps(self, scan: Scan) -> Labels:
        """A surface file's maps can be named for their people, as in `100206_thickness`."""
        if not (scan.is_on_surface and self._subject):
            return {}
        names = open_surface(Path(str(scan.data)), scan.right).names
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
        shape = stack.values.shape
        counts = [size for size in dict.fromkeys(shape) if _ids_of(stack, size)] or [
            len(self.table)
        ]
        count = len(self.table) if len(self.table) in counts else counts[0]
        possible = [axes for axes in stack.possible_axes([count]) if shape[axes[0]] == count]
        if len(possible) > 1:
            raise InputError(f"{stack.description}. {which_axis(stack, possible)}")
        if not possible:
            raise InputError(
                f"{stack.description}, but {self.origin} lists {count} samples. They must match "
                "one for one; or give the table the columns `file` and `index`, such as 3 or 3,2."
            )
        pairing = self._paired(_ids_of(stack, count), count, "samples")
        return self._each(lambda row: Scan(stack.sample(possible[0], [row])), pairing)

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


def _ids_of(stack: Stack, count: int) -> Labels:
    return {name: cells for name, cells in stack.columns(count).items() if holds_ids(name)}
