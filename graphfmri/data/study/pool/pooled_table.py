"""The members' samples as rows of one table."""

from dataclasses import replace

from graphfmri.data.sources.pooled import MEMBER
from graphfmri.data.study.pool.pooled_sites import SITE, PooledSites
from graphfmri.data.study.samples.targets import optional_target_column
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import column_key

SUBJECT = "subject"
"""The pool's column of ids."""


def in_member(name: str) -> str:
    """Return the words that begin a problem or note about one member."""
    return f"In '{name}': "


def pooled_samples(
    samples: dict[str, list[Sample]],
    members: dict[str, Selection],
    target: str | None,
    sites: PooledSites,
) -> list[Sample]:
    """Return all members' `samples` in order, with the pool's columns.

    The person `01` of the member `ours` becomes `ours/01`, with `ours` in the column `dataset`.
    The column `target` is filled from each member's own target, whatever that is called. Other
    columns are joined by name, in the first spelling that is met: `Age` and `age` are one.
    """
    first_spellings = {column_key(name): name for name in (SUBJECT, SITE, MEMBER, target or "")}

    def pooled_name(column: str) -> str:
        return first_spellings.setdefault(column_key(column), column)

    pooled = []
    for name, member_samples in samples.items():
        table = table_of(member_samples)
        member_target = optional_target_column(table, members[name].dataset)
        pooled_names = {column: pooled_name(column) for column in table}
        site_cells = {
            pooled_name(column): cells[name]
            for column, cells in sites.added.items()
            if name in cells
        }
        for row, sample in enumerate(member_samples):
            subject = f"{name}/{sample.subject}"
            columns = {pooled_names[column]: cell for column, cell in sample.columns.items()}
            columns |= {SUBJECT: subject, MEMBER: name}
            columns |= {column: cells[row] for column, cells in site_cells.items()}
            if target:
                columns[target] = sample.columns.get(member_target or "")
            pooled.append(
                replace(
                    sample,
                    place=f"{sample.place} in '{name}'",
                    subject=subject,
                    own_id=sample.subject,
                    columns=columns,
                )
            )
    return pooled
