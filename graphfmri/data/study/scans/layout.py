"""Deciding from all files together what they hold, which axis is time, and the regions."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, cast

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.brain.region_names import PLACEHOLDER
from graphfmri.data.formats.margins import Margins
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.scans.scan_reader import Header
from graphfmri.data.table.columns import as_numbers, column_key
from graphfmri.data.table.roles import REGION, TIME
from graphfmri.errors import InputError, Problems
from graphfmri.limits import MAX_REGIONS

Kind = Literal["series", "map", "matrix", "correlation", "covariance", "fisher_z"]
MATRICES = ("matrix", "correlation", "covariance", "fisher_z")
ROWS, COLUMNS = 0, 1

_FEW_ATLASES, _SMOOTHER = 4, 0.1


@dataclass(frozen=True, eq=False)
class Layout:
    """How one file's grid becomes (n_volumes, n_regions) in the study's order of regions."""

    region_axis: int
    order: Array | None = None

    def apply(self, values: Array) -> Array:
        values = values if self.region_axis == COLUMNS else values.T
        return np.ascontiguousarray(values if self.order is None else values[:, self.order], float)

    def then(self, order: Array) -> "Layout":
        return Layout(self.region_axis, order if self.order is None else self.order[order])


def shared_margins(headers: Collection[Header]) -> Margins:
    """Return the margins that some files took for data, though all have the same numbers there.

    No two scans begin with the same distinct whole numbers, so those label the regions.
    """

    def is_shared(axis: int) -> bool:
        if not any(header.unsure_labels[axis] for header in headers):
            return False
        lines = {header.unsure_labels[axis] or header.labels[axis] for header in headers}
        return len({tuple(sorted(line.split("\n"))) for line in lines}) == 1

    are_several = len({header.key for header in headers}) > 1
    return Margins(
        first_row=are_several and is_shared(COLUMNS), first_column=are_several and is_shared(ROWS)
    )


def settle_kind(headers: dict[str, Header], declared: str | None, problems: Problems) -> Kind:
    """The study's kind. Files of another are reported and removed from `headers`."""
    stated = declared or next(iter(headers.values())).kind
    if declared in MATRICES and all(header.kind == "fisher_z" for header in headers.values()):
        stated = "fisher_z"

    def shape_of(header: Header) -> str:
        square = stated in MATRICES and header.shape[0] == header.shape[1]
        return "map" if 1 in header.shape else "matrix" if header.symmetric or square else "series"

    found = {place: shape_of(header) for place, header in headers.items()}
    usual = Counter(found.values()).most_common(1)[0][0]
    if stated is None and usual == "matrix":
        raise InputError(
            f"{next(place for place in found if found[place] == usual)} is square and symmetric. "
            "Set `dataset.kind` to `matrix`, or to `fisher_z` for z-transformed correlations."
        )
    kind = cast(Kind, stated or usual)
    described = {"map": "a single map", "series": "a time series", "matrix": "a square matrix"}
    wanted = "matrix" if kind in MATRICES else kind
    for place, actual in found.items():
        if actual != wanted:
            rows, columns = headers.pop(place).shape
            reason = f"`dataset.kind` is {declared}" if declared else "other files differ"
            remedy = "Every file must hold one sample of the same kind."
            if (wanted, actual) == ("matrix", "map"):
                remedy = "Rows of edges go into one file, as `dataset.maps`."
            problems.add(
                f"{place} holds {rows} x {columns} values, which is not {described[wanted]}, but "
                f"{reason}. {remedy}"
            )
    for place, header in list(headers.items()):
        if fault := _fault_as(kind, header):
            del headers[place]
            problems.add(f"{place} holds {fault}")
    return kind


def _fault_as(kind: Kind, header: Header) -> str | None:
    """Return what a file holds that speaks against this kind, with the remedy."""
    if kind == "fisher_z" and header.kind == "matrix":
        return "a matrix that by its own title is no Fisher's z. Set `dataset.kind: matrix`."
    if kind != "fisher_z" and header.kind == "fisher_z":
        return "Fisher's z, unlike other files. Save all as one kind, or pool them as datasets."
    return header.impossible_kinds.get(kind)


def settle_axes(
    headers: dict[str, Header], kind: Kind, count: int | None, problems: Problems
) -> tuple[dict[str, int], list[str]]:
    """Each file's axis of regions, given their `count` if known; and notes on what was inferred."""
    axes = {place: _own_axis(header, kind, count) for place, header in headers.items()}
    if None in axes.values() and count is None:
        sizes = [headers[place].shape[axis] for place, axis in axes.items() if axis is not None]
        count = Counter(sizes).most_common(1)[0][0] if sizes else _shared_size(headers)
        if count is None:
            place, header = next(iter(headers.items()))
            is_square = header.shape[0] == header.shape[1]
            raise InputError(
                f"{place} holds {header.shape[0]} x {header.shape[1]} values, and nothing says "
                "which axis is time. Set `dataset.regions` to the number of regions"
                + (", or `dataset.kind` for connectivity matrices." if is_square else ".")
            )
        axes = {place: _own_axis(header, kind, count) for place, header in headers.items()}
    decided = {axis for axis in axes.values() if axis is not None}
    settled = {}
    for place, axis in axes.items():
        rows, columns = headers[place].shape
        if axis is not None:
            settled[place] = axis
        elif rows == columns == count and len(decided) == 1:
            (settled[place],) = decided
        elif rows == columns == count:
            problems.add(
                f"{place} has as many volumes as regions, so nothing says which axis is time. "
                "Save it as text with a header of region names. If it is a connectivity matrix, "
                "set `dataset.kind`."
            )
        else:
            settled[place] = COLUMNS  # its number of regions is wrong either way, and is reported
    by_rows = list(settled.values()).count(ROWS) if kind == "series" else 0
    note = f"Read {by_rows} of {len(settled)} files with regions in rows and time in columns."
    return settled, [note] if by_rows else []


def has_regions(header: Header, kind: Kind, count: int) -> bool:
    """Return whether a file can be read as having this many regions."""
    axis = _own_axis(header, kind, count)
    return count in header.shape if axis is None else header.shape[axis] == count


def _own_axis(header: Header, kind: Kind, count: int | None) -> int | None:
    if header.regions_in_columns:
        return COLUMNS
    if kind == "map":
        return COLUMNS if header.shape[ROWS] == 1 else ROWS
    if kind != "series":
        return ROWS if header.names(ROWS) and not header.names(COLUMNS) else COLUMNS
    by_rows = _evidence(header.labels[ROWS], header.corner)
    by_columns = _evidence(header.labels[COLUMNS])
    if by_rows != by_columns:
        return ROWS if by_rows > by_columns else COLUMNS
    fitting = [axis for axis in (ROWS, COLUMNS) if header.shape[axis] == count]
    return fitting[0] if len(fitting) == 1 else None


@lru_cache
def _evidence(labels: str, heading: str = "") -> int:
    """1 if these name regions, -1 if they name times, and 0 if they merely count."""
    if not labels:
        return 0
    if TIME.fullmatch(heading):
        return -1
    if REGION.fullmatch(heading):
        return 1
    names = labels.split("\n")
    numbers = as_numbers(names)
    if numbers is not None:
        steps = np.diff(numbers)
        return 0 if np.allclose(steps, steps[:1], rtol=0.01) else int(not (numbers % 1).any())
    words = {re.sub(r"_?[\d.]+s?$", "", column_key(name)) for name in names}
    if len(words) > 1:
        return 1
    (word,) = words
    return -1 if TIME.fullmatch(word) else int(not PLACEHOLDER.fullmatch(word))


def _shared_size(headers: dict[str, Header]) -> int | None:
    """The number of regions, where the shapes of the files or their numbered headers show it."""
    shapes = [header.shape for header in headers.values()]
    shared = set.intersection(*map(set, shapes))
    if len(shared) == 1:
        (size,) = shared
        others = [rows + columns - size for rows, columns in shapes]
        # Runs of one length that lack a few regions look like regions in rows.
        differ = all(columns == size for _, columns in shapes) or min(others) < 0.9 * max(others)
        return size if differ and not _may_be_time(headers.values(), size) else None
    if not shared:
        return None
    numbered = all(
        (header.names(COLUMNS) or [""])[0] == "1" and (header.names(ROWS) or [""])[0] != "1"
        for header in headers.values()
    )
    return shapes[0][COLUMNS] if numbered else None


def _may_be_time(headers: Collection[Header], size: int) -> bool:
    """Runs of one length in a few atlases share their axis of time, which is the smoother one."""
    leads = [
        (header.smoothness[ROWS] - header.smoothness[COLUMNS])
        * (1 if header.shape[ROWS] == size else -1)
        for header in headers
    ]
    few = len({sum(header.shape) for header in headers}) <= _FEW_ATLASES
    return few and bool(np.mean(leads) > _SMOOTHER)


def expected_regions(dataset: Dataset, atlas: Domain | None) -> int | None:
    """Return the number of regions that the config states, by an atlas or `dataset.regions`."""
    if atlas is not None and dataset.regions not in (None, len(atlas)):
        raise InputError(
            f"`dataset.regions` is {dataset.regions}, but the atlas has {len(atlas)}. "
            "Remove one of the two."
        )
    return dataset.regions if atlas is None else len(atlas)


def settle_regions(
    files: dict[str, tuple[int, list[str] | None]],
    count: int | None,
    atlas: Domain | None,
    problems: Problems,
) -> tuple[Domain, dict[str, Array | None]]:
    """The study's regions from each file's count and names, and the order to take its columns in.

    Files that do not fit are reported and get no order.
    """
    authority = "the atlas has" if atlas else "`dataset.regions` is" if count else "others have"
    count = count or Counter(size for size, _ in files.values()).most_common(1)[0][0]
    if not 2 <= count <= MAX_REGIONS:
        raise InputError(
            f"{next(iter(files))} has {count} regions; the limits are 2 and {MAX_REGIONS}. If "
            "that axis is time, set `dataset.regions`. If these are edges, give all samples' as "
            "rows of one file under `dataset.maps`, and set `dataset.kind: matrix`."
        )
    for place, (size, _) in files.items():
        if size != count:
            problems.add(
                f"{place} has {size} regions, but {authority} {count}. Every file needs the same "
                "regions; write n/a for one that has no data."
            )
    fitting = {place: names for place, (size, names) in files.items() if size == count}
    first = next((place for place, names in fitting.items() if names), "")
    regions = Domain.of_file(fitting.get(first), count)
    orders = _orders_like_first(fitting, regions, first, problems)
    if any(order is not None for order in orders.values()):
        regions = replace(regions, order_is_arbitrary=True)
    unnamed = [place for place, names in fitting.items() if names is None]
    if atlas is not None:
        regions, to_atlas = _on_atlas(regions, atlas, first)
        if to_atlas is not None:
            orders = {
                place: to_atlas if order is None else order[to_atlas]
                for place, order in orders.items()
            }
    if unnamed and any(order is not None for order in orders.values()):
        problems.add(
            f"{unnamed[0]} does not name its regions, and the files that do have them in different "
            "orders, or not in the atlas's. Give it a header."
        )
    elif unnamed and regions.has_two_orders:
        problems.add(
            f"{unnamed[0]} does not name its regions, and the atlas does not number the left ones "
            "first, so nothing says which come first in the file. Give it a header, or replace "
            "`parcellation.atlas` by `names`, a table in the file's order."
        )
    return regions, orders


def _orders_like_first(
    files: dict[str, list[str] | None], regions: Domain, first: str, problems: Problems
) -> dict[str, Array | None]:
    """Return the order that gives each file the `regions` of the first; None if it has it."""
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
