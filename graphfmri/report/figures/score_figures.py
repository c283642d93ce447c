"""Scores with their intervals: by variant, against the baseline variant, by site and by size."""

from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from graphfmri.arrays import Array
from graphfmri.errors import plural
from graphfmri.inference.breakdown import by_site
from graphfmri.inference.chance import SIGNIFICANT, chance_level
from graphfmri.inference.metrics import Metric
from graphfmri.inference.scores import Score
from graphfmri.inference.summary import Entry, Summary
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    ORANGE,
    REFERENCE_LINE,
    Exhibit,
    canvas,
    colour,
    short,
    wrapped,
)
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.learning_curves import curves
from graphfmri.report.text.wording import SPLIT_NAMES

MOST_ROWS = 30
"""The most variants in one figure, which then still fits a page."""
_MOST_SITES = 60


def axis_scale(metric: Metric) -> float:
    """Return the factor from a score to its place on an axis: 100 for one shown in per cent."""
    return 100 if metric.in_percent else 1


def axis_label(metric: Metric) -> str:
    """Return the metric's label, with `(%)` or `(lower is better)` where that applies."""
    if metric.in_percent:
        return f"{metric.label} (%)"
    return f"{metric.label} (lower is better)" if metric.sign < 0 else metric.label


def forest(names: list[str], rows: Array, colours: list[str], label: str) -> tuple[Figure, Axes]:
    """Return a forest plot: a dot and an interval for each name, the first at the top.

    `rows` is (n_names, 3): the value, and its lower and upper bound.
    """
    texts = [wrapped(name, 28) for name in names]
    n_lines = max(text.count("\n") for text in texts) + 1
    row_height = 0.06 + 0.11 * n_lines
    positions = np.arange(len(names))
    values, lows, highs = rows.T

    figure = canvas(0.55 + row_height * len(names))
    axes = figure.subplots()
    axes.hlines(positions, lows, highs, colors=colours, linewidth=1.1)
    axes.scatter(values, positions, c=colours, s=12, zorder=3)
    axes.set_yticks(positions, texts)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.tick_params("y", length=0)
    return figure, axes


def _with_bounds(scores: Iterable[Score], metric: Metric) -> Array:
    """Return (n_scores, 3) each value, lower and upper bound, in the units of the axis."""
    return axis_scale(metric) * np.array([(score.value, *score.interval) for score in scores])


def score_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `scores`, and `comparisons` if there is a baseline variant."""
    yield _scores_against_chance(summary, labels)
    if summary.baseline_variant and len(summary.entries) > 1:
        yield _paired_comparisons(summary, summary.baseline_variant, labels)


def _shown_entries(summary: Summary) -> list[Entry]:
    """Return `selected`, if there is one, and then the best variants."""
    best = summary.ranked[:MOST_ROWS]
    return [summary.selected, *best] if summary.selected else best


def _remark_on_hidden_variants(summary: Summary) -> str:
    n_hidden = len(summary.ranked) - MOST_ROWS
    return f" The other {n_hidden} variants are in the table." if n_hidden > 0 else ""


def _scores_against_chance(summary: Summary, labels: Labels) -> Exhibit:
    metric = summary.headline
    scale = axis_scale(metric)
    variants = _shown_entries(summary)
    controls = [control for control in summary.controls if not control.is_uninformative]
    entries = [*variants, *controls]
    scores = [entry.scores["cv", metric.name] for entry in entries]
    colours = [ORANGE if entry is summary.selected else BLUE for entry in variants]
    colours += [GREY] * len(controls)
    figure, axes = forest(
        names=[labels.variant(entry.name) for entry in entries],
        rows=_with_bounds(scores, metric),
        colours=colours,
        label=axis_label(metric),
    )
    chance = chance_level(summary.leader, metric, summary.controls[0])
    axes.axvline(scale * chance, **REFERENCE_LINE)

    permuted_rows = [row for row, score in enumerate(scores) if np.isfinite(score.permuted).any()]
    for row in permuted_rows:
        low, high = scale * np.nanquantile(scores[row].permuted, [0.025, 0.975])
        bars = axes.barh(row, width=high - low, height=0.6, left=low, color="#e3e3e3", zorder=0)
        bars.patches[0].sticky_edges.x.clear()  # or the axis would start at the bar, with no margin

    if permuted_rows:
        key = (
            "Grey bars hold 95% of each one's scores with permuted labels, and the dashed line "
            "is the first one's mean of those."
        )
    elif summary.leader.n_classes:
        key = "The dashed line is chance."
    else:
        key = "The dashed line is no skill."
    caption = f"Cross-validated scores with 95% intervals, best first. {key}"
    caption += _remark_on_hidden_variants(summary)
    return Exhibit("scores", "Scores against chance", caption, figure)


def _paired_comparisons(summary: Summary, baseline: Entry, labels: Labels) -> Exhibit:
    metric = summary.headline
    entries = [entry for entry in _shown_entries(summary) if entry is not baseline]
    rows = []
    colours = []
    for entry in entries:
        comparison, p_holm = entry.comparisons["cv", metric.name]
        rows.append((comparison.difference, comparison.ci_low, comparison.ci_high))
        colours.append(ORANGE if p_holm <= SIGNIFICANT else BLUE)
    label = f"Difference in {metric.in_sentence}"
    if metric.in_percent:
        label += " (points)"
    figure, axes = forest(
        names=[labels.variant(entry.name) for entry in entries],
        rows=axis_scale(metric) * np.array(rows),
        colours=colours,
        label=wrapped(label, 30),
    )
    axes.axvline(0, **REFERENCE_LINE)
    caption = (
        f"Paired differences from the baseline ({labels.variant(baseline.name)}), with 95% "
        "intervals. Those in orange survive Holm's correction."
    )
    caption += _remark_on_hidden_variants(summary)
    return Exhibit("comparisons", "Paired comparisons", caption, figure)


def site_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figures `sites` and `sites_holdout`: the leader's score at each of its sites."""
    leader = summary.leader
    metric = summary.headline
    for split in leader.splits:
        sites = list(by_site(leader, split, classes=None))
        if not 1 < len(sites) <= _MOST_SITES:
            continue
        names = [f"{site.name} ({site.counts['n_units']})" for site in sites]
        scores = [site.scores[metric.name] for site in sites]
        figure, axes = forest(
            names=[*names, "All sites"],
            rows=_with_bounds([*scores, leader.scores[split, metric.name]], metric),
            colours=[BLUE] * len(sites) + [ORANGE],
            label=axis_label(metric),
        )
        chance = chance_level(leader, metric, summary.controls[0], split)
        axes.axvline(axis_scale(metric) * chance, **REFERENCE_LINE)
        split_name = SPLIT_NAMES[split]
        caption = (
            f"{labels.variant(leader.name)}: {split_name.lower()} scores with 95% intervals, and "
            f"each site's number of {plural(labels.plan.design.unit_name)}. The dashed line is "
            "chance overall."
        )
        name = "sites" if split == "cv" else "sites_holdout"
        yield Exhibit(name, f"{split_name} scores by site", caption, figure)


def curve_exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    """Yield the figure `learning_curve`, if several training sizes were tried."""
    curves_by_name = curves(analysis)
    if not curves_by_name:
        return
    summary = analysis.summary
    metric = summary.headline
    figure = canvas(2.3 + 0.13 * len(curves_by_name))
    axes = figure.subplots()
    for index, (name, curve) in enumerate(curves_by_name.items()):
        sizes = list(curve)
        scores = [entry.scores["cv", metric.name] for entry in curve.values()]
        values, lows, highs = _with_bounds(scores, metric).T
        axes.fill_between(sizes, lows, highs, color=colour(index), alpha=0.15, linewidth=0)
        axes.plot(sizes, values, "o-", color=colour(index), lw=1, ms=3, label=short(name, 50))

    all_sizes = sorted({size for curve in curves_by_name.values() for size in curve})
    chance = axis_scale(metric) * chance_level(summary.ranked[0], metric, summary.controls[0])
    axes.axhline(chance, **REFERENCE_LINE)
    axes.update_datalim([(all_sizes[0], chance)])  # so that the line has a margin too
    axes.autoscale_view()
    axes.set(xscale="log", xlabel="Training subjects", ylabel=axis_label(metric))
    axes.set_xticks(all_sizes, [str(size) for size in all_sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    has_long_names = any(len(name) > 22 for name in curves_by_name)
    figure.legend(loc="outside upper left", ncols=1 if has_long_names else 2)
    caption = (
        "Cross-validated on the same test folds, with 95% intervals. The dashed line is chance."
    )
    yield Exhibit("learning_curve", "Learning curve", caption, figure)
