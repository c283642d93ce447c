"""Values of a domain's nodes on its mesh, drawn by nilearn."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES
from graphfmri.data.brain.surface_atlases import meshes_of
from graphfmri.data.formats.hemisphere_files import SIDES
from graphfmri.report.figures.drawing import BLUE_TO_RED, Box

_LEFT = 0
_RIGHT = 1
_ALL_VIEWS = ((_LEFT, "lateral"), (_LEFT, "medial"), (_RIGHT, "medial"), (_RIGHT, "lateral"))
_LATERAL_VIEWS = ((_LEFT, "lateral"), (_RIGHT, "lateral"))


def has_mesh(domain: Domain) -> bool:
    """Return whether the shape of at least one of the domain's hemispheres is known."""
    return bool(meshes_of(domain))


def draw_on_surface(
    figure: Figure, box: Box, domain: Domain, values: Array, limit: float, small: bool
) -> None:
    """Draw (n_nodes,) values in four views side by side, or if `small` in the two lateral ones.

    The colours run from -limit to limit. Nodes with a value of 0 or NaN stay grey.
    """
    from nilearn.plotting import plot_surf  # slow to import

    meshes = meshes_of(domain, inflated=True)
    views = _LATERAL_VIEWS if small else _ALL_VIEWS
    left, bottom, width, height = box
    view_width = width / len(views)
    by_label = np.append(np.nan, np.where(values == 0, np.nan, values))  # label 0 is no node
    for position, (side, view) in enumerate(views):
        mesh = meshes.get(HEMISPHERES[side])
        if not mesh:
            continue
        labels = _vertex_labels(domain, side, n_vertices=len(mesh.coordinates))
        view_box = (left + position * view_width, bottom, view_width, height)
        axes: Any = figure.add_axes(view_box, projection="3d")
        plot_surf(
            (mesh.coordinates, mesh.faces),
            by_label[labels],
            bg_map=_shading(mesh.coordinates, mesh.faces),
            hemi=SIDES[side],
            view=view,
            cmap=BLUE_TO_RED,
            vmin=-limit,
            vmax=limit,
            avg_method="median",
            colorbar=False,
            axes=axes,
            figure=figure,
        )
        axes.set_box_aspect(None, zoom=1.38)  # 3D axes leave wide margins
        axes.patch.set_alpha(0)
        if view == "lateral":
            outer_edge = left if side == _LEFT else left + width
            figure.text(outer_edge, bottom + 0.85 * height, "LR"[side], size=6, ha=SIDES[side])
        for collection in axes.collections:
            collection.set_rasterized(True)  # or the SVG would hold every triangle


def _vertex_labels(domain: Domain, side: int, n_vertices: int) -> Array:
    """Return (n_vertices,) each vertex's node, from 1, or 0 if it has none.

    The mesh may be coarser or finer than the atlas's: fsaverage's share their first vertices.
    """
    assert domain.surface is not None
    shared = domain.surface.on_mesh(HEMISPHERES[side])[:n_vertices]
    labels = np.zeros(n_vertices, int)
    labels[: len(shared)] = shared
    return labels


def _shading(coordinates: Array, faces: Array) -> Array:
    """Return (n_vertices,) a darkness that grows as the surface turns away from a side view."""
    corners = coordinates[faces]  # (n_faces, 3 corners, 3)
    face_normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = np.zeros(coordinates.shape)  # a vertex's is the sum of its faces'
    np.add.at(normals, faces, face_normals[:, None])
    lengths = np.maximum(np.linalg.norm(normals, axis=1), 1e-12)
    return 0.5 - 0.33 * np.abs(normals[:, 0]) / lengths
