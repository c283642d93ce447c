"""Array type names, seeded and evenly spaced picks, and telling values from rounding errors."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """Return random numbers that depend on what they are for and where, never on who draws them.

    `purpose` is part of the seed, so respelling it changes results.
    """
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])


def evenly_spaced(n_items: int, most: int) -> Array:
    """Return up to `most` different positions among `n_items`, from the first to the last."""
    return np.linspace(0, n_items - 1, min(n_items, most)).round().astype(int)


def exceeds_rounding(variances: Array, mean_squared_values: Array) -> Array:
    """Return whether each variance is more than rounding gives to constant values of that size.

    The limit is an SD of 1e-12 times the values' size, some thousands of rounding errors.
    """
    return variances > 1e-24 * mean_squared_values
