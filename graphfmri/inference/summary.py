"""From fold outcomes to scores, with the tests that the config asked for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.added_value import AddedValue, added_values
from graphfmri.inference.comparisons import Comparison, compare
from graphfmri.inference.metrics import METRICS, Metric, headline_metric, metrics_for, usual_metrics
from graphfmri.inference.p_values import holm, permutation_p_values, tail_p_value
from graphfmri.inference.pooled_folds import Pooled, pool
from graphfmri.inference.scores import Sampling, Score, score_repeats
from graphfmri.runtime.cache import key_of
from graphfmri.validation.arm import Arm
from graphfmri.validation.contenders import contenders
from graphfmri.validation.outcomes import FoldOutcome, Stacked, selected_outcomes

Key = tuple[str, str]
"""A split, `cv` or `test`, and a metric's name."""

_RANKED_DECIMALS = 12  # so that variants that differ only by rounding keep the config's order


class PValues(NamedTuple):
    """The results of one score's permutation test."""

    uncorrected: float
    familywise: float


@dataclass(eq=False)
class Entry:
    """One row of the results: a variant, `selected`, or a control.

    Its scores are computed when they are first read. Its tests depend on other entries, and
    `summarise` fills them in.
    """

    name: str
    outcomes: list[FoldOutcome]
    """One for each fold of each split. The folds of a repeat follow each other."""
    n_classes: int
    metrics: list[Metric]
    """All that suit the target."""
    sampling: Sampling = "units"
    arm: Arm | None = None
    """None for `selected`, for the constant prediction, and for a run's covariates alone."""
    holds_out_sites: bool = False
    """Whether the hold-out is of new sites."""
    is_constant: bool = False
    """Whether it is the majority class or the training mean, whose scores have no interval."""
    is_covariates_alone: bool = False
    """Whether it is the control that predicts from the covariates and all else that is removed."""
    covariates_alone: "Entry | None" = None
    """With covariates, the control that its features must add to."""
    p_values: dict[Key, PValues] = field(default_factory=dict)
    """Empty without permutations."""
    comparisons: dict[Key, tuple[Comparison, float]] = field(default_factory=dict)
    """Its difference from the baseline variant, and Holm's p-value for that."""
    shuffled: dict[Key, Array] = field(default_factory=dict)
    """(n_shuffles,) the score on each shuffled graph."""

    @property
    def splits(self) -> list[str]:
        """Those of `cv` and `test` that it has."""
        return list(dict.fromkeys(outcome.split for outcome in self.outcomes))

    def on(self, split: str) -> list[FoldOutcome]:
        """Return the outcomes of one split's folds."""
        return [outcome for outcome in self.outcomes if outcome.split == split]

    @cached_property
    def pooled(self) -> dict[str, list[Pooled]]:
        """For each split, the test rows of each of its repeats."""
        return {split: self._pool_repeats(split) for split in self.splits}

    def _pool_repeats(self, split: str) -> list[Pooled]:
        by_site = self.sampling == "sites" if split == "cv" else self.holds_out_sites
        repeats = []
        for _, outcomes in groupby(self.on(split), key=lambda outcome: outcome.repeat):
            folds = list(outcomes)
            if by_site and split != "cv":
                # A hold-out of new sites is scored as if each had been a fold of its own.
                (hold_out,) = folds
                sites = hold_out.sites
                folds = [hold_out.take(sites == site) for site in np.unique(sites)]
            repeats.append(pool(folds, self.n_classes, by_site))
        return repeats

    def score(self, metric: Metric, repeats: Sequence[Pooled], crossed: bool) -> Score:
        """Return the score of all or some of its rows, such as those of one site."""
        score = score_repeats(metric, repeats, self.sampling, crossed)
        return score.without_interval() if self.is_constant else score

    @cached_property
    def scores(self) -> dict[Key, Score]:
        """Every metric on every split, pooled over the folds."""
        return {
            (split, metric.name): self.score(metric, repeats, crossed=len(self.on(split)) > 1)
            for split, repeats in self.pooled.items()
            for metric in self.metrics
        }

    def scores_on(self, split: str) -> dict[str, Score]:
        """Return the `scores` on one split, by the metric's name."""
        return {metric.name: self.scores[split, metric.name] for metric in self.metrics}

    @cached_property
    def added_values(self) -> dict[Key, AddedValue]:
        """What its features add to the `covariates_alone`; empty without covariates."""
        alone = self.covariates_alone
        if alone is None:
            return {}
        outcomes = [fold.with_features for fold in _stacked(self.outcomes)]
        with_features = replace(alone, outcomes=outcomes, is_covariates_alone=False)
        added: dict[Key, AddedValue] = {}
        for split in self.splits:
            on_split = added_values(
                alone.scores_on(split),
                with_features.scores_on(split),
                folds=_stacked(self.on(split)),
                by_site=alone.pooled[split][0].by_site,
            )
            added |= {(split, name): value for name, value in on_split.items()}
        return added

    @cached_property
    def fold_scores(self) -> dict[Key, Array]:
        """(n_folds,) the score of each fold on its own, or NaN where that is undefined."""
        by_key = defaultdict(list)
        for outcome in self.outcomes:
            pooled = pool([outcome.truth_only()], self.n_classes)
            for metric in self.metrics:
                by_key[outcome.split, metric.name].append(metric.score(pooled).values[0])
        return {key: np.array(values) for key, values in by_key.items()}

    def fold_mean_and_error(self, key: Key) -> tuple[float, float]:
        """Return the mean of the `fold_scores` that are defined, and SD / √(folds in a repeat).

        Both are NaN unless most folds have a score. Papers often report this error, but no interval
        or test here uses it, since folds share their training rows.
        """
        split, _ = key
        values = self.fold_scores[key]
        defined = values[np.isfinite(values)]
        if 2 * len(defined) <= len(values):
            return np.nan, np.nan
        if len(defined) == 1:
            return float(defined[0]), np.nan
        n_folds: float = len(defined)
        if self.sampling != "draws":  # repeats on the same data add no information about the error
            n_folds /= len({outcome.repeat for outcome in self.on(split)})
        return float(defined.mean()), float(defined.std(ddof=1) / np.sqrt(n_folds))

    @cached_property
    def is_uninformative(self) -> bool:
        """Whether it is a control on some columns of the table, and does no better than chance.

        If the groups are matched in those columns, any difference that the training rows show is
        reversed in the test rows. The score then lies far below chance, and means nothing.
        """
        if not (self.is_covariates_alone or (self.arm and self.arm.role == "control")):
            return False
        score = self.scores["cv", "auc" if self.n_classes else "pearson"]
        return not score.value > score.guess.level  # which is also so if the score is NaN

    def shuffle_p_value(self, metric: Metric, split: str) -> float:
        """Return (1 + the shuffled graphs that score as well as the real one) / (1 + all)."""
        observed = self.scores[split, metric.name].value
        null = np.nan_to_num(metric.sign * self.shuffled[split, metric.name])
        return tail_p_value(metric.sign * observed, null)


@dataclass(frozen=True, eq=False)
class Summary:
    """All rows of the results of one run."""

    variants: list[Entry]
    """In the config's order."""
    eligible: list[Entry]
    """The variants that may be chosen as the best: see `validation/contenders.py`."""
    selected: Entry | None
    """In each fold, the eligible variant that did best on the inner folds. None unless the config
    asks for it and the variants share their folds."""
    controls: list[Entry]
    """The constant prediction, and then the models on some columns of the table alone."""
    baseline_variant: Entry | None
    """The baseline variant, which the others are compared with."""
    metrics: list[Metric]
    """Those that tables show."""

    @property
    def headline(self) -> Metric:
        """The metric that ranks the variants, and that figures show."""
        return self.metrics[0]

    @property
    def tested_metrics(self) -> list[Metric]:
        """The metrics of the finding: the headline, and any correlation within people."""
        within = [metric for metric in self.metrics[1:] if metric.name == "pearson_within"]
        return [self.headline, *within]

    @property
    def reported_split(self) -> str:
        """The split that the finding and the figures speak of: the hold-out, if there is one."""
        return "test" if "test" in self.variants[0].splits else "cv"

    @property
    def entries(self) -> list[Entry]:
        """The variants, and then `selected` if there is one."""
        if self.selected is None:
            return list(self.variants)
        return [*self.variants, self.selected]

    @property
    def leader(self) -> Entry:
        """The entry to describe in detail: `selected`, or else the best eligible variant."""
        return self.selected or self.contenders[0]

    @property
    def contenders(self) -> list[Entry]:
        """The eligible variants, best first."""
        return [entry for entry in self.ranked if entry in self.eligible]

    def can_be_compared(self, entry: Entry, metric: Metric) -> bool:
        """Return whether an entry's score is of the same thing as the leader's.

        A control's R² and correlations are of the whole target, while the leader's may be partial.
        """
        is_relative = metric.scale in ("correlation", "explained")
        is_partial = self.leader.pooled["cv"][0].is_partial
        return not (is_relative and is_partial and entry in self.controls)

    @cached_property
    def ranked(self) -> list[Entry]:
        """All variants by their cross-validated headline: the best first, and any NaN last."""
        headline = self.headline

        def loss(entry: Entry) -> float:
            value = round(entry.scores["cv", headline.name].value, _RANKED_DECIMALS)
            return np.nan_to_num(-headline.sign * value, nan=np.inf)

        return sorted(self.variants, key=loss)

    @cached_property
    def times_chosen(self) -> Counter[str]:
        """By a variant's name, the number of folds in which `selected` chose it."""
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
    """Return the scores and tests of all `arms`, given each one's `outcomes`.

    `constant` has the outcomes of the constant prediction. `select` asks for `selected`, `baseline`
    names the baseline variant, and `shown` names the metrics that were asked for, if any were.
    """
    design = arms[0].design
    n_classes = arms[0].model.n_classes
    target = design.targets[design.available, 0]
    suited = metrics_for(n_classes, target, arms[0].study.subjects[design.available])
    usual = usual_metrics(headline_metric(target, n_classes), suited)

    def make_entry(name: str, folds: list[FoldOutcome], arm: Arm | None = None) -> Entry:
        return Entry(
            name=name,
            outcomes=folds,
            n_classes=n_classes,
            metrics=suited,
            sampling=sampling,
            arm=arm,
            holds_out_sites=design.holds_out_sites,
        )

    by_role = defaultdict(list)
    for arm, folds in zip(arms, outcomes, strict=True):
        by_role[arm.role].append(make_entry(arm.name, folds, arm))
    variants = by_role["variant"]
    eligible_arms = contenders([arm for arm in arms if arm.role == "variant"])
    eligible = [variant for variant in variants if variant.arm in eligible_arms]
    selected = None
    if select:
        chosen = selected_outcomes({variant.name: variant.outcomes for variant in eligible})
        selected = make_entry("selected", chosen) if chosen else None
    constant_entry = replace(make_entry(constant_name(n_classes), constant), is_constant=True)
    covariate_controls = add_covariates_alone(variants)
    if selected and len({variant.covariates_alone for variant in eligible}) == 1:
        selected.covariates_alone = eligible[0].covariates_alone
    summary = Summary(
        variants=variants,
        eligible=eligible,
        selected=selected,
        controls=[constant_entry, *by_role["control"], *covariate_controls],
        baseline_variant=next((variant for variant in variants if variant.name == baseline), None),
        metrics=[METRICS[name] for name in shown] or usual,
    )

    add_p_values(variants, design.smallest_p_value)
    if selected:  # it chooses anew under each permutation, and so is a family of one
        add_p_values([selected], design.smallest_p_value)
    for control in by_role["control"]:
        add_p_values([control], design.smallest_p_value)
    if summary.baseline_variant:
        others = [entry for entry in summary.entries if entry is not summary.baseline_variant]
        add_comparisons(others, summary.baseline_variant)
    for variant in variants:
        _add_shuffled_scores(variant, by_role["shuffle"])
    return summary


def constant_name(n_classes: int) -> str:
    """Return the name of the control that predicts the same for every row."""
    return "majority class" if n_classes else "training mean"


def covariates_alone_name(columns: list[str]) -> str:
    """Return the name of the control that predicts from these columns."""
    return f"covariates alone ({', '.join(columns)})"


def add_covariates_alone(variants: list[Entry]) -> list[Entry]:
    """Fill in the variants' `covariates_alone`, and return the different ones.

    Variants share one if it predicts the same for them. Where the same columns predict otherwise,
    as with other samples or training sizes, each control is named after its first variant.
    """
    sharing = defaultdict(list)
    for variant in variants:
        outcomes = [fold.covariates_alone for fold in _stacked(variant.outcomes)]
        if variant.arm and outcomes:
            predictions = [(fold.units, fold.targets, fold.decisions) for fold in outcomes]
            name = covariates_alone_name(variant.arm.removed)
            sharing[name, key_of(predictions)].append((variant, outcomes))

    name_counts = Counter(name for name, _ in sharing)
    controls = []
    for (name, _), members in sharing.items():
        first, outcomes = members[0]
        control = Entry(
            name=name if name_counts[name] == 1 else f"{name} for {first.name}",
            outcomes=outcomes,
            n_classes=first.n_classes,
            metrics=first.metrics,
            sampling=first.sampling,
            holds_out_sites=first.holds_out_sites,
            is_covariates_alone=True,
        )
        for variant, _ in members:
            variant.covariates_alone = control
        controls.append(control)
    return controls


def _stacked(outcomes: list[FoldOutcome]) -> list[Stacked]:
    return [outcome.stacked for outcome in outcomes if outcome.stacked]


def add_p_values(family: list[Entry], smallest: float = 0) -> None:
    """Fill in the `p_values` of entries that are corrected together, for each split and metric.

    In cross-validation none goes below `smallest`, the least that the design allows.
    """
    for key, score in family[0].scores.items():
        if len(score.by_target) == 1:  # no permutations
            continue
        split, _ = key
        floor = smallest if split == "cv" else 0
        uncorrected, familywise = permutation_p_values([entry.scores[key] for entry in family])
        for index, entry in enumerate(family):
            entry.p_values[key] = PValues(
                uncorrected=np.maximum(uncorrected[index], floor),
                familywise=np.maximum(familywise[index], floor),
            )


def add_comparisons(family: list[Entry], baseline: Entry) -> None:
    """Fill in the entries' `comparisons`. Holm's correction is over the entries of one key."""
    for key in baseline.scores:
        split, _ = key
        comparisons = [
            compare(entry.scores[key], baseline.scores[key], caps_errors=split == "test")
            for entry in family
        ]
        adjusted = holm(np.array([comparison.p_value for comparison in comparisons]))
        for entry, comparison, p_holm in zip(family, comparisons, adjusted, strict=True):
            entry.comparisons[key] = (comparison, p_holm)


def _add_shuffled_scores(variant: Entry, all_shuffles: list[Entry]) -> None:
    """Fill in a variant's `shuffled`. The entries of its shuffled graphs bear its name."""
    shuffles = [entry for entry in all_shuffles if entry.name == variant.name]
    if not shuffles:
        return
    for key in variant.scores:
        variant.shuffled[key] = np.array([shuffle.scores[key].value for shuffle in shuffles])
