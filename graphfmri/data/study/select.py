"""Stage 1: list a source, keep the rows that are wanted, and fetch their files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.study.quality import usable
from graphfmri.data.study.samples.conditions import RowFilter, new_name
from graphfmri.data.study.samples.missing import without_codes
from graphfmri.data.study.samples.people import person_columns
from graphfmri.data.study.samples.targets import (
    encode_target,
    target_column,
    target_name,
    unless_unlabelled,
)
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import (
    find_column,
    id_key,
    optional_column,
)
from graphfmri.errors import InputError, Problems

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
    members: dict[str, "Selection"] = field(default_factory=dict)
    """Of a pooled dataset, which has no rows or scans of its own."""

    @property
    def parts(self) -> list["Selection"]:
        """The selections that hold the rows and scans. A plain dataset is a pool of one."""
        return list(self.members.values()) or [self]

    @property
    def subject(self) -> str | None:
        """The column of ids, if there is one."""
        named = self.listing.subject or self.dataset.id_column
        return optional_column(self.listing.table, *([named] if named else SUBJECT_COLUMNS))

    @property
    def images(self) -> list[Path]:
        """The files that hold voxels or vertices."""
        files = (scan.data for scan in self.scans.values() if isinstance(scan.data, Path))
        return [path for path in files if is_image(path) or is_surface(path)]

    @property
    def listed_target(self) -> str | None:
        """The target's column, unless it only comes with the events."""
        return self.row_filter.listed_target

    @property
    def row_filter(self) -> RowFilter:
        listing = self.listing
        needs_target = self.use == "required"
        return RowFilter(self.dataset, listing.table, listing.origin, needs_target)


def listed(dataset: Dataset, context: Context, use: TargetUse) -> Selection:
    """The rows that are wanted, before anything is fetched."""
    listing = _renamed(dataset.list_scans(context), dataset)
    selection = Selection(dataset, listing, use, rows={}, scans={}, problems=())
    row_filter = selection.row_filter
    problems = Problems()
    try:
        rows = _passing_rows(selection, problems)
        samples = row_filter.before_reading(list(rows.values()))
        rows = dict(zip(rows, samples, strict=True))
    except InputError as error:
        problems.add(*error.problems)
        problems.raise_any()
    return replace(selection, rows=rows, problems=tuple(problems.found))


def _renamed(listing: Listing, dataset: Dataset) -> Listing:
    table = listing.table
    names = {find_column(table, old, "dataset.rename"): new for old, new in dataset.rename.items()}
    for old, new in names.items():
        if optional_column(table, new) not in (None, *names):
            raise InputError(f"dataset.rename: '{old}' cannot become '{new}', which is a column.")
    return replace(
        listing,
        table=table.rename(columns=names) if names else table,
        positives={
            names.get(c, c): new_name(v, dataset) or v for c, v in listing.positives.items()
        },
        class_labels={names.get(c, c): v for c, v in listing.class_labels.items()},
    )


def fetched(selection: Selection, alone: bool = True) -> Selection:
    """With its files. Only a dataset that stands `alone` needs more than one class."""
    dataset, listing, rows = selection.dataset, selection.listing, dict(selection.rows)
    use, problems = selection.use, Problems(selection.problems)
    try:
        if use == "required":
            rows = _with_targets(rows, listing, dataset, alone, problems)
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


def _passing_rows(selection: Selection, problems: Problems) -> dict[int, Sample]:
    """Return a sample for each listed row that has the wanted values, by its number."""
    dataset = selection.dataset
    listing = selection.listing
    table = listing.table
    naming: list[str] = []
    if (
        selection.use != "unused"
        or listing.subject
        or dataset.subject
        or optional_column(table, *SUBJECT_COLUMNS)
    ):
        with problems.collect():
            naming = person_columns(table, listing, dataset)
    subject = naming[-1] if naming else None
    passing = selection.row_filter.has_listed_values(subject)

    names = list(table.columns)
    spellings: dict[tuple[str, ...], str] = {}
    rows: dict[int, Sample] = {}
    for number, cells in enumerate(table.to_numpy().tolist()):
        if not passing[number]:
            continue
        columns = without_codes(dict(zip(names, cells, strict=True)), dataset.missing, subject)
        place = listing.places[number]
        if empty := [name for name in naming if columns[name] is None]:
            problems.add(f"{place}: `{empty[0]}` is empty. Name the person, or delete the row.")
            continue
        parts = [str(columns[name]) for name in naming] or [str(number + 1)]
        person = spellings.setdefault(tuple(map(id_key, parts)), "/".join(parts))
        rows[number] = Sample(place, len(rows), person, columns)
    return rows


def _with_targets(
    rows: dict[int, Sample], listing: Listing, dataset: Dataset, alone: bool, problems: Problems
) -> dict[int, Sample]:
    """Report a bad target along with the files' problems, and spare unlabelled rows the reading."""
    if not rows or (
        dataset.events and not optional_column(listing.table, target_name(dataset) or "")
    ):
        return rows
    with problems.collect():
        column = target_column(table_of(rows.values()), dataset, listing.origin)
        rows = {number: unless_unlabelled(row, column) for number, row in rows.items()}
        if listing.scan and alone:
            encode_target(usable(rows.values()), column, dataset, listing.positives.get(column))
    return rows
