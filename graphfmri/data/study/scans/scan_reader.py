"""One file as a grid of numbers in the cache, and a `Header` that describes it.

Nothing here knows of the other files, so a grid is stored as it came: which axis holds the regions
is settled later. Only images and surface scans are changed, into their averages over the nodes.
"""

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
from graphfmri.data.study.scans.averaging import NodeAverager
from graphfmri.data.study.scans.images import StoredNodes, VolumeAverager
from graphfmri.data.study.scans.surface_scans import SurfaceAverager
from graphfmri.data.table.columns import is_number
from graphfmri.errors import InputError, advising
from graphfmri.runtime.cache import Cache, key_of, pack_facts, require_entry, unpack_facts


@dataclass(frozen=True, eq=False)
class Header:
    """All that is known of a file once it is read, apart from its numbers."""

    key: str
    """Under which the cache holds its values."""
    hashes: dict[str, str]
    """The SHA-256 of the scan's files, those beside its data included, by path."""
    shape: tuple[int, int]
    labels: tuple[str, str]
    """The names of the rows and of the columns, one to a line: compact for thousands of files."""
    unsure_labels: list[str]
    """Likewise, but sorted: a first column and a first row of data that may be labels instead."""
    corner: str
    """The heading above the names of the rows."""
    not_regions: list[str]
    """The headings of the columns that were set aside."""
    regions_in_columns: bool
    """Whether the format or the source says so."""
    parcellated: bool
    """Whether the columns were made from an image, and so are the atlas's."""
    symmetric: bool
    kind: str | None
    """The `dataset.kind` that the file itself states, if it does."""
    impossible_kinds: dict[str, str]
    """The kinds of matrix that its values rule out, each with the reason."""
    was_chosen: bool
    """Whether `variable` picked it from its file."""
    smoothness: list[float]
    """How alike neighbouring rows are, and neighbouring columns."""
    tr: float | None

    def names(self, axis: int) -> list[str] | None:
        """Return the names along an axis, or None if it has none."""
        return self.labels[axis].split("\n") if self.labels[axis] else None


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads one scan's numbers, from the cache where it can. Images are averaged."""

    scan: Scan
    cache: Cache
    variable: str | None = None
    """`dataset.variable`: which array or map to take from a file that holds several."""
    nodes: StoredNodes | None = None
    """What an image is averaged over."""
    margins: Margins = UNKNOWN_MARGINS
    """Whether the first row or column of a text file is known to be labels."""

    @property
    def keeps_series(self) -> bool:
        """Whether the nodes are regions. Series of voxels or vertices are too large to store."""
        return self.nodes is None or self.nodes.keeps_series

    @property
    def is_image(self) -> bool:
        """Whether it has voxels or vertices."""
        data = self.scan.data
        return self.scan.is_on_surface or (isinstance(data, Path) and is_image(data))

    def header(self) -> Header:
        """Return the file's header, after parsing the file unless the cache has that."""
        hashes = hash_files(self.scan.paths)
        key = self._key(hashes)
        facts = unpack_facts(self.cache.fetch("headers", key, lambda: self._header_entry(key)))
        facts["regions_in_columns"] |= self.scan.regions_in_columns
        facts["shape"] = tuple(facts["shape"])
        facts["labels"] = tuple(facts["labels"])
        return Header(key=key, hashes=hashes, parcellated=self.is_image, **facts)

    def values(self, key: str) -> Array:
        """Return the (n_rows, n_columns) numbers that a header's `key` stands for."""
        entry = self.cache.load("values", key)
        return self._read_and_store(key).values if entry is None else entry["values"]

    def _key(self, hashes: dict[str, str]) -> str:
        """Return a key of all that the values depend on, given the files' hashes by path."""
        scan = self.scan
        if scan.volume:
            return self._key_of_volume(scan.volume.position)
        if not isinstance(scan.data, Path):
            return key_of(scan.data)
        digests = [hashes[str(path)] for path in scan.data_files]
        averaging = [self.nodes, hashes.get(str(scan.mask))] if self.is_image else None
        suffix = scan.data.suffix.lower()
        return key_of(digests, suffix, self.variable, averaging, vars(self.margins))

    def _header_entry(self, key: str) -> Arrays:
        """Read the file, and return those fields of its header that the cache holds."""
        grid = self._read_and_store(key)
        return pack_facts(
            shape=grid.values.shape,
            labels=[_one_to_a_line(grid.row_names), _one_to_a_line(grid.column_names)],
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
        """Return `Header.unsure_labels`. Only plain text leaves it open what is a label."""
        path = self.scan.data
        is_text = isinstance(path, Path) and is_text_matrix(path)
        if not is_text or grid.regions_in_columns or min(grid.values.shape) < 2:
            return ["", ""]
        row_labels = [] if grid.labels else possible_labels(grid.values[:, 0])
        column_labels = [] if grid.column_names else possible_labels(grid.values[0])
        return ["\n".join(map(str, labels)) for labels in (row_labels, column_labels)]

    def _read_and_store(self, key: str) -> Grid:
        """Return the scan's grid, and save its values unless they are a series of voxels."""
        data = self.scan.data
        if isinstance(data, Grid):
            grid = data
        elif not isinstance(data, Path):
            grid = Grid(data)
        elif not self.is_image:
            grid = self._regional(data)
            if self.scan.right:
                joined = _side_by_side(grid, self._regional(self.scan.right), data)
                grid = replace(joined, was_chosen=grid.was_chosen)
        elif self.scan.volume:  # which stores itself
            return Grid(self._one_volume(self._averager(data), key), regions_in_columns=True)
        else:
            grid = self._averaged(self._averager(data))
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

    def _averager(self, path: Path) -> NodeAverager:
        assert self.nodes is not None
        if self.scan.is_on_surface:
            return SurfaceAverager(open_surface(path, self.scan.right), self.cache, self.nodes)
        return VolumeAverager(open_image(path), self.cache, self.nodes, self.scan.mask)

    def _averaged(self, averager: NodeAverager) -> Grid:
        """Return the (n_volumes, n_nodes) grid of an image, or of the layer that is asked for."""
        means = self._compact(averager.average(self.variable))
        was_chosen = averager.chooses(self.variable)
        return Grid(means, regions_in_columns=True, tr=averager.tr, was_chosen=was_chosen)

    def _one_volume(self, averager: NodeAverager, key: str) -> Array:
        """Return the (1, n_nodes) means of the one volume of an image that is this sample.

        A compressed image can only be read from its start, so all its volumes are stored at once.
        """
        if self.cache.load("values", key) is None:
            # All are read before any is saved, since the file may yet be refused at its end.
            all_means = [self._compact(means) for means in averager.each_volume()]
            for position, means in enumerate(all_means):
                self.cache.save("values", self._key_of_volume(position), {"values": means})
        return require_entry(self.cache, "values", key)["values"]

    def _key_of_volume(self, position: int) -> str:
        assert self.scan.volume is not None
        return key_of(self.scan.volume.digest, position, self.nodes)

    def _compact(self, means: Array) -> Array:
        """Return the means, in single precision if the nodes are voxels or vertices."""
        return means if self.keeps_series else means.astype(np.float32)


def holds_named_arrays(path: Path) -> bool:
    """Return whether the format keeps its arrays under names, for `variable` to choose from."""
    return path.suffix.lower() in (".mat", ".npz") or is_netcc(path)


def open_scan(scan: Scan) -> Image | SurfaceScan:
    """Return the opened file of a scan that has voxels or vertices."""
    path = Path(str(scan.data))
    return open_surface(path, scan.right) if scan.is_on_surface else open_image(path)


def _one_to_a_line(names: list[str] | None) -> str:
    """Return the names as lines of one text. Line breaks within a name become spaces."""
    return "\n".join(" ".join(name.split()) for name in names or [])


def _side_by_side(left: Grid, right: Grid, path: Path) -> Grid:
    """Return the regional data of two hemispheres as one grid, with the left regions first.

    If both have a region `insula`, all names get a side, as in `L_insula` and `R_insula`.
    """
    if left.values.shape[1] == right.values.shape[1] == 1:  # maps that were saved as columns
        left = left.transposed()
        right = right.transposed()
    has_header_of_regions = (
        left.column_names and not left.row_names and not all(map(is_number, left.column_names))
    )
    is_in_columns = has_header_of_regions or left.regions_in_columns or len(left.values) == 1
    if not is_in_columns or len(left.values) != len(right.values) or is_symmetric(left.values):
        raise InputError(
            f"{path} cannot be joined to its right hemisphere. Both need a header of region names, "
            "and a row for each volume."
        )
    left_names = left.column_names or []
    right_names = right.column_names or []
    if set(left_names) & set(right_names):
        left_names = [f"L_{name}" for name in left_names]
        right_names = [f"R_{name}" for name in right_names]
    names = [*left_names, *right_names] if left_names and right_names else None
    return Grid(np.hstack([left.values, right.values]), names, regions_in_columns=True, tr=left.tr)


def _smoothness(values: Array) -> list[float]:
    """Return the autocorrelation at lag 1 from row to row, and from column to column.

    That is sum(x[i] * x[i + 1]) / sum(x ** 2), after the means of rows and columns are removed.
    """
    values = np.where(np.isfinite(values), values, 0)
    values = values - values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    power = np.vdot(values, values) or 1
    return [float((along[1:] * along[:-1]).sum() / power) for along in (values, values.T)]
