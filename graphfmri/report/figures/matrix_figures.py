"""Maps as matrices, ordered and summed up by network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

from graphfmri.arrays import Array, evenly_spaced
from graphfmri.errors import plural
from graphfmri.report.figures.brain_map import BrainMap, region_name
from graphfmri.report.figures.drawing import BLUE, ORANGE, Exhibit, bin_edges, canvas, colour, short

COLOURS = colormaps["RdBu_r"].with_extremes(bad="white")
_MOST_NAMES, _MOST_NUMBERED = 30, 9


def centred_on(centre: float, values: Array, quantile: float = 1) -> CenteredNorm:
    distances = np.abs(values[np.isfinite(values)] - centre)
    return CenteredNorm(centre, (np.quantile(distances, quantile) if len(distances) else 0) or 1)


def edge_matrix(found: BrainMap, name: str) -> Exhibit:
    domain, values, size = found.domain, found.values, len(found.domain)
    strengths = np.nan_to_num(values).sum(axis=1)
    order = np.argsort(domain.network_codes if domain.networks else -strengths, kind="stable")
    grid, above = np.ix_(order, order), np.triu(np.ones((size, size), bool), 1)
    shown = values[grid]
    how = "by network" if domain.networks else "by the sum of their edges"
    caption = f"{found.subject} Regions are ordered {how}."
    if found.survivors is not None:
        shown = np.where(above & (found.highlights[grid] == 0), np.nan, shown)
    figure = canvas(3.3)
    axes = figure.subplots()
    norm = centred_on(found.centre, values, 0.999)
    image = axes.imshow(shown, COLOURS, norm, interpolation="nearest")
    if found.survivors is not None:
        rows, columns = np.nonzero(found.survivors[grid] & above)
        if len(rows) < 0.05 * above.sum() or size <= _MOST_NAMES:
            area = np.clip((120 / size) ** 2, 9 if len(rows) < 100 else 2, 30)
            axes.scatter(columns, rows, area, "none", edgecolors="black", linewidths=0.4)
            survivors = "rings mark edges that"
        else:
            survivors = f"too many to mark, {len(rows)},"
        caption += (
            " Below the diagonal are all edges. Above it are those in a connected set that "
            f"survives correction; {survivors} survive on their own."
        )
    if domain.networks:
        _mark_networks(axes, np.bincount(domain.network_codes), domain.network_names)
    else:
        places = evenly_spaced(size, most=size if size <= _MOST_NAMES else 15)
        names = [short(region_name(domain, int(order[place])), 22) for place in places]
        axes.set_yticks(places, names, size=5)
        axes.set_xticks([])
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5))
    axes.spines[:].set(visible=True, linewidth=0.4)
    _colour_bar(image, found.quantity, found.centre)
    return Exhibit(f"{name}_edges", "Every edge", caption + found.global_remark, figure)


def _mark_networks(axes: Axes, sizes: Array, names: list[str]) -> None:
    ends, total = np.cumsum(sizes) - 0.5, sizes.sum()
    for index, (end, size) in enumerate(zip(ends, sizes, strict=True)):
        style: dict[str, Any] = {
            "color": colour(index),
            "lw": 3,
            "clip_on": False,
            "solid_capstyle": "butt",
        }
        axes.plot(
            [-0.5 - 0.015 * total] * 2, [end - size, end], scalex=False, scaley=False, **style
        )
        axes.plot([end - size, end], [1.015 * total - 0.5] * 2, scalex=False, scaley=False, **style)
    for end in ends[:-1]:
        axes.axhline(end, color="black", linewidth=0.3)
        axes.axvline(end, color="black", linewidth=0.3)
    places, texts = (
        _apart(ends - sizes / 2, min(0.045, 1 / len(sizes)) * total, total),
        [short(n, 22) for n in names],
    )
    axes.set_yticks(places, texts)
    axes.set_xticks(places, texts, rotation=90)
    axes.tick_params(length=0, pad=6, labelsize=6 if len(names) < 20 else 4.5)


def _apart(places: Array, gap: float, total: int) -> Array:
    """The nearest places that are at least `gap` from each other, and inside the matrix."""
    steps = gap * np.arange(len(places))
    return isotonic_regression(places - steps).x.clip(-0.5, total - 0.5 - steps[-1]) + steps


def _colour_bar(image: AxesImage, label: str, centre: float) -> None:
    rows = image.get_size()[0]
    bar = image.axes.figure.colorbar(
        image, shrink=0.6 if rows > 6 else 1, aspect=25 if rows > 6 else 12, pad=0.02, label=label
    )
    bar.set_label(label + ", coloured from its mean" * bool(centre))
    bar.locator = MaxNLocator(5)
    bar.ax.tick_params(labelsize=6, length=2)
    if centre:
        bar.ax.axhline(centre, color="black", linewidth=0.8)


def network_matrix(found: BrainMap, name: str) -> Exhibit:
    names, means = found.domain.network_names, found.network_means
    means = np.where(np.tri(len(names), dtype=bool), means, np.nan)
    marks = None if found.pair_survivors is None else found.pair_survivors & np.isfinite(means)
    figure = _heat(means, marks, names, names, f"Mean {found.quantity}", found.centre, 3.1)
    caption = f"{found.subject} The mean over the edges within and between networks.{_stars(marks)}"
    return Exhibit(f"{name}_networks", "Network by network", caption + found.global_remark, figure)


def overview(maps: dict[str, BrainMap], name: str, subject: str) -> Exhibit:
    """One row for each class, band or scale, and a column for each network."""
    first = next(iter(maps.values()))
    if len(maps) == 1:
        names, marks = first.domain.network_names, first.pair_survivors
        figure = _bars(names, first.network_means, marks, 0, f"Mean {first.quantity}")
        pale = " Pale bars do not survive correction." * (marks is not None)
        return Exhibit(
            f"{name}_overview", "By network", f"{subject} Each network's mean.{pale}", figure
        )

    def own(values: Array) -> Array:
        return np.diag(values) if first.of_edges else values

    means = np.array([own(found.network_means) for found in maps.values()])
    tested = [own(m.pair_survivors) for m in maps.values() if m.pair_survivors is not None]
    marks, height = (
        np.array(tested) if tested else None,
        1.1 + min(0.25, 3.4 / len(maps)) * len(maps),
    )
    figure = _heat(
        means, marks, list(maps), first.domain.network_names, f"Mean {first.quantity}", 0, height
    )
    within = (
        "the edges within each network"
        if first.of_edges
        else f"each network's {plural(first.domain.noun)}"
    )
    return Exhibit(
        f"{name}_overview",
        "By network",
        f"{subject} The mean over {within}.{_stars(marks)}",
        figure,
    )


def _stars(marks: Array | None) -> str:
    if marks is None:
        return ""
    return " Stars mark what survives correction." if marks.any() else " None survives correction."


def _heat(
    values: Array,
    marks: Array | None,
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    centre: float,
    height: float,
) -> Figure:
    figure = canvas(height)
    axes, norm = figure.subplots(), centred_on(centre, values)
    image = axes.imshow(values, COLOURS, norm, aspect="equal" if rows is columns else "auto")
    for row, column in np.argwhere(marks) if marks is not None else ():
        ink = "white" if abs(float(norm(values[row, column])) - 0.5) > 0.3 else "black"
        axes.scatter(
            column,
            row,
            14 if max(values.shape) <= _MOST_NUMBERED else 8,
            ink,
            marker="*",
            linewidths=0,
        )
    axes.set_yticks(range(len(rows)), [short(row, 24) for row in rows])
    axes.set_xticks(range(len(columns)), [short(column, 22) for column in columns], rotation=90)
    axes.tick_params(length=0, labelsize=6 if max(values.shape) < 20 else 5)
    axes.spines[:].set_visible(False)
    _colour_bar(image, label, centre)
    return figure


def _bars(
    names: list[str], values: Array, marks: Array | None, centre: float, label: str
) -> Figure:
    figure = canvas(0.55 + 0.14 * len(names))
    axes, heights = figure.subplots(), np.nan_to_num(values - centre)
    bars = axes.barh(
        range(len(names)), heights, 0.7, centre, color=np.where(heights > 0, ORANGE, BLUE)
    )
    for bar, survives in zip(bars, () if marks is None else marks, strict=False):
        bar.set_alpha(1 if survives else 0.3)
    axes.set_yticks(range(len(names)), [short(name, 36) for name in names], size=6)
    axes.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    axes.tick_params("y", length=0)
    axes.axvline(centre, color="black", linewidth=0.5)
    return figure


def node_bars(found: BrainMap, name: str) -> Exhibit:
    values, centre = np.nan_to_num(found.values), found.centre * (found.survivors is None)
    top = np.argsort(-np.abs(values - centre), kind="stable")[:15]
    top = top[np.argsort(-values[top], kind="stable")]
    marks = None if found.survivors is None else found.survivors[top]
    names = [region_name(found.domain, node) for node in top]
    figure = _bars(
        names, values[top], marks, centre, found.quantity + ", from its mean" * bool(centre)
    )
    caption = f"{found.subject} The {len(top)} strongest {plural(found.domain.noun)}."
    caption += " Pale bars do not survive correction." * (marks is not None)
    return Exhibit(
        f"{name}_regions", "The strongest", caption + found.global_remark * bool(centre), figure
    )


def global_histogram(found: BrainMap, name: str) -> Exhibit:
    values = found.values[np.triu_indices(len(found.domain), 1)] if found.of_edges else found.values
    figure, noun = canvas(1.7), "edge" if found.of_edges else found.domain.noun
    axes = figure.subplots()
    known = values[np.isfinite(values)]
    axes.hist(known, bin_edges(known, min(60, max(len(values) // 8, 8))).tolist(), color="#b5b5b5")
    axes.axvline(0, color="black", linewidth=0.6, linestyle="--")
    axes.axvline(found.centre, color=ORANGE, label="Mean")
    axes.set(xlabel=found.quantity, ylabel=f"{plural(noun).capitalize()}")
    axes.legend()
    alike = np.mean(np.sign(known) == np.sign(found.centre))
    caption = f"{found.subject} {alike:.0%} of all {plural(noun)} have the sign of their mean."
    return Exhibit(f"{name}_global", "The global effect", caption, figure)
