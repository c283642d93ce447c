"""Array type names, seeded and evenly spaced picks, and telling values from rounding errors."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """Random numbers fixed by what they are for and where, never by who computes them."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])


def evenly_spaced(n_items: int, most: int) -> Array:
    """Return up to `most` different positions among `n_items`, from the first to the last."""
    return np.linspace(0, n_items - 1, min(n_items, most)).round().astype(int)


def exceeds_rounding(variances: Array, mean_squared_values: Array) -> Array:
    """Whether each variance is more than rounding would give to constant values of that size."""
    return variances > 1e-24 * mean_squared_values
