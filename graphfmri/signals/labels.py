"""Label volumes: numbering, splitting and moving them between grids."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from graphfmri.arrays import Array
from graphfmri.signals.atlas import Atlas


def atlas_from_labels(labels: Array, affine: Array, names: dict[int, str] | None = None) -> Atlas:
    """One region for each positive value of the (x, y, z) integers, in ascending order."""
    values = np.unique(labels[labels > 0])
    volume = np.where(labels > 0, np.searchsorted(values, labels) + 1, 0).astype(np.int32)
    texts = [(names or {}).get(value, str(value)) for value in values.tolist()]
    return Atlas(volume, affine, values, np.array(texts), _centroids(volume, affine))


def split_regions(atlas: Atlas) -> Atlas:
    """Each connected piece as a region of its own. Voxels that share a corner are connected."""
    volume = np.zeros_like(atlas.volume)
    labels: list[int] = []
    names: list[str] = []
    for region, box in enumerate(ndimage.find_objects(atlas.volume)):
        pieces, count = ndimage.label(atlas.volume[box] == region + 1, np.ones((3, 3, 3)))
        volume[box] += np.where(pieces > 0, pieces + len(names), 0)
        name = str(atlas.names[region])
        names += [name] if count == 1 else [f"{name}_{piece + 1}" for piece in range(count)]
        labels += [atlas.labels[region]] * count
    centroids = _centroids(volume, atlas.affine)
    return Atlas(volume, atlas.affine, np.array(labels), np.array(names), centroids)


def mask_regions(atlas: Atlas, mask: Array, affine: Array) -> Atlas:
    """Only the voxels inside the mask. A region that loses them all keeps its column."""
    inside = on_grid(mask.astype(np.uint8), affine, atlas.volume.shape, atlas.affine)
    return replace(atlas, volume=atlas.volume * inside)


def voxel_atlas(support: Array, affine: Array) -> Atlas:
    """One region for each true voxel of (x, y, z), named `i_j_k`."""
    voxels = np.argwhere(support)
    labels = np.arange(1, len(voxels) + 1, dtype=np.int32)
    volume = np.zeros(support.shape, np.int32)
    volume[support] = labels
    numbers = np.array([str(index) for index in range(max(support.shape))])
    i, j, k = numbers[voxels.T]
    centroids = voxels @ affine[:3, :3].T + affine[:3, 3]
    return Atlas(volume, affine, labels, i + "_" + j + "_" + k, centroids)


def is_voxel_atlas(atlas: Atlas) -> bool:
    sizes = np.bincount(atlas.volume.ravel(), minlength=len(atlas.labels) + 1)
    return bool((sizes[1:] == 1).all())


def on_grid(volume: Array, affine: Array, shape: tuple[int, ...], target: Array) -> Array:
    """The nearest voxel's value at each voxel of another grid, and 0 outside the volume."""
    if volume.shape == shape and np.allclose(affine, target, atol=1e-4):
        return volume
    # Rounded, so that float32 noise in a header cannot push a border voxel outside.
    to_source = np.round(np.linalg.solve(affine, target), 6) + 0.0
    to_source[3] = (0, 0, 0, 1)
    return ndimage.affine_transform(volume, to_source, output_shape=shape, order=0)


def _centroids(volume: Array, affine: Array) -> Array:
    voxels = np.nonzero(volume)
    regions = volume[voxels] - 1
    sums = np.column_stack([np.bincount(regions, weights=axis) for axis in voxels])
    return (sums / np.bincount(regions)[:, None]) @ affine[:3, :3].T + affine[:3, 3]
