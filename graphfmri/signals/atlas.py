"""A label image with its regions' names and positions."""

from dataclasses import dataclass

from graphfmri.arrays import Array


@dataclass(frozen=True, eq=False)
class Atlas:
    """Arrays only, so that a saved model can carry it."""

    volume: Array
    """(x, y, z) integers: 0 is background, and k is column k - 1 of every signal."""
    affine: Array
    """(4, 4), from voxels to millimetres."""
    labels: Array
    """(n_regions,) the value that each region has in the original image."""
    names: Array
    """(n_regions,) text."""
    centroids: Array
    """(n_regions, 3) in millimetres."""
