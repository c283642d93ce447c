"""Stage 1: list a source, keep the rows that are wanted, and fetch their files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.io.columns import (
    as_labels,
    find_column,
    id_key,
    is_missing,
    matches,
    optional_column,
)
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.sources.phenotypes import subject_column
from graphfmri.study.quality import usable
from graphfmri.study.study import Sample
from graphfmri.study.targets import encode_target, target_column, target_name, unless_unlabelled

TargetUse = Literal["required", "optional", "unused"]
"""An `optional` target may be absent or incomplete. A graph's data have it `unused`."""


@dataclass(frozen=True, eq=False)
class Selection:
    dataset: Dataset
    listing: Listing
    use: TargetUse
    rows: dict[int, Sample]
    """Those that pass `where`, by their number in the listing."""
    scans: dict[int, Scan]
    """The files of the rows that are not left out."""
    problems: tuple[str, ...]
    """They wait for those of the files, so that one pass reports all."""

    @property
    def has_ids(self) -> bool:
        named = self.listing.subject or self.dataset.subject
        return bool(named or optional_column(self.listing.table, *SUBJECT_COLUMNS))


def select(dataset: Dataset, context: Context, use: TargetUse = "required") -> Selection:
    listing, problems = dataset.list_scans(context), Problems()
    try:
        rows = _passing_rows(listing, dataset, use, problems)
        if use == "required":
            rows = _with_targets(rows, listing, dataset, problems)
        usable(rows.values())
        listing.prepare([number for number, row in rows.items() if not row.left_out])
    except InputError as error:
        problems.add(*error.problems)
        problems.raise_any()
    scans = {}
    for number, row in rows.items() if listing.scan else ():
        try:
            scan = listing.scan(number)  # type: ignore[misc]
        except InputError as error:
            if not row.left_out:  # or else its file would only have served to name it
                problems.add(*(f"{row.place}: {problem}" for problem in error.problems))
            continue
        rows[number] = replace(row, file=str(scan.data) if isinstance(scan.data, Path) else "")
        if not row.left_out:
            scans[number] = scan
    if listing.scan and not scans:
        problems.raise_any()
    return Selection(dataset, listing, use, rows, scans, tuple(problems.found))


def _passing_rows(
    listing: Listing, dataset: Dataset, use: TargetUse, problems: Problems
) -> dict[int, Sample]:
    """Conditions of `where` on events wait for the cutting."""
    table = listing.table
    where = {
        name: wanted
        for name, wanted in dataset.where.items()
        if not dataset.events or optional_column(table, name)
    }
    passing = passes(table, where, listing.origin)
    named = listing.subject or dataset.subject
    subject = None
    if use != "unused" or named or optional_column(table, *SUBJECT_COLUMNS):
        with problems.collect():
            subject = subject_column(table, named, listing.origin)

    names = list(table.columns)
    spellings: dict[str, str] = {}
    rows: dict[int, Sample] = {}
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
        rows[number] = Sample(place, len(rows), person, columns)
    return rows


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


def _with_targets(
    rows: dict[int, Sample], listing: Listing, dataset: Dataset, problems: Problems
) -> dict[int, Sample]:
    """Report a bad target along with the files' problems, and spare unlabelled rows the reading."""
    if dataset.events and not optional_column(listing.table, target_name(dataset) or ""):
        return rows
    with problems.collect():
        column = target_column(listing.table, dataset, listing.origin)
        rows = {number: unless_unlabelled(row, column) for number, row in rows.items()}
        if listing.scan:
            encode_target(usable(rows.values()), column, dataset, listing.positives.get(column))
    return rows
