"""All rows of the results, with the tests between them that the config asked for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphfmri.inference.comparisons import Comparison, compare, compare_on_hold_out
from graphfmri.inference.entry import Entry, Key, PValues, stacked_folds
from graphfmri.inference.metrics import METRICS, Metric, headline_metric, metrics_for, usual_metrics
from graphfmri.inference.p_values import holm, permutation_p_values
from graphfmri.inference.scores import Sampling
from graphfmri.runtime.cache import key_of
from graphfmri.validation.arm import Arm
from graphfmri.validation.contenders import contenders
from graphfmri.validation.outcomes import FoldOutcome, selected_outcomes

_RANKED_DECIMALS = 12  # so that variants that differ only by rounding keep the config's order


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
        outcomes = [fold.covariates_alone for fold in stacked_folds(variant.outcomes)]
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
        comparisons = [_compared(entry, baseline, key) for entry in family]
        adjusted = holm(np.array([comparison.p_value for comparison in comparisons]))
        for entry, comparison, p_holm in zip(family, comparisons, adjusted, strict=True):
            entry.comparisons[key] = (comparison, p_holm)


def _compared(entry: Entry, baseline: Entry, key: Key) -> Comparison:
    split, metric_name = key
    if split == "test":
        return compare_on_hold_out(entry.scores_on(split), baseline.scores_on(split), metric_name)
    return compare(entry.scores[key], baseline.scores[key])


def _add_shuffled_scores(variant: Entry, all_shuffles: list[Entry]) -> None:
    """Fill in a variant's `shuffled`. The entries of its shuffled graphs bear its name."""
    shuffles = [entry for entry in all_shuffles if entry.name == variant.name]
    if not shuffles:
        return
    for key in variant.scores:
        variant.shuffled[key] = np.array([shuffle.scores[key].value for shuffle in shuffles])
