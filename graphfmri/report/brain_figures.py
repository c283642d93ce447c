"""Figures of what a model relies on: on the brain where there is an atlas, and as matrices."""

from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import counted
from graphfmri.inference.relevance import Relevance
from graphfmri.report.brain_views import View, outlines, positions, project
from graphfmri.report.drawing import BLUE, GREY, ORANGE, Exhibit, canvas, short
from graphfmri.report.formats import Table
from graphfmri.report.wording import UNDEFINED
from graphfmri.signals.labels import Volume
from graphfmri.study.domain import Voxels

_STRONGEST = 25
_LISTED = 12
_TITLES = {"pattern": "Activation pattern", "weight": "Weights"}
_MOST_NAMES = 30


def relevance_exhibit(relevance: Relevance, frame: pd.DataFrame, name: str) -> Exhibit:
    arm = relevance.arm
    maps, layers = {key: relevance.located(key) for key in _TITLES}, relevance.columns.layers
    domain = arm.study.domain
    atlas, centroids = domain.volume, np.asarray(domain.coordinates)
    if relevance.columns.of == "edges":
        figure, caption = _edges(maps, layers, domain.names, atlas, centroids)
    elif atlas is None:
        figure, caption = _region_matrices(maps, layers, domain.names)
    elif isinstance(domain, Voxels):
        figure, caption = _voxels(maps, atlas, centroids)
    else:
        figure, caption = _regions(maps, layers, atlas, centroids)
    others = " The other outputs are in the CSV file." if len(relevance.outputs) > 1 else ""
    caption = (
        f"{caption} Positive values speak for {relevance.outputs[0]}. Means over "
        f"{counted(relevance.n_folds, 'training fold')}.{others}"
    )
    title = f"What {arm.name} relies on"
    return Exhibit(name, title, caption, figure, _strongest(frame, len(layers) > 1))


def _strongest(frame: pd.DataFrame, layered: bool) -> Table:
    places = [*(["layer"] if layered else []), *(c for c in frame if c.startswith("region"))]
    rows = [
        [
            *(str(row[place]) for place in places),
            *(f"{row['pattern']:+.3g}", _share(row["pattern_stability"])),
            *(f"{row['weight']:+.3g}", _share(row["weight_stability"])),
        ]
        for _, row in frame.head(_LISTED).iterrows()
    ]
    header = [place.split("_")[0].capitalize() for place in places]
    figures = ["Pattern", "Folds agreeing", "Weight", "Folds agreeing"]
    return Table(
        "The strongest patterns, and the share of folds with their sign",
        header + figures,
        rows,
        len(places),
    )


def _share(value: float) -> str:
    return f"{value:.0%}" if np.isfinite(value) else UNDEFINED


def _edges(
    maps: Arrays, layers: list[str], names: list[str], atlas: Volume | None, centroids: Array
) -> tuple[Figure, str]:
    layer = int((maps["weight"] ** 2).sum(axis=(1, 2)).argmax())
    heights = [3.2, 2.3] if atlas else [3.2]
    figure = canvas(sum(heights))
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (key, found) in zip(parts[0].subplots(1, 2), maps.items(), strict=True):
        _matrix(axes, found[layer], _TITLES[key], names, names, "equal")
        axes.set_ylabel("" if len(names) <= _MOST_NAMES else "Region")
    caption = (
        f"Every edge in the most used band, {layers[layer]}" if len(layers) > 1 else "Every edge"
    )
    if atlas is None:
        return figure, f"{caption}."
    pattern, sides = np.triu(maps["pattern"][layer], 1), positions(atlas, centroids)
    strongest = np.argsort(-np.abs(pattern), axis=None)[
        : min(_STRONGEST, np.count_nonzero(pattern))
    ]
    for axes, plane in outlines(parts[1], atlas):
        points = sides[:, :, plane]
        axes.scatter(points[..., 0], points[..., 1], s=2, color=GREY, linewidths=0)
        for ends in np.column_stack(np.unravel_index(strongest, pattern.shape)):
            colour = ORANGE if pattern[*ends] > 0 else BLUE
            axes.plot(*points[:, ends].T, "o-", color=colour, linewidth=1, markersize=2.5)
    return figure, f"{caption}, and the pattern's {len(strongest)} strongest (orange is positive)."


def _region_matrices(maps: Arrays, layers: list[str], names: list[str]) -> tuple[Figure, str]:
    figure = canvas(2 * (0.9 + 0.13 * len(layers)))
    for axes, (key, found) in zip(figure.subplots(2), maps.items(), strict=True):
        _matrix(axes, found, _TITLES[key], layers, names, "auto")
    return figure, "Every region. Name a parcellation to see them on the brain."


def _matrix(
    axes: Axes,
    values: Array,
    title: str,
    rows: list[str],
    columns: list[str],
    aspect: Literal["equal", "auto"],
) -> None:
    limit = np.abs(values).max() or 1
    extent = (0.5, len(columns) + 0.5, len(rows) + 0.5, 0.5)
    image = axes.imshow(
        values,
        "RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=extent,
        aspect=aspect,
        interpolation="none",
    )
    axes.figure.colorbar(image, shrink=0.8, aspect=25 if aspect == "equal" else 6)
    axes.set(title=title, xlabel="Region")
    axes.spines[:].set_visible(False)
    if len(columns) <= _MOST_NAMES:
        axes.set_xticks(
            range(1, len(columns) + 1), [short(c, 14) for c in columns], rotation=90, size=6
        )
    if len(rows) <= _MOST_NAMES:
        axes.set_yticks(range(1, len(rows) + 1), [short(row, 28) for row in rows], size=6)


def _brain_rows(atlas: Volume) -> tuple[Figure, dict[str, list[View]]]:
    figure = canvas(4.9)
    rows = {}
    for part, (key, title) in zip(
        figure.subfigures(2, squeeze=False)[:, 0], _TITLES.items(), strict=True
    ):
        part.suptitle(title)
        rows[key] = outlines(part, atlas)
    return figure, rows


def _voxels(maps: Arrays, atlas: Volume, centroids: Array) -> tuple[Figure, str]:
    figure, rows = _brain_rows(atlas)
    for key, views in rows.items():
        for view in views:
            project(view, atlas, centroids, maps[key][0])
    return figure, "The strongest voxel along each line of sight; red is positive."


def _regions(
    maps: Arrays, layers: list[str], atlas: Volume, centroids: Array
) -> tuple[Figure, str]:
    sides = positions(atlas, centroids)
    strongest = {key: np.argsort(-np.abs(m).max(axis=0))[:_STRONGEST] for key, m in maps.items()}
    layer_of = {key: np.abs(m).argmax(axis=0)[strongest[key]] for key, m in maps.items()}
    used = np.unique(list(layer_of.values()))
    palette = colormaps["tab10" if len(used) <= 10 else "tab20"](np.arange(len(used)) % 20)
    figure, rows = _brain_rows(atlas)
    for key, views in rows.items():
        values = maps[key][layer_of[key], strongest[key]]
        colours = palette[np.searchsorted(used, layer_of[key])]
        sizes = 70 * (values / (np.abs(values).max() or 1)) ** 2
        signs = ("^", values > 0, ORANGE), ("v", values < 0, BLUE)
        for (axes, plane), side, (marker, own, plain) in product(views, sides, signs):
            x, y = side[strongest[key][own]][:, plane].T
            colour = colours[own] if len(layers) > 1 else plain
            axes.scatter(
                x, y, sizes[own], colour, marker=marker, edgecolors="white", linewidths=0.3
            )
    caption = (
        f"The {len(values)} strongest regions, on both sides if bilateral. Triangles show the sign."
    )
    if len(layers) == 1:
        return figure, caption
    handles = [Line2D([], [], marker="s", linestyle="", color=colour) for colour in palette]
    labels = [layers[layer] for layer in used]
    figure.legend(
        handles, labels, loc="outside lower center", ncols=6 if len(labels[0]) < 10 else 4
    )
    return (
        figure,
        f"{caption} Each has the colour of its strongest scale; scale 1 is the smoothest.",
    )
