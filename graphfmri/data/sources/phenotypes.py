"""Joining a table of people to a table of files."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset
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

_WANTED, _LINE = "(wanted)", "(line)"


def subject_column(table: pd.DataFrame, name: str | None, origin: object) -> str:
    if name:
        return optional_column(table, name) or find_column(
            table, name, f"{origin} (dataset.subject)"
        )
    column = optional_column(table, *SUBJECT_COLUMNS)
    if column is None:
        raise InputError(
            f"{origin} has no column `subject` or `participant_id`, so one person's samples could "
            "end up on both sides of a split. Add one, or name it as `dataset.subject`. "
            f"The columns are: {', '.join(table.columns[:25])}."
        )
    return column


def join_phenotypes(
    files: pd.DataFrame, subject: str, path: Path, options: Dataset | None = None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """`files` with the columns of the table at `path`, and notes on people who are in only one."""
    id_column = options.id_column if options else None
    people = read_table(path, [id_column] if id_column else SUBJECT_COLUMNS)
    ids = subject_column(people, id_column, path)
    people = people.assign(
        **{_WANTED: _meets(people, files, options.wanted_values if options else {})}
    )
    by_person = defaultdict(list)
    for line, record in zip(people.index, people.to_dict("records"), strict=True):
        if record[ids] is not None:
            by_person[id_key(record[ids])].append(record | {_LINE: line})
    on_disk = set(map(id_key, files[subject]))
    if not by_person.keys() & on_disk:
        raise InputError(
            f"{path}: none of its ids (such as '{people[ids].iloc[0]}') matches a file's "
            f"(such as '{files[subject].iloc[0]}'). Spell them alike, or name the column of ids "
            "as `dataset.subject`."
        )
    sessions = [optional_column(table, *SESSION_COLUMNS) for table in (files, people)]
    shared = {ours: theirs for ours in files if (theirs := optional_column(people, ours))}
    shared.pop(subject, None)
    # A column that the two spell differently throughout says nothing about who is who.
    shared = {
        ours: theirs
        for ours, theirs in shared.items()
        if set(map(id_key, files[ours])) & set(map(id_key, people[theirs]))
    }
    naming = set(map(column_key, options.naming_columns if options else ()))
    for name in (name for name in files if column_key(name) in naming and name not in shared):
        if files.groupby(files[subject].map(id_key))[name].nunique().max() > 1:
            raise InputError(
                f"{path} does not say which `{name}` its rows belong to, and one id is another "
                f"person in each. Give it a column `{name}`, spelt as in the files' paths; or, for "
                f"one table in each folder, write {{{name}}} into `dataset.phenotypes`."
            )
    added = [c for c in people.columns if c != _WANTED and not optional_column(files, c)]
    joined, without_row = [], []
    for file in files.to_dict("records"):
        rows = by_person.get(id_key(file[subject]), [])
        if sessions[0] and sessions[1]:
            rows = [row for row in rows if id_key(row[sessions[1]]) == id_key(file[sessions[0]])]
        for ours, theirs in shared.items():
            own = [row for row in rows if id_key(row[theirs]) == id_key(file[ours])]
            rows = own if own or column_key(ours) in naming else rows
        rows = [row for row in rows if row[_WANTED]] or rows[:1]
        joined.append(file | {column: _cell(rows, column, path, ids) for column in added})
        without_row += [] if rows else [file[subject]]
    without_file = [rows[0][ids] for person, rows in by_person.items() if person not in on_disk]
    unmatched = {
        f"a row in {path.name} but no file": without_file,
        f"a file but no row in {path.name}": without_row,
    }
    return text_table(joined), tuple(
        _note(what, names) for what, names in unmatched.items() if names
    )


def _meets(people: pd.DataFrame, files: pd.DataFrame, where: Conditions) -> Array:
    """Which rows `where` would keep, so that it can choose among a person's rows."""
    met = np.ones(len(people), bool)
    for name, wanted in where.items():
        if (column := optional_column(people, name)) and not optional_column(files, name):
            met &= matches(people[column], wanted, holds_ids(column))
    return met


def _cell(rows: list[dict[str, Any]], column: str, path: Path, ids: str) -> str | None:
    if not rows:
        return None
    first, value = rows[0], rows[0][column]
    for other in rows[1:]:
        if label_key(other[column]) != label_key(value):
            return Doubtful.because(
                value,
                f"{path}, lines {first[_LINE]} and {other[_LINE]}: two rows for {first[ids]} "
                f"differ in `{column}`. If the files' paths tell them apart, name that placeholder "
                "like the table's column, such as {site} or {session}. Or keep one, or choose one "
                "for all files of that id with `dataset.where`.",
            )
    return value


def _note(what: str, names: list[Any]) -> str:
    unique = list(dict.fromkeys(map(str, names)))
    return f"With {what}: {list_with_count(unique, most=5)}."
