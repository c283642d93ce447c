"""Scores over pooled folds, for every target column at once.

Each metric also gives every row's *influence* on the true column's score. Summed by subject,
influences give standard errors and paired differences.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from graphfmri.arrays import Array
from graphfmri.models.model import predictions_from
from graphfmri.validation.outcomes import FoldOutcome

Scored = tuple[Array, Array]
"""Scores (n_columns,), NaN where undefined, and influences (n_rows,)."""


@dataclass(frozen=True, eq=False)
class Pooled:
    targets: Array
    decisions: Array
    offsets: Array
    spreads: Array
    """(n_rows, n_columns), like the three above."""
    folds: Array
    units: Array
    n_classes: int
    sites: bool = False
    """The folds are groups of several units each, which may differ in both data and target."""

    @property
    def fold_rows(self) -> list[Array]:
        return [self.folds == fold for fold in range(self.folds[-1] + 1)]

    def has_several_units(self, rows: Array) -> bool:
        return bool((self.units[rows] != self.units[rows][0]).any())

    @property
    def leaves_one_out(self) -> bool:
        return not any(self.has_several_units(rows) for rows in self.fold_rows)

    @property
    def predictions(self) -> Array:
        return predictions_from(self.decisions, self.n_classes)

    @property
    def correct(self) -> Array:
        return self.predictions == self.targets

    @property
    def centred(self) -> Array:
        """Decisions less their fold's training mean, which moves against its test mean."""
        centred = self.decisions - self.offsets
        return np.where(np.abs(centred) > 1e-11 * np.abs(self.offsets), centred, 0)

    def with_one_offset(self) -> "Pooled":
        """As if every fold had trained on the same mean or class proportions."""
        return replace(self, decisions=self.centred + self.offsets.mean(axis=0))


def pool(outcomes: Sequence[FoldOutcome], n_classes: int, sites: bool = False) -> Pooled:
    sizes = [len(outcome.targets) for outcome in outcomes]
    return Pooled(
        np.concatenate([outcome.targets for outcome in outcomes]),
        np.concatenate([outcome.decisions for outcome in outcomes]),
        np.repeat([outcome.offsets for outcome in outcomes], sizes, axis=0),
        np.repeat([outcome.spreads for outcome in outcomes], sizes, axis=0),
        np.repeat(np.arange(len(outcomes)), sizes),
        np.concatenate([outcome.units for outcome in outcomes]),
        n_classes,
        sites,
    )


def _mean(values: Array) -> Scored:
    means = values.mean(axis=0)
    return means, (values[:, 0] - means[0]) / len(values)


def _ratio(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def accuracy(pooled: Pooled) -> Scored:
    return _mean(pooled.correct)


def balanced_accuracy(pooled: Pooled) -> Scored:
    correct = pooled.correct
    members = pooled.targets == np.arange(pooled.n_classes)[:, None, None]
    sizes = members.sum(axis=1)
    recalls = (members & correct).sum(axis=1) / np.maximum(sizes, 1)
    n_present = (sizes > 0).sum(axis=0)
    own = pooled.targets[:, 0].astype(int)
    influence = (correct[:, 0] - recalls[own, 0]) / (sizes[own, 0] * n_present[0])
    return recalls.sum(axis=0) / n_present, influence


def auc_sets(pooled: Pooled) -> list[Array]:
    """The rows that are ranked together: each fold if all can be scored alone, else all rows.

    Sites are never ranked against each other, so one that lacks a class is left out.
    """
    folds = pooled.fold_rows
    whole = [f for f in folds if np.ptp(pooled.targets[f, 0]) > 0 and pooled.has_several_units(f)]
    if len(whole) == len(folds) or (pooled.sites and whole):
        return whole
    return [np.ones(len(pooled.folds), dtype=bool)]


def auc(pooled: Pooled) -> Scored:
    """Leaving out a row that fits badly makes tuning choose a weaker penalty and larger scores,
    so scores of different folds are ranked in units of their spread."""
    positive, scores, sets = pooled.targets == 1, pooled.centred / pooled.spreads, auc_sets(pooled)
    areas, placements, weights = [], np.zeros(len(scores)), np.zeros(len(scores))
    for rows in sets:
        ranks, labels = rankdata(scores[rows], axis=0), positive[rows]
        n_positive, n_negative = labels.sum(axis=0), (~labels).sum(axis=0)
        wins = (ranks * labels).sum(axis=0) - n_positive * (n_positive + 1) / 2
        areas.append(_ratio(wins, n_positive * n_negative))
        own, truth = scores[rows, 0], labels[:, 0]
        # Lifting the positives above all others leaves ranks within each class.
        within = rankdata(own + truth * 2 * (np.ptp(own) or 1)) - truth * n_negative[0]
        beaten = (ranks[:, 0] - within) / np.maximum(
            np.where(truth, n_negative[0], n_positive[0]), 1
        )
        placements[rows] = np.where(truth, beaten, 1 - beaten)
        weights[rows] = 1 / np.where(truth, n_positive[0], n_negative[0])
    defined = np.isfinite(areas).sum(axis=0)
    values = _ratio(np.nansum(areas, axis=0), defined)
    return values, (placements - values[0]) * weights / len(sets)


def mse(pooled: Pooled) -> Scored:
    return _mean((pooled.decisions - pooled.targets) ** 2)


def rmse(pooled: Pooled) -> Scored:
    values, influence = mse(pooled)
    return np.sqrt(values), influence / (2 * np.sqrt(values[0]) or 1)


def r2(pooled: Pooled) -> Scored:
    error, on_error = mse(pooled)
    variance, on_variance = _mean(_deviations(pooled.targets) ** 2)
    share = _ratio(error, variance)
    return 1 - share, _ratio(share[0] * on_variance - on_error, variance[0])


def pearson(pooled: Pooled) -> Scored:
    """Of centred predictions. With sites it is taken within them: a handful of site means would
    otherwise decide it, and can give nearly 1 or −1 by chance."""
    x, y = pooled.centred, pooled.targets.copy()
    for rows in pooled.fold_rows if pooled.sites else [np.ones(len(x), dtype=bool)]:
        x[rows], y[rows] = _deviations(x[rows]), _deviations(y[rows])
    x, y = _ratio(x, x.std(axis=0)), _ratio(y, y.std(axis=0))
    r = np.clip((x * y).mean(axis=0), -1, 1)
    influence = (x[:, 0] * y[:, 0] - r[0] * (x[:, 0] ** 2 + y[:, 0] ** 2) / 2) / len(x)
    # When a few folds shrink less than the rest, their rows dominate and the influences come out
    # too small, so they are raised to at least Fisher's standard error.
    fisher = (1 - r[0] ** 2) / np.sqrt(max(len(x) - 3, 1))
    return r, influence * max(1, fisher / (np.linalg.norm(influence) or 1))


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
    def weighs_classes(self) -> bool:
        return self.score in (balanced_accuracy, auc)

    @property
    def relates_rows(self) -> bool:
        return self.score in (auc, pearson)

    @property
    def counts_errors(self) -> bool:
        return self.score in (accuracy, balanced_accuracy)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "Accuracy", accuracy, "proportion"),
        Metric("balanced_accuracy", "Balanced accuracy", balanced_accuracy, "proportion"),
        Metric("auc", "AUC", auc, "proportion"),
        Metric("rmse", "RMSE", rmse, "error"),
        Metric("mse", "MSE", mse, "error"),
        Metric("r2", "R²", r2, "explained"),
        Metric("pearson", "Pearson", pearson, "correlation"),
    )
}


def metrics_for(n_classes: int) -> list[Metric]:
    names = ["accuracy", "balanced_accuracy"] if n_classes else ["rmse", "mse", "r2", "pearson"]
    return [METRICS[name] for name in ([*names, "auc"] if n_classes == 2 else names)]


def headline_metric(target: Array, n_classes: int) -> Metric:
    """Balanced accuracy once the largest class is over a fifth larger than the smallest."""
    if not n_classes:
        return METRICS["rmse"]
    sizes = np.bincount(target.astype(int), minlength=n_classes)
    return METRICS["balanced_accuracy" if sizes.max() > 1.2 * sizes.min() else "accuracy"]
