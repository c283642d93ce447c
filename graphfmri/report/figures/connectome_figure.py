"""A map's strongest edges in a glass brain, with a key to its hubs and networks below it."""

import math
from typing import Any

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from nibabel.affines import apply_affine

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.composites import plain_parts
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.report.figures.brain_map import BrainMap, region_name
from graphfmri.report.figures.brain_views import add_colour_bar_below, caveats
from graphfmri.report.figures.drawing import (
    BLUE_TO_RED,
    GREY,
    PALETTE,
    WIDTH,
    Exhibit,
    colour,
    short,
)

_MOST_EDGES = 60  # more would hide each other
_MOST_NODES_AS_SHAPES = 500  # more are one image in the SVG, which would be large and slow
_MOST_HUBS = 6
_HUBS_IN_A_ROW = 2
_NETWORKS_IN_A_ROW = 4
_BRAIN_HEIGHT = 1.75
_ROW_HEIGHT = 0.12


def connectome(brain_map: BrainMap, name: str) -> Exhibit:
    """Return the figure `NAME_connectome`. It leaves out the nodes that have no coordinates."""
    from nilearn.plotting import plot_connectome  # slow to import

    domain = brain_map.domain
    all_positions = _node_positions(domain)
    nodes = np.flatnonzero(np.isfinite(all_positions).all(axis=1))
    positions = all_positions[nodes]
    weights = brain_map.highlights[np.ix_(nodes, nodes)]

    strongest_first = np.sort(np.abs(np.triu(weights)), axis=None)[::-1]
    threshold = strongest_first[:_MOST_EDGES][-1]
    limit = float(strongest_first[0]) or 1
    drawn = np.where(np.abs(weights) >= threshold, weights, 0)
    # After a test, every surviving edge counts towards a hub, drawn or not.
    degrees = np.abs(weights if brain_map.is_tested else drawn).sum(axis=1)
    hubs = [node for node in np.argsort(-degrees, kind="stable")[:_MOST_HUBS] if degrees[node]]

    # Networks are shown only if each can have a colour of its own.
    networks = domain.network_names if len(domain.network_names) <= len(PALETTE) else []
    node_colours = [colour(code) for code in domain.network_codes[nodes]] if networks else GREY

    key_height = _key_height(len(hubs), len(networks))
    figure = Figure((WIDTH, _BRAIN_HEIGHT + key_height))
    key_share = key_height / figure.get_figheight()
    display = plot_connectome(
        drawn,
        positions,
        node_color=node_colours,
        node_size=2 + 45 * degrees / (degrees.max() or 1),
        edge_cmap=BLUE_TO_RED,
        edge_vmin=-limit,
        edge_vmax=limit,
        display_mode="xz",
        axes=figure.add_axes((0.01, key_share, 0.98, 0.99 - key_share)),
        annotate=False,
        alpha=0.35,
        colorbar=False,
        node_kwargs={"linewidths": 0, "rasterized": len(nodes) > _MOST_NODES_AS_SHAPES},
    )
    _thin_the_edges(display)
    _number_the_hubs(display, positions[hubs])
    display.annotate(size=6)
    label = brain_map.highlighted_quantity
    add_colour_bar_below(figure, CenteredNorm(0, limit), label, bottom=key_height - 0.08)
    _list_the_hubs(figure, [region_name(domain, nodes[hub]) for hub in hubs], key_height - 0.52)
    if networks:
        _add_network_legend(figure, networks)

    n_unplaced = np.count_nonzero(np.triu(brain_map.highlights)) - np.count_nonzero(strongest_first)
    caption = _caption(brain_map, int(np.count_nonzero(np.triu(drawn))), int(n_unplaced))
    if networks:
        caption += domain.network_remark
    return Exhibit(f"{name}_connectome", "On the brain", caption, figure)


def _node_positions(domain: Domain) -> Array:
    """Return (n_nodes, 3) where to draw each node, in millimetres; NaN where that is unknown.

    A label in both hemispheres has its centroid on the midline, so its larger half's is taken.
    """
    if not (domain.volume and domain.keeps_series):
        return np.asarray(domain.coordinates)
    if not all(isinstance(part, Volume) for part in plain_parts(domain.volume)):
        return np.asarray(domain.coordinates)
    labels = domain.volume.nodes
    points = apply_affine(domain.volume.affine, np.argwhere(labels > 0))  # (n_voxels, 3)
    node_of_voxel = labels[labels > 0] - 1
    side_of_voxel = (points[:, 0] > 0).astype(int)
    n_nodes = len(domain)
    counts = np.zeros((2, n_nodes))
    sums = np.zeros((2, n_nodes, 3))
    np.add.at(counts, (side_of_voxel, node_of_voxel), 1)
    np.add.at(sums, (side_of_voxel, node_of_voxel), points)
    larger_half = (counts.argmax(axis=0), np.arange(n_nodes))
    n_voxels = counts[larger_half]
    return sums[larger_half] / np.where(n_voxels > 0, n_voxels, np.nan)[:, None]


def _key_height(n_hubs: int, n_networks: int) -> float:
    """Return the inches below the brain: the colour bar, rows of names, and a margin."""
    n_rows = math.ceil(n_hubs / _HUBS_IN_A_ROW) + math.ceil(n_networks / _NETWORKS_IN_A_ROW)
    return 0.42 + _ROW_HEIGHT * n_rows + 0.1


def _thin_the_edges(display: Any) -> None:
    """Scale nilearn's lines, which are meant for a much larger figure."""
    for view in display.axes.values():
        for line in view.ax.lines:
            line.set_linewidth(0.3 * line.get_linewidth())


def _number_the_hubs(display: Any, positions: Array) -> None:
    """Write 1, 2, ... beside these (n_hubs, 3) positions, in both views."""
    visible_axes = {"x": [1, 2], "z": [0, 1]}  # from the side one sees y and z; from above, x and y
    for direction, plane in visible_axes.items():
        for number, position in enumerate(positions, 1):
            display.axes[direction].ax.annotate(
                str(number),
                xy=position[plane],
                xytext=(3, 3),
                textcoords="offset points",
                weight="bold",
                path_effects=[withStroke(linewidth=1.6, foreground="white")],
                zorder=10_000,  # above nilearn's nodes and edges
            )


def _list_the_hubs(figure: Figure, names: list[str], top: float) -> None:
    """Write the numbered names in rows, the first `top` inches above the figure's lower edge."""
    for index, name in enumerate(names):
        row, column = divmod(index, _HUBS_IN_A_ROW)
        x = 0.02 + column / _HUBS_IN_A_ROW
        y = (top - _ROW_HEIGHT * row) / figure.get_figheight()
        figure.text(x, y, f"{index + 1}  {short(name, 39)}", size=5.3)


def _add_network_legend(figure: Figure, networks: list[str]) -> None:
    dots = [
        Line2D([], [], marker="o", ms=3, linestyle="", color=colour(code))
        for code in range(len(networks))
    ]
    figure.legend(
        dots,
        [short(network, 14) for network in networks],
        loc="lower center",
        ncols=_NETWORKS_IN_A_ROW,
        fontsize=6,
        handletextpad=0,
        columnspacing=0.6,
        borderaxespad=0,
        labelspacing=0.3,
    )


def _caption(brain_map: BrainMap, n_drawn: int, n_unplaced: int) -> str:
    """Return the caption. `n_unplaced` highlighted edges end in a node with no coordinates."""
    edges = f"The {n_drawn} strongest edges"
    if brain_map.is_tested:
        n_edges = int(np.count_nonzero(np.triu(brain_map.highlights)))
        edges = f"{n_drawn} of the {n_edges} edges" if n_drawn < n_edges else "All edges"
        edges += " that survive correction, alone or as a connected set"
        if n_drawn + n_unplaced < n_edges:
            edges += ": the strongest"
    caption = f"{brain_map.subject} {edges}."
    if n_unplaced:
        caption += " Regions without coordinates are left out, with their edges."
    return f"{caption} Larger nodes have more edges, and the largest are named.{caveats(brain_map)}"
