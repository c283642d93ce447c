"""The paired comparison of two scores of the same people."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.inference.estimates import Estimate
from graphfmri.inference.intervals import ROUNDING, margin_without_variance
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.scores import Score


@dataclass(frozen=True)
class Comparison:
    """A variant's score less the baseline variant's, with its 95% interval and p-value."""

    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def compare(variant: Score, baseline: Score) -> Comparison:
    """Return a two-sided paired t-test on the units' influences.

    A model that knows nothing can score far below chance, by more than its standard error allows.
    That is no sign that the other variant is better. So the difference must also hold with such a
    score raised to chance, and the interval covers both. AUCs of 0.55 and 0.30 are tested as a
    difference of 0.05, and their interval runs from 0.05 − margin to 0.25 + margin.
    """
    return _paired_test(variant, baseline, difference_above_chance(variant, baseline))


def compare_on_hold_out(
    variant: Mapping[str, Score], baseline: Mapping[str, Score], metric_name: str
) -> Comparison:
    """Return `compare` for one metric, given all scores of two models that were each trained once.

    The standard error of a hold-out knows nothing of the luck of training, by which two models of
    noise really do differ. Two more rules keep such a difference from being a finding:

    - One overfits more. So errors and R² that are worse than chance count as chance too.
    - One predicts a class more often. So a difference in a score that this raises counts only if
      at least one of the two models has an AUC above chance. The larger p-value is reported.
    """
    first, second = variant[metric_name], baseline[metric_name]
    paired = _paired_test(first, second, _at_least_chance(first) - _at_least_chance(second))
    if not first.metric.rewards_bias or np.isnan(paired.p_value):
        return paired
    either_knows = min(_p_value_above_chance(scores["auc"]) for scores in (variant, baseline))
    if either_knows > SIGNIFICANT:
        paired = replace(paired, ci_low=min(paired.ci_low, 0), ci_high=max(paired.ci_high, 0))
    return replace(paired, p_value=max(paired.p_value, either_knows))


def _paired_test(variant: Score, baseline: Score, raised_difference: float) -> Comparison:
    """Return the test of the scores' difference or of `raised_difference`, whichever says less."""
    difference = variant.estimate.minus(baseline.estimate)
    is_proportion = variant.metric.scale == "proportion"
    margin = difference.margin(paired=True)
    if is_proportion and margin <= ROUNDING:
        # No unit told the two apart, which bounds the share that would, but not at 0.
        margin = margin_without_variance(difference.weights)

    smaller = min(difference.value, raised_difference)
    larger = max(difference.value, raised_difference)
    bounds = np.array([smaller - margin, larger + margin])
    low, high = np.clip(bounds, -1, 1) if is_proportion else bounds
    nearest_to_zero = float(np.clip(0, smaller, larger))
    return Comparison(
        difference=difference.value,
        ci_low=low,
        ci_high=high,
        p_value=paired_p_value(replace(difference, value=nearest_to_zero), like=baseline.value),
    )


def difference_above_chance(variant: Score, baseline: Score) -> float:
    """Return the difference of two scores, once any that is below chance is raised to it.

    Errors and R² stay as they are, since predicting worse than the baseline in fold after fold is
    a real fault.
    """
    if variant.metric.measures_error:
        return variant.value - baseline.value
    return _at_least_chance(variant) - _at_least_chance(baseline)


def _at_least_chance(score: Score) -> float:
    """Return the score's value, or its chance level if that is better."""
    sign = score.metric.sign
    return sign * float(np.maximum(sign * score.value, sign * score.guess.level))


def _p_value_above_chance(auc: Score) -> float:
    """Return twice the one-sided p-value of an AUC; 1 if it is undefined, as with one class."""
    gain = replace(auc.estimate, value=_at_least_chance(auc) - auc.guess.level)
    p_value = paired_p_value(gain, like=auc.value)
    return 1.0 if np.isnan(p_value) else p_value


def paired_p_value(difference: Estimate, like: float) -> float:
    """Return the larger p-value of the t-tests over units and sites.

    It is 1 for a difference that is only a rounding error of scores `like` that one.
    """
    distance = abs(difference.value)
    if not np.isfinite(distance + difference.margin()):
        return np.nan
    if distance <= ROUNDING * max(abs(like), 1e-100):
        return 1.0
    # Differences that are all alike give a huge t. But n units can show no more than that all
    # agree in sign, for which the sign test gives 2 / 2ⁿ.
    sign_test = 2.0 ** (1 - np.count_nonzero(difference.weights))
    return float(max([*difference.t_test_p_values(distance, paired=True), sign_test]))
