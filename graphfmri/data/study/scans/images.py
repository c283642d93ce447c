"""Images as averages over a domain's nodes, once they are known to lie on it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.extraction import Extraction
from graphfmri.data.brain.geometry.placement import Placement, brain_of
from graphfmri.data.brain.geometry.stored_regions import regions_from_arrays
from graphfmri.data.formats.nifti import Image, read_mask, stream_volumes
from graphfmri.data.sources.bids_names import FMRIPREP_BOLD, entities, stem
from graphfmri.data.study.scans.averaging import Averages, NodeAverager
from graphfmri.errors import InputError
from graphfmri.runtime.cache import Cache, key_of, require_entry

_CHILD_TEMPLATE = re.compile("pediatric|infant|dhcp|neonat", re.IGNORECASE)
_NATIVE_SPACES = {
    "t1w",
    "t2w",
    "anat",
    "func",
    "individual",
    "fsnative",
    "native",
    "orig",
    "boldref",
}
"""BIDS's names for the spaces of one person, in lower case."""
_MOST_EMPTY_VOLUMES = 20
"""How far into a run to look for a volume that shows the brain: censored ones may be all 0."""
_MOST_LAYERS_NAMED = 12


@dataclass(frozen=True)
class StoredNodes:
    """A domain's volume or surface, which workers take from the cache and not with every task."""

    key: str
    keeps_series: bool
    on_surface: bool

    @classmethod
    def of(cls, domain: Domain | None, cache: Cache) -> "StoredNodes | None":
        """Cache a domain's voxels or vertices and return their handle, or None if it has none."""
        places = domain and (domain.surface or domain.volume)
        if not (domain and places):
            return None
        arrays = places.arrays()
        key = key_of(arrays)
        cache.fetch("grids", key, lambda: arrays)
        return cls(key=key, keeps_series=domain.keeps_series, on_surface=domain.surface is not None)


@dataclass(frozen=True, eq=False)
class VolumeAverager(NodeAverager):
    """Averages a NIfTI image over the nodes, or fits their maps, reading one volume at a time."""

    scan: Image
    cache: Cache
    nodes: StoredNodes
    mask: Path | None = None
    """The scan's own brain mask. Voxels outside it are not averaged."""

    remedy_for_coverage = (
        "Use unthresholded images in the atlas's space; if they cover part of the brain, set "
        "`parcellation.mask`."
    )

    def chooses(self, layer: str | None) -> bool:
        return layer is not None and len(self.scan.layers) > 1

    def _average_layer(self, layer: str | None) -> Averages:
        volumes = _volumes_of_layer(self.scan, layer)
        extraction = self._checked_extraction(is_series=len(volumes) > 1)
        stream = stream_volumes(self.scan, extraction.voxels)
        chosen = (values for number, values in enumerate(stream) if number in volumes)
        return Averages(*extraction.signals(chosen))

    def _average_each_volume(self) -> Iterator[Averages]:
        extraction = self._checked_extraction(is_series=False)
        for values in stream_volumes(self.scan, extraction.voxels):
            yield Averages(*extraction.signals([values]))

    def _checked_extraction(self, is_series: bool) -> Extraction:
        """Return which of the image's voxels belong to each node, or refuse it as misplaced."""
        image = self.scan
        extraction = _extraction(self.cache, self.nodes, image.shape, image.affine.tobytes())
        if self.mask:
            brain = read_mask(self.mask, image.shape, image.affine)
            extraction = extraction.within(brain)
        else:
            brain = brain_of(_first_filled_volume(image), is_series)
        offset = _placement(self.cache, self.nodes).offset(brain, image.affine)
        if offset:
            millimetres, degrees = offset
            raise InputError(
                f"{image.path} is not in the atlas's space: its brain is off by about "
                f"{millimetres:.0f} mm and {degrees:.0f} degrees. Register the images to the "
                "atlas's template, or give an atlas in their space as `parcellation.atlas`."
            )
        return extraction


def _first_filled_volume(image: Image) -> Array:
    """Return the first (x, y, z) volume that is not all 0, or zeros if there is none early on."""
    early_volumes = islice(stream_volumes(image), _MOST_EMPTY_VOLUMES)
    first = next((volume for volume in early_volumes if volume.any()), np.zeros(image.shape))
    return first.reshape(image.shape, order="F")


def check_named_spaces(paths: Iterable[Path], domain: Domain) -> list[str]:
    """Refuse images whose names put them in another space than an MNI152 atlas, or return notes.

    A child's template, or a person's own space, can overlap an adult atlas too closely for the
    voxels to show it. Refused: `space-T1w` and `space-MNIPediatricAsym`. Noted: the same with an
    atlas in an unknown space, and fMRIPrep's runs without a `space`.
    """
    notes = []
    for path in paths:
        named_space = entities(path).get("space", "")
        space = named_space
        if not named_space and stem(path).endswith(FMRIPREP_BOLD):
            space = "native"
        is_suspect = _CHILD_TEMPLATE.search(space) or space.lower() in _NATIVE_SPACES
        if space == domain.space or not is_suspect:
            continue
        if named_space and (domain.space or "").startswith("MNI152"):
            raise InputError(
                f"{path} is in the space {space}, but the atlas is for the adult MNI152 template. "
                "Take images in that space, as with `where: {space: MNI152NLin2009cAsym}`, or give "
                "an atlas in theirs as `parcellation.atlas`."
            )
        notes.append(f"Images are in the space {space}. Make sure that the atlas is too.")
    return list(dict.fromkeys(notes))


def _volumes_of_layer(image: Image, layer: str | None) -> range:
    """Return which volumes of the file are the layer with this name, or this number from 1."""
    names = image.layers
    n_volumes = image.n_volumes // len(names)
    if len(names) == 1:
        return range(n_volumes)
    numbers = [str(number + 1) for number in range(len(names))]
    if layer not in (*names, *numbers):
        choices = ", ".join(names[:_MOST_LAYERS_NAMED])
        raise InputError(
            f"{image.path} has {len(names)} parts along a fifth dimension, such as a beta and its "
            f"statistics. Say which to take as `dataset.variable`: {choices}."
        )
    position = names.index(layer) if layer in names else numbers.index(layer)
    return range(position * n_volumes, (position + 1) * n_volumes)


@lru_cache(maxsize=4)
def _extraction(
    cache: Cache, stored: StoredNodes, shape: tuple[int, ...], affine: bytes
) -> Extraction:
    """Return the nodes' voxels on an image's grid, which most of a study's images share.

    The (4, 4) `affine` comes as bytes, since an array cannot be a key of `lru_cache`.
    """
    return _placement(cache, stored).atlas.on_image(shape, np.frombuffer(affine).reshape(4, 4))


@lru_cache(maxsize=2)
def _placement(cache: Cache, stored: StoredNodes) -> Placement:
    atlas = regions_from_arrays(require_entry(cache, "grids", stored.key))
    return Placement(atlas, _mni_brain)


def _mni_brain() -> tuple[Array, Array]:
    """Return the (x, y, z) mask of the MNI152 brain at 2 mm, and its (4, 4) affine."""
    from nilearn.datasets import load_mni152_brain_mask  # slow to import

    mask = load_mni152_brain_mask(resolution=1)
    return np.asarray(mask.dataobj)[::2, ::2, ::2] > 0, mask.affine @ np.diag([2, 2, 2, 1])
