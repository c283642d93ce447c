"""What regions are called, their networks and their places; and how two sets of them line up."""

import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.columns import (
    as_labels,
    as_numbers,
    find_column,
    is_number,
    label_key,
    optional_column,
)
from graphfmri.io.tables import read_table
from graphfmri.study.domain import NO_NETWORK, Domain

_SCHAEFER = re.compile(r"(?:1?7Networks_)?[LR]H_([A-Za-z]+)_(?:\w+_)?\d+")
_BACKGROUND = ("background", "unknown", "???", "none")


def read_regions(path: Path) -> Domain:
    """A table with `name`, and perhaps `index`, `network`, `x`, `y` and `z`; sorted by `index`."""
    table = read_table(path, ["index", "label", "name"])
    index, name = optional_column(table, "index", "label"), optional_column(table, "name")
    if name is None:
        raise InputError(f"{path} needs the column `name`, under a header that says so.")
    labels = _numbers(table, index, path) if index else np.arange(1.0, len(table) + 1)
    if (odd := labels % 1 != 0).any():
        raise InputError(f"{path}, line {table.index[odd][0]}: `{index}` must be a whole number.")
    is_background = np.array([str(text).casefold() in _BACKGROUND for text in table[name]])
    rows = [row for row in np.argsort(labels) if not (labels[row] == 0 and is_background[row])]
    table, labels = table.iloc[rows], labels[rows].astype(int)
    if len(repeated := labels[1:][np.diff(labels) == 0]):
        raise InputError(f"{path} has two rows for the region {repeated[0]}. Remove one.")
    if unnamed := [line for line, text in table[name].items() if not text]:
        raise InputError(f"{path}, line {unnamed[0]}: the region has no name. Give it one.")
    networks = None
    if column := optional_column(table, "network"):
        codes, known = as_labels(table[column])
        networks = [[*known, NO_NETWORK][code] for code in codes] if known else None
    return Domain(list(table[name]), True, labels, _coordinates(table, path), networks=networks)


def _coordinates(table: pd.DataFrame, path: Path) -> Array | None:
    columns = [optional_column(table, axis) for axis in "xyz"]
    if not any(columns):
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


def renamed_labels(own: dict[int, str], given: dict[int, str]) -> dict[int, str]:
    """A table that has the atlas's own names at other labels would put them in the wrong places."""
    labels = {label_key(name): label for label, name in own.items() if not is_number(name)}
    for label, name in given.items():
        other = labels.get(label_key(name))
        is_new = label_key(name) != label_key(own.get(label, ""))
        if other and is_new and name.casefold() not in _BACKGROUND:
            raise InputError(
                f"`parcellation.names` has '{name}' at the index {label}, but in the atlas that "
                f"region is {other}. Give each row the atlas's own label as its `index`."
            )
    return own | given


def described_by(domain: Domain, path: Path) -> Domain:
    """With the facts of a source's own table, if the files hold just its regions, in its order."""
    known = read_regions(path)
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


def region_order(domain: Domain, other: Domain, what: str, against: str) -> Array:
    """The index into `other` of each node: by name if possible, else by position."""
    if domain.whole and len(other) == len(domain.whole):
        return region_order(domain.whole, other, what, against)[domain.kept]
    if len(other) != len(domain):
        raise InputError(
            f"{what} has {len(other)} regions, but {against} has {len(domain)}. Both need the "
            "same parcellation."
        )
    in_place = np.arange(len(domain))
    if not (domain.named and other.named):
        return in_place
    for keys, own in product(spellings(domain), spellings(other)):
        if keys == own:
            return in_place
        if sorted(keys) == sorted(own) and len(set(keys)) == len(keys):
            position = {key: index for index, key in enumerate(own)}
            return np.array([position[key] for key in keys])
    counting = [str(number + 1) for number in in_place]
    keys, own = spellings(domain)[-1], spellings(other)[-1]
    numbered = [all(map(is_number, names)) for names in (keys, own)]
    if counting in (keys, own) or numbered[0] != numbered[1]:  # numbers say nothing about names
        return in_place
    absent = next((at for at, key in enumerate(keys) if key not in own), 0)
    raise InputError(
        f"{what} has no region '{domain.names[absent]}', unlike {against}. Both need the same "
        "parcellation, with the same names."
    )


def spellings(domain: Domain) -> list[list[str]]:
    """Its names as keys, and then any others that the files gave."""
    return [
        [label_key(name.removeprefix("7Networks_")) for name in names]
        for names in filter(None, [domain.names, domain.aliases])
    ]
