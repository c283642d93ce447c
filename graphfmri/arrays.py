"""Array type names, seeded random numbers, and telling values from rounding errors."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """Random numbers fixed by what they are for and where, never by who computes them."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])


def exceeds_rounding(variances: Array, mean_squared_values: Array) -> Array:
    """Whether each variance is more than rounding would give to constant values of that size."""
    return variances > 1e-24 * mean_squared_values
