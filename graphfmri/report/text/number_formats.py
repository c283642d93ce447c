"""Scores, differences and p-values as text."""

import numpy as np

from graphfmri.inference.comparisons import Comparison
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import Metric
from graphfmri.inference.scores import Score

UNDEFINED = "n/a"
NO_INFORMATION = "no information"
_SIGNIFICANT_DIGITS = 4
_MOST_DECIMALS = 7  # an error that needs more is written with an exponent


def number(value: float, metric: Metric, like: float | None = None, signed: bool = False) -> str:
    """Return a score as text with no unit: 81.0 for an accuracy, and 0.312 for a correlation.

    An error gets four significant digits. With `like`, it gets the decimals of that value instead,
    so that an interval matches its score.
    """
    if not np.isfinite(value):
        return UNDEFINED
    sign = "+" if signed else ""
    decimals = 3
    if metric.in_percent:
        value = 100 * value
        decimals = 1
    elif metric.scale == "error":
        size = abs(value if like is None else like) or 1
        exponent = int(np.floor(np.log10(size)))
        decimals = max(0, _SIGNIFICANT_DIGITS - 1 - exponent)
        if decimals > _MOST_DECIMALS:
            return f"{value:{sign}.{_SIGNIFICANT_DIGITS - 1}e}"
    rounded = round(value, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0
    return f"{rounded:{sign}.{decimals}f}"


def number_with_unit(value: float, metric: Metric) -> str:
    """Return a score as text, with its % sign if it has one."""
    text = number(value, metric)
    return f"{text}%" if metric.in_percent and np.isfinite(value) else text


def with_interval(score: Score) -> str:
    """Return text such as `81.0% [70.2, 88.9]`, or the score alone if it has no interval."""
    text = number_with_unit(score.value, score.metric)
    if not np.isfinite(score.interval).all():
        return text
    low, high = (number(bound, score.metric, like=score.value) for bound in score.interval)
    return f"{text} [{low}, {high}]"


def score_of(entry: Entry, split: str, metric: Metric) -> str:
    """Return a score with its interval, unless it is that of a control with no information."""
    if entry.is_uninformative:
        return NO_INFORMATION
    return with_interval(entry.scores[split, metric.name])


def difference(comparison: Comparison, metric: Metric, like: float) -> str:
    """Return text such as `+2.5 [-1.0, +6.0]`, with the decimals of the score `like`."""
    value = number(comparison.difference, metric, like, signed=True)
    low = number(comparison.ci_low, metric, like, signed=True)
    high = number(comparison.ci_high, metric, like, signed=True)
    return f"{value} [{low}, {high}]"


def in_sentence(score: Score) -> str:
    """Return words such as `accuracy of 81.0% (95% interval 70.2 to 88.9)`."""
    metric = score.metric
    text = f"{name_in_sentence(metric)} of {number_with_unit(score.value, metric)}"
    if not np.isfinite(score.interval).all():
        return text
    return f"{text} (95% interval {interval_in_sentence(score)})"


def name_in_sentence(metric: Metric) -> str:
    """Return the metric as a noun, which the heading `Pearson` is not."""
    if metric.scale != "correlation":
        return metric.in_sentence
    author, *scope = metric.label.split()
    return " ".join([author, "correlation", *scope])


def interval_in_sentence(score: Score) -> str:
    """Return words such as `70.2 to 88.9`."""
    low, high = (number(bound, score.metric, like=score.value) for bound in score.interval)
    return f"{low} to {high}"


def difference_in_sentence(comparison: Comparison, metric: Metric, like: float) -> str:
    """Return words such as `+2.5 points, 95% interval -1.0 to +6.0`."""
    value = number(comparison.difference, metric, like, signed=True)
    low = number(comparison.ci_low, metric, like, signed=True)
    high = number(comparison.ci_high, metric, like, signed=True)
    unit = " points" if metric.in_percent else ""
    return f"{value}{unit}, 95% interval {low} to {high}"


def p_equals(value: float, name: str = "p") -> str:
    """Return words such as `p = 0.312` or `p < 0.0001`."""
    text = p_value(value)
    return f"{name} < {text[1:]}" if text.startswith("<") else f"{name} = {text}"


def p_value(value: float) -> str:
    """Return a p-value as text: `0.312`, `0.0031` or `<0.0001`."""
    if not np.isfinite(value):
        return UNDEFINED
    if value < 1e-4:
        return "<0.0001"
    return f"{value:.4f}" if value < 0.01 else f"{value:.3f}"
