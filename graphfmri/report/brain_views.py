"""An atlas seen from the side, the back and the top, in millimetres."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from graphfmri.arrays import Array
from graphfmri.report.drawing import GREY
from graphfmri.signals.labels import Volume

View = tuple[Axes, list[int]]
"""Axes, and the two coordinates that they show."""

_VIEWS = [([1, 2], "back", "front"), ([0, 2], "L", "R"), ([0, 1], "L", "R")]


def outlines(part: SubFigure, atlas: Volume) -> list[View]:
    """Three axes with the atlas's silhouette."""
    points = _voxel_positions(atlas)
    widths = [np.ptp(points[:, plane[0]]) + 30 for plane, _, _ in _VIEWS]
    views = []
    for axes, (plane, left, right) in zip(
        part.subplots(1, 3, width_ratios=widths), _VIEWS, strict=True
    ):
        x, y, cells = _cells(points, plane, atlas)
        inside = np.zeros((len(x), len(y)), dtype=bool)
        inside[cells] = True
        smooth = ndimage.gaussian_filter(ndimage.binary_fill_holes(inside).astype(float), 0.8)
        axes.contour(x, y, smooth.T, [0.4], colors=GREY, linewidths=0.7)
        axes.set_aspect("equal")
        axes.set_axis_off()
        for position, text, side in ((0, left, "left"), (1, right, "right")):
            axes.text(position, 0.02, text, transform=axes.transAxes, color=GREY, ha=side)
        views.append((axes, plane))
    return views


def positions(atlas: Volume, centroids: Array) -> Array:
    """Where to mark each region on the left and on the right, (2, n_regions, 3).

    The two are its centroid, unless it is bilateral: then that would lie on the midline.
    """
    points, regions = _voxel_positions(atlas), atlas.nodes[atlas.nodes > 0].astype(int) - 1
    halves = (points[:, 0] > 0).astype(int), regions
    sizes, sums = np.zeros((2, atlas.n_nodes)), np.zeros((2, atlas.n_nodes, 3))
    np.add.at(sizes, halves, 1)
    np.add.at(sums, halves, points)
    bilateral = sizes.min(axis=0) > 0.25 * sizes.sum(axis=0)
    return np.where(bilateral[:, None], sums / np.maximum(sizes, 1)[..., None], centroids)


def project(view: View, atlas: Volume, centroids: Array, values: Array) -> None:
    """Draw the strongest value along each line of sight; each region of `atlas` is a voxel."""
    axes, plane = view
    x, y, cells = _cells(centroids, plane, atlas)
    highest, lowest = np.zeros((2, len(x), len(y)))
    np.maximum.at(highest, cells, values)
    np.minimum.at(lowest, cells, values)
    image = np.ma.masked_equal(np.where(highest >= -lowest, highest, lowest).T, 0)
    limit = np.abs(values).max() or 1
    axes.pcolormesh(x, y, image, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)


def _voxel_positions(atlas: Volume) -> Array:
    return np.asarray(apply_affine(atlas.affine, np.argwhere(atlas.nodes > 0)))


def _cells(
    points: Array, plane: list[int], atlas: Volume
) -> tuple[Array, Array, tuple[Array, ...]]:
    """The centres of a voxel-sized grid around the points, and the cell of each point."""
    step = voxel_sizes(atlas.affine).max()
    corner = points[:, plane].min(axis=0) - 2 * step
    cells = np.rint((points[:, plane] - corner) / step).astype(int)
    x, y = (corner[axis] + step * np.arange(cells[:, axis].max() + 3) for axis in (0, 1))
    return x, y, tuple(cells.T)
