"""From fold outcomes to scores, with the tests that the config asked for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference import statistics
from graphfmri.inference.metrics import METRICS, Metric, headline_metric, metrics_for, usual_metrics
from graphfmri.inference.pooled_folds import Pooled, pool
from graphfmri.inference.statistics import Comparison, Sampling, Score
from graphfmri.validation.arm import Arm
from graphfmri.validation.contenders import contenders
from graphfmri.validation.outcomes import FoldOutcome, selected_outcomes

Key = tuple[str, str]
"""A split and a metric's name."""


@dataclass(eq=False)
class Entry:
    """One row of the results: a variant, `selected`, or a control."""

    name: str
    outcomes: list[FoldOutcome]
    n_classes: int
    metrics: list[Metric]
    """All that suit the target."""
    sampling: Sampling = "units"
    arm: Arm | None = None
    holds_out_sites: bool = False
    is_constant: bool = False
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
    def pooled(self) -> dict[str, list[Pooled]]:
        """Each split's repeats. A hold-out of new sites is taken site by site."""
        found = {}
        for split in self.splits:
            by_site = self.sampling == "sites" if split == "cv" else self.holds_out_sites
            repeats = [list(folds) for _, folds in groupby(self.on(split), lambda o: o.repeat)]
            if by_site and split != "cv":
                repeats = [[o.take(o.sites == s) for s in np.unique(o.sites)] for (o,) in repeats]
            found[split] = [pool(folds, self.n_classes, by_site) for folds in repeats]
        return found

    def score(self, metric: Metric, repeats: Sequence[Pooled], crossed: bool) -> Score:
        found = statistics.score(metric, repeats, self.sampling, crossed)
        return found.without_interval() if self.is_constant else found

    @cached_property
    def scores(self) -> dict[Key, Score]:
        return {
            (split, metric.name): self.score(metric, repeats, len(self.on(split)) > 1)
            for split, repeats in self.pooled.items()
            for metric in self.metrics
        }

    @cached_property
    def fold_scores(self) -> dict[Key, Array]:
        found = defaultdict(list)
        for outcome in self.outcomes:
            pooled = pool([outcome.truth_only()], self.n_classes)
            for metric in self.metrics:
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

    @cached_property
    def is_uninformative(self) -> bool:
        """Whether it is a control on some columns of the table, and does no better than chance.

        If the groups are matched in those columns, any difference that the training rows show is
        reversed in the test rows. The score then lies far below chance, and means nothing.
        """
        if self.arm is None or self.arm.role != "control":
            return False
        score = self.scores["cv", "auc" if self.n_classes else "pearson"]
        return not score.value > score.guess.level

    def shuffle_p_value(self, metric: Metric) -> float:
        observed = self.scores["cv", metric.name].value
        null = np.nan_to_num(metric.sign * self.shuffled[metric.name])
        return statistics.tail_p_value(metric.sign * observed, null)


@dataclass(frozen=True, eq=False)
class Summary:
    variants: list[Entry]
    eligible: list[Entry]
    """The variants that may be chosen as the best."""
    selected: Entry | None
    controls: list[Entry]
    """The constant prediction first."""
    baseline: Entry | None
    metrics: list[Metric]
    """Those that tables show."""

    @property
    def headline(self) -> Metric:
        """What ranks the variants, and what figures show."""
        return self.metrics[0]

    @property
    def tested(self) -> list[Metric]:
        """The headline, and the correlation within people if that is shown."""
        within = [metric for metric in self.metrics[1:] if metric.name == "pearson_within"]
        return [self.headline, *within]

    @property
    def entries(self) -> list[Entry]:
        return [*self.variants, *filter(None, [self.selected])]

    @property
    def leader(self) -> Entry:
        """The one to describe in detail."""
        return self.selected or self.contenders[0]

    @property
    def contenders(self) -> list[Entry]:
        """The eligible variants, best first."""
        return [entry for entry in self.ranked if entry in self.eligible]

    @cached_property
    def ranked(self) -> list[Entry]:
        """Best first, on cross-validation alone."""
        key, sign = ("cv", self.headline.name), self.headline.sign
        return sorted(
            self.variants,
            key=lambda entry: np.nan_to_num(-sign * round(entry.scores[key].value, 12), nan=np.inf),
        )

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
    shown: Sequence[str],
) -> Summary:
    """`shown` names the metrics that were asked for, if any were."""
    design = arms[0].design
    n_classes = arms[0].model.n_classes
    target = design.targets[design.available, 0]
    suited = metrics_for(n_classes, target, arms[0].study.subjects[design.available])
    usual = usual_metrics(headline_metric(target, n_classes), suited)

    def entry(name: str, folds: list[FoldOutcome], arm: Arm | None = None) -> Entry:
        return Entry(name, folds, n_classes, suited, sampling, arm, design.holds_out_sites)

    by_role = defaultdict(list)
    for arm, folds in zip(arms, outcomes, strict=True):
        by_role[arm.role].append(entry(arm.name, folds, arm))
    variants = by_role["variant"]
    eligible_arms = contenders([arm for arm in arms if arm.role == "variant"])
    eligible = [variant for variant in variants if variant.arm in eligible_arms]
    chosen = selected_outcomes({e.name: e.outcomes for e in eligible}) if select else None
    constant_entry = replace(entry(constant_name(n_classes), constant), is_constant=True)
    summary = Summary(
        variants=variants,
        eligible=eligible,
        selected=entry("selected", chosen) if chosen else None,
        controls=[constant_entry, *by_role["control"]],
        baseline=next((variant for variant in variants if variant.name == baseline), None),
        metrics=[METRICS[name] for name in shown] or usual,
    )
    for family in [variants, *([e] for e in [summary.selected, *by_role["control"]] if e)]:
        add_p_values(family, design.smallest_p_value)
    if summary.baseline:
        add_comparisons([e for e in summary.entries if e is not summary.baseline], summary.baseline)
    for variant in variants:
        if shuffles := [e for e in by_role["shuffle"] if e.name == variant.name]:
            for metric in suited:
                scores = [shuffle.scores["cv", metric.name].value for shuffle in shuffles]
                variant.shuffled[metric.name] = np.array(scores)
    return summary


def constant_name(n_classes: int) -> str:
    return "majority class" if n_classes else "training mean"


def add_p_values(family: list[Entry], smallest: float = 0) -> None:
    """Fill in their `p_values`. In cross-validation none goes below the design's `smallest`."""
    for key, score in family[0].scores.items():
        if len(score.by_target) > 1:
            own, familywise = statistics.permutation_p_values([e.scores[key] for e in family])
            floor = smallest if key[0] == "cv" else 0
            for entry, both in zip(family, np.maximum([own, familywise], floor).T, strict=True):
                entry.p_values[key] = both[0], both[1]


def add_comparisons(family: list[Entry], baseline: Entry) -> None:
    for metric in baseline.metrics:
        key = "cv", metric.name
        found = [statistics.compare(entry.scores[key], baseline.scores[key]) for entry in family]
        adjusted = statistics.holm(np.array([comparison.p_value for comparison in found]))
        for entry, comparison, p_holm in zip(family, found, adjusted, strict=True):
            entry.comparisons[metric.name] = comparison, p_holm
