"""A pooled dataset: its members are selected, read and cleaned apart, and go on as one study."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context, Listing
from graphfmri.data.sources.pooled import MEMBER, PooledSource
from graphfmri.data.study.clean import Cleaning, refuse_series_options
from graphfmri.data.study.pool.pooled_sites import (
    SITE,
    PooledSites,
    member_site_columns,
    pooled_sites,
)
from graphfmri.data.study.read import Reading
from graphfmri.data.study.samples.conditions import RowFilter, new_name
from graphfmri.data.study.samples.motion_columns import names_motion
from graphfmri.data.study.samples.people import require_own_ids
from graphfmri.data.study.samples.targets import target_column, target_name, unless_unlabelled
from graphfmri.data.study.scans.runs import CleanedRun, Cleaner
from graphfmri.data.study.select import Selection, TargetUse, fetched, listed
from graphfmri.data.study.study import Sample, remaining, table_of
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    column_key,
    label_key,
    optional_column,
)
from graphfmri.errors import InputError, Problems

SUBJECT = "subject"
_ORIGIN = "The pooled datasets"


def select_members(pooled: PooledSource, context: Context, use: TargetUse) -> Selection:
    """Return the members' wanted rows and their files.

    The `where` beside `datasets` applies before anything is downloaded, as far as it can.
    """
    if pooled.rename:
        raise InputError(
            "`rename` beside `datasets` would change nothing. Move it into each member that has "
            "the column."
        )
    members = {}
    problems = Problems()
    for name, member_dataset in pooled.datasets.items():
        with _of(name, problems):
            members[name] = listed(member_dataset, context, use)
    problems.raise_any()
    target = pooled.target or _first_target(members)
    events = next(filter(None, (member.dataset.events for member in members.values())), None)
    dataset = pooled.model_copy(update={"target": target, "events": events})

    rows = _listed_as_one(members, dataset)
    table = _known_before_reading(table_of(rows), members, dataset)
    row_filter = RowFilter(dataset, table, _ORIGIN, needs_target=use == "required")
    wanted = _wanted_rows(members, rows, row_filter)
    for name, member_rows in wanted.items():
        with _of(name, problems):
            members[name] = fetched(replace(members[name], rows=member_rows), alone=False)
            problems.add(*(f"In '{name}': {problem}" for problem in members[name].problems))
    problems.raise_any()
    members = {name: members[name] for name in wanted}
    listing = _listing(members, table, dataset)
    return Selection(dataset, listing, use, rows={}, scans={}, problems=(), members=members)


def _listed_as_one(members: dict[str, Selection], pooled: Dataset) -> list[Sample]:
    """Return all members' rows in order, with the pool's ids, sites and target."""
    rows = {name: list(member.rows.values()) for name, member in members.items()}
    # A doubt about the sites can wait until `where` has chosen the rows.
    site_names = {
        name: member_site_columns(rows[name], member, pooled.site, may_ask=False)
        for name, member in members.items()
    }
    return _as_one(rows, members, pooled.target, pooled_sites(rows, site_names, pooled.site))


def _known_before_reading(
    table: pd.DataFrame, members: dict[str, Selection], pooled: Dataset
) -> pd.DataFrame:
    """Return the table without the columns that some member may only get from its files."""
    waiting = set()
    for name in pooled.ranges:
        all_list_it = all(optional_column(m.listing.table, name) for m in members.values())
        if names_motion(table, name) and not all_list_it:
            waiting.add(column_key(name))
    if pooled.events and not all(member.listed_target for member in members.values()):
        waiting.add(column_key(pooled.target or ""))
    return table[[name for name in table if column_key(name) not in waiting]]


def _wanted_rows(
    members: dict[str, Selection], pooled_rows: list[Sample], row_filter: RowFilter
) -> dict[str, dict[int, Sample]]:
    """Return the rows of each member that pass the pool's filter, by their number in its listing.

    `pooled_rows` are all members' rows in order, with the pool's columns. A member learns only
    which rows are dropped or left out: it keeps its own columns and its own names for the classes.
    A member without a wanted row has no entry.
    """
    addresses = [(name, number) for name, member in members.items() for number in member.rows]
    passing = np.flatnonzero(row_filter.has_listed_values(SUBJECT))
    filtered = row_filter.before_reading([pooled_rows[index] for index in passing])
    target = row_filter.listed_target

    wanted: dict[str, dict[int, Sample]] = {}
    for index, row in zip(passing, filtered, strict=True):
        # `recode: {3: null}` spares those rows the reading. A member sees to its own empty cells.
        if row_filter.needs_target and target and pooled_rows[index].columns[target] is not None:
            row = unless_unlabelled(row, target)
        name, number = addresses[index]
        member_row = replace(members[name].rows[number], left_out=row.left_out)
        wanted.setdefault(name, {})[number] = member_row
    return wanted


def _of(name: str, problems: Problems) -> AbstractContextManager[None]:
    return problems.collect(f"In '{name}': ")


def _first_target(members: dict[str, Selection]) -> str | None:
    return next(
        filter(None, (m.listed_target or target_name(m.dataset) for m in members.values())), None
    )


def _listing(members: dict[str, Selection], table: pd.DataFrame, pooled: Dataset) -> Listing:
    parts, target = [member.listing for member in members.values()], str(pooled.target)
    positives = {m.listing.positives.get(str(m.listed_target)) for m in members.values()} - {None}
    labels = [m.listing.class_labels.get(str(m.listed_target), {}) for m in members.values()]
    return Listing(
        table,
        [],
        _ORIGIN,
        " and ".join(f"{name} ({member.listing.description})" for name, member in members.items()),
        subject=SUBJECT,
        positives={target: str(new_name(positives.pop(), pooled))} if len(positives) == 1 else {},
        class_labels={target: labels[0]} if all(own == labels[0] for own in labels) else {},
        files=tuple(path for part in parts for path in part.files),
        simulated=any(part.simulated for part in parts),
        notes=tuple(f"In '{n}': {note}" for n, m in members.items() for note in m.listing.notes),
        methods=tuple(sentence for part in parts for sentence in part.methods),
        citations=tuple(citation for part in parts for citation in part.citations),
    )


def _as_one(
    samples: dict[str, list[Sample]],
    members: dict[str, Selection],
    target: str | None,
    sites: PooledSites,
) -> list[Sample]:
    """All samples, with one spelling for each column, and ids and sites that name their member."""
    spelling = {column_key(name): name for name in (SUBJECT, SITE, MEMBER, target or "")}

    def spelt(column: str) -> str:
        return spelling.setdefault(column_key(column), column)

    pooled = []
    for name, rows in samples.items():
        table = table_of(rows)
        member_target = optional_column(table, target_name(members[name].dataset) or "")
        names = {column: spelt(column) for column in table}
        added = {
            spelt(column): cells[name] for column, cells in sites.added.items() if name in cells
        }
        for row, sample in enumerate(rows):
            subject = f"{name}/{sample.subject}"
            columns = {names[column]: cell for column, cell in sample.columns.items()}
            columns |= {SUBJECT: subject, MEMBER: name}
            columns |= {column: cells[row] for column, cells in added.items()}
            if target:
                columns[target] = sample.columns.get(member_target or "")
            place = f"{sample.place} in '{name}'"
            pooled.append(
                replace(
                    sample, place=place, subject=subject, own_id=sample.subject, columns=columns
                )
            )
    return pooled


def joined(
    selection: Selection, readings: Sequence[Reading], cleanings: Sequence[Cleaning]
) -> tuple[Selection, Reading, Cleaning]:
    members, dataset, problems = selection.members, selection.dataset, Problems()
    if readings[0].kind != "series":
        refuse_series_options(dataset, readings[0].kind)
    is_fitted = selection.use == "required"
    parts = {}
    site_names = {}
    for (name, member), cleaning in zip(members.items(), cleanings, strict=True):
        with _of(name, problems):
            rows = member.row_filter.after_reading(cleaning.samples)
            parts[name] = rows
            site_names[name] = member_site_columns(rows, member, dataset.site, may_ask=is_fitted)
            if is_fitted:
                target_column(table_of(rows), member.dataset, member.listing.origin)
                if not isinstance(member.dataset.subject, list):
                    require_own_ids(remaining(rows), site_names[name], member.subject)
    problems.raise_any()
    sites = pooled_sites(parts, site_names, dataset.site)
    samples = _as_one(parts, members, dataset.target, sites)
    samples = [replace(sample, position=position) for position, sample in enumerate(samples)]
    samples = selection.row_filter.with_listed_target_recoded(samples)
    settled = {"site": next(iter(sites.names), "none"), "subject": [SUBJECT]}
    selection = replace(
        selection,
        dataset=dataset.model_copy(update=settled),
        listing=replace(selection.listing, sites=tuple(sites.names)),
    )
    if is_fitted:
        wanted = selection.row_filter.after_reading(samples)
        _require_like_targets(remaining(wanted), selection)
    files: dict[int, Cleaner] = {}
    runs: dict[int, CleanedRun] = {}
    for reading, cleaning in zip(readings, cleanings, strict=True):
        numbers = {row: len(files) + n for n, row in enumerate(reading.files)}
        files |= {numbers[row]: file for row, file in reading.files.items()}
        runs |= {numbers[row]: run for row, run in cleaning.runs.items()}
    notes = [
        f"In '{n}': {note}" for n, r in zip(members, readings, strict=True) for note in r.notes
    ]
    notes += _denoising_notes(dict(zip(members, cleanings, strict=True)))
    return (
        selection,
        replace(readings[0], files=files, maps={}, notes=notes),
        Cleaning(samples, runs, []),
    )


def _require_like_targets(samples: Sequence[Sample], selection: Selection) -> None:
    """Codes of 1 and 2 beside codes of 0 and 1 would be three classes, or a quantity."""
    table, dataset = table_of(samples), selection.dataset
    values = {
        name: as_labels(rows[dataset.target])[1] for name, rows in table.groupby(MEMBER, sort=False)
    }

    def are_classes(own: list[str]) -> bool:
        return as_numbers(own) is None or len(own) <= 2 or dataset.problem == "classification"

    for (one, ours), (other, theirs) in combinations(values.items(), 2):
        first, second = set(map(label_key, ours)), set(map(label_key, theirs))
        alike = first <= second or second <= first or dataset.problem == "regression"
        if not alike and (are_classes(ours) or are_classes(theirs)):
            raise InputError(
                f"The target is {', '.join(ours[:5])} in '{one}', but {', '.join(theirs[:5])} in "
                f"'{other}'. Give them the same names with `recode` in each member, as in `recode: "
                "{1: patient, 2: control}`, or keep the shared ones with `where`."
            )


def _denoising_notes(cleanings: dict[str, Cleaning]) -> Iterator[str]:
    used = {name: run.run.denoising for name, own in cleanings.items() for run in own.runs.values()}
    if len(set(used.values())) > 1:
        listed = ", ".join(f"'{name}' by {strategy}" for name, strategy in used.items())
        yield f"The members are denoised differently: {listed}. `denoise` can make them alike."
