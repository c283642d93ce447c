"""A command's finished tables and files as one cache entry, which spares an unchanged run all work.

The plan is made every time, so every input is listed and hashed again. The entry's key is the
content of that plan. The result folder has no part in it: that is always written anew, with a new
`provenance.json`, so it does not matter where it lies or what became of the earlier one.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphfmri.arrays import Arrays
from graphfmri.config.document import to_yaml
from graphfmri.data.study.study import Sample
from graphfmri.plan.plan import Plan
from graphfmri.runtime.cache import key_of, pack_facts, presenting_version, unpack_facts


@dataclass(frozen=True, eq=False)
class Output:
    """All that a command makes of its plan."""

    frames: dict[str, pd.DataFrame]
    table: str
    """The tables as plain text."""
    files: dict[str, bytes]
    """By their names in the result folder, without `provenance.json`."""
    facts: dict[str, Any]
    """What it adds to `provenance.json`."""
    is_complete: bool = True
    """False if a figure could not be drawn. The cause may pass, so such output is not kept."""


def cached_output(plan: Plan, purpose: object, make: Callable[[], Output]) -> Output:
    """Return `make()`, or what that gave earlier for an equal plan and `purpose`.

    `purpose` names the command, with whatever else it knows beyond the plan. Output from the cache
    has the fact `reused_from`: the time at which it was made.
    """
    cache = plan.inputs.executor.cache
    key = key_of(purpose, _plan_as_text(plan), presenting_version())
    entry = cache.load("results", key)
    if entry is not None:
        return _unpack(entry)
    output = make()
    if output.is_complete:
        cache.save("results", key, _pack(output))
    return output


def _plan_as_text(plan: Plan) -> str:
    """Return a text that differs between any two plans whose results could.

    The files' hashes are not enough, since a study also depends on which files are there, and on
    atlases that are fetched by name. Folds and permutations follow from the rest.
    """
    config = plan.config
    content = {
        "config": [to_yaml(config.resolved), config.settings, config.variants, config.baseline],
        "files": plan.inputs.hashes,
        "studies": [plan.studies, plan.graph_studies],
        "arms": [(arm.name, arm.key, arm.features.builder.remarks) for arm in plan.arms],
    }
    return json.dumps(content, default=_content_of)


def _content_of(value: Any) -> Any:
    """Return what stands in that text for a value that JSON has no form for.

    Every field of a dataclass counts, so that a new one cannot be forgotten here.
    """
    if isinstance(value, Sample):  # its handle names this command's cache, which is no content
        return vars(value) | {"stored": value.stored and value.stored.key}
    if is_dataclass(value):
        return type(value).__name__, [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Path):  # the file's hash is among the plan's
        return str(value)
    return key_of(value)


def _pack(output: Output) -> Arrays:
    """Return the output as named arrays. Pickles are not used, since a cache may be shared."""
    arrays = {}
    for number, content in enumerate(output.files.values()):
        arrays[f"file {number}"] = np.frombuffer(content, np.uint8)
    columns_by_frame: dict[str, list[dict[str, Any]]] = {}
    for name, frame in output.frames.items():
        columns = columns_by_frame[name] = []
        for heading, column in frame.items():
            described = {"heading": heading, "dtype": str(column.dtype)}
            if isinstance(column.dtype, np.dtype) and column.dtype != object:
                arrays[f"{name} {len(columns)}"] = column.to_numpy()
            else:
                described["cells"] = [_plain_cell(cell) for cell in column.tolist()]
            columns.append(described)
    made = datetime.now(UTC).isoformat(timespec="seconds")
    return arrays | pack_facts(
        frames=columns_by_frame,
        table=output.table,
        files=list(output.files),
        facts=output.facts | {"reused_from": made},
    )


def _plain_cell(cell: object) -> object:
    """Return a cell as JSON can hold it. A column's type turns None back into pandas's NA."""
    if cell is pd.NA:
        return None
    return cell.item() if isinstance(cell, np.generic) else cell


def _unpack(entry: Arrays) -> Output:
    """Return the output that `_pack` was given."""
    stored = unpack_facts(entry)
    frames = {}
    for name, columns in stored["frames"].items():
        by_heading = {}
        for number, column in enumerate(columns):
            cells = column["cells"] if "cells" in column else entry[f"{name} {number}"]
            by_heading[column["heading"]] = pd.Series(cells, dtype=column["dtype"])
        frames[name] = pd.DataFrame(by_heading)
    files = {name: entry[f"file {number}"].tobytes() for number, name in enumerate(stored["files"])}
    return Output(frames, stored["table"], files, stored["facts"])
