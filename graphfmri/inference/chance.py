"""Which level a report calls chance, and whether a score is beyond it.

The levels themselves come from `guessing.py`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from graphfmri.inference.metrics import METRICS, Metric
from graphfmri.inference.summary import Entry, Summary

SIGNIFICANT = 0.05


def chance_level(entry: Entry, metric: Metric, constant: Entry, split: str = "cv") -> float:
    """The mean under permuted labels; or else what guessing, or the baseline, would score."""
    score = entry.scores[split, metric.name]
    if np.isfinite(score.permuted).any():
        return float(np.nanmean(score.permuted))
    if not entry.n_classes or metric.name in ("auc", "ppv", "npv"):
        return score.guess.level
    if entry.arm and entry.arm.model.priors == "training":
        return constant.scores[split, metric.name].value
    # With equal priors, a guess favours no class.
    return entry.scores[split, "balanced_accuracy"].guess.level


@dataclass(frozen=True)
class Verdict:
    metric: Metric
    p_value: float
    """Allowing for all the variants."""
    by_permutations: bool

    @property
    def beats_chance(self) -> bool:
        return self.p_value <= SIGNIFICANT


def beats_chance(entry: Entry, summary: Summary) -> bool:
    """Whether its cross-validated predictions do so overall, or within people."""
    return any(verdict(entry, summary, metric).beats_chance for metric in summary.tested)


def verdict(entry: Entry, summary: Summary, metric: Metric, split: str = "cv") -> Verdict:
    """Without permutations it rests on an interval, of a metric whose chance level is known."""
    if metric.name in ("sensitivity", "specificity", "ppv", "npv"):  # a lopsided guess raises one
        metric = METRICS["balanced_accuracy"]
    if len(entry.scores[split, metric.name].by_target) >= 1 / SIGNIFICANT:
        return Verdict(metric, entry.p_values[split, metric.name][1], True)
    if metric.name not in ("auc", "spearman", "pearson_within"):
        metric = METRICS["balanced_accuracy" if entry.n_classes else "pearson"]
    score = entry.scores[split, metric.name]
    level = score.guess.level
    if not score.interval[0] > level:
        return Verdict(metric, 1, False)
    errors = [(error, freedom) for error, freedom in score.estimate.errors() if error]
    tails = [2 * stdtr(freedom, (level - score.value) / error) for error, freedom in errors]
    n_tests = 1 if entry is summary.selected or split != "cv" else len(summary.variants)
    return Verdict(metric, min(n_tests * max(tails, default=0), 1), False)
