"""Matching the regions of two datasets."""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError
from graphfmri.io.columns import is_number, label_key


def region_order(
    wanted: list[str], given: list[str], by_name: bool, what: str, against: str
) -> Array:
    """The index into `given` of each wanted region: by name if possible, else by position."""
    if len(given) != len(wanted):
        raise InputError(
            f"{what} has {len(given)} regions, but {against} has {len(wanted)}. Both need the "
            "same parcellation."
        )
    keys, own = list(map(label_key, wanted)), list(map(label_key, given))
    counting = [str(number + 1) for number in range(len(keys))]
    if not by_name or keys == own:
        return np.arange(len(keys))
    if sorted(keys) == sorted(own) and len(set(keys)) == len(keys):
        position = {key: index for index, key in enumerate(own)}
        return np.array([position[key] for key in keys])
    numbered = [all(map(is_number, names)) for names in (keys, own)]
    if counting in (keys, own) or numbered[0] != numbered[1]:  # numbers say nothing about names
        return np.arange(len(keys))
    absent = next(
        (name for name, key in zip(wanted, keys, strict=True) if key not in own), wanted[0]
    )
    raise InputError(
        f"{what} has no region '{absent}', unlike {against}. Both need the same parcellation, "
        "with the same names."
    )
