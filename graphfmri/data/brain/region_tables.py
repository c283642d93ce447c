"""Tables of regions: what they are called, their networks and their places."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import NO_NETWORK, Domain
from graphfmri.data.brain.region_names import Numbering, is_background, numbering_of
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    find_column,
    is_number,
    optional_column,
)
from graphfmri.data.table.roles import REGION, has_role
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError

_SCHAEFER = re.compile(r"(?:1?7Networks_)?[LR]H_([A-Za-z]+)_(?:\w+_)?\d+")
_NO_INDEX = re.compile(
    r"name|alias|network.*|[xyz]|[rgba]|red|green|blue|alpha|colou?r|size|.*(voxels|vertices)|volume.*"
)
"""Headings of columns whose whole numbers are explained."""
_INDEX_LIKE = re.compile(r"id|key|code|value|number")
_LABEL_HEADINGS = "label", "roi_label", "region_label"
_NAME_HEADINGS = "name", "roi_name", "region_name"


@dataclass(frozen=True, eq=False)
class RegionTable:
    path: Path
    regions: Domain
    """Sorted by their labels, which without an index count the rows from 1."""
    has_index: bool

    @property
    def names_by_label(self) -> dict[int, str]:
        labels = np.asarray(self.regions.labels).tolist()
        return dict(zip(labels, self.regions.names, strict=True))


def read_regions(path: Path, of_atlas: bool = False) -> RegionTable:
    """Return a table with `name`, and perhaps `index`, `alias`, `network`, `x`, `y` and `z`.

    `of_atlas` says that it names an atlas's labels, and so may begin with the background.
    """
    table = read_table(path, ["index", *_LABEL_HEADINGS, *_NAME_HEADINGS], unnamed="(no heading)")
    # Atlases' own tables use `label` for a region's number, or for its short name.
    label = optional_column(table, *_LABEL_HEADINGS)
    text_label = label if label and not any(is_number(str(c)) for c in table[label]) else None
    index = optional_column(table, "index") or (None if text_label else label)
    name = optional_column(table, *_NAME_HEADINGS) or text_label
    if name is None:
        raise InputError(f"{path} needs the column `name`, under a header that says so.")
    alias = optional_column(table, "alias") or (text_label if text_label != name else None)
    _refuse_unexplained_numbers(table, index, path)

    if index:
        labels = _numbers(table, index, path)
    else:
        first = 0 if of_atlas and is_background(str(table[name].iloc[0])) else 1
        labels = np.arange(first, first + len(table))
    if (odd := labels % 1 != 0).any():
        raise InputError(f"{path}, line {table.index[odd][0]}: `{index}` must be a whole number.")
    others = table.drop(columns=list(filter(None, [name, alias])))
    numbers_in_text = _labels_in_text(others, labels, index, path)
    if numbers_in_text is not None:
        labels = numbers_in_text
    is_region = (labels != 0) | [not is_background(str(text)) for text in table[name]]
    rows = [row for row in np.argsort(labels) if is_region[row]]
    table = table.iloc[rows]
    labels = labels[rows].astype(int)
    if len(repeated := labels[1:][np.diff(labels) == 0]):
        raise InputError(f"{path} has two rows for the region {repeated[0]}. Remove one.")
    if unnamed := [line for line, text in table[name].items() if not text]:
        raise InputError(f"{path}, line {unnamed[0]}: the region has no name. Give it one.")
    regions = Domain(
        list(table[name]),
        labels=labels,
        coordinates=_coordinates(table, path),
        networks=_networks(table),
        aliases=list(table[alias].fillna(table[name])) if alias else None,
    )
    return RegionTable(path, regions, has_index=index is not None)


def _refuse_unexplained_numbers(table: pd.DataFrame, index: str | None, path: Path) -> None:
    """Ask about a column that may number the regions otherwise than the rows do.

    `ROI` of 8, 7, 6 or of 2001, 2002 is asked about. `ROI` of 1, 2, 3 agrees with the rows, and
    `hemisphere` of 0, 0, 1 tells no regions apart.
    """
    indices = _distinct_whole_numbers(table[index]) if index else None
    if index and not (indices and indices.counts and indices.ascends):
        return
    for column in table.columns:
        numbering = _distinct_whole_numbers(table[column])
        if numbering is None or has_role(column, _NO_INDEX):
            continue
        if numbering.counts and numbering.ascends:
            continue
        # An index that only counts the rows may be one that pandas saved beside the real one.
        if index and not has_role(column, REGION, _INDEX_LIKE):
            continue
        examples = ", ".join(map(str, numbering.numbers[:3]))
        in_place_of = f", in place of `{index}`" if index else ""
        raise InputError(
            f"{path} has a column `{column}` of whole numbers ({examples}, ...). Are those the "
            f"regions' numbers in the atlas or the files? If so, head it `index`{in_place_of}. "
            "If not, delete it."
        )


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
        agrees = (np.diff(numbers[np.argsort(labels[has_region])]) > 0).all()
        if agrees or not tells_rows_apart:
            continue
        names_regions = has_role(column, REGION) or has_role(numbering.stem, REGION)
        if names_regions and has_region.all() and not index:
            return numbers
        examples = ", ".join(table[column][has_region][:3])
        raise InputError(
            f"{path} has a column `{column}` ({examples}, ...) that numbers the regions in another "
            f"order than {f'`{index}` does' if index else 'the rows do'}. Is that what the files "
            "call them? If so, head it `alias`. If not, delete it."
        )
    return None


def _distinct_whole_numbers(cells: pd.Series) -> Numbering | None:
    numbers = as_numbers(cells)
    if numbers is None:
        return None
    numbers = numbers[np.isfinite(numbers)]  # the background's row may have none
    if len(numbers) < max(len(cells) - 1, 2) or (numbers % 1).any():
        return None
    return Numbering(list(map(int, numbers))) if len(set(numbers)) == len(numbers) else None


def _networks(table: pd.DataFrame) -> list[str] | None:
    column = optional_column(table, "network")
    if column is None:
        return None
    codes, known = as_labels(table[column])
    return [[*known, NO_NETWORK][code] for code in codes] if known else None


def _coordinates(table: pd.DataFrame, path: Path) -> Array | None:
    columns = [optional_column(table, axis) for axis in "xyz"]
    if not any(columns):  # Schaefer's centroids are headed right, anterior and superior
        columns = [optional_column(table, axis) for axis in "RAS"]
        if not all(columns):
            return None
    if not all(columns):
        raise InputError(f"{path} needs all of `x`, `y` and `z`, in millimetres, or none of them.")
    return np.column_stack([_numbers(table, str(column), path) for column in columns])


def _numbers(table: pd.DataFrame, column: str, path: Path) -> Array:
    cells = table[find_column(table, column, str(path))]
    if (numbers := as_numbers(cells)) is not None:
        return numbers
    odd = [line for line, cell in cells.items() if as_numbers([cell]) is None]
    line = min(odd, key=lambda line: is_number(cells[line].replace(",", ".")))
    raise InputError(f"{path}, line {line}: `{column}` is '{cells[line]}'. Write a plain number.")


def described_by(domain: Domain, path: Path) -> Domain:
    """With the facts of a source's own table, if the files hold just its regions, in its order."""
    known = read_regions(path).regions
    numbers = list(map(str, np.asarray(known.labels).tolist()))
    if len(known) != len(domain) or (domain.named and domain.names != numbers):
        return domain
    return replace(known, aliases=domain.names if domain.named else None, space="MNI152")


def with_networks(domain: Domain) -> Domain:
    """Schaefer's names hold their networks. Regions that were added to them have none."""
    if domain.networks or not domain.keeps_series:
        return domain
    found = [_SCHAEFER.fullmatch(name) for name in domain.names]
    if 2 * sum(map(bool, found)) <= len(found):
        return domain
    return replace(domain, networks=[match[1] if match else NO_NETWORK for match in found])
