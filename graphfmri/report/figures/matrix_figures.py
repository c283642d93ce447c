"""Maps as matrices, ordered and summed up by network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

from graphfmri.arrays import Array, evenly_spaced
from graphfmri.data.brain.domain import Domain
from graphfmri.errors import counted, plural
from graphfmri.report.figures.bar_figures import PALE_BARS, signed_bars
from graphfmri.report.figures.brain_map import BrainMap, region_name
from graphfmri.report.figures.drawing import (
    BLUE_TO_RED,
    Exhibit,
    add_legend,
    canvas,
    centred_on,
    colour,
    short,
)

_LARGEST_SMALL_MATRIX = 30
"""Up to this many regions, there is room for every name and every ring."""
_NAMES_ON_A_LARGE_MATRIX = 15
_LARGEST_RINGED_SHARE = 0.05
"""Of a large matrix's edges. More rings would hide the colours."""
_MOST_ROWS_FOR_LARGE_STARS = 9
_COLOUR_QUANTILE = 0.999  # so that one extreme edge does not leave all others pale


def edge_matrix(brain_map: BrainMap, name: str) -> Exhibit:
    """Return the figure `NAME_edges`. After a test, its upper triangle has only the highlights."""
    domain = brain_map.domain
    n_nodes = len(domain)
    if domain.networks:
        order = np.argsort(domain.network_codes, kind="stable")
        ordering = "by network"
    else:
        order = np.argsort(-np.nan_to_num(brain_map.values).sum(axis=1), kind="stable")
        ordering = "by the sum of their edges"
    caption = f"{brain_map.subject} Regions are ordered {ordering}.{domain.network_remark}"

    reordered = np.ix_(order, order)
    above_diagonal = np.triu(np.ones((n_nodes, n_nodes), bool), k=1)
    shown = brain_map.values[reordered]
    if brain_map.is_tested:
        shown = np.where(above_diagonal & (brain_map.highlights[reordered] == 0), np.nan, shown)

    figure = canvas(3.3)
    axes = figure.subplots()
    norm = centred_on(brain_map.centre, brain_map.values, quantile=_COLOUR_QUANTILE)
    # Picking each pixel's value before its colour gives the same picture sooner.
    image = axes.imshow(
        shown, cmap=BLUE_TO_RED, norm=norm, interpolation="nearest", interpolation_stage="data"
    )
    if brain_map.survivors is not None:
        caption += " Below the diagonal are all edges."
        if brain_map.highlights.any():
            caption += " Above it are those that survive correction, alone or in a connected set."
        else:
            caption += " Above it would be those that survive correction, but none does."
        caption += _ring_survivors(axes, brain_map.survivors[reordered] & above_diagonal)
    if domain.networks:
        _mark_networks(axes, np.bincount(domain.network_codes), domain.network_names)
    else:
        _name_regions(axes, domain, order)
    axes.set(xlim=(-0.5, n_nodes - 0.5), ylim=(n_nodes - 0.5, -0.5))
    axes.spines[:].set(visible=True, linewidth=0.4)
    _add_colour_bar(image, brain_map.quantity, brain_map.centre)
    if axes.collections:  # the rings
        add_legend(figure)
    return Exhibit(f"{name}_edges", "Every edge", caption + brain_map.global_remark, figure)


def _ring_survivors(axes: Axes, survivors: Array) -> str:
    """Ring these cells of the upper triangle, if there is room. Return a remark for the caption."""
    n_nodes = len(survivors)
    n_edges = n_nodes * (n_nodes - 1) // 2
    rows, columns = np.nonzero(survivors)
    if not len(rows):
        return ""
    if n_nodes > _LARGEST_SMALL_MATRIX and len(rows) >= _LARGEST_RINGED_SHARE * n_edges:
        return f" {len(rows)} edges survive on their own, which are too many to mark."
    smallest_area = 9 if len(rows) < 100 else 2  # a few rings must be large enough to be found
    area = np.clip((120 / n_nodes) ** 2, smallest_area, 30)
    label = "Survives correction on its own"
    axes.scatter(columns, rows, s=area, c="none", edgecolors="black", linewidths=0.4, label=label)
    return f" Rings mark those that survive alone: {counted(len(rows), 'edge')}."


def _name_regions(axes: Axes, domain: Domain, order: Array) -> None:
    """Name every row of a small matrix, and evenly spaced rows of a large one."""
    n_nodes = len(domain)
    n_names = n_nodes if n_nodes <= _LARGEST_SMALL_MATRIX else _NAMES_ON_A_LARGE_MATRIX
    rows = evenly_spaced(n_nodes, most=n_names)
    names = [short(region_name(domain, int(order[row])), 22) for row in rows]
    axes.set_yticks(rows, names, size=5)
    axes.set_xticks([])


def _mark_networks(axes: Axes, sizes: Array, names: list[str]) -> None:
    """Give each network a coloured stripe and its name on both axes, and rule between them."""
    n_nodes = sizes.sum()
    ends = np.cumsum(sizes) - 0.5  # cell k spans k - 0.5 to k + 0.5
    left_of_matrix = -0.5 - 0.015 * n_nodes
    below_matrix = 1.015 * n_nodes - 0.5
    for code, (end, size) in enumerate(zip(ends, sizes, strict=True)):
        span = [end - size, end]
        stripe: dict[str, Any] = {
            "color": colour(code),
            "lw": 3,
            "clip_on": False,
            "solid_capstyle": "butt",
            "scalex": False,
            "scaley": False,
        }
        axes.plot([left_of_matrix, left_of_matrix], span, **stripe)
        axes.plot(span, [below_matrix, below_matrix], **stripe)
    for end in ends[:-1]:
        axes.axhline(end, color="black", linewidth=0.3)
        axes.axvline(end, color="black", linewidth=0.3)

    line_height = min(0.045, 1 / len(sizes)) * n_nodes
    ticks = _pushed_apart(ends - sizes / 2, distance=line_height, n_nodes=n_nodes)
    texts = [short(name, 22) for name in names]
    axes.set_yticks(ticks, texts)
    axes.set_xticks(ticks, texts, rotation=90)
    axes.tick_params(length=0, pad=6, labelsize=6 if len(names) < 20 else 4.5)


def _pushed_apart(positions: Array, distance: float, n_nodes: int) -> Array:
    """Return the nearest positions that are at least `distance` apart, and inside the matrix.

    x[k + 1] - x[k] ≥ distance just says that x[k] - k · distance never falls, and the nearest such
    sequence in least squares is the isotonic regression.
    """
    offsets = distance * np.arange(len(positions))
    rising = isotonic_regression(positions - offsets).x
    return rising.clip(-0.5, n_nodes - 0.5 - offsets[-1]) + offsets


def network_matrix(brain_map: BrainMap, name: str) -> Exhibit:
    """Return the figure `NAME_networks`: a lower triangle of the means of network pairs."""
    networks = brain_map.domain.network_names
    means = np.where(np.tri(len(networks), dtype=bool), brain_map.network_means, np.nan)
    survivors = None
    if brain_map.pair_survivors is not None:
        survivors = brain_map.pair_survivors & np.isfinite(means)
    figure = _heat_map(
        means,
        survivors,
        row_names=networks,
        column_names=networks,
        label=f"Mean {brain_map.quantity}",
        centre=brain_map.centre,
        height=3.1,
        square_cells=True,
    )
    caption = f"{brain_map.subject} The mean over the edges within and between networks."
    caption += brain_map.domain.network_remark
    caption += _remark_on_stars(survivors) + brain_map.global_remark
    return Exhibit(f"{name}_networks", "Network by network", caption, figure)


def overview(maps: dict[str, BrainMap], name: str, subject: str) -> Exhibit:
    """Return the figure `NAME_overview`: each map's mean in each network.

    Several maps, of classes, bands or scales, are the rows of a heat map. A single one gets bars,
    and must be a map of nodes.
    """
    first = next(iter(maps.values()))
    networks = first.domain.network_names
    label = f"Mean {first.quantity}"
    if len(maps) == 1:
        figure = signed_bars(
            networks, first.network_means, first.pair_survivors, centre=0, label=label
        )
        caption = f"{subject} Each network's mean.{first.domain.network_remark}"
        if first.pair_survivors is not None and not first.pair_survivors.all():
            caption += PALE_BARS
        return Exhibit(f"{name}_overview", "By network", caption, figure)

    means = np.array([_within_networks(row.network_means) for row in maps.values()])
    tested = [row.pair_survivors for row in maps.values() if row.pair_survivors is not None]
    survivors = np.array([_within_networks(row) for row in tested]) if tested else None
    row_height = min(0.25, 3.4 / len(maps))
    figure = _heat_map(
        means,
        survivors,
        row_names=list(maps),
        column_names=networks,
        label=label,
        centre=0,
        height=1.1 + row_height * len(maps),
        square_cells=False,
    )
    if first.of_edges:
        averaged = "the edges within each network"
    else:
        averaged = f"each network's {plural(first.domain.noun)}"
    caption = f"{subject} The mean over {averaged}.{_remark_on_stars(survivors)}"
    caption += first.domain.network_remark
    return Exhibit(f"{name}_overview", "By network", caption, figure)


def _within_networks(by_network: Array) -> Array:
    """Return (n_networks,) values: of those for pairs of networks, the diagonal."""
    return np.diag(by_network) if by_network.ndim == 2 else by_network


def _remark_on_stars(survivors: Array | None) -> str:
    if survivors is None:
        return ""
    if survivors.any():
        return " Stars mark what survives correction."
    return " None survives correction."


def _heat_map(
    values: Array,
    survivors: Array | None,
    *,
    row_names: list[str],
    column_names: list[str],
    label: str,
    centre: float,
    height: float,
    square_cells: bool,
) -> Figure:
    """Return (n_rows, n_columns) values as coloured cells, with a star on each survivor."""
    figure = canvas(height)
    axes = figure.subplots()
    norm = centred_on(centre, values)
    aspect: Any = "equal" if square_cells else "auto"
    image = axes.imshow(values, cmap=BLUE_TO_RED, norm=norm, aspect=aspect)
    if survivors is not None:
        area = 14 if max(values.shape) <= _MOST_ROWS_FOR_LARGE_STARS else 8
        for row, column in np.argwhere(survivors):
            is_dark = abs(float(norm(values[row, column])) - 0.5) > 0.3  # the centre is at 0.5
            ink = "white" if is_dark else "black"
            axes.scatter(column, row, s=area, c=ink, marker="*", linewidths=0)
    axes.set_yticks(range(len(row_names)), [short(name, 24) for name in row_names])
    axes.set_xticks(
        range(len(column_names)), [short(name, 22) for name in column_names], rotation=90
    )
    axes.tick_params(length=0, labelsize=6 if max(values.shape) < 20 else 5)
    axes.spines[:].set_visible(False)
    _add_colour_bar(image, label, centre)
    if survivors is not None and survivors.any():
        star = Line2D([], [], marker="*", linestyle="", color="black", markeredgewidth=0)
        add_legend(figure, {"Survives correction": star})
    return figure


def _add_colour_bar(image: AxesImage, label: str, centre: float) -> None:
    """Add a bar beside the image, with a line at the centre unless that is 0."""
    n_rows, _ = image.get_size()
    is_tall = n_rows > 6
    bar = image.axes.figure.colorbar(
        image,
        shrink=0.6 if is_tall else 1,
        aspect=25 if is_tall else 12,
        pad=0.02,
        label=f"{label}, coloured from its mean" if centre else label,
    )
    bar.locator = MaxNLocator(5)
    bar.ax.tick_params(labelsize=6, length=2)
    if centre:
        bar.ax.axhline(centre, color="black", linewidth=0.8)
