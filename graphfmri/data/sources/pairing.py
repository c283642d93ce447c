"""Which sample of a file belongs to which row of the table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graphfmri.data.table.columns import id_key, label_key, optional_column
from graphfmri.data.table.roles import PERSON, SAVED_INDEX, has_role, holds_ids
from graphfmri.errors import InputError

Labels = dict[str, list[str]]
"""Text for each of the file's samples, by its heading."""


@dataclass(frozen=True)
class Pairing:
    rows: list[int]
    """For each row of the table, its sample's position in the file, or -1."""
    notes: tuple[str, ...]


def pair_rows(
    table: pd.DataFrame,
    subject: str | None,
    origin: str,
    labels: Labels,
    count: int,
    path: Path,
    noun: str,
) -> Pairing:
    """By the ids that both have, or else by position."""
    shared = _shared_columns(table, subject, labels, path)
    ids = [column for column in shared if column == subject or holds_ids(column)]
    ours = {column: _keys(table[column], column in ids) for column in shared}
    theirs = {column: _keys(shared[column], column in ids) for column in shared}
    if count == len(table) and ours == theirs:
        how = f", and agree in {_listed(shared)}" if shared else ""
        note = f"{path.name} and the table are paired by position{how}."
        return Pairing(list(range(count)), (note,))
    for columns in (ids, list(shared)):
        if _is_distinct(theirs[column] for column in columns):
            positions = {key: n for n, key in enumerate(_zipped(theirs[c] for c in columns))}
            rows = [positions.get(key, -1) for key in _zipped(ours[c] for c in columns)]
            if max(rows) < 0:
                raise InputError(
                    f"{path}: none of its ids (such as '{shared[columns[0]][0]}') is in the column "
                    f"`{columns[0]}` of {origin} (such as '{table[columns[0]].iloc[0]}'). Spell "
                    "them alike, or delete them to pair the rows by position."
                )
            return Pairing(rows, (f"{path.name} is joined to the table by {_listed(columns)}.",))
    if count != len(table):
        raise InputError(
            f"{path} has {count} {noun}, but {origin} lists {len(table)} samples. They must match "
            "one for one, unless both have a column of ids that tells all samples apart."
        )
    differing = next(column for column in shared if ours[column] != theirs[column])
    raise InputError(
        f"{path} and {origin} list `{differing}` in another order, and it does not tell all "
        "samples apart. Sort both alike, or give both a column that does, such as `scan_id`."
    )


def _shared_columns(table: pd.DataFrame, subject: str | None, labels: Labels, path: Path) -> Labels:
    """The file's labels, under the table's names for them."""
    shared = {
        column: cells
        for name, cells in labels.items()
        if not has_role(name, SAVED_INDEX) and (column := optional_column(table, name))
    }
    for name, cells in labels.items():
        if subject in shared or (optional_column(table, name) and not has_role(name, SAVED_INDEX)):
            continue
        keys = list(map(id_key, cells))
        like = [column for column in table if _bears(table[column], keys)]
        column = subject if subject in like else next(iter(like), None)
        numbering = [[str(n + first) for n in range(len(keys))] for first in (0, 1)]
        if has_role(name, PERSON) and subject and (column or keys not in numbering):
            shared[column or subject] = cells
        elif sorted(keys) in map(sorted, numbering):
            ids = _keys(table[subject]) if subject else []
            if keys != ids and (keys not in numbering or sorted(keys) == sorted(ids)):
                raise InputError(
                    f"{path} numbers its rows in another order than the table, and nothing says "
                    f"whether those numbers are ids. If so, head them `{subject or 'subject'}`; "
                    "if not, delete them."
                )
        elif column:
            shared[column] = cells
    return shared


def _bears(column: pd.Series, keys: list[str]) -> bool:
    """Whether a column of ids is about the same samples as these keys."""
    own = set(map(id_key, column))
    is_id = holds_ids(str(column.name)) or len(own) == len(column)
    return is_id and 2 * len(own.intersection(keys)) > min(len(own), len(set(keys)))


def _keys(cells: Iterable[object], ids: bool = True) -> list[str]:
    return [id_key(cell if ids else label_key(cell)) for cell in cells]


def _zipped(columns: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
    return list(zip(*columns, strict=True))


def _is_distinct(columns: Iterable[Sequence[str]]) -> bool:
    rows = _zipped(columns)
    return len(set(rows)) == len(rows) > 0


def _listed(columns: Iterable[str]) -> str:
    return " and ".join(f"`{column}`" for column in columns)
