"""Choosing rows: `where`, each row's person, and the target's column."""

import pandas as pd

from graphfmri.arrays import Array
from graphfmri.config.datasets import Dataset
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.io.columns import (
    as_labels,
    find_column,
    id_key,
    is_missing,
    matches,
    optional_column,
    text_table,
)
from graphfmri.sources.listing import SUBJECT_COLUMNS, Listing
from graphfmri.sources.phenotypes import subject_column
from graphfmri.study.candidates import Candidate


def select_rows(
    listing: Listing, dataset: Dataset, needs_subject: bool, problems: Problems
) -> dict[int, Candidate]:
    """The rows that pass `where`, by their number. Conditions on events wait for the cutting."""
    table = listing.table
    where = {
        name: wanted
        for name, wanted in dataset.where.items()
        if not dataset.events or optional_column(table, name)
    }
    passing = passes(table, where, listing.origin)
    named = listing.subject or dataset.subject
    subject = None
    if needs_subject or named or optional_column(table, *SUBJECT_COLUMNS):
        with problems.collect():
            subject = subject_column(table, named, listing.origin)

    names = list(table.columns)
    spellings: dict[str, str] = {}
    rows: dict[int, Candidate] = {}
    for number, cells in enumerate(table.to_numpy().tolist()):
        if not passing[number]:
            continue
        columns = {
            name: None if name != subject and is_missing(cell) else cell
            for name, cell in zip(names, cells, strict=True)
        }
        place = listing.places[number]
        person = columns[subject] if subject else str(number + 1)
        if person is None:
            problems.add(f"{place}: `{subject}` is empty. Name the person, or delete the row.")
            continue
        person = spellings.setdefault(id_key(person), person)
        rows[number] = Candidate(place, len(rows), person, columns)
    return rows


def select_cuts(candidates: list[Candidate], listing: Listing, dataset: Dataset) -> list[Candidate]:
    """Apply the conditions of `where` on the columns that events added."""
    where = {k: v for k, v in dataset.where.items() if not optional_column(listing.table, k)}
    passing = passes(table_of(candidates), where, listing.origin)
    return [
        candidate
        for candidate, passed in zip(candidates, passing, strict=True)
        if passed or not candidate.segments  # never cut, but still to be reported
    ]


def passes(table: pd.DataFrame, where: dict[str, list[str]], origin: str) -> Array:
    """Which rows have the wanted values. A value that no row has is taken for a typing error."""
    passing = pd.Series(True, table.index).to_numpy()
    problems = Problems()
    for name, wanted in where.items():
        with problems.collect():
            values = table[find_column(table, name, f"{origin} (dataset.where)")]
            for value in wanted:
                if not matches(values.drop_duplicates(), [value]).any():
                    problems.add(
                        f"{origin} (dataset.where): no row has '{value}' as its `{name}`. "
                        f"{suggest(value, as_labels(values)[1])}"
                    )
            passing = passing & matches(values, wanted)
    problems.raise_any()
    if not passing.any():
        raise InputError(f"{origin}: no row meets all conditions of `dataset.where`. Loosen them.")
    return passing


def table_of(candidates: list[Candidate]) -> pd.DataFrame:
    return text_table([candidate.columns for candidate in candidates])


def target_name(dataset: Dataset) -> str | None:
    return dataset.target or (dataset.events.column if dataset.events else None)


def target_column(table: pd.DataFrame, dataset: Dataset, origin: str) -> str:
    name = target_name(dataset)
    if name is None:
        raise InputError(f"Set `dataset.target` to the column to predict. {suggest('', table)}")
    if dataset.events and dataset.events.unit == "run" and not optional_column(table, name):
        origin += " (the other columns of events files need `events.unit: block`)"
    return find_column(table, name, f"{origin} (dataset.target)")


def leave_out_unlabelled(candidates: list[Candidate], column: str) -> None:
    for candidate in candidates:
        if candidate.left_out is None and is_missing(candidate.columns.get(column)):
            candidate.left_out = f"no value for `{column}`"
