"""BIDS's `sessions.tsv`: what changes between a person's sessions, such as their age."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graphfmri.data.sources.listing import SESSION_COLUMNS, SUBJECT_COLUMNS
from graphfmri.data.sources.phenotypes import subject_column
from graphfmri.data.table.columns import (
    Doubtful,
    column_key,
    id_key,
    is_missing,
    label_key,
    optional_column,
    text_table,
)
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError

_NO_SESSION = id_key(None)


@dataclass(frozen=True)
class _Session:
    """One row of a file of sessions."""

    place: str
    cells: dict[str, str | None]
    """By the `column_key` of their headings."""


Sessions = dict[str, dict[str, _Session]]
"""By the `id_key` of the person, and then of the session."""


def session_files(people: Sequence[str], folders: Sequence[Path]) -> dict[Path, str | None]:
    """The files of sessions in these datasets, each with its person; None for one of everyone."""
    candidates: dict[Path, str | None] = {}
    for folder in folders:
        candidates |= {folder / person / f"{person}_sessions.tsv": person for person in people}
        candidates[folder / "sessions.tsv"] = None
    return {path: person for path, person in candidates.items() if path.is_file()}


def join_sessions(
    table: pd.DataFrame,
    files: dict[Path, str | None],
    settled: Sequence[str],
    phenotypes: Path | None,
) -> pd.DataFrame:
    """The table of runs, with each run's session's values in place of its person's.

    The `settled` columns stay as they are. Where a session contradicts the user's own table of
    `phenotypes`, which outranks a `participants.tsv`, the cell becomes doubtful.
    """
    sessions, headings = _read_sessions(files)
    people = table["subject"].map(id_key).tolist()
    visits = list(map(id_key, table["session"] if "session" in table else [None] * len(table)))
    known_visits = {person: set(sessions[person]) for person in people}
    for person, visit in zip(people, visits, strict=True):
        if visit != _NO_SESSION:
            known_visits[person].add(visit)
    columns = {name: table[name].tolist() for name in table}
    for key, heading in headings.items():
        if key in map(column_key, settled):
            continue
        name = optional_column(table, heading) or heading
        person_cells = columns.get(name, [None] * len(table))
        changes = any(
            _differ(cell, session.cells.get(key))
            for person, cell in zip(people, person_cells, strict=True)
            for session in sessions[person].values()
        )
        cells: list[str | None] = []
        for person, visit, of_person in zip(people, visits, person_cells, strict=True):
            session = _session_of(sessions[person], visit)
            of_session = session.cells.get(key) if session else None
            if phenotypes and session and _differ(of_person, of_session):
                doubt = (
                    f"{session.place}: `{name}` is {of_session}, but {of_person} in {phenotypes}. "
                    "Rename that column there, and use the name of the one that you mean."
                )
                cells.append(Doubtful.because(of_person, doubt))
            elif not is_missing(of_session):
                cells.append(of_session)
            elif changes and len(known_visits[person]) > 1 and not phenotypes:
                cells.append(None)  # an age at the first visit is not that at the third
            else:
                cells.append(of_person)
        columns[name] = cells
    return text_table(columns)


def _read_sessions(files: dict[Path, str | None]) -> tuple[Sessions, dict[str, str]]:
    """All sessions, and the first spelling of each heading by its key. Earlier files win."""
    sessions: Sessions = defaultdict(dict)
    headings: dict[str, str] = {}
    for path, owner in files.items():
        rows = read_table(path, SESSION_COLUMNS)
        session_column = optional_column(rows, *SESSION_COLUMNS)
        if session_column is None:
            raise InputError(f"{path} has no column `session_id`. Add it, as BIDS requires.")
        people = [owner] * len(rows) if owner else rows[subject_column(rows, None, path)]
        naming = set(map(column_key, [*SESSION_COLUMNS, *SUBJECT_COLUMNS]))
        keys = {name: column_key(name) for name in rows if column_key(name) not in naming}
        headings = {key: name for name, key in keys.items()} | headings
        seen: dict[tuple[str, str], _Session] = {}
        for person, line, record in zip(people, rows.index, rows.to_dict("records"), strict=True):
            if record[session_column] is None:
                raise InputError(f"{path}, line {line}: `{session_column}` is empty. Fill it in.")
            session = _Session(f"{path}, line {line}", {keys[n]: record[n] for n in keys})
            person_key = id_key(person)
            visit = id_key(record[session_column])
            if seen.setdefault((person_key, visit), session).cells != session.cells:
                raise InputError(
                    f"{session.place}: a second row for {record[session_column]}. Keep one."
                )
            earlier = sessions[person_key].get(visit, session)
            sessions[person_key][visit] = _Session(earlier.place, session.cells | earlier.cells)
    return sessions, headings


def _session_of(sessions: dict[str, _Session], visit: str) -> _Session | None:
    """A run's session. A run whose name gives none has its person's only one."""
    if visit == _NO_SESSION and len(sessions) == 1:
        return next(iter(sessions.values()))
    return sessions.get(visit)


def _differ(first: str | None, second: str | None) -> bool:
    return not (is_missing(first) or is_missing(second) or label_key(first) == label_key(second))
