"""A quick look into a dataset's files, for `graphfmri init`."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.formats.conn import is_connectivity_result
from graphfmri.data.formats.grid import is_symmetric
from graphfmri.data.formats.nifti import Image
from graphfmri.data.formats.surface_files import SurfaceScan
from graphfmri.data.sources.dataset import Dataset, Events
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.where import passes
from graphfmri.data.study.scans.layout import settle_axes
from graphfmri.data.study.scans.scan_reader import Reader, opened
from graphfmri.data.study.scans.sidecars import stated_tr
from graphfmri.data.table.columns import as_labels, optional_column
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError, Problems
from graphfmri.limits import MAX_REGIONS
from graphfmri.runtime.cache import Cache

_FILES_TO_OPEN = 24


@dataclass
class Survey:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    subject: str | None = None
    kind: str = "series"
    image: Image | SurfaceScan | None = None
    knows_tr: bool = False
    regions: int | None = None
    shape: tuple[int, int] | None = None
    """Of a regional series."""
    conditions: int = 0
    """How many the first run's events have; 0 unless every run has events."""
    confounds: bool = False
    problems: list[str] = field(default_factory=list)


def survey(dataset: Dataset) -> Survey:
    """As far as it gets: a problem is noted, and does not stop the draft."""
    found, problems = Survey(), Problems()
    with TemporaryDirectory() as folder, problems.collect():
        cache = Cache(Path(folder))
        listing = dataset.model_copy(update={"events": Events()}).list_scans(Context(cache))
        rows = np.flatnonzero(passes(listing.table, dataset.wanted_values, listing.origin))
        found.table = listing.table.iloc[rows]
        named = listing.subject or dataset.id_column
        found.subject = named or optional_column(found.table, *SUBJECT_COLUMNS)
        if listing.maps:
            found.kind = "matrix" if _are_edges(listing.maps.values.shape[1]) else "map"
        else:
            _look_into(found, _readers(listing, rows, dataset, cache, problems))
    found.problems = problems.found
    return found


def _readers(
    listing: Listing, rows: Array, dataset: Dataset, cache: Cache, problems: Problems
) -> list[Reader]:
    """Of some files from all over the dataset, less those that cannot be read."""
    assert listing.scan is not None
    readers = []
    for row in rows[np.unique(np.linspace(0, len(rows) - 1, _FILES_TO_OPEN).astype(int))].tolist():
        with problems.collect():
            reader = Reader(listing.scan(row), cache, dataset.variable)
            _ = opened(reader.scan) if reader.is_image else reader.header()
            readers.append(reader)
        if len(readers) > 2 and readers[0].scan.right:  # such files are read whole
            break
    return readers


def _look_into(found: Survey, readers: list[Reader]) -> None:
    if not readers:
        return
    scans = [reader.scan for reader in readers]
    if all(reader.is_image for reader in readers):
        found.image = first = opened(scans[0])
        is_run = first.n_volumes > len(first.layers) and not scans[0].volume
        others = [] if scans[0].right else map(opened, scans[1:])
        found.kind, header_trs = "series" if is_run else "map", [i.tr for i in (first, *others)]
    else:
        header_trs = _look_into_regional(found, [r for r in readers if not r.is_image])
    found.knows_tr = all(header_trs) or all(map(stated_tr, scans))
    found.confounds = any(scan.confounds for scan in scans)
    found.conditions = _conditions(scans[0]) if all(scan.event_files for scan in scans) else 0


def _conditions(scan: Scan) -> int:
    if not isinstance(scan.events, Path):
        return len(scan.event_files)
    events = read_table(scan.events, ["onset"])
    column = optional_column(events, Events().column)
    return len(as_labels(events[column])[1]) if column else 0


def _look_into_regional(found: Survey, readers: list[Reader]) -> list[float | None]:
    headers = {str(number): reader.header() for number, reader in enumerate(readers)}
    first, data = headers["0"], readers[0].scan.data
    values = readers[0].values(first.key)
    is_square = first.shape[0] == first.shape[1]
    if first.symmetric or (is_square and len(np.unique(np.diag(values))) == 1):
        found.kind = first.kind or _matrix_kind(values, data)
    elif 1 in first.shape:
        found.kind = "map"
    else:
        found.shape = first.shape
        try:
            axes, _ = settle_axes(headers, "series", None, Problems())
            found.regions = next((headers[n].shape[axis] for n, axis in axes.items()), None)
        except InputError:
            from_dparsf = isinstance(data, Path) and data.name.startswith("ROISignals")
            found.regions = first.shape[1] if from_dparsf else None
    return [header.tr for header in headers.values()]


def _matrix_kind(values: Array, data: object) -> str:
    edges, diagonal = np.nan_to_num(values[~np.eye(len(values), dtype=bool)]), np.diag(values)
    exceeds_r = edges.min() < 0 and np.abs(edges).max() > 1 and not np.nan_to_num(diagonal).any()
    if is_connectivity_result(data):  # only CONN's plain correlations are symmetric
        return "fisher_z" if is_symmetric(values) else "matrix"
    return "fisher_z" if exceeds_r or np.isinf(diagonal).any() else "matrix"


def _are_edges(count: int) -> bool:
    """Too many for regions, and a triangle of a matrix."""
    return count > MAX_REGIONS and math.isqrt(8 * count + 1) ** 2 == 8 * count + 1
