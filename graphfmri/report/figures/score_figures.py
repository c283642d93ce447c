"""Figures that compare variants with each other and with chance."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from graphfmri.arrays import Array
from graphfmri.errors import plural
from graphfmri.inference.breakdown import by_site
from graphfmri.inference.chance import SIGNIFICANT, chance_level
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Entry, Summary
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    ORANGE,
    WIDTH,
    Exhibit,
    bin_edges,
    canvas,
    colour,
    short,
    wrapped,
)
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.learning_curves import curves

MOST_ROWS = 30
_KERNEL_AXES = ("features.kernel", "graph.wavelet")


def score_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    yield _scores(summary, labels)
    if summary.baseline and len(summary.entries) > 1:
        yield _differences(summary, summary.baseline, labels)
    if summary.ranked[0].p_values:
        yield _permutation_null(summary, labels)
    if shuffled := [entry for entry in summary.ranked if entry.shuffled]:
        yield _shuffle_null(shuffled[0], summary.headline, labels)
    yield from _heat_map(summary, labels)


def unit_of(metric: Metric) -> float:
    return 100 if metric.in_percent else 1


def axis_label(metric: Metric) -> str:
    if metric.in_percent:
        return f"{metric.label} (%)"
    return f"{metric.label} (lower is better)" if metric.sign < 0 else metric.label


def forest(names: list[str], rows: Array, colours: list[str], label: str) -> tuple[Figure, Axes]:
    """`rows` holds a value, a lower and an upper bound for each name."""
    texts, positions = [wrapped(name, 28) for name in names], np.arange(len(names))
    lines = max(text.count("\n") for text in texts) + 1
    figure = canvas(0.55 + (0.06 + 0.11 * lines) * len(names))
    axes = figure.subplots()
    axes.hlines(positions, rows[:, 1], rows[:, 2], colors=colours, linewidth=1.1)
    axes.scatter(rows[:, 0], positions, c=colours, s=12, zorder=3)
    axes.set_yticks(positions, texts)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.tick_params("y", length=0)
    return figure, axes


def _leading(summary: Summary) -> tuple[list[Entry], str]:
    hidden = len(summary.ranked) - MOST_ROWS
    entries = [*filter(None, [summary.selected]), *summary.ranked[:MOST_ROWS]]
    return entries, f" The other {hidden} variants are in the table." if hidden > 0 else ""


def _scores(summary: Summary, labels: Labels) -> Exhibit:
    metric, (entries, more) = summary.headline, _leading(summary)
    colours = [ORANGE if entry is summary.selected else BLUE for entry in entries]
    controls = [control for control in summary.controls if not control.is_uninformative]
    entries += controls
    scores, unit = [entry.scores["cv", metric.name] for entry in entries], unit_of(metric)
    rows = unit * np.array([(score.value, *score.interval) for score in scores])
    names = [labels.variant(entry.name) for entry in entries]
    figure, axes = forest(names, rows, colours + [GREY] * len(controls), axis_label(metric))
    chance = chance_level(summary.leader, metric, summary.controls[0])
    axes.axvline(unit * chance, color=GREY, linestyle="--", linewidth=0.7)
    line = (
        "The dashed line is chance." if summary.leader.n_classes else "The dashed line is no skill."
    )
    for position, score in enumerate(scores):
        if np.isfinite(null := score.permuted).any():
            low, high = unit * np.nanquantile(null, [0.025, 0.975])
            axes.barh(position, high - low, 0.6, low, color="#e3e3e3", zorder=0).patches[
                0
            ].sticky_edges.x.clear()
            line = (
                "Grey bars hold 95% of each one's scores with permuted labels, and the dashed line "
                "is the first one's mean of those."
            )
    caption = f"Cross-validated scores with 95% intervals, best first. {line}{more}"
    return Exhibit("scores", "Scores against chance", caption, figure)


def _differences(summary: Summary, baseline: Entry, labels: Labels) -> Exhibit:
    metric, (entries, more) = summary.headline, _leading(summary)
    entries = [entry for entry in entries if entry is not baseline]
    found = [entry.comparisons[metric.name] for entry in entries]
    rows = unit_of(metric) * np.array([(c.difference, c.ci_low, c.ci_high) for c, _ in found])
    colours = [ORANGE if p_holm <= SIGNIFICANT else BLUE for _, p_holm in found]
    label = f"Difference in {metric.in_sentence}{' (points)' * metric.in_percent}"
    figure, axes = forest(
        [labels.variant(e.name) for e in entries], rows, colours, wrapped(label, 30)
    )
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.7)
    caption = (
        f"Paired differences from the baseline ({labels.variant(baseline.name)}), with 95% "
        f"intervals. Those in orange survive Holm's correction.{more}"
    )
    return Exhibit("comparisons", "Paired comparisons", caption, figure)


def site_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    entry, metric = summary.leader, summary.headline
    for split in entry.splits:
        parts = list(by_site(entry, split, None))
        if not 1 < len(parts) <= 2 * MOST_ROWS:
            continue
        scores = [*(part.scores[metric.name] for part in parts), entry.scores[split, metric.name]]
        rows = unit_of(metric) * np.array([(score.value, *score.interval) for score in scores])
        names = [*(f"{part.name} ({part.counts['n_units']})" for part in parts), "All sites"]
        figure, axes = forest(names, rows, [BLUE] * len(parts) + [ORANGE], axis_label(metric))
        chance = chance_level(entry, metric, summary.controls[0], split)
        axes.axvline(unit_of(metric) * chance, color=GREY, linestyle="--", linewidth=0.7)
        kind = "Cross-validated" if split == "cv" else "Hold-out"
        caption = (
            f"{labels.variant(entry.name)}: {kind.lower()} scores with 95% intervals, and each "
            f"site's number of {plural(labels.plan.design.unit_name)}. The dashed line is chance "
            "overall."
        )
        yield Exhibit(
            "sites" + "_holdout" * (split != "cv"), f"{kind} scores by site", caption, figure
        )


def curve_exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    summary, found = analysis.summary, curves(analysis)
    if not found:
        return
    metric, unit = summary.headline, unit_of(summary.headline)
    figure = canvas(2.3 + 0.13 * len(found))
    axes = figure.subplots()
    for index, (name, curve) in enumerate(found.items()):
        scores = [entry.scores["cv", metric.name] for entry in curve.values()]
        values, low, high = unit * np.array([(score.value, *score.interval) for score in scores]).T
        axes.fill_between(list(curve), low, high, color=colour(index), alpha=0.15, linewidth=0)
        axes.plot(list(curve), values, "o-", color=colour(index), lw=1, ms=3, label=short(name, 50))
    chance = chance_level(summary.ranked[0], metric, summary.controls[0])
    axes.axhline(unit * chance, color=GREY, linestyle="--", linewidth=0.7)
    axes.update_datalim([(min(next(iter(found.values()))), unit * chance)])
    axes.autoscale_view()
    sizes = sorted({size for curve in found.values() for size in curve})
    axes.set(xscale="log", xlabel="Training subjects", ylabel=axis_label(metric))
    axes.set_xticks(sizes, list(map(str, sizes)))
    axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(loc="outside upper left", ncols=1 if max(map(len, found)) > 22 else 2)
    caption = (
        "Cross-validated on the same test folds, with 95% intervals. The dashed line is chance."
    )
    yield Exhibit("learning_curve", "Learning curve", caption, figure)


def _null_figure(metric: Metric, observed: float, label: str, nulls: dict[str, Array]) -> Figure:
    figure = canvas(2.1)
    axes = figure.subplots()
    nulls = {name: null[np.isfinite(null)] for name, null in nulls.items()}
    values = unit_of(metric) * np.concatenate(list(nulls.values()))
    distinct = np.unique(values.round(9))
    edges = bin_edges(values, min(30, max(len(values) // 4, 5)))
    if 1 < len(distinct) <= 100 and metric.in_percent:  # or bars would hold unequally many scores
        step = np.diff(distinct).min()
        step *= np.ceil(np.ptp(distinct) / step / 40)
        edges = np.arange(distinct[0] - 1e-6, distinct[-1] + step, step)
    for (name, null), shade in zip(nulls.items(), (GREY, BLUE), strict=False):
        axes.hist(unit_of(metric) * null, edges.tolist(), color=shade, alpha=0.55, label=name)
    axes.axvline(unit_of(metric) * observed, color=ORANGE, label=label)
    axes.set(xlabel=axis_label(metric), ylabel="Count")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(loc="outside upper center", ncols=3, handlelength=1, columnspacing=1)
    return figure


def _permutation_null(summary: Summary, labels: Labels) -> Exhibit:
    metric, best = summary.headline, summary.ranked[0]
    key = "cv", metric.name
    score = best.scores[key]
    nulls = {"Permuted labels": score.permuted}
    if len(summary.variants) > 1:
        family = np.array([entry.scores[key].gains[1:] for entry in summary.variants])
        nulls["Their best variant"] = score.on_true_scale(family.max(axis=0))
    figure = _null_figure(metric, score.by_target[0], "True labels", nulls)
    own, familywise = map(wording.p_value, best.p_values[key])
    allowing = f", and {familywise} after allowing for all variants" * (len(nulls) > 1)
    caption = f"{labels.variant(best.name)}: p = {own}{allowing}."
    return Exhibit("permutations", "The permutation null", caption, figure)


def _shuffle_null(entry: Entry, metric: Metric, labels: Labels) -> Exhibit:
    observed, shuffled = entry.scores["cv", metric.name].value, entry.shuffled[metric.name]
    figure = _null_figure(metric, observed, "Real graph", {"Shuffled graphs": shuffled})
    caption = (
        f"{labels.variant(entry.name)}, on graphs with the same spectrum but shuffled nodes: "
        f"p = {wording.p_value(entry.shuffle_p_value(metric))}."
    )
    return Exhibit("shuffles", "Does the graph matter?", caption, figure)


def _heat_map(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    metric, config = summary.headline, labels.plan.config
    axis = next((key for key in _KERNEL_AXES if key in config.axes), None)
    if axis is None:
        return
    cells: dict[str, dict[str, float]] = {}
    for entry, variant in zip(summary.variants, config.variants, strict=True):
        if kernel := variant.axes[axis]:
            row = labels.variant(entry.name, without=axis)
            cells.setdefault(row, {})[kernel] = entry.scores["cv", metric.name].value
    best = sorted(cells, key=lambda row: -max(metric.sign * v for v in cells[row].values()))
    rows = [row for row in cells if row in best[:MOST_ROWS]]
    columns = list(dict.fromkeys(kernel for row in rows for kernel in cells[row]))
    values = np.array([[cells[row].get(kernel, np.nan) for kernel in columns] for row in rows])
    figure = canvas(0.6 + 0.36 * len(rows), max(WIDTH, 1.4 + 0.42 * len(columns)))
    axes = figure.subplots()
    merit = metric.sign * values
    axes.imshow(merit, cmap="Blues", aspect="auto")
    dark = merit > 0.4 * np.nanmin(merit) + 0.6 * np.nanmax(merit)
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            ink = "white" if dark[row, column] else "black"
            text = wording.figure(value, metric)
            axes.text(column, row, text, ha="center", va="center", color=ink, size=6)
    names = [labels.value(axis, name) or name.replace("_", " ") for name in columns]
    axes.set_xticks(range(len(columns)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), [wrapped(row) for row in rows])
    axes.spines[:].set_visible(False)
    caption = (
        f"Cross-validated {metric.in_sentence}; darker is better. The colours span this table "
        "alone, so read the intervals above before trusting a difference."
    )
    yield Exhibit("graph_by_kernel", "Graph by kernel", caption, figure)
