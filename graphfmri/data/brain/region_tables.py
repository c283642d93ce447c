"""Tables of regions: what they are called, their networks and their places."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import NO_NETWORK, YEO_NETWORKS, Domain
from graphfmri.data.brain.region_lists import SECOND_INDEX, read_list
from graphfmri.data.brain.region_names import Numbering, is_background, numbering_of
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    column_key,
    find_column,
    is_number,
    label_key,
    optional_column,
)
from graphfmri.data.table.roles import REGION, has_role
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from graphfmri.limits import MAX_RADIUS

_SCHAEFER_NAME = re.compile(r"(?:1?7Networks_)?[LR]H_(?P<network>[A-Za-z]+)_(?:\w+_)?\d+")
_AXIS = re.compile(r"(mni[_.]?)?(?P<axis>[xyz])([_.]?(mni|mm|\(mm\)|\[mm\]|coord(inate)?))?")
"""Accepted: `X`, `x (mm)`, `MNI_x`, `x.mni`. Refused: `x_tal`, `x_voxel`."""
_OTHER_COORDINATES = re.compile(r".+_coordinates|tal(airach)?_[xyz]|[xyz]_tal(airach)?")
"""They mark a header, but are not read. Accepted: `MNI coordinates`, `Tal X`. Refused: `Total`."""
_RADIUS = re.compile(r"radius([_.]?(mm|\(mm\)|\[mm\]))?")
_OTHER_SIZE = re.compile(r"r|rad|radi.*|diam.*")
_NO_INDEX = re.compile(
    rf"name|alias|network.*|{_AXIS.pattern}|{_RADIUS.pattern}|{column_key(SECOND_INDEX)}"
    r"|[rgba]|red|green|blue|alpha|colou?r|size|.*(voxels|vertices)|volume.*"
)
"""Headings of columns whose whole numbers are explained."""
_INDEX_LIKE = re.compile(r"id|key|code|value|number")
_LABEL_HEADINGS = ("label", "roi_label", "region_label")
_NAME_HEADINGS = ("name", "roi_name", "region_name", "names", "difumo_names")
_LOOSE_NAME_HEADINGS = ("labels", "region", "regions", "roi", "parcel")
"""They hold the names if no other column does, and if they hold words."""
_NETWORK_HEADINGS = ("network", "net name", "netName")  # MSDL's and Seitzman's
_HEADINGS = ("index", *_LABEL_HEADINGS, *_NAME_HEADINGS)
_DIFUMO_NETWORKS = "Yeo_networks7"
_IN_NO_NETWORK = ("no_network_found", "unassigned")
_CELLS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class RegionTable:
    """The regions that a table lists."""

    path: Path
    regions: Domain
    """Sorted by their labels, which without an index count the rows from 1."""
    has_index: bool
    """Whether a column such as `index` states the labels."""
    by_second_index: "RegionTable | None" = None
    """The same under their other numbers, where a list gives two and the atlas may use either."""

    @property
    def names_by_label(self) -> dict[int, str]:
        labels = np.asarray(self.regions.labels).tolist()
        return dict(zip(labels, self.regions.names, strict=True))


@dataclass(frozen=True)
class _Headings:
    """The table's spelling of the columns that say which region a row is."""

    name: str | None
    index: str | None
    alias: str | None


def read_regions(path: Path, of_atlas: bool = False) -> RegionTable:
    """Return a list of names, or a table with `name` and perhaps `index`, `alias` and so on.

    `of_atlas` says that it names an atlas's labels, and so may begin with the background.
    """
    table = _read_columns(path)
    headings = _find_headings(table)
    if headings.name is None:
        raise InputError(f"{path} needs the column `name`, under a header that says so.")
    _, regions = _sorted_regions(table, headings, of_atlas, path)
    by_second_index = None
    if SECOND_INDEX in table and _distinct_whole_numbers(table[SECOND_INDEX]):
        renumbered = table[["name", SECOND_INDEX]].rename(columns={SECOND_INDEX: "index"})
        _, other_regions = _sorted_regions(renumbered, headings, of_atlas, path)
        by_second_index = RegionTable(path, other_regions, has_index=True)
    return RegionTable(path, regions, headings.index is not None, by_second_index)


def read_spheres(path: Path, needs_radii: bool) -> tuple[Domain, Array | None]:
    """Return the regions of a table with `x`, `y` and `z`, and their (n_regions,) radii, if any.

    Without a column of names, they are named by their numbers.
    """
    table = _read_columns(path)
    if _coordinates(table, path) is None:
        raise InputError(
            f"{path} needs the columns `x`, `y` and `z`, in millimetres, to be an atlas of "
            "spheres. Talairach coordinates and voxel indices are not converted. If it only names "
            "regions, give it as `parcellation.names`."
        )
    table, regions = _sorted_regions(table, _find_headings(table), False, path)
    unplaced_lines = table.index[np.isnan(np.asarray(regions.coordinates)).any(axis=1)]
    if len(unplaced_lines):
        raise InputError(
            f"{path}, line {unplaced_lines[0]}: the sphere lacks a coordinate. Give it all three, "
            "or delete the line."
        )
    return regions, _radii(table, path) if needs_radii else None


def _read_columns(path: Path) -> pd.DataFrame:
    """Return a table's columns, or those of a list that has no header."""
    if path.suffix.lower() in (".xml", ".json"):
        raise InputError(f"{path} is no table. Save its regions with the columns `index`, `name`.")
    listed = read_list(path, _are_headings)
    if listed is not None:
        return listed
    return read_table(path, [*_HEADINGS, "x"], unnamed="(no heading)")


def _are_headings(cells: list[str]) -> bool:
    """Return whether a row of words heads a table of regions.

    Accepted: `id name`, `X Y Z`, `R A S` and `index region`. Refused: `Lobule X`, `No label`.
    """
    if is_background(" ".join(cells)):
        return False
    keys = set(map(column_key, cells))
    axes = {match["axis"] for match in map(_AXIS.fullmatch, keys) if match}
    has_unread_coordinates = any(map(_OTHER_COORDINATES.fullmatch, keys)) and len(keys) > 1
    has_coordinates = len(axes) > 1 or keys >= set("ras") or has_unread_coordinates
    is_loose = keys.intersection(_LOOSE_NAME_HEADINGS) and all(
        has_role(key, REGION, _INDEX_LIKE, _NO_INDEX) for key in keys
    )
    return bool(has_coordinates or is_loose or keys.intersection(_HEADINGS))


def _sorted_regions(
    table: pd.DataFrame, headings: _Headings, of_atlas: bool, path: Path
) -> tuple[pd.DataFrame, Domain]:
    """Return the rows that are regions in the order of their labels, and those regions."""
    _refuse_unexplained_numbers(table, headings.index, path)
    labels = _labels_of_rows(table, headings, of_atlas, path)
    all_names = table[headings.name] if headings.name else [f"{label:.0f}" for label in labels]

    has_region_name = [not is_background(str(name)) for name in all_names]
    is_region = (labels != 0) | has_region_name
    rows = [row for row in np.argsort(labels) if is_region[row]]
    names = pd.Series(all_names, table.index, dtype=object).iloc[rows]
    table = table.iloc[rows]
    labels = labels[rows].astype(int)

    repeated_labels = labels[1:][np.diff(labels) == 0]
    if len(repeated_labels):
        raise InputError(f"{path} has two rows for the region {repeated_labels[0]}. Remove one.")
    for line, name in names.items():
        if not name:
            raise InputError(f"{path}, line {line}: the region has no name. Give it one.")
    return table, Domain(
        names=list(names),
        labels=labels,
        coordinates=_coordinates(table, path),
        networks=_networks(table),
        aliases=list(table[headings.alias].fillna(names)) if headings.alias else None,
    )


def _find_headings(table: pd.DataFrame) -> _Headings:
    """Return which columns hold the names, the index and the aliases.

    Atlases' own tables use `label` for any of these. One with numbers is the index. One of words is
    the name, or else, beside a `name`, the alias.
    """

    def has_numbers(column: str) -> bool:
        return any(is_number(str(cell)) for cell in table[column])

    name = optional_column(table, *_NAME_HEADINGS)
    index = optional_column(table, "index")
    component = optional_column(table, "component")  # DiFuMo's
    if not index and component and _distinct_whole_numbers(table[component]):
        index = component
    alias = optional_column(table, "alias")
    label = optional_column(table, *_LABEL_HEADINGS)
    if label and has_numbers(label):
        index = index or label
    elif name:
        alias = alias or label
    else:
        name = label
    loose_names = (optional_column(table, heading) for heading in _LOOSE_NAME_HEADINGS)
    name = name or next((each for each in loose_names if each and not has_numbers(each)), None)
    return _Headings(name=name, index=index, alias=alias)


def _labels_of_rows(table: pd.DataFrame, headings: _Headings, of_atlas: bool, path: Path) -> Array:
    """Return (n_rows,) each row's label: its index, its number in text, or else its position."""
    index = headings.index
    if index:
        labels = _numbers(table, index, path)
    else:
        begins_with_background = of_atlas and is_background(str(table[str(headings.name)].iloc[0]))
        first = 0 if begins_with_background else 1
        labels = np.arange(first, first + len(table))
    faulty_lines = table.index[labels % 1 != 0]
    if len(faulty_lines):
        raise InputError(f"{path}, line {faulty_lines[0]}: `{index}` must be a whole number.")
    other_columns = table.drop(columns=list(filter(None, [headings.name, headings.alias])))
    labels_in_text = _labels_in_text(other_columns, labels, index, path)
    return labels if labels_in_text is None else labels_in_text


def _refuse_unexplained_numbers(table: pd.DataFrame, index: str | None, path: Path) -> None:
    """Ask about a column that may number the regions otherwise than the rows do.

    `ROI` of 8, 7, 6 or of 2001, 2002 is asked about. `ROI` of 1, 2, 3 agrees with the rows, and
    `hemisphere` of 0, 0, 1 tells no regions apart.
    """
    if index and not _counts_the_rows(_distinct_whole_numbers(table[index])):
        return  # such an index was chosen on purpose
    for column in table.columns:
        numbering = _distinct_whole_numbers(table[column])
        if numbering is None or has_role(column, _NO_INDEX) or _counts_the_rows(numbering):
            continue
        # An index that only counts the rows may be one that pandas saved beside the real one.
        if index and not has_role(column, REGION, _INDEX_LIKE):
            continue
        examples = ", ".join(map(str, numbering.numbers[:_CELLS_SHOWN]))
        in_place_of = f", in place of `{index}`" if index else ""
        raise InputError(
            f"{path} has a column `{column}` of whole numbers ({examples}, ...). Are those the "
            f"regions' numbers in the atlas or the files? If so, head it `index`{in_place_of}. "
            "If not, delete it."
        )


def _counts_the_rows(numbering: Numbering | None) -> bool:
    return numbering is not None and numbering.counts and numbering.ascends


def _labels_in_text(
    table: pd.DataFrame, labels: Array, index: str | None, path: Path
) -> Array | None:
    """Return (n_rows,) the numbers of a column like `ROI_7`, where they correct the `labels`.

    `ROI_7, ROI_8, ROI_3` stands in for an index, but is asked about if it contradicts one.
    `ROI_1, ROI_2, ROI_3` agrees with the rows, and `net_1, net_1, net_2` tells no regions apart.
    """
    for column in table.columns:
        has_region = np.array([not is_background(str(cell)) for cell in table[column]])
        numbering = numbering_of(list(table[column][has_region]))
        if numbering is None or not numbering.stem.isalpha() or has_role(column, _NO_INDEX):
            continue
        numbers = np.array(numbering.numbers)
        # At most one row is the background's.
        tells_rows_apart = len(set(numbers)) >= max(len(table) - 1, len(numbers), 2)
        numbers_by_label = numbers[np.argsort(labels[has_region])]
        agrees_with_labels = (np.diff(numbers_by_label) > 0).all()
        if agrees_with_labels or not tells_rows_apart:
            continue
        names_regions = has_role(column, REGION) or has_role(numbering.stem, REGION)
        if names_regions and has_region.all() and not index:
            return numbers
        examples = ", ".join(table[column][has_region][:_CELLS_SHOWN])
        other_order = f"`{index}` does" if index else "the rows do"
        raise InputError(
            f"{path} has a column `{column}` ({examples}, ...) that numbers the regions in another "
            f"order than {other_order}. Is that what the files call them? If so, head it `alias`. "
            "If not, delete it."
        )
    return None


def _distinct_whole_numbers(cells: pd.Series) -> Numbering | None:
    """Return a column's numbers if they could be labels, and else None."""
    numbers = as_numbers(cells)
    if numbers is None:
        return None
    numbers = numbers[np.isfinite(numbers)]  # the background's row may have none
    if len(numbers) < max(len(cells) - 1, 2) or (numbers % 1).any():
        return None
    return Numbering(list(map(int, numbers))) if len(set(numbers)) == len(numbers) else None


def _networks(table: pd.DataFrame) -> list[str] | None:
    """Return each row's network in one spelling, or None if no row has any."""
    column = optional_column(table, *_NETWORK_HEADINGS, _DIFUMO_NETWORKS)
    if column is None:
        return None
    cells = [None if column_key(str(cell)) in _IN_NO_NETWORK else cell for cell in table[column]]
    if column_key(column) == column_key(_DIFUMO_NETWORKS):
        cells = [cell and _among_seven(cell) for cell in cells]
    codes, networks = as_labels(cells)
    if not networks:
        return None
    return [networks[code] if code >= 0 else NO_NETWORK for code in codes]


def _among_seven(network: str) -> str:
    """Return `Vis` for `VisCent`. DiFuMo calls each of Yeo's 7 networks after one of the 17."""
    key = label_key(network)
    return next((name for name in YEO_NETWORKS if key.startswith(label_key(name))), network)


def _coordinates(table: pd.DataFrame, path: Path) -> Array | None:
    """Return (n_rows, 3) the columns `x`, `y` and `z`, or None if the table has none of them."""
    columns = [_axis_column(table, axis, path) for axis in "xyz"]
    if not any(columns):  # Schaefer's centroids are headed right, anterior and superior
        columns = [optional_column(table, axis) for axis in "RAS"]
        if not all(columns):
            return None
    if not all(columns):
        raise InputError(f"{path} needs all of `x`, `y` and `z`, in millimetres, or none of them.")
    return np.column_stack([_numbers(table, str(column), path) for column in columns])


def _axis_column(table: pd.DataFrame, axis: str, path: Path) -> str | None:
    """Return the heading of `x`, `y` or `z`, or refuse two that could be meant."""
    matches = {column: _AXIS.fullmatch(column_key(column)) for column in table.columns}
    columns = [column for column, match in matches.items() if match and match["axis"] == axis]
    if len(columns) > 1:
        raise InputError(
            f"{path} has both `{columns[0]}` and `{columns[1]}`. Keep the one in millimetres."
        )
    return columns[0] if columns else None


def _radii(table: pd.DataFrame, path: Path) -> Array | None:
    """Return (n_rows,) the column `radius`, or None. Ask about one that may stand for it."""
    column = next((column for column in table.columns if has_role(column, _RADIUS)), None)
    if column is None:
        has_x = _axis_column(table, "x", path) is not None  # or else `R` is that axis
        for other in table.columns:
            if has_role(other, _OTHER_SIZE) and (has_x or column_key(other) != "r"):
                raise InputError(
                    f"{path} has a column `{other}`. If that is the spheres' size, give their "
                    "`radius` in millimetres in its place. If not, set `parcellation.radius`."
                )
        return None
    radii = _numbers(table, column, path)
    faulty_lines = table.index[~((radii > 0) & (radii <= MAX_RADIUS))]
    if len(faulty_lines):
        raise InputError(
            f"{path}, line {faulty_lines[0]}: `{column}` must be above 0 and at most {MAX_RADIUS} "
            "millimetres. Correct it, or set `parcellation.radius` for all."
        )
    return radii


def _numbers(table: pd.DataFrame, column: str, path: Path) -> Array:
    """Return (n_rows,) a column's numbers with NaN for missing ones, or refuse any other cell."""
    cells = table[find_column(table, column, str(path))]
    numbers = as_numbers(cells)
    if numbers is not None:
        return numbers
    faulty_lines = [line for line, cell in cells.items() if as_numbers([cell]) is None]
    # A word is named before a decimal comma, which would be read if the words were gone.
    line = min(faulty_lines, key=lambda line: is_number(cells[line].replace(",", ".")))
    raise InputError(f"{path}, line {line}: `{column}` is '{cells[line]}'. Write a plain number.")


def described_by(domain: Domain, path: Path) -> Domain:
    """Return the regions of a source's own table, if the files hold just those, in its order.

    Otherwise return `domain`. Files fit if they have no names, or have the table's labels as names.
    """
    listed = read_regions(path).regions
    labels_as_names = list(map(str, np.asarray(listed.labels).tolist()))
    if len(listed) != len(domain) or (domain.named and domain.names != labels_as_names):
        return domain
    return replace(listed, aliases=domain.names if domain.named else None, space="MNI152")


def with_networks(domain: Domain) -> Domain:
    """Return the regions with the networks in their names, if most are named as Schaefer's.

    Accepted: `7Networks_LH_Vis_1`, which is in `Vis`. Refused: `Left-Thalamus`, which is in none.
    """
    if domain.networks or not domain.keeps_series:
        return domain
    matches = [_SCHAEFER_NAME.fullmatch(name) for name in domain.names]
    n_matched = sum(match is not None for match in matches)
    if 2 * n_matched <= len(matches):
        return domain
    networks = [match["network"] if match else NO_NETWORK for match in matches]
    return replace(domain, networks=networks)
