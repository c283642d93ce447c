"""The sites of a pooled study: those that each member has alone, told apart between members."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from graphfmri.data.sources.pooled import MEMBER
from graphfmri.data.study.samples.sites import site_columns
from graphfmri.data.study.samples.targets import target_name
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import column_key, is_missing, label_key, optional_column

SITE = "site"
_BESIDE_SITE = "pooled_site"
"""Holds the sites where a member's own column `site` holds something else, such as coarser ones."""

Cells = dict[str, list[str]]
"""For each member, one cell for each of its samples."""


@dataclass(frozen=True)
class PooledSites:
    names: list[str]
    """The pool's columns of sites, the finest first."""
    added: dict[str, Cells]
    """The columns that pooling writes, by their names."""


def member_site_columns(
    samples: list[Sample], member: Selection, stated: str | None, may_ask: bool
) -> list[str]:
    """One member's columns of sites, the finest first. `stated` is `site` beside `datasets`."""
    table = table_of(samples)
    is_about_member = stated != MEMBER and optional_column(table, stated or "")
    return site_columns(
        table,
        people=[sample.subject for sample in samples],
        stated=member.dataset.site or (stated if is_about_member else None),
        ignored=[
            optional_column(table, target_name(member.dataset) or ""),
            *member.listing.not_sites,
        ],
        may_ask=may_ask and stated not in ("none", MEMBER),
    )


def pooled_sites(
    samples: dict[str, list[Sample]], columns: dict[str, list[str]], stated: str | None
) -> PooledSites:
    """The pool's sites, from each member's `samples` and its `columns` of sites."""
    tables = {name: table_of(rows) for name, rows in samples.items()}
    finest = {name: next(iter(names), None) for name, names in columns.items()}
    if not any(finest.values()):
        return PooledSites([] if stated == "none" else [stated or MEMBER], {})

    called_site = {name: optional_column(table, SITE) for name, table in tables.items()}
    would_overwrite = any(called_site[name] not in (None, finest[name]) for name in tables)
    main = _BESIDE_SITE if would_overwrite else SITE
    added = {
        SITE: _told_apart(tables, {name: called_site[name] or finest[name] for name in tables}),
        main: _told_apart(tables, finest),
    }
    if stated is None or column_key(stated) == SITE:
        others = [column for names in columns.values() for column in names[1:]]
        return PooledSites(list(dict.fromkeys([main, *others])), added)
    # The user says that this column is the site, so equal codes in it are one site.
    lacking = [name for name, table in tables.items() if not optional_column(table, stated)]
    if len(lacking) < len(tables):
        added[stated] = {name: added[main][name] for name in lacking}
    return PooledSites([] if stated == "none" else [stated], added)


def _told_apart(tables: dict[str, pd.DataFrame], columns: dict[str, str | None]) -> Cells:
    """Each member's cells in its column, as `member/code` where another member has the same code.

    The member's name stands in where it has no column, or a cell is empty.
    """
    sites = {}
    for name, table in tables.items():
        cells = table[columns[name]] if columns[name] else [None] * len(table)
        sites[name] = [name if is_missing(cell) else str(cell) for cell in cells]
    n_members = Counter(key for cells in sites.values() for key in set(map(label_key, cells)))
    return {
        name: [f"{name}/{site}" if n_members[label_key(site)] > 1 else site for site in cells]
        for name, cells in sites.items()
    }
