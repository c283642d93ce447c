"""Tests of each feature's association with the target, corrected by permutation.

Residuals are permuted as by Freedman and Lane, so that one matrix product gives every t of many
permutations. Each family is judged against its largest value in each permutation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from graphfmri.arrays import Array
from graphfmri.features.method import Columns

_VALUES_AT_ONCE = 1_000_000


def group_means(values: Array, groups: Array) -> Array:
    shares = 1 / np.bincount(groups)[groups]
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ values


@dataclass(frozen=True, eq=False)
class Contrast:
    """A linear model of one variable beside some covariates, on the means of cells of rows."""

    cells: Array
    """(n_rows,)"""
    tested: Array
    """(n_cells,)"""
    covariates: Array
    """(n_cells, n_covariates)"""
    blocks: Array | None
    """(n_cells,) where each block's mean is removed, as for a person's conditions."""
    orders: Array
    """(1 + permutations, n_cells); the first leaves the cells as they are."""
    related: bool = False
    """Whether cells are not independent, as relatives are not."""

    def centred(self, values: Array) -> Array:
        if self.blocks is None:
            return values - values.mean(axis=0)
        return values - group_means(values, self.blocks)[self.blocks]

    @cached_property
    def basis(self) -> tuple[Array, Array, Array]:
        """Orthonormal columns: the tested one, covariates that permutations move, and the rest."""
        values = np.column_stack([self.tested, self.covariates])
        sizes = np.linalg.norm(values - values.mean(axis=0), axis=0)
        values = self.centred(values) / np.where(sizes > 1e-12, sizes, np.inf)
        stays = np.array(
            [(column[self.orders] == column).all() for column in self.covariates.T], bool
        )
        fixed = _beside(values[:, 1:][:, stays])
        moved = _beside(values[:, 1:][:, ~stays], fixed)
        return _beside(values[:, :1], fixed, moved), moved, fixed

    @cached_property
    def freedom(self) -> int:
        n_means = 1 if self.blocks is None else len(np.unique(self.blocks))
        return len(self.tested) - n_means - sum(part.shape[1] for part in self.basis)

    def residuals(self, features: Array, sizes: Array) -> Array:
        """Of length 1, or 0 where only the rounding of values of those `sizes` is left."""
        left, covariates = (
            self.centred(group_means(features, self.cells)),
            np.hstack(self.basis[1:]),
        )
        left -= covariates @ (covariates.T @ left)
        norms = np.linalg.norm(left, axis=0)
        return left / np.where(norms > 1e-9 * sizes, norms, np.inf)

    def t_values(self, residuals: Array) -> Iterator[Array]:
        """(n, n_features) for one run of the orders after another."""
        tested, moved, _ = self.basis
        sign = np.sign(tested[:, 0] @ self.tested)
        step = max(_VALUES_AT_ONCE // residuals.shape[1], 16)
        for start in range(0, len(self.orders), step):
            orders = self.orders[start : start + step]
            explained = sign * tested[orders, 0] @ residuals
            left = 1 - explained**2
            for covariate in moved.T:
                left -= (covariate[orders] @ residuals) ** 2
            yield explained / np.sqrt(np.maximum(left, 1e-14) / self.freedom)


def _beside(values: Array, *bases: Array) -> Array:
    """An orthonormal basis of what columns of length 1 at most add to the `bases`."""
    for basis in bases:
        values = values - basis @ (basis.T @ values)
    vectors, sizes, _ = np.linalg.svd(values, full_matrices=False)
    return vectors[:, sizes > 1e-7]


@dataclass(frozen=True, eq=False)
class Effects:
    """Arrays begin with (n_contrasts, n_layers). A feature that does not vary has NaN."""

    t: Array
    p_value: Array
    p_fdr: Array
    p_familywise: Array
    component: Array
    """For each edge, its connected set, numbered from 1 by size; or 0."""
    component_p: Array
    """(n_components,)"""
    pairs: Array
    """(n_pairs, 2) the codes of two networks; for nodes, of one network twice."""
    pair_t: Array
    pair_p: Array
    global_t: Array
    """Of the mean over a layer's features."""
    global_p: Array


@dataclass(frozen=True, eq=False)
class _Places:
    """Where each of a layer's features lies."""

    first: Array
    second: Array
    counted: Array
    """False on a matrix's diagonal, which is no connection."""
    networks: Array

    @cached_property
    def pairs(self) -> tuple[Array, sparse.csr_array]:
        """The pairs of networks, and a matrix that sums each one's features."""
        features = np.flatnonzero(self.counted) if len(self.networks) else np.empty(0, int)
        ends = np.sort(self.networks[np.column_stack([self.first, self.second])[features]], axis=1)
        pairs, pair_of = np.unique(ends, axis=0, return_inverse=True)
        shape = len(pairs), len(self.first)
        return pairs, sparse.csr_array((np.ones(len(features)), (pair_of, features)), shape)

    def pair_sums(self, values: Array) -> Array:
        sums = self.pairs[1] @ values.reshape(-1, len(self.first)).T
        return sums.T.reshape(*values.shape[:-1], len(sums))


class _Permuted(NamedTuple):
    """One contrast. From `largest` on there is a first axis for the truth and each permutation."""

    t: Array
    p_value: Array
    largest: Array
    largest_set: Array
    pair_t: Array
    global_t: Array


def _permuted(contrast: Contrast, features: Array, places: _Places, threshold: float) -> _Permuted:
    """`features` are (n_rows, n_layers, n_features of a layer)."""
    shape, sizes = features.shape[1:], np.linalg.norm(features, axis=0)
    residuals = contrast.residuals(features.reshape(len(features), -1), sizes.ravel())
    varies, squares = residuals.any(axis=0).reshape(shape), np.zeros(shape)
    largest, largest_set, sums = (list[Array]() for _ in range(3))
    for values in contrast.t_values(residuals):
        t = values.reshape(-1, *shape)
        if not largest:
            observed = np.where(varies, t[0], np.nan)
        largest.append(np.abs(values).max(axis=1))
        largest_set.append(_largest_sets(t, places.first, places.second, threshold))
        sums.append(places.pair_sums(t))
        squares += (t**2).sum(axis=0) if contrast.related else 0
    # Relatives widen the null of t, which the permutations measure.
    widening = np.sqrt(np.maximum(squares / len(contrast.orders), 1))
    counts = places.pair_sums(np.asarray(varies, float))
    means = contrast.residuals(
        features @ (places.counted / places.counted.sum()), sizes.mean(axis=1)
    )
    return _Permuted(
        observed,
        2 * stdtr(contrast.freedom, -np.abs(observed) / widening),
        np.concatenate(largest),
        np.concatenate(largest_set),
        np.concatenate(sums) / np.where(counts, counts, np.nan),
        np.where(means.any(axis=0), np.concatenate(list(contrast.t_values(means))), np.nan),
    )


def measure_effects(
    features: Array,
    contrasts: Sequence[Contrast],
    columns: Columns,
    n_nodes: int,
    networks: Array,
    threshold: float,
) -> Effects:
    """`networks` has a code for each node, or is empty. Edges past `threshold` form sets."""
    first, second = columns.ends(n_nodes)
    places = _Places(first, second, (first != second) | (columns.of == "nodes"), networks)
    layered = features.reshape(len(features), len(columns.layers), -1)
    each = (_permuted(contrast, layered, places, threshold) for contrast in contrasts)
    found = _Permuted(*map(np.array, zip(*each, strict=True)))
    p_fdr, varies = found.p_value.copy(), np.isfinite(found.t)
    p_fdr[varies] = false_discovery_control(found.p_value[varies])
    component, set_sizes = _numbered_sets(found.t, first, second, threshold)
    centre, spread = (f(found.pair_t, axis=1, keepdims=True) for f in (np.mean, np.std))
    return Effects(
        found.t,
        found.p_value,
        p_fdr,
        _share_reaching(np.abs(found.t), found.largest.max(axis=0)),
        component,
        _share_reaching(set_sizes, found.largest_set.max(axis=0)),
        places.pairs[0],
        found.pair_t[:, 0],
        _against_largest((found.pair_t - centre) / np.where(spread > 0, spread, np.nan)),
        found.global_t[:, 0],
        _against_largest(found.global_t),
    )


def _against_largest(values: Array) -> Array:
    """Family-wise p from (n_contrasts, 1 + permutations, ...)."""
    sizes = np.nan_to_num(np.abs(values)).swapaxes(0, 1).reshape(values.shape[1], -1)
    return _share_reaching(np.abs(values[:, 0]), sizes.max(axis=1, initial=0))


def _share_reaching(observed: Array, largest: Array) -> Array:
    """The true labels are among the `largest`, so it is never 0."""
    below = np.searchsorted(np.sort(largest), observed * (1 - 1e-9))
    return np.where(np.isnan(observed), np.nan, 1 - below / len(largest))


def _sets(t: Array, first: Array, second: Array, threshold: float) -> tuple[Array, Array]:
    """The flat positions of the edges past the threshold, and each one's connected set.

    Every layer and sign is a graph of its own, and all are searched at once as one large graph.
    """
    passing = np.flatnonzero((np.abs(t) > threshold) & (first != second))
    graph, edge = np.divmod(passing, len(first))
    offsets = (2 * graph + (t.ravel()[passing] < 0)) * (second.max() + 1)
    ends, size = (
        (offsets + first[edge], offsets + second[edge]),
        offsets.max(initial=0) + second.max() + 1,
    )
    labels = connected_components(
        sparse.coo_array((np.ones(len(edge)), ends), (size, size)), False
    )[1]
    return passing, labels[ends[0]]


def _largest_sets(t: Array, first: Array, second: Array, threshold: float) -> Array:
    largest = np.zeros(len(t))
    if (first != second).any():
        passing, sets = _sets(t, first, second, threshold)
        np.maximum.at(largest, passing // t[0].size, np.bincount(sets)[sets])
    return largest


def _numbered_sets(t: Array, first: Array, second: Array, threshold: float) -> tuple[Array, Array]:
    passing, sets = _sets(np.nan_to_num(t), first, second, threshold)
    _, sets, sizes = np.unique(sets, return_inverse=True, return_counts=True)
    order, numbers = np.argsort(-sizes, kind="stable"), np.zeros(t.shape, int)
    numbers.flat[passing] = np.argsort(order)[sets] + 1
    return numbers, 1.0 * sizes[order]


def global_share(values: Array) -> float:
    """How much of a pattern's sum of squares is its mean."""
    known = values[np.isfinite(values)]
    return float(known.mean() ** 2 / (known**2).mean()) if known.any() else 0
