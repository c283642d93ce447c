"""What `report.html` may say. People pass it on, so it holds no ids and no local paths."""

from pathlib import Path
from typing import Any

from graphfmri.errors import counted
from graphfmri.plan.plan import Plan

_KEYS_THAT_CHOOSE_ROWS = {"where", "holdout"}
"""Their values can be lists of people."""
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
