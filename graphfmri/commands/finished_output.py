"""A command's tables and files as one cache entry, which spares an unchanged run all its work.

An entry is used if two things hold:

1. It has the key of the config, the code, the atlases and the *listing* of each dataset: its rows,
   and which files go with each. Sources list their data anew every time, so a file that was added
   or removed is noticed. No later stage looks for files.
2. Every file that was read for it still has the same hash.

The result folder has no part in this. It is always written anew, with a new `provenance.json`, so
it does not matter where it lies or what became of the earlier one.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphfmri.arrays import Arrays
from graphfmri.commands.frame_packing import pack_frame, unpack_frame
from graphfmri.commands.output import tell
from graphfmri.config.document import to_yaml
from graphfmri.config.loading import Config
from graphfmri.data.file_access import hash_files
from graphfmri.data.study.select import Selection
from graphfmri.errors import InputError
from graphfmri.pipeline import plan_on
from graphfmri.plan.inputs import Inputs
from graphfmri.plan.needs import worker_memory
from graphfmri.plan.plan import Plan
from graphfmri.report.text.display_names import Labels
from graphfmri.runtime.cache import file_hash, key_of, pack_facts, presenting_version, unpack_facts


@dataclass(frozen=True, eq=False)
class Output:
    """All that a command makes of its plan."""

    frames: dict[str, pd.DataFrame]
    table: str
    """All tables as plain text."""
    brief: str
    """What the terminal shows of them."""
    files: dict[str, bytes]
    """By their names in the result folder, without `provenance.json`."""
    facts: dict[str, Any]
    """What it adds to `provenance.json`."""
    is_complete: bool = True
    """False if a figure could not be drawn. The cause may pass, so such output is not kept."""


def cached_output(
    config: Config, inputs: Inputs, purpose: object, make: Callable[[Plan], Output]
) -> Output:
    """Return what `make` gives for the config's plan, from the cache if nothing has changed.

    `purpose` names the command, with whatever else it knows beyond the config. Either way the user
    is told the plan's notes, and `inputs.hashes` is filled in. Output from the cache has the fact
    `reused_from`: the time at which it was made.
    """
    cache = inputs.executor.cache
    try:
        key = key_of(purpose, _listed_as_text(config, inputs), presenting_version())
    except InputError:
        plan_on(inputs, config)  # which reports this problem together with all others
        raise

    entry = cache.load("results", key)
    if entry is not None:
        stored = unpack_facts(entry)
        if _are_unchanged(stored["hashes"] | stored["other_hashes"]):
            inputs.hashes |= stored["hashes"]
            tell(*stored["notes"])
            return _unpack(stored, entry)

    plan = plan_on(inputs, config)
    other_hashes = _hashes_beyond_provenance(config, inputs)
    notes = [*Labels(plan).notes_on_unused(), *plan.notes]
    tell(*notes)
    output = make(plan)
    if output.is_complete:
        entry = _pack(output, hashes=inputs.hashes, other_hashes=other_hashes, notes=notes)
        cache.save("results", key, entry)
    return output


def _selections(config: Config, inputs: Inputs) -> list[Selection]:
    """Return the different datasets that the variants and their graphs use, as they are listed."""
    selections = []
    for variant in config.variants:
        selections.append(inputs.graph_selection(variant))
        selections.append(inputs.fetch(variant.dataset, "required", variant.parcellation))
    return [selection for selection in dict.fromkeys(selections) if selection]


def _listed_as_text(config: Config, inputs: Inputs) -> str:
    """Return a text of all that decides the results, apart from the code and the files' content."""
    selections = _selections(config, inputs)
    atlases = dict.fromkeys(inputs.atlas(variant.parcellation) for variant in config.variants)
    content = {
        "config": [to_yaml(config.resolved), config.settings, config.variants, config.baseline],
        "datasets": selections,
        "atlases": list(atlases),  # one that is fetched by name has no file among the hashes
        "memory": worker_memory(inputs.executor),  # it chooses the routes
    }
    return json.dumps(content, default=_content_of)


def _content_of(value: Any) -> Any:
    """Return what stands in that text for a value that JSON has no form for.

    Every field of a dataclass counts, so that a new one cannot be forgotten here.
    """
    if is_dataclass(value):
        return type(value).__name__, [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, pd.DataFrame):
        return list(value.columns), value.to_numpy().tolist()
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Path):
        return str(value)
    if callable(value):  # a listing's way to its scans, which the selection holds as well
        return None
    return key_of(value)


def _hashes_beyond_provenance(config: Config, inputs: Inputs) -> dict[str, str]:
    """Return the hashes of the listed files that `inputs.hashes` lacks: tables of regions."""
    paths = dict.fromkeys(
        path for selection in _selections(config, inputs) for path in _listed_files(selection)
    )
    return hash_files([path for path in paths if str(path) not in inputs.hashes])


def _listed_files(selection: Selection) -> Iterator[Path]:
    for part in selection.parts:
        yield from part.listing.files
        if part.listing.regions:
            yield part.listing.regions
        for scan in part.scans.values():
            yield from scan.paths


def _are_unchanged(hashes: dict[str, str]) -> bool:
    try:
        return all(file_hash(Path(path)) == earlier for path, earlier in hashes.items())
    except OSError:
        return False


def _pack(output: Output, **facts: object) -> Arrays:
    """Return the output and these other facts as a cache entry."""
    arrays = {f"file {name}": np.frombuffer(file, np.uint8) for name, file in output.files.items()}
    described_frames = {}
    for name, frame in output.frames.items():
        described_frames[name], of_frame = pack_frame(frame, f"frame {name}")
        arrays |= of_frame
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return arrays | pack_facts(
        frames=described_frames,
        table=output.table,
        brief=output.brief,
        files=list(output.files),
        provenance=output.facts | {"reused_from": now},
        **facts,
    )


def _unpack(stored: dict[str, Any], entry: Arrays) -> Output:
    """Return the output that `_pack` was given, from the entry and its `stored` facts."""
    frames = {
        name: unpack_frame(described, entry, f"frame {name}")
        for name, described in stored["frames"].items()
    }
    files = {name: entry[f"file {name}"].tobytes() for name in stored["files"]}
    return Output(frames, stored["table"], stored["brief"], files, stored["provenance"])
