"""Values of a domain's nodes on its mesh, drawn by nilearn."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES
from graphfmri.data.brain.surface_atlases import meshes_of
from graphfmri.data.formats.hemisphere_files import SIDES
from graphfmri.report.figures.matrix_figures import COLOURS

_VIEWS = ((0, "lateral"), (0, "medial"), (1, "medial"), (1, "lateral"))
Box = tuple[float, float, float, float]


def has_mesh(domain: Domain) -> bool:
    return bool(meshes_of(domain))


def draw_on_surface(
    figure: Figure, box: Box, domain: Domain, values: Array, limit: float, small: bool
) -> None:
    """Side by side within the box. Nodes with a value of 0 or none stay grey."""
    from nilearn.plotting import plot_surf

    assert domain.surface is not None
    meshes, (left, bottom, width, height) = meshes_of(domain, inflated=True), box
    views = _VIEWS[::3] if small else _VIEWS
    by_node = np.append(np.nan, np.where(values == 0, np.nan, values))
    for position, (side, view) in enumerate(views):
        if not (mesh := meshes.get(HEMISPHERES[side])):
            continue
        nodes = np.zeros(
            len(mesh.coordinates), int
        )  # fsaverage's meshes share their first vertices
        own = domain.surface.on_mesh(HEMISPHERES[side])[: len(nodes)]
        nodes[: len(own)] = own
        step = width / len(views)
        axes: Any = figure.add_axes((left + position * step, bottom, step, height), projection="3d")
        plot_surf(
            (mesh.coordinates, mesh.faces),
            by_node[nodes],
            bg_map=_shading(mesh.coordinates, mesh.faces),
            hemi=SIDES[side],
            view=view,
            cmap=COLOURS,
            vmin=-limit,
            vmax=limit,
            avg_method="median",
            colorbar=False,
            axes=axes,
            figure=figure,
        )
        axes.set_box_aspect(None, zoom=1.38)
        axes.patch.set_alpha(0)
        if view == "lateral":
            figure.text(
                left + side * width, bottom + 0.85 * height, "LR"[side], size=6, ha=SIDES[side]
            )
        for collection in axes.collections:
            collection.set_rasterized(True)


def _shading(coordinates: Array, faces: Array) -> Array:
    """Darker where the surface turns away from the side."""
    corners = coordinates[faces]
    normals = np.zeros(coordinates.shape)
    np.add.at(normals, faces, np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1))[:, None])
    return 0.5 - 0.33 * np.abs(normals[:, 0]) / np.maximum(np.linalg.norm(normals, axis=1), 1e-12)
