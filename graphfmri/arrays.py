"""Array type names and seeded random numbers."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """Random numbers fixed by what they are for and where, never by who computes them."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])
