"""Figures about one variant, and about the data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphfmri.graphs.kernels import eigenvalues_per_filter, filter_bank
from graphfmri.inference.metrics import Pooled, pool
from graphfmri.inference.summary import Entry
from graphfmri.report.drawing import BLUE, GREY, ORANGE, Exhibit, canvas, short
from graphfmri.validation.arm import Arm

_MOST_NAMED_UNITS = 40
_QUALITY = {
    "volumes": "Volumes used",
    "censored_volumes": "Censored volumes",
    "flat_regions": "Flat regions",
    "missing_regions": "Regions without data",
    "mean_fd": "Mean displacement (mm)",
}


def prediction_exhibit(entry: Entry, arm: Arm) -> Exhibit:
    outcomes = [outcome.truth_only() for outcome in entry.on("cv") if outcome.repeat == 0]
    pooled, classes = pool(outcomes, entry.n_classes), arm.study.classes
    figure = canvas(3.0)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.3])
    if classes:
        _confusion(left, pooled, classes)
    else:
        left.scatter(pooled.targets, pooled.decisions, s=8, color=BLUE, alpha=0.5, linewidths=0)
        left.axline((pooled.targets.mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
        target = short(arm.study.target_name, 30)
        left.set(xlabel=f"True {target}", ylabel=f"Predicted {target}")
    if classes and len(classes) == 2 and len(set(pooled.units)) == len(pooled.units):
        _scores_by_class(right, pooled, classes, arm.design.unit_name)
    else:
        _per_unit(right, pooled, arm.design.unit_name)
    repeated = " in the first repeat" if len(outcomes) < len(entry.on("cv")) else ""
    caption = f"Cross-validated predictions of {entry.name}{repeated}."
    return Exhibit("predictions", "Predictions", caption, figure)


def _confusion(axes: Axes, pooled: Pooled, classes: list[str]) -> None:
    counts = np.zeros((len(classes),) * 2, dtype=int)
    np.add.at(counts, (pooled.targets.astype(int), pooled.predictions.astype(int)), 1)
    axes.imshow(counts, cmap="Blues", vmin=0)
    if len(classes) <= 12:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > 0.6 * counts.max() else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    if len(classes) <= 25:
        names = [short(name, 16) for name in classes]
        slanted = {"rotation": 45, "ha": "right"} if len(classes) > 3 else {}
        axes.set_xticks(range(len(names)), names, **slanted)  # type: ignore[arg-type]
        axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.spines[:].set_visible(False)


def _scores_by_class(axes: Axes, pooled: Pooled, classes: list[str], unit_name: str) -> None:
    """With one sample each, a subject's accuracy is 0 or 100, and the score says more."""
    edges = np.histogram_bin_edges(pooled.decisions, 20).tolist()
    for code, colour in enumerate((BLUE, ORANGE)):
        scores, label = (
            pooled.decisions[pooled.targets == code],
            f"truly {short(classes[code], 16)}",
        )
        axes.hist(scores, edges, color=colour, alpha=0.55, label=label)
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    axes.set(xlabel=f"Score of each {short(unit_name, 20)}", ylabel="Count")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _per_unit(axes: Axes, pooled: Pooled, unit_name: str) -> None:
    names, unit_of = np.unique(pooled.units, return_inverse=True)
    losses = pooled.correct if pooled.n_classes else (pooled.decisions - pooled.targets) ** 2
    means = np.bincount(unit_of, losses[:, 0]) / np.bincount(unit_of)
    scores, label = (100 * means, "Accuracy (%)") if pooled.n_classes else (np.sqrt(means), "RMSE")
    if len(names) > _MOST_NAMED_UNITS:
        axes.hist(scores, 20, color=BLUE)
        axes.set(xlabel=f"{label} of each {short(unit_name, 20)}", ylabel="Count")
        return
    order = np.argsort(scores, kind="stable")
    axes.bar(range(len(names)), scores[order], color=BLUE)
    axes.set_xticks(range(len(names)), [short(n, 14) for n in names[order]], rotation=90, size=6)
    axes.set(xlabel=short(unit_name, 20).capitalize(), ylabel=label)


def kernel_exhibits(entries: list[Entry]) -> Iterator[Exhibit]:
    """For the first of the entries that has a filter bank on a group graph."""
    for entry in entries:
        bank = entry.arm.features.method.bank(entry.arm.features.graphs) if entry.arm else None
        if bank is None:
            continue
        kernel, eigenvalues, _, responses = bank
        points = np.union1d(np.linspace(0, eigenvalues[-1], 400), eigenvalues)
        curves = filter_bank(kernel, eigenvalues, len(responses), points)
        figure = canvas(2.5)
        axes = figure.subplots()
        axes.vlines(eigenvalues, -0.1 * curves.max(), -0.02 * curves.max(), "black", linewidth=0.3)
        counts = eigenvalues_per_filter(responses)
        for number, (curve, count) in enumerate(zip(curves, counts, strict=True), 1):
            axes.plot(points, curve, label=f"scale {number} ({count})")
        axes.set(xlabel="Eigenvalue of the Laplacian (smooth to rough)", ylabel="Response")
        if len(curves) <= 12:
            figure.legend(loc="outside right center")
        caption = (
            f"The {kernel} filters of {entry.name}. Ticks mark the graph's "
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
    figure = canvas(2.0, min(7.2, 2.8 * len(varying)))
    for axes, name in zip(figure.subplots(1, len(varying), squeeze=False)[0], varying, strict=True):
        values = used[name].dropna().to_numpy(float)
        few = name != "mean_fd" and np.ptp(values) < 20
        axes.hist(
            values, np.arange(values.min() - 0.5, values.max() + 1) if few else 20, color=BLUE
        )
        axes.set(xlabel=_QUALITY[name], ylabel="Samples")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=name != "mean_fd"))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    yield Exhibit("quality", "Differences between samples", "From quality.csv.", figure)
