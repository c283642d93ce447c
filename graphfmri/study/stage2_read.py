"""The first pass over the files: each becomes a grid of numbers in the cache."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError
from graphfmri.io.arrays import read_grid
from graphfmri.io.files import hash_files
from graphfmri.io.grid import Grid
from graphfmri.io.nifti import average_image, is_image, open_image
from graphfmri.runtime.cache import Cache, key_of, pack_facts, require_entry, unpack_facts
from graphfmri.signals.atlas import Atlas
from graphfmri.signals.averages import Membership, membership
from graphfmri.sources.listing import Scan


@dataclass(frozen=True)
class StoredAtlas:
    """An atlas that workers take from the cache once, and not with every task."""

    cache: Cache
    key: str
    voxelwise: bool

    @classmethod
    def of(cls, atlas: Atlas, cache: Cache, voxelwise: bool) -> "StoredAtlas":
        key = key_of(atlas.volume, atlas.affine, len(atlas.labels))
        cache.fetch("grids", key, lambda: vars(atlas))
        return cls(cache, key, voxelwise)


@dataclass(frozen=True, eq=False)
class Header:
    """All that is known of a file after the first pass, apart from its numbers."""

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
    atlas: StoredAtlas | None = None

    @property
    def voxelwise(self) -> bool:
        return self.atlas is not None and self.atlas.voxelwise

    @property
    def is_image(self) -> bool:
        return isinstance(self.scan.data, Path) and is_image(self.scan.data)

    def header(self) -> Header:
        hashes = hash_files(self.scan.paths)
        data = self.scan.data
        content = [hashes[str(data)], data.suffix.lower()] if isinstance(data, Path) else data
        key = key_of(content, self._describe_options(hashes))
        facts = unpack_facts(self.cache.fetch("headers", key, lambda: self._facts(key)))
        facts["regions_in_columns"] |= self.scan.regions_in_columns
        facts["shape"], facts["labels"] = tuple(facts["shape"]), tuple(facts["labels"])
        return Header(key, hashes, parcellated=self.is_image, **facts)

    def values(self, key: str) -> Array:
        entry = self.cache.load("values", key)
        return self._read_and_store(key).values if entry is None else entry["values"]

    def _describe_options(self, hashes: dict[str, str]) -> object:
        if self.is_image and self.atlas:
            return self.atlas.key, self.atlas.voxelwise, hashes.get(str(self.scan.mask))
        return self.variable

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
        grid = self._read_image(data) if self.is_image else read_grid(data, self.variable)
        if not (self.voxelwise and len(grid.values) > 1):  # a run of voxels is as large as its file
            self.cache.save("values", key, {"values": grid.values})
        return grid

    def _read_image(self, path: Path) -> Grid:
        assert self.atlas is not None
        image = open_image(path)
        members = _membership(self.atlas, image.shape, image.affine.tobytes())
        means = average_image(image, members, self.scan.mask)
        grid = Grid(means, regions_in_columns=True, tr=image.tr)
        return replace(grid, values=means.astype(np.float32)) if self.voxelwise else grid


def read_header(reader: Reader) -> Header | InputError:
    """A task. The error is returned, so that one pass finds the problems of all files."""
    try:
        return reader.header()
    except InputError as error:
        return error


def is_symmetric(values: Array) -> bool:
    """Whether this is a square matrix that is symmetric or has one empty triangle."""
    if not len(values) == values.shape[1] > 1:
        return False
    finite = np.where(np.isfinite(values), values, 0)
    if np.triu(finite, 1).any() != np.tril(finite, -1).any():
        return True
    return bool(np.allclose(finite, finite.T, rtol=1e-4, atol=1e-6 * np.abs(finite).max()))


@lru_cache(maxsize=4)
def _membership(stored: StoredAtlas, shape: tuple[int, ...], affine: bytes) -> Membership:
    atlas = Atlas(**require_entry(stored.cache, "grids", stored.key))
    return membership(atlas, shape, np.frombuffer(affine).reshape(4, 4))
