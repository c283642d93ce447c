"""From voxels to millimetres and back, for code that is imported before nibabel is needed."""

from graphfmri.arrays import Array


def apply_affine(affine: Array, points: Array) -> Array:
    """Return (n_points, 3) the points under a (4, 4) affine, as nibabel's function of this name."""
    return points @ affine[:3, :3].T + affine[:3, 3]
