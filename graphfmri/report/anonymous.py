"""What `report.html` may say. People pass it on, so it holds no ids and no local paths."""

from pathlib import Path
from typing import Any

from graphfmri.errors import counted
from graphfmri.plan.plan import Plan

_CHOOSES_ROWS = {"where", "holdout"}
"""The keys whose values can be lists of people."""
_UNTOUCHED = "No sample was left out, cropped or censored, and no region was flat or missing."


def anonymous_notes(plan: Plan) -> list[str]:
    """The notes that only count things, and where to find those that may name files or people."""
    notes = [note for study in plan.studies for note in study.counts] or [_UNTOUCHED]
    notes += [f"graph.data: {note}" for study in plan.graph_studies for note in study.counts]
    notes += plan.notes_on_variants
    if set(plan.notes) - set(notes):
        notes.append("The notes that name files or people are in provenance.json.")
    return list(dict.fromkeys(notes))


def anonymous_config(value: Any, chooses_rows: bool = False) -> Any:
    """A resolved config without its paths, and without the values that choose rows.

    `{path: /home/me/scans.tsv, where: {subject: [a, b]}}` becomes
    `{path: ….tsv, where: {subject: 2 values}}`. A range, such as `{max: 0.2}`, stays.
    """
    if isinstance(value, dict):
        return {
            key: anonymous_config(item, chooses_rows or bool(_CHOOSES_ROWS & {*key.split(".")}))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return counted(len(value), "value") if chooses_rows else list(map(anonymous_config, value))
    if isinstance(value, str) and Path(value).is_absolute():
        return "…" + Path(value).suffix
    return value
