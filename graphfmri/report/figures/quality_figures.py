"""How the samples differ in length, motion and missing regions."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.errors import counted
from graphfmri.inference.summary import Summary
from graphfmri.report.figures.drawing import BLUE, Exhibit, bin_edges, canvas
from graphfmri.report.text.display_names import Labels

_AXIS_LABELS = {
    "volumes": "Volumes used",
    "censored_volumes": "Censored volumes",
    "flat_regions": "Flat regions",
    "missing_regions": "Regions without data",
    "mean_fd": "Mean head motion (mm)",
}
"""By column of `quality.csv`."""
_MOST_BINS = 20
_PANELS_IN_A_ROW = 2


def quality_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `quality`: a histogram of each column that differs between used samples.

    It is of the best variant's study alone. `quality.csv` has a sample once for each study.
    """
    best = labels.plan.arm(summary.contenders[0].name)
    quality = best.study.quality
    used = quality[quality["left_out"] == ""]
    varying = [column for column in _AXIS_LABELS if used[column].nunique() > 1]
    if not varying:
        return
    n_rows = math.ceil(len(varying) / _PANELS_IN_A_ROW)
    n_columns = min(len(varying), _PANELS_IN_A_ROW)
    figure = canvas(1.4 * n_rows)
    for panel, column in enumerate(varying, 1):
        axes = figure.add_subplot(n_rows, n_columns, panel)
        values = used[column].dropna().to_numpy(float)
        _draw_histogram(axes, values, _AXIS_LABELS[column], are_counts=column != "mean_fd")

    caption = f"The {counted(len(used), 'sample')} that were analysed, from quality.csv."
    if not all(study.quality.equals(quality) for study in labels.plan.studies):
        caption += (
            f" Variants read the data in different ways, and this is '{labels.variant(best.name)}'."
        )
    for column in varying:
        n_unknown = int(used[column].isna().sum())
        if n_unknown:
            caption += f" {_AXIS_LABELS[column]} is unknown for {counted(n_unknown, 'sample')}."
    yield Exhibit("quality", "Differences between samples", caption, figure)


def _draw_histogram(axes: Axes, values: Array, label: str, are_counts: bool) -> None:
    if are_counts and np.ptp(values) < _MOST_BINS:
        edges = np.arange(values.min() - 0.5, values.max() + 1)  # a bin around each integer
    else:
        edges = bin_edges(values, _MOST_BINS)
    axes.hist(values, edges.tolist(), color=BLUE)
    axes.set(xlabel=label, ylabel="Samples")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=are_counts))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
