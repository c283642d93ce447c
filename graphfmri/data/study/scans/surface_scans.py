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
from graphfmri.data.sources.companions import entities
from graphfmri.data.study.scans.averaging import Averages, NodeAverager
from graphfmri.data.study.scans.images import StoredNodes
from graphfmri.errors import InputError
from graphfmri.runtime.cache import Cache, require_entry

_MAPS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class SurfaceAverager(NodeAverager):
    """Of a scan on the surface, whose points are read a few at a time."""

    scan: SurfaceScan
    cache: Cache
    stored: StoredNodes

    remedy_for_coverage = "Use unthresholded maps."

    def chooses(self, layer: str | None) -> bool:
        return self._chosen(layer) is not None

    def _average_layer(self, layer: str | None) -> Averages:
        chosen = self._chosen(layer)
        columns = slice(None) if chosen is None else slice(chosen, chosen + 1)
        return self._average(block[:, columns] for block in self.scan.blocks())

    def _average_each_volume(self) -> Iterator[Averages]:
        for start in range(0, self.scan.n_volumes, _MAPS_AT_ONCE):
            parts = [block[:, start : start + _MAPS_AT_ONCE].copy() for block in self.scan.blocks()]
            for values in np.vstack(parts).T:
                yield self._average([values[:, None]])

    @cached_property
    def _nodes(self) -> Array:
        try:
            return _surface(self.cache, self.stored).nodes_at(self.scan.points)
        except InputError as error:
            raise InputError(
                f"{self.scan.path}: {error} Give all scans with both hemispheres on one mesh, and "
                "an atlas on that mesh as `parcellation.atlas`."
            ) from None

    def _average(self, blocks: Iterable[Array]) -> Averages:
        from graphfmri.data.brain.geometry.point_averages import (
            average_points,  # Numba is slow to import
        )

        nodes, n_nodes = self._nodes, _surface(self.cache, self.stored).n_nodes
        means, filled = average_points(blocks, nodes, n_nodes)
        self._require_own_sides(filled)
        return Averages(means, float(filled[nodes > 0].sum() / max(np.count_nonzero(nodes), 1)))

    def _require_own_sides(self, filled: Array) -> None:
        """Both hemispheres have as many vertices, but on fsaverage their medial walls differ."""
        points, atlas = self.scan.points, _surface(self.cache, self.stored)
        sizes = {own.meshes.get(name) for own in (points, atlas.points) for name in HEMISPHERES}
        if len(sizes) > 1 or None in sizes:
            return
        walls = np.array([atlas.on_mesh(name) == 0 for name in HEMISPHERES])
        empty = np.ones_like(walls)
        for side, name in enumerate(HEMISPHERES):
            empty[side, points.number[points.within(name) & filled]] = False
        as_given, swapped = (
            (empty & w).sum() / max((empty | w).sum(), 1) for w in (walls, walls[::-1])
        )
        if swapped > as_given + 0.5:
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


def require_same_family(paths: Iterable[Path], domain: Domain) -> None:
    """fsaverage, fs_LR and onavg have meshes of equal size."""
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
