"""What `report.html` may say. People pass it on, so it holds no ids and no local paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import column_key, optional_column
from graphfmri.data.table.roles import PERSON, has_role
from graphfmri.errors import counted
from graphfmri.plan.plan import Plan

_KEYS_THAT_CHOOSE_ROWS = {"where", "holdout"}
"""Their values can be lists of people."""
_FEWEST_SHARING_A_VALUE = 3
"""A value that fewer people have may be a name, or the id of a pair of twins."""
_UNTOUCHED = "No sample was left out, cropped or censored, and no region was flat or missing."


def anonymous_notes(plan: Plan) -> list[str]:
    """Return the notes that only count things, and where to find those that may name people."""
    notes = [note for study in plan.studies for note in study.counts]
    if not notes:
        notes.append(_UNTOUCHED)
    notes += [f"graph.data: {note}" for study in plan.graph_studies for note in study.counts]
    notes += plan.notes_on_variants
    withheld = set(plan.notes) - set(notes)
    if withheld:
        notes.append("The notes that name files or people are in provenance.json.")
    return list(dict.fromkeys(notes))


def may_name_people(
    column: str, values: Sequence[str | None], study: Study, id_column: str | None
) -> bool:
    """Return whether the `values` of a column, as in `where`, must be told by their number only.

    Hidden: ids, paths, and any column in which a value stands for one person or one family, such
    as `name`. Shown: sites, diagnoses, sessions and conditions, which many people share.
    """
    is_id = has_role(column, PERSON) or column_key(column) == column_key(id_column or "")
    are_paths = any("/" in value or "\\" in value for value in values if value)
    if is_id or are_paths or column_key(column) == "file":
        return True
    name = optional_column(study.table, column)
    n_people = len(set(study.subjects))
    if name is None or name in study.sites or n_people == 1:
        return False
    people_per_value = pd.Series(study.subjects).groupby(study.table[name].to_numpy())
    return bool(people_per_value.nunique().median() < min(_FEWEST_SHARING_A_VALUE, n_people))


def anonymous_config(value: Any, chooses_rows: bool = False) -> Any:
    """Return a resolved config without its paths, and without the values that choose rows.

    `{path: /home/me/scans.tsv, where: {subject: [a, b]}}` becomes
    `{path: ….tsv, where: {subject: 2 values}}`. A range, such as `{max: 0.2}`, stays.
    `chooses_rows` says that the value lies somewhere under `where` or `holdout`.
    """
    if isinstance(value, dict):
        return {
            key: anonymous_config(item, chooses_rows=chooses_rows or _chooses_rows(key))
            for key, item in value.items()
        }
    if isinstance(value, list):
        if chooses_rows:
            return counted(len(value), "value")
        return [anonymous_config(item) for item in value]
    if isinstance(value, str) and Path(value).is_absolute():
        return "…" + Path(value).suffix
    return value


def _chooses_rows(key: str) -> bool:
    """True of `where`, and of a swept `dataset.where.subject`; not of `dataset.target`."""
    return any(part in _KEYS_THAT_CHOOSE_ROWS for part in key.split("."))
