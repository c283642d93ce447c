"""What a model that knows nothing would score, for the true target and for each permutation.

A permutation changes more than who has which label. Flipping people changes the classes' sizes.
Shuffling a target unties it from its covariates, and from how much each person's features vary. Raw
scores would then differ from the true one for reasons that have nothing to do with an effect. So a
permutation test compares each score's distance from its own guess, in units of how far chance would
move that very score:

    evidence = ±(score − level) / (scale · widening)

It is studentised, as by DiCiccio and Romano (2017). A factor that all targets share, such as
1 / √n_rows, cannot change their order and is left out.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.numerics.groups import centred_within, group_codes, group_sums
from graphfmri.numerics.ranks import average_ranks

_LEAST_VARIANCE_RATIO = 0.01
"""Units' sums can all cancel by chance, which must not make a score's evidence infinite."""


@dataclass(frozen=True, eq=False)
class Guess:
    """Where a score would lie by chance, and how far chance would move it."""

    levels: Array
    """(n_targets,) the score of a model that knows nothing."""
    scales: Array
    """(n_targets,) in proportion to that score's standard deviation, were all rows independent
    and alike."""
    widening: Array
    """(n_targets,) what that standard deviation is multiplied by, since they are not."""

    @property
    def level(self) -> float:
        """The level for the true target."""
        return float(self.levels[0])


def guess(metric: Metric, pooled: Pooled) -> Guess:
    """Return what a model that knows nothing would score on each target.

    For classes, it guesses at the rates at which the real model predicts each class. For a
    quantity, it predicts the baseline.
    """
    n_targets = pooled.targets.shape[1]
    # The widening serves only permutation tests.
    variance_ratios = _variance_ratios(metric, pooled) if n_targets > 1 else np.ones(1)
    if pooled.n_classes:
        levels, scales = _guess_of_classes(metric, pooled)
        # Class scores hold ρ m(z), and the error of ρ grows with what is removed: see baseline.py.
        scales = scales / np.sqrt(1 - pooled.explained_shares)
        return Guess(levels=levels, scales=scales, widening=np.sqrt(variance_ratios))
    if metric.scale == "correlation":
        return Guess(
            levels=np.zeros(n_targets), scales=np.ones(n_targets), widening=np.sqrt(variance_ratios)
        )
    assert pooled.baselines is not None
    levels = metric.score(replace(pooled, predictions=pooled.baselines)).values
    # The gain is then the share of the baseline's error that the model saves. By chance that goes
    # with the square of a correlation, so it widens with the variance and not with its root.
    baseline_errors = levels if metric.scale == "error" else 1 - levels
    return Guess(levels=levels, scales=baseline_errors, widening=variance_ratios)


def _variance_ratios(metric: Metric, pooled: Pooled) -> Array:
    """Return (n_targets,) a score's variance, over that with independent rows that vary alike.

    By chance, every metric moves with a sum Σ x y of centred predictions and centred targets. The
    ratio is that sum's cluster-robust variance (Liang and Zeger 1986) over its usual one:

        Σ over units (Σ over the unit's rows x y)²  /  (Σ x² · mean(y²))

    It is above 1 if the people with unusual targets are also the noisy ones, and if a person's rows
    err together.
    """
    if pooled.n_classes > 2:
        by_class = [
            _variance_ratios(metric, pooled.of_class(code)) for code in range(pooled.n_classes)
        ]
        return np.mean(by_class, axis=0)
    groups = group_codes(pooled.subjects) if metric.name == "pearson_within" else pooled.site_groups
    predicted, true = _compared_values(metric, pooled)
    x = centred_within(predicted, groups)
    y = centred_within(true, groups)
    robust = (group_sums(x * y, pooled.unit_codes) ** 2).sum(axis=0)
    usual = (x**2).sum(axis=0) * (y**2).mean(axis=0)
    return np.where(usual > 0, robust * _reciprocal(usual), 1).clip(min=_LEAST_VARIANCE_RATIO)


def _compared_values(metric: Metric, pooled: Pooled) -> tuple[Array, Array]:
    """Return (n_rows, n_targets) the model's and the true values, as the metric compares them."""
    if metric.name == "auc":
        return average_ranks(pooled.scores), pooled.targets
    if metric.name == "spearman":
        return average_ranks(pooled.scores), average_ranks(pooled.left_to_explain)
    if pooled.n_classes:
        return pooled.predictions, pooled.targets
    return pooled.scores, pooled.left_to_explain


def _guess_of_classes(metric: Metric, pooled: Pooled) -> tuple[Array, Array]:
    """Return (n_targets,) the level and scale of a score whose predictions ignore the labels.

    Let p be the classes' shares of the rows, and q their shares of the predictions. For two
    classes, let c be the covariance of label and prediction. Then, exactly,

        accuracy = Σ p q + 2 c          balanced accuracy = 1/2 + c / (2 p₀ p₁)
        sensitivity = q₁ + c / p₁       specificity = q₀ + c / p₀
        PPV = p₁ + c / q₁               NPV = p₀ + c / q₀

    By chance c is 0, with an SD in proportion to the label's. All six therefore give the same
    evidence, up to a constant factor, and share their p-value.
    """
    true = pooled.true_shares
    predicted = pooled.predicted_shares
    label_sd = np.sqrt(1 - (true**2).sum(axis=0))  # of the one-hot labels: √(2 p₀ p₁) for two
    match metric.name:
        case "accuracy":
            return (true * predicted).sum(axis=0), label_sd
        case "sensitivity":
            return predicted[1], label_sd * _reciprocal(true[1])
        case "specificity":
            return predicted[0], label_sd * _reciprocal(true[0])
        case "ppv":
            return true[1], label_sd * _reciprocal(predicted[1])
        case "npv":
            return true[0], label_sd * _reciprocal(predicted[0])
    # AUC and balanced accuracy weigh all classes alike, so their variance goes with Σ 1 / p.
    scales = np.sqrt(_reciprocal(true).sum(axis=0))
    if metric.name == "auc":
        return np.full(len(scales), 0.5), scales
    # Balanced accuracy is over the classes that these rows have, and a hold-out may lack some.
    return 1 / np.count_nonzero(true, axis=0), scales


def _reciprocal(values: Array) -> Array:
    """Return 1 / values, and 0 where those are 0."""
    return 1 / np.where(values > 0, values, np.inf)
