"""Intervals, paired comparisons and p-values. `docs/statistics.md` has their calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from graphfmri.arrays import Array
from graphfmri.inference.guessing import Guess, guess
from graphfmri.inference.metrics import Metric, auc, balanced_accuracy
from graphfmri.inference.pooled_folds import Pooled

OVERLAP = 2
"""What cross-validation multiplies a score's variance by, at most. Each of two people helps to
train the model that tests the other, so every pair of people counts twice."""
_TIE = 1e-10
FEWEST_SITES = 5  # of fewer, an interval over sites would say nothing

Sampling = Literal["units", "sites", "draws"]
"""What varies by chance: the units; the held-out sites as well; or whole simulated datasets."""


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    units: Array
    influence: Array
    """Each unit's share of the estimate's error."""
    weights: Array
    """How much each unit counts."""
    by_site: Array
    """The share of each held-out site, whose subjects can all be misjudged together; or empty."""
    inflation: float = 1
    """What its variance over units is multiplied by, for errors that no unit's influence shows."""
    unexplained: float = 0.0
    """A standard error that no unit accounts for, and that cancels in a paired difference."""
    least_freedom: int = 2
    """Over sites. With the true 1 of two sites, hardly any two variants could be told apart."""
    boundary_size: float = np.inf
    """The effective number of units that placed the boundary between the classes."""

    def errors(self, paired: bool = False) -> list[tuple[float, float]]:
        """The standard error over units, and over any sites, each with its degrees of freedom."""
        if np.count_nonzero(self.weights) < 2:
            return [(np.nan, 1)]
        size = max(_effective_size(self.weights), 2)
        over_units = float(self.influence @ self.influence) * size / (size - 1)
        levels = [(over_units, max(min(size, self.boundary_size if paired else np.inf) - 1, 1))]
        if (n_sites := len(self.by_site)) >= (2 if paired else FEWEST_SITES):
            levels.append((_variance(self.by_site), max(n_sites - 1, self.least_freedom)))
        # Neither the units' nor the sites' own shares show these, so both get them.
        hidden = (self.inflation - 1) * over_units + self.unexplained**2
        return [(np.sqrt(variance + hidden), freedom) for variance, freedom in levels]

    def margin(self, paired: bool = False) -> float:
        """Half of the wider 95% interval."""
        return float(np.max([se * stdtrit(freedom, 0.975) for se, freedom in self.errors(paired)]))

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference, in which the errors that two variants share cancel."""
        return replace(
            _combined(self.value - other.value, [self, other], np.array([1, -1])),
            inflation=max(self.inflation, other.inflation),
            least_freedom=self.least_freedom,
            boundary_size=self.boundary_size,
        )


def _effective_size(weights: Array) -> float:
    """Satterthwaite's. Where a few patients carry the score, it is few."""
    squares = weights**2
    return float(squares.sum() ** 2 / (squares @ squares))


def _variance(shares: Array) -> float:
    return float(shares @ shares * len(shares) / (len(shares) - 1))


def _combined(value: float, parts: Sequence[Estimate], factors: Array) -> Estimate:
    units, unit_of = np.unique(np.concatenate([part.units for part in parts]), return_inverse=True)
    shares = np.concatenate([f * part.influence for f, part in zip(factors, parts, strict=True)])
    weights = np.concatenate([part.weights for part in parts])
    by_site = factors @ np.array([part.by_site for part in parts])
    return Estimate(
        value, units, np.bincount(unit_of, shares), np.bincount(unit_of, weights), by_site
    )


@dataclass(frozen=True, eq=False)
class Score:
    """One metric of one variant on one split."""

    metric: Metric
    estimate: Estimate
    by_target: Array
    """(n_targets,) the first repeat's score with the true target, and with each permutation."""
    guess: Guess
    """What a model that knows nothing would score on each of those."""

    @property
    def value(self) -> float:
        return self.estimate.value

    @cached_property
    def gains(self) -> Array:
        """(n_targets,) by how much each score beats its own guess, in that guess's units."""
        units = np.where(self.guess.units > 0, self.guess.units, np.nan)
        return self.metric.sign * (self.by_target - self.guess.levels) / units

    @property
    def evidence(self) -> Array:
        """(n_targets,) what a permutation test compares: the studentised gains."""
        return self.gains / self.guess.widening

    def on_true_scale(self, gains: Array) -> Array:
        """The scores that these gains would be, with the true target."""
        return self.guess.level + self.metric.sign * gains * self.guess.units[0]

    @property
    def permuted(self) -> Array:
        """(n_permutations,) the scores with permuted labels, on the true target's scale."""
        return self.on_true_scale(self.gains[1:])

    @cached_property
    def interval(self) -> tuple[float, float]:
        return _interval(self.estimate, self.metric)

    def without_interval(self) -> "Score":
        return replace(self, estimate=replace(self.estimate, weights=0 * self.estimate.weights))


def score(
    metric: Metric, repeats: Sequence[Pooled], sampling: Sampling = "units", crossed: bool = True
) -> Score:
    """The mean over repeats. They are `crossed` unless one model decided all the rows."""
    scored = [metric.score(pooled) for pooled in repeats]
    values = np.array([found.values[0] for found in scored])
    mean, even = float(values.mean()), np.full(len(values), 1 / len(values))
    if sampling == "draws":
        estimate = Estimate(mean, np.arange(len(values)), (values - mean) * even, even, np.empty(0))
        return Score(metric, estimate, scored[0].values, guess(metric, repeats[0]))
    parts = [
        Estimate(mean, pooled.units, found.influence, found.weights, _site_shares(metric, pooled))
        for pooled, found in zip(repeats, scored, strict=True)
    ]
    estimate, first = _combined(mean, parts, even), repeats[0]
    inflation: float = OVERLAP if crossed else 1
    if first.n_classes:  # their scores hold ρ m(z), and the error of ρ grows with what is removed
        inflation /= 1 - first.explained_shares[0]
    estimate = replace(estimate, inflation=inflation)
    if metric.name in ("sensitivity", "specificity"):  # a site's offset alone moves them
        estimate = replace(estimate, least_freedom=1)
    if first.n_classes:
        weights = np.bincount(first.unit_codes, balanced_accuracy(first.take(slice(None))).weights)
        estimate = replace(estimate, boundary_size=_effective_size(weights))
    if metric.scale == "explained":
        # The target's own mean is estimated too, which dominates when predictions hardly vary.
        estimate = replace(estimate, unexplained=2 * (1 - mean) * _error_of_mean(first))
    return Score(metric, estimate, scored[0].values, guess(metric, first))


def _site_shares(metric: Metric, pooled: Pooled) -> Array:
    """By the jackknife."""
    if not pooled.by_site or len(pooled.fold_rows) < 2:
        return np.empty(0)
    if metric.score is auc:  # a mean over the sites, so each needs ranking only once
        own = np.array([auc(pooled.take(rows)).values[0] for rows in pooled.fold_rows])
        values = (np.nansum(own) - np.nan_to_num(own)) / np.maximum(
            np.isfinite(own).sum() - np.isfinite(own), 1
        )
    else:
        values = np.array([metric.score(pooled.take(~rows)).values[0] for rows in pooled.fold_rows])
    known = np.isfinite(values)
    shares = np.where(known, values[known].sum() / max(known.sum(), 1) - values, 0)
    return shares * (len(values) - 1) / len(values)


def _error_of_mean(pooled: Pooled) -> float:
    """The variance of the target's mean, as a share of the target's own."""
    y = pooled.left_to_explain[:, 0]
    shares = (y - y.mean()) / (len(y) * (y.std() or 1))
    levels = [pooled.unit_codes, *([pooled.folds] if pooled.by_site else [])]
    sums = (np.bincount(groups, shares) for groups in levels)
    return max([1 / len(y), *(_variance(own) for own in sums if len(own) > 1)])


def _interval(estimate: Estimate, metric: Metric) -> tuple[float, float]:
    value, margin = estimate.value, estimate.margin()
    if not np.isfinite(value + margin):
        return np.nan, np.nan
    if metric.score is auc and value == 0.5 and margin <= _TIE:  # all scores are tied
        return np.nan, np.nan
    if metric.scale == "proportion":
        return _wilson(value, margin, estimate)
    if margin == 0 or (metric.scale == "correlation" and abs(value) == 1):
        return value, value
    sides = np.array([-margin, margin])
    if metric.scale == "correlation":
        low, high = np.tanh(np.arctanh(value) + sides / (1 - value**2))
    elif metric.scale == "explained":
        high, low = 1 - (1 - value) * np.exp(sides / max(1 - value, margin / 2))
    else:
        low, high = value * np.exp(sides / value)
    return float(low), float(high)


def _wilson(value: float, margin: float, estimate: Estimate) -> tuple[float, float]:
    """Wilson's interval for as many trials as would give this margin, so 100% is not certain."""
    spread = value * (1 - value)
    pull = margin**2 / spread if min(margin, spread) > _TIE else _pull_of_agreement(estimate)
    centre, half = value + pull / 2, np.sqrt(spread * pull + pull**2 / 4)
    low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))


def _pull_of_agreement(estimate: Estimate) -> float:
    """t² / n, for units that all agree and so show no variance."""
    weights = estimate.weights / estimate.weights.sum()
    return float(stdtrit(max(_effective_size(weights) - 1, 1), 0.975) ** 2 * (weights @ weights))


@dataclass(frozen=True)
class Comparison:
    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def compare(variant: Score, baseline: Score) -> Comparison:
    """A two-sided paired t-test on the units' influences.

    A model that knows nothing can score far below chance, by more than its standard error allows.
    That is no sign that the other variant is better. So the difference must also hold with such a
    score raised to chance, and the interval covers both.
    """
    difference = variant.estimate.minus(baseline.estimate)
    margin, bounded = difference.margin(paired=True), variant.metric.scale == "proportion"
    if bounded and margin <= _TIE:
        # No unit told the two apart, which bounds the share that would, but not at 0.
        margin = 1 - 1 / (1 + _pull_of_agreement(difference))
    values = [difference.value, _at_least_chance(variant) - _at_least_chance(baseline)]
    bounds = np.array([min(values) - margin, max(values) + margin])
    low, high = np.clip(bounds, -1, 1) if bounded else bounds
    nearest_to_0 = replace(difference, value=float(np.clip(0, min(values), max(values))))
    tie = _TIE * max(abs(baseline.value), 1e-100)
    return Comparison(difference.value, low, high, _paired_p_value(nearest_to_0, tie))


def _at_least_chance(score: Score) -> float:
    """Its value, raised to its guess. An error that is worse than the baseline's is real."""
    if score.metric.scale in ("error", "explained"):
        return score.value
    return float(np.maximum(score.value, score.guess.level))


def _paired_p_value(difference: Estimate, tie: float) -> float:
    size = abs(difference.value)
    if not np.isfinite(size + difference.margin()):
        return np.nan
    if size <= tie:
        return 1.0
    tails = [
        2 * stdtr(freedom, -size / error) for error, freedom in difference.errors(True) if error
    ]
    # No more certain than all units agreeing in sign, however alike their differences are.
    return float(max([*tails, 2.0 ** (1 - np.count_nonzero(difference.weights))]))


def holm(p_values: Array) -> Array:
    adjusted = np.full(len(p_values), np.nan)
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    steps = p_values[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


def tail_p_value(observed: float, null: Array) -> float:
    """(1 + the number at least as high) / (1 + the number drawn)."""
    if not len(null) or np.isnan(observed):
        return np.nan
    return float((1 + np.sum(null >= observed - _TIE * abs(observed))) / (1 + len(null)))


def permutation_p_values(family: Sequence[Score]) -> tuple[Array, Array]:
    """Each score's p-value, and its p-value against the family's best under each permutation."""
    # Rounded, so that a score at its guess ties with the others that are.
    observed = [score.evidence[0].round(12) for score in family]
    # A constant prediction has no correlation, which is no better than a correlation of 0.
    nulls = np.nan_to_num([score.evidence[1:].round(12) for score in family])
    own = [tail_p_value(value, null) for value, null in zip(observed, nulls, strict=True)]
    return np.array(own), np.array([tail_p_value(value, nulls.max(axis=0)) for value in observed])
