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
from graphfmri.data.sources.dataset import Columns, Dataset
from graphfmri.data.sources.hemisphere_pairs import paired, with_other_side
from graphfmri.data.sources.indexed import IndexedFiles, own_table
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.maps import MapsFile
from graphfmri.data.sources.timings import events_at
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
        path = self.path
        self._refuse_idle_keys()
        if path.suffix.lower() in ARRAY_SUFFIXES:
            return self._whole_study(context)
        table = read_table(path, ["file", self.id_column or "subject", *SUBJECT_COLUMNS])
        places = [f"{path}, line {line}" for line in table.index]
        listing = Listing(table, places, str(path), path.name, files=(path,))
        if self.maps:
            return self._with_maps(listing, self.maps, context)
        if not optional_column(table, "file"):
            find_column(
                table, "file", f"{path} (it names each sample's file, unless `maps` is set)"
            )
        files = list(map(self._file, _cells(table, "file")))
        return paired(self._with_files(listing), files, self)

    def folder_of(self, columns: Columns) -> Path:
        return self.path.parent

    def _refuse_idle_keys(self) -> None:
        """Refuse a key that chooses data, where the others would leave it without effect."""
        is_whole_study = self.path.suffix.lower() in ARRAY_SUFFIXES
        if self.variables and not is_whole_study:
            raise InputError("`dataset.variables` needs a .mat or .npz file as `path`. Remove it.")
        if self.variables and self.variable:
            raise InputError("Give `dataset.variable` or `dataset.variables`, not both.")
        if self.maps and is_whole_study:
            raise InputError(
                f"{self.path} would give the data itself, so `dataset.maps` would not be read. "
                "Remove it, or give a table as `path`."
            )

    def _whole_study(self, context: Context) -> Listing:
        table, places = own_table(self.path, self.variables or [self.variable])
        listing = Listing(table, places, str(self.path), self.path.name, files=(self.path,))
        if "index" in table:
            return self._with_files(listing)
        return self._with_maps(listing, self.path, context)

    def _with_maps(self, listing: Listing, path: Path, context: Context) -> Listing:
        maps = MapsFile(path, self, listing.table, listing.origin)
        samples, notes = maps.samples(self.triangle, context.cache)
        files = *image_files(path), *filter(None, with_other_side(path))
        listing = replace(listing, files=(*listing.files, *files), notes=notes)
        if isinstance(samples, Grid):
            return replace(listing, maps=samples)
        return replace(listing, scan=self._completing(listing.table, samples))

    def _with_files(self, listing: Listing) -> Listing:
        if self.triangle:
            raise InputError("`dataset.triangle` is for rows of edges in one file. Remove it.")
        files = [self._file(cell) for cell in _cells(listing.table, "file")]
        same = [self.variable] * len(files)
        variables = _cells(listing.table, "variable") if self.variables else same
        indexed = IndexedFiles(files, variables, _cells(listing.table, "index"))

        def scan(row: int) -> Scan:
            file = files[row]
            if file is None:
                raise InputError("the column `file` is empty. Name the file, or delete the row.")
            return indexed.scan(row) or Scan(file)

        return replace(
            listing,
            scan=self._completing(listing.table, scan),
            files=(*listing.files, *indexed.paths),
        )

    def _completing(
        self, table: pd.DataFrame, bare: Callable[[int], Scan]
    ) -> Callable[[int], Scan]:
        """Adds each row's TR, events and confounds to its data."""
        trs, events, confounds = (_cells(table, name) for name in ("tr", "events", "confounds"))
        subjects, companions = _cells(table, self.id_column or "", *SUBJECT_COLUMNS), Companions()

        def scan(row: int) -> Scan:
            found, tr = bare(row), None if self.tr else _seconds(trs[row])
            given = self._file(events[row]) if self.events else None
            own = found.data if isinstance(found.data, Path) else Path()
            timing = events_at(given, own, subjects[row]) if given else None
            if isinstance(found.data, Path) and not found.volume:
                return companions.scan(found.data, self, tr, timing, self._file(confounds[row]))
            return replace(found, tr=tr, events=timing, confounds=self._file(confounds[row]))

        return scan

    def _file(self, cell: str | None) -> Path | None:
        return None if cell is None else self.path_in(cell, {})


def _cells(table: pd.DataFrame, *names: str) -> list[str | None]:
    column = optional_column(table, *names)
    return [None if is_missing(c) else c for c in table[column]] if column else [None] * len(table)


def _seconds(text: str | None) -> float | None:
    require_no_doubt([text])
    if text is not None and not (is_number(text) and 0 < float(text) <= MAX_TR):
        raise InputError(f"`tr` is '{text}'. Give it as a number of seconds, such as 2 or 0.72.")
    return None if text is None else float(text)
