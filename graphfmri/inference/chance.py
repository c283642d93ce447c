"""Which level a report calls chance, and whether a score is beyond it.

The levels themselves come from `guessing.py`.
"""

from dataclasses import dataclass

import numpy as np

from graphfmri.inference.entry import Entry
from graphfmri.inference.guessing import guess
from graphfmri.inference.metrics import METRICS, Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.summary import Summary

_WITH_A_FIXED_CHANCE_LEVEL = ("auc", "spearman", "pearson_within")
"""Besides balanced accuracy and Pearson's r, which stand in for all other metrics."""


def chance_level(entry: Entry, metric: Metric, constant: Entry, split: str = "cv") -> float:
    """Return the score that a report calls chance.

    That is the mean score under permuted targets, if there are any. Otherwise it is what guessing
    would score, or for a quantity its baseline. `constant` is the entry of the majority class or
    the training mean.
    """
    score = entry.scores[split, metric.name]
    if np.isfinite(score.permuted).any():
        return float(np.nanmean(score.permuted))
    if metric.scale == "error":
        return baseline_error(entry, metric, split)
    if not entry.n_classes or metric.name in ("auc", "ppv", "npv"):
        return score.guess.level
    if entry.arm and entry.arm.model.priors == "training":
        # With nothing to learn, such a model predicts the majority class.
        return constant.scores[split, metric.name].value
    # With equal priors a guess favours no class, and is right 1 / n_classes of the time.
    return entry.scores[split, "balanced_accuracy"].guess.level


def baseline_error(entry: Entry, metric: Metric, split: str) -> float:
    """Return the error of m(z) alone, or of the training mean, as a mean over the repeats."""
    by_repeat = [guess(metric, pooled.truth_only()).level for pooled in entry.pooled[split]]
    return float(np.mean(by_repeat))


@dataclass(frozen=True)
class Verdict:
    """The test of one entry against chance."""

    metric: Metric
    """The one that was tested, which may stand in for the one that was asked about."""
    p_value: float
    """Corrected for the number of variants."""
    by_permutations: bool
    """False if the p-value comes from the score's standard error."""

    @property
    def beats_chance(self) -> bool:
        return self.p_value <= SIGNIFICANT


def beats_chance(entry: Entry, summary: Summary) -> bool:
    """Return whether the cross-validated predictions beat chance, overall or within people."""
    return any(verdict(entry, summary, metric).beats_chance for metric in summary.tested_metrics)


def verdict(entry: Entry, summary: Summary, metric: Metric, split: str = "cv") -> Verdict:
    """Return the test of an entry against chance, by permutations if there are enough of them."""
    if metric.trades_off:
        metric = METRICS["balanced_accuracy"]
    n_targets = len(entry.scores[split, metric.name].by_target)
    if n_targets >= 1 / SIGNIFICANT:  # no permutation p-value is below 1 / n_targets
        familywise = entry.p_values[split, metric.name].familywise
        return Verdict(metric, familywise, by_permutations=True)
    return _verdict_from_interval(entry, summary, metric, split)


def _verdict_from_interval(entry: Entry, summary: Summary, metric: Metric, split: str) -> Verdict:
    """Return a two-sided t-test against chance, with Bonferroni's correction for the variants.

    The p-value is 1 unless the whole interval lies above chance, so that a finding can never
    contradict the interval that is printed beside it.
    """
    if metric.name not in _WITH_A_FIXED_CHANCE_LEVEL:
        metric = METRICS["balanced_accuracy" if entry.n_classes else "pearson"]
    score = entry.scores[split, metric.name]
    chance = score.guess.level
    if not score.interval[0] > chance:  # which is also so if the interval is NaN
        return Verdict(metric, p_value=1, by_permutations=False)
    p_values = score.estimate.t_test_p_values(score.value - chance)
    # Neither `selected` nor a score on the hold-out is the best of several.
    n_tests = 1 if entry is summary.selected or split != "cv" else len(summary.variants)
    corrected = min(n_tests * max(p_values, default=0), 1)
    return Verdict(metric, corrected, by_permutations=False)
