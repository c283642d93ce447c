"""Values of a domain's nodes on a picture of the brain, drawn by nilearn.

Its plotting module is slow to import, so only the functions that draw import it.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from nibabel import Nifti1Image

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.composites import plain_parts
from graphfmri.data.brain.geometry.extraction import VoxelRegions
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.spheres import Spheres
from graphfmri.errors import plural
from graphfmri.report.figures.brain_map import BrainMap
from graphfmri.report.figures.drawing import BLUE_TO_RED, WIDTH, Box, Exhibit, centred_on
from graphfmri.report.figures.surface_figures import draw_on_surface, has_mesh

_MNI_LOWEST = np.array([-80, -115, -75])
_MNI_HIGHEST = np.array([80, 80, 90])
"""The corners of a box around the MNI template's brain, in millimetres."""
_BLANK = 1e-6  # of the largest value
_SHORTEST_HUMAN_BRAIN = 110  # millimetres, from back to front


def can_be_drawn(domain: Domain) -> bool:
    """Return whether its nodes have voxels, a mesh, or coordinates that fit the MNI outline."""
    return bool(domain.volume) or has_mesh(domain) or is_in_mni(domain)


def is_in_mni(domain: Domain) -> bool:
    """Return whether its nodes fit the outline that nilearn draws.

    All must lie in the template's box. Unless the atlas is known to be in MNI space, they must
    also span a human brain: y from -95 to 60 mm does, and a monkey's -40 to 25 mm does not.
    """
    if domain.coordinates is None:
        return False
    points = domain.coordinates[np.isfinite(domain.coordinates).all(axis=1)]
    if not len(points) or (points < _MNI_LOWEST).any() or (points > _MNI_HIGHEST).any():
        return False
    if domain.space and domain.space.startswith("MNI"):
        return True
    return bool(np.ptp(points[:, 1]) > _SHORTEST_HUMAN_BRAIN)


def on_the_brain(brain_map: BrainMap, name: str) -> Exhibit:
    """Return the figure `NAME_brain`: the highlights of a map of nodes, above a colour bar."""
    domain = brain_map.domain
    figure = Figure((WIDTH, 1.65))
    draw_on_brain(figure, (0.01, 0.27, 0.98, 0.72), domain, brain_map.highlights)
    norm = centred_on(0, brain_map.highlights)
    add_colour_bar_below(figure, norm, brain_map.highlighted_quantity, bottom=0.36)
    caption = brain_map.subject
    if brain_map.is_tested:
        caption += f" Only the {plural(domain.noun)} that survive correction."
    return Exhibit(f"{name}_brain", "On the brain", caption + caveats(brain_map), figure)


def caveats(brain_map: BrainMap) -> str:
    """Return the end of a caption for a picture of the brain. Each sentence follows a space."""
    domain = brain_map.domain
    on_mesh = not brain_map.of_edges and has_mesh(domain)
    text = "" if brain_map.is_tested else brain_map.global_remark
    if is_in_mni(domain) and not domain.space and not on_mesh:
        text += " The outline is the MNI template's, and fits only if the data are in that space."
    if on_mesh and _has_subcortex(domain):
        text += " Only the cortex is drawn."
    has_maps = any(not isinstance(part, Volume | Spheres) for part in _parts(domain))
    if has_maps and not brain_map.of_edges:
        text += " Each of the atlas's maps has its value at its peak, and overlaps add up."
    return text


def _parts(domain: Domain) -> list[VoxelRegions]:
    return plain_parts(domain.volume) if domain.volume else []


def _has_subcortex(domain: Domain) -> bool:
    surface = domain.surface
    return bool(surface and surface.nodes[surface.points.are_voxels].any())


def add_colour_bar_below(figure: Figure, norm: CenteredNorm, label: str, bottom: float) -> None:
    """Add a horizontal bar, `bottom` inches above the figure's edge."""
    height = figure.get_figheight()
    axes = figure.add_axes((0.3, bottom / height, 0.4, 0.05 / height))
    bar = figure.colorbar(ScalarMappable(norm, BLUE_TO_RED), axes, orientation="horizontal")
    bar.set_label(label, labelpad=1)
    bar.locator = MaxNLocator(4, symmetric=True)
    axes.tick_params(labelsize=6, length=2, pad=1)


def draw_on_brain(
    figure: Figure, box: Box, domain: Domain, values: Array, small: bool = False
) -> None:
    """Draw (n_nodes,) values on the domain's mesh, in its volume, or as a dot for each node.

    A `small` picture has only two views.
    """
    limit = float(np.abs(values).max())
    if has_mesh(domain):
        draw_on_surface(figure, box, domain, values, limit=limit, small=small)
        return
    axes = figure.add_axes(box)
    views = "xz" if small else "lzr"  # from the side and above; or left, above and right
    are_spheres = all(isinstance(part, Spheres) for part in _parts(domain))
    if domain.volume and not (are_spheres and is_in_mni(domain)):
        display = _draw_voxels(axes, domain, values, limit=limit, views=views)
    else:
        display = _draw_dots(axes, domain, values, limit=limit, views=views, small=small)
    display.annotate(size=6, positions=False)


def _draw_voxels(axes: Axes, domain: Domain, values: Array, limit: float, views: str) -> Any:
    """Return nilearn's display: a glass brain in MNI space, and else slices of the atlas itself."""
    from nilearn.plotting import plot_glass_brain, plot_stat_map

    volume = domain.volume
    assert volume is not None
    image = Nifti1Image(volume.paint(values), volume.affine)
    style = {
        "axes": axes,
        "annotate": False,
        "colorbar": False,
        "cmap": BLUE_TO_RED,
        "vmax": limit,
        "threshold": _BLANK * limit,  # nilearn's own choice may colour the background
        "symmetric_cbar": True,
        "resampling_interpolation": "nearest",
    }
    if is_in_mni(domain):
        return plot_glass_brain(image, plot_abs=False, display_mode=views, alpha=0.4, **style)
    outline = Nifti1Image((volume.nodes > 0).astype(np.float32), image.affine)
    return plot_stat_map(image, bg_img=outline, black_bg=False, draw_cross=False, **style)


def _draw_dots(
    axes: Axes, domain: Domain, values: Array, limit: float, views: str, small: bool
) -> Any:
    """Return nilearn's display of a dot for each node that is not 0, with the strongest on top."""
    from nilearn.plotting import plot_markers

    coordinates = np.asarray(domain.coordinates)
    shown = np.flatnonzero((values != 0) & np.isfinite(coordinates).all(axis=1))
    shown = shown[np.argsort(np.abs(values[shown]))]
    areas = 3 + 25 * np.abs(values[shown]) / limit
    return plot_markers(
        node_values=values[shown],
        node_coords=coordinates[shown],
        node_size=areas / 2.5 if small else areas,
        node_cmap=BLUE_TO_RED,
        node_vmin=-limit,
        node_vmax=limit,
        alpha=1,
        display_mode=views,
        node_kwargs={"linewidths": 0},
        axes=axes,
        annotate=False,
        colorbar=False,
    )
