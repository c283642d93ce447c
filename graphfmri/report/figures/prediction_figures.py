"""One variant's predictions: against the truth, as ROC curves, and unit by unit."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from graphfmri.arrays import Array
from graphfmri.inference.metrics import auc, auc_sets
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.inference.summary import Entry
from graphfmri.numerics.groups import group_means
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    REFERENCE_LINE,
    Exhibit,
    bin_edges,
    canvas,
    colour,
    short,
)
from graphfmri.report.text.display_names import Labels

_MOST_UNITS_AS_BARS = 36
_MOST_CLASSES_WITH_COUNTS = 10
_MOST_NAMED_CLASSES = 30
_MOST_NAMED_CURVES = 6
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 501)
"""Where every ROC curve is evaluated, so that curves can be averaged."""


def prediction_exhibits(entry: Entry, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `predictions`; `roc` for classes; and `subjects` if units repeat."""
    repeats = entry.pooled["cv"]
    pooled = repeats[0].take(slice(None))  # all rows, without the permutations
    in_which_repeat = " in the first repeat" if len(repeats) > 1 else ""
    caption = f"{labels.variant(entry.name)}: cross-validated predictions{in_which_repeat}."
    if labels.classes:
        confusion_caption = f"{caption} Each row is shaded by its shares."
        yield Exhibit(
            "predictions", "Predictions", confusion_caption, _confusion(pooled, labels.classes)
        )
        roc_caption = f"{caption} Folds are combined as for AUC."
        if len(labels.classes) > 2:
            roc_caption += " Each class is set against the others."
        yield Exhibit("roc", "ROC curve", roc_caption, _roc(pooled, labels.classes))
    else:
        yield Exhibit("predictions", "Predictions", caption, _scatter(pooled, labels.target))
    if len(set(pooled.units)) < len(pooled.units):
        unit_name = labels.plan.design.unit_name
        yield Exhibit("subjects", f"Each {unit_name}", caption, _unit_scores(pooled, unit_name))


def _scatter(pooled: Pooled, target: str) -> Figure:
    """Return the predicted against the true values of a quantity, with the identity line."""
    figure = canvas(2.9)
    axes = figure.subplots()
    axes.scatter(pooled.targets, pooled.predictions, s=6, color=BLUE, alpha=0.5, linewidths=0)
    mean = pooled.targets.mean()
    axes.axline((mean, mean), slope=1, color=GREY, linewidth=0.7)
    axes.set(xlabel=f"True {short(target, 40)}", ylabel=f"Predicted {short(target, 40)}")
    return figure


def _confusion(pooled: Pooled, classes: list[str]) -> Figure:
    """Return the confusion matrix: with counts in its cells, or for many classes a colour bar."""
    n_classes = len(classes)
    counts = np.zeros((n_classes, n_classes), dtype=int)
    np.add.at(counts, (pooled.targets.astype(int), pooled.predictions.astype(int)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    figure = canvas(min(1.3 + 0.3 * n_classes, 3.6))
    axes = figure.subplots()
    image = axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100)
    shows_counts = n_classes <= _MOST_CLASSES_WITH_COUNTS
    if shows_counts:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=ink)
    else:
        figure.colorbar(image, location="top", shrink=0.6, aspect=30, label="Share of the row (%)")
    if n_classes <= _MOST_NAMED_CLASSES:
        names = [short(name, 20) for name in classes]
        axes.set_xticks(range(n_classes), names, rotation=90 if n_classes > 2 else 0)
        axes.set_yticks(range(n_classes), names)
        axes.tick_params(length=0, labelsize=7 if shows_counts else 5)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.spines[:].set_visible(False)
    return figure


def _roc(pooled: Pooled, classes: list[str]) -> Figure:
    """Return the positive class's ROC curve, or each class's. Many are grey, under their mean."""
    codes = [1] if len(classes) == 2 else list(range(len(classes)))
    curves = {}
    for code in codes:
        against_others = pooled.of_class(code)
        curve = _sensitivities(against_others)
        if curve is not None:
            curves[f"{short(classes[code], 24)} (AUC {auc(against_others).values[0]:.2f})"] = curve

    figure = canvas(3.0)
    axes = figure.subplots()
    x = _in_percent_from_origin(_FALSE_POSITIVE_RATES)
    if len(curves) > _MOST_NAMED_CURVES:
        for curve in curves.values():
            axes.plot(x, _in_percent_from_origin(curve), color=GREY, linewidth=0.4)
        mean = np.mean(list(curves.values()), axis=0)
        curves = {f"Mean of {len(curves)} classes (AUC {auc(pooled).values[0]:.2f})": mean}
    for index, (label, curve) in enumerate(curves.items()):
        axes.plot(x, _in_percent_from_origin(curve), color=colour(index), lw=1.2, label=label)
    axes.plot([0, 100], [0, 100], **REFERENCE_LINE)
    axes.set(xlabel="100 − specificity (%)", ylabel="Sensitivity (%)", aspect="equal")
    axes.legend(loc="lower right", handlelength=1.2)
    return figure


def _sensitivities(pooled: Pooled) -> Array | None:
    """Return the sensitivity at each false positive rate, or None if no set has both classes.

    It is the mean over the sets of rows that AUC averages over, so that its area is the table's.
    """
    curves = []
    for rows in auc_sets(pooled):
        has_both_classes = np.ptp(pooled.targets[rows]) > 0
        if has_both_classes:
            rates, sensitivities, _ = roc_curve(pooled.targets[rows, 0], pooled.scores[rows, 0])
            curves.append(np.interp(_FALSE_POSITIVE_RATES, rates, sensitivities))
    return np.mean(curves, axis=0) if curves else None


def _in_percent_from_origin(rates: Array) -> Array:
    """Return the rates in per cent, after a 0, since a curve may rise at once from the origin."""
    return np.append(0, 100 * rates)


def _unit_scores(pooled: Pooled, unit_name: str) -> Figure:
    """Return each unit's accuracy or RMSE: as sorted bars, or for many units as a histogram."""
    if pooled.n_classes:
        scores = 100 * group_means(pooled.correct[:, 0], pooled.unit_codes)
        label = "Accuracy (%)"
    else:
        squared_errors = (pooled.predictions - pooled.targets) ** 2
        scores = np.sqrt(group_means(squared_errors[:, 0], pooled.unit_codes))
        label = "RMSE"

    figure = canvas(2.0)
    axes = figure.subplots()
    if len(scores) > _MOST_UNITS_AS_BARS:
        axes.hist(scores, bin_edges(scores, 20).tolist(), color=BLUE)
        axes.set(xlabel=f"{label} of each {short(unit_name, 20)}", ylabel="Count")
    else:
        # Without their ids, since the report is passed on.
        axes.bar(range(len(scores)), np.sort(scores), color=BLUE)
        axes.set(xlabel=f"Each {short(unit_name, 20)}, in order", ylabel=label, xticks=[])
        axes.margins(x=0.01)
    return figure
