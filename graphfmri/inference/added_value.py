"""Do the features add anything to the covariates? The difference of two scores, and its test.

`validation/stacking.py` makes the two predictions. The paired t-test of `comparisons.py` has little
power to tell them apart, because one contains the other. Say that the features add a part with the
SD a. The gain then grows with a², and its standard error with a, so the gain's t is only half that
of a itself. Two things mend that:

- The gain is tested on the scale of its square root, whose t is twice the gain's. The end of the
  interval that faces 0 is found on that scale too.
- That alone would fire too often. So the added part must also go with what the covariates leave of
  the target, in the test rows. This is a t-test of the mean product of the two, as in the
  generalised covariance measure of Shah and Peters (2020). The larger p-value counts.

Only a gain is tested. Its p-value is twice the one-sided one, so that it agrees with the interval.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.comparisons import (
    Comparison,
    compare,
    difference_above_chance,
    paired_p_value,
)
from graphfmri.inference.estimates import Estimate, linear_combination
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.scores import CV_VARIANCE_INFLATION, Score
from graphfmri.numerics.groups import centred_within, group_codes
from graphfmri.validation.outcomes import Stacked


@dataclass(frozen=True, eq=False)
class AddedValue:
    """One metric of one variant on one split, without and with its features."""

    covariates_alone: Score
    with_features: Score
    comparison: Comparison
    """The second less the first."""

    @property
    def difference_above_chance(self) -> float:
        """The difference, once a score that lies below chance is raised to it."""
        return difference_above_chance(
            _zero_if_constant(self.with_features), _zero_if_constant(self.covariates_alone)
        )


def added_values(
    alone: dict[str, Score], with_features: dict[str, Score], folds: list[Stacked], by_site: bool
) -> dict[str, AddedValue]:
    """Return the added value by each metric's name, from the scores of one split's `folds`.

    `by_site` says that the rows are of sites that training never saw.
    """
    overall = _p_value_of_products(folds, within="sites" if by_site else None)
    added = {}
    for name, score in with_features.items():
        is_within_people = name == "pearson_within"
        least = _p_value_of_products(folds, within="subjects") if is_within_people else overall
        comparison = _test_of_gain(_zero_if_constant(score), _zero_if_constant(alone[name]), least)
        added[name] = AddedValue(alone[name], score, comparison)
    return added


def _test_of_gain(with_features: Score, alone: Score, least_p_value: float) -> Comparison:
    """Return the paired comparison, with the p-value and the interval's end for a gain.

    With a gain g and a margin h, √g has the margin h / (2 √g), so the least gain is (g − h/2)² / g.
    A gain of 0.09 ± 0.12 is thus at least 0.01.
    """
    paired = compare(with_features, alone)
    if np.isnan(paired.p_value):
        return paired
    sign = alone.metric.sign
    gain = min(sign * paired.difference, sign * difference_above_chance(with_features, alone))
    takes_root = not alone.metric.trades_off  # the gain of such a score does not grow with a²
    p_value = 1.0
    if gain > 0:
        difference = with_features.estimate.minus(alone.estimate)
        tested = replace(difference, value=2 * gain if takes_root else gain)
        p_value = max(paired_p_value(tested, like=alone.value), least_p_value)

    least_gain = paired.ci_low if sign > 0 else -paired.ci_high
    if p_value > SIGNIFICANT:
        least_gain = min(least_gain, 0.0)
    elif takes_root:
        margin = gain - least_gain
        least_gain = max(gain - margin / 2, 0) ** 2 / gain
    if sign > 0:
        return replace(paired, ci_low=least_gain, p_value=p_value)
    return replace(paired, ci_high=0.0 - least_gain, p_value=p_value)


def _p_value_of_products(folds: Sequence[Stacked], within: str | None) -> float:
    """Return the p-value for a positive mean product of the added part and the target's residual.

    Both are first centred, on all rows of a repeat or `within` its `sites` or `subjects`.
    """
    by_repeat = defaultdict(list)
    for fold in folds:
        by_repeat[fold.covariates_alone.repeat].append(fold)
    parts = [_mean_product(of_repeat, within) for of_repeat in by_repeat.values()]
    mean = float(np.mean([part.value for part in parts]))
    if mean <= 0:
        return 1.0
    estimate = linear_combination(mean, parts, factors=np.full(len(parts), 1 / len(parts)))
    inflation = CV_VARIANCE_INFLATION if len(folds) > 1 else 1
    p_value = paired_p_value(replace(estimate, inflation=inflation), like=mean)
    return 1.0 if np.isnan(p_value) else p_value


def _mean_product(folds: Sequence[Stacked], within: str | None) -> Estimate:
    """Return that mean in one repeat. Its entries are rows, which may repeat a unit."""

    def of_rows(name: str) -> Array:
        return np.concatenate([getattr(fold.covariates_alone, name) for fold in folds])

    added = np.concatenate([fold.added for fold in folds])
    residuals = np.concatenate([fold.residuals for fold in folds])
    groups = group_codes(of_rows(within)) if within else np.zeros(len(added), int)
    products = (centred_within(added, groups) * centred_within(residuals, groups)).sum(axis=1)
    has_added_part = np.any(added != 0, axis=1)  # a fold whose β is 0 says nothing
    return Estimate(
        value=float(products.mean()),
        units=of_rows("units"),
        influence=(products - products.mean()) / len(products),
        weights=has_added_part / len(products),
        site_influence=np.empty(0),
    )


def _zero_if_constant(score: Score) -> Score:
    """Return the score, with 0 for the correlation of a prediction that does not vary.

    Age, for one, predicts the same for all of a person's trials.
    """
    if score.metric.scale != "correlation" or np.isfinite(score.value):
        return score
    estimate = score.estimate
    zero = replace(
        estimate,
        value=0.0,
        influence=np.zeros_like(estimate.influence),
        site_influence=np.zeros_like(estimate.site_influence),
    )
    return replace(score, estimate=zero)
