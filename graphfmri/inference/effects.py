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

The features are never held all at once. They are read in chunks: once for the observed t, and again
for the draws, of which `null_tally.py` keeps only what the p-values need.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import stdtr

from graphfmri.arrays import Array
from graphfmri.inference.connected_sets import count_joined_nodes, numbered_sets
from graphfmri.inference.feature_places import Places
from graphfmri.inference.null_tally import LayerCounter, Tally
from graphfmri.inference.robust_t import Contrast, bytes_for_tiles
from graphfmri.methods.features.feature_method import FeatureLayout

USUAL_DRAWS = 1000
"""The number of draws of each null, unless the config has `permutations`."""

_TAIL = 2.0
"""A smaller |t| has a p-value above 0.045, which no null needs to refine."""
_TIE = 1e-4
"""Draws are in single precision, so one within this share of the observed value ties with it."""
_ROUNDING = 1e-9
"""A mean that is below this share of the size of its features is only rounding."""

_VALUES_IN_A_CHUNK = 2_000_000  # 16 MB
_MOST_FEATURES_IN_A_CHUNK = 4096
_FEWEST_FEATURES_IN_A_CHUNK = 512
"""Each chunk draws the model's columns again, which with fewer would cost as much as using them."""
_NODES_IN_A_ROUND = 1_000_000
"""Draws times nodes. Connected sets take memory for each, so more draws read the features again."""

# Rough sizes, which `make scale` sets against real runs.
_COPIES_OF_A_CHUNK = 9  # the features, their cells' means, and their residuals in several forms
_COPIES_OF_PAIR_SUMS = 6  # those of two nulls, and one of them while it is standardised
_BYTES_OF_A_RESULT = 150  # of one feature in one contrast
_BYTES_OF_A_NODE_IN_A_DRAW = 150  # its sets in both signs and nulls, and the search for them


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
class _Features:
    """The tested features, which are read a chunk of one layer at a time."""

    read: Callable[[slice], Array]
    n_rows: int
    n_layers: int
    places: Places

    def chunks(self, layer: int) -> Iterator[tuple[Array, Array]]:
        """Yield (n_in_chunk,) some places, and (n_rows, n_in_chunk) the layer's features there.

        Within a chunk, those of a pair of networks lie side by side, where they are quick to sum.
        """
        n_places = len(self.places)
        offset = layer * n_places
        size = _chunk_size(self.n_rows)
        for start in range(0, n_places, size):
            stop = min(start + size, n_places)
            by_pair = np.argsort(self.places.pair_of_place[start:stop], kind="stable")
            values = self.read(slice(offset + start, offset + stop)).take(by_pair, axis=1)
            yield start + by_pair, values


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
    read: Callable[[slice], Array],
    contrasts: Sequence[Contrast],
    layout: FeatureLayout,
    n_nodes: int,
    networks: Array,
    threshold: float,
) -> Effects:
    """Return all tests of the features, of which `read` returns any slice as (n_rows, n_read).

    `networks` has a code for each node, or is empty. Edges whose |t| is past `threshold` form sets.
    """
    places = Places.of(layout, n_nodes, networks)
    features = _Features(read, len(contrasts[0].cells), len(layout.layers), places)
    observed = [_test_contrast(contrast, features, threshold) for contrast in contrasts]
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


def bytes_for_tests(
    *,
    n_rows: int,
    layout: FeatureLayout,
    n_nodes: int,
    n_networks: int,
    n_contrasts: int,
    n_draws: int,
) -> int:
    """Return an estimate of the memory that making the contrasts and `measure_effects` take."""
    n_features = layout.count(n_nodes)
    n_places = n_features // len(layout.layers)
    chunk_size = min(_chunk_size(n_rows), n_places)
    # Each contrast keeps a sign and an order for each draw and row, in 5 bytes.
    kept = n_contrasts * (5 * n_draws * n_rows + _BYTES_OF_A_RESULT * n_features)
    n_pairs = n_networks * (n_networks + 1) // 2 if layout.of == "edges" else n_networks
    kept += 8 * _COPIES_OF_PAIR_SUMS * n_contrasts * n_draws * len(layout.layers) * n_pairs

    while_drawing = 8 * 4 * n_draws * n_rows  # random keys, and their order
    while_testing = 8 * _COPIES_OF_A_CHUNK * n_rows * chunk_size + bytes_for_tiles(n_rows, n_draws)
    if layout.of == "edges":
        while_testing += _BYTES_OF_A_NODE_IN_A_DRAW * min(n_draws * n_nodes, _NODES_IN_A_ROUND)
    return kept + max(while_drawing, while_testing)


def _chunk_size(n_rows: int) -> int:
    """Return how many features of `n_rows` rows are tested at a time."""
    fitting = _VALUES_IN_A_CHUNK // n_rows
    return int(np.clip(fitting, _FEWEST_FEATURES_IN_A_CHUNK, _MOST_FEATURES_IN_A_CHUNK))


def global_share(values: Array) -> float:
    """Return the share of a pattern's sum of squares that is its mean: mean(v)² / mean(v²).

    It is 1 if all values are equal, and 0 if they cancel. NaNs are left out.
    """
    finite = values[np.isfinite(values)]
    if not finite.any():
        return 0
    return float(finite.mean() ** 2 / (finite**2).mean())


def _test_contrast(contrast: Contrast, features: _Features, threshold: float) -> _Observed:
    """Return one contrast's statistics and nulls."""
    places = features.places
    t, global_means = _observed_t_and_means(contrast, features)
    n_varying = places.pair_sums(np.isfinite(t))
    pair_sizes = np.where(n_varying > 0, n_varying, np.nan)
    global_residuals = contrast.residuals(global_means)

    sizes = np.nan_to_num(np.abs(t))
    in_tail = sizes > _TAIL
    limits, limit_of_feature = np.unique(sizes[in_tail] * (1 - _TIE), return_inverse=True)
    tallies = _tally_nulls(contrast, features, limits, threshold)

    # Pooling the draws of all features resolves p-values far below 1 / n_draws.
    n_pooled = contrast.n_draws * max(np.isfinite(t).sum(), 1)
    nulls = []
    for tally, global_tiles in zip(tallies, contrast.nulls(global_residuals), strict=True):
        pooled_p = np.zeros(t.shape)
        pooled_p[in_tail] = tally.n_reaching[limit_of_feature] / n_pooled
        nulls.append(
            _Null(
                largest_t=tally.largest_t,
                largest_set=tally.largest_set,
                pair_t=tally.pair_sums / pair_sizes,
                global_t=np.concatenate(list(global_tiles)),
                pooled_p=pooled_p,
            )
        )
    return _Observed(
        t=t,
        p_value=2 * stdtr(contrast.degrees_of_freedom, -np.abs(t)),
        pair_t=places.pair_sums(np.nan_to_num(t)) / pair_sizes,
        global_t=_t_where_varying(contrast, global_residuals),
        nulls=nulls,
    )


def _t_where_varying(contrast: Contrast, residuals: Array) -> Array:
    return np.where(residuals.any(axis=0), contrast.t_values(residuals), np.nan)


def _observed_t_and_means(contrast: Contrast, features: _Features) -> tuple[Array, Array]:
    """Return (n_layers, n_places) each feature's t, and (n_rows, n_layers) each layer's mean."""
    places = features.places
    shares = places.in_means / places.in_means.sum()
    t = np.empty((features.n_layers, len(places)))
    feature_norms = np.empty(t.shape)
    means = np.zeros((features.n_rows, features.n_layers))
    for layer in range(features.n_layers):
        for chunk, values in features.chunks(layer):
            t[layer, chunk] = _t_where_varying(contrast, contrast.residuals(values))
            feature_norms[layer, chunk] = np.linalg.norm(values, axis=0)
            means[:, layer] += values @ shares[chunk]
    # Where features were centred on each sample's mean, that mean is only rounding.
    exceeds_rounding = np.linalg.norm(means, axis=0) > _ROUNDING * feature_norms.mean(axis=1)
    return t, np.where(exceeds_rounding, means, 0)


def _tally_nulls(
    contrast: Contrast, features: _Features, limits: Array, threshold: float
) -> list[Tally]:
    """Return each null's tally, over all layers and all draws. `limits` are in rising order."""
    n_nodes = count_joined_nodes(features.places.ends)
    draws_in_a_round = _NODES_IN_A_ROUND // n_nodes if n_nodes else contrast.n_draws
    rounds = []
    for start in range(0, contrast.n_draws, draws_in_a_round):
        in_round = contrast.with_draws(slice(start, start + draws_in_a_round))
        by_layer = [
            _tally_layer(in_round, features, layer, limits, threshold)
            for layer in range(features.n_layers)
        ]
        rounds.append([Tally.of_layers(of_null) for of_null in zip(*by_layer, strict=True)])
    return [reduce(Tally.followed_by, of_null) for of_null in zip(*rounds, strict=True)]


def _tally_layer(
    contrast: Contrast, features: _Features, layer: int, limits: Array, threshold: float
) -> list[Tally]:
    """Return each null's tally of one layer."""
    counters = [
        LayerCounter(contrast.n_draws, features.places, limits, threshold)
        for _ in range(contrast.n_nulls)
    ]
    for chunk, values in features.chunks(layer):
        nulls = contrast.nulls(contrast.residuals(values))
        for counter, tiles in zip(counters, nulls, strict=True):
            counter.add(tiles, chunk)
    return [counter.tally() for counter in counters]


def _false_discovery_rates(p_values: Array) -> Array:
    """Return the adjusted p-values of Benjamini and Hochberg (1995), over the features that vary.

    Of m p-values, the i-th smallest becomes the minimum over j ≥ i of m p_(j) / j.
    """
    from scipy.stats import false_discovery_control  # slow to import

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
    n_reaching = len(largest) - n_below
    return np.where(np.isnan(observed), np.nan, (1 + n_reaching) / (1 + len(largest)))
