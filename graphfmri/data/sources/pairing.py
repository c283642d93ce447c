"""Which sample of a file belongs to which row of the table.

The file may label its samples, as a column of ids in a table of maps does. Labels and table must
then agree in order, or be joined. Whatever is in doubt is refused, since a wrong pairing gives
plausible numbers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graphfmri.data.table.columns import id_key, label_key, optional_column
from graphfmri.data.table.roles import PERSON, SAVED_INDEX, has_role, holds_ids
from graphfmri.errors import InputError

Labels = dict[str, list[str]]
"""A text for each of the file's samples, by its heading. The heading may be empty."""

NO_SAMPLE = -1
"""In `Pairing.rows`, for a row whose id the file does not have."""


@dataclass(frozen=True)
class Pairing:
    """The sample of a file that each row of a table gets."""

    rows: list[int]
    """For each row of the table, its sample's position in the file, or `NO_SAMPLE`."""
    notes: tuple[str, ...]
    """How they were paired, for the user."""


def pair_rows(
    table: pd.DataFrame,
    labels: Labels,
    *,
    subject: str | None,
    origin: str,
    path: Path,
    n_samples: int,
    noun: str,
) -> Pairing:
    """Return each row's sample: by position if nothing speaks against it, or else by their ids.

    `subject` is the table's column of people, and `origin` its name in messages. The file at
    `path` has `n_samples` with these `labels`, which messages call `noun`, such as "volumes".
    """
    shared = _shared_columns(table, subject, labels, path)
    id_columns = [column for column in shared if column == subject or holds_ids(column)]
    table_keys = {column: _keys(table[column], are_ids=column in id_columns) for column in shared}
    file_keys = {column: _keys(shared[column], are_ids=column in id_columns) for column in shared}
    if n_samples == len(table) and table_keys == file_keys:
        agreement = f", and agree in {_quoted(shared)}" if shared else ""
        note = f"{path.name} and the table are paired by position{agreement}."
        return Pairing(rows=list(range(n_samples)), notes=(note,))

    # The ids alone may not tell the samples apart, as when each person has two conditions.
    for columns in (id_columns, list(shared)):
        samples = _key_rows(file_keys, columns)
        if not samples or len(set(samples)) < len(samples):
            continue
        positions = {key: position for position, key in enumerate(samples)}
        rows = [positions.get(key, NO_SAMPLE) for key in _key_rows(table_keys, columns)]
        if max(rows) == NO_SAMPLE:
            first = columns[0]
            raise InputError(
                f"{path}: none of its ids (such as '{shared[first][0]}') is in the column "
                f"`{first}` of {origin} (such as '{table[first].iloc[0]}'). Spell "
                "them alike, or delete them to pair the rows by position."
            )
        note = f"{path.name} is joined to the table by {_quoted(columns)}."
        return Pairing(rows=rows, notes=(note,))

    if n_samples != len(table):
        raise InputError(
            f"{path} has {n_samples} {noun}, but {origin} lists {len(table)} samples. They must "
            "match one for one, unless both have a column of ids that tells all samples apart."
        )
    differing = next(column for column in shared if table_keys[column] != file_keys[column])
    raise InputError(
        f"{path} and {origin} list `{differing}` in another order, and it does not tell all "
        "samples apart. Sort both alike, or give both a column that does, such as `scan_id`."
    )


def _shared_columns(table: pd.DataFrame, subject: str | None, labels: Labels, path: Path) -> Labels:
    """Return those of the file's labels that the table has too, under the table's names for them.

    Labels are matched by their heading. Until the people are among them, the others are matched
    by their values. Beside a table whose `subject` is p1, p2, p3:

    - p3, p1, p2 under any heading, or under none, are its `subject`;
    - 0, 1, 2 without a heading only number the rows, and are passed over;
    - 2, 0, 1 without a heading are refused, as they may be ids or the numbers of sorted rows.
    """
    shared = {}
    unmatched = {}
    for heading, cells in labels.items():
        column = None if has_role(heading, SAVED_INDEX) else optional_column(table, heading)
        if column:
            shared[column] = cells
        else:
            unmatched[heading] = cells
    for heading, cells in unmatched.items():
        if subject in shared:
            break
        column = _column_by_values(table, subject, heading, _keys(cells), path)
        if column:
            shared[column] = cells
    return shared


def _column_by_values(
    table: pd.DataFrame, subject: str | None, heading: str, keys: list[str], path: Path
) -> str | None:
    """Return the table's column that labels with these keys stand for, or None."""
    candidates = [column for column in table if _has_same_ids(table[column], keys)]
    column = subject if subject in candidates else next(iter(candidates), None)
    numberings = [[str(first + row) for row in range(len(keys))] for first in (0, 1)]
    counts_in_order = keys in numberings
    if has_role(heading, PERSON) and subject and (column or not counts_in_order):
        return column or subject
    counts_in_any_order = sorted(keys) in map(sorted, numberings)
    if not counts_in_any_order:
        return column
    # Row numbers and ids lead to the same pairing only if they are in the table's order.
    ids = _keys(table[subject]) if subject else []
    could_be_the_ids = sorted(keys) == sorted(ids)
    if keys != ids and (could_be_the_ids or not counts_in_order):
        raise InputError(
            f"{path} numbers its rows in another order than the table, and nothing says "
            f"whether those numbers are ids. If so, head them `{subject or 'subject'}`; "
            "if not, delete them."
        )
    return None


def _has_same_ids(column: pd.Series, keys: list[str]) -> bool:
    """Whether a column holds ids, and shares over half of them or of the keys, whichever are fewer.

    Ids a, b, c are those of the keys b, c, d, but not of c, d, e. A column `group` of a, a, b holds
    no ids, since its name does not say so and its values repeat.
    """
    column_keys = set(map(id_key, column))
    is_of_ids = holds_ids(str(column.name)) or len(column_keys) == len(column)
    n_shared = len(column_keys.intersection(keys))
    return is_of_ids and n_shared > min(len(column_keys), len(set(keys))) / 2


def _keys(cells: Iterable[object], are_ids: bool = True) -> list[str]:
    """Return one spelling of each cell. 1.1 and 1.10 are two ids, but otherwise one value."""
    return [id_key(cell if are_ids else label_key(cell)) for cell in cells]


def _key_rows(keys: dict[str, list[str]], columns: Sequence[str]) -> list[tuple[str, ...]]:
    """Return each row's keys in these columns. Without columns there are no rows."""
    return list(zip(*(keys[column] for column in columns), strict=True))


def _quoted(columns: Iterable[str]) -> str:
    return " and ".join(f"`{column}`" for column in columns)
