"""The finding's score against its null distributions: of permuted labels, and shuffled graphs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.errors import counted
from graphfmri.inference.chance import verdict
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import Metric
from graphfmri.inference.p_values import SIGNIFICANT, null_evidence, tail_p_value
from graphfmri.inference.summary import Summary
from graphfmri.report.figures.captions import all_repeats, best_first, subject_of, why_this_variant
from graphfmri.report.figures.drawing import (
    BLUE,
    LIGHT_GREY,
    ORANGE,
    Exhibit,
    add_legend,
    bin_edges,
    canvas,
)
from graphfmri.report.figures.score_figures import axis_label, axis_scale
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.number_formats import number_with_unit, p_equals

_MOST_DISCRETE_SCORES = 100  # a null with more different values is binned as if continuous
_MOST_DISCRETE_BINS = 40
_PANEL_HEIGHT = 1.9


class _Null(NamedTuple):
    """The permutations of one variant, or the best of all variants in each."""

    name: str
    scores: Array
    """(n_permutations,)"""
    evidence: Array
    """(n_permutations,) what the test compares: see `inference/guessing.py`."""
    p_value: float


def null_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figures `permutations`, and `shuffles` for the best variant that has any.

    There is none of a score that is undefined, such as the r of a constant prediction.
    """
    key = (summary.reported_split, summary.headline.name)
    score = summary.leader.scores[key]
    if np.isfinite(score.by_target[0]) and np.isfinite(score.permuted).any():
        yield _permutation_null(summary, labels)
    for entry in best_first(summary):
        if entry.shuffled and np.isfinite(entry.shuffled[key]).any():
            yield _shuffle_null(entry, summary, labels)
            return


def _permutation_null(summary: Summary, labels: Labels) -> Exhibit:
    metric = summary.headline
    leader = summary.leader
    split = summary.reported_split
    key = (split, metric.name)
    score = leader.scores[key]
    observed = score.by_target[0]
    p_value, p_familywise = leader.p_values[key]
    nulls = [_Null("Permuted labels", score.permuted, null_evidence(score), p_value)]
    caption = (
        f"{subject_of(leader, split, labels)} The grey bars are its scores after the labels were "
        f"permuted, {counted(len(score.permuted), 'time')}: {p_equals(p_value)}."
    )
    if len(summary.variants) > 1 and not summary.selected:
        family = [entry.scores[key] for entry in summary.variants]
        # (n_variants, n_permutations); target 0 is the truth. As in the test, NaN is no gain.
        gains = np.nan_to_num([variant.gains[1:] for variant in family])
        name = f"Best of {len(family)} variants, permuted"
        best_scores = score.on_true_scale(gains.max(axis=0))
        best_evidence = np.max([null_evidence(variant) for variant in family], axis=0)
        nulls.append(_Null(name, best_scores, best_evidence, p_familywise))
        caption += (
            " The blue outline takes the best of all variants each time, which allows for having "
            f"tried several: family-wise {p_equals(p_familywise)}."
        )

    repeats = all_repeats(leader, split)
    if repeats:
        caption += (
            f" The test is of the first of the {repeats}, whose score the line marks. The table's "
            f"{number_with_unit(score.value, metric)} is the mean of all."
        )
    if not verdict(leader, summary, metric, split).by_permutations:
        caption += (
            f" So few permutations cannot give p ≤ {SIGNIFICANT}, so the finding rests on the "
            "interval."
        )
    scores_show_the_test = all(_is_share_beyond(null, observed, metric) for null in nulls)
    n_panels = 1 if scores_show_the_test else 2
    figure = canvas(_PANEL_HEIGHT * n_panels)
    panels = figure.subplots(n_panels, squeeze=False)[:, 0]
    _draw_scores(
        panels[0],
        {null.name: null.scores for null in nulls},
        metric,
        observed=observed,
        observed_name=f"True labels, first of {repeats}" if repeats else "True labels",
    )
    if not scores_show_the_test:
        _draw_evidence(panels[1], nulls, observed=score.evidence[0])
        caption += (
            " The test does not compare the scores themselves, but the statistic in the lower "
            "panel: each score's gain over chance, divided by its own standard error."
        )
    for axes in panels:
        axes.set_ylabel("Permutations")
    add_legend(figure)
    return Exhibit("permutations", "Scores with permuted labels", caption, figure)


def _is_share_beyond(null: _Null, observed: float, metric: Metric) -> bool:
    """Return whether counting the scores at or beyond the observed one gives the p-value."""
    counted_p_value = tail_p_value(metric.sign * observed, metric.sign * null.scores)
    return bool(np.isclose(counted_p_value, null.p_value, equal_nan=True))


def _shuffle_null(entry: Entry, summary: Summary, labels: Labels) -> Exhibit:
    metric = summary.headline
    split = summary.reported_split
    shuffled = entry.shuffled[split, metric.name]
    figure = canvas(_PANEL_HEIGHT)
    axes = figure.subplots()
    real = entry.scores[split, metric.name].value
    _draw_scores(
        axes, {"Shuffled graphs": shuffled}, metric, observed=real, observed_name="Real graph"
    )
    axes.set_ylabel("Graphs")
    add_legend(figure)
    caption = subject_of(entry, split, labels)
    caption += why_this_variant(entry, summary, labels, having="shuffled graphs")
    caption += (
        f" The bars are its scores on {counted(len(shuffled), 'graph')} with the regions in a "
        "random order. If it matters which regions are connected, the real graph should beat "
        f"them: {p_equals(entry.shuffle_p_value(metric, split))}."
    )
    if 1 / (1 + len(shuffled)) > SIGNIFICANT:
        caption += f" So few shuffles cannot give p ≤ {SIGNIFICANT}."
    return Exhibit("shuffles", "Does the graph matter?", caption, figure)


def _draw_scores(
    axes: Axes, nulls: dict[str, Array], metric: Metric, observed: float, observed_name: str
) -> None:
    """Draw the nulls' scores by their names, and a line at the observed score."""
    scale = axis_scale(metric)
    shown = {name: scale * null[np.isfinite(null)] for name, null in nulls.items()}
    _draw_histograms(axes, shown, _null_bin_edges(np.concatenate(list(shown.values())), metric))
    observed_label = f"{observed_name}: {number_with_unit(observed, metric)}"
    axes.axvline(scale * observed, color=ORANGE, label=observed_label)
    axes.set_xlabel(axis_label(metric))


def _draw_evidence(axes: Axes, nulls: list[_Null], observed: float) -> None:
    """Draw what the permutation test compares. It has no unit, so the first null's SD is one."""
    unit = nulls[0].evidence.std() or 1
    shown = {null.name: null.evidence / unit for null in nulls}
    _draw_histograms(axes, shown, _continuous_bin_edges(np.concatenate(list(shown.values()))))
    axes.axvline(observed / unit, color=ORANGE)
    axes.set_xlabel("Test statistic, in SDs of the permutations")


def _draw_histograms(axes: Axes, nulls: dict[str, Array], edges: Array) -> None:
    """Draw a null as bars, and any second one as an outline."""
    for (name, values), ink in zip(nulls.items(), (LIGHT_GREY, BLUE), strict=False):
        counts, _ = np.histogram(values, edges)
        axes.stairs(counts, edges, label=name, color=ink, fill=ink == LIGHT_GREY)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _continuous_bin_edges(values: Array) -> Array:
    return bin_edges(values, count=min(30, max(len(values) // 4, 5)))


def _null_bin_edges(scores: Array, metric: Metric) -> Array:
    """Return the edges of the bins for these scores.

    An accuracy moves in steps: of 2.5 points with 40 samples. A bin is then a whole number of steps
    wide, or else some bars would hold two possible scores and their neighbours only one.
    """
    distinct = np.unique(scores.round(9))
    is_discrete = metric.in_percent and 1 < len(distinct) <= _MOST_DISCRETE_SCORES
    if not is_discrete:
        return _continuous_bin_edges(scores)
    step = np.diff(distinct).min()
    most_bins = np.clip(len(scores) // 2, 5, _MOST_DISCRETE_BINS)
    width = step * np.ceil(np.ptp(distinct) / step / most_bins)
    start = distinct[0] - step / 2  # so that a bar is centred on its scores
    return np.arange(start, distinct[-1] + width, width)
