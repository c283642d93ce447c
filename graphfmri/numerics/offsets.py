"""What to subtract from features, so that their products lose no digits."""

import numpy as np

from graphfmri.arrays import Array

_ROWS_FOR_A_MEDIAN = 32  # an offset need only be near the values, and sorting all would be slow


def typical_row(values: Array, among: Array) -> Array:
    """Return (n_features,) the median of some of the rows `among` of (n_rows, n_features) `values`.

    It is an offset to subtract before products, so that they lose no digits, and no outlier moves
    it. Missing values are passed over, and a feature that has no others gets 0.
    """
    stride = max(len(among) // _ROWS_FOR_A_MEDIAN, 1)
    ascending = np.sort(values[among[::stride]], axis=0)  # missing values come last
    n_observed = np.isfinite(ascending).sum(axis=0)
    middle = np.maximum(n_observed - 1, 0) // 2
    medians = np.take_along_axis(ascending, middle[None], axis=0)[0]
    return np.nan_to_num(medians)
