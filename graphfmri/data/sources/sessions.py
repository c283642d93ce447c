"""BIDS's `sessions.tsv`: what changes between a person's sessions, such as their age."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graphfmri.data.sources.dataset import RowCells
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
"""The key of a run whose name gives no session."""


@dataclass(frozen=True)
class _Session:
    """One row of a file of sessions."""

    place: str
    """How messages name the row."""
    cells: RowCells
    """By the `column_key` of their headings."""


@dataclass(frozen=True)
class _Run:
    """What the files of sessions say about one run."""

    session: _Session | None
    """The row of its session, if there is one."""
    sessions_of_person: list[_Session]
    person_has_several: bool
    """Whether its person has several sessions, by those files or by the names of the runs."""


Sessions = dict[str, dict[str, _Session]]
"""By the `id_key` of the person, and then of the session."""


def session_files(people: Sequence[str], folders: Sequence[Path]) -> dict[Path, str | None]:
    """Return the files of sessions in these datasets, each with its person or None for everyone."""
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
    """Return the table of runs, with the values of each run's session in place of its person's.

    The `settled` columns stay as they are. Where a session contradicts the user's own table of
    `phenotypes`, which outranks a `participants.tsv`, the cell becomes doubtful.
    """
    sessions, headings = _read_sessions(files)
    runs = _runs(table, sessions)
    settled_keys = set(map(column_key, settled))
    columns = {name: table[name].tolist() for name in table}
    for key, heading in headings.items():
        if key not in settled_keys:
            name = optional_column(table, heading) or heading
            person_cells = columns.get(name, [None] * len(table))
            columns[name] = _joined_column(runs, person_cells, name, phenotypes)
    return text_table(columns)


def _runs(table: pd.DataFrame, sessions: Sessions) -> list[_Run]:
    """Return what the sessions say about each row of the table."""
    people = table["subject"].map(id_key).tolist()
    visits = [_NO_SESSION] * len(table)
    if "session" in table:
        visits = list(map(id_key, table["session"]))
    known_visits = {person: set(sessions[person]) for person in people}
    for person, visit in zip(people, visits, strict=True):
        if visit != _NO_SESSION:
            known_visits[person].add(visit)
    return [
        _Run(
            session=_session_of(sessions[person], visit),
            sessions_of_person=list(sessions[person].values()),
            person_has_several=len(known_visits[person]) > 1,
        )
        for person, visit in zip(people, visits, strict=True)
    ]


def _joined_column(
    runs: list[_Run], person_cells: list[str | None], name: str, phenotypes: Path | None
) -> list[str | None]:
    """Return each run's cell of one column: its session's, or else its person's if that can hold.

    A person's `sex` fills a session without one. Their `age` does not, once anyone's age is seen
    to differ in a session: an age at the first visit is not that at the third.
    """
    key = column_key(name)
    changes_over_time = any(
        _differ(person_cell, session.cells.get(key))
        for run, person_cell in zip(runs, person_cells, strict=True)
        for session in run.sessions_of_person
    )
    cells: list[str | None] = []
    for run, person_cell in zip(runs, person_cells, strict=True):
        session_cell = run.session.cells.get(key) if run.session else None
        if phenotypes and run.session and _differ(person_cell, session_cell):
            doubt = (
                f"{run.session.place}: `{name}` is {session_cell}, but {person_cell} in "
                f"{phenotypes}. Rename that column there, and use the name of the one that you "
                "mean."
            )
            cells.append(Doubtful.because(person_cell, doubt))
        elif not is_missing(session_cell):
            cells.append(session_cell)
        elif changes_over_time and run.person_has_several and not phenotypes:
            cells.append(None)
        else:
            cells.append(person_cell)
    return cells


def _read_sessions(files: dict[Path, str | None]) -> tuple[Sessions, dict[str, str]]:
    """Return all sessions, and the first spelling of each heading by its key. Earlier files win."""
    sessions: Sessions = defaultdict(dict)
    headings: dict[str, str] = {}
    for path, owner in files.items():
        file_sessions, file_headings = _read_session_file(path, owner)
        headings = file_headings | headings
        for (person, visit), session in file_sessions.items():
            earlier = sessions[person].get(visit, session)
            sessions[person][visit] = _Session(earlier.place, session.cells | earlier.cells)
    return sessions, headings


def _read_session_file(
    path: Path, owner: str | None
) -> tuple[dict[tuple[str, str], _Session], dict[str, str]]:
    """Return one file's sessions by the keys of person and session, and its headings by key.

    `owner` is the person whom it is about, or None if it has a column of people.
    """
    table = read_table(path, SESSION_COLUMNS)
    session_column = optional_column(table, *SESSION_COLUMNS)
    if session_column is None:
        raise InputError(f"{path} has no column `session_id`. Add it, as BIDS requires.")
    people = [owner] * len(table) if owner else table[subject_column(table, None, path)]
    id_keys = set(map(column_key, [*SESSION_COLUMNS, *SUBJECT_COLUMNS]))
    headings = {column_key(name): name for name in table if column_key(name) not in id_keys}
    sessions: dict[tuple[str, str], _Session] = {}
    for person, line, record in zip(people, table.index, table.to_dict("records"), strict=True):
        place = f"{path}, line {line}"
        visit = record[session_column]
        if visit is None:
            raise InputError(f"{place}: `{session_column}` is empty. Fill it in.")
        session = _Session(place, {key: record[heading] for key, heading in headings.items()})
        first = sessions.setdefault((id_key(person), id_key(visit)), session)
        if first.cells != session.cells:
            raise InputError(f"{place}: a second row for {visit}. Keep one.")
    return sessions, headings


def _session_of(sessions: dict[str, _Session], visit: str) -> _Session | None:
    """Return a run's session among its person's. A run whose name gives none has the only one."""
    if visit == _NO_SESSION and len(sessions) == 1:
        return next(iter(sessions.values()))
    return sessions.get(visit)


def _differ(first: str | None, second: str | None) -> bool:
    """Whether both cells have a value, and not the same one."""
    if is_missing(first) or is_missing(second):
        return False
    return label_key(first) != label_key(second)
