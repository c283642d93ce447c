"""Intervals, paired comparisons and p-values. `docs/statistics.md` has their calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric, Pooled, pool
from graphfmri.validation.outcomes import FoldOutcome

# Folds share training rows, so subjects' errors are correlated; this doubles the variance.
_INFLATION = np.sqrt(2)
# That falls short for AUC and Pearson when every unit is scored by a model of its own.
_ONE_LEFT_OUT = np.sqrt(1.25)
_TIE = 1e-10
_RARE_CLASS = 12


Sampling = Literal["units", "sites", "draws"]
"""What varies by chance: the units; the held-out sites as well; or whole simulated datasets."""


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    units: Array
    influence: Array
    """Each unit's share of the estimate's error."""
    by_group: Array
    """The same for each held-out site, whose subjects can all be misjudged together; or empty."""
    unexplained: float = 0.0
    """A standard error that no unit accounts for, and that cancels in a paired difference."""
    rare_class: int | None = None
    """The number of units in a class so small that the error rests on it."""

    @property
    def freedom(self) -> int:
        return max((self.rare_class or len(self.units)) - 1, 1)

    @property
    def standard_error(self) -> float:
        if len(self.units) < 2:
            return np.nan
        levels = [shares for shares in (self.influence, self.by_group) if len(shares) > 1]
        variances = [shares @ shares * len(shares) / (len(shares) - 1) for shares in levels]
        return float(_INFLATION * np.sqrt(np.max(variances) + self.unexplained**2))

    @property
    def critical_t(self) -> float:
        return float(stdtrit(self.freedom, 0.975))

    def minus(self, other: "Estimate") -> "Estimate":
        return _combined(self.value - other.value, [self, other], np.array([1, -1]))


def _combined(value: float, parts: Sequence[Estimate], weights: Array) -> Estimate:
    units, unit_of = np.unique(np.concatenate([part.units for part in parts]), return_inverse=True)
    shares = np.concatenate([w * part.influence for w, part in zip(weights, parts, strict=True)])
    by_group = weights @ np.array([part.by_group for part in parts])
    return Estimate(
        value, units, np.bincount(unit_of, shares), by_group, rare_class=parts[0].rare_class
    )


@dataclass(frozen=True, eq=False)
class Score:
    """One metric of one variant on one split."""

    metric: Metric
    readings: list[Estimate]
    """The estimate. For R² and two-class accuracies, also what it would be if leaving subjects
    out had not tilted each fold's training mean against them. Inferences must hold for both."""
    permuted: Array
    """The first repeat's score with the true labels, and then with each permutation."""

    @property
    def value(self) -> float:
        return self.readings[0].value

    @property
    def interval(self) -> tuple[float, float]:
        bounds = np.array([_interval(reading, self.metric) for reading in self.readings])
        return float(bounds.min()), float(bounds.max())


def score(
    metric: Metric, outcomes: Sequence[FoldOutcome], n_classes: int, sampling: Sampling = "units"
) -> Score:
    """The mean over repeats."""
    by_repeat = groupby(outcomes, lambda outcome: outcome.repeat)
    repeats = [pool(list(folds), n_classes, sampling == "sites") for _, folds in by_repeat]
    reading, permuted = _estimate(metric, repeats, sampling)
    readings = [reading]
    if metric.scale == "explained" or (metric.counts_errors and n_classes == 2):
        levelled = [pooled.with_one_offset() for pooled in repeats]
        readings.append(_estimate(metric, levelled, sampling)[0])
    return Score(metric, readings, permuted)


def _estimate(metric: Metric, repeats: list[Pooled], sampling: Sampling) -> tuple[Estimate, Array]:
    scored = [metric.score(pooled) for pooled in repeats]
    values = np.array([scores[0] for scores, _ in scored])
    mean, weights, ungrouped = (
        float(values.mean()),
        np.full(len(values), 1 / len(values)),
        np.empty(0),
    )
    if sampling == "draws":
        draws = np.arange(len(values))
        return Estimate(mean, draws, (values - mean) * weights, ungrouped), scored[0][0]
    parts = [
        Estimate(
            mean, p.units, rows, np.bincount(p.folds, rows) if sampling == "sites" else ungrouped
        )
        for p, (_, rows) in zip(repeats, scored, strict=True)
    ]
    estimate = _combined(mean, parts, weights)
    if metric.relates_rows and repeats[0].leaves_one_out:
        estimate = replace(estimate, influence=estimate.influence * _ONE_LEFT_OUT)
    if metric.scale == "explained":
        # The target's own mean is estimated too. That adds a chi-square with one degree of
        # freedom over the number of units, which dominates when predictions hardly vary.
        estimate = replace(estimate, unexplained=np.sqrt(2) * (1 - mean) / len(estimate.units))
    if metric.weighs_classes and (fewest := _smallest_class(repeats[0])) < _RARE_CLASS:
        # Five patients who are all missed show no variance, and any five estimate it poorly.
        smoothed = (fewest * mean + 1) / (fewest + 2)
        shortfall = (
            smoothed * (1 - smoothed) / (4 * fewest) - estimate.influence @ estimate.influence
        )
        estimate = replace(estimate, unexplained=np.sqrt(max(shortfall, 0)), rare_class=fewest)
    return estimate, scored[0][0]


def _smallest_class(pooled: Pooled) -> int:
    labels = pooled.targets[:, 0]
    return min(len(set(pooled.units[labels == label])) for label in np.unique(labels))


def _interval(estimate: Estimate, metric: Metric) -> tuple[float, float]:
    value, error, t = estimate.value, estimate.standard_error, estimate.critical_t
    if not np.isfinite(value + error):
        return np.nan, np.nan
    if metric.scale == "proportion":
        # Near 0 and 1 a symmetric interval is too short, so it is stretched to Wilson's.
        spread = value * (1 - value)
        size = spread / error**2 if min(error, spread) > _TIE else len(estimate.units)
        centre = (value + t**2 / (2 * size)) / (1 + t**2 / size)
        half = t * np.sqrt(value * (1 - value) / size + (t / (2 * size)) ** 2) / (1 + t**2 / size)
        low, high = min(value - t * error, centre - half), max(value + t * error, centre + half)
        return max(low, 0.0), min(high, 1.0)
    if error == 0 or (metric.scale == "correlation" and abs(value) == 1):
        return value, value
    sides = np.array([-t, t]) * error
    if metric.scale == "correlation":
        low, high = np.tanh(np.arctanh(value) + sides / (1 - value**2))
    elif metric.scale == "explained":
        high, low = 1 - (1 - value) * np.exp(sides / max(1 - value, error))
    else:
        low, high = value * np.exp(sides / value)
    return float(low), float(high)


@dataclass(frozen=True)
class Comparison:
    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def compare(variant: Score, baseline: Score) -> Comparison:
    """A two-sided paired t-test on the units' influences."""
    pairs = zip(variant.readings, baseline.readings, strict=True)
    differences = [ours.minus(theirs) for ours, theirs in pairs]
    margins = np.array([d.critical_t * d.standard_error for d in differences])
    if variant.metric.scale == "proportion" and margins.max() <= _TIE:
        # No unit told the two apart, which bounds the share that would, but not at 0.
        t, n_units = differences[0].critical_t, len(differences[0].units)
        margins += t**2 / (n_units + t**2)
    values = np.array([d.value for d in differences])
    tie = _TIE * max(abs(baseline.value), 1e-100)
    p_value = np.max([_paired_p_value(difference, tie) for difference in differences])
    bounds = np.array([(values - margins).min(), (values + margins).max()])
    low, high = np.clip(bounds, -1, 1) if variant.metric.scale == "proportion" else bounds
    return Comparison(values[0], low, high, float(p_value))


def _paired_p_value(difference: Estimate, tie: float) -> float:
    n_units, error = len(difference.units), difference.standard_error
    if not np.isfinite(difference.value + error):
        return np.nan
    if abs(difference.value) <= tie:
        return 1.0
    t = abs(difference.value) / error if error else np.inf
    # No more certain than all units agreeing in sign, however alike their differences are.
    return float(max(2 * stdtr(difference.freedom, -t), 2.0 ** (1 - n_units)))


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
    observed = [s.metric.sign * s.permuted[0] for s in family]
    # A constant prediction has no correlation, which is no better than a correlation of 0.
    nulls = np.nan_to_num([s.metric.sign * s.permuted[1:] for s in family])
    own = [tail_p_value(value, null) for value, null in zip(observed, nulls, strict=True)]
    return np.array(own), np.array([tail_p_value(value, nulls.max(axis=0)) for value in observed])
