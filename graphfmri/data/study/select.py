"""Stage 1: list a source, keep the rows that are wanted, and fetch their files.

`list_rows` and `fetch_files` are apart, since a pool applies its own `where` between them.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.study.quality import require_remaining
from graphfmri.data.study.samples.conditions import RowFilter, new_name
from graphfmri.data.study.samples.missing import without_codes
from graphfmri.data.study.samples.people import person_columns
from graphfmri.data.study.samples.targets import (
    encode_target,
    left_out_if_unlabelled,
    require_target_column,
)
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import find_column, id_key, optional_column
from graphfmri.errors import InputError, Problems

TargetUse = Literal["required", "optional", "unused"]
"""What is asked of the target. It is `required` wherever a model is fitted. In `predict` it is
`optional`, and may be absent or incomplete. The data behind a group graph have it `unused`."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The wanted rows of a dataset and their files. A pool has them in its `members`."""

    dataset: Dataset
    listing: Listing
    use: TargetUse
    rows: dict[int, Sample] = field(default_factory=dict)
    """Those that have the values in `where`, by their number in the listing."""
    scans: dict[int, Scan] = field(default_factory=dict)
    """By number, the files of the rows that are not left out. Empty for a matrix of maps."""
    problems: tuple[str, ...] = ()
    """Faults of single rows. They wait for those of the files, so that one pass reports all."""
    members: dict[str, "Selection"] = field(default_factory=dict)
    """By name, the datasets of a pool, which has no rows or scans of its own."""

    @property
    def parts(self) -> list["Selection"]:
        """The selections that hold the rows and scans. A plain dataset is a pool of one."""
        return list(self.members.values()) or [self]

    @property
    def subject(self) -> str | None:
        """The column of ids, if there is one."""
        stated = self.listing.subject or self.dataset.id_column
        names = [stated] if stated else SUBJECT_COLUMNS
        return optional_column(self.listing.table, *names)

    @property
    def images(self) -> list[Path]:
        """The files that hold voxels or vertices."""
        paths = [scan.data for scan in self.scans.values() if isinstance(scan.data, Path)]
        return [path for path in paths if is_image(path) or is_surface(path)]

    @property
    def listed_target(self) -> str | None:
        """The target's column, unless it only comes with the events."""
        return self.row_filter.listed_target

    @property
    def row_filter(self) -> RowFilter:
        return RowFilter(
            dataset=self.dataset,
            listed=self.listing.table,
            origin=self.listing.table_name,
            needs_target=self.use == "required",
        )


def list_rows(dataset: Dataset, context: Context, use: TargetUse) -> Selection:
    """Return a selection of the wanted rows, for which no file has been fetched yet."""
    listing = _with_renamed_columns(dataset.list_scans(context), dataset)
    selection = Selection(dataset, listing, use)
    problems = Problems()
    try:
        rows = _rows_with_wanted_values(selection, problems)
        samples = selection.row_filter.before_reading(list(rows.values()))
    except InputError as error:  # it cannot wait, so it is raised with those that were waiting
        problems.add(*error.problems)
        problems.raise_any()
    return replace(
        selection, rows=dict(zip(rows, samples, strict=True)), problems=tuple(problems.messages)
    )


def _with_renamed_columns(listing: Listing, dataset: Dataset) -> Listing:
    """Return the listing after `dataset.rename`, with its positive classes as `recode` has them."""
    table = listing.table
    new_names = {
        find_column(table, old, "dataset.rename"): new for old, new in dataset.rename.items()
    }
    for old, new in new_names.items():
        namesake = optional_column(table, new)
        if namesake is not None and namesake not in new_names:
            raise InputError(f"dataset.rename: '{old}' cannot become '{new}', which is a column.")
    positives = {
        new_names.get(column, column): new_name(positive, dataset) or positive
        for column, positive in listing.positives.items()
    }
    class_labels = {
        new_names.get(column, column): labels for column, labels in listing.class_labels.items()
    }
    if new_names:
        table = table.rename(columns=new_names)
    return replace(listing, table=table, positives=positives, class_labels=class_labels)


def _rows_with_wanted_values(selection: Selection, problems: Problems) -> dict[int, Sample]:
    """Return a sample for each listed row that has the values in `where`, by its number."""
    listing = selection.listing
    id_columns = _id_columns(selection, problems)
    subject_column = id_columns[-1] if id_columns else None
    is_wanted = selection.row_filter.has_listed_values(subject_column)

    column_names = list(listing.table.columns)
    first_spellings: dict[tuple[str, ...], str] = {}  # `sub-01` and `1` are one person
    rows: dict[int, Sample] = {}
    for number, cells in enumerate(listing.table.to_numpy().tolist()):
        if not is_wanted[number]:
            continue
        as_written = dict(zip(column_names, cells, strict=True))
        columns = without_codes(as_written, selection.dataset.missing, subject_column)
        place = listing.row_names[number]
        empty = [name for name in id_columns if columns[name] is None]
        if empty:
            problems.add(f"{place}: `{empty[0]}` is empty. Name the person, or delete the row.")
            continue
        id_parts = [str(columns[name]) for name in id_columns] or [str(number + 1)]
        person = first_spellings.setdefault(tuple(map(id_key, id_parts)), "/".join(id_parts))
        rows[number] = Sample(place=place, position=len(rows), subject=person, columns=columns)
    return rows


def _id_columns(selection: Selection, problems: Problems) -> list[str]:
    """Return the columns that name a person. Only a graph's data may do without any."""
    dataset = selection.dataset
    listing = selection.listing
    has_ids = listing.subject or dataset.subject or optional_column(listing.table, *SUBJECT_COLUMNS)
    if has_ids or selection.use != "unused":
        with problems.collect():
            return person_columns(listing.table, listing, dataset)
    return []


def fetch_files(selection: Selection, is_member: bool = False) -> Selection:
    """Return the selection with the files of those rows that are not left out.

    A member of a pool may have only one class, since the other can come from another member.
    """
    rows = selection.rows
    problems = Problems(selection.problems)
    try:
        if selection.use == "required":
            rows = _rows_with_checked_target(selection, is_member, problems)
        require_remaining(rows.values())
        selection.listing.prepare([number for number, row in rows.items() if not row.left_out])
    except InputError as error:  # it cannot wait, so it is raised with those that were waiting
        problems.add(*error.problems)
        problems.raise_any()
    rows, scans = _find_scans(rows, selection.listing, problems)
    return replace(selection, rows=rows, scans=scans, problems=tuple(problems.messages))


def _rows_with_checked_target(
    selection: Selection, is_member: bool, problems: Problems
) -> dict[int, Sample]:
    """Return the rows, with those that lack a target left out, which spares them the reading.

    A target that cannot be predicted goes to `problems`, to be reported along with the files'.
    """
    dataset = selection.dataset
    listing = selection.listing
    rows = selection.rows
    comes_with_events = dataset.events and not selection.listed_target
    if not rows or comes_with_events:
        return rows
    with problems.collect():
        column = require_target_column(table_of(rows.values()), dataset, listing.table_name)
        rows = {number: left_out_if_unlabelled(row, column) for number, row in rows.items()}
        if listing.scan and not is_member:
            # Only for its refusals. Stage 5 encodes the samples that are left by then.
            labelled = require_remaining(rows.values())
            encode_target(labelled, column, dataset, listing.positives.get(column))
    return rows


def _find_scans(
    rows: dict[int, Sample], listing: Listing, problems: Problems
) -> tuple[dict[int, Sample], dict[int, Scan]]:
    """Return the rows with the names of their files, and the scans of those not left out."""
    if listing.scan is None:  # a matrix of maps was read along with the table
        return rows, {}
    named_rows = dict(rows)
    scans = {}
    for number, row in rows.items():
        try:
            scan = listing.scan(number)
        except InputError as error:
            if not row.left_out:  # or else its file would only have served to name it
                problems.add(*(f"{row.place}: {problem}" for problem in error.problems))
            continue
        file = str(scan.data) if isinstance(scan.data, Path) else ""
        named_rows[number] = replace(row, file=file)
        if not row.left_out:
            scans[number] = scan
    if not scans:
        problems.raise_any()
    return named_rows, scans
