"""Maps as bars: the strongest nodes, and the histogram of a map that is shifted as a whole."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from graphfmri.arrays import Array
from graphfmri.errors import plural
from graphfmri.report.figures.brain_map import BrainMap, region_name
from graphfmri.report.figures.drawing import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    REFERENCE_LINE,
    Exhibit,
    add_legend,
    bin_edges,
    canvas,
    short,
)

PALE_BARS = " Pale bars do not survive correction."
_MOST_NODES = 15
_PALE = 0.3


def signed_bars(
    names: list[str], values: Array, survivors: Array | None, centre: float, label: str
) -> Figure:
    """Return a horizontal bar from the centre to each value: pale if it fails a test."""
    figure = canvas(0.55 + 0.14 * len(names))
    axes = figure.subplots()
    lengths = np.nan_to_num(values - centre)
    colours = np.where(lengths > 0, ORANGE, BLUE)
    bars = axes.barh(range(len(names)), lengths, height=0.7, left=centre, color=colours)
    reference = "the mean" if centre else "0"
    keys: dict[str, Artist] = {}
    if ORANGE in colours:
        keys[f"Above {reference}"] = Patch(color=ORANGE)
    if BLUE in colours:
        keys[f"Below {reference}"] = Patch(color=BLUE)
    if survivors is not None:
        for bar, survives in zip(bars, survivors, strict=True):
            bar.set_alpha(1 if survives else _PALE)
        if not survivors.all():
            keys["Pale: not significant"] = Patch(color=GREY, alpha=_PALE, linewidth=0)
    axes.set_yticks(range(len(names)), [short(name, 36) for name in names], size=6)
    axes.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))  # the first name is at the top
    axes.tick_params("y", length=0)
    axes.axvline(
        centre, color="black", linewidth=0.5, label="Mean of the map" if centre else "Zero"
    )
    add_legend(figure, keys)
    return figure


def node_bars(brain_map: BrainMap, name: str) -> Exhibit:
    """Return the figure `NAME_regions`: the nodes farthest from the centre, highest first."""
    domain = brain_map.domain
    values = np.nan_to_num(brain_map.values)
    centre = 0 if brain_map.is_tested else brain_map.centre  # a test is against 0
    nodes = np.argsort(-np.abs(values - centre), kind="stable")[:_MOST_NODES]
    nodes = nodes[np.argsort(-values[nodes], kind="stable")]
    figure = signed_bars(
        names=[region_name(domain, node) for node in nodes],
        values=values[nodes],
        survivors=None if brain_map.survivors is None else brain_map.survivors[nodes],
        centre=centre,
        label=brain_map.quantity_with_direction,
    )
    caption = f"{brain_map.subject} The {len(nodes)} strongest {plural(domain.noun)}."
    if brain_map.survivors is None:
        caption += brain_map.global_remark
    elif not brain_map.survivors[nodes].all():
        caption += PALE_BARS
    return Exhibit(f"{name}_regions", f"The strongest {plural(domain.noun)}", caption, figure)


def global_histogram(brain_map: BrainMap, name: str) -> Exhibit:
    """Return the figure `NAME_global`: a histogram of all values, with lines at 0 and the mean."""
    if brain_map.of_edges:
        values = brain_map.values[np.triu_indices(len(brain_map.domain), k=1)]
        nouns = "edges"
    else:
        values = brain_map.values
        nouns = plural(brain_map.domain.noun)
    finite = values[np.isfinite(values)]
    n_bins = min(60, max(len(values) // 8, 8))

    figure = canvas(1.7)
    axes = figure.subplots()
    axes.hist(
        finite, bin_edges(finite, n_bins).tolist(), color=LIGHT_GREY, label=nouns.capitalize()
    )
    axes.axvline(0, label="Zero", **REFERENCE_LINE)
    axes.axvline(brain_map.centre, color=ORANGE, label="Mean")
    axes.set(xlabel=brain_map.quantity, ylabel=f"Number of {nouns}")
    add_legend(figure)
    share = np.mean(np.sign(finite) == np.sign(brain_map.centre))
    side = "above" if brain_map.centre > 0 else "below"
    caption = f"{brain_map.subject} Of all {nouns}, {share:.0%} lie {side} 0."
    if brain_map.is_tested:
        caption += " That alone is no test: the table gives the p-value of their mean."
    return Exhibit(f"{name}_global", f"All {nouns} together", caption, figure)
