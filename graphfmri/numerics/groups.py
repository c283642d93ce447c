"""Rows that belong together, such as a person's samples. Groups are codes from 0."""

import numpy as np
from scipy import sparse

from graphfmri.arrays import Array, exceeds_rounding


def group_codes(*columns: Array) -> Array:
    """(n_rows,) a code from 0 for each combination of the columns' values, in sorted order."""
    codes = np.unique(columns[0], return_inverse=True)[1]
    for column in columns[1:]:
        labels, finer = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(labels) + finer, return_inverse=True)[1]
    return codes


def first_rows(groups: Array) -> Array:
    """(n_groups,) the first row of each group."""
    return np.unique(groups, return_index=True)[1]


def one_hot(labels: Array) -> Array:
    """(n_rows, n_labels) 1 where a row has that label and else 0, with the labels sorted."""
    return 1.0 * (labels[:, None] == np.unique(labels))


def is_constant_within(values: Array, groups: Array) -> bool:
    """Whether all rows of each group have the same value. Here groups may be any labels."""
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    return bool((values == values[first][group_of_row]).all())


def group_sums(values: Array, groups: Array) -> Array:
    """(n_groups, ...) the sum of each group's rows of `values`, (n_rows,) or (n_rows, n)."""
    if not groups.any():
        return values.sum(axis=0, keepdims=True)
    rows = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups)), (groups, rows))) @ values


def group_means(values: Array, groups: Array) -> Array:
    """(n_groups, ...) the mean of each group's rows of `values`, (n_rows,) or (n_rows, n)."""
    return (group_sums(values, groups).T / np.bincount(groups)).T


def centred_within(values: Array, groups: Array) -> Array:
    """The values less their group's mean. A column that is constant in every group is exactly 0."""
    deviations = values - group_means(values, groups)[groups]
    varies = exceeds_rounding((deviations**2).sum(axis=0), (values**2).sum(axis=0))
    return deviations * varies
