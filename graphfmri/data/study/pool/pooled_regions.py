"""Stage 2 for a pool: each member is read on its own, and then all are put on the same regions."""

from contextlib import suppress
from dataclasses import replace

from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import RegionMatch, match_regions, unmatched_names
from graphfmri.data.study.pool.pooled_table import in_member
from graphfmri.data.study.read import Reading, read_files, require_variable_used
from graphfmri.data.study.scans.layout import MATRICES
from graphfmri.data.study.select import Selection
from graphfmri.errors import InputError, Problems
from graphfmri.runtime.executor import Executor


def read_members(
    selection: Selection, atlas: Domain | None, executor: Executor, problems: Problems
) -> list[Reading]:
    """Return a reading for each member, all on the same regions in the same order.

    A member's `drop_regions` applies before the regions are matched, and the pool's afterwards.
    """
    readings = {}
    for name, member in selection.members.items():
        with problems.collect(in_member(name)):
            readings[name] = _read_member(member, atlas, executor)
    problems.raise_any()
    _require_variables_used(selection, readings)
    _require_one_kind(readings)
    aligned = _on_common_regions(readings, atlas)
    return [reading.without(selection.dataset.drop_regions) for reading in aligned]


def _read_member(member: Selection, atlas: Domain | None, executor: Executor) -> Reading:
    """Return a member's reading: on the atlas if it can be, or else on its files' own regions."""

    def read_on(domain: Domain | None) -> Reading:
        problems = Problems()
        reading = read_files(member, domain, executor, problems)
        problems.raise_any()
        return reading

    # Regional data may have a region more or less than the atlas, until some are dropped.
    if atlas and not member.images:
        with suppress(InputError):
            return read_on(atlas)
        return read_on(None)
    return read_on(atlas)


def _require_variables_used(selection: Selection, readings: dict[str, Reading]) -> None:
    """Refuse a `variable` that chooses nothing. One beside `datasets` need not serve all."""
    members = selection.members
    sharing = [
        name
        for name, member in members.items()
        if member.dataset.variable == selection.dataset.variable
    ]
    is_shared_used = any(readings[name].used_variable for name in sharing)
    problems = Problems()
    for name, member in members.items():
        if not (is_shared_used and name in sharing):
            with problems.collect(in_member(name)):
                require_variable_used(member, readings[name])
    problems.raise_any()


def _require_one_kind(readings: dict[str, Reading]) -> None:
    """Refuse a mix of series, maps and matrices. Correlations may be pooled with Fisher's z."""
    kind_by_member = {
        name: "matrix" if reading.kind in MATRICES else reading.kind
        for name, reading in readings.items()
    }
    if len(set(kind_by_member.values())) > 1:
        (first, first_kind), *others = kind_by_member.items()
        clauses = [f"'{first}' holds a {first_kind}"]
        clauses += [f"'{name}' a {kind}" for name, kind in others]
        raise InputError(
            f"For each sample, {' and '.join(clauses)}. Members need the same kind: give "
            "`datasets` the same kind of file, or correct a member's `kind`."
        )


def _on_common_regions(readings: dict[str, Reading], atlas: Domain | None) -> list[Reading]:
    """Return the readings on the regions of the member that knows most about them, or the atlas."""
    leader = _best_described(readings)
    domain = readings[leader].domain
    for name, reading in readings.items():
        if len(reading.domain) != len(domain):
            raise _unequal_regions({leader: domain, name: reading.domain})
    against = f"'{leader}'"
    if atlas and domain.labels is None:
        domain = atlas
        against = "the atlas"

    matches = _match_members(domain, readings, against)
    is_one_order = all(
        match.is_in_place and not readings[name].domain.order_is_arbitrary
        for name, match in matches.items()
    )
    # Where members differ in order and no atlas fixes one, a position means nothing. So they are
    # matched again, which refuses a member that has only positions to go by.
    if domain.labels is None and not is_one_order:
        domain = replace(domain, order_is_arbitrary=True)
        matches = _match_members(domain, readings, against)

    aligned = []
    for name, reading in readings.items():
        if matches[name].by_position and name != leader:
            note = f"Its regions are matched with those of {against} by position, not by name."
            reading = replace(reading, notes=[*reading.notes, note])
        aligned.append(reading.on(domain, matches[name].order))
    return aligned


def _best_described(readings: dict[str, Reading]) -> str:
    """Return the first member with an atlas's labels; or else with names; or else the first."""

    def knowledge(name: str) -> tuple[bool, bool]:
        domain = readings[name].domain
        return domain.labels is not None, domain.named

    return max(readings, key=knowledge)


def _match_members(
    domain: Domain, readings: dict[str, Reading], against: str
) -> dict[str, RegionMatch]:
    """Return where each member has the regions of `domain`, which messages call `against`."""
    return {
        name: match_regions(domain, reading.domain, f"'{name}'", against)
        for name, reading in readings.items()
    }


def _unequal_regions(two_members: dict[str, Domain]) -> InputError:
    """Return the error for two members with other numbers of regions, with what to drop."""
    smaller, larger = sorted(two_members, key=lambda name: len(two_members[name]))
    fewer = two_members[smaller]
    more = two_members[larger]
    extra = unmatched_names(more, fewer)
    if fewer.named and more.named and len(extra) == len(more) - len(fewer):
        remedy = f"set `drop_regions: [{', '.join(map(repr, extra))}]` in '{larger}'"
    else:
        remedy = (
            f"list those that '{smaller}' lacks as `drop_regions` in '{larger}', by number from 1"
        )
    return InputError(
        f"'{larger}' has {len(more)} regions and '{smaller}' has {len(fewer)}. If they are "
        f"otherwise the same atlas, {remedy}."
    )
