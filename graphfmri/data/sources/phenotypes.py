"""Joining a table of people to a table of files."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset, RowCells
from graphfmri.data.sources.listing import SESSION_COLUMNS, SUBJECT_COLUMNS
from graphfmri.data.sources.where import Conditions
from graphfmri.data.table.columns import (
    Doubtful,
    column_key,
    find_column,
    id_key,
    label_key,
    matches,
    optional_column,
    text_table,
)
from graphfmri.data.table.roles import holds_ids
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError, list_with_count

_MOST_COLUMNS_TO_LIST = 25
_MOST_PEOPLE_TO_NAME = 5


@dataclass(frozen=True)
class _Row:
    """One row of the table of people."""

    cells: RowCells
    line: int
    is_wanted: bool
    """Whether `dataset.where` would keep it."""


def subject_column(table: pd.DataFrame, name: str | None, origin: object) -> str:
    """Return the table's column of people: `name`, or else one of the usual names.

    A table without one is refused. `origin` is how the message names the table.
    """
    if name:
        # `find_column` is here for its message. It would also refuse doubtful cells too early.
        column = optional_column(table, name)
        return column or find_column(table, name, f"{origin} (dataset.subject)")
    column = optional_column(table, *SUBJECT_COLUMNS)
    if column is None:
        raise InputError(
            f"{origin} has no column `subject` or `participant_id`, so one person's samples could "
            "end up on both sides of a split. Add one, or name it as `dataset.subject`. "
            f"The columns are: {', '.join(table.columns[:_MOST_COLUMNS_TO_LIST])}."
        )
    return column


def join_phenotypes(
    files: pd.DataFrame, subject: str, path: Path, options: Dataset | None = None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return `files` with the columns of the table at `path`, and notes on people in only one.

    `files` has a row for each file, and its person in the column `subject`. Where a person has
    several rows in the table, a file's session and other columns choose among them, and then
    `dataset.where` does. If the rows that remain differ in a cell, that cell is `Doubtful`.
    """
    id_column = options.id_column if options else None
    people = read_table(path, [id_column] if id_column else SUBJECT_COLUMNS)
    ids = subject_column(people, id_column, path)
    is_wanted = _passes_where(people, files, options.wanted_values if options else {})
    rows_by_person = _rows_by_person(people, ids, is_wanted)
    people_with_files = set(map(id_key, files[subject]))
    if people_with_files.isdisjoint(rows_by_person):
        raise InputError(
            f"{path}: none of its ids (such as '{people[ids].iloc[0]}') matches a file's "
            f"(such as '{files[subject].iloc[0]}'). Spell them alike, or name the column of ids "
            "as `dataset.subject`."
        )
    shared = _shared_columns(files, people, subject)
    naming_keys = set(map(column_key, options.naming_columns if options else ()))
    for name in files:
        if column_key(name) in naming_keys and name not in shared:
            _refuse_repeated_ids(files, subject, name, path)

    file_session = optional_column(files, *SESSION_COLUMNS)
    row_session = optional_column(people, *SESSION_COLUMNS)

    def rows_of(file: RowCells) -> list[_Row]:
        rows = rows_by_person.get(id_key(file[subject]), [])
        if file_session and row_session:
            rows = _rows_with(rows, row_session, file[file_session])
        for file_column, row_column in shared.items():
            agreeing = _rows_with(rows, row_column, file[file_column])
            # Another site's row is another person's. Any other column only chooses among rows.
            if agreeing or column_key(file_column) in naming_keys:
                rows = agreeing
        # If none is wanted, the first gives the values by which `where` leaves the file out.
        return [row for row in rows if row.is_wanted] or rows[:1]

    new_columns = [column for column in people.columns if not optional_column(files, column)]
    joined = []
    without_row = []
    for file in files.to_dict("records"):
        rows = rows_of(file)
        joined.append(file | {column: _cell(rows, column, path, ids) for column in new_columns})
        if not rows:
            without_row.append(file[subject])
    without_file = [
        rows[0].cells[ids]
        for person, rows in rows_by_person.items()
        if person not in people_with_files
    ]
    notes = []
    if without_file:
        notes.append(_note(f"a row in {path.name} but no file", without_file))
    if without_row:
        notes.append(_note(f"a file but no row in {path.name}", without_row))
    return text_table(joined), tuple(notes)


def _passes_where(people: pd.DataFrame, files: pd.DataFrame, where: Conditions) -> Array:
    """Return (n_rows,) whether `where` keeps each row, by the columns that only `people` has."""
    passing = np.ones(len(people), bool)
    for name, wanted in where.items():
        column = optional_column(people, name)
        if column and not optional_column(files, name):
            passing &= matches(people[column], wanted, holds_ids(column))
    return passing


def _rows_by_person(people: pd.DataFrame, ids: str, is_wanted: Array) -> dict[str, list[_Row]]:
    """Return the rows that have an id, by its `id_key`."""
    rows = defaultdict(list)
    for line, cells, wanted in zip(people.index, people.to_dict("records"), is_wanted, strict=True):
        if cells[ids] is not None:
            rows[id_key(cells[ids])].append(_Row(cells, line=line, is_wanted=bool(wanted)))
    return rows


def _shared_columns(files: pd.DataFrame, people: pd.DataFrame, subject: str) -> dict[str, str]:
    """Return the columns besides the id that both tables have, from `files`' name to `people`'s.

    They must have a value in common, or they say nothing about who is who. So `site` of north and
    south is shared with `Site` of North and South, but not with `Site` of 1 and 2.
    """
    shared = {}
    for file_column in files:
        row_column = optional_column(people, file_column)
        if not row_column or file_column == subject:
            continue
        if set(map(id_key, files[file_column])) & set(map(id_key, people[row_column])):
            shared[file_column] = row_column
    return shared


def _refuse_repeated_ids(files: pd.DataFrame, subject: str, name: str, path: Path) -> None:
    """Refuse an id that occurs under two values of `name`, such as a site that the table lacks."""
    values_per_id = files.groupby(files[subject].map(id_key))[name].nunique()
    if values_per_id.max() > 1:
        raise InputError(
            f"{path} does not say which `{name}` its rows belong to, and one id is another "
            f"person in each. Give it a column `{name}`, spelt as in the files' paths; or, for "
            f"one table in each folder, write {{{name}}} into `dataset.phenotypes`."
        )


def _rows_with(rows: list[_Row], column: str, value: str | None) -> list[_Row]:
    return [row for row in rows if id_key(row.cells[column]) == id_key(value)]


def _cell(rows: list[_Row], column: str, path: Path, ids: str) -> str | None:
    """Return the value that a file's rows have in a column. It is `Doubtful` if they differ."""
    if not rows:
        return None
    first = rows[0]
    value = first.cells[column]
    for other in rows[1:]:
        if label_key(other.cells[column]) != label_key(value):
            return Doubtful.because(
                value,
                f"{path}, lines {first.line} and {other.line}: two rows for {first.cells[ids]} "
                f"differ in `{column}`. If the files' paths tell them apart, name that placeholder "
                "like the table's column, such as {site} or {session}. Or keep one, or choose one "
                "for all files of that id with `dataset.where`.",
            )
    return value


def _note(what_they_have: str, ids: list[str | None]) -> str:
    people = list(dict.fromkeys(map(str, ids)))
    return f"With {what_they_have}: {list_with_count(people, most=_MOST_PEOPLE_TO_NAME)}."
