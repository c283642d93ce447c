"""One row of the results, which scores the outcomes of its folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.added_value import AddedValue, added_values
from graphfmri.inference.comparisons import Comparison
from graphfmri.inference.metrics import Metric
from graphfmri.inference.p_values import tail_p_value
from graphfmri.inference.pooled_folds import Pooled, pool
from graphfmri.inference.scores import Sampling, Score, score_repeats
from graphfmri.validation.arm import Arm
from graphfmri.validation.outcomes import FoldOutcome, Stacked

Key = tuple[str, str]
"""A split, `cv` or `test`, and a metric's name."""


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
        outcomes = [fold.with_features for fold in stacked_folds(self.outcomes)]
        with_features = replace(alone, outcomes=outcomes, is_covariates_alone=False)
        added: dict[Key, AddedValue] = {}
        for split in self.splits:
            on_split = added_values(
                alone.scores_on(split),
                with_features.scores_on(split),
                folds=stacked_folds(self.on(split)),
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


def stacked_folds(outcomes: list[FoldOutcome]) -> list[Stacked]:
    """Return the predictions without and with the features, of the folds that have covariates."""
    return [outcome.stacked for outcome in outcomes if outcome.stacked]
