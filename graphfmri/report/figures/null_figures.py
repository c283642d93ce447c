"""The best score against its null distributions: of permuted labels, and of shuffled graphs."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Entry, Summary
from graphfmri.report.figures.drawing import BLUE, GREY, ORANGE, Exhibit, bin_edges, canvas
from graphfmri.report.figures.score_figures import axis_label, axis_scale
from graphfmri.report.text import number_formats
from graphfmri.report.text.display_names import Labels

_MOST_DISCRETE_SCORES = 100  # a null with more different values is binned as if continuous
_MOST_DISCRETE_BINS = 40


def null_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figures `permutations` and `shuffles`, each for the best variant that has them."""
    if summary.ranked[0].p_values:
        yield _permutation_null(summary, labels)
    with_shuffles = [entry for entry in summary.ranked if entry.shuffled]
    if with_shuffles:
        yield _shuffle_null(with_shuffles[0], summary.headline, labels)


def _permutation_null(summary: Summary, labels: Labels) -> Exhibit:
    metric = summary.headline
    best = summary.ranked[0]
    key = ("cv", metric.name)
    score = best.scores[key]
    p_value, p_familywise = best.p_values[key]
    nulls = {"Permuted labels": score.permuted}
    caption = f"{labels.variant(best.name)}: p = {number_formats.p_value(p_value)}"
    if len(summary.variants) > 1:
        # (n_variants, n_permutations); target 0 is the truth
        permuted_gains = np.array([entry.scores[key].gains[1:] for entry in summary.variants])
        nulls["Their best variant"] = score.on_true_scale(permuted_gains.max(axis=0))
        caption += f", and {number_formats.p_value(p_familywise)} after allowing for all variants"
    figure = _histograms(nulls, metric, observed=score.by_target[0], observed_label="True labels")
    return Exhibit("permutations", "The permutation null", f"{caption}.", figure)


def _shuffle_null(entry: Entry, metric: Metric, labels: Labels) -> Exhibit:
    figure = _histograms(
        {"Shuffled graphs": entry.shuffled["cv", metric.name]},
        metric,
        observed=entry.scores["cv", metric.name].value,
        observed_label="Real graph",
    )
    caption = (
        f"{labels.variant(entry.name)}, on graphs with the same spectrum but shuffled nodes: "
        f"p = {number_formats.p_value(entry.shuffle_p_value(metric, 'cv'))}."
    )
    return Exhibit("shuffles", "Does the graph matter?", caption, figure)


def _histograms(
    nulls: dict[str, Array], metric: Metric, observed: float, observed_label: str
) -> Figure:
    """Return one or two null distributions on the same bins, with a line at the observed score."""
    scale = axis_scale(metric)
    shown = {name: scale * null[np.isfinite(null)] for name, null in nulls.items()}
    edges = _null_bin_edges(np.concatenate(list(shown.values())), metric)

    figure = canvas(2.1)
    axes = figure.subplots()
    for (name, scores), shade in zip(shown.items(), (GREY, BLUE), strict=False):
        axes.hist(scores, edges.tolist(), color=shade, alpha=0.55, label=name)
    axes.axvline(scale * observed, color=ORANGE, label=observed_label)
    axes.set(xlabel=axis_label(metric), ylabel="Count")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(loc="outside upper center", ncols=3, handlelength=1, columnspacing=1)
    return figure


def _null_bin_edges(scores: Array, metric: Metric) -> Array:
    """Return the edges of the bins for these scores.

    An accuracy moves in steps: of 2.5 points with 40 samples. A bin is then a whole number of steps
    wide, or else some bars would hold two possible scores and their neighbours only one.
    """
    distinct = np.unique(scores.round(9))
    is_discrete = metric.in_percent and 1 < len(distinct) <= _MOST_DISCRETE_SCORES
    if not is_discrete:
        n_bins = min(30, max(len(scores) // 4, 5))
        return bin_edges(scores, n_bins)
    step = np.diff(distinct).min()
    width = step * np.ceil(np.ptp(distinct) / step / _MOST_DISCRETE_BINS)
    start = distinct[0] - 1e-6  # so that no score lies on an edge
    return np.arange(start, distinct[-1] + width, width)
