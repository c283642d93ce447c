"""The shape of a 95% interval, given a score and its margin of error, t · SE.

Score ± margin could pass a metric's bounds, and covers badly near them. So proportions take
Wilson's interval. Other metrics are moved to a scale g that has no bounds, where by the delta
method the interval is g(score) ± margin · dg/dscore, and are then moved back.
"""

import numpy as np
from scipy.special import stdtrit

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric, auc

ROUNDING = 1e-10
"""A margin or a relative difference that is no larger than this counts as 0."""

Interval = tuple[float, float]


def critical_t(degrees_of_freedom: float) -> float:
    """Return the number of standard errors on either side of a 95% interval."""
    return stdtrit(degrees_of_freedom, 0.975)


def effective_size(weights: Array) -> float:
    """Return how many units carry a score, given (n_units,) how much each one counts in it.

    It is (Σ w²)² / Σ w⁴: the degrees of freedom of a sum of variances in proportion to w²
    (Satterthwaite 1946). Equal weights give n_units. The balanced accuracy of 5 patients and 95
    controls gives 5.5.
    """
    squares = weights**2
    return float(squares.sum() ** 2 / (squares @ squares))


def confidence_interval(metric: Metric, value: float, margin: float, weights: Array) -> Interval:
    """Return the 95% interval of a score, or NaNs. `weights` are (n_units,)."""
    if not np.isfinite(value + margin):
        return np.nan, np.nan
    if metric.score is auc and value == 0.5 and margin <= ROUNDING:  # all scores are tied
        return np.nan, np.nan
    if metric.scale == "proportion":
        return _wilson_interval(value, margin, weights)
    if margin == 0 or (metric.scale == "correlation" and abs(value) == 1):
        return value, value
    sides = np.array([-margin, margin])
    if metric.scale == "correlation":
        # Fisher's z: g = arctanh r, and dg/dr = 1 / (1 − r²).
        low, high = np.tanh(np.arctanh(value) + sides / (1 - value**2))
    elif metric.scale == "explained":
        # g = log(1 − R²). The floor keeps the interval finite as R² nears 1.
        high, low = 1 - (1 - value) * np.exp(sides / max(1 - value, margin / 2))
    else:
        # g = log(error).
        low, high = value * np.exp(sides / value)
    return float(low), float(high)


def margin_without_variance(weights: Array) -> float:
    """Return the upper end of Wilson's interval for a share of 0 among units of these `weights`."""
    return 1 - 1 / (1 + _t_squared_over_n(weights))


def _wilson_interval(value: float, margin: float, weights: Array) -> Interval:
    """Return Wilson's (1927) interval of a proportion p, in which 100% is not certain.

    For n independent trials, and with k = t² / n, it is

        (p + k / 2 ± √(p (1 − p) k + k² / 4)) / (1 + k).

    Rows are not independent, so n is the number of trials that would give this margin, which makes
    k = margin² / (p (1 − p)). If all units agree there is no margin, and n is the number of units.
    """
    trial_variance = value * (1 - value)
    if min(margin, trial_variance) > ROUNDING:
        k = margin**2 / trial_variance
    else:
        k = _t_squared_over_n(weights)
    centre = value + k / 2
    half_width = np.sqrt(trial_variance * k + k**2 / 4)
    low = (centre - half_width) / (1 + k)
    high = (centre + half_width) / (1 + k)
    return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))


def _t_squared_over_n(weights: Array) -> float:
    """Return Wilson's k with each unit as one trial. Unequal units count as n = (Σ w)² / Σ w²."""
    shares = weights / weights.sum()
    degrees_of_freedom = max(effective_size(shares) - 1, 1)
    return float(critical_t(degrees_of_freedom) ** 2 * (shares @ shares))
