"""A dataset's regions, and where each file has them.

The files are matched with the first one that names its regions, and that one with the atlas. An
*order* is (n_regions,) the index in a file of each of the dataset's regions, or None if the file
has them in place.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.errors import InputError, Problems
from graphfmri.limits import MAX_REGIONS


class FileRegions(NamedTuple):
    """What one file has along its axis of regions."""

    size: int
    names: list[str] | None


def settle_regions(
    files: dict[str, FileRegions],
    count: int | None,
    atlas: Domain | None,
    problems: Problems,
    *,
    for_model: bool,
) -> tuple[Domain, dict[str, Array | None]]:
    """Return the dataset's regions and each file's order.

    `files` are keyed by how messages name them, and `count` is the number of regions if it is
    known. A file that does not fit goes to `problems`, and gets no entry. `for_model` says that
    the count is a saved model's, and not the config's.
    """
    if atlas:
        authority = "the atlas has"
    elif not count:
        authority = "others have"
    else:
        authority = "the model takes" if for_model else "`dataset.regions` is"
    count = _settle_count(files, count, authority, problems)
    names_by_file = {place: file.names for place, file in files.items() if file.size == count}
    first_named = next((place for place, names in names_by_file.items() if names), "")
    regions = Domain.of_file(names_by_file.get(first_named), count)
    orders = _orders_like_first(names_by_file, regions, first_named, problems)
    if _any_is_reordered(orders):
        regions = replace(regions, order_is_arbitrary=True)
    if atlas is not None:
        regions, to_atlas = _on_atlas(regions, atlas, first_named)
        if to_atlas is not None:
            orders = {
                place: to_atlas if order is None else order[to_atlas]
                for place, order in orders.items()
            }

    # A file without names is taken to be in order, unless there are several orders to choose from.
    unnamed = [place for place, names in names_by_file.items() if names is None]
    if unnamed and _any_is_reordered(orders):
        problems.add(
            f"{unnamed[0]} does not name its regions, and the files that do have them in different "
            "orders, or not in the atlas's. Give it a header."
        )
    elif unnamed and regions.has_two_orders:
        problems.add(
            f"{unnamed[0]} does not name its regions, and tools put those of this atlas in "
            "different orders, so nothing says which come first in the file. Give it a header, or "
            "replace `parcellation.atlas` by `names`, a table in the file's order."
        )
    return regions, orders


def _settle_count(
    files: dict[str, FileRegions], stated: int | None, authority: str, problems: Problems
) -> int:
    """Return the `stated` number of regions, or that of most files. Others go to `problems`."""
    count = stated or Counter(file.size for file in files.values()).most_common(1)[0][0]
    if not 2 <= count <= MAX_REGIONS:
        raise InputError(
            f"{next(iter(files))} has {count} regions; the limits are 2 and {MAX_REGIONS}. If "
            "that axis is time, set `dataset.regions`. If these are edges, give all samples' as "
            "rows of one file under `dataset.maps`, and set `dataset.kind: matrix`."
        )
    for place, file in files.items():
        if file.size != count:
            problems.add(
                f"{place} has {file.size} regions, but {authority} {count}. Every file needs the "
                "same regions; write n/a for one that has no data."
            )
    return count


def _any_is_reordered(orders: dict[str, Array | None]) -> bool:
    return any(order is not None for order in orders.values())


def _orders_like_first(
    files: dict[str, list[str] | None], regions: Domain, first: str, problems: Problems
) -> dict[str, Array | None]:
    """Return the order that gives each file, by its names, the `regions` of the file `first`."""
    by_header: dict[tuple[str, ...], Array | None] = {(): None, tuple(regions.names): None}
    orders = {}
    for place, names in files.items():
        header = tuple(names or ())
        with problems.collect():
            if header not in by_header:  # thousands of files share a few headers
                by_header[header] = _order_like(regions, list(header), place, first)
            orders[place] = by_header[header]
    return orders


def _order_like(regions: Domain, names: list[str], place: str, first: str) -> Array | None:
    """Return the order of the file `place`, whose `names` must be those of the file `first`."""
    remedy = "Name the same regions in every file."
    match = match_regions(regions, Domain(names), place, first, remedy)
    if match.by_position:  # one tool heads all its files alike, so these come from two
        raise InputError(
            f"{place} has no region '{regions.names[0]}', unlike {first}. It begins with "
            f"'{names[0]}'. {remedy}"
        )
    return None if match.is_in_place else match.order


def _on_atlas(regions: Domain, atlas: Domain, place: str) -> tuple[Domain, Array | None]:
    """Return the atlas with the files' names as aliases, and the files' columns in its order."""
    if not regions.named:
        return atlas, None
    remedy = (
        "Use the atlas of these files. If the regions are the same, give `parcellation.names` a "
        "column `alias` with what the files call each."
    )
    against = "the atlas" if atlas.volume or atlas.surface else "`parcellation.names`"
    match = match_regions(atlas, regions, place, against, remedy)
    in_files = [regions.names[column] for column in match.order]
    if atlas.aliases is None and in_files != atlas.names:
        atlas = replace(atlas, aliases=in_files)
    return atlas, None if match.is_in_place else match.order
