"""Figures about one variant, and about the data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from graphfmri.inference.metrics import auc, auc_sets
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.inference.summary import Entry
from graphfmri.numerics.graphs.kernels import eigenvalues_per_filter, filter_bank
from graphfmri.numerics.groups import group_means
from graphfmri.report.figures.drawing import BLUE, GREY, Exhibit, bin_edges, canvas, colour, short
from graphfmri.report.text.display_names import Labels

_MOST_BARS, _MOST_NAMED_CLASSES, _MOST_CURVES = 36, 30, 6
_QUALITY = {
    "volumes": "Volumes used",
    "censored_volumes": "Censored volumes",
    "flat_regions": "Flat regions",
    "missing_regions": "Regions without data",
    "mean_fd": "Mean displacement (mm)",
}


def prediction_exhibits(entry: Entry, labels: Labels) -> Iterator[Exhibit]:
    pooled, unit = entry.pooled["cv"][0].take(slice(None)), labels.plan.design.unit_name
    repeated = " in the first repeat" * (len(entry.pooled["cv"]) > 1)
    caption = f"{labels.variant(entry.name)}: cross-validated predictions{repeated}."
    if labels.classes:
        shading = " Each row is shaded by its shares."
        yield Exhibit(
            "predictions", "Predictions", caption + shading, _confusion(pooled, labels.classes)
        )
        yield _roc(pooled, labels.classes, caption)
    else:
        yield Exhibit("predictions", "Predictions", caption, _scatter(pooled, labels.target))
    if len(set(pooled.units)) < len(pooled.units):
        yield Exhibit("subjects", f"Each {unit}", caption, _per_unit(pooled, unit))


def _scatter(pooled: Pooled, target: str) -> Figure:
    figure = canvas(2.9)
    axes = figure.subplots()
    axes.scatter(pooled.targets, pooled.predictions, s=6, color=BLUE, alpha=0.5, linewidths=0)
    axes.axline((pooled.targets.mean(),) * 2, slope=1, color=GREY, linewidth=0.7)
    axes.set(xlabel=f"True {short(target, 40)}", ylabel=f"Predicted {short(target, 40)}")
    return figure


def _confusion(pooled: Pooled, classes: list[str]) -> Figure:
    counts = np.zeros((len(classes),) * 2, dtype=int)
    np.add.at(counts, (pooled.targets.astype(int), pooled.predictions.astype(int)), 1)
    shares, many = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), len(classes) > 10
    figure = canvas(min(1.3 + 0.3 * len(classes), 3.6))
    axes = figure.subplots()
    image = axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100)
    if many:
        figure.colorbar(image, location="top", shrink=0.6, aspect=30, label="Share of the row (%)")
    for (row, column), count in np.ndenumerate(counts if not many else counts[:0]):
        ink = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=ink)
    if len(classes) <= _MOST_NAMED_CLASSES:
        names = [short(name, 20) for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=90 * (len(classes) > 2))
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(length=0, labelsize=5 if many else 7)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.spines[:].set_visible(False)
    return figure


def _roc(pooled: Pooled, classes: list[str], caption: str) -> Exhibit:
    """Averaged over the sets that AUC averages over, so that its area is the one in the table."""
    figure = canvas(3.0)
    axes, grid, curves = figure.subplots(), np.linspace(0, 1, 501), {}
    for code in range(len(classes) == 2, len(classes)):
        own = pooled.of_class(code)
        sets = [rows for rows in auc_sets(own) if np.ptp(own.targets[rows])]
        points = [roc_curve(own.targets[rows, 0], own.scores[rows, 0])[:2] for rows in sets]
        if points:
            curve = np.mean([np.interp(grid, *xy) for xy in points], axis=0)
            curves[f"{short(classes[code], 24)} (AUC {auc(own).values[0]:.2f})"] = curve
    if len(curves) > _MOST_CURVES:
        for curve in curves.values():
            axes.plot([0, *(100 * grid)], [0, *(100 * curve)], color=GREY, linewidth=0.4)
        mean = np.mean(list(curves.values()), axis=0)
        curves = {f"Mean of {len(curves)} classes (AUC {auc(pooled).values[0]:.2f})": mean}
    for index, (label, curve) in enumerate(curves.items()):
        axes.plot([0, *(100 * grid)], [0, *(100 * curve)], color=colour(index), lw=1.2, label=label)
    axes.plot([0, 100], [0, 100], color=GREY, linestyle="--", linewidth=0.7)
    axes.set(xlabel="100 − specificity (%)", ylabel="Sensitivity (%)", aspect="equal")
    axes.legend(loc="lower right", handlelength=1.2)
    each = " Each class is set against the others." * (len(classes) > 2)
    return Exhibit("roc", "ROC curve", f"{caption} Folds are combined as for AUC.{each}", figure)


def _per_unit(pooled: Pooled, unit_name: str) -> Figure:
    figure = canvas(2.0)
    axes = figure.subplots()
    losses = pooled.correct if pooled.n_classes else (pooled.predictions - pooled.targets) ** 2
    means = group_means(losses[:, 0], pooled.unit_codes)
    scores, label = (100 * means, "Accuracy (%)") if pooled.n_classes else (np.sqrt(means), "RMSE")
    if len(scores) > _MOST_BARS:
        axes.hist(scores, bin_edges(scores, 20).tolist(), color=BLUE)
        axes.set(xlabel=f"{label} of each {short(unit_name, 20)}", ylabel="Count")
        return figure
    # Without their ids, since the report is passed on.
    axes.bar(range(len(scores)), np.sort(scores), color=BLUE)
    axes.set(xlabel=f"Each {short(unit_name, 20)}, in order", ylabel=label, xticks=[])
    axes.margins(x=0.01)
    return figure


def kernel_exhibits(entries: list[Entry], labels: Labels) -> Iterator[Exhibit]:
    """For the first of the entries that has a filter bank on a group graph."""
    for entry in entries:
        bank = entry.arm.features.method.bank(entry.arm.features.builder) if entry.arm else None
        if bank is None:
            continue
        kernel, eigenvalues, _, responses = bank
        points = np.union1d(np.linspace(0, eigenvalues[-1], 400), eigenvalues)
        curves = filter_bank(kernel, eigenvalues, len(responses), points)
        figure = canvas(2.2)
        axes = figure.subplots()
        axes.vlines(eigenvalues, -0.1 * curves.max(), -0.02 * curves.max(), "black", linewidth=0.3)
        counts = eigenvalues_per_filter(responses)
        for number, (curve, count) in enumerate(zip(curves, counts, strict=True), 1):
            axes.plot(
                points, curve, color=colour(number - 1), lw=1, label=f"scale {number} ({count})"
            )
        axes.set(xlabel="Eigenvalue of the Laplacian (smooth to rough)", ylabel="Response")
        if len(curves) <= 12:
            figure.legend(loc="outside upper center", ncols=3, handlelength=1.2)
        caption = (
            f"The {kernel} filters ({labels.variant(entry.name)}). Ticks mark the graph's "
            "eigenvalues, and the legend counts those that each filter passes."
        )
        yield Exhibit("kernels", "The kernels on the graph's spectrum", caption, figure)
        return


def quality_exhibits(quality: pd.DataFrame) -> Iterator[Exhibit]:
    """Histograms of whatever differs between samples."""
    used = quality[quality["left_out"] == ""]
    varying = [name for name in _QUALITY if used[name].nunique() > 1]
    if not varying:
        return
    figure, n_columns = canvas(1.4 * ((len(varying) + 1) // 2)), min(len(varying), 2)
    for index, name in enumerate(varying, 1):
        axes = figure.add_subplot((len(varying) + 1) // 2, n_columns, index)
        values = used[name].dropna().to_numpy(float)
        few = name != "mean_fd" and np.ptp(values) < 20
        axes.hist(
            values,
            (
                np.arange(values.min() - 0.5, values.max() + 1) if few else bin_edges(values, 20)
            ).tolist(),
            color=BLUE,
        )
        axes.set(xlabel=_QUALITY[name], ylabel="Samples")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=name != "mean_fd"))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    yield Exhibit("quality", "Differences between samples", "From quality.csv.", figure)
