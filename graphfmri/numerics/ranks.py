"""Ranks, without `scipy.stats`, whose import takes longer than a small run."""

import numpy as np
import pandas as pd

from graphfmri.arrays import Array


def average_ranks(values: Array) -> Array:
    """Return the ranks from 1 along the first axis of (n_rows,) or (n_rows, n_columns) values.

    It equals `scipy.stats.rankdata(values, axis=0)`: ties share their mean rank, and a column with
    a NaN is all NaN.
    """
    ranks = pd.DataFrame(values).rank().to_numpy().reshape(values.shape)
    return np.where(np.isnan(ranks).any(axis=0), np.nan, ranks)
