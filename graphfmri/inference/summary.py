"""From fold outcomes to scores, with the tests that the config asked for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference import statistics
from graphfmri.inference.metrics import Metric, metrics_for, pool
from graphfmri.inference.statistics import Comparison, Sampling, Score
from graphfmri.validation.arm import Arm
from graphfmri.validation.outcomes import FoldOutcome, selected_outcomes

Key = tuple[str, str]
"""A split and a metric's name."""


@dataclass(eq=False)
class Entry:
    """One row of the results: a variant, `selected`, or a control."""

    name: str
    outcomes: list[FoldOutcome]
    n_classes: int
    sampling: Sampling = "units"
    arm: Arm | None = None
    p_values: dict[Key, tuple[float, float]] = field(default_factory=dict)
    """Its own, and family-wise."""
    comparisons: dict[str, tuple[Comparison, float]] = field(default_factory=dict)
    """By metric, with Holm's p-value."""
    shuffled: dict[str, Array] = field(default_factory=dict)
    """By metric, the cross-validated score on each shuffled graph."""

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(outcome.split for outcome in self.outcomes))

    def on(self, split: str) -> list[FoldOutcome]:
        return [outcome for outcome in self.outcomes if outcome.split == split]

    @cached_property
    def scores(self) -> dict[Key, Score]:
        return {
            (split, metric.name): statistics.score(
                metric, self.on(split), self.n_classes, self.sampling
            )
            for split in self.splits
            for metric in metrics_for(self.n_classes)
        }

    @cached_property
    def fold_scores(self) -> dict[Key, Array]:
        found = defaultdict(list)
        for outcome in self.outcomes:
            pooled = pool([outcome.truth_only()], self.n_classes)
            for metric in metrics_for(self.n_classes):
                found[outcome.split, metric.name].append(metric.score(pooled)[0][0])
        return {key: np.array(values) for key, values in found.items()}

    def fold_mean_and_error(self, key: Key) -> tuple[float, float]:
        """Over the folds where the metric is defined, if that is most of them."""
        values = self.fold_scores[key]
        defined = values[np.isfinite(values)]
        if 2 * len(defined) <= len(values):
            return np.nan, np.nan
        if len(defined) == 1:
            return float(defined[0]), np.nan
        # Repeats on the same data add no information about the error.
        repeats = 1 if self.sampling == "draws" else len({o.repeat for o in self.on(key[0])})
        return float(defined.mean()), float(defined.std(ddof=1) / np.sqrt(len(defined) / repeats))

    def shuffle_p_value(self, metric: Metric) -> float:
        observed = self.scores["cv", metric.name].value
        null = np.nan_to_num(metric.sign * self.shuffled[metric.name])
        return statistics.tail_p_value(metric.sign * observed, null)


@dataclass(frozen=True, eq=False)
class Summary:
    variants: list[Entry]
    selected: Entry | None
    controls: list[Entry]
    """The constant prediction first."""
    baseline: Entry | None
    headline: Metric

    @property
    def entries(self) -> list[Entry]:
        return [*self.variants, *filter(None, [self.selected])]

    @cached_property
    def ranked(self) -> list[Entry]:
        """Best first, on cross-validation alone."""
        key, sign = ("cv", self.headline.name), self.headline.sign
        return sorted(self.variants, key=lambda entry: -sign * round(entry.scores[key].value, 12))

    @cached_property
    def times_chosen(self) -> Counter[str]:
        folds = self.selected.on("cv") if self.selected else []
        return Counter(outcome.choice["chosen"] for outcome in folds)


def summarise(
    arms: Sequence[Arm],
    outcomes: Sequence[list[FoldOutcome]],
    constant: list[FoldOutcome],
    select: bool,
    baseline: str | None,
    sampling: Sampling,
    headline: Metric,
    n_classes: int,
) -> Summary:

    def entry(name: str, folds: list[FoldOutcome], arm: Arm | None = None) -> Entry:
        return Entry(name, folds, n_classes, sampling, arm)

    by_role = defaultdict(list)
    for arm, folds in zip(arms, outcomes, strict=True):
        by_role[arm.role].append(entry(arm.name, folds, arm))
    variants = by_role["variant"]
    chosen = selected_outcomes({e.name: e.outcomes for e in variants}) if select else None
    summary = Summary(
        variants,
        entry("selected", chosen) if chosen else None,
        [
            entry("majority class" if n_classes else "training mean", constant),
            *by_role["control"],
        ],
        next((variant for variant in variants if variant.name == baseline), None),
        headline,
    )
    for family in [variants, *([e] for e in [summary.selected, *by_role["control"]] if e)]:
        add_p_values(family)
    if summary.baseline:
        add_comparisons([e for e in summary.entries if e is not summary.baseline], summary.baseline)
    for variant in variants:
        if shuffles := [e for e in by_role["shuffle"] if e.name == variant.name]:
            for metric in metrics_for(n_classes):
                scores = [shuffle.scores["cv", metric.name].value for shuffle in shuffles]
                variant.shuffled[metric.name] = np.array(scores)
    return summary


def add_p_values(family: list[Entry]) -> None:
    for key, score in family[0].scores.items():
        if len(score.permuted) > 1:
            own, familywise = statistics.permutation_p_values([e.scores[key] for e in family])
            for index, entry in enumerate(family):
                entry.p_values[key] = own[index], familywise[index]


def add_comparisons(family: list[Entry], baseline: Entry) -> None:
    for metric in metrics_for(baseline.n_classes):
        key = "cv", metric.name
        found = [statistics.compare(entry.scores[key], baseline.scores[key]) for entry in family]
        adjusted = statistics.holm(np.array([comparison.p_value for comparison in found]))
        for entry, comparison, p_holm in zip(family, found, adjusted, strict=True):
            entry.comparisons[metric.name] = comparison, p_holm
