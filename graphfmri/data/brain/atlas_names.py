"""Giving an atlas the names, networks and places of the user's table, `parcellation.names`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.brain.region_names import essences, is_background
from graphfmri.data.brain.region_tables import RegionTable
from graphfmri.data.formats.hemisphere_files import SIDES
from graphfmri.errors import InputError, counted, list_with_dots

_NAMES_SHOWN = 5
_CLEARLY_ACROSS = 15  # millimetres, which a tilted head cannot put between two medial regions
_GIVE_INDEX = "Give each row the atlas's own label as its `index`."


def named_by(table: RegionTable, atlas: Domain) -> Domain:
    """Return the atlas with the table's names and networks, and its places if it has none.

    The atlas's own names stay on as aliases, unless the table gives some.
    """
    table = _with_atlas_numbers(table, atlas)
    listed = table.regions
    rows = _rows_of_regions(table, atlas)
    names = [listed.names[row] for row in rows]
    if listed.networks:
        atlas = replace(atlas, networks=[listed.networks[row] for row in rows], networks_from=None)

    aliases = None
    if listed.aliases:
        aliases = [listed.aliases[row] for row in rows]
    elif _has_own_names(atlas) and names != atlas.names:
        aliases = atlas.names

    coordinates = atlas.coordinates
    if coordinates is None and listed.coordinates is not None:
        coordinates = listed.coordinates[rows]

    remarks = atlas.remarks
    unused_names = [listed.names[row] for row in np.setdiff1d(range(len(listed)), rows)]
    if unused_names:
        remarks += (
            f"The atlas lacks {counted(len(unused_names), 'region')} of {table.path.name}: "
            f"{list_with_dots(unused_names, _NAMES_SHOWN)}.",
        )
    return replace(
        atlas,
        names=names,
        aliases=aliases,
        coordinates=coordinates,
        remarks=remarks,
    )


def _with_atlas_numbers(table: RegionTable, atlas: Domain) -> RegionTable:
    """Return a list such as `1 Precentral_L 2001` under the numbers that the atlas uses."""
    second = table.by_second_index
    labels = np.asarray(atlas.labels).tolist()
    if second is None or not set(labels) <= set(second.names_by_label):
        return table
    if not set(labels) <= set(table.names_by_label):
        return second
    if any(table.names_by_label[label] != second.names_by_label[label] for label in labels):
        raise InputError(
            f"{table.path} has a number before each name and another after it, and either could be "
            "the atlas's label. Add a header that calls the right one `index`, beside `name`."
        )
    return table


def maps_named_by(table: RegionTable, atlas: Domain) -> Domain:
    """Return `named_by` for maps, whose table has a row for each and may count from 0."""
    listed = table.regions
    if len(listed) != len(atlas):
        raise InputError(
            f"{table.path} has {_counted_names(listed)}, but the atlas has {len(atlas)} maps. Give "
            "each map one row, in their order."
        )
    if table.has_index and np.array_equal(np.asarray(listed.labels), np.arange(len(atlas))):
        table = replace(table, regions=replace(listed, labels=atlas.labels))
    return named_by(table, atlas)


def with_distinct_names(atlas: Domain) -> Domain:
    """Return the atlas with the label after each name that occurs twice, as in `Insula 12`."""
    counts = Counter(atlas.names)
    pairs = zip(atlas.names, np.asarray(atlas.labels).tolist(), strict=True)
    names = [f"{name} {label}" if counts[name] > 1 else name for name, label in pairs]
    if names == atlas.names:
        return atlas
    return replace(atlas, names=names, aliases=atlas.aliases or atlas.names)


def require_sides_in_place(atlas: Domain, path: Path) -> None:
    """Refuse names by which a left region lies clearly to the right of a right one.

    That shows a list that is shifted or sorted, or mirrored coordinates. It needs no midline, so it
    holds in any space.
    """
    x = np.asarray(atlas.coordinates)[:, 0]
    sides = np.array([essence.side for essence in essences(atlas.names)[0]])
    left, right = (np.flatnonzero((sides == side) & np.isfinite(x)) for side in SIDES)
    if not (len(left) and len(right)):
        return
    rightmost_left = left[x[left].argmax()]
    leftmost_right = right[x[right].argmin()]
    if x[rightmost_left] - x[leftmost_right] > _CLEARLY_ACROSS:
        raise InputError(
            f"By {path}, '{atlas.names[rightmost_left]}' is at x = {x[rightmost_left]:.0f} mm and "
            f"'{atlas.names[leftmost_right]}' at {x[leftmost_right]:.0f} mm, but x grows from left "
            "to right. The names are not in the atlas's order, or the atlas is mirrored."
        )


def _counted_names(listed: Domain) -> str:
    """Return their number with the first and the last, which may show a title among them."""
    if len(listed) < 2:
        return counted(len(listed), "region")
    return f"{len(listed)} regions, from '{listed.names[0]}' to '{listed.names[-1]}'"


def _has_own_names(atlas: Domain) -> bool:
    """Return whether its names say more than a side and a number: `L_V1` does, `L_7` does not."""
    region_essences, _ = essences(atlas.names)
    return not all(essence.rest.rstrip(".").isdecimal() for essence in region_essences)


def _rows_of_regions(table: RegionTable, atlas: Domain) -> Array:
    """Return (n_regions,) the table's row for each region of the atlas.

    The rows may follow the atlas's order or its labels. In any other order the table would
    contradict the files and graphs that have no names, so it is refused and not sorted.
    """
    listed = table.regions
    labels = np.asarray(atlas.labels)
    rows_by_name = _rows_by_name(table, atlas)
    if rows_by_name is not None and np.array_equal(rows_by_name, np.arange(len(atlas))):
        return rows_by_name
    if not table.has_index and len(listed) > max(labels.max(), len(atlas)):
        raise InputError(
            f"{table.path} has {len(listed)} regions, but the atlas has {len(atlas)}. Its first is "
            f"'{listed.names[0]}', and its last '{listed.names[-1]}'. Delete any line that is no "
            f"region. {_GIVE_INDEX}"
        )
    unnamed = set(labels.tolist()) - set(table.names_by_label)
    if unnamed:
        if not table.has_index:
            remedy = f"It has {_counted_names(listed)}, and no `index`. {_GIVE_INDEX}"
        elif 0 in table.names_by_label:
            remedy = "It counts from 0, which in the atlas is the background. Correct its `index`."
        else:
            remedy = "Add a row with that `index`."
        raise InputError(f"{table.path} has no name for the label {min(unnamed)}. {remedy}")
    rows = np.searchsorted(np.asarray(listed.labels), labels)
    for names in listed.spellings:
        _refuse_moved_names([names[row] for row in rows], atlas)
    return rows


def _rows_by_name(table: RegionTable, atlas: Domain) -> Array | None:
    """Return the rows that bear the atlas's own names, or None if the table gives new ones."""
    if not _has_own_names(atlas):
        return None
    listed = Domain(table.regions.names, aliases=table.regions.aliases)
    remedy = "To rename its regions, give each row the atlas's own label as its `index`."
    try:
        match = match_regions(
            Domain(atlas.names), listed, what=str(table.path), against="the atlas", remedy=remedy
        )
    except InputError:
        if table.has_index:  # which says what region each new name is for
            return None
        raise
    return None if match.by_position else match.order


def _refuse_moved_names(new_names: list[str], atlas: Domain) -> None:
    """Refuse a new name that the atlas has for another region, or that is of the other side.

    Either shows that the table counts the regions in another way than the atlas.

    Accepted: `Left primary visual` for `L_V1`. Refused: `R_V1` for it, or the atlas's `L_V2`.
    """
    labels = np.asarray(atlas.labels).tolist()
    old_essences, _ = essences(atlas.names)
    new_essences, _ = essences(new_names)
    label_of = dict(zip(old_essences, labels, strict=True)) if _has_own_names(atlas) else {}
    sides = _sides_on_surface(atlas)
    for region, (old, new) in enumerate(zip(old_essences, new_essences, strict=True)):
        if new == old or is_background(new_names[region]):
            continue
        side = sides.get(region, old.side)
        if new in label_of:
            conflict = f"that region is {label_of[new]}"
        elif {side, new.side} == set(SIDES):
            conflict = f"that label is on the {side}"
        else:
            continue
        raise InputError(
            f"`parcellation.names` has '{new_names[region]}' at the index {labels[region]}, but in "
            f"the atlas {conflict}. {_GIVE_INDEX}"
        )


def _sides_on_surface(atlas: Domain) -> dict[int, str]:
    """Return `left` or `right` by position, for the regions that lie in one hemisphere's cortex."""
    surface = atlas.surface
    if surface is None:
        return {}
    left, right = (set(surface.nodes[surface.points.within(name)].tolist()) for name in HEMISPHERES)
    on_one_side = (left ^ right) - {0}  # a surface counts its nodes from 1, and 0 is none
    return {node - 1: "left" if node in left else "right" for node in on_one_side}
