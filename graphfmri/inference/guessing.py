"""What a model that knows nothing would score, for the true target and for each permutation.

A permutation changes more than who has which label. Flipping people changes the classes' sizes.
Shuffling a target unties it from its covariates, and from how much each person's features vary. Raw
scores would then differ from the true one for reasons that have nothing to do with an effect. So a
permutation test compares each score's distance from its own guess, in units of how far chance would
move that very score. It is studentised, as by DiCiccio and Romano (2017).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.numerics.groups import centred_within, group_codes, group_sums

_LEAST_VARIANCE_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Guess:
    levels: Array
    """(n_targets,) the score of a model that knows nothing."""
    units: Array
    """(n_targets,) in proportion to that score's standard deviation, were all rows independent
    and alike."""
    widening: Array
    """(n_targets,) what that standard deviation is multiplied by, since they are not."""

    @property
    def level(self) -> float:
        """The level for the true target."""
        return float(self.levels[0])


def guess(metric: Metric, pooled: Pooled) -> Guess:
    """For classes, that of guessing at the model's own rates; for a quantity, of its baseline."""
    n_targets = pooled.targets.shape[1]
    ratios = _variance_ratios(metric, pooled) if n_targets > 1 else np.ones(1)
    if pooled.n_classes:
        levels, units = _for_classes(metric, pooled)
        # Class scores hold ρ m(z), and the error of ρ grows with what is removed.
        return Guess(levels, units / np.sqrt(1 - pooled.explained_shares), np.sqrt(ratios))
    if metric.scale == "correlation":
        return Guess(np.zeros(n_targets), np.ones(n_targets), np.sqrt(ratios))
    assert pooled.baselines is not None
    levels = metric.score(replace(pooled, predictions=pooled.baselines)).values
    # What an error gains by chance goes with the square of a correlation.
    return Guess(levels, levels if metric.scale == "error" else 1 - levels, ratios)


def _variance_ratios(metric: Metric, pooled: Pooled) -> Array:
    """(n_targets,) a score's variance, over what it would be with independent rows that vary alike.

    It is above 1 if the people with unusual targets are also the noisy ones, and if a person's rows
    err together.
    """
    groups = group_codes(pooled.subjects) if metric.name == "pearson_within" else pooled.site_groups
    if pooled.n_classes > 2:
        each = [_variance_ratios(metric, pooled.of_class(c)) for c in range(pooled.n_classes)]
        return np.mean(each, axis=0)
    if metric.name == "auc":
        pair = rankdata(pooled.scores, axis=0), pooled.targets
    elif metric.name == "spearman":
        pair = rankdata(pooled.scores, axis=0), rankdata(pooled.left_to_explain, axis=0)
    elif pooled.n_classes:
        pair = pooled.predictions, pooled.targets
    else:
        pair = pooled.scores, pooled.left_to_explain
    x, y = (centred_within(values, groups) for values in pair)
    # The variance of Σ x y: from each unit's own sum, and as the usual formula has it.
    robust = (group_sums(x * y, pooled.unit_codes) ** 2).sum(axis=0)
    usual = (x**2).sum(axis=0) * (y**2).mean(axis=0)
    return np.where(usual > 0, robust * _inverse(usual), 1).clip(_LEAST_VARIANCE_RATIO)


def _for_classes(metric: Metric, pooled: Pooled) -> tuple[Array, Array]:
    """The mean and SD of a score whose predictions are independent of the labels."""
    true = pooled.true_shares
    predicted = pooled.predicted_shares
    spread = np.sqrt(1 - (true**2).sum(axis=0))
    match metric.name:
        case "accuracy":
            return (true * predicted).sum(axis=0), spread
        case "sensitivity":
            return predicted[1], spread * _inverse(true[1])
        case "specificity":
            return predicted[0], spread * _inverse(true[0])
        case "ppv":
            return true[1], spread * _inverse(predicted[1])
        case "npv":
            return true[0], spread * _inverse(predicted[0])
    # AUC and balanced accuracy weigh all classes alike, so the rare ones decide their error.
    # Balanced accuracy is over the classes that these rows have, and a hold-out may lack some.
    level = 0.5 if metric.name == "auc" else 1 / np.count_nonzero(true, axis=0)
    return level * np.ones(len(spread)), np.sqrt(_inverse(true).sum(axis=0))


def _inverse(values: Array) -> Array:
    """1 / values, and 0 where those are 0."""
    return 1 / np.where(values > 0, values, np.inf)
