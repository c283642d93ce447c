"""A score with its standard error, and the paired comparison of two scores.

`metrics.py` gives each row's influence on a score. With u the sum of those in each unit, and n the
effective number of units, the score's cluster-robust variance (Liang and Zeger 1986) is

    V = n / (n − 1) · Σ u²,    and    SE = √(inflation · V + extra_error²).

Where sites are left out, a second standard error takes the sites as the units, and the wider
interval counts. A difference between two scores has the differences of their influences, so the
errors that they share cancel.

No estimate of cross-validation's variance is unbiased for every model (Bengio and Grandvalet 2004).
The inflation and the degrees of freedom here are this project's own choices, and rest on the
simulations of `make calibration`. Run that after any change; `docs/statistics.md` has its results.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtr

from graphfmri.arrays import Array
from graphfmri.inference.guessing import Guess, guess
from graphfmri.inference.intervals import (
    ROUNDING,
    Interval,
    confidence_interval,
    critical_t,
    effective_size,
    margin_without_variance,
)
from graphfmri.inference.metrics import Metric, Scored, auc, balanced_accuracy
from graphfmri.inference.pooled_folds import Pooled

CV_VARIANCE_INFLATION = 2
"""What cross-validation multiplies a score's variance by, at most. Each of two people helps to
train the model that tests the other, so every pair of people counts twice."""
FEWEST_SITES = 5
"""For an interval over sites. With fewer, it would be too wide to say anything."""
_FEWEST_SITES_TO_COMPARE = 2

Sampling = Literal["units", "sites", "draws"]
"""What varies by chance: the units; the held-out sites as well; or whole simulated datasets."""


class StandardError(NamedTuple):
    size: float
    degrees_of_freedom: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score or a difference of scores, with all that its standard error needs."""

    value: float
    units: Array
    """(n_units,) their labels, by which two estimates are paired."""
    influence: Array
    """(n_units,) each unit's share of the estimate's error."""
    weights: Array
    """(n_units,) how much each unit counts."""
    site_influence: Array
    """(n_sites,) the share of each held-out site, whose subjects can all be misjudged together.
    It is empty unless sites are left out."""
    inflation: float = 1
    """What its variance over units is multiplied by, for errors that no unit's influence shows."""
    extra_error: float = 0.0
    """A standard error that no unit accounts for, and that cancels in a paired difference."""
    least_site_degrees_of_freedom: int = 2
    """With the true 1 of two sites, hardly any two variants could be told apart."""
    boundary_size: float = np.inf
    """The effective number of units that placed the boundary between the classes. It caps the
    degrees of freedom of a comparison."""

    def standard_errors(self, paired: bool = False) -> list[StandardError]:
        """Return the standard error over units, and then that over sites if there are enough.

        `paired` says that this is a difference. With fewer than two units the error is NaN.
        """
        if np.count_nonzero(self.weights) < 2:
            return [StandardError(size=np.nan, degrees_of_freedom=1)]
        n_units = max(effective_size(self.weights), 2)
        unit_variance = float(self.influence @ self.influence) * n_units / (n_units - 1)
        # Neither the units' nor the sites' influences show this variance, so both errors get it.
        unseen_variance = (self.inflation - 1) * unit_variance + self.extra_error**2

        n_independent = min(n_units, self.boundary_size) if paired else n_units
        over_units = StandardError(
            size=np.sqrt(unit_variance + unseen_variance),
            degrees_of_freedom=max(n_independent - 1, 1),
        )
        n_sites = len(self.site_influence)
        if n_sites < (_FEWEST_SITES_TO_COMPARE if paired else FEWEST_SITES):
            return [over_units]
        over_sites = StandardError(
            size=np.sqrt(_variance_from(self.site_influence) + unseen_variance),
            degrees_of_freedom=max(n_sites - 1, self.least_site_degrees_of_freedom),
        )
        return [over_units, over_sites]

    def margin(self, paired: bool = False) -> float:
        """Return t · SE, which is half of a 95% interval: the wider of units' and sites'."""
        margins = [
            error.size * critical_t(error.degrees_of_freedom)
            for error in self.standard_errors(paired)
        ]
        return float(np.max(margins))

    def t_test_p_values(self, distance: float, paired: bool = False) -> list[float]:
        """Return the two-sided p-value of t = distance / SE, for each standard error but 0."""
        return [
            2 * stdtr(error.degrees_of_freedom, -abs(distance) / error.size)
            for error in self.standard_errors(paired)
            if error.size != 0
        ]

    def minus(self, other: "Estimate") -> "Estimate":
        """Return the paired difference, in which the errors that two variants share cancel."""
        return replace(
            _linear_combination(self.value - other.value, [self, other], factors=np.array([1, -1])),
            inflation=max(self.inflation, other.inflation),
            least_site_degrees_of_freedom=self.least_site_degrees_of_freedom,
            boundary_size=self.boundary_size,
        )


def _variance_from(influence: Array) -> float:
    """Return n / (n − 1) · Σ u², for the influences u of n independent groups."""
    return float(influence @ influence * len(influence) / (len(influence) - 1))


def _linear_combination(value: float, parts: Sequence[Estimate], factors: Array) -> Estimate:
    """Return the estimate of Σ factor · part, whose `value` is given.

    Influences combine as the values do. All entries with one unit's label are summed, so a part
    may list a unit once for each of its rows.
    """
    labels = np.concatenate([part.units for part in parts])
    units, unit_of_entry = np.unique(labels, return_inverse=True)
    influences = [factor * part.influence for factor, part in zip(factors, parts, strict=True)]
    weights = [part.weights for part in parts]
    return Estimate(
        value=value,
        units=units,
        influence=np.bincount(unit_of_entry, np.concatenate(influences)),
        weights=np.bincount(unit_of_entry, np.concatenate(weights)),
        site_influence=factors @ np.array([part.site_influence for part in parts]),
    )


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


def score(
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
    return _linear_combination(mean, parts, factors=np.full(len(parts), 1 / len(parts)))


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
    `_variance_from` the jackknife's variance, (k − 1) / k · Σ (θ_s − mean θ)² (Efron and Stein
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
            variances.append(_variance_from(group_influence))
    return max(variances)


@dataclass(frozen=True)
class Comparison:
    """A variant's score less the baseline variant's, with its 95% interval and p-value."""

    difference: float
    ci_low: float
    ci_high: float
    p_value: float


def compare(variant: Score, baseline: Score) -> Comparison:
    """Return a two-sided paired t-test on the units' influences.

    A model that knows nothing can score far below chance, by more than its standard error allows.
    That is no sign that the other variant is better. So the difference must also hold with such a
    score raised to chance, and the interval covers both. AUCs of 0.55 and 0.30 are tested as a
    difference of 0.05, and their interval runs from 0.05 − margin to 0.25 + margin.
    """
    difference = variant.estimate.minus(baseline.estimate)
    is_proportion = variant.metric.scale == "proportion"
    margin = difference.margin(paired=True)
    if is_proportion and margin <= ROUNDING:
        # No unit told the two apart, which bounds the share that would, but not at 0.
        margin = margin_without_variance(difference.weights)

    raised_difference = _at_least_chance(variant) - _at_least_chance(baseline)
    smaller = min(difference.value, raised_difference)
    larger = max(difference.value, raised_difference)
    bounds = np.array([smaller - margin, larger + margin])
    low, high = np.clip(bounds, -1, 1) if is_proportion else bounds
    nearest_to_zero = float(np.clip(0, smaller, larger))
    tie = ROUNDING * max(abs(baseline.value), 1e-100)
    return Comparison(
        difference=difference.value,
        ci_low=low,
        ci_high=high,
        p_value=_paired_p_value(replace(difference, value=nearest_to_zero), tie),
    )


def _at_least_chance(score: Score) -> float:
    """Return the score's value, or its chance level if that is higher.

    Errors and R² stay as they are, since predicting worse than the baseline is a real fault.
    """
    if score.metric.scale in ("error", "explained"):
        return score.value
    return float(np.maximum(score.value, score.guess.level))


def _paired_p_value(difference: Estimate, tie: float) -> float:
    """Return the larger p-value of the t-tests over units and sites; 1 within `tie` of 0."""
    distance = abs(difference.value)
    if not np.isfinite(distance + difference.margin()):
        return np.nan
    if distance <= tie:
        return 1.0
    # Differences that are all alike give a huge t. But n units can show no more than that all
    # agree in sign, for which the sign test gives 2 / 2ⁿ.
    sign_test = 2.0 ** (1 - np.count_nonzero(difference.weights))
    return float(max([*difference.t_test_p_values(distance, paired=True), sign_test]))
