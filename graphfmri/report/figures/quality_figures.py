"""How the samples differ in length, motion and missing regions."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.report.figures.drawing import BLUE, Exhibit, bin_edges, canvas

_AXIS_LABELS = {
    "volumes": "Volumes used",
    "censored_volumes": "Censored volumes",
    "flat_regions": "Flat regions",
    "missing_regions": "Regions without data",
    "mean_fd": "Mean displacement (mm)",
}
"""By column of `quality.csv`."""
_MOST_BINS = 20
_PANELS_IN_A_ROW = 2


def quality_exhibits(quality: pd.DataFrame) -> Iterator[Exhibit]:
    """Yield the figure `quality`: a histogram of each column that differs between used samples."""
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
    yield Exhibit("quality", "Differences between samples", "From quality.csv.", figure)


def _draw_histogram(axes: Axes, values: Array, label: str, are_counts: bool) -> None:
    if are_counts and np.ptp(values) < _MOST_BINS:
        edges = np.arange(values.min() - 0.5, values.max() + 1)  # a bin around each integer
    else:
        edges = bin_edges(values, _MOST_BINS)
    axes.hist(values, edges.tolist(), color=BLUE)
    axes.set(xlabel=label, ylabel="Samples")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=are_counts))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
