"""Scores over pooled folds, for every target column at once.

Each metric also gives every row's *influence* on the true column's score. Summed by subject,
influences give standard errors and paired differences.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import rankdata

from graphfmri.arrays import Array
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.numerics.groups import centred_within, group_codes, is_constant_within

FEWEST_UNITS_IN_A_FOLD = 8
"""For AUC to be taken fold by fold. Smaller folds would use too few of the study's pairs: with 20
people in 10 folds, only 10 of 100."""


class Scored(NamedTuple):
    values: Array
    """(n_columns,), NaN where undefined."""
    influence: Array
    """(n_rows,)"""
    weights: Array
    """(n_rows,) how much each row counts in the score."""


def _ratio(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _mean(values: Array, among: Array | None = None) -> Scored:
    among = np.ones((len(values), 1), bool) if among is None else among
    sizes = among.sum(axis=0)
    means, weights = _ratio((values * among).sum(axis=0), sizes), among[:, 0] / max(sizes[0], 1)
    return Scored(means, (values[:, 0] - np.nan_to_num(means[0])) * weights, weights)


def _average(parts: list[Scored]) -> Scored:
    """Over those that are defined."""
    values, influences, weights = map(np.array, zip(*parts, strict=True))
    defined = np.isfinite(values)
    shares = defined[:, 0] / max(defined[:, 0].sum(), 1)
    means = _ratio(np.nansum(values, axis=0), defined.sum(axis=0))
    return Scored(means, shares @ np.nan_to_num(influences), shares @ weights)


def accuracy(pooled: Pooled) -> Scored:
    return _mean(pooled.correct)


def balanced_accuracy(pooled: Pooled) -> Scored:
    return _average([_mean(pooled.correct, pooled.targets == c) for c in range(pooled.n_classes)])


def sensitivity(pooled: Pooled) -> Scored:
    return _mean(pooled.correct, pooled.targets == 1)


def specificity(pooled: Pooled) -> Scored:
    return _mean(pooled.correct, pooled.targets == 0)


def ppv(pooled: Pooled) -> Scored:
    return _mean(pooled.correct, pooled.predictions == 1)


def npv(pooled: Pooled) -> Scored:
    return _mean(pooled.correct, pooled.predictions == 0)


def auc_sets(pooled: Pooled) -> list[Array]:
    """The masks of rows that are ranked together: each fold if all are large enough, else all rows.

    Sites are never ranked against each other, so one that lacks a class is left out.
    """
    folds = pooled.fold_rows
    sizes = [len(np.unique(pooled.unit_codes[rows])) for rows in folds]
    with_both_classes = [
        rows
        for rows, size in zip(folds, sizes, strict=True)
        if size > 1 and np.ptp(pooled.targets[rows, 0])
    ]
    if pooled.by_site and with_both_classes:
        return with_both_classes
    if len(with_both_classes) == len(folds) and min(sizes) >= FEWEST_UNITS_IN_A_FOLD:
        return folds
    return [np.ones(len(pooled.folds), dtype=bool)]


def auc(pooled: Pooled) -> Scored:
    """Of several classes, the mean of each against the others."""
    if pooled.n_classes > 2:
        return _average([auc(pooled.of_class(code)) for code in range(pooled.n_classes)])
    areas = [_area(pooled, rows) for rows in auc_sets(pooled)]
    values, wins, weights = _average(areas)
    # A pair counts in the influences of both its rows.
    return Scored(values, wins - 2 * weights * values[0], weights)


def _area(pooled: Pooled, rows: Array) -> Scored:
    """In place of influences, it gives each row's weighted share of the pairs that it wins."""
    scores, labels = pooled.scores[rows], pooled.targets[rows] == 1
    ranks, n_positive, n_negative = rankdata(scores, axis=0), labels.sum(axis=0), (~labels).sum(0)
    wins = (ranks * labels).sum(axis=0) - n_positive * (n_positive + 1) / 2
    truth = labels[:, 0]
    # Lifting the positives above all others leaves ranks within each class.
    within = rankdata(ranks[:, 0] + truth * len(ranks)) - truth * n_negative[0]
    own = np.where(truth, n_positive[0], n_negative[0])
    beaten = (ranks[:, 0] - within) / np.maximum(len(ranks) - own, 1)
    shares, weights = np.zeros((2, len(rows)))
    shares[rows], weights[rows] = np.where(truth, beaten, 1 - beaten) / own, 1 / (2 * own)
    return Scored(_ratio(wins, n_positive * n_negative), shares, weights)


def mae(pooled: Pooled) -> Scored:
    return _mean(np.abs(pooled.predictions - pooled.targets))


def mse(pooled: Pooled) -> Scored:
    return _mean((pooled.predictions - pooled.targets) ** 2)


def rmse(pooled: Pooled) -> Scored:
    values, influence, weights = mse(pooled)
    return Scored(np.sqrt(values), influence / (2 * np.sqrt(values[0]) or 1), weights)


def r2(pooled: Pooled) -> Scored:
    error, on_error, weights = mse(pooled)
    variance, on_variance, _ = _mean(_deviations(pooled.left_to_explain) ** 2)
    share = _ratio(error, variance)
    return Scored(1 - share, _ratio(share[0] * on_variance - on_error, variance[0]), weights)


def pearson(pooled: Pooled) -> Scored:
    return _correlation(pooled.scores, pooled.left_to_explain, pooled.site_groups)


def pearson_within(pooled: Pooled) -> Scored:
    """Pearson's r once each person's mean is taken from both the target and the prediction."""
    return _correlation(pooled.scores, pooled.left_to_explain, group_codes(pooled.subjects))


def spearman(pooled: Pooled) -> Scored:
    groups = pooled.site_groups
    score_ranks = _ranks_within(pooled.scores, groups)
    return _correlation(score_ranks, _ranks_within(pooled.left_to_explain, groups), groups)


def _ranks_within(values: Array, groups: Array) -> Array:
    """Each value's rank in its group, as a share of that group's size."""
    ranks = np.empty(values.shape)
    for group in range(groups.max() + 1):
        rows = groups == group
        ranks[rows] = rankdata(values[rows], axis=0) / rows.sum()
    return ranks


def _correlation(scores: Array, targets: Array, groups: Array) -> Scored:
    """Of two (n_rows, n_targets) arrays, once each group's mean is taken from both."""
    x = centred_within(scores, groups)
    y = centred_within(targets, groups)
    x = _ratio(x, x.std(axis=0))
    y = _ratio(y, y.std(axis=0))
    r = np.clip((x * y).mean(axis=0), -1, 1)
    influence = (x[:, 0] * y[:, 0] - r[0] * (x[:, 0] ** 2 + y[:, 0] ** 2) / 2) / len(x)
    # When a few rows dominate, the influences come out too small, so they are raised to at least
    # Fisher's standard error.
    fisher = (1 - r[0] ** 2) / np.sqrt(max(len(x) - 3, 1))
    influence *= max(1, fisher / (np.linalg.norm(influence) or 1))
    return Scored(r, influence, np.full(len(x), 1 / len(x)))


def _deviations(values: Array) -> Array:
    """Exactly 0 in a constant column."""
    return (values - values.mean(axis=0)) * (np.ptp(values, axis=0) > 0)


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    score: Callable[[Pooled], Scored]
    scale: Literal["proportion", "error", "explained", "correlation"]
    """What it is bounded by, which shapes its interval."""

    @property
    def sign(self) -> int:
        """1 if higher is better."""
        return -1 if self.scale == "error" else 1

    @property
    def in_percent(self) -> bool:
        return self.scale == "proportion" and self.score is not auc

    @property
    def in_sentence(self) -> str:
        return self.label.lower() if self.in_percent and not self.label.isupper() else self.label


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "Accuracy", accuracy, "proportion"),
        Metric("balanced_accuracy", "Balanced accuracy", balanced_accuracy, "proportion"),
        Metric("auc", "AUC", auc, "proportion"),
        Metric("sensitivity", "Sensitivity", sensitivity, "proportion"),
        Metric("specificity", "Specificity", specificity, "proportion"),
        Metric("ppv", "PPV", ppv, "proportion"),
        Metric("npv", "NPV", npv, "proportion"),
        Metric("rmse", "RMSE", rmse, "error"),
        Metric("mse", "MSE", mse, "error"),
        Metric("r2", "R²", r2, "explained"),
        Metric("pearson", "Pearson", pearson, "correlation"),
        Metric("mae", "MAE", mae, "error"),
        Metric("spearman", "Spearman", spearman, "correlation"),
        Metric("pearson_within", "Pearson within people", pearson_within, "correlation"),
    )
}
OF_A_CLASS = [METRICS[name] for name in ("sensitivity", "specificity", "ppv", "npv", "auc")]


def metrics_for(n_classes: int, target: Array, subjects: Array) -> list[Metric]:
    """All that suit a target, given its value and its subject in each row."""
    if n_classes > 2:
        return [METRICS[name] for name in ("accuracy", "balanced_accuracy", "auc")]
    suited = [m for m in METRICS.values() if (m.scale == "proportion") == (n_classes > 0)]
    if is_constant_within(target, subjects) or len(np.unique(subjects)) == 1:
        return [metric for metric in suited if metric.score is not pearson_within]
    return suited


def usual_metrics(headline: Metric, suited: list[Metric]) -> list[Metric]:
    """Those that a table shows unless it is told otherwise."""
    others = {
        "accuracy": ["auc"],
        "balanced_accuracy": ["accuracy", "auc"],
        "rmse": ["r2", "pearson", "pearson_within"],
    }
    return [headline, *(METRICS[name] for name in others[headline.name] if METRICS[name] in suited)]


def headline_metric(target: Array, n_classes: int) -> Metric:
    """Balanced accuracy once the largest class is over a fifth larger than the smallest."""
    if not n_classes:
        return METRICS["rmse"]
    sizes = np.bincount(target.astype(int), minlength=n_classes)
    return METRICS["balanced_accuracy" if sizes.max() > 1.2 * sizes.min() else "accuracy"]
