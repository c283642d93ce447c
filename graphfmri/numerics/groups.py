"""Rows that belong together, such as a person's samples.

`groups` is (n_rows,), with a code for each row's group. The codes run from 0 and skip no number, as
those of `group_codes` do.
"""

import numpy as np
import scipy

from graphfmri.arrays import Array, exceeds_rounding


def group_codes(*columns: Array) -> Array:
    """Return (n_rows,) a code from 0 for each combination of the columns' values, in sorted order.

    >>> group_codes(np.array(["b", "a", "b", "b"]), np.array([2, 7, 1, 2])).tolist()
    [2, 0, 1, 2]
    """
    codes = np.unique(columns[0], return_inverse=True)[1]
    for column in columns[1:]:
        labels, column_codes = np.unique(column, return_inverse=True)
        combined = codes * len(labels) + column_codes
        codes = np.unique(combined, return_inverse=True)[1]
    return codes


def first_rows(groups: Array) -> Array:
    """Return (n_groups,) the first row of each group."""
    return np.unique(groups, return_index=True)[1]


def one_hot(labels: Array) -> Array:
    """Return (n_rows, n_labels) 1 where a row has that label and else 0, with the labels sorted."""
    return (labels[:, None] == np.unique(labels)).astype(float)


def is_constant_within(values: Array, groups: Array) -> bool:
    """Return whether all rows of each group have the same value. `groups` may be any labels."""
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    return bool((values == values[first][group_of_row]).all())


def group_sums(values: Array, groups: Array) -> Array:
    """Return (n_groups, ...) the sum of each group's `values`, (n_rows,) or (n_rows, n)."""
    if not groups.any():  # a single group
        return values.sum(axis=0, keepdims=True)
    rows = np.arange(len(groups))
    is_in_group = scipy.sparse.csr_array((np.ones(len(groups)), (groups, rows)))
    return is_in_group @ values


def group_means(values: Array, groups: Array) -> Array:
    """Return (n_groups, ...) the mean of each group's `values`, (n_rows,) or (n_rows, n)."""
    sizes = np.bincount(groups)
    return (group_sums(values, groups).T / sizes).T  # transposed, so that both shapes broadcast


def centred_within(values: Array, groups: Array) -> Array:
    """Return the `values`, (n_rows,) or (n_rows, n), less their group's mean.

    A variable that is constant in every group gives exactly 0, and not rounding errors.
    """
    deviations = values - group_means(values, groups)[groups]
    varies = exceeds_rounding((deviations**2).sum(axis=0), (values**2).sum(axis=0))
    return deviations * varies
