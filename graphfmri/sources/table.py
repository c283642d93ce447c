"""A table with one row for each sample."""

import os
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.arrays import Arrays
from graphfmri.errors import InputError, advising
from graphfmri.io.arrays import SeveralArraysError, read_grid
from graphfmri.io.columns import (
    as_numbers,
    find_column,
    id_key,
    is_missing,
    is_number,
    optional_column,
)
from graphfmri.io.files import hash_files
from graphfmri.io.grid import Grid
from graphfmri.io.nifti import is_image
from graphfmri.io.tables import read_table
from graphfmri.limits import MAX_TR
from graphfmri.options import ConfigPath
from graphfmri.runtime.cache import Cache, key_of, pack_facts, unpack_facts
from graphfmri.sources.companions import Companions
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan


class TableSource(Dataset):
    """A table with one row for each sample."""

    source: Literal["table"] = "table"
    path: ConfigPath
    """The table. Its `file` column names each sample's file; `tr`, `events` and `confounds`
    columns are optional."""
    maps: ConfigPath | None = None
    """In place of a `file` column: one samples x regions matrix whose rows match the table's."""

    def list_scans(self, context: Context) -> Listing:
        path = self.path
        table = read_table(path, ["file", self.subject or "subject", *SUBJECT_COLUMNS])
        places = [f"{path}, line {line}" for line in table.index]
        if self.maps:
            maps = _matching(read_maps(self.maps, self.variable, context.cache), table, self)
            return Listing(table, places, str(path), path.name, maps=maps, files=(path, self.maps))

        find_column(table, "file", f"{path} (it names each sample's file, unless `maps` is set)")
        columns = {
            name: table[column].tolist()
            for name in ("file", "tr", "events", "confounds")
            if (column := optional_column(table, name))
        }
        companions = Companions()

        def cell(name: str, row: int) -> str | None:
            return (
                None
                if name not in columns or is_missing(columns[name][row])
                else columns[name][row]
            )

        def file(name: str, row: int) -> Path | None:
            text = cell(name, row)
            return _resolve(text, path) if text else None

        def scan(row: int) -> Scan:
            data = file("file", row)
            if data is None:
                raise InputError("the column `file` is empty. Name the file, or delete the row.")
            tr = None if self.tr else _seconds(cell("tr", row))
            return companions.scan(data, self, tr, file("events", row), file("confounds", row))

        return Listing(table, places, str(path), path.name, scan, files=(path,))


def _resolve(text: str, table: Path) -> Path:
    """The file that a cell of the table names."""
    written = Path(os.path.expanduser(os.path.expandvars(text).replace("\\", "/")))  # noqa: PTH111
    return Path(os.path.normpath(table.parent / written))


def _seconds(text: str | None) -> float | None:
    if text is not None and not (is_number(text) and 0 < float(text) <= MAX_TR):
        raise InputError(f"`tr` is '{text}'. Give it as a number of seconds, such as 2 or 0.72.")
    return None if text is None else float(text)


def _matching(maps: Grid, table: pd.DataFrame, options: TableSource) -> Grid:
    """The maps with one row for each row of the table."""
    n_rows, n_columns = maps.values.shape
    if n_rows != len(table) == n_columns:
        maps = Grid(maps.values.T.copy(), maps.row_names, maps.column_names)
    elif n_rows != len(table):
        raise InputError(
            f"{options.maps} has {n_rows} rows of {n_columns} values, but {options.path} lists "
            f"{len(table)} samples. They must match row for row."
        )
    for name in maps.column_names or []:
        if not is_number(name) and optional_column(table, name):
            raise InputError(
                f"{options.maps}: the column '{name}' is also in {options.path}, and would be read "
                "as a region. Keep only regions in the maps file."
            )
    if maps.row_names and as_numbers(maps.row_names) is None:
        ids = list(map(id_key, maps.row_names))
        columns = [list(map(id_key, table[column])) for column in table]
        if ids not in columns and sorted(ids) in map(sorted, columns):
            raise InputError(
                f"{options.maps} names the samples of {options.path} in another order. Sort both "
                "files alike."
            )
    return maps


def read_maps(path: Path, variable: str | None, cache: Cache) -> Grid:
    """A samples x regions matrix, from the cache where it can be."""

    def parse() -> Arrays:
        if is_image(path):
            raise InputError(
                f"{path} is an image, but `maps` takes a samples x regions matrix. Name one 3D "
                "image for each sample in the table's `file` column."
            )
        with advising("Name one as `dataset.variable`.", SeveralArraysError):
            grid = read_grid(path, variable, skip_empty_rows=True)
        return {"values": grid.values, **pack_facts(columns=grid.column_names, rows=grid.row_names)}

    entry = cache.fetch("values", key_of("maps", *hash_files([path]).values(), variable), parse)
    names = unpack_facts(entry)
    return Grid(entry["values"], names["columns"], names["rows"])
