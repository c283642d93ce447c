"""Which rows are one person. Folds keep a person's rows together, so a mistake here leaks."""

import re
from collections import defaultdict

import pandas as pd

from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import SESSION_COLUMNS, Listing
from graphfmri.data.sources.phenotypes import subject_column
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import find_column, id_key, is_missing, optional_column
from graphfmri.errors import InputError


def person_columns(table: pd.DataFrame, listing: Listing, dataset: Dataset) -> list[str]:
    """Return the columns that together name a person, with the ids last, as in [site, subject]."""
    id_column = subject_column(table, listing.subject or dataset.id_column, listing.table_name)
    asker = f"{listing.table_name} (dataset.subject)"
    return [*(find_column(table, name, asker) for name in dataset.naming_columns), id_column]


def is_group_of_people(name: str) -> bool:
    """Return whether a class is one that nobody moves in or out of between scans.

    Accepted: `patients`, `HC`. Refused: `control`, which is as often a condition of a task.
    """
    return bool(re.fullmatch("(patient|case|healthy|hc)s?", name, re.IGNORECASE))


def require_own_ids(samples: list[Sample], group_columns: list[str], subject: str | None) -> None:
    """Ask about an id that occurs in two groups, such as two sites, within one session.

    Sites, like patients and controls, are often numbered from 1 each. Asked: `01` at NYU and at
    UCLA. Accepted: the same in the sessions 1 and 2, which shows that the person moved. `subject`
    is the column of ids.
    """
    if not group_columns:
        return
    session = optional_column(table_of(samples), *SESSION_COLUMNS, "visit", "timepoint", "wave")
    for column in group_columns:
        groups_by_visit: dict[tuple[str, str], dict[str, object]] = defaultdict(dict)
        for sample in samples:
            visit = id_key(sample.columns.get(session or ""))
            group = sample.columns.get(column)
            if not is_missing(group):
                groups_by_visit[sample.subject, visit].setdefault(id_key(group), group)
        for (person, _), groups in groups_by_visit.items():
            if len(groups) > 1:
                first, second, *_ = groups.values()
                raise InputError(
                    f"Is '{person}' at the {column} '{first}' the same person as '{person}' at "
                    f"'{second}'? If each {column} has its own numbering, set `dataset.subject: "
                    f"[{column}, {subject}]`. If they are one person, set `dataset.subject: "
                    f"[{subject}]`."
                )
