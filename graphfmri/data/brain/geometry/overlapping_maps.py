"""Regions that are overlapping maps of weights, such as DiFuMo's or the components of an ICA."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np
import scipy

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.geometry.affines import apply_affine
from graphfmri.data.brain.geometry.extraction import Extraction, Shape, voxel_volume
from graphfmri.data.brain.geometry.label_volumes import is_same_grid, to_source
from graphfmri.data.brain.geometry.map_fitting import MapRegressors

_CORE = 0.5  # of a map's peak


@dataclass(frozen=True, eq=False)
class OverlappingMaps:
    """`VoxelRegions` whose signals are the coefficients of a least-squares fit to each volume."""

    weights: Array
    """(n_weights,) those of each map in turn that are not 0."""
    voxels: Array
    """(n_weights,) their positions in the volume, flattened in Fortran order."""
    starts: Array
    """(n_nodes + 1,) where each map begins in those two, and where the last one ends."""
    shape: Shape
    affine: Array

    @classmethod
    def of(cls, maps: Iterable[Array], shape: Shape, affine: Array) -> "OverlappingMaps":
        """Return the (x * y * z,) maps, taken one at a time. What is not finite counts as 0."""
        voxels = []
        weights = []
        for values in maps:
            filled = np.flatnonzero(values != 0)
            filled = filled[np.isfinite(values[filled])]
            voxels.append(filled.astype(np.int32))
            weights.append(values[filled].astype(np.float32))
        starts = np.cumsum([0, *map(len, voxels)])
        return cls(np.concatenate(weights), np.concatenate(voxels), starts, shape, affine)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "OverlappingMaps":
        shape = tuple(arrays["shape"].tolist())
        maps = cls(arrays["weights"], arrays["voxels"], arrays["starts"], shape, arrays["affine"])
        maps._matrix.check_format()  # SciPy's compiled loops trust the indices
        return maps

    def arrays(self) -> Arrays:
        return {
            "kind": np.array("maps"),
            "weights": self.weights,
            "voxels": self.voxels,
            "starts": self.starts,
            "shape": np.array(self.shape),
            "affine": self.affine,
        }

    @property
    def n_nodes(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def _matrix(self) -> "scipy.sparse.csc_array":
        """(x * y * z, n_nodes) a view of the maps as columns."""
        starts = self.starts
        if starts[-1] <= np.iinfo(np.int32).max:  # or SciPy would widen all the voxels to match
            starts = starts.astype(np.int32)
        size = (math.prod(self.shape), self.n_nodes)
        return scipy.sparse.csc_array((self.weights, self.voxels, starts), size)

    @cached_property
    def nodes(self) -> Array:
        """(x, y, z) the map, from 1, that is nearest to its own peak at each voxel; 0 for none."""
        nodes = np.zeros(math.prod(self.shape), np.int32)
        strongest = np.zeros(len(nodes), np.float32)
        for node, (voxels, sizes) in enumerate(self._relative_sizes(), 1):
            wins = sizes > strongest[voxels]
            nodes[voxels[wins]] = node
            strongest[voxels[wins]] = sizes[wins]
        return nodes.reshape(self.shape, order="F")

    def paint(self, values: Array) -> Array:
        """Return the sum of the maps, each scaled so that its peak has its value."""
        peaks = np.array([np.abs(weights).max() for _, weights in self._each_map()])
        return (self._matrix @ (values / peaks).astype(np.float32)).reshape(self.shape, order="F")

    def centres(self) -> Array:
        """Return (n_nodes, 3) the centre of each map's main cluster, in millimetres.

        The centre of all its weights would put a map of both insulae in the ventricles. So the map
        is cut at half its peak, and the connected piece with the most weight is taken.
        """
        centres = []
        for voxels, sizes in self._relative_sizes():
            is_core = sizes >= _CORE
            core_sizes = sizes[is_core]
            indices = np.column_stack(np.unravel_index(voxels[is_core], self.shape, order="F"))
            in_box = tuple((indices - indices.min(axis=0)).T)
            box = np.zeros(np.ptp(indices, axis=0) + 1, bool)
            box[in_box] = True
            pieces = scipy.ndimage.label(box, np.ones((3, 3, 3)))[0][in_box]
            is_main = pieces == np.bincount(pieces, core_sizes).argmax()
            centres.append(np.average(indices[is_main], axis=0, weights=core_sizes[is_main]))
        return apply_affine(self.affine, np.array(centres))

    def on_image(self, shape: Shape, affine: Array) -> Extraction:
        """Return the maps on an image's grid, by linear interpolation as in nilearn."""
        voxels_for_one = voxel_volume(self.affine) / voxel_volume(affine)
        if is_same_grid(self.shape, self.affine, shape, affine):
            regressors = self.on_own_grid()
        else:
            voxels, interpolation = self._interpolation(shape, affine)
            weights = interpolation @ self._matrix.tocsr()
            regressors = MapRegressors.of(voxels, weights, self._squares * voxels_for_one)
        return Extraction((regressors,), n_expected=self._is_covered.sum() * voxels_for_one)

    def on_own_grid(self) -> MapRegressors:
        """Return the maps as regressors for an image that has their grid."""
        voxels = np.flatnonzero(self._is_covered)
        return MapRegressors.of(voxels, self._matrix.tocsr()[voxels], self._squares)

    @cached_property
    def _is_covered(self) -> Array:
        """(x * y * z,) whether any map has a weight at each voxel."""
        is_covered = np.zeros(math.prod(self.shape), bool)
        is_covered[self.voxels] = True
        return is_covered

    @cached_property
    def _squares(self) -> Array:
        """(n_nodes,) each map's sum of squares."""
        return np.array([np.square(weights, dtype=float).sum() for _, weights in self._each_map()])

    def _interpolation(self, shape: Shape, affine: Array) -> "tuple[Array, scipy.sparse.csr_array]":
        """Return (n_voxels,) the image's voxels that any map reaches, and a matrix to fill them.

        The matrix, (n_voxels, x * y * z), holds the shares of the 8 voxels around each. A product
        with it moves all the maps, where resampling each would visit the whole grid every time.
        """
        matrix = to_source(self.affine, affine)
        covered = self._is_covered.reshape(self.shape, order="F").astype(np.float32)
        reached = scipy.ndimage.affine_transform(covered, matrix, output_shape=shape, order=1)
        voxels = np.flatnonzero(reached.ravel(order="F"))
        places = apply_affine(matrix, np.column_stack(np.unravel_index(voxels, shape, order="F")))
        below = np.floor(places).astype(np.int32)
        fractions = places - below
        neighbours = np.empty((len(voxels), 8), np.int32)
        shares = np.empty((len(voxels), 8), np.float32)
        for number, corner in enumerate(product((0, 1), repeat=3)):
            # A neighbour beyond the edge has a share of 0, so it may be clipped to any voxel.
            indices = tuple((below + corner).T)
            neighbours[:, number] = np.ravel_multi_index(indices, self.shape, "clip", order="F")
            shares[:, number] = np.where(corner, fractions, 1 - fractions).prod(axis=1)
        starts = np.arange(0, shares.size + 1, 8, dtype=np.int32)
        size = (len(voxels), math.prod(self.shape))
        return voxels, scipy.sparse.csr_array((shares.ravel(), neighbours.ravel(), starts), size)

    def _each_map(self) -> Iterator[tuple[Array, Array]]:
        """Yield each map's voxels, and its weights there."""
        for start, stop in pairwise(self.starts):
            yield self.voxels[start:stop], self.weights[start:stop]

    def _relative_sizes(self) -> Iterator[tuple[Array, Array]]:
        """Yield each map's voxels, and its absolute weights there as shares of the largest."""
        for voxels, weights in self._each_map():
            sizes = np.abs(weights)
            yield voxels, sizes / sizes.max()
