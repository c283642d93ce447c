"""Scans on the surface as averages over a domain's nodes, once they are known to be on its mesh."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain, mesh_family
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES, Surface
from graphfmri.data.formats.named_maps import chosen_map
from graphfmri.data.formats.surface_files import SurfaceScan
from graphfmri.data.sources.bids_names import entities
from graphfmri.data.study.scans.averaging import Averages, NodeAverager
from graphfmri.data.study.scans.images import StoredNodes
from graphfmri.errors import InputError
from graphfmri.runtime.cache import Cache, require_entry

_MAPS_AT_ONCE = 256
"""How many maps of a stack are in memory together. The file is read once for each such chunk."""
_CLEARLY_BETTER_OVERLAP = 0.5
"""By how much a scan's empty vertices must fit the opposite medial walls better than their own."""


@dataclass(frozen=True, eq=False)
class SurfaceAverager(NodeAverager):
    """Averages a scan on the surface over the nodes, reading a chunk of its points at a time."""

    scan: SurfaceScan
    cache: Cache
    nodes: StoredNodes

    remedy_for_coverage = "Use unthresholded maps."

    def chooses(self, layer: str | None) -> bool:
        return self._chosen(layer) is not None

    def _average_layer(self, layer: str | None) -> Averages:
        chosen = self._chosen(layer)
        columns = slice(None) if chosen is None else slice(chosen, chosen + 1)
        return self._average(chunk[:, columns] for chunk in self.scan.chunks())

    def _average_each_volume(self) -> Iterator[Averages]:
        for start in range(0, self.scan.n_volumes, _MAPS_AT_ONCE):
            parts = [chunk[:, start : start + _MAPS_AT_ONCE].copy() for chunk in self.scan.chunks()]
            for values in np.vstack(parts).T:
                yield self._average([values[:, None]])

    @cached_property
    def _node_of_point(self) -> Array:
        """(n_points,) the node of each of the scan's points, from 1; 0 outside the atlas."""
        try:
            return _surface(self.cache, self.nodes).nodes_at(self.scan.points)
        except InputError as error:
            raise InputError(
                f"{self.scan.path}: {error} Give all scans with both hemispheres on one mesh, and "
                "an atlas on that mesh as `parcellation.atlas`."
            ) from None

    def _average(self, chunks: Iterable[Array]) -> Averages:
        """Return the averages of (n_points_in_chunk, n_volumes) chunks, which hold all points."""
        # Numba is slow to import.
        from graphfmri.data.brain.geometry.point_averages import average_points

        node_of_point = self._node_of_point
        n_nodes = _surface(self.cache, self.nodes).n_nodes
        means, has_data = average_points(chunks, node_of_point, n_nodes)
        self._refuse_swapped_sides(has_data)
        coverage = has_data[node_of_point > 0].sum() / max(np.count_nonzero(node_of_point), 1)
        return Averages(means, float(coverage))

    def _refuse_swapped_sides(self, has_data: Array) -> None:
        """Refuse a scan that is empty at the other hemisphere's medial wall, and not at its own.

        Both hemispheres have as many vertices, but on fsaverage their medial walls differ.
        `has_data` is (n_points,).
        """
        points = self.scan.points
        atlas = _surface(self.cache, self.nodes)
        mesh_sizes = {
            meshes.get(name)
            for meshes in (points.meshes, atlas.points.meshes)
            for name in HEMISPHERES
        }
        if len(mesh_sizes) > 1 or None in mesh_sizes:
            return
        is_wall = np.array([atlas.on_mesh(name) == 0 for name in HEMISPHERES])  # (2, n_vertices)
        is_empty = np.ones_like(is_wall)
        for side, name in enumerate(HEMISPHERES):
            is_empty[side, points.number[points.within(name) & has_data]] = False
        overlap_as_given = _jaccard(is_empty, is_wall)
        overlap_if_swapped = _jaccard(is_empty, is_wall[::-1])
        if overlap_if_swapped > overlap_as_given + _CLEARLY_BETTER_OVERLAP:
            raise InputError(
                f"{self.scan.path} has no data where the atlas has the other hemisphere's medial "
                "wall. Left and right are swapped, in the scan or in `parcellation.atlas`."
            )

    def _chosen(self, layer: str | None) -> int | None:
        """Return the position of the map to take, or None for the whole file."""
        scan = self.scan
        if layer is None and not scan.holds_maps:
            return None
        names = scan.names if len(scan.names) == scan.n_volumes else [""] * scan.n_volumes
        return chosen_map(scan.path, names, layer)


def _jaccard(first: Array, second: Array) -> float:
    """Return the size of two masks' intersection over that of their union; 0 if both are empty."""
    return float((first & second).sum() / max((first | second).sum(), 1))


def require_same_family(paths: Iterable[Path], domain: Domain) -> None:
    """Refuse a scan whose name puts it on another family of meshes than the atlas.

    fsaverage, fs_LR and onavg have meshes of equal size, so only the name can show it.
    """
    for path in paths:
        space = entities(path).get("space")
        if domain.space and mesh_family(space or path.name) not in (None, domain.space):
            raise InputError(
                f"By its name {path} is on the mesh {space or mesh_family(path.name)}, but the "
                f"atlas is on {domain.space}. Take the scans on that mesh, or give an atlas on "
                "theirs."
            )


@lru_cache(maxsize=2)
def _surface(cache: Cache, stored: StoredNodes) -> Surface:
    return Surface.from_arrays(require_entry(cache, "grids", stored.key))
