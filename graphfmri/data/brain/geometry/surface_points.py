"""Vertices and subcortical voxels: where they lie, how two files line up, and region averages."""

from dataclasses import dataclass, field, replace

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.geometry.affines import apply_affine
from graphfmri.errors import InputError

HEMISPHERES = ("CORTEX_LEFT", "CORTEX_RIGHT")
FSAVERAGE = {
    642: "fsaverage3",
    2562: "fsaverage4",
    10242: "fsaverage5",
    40962: "fsaverage6",
    163842: "fsaverage",
}
"""By their number of vertices. Each mesh begins with the vertices of the coarser ones."""
_PREFIXES = {"CORTEX_LEFT": "L", "CORTEX_RIGHT": "R"}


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
    """(3,) the shape of the voxels' grid."""
    affine: Array = field(default_factory=lambda: np.eye(4))
    """(4, 4), from that grid to millimetres."""

    @classmethod
    def of_hemispheres(cls, *sizes: int) -> "Points":
        """Return every vertex of the left mesh, and then of the right."""
        numbers = np.concatenate([np.arange(size) for size in sizes])
        return cls(
            structures=np.array(HEMISPHERES),
            mesh_sizes=np.array(sizes),
            structure=np.repeat([0, 1], sizes),
            number=numbers,
        )

    def __len__(self) -> int:
        return len(self.number)

    @property
    def meshes(self) -> dict[str, int]:
        """The number of vertices of each structure that is a mesh."""
        sizes = zip(self.structures.tolist(), self.mesh_sizes.tolist(), strict=True)
        return {name: size for name, size in sizes if size}

    @property
    def are_voxels(self) -> Array:
        """(n_points,) whether each is a voxel, and not a vertex."""
        return self.mesh_sizes[self.structure] == 0

    @property
    def voxels(self) -> Array:
        """(n_voxels, 3) the voxels' indices in the grid."""
        return np.column_stack(np.unravel_index(self.number[self.are_voxels], self.grid))

    @property
    def millimetres(self) -> Array:
        """(n_voxels, 3) the voxels' positions in millimetres."""
        return apply_affine(self.affine, self.voxels)

    def within(self, structure: str) -> Array:
        """Return (n_points,) whether each belongs to the structure with this name."""
        return (self.structures == structure)[self.structure]

    def take(self, kept: Array) -> "Points":
        """Return the points that `kept` indexes, on the same structures."""
        return replace(self, structure=self.structure[kept], number=self.number[kept])

    def names(self) -> list[str]:
        """Return each point's name, such as `L_120` for a vertex, and `i_j_k` for a voxel."""
        prefixes = [_PREFIXES.get(name, name) for name in self.structures]
        pairs = zip(self.structure.tolist(), self.number.tolist(), strict=True)
        names = np.array([f"{prefixes[code]}_{number}" for code, number in pairs], object)
        names[self.are_voxels] = [f"{i}_{j}_{k}" for i, j, k in self.voxels.tolist()]
        return names.tolist()


@dataclass(frozen=True, eq=False)
class Surface:
    """The points of each node."""

    points: Points
    nodes: Array
    """(n_points,) 0 is no node, and k is node k - 1 of every signal."""
    n_nodes: int
    format: str
    """`cifti`, `gifti` or `mgh`: what maps are written as."""

    def arrays(self) -> Arrays:
        """Return its fields and those of its points by name, as `from_arrays` reads them."""
        return vars(self.points) | {
            "nodes": np.asarray(self.nodes),
            "n_nodes": np.asarray(self.n_nodes),
            "format": np.asarray(self.format),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Surface":
        """Return the surface that `arrays` stored."""
        remaining = dict(arrays)
        nodes = remaining.pop("nodes")
        n_nodes = int(remaining.pop("n_nodes"))
        file_format = str(remaining.pop("format"))
        return cls(points=Points(**remaining), nodes=nodes, n_nodes=n_nodes, format=file_format)

    def on_mesh(self, structure: str) -> Array:
        """Return (n_vertices,) the node of each vertex of a structure's mesh."""
        nodes = np.zeros(self.points.meshes[structure], int)
        in_structure = self.points.within(structure)
        nodes[self.points.number[in_structure]] = self.nodes[in_structure]
        return nodes

    def nodes_at(self, points: Points) -> Array:
        """Return (n_points,) the node of each of another file's points, or refuse other meshes.

        Vertices are matched by their number, and voxels by their place.
        """
        nodes = np.zeros(len(points), int)
        for name, size in self.points.meshes.items():
            node_of_vertex = self.on_mesh(name)
            if not node_of_vertex.any():
                continue
            if name not in points.meshes:
                raise InputError(f"it lacks the {spoken(name)}, which the atlas has.")
            if points.meshes[name] != size:
                raise InputError(
                    f"its {spoken(name)} is on a mesh of {points.meshes[name]:,} vertices, and "
                    f"the atlas on one of {size:,}."
                )
            nodes[points.within(name)] = node_of_vertex[points.number[points.within(name)]]
        if points.are_voxels.any() and self.nodes[self.points.are_voxels].any():
            nodes[points.are_voxels] = self._nodes_of_voxels(points.millimetres)
        return nodes

    def _nodes_of_voxels(self, millimetres: Array) -> Array:
        """Return (n_voxels,) the node at each of (n_voxels, 3) places, or 0 outside the grid.

        Voxels cannot be matched by number, since tools differ in which way the grid's axes run.
        """
        points = self.points
        volume = np.zeros(points.grid, int)
        volume.flat[points.number[points.are_voxels]] = self.nodes[points.are_voxels]
        voxels = np.rint(apply_affine(np.linalg.inv(points.affine), millimetres)).astype(int)
        inside = np.asarray(((voxels >= 0) & (voxels < points.grid)).all(axis=1))
        nodes = np.zeros(len(voxels), int)
        nodes[inside] = volume[*voxels[inside].T]
        return nodes

    def coarsened(self, size: int) -> "Surface":
        """Return it on the coarser mesh of fsaverage that has `size` vertices."""
        kept = self.points.number < size
        points = replace(self.points.take(kept), mesh_sizes=np.full(2, size))
        return replace(self, points=points, nodes=self.nodes[kept])

    def centroids(self, meshes: dict[str, Array]) -> Array:
        """Return (n_nodes, 3) the mean position of each node's points, or NaN where unknown.

        `meshes` has the (n_vertices, 3) coordinates of some structures.
        """
        points = self.points
        places = np.full((len(points), 3), np.nan)
        places[points.are_voxels] = points.millimetres
        for name, coordinates in meshes.items():
            is_on_mesh = points.within(name) & (points.number < len(coordinates))
            places[is_on_mesh] = coordinates[points.number[is_on_mesh]]
        known = np.isfinite(places[:, 0])
        nodes = self.nodes[known]
        size = self.n_nodes + 1
        sums = np.column_stack([np.bincount(nodes, axis, size) for axis in places[known].T])
        counts = np.bincount(nodes, minlength=size)[:, None]
        return (sums / np.where(counts, counts, np.nan))[1:]


def spoken(structure: str) -> str:
    """Return a structure's name as messages give it, such as `left hemisphere`."""
    sides = dict(zip(HEMISPHERES, ("left hemisphere", "right hemisphere"), strict=True))
    return sides.get(structure, structure.lower().replace("_", " "))
