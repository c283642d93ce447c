"""Figures that compare variants with each other and with chance."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.config.loading import Config
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Entry, Summary
from graphfmri.report import wording
from graphfmri.report.drawing import BLUE, GREY, ORANGE, Exhibit, canvas, short

MOST_ROWS = 30
_KERNEL_AXES = ("features.kernel", "graph.wavelet")


def score_exhibits(summary: Summary, config: Config) -> Iterator[Exhibit]:
    yield _scores(summary)
    if summary.baseline and len(summary.entries) > 1:
        yield _differences(summary, summary.baseline)
    if summary.ranked[0].p_values:
        yield _permutation_null(summary)
    if shuffled := [entry for entry in summary.ranked if entry.shuffled]:
        yield _shuffle_null(shuffled[0], summary.headline)
    yield from _heat_map(summary, config)


def _unit(metric: Metric) -> float:
    return 100 if metric.counts_errors else 1


def _axis_label(metric: Metric) -> str:
    if metric.counts_errors:
        return f"{metric.label} (%)"
    return f"{metric.label} (lower is better)" if metric.sign < 0 else metric.label


def _forest(axes: Axes, names: list[str], rows: Array, colours: list[str]) -> None:
    """`rows` holds a value, a lower and an upper bound for each name."""
    positions = np.arange(len(names))
    axes.hlines(positions, rows[:, 1], rows[:, 2], colors=colours, linewidth=1.3)
    axes.scatter(rows[:, 0], positions, c=colours, s=16, zorder=3)
    axes.set_yticks(positions, [short(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)


def _leading(summary: Summary) -> tuple[list[Entry], str]:
    hidden = len(summary.ranked) - MOST_ROWS
    entries = [*filter(None, [summary.selected]), *summary.ranked[:MOST_ROWS]]
    return entries, f" The other {hidden} variants are in the table." if hidden > 0 else ""


def _scores(summary: Summary) -> Exhibit:
    metric, (entries, more) = summary.headline, _leading(summary)
    colours = [ORANGE if entry is summary.selected else BLUE for entry in entries]
    entries += summary.controls
    scores = [entry.scores["cv", metric.name] for entry in entries]
    figure = canvas(0.8 + 0.19 * len(entries))
    axes = figure.subplots()
    rows = _unit(metric) * np.array([(score.value, *score.interval) for score in scores])
    _forest(axes, [entry.name for entry in entries], rows, colours + [GREY] * len(summary.controls))
    n_classes = summary.controls[0].n_classes
    chance = 100 / n_classes if n_classes else summary.controls[0].scores["cv", metric.name].value
    axes.axvline(chance, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_xlabel(_axis_label(metric))
    line = "chance" if n_classes else "the error of predicting the training mean"
    caption = f"Cross-validated scores with 95% intervals, best first. The dashed line is {line}."
    return Exhibit("scores", "Scores against chance", caption + more, figure)


def _differences(summary: Summary, baseline: Entry) -> Exhibit:
    metric, (entries, more) = summary.headline, _leading(summary)
    entries = [entry for entry in entries if entry is not baseline]
    found = [entry.comparisons[metric.name] for entry in entries]
    figure = canvas(0.8 + 0.19 * len(entries))
    axes = figure.subplots()
    rows = _unit(metric) * np.array([(c.difference, c.ci_low, c.ci_high) for c, _ in found])
    colours = [ORANGE if p_holm <= wording.SIGNIFICANT else BLUE for _, p_holm in found]
    _forest(axes, [entry.name for entry in entries], rows, colours)
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_xlabel(f"Difference in {_axis_label(metric)}")
    caption = (
        f"Paired differences from {baseline.name}, with 95% intervals. Those in orange survive "
        f"Holm's correction.{more}"
    )
    return Exhibit("comparisons", "Paired comparisons", caption, figure)


def _null_figure(metric: Metric, observed: float, label: str, nulls: dict[str, Array]) -> Figure:
    figure = canvas(2.4)
    axes = figure.subplots()
    values = _unit(metric) * np.concatenate(list(nulls.values()))
    distinct = np.unique(values.round(9))
    edges = np.histogram_bin_edges(values, min(30, max(len(values) // 4, 5)))
    if 1 < len(distinct) <= 60 and metric.counts_errors:  # a bar for each possible score
        step = max(np.diff(distinct).min(), np.ptp(distinct) / 60)
        edges = np.arange(distinct[0] - step / 2, distinct[-1] + step, step)
    for (name, null), colour in zip(nulls.items(), (GREY, BLUE), strict=False):
        axes.hist(_unit(metric) * null, edges.tolist(), color=colour, alpha=0.55, label=name)
    axes.axvline(_unit(metric) * observed, color=ORANGE, label=label)
    axes.set(xlabel=_axis_label(metric), ylabel="Count")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


def _permutation_null(summary: Summary) -> Exhibit:
    metric, best = summary.headline, summary.ranked[0]
    key = "cv", metric.name
    nulls = {"permuted labels": best.scores[key].permuted[1:]}
    if len(summary.variants) > 1:
        family = metric.sign * np.array(
            [entry.scores[key].permuted[1:] for entry in summary.variants]
        )
        nulls["best variant of each permutation"] = metric.sign * family.max(axis=0)
    figure = _null_figure(metric, best.scores[key].permuted[0], "true labels", nulls)
    own, familywise = map(wording.p_value, best.p_values[key])
    caption = f"{best.name}: p = {own}, and {familywise} after allowing for all variants."
    return Exhibit("permutations", "The permutation null", caption, figure)


def _shuffle_null(entry: Entry, metric: Metric) -> Exhibit:
    observed = entry.scores["cv", metric.name].value
    figure = _null_figure(
        metric, observed, "real graph", {"shuffled graphs": entry.shuffled[metric.name]}
    )
    caption = (
        f"{entry.name} on graphs with the same spectrum but shuffled nodes: "
        f"p = {wording.p_value(entry.shuffle_p_value(metric))}."
    )
    return Exhibit("shuffles", "Does the graph matter?", caption, figure)


def _heat_map(summary: Summary, config: Config) -> Iterator[Exhibit]:
    metric = summary.headline
    axis = next((key for key in _KERNEL_AXES if key in config.axes), None)
    if axis is None:
        return
    cells: dict[str, dict[str, float]] = {}
    for entry, variant in zip(summary.variants, config.variants, strict=True):
        if kernel := variant.axes[axis]:
            own = f"{axis.split('.')[1]}={kernel}"
            row = ",".join(part for part in entry.name.split(",") if part != own)
            cells.setdefault(row, {})[kernel] = entry.scores["cv", metric.name].value
    best = sorted(cells, key=lambda row: -max(metric.sign * v for v in cells[row].values()))
    rows = [row for row in cells if row in best[:MOST_ROWS]]
    columns = list(dict.fromkeys(kernel for row in rows for kernel in cells[row]))
    values = np.array([[cells[row].get(kernel, np.nan) for kernel in columns] for row in rows])
    figure = canvas(0.7 + 0.26 * len(rows))
    axes = figure.subplots()
    merit = metric.sign * values
    axes.imshow(merit, cmap="Blues", aspect="auto")
    dark = merit > 0.4 * np.nanmin(merit) + 0.6 * np.nanmax(merit)
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if dark[row, column] else "black"
            text = wording.figure(value, metric)
            axes.text(column, row, text, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), [short(row) for row in rows])
    axes.spines[:].set_visible(False)
    caption = (
        f"Cross-validated {metric.label}; darker is better. The colours span this table alone, so "
        "read the intervals above before trusting a difference."
    )
    yield Exhibit("graph_by_kernel", "Graph by kernel", caption, figure)
