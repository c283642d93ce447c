"""Copies of one recording that were processed differently, as in two spaces or with two atlases.

Read together they would count as separate scans, so the user must choose one version with `where`.
`runs` is always an `entity_table`.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from graphfmri.data.sources.bids_names import PROCESSING, RECORDING
from graphfmri.data.sources.bids_runs import column_of_entity
from graphfmri.data.table.columns import natural_key
from graphfmri.errors import InputError

_RECORDING_COLUMNS = tuple(map(column_of_entity, RECORDING))
_FROM_THE_SCANNER = ("rec", "part")
"""Raw entities, which some people's files have and others' lack. Only copies of a run conflict."""


def require_one_version(runs: pd.DataFrame, root: Path) -> None:
    """Refuse runs that come in several versions, and suggest the `where` that chooses one."""
    problems = []
    for entity, values in versions(runs):
        chosen = one_version(runs, entity, values)
        example = as_written(chosen) if len(chosen) == 1 else f"[{as_written(chosen)}]"
        problems.append(
            f"{root} holds the runs in several versions, by `{entity}` ({as_written(values)}). "
            f"Choose one, as in `where: {{{entity}: {example}}}`."
        )
    if problems:
        raise InputError(*problems)


def versions(runs: pd.DataFrame) -> Iterator[tuple[str, list[str | None]]]:
    """Yield each entity by which the runs come in versions, with its values, the usual one first.

    `space` is one as soon as it has two values. `rec`, like an unknown entity, is one only if the
    same recording has two values, and not if one person has `rec-norm` and another has none.
    """
    recording = _recording_columns(runs)
    for entity in runs:
        if entity in recording or entity == "hemi":
            continue
        values = list(dict.fromkeys(runs[entity]))
        makes_copies = runs[[*recording, entity]].drop_duplicates().duplicated(recording).any()
        must_agree = entity in PROCESSING and entity not in _FROM_THE_SCANNER
        if len(values) > 1 and (must_agree or makes_copies):
            yield entity, sorted(values, key=_pearson_first)


def one_version(runs: pd.DataFrame, entity: str, values: list[str | None]) -> list[str | None]:
    """Return the values of the entity to keep, from `values` in the order of preference.

    That is the first alone, unless the entity is the scanner's. Then each further value counts
    that brings other recordings: `[mag, None]` if only some people have `part-mag` and `-phase`.
    """
    if entity not in _FROM_THE_SCANNER:
        return values[:1]
    recordings = runs[_recording_columns(runs)].to_numpy().tolist()
    recordings_with = defaultdict(set)
    for value, recording in zip(runs[entity], recordings, strict=True):
        recordings_with[value].add(tuple(recording))
    magnitudes_first = sorted(values, key=lambda value: value not in ("mag", None))
    chosen: list[str | None] = []
    for value in magnitudes_first:
        if all(recordings_with[value].isdisjoint(recordings_with[other]) for other in chosen):
            chosen.append(value)
    return chosen


def as_written(values: list[str | None]) -> str:
    """Return an entity's values as `where` takes them, with `null` for files that lack it."""
    return ", ".join(value or "null" for value in values)


def _recording_columns(runs: pd.DataFrame) -> list[str]:
    return [name for name in _RECORDING_COLUMNS if name in runs]


def _pearson_first(value: str | None) -> tuple[bool, list[object]]:
    """Return a key that sorts Pearson's correlation, the usual measure, before other versions."""
    text = value or ""
    return "pearson" not in text.casefold(), natural_key(text)
