"""Whether an image's brain lies where the atlas does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.affines import apply_affine
from graphfmri.data.brain.geometry.averages import holds_data
from graphfmri.data.brain.geometry.extraction import VoxelRegions

_POINTS = 1500  # of a surface or an atlas, which stand for the whole
_STEPS = (16, 8, 4)  # of the search, in millimetres and degrees
_CLEARLY_OFF = 11  # millimetres or degrees
_MARGINS = np.arange(-6, 9, 2)  # millimetres by which a mask may be tight or generous
_FEW_LACKING = 0.01  # of the atlas
_FAIR_FIT = 0.4  # what the moved brain must reach, where 1 is a perfect fit
_CLEAR_GAIN = 0.08  # and by how much it must fit better than the unmoved one
_BRIGHT_QUANTILE = 0.98
_DARK = 0.2  # of a raw scan's brightest voxels
_MOST_NEGATIVE = 0.25  # of a raw scan's voxels; a centred series has about half
_IN_TEMPLATE = 0.9  # of an atlas in the template's space
_PADDING_MILLIMETRES = 40  # around the outline, so that distances are known outside it too
_MOST_PADDING_VOXELS = 20


def brain_of(volume: Array, is_series: bool) -> Array:
    """Return (x, y, z) whether each voxel is in the brain, which is where there are data.

    A scanner's raw signal has noise all around the head, so there only bright voxels count.
    """
    volume = np.where(np.isfinite(volume), volume, 0).astype(np.float32)
    has_data = holds_data(np.abs(volume))
    is_raw = is_series and has_data.any() and np.mean(volume[has_data] < 0) < _MOST_NEGATIVE
    if is_raw:
        return volume > _DARK * np.quantile(volume[has_data], _BRIGHT_QUANTILE)
    return has_data


@dataclass(frozen=True, eq=False)
class Placement:
    """An atlas, with the outline of the brain that images are compared with.

    A pose is (6,) a shift in millimetres, and then a rotation vector in degrees.
    """

    atlas: VoxelRegions
    template: Callable[[], tuple[Array, Array]]
    """A standard brain's mask and affine, for atlases that lie in it but leave parts of it out."""

    def offset(self, brain: Array, affine: Array) -> tuple[float, float] | None:
        """Return the millimetres and degrees by which an (x, y, z) brain is clearly off, or None.

        It is off if its surface, moved that far, follows that of the atlas's brain much better. The
        flat faces of a slab, or of an image that was never masked, follow it nowhere.
        """
        covered = _is_inside(brain, affine, self._labelled).mean()
        if covered >= 1 - _FEW_LACKING or self.atlas.nodes.all():
            return None
        brain = scipy.ndimage.binary_fill_holes(brain)
        surface = np.argwhere(brain & ~scipy.ndimage.binary_erosion(brain, border_value=1))
        if len(surface) < _POINTS:  # too small or too coarse to have a shape
            return None
        points = apply_affine(affine, _thinned(surface))
        pose = self._best_pose(points)
        distance = float(np.linalg.norm(pose[:3]))
        angle = float(np.linalg.norm(pose[3:]))
        if max(distance, angle) < _CLEARLY_OFF:
            return None
        unmoved_fit = self._fit(points, np.zeros(6), tolerance=_STEPS[-1])
        moved_fit = self._fit(points, pose, tolerance=_STEPS[-1])
        if moved_fit > max(_FAIR_FIT, unmoved_fit + _CLEAR_GAIN):
            return distance, angle
        return None

    def _best_pose(self, points: Array) -> Array:
        """Return the pose that fits best, by hill climbing on one axis at a time."""
        directions = np.vstack([np.zeros(6), np.eye(6), -np.eye(6)])  # the first is to stay
        pose = np.zeros(6)
        for step in _STEPS:
            while True:
                moves = pose + step * directions
                best = np.argmax([self._fit(points, move, tolerance=step) for move in moves])
                if best == 0:
                    break
                pose = moves[best]
        return pose

    def _fit(self, points: Array, pose: Array, tolerance: float) -> float:
        """Return how closely the (n_points, 3) points in that pose follow the outline, from 0 to 1.

        That is the mean of exp(−((distance − margin) / tolerance)²), with the best margin.
        """
        distances, affine = self._distances
        centre = points.mean(axis=0)
        rotation = scipy.spatial.transform.Rotation.from_rotvec(pose[3:], degrees=True).as_matrix()
        moved = (points - centre) @ rotation + centre + pose[:3]
        voxels = apply_affine(np.linalg.inv(affine), moved)
        point_distances = scipy.ndimage.map_coordinates(
            distances, voxels.T, order=1, mode="nearest"
        )
        closeness = np.exp(-(((point_distances - _MARGINS[:, None]) / tolerance) ** 2))
        return closeness.mean(axis=1).max()

    @cached_property
    def _labelled(self) -> Array:
        """(n_points, 3) some of the atlas's labelled voxels, in millimetres."""
        return apply_affine(self.atlas.affine, _thinned(np.argwhere(self.atlas.nodes)))

    @cached_property
    def _distances(self) -> tuple[Array, Array]:
        """(x, y, z) millimetres outside the outline, negative inside it; and their affine.

        The outline is the template's, or the atlas's own if it does not lie in the template.
        """
        brain, affine = self.template()
        if _is_inside(brain, affine, self._labelled).mean() < _IN_TEMPLATE:
            brain = self.atlas.nodes > 0
            affine = self.atlas.affine
        voxel_sizes = np.linalg.norm(affine[:3, :3], axis=0)
        padding = np.ceil(_PADDING_MILLIMETRES / voxel_sizes)
        padding = padding.clip(max=_MOST_PADDING_VOXELS).astype(int)
        brain = scipy.ndimage.binary_fill_holes(np.pad(brain, padding[:, None]))
        outside = scipy.ndimage.distance_transform_edt(~brain, voxel_sizes)
        inside = scipy.ndimage.distance_transform_edt(brain, voxel_sizes)
        shift = np.eye(4)
        shift[:3, 3] = -padding
        return outside - inside, affine @ shift


def _thinned(points: Array) -> Array:
    """Return at most `_POINTS` of the points, evenly spaced."""
    return points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).astype(int)]


def _is_inside(mask: Array, affine: Array, points: Array) -> Array:
    """Return (n_points,) whether each of the points, in millimetres, lies in the mask."""
    voxels = apply_affine(np.linalg.inv(affine), points).T
    values = scipy.ndimage.map_coordinates(
        mask.astype(np.uint8), voxels, order=0, mode="grid-constant"
    )
    return values > 0
