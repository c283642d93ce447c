"""Stage 1 for a pool: the options beside `datasets` choose rows before anything is downloaded."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context, Listing
from graphfmri.data.sources.pooled import PooledSource
from graphfmri.data.study.pool.pooled_sites import member_site_columns, pooled_sites
from graphfmri.data.study.pool.pooled_table import SUBJECT, in_member, pooled_samples
from graphfmri.data.study.samples.conditions import RowFilter, new_name
from graphfmri.data.study.samples.motion_columns import names_motion
from graphfmri.data.study.samples.targets import left_out_if_unlabelled, target_name
from graphfmri.data.study.select import Selection, TargetUse, fetch_files, list_rows
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import column_key, optional_column
from graphfmri.errors import InputError, Problems

_ORIGIN = "The pooled datasets"
"""How messages name the pool's table."""


def select_members(pooled: PooledSource, context: Context, use: TargetUse) -> Selection:
    """Return a selection whose `members` hold the wanted rows and their files.

    A member in which `where` keeps no row is no member of it, and nothing of it is downloaded.
    """
    if pooled.rename:
        raise InputError(
            "`rename` beside `datasets` would change nothing. Move it into each member that has "
            "the column."
        )
    members = _list_members(pooled, context, use)
    pool = _with_target_and_events(pooled, members)
    pooled_rows = _listed_as_one(members, pool)
    table = _known_before_reading(table_of(pooled_rows), members, pool)
    row_filter = RowFilter(
        dataset=pool, listed=table, origin=_ORIGIN, needs_target=use == "required"
    )
    members = _fetch_members(members, _wanted_rows(members, pooled_rows, row_filter))
    return Selection(pool, _pooled_listing(members, table, pool), use, members=members)


def _list_members(pooled: PooledSource, context: Context, use: TargetUse) -> dict[str, Selection]:
    """Return each member's rows after its own filter."""
    members = {}
    problems = Problems()
    for name, dataset in pooled.datasets.items():
        with problems.collect(in_member(name)):
            members[name] = list_rows(dataset, context, use)
    problems.raise_any()
    return members


def _with_target_and_events(pooled: PooledSource, members: dict[str, Selection]) -> Dataset:
    """Return the pool's options with the target and the `events` of the first member to have any.

    The target only names the pool's column, which each member fills from its own. The events tell
    the later stages that samples are cuts of runs; each member is still cut by its own.
    """
    targets = (member.listed_target or target_name(member.dataset) for member in members.values())
    events = (member.dataset.events for member in members.values())
    return pooled.model_copy(
        update={
            "target": pooled.target or next(filter(None, targets), None),
            "events": next(filter(None, events), None),
        }
    )


def _listed_as_one(members: dict[str, Selection], pool: Dataset) -> list[Sample]:
    """Return all members' rows in order, with the pool's ids, sites and target."""
    rows = {name: list(member.rows.values()) for name, member in members.items()}
    # A doubt about the sites can wait until `where` has chosen the rows.
    site_columns = {
        name: member_site_columns(rows[name], member, pool.site, may_ask=False)
        for name, member in members.items()
    }
    return pooled_samples(rows, members, pool.target, pooled_sites(rows, site_columns, pool.site))


def _known_before_reading(
    table: pd.DataFrame, members: dict[str, Selection], pool: Dataset
) -> pd.DataFrame:
    """Return the table without the columns that some member may only get from its files.

    A condition on such a column waits for `RowFilter.after_reading`. If one member lists `mean_fd`
    and another has it in its confounds, a range would otherwise leave out all of the second.
    """
    listed_tables = [member.listing.table for member in members.values()]
    waiting = set()
    for name in pool.ranges:
        all_list_it = all(optional_column(listed, name) for listed in listed_tables)
        if names_motion(table, name) and not all_list_it:
            waiting.add(column_key(name))
    if pool.events and not all(member.listed_target for member in members.values()):
        waiting.add(column_key(pool.target or ""))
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
            row = left_out_if_unlabelled(row, target)
        name, number = addresses[index]
        member_row = replace(members[name].rows[number], left_out=row.left_out)
        wanted.setdefault(name, {})[number] = member_row
    return wanted


def _fetch_members(
    members: dict[str, Selection], wanted_rows: dict[str, dict[int, Sample]]
) -> dict[str, Selection]:
    """Return the members that have wanted rows, with those rows alone and their files."""
    fetched = {}
    problems = Problems()
    for name, rows in wanted_rows.items():
        with problems.collect(in_member(name)):
            fetched[name] = fetch_files(replace(members[name], rows=rows), is_member=True)
            problems.add(*(in_member(name) + problem for problem in fetched[name].problems))
    problems.raise_any()
    return fetched


def _pooled_listing(members: dict[str, Selection], table: pd.DataFrame, pool: Dataset) -> Listing:
    """Return what the members' listings say together. It has no files to hand out itself."""
    listings = {name: member.listing for name, member in members.items()}
    descriptions = [f"{name} ({listing.description})" for name, listing in listings.items()]
    notes = [in_member(name) + note for name, listing in listings.items() for note in listing.notes]
    return Listing(
        table=table,
        row_names=[],
        table_name=_ORIGIN,
        description=" and ".join(descriptions),
        subject=SUBJECT,
        positives=_agreed_positive(members, pool),
        class_labels=_agreed_class_labels(members, pool),
        files=tuple(path for listing in listings.values() for path in listing.files),
        simulated=any(listing.simulated for listing in listings.values()),
        notes=tuple(notes),
    )


def _agreed_positive(members: dict[str, Selection], pool: Dataset) -> dict[str, str]:
    """Return {target: its positive class}, if the members that know one name the same."""
    positives = {
        member.listing.positives.get(str(member.listed_target)) for member in members.values()
    }
    positives.discard(None)
    if len(positives) != 1:
        return {}
    return {str(pool.target): str(new_name(positives.pop(), pool))}


def _agreed_class_labels(members: dict[str, Selection], pool: Dataset) -> dict[str, dict[str, str]]:
    """Return {target: what its codes mean}, if every member says the same."""
    first, *others = (
        member.listing.class_labels.get(str(member.listed_target), {})
        for member in members.values()
    )
    return {str(pool.target): first} if all(labels == first for labels in others) else {}
