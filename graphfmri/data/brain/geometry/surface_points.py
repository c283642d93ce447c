"""Vertices and subcortical voxels: where they lie, how two files line up, and region averages."""

from dataclasses import dataclass, field, replace

import numpy as np
from nibabel.affines import apply_affine

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError

HEMISPHERES = ("CORTEX_LEFT", "CORTEX_RIGHT")
FSAVERAGE = {642: "fsaverage3", 2562: "fsaverage4", 10242: "fsaverage5", 40962: "fsaverage6"}
FSAVERAGE[163842] = "fsaverage"
"""By their number of vertices. Each mesh begins with the vertices of the coarser ones."""


@dataclass(frozen=True, eq=False)
class Points:
    """The place of each value in a file: a vertex of a structure's mesh, or one of its voxels."""

    structures: Array
    """(n_structures,) their names in CIFTI, such as `CORTEX_LEFT`."""
    mesh_sizes: Array
    """(n_structures,) the number of vertices, or 0 for one made of voxels."""
    structure: Array
    """(n_points,) indices into those."""
    number: Array
    """(n_points,) the vertex, or the voxel's position in the flattened grid."""
    grid: Array = field(default_factory=lambda: np.ones(3, int))
    affine: Array = field(default_factory=lambda: np.eye(4))

    @classmethod
    def of_hemispheres(cls, *sizes: int) -> "Points":
        """Every vertex of the left mesh, and then of the right."""
        numbers = np.concatenate([np.arange(size) for size in sizes])
        return cls(np.array(HEMISPHERES), np.array(sizes), np.repeat([0, 1], sizes), numbers)

    def __len__(self) -> int:
        return len(self.number)

    @property
    def meshes(self) -> dict[str, int]:
        sizes = zip(self.structures.tolist(), self.mesh_sizes.tolist(), strict=True)
        return {name: size for name, size in sizes if size}

    @property
    def are_voxels(self) -> Array:
        return self.mesh_sizes[self.structure] == 0

    @property
    def voxels(self) -> Array:
        """(n_voxels, 3) in the grid."""
        return np.column_stack(np.unravel_index(self.number[self.are_voxels], self.grid))

    @property
    def millimetres(self) -> Array:
        """(n_voxels, 3)"""
        return apply_affine(self.affine, self.voxels)

    def within(self, structure: str) -> Array:
        return (self.structures == structure)[self.structure]

    def take(self, kept: Array) -> "Points":
        return replace(self, structure=self.structure[kept], number=self.number[kept])

    def names(self) -> list[str]:
        """Such as `L_120` for a vertex, and `i_j_k` for a voxel."""
        prefixes = [{"CORTEX_LEFT": "L", "CORTEX_RIGHT": "R"}.get(s, s) for s in self.structures]
        pairs = zip(self.structure.tolist(), self.number.tolist(), strict=True)
        names = np.array([f"{prefixes[code]}_{number}" for code, number in pairs], object)
        names[self.are_voxels] = [f"{i}_{j}_{k}" for i, j, k in self.voxels.tolist()]
        return names.tolist()


@dataclass(frozen=True, eq=False)
class Surface:
    """The points of each node."""

    points: Points
    nodes: Array
    """(n_points,) 0 is no node, and k is column k - 1 of every signal."""
    n_nodes: int
    format: str
    """`cifti`, `gifti` or `mgh`: what maps are written as."""

    def arrays(self) -> Arrays:
        own = {name: np.asarray(getattr(self, name)) for name in ("nodes", "n_nodes", "format")}
        return vars(self.points) | own

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Surface":
        own = dict(arrays)
        nodes, n_nodes, kind = (own.pop(name) for name in ("nodes", "n_nodes", "format"))
        return cls(Points(**own), nodes, int(n_nodes), str(kind))

    def on_mesh(self, structure: str) -> Array:
        """The node of each vertex of a structure."""
        nodes, own = np.zeros(self.points.meshes[structure], int), self.points.within(structure)
        nodes[self.points.number[own]] = self.nodes[own]
        return nodes

    def nodes_at(self, points: Points) -> Array:
        """The node of each point of another file: vertices by number, voxels by their place."""
        nodes = np.zeros(len(points), int)
        for name, size in self.points.meshes.items():
            if not (of_vertex := self.on_mesh(name)).any():
                continue
            if name not in points.meshes:
                raise InputError(f"it lacks the {spoken(name)}, which the atlas has.")
            if points.meshes[name] != size:
                raise InputError(
                    f"its {spoken(name)} is on a mesh of {points.meshes[name]:,} vertices, and "
                    f"the atlas on one of {size:,}."
                )
            nodes[points.within(name)] = of_vertex[points.number[points.within(name)]]
        if points.are_voxels.any() and self.nodes[self.points.are_voxels].any():
            nodes[points.are_voxels] = self._nodes_of_voxels(points.millimetres)
        return nodes

    def _nodes_of_voxels(self, millimetres: Array) -> Array:
        """Tools differ in which way the grid's axes run."""
        own, inverse = self.points, np.linalg.inv(self.points.affine)
        volume = np.zeros(own.grid, int)
        volume.flat[own.number[own.are_voxels]] = self.nodes[own.are_voxels]
        voxels = np.rint(apply_affine(inverse, millimetres)).astype(int)
        inside = np.asarray(((voxels >= 0) & (voxels < own.grid)).all(axis=1))
        return np.where(inside, volume[*(voxels * inside[:, None]).T], 0)

    def coarsened(self, size: int) -> "Surface":
        """From one mesh of fsaverage to a coarser one."""
        kept = self.points.number < size
        points = replace(self.points.take(kept), mesh_sizes=np.full(2, size))
        return replace(self, points=points, nodes=self.nodes[kept])

    def centroids(self, meshes: dict[str, Array]) -> Array:
        """(n_nodes, 3) from the coordinates of some structures' vertices; NaN where unknown."""
        points, places = self.points, np.full((len(self.points), 3), np.nan)
        places[points.are_voxels] = points.millimetres
        for name, coordinates in meshes.items():
            own = points.within(name) & (points.number < len(coordinates))
            places[own] = coordinates[points.number[own]]
        known = np.isfinite(places[:, 0])
        nodes, size = self.nodes[known], self.n_nodes + 1
        sums = np.column_stack([np.bincount(nodes, axis, size) for axis in places[known].T])
        counts = np.bincount(nodes, minlength=size)[:, None]
        return (sums / np.where(counts, counts, np.nan))[1:]


def spoken(structure: str) -> str:
    sides = dict(zip(HEMISPHERES, ("left hemisphere", "right hemisphere"), strict=True))
    return sides.get(structure, structure.lower().replace("_", " "))
