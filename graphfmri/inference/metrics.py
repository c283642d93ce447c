"""Scores over pooled folds, for the true target and all its permutations at once.

Each metric also gives every row's *influence* on the true target's score: the empirical influence
function (Hampel 1974), divided by the number of rows. To first order,

    score − its expectation = Σ over rows of their influences.

For a mean of n values, a row's influence is (value − mean) / n. The others follow by the delta
method. Summed by unit, influences give standard errors and paired differences: see `estimates.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.numerics.groups import centred_within, group_codes, is_constant_within
from graphfmri.numerics.ranks import average_ranks

FEWEST_UNITS_IN_A_FOLD = 8
"""For AUC to be taken fold by fold. Smaller folds would use too few of the study's pairs: with 20
people in 10 folds, only 10 of 100."""
_MOST_UNEQUAL_FOR_ACCURACY = 1.2
"""The largest class's size over the smallest's. Beyond it, of two classes, always guessing the
larger one has an accuracy of over 54.5%."""


class Scored(NamedTuple):
    """A metric's values, and how each row bears on that of the true target."""

    values: Array
    """(n_targets,), NaN where undefined."""
    influence: Array
    """(n_rows,)"""
    weights: Array
    """(n_rows,) how much each row counts in the score. They add up to 1 where it is defined."""


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Return their ratio, or NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _mean_over_rows(values: Array, among: Array | None = None) -> Scored:
    """Return the mean of `values`, (n_rows, n_targets), over all rows or where `among` is true."""
    if among is None:
        among = np.ones((len(values), 1), bool)
    counts = among.sum(axis=0)
    means = _ratio((values * among).sum(axis=0), counts)
    weights = among[:, 0] / max(counts[0], 1)
    influence = (values[:, 0] - np.nan_to_num(means[0])) * weights
    return Scored(means, influence, weights)


def _mean_of_scores(parts: list[Scored]) -> Scored:
    """Return the unweighted mean of several scores of the same rows, skipping undefined ones."""
    values = np.array([part.values for part in parts])
    influences = np.array([part.influence for part in parts])
    weights = np.array([part.weights for part in parts])
    defined = np.isfinite(values)
    shares = defined[:, 0] / max(defined[:, 0].sum(), 1)
    return Scored(
        values=_ratio(np.nansum(values, axis=0), defined.sum(axis=0)),
        influence=shares @ np.nan_to_num(influences),
        weights=shares @ weights,
    )


def accuracy(pooled: Pooled) -> Scored:
    """Return the share of rows whose class is predicted correctly."""
    return _mean_over_rows(pooled.correct)


def balanced_accuracy(pooled: Pooled) -> Scored:
    """Return the mean of the classes' recalls, over the classes that these rows have."""
    recalls = [
        _mean_over_rows(pooled.correct, among=pooled.targets == code)
        for code in range(pooled.n_classes)
    ]
    return _mean_of_scores(recalls)


def sensitivity(pooled: Pooled) -> Scored:
    """Return TP / (TP + FN). Class 1 is the positive one."""
    return _mean_over_rows(pooled.correct, among=pooled.targets == 1)


def specificity(pooled: Pooled) -> Scored:
    """Return TN / (TN + FP)."""
    return _mean_over_rows(pooled.correct, among=pooled.targets == 0)


def ppv(pooled: Pooled) -> Scored:
    """Return the positive predictive value, TP / (TP + FP)."""
    return _mean_over_rows(pooled.correct, among=pooled.predictions == 1)


def npv(pooled: Pooled) -> Scored:
    """Return the negative predictive value, TN / (TN + FN)."""
    return _mean_over_rows(pooled.correct, among=pooled.predictions == 0)


def auc_sets(pooled: Pooled) -> list[Array]:
    """Return (n_rows,) a mask for each set of rows that AUC ranks together.

    Those are the folds, if each has both classes and enough units, and otherwise all rows at once.
    Left-out sites are not ranked against each other, so one that lacks a class is skipped, unless
    all of them do.
    """
    folds = pooled.fold_rows
    unit_counts = [len(np.unique(pooled.unit_codes[rows])) for rows in folds]
    with_both_classes = [
        rows
        for rows, n_units in zip(folds, unit_counts, strict=True)
        if n_units > 1 and np.ptp(pooled.targets[rows, 0]) > 0
    ]
    if pooled.by_site and with_both_classes:
        return with_both_classes
    if len(with_both_classes) == len(folds) and min(unit_counts) >= FEWEST_UNITS_IN_A_FOLD:
        return folds
    return [np.ones(len(pooled.folds), dtype=bool)]


def auc(pooled: Pooled) -> Scored:
    """Return the area under the ROC curve, as a mean over the `auc_sets`.

    Of more than two classes, it is the mean of each against the others. A row's influence is
    (its placement − AUC) / the size of its class (DeLong et al. 1988).
    """
    if pooled.n_classes > 2:
        return _mean_of_scores([auc(pooled.of_class(code)) for code in range(pooled.n_classes)])
    by_set = [_auc_of_set(pooled, rows) for rows in auc_sets(pooled)]
    areas, weighted_placements, weights = _mean_of_scores(by_set)
    # Placements are centred only here, on the mean of all sets, so that differences between the
    # sets count as error. A row's weight is 1 / (2 · the size of its class), hence the 2.
    return Scored(areas, weighted_placements - 2 * weights * areas[0], weights)


def _auc_of_set(pooled: Pooled, rows: Array) -> Scored:
    """Return the AUC of some rows, with placement / class size in the place of each influence.

    AUC is the share of pairs of a positive and a negative row that are in the right order, with
    ties as half. By Mann and Whitney's U (Hanley and McNeil 1982), with n₁ positives,

        AUC = (Σ the positives' ranks − n₁ (n₁ + 1) / 2) / (n₁ n₀).
    """
    ranks = average_ranks(pooled.scores[rows])
    is_positive = pooled.targets[rows] == 1
    n_positive = is_positive.sum(axis=0)
    n_negative = (~is_positive).sum(axis=0)
    n_ordered_pairs = (ranks * is_positive).sum(axis=0) - n_positive * (n_positive + 1) / 2
    areas = _ratio(n_ordered_pairs, n_positive * n_negative)

    class_sizes = np.where(is_positive[:, 0], n_positive[0], n_negative[0])
    weighted_placements = np.zeros(len(rows))
    weighted_placements[rows] = _placements(ranks[:, 0], is_positive[:, 0]) / class_sizes
    weights = np.zeros(len(rows))
    weights[rows] = 1 / (2 * class_sizes)
    return Scored(areas, weighted_placements, weights)


def _placements(ranks: Array, is_positive: Array) -> Array:
    """Return (n_rows,) the share of each row's pairs with the other class that are in order.

    A row's rank among all, less its rank in its own class, counts the other class's rows below it.
    """
    n_rows = len(ranks)
    n_positive = is_positive.sum()
    n_negative = n_rows - n_positive
    # Lifting the positives above all negatives ranks both classes in one call.
    lifted_ranks = average_ranks(np.where(is_positive, ranks + n_rows, ranks))
    ranks_in_class = np.where(is_positive, lifted_ranks - n_negative, lifted_ranks)
    n_in_other_class = np.where(is_positive, n_negative, n_positive)
    share_below = (ranks - ranks_in_class) / np.maximum(n_in_other_class, 1)
    return np.where(is_positive, share_below, 1 - share_below)


def mae(pooled: Pooled) -> Scored:
    """Return the mean absolute error."""
    return _mean_over_rows(np.abs(pooled.predictions - pooled.targets))


def mse(pooled: Pooled) -> Scored:
    """Return the mean squared error."""
    return _mean_over_rows((pooled.predictions - pooled.targets) ** 2)


def rmse(pooled: Pooled) -> Scored:
    """Return the root mean squared error. Its influence is the MSE's over 2 RMSE."""
    squared = mse(pooled)
    roots = np.sqrt(squared.values)
    return Scored(roots, squared.influence / (2 * roots[0] or 1), squared.weights)


def r2(pooled: Pooled) -> Scored:
    """Return R² = 1 − MSE / V, where V is the variance of what is left to explain in these rows.

    By the quotient rule, its influence is ((MSE / V) · V's influence − the MSE's influence) / V.
    """
    error = mse(pooled)
    variance = _mean_over_rows(_centred(pooled.left_to_explain) ** 2)
    unexplained = _ratio(error.values, variance.values)
    influence = _ratio(unexplained[0] * variance.influence - error.influence, variance.values[0])
    return Scored(1 - unexplained, influence, error.weights)


def _centred(values: Array) -> Array:
    """Return `values`, (n_rows, n_targets), less their means. A constant gives exactly 0."""
    varies = np.ptp(values, axis=0) > 0
    return np.where(varies, values - values.mean(axis=0), 0)


def pearson(pooled: Pooled) -> Scored:
    """Return Pearson's r of the scores with what is left to explain, within any left-out sites."""
    return _correlation(pooled.scores, pooled.left_to_explain, pooled.site_groups)


def pearson_within(pooled: Pooled) -> Scored:
    """Return Pearson's r once each person's mean is taken from both target and prediction.

    That is the repeated-measures correlation (Bland and Altman 1995).
    """
    return _correlation(pooled.scores, pooled.left_to_explain, group_codes(pooled.subjects))


def spearman(pooled: Pooled) -> Scored:
    """Return Spearman's ρ, which is Pearson's r of the ranks, within any left-out sites."""
    groups = pooled.site_groups
    score_ranks = _ranks_within(pooled.scores, groups)
    target_ranks = _ranks_within(pooled.left_to_explain, groups)
    return _correlation(score_ranks, target_ranks, groups)


def _ranks_within(values: Array, groups: Array) -> Array:
    """Return each value's rank in its group, as a share of that group's size."""
    ranks = np.empty(values.shape)
    for group in range(groups.max() + 1):
        rows = groups == group
        ranks[rows] = average_ranks(values[rows]) / rows.sum()
    return ranks


def _correlation(scores: Array, targets: Array, groups: Array) -> Scored:
    """Return Pearson's r of two (n_rows, n_targets) arrays, less each group's mean in both.

    With x and y as z-scores, r = mean(x y), and a row's influence is (x y − r (x² + y²) / 2) / n
    (Devlin et al. 1975).
    """
    n_rows = len(scores)
    x = centred_within(scores, groups)
    y = centred_within(targets, groups)
    x = _ratio(x, x.std(axis=0))
    y = _ratio(y, y.std(axis=0))
    r = np.clip((x * y).mean(axis=0), -1, 1)
    influence = (x[:, 0] * y[:, 0] - r[0] * (x[:, 0] ** 2 + y[:, 0] ** 2) / 2) / n_rows
    # When a few rows dominate, the influences come out too small. So they are raised to at least
    # Fisher's standard error, 1 / √(n − 3) for arctanh r, which is 1 − r² times that for r.
    fisher_error = (1 - r[0] ** 2) / np.sqrt(max(n_rows - 3, 1))
    influence *= max(1, fisher_error / (np.linalg.norm(influence) or 1))
    return Scored(r, influence, weights=np.full(n_rows, 1 / n_rows))


@dataclass(frozen=True)
class Metric:
    """A way of scoring predictions."""

    name: str
    """As in a config and in result files."""
    label: str
    """As at the head of a table's column."""
    score: Callable[[Pooled], Scored]
    scale: Literal["proportion", "error", "explained", "correlation"]
    """Its range, which shapes its interval: 0 to 1, from 0 up, up to 1, or −1 to 1."""
    trades_off: bool = False
    """Whether moving the boundary between the classes raises it at the cost of its counterpart,
    as with sensitivity and specificity. Such a score shows no skill by itself."""
    rewards_bias: bool = False
    """Whether a model that knows nothing can raise it, by predicting one class more often."""

    @property
    def sign(self) -> int:
        """1 if higher is better, and −1 if lower is."""
        return -1 if self.scale == "error" else 1

    @property
    def measures_error(self) -> bool:
        """Whether it is an error, or R², which is one on another scale."""
        return self.scale in ("error", "explained")

    @property
    def in_percent(self) -> bool:
        """Whether it is shown as 75% and not as 0.75."""
        return self.scale == "proportion" and self.score is not auc

    @property
    def in_sentence(self) -> str:
        """The label in the middle of a sentence: `balanced accuracy`, but `PPV` and `Pearson`."""
        is_common_noun = self.in_percent and not self.label.isupper()
        return self.label.lower() if is_common_noun else self.label


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "Accuracy", accuracy, "proportion", rewards_bias=True),
        Metric("balanced_accuracy", "Balanced accuracy", balanced_accuracy, "proportion"),
        Metric("auc", "AUC", auc, "proportion"),
        Metric(
            "sensitivity",
            "Sensitivity",
            sensitivity,
            "proportion",
            trades_off=True,
            rewards_bias=True,
        ),
        Metric(
            "specificity",
            "Specificity",
            specificity,
            "proportion",
            trades_off=True,
            rewards_bias=True,
        ),
        Metric("ppv", "PPV", ppv, "proportion", trades_off=True),
        Metric("npv", "NPV", npv, "proportion", trades_off=True),
        Metric("rmse", "RMSE", rmse, "error"),
        Metric("mse", "MSE", mse, "error"),
        Metric("r2", "R²", r2, "explained"),
        Metric("pearson", "Pearson", pearson, "correlation"),
        Metric("mae", "MAE", mae, "error"),
        Metric("spearman", "Spearman", spearman, "correlation"),
        Metric("pearson_within", "Pearson within people", pearson_within, "correlation"),
    )
}
METRICS_OF_A_CLASS = [METRICS[name] for name in ("sensitivity", "specificity", "ppv", "npv", "auc")]
"""The metrics of one class against all others."""

_SHOWN_WITH_HEADLINE = {
    "accuracy": ["auc"],
    "balanced_accuracy": ["accuracy", "auc"],
    "rmse": ["r2", "pearson", "pearson_within"],
}


def metrics_for(n_classes: int, target: Array, subjects: Array) -> list[Metric]:
    """Return all metrics that suit a target, given (n_rows,) its values and their subjects."""
    if n_classes > 2:
        return [METRICS[name] for name in ("accuracy", "balanced_accuracy", "auc")]
    if n_classes:
        return [metric for metric in METRICS.values() if metric.scale == "proportion"]
    suited = [metric for metric in METRICS.values() if metric.scale != "proportion"]
    # The correlation within people would be undefined, or for one person the plain one.
    if is_constant_within(target, subjects) or len(np.unique(subjects)) == 1:
        suited.remove(METRICS["pearson_within"])
    return suited


def usual_metrics(headline: Metric, suited: list[Metric]) -> list[Metric]:
    """Return the metrics that a table shows unless it is told otherwise, the headline first."""
    others = [METRICS[name] for name in _SHOWN_WITH_HEADLINE[headline.name]]
    return [headline, *(metric for metric in others if metric in suited)]


def headline_metric(target: Array, n_classes: int) -> Metric:
    """Return the default first metric for `target`, (n_rows,): RMSE, or one of the accuracies.

    Classes of 50 and 60 rows get plain accuracy, and classes of 50 and 61 balanced accuracy.
    """
    if not n_classes:
        return METRICS["rmse"]
    sizes = np.bincount(target.astype(int), minlength=n_classes)
    if sizes.max() > _MOST_UNEQUAL_FOR_ACCURACY * sizes.min():
        return METRICS["balanced_accuracy"]
    return METRICS["accuracy"]
