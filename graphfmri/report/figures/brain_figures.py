"""Maps on the brain, drawn by nilearn; and which figures a map gets."""

from collections.abc import Iterator

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from nibabel import Nifti1Image
from nibabel.affines import apply_affine

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.errors import plural
from graphfmri.report.figures.brain_map import BrainMap, region_name
from graphfmri.report.figures.drawing import GREY, WIDTH, Exhibit, colour, short
from graphfmri.report.figures.matrix_figures import (
    COLOURS,
    centred_on,
    edge_matrix,
    global_histogram,
    network_matrix,
    node_bars,
)
from graphfmri.report.figures.surface_figures import Box, draw_on_surface, has_mesh

_MOST_EDGES, _HUBS = 60, 6
_MNI_BOX = np.array([[-80, -115, -75], [80, 80, 90]])


def map_exhibits(found: BrainMap, name: str) -> Iterator[Exhibit]:
    domain = found.domain
    if found.centre:
        yield global_histogram(found, name)
    if found.of_edges:
        yield edge_matrix(found, name)
        if len(domain.network_names) > 1:
            yield network_matrix(found, name)
        if found.highlights.any() and _is_in_mni(domain):
            yield _connectome(found, name)
        return
    if found.highlights.any() and can_be_drawn(domain):
        yield on_the_brain(found, name)
    if domain.keeps_series:
        yield node_bars(found, name)


def _is_in_mni(domain: Domain) -> bool:
    """Whether its nodes fit the outline that nilearn draws."""
    if domain.coordinates is None:
        return False
    points = domain.coordinates[np.isfinite(domain.coordinates).all(axis=1)]
    inside = len(points) and ((points >= _MNI_BOX[0]) & (points <= _MNI_BOX[1])).all()
    return bool(inside and ((domain.space or "").startswith("MNI") or np.ptp(points[:, 1]) > 110))


def _remarks(found: BrainMap) -> str:
    on_mesh = not found.of_edges and has_mesh(found.domain)
    assumed = _is_in_mni(found.domain) and not (found.domain.space or on_mesh)
    outline = " The outline is the MNI template's, and fits only if the data are in that space."
    cortex = " Only the cortex is drawn." * (on_mesh and _has_subcortex(found.domain))
    return found.global_remark * (found.survivors is None) + outline * assumed + cortex


def _has_subcortex(domain: Domain) -> bool:
    return bool(domain.surface and domain.surface.nodes[domain.surface.points.are_voxels].any())


def _places(domain: Domain) -> Array:
    """A region in both hemispheres has its centroid on the midline, so its larger half is taken."""
    if not (domain.volume and domain.keeps_series):
        return np.asarray(domain.coordinates)
    nodes = domain.volume.nodes
    points = apply_affine(domain.volume.affine, np.argwhere(nodes > 0))
    halves = (points[:, 0] > 0).astype(int), nodes[nodes > 0] - 1
    sizes, sums = np.zeros((2, len(domain))), np.zeros((2, len(domain), 3))
    np.add.at(sizes, halves, 1)
    np.add.at(sums, halves, points)
    larger = sizes.argmax(axis=0), np.arange(len(domain))
    return sums[larger] / np.where(sizes[larger], sizes[larger], np.nan)[:, None]


def _connectome(found: BrainMap, name: str) -> Exhibit:
    from nilearn.plotting import plot_connectome

    domain, places = found.domain, _places(found.domain)
    placed = np.flatnonzero(np.isfinite(places).all(axis=1))
    weights, places = found.highlights[np.ix_(placed, placed)], places[placed]
    ranked = np.sort(np.abs(np.triu(weights)), axis=None)[::-1]
    n_edges = np.count_nonzero(ranked)
    drawn = np.where(np.abs(weights) >= ranked[:_MOST_EDGES][-1], weights, 0)
    degrees = np.abs(drawn if found.survivors is None else weights).sum(axis=1)
    hubs = [node for node in np.argsort(-degrees, kind="stable")[:_HUBS] if degrees[node]]
    networks = domain.network_names if len(domain.network_names) <= 17 else []
    shades = [colour(code) for code in domain.network_codes[placed]] if networks else GREY
    below = 0.42 + 0.12 * ((len(hubs) + 1) // 2 + (len(networks) + 3) // 4) + 0.1
    figure = Figure((WIDTH, 1.75 + below))
    share, limit = below / (1.75 + below), float(ranked[0]) or 1
    display = plot_connectome(
        drawn,
        places,
        node_color=shades,
        node_size=2 + 45 * degrees / (degrees.max() or 1),
        edge_cmap=COLOURS,
        edge_vmin=-limit,
        edge_vmax=limit,
        display_mode="xz",
        axes=figure.add_axes((0.01, share, 0.98, 0.99 - share)),
        annotate=False,
        alpha=0.35,
        colorbar=False,
        node_kwargs={"linewidths": 0},
    )
    for view, plane in ((display.axes["x"], [1, 2]), (display.axes["z"], [0, 1])):
        for line in view.ax.lines:
            line.set_linewidth(0.3 * line.get_linewidth())
        for number, hub in enumerate(hubs, 1):
            halo = [withStroke(linewidth=1.6, foreground="white")]
            view.ax.annotate(
                str(number),
                places[hub, plane],
                (3, 3),
                textcoords="offset points",
                weight="bold",
                path_effects=halo,
                zorder=10_000,
            )
    display.annotate(size=6)
    _bar(figure, CenteredNorm(0, limit), found, below - 0.08, found.survivors is None)
    for index, hub in enumerate(hubs):
        row, column = divmod(index, 2)
        text = f"{index + 1}  {short(region_name(domain, placed[hub]), 33)}"
        figure.text(0.02 + 0.5 * column, (below - 0.52 - 0.12 * row) / (1.75 + below), text, size=6)
    dots = [
        Line2D([], [], marker="o", ms=3, linestyle="", color=colour(n))
        for n in range(len(networks))
    ]
    if networks:
        names = [short(network, 14) for network in networks]
        figure.legend(
            dots,
            names,
            loc="lower center",
            ncols=4,
            fontsize=6,
            handletextpad=0,
            columnspacing=0.6,
            borderaxespad=0,
            labelspacing=0.3,
        )
    count = np.count_nonzero(np.triu(drawn))
    which = f"The {count} strongest edges"
    if found.survivors is not None:
        which = f"{which} of the {n_edges}" if count < n_edges else f"The {count} edges"
        which += " that survive correction, alone or as a connected set"
    caption = f"{found.subject} {which}. Larger nodes have more of them, and the hubs are numbered."
    remark = _remarks(found)
    return Exhibit(f"{name}_connectome", "On the brain", caption + remark, figure)


def can_be_drawn(domain: Domain) -> bool:
    return bool(domain.volume) or has_mesh(domain) or _is_in_mni(domain)


def on_the_brain(found: BrainMap, name: str) -> Exhibit:
    domain, values, figure = found.domain, found.highlights, Figure((WIDTH, 1.65))
    draw_on_brain(figure, (0.01, 0.27, 0.98, 0.72), domain, values)
    _bar(figure, centred_on(0, values), found, 0.36, found.survivors is None)
    which = f" Only the {plural(domain.noun)} that survive correction."
    caption = found.subject + which * (found.survivors is not None) + _remarks(found)
    return Exhibit(f"{name}_brain", "On the brain", caption, figure)


def draw_on_brain(
    figure: Figure, box: Box, domain: Domain, values: Array, small: bool = False
) -> None:
    """On its mesh, in its volume, or as a dot for each node. A `small` one has two views."""
    from nilearn import plotting

    limit, views = float(np.abs(values).max()), "xz" if small else "lzr"
    if has_mesh(domain):
        draw_on_surface(figure, box, domain, values, limit, small)
        return
    style = {"axes": figure.add_axes(box), "annotate": False, "colorbar": False}
    if domain.volume:
        image = Nifti1Image(
            np.append(0, values).astype(np.float32)[domain.volume.nodes], domain.volume.affine
        )
        style |= {
            "cmap": COLOURS,
            "vmax": limit,
            "symmetric_cbar": True,
            "resampling_interpolation": "nearest",
        }
        if _is_in_mni(domain):
            display = plotting.plot_glass_brain(
                image, plot_abs=False, display_mode=views, alpha=0.4, **style
            )
        else:
            outline = Nifti1Image((domain.volume.nodes > 0).astype(np.float32), image.affine)
            display = plotting.plot_stat_map(
                image, outline, black_bg=False, draw_cross=False, **style
            )
    else:
        places = np.asarray(domain.coordinates)
        shown = np.flatnonzero((values != 0) & np.isfinite(places).all(axis=1))
        shown = shown[np.argsort(np.abs(values[shown]))]
        display = plotting.plot_markers(
            values[shown],
            places[shown],
            (3 + 25 * np.abs(values[shown]) / limit) / (2.5 if small else 1),
            COLOURS,
            -limit,
            limit,
            alpha=1,
            display_mode=views,
            node_kwargs={"linewidths": 0},
            **style,
        )
    display.annotate(size=6, positions=False)


def _bar(
    figure: Figure, norm: CenteredNorm, found: BrainMap, inches: float, relative: bool
) -> None:
    height = figure.get_figheight()
    axes = figure.add_axes((0.3, inches / height, 0.4, 0.05 / height))
    bar = figure.colorbar(ScalarMappable(norm, COLOURS), axes, orientation="horizontal")
    bar.set_label(found.quantity + ", less its mean" * bool(relative and found.centre), labelpad=1)
    bar.locator = MaxNLocator(4, symmetric=True)
    axes.tick_params(labelsize=6, length=2, pad=1)
