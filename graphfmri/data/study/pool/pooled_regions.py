"""Reading a pooled dataset's members onto the same regions."""

from contextlib import suppress
from dataclasses import replace

from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import RegionMatch, match_regions, unmatched_names
from graphfmri.data.study.read import Reading, read_files, require_variable_used
from graphfmri.data.study.scans.layout import MATRICES
from graphfmri.data.study.select import Selection
from graphfmri.errors import InputError, Problems
from graphfmri.runtime.executor import Executor


def read_members(
    selection: Selection, atlas: Domain | None, executor: Executor, problems: Problems
) -> list[Reading]:
    """Each on the same regions, in the same order."""
    readings = {}
    for name, member in selection.members.items():
        with problems.collect(f"In '{name}': "):
            readings[name] = _read_member(member, atlas, executor)
    problems.raise_any()
    _require_variables_used(selection, readings)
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
    against = f"'{first}'"
    if atlas and domain.labels is None:
        domain = atlas
        against = "the atlas"
    matches = _matches(domain, readings, against)
    is_one_order = all(
        match.is_in_place and not readings[name].domain.order_is_arbitrary
        for name, match in matches.items()
    )
    if domain.labels is None and not is_one_order:  # an atlas or a table would fix the order
        domain = replace(domain, order_is_arbitrary=True)
        matches = _matches(domain, readings, against)
    aligned = []
    for name, reading in readings.items():
        match = matches[name]
        notes = reading.notes
        if match.by_position and name != first:
            note = f"Its regions are matched with those of {against} by position, not by name."
            notes = [*notes, note]
        aligned.append(replace(reading, notes=notes).on(domain, match.order))
    return [reading.without(selection.dataset.drop_regions) for reading in aligned]


def _matches(domain: Domain, readings: dict[str, Reading], against: str) -> dict[str, RegionMatch]:
    return {
        name: match_regions(domain, reading.domain, f"'{name}'", against)
        for name, reading in readings.items()
    }


def _require_variables_used(selection: Selection, readings: dict[str, Reading]) -> None:
    """Refuse a `variable` that chooses nothing. A shared one need not serve every member."""
    shared = selection.dataset.variable
    is_shared_used = any(
        readings[name].used_variable and member.dataset.variable == shared
        for name, member in selection.members.items()
    )
    problems = Problems()
    for name, member in selection.members.items():
        if not (is_shared_used and member.dataset.variable == shared):
            with problems.collect(f"In '{name}': "):
                require_variable_used(member, readings[name])
    problems.raise_any()


def _read_member(member: Selection, atlas: Domain | None, executor: Executor) -> Reading:
    """Regional data may have a region more or less than the atlas, until some are dropped."""

    def on(domain: Domain | None) -> Reading:
        problems = Problems()
        reading = read_files(member, domain, executor, problems)
        problems.raise_any()
        return reading

    if atlas and not member.images:
        with suppress(InputError):
            return on(atlas)
        return on(None)
    return on(atlas)


def _unequal_regions(domains: dict[str, Domain]) -> str:
    (small, fewer), (large, more) = sorted(domains.items(), key=lambda item: len(item[1]))
    extra = unmatched_names(more, fewer)
    named = fewer.named and more.named and len(extra) == len(more) - len(fewer)
    remedy = f"set `drop_regions: [{', '.join(map(repr, extra))}]` in '{large}'"
    if not named:
        remedy = f"list those that '{small}' lacks as `drop_regions` in '{large}', by number from 1"
    return (
        f"'{large}' has {len(more)} regions and '{small}' has {len(fewer)}. If they are otherwise "
        f"the same atlas, {remedy}."
    )
