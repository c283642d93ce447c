"""Who is who."""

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
    """Those that together name a person, with the ids last."""
    ids = subject_column(table, listing.subject or dataset.id_column, listing.origin)
    return [
        *(
            find_column(table, name, f"{listing.origin} (dataset.subject)")
            for name in dataset.naming_columns
        ),
        ids,
    ]


def is_group_of_people(name: str) -> bool:
    return bool(re.fullmatch("(patient|case|healthy|hc)s?", name, re.IGNORECASE))


def require_own_ids(samples: list[Sample], sites: list[str], subject: str | None) -> None:
    """Sites, like patients and controls, are often numbered from 1 each.

    Different sessions show that a person moved.
    """
    table = table_of(samples) if sites else pd.DataFrame()
    session = optional_column(table, *SESSION_COLUMNS, "visit", "timepoint", "wave")
    for site in sites:
        visited: dict[tuple[str, str], dict[str, object]] = defaultdict(dict)
        for sample in samples:
            visit = id_key(sample.columns.get(session or ""))
            if not is_missing(value := sample.columns.get(site)):
                visited[sample.subject, visit].setdefault(id_key(value), value)
        for (person, _), places in visited.items():
            if len(places) > 1:
                first, second, *_ = places.values()
                raise InputError(
                    f"Is '{person}' at the {site} '{first}' the same person as '{person}' at "
                    f"'{second}'? If each {site} has its own numbering, set `dataset.subject: "
                    f"[{site}, {subject}]`. If they are one person, set `dataset.subject: "
                    f"[{subject}]`."
                )
