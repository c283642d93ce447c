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
from graphfmri.data.brain.geometry.averages import Membership, average_regions, membership
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.placement import Placement, brain_of
from graphfmri.data.formats.nifti import Image, read_mask, stream_volumes
from graphfmri.data.sources.companions import FMRIPREP_BOLD, entities, stem
from graphfmri.data.study.scans.averaging import Averages, NodeAverager
from graphfmri.errors import InputError
from graphfmri.runtime.cache import Cache, key_of, require_entry

_CHILD_TEMPLATE = re.compile("pediatric|infant|dhcp|neonat", re.IGNORECASE)
_OWN_SPACES = {"t1w", "t2w", "anat", "func", "individual", "fsnative", "native", "orig", "boldref"}


@dataclass(frozen=True)
class StoredNodes:
    """A domain's volume or surface, which workers take from the cache and not with every task."""

    key: str
    keeps_series: bool
    on_surface: bool

    @classmethod
    def of(cls, domain: Domain | None, cache: Cache) -> "StoredNodes | None":
        if domain is None or not (domain.volume or domain.surface):
            return None
        arrays = domain.surface.arrays() if domain.surface else vars(domain.volume)
        cache.fetch("grids", key := key_of(arrays), lambda: arrays)
        return cls(key, domain.keeps_series, domain.surface is not None)


@dataclass(frozen=True, eq=False)
class Averager(NodeAverager):
    """Of a NIfTI image, whose volumes are read one at a time."""

    scan: Image
    cache: Cache
    volume: StoredNodes
    mask: Path | None = None

    remedy_for_coverage = (
        "Use unthresholded images in the atlas's space; if they cover part of the brain, set "
        "`parcellation.mask`."
    )

    def chooses(self, layer: str | None) -> bool:
        return layer is not None and len(self.scan.layers) > 1

    def _average_layer(self, layer: str | None) -> Averages:
        volumes = _volumes_of_layer(self.scan, layer)
        members = self._members(is_series=len(volumes) > 1)
        stream = stream_volumes(self.scan, members.voxels)
        chosen = (values for number, values in enumerate(stream) if number in volumes)
        return Averages(*average_regions(chosen, members))

    def _average_each_volume(self) -> Iterator[Averages]:
        members = self._members(is_series=False)
        for values in stream_volumes(self.scan, members.voxels):
            yield Averages(*average_regions([values], members))

    def _members(self, is_series: bool) -> Membership:
        image = self.scan
        members = _membership(self.cache, self.volume, image.shape, image.affine.tobytes())
        if self.mask:
            brain = read_mask(self.mask, image.shape, image.affine)
            members = members.within(brain)
        else:
            filled = (volume for volume in islice(stream_volumes(image), 20) if volume.any())
            first = next(filled, np.zeros(image.shape))
            brain = brain_of(first.reshape(image.shape, order="F"), is_series)
        if offset := _placement(self.cache, self.volume).offset(brain, image.affine):
            raise InputError(
                f"{image.path} is not in the atlas's space: its brain is off by about "
                f"{offset[0]:.0f} mm and {offset[1]:.0f} degrees. Register the images to the "
                "atlas's template, or give an atlas in their space as `parcellation.atlas`."
            )
        return members


def check_named_spaces(paths: Iterable[Path], domain: Domain) -> list[str]:
    """A child's template, or a person's own space, can overlap an adult atlas closely."""
    notes = []
    for path in paths:
        named = entities(path).get("space", "")
        space = named or ("native" if stem(path).endswith(FMRIPREP_BOLD) else "")
        if space == domain.space or not (
            _CHILD_TEMPLATE.search(space) or space.lower() in _OWN_SPACES
        ):
            continue
        if named and (domain.space or "").startswith("MNI152"):
            raise InputError(
                f"{path} is in the space {space}, but the atlas is for the adult MNI152 template. "
                "Take images in that space, as with `where: {space: MNI152NLin2009cAsym}`, or give "
                "an atlas in theirs as `parcellation.atlas`."
            )
        notes.append(f"Images are in the space {space}. Make sure that the atlas is too.")
    return list(dict.fromkeys(notes))


def _volumes_of_layer(image: Image, layer: str | None) -> range:
    names, count = image.layers, image.n_volumes // len(image.layers)
    numbers = [str(number + 1) for number in range(len(names))]
    if len(names) == 1:
        return range(count)
    if layer not in (*names, *numbers):
        raise InputError(
            f"{image.path} has {len(names)} parts along a fifth dimension, such as a beta and its "
            f"statistics. Say which to take as `dataset.variable`: {', '.join(names[:12])}."
        )
    position = (names if layer in names else numbers).index(layer)
    return range(position * count, (position + 1) * count)


@lru_cache(maxsize=4)
def _membership(
    cache: Cache, stored: StoredNodes, shape: tuple[int, ...], affine: bytes
) -> Membership:
    return membership(_placement(cache, stored).atlas, shape, np.frombuffer(affine).reshape(4, 4))


@lru_cache(maxsize=2)
def _placement(cache: Cache, stored: StoredNodes) -> Placement:
    arrays = require_entry(cache, "grids", stored.key)
    return Placement(Volume(arrays["nodes"], arrays["affine"], int(arrays["n_nodes"])), _mni_brain)


def _mni_brain() -> tuple[Array, Array]:
    from nilearn.datasets import load_mni152_brain_mask

    mask = load_mni152_brain_mask(resolution=1)
    return np.asarray(mask.dataobj)[::2, ::2, ::2] > 0, mask.affine @ np.diag([2, 2, 2, 1])
