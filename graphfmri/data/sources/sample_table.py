"""A table with one row for each sample."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import Field

from graphfmri.data.formats.edge_rows import Triangle
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.nifti import image_files
from graphfmri.data.formats.variables import ARRAY_SUFFIXES
from graphfmri.data.sources.companions import Companions
from graphfmri.data.sources.dataset import Dataset, RowCells
from graphfmri.data.sources.hemisphere_pairs import with_hemispheres_paired, with_other_side
from graphfmri.data.sources.indexed import IndexedFiles
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.maps import MapsFile
from graphfmri.data.sources.timings import events_at
from graphfmri.data.sources.whole_study import table_of_whole_study
from graphfmri.data.table.columns import (
    find_column,
    is_missing,
    is_number,
    optional_column,
    require_no_doubt,
)
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from graphfmri.limits import MAX_TR
from graphfmri.options import ConfigPath, Names


class TableSource(Dataset):
    """A table with one row for each sample."""

    source: Literal["table"] = "table"
    path: ConfigPath
    """The table. Its `file` column names each sample's file; `index`, `tr`, `events` and
    `confounds` columns are optional. Or a `.mat` or `.npz` file that holds a whole study."""
    maps: ConfigPath | None = None
    """In place of a `file` column: one file with a map, matrix or series for each row."""
    variables: Names = Field(default_factory=list)
    """Where `path` holds a whole study in several arrays, such as `[patients, controls]`. The
    column `variable` then names each sample's."""
    triangle: Triangle | None = None
    """Which half of a matrix, read row by row, the rows of edges in `maps` hold. Needed unless
    their names or values settle it."""

    def list_scans(self, context: Context) -> Listing:
        self._refuse_idle_keys()
        if self._is_whole_study:
            return self._list_whole_study(context)
        table = read_table(self.path, ["file", self.id_column or "subject", *SUBJECT_COLUMNS])
        listing = self._without_data(table, [f"{self.path}, line {line}" for line in table.index])
        if self.maps:
            return self._with_maps(listing, self.maps, context)
        if not optional_column(table, "file"):
            # This raises, and suggests the nearest column.
            asker = f"{self.path} (it names each sample's file, unless `maps` is set)"
            find_column(table, "file", asker)
        files = self._files_of(table)
        return with_hemispheres_paired(self._with_files(listing, files), files, self)

    def folder_of(self, row: RowCells) -> Path:
        return self.path.parent

    @property
    def _is_whole_study(self) -> bool:
        """Whether `path` is a file of arrays that holds the signals too, and not a table."""
        return self.path.suffix.lower() in ARRAY_SUFFIXES

    def _refuse_idle_keys(self) -> None:
        """Refuse a key that chooses data, where the others would leave it without effect."""
        if self.variables and not self._is_whole_study:
            raise InputError("`dataset.variables` needs a .mat or .npz file as `path`. Remove it.")
        if self.variables and self.variable:
            raise InputError("Give `dataset.variable` or `dataset.variables`, not both.")
        if self.maps and self._is_whole_study:
            raise InputError(
                f"{self.path} would give the data itself, so `dataset.maps` would not be read. "
                "Remove it, or give a table as `path`."
            )

    def _list_whole_study(self, context: Context) -> Listing:
        table, row_names = table_of_whole_study(self.path, self.variables or [self.variable])
        listing = self._without_data(table, row_names)
        if "index" in table:
            return self._with_files(listing, self._files_of(table))
        return self._with_maps(listing, self.path, context)

    def _without_data(self, table: pd.DataFrame, row_names: list[str]) -> Listing:
        """Return a listing of the table that has neither `scan` nor `maps` yet."""
        return Listing(
            table=table,
            row_names=row_names,
            table_name=str(self.path),
            description=self.path.name,
            files=(self.path,),
        )

    def _with_maps(self, listing: Listing, path: Path, context: Context) -> Listing:
        """Return the listing with the data of all its rows from the one file at `path`."""
        maps = MapsFile(path, options=self, table=listing.table, origin=listing.table_name)
        samples, notes = maps.samples(self.triangle, context.cache)
        hemispheres = filter(None, with_other_side(path))
        files = (*listing.files, *image_files(path), *hemispheres)
        listing = replace(listing, files=files, notes=notes)
        if isinstance(samples, Grid):
            return replace(listing, maps=samples)
        return replace(listing, scan=self._with_companions(listing.table, samples))

    def _with_files(self, listing: Listing, files: list[Path | None]) -> Listing:
        """Return the listing with each row's data from its file, or from its `index` in that."""
        if self.triangle:
            raise InputError("`dataset.triangle` is for rows of edges in one file. Remove it.")
        table = listing.table
        variables = _cells(table, "variable") if self.variables else [self.variable] * len(files)
        indexed = IndexedFiles(files, variables=variables, indices=_cells(table, "index"))

        def bare_scan(row: int) -> Scan:
            file = files[row]
            if file is None:
                raise InputError("the column `file` is empty. Name the file, or delete the row.")
            return indexed.scan(row) or Scan(file)

        return replace(
            listing,
            scan=self._with_companions(table, bare_scan),
            files=(*listing.files, *indexed.paths),
        )

    def _with_companions(
        self, table: pd.DataFrame, bare_scan: Callable[[int], Scan]
    ) -> Callable[[int], Scan]:
        """Return a function like `bare_scan` that adds each row's TR, events and confounds."""
        tr_cells = _cells(table, "tr")
        events_cells = _cells(table, "events")
        confounds_cells = _cells(table, "confounds")
        subjects = _cells(table, self.id_column or "", *SUBJECT_COLUMNS)
        companions = Companions()

        def scan(row: int) -> Scan:
            bare = bare_scan(row)
            file = bare.data if isinstance(bare.data, Path) else None
            tr = None if self.tr else _parse_tr(tr_cells[row])
            events_file = self._file(events_cells[row]) if self.events else None
            events = None
            if events_file:
                events = events_at(events_file, scan=file or Path(), subject=subjects[row])
            confounds = self._file(confounds_cells[row])
            if file and not bare.volume:  # only a file of the row's own has companions beside it
                return companions.scan(file, self, tr=tr, events=events, confounds=confounds)
            return replace(bare, tr=tr, events=events, confounds=confounds)

        return scan

    def _files_of(self, table: pd.DataFrame) -> list[Path | None]:
        return [self._file(cell) for cell in _cells(table, "file")]

    def _file(self, cell: str | None) -> Path | None:
        return None if cell is None else self.path_in(cell, row={})


def _cells(table: pd.DataFrame, *names: str) -> list[str | None]:
    """Return each row's cell in the first of these columns that exists, or None for no value."""
    column = optional_column(table, *names)
    if not column:
        return [None] * len(table)
    return [None if is_missing(cell) else cell for cell in table[column]]


def _parse_tr(cell: str | None) -> float | None:
    """Return a cell of `tr` in seconds. `0.72` passes; `720`, in milliseconds, is refused."""
    if cell is None:
        return None
    require_no_doubt([cell])
    if not (is_number(cell) and 0 < float(cell) <= MAX_TR):
        raise InputError(f"`tr` is '{cell}'. Give it as a number of seconds, such as 2 or 0.72.")
    return float(cell)
