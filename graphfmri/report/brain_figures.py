"""Figures of what a model relies on: on the brain where there is an atlas, and as matrices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from graphfmri.arrays import Array
from graphfmri.evaluation.relevance import Relevance
from graphfmri.features.recipe import BrainMap
from graphfmri.report.drawing import BLUE, GREY, ORANGE, Exhibit, canvas, short
from graphfmri.report.formats import Table
from graphfmri.report.map_files import located
from graphfmri.signals.atlas import Atlas

_STRONGEST = 25
_LISTED = 12
_TITLES = {"pattern": "Activation pattern", "weight": "Weights"}
_VIEWS = [((1, 2), "back", "front"), ((0, 2), "L", "R"), ((0, 1), "L", "R")]


def relevance_exhibit(relevance: Relevance, frame: pd.DataFrame, name: str) -> Exhibit:
    arm = relevance.arm
    maps = {key: located(relevance, key) for key in _TITLES}
    names, atlas = arm.study.region_names, arm.study.atlas
    if maps["pattern"].kind == "edges":
        figure, caption = _edges(maps, names, atlas)
    elif atlas is None:
        figure, caption = _region_matrices(maps, names)
    else:
        figure, caption = _on_the_brain(maps, atlas, arm.variant.features.method == "voxels")
    others = " The other outputs are in the CSV file." * (len(relevance.outputs) > 1)
    caption = (
        f"{caption} Positive values speak for {relevance.outputs[0]}. Means over "
        f"{relevance.n_folds} training folds.{others}"
    )
    title = f"What {arm.name} relies on"
    return Exhibit(name, title, caption, figure, _strongest(frame, len(maps["pattern"].layers) > 1))


def _strongest(frame: pd.DataFrame, layered: bool) -> Table:
    places = [*(["layer"] * layered), *(c for c in frame if c.startswith("region"))]
    rows = [
        [
            *(str(row[place]) for place in places),
            *(f"{row['pattern']:+.3g}", f"{row['pattern_stability']:.0%}"),
            *(f"{row['weight']:+.3g}", f"{row['weight_stability']:.0%}"),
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


def _edges(maps: dict[str, BrainMap], names: list[str], atlas: Atlas | None) -> tuple[Figure, str]:
    layer = int((maps["weight"].values ** 2).sum(axis=(1, 2)).argmax())
    figure = canvas(5.5 if atlas else 3.2)
    parts = figure.subfigures(
        2 if atlas else 1, squeeze=False, height_ratios=[3.2, 2.3][: 1 + bool(atlas)]
    )
    for axes, (key, found) in zip(parts[0, 0].subplots(1, 2), maps.items(), strict=True):
        _matrix(axes, found.values[layer], _TITLES[key], names, names, "equal")
        axes.set_ylabel("" if len(names) <= 30 else "Region")
    layers = maps["pattern"].layers
    caption = "Every edge" + f" in the most used band, {layers[layer]}" * (len(layers) > 1)
    if atlas is None:
        return figure, f"{caption}."
    pattern = np.triu(maps["pattern"].values[layer], 1)
    strongest = np.argsort(-np.abs(pattern), axis=None)[
        : min(_STRONGEST, np.count_nonzero(pattern))
    ]
    for axes, plane in _outlines(parts[1, 0], atlas):
        axes.scatter(*atlas.centroids[:, plane].T, s=2, color=GREY, linewidths=0)
        for ends in np.column_stack(np.unravel_index(strongest, pattern.shape)):
            colour = ORANGE if pattern[*ends] > 0 else BLUE
            axes.plot(
                *atlas.centroids[ends][:, plane].T, "o-", color=colour, linewidth=1, markersize=2.5
            )
    return figure, f"{caption}, and the pattern's {len(strongest)} strongest (orange is positive)."


def _region_matrices(maps: dict[str, BrainMap], names: list[str]) -> tuple[Figure, str]:
    layers = maps["pattern"].layers
    figure = canvas(2 * (0.9 + 0.13 * len(layers)))
    for axes, (key, found) in zip(figure.subplots(2), maps.items(), strict=True):
        _matrix(axes, found.values, _TITLES[key], layers, names, "auto")
    return figure, "Every region. Name a parcellation to see them on the brain."


def _matrix(
    axes: Axes, values: Array, title: str, rows: list[str], columns: list[str], aspect: str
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
        interpolation="none",  # type: ignore[arg-type]
    )
    axes.figure.colorbar(image, shrink=0.8, aspect=25 if aspect == "equal" else 6)
    axes.set(title=title, xlabel="Region")
    axes.spines[:].set_visible(False)
    if len(columns) <= 30:
        axes.set_xticks(
            range(1, len(columns) + 1), [short(c, 14) for c in columns], rotation=90, size=6
        )
    if len(rows) <= 30:
        axes.set_yticks(range(1, len(rows) + 1), [short(row, 28) for row in rows], size=6)


def _on_the_brain(maps: dict[str, BrainMap], atlas: Atlas, voxels: bool) -> tuple[Figure, str]:
    layers = maps["pattern"].layers
    strongest = {
        key: np.argsort(-np.abs(m.values).max(axis=0))[:_STRONGEST] for key, m in maps.items()
    }
    layer_of = {key: np.abs(m.values).argmax(axis=0) for key, m in maps.items()}
    used = np.unique([layer_of[key][strongest[key]] for key in maps])
    palette = colormaps["tab10" if len(used) <= 10 else "tab20"]
    figure = canvas(4.9)
    for part, (key, found) in zip(figure.subfigures(2), maps.items(), strict=True):
        part.suptitle(_TITLES[key])
        regions = strongest[key]
        values = found.values[layer_of[key][regions], regions]
        colours = palette(np.searchsorted(used, layer_of[key][regions]) % 20)
        sizes = 70 * (values / (np.abs(values).max() or 1)) ** 2
        for axes, plane in _outlines(part, atlas):
            if voxels:
                _project(axes, plane, atlas, found.values[0])
                continue
            for marker, side, plain in (("^", values > 0, ORANGE), ("v", values < 0, BLUE)):
                x, y = atlas.centroids[regions[side]][:, plane].T
                colour = colours[side] if len(layers) > 1 else plain
                axes.scatter(
                    x, y, sizes[side], colour, marker=marker, edgecolors="white", linewidths=0.3
                )
    if voxels:
        return figure, "The strongest voxel along each line of sight; red is positive."
    if len(layers) > 1:
        handles = [
            Line2D([], [], marker="s", linestyle="", color=palette(i % 20))
            for i in range(len(used))
        ]
        labels = [layers[layer] for layer in used]
        figure.legend(
            handles, labels, loc="outside lower center", ncols=6 if len(labels[0]) < 10 else 4
        )
    scales = ", each in the colour of its strongest scale (1 is the smoothest)" * (len(layers) > 1)
    return (
        figure,
        f"The {len(regions)} strongest regions at their centroids{scales}. Triangles point up if positive.",
    )


def _outlines(part: SubFigure, atlas: Atlas) -> list[tuple[Axes, Sequence[int]]]:
    """Axes in millimetres with the atlas's silhouette, from the side, the back and the top."""
    points = apply_affine(atlas.affine, np.argwhere(atlas.volume > 0))
    widths = [np.ptp(points[:, plane[0]]) + 30 for plane, _, _ in _VIEWS]
    views = []
    for axes, (plane, left, right) in zip(
        part.subplots(1, 3, width_ratios=widths), _VIEWS, strict=True
    ):
        x, y = (_bin_edges(points[:, axis], atlas) for axis in plane)
        filled = ndimage.binary_fill_holes(np.histogram2d(*points[:, plane].T, [x, y])[0] > 0)
        smooth = ndimage.gaussian_filter(filled.astype(float), 0.8)
        axes.contour(
            (x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2, smooth.T, [0.4], colors=GREY, linewidths=0.7
        )
        axes.set_aspect("equal")
        axes.set_axis_off()
        for position, text, side in ((0, left, "left"), (1, right, "right")):
            axes.text(position, 0.02, text, transform=axes.transAxes, color=GREY, ha=side)
        views.append((axes, plane))
    return views  # type: ignore[return-value]


def _bin_edges(coordinates: Array, atlas: Atlas) -> Array:
    step = voxel_sizes(atlas.affine).max()
    return np.arange(coordinates.min() - 2.5 * step, coordinates.max() + 3 * step, step)


def _project(axes: Axes, plane: Sequence[int], atlas: Atlas, values: Array) -> None:
    x, y = (_bin_edges(atlas.centroids[:, axis], atlas) for axis in plane)
    cells = [
        np.digitize(atlas.centroids[:, axis], e) - 1 for axis, e in zip(plane, (x, y), strict=True)
    ]
    highest, lowest = np.zeros((2, len(x) - 1, len(y) - 1))
    np.maximum.at(highest, tuple(cells), values)
    np.minimum.at(lowest, tuple(cells), values)
    limit = np.abs(values).max() or 1
    image = np.where(highest >= -lowest, highest, lowest).T
    extent = (x[0], x[-1], y[0], y[-1])
    axes.imshow(
        np.ma.masked_equal(image, 0),
        "RdBu_r",
        vmin=-limit,
        vmax=limit,
        origin="lower",
        extent=extent,
    )
