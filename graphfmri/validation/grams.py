"""Without scaling or covariates, one Gram matrix of all rows serves every fold."""

from functools import partial

import numpy as np

from graphfmri.arrays import Array
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.rows import Computations, StoredRows, typical_row
from graphfmri.steps.space import Space


def planned_grams(
    rows: StoredRows, n_rows: int, available: Array, n_bands: int
) -> tuple[StoredRows, Computations]:
    identity, width = key_of("gram", rows.keys, available, n_bands), rows.n_features // n_bands
    computations: Computations = {
        key_of(identity, band): partial(_gram, rows, n_rows, available, band * width, width)
        for band in range(n_bands)
    }
    return StoredRows(rows.cache, tuple(computations), n_rows), computations


def _gram(rows: StoredRows, n_rows: int, available: Array, start: int, width: int) -> Array:
    """An offset would cost digits. Gaps make it NaN, since each fold fills them its own way."""

    def read(run: slice) -> Array:
        values = rows.take(np.arange(n_rows), slice(start + run.start, start + run.stop))
        return values - typical_row(values, available)

    return Space(read, n_rows, width).grams(1)[0]


def of_rows(grams: StoredRows, rows: Array) -> Array:
    found = np.empty((len(grams.keys), len(rows), len(rows)))
    for band, gram in enumerate(found):
        grams.chunk(band).take(rows, axis=0).take(rows, axis=1, out=gram, mode="clip")
    return found


def has_gaps(grams: StoredRows) -> bool:
    return any(np.isnan(grams.chunk(band)[0]).any() for band in range(len(grams.keys)))
