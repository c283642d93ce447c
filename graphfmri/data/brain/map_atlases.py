"""Atlases of overlapping maps, from a 4D image."""

from collections.abc import Iterator

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.label_volumes import looks_like_labels
from graphfmri.data.brain.geometry.overlapping_maps import OverlappingMaps
from graphfmri.data.formats.nifti import Image, stream_volumes
from graphfmri.errors import InputError, list_with_count
from graphfmri.limits import MAX_REGIONS

_MAPS_NAMED = 6
_MOST_STACKED_LABELS = 3  # one small map of percentages can look like labels


def map_atlas(image: Image) -> Domain:
    """Return a region for each of the image's volumes, named by its number from 1."""
    if image.n_volumes > MAX_REGIONS:
        raise InputError(f"{image.path} has {image.n_volumes} maps. The limit is {MAX_REGIONS}.")
    maps = OverlappingMaps.of(_checked_maps(image), image.shape, image.affine)
    redundant = maps.on_own_grid().lost_maps() + 1
    if len(redundant):
        raise InputError(
            f"{image.path} has maps that the others can replace almost exactly, so that their "
            f"signals cannot be told apart: {list_with_count(redundant.tolist(), _MAPS_NAMED)}. "
            "Remove any that are repeated, or that are sums of others. A run is no atlas."
        )
    labels = np.arange(1, maps.n_nodes + 1)
    return Domain(
        names=[str(label) for label in labels],
        labels=labels,
        coordinates=maps.centres(),
        volume=maps,
    )


def _checked_maps(image: Image) -> Iterator[Array]:
    """Yield each flattened volume, or refuse an empty one and a stack of label images."""
    all_are_labels = True
    for number, values in enumerate(stream_volumes(image), 1):
        if not (np.isfinite(values) & (values != 0)).any():
            raise InputError(f"Volume {number} of {image.path} is empty. Remove it and its name.")
        all_are_labels = all_are_labels and looks_like_labels(
            values.reshape(image.shape, order="F")
        )
        if all_are_labels and number == min(image.n_volumes, _MOST_STACKED_LABELS):
            raise InputError(
                f"{image.path} has a label image in each volume, and not one region's weights. "
                "Save the volume that you want as an image of its own."
            )
        yield values
