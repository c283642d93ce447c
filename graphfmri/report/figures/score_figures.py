"""Scores with their intervals: by variant, against the baseline variant, by site and by size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from graphfmri.arrays import Array
from graphfmri.errors import counted, plural
from graphfmri.inference.breakdown import by_site
from graphfmri.inference.chance import chance_level
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.scores import Score
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Analysis
from graphfmri.report.figures.captions import BARRED, ON_SPLIT, best_first, subject_of
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    ORANGE,
    PURPLE,
    REFERENCE_LINE,
    Exhibit,
    add_legend,
    canvas,
    colour,
    short,
    wrapped,
)
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.learning_curves import curves
from graphfmri.report.text.number_formats import name_in_sentence, number_with_unit
from graphfmri.report.text.wording import SPLIT_NAMES

MOST_ROWS = 30
"""The most variants in one figure, which then still fits a page."""
_MOST_SITES = 60
_BAND_COLOUR = "#e3e3e3"


class Mark(NamedTuple):
    """A kind of row in a forest plot."""

    label: str
    """What the legend calls it."""
    colour: str


_OF_THE_FINDING = Mark("The finding", ORANGE)
_ELIGIBLE = Mark("Other variants", BLUE)
_BARRED = Mark("Confound left in", PURPLE)
_CONTROL = Mark("Without the scans", GREY)
_DIFFERS = Mark(f"Holm p ≤ {SIGNIFICANT}", ORANGE)
_MAY_NOT_DIFFER = Mark(f"Holm p > {SIGNIFICANT}", BLUE)


def axis_scale(metric: Metric) -> float:
    """Return the factor from a score to its place on an axis: 100 for one shown in per cent."""
    return 100 if metric.in_percent else 1


def axis_label(metric: Metric) -> str:
    """Return the metric's label, with `(%)` or `(lower is better)` where that applies."""
    if metric.in_percent:
        return f"{metric.label} (%)"
    return f"{metric.label} (lower is better)" if metric.sign < 0 else metric.label


def forest(names: list[str], label: str, least_row_height: float = 0) -> tuple[Figure, Axes]:
    """Return an empty forest plot. The names' rows are at 0, 1, ..., from the top."""
    texts = [wrapped(name, 28) for name in names]
    n_lines = max(text.count("\n") for text in texts) + 1
    row_height = max(0.06 + 0.11 * n_lines, least_row_height)
    figure = canvas(0.55 + row_height * len(names))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), texts)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.tick_params("y", length=0)
    return figure, axes


def draw_intervals(
    axes: Axes, rows: Array, marks: list[Mark], heights: Array | None = None
) -> None:
    """Draw a dot and an interval for each of the `rows`, by default at the heights 0, 1, ...

    `rows` is (n_rows, 3): the value, and its lower and upper bound.
    """
    if heights is None:
        heights = np.arange(len(rows))
    for mark in dict.fromkeys(marks):
        has_mark = np.array([other == mark for other in marks])
        values, lows, highs = rows[has_mark].T
        axes.hlines(heights[has_mark], lows, highs, colors=mark.colour, linewidth=1.1)
        axes.scatter(values, heights[has_mark], c=mark.colour, s=12, zorder=3, label=mark.label)


def chance_label(chance: float, metric: Metric) -> str:
    """Return what a legend calls the line at chance, with its value as the finding gives it."""
    return f"Chance: {number_with_unit(chance, metric)}"


def with_bounds(scores: Iterable[Score], metric: Metric) -> Array:
    """Return (n_scores, 3) each value, lower and upper bound, in the units of the axis."""
    return axis_scale(metric) * np.array([(score.value, *score.interval) for score in scores])


def score_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `scores`, and `comparisons` if there is a baseline variant."""
    yield _scores_against_chance(summary, labels)
    if summary.baseline_variant and len(summary.entries) > 1:
        yield _paired_comparisons(summary, summary.baseline_variant, labels)


def _shown_entries(summary: Summary) -> list[Entry]:
    """Return `selected`, if there is one, and then the best variants."""
    best = best_first(summary)[:MOST_ROWS]
    return [summary.selected, *best] if summary.selected else best


def _remark_on_hidden_variants(summary: Summary) -> str:
    n_hidden = len(summary.ranked) - MOST_ROWS
    return f" The table has {counted(n_hidden, 'more variant')}." if n_hidden > 0 else ""


def _mark_of(entry: Entry, summary: Summary) -> Mark:
    if entry is summary.leader:
        return _OF_THE_FINDING
    if entry in summary.eligible:
        return _ELIGIBLE
    return _BARRED if entry in summary.variants else _CONTROL


def _scores_against_chance(summary: Summary, labels: Labels) -> Exhibit:
    metric = summary.headline
    split = summary.reported_split
    scale = axis_scale(metric)
    variants = _shown_entries(summary)
    controls = [
        control
        for control in summary.controls
        if not control.is_uninformative and summary.can_be_compared(control, metric)
    ]
    entries = [*variants, *controls]
    scores = [entry.scores[split, metric.name] for entry in entries]
    marks = [_mark_of(entry, summary) for entry in entries]
    figure, axes = forest([labels.variant(entry.name) for entry in entries], axis_label(metric))
    draw_intervals(axes, with_bounds(scores, metric), marks)
    chance = chance_level(summary.leader, metric, summary.controls[0], split)
    axes.axvline(scale * chance, label=chance_label(chance, metric), **REFERENCE_LINE)

    permuted_rows = [row for row in range(len(variants)) if np.isfinite(scores[row].permuted).any()]
    for row in permuted_rows:
        low, high = scale * np.nanquantile(scores[row].permuted, [0.025, 0.975])
        bars = axes.barh(
            row, high - low, 0.6, left=low, color=_BAND_COLOUR, zorder=0, label="Permuted labels"
        )
        bars.patches[0].sticky_edges.x.clear()  # or the axis would start at the bar, with no margin
    add_legend(figure)

    caption = f"{SPLIT_NAMES[split]} {name_in_sentence(metric)} with 95% intervals."
    if summary.selected:
        caption += " The first row chooses a variant anew in each training set."
    else:
        caption += f" The finding is about '{labels.variant(summary.leader.name)}'."
    if len(summary.eligible) > 1:
        caption += " Variants are in the order of their cross-validated scores"
        caption += "." if split == "cv" else ", since the hold-out must not choose among them."
    if _BARRED in marks:
        caption += f" A variant in purple {BARRED}."
    if permuted_rows:
        caption += (
            " A grey band holds 95% of a variant's scores with permuted labels. The line of "
            "chance is at the mean of those scores in the first row."
        )
    if any(entry.arm and entry.arm.design.kept for entry in variants) and permuted_rows:
        caption += (
            " Labels are permuted only between samples with like confounds, so a variant that "
            "leaves a confound in can score well even then."
        )
    if any(np.isnan(score.value) for score in scores):
        caption += " Where a row has no dot, its score is undefined."
    caption += _remark_on_hidden_variants(summary)
    return Exhibit("scores", "Scores against chance", caption, figure)


def _paired_comparisons(summary: Summary, baseline: Entry, labels: Labels) -> Exhibit:
    metric = summary.headline
    split = summary.reported_split
    entries = [entry for entry in _shown_entries(summary) if entry is not baseline]
    rows = []
    marks = []
    for entry in entries:
        comparison, p_holm = entry.comparisons[split, metric.name]
        rows.append((comparison.difference, comparison.ci_low, comparison.ci_high))
        marks.append(_DIFFERS if p_holm <= SIGNIFICANT else _MAY_NOT_DIFFER)
    label = f"Difference in {name_in_sentence(metric)}"
    if metric.in_percent:
        label += " (points)"
    figure, axes = forest([labels.variant(entry.name) for entry in entries], wrapped(label, 30))
    draw_intervals(axes, axis_scale(metric) * np.array(rows), marks)
    axes.axvline(0, label="No difference", **REFERENCE_LINE)
    add_legend(figure)

    caption = (
        f"Each variant's {name_in_sentence(metric)} {ON_SPLIT[split]}, less that of the "
        f"baseline, '{labels.variant(baseline.name)}', with 95% intervals. To the "
        f"{'right' if metric.sign > 0 else 'left'} of the line, a variant did better."
    )
    if len(summary.entries) > 2:
        caption += (
            " Holm's p allows for making several comparisons and the intervals do not, so go by "
            "the colours."
        )
    n_barred = sum(_mark_of(entry, summary) == _BARRED for entry in entries)
    if n_barred:
        which = "The last row" if n_barred == 1 else f"Each of the last {n_barred} rows"
        caption += f" {which} {BARRED}."
    caption += _remark_on_hidden_variants(summary)
    return Exhibit("comparisons", "Paired comparisons", caption, figure)


def site_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figures `sites_holdout` and `sites`: the leader's score at each of its sites."""
    leader = summary.leader
    metric = summary.headline
    for split in reversed(leader.splits):  # the finding's first
        sites = list(by_site(leader, split, classes=None))
        if not 1 < len(sites) <= _MOST_SITES:
            continue
        names = [f"{site.name} (n = {site.counts['n_units']})" for site in sites]
        scores = [site.scores[metric.name] for site in sites]
        figure, axes = forest([*names, "All sites"], axis_label(metric))
        draw_intervals(
            axes,
            rows=with_bounds([*scores, leader.scores[split, metric.name]], metric),
            marks=[Mark("One site", BLUE)] * len(sites) + [Mark("All sites", ORANGE)],
        )
        chance = chance_level(leader, metric, summary.controls[0], split)
        caption = (
            f"{subject_of(leader, split, labels)} Each site's {name_in_sentence(metric)} has "
            f"its 95% interval, and n counts {plural(labels.plan.design.unit_name)}."
        )
        if metric.scale == "error":
            # Where the target varies more, so do the errors. One line would mislead.
            levels = [*(score.guess.level for score in scores), chance]
            rows = np.arange(len(levels))
            axes.vlines(levels, rows - 0.4, rows + 0.4, colors="black", lw=0.8, label="Chance")
            caption += " Each has its own chance level: the error of predicting without features."
        else:
            place = axis_scale(metric) * chance
            axes.axvline(place, label=chance_label(chance, metric), **REFERENCE_LINE)
            caption += " The line is chance for all sites together, and a single site's may differ."
        add_legend(figure)
        if split != summary.reported_split:
            caption += " The finding is about the hold-out, which is no part of this figure."
        name = "sites" if split == "cv" else "sites_holdout"
        yield Exhibit(name, f"{SPLIT_NAMES[split]} scores by site", caption, figure)


def curve_exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    """Yield the figure `learning_curve`, if several training sizes were tried."""
    curves_by_name = curves(analysis)
    if not curves_by_name:
        return
    summary = analysis.summary
    metric = summary.headline
    figure = canvas(2.2)
    axes = figure.subplots()
    for index, (name, curve) in enumerate(curves_by_name.items()):
        sizes = list(curve)
        scores = [entry.scores["cv", metric.name] for entry in curve.values()]
        values, lows, highs = with_bounds(scores, metric).T
        axes.fill_between(sizes, lows, highs, color=colour(index), alpha=0.15, linewidth=0)
        axes.plot(sizes, values, "o-", color=colour(index), lw=1, ms=3, label=short(name, 50))

    all_sizes = sorted({size for curve in curves_by_name.values() for size in curve})
    chance = chance_level(summary.leader, metric, summary.controls[0])
    place = axis_scale(metric) * chance
    axes.axhline(place, label=chance_label(chance, metric), **REFERENCE_LINE)
    axes.update_datalim([(all_sizes[0], place)])  # so that the line has a margin too
    axes.autoscale_view()
    axes.set(xscale="log", xlabel="Training subjects", ylabel=axis_label(metric))
    axes.set_xticks(all_sizes, [str(size) for size in all_sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    add_legend(figure, {"95% interval": Patch(color=colour(0), alpha=0.15, linewidth=0)})
    caption = (
        f"Cross-validated {name_in_sentence(metric)} with more and more training subjects. "
        "Every size is tested on the same folds."
    )
    if summary.reported_split != "cv":
        caption += " The finding is about the hold-out, which is no part of this figure."
    yield Exhibit("learning_curve", "Learning curve", caption, figure)
