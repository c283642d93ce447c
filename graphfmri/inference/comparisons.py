"""The paired comparison of two scores of the same people."""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.inference.estimates import Estimate
from graphfmri.inference.intervals import ROUNDING, margin_without_variance
from graphfmri.inference.scores import Score


@dataclass(frozen=True)
class Comparison:
    """A variant's score less the baseline variant's, with its 95% interval and p-value."""

    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def compare(variant: Score, baseline: Score, caps_errors: bool = False) -> Comparison:
    """Return a two-sided paired t-test on the units' influences.

    A model that knows nothing can score far below chance, by more than its standard error allows.
    That is no sign that the other variant is better. So the difference must also hold with such a
    score raised to chance, and the interval covers both. AUCs of 0.55 and 0.30 are tested as a
    difference of 0.05, and their interval runs from 0.05 − margin to 0.25 + margin.

    `caps_errors` applies that rule to errors and R² too, as a hold-out needs. Its standard error
    knows nothing of the luck of training, by which one of two models of noise overfits more.
    """
    difference = variant.estimate.minus(baseline.estimate)
    is_proportion = variant.metric.scale == "proportion"
    margin = difference.margin(paired=True)
    if is_proportion and margin <= ROUNDING:
        # No unit told the two apart, which bounds the share that would, but not at 0.
        margin = margin_without_variance(difference.weights)

    raised_difference = difference_above_chance(variant, baseline, caps_errors)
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


def difference_above_chance(variant: Score, baseline: Score, caps_errors: bool = False) -> float:
    """Return the difference of two scores, once any that is worse than chance is set to it."""
    return _at_least_chance(variant, caps_errors) - _at_least_chance(baseline, caps_errors)


def _at_least_chance(score: Score, caps_errors: bool) -> float:
    """Return the score's value, or its chance level if that is better.

    Errors and R² usually stay as they are, since predicting worse than the baseline in fold after
    fold is a real fault.
    """
    if score.metric.scale in ("error", "explained") and not caps_errors:
        return score.value
    sign = score.metric.sign
    return sign * float(np.maximum(sign * score.value, sign * score.guess.level))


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
