"""One metric of one variant: its value, its standard error and its chance level.

No estimate of cross-validation's variance is unbiased for every model (Bengio and Grandvalet 2004).
The inflation and the degrees of freedom here are this project's own choices, and rest on the
simulations of `make calibration`. Run that after any change; `docs/statistics.md` has its results.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.estimates import Estimate, linear_combination, variance_from
from graphfmri.inference.guessing import Guess, guess
from graphfmri.inference.intervals import Interval, confidence_interval, effective_size
from graphfmri.inference.metrics import Metric, Scored, auc, balanced_accuracy
from graphfmri.inference.pooled_folds import Pooled

CV_VARIANCE_INFLATION = 2
"""What cross-validation multiplies a score's variance by, at most. Each of two people helps to
train the model that tests the other, so every pair of people counts twice."""

Sampling = Literal["units", "sites", "draws"]
"""What varies by chance: the units; the held-out sites as well; or whole simulated datasets."""


@dataclass(frozen=True, eq=False)
class Score:
    """One metric of one variant on one split."""

    metric: Metric
    estimate: Estimate
    by_target: Array
    """(n_targets,) the first repeat's score with the true target, and with each permutation."""
    guess: Guess
    """What a model that knows nothing would score on each of those."""

    @property
    def value(self) -> float:
        """The score with the true target, as a mean over the repeats."""
        return self.estimate.value

    @cached_property
    def gains(self) -> Array:
        """(n_targets,) by how much each score beats its own guess, on that guess's scale."""
        scales = np.where(self.guess.scales > 0, self.guess.scales, np.nan)
        return self.metric.sign * (self.by_target - self.guess.levels) / scales

    @property
    def evidence(self) -> Array:
        """(n_targets,) what a permutation test compares: the studentised gains."""
        return self.gains / self.guess.widening

    def on_true_scale(self, gains: Array) -> Array:
        """Return the scores that these `gains` would be with the true target, in their shape."""
        return self.guess.level + self.metric.sign * gains * self.guess.scales[0]

    @property
    def permuted(self) -> Array:
        """(n_permutations,) the scores with permuted labels, on the true target's scale."""
        return self.on_true_scale(self.gains[1:])

    @cached_property
    def interval(self) -> Interval:
        """The ends of the 95% confidence interval, or NaNs."""
        estimate = self.estimate
        return confidence_interval(self.metric, estimate.value, estimate.margin(), estimate.weights)

    def without_interval(self) -> "Score":
        """Return the same score with no unit to carry it, so that its interval is NaN."""
        no_weights = np.zeros_like(self.estimate.weights)
        return replace(self, estimate=replace(self.estimate, weights=no_weights))


def score_repeats(
    metric: Metric, repeats: Sequence[Pooled], sampling: Sampling = "units", crossed: bool = True
) -> Score:
    """Return a metric's mean over the `repeats`, with its standard error and its chance level.

    `crossed` says that rows were tested by models that the other rows helped to train. It is false
    where one model decided them all, as in a hold-out.
    """
    scored = [metric.score(pooled) for pooled in repeats]
    values = np.array([repeat.values[0] for repeat in scored])
    if sampling == "draws":
        estimate = _mean_over_draws(values)
    else:
        estimate = _mean_over_repeats(float(values.mean()), metric, repeats, scored)
        estimate = _with_unseen_errors(estimate, metric, repeats[0], crossed)
    return Score(metric, estimate, by_target=scored[0].values, guess=guess(metric, repeats[0]))


def _mean_over_draws(values: Array) -> Estimate:
    """Return the mean of independent datasets' scores, (n_draws,). Each dataset is a unit."""
    mean = float(values.mean())
    weights = np.full(len(values), 1 / len(values))
    return Estimate(
        value=mean,
        units=np.arange(len(values)),
        influence=(values - mean) * weights,
        weights=weights,
        site_influence=np.empty(0),
    )


def _mean_over_repeats(
    mean: float, metric: Metric, repeats: Sequence[Pooled], scored: Sequence[Scored]
) -> Estimate:
    """Return the estimate of the repeats' `mean`.

    Repeats test the same people. So a unit's influences are averaged, and no repeat adds a unit.
    """
    parts = [
        Estimate(
            value=repeat.values[0],
            units=pooled.units,
            influence=repeat.influence,
            weights=repeat.weights,
            site_influence=_site_influence(metric, pooled),
        )
        for pooled, repeat in zip(repeats, scored, strict=True)
    ]
    return linear_combination(mean, parts, factors=np.full(len(parts), 1 / len(parts)))


def _with_unseen_errors(
    estimate: Estimate, metric: Metric, pooled: Pooled, crossed: bool
) -> Estimate:
    """Return the estimate with allowances for the errors that no test row's influence shows."""
    inflation: float = CV_VARIANCE_INFLATION if crossed else 1
    if pooled.n_classes:
        # Class scores hold ρ m(z), and the error of ρ grows with what is removed: see baseline.py.
        inflation /= 1 - pooled.explained_shares[0]
        # Both classes place the boundary, so a rare one limits even the other's score.
        row_weights = balanced_accuracy(pooled.truth_only()).weights
        unit_weights = np.bincount(pooled.unit_codes, row_weights)
        estimate = replace(estimate, boundary_size=effective_size(unit_weights))
    if metric.name in ("sensitivity", "specificity"):
        # A site's offset alone moves these, so two sites get no more than their true 1.
        estimate = replace(estimate, least_site_degrees_of_freedom=1)
    if metric.scale == "explained":
        # The target's own mean is estimated too, which dominates when predictions hardly vary.
        # That error is of second order: it moves R² by 1 − R² times the mean's relative variance.
        extra_error = 2 * (1 - estimate.value) * _relative_variance_of_mean(pooled)
        estimate = replace(estimate, extra_error=extra_error)
    return replace(estimate, inflation=inflation)


def _site_influence(metric: Metric, pooled: Pooled) -> Array:
    """Return (n_sites,) each left-out site's influence on the score; empty with under two sites.

    With θ_s the score without site s, of k sites, it is (k − 1) / k · (mean θ − θ_s). That makes
    `variance_from` the jackknife's variance, (k − 1) / k · Σ (θ_s − mean θ)² (Efron and Stein
    1981). A site without which the score is undefined has an influence of 0.
    """
    n_sites = len(pooled.fold_rows)
    if not pooled.by_site or n_sites < 2:
        return np.empty(0)
    scores = _scores_without_each_site(metric, pooled)
    defined = np.isfinite(scores)
    mean = scores[defined].sum() / max(defined.sum(), 1)
    return np.where(defined, mean - scores, 0) * (n_sites - 1) / n_sites


def _scores_without_each_site(metric: Metric, pooled: Pooled) -> Array:
    """Return (n_sites,) the score of all the other sites' rows."""
    if metric.score is not auc:
        return np.array([metric.score(pooled.take(~rows)).values[0] for rows in pooled.fold_rows])
    # AUC is a mean over the sites, so each needs ranking only once.
    areas = np.array([auc(pooled.take(rows)).values[0] for rows in pooled.fold_rows])
    defined = np.isfinite(areas)
    sums_of_others = np.nansum(areas) - np.nan_to_num(areas)
    n_others = np.where(defined, defined.sum() - 1, defined.sum())
    return sums_of_others / np.maximum(n_others, 1)


def _relative_variance_of_mean(pooled: Pooled) -> float:
    """Return the variance of the target's mean, as a share of the target's own variance.

    That is 1 / n_rows, or more if the rows of a unit or of a left-out site are alike.
    """
    y = pooled.left_to_explain[:, 0]
    row_influence = (y - y.mean()) / (len(y) * (y.std() or 1))
    groupings = [pooled.unit_codes, pooled.folds] if pooled.by_site else [pooled.unit_codes]
    variances = [1 / len(y)]
    for groups in groupings:
        group_influence = np.bincount(groups, row_influence)
        if len(group_influence) > 1:
            variances.append(variance_from(group_influence))
    return max(variances)
