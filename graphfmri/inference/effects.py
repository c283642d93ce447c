"""Tests of each feature's association with the target, corrected for their number.

There are four families of tests: single features, connected sets of edges, pairs of networks, and
the mean of all features. Each is judged against its largest value in every draw of a null. Where
`Contrast` has two nulls, the larger p-value counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from graphfmri.arrays import Array
from graphfmri.inference.robust_t import Contrast
from graphfmri.methods.features.feature_method import FeatureLayout

_TAIL = 2.0
"""A smaller |t| has a p-value above 0.045, which no null needs to refine."""
_SINGLE_PRECISION = 1e-4  # a draw within this share of the observed value ties with it


@dataclass(frozen=True, eq=False)
class Effects:
    """Arrays begin with (n_contrasts, n_layers). A feature that does not vary has NaN."""

    t: Array
    p_value: Array
    """By the t distribution, and not corrected."""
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
    smallest_p_value: float
    """What even the strongest effect would get, with so many units and draws."""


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
        ones = np.ones(len(features), np.float32)
        return pairs, sparse.csr_array((ones, (pair_of, features)), shape)

    def pair_sums(self, values: Array) -> Array:
        """(..., n_pairs) from (..., n_features of a layer)."""
        sums = self.pairs[1] @ values.reshape(-1, len(self.first)).T
        return sums.T.reshape(*values.shape[:-1], len(sums))


@dataclass(frozen=True, eq=False)
class _Null:
    """What the draws of one null give for one contrast."""

    largest_t: Array
    """(n_draws,)"""
    largest_set: Array
    """(n_draws,)"""
    pair_t: Array
    """(n_draws, n_layers, n_pairs)"""
    global_t: Array
    """(n_draws, n_layers)"""
    pooled_p: Array
    """(n_layers, n_features of a layer) the share of all features' draws that reach each observed
    |t|, where that is in the tail; else 0."""


@dataclass(frozen=True, eq=False)
class _Tested:
    """One contrast's observed values, which begin with (n_layers,), and its nulls."""

    t: Array
    p_value: Array
    pair_t: Array
    global_t: Array
    nulls: list[_Null]


def measure_effects(
    features: Array,
    contrasts: Sequence[Contrast],
    layout: FeatureLayout,
    n_nodes: int,
    networks: Array,
    threshold: float,
) -> Effects:
    """All tests of `features`, (n_rows, n_features).

    `networks` has a code for each node, or is empty. Edges whose |t| is past `threshold` form sets.
    """
    first, second = layout.ends(n_nodes)
    places = _Places(first, second, (first != second) | (layout.of == "nodes"), networks)
    layered = features.reshape(len(features), len(layout.layers), -1)
    tested = [_tested(contrast, layered, places, threshold) for contrast in contrasts]
    t = np.array([each.t for each in tested])
    p_value = np.array([each.p_value for each in tested])
    pair_t = np.array([each.pair_t for each in tested])
    global_t = np.array([each.global_t for each in tested])
    component, set_sizes = _numbered_sets(t, first, second, threshold)

    smallest = max(contrast.smallest_p_value for contrast in contrasts)
    p_familywise = component_p = pair_p = global_p = np.array(smallest)
    p_single = p_value
    for nulls in zip(*(each.nulls for each in tested), strict=True):
        largest_t = np.max([null.largest_t for null in nulls], axis=0)
        largest_set = np.max([null.largest_set for null in nulls], axis=0)
        drawn_pairs = np.stack([null.pair_t for null in nulls], axis=1)
        drawn_globals = np.stack([null.global_t for null in nulls], axis=1)
        p_familywise = np.maximum(p_familywise, _share_reaching(np.abs(t), largest_t))
        component_p = np.maximum(component_p, _share_reaching(set_sizes, largest_set))
        pair_p = np.maximum(pair_p, _against_largest(*_standardised(pair_t, drawn_pairs)))
        global_p = np.maximum(global_p, _against_largest(global_t, drawn_globals))
        p_single = np.maximum(p_single, [null.pooled_p for null in nulls])
    return Effects(
        t=t,
        p_value=p_value,
        p_fdr=_false_discovery_rates(p_single),
        p_familywise=p_familywise,
        component=component,
        component_p=component_p,
        pairs=places.pairs[0],
        pair_t=pair_t,
        pair_p=pair_p,
        global_t=global_t,
        global_p=global_p,
        smallest_p_value=smallest,
    )


def _tested(contrast: Contrast, features: Array, places: _Places, threshold: float) -> _Tested:
    """`features` are (n_rows, n_layers, n_features of a layer)."""
    shape = features.shape[1:]
    residuals = contrast.residuals(features.reshape(len(features), -1))
    varies = residuals.any(axis=0).reshape(shape)
    t = np.where(varies, contrast.t_values(residuals).reshape(shape), np.nan)
    counts = places.pair_sums(np.asarray(varies, float))
    counts = np.where(counts, counts, np.nan)

    means = features @ (places.counted / places.counted.sum())
    # Where features were centred on each sample's mean, that mean is only rounding.
    means *= np.linalg.norm(means, axis=0) > 1e-9 * np.linalg.norm(features, axis=0).mean(axis=1)
    of_means = contrast.residuals(means)
    nulls = [
        _null(chunks, np.concatenate(list(global_chunks)), t, counts, places, threshold)
        for chunks, global_chunks in zip(
            contrast.nulls(residuals), contrast.nulls(of_means), strict=True
        )
    ]
    return _Tested(
        t=t,
        p_value=2 * stdtr(contrast.degrees_of_freedom, -np.abs(t)),
        pair_t=places.pair_sums(np.nan_to_num(t)) / counts,
        global_t=np.where(of_means.any(axis=0), contrast.t_values(of_means), np.nan),
        nulls=nulls,
    )


def _null(
    chunks: Iterator[Array],
    global_t: Array,
    observed: Array,
    pair_counts: Array,
    places: _Places,
    threshold: float,
) -> _Null:
    """Sum up the `chunks` of drawn t values, so that they are never all held at once."""
    sizes = np.nan_to_num(np.abs(observed))
    in_tail = sizes > _TAIL
    limits = sizes[in_tail] * (1 - _SINGLE_PRECISION)
    n_reaching = np.zeros(len(limits))
    largest_t = []
    largest_set = []
    pair_sums = []
    for chunk in chunks:
        t = chunk.reshape(-1, *observed.shape)
        drawn_sizes = np.abs(chunk)
        largest_t.append(drawn_sizes.max(axis=1))
        largest_set.append(_largest_sets(t, places.first, places.second, threshold))
        pair_sums.append(places.pair_sums(t))
        tail = np.sort(drawn_sizes[drawn_sizes >= limits.min(initial=np.inf)])
        n_reaching += len(tail) - np.searchsorted(tail, limits.astype(tail.dtype))
    pooled_p = np.zeros(observed.shape)
    pooled_p[in_tail] = n_reaching / (len(global_t) * max(np.isfinite(observed).sum(), 1))
    return _Null(
        largest_t=np.concatenate(largest_t),
        largest_set=np.concatenate(largest_set),
        pair_t=np.concatenate(pair_sums) / pair_counts,
        global_t=global_t,
        pooled_p=pooled_p,
    )


def _false_discovery_rates(p_values: Array) -> Array:
    """Benjamini and Hochberg's, over the features that vary."""
    rates = p_values.copy()
    varies = np.isfinite(p_values)
    rates[varies] = false_discovery_control(p_values[varies])
    return rates


def _standardised(observed: Array, drawn: Array) -> tuple[Array, Array]:
    """Both in SDs of each value's own null. `drawn` has a first axis of draws."""
    both = np.concatenate([observed[None], drawn])
    deviations = both.std(axis=0)
    both = (both - both.mean(axis=0)) / np.where(deviations > 0, deviations, np.nan)
    return both[0], both[1:]


def _against_largest(observed: Array, drawn: Array) -> Array:
    """Two-sided family-wise p-values. `drawn` is like `observed`, with a first axis of draws."""
    largest = np.nan_to_num(np.abs(drawn)).reshape(len(drawn), -1).max(axis=1, initial=0)
    return _share_reaching(np.abs(observed), largest)


def _share_reaching(observed: Array, largest: Array) -> Array:
    """(1 + the draws whose `largest` reaches each observed value) / (1 + all draws)."""
    below = np.searchsorted(np.sort(largest), observed * (1 - _SINGLE_PRECISION))
    return np.where(np.isnan(observed), np.nan, 1 - below / (1 + len(largest)))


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
