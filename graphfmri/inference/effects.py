"""Tests of each feature's association with the target, corrected for their number.

There are four families of tests, and each has its own statistic:

- Single features: t, from `robust_t.py`.
- Connected sets of edges: their number of edges (Zalesky et al. 2010).
- Pairs of networks: the mean t of their features, in SDs of its null (Noble and Scheinost 2020).
- The global effect: the t of the mean of a layer's features.

Within a family, the family-wise error is controlled by the maximum statistic (Westfall and Young
1993; Nichols and Holmes 2002). With M_d the largest absolute statistic of draw d, over all of the
family's tests, layers and contrasts,

    p = (1 + the number of draws with M_d ≥ |observed|) / (1 + n_draws).

Where `Contrast` has two nulls, the larger p-value counts. In shapes, `n_places` is the number of a
layer's features: its nodes, or its edges.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from graphfmri.arrays import Array
from graphfmri.inference.connected_sets import Ends, largest_set_sizes, numbered_sets
from graphfmri.inference.robust_t import Contrast
from graphfmri.methods.features.feature_method import FeatureLayout

_TAIL = 2.0
"""A smaller |t| has a p-value above 0.045, which no null needs to refine."""
_TIE = 1e-4
"""Draws are in single precision, so one within this share of the observed value ties with it."""
_ROUNDING = 1e-9
"""A mean that is below this share of the size of its features is only rounding."""


@dataclass(frozen=True, eq=False)
class Effects:
    """The results of all four families of tests. A feature that does not vary has NaN."""

    t: Array
    """(n_contrasts, n_layers, n_places)"""
    p_value: Array
    """Like `t`: two-sided, by the t distribution, and not corrected."""
    p_fdr: Array
    """Like `t`: adjusted for the false discovery rate."""
    p_familywise: Array
    """Like `t`."""
    component: Array
    """Like `t`: each edge's connected set, numbered from 1 by size; or 0."""
    component_p: Array
    """(n_components,) family-wise."""
    pairs: Array
    """(n_pairs, 2) the codes of two networks; for nodes, of one network twice."""
    pair_t: Array
    """(n_contrasts, n_layers, n_pairs) the mean t of each pair's features."""
    pair_p: Array
    """Like `pair_t`: family-wise."""
    global_t: Array
    """(n_contrasts, n_layers) the t of the mean over a layer's features."""
    global_p: Array
    """Like `global_t`: family-wise."""
    smallest_p_value: float
    """What even the strongest effect would get, with so many units and draws."""


@dataclass(frozen=True, eq=False)
class _Places:
    """Where each of a layer's features lies."""

    ends: Ends
    """(n_places,) twice: each feature's two nodes."""
    in_means: Array
    """(n_places,) whether it counts in the means of networks and in the global mean."""
    networks: Array
    """(n_nodes,) each node's network as a code; or empty."""

    @property
    def pairs(self) -> Array:
        """(n_pairs, 2) the pairs of networks that have features, the lower code first."""
        return self._pairs_and_membership[0]

    def pair_sums(self, values: Array) -> Array:
        """Return (..., n_pairs) the sum over each pair's `values`, (..., n_places)."""
        membership = self._pairs_and_membership[1]
        sums = membership @ values.reshape(-1, len(self.in_means)).T
        return sums.T.reshape(*values.shape[:-1], len(sums))

    @cached_property
    def _pairs_and_membership(self) -> tuple[Array, sparse.csr_array]:
        """The `pairs`, and (n_pairs, n_places) a matrix with 1 where a feature is in a pair."""
        features = np.flatnonzero(self.in_means) if len(self.networks) else np.empty(0, int)
        nodes = np.column_stack(self.ends)[features]
        networks = np.sort(self.networks[nodes], axis=1)
        pairs, pair_of_feature = np.unique(networks, axis=0, return_inverse=True)
        membership = sparse.csr_array(
            (np.ones(len(features), np.float32), (pair_of_feature, features)),
            shape=(len(pairs), len(self.in_means)),
        )
        return pairs, membership


@dataclass(frozen=True, eq=False)
class _Null:
    """What the draws of one null give for one contrast."""

    largest_t: Array
    """(n_draws,) the largest |t| of any feature."""
    largest_set: Array
    """(n_draws,) the size of the largest connected set."""
    pair_t: Array
    """(n_draws, n_layers, n_pairs)"""
    global_t: Array
    """(n_draws, n_layers)"""
    pooled_p: Array
    """(n_layers, n_places) the share of all features' draws that reach each observed |t|, where
    that is in the tail; else 0."""


@dataclass(frozen=True, eq=False)
class _Observed:
    """One contrast's part of the `Effects` fields of these names, and its nulls."""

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
    """Return all tests of `features`, (n_rows, n_features).

    `networks` has a code for each node, or is empty. Edges whose |t| is past `threshold` form sets.
    """
    places = _Places(layout.ends(n_nodes), counts_in_means(layout, n_nodes), networks)
    by_layer = features.reshape(len(features), len(layout.layers), -1)
    observed = [_test_contrast(contrast, by_layer, places, threshold) for contrast in contrasts]
    t = np.array([each.t for each in observed])
    p_value = np.array([each.p_value for each in observed])
    pair_t = np.array([each.pair_t for each in observed])
    global_t = np.array([each.global_t for each in observed])
    component, set_sizes = numbered_sets(t, places.ends, threshold)

    # Each p-value starts at the least that the design allows, and each null can only raise it.
    smallest = max(contrast.smallest_p_value for contrast in contrasts)
    p_familywise = np.array(smallest)
    component_p = np.array(smallest)
    pair_p = np.array(smallest)
    global_p = np.array(smallest)
    p_before_fdr = p_value
    # `nulls` is one null, flipping or permuting, of every contrast. Those share their draws.
    for nulls in zip(*(each.nulls for each in observed), strict=True):
        largest_t = np.max([null.largest_t for null in nulls], axis=0)
        largest_set = np.max([null.largest_set for null in nulls], axis=0)
        drawn_pair_t = np.stack([null.pair_t for null in nulls], axis=1)
        drawn_global_t = np.stack([null.global_t for null in nulls], axis=1)
        pair_z, drawn_pair_z = _standardised(pair_t, drawn_pair_t)

        p_familywise = np.maximum(p_familywise, _familywise_p(np.abs(t), largest_t))
        component_p = np.maximum(component_p, _familywise_p(set_sizes, largest_set))
        pair_p = np.maximum(pair_p, _two_sided_familywise_p(pair_z, drawn_pair_z))
        global_p = np.maximum(global_p, _two_sided_familywise_p(global_t, drawn_global_t))
        # The t distribution's tail is too thin for skewed or sparse features in a small group.
        p_before_fdr = np.maximum(p_before_fdr, [null.pooled_p for null in nulls])
    return Effects(
        t=t,
        p_value=p_value,
        p_fdr=_false_discovery_rates(p_before_fdr),
        p_familywise=p_familywise,
        component=component,
        component_p=component_p,
        pairs=places.pairs,
        pair_t=pair_t,
        pair_p=pair_p,
        global_t=global_t,
        global_p=global_p,
        smallest_p_value=smallest,
    )


def counts_in_means(layout: FeatureLayout, n_nodes: int) -> Array:
    """Return (n_places,) whether each feature counts in the network means and the global mean.

    All do but those on a matrix's diagonal, which are no connections.
    """
    first, second = layout.ends(n_nodes)
    return (first != second) | (layout.of == "nodes")


def global_share(values: Array) -> float:
    """Return the share of a pattern's sum of squares that is its mean: mean(v)² / mean(v²).

    It is 1 if all values are equal, and 0 if they cancel. NaNs are left out.
    """
    finite = values[np.isfinite(values)]
    if not finite.any():
        return 0
    return float(finite.mean() ** 2 / (finite**2).mean())


def _test_contrast(
    contrast: Contrast, features: Array, places: _Places, threshold: float
) -> _Observed:
    """Return one contrast's statistics and nulls, of `features`, (n_rows, n_layers, n_places)."""
    shape = features.shape[1:]
    residuals = contrast.residuals(features.reshape(len(features), -1))
    varies = residuals.any(axis=0).reshape(shape)
    t = np.where(varies, contrast.t_values(residuals).reshape(shape), np.nan)
    n_varying = places.pair_sums(np.asarray(varies, float))
    pair_sizes = np.where(n_varying > 0, n_varying, np.nan)

    global_residuals = contrast.residuals(_global_means(features, places))
    global_t = np.where(global_residuals.any(axis=0), contrast.t_values(global_residuals), np.nan)
    nulls = [
        _summarise_null(
            chunks,
            drawn_global_t=np.concatenate(list(global_chunks)),
            observed_t=t,
            pair_sizes=pair_sizes,
            places=places,
            threshold=threshold,
        )
        for chunks, global_chunks in zip(
            contrast.nulls(residuals), contrast.nulls(global_residuals), strict=True
        )
    ]
    return _Observed(
        t=t,
        p_value=2 * stdtr(contrast.degrees_of_freedom, -np.abs(t)),
        pair_t=places.pair_sums(np.nan_to_num(t)) / pair_sizes,
        global_t=global_t,
        nulls=nulls,
    )


def _global_means(features: Array, places: _Places) -> Array:
    """Return (n_rows, n_layers) the mean of each layer's features."""
    means = features @ (places.in_means / places.in_means.sum())
    # Where features were centred on each sample's mean, that mean is only rounding.
    feature_norms = np.linalg.norm(features, axis=0).mean(axis=1)
    return np.where(np.linalg.norm(means, axis=0) > _ROUNDING * feature_norms, means, 0)


def _summarise_null(
    chunks: Iterator[Array],
    *,
    drawn_global_t: Array,
    observed_t: Array,
    pair_sizes: Array,
    places: _Places,
    threshold: float,
) -> _Null:
    """Return what the tests need of the `chunks` of drawn t, which are never all held at once.

    A chunk is (n_draws in it, n_features). `observed_t` is (n_layers, n_places), and `pair_sizes`,
    (n_layers, n_pairs), counts the features of each pair that vary.
    """
    observed_sizes = np.nan_to_num(np.abs(observed_t))
    in_tail = observed_sizes > _TAIL
    limits = observed_sizes[in_tail] * (1 - _TIE)
    n_reaching = np.zeros(len(limits))
    largest_t = []
    largest_set = []
    pair_sums = []
    for chunk in chunks:
        drawn_t = chunk.reshape(-1, *observed_t.shape)
        drawn_sizes = np.abs(chunk)
        largest_t.append(drawn_sizes.max(axis=1))
        largest_set.append(largest_set_sizes(drawn_t, places.ends, threshold))
        pair_sums.append(places.pair_sums(drawn_t))
        n_reaching += _count_reaching(drawn_sizes, limits)

    # Pooling the draws of all features resolves p-values far below 1 / n_draws.
    n_pooled = len(drawn_global_t) * max(np.isfinite(observed_t).sum(), 1)
    pooled_p = np.zeros(observed_t.shape)
    pooled_p[in_tail] = n_reaching / n_pooled
    return _Null(
        largest_t=np.concatenate(largest_t),
        largest_set=np.concatenate(largest_set),
        pair_t=np.concatenate(pair_sums) / pair_sizes,
        global_t=drawn_global_t,
        pooled_p=pooled_p,
    )


def _count_reaching(values: Array, limits: Array) -> Array:
    """Return (n_limits,) how many of all the `values` are at least as large as each limit."""
    tail = np.sort(values[values >= limits.min(initial=np.inf)])  # few, and so quick to sort
    return len(tail) - np.searchsorted(tail, limits.astype(tail.dtype))


def _false_discovery_rates(p_values: Array) -> Array:
    """Return the adjusted p-values of Benjamini and Hochberg (1995), over the features that vary.

    Of m p-values, the i-th smallest becomes the minimum over j ≥ i of m p_(j) / j.
    """
    rates = p_values.copy()
    varies = np.isfinite(p_values)
    rates[varies] = false_discovery_control(p_values[varies])
    return rates


def _standardised(observed: Array, drawn: Array) -> tuple[Array, Array]:
    """Return `observed` and `drawn`, (n_draws, ...), as z-scores of each statistic's own null.

    The mean t of a small network varies most, and would otherwise decide every draw's maximum. The
    observed value counts as one more draw, so that it stays exchangeable with the others.
    """
    values = np.concatenate([observed[None], drawn])
    sds = values.std(axis=0)
    z_scores = (values - values.mean(axis=0)) / np.where(sds > 0, sds, np.nan)
    return z_scores[0], z_scores[1:]


def _two_sided_familywise_p(observed: Array, drawn: Array) -> Array:
    """Return the p-value of each `observed` statistic, from all as `drawn`, (n_draws, ...)."""
    largest = np.nan_to_num(np.abs(drawn)).reshape(len(drawn), -1).max(axis=1, initial=0)
    return _familywise_p(np.abs(observed), largest)


def _familywise_p(observed: Array, largest: Array) -> Array:
    """Return (1 + the draws whose `largest` reaches each observed value) / (1 + n_draws)."""
    n_below = np.searchsorted(np.sort(largest), observed * (1 - _TIE))
    return np.where(np.isnan(observed), np.nan, 1 - n_below / (1 + len(largest)))
