"""Wavelet kernels: their filters on a graph's spectrum, and the scores of a sweep over them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Summary
from graphfmri.numerics.graphs.kernels import eigenvalues_per_filter, filter_bank
from graphfmri.numerics.graphs.wavelets import Bank
from graphfmri.report.figures.captions import best_first, why_this_variant
from graphfmri.report.figures.drawing import (
    BLUE,
    WIDTH,
    Exhibit,
    add_legend,
    canvas,
    colour,
    wrapped,
)
from graphfmri.report.figures.score_figures import MOST_ROWS, axis_label, axis_scale
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.number_formats import name_in_sentence, number_with_unit
from graphfmri.report.text.wording import SPLIT_NAMES

_KERNEL_AXES = ("features.kernel", "graph.wavelet")
_POINTS_ON_A_CURVE = 400
_MOST_FILTERS_IN_A_LEGEND = 12


def filter_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `kernels`, for the best variant that has a filter bank on a group graph."""
    for entry in best_first(summary):
        if entry.arm is None:
            continue
        features = entry.arm.features
        bank = features.method.bank(features.builder)
        if bank is None:
            continue
        kernel = bank.kernel.replace("_", " ")
        caption = f"The wavelet filters ({kernel}) of '{labels.variant(entry.name)}'."
        caption += why_this_variant(entry, summary, labels, having="wavelets on a group graph")
        caption += " Each curve shows which of the graph's frequencies one scale keeps."
        if len(bank.responses) <= _MOST_FILTERS_IN_A_LEGEND:
            caption += " In brackets is the number of eigenvalues that it passes."
        yield Exhibit("kernels", "The kernels on the graph's spectrum", caption, _filters(bank))
        return


def _filters(bank: Bank) -> Figure:
    """Return each filter's response as a curve, above a tick for each eigenvalue."""
    eigenvalues = bank.eigenvalues
    points = np.union1d(np.linspace(0, eigenvalues[-1], _POINTS_ON_A_CURVE), eigenvalues)
    curves = filter_bank(bank.kernel, eigenvalues, len(bank.responses), points)
    counts = eigenvalues_per_filter(bank.responses)

    figure = canvas(1.9)
    axes = figure.subplots()
    peak = curves.max()
    for index, (curve, count) in enumerate(zip(curves, counts, strict=True)):
        if len(curves) <= _MOST_FILTERS_IN_A_LEGEND:
            label = f"scale {index + 1} ({count})"
            axes.plot(points, curve, color=colour(index), lw=1, label=label)
        else:
            axes.plot(points, curve, color=BLUE, lw=0.6, label=f"{len(curves)} scales")
    axes.plot(
        eigenvalues,
        np.full(len(eigenvalues), -0.06 * peak),
        "|",
        color="black",
        markeredgewidth=0.3,
        label="Eigenvalues",
    )
    axes.set(xlabel="Eigenvalue of the Laplacian (smooth to rough)", ylabel="Response")
    add_legend(figure)
    return figure


def kernel_score_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `graph_by_kernel` if kernels were swept: a column of scores for each."""
    metric = summary.headline
    axis = next((key for key in _KERNEL_AXES if key in labels.plan.config.axes), None)
    if axis is None:
        return
    rows = _scores_by_row_and_kernel(summary, labels, axis)
    kernels = list(dict.fromkeys(kernel for row in rows.values() for kernel in row))
    scores = np.array([[row.get(kernel, np.nan) for kernel in kernels] for row in rows.values()])
    kernel_names = [labels.for_value(axis, name) or name.replace("_", " ") for name in kernels]
    split = summary.reported_split
    low, high = summary.leader.scores[split, metric.name].interval
    figure = _shaded_table(
        scores,
        metric,
        row_names=list(rows),
        column_names=kernel_names,
        least_range=np.nan_to_num(high - low),  # or a difference of 0.001 would look decisive
    )
    caption = (
        f"{SPLIT_NAMES[split]} {name_in_sentence(metric)} with each kernel; darker is better. "
        "Read the intervals in 'Scores against chance' before you trust a difference."
    )
    yield Exhibit("graph_by_kernel", "Graph by kernel", caption, figure)


def _scores_by_row_and_kernel(
    summary: Summary, labels: Labels, axis: str
) -> dict[str, dict[str, float]]:
    """Return the best rows, in the config's order. A row's variants differ only on the axis."""
    metric = summary.headline
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    for entry, variant in zip(summary.variants, labels.plan.config.variants, strict=True):
        kernel = variant.axes[axis]
        if kernel:
            name = labels.variant(entry.name, without=axis)
            rows[name][kernel] = entry.scores[summary.reported_split, metric.name].value

    def best_merit(name: str) -> float:
        return max(metric.sign * score for score in rows[name].values())

    best_rows = sorted(rows, key=lambda name: -best_merit(name))[:MOST_ROWS]
    return {name: row for name, row in rows.items() if name in best_rows}


def _shaded_table(
    scores: Array, metric: Metric, row_names: list[str], column_names: list[str], least_range: float
) -> Figure:
    """Return (n_rows, n_columns) scores as numbers on cells, which are darker where better.

    The colours run from the best score over at least `least_range`.
    """
    n_rows, n_columns = scores.shape
    figure = canvas(height=1 + 0.36 * n_rows, width=max(WIDTH, 1.4 + 0.42 * n_columns))
    axes = figure.subplots()
    merit = metric.sign * scores
    best = np.nanmax(merit)
    colour_range = max(best - np.nanmin(merit), least_range)
    is_dark = merit > best - 0.4 * colour_range
    scale = axis_scale(metric)
    low, high = sorted(metric.sign * scale * np.array([best - colour_range, best]))
    colours = "Blues" if metric.sign > 0 else "Blues_r"
    image = axes.imshow(scale * scores, cmap=colours, vmin=low, vmax=high, aspect="auto")
    bar = figure.colorbar(image, location="top", aspect=35, label=axis_label(metric))
    bar.locator = MaxNLocator(4)
    for (row, column), score in np.ndenumerate(scores):
        if np.isfinite(score):
            ink = "white" if is_dark[row, column] else "black"
            text = number_with_unit(score, metric)
            axes.text(column, row, text, ha="center", va="center", color=ink, size=6)
    axes.set_xticks(range(n_columns), column_names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(n_rows), [wrapped(name) for name in row_names])
    axes.spines[:].set_visible(False)
    return figure
