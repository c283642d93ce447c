"""One file as a grid of numbers in the cache. An image is averaged over the nodes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError, advising
from graphfmri.io.arrays import SeveralArraysError, read_grid
from graphfmri.io.files import hash_files
from graphfmri.io.grid import Grid
from graphfmri.io.nifti import Image, is_image, open_image, read_mask, stream_volumes
from graphfmri.runtime.cache import Cache, key_of, pack_facts, require_entry, unpack_facts
from graphfmri.signals.averages import Membership, average_regions, membership
from graphfmri.signals.labels import Volume
from graphfmri.sources.listing import Scan
from graphfmri.study.domain import Domain

_MIN_COVERAGE = 0.25


@dataclass(frozen=True)
class StoredVolume:
    """A domain's volume, which workers take from the cache once and not with every task."""

    key: str
    keeps_series: bool

    @classmethod
    def of(cls, domain: Domain | None, cache: Cache) -> "StoredVolume | None":
        if domain is None or domain.volume is None:
            return None
        key = key_of(domain.volume)
        cache.fetch("grids", key, lambda: vars(domain.volume))
        return cls(key, domain.keeps_series)


@dataclass(frozen=True, eq=False)
class Header:
    """All that is known of a file once it is read, apart from its numbers."""

    key: str
    hashes: dict[str, str]
    shape: tuple[int, int]
    labels: tuple[str, str]
    """The names of the rows and of the columns, one to a line: compact for thousands of files."""
    corner: str
    regions_in_columns: bool
    parcellated: bool
    """Whether the columns were made from an image, and so are the atlas's."""
    symmetric: bool
    tr: float | None

    def names(self, axis: int) -> list[str] | None:
        return self.labels[axis].split("\n") if self.labels[axis] else None


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads one scan's numbers, from the cache where it can."""

    scan: Scan
    cache: Cache
    variable: str | None = None
    volume: StoredVolume | None = None

    @property
    def keeps_series(self) -> bool:
        return self.volume is None or self.volume.keeps_series

    @property
    def is_image(self) -> bool:
        return isinstance(self.scan.data, Path) and is_image(self.scan.data)

    def header(self) -> Header:
        hashes = hash_files(self.scan.paths)
        data = self.scan.data
        content = [hashes[str(data)], data.suffix.lower()] if isinstance(data, Path) else data
        options = [self.volume, hashes.get(str(self.scan.mask))] if self.is_image else self.variable
        key = key_of(content, options)
        facts = unpack_facts(self.cache.fetch("headers", key, lambda: self._facts(key)))
        facts["regions_in_columns"] |= self.scan.regions_in_columns
        facts["shape"], facts["labels"] = tuple(facts["shape"]), tuple(facts["labels"])
        return Header(key, hashes, parcellated=self.is_image, **facts)

    def values(self, key: str) -> Array:
        entry = self.cache.load("values", key)
        return self._read_and_store(key).values if entry is None else entry["values"]

    def _facts(self, key: str) -> Arrays:
        grid = self._read_and_store(key)
        labels = grid.row_names or [], grid.column_names or []
        return pack_facts(
            shape=grid.values.shape,
            labels=["\n".join(" ".join(name.split()) for name in names) for names in labels],
            corner=grid.corner,
            regions_in_columns=grid.regions_in_columns,
            symmetric=is_symmetric(grid.values),
            tr=grid.tr,
        )

    def _read_and_store(self, key: str) -> Grid:
        data = self.scan.data
        if not isinstance(data, Path):
            return Grid(data)
        with advising("Name one as `dataset.variable`.", SeveralArraysError):
            grid = self._read_image(data) if self.is_image else read_grid(data, self.variable)
        if self.keeps_series or len(grid.values) == 1:
            self.cache.save("values", key, {"values": grid.values})
        return grid

    def _read_image(self, path: Path) -> Grid:
        image = open_image(path)
        members = _membership(self.cache, self.volume, image.shape, image.affine.tobytes())
        means = average_image(image, members, self.scan.mask)
        values = means if self.keeps_series else means.astype(np.float32)
        return Grid(values, regions_in_columns=True, tr=image.tr)


def average_image(image: Image, members: Membership, mask: Path | None = None) -> Array:
    """(n_volumes, n_nodes) means of a 3D or 4D image; NaN where a node has no data."""
    if mask:
        members = members.within(read_mask(mask, image.shape, image.affine))
    means, coverage = average_regions(stream_volumes(image, members.voxels), members)
    if coverage < _MIN_COVERAGE:
        raise InputError(
            f"{image.path} has data in only {coverage:.0%} of the atlas. Use unthresholded images "
            "in the atlas's space; if they cover part of the brain, set `parcellation.mask`."
        )
    return means


def is_symmetric(values: Array) -> bool:
    """Whether this is a square matrix that is symmetric or has one empty triangle."""
    if not len(values) == values.shape[1] > 1:
        return False
    finite = np.where(np.isfinite(values), values, 0)
    if np.triu(finite, 1).any() != np.tril(finite, -1).any():
        return True
    return bool(np.allclose(finite, finite.T, rtol=1e-4, atol=1e-6 * np.abs(finite).max()))


@lru_cache(maxsize=4)
def _membership(
    cache: Cache, stored: StoredVolume, shape: tuple[int, ...], affine: bytes
) -> Membership:
    arrays = require_entry(cache, "grids", stored.key)
    volume = Volume(arrays["nodes"], arrays["affine"], int(arrays["n_nodes"]))
    return membership(volume, shape, np.frombuffer(affine).reshape(4, 4))
