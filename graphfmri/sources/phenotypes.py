"""Joining a table of people to a table of files."""

from pathlib import Path
from typing import Any

import pandas as pd

from graphfmri.errors import InputError
from graphfmri.io.columns import find_column, id_key, optional_column, text_table
from graphfmri.io.tables import read_table
from graphfmri.sources.listing import SESSION_COLUMNS, SUBJECT_COLUMNS


def subject_column(table: pd.DataFrame, name: str | None, origin: object) -> str:
    if name:
        return find_column(table, name, f"{origin} (dataset.subject)")
    column = optional_column(table, *SUBJECT_COLUMNS)
    if column is None:
        raise InputError(
            f"{origin} has no column `subject` or `participant_id`, so one person's samples could "
            "end up on both sides of a split. Add one, or name it as `dataset.subject`. "
            f"The columns are: {', '.join(table.columns[:25])}."
        )
    return column


def join_phenotypes(
    files: pd.DataFrame, subject: str, path: Path, id_column: str | None = None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """`files` with the columns of the table at `path`, and notes on people who are in only one."""
    people = read_table(path, [id_column] if id_column else SUBJECT_COLUMNS)
    ours, theirs = [subject], [subject_column(people, id_column, path)]
    our_session, their_session = (optional_column(t, *SESSION_COLUMNS) for t in (files, people))
    if our_session and their_session:
        ours.append(our_session)
        theirs.append(their_session)

    records: dict[tuple[str, ...], tuple[int, dict[str, str | None]]] = {}
    for line, record in zip(people.index, people.to_dict("records"), strict=True):
        if record[theirs[0]] is None:
            continue
        key = tuple(id_key(record[column]) for column in theirs)
        first_line, first = records.setdefault(key, (line, record))
        if first != record:
            raise InputError(
                f"{path}, lines {first_line} and {line}: two rows for {record[theirs[0]]}. Keep "
                "one, or give both the table and the files a `session`."
            )
    keys = [tuple(map(id_key, row)) for row in files[ours].to_numpy()]
    on_disk = set(keys)
    if not records.keys() & on_disk:
        raise InputError(
            f"{path}: none of its ids (such as '{people[theirs[0]].iloc[0]}') matches a file's "
            f"(such as '{files[subject].iloc[0]}'). Spell them alike, or name the column of ids "
            "as `dataset.subject`."
        )
    added = {
        column: [records[key][1][column] if key in records else None for key in keys]
        for column in people.columns
        if not optional_column(files, column)
    }
    unmatched = {
        f"a row in {path.name} but no file": [
            r[theirs[0]] for k, (_, r) in records.items() if k not in on_disk
        ],
        f"a file but no row in {path.name}": [
            n for n, k in zip(files[subject], keys, strict=True) if k not in records
        ],
    }
    notes = tuple(_note(what, names) for what, names in unmatched.items() if names)
    return text_table(files.to_dict("list") | added), notes


def _note(what: str, names: list[Any]) -> str:
    unique = list(dict.fromkeys(map(str, names)))
    more = f" and {len(unique) - 5} more" if len(unique) > 5 else ""
    return f"With {what}: {', '.join(unique[:5])}{more}."
