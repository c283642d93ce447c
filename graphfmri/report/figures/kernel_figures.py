"""Wavelet kernels: their filters on a graph's spectrum, and the scores of a sweep over them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from graphfmri.arrays import Array
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Entry, Summary
from graphfmri.numerics.graphs.kernels import eigenvalues_per_filter, filter_bank
from graphfmri.numerics.graphs.wavelets import Bank
from graphfmri.report.figures.drawing import WIDTH, Exhibit, canvas, colour, wrapped
from graphfmri.report.figures.score_figures import MOST_ROWS
from graphfmri.report.text import number_formats
from graphfmri.report.text.display_names import Labels

_KERNEL_AXES = ("features.kernel", "graph.wavelet")
_POINTS_ON_A_CURVE = 400
_MOST_FILTERS_IN_A_LEGEND = 12


def filter_exhibits(entries: list[Entry], labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `kernels`, for the first entry that has a filter bank on a group graph."""
    for entry in entries:
        if entry.arm is None:
            continue
        features = entry.arm.features
        bank = features.method.bank(features.builder)
        if bank is None:
            continue
        caption = (
            f"The {bank.kernel} filters ({labels.variant(entry.name)}). Ticks mark the graph's "
            "eigenvalues, and the legend counts those that each filter passes."
        )
        yield Exhibit("kernels", "The kernels on the graph's spectrum", caption, _filters(bank))
        return


def _filters(bank: Bank) -> Figure:
    """Return each filter's response as a curve, above a tick for each eigenvalue."""
    eigenvalues = bank.eigenvalues
    points = np.union1d(np.linspace(0, eigenvalues[-1], _POINTS_ON_A_CURVE), eigenvalues)
    curves = filter_bank(bank.kernel, eigenvalues, len(bank.responses), points)
    counts = eigenvalues_per_filter(bank.responses)

    figure = canvas(2.2)
    axes = figure.subplots()
    peak = curves.max()
    axes.vlines(eigenvalues, -0.1 * peak, -0.02 * peak, colors="black", linewidth=0.3)
    for index, (curve, count) in enumerate(zip(curves, counts, strict=True)):
        axes.plot(points, curve, color=colour(index), lw=1, label=f"scale {index + 1} ({count})")
    axes.set(xlabel="Eigenvalue of the Laplacian (smooth to rough)", ylabel="Response")
    if len(curves) <= _MOST_FILTERS_IN_A_LEGEND:
        figure.legend(loc="outside upper center", ncols=3, handlelength=1.2)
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
    figure = _shaded_table(scores, metric, row_names=list(rows), column_names=kernel_names)
    caption = (
        f"Cross-validated {metric.in_sentence}; darker is better. The colours span this table "
        "alone, so read the intervals above before trusting a difference."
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
            rows[name][kernel] = entry.scores["cv", metric.name].value

    def best_merit(name: str) -> float:
        return max(metric.sign * score for score in rows[name].values())

    best_rows = sorted(rows, key=lambda name: -best_merit(name))[:MOST_ROWS]
    return {name: row for name, row in rows.items() if name in best_rows}


def _shaded_table(
    scores: Array, metric: Metric, row_names: list[str], column_names: list[str]
) -> Figure:
    """Return (n_rows, n_columns) scores as numbers on cells, which are darker where better."""
    n_rows, n_columns = scores.shape
    figure = canvas(height=0.6 + 0.36 * n_rows, width=max(WIDTH, 1.4 + 0.42 * n_columns))
    axes = figure.subplots()
    merit = metric.sign * scores
    axes.imshow(merit, cmap="Blues", aspect="auto")
    is_dark = merit > 0.4 * np.nanmin(merit) + 0.6 * np.nanmax(merit)
    for (row, column), score in np.ndenumerate(scores):
        if np.isfinite(score):
            ink = "white" if is_dark[row, column] else "black"
            text = number_formats.number_with_unit(score, metric)
            axes.text(column, row, text, ha="center", va="center", color=ink, size=6)
    axes.set_xticks(range(n_columns), column_names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(n_rows), [wrapped(name) for name in row_names])
    axes.spines[:].set_visible(False)
    return figure
