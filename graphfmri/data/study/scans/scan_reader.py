"""One file as a grid of numbers in the cache."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.file_access import hash_files
from graphfmri.data.formats.afni import is_netcc
from graphfmri.data.formats.grid import Grid, is_symmetric
from graphfmri.data.formats.margins import UNKNOWN_MARGINS, Margins, possible_labels
from graphfmri.data.formats.matrix_kinds import impossible_kinds
from graphfmri.data.formats.named_maps import chosen_map
from graphfmri.data.formats.nifti import Image, is_image, open_image
from graphfmri.data.formats.regional_files import is_text_matrix, read_grid
from graphfmri.data.formats.surface_files import SurfaceScan, open_surface
from graphfmri.data.formats.variables import SeveralArraysError
from graphfmri.data.sources.indexed import CHOOSE_VARIABLE
from graphfmri.data.sources.listing import Scan
from graphfmri.data.study.scans.images import Averager, StoredNodes
from graphfmri.data.study.scans.surface_scans import SurfaceAverager
from graphfmri.data.table.columns import is_number
from graphfmri.errors import InputError, advising
from graphfmri.runtime.cache import Cache, key_of, pack_facts, require_entry, unpack_facts


@dataclass(frozen=True, eq=False)
class Header:
    """All that is known of a file once it is read, apart from its numbers."""

    key: str
    hashes: dict[str, str]
    shape: tuple[int, int]
    labels: tuple[str, str]
    """The names of the rows and of the columns, one to a line: compact for thousands of files."""
    unsure_labels: list[str]
    """Likewise, but sorted: a first column and a first row of data that may be labels instead."""
    corner: str
    not_regions: list[str]
    """The headings of the columns that were set aside."""
    regions_in_columns: bool
    parcellated: bool
    """Whether the columns were made from an image, and so are the atlas's."""
    symmetric: bool
    kind: str | None
    impossible_kinds: dict[str, str]
    """The kinds of matrix that its values rule out, each with the reason."""
    was_chosen: bool
    """Whether `variable` picked it from its file."""
    smoothness: list[float]
    """How alike neighbouring rows are, and neighbouring columns."""
    tr: float | None

    def names(self, axis: int) -> list[str] | None:
        return self.labels[axis].split("\n") if self.labels[axis] else None


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads one scan's numbers, from the cache where it can. Images are averaged."""

    scan: Scan
    cache: Cache
    variable: str | None = None
    nodes: StoredNodes | None = None
    margins: Margins = UNKNOWN_MARGINS

    @property
    def keeps_series(self) -> bool:
        return self.nodes is None or self.nodes.keeps_series

    @property
    def is_image(self) -> bool:
        """Whether it has voxels or vertices."""
        data = self.scan.data
        return self.scan.is_on_surface or (isinstance(data, Path) and is_image(data))

    def header(self) -> Header:
        scan, hashes = self.scan, hash_files(self.scan.paths)
        if scan.volume:
            key = self._key_of_volume(scan.volume.position)
        elif isinstance(scan.data, Path):
            content = [hashes[str(path)] for path in scan.data_files], scan.data.suffix.lower()
            nodes = [self.nodes, hashes.get(str(scan.mask))] if self.is_image else None
            key = key_of(content, self.variable, nodes, vars(self.margins))
        else:
            key = key_of(scan.data)
        facts = unpack_facts(self.cache.fetch("headers", key, lambda: self._facts(key)))
        facts["regions_in_columns"] |= scan.regions_in_columns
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
            unsure_labels=self._unsure_labels(grid),
            corner=grid.corner,
            not_regions=list(grid.labels),
            regions_in_columns=grid.regions_in_columns,
            symmetric=is_symmetric(grid.values),
            kind=grid.kind,
            impossible_kinds=impossible_kinds(grid.values),
            was_chosen=grid.was_chosen,
            smoothness=[0, 0] if grid.regions_in_columns else _smoothness(grid.values),
            tr=grid.tr,
        )

    def _unsure_labels(self, grid: Grid) -> list[str]:
        path = self.scan.data
        is_text = isinstance(path, Path) and is_text_matrix(path)
        if not is_text or grid.regions_in_columns or min(grid.values.shape) < 2:
            return ["", ""]
        of_rows = [] if grid.labels else possible_labels(grid.values[:, 0])
        of_columns = [] if grid.column_names else possible_labels(grid.values[0])
        return ["\n".join(map(str, labels)) for labels in (of_rows, of_columns)]

    def _read_and_store(self, key: str) -> Grid:
        data = self.scan.data
        if not isinstance(data, Path):
            grid = data if isinstance(data, Grid) else Grid(data)
        elif not self.is_image:
            grid = self._regional(data)
            if right := self.scan.right:
                joined = _side_by_side(grid, self._regional(right), data)
                grid = replace(joined, was_chosen=grid.was_chosen)
        else:
            averager = self._averager(data)
            if self.scan.volume:
                return Grid(self._one_volume(averager, key), regions_in_columns=True)
            means = self._compact(averager.sample(self.variable))
            was_chosen = averager.chooses(self.variable)
            grid = Grid(means, regions_in_columns=True, tr=averager.tr, was_chosen=was_chosen)
        if self.keeps_series or len(grid.values) == 1:
            self.cache.save("values", key, {"values": grid.values})
        return grid

    def _regional(self, path: Path) -> Grid:
        """Return a file's regional data, or the array or map of it that `variable` names."""
        with advising(CHOOSE_VARIABLE, SeveralArraysError):
            grid = read_grid(path, self.variable, self.margins)
        if grid.map_names is None:
            return replace(grid, was_chosen=self.variable is not None and holds_named_arrays(path))
        position = chosen_map(path, grid.map_names, self.variable)
        if position is None:
            return grid
        return replace(grid, values=grid.values[[position]], map_names=None, was_chosen=True)

    def _averager(self, path: Path) -> Averager | SurfaceAverager:
        assert self.nodes is not None
        if self.scan.is_on_surface:
            return SurfaceAverager(open_surface(path, self.scan.right), self.cache, self.nodes)
        return Averager(open_image(path), self.cache, self.nodes, self.scan.mask)

    def _one_volume(self, averager: Averager | SurfaceAverager, key: str) -> Array:
        """A compressed image can only be read from its start, so all its volumes are stored."""
        if self.cache.load("values", key) is None:
            for position, means in enumerate(list(map(self._compact, averager.each_volume()))):
                self.cache.save("values", self._key_of_volume(position), {"values": means})
        return require_entry(self.cache, "values", key)["values"]

    def _key_of_volume(self, position: int) -> str:
        assert self.scan.volume is not None
        return key_of(self.scan.volume.digest, position, self.nodes)

    def _compact(self, means: Array) -> Array:
        return means if self.keeps_series else means.astype(np.float32)


def holds_named_arrays(path: Path) -> bool:
    """Return whether the format keeps its arrays under names, for `variable` to choose from."""
    return path.suffix.lower() in (".mat", ".npz") or is_netcc(path)


def opened(scan: Scan) -> Image | SurfaceScan:
    """Of a scan that has voxels or vertices."""
    path = Path(str(scan.data))
    return open_surface(path, scan.right) if scan.is_on_surface else open_image(path)


def _side_by_side(left: Grid, right: Grid, path: Path) -> Grid:
    """The regional data of two hemispheres."""
    if left.values.shape[1] == right.values.shape[1] == 1:
        left, right = left.transposed(), right.transposed()
    headed = left.column_names and not (left.row_names or all(map(is_number, left.column_names)))
    in_columns = headed or left.regions_in_columns or len(left.values) == 1
    if not in_columns or len(left.values) != len(right.values) or is_symmetric(left.values):
        raise InputError(
            f"{path} cannot be joined to its right hemisphere. Both need a header of region names, "
            "and a row for each volume."
        )
    names = [left.column_names or [], right.column_names or []]
    if set(names[0]) & set(names[1]):
        names = [[f"{side}_{name}" for name in own] for side, own in zip("LR", names, strict=True)]
    values, joined = np.hstack([left.values, right.values]), [*names[0], *names[1]]
    return Grid(values, joined if all(names) else None, regions_in_columns=True, tr=left.tr)


def _smoothness(values: Array) -> list[float]:
    """The autocorrelation at lag 1 along each axis, less what whole rows and columns share."""
    values = np.where(np.isfinite(values), values, 0)
    values = values - values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    power = np.vdot(values, values) or 1
    return [float((along[1:] * along[:-1]).sum() / power) for along in (values, values.T)]
