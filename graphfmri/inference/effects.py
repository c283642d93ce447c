"""Tests of each feature's association with the target, corrected by permutation.

Residuals are permuted as by Freedman and Lane, so that one matrix product gives every t of many
permutations. Each family is judged against its largest value in each permutation.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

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


def measure_effects(
    features: Array,
    contrasts: Sequence[Contrast],
    columns: Columns,
    n_nodes: int,
    networks: Array,
    threshold: float,
) -> Effects:
    """`networks` has a code for each node, or is empty. Edges past `threshold` form sets."""
    (first, second), n_layers = columns.ends(n_nodes), len(columns.layers)
    counted = (first != second) | (columns.of == "nodes")  # a diagonal is no connection
    linking = np.flatnonzero(first != second)
    pairs, pair_of = np.empty((0, 2), int), np.empty(0, int)
    if len(networks):
        ends = np.sort(networks[np.column_stack([first, second])[counted]], axis=1)
        pairs, pair_of = np.unique(ends, axis=0, return_inverse=True)
    summing = sparse.csr_array(
        (np.ones(len(pair_of)), (pair_of, np.flatnonzero(counted)[: len(pair_of)])),
        (len(pairs), len(first)),
    )
    sizes = np.linalg.norm(features, axis=0)
    means = features.reshape(len(features), n_layers, -1) @ (counted / counted.sum())
    found: dict[str, list[Array]] = defaultdict(list)
    for contrast in contrasts:
        residuals = contrast.residuals(features, sizes)
        varies = residuals.any(axis=0).reshape(n_layers, -1)
        largest, biggest, sums = (list[Array]() for _ in range(3))
        squares = np.zeros(varies.shape)
        for values in contrast.t_values(residuals):
            t = values.reshape(len(values), n_layers, -1)
            if not largest:
                found["t"].append(np.where(varies, t[0], np.nan))
            largest.append(np.abs(values).max(axis=1))
            sums.append(
                (summing @ t.reshape(-1, len(first)).T).T.reshape(len(t), n_layers, len(pairs))
            )
            biggest.append(
                _largest_sets(t, first, second, threshold) if len(linking) else np.zeros(len(t))
            )
            squares += (t**2).sum(axis=0) if contrast.related else 0
        of_means = contrast.residuals(means, sizes.reshape(n_layers, -1).mean(axis=1))
        of_means_t = np.concatenate(list(contrast.t_values(of_means)))
        found["global"].append(np.where(of_means.any(axis=0), of_means_t, np.nan))
        found["largest"].append(np.concatenate(largest))
        found["biggest"].append(np.concatenate(biggest))
        counts = (summing @ varies.T).T
        found["pairs"].append(np.concatenate(sums) / np.where(counts, counts, np.nan))
        # Relatives widen the null of t, which the permutations measure.
        widening = np.sqrt(np.maximum(squares / len(contrast.orders), 1))
        found["p_value"].append(2 * stdtr(contrast.freedom, -np.abs(found["t"][-1]) / widening))
    t, p_value, pair_t, global_t = (
        np.array(found[name]) for name in ("t", "p_value", "pairs", "global")
    )
    p_fdr = p_value.copy()
    p_fdr[np.isfinite(t)] = false_discovery_control(p_value[np.isfinite(t)])
    component, set_sizes = _numbered_sets(t, first, second, threshold)
    spread = pair_t.std(axis=1, keepdims=True)
    standardised = (pair_t - pair_t.mean(axis=1, keepdims=True)) / np.where(
        spread > 0, spread, np.nan
    )
    return Effects(
        t,
        p_value,
        p_fdr,
        _share_reaching(np.abs(t), np.max(found["largest"], axis=0)),
        component,
        _share_reaching(set_sizes, np.max(found["biggest"], axis=0)),
        pairs,
        pair_t[:, 0],
        _against_largest(standardised),
        global_t[:, 0],
        _against_largest(global_t),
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
    passing, sets = _sets(t, first, second, threshold)
    largest = np.zeros(len(t))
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
