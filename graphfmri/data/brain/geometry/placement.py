"""Whether an image's brain lies where the atlas does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.averages import holds_data
from graphfmri.data.brain.geometry.label_volumes import Volume

_POINTS = 1500
_STEPS = (16, 8, 4)  # millimetres and degrees
_CLEARLY_OFF = 11  # likewise
_MARGINS = np.arange(-6, 9, 2)  # millimetres by which a mask may be tight or generous
_FEW_LACKING = 0.01  # of the atlas
_FAIR_FIT, _CLEAR_GAIN = 0.4, 0.08
_DARK = 0.2  # of a raw scan's brightest voxels


def brain_of(volume: Array, is_series: bool) -> Array:
    """The voxels with data. A scanner's own signal has noise all around the head."""
    volume = np.where(np.isfinite(volume), volume, 0).astype(np.float32)
    found = holds_data(np.abs(volume))
    if is_series and found.any() and np.mean(volume[found] < 0) < 0.25:
        return volume > _DARK * np.quantile(volume[found], 0.98)
    return found


@dataclass(frozen=True, eq=False)
class Placement:
    atlas: Volume
    template: Callable[[], tuple[Array, Array]]
    """A standard brain's mask and affine, for atlases that lie in it but leave parts of it out."""

    def offset(self, brain: Array, affine: Array) -> tuple[float, float] | None:
        """The millimetres and degrees by which a brain is clearly off, or None.

        It is off if its surface, moved that far, follows that of the atlas's brain much better. The
        flat faces of a slab, or of an image that was never masked, follow it nowhere.
        """
        covered = _looked_up(brain, affine, self._labelled).mean()
        if covered >= 1 - _FEW_LACKING or self.atlas.nodes.all():
            return None
        brain = ndimage.binary_fill_holes(brain)
        surface = np.argwhere(brain & ~ndimage.binary_erosion(brain, border_value=1))
        if len(surface) < _POINTS:  # too small or too coarse to have a shape
            return None
        points = apply_affine(affine, _thinned(surface))
        centre, (distances, own) = points.mean(axis=0), self._distances

        def fit(pose: Array, tolerance: float) -> float:
            turn = Rotation.from_rotvec(pose[3:], degrees=True).as_matrix()
            voxels = apply_affine(np.linalg.inv(own), (points - centre) @ turn + centre + pose[:3])
            away = ndimage.map_coordinates(distances, voxels.T, order=1, mode="nearest")
            return np.exp(-(((away - _MARGINS[:, None]) / tolerance) ** 2)).mean(axis=1).max()

        pose = np.zeros(6)
        for step in _STEPS:
            while True:
                moves = pose + step * np.vstack([np.zeros(6), np.eye(6), -np.eye(6)])
                if not (best := np.argmax([fit(move, step) for move in moves])):
                    break
                pose = moves[best]
        distance, angle = (float(np.linalg.norm(part)) for part in np.split(pose, 2))
        needed = max(_FAIR_FIT, fit(np.zeros(6), _STEPS[-1]) + _CLEAR_GAIN)
        is_off = max(distance, angle) >= _CLEARLY_OFF and fit(pose, _STEPS[-1]) > needed
        return (distance, angle) if is_off else None

    @cached_property
    def _labelled(self) -> Array:
        return apply_affine(self.atlas.affine, _thinned(np.argwhere(self.atlas.nodes)))

    @cached_property
    def _distances(self) -> tuple[Array, Array]:
        """Millimetres outside the template, or else the atlas's own outline; and their affine."""
        brain, affine = self.template()
        if _looked_up(brain, affine, self._labelled).mean() < 0.9:
            brain, affine = self.atlas.nodes > 0, self.atlas.affine
        sizes = np.linalg.norm(affine[:3, :3], axis=0)
        room = np.ceil(40 / sizes).clip(max=20).astype(int)
        brain = ndimage.binary_fill_holes(np.pad(brain, room[:, None]))
        outside, inside = (ndimage.distance_transform_edt(part, sizes) for part in (~brain, brain))
        shift = np.eye(4)
        shift[:3, 3] = -room
        return outside - inside, affine @ shift


def _thinned(points: Array) -> Array:
    return points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).astype(int)]


def _looked_up(volume: Array, affine: Array, points: Array) -> Array:
    voxels = apply_affine(np.linalg.inv(affine), points).T
    return (
        ndimage.map_coordinates(volume.astype(np.uint8), voxels, order=0, mode="grid-constant") > 0
    )
