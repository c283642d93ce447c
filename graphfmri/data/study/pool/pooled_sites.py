"""The sites of a pooled study: those that each member has alone, told apart between members.

If `a` has the sites 1 and 2, `b` has 2 and 3, and `c` has no column of sites, then the pool's
column `site` holds 1, a/2, b/2, 3 and c.
"""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from graphfmri.data.sources.pooled import MEMBER
from graphfmri.data.study.samples.sites import site_columns
from graphfmri.data.study.samples.targets import optional_target_column
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import column_key, is_missing, label_key, optional_column

SITE = "site"
_SECOND_SITE_COLUMN = "pooled_site"
"""Holds the sites where a member's own column `site` holds something else, such as coarser ones."""

Cells = dict[str, list[str]]
"""For each member, one cell for each of its samples."""


@dataclass(frozen=True)
class PooledSites:
    """Which columns of a pool name its sites, and the cells that pooling writes for them."""

    names: list[str]
    """The pool's columns of sites, the finest first."""
    added: dict[str, Cells]
    """The columns that pooling writes, by name. A member without cells in one keeps its own."""


def member_site_columns(
    samples: list[Sample], member: Selection, stated: str | None, may_ask: bool
) -> list[str]:
    """Return one member's columns of sites, the finest first.

    `stated` is the `site` beside `datasets`. It holds for a member that has this column and states
    none itself. `may_ask` is that of `site_columns`.
    """
    table = table_of(samples)
    has_stated_column = stated != MEMBER and optional_column(table, stated or "")
    stated_for_member = stated if has_stated_column else None
    return site_columns(
        table,
        people=[sample.subject for sample in samples],
        stated=member.dataset.site or stated_for_member,
        ignored=[optional_target_column(table, member.dataset), *member.listing.not_sites],
        may_ask=may_ask and stated not in ("none", MEMBER),
    )


def pooled_sites(
    samples: dict[str, list[Sample]], columns: dict[str, list[str]], stated: str | None
) -> PooledSites:
    """Return the pool's sites, from each member's `samples` and its `columns` of sites.

    `stated` is the `site` beside `datasets`.
    """
    tables = {name: table_of(rows) for name, rows in samples.items()}
    finest = {name: names[0] if names else None for name, names in columns.items()}
    if not any(finest.values()):  # the members themselves are the sites
        return PooledSites(names=[] if stated == "none" else [stated or MEMBER], added={})

    # The finest sites go into `site`, unless that would overwrite something else of that name.
    called_site = {name: optional_column(table, SITE) for name, table in tables.items()}
    would_overwrite = any(called_site[name] not in (None, finest[name]) for name in tables)
    main_column = _SECOND_SITE_COLUMN if would_overwrite else SITE
    added = {
        SITE: _told_apart(tables, {name: called_site[name] or finest[name] for name in tables}),
        main_column: _told_apart(tables, finest),
    }
    if stated is None or column_key(stated) == SITE:
        other_columns = [column for names in columns.values() for column in names[1:]]
        return PooledSites(names=list(dict.fromkeys([main_column, *other_columns])), added=added)

    # The user says that this column is the site, so equal codes in it are one site. Only the
    # members that lack it are given cells.
    lacking = [name for name, table in tables.items() if not optional_column(table, stated)]
    if len(lacking) < len(tables):
        added[stated] = {name: added[main_column][name] for name in lacking}
    return PooledSites(names=[] if stated == "none" else [stated], added=added)


def _told_apart(tables: dict[str, pd.DataFrame], columns: dict[str, str | None]) -> Cells:
    """Return each member's cells in its column, as `member/code` where members share a code.

    The member's name stands in where it has no column, or a cell is empty.
    """
    sites = {}
    for name, table in tables.items():
        cells = table[columns[name]] if columns[name] else [None] * len(table)
        sites[name] = [name if is_missing(cell) else str(cell) for cell in cells]
    n_members_with = Counter(key for cells in sites.values() for key in set(map(label_key, cells)))

    def pooled_site(name: str, site: str) -> str:
        return f"{name}/{site}" if n_members_with[label_key(site)] > 1 else site

    return {name: [pooled_site(name, site) for site in cells] for name, cells in sites.items()}
