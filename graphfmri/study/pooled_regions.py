"""Reading a pooled dataset's members onto the same regions."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from graphfmri.errors import InputError, Problems
from graphfmri.runtime.executor import Executor
from graphfmri.study.domain import Domain
from graphfmri.study.layout import MATRICES
from graphfmri.study.regions import region_order, spellings
from graphfmri.study.stage1_select import Selection
from graphfmri.study.stage2_read import Reading, read


def read_members(
    selection: Selection, atlas: Domain | None, executor: Executor, problems: Problems
) -> list[Reading]:
    """Each on the same regions, in the same order."""
    readings = {}
    for name, member in selection.members.items():
        with problems.collect(f"In '{name}': "):
            readings[name] = _read_member(member, atlas, executor)
    problems.raise_any()
    kinds = {name: "matrix" if r.kind in MATRICES else r.kind for name, r in readings.items()}
    if len(set(kinds.values())) > 1:
        said = " and ".join(f"'{name}' a {kind}" for name, kind in kinds.items())
        raise InputError(
            f"For each sample, {said.replace(' a ', ' holds a ', 1)}. Members need the same "
            "kind: give `datasets` the same kind of file, or correct a member's `kind`."
        )
    # The one that knows most about its regions speaks for all.
    first = max(readings, key=lambda n: ((d := readings[n].domain).labels is not None, d.named))
    domain = readings[first].domain
    for name, reading in readings.items():
        if len(reading.domain) != len(domain):
            raise InputError(_unequal_regions({first: domain, name: reading.domain}))
    if atlas and domain.labels is None:
        domain = atlas
    orders = [
        region_order(
            domain, reading.domain, f"'{name}'", "the atlas" if domain is atlas else f"'{first}'"
        )
        for name, reading in readings.items()
    ]
    for name, reading in readings.items():
        if name != first and not _share_names(domain, reading.domain):
            _require_same_dropped({first: readings[first].domain, name: reading.domain})
            note = f"Its regions are matched with those of '{first}' by position, not by name."
            readings[name] = replace(reading, notes=[*reading.notes, note])
    aligned = (r.on(domain, order) for r, order in zip(readings.values(), orders, strict=True))
    return [reading.without(selection.dataset.drop_regions) for reading in aligned]


def _share_names(one: Domain, other: Domain) -> bool:
    pairs = product(spellings(one), spellings(other))
    return one.named and other.named and any(sorted(a) == sorted(b) for a, b in pairs)


def _require_same_dropped(domains: dict[str, Domain]) -> None:
    (one, ours), (other, theirs) = domains.items()
    alike = ours.whole and theirs.whole and len(ours.whole) == len(theirs.whole)
    if alike and not np.array_equal(np.asarray(ours.kept), np.asarray(theirs.kept)):
        raise InputError(
            f"'{one}' and '{other}' have equally many regions, which are matched by position, but "
            "drop different ones. Give `drop_regions` once, beside `datasets`."
        )


def _read_member(member: Selection, atlas: Domain | None, executor: Executor) -> Reading:
    """Regional data may have a region more or less than the atlas, until some are dropped."""

    def on(domain: Domain | None) -> Reading:
        problems = Problems()
        reading = read(member, domain, executor, problems)
        problems.raise_any()
        return reading

    if atlas and not member.images:
        with suppress(InputError):
            return on(atlas)
        return on(None)
    return on(atlas)


def _unequal_regions(domains: dict[str, Domain]) -> str:
    (small, fewer), (large, more) = sorted(domains.items(), key=lambda item: len(item[1]))
    known = {key for names in spellings(fewer) for key in names}
    extra = [
        n for n, *keys in zip(more.names, *spellings(more), strict=True) if known.isdisjoint(keys)
    ]
    named = fewer.named and more.named and len(extra) == len(more) - len(fewer)
    remedy = f"set `drop_regions: [{', '.join(map(repr, extra))}]` in '{large}'"
    if not named:
        remedy = f"list those that '{small}' lacks as `drop_regions` in '{large}', by number from 1"
    return (
        f"'{large}' has {len(more)} regions and '{small}' has {len(fewer)}. If they are otherwise "
        f"the same atlas, {remedy}."
    )
