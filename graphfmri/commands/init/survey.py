"""A quick look into a dataset's files, for `graphfmri init`."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from graphfmri.arrays import Array, evenly_spaced
from graphfmri.data.formats.conn import is_connectivity_result
from graphfmri.data.formats.grid import is_symmetric
from graphfmri.data.formats.nifti import Image
from graphfmri.data.formats.surface_files import SurfaceScan
from graphfmri.data.sources.dataset import Dataset, Events
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.where import rows_passing
from graphfmri.data.study.scans.layout import settle_axes
from graphfmri.data.study.scans.scan_reader import Reader, open_scan
from graphfmri.data.study.scans.sidecars import stated_tr
from graphfmri.data.table.columns import as_labels, optional_column
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError, Problems
from graphfmri.limits import MAX_REGIONS
from graphfmri.runtime.cache import Cache

_FILES_TO_OPEN = 24
"""Enough to meet runs of different lengths, which show the axis of time, and still quick."""
_HEMISPHERE_PAIRS_TO_OPEN = 3
"""Fewer, since such files have no header and are read whole."""


@dataclass
class Survey:
    """What the table and some of the files show. What was not reached keeps its default."""

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows that pass `where`."""
    subject: str | None = None
    """The column of people, if the options or its name give it."""
    kind: str = "series"
    """As in `dataset.kind`."""
    image: Image | SurfaceScan | None = None
    """The first file, if the files hold voxels or vertices."""
    knows_tr: bool = False
    """Whether every file that was opened comes with its TR."""
    n_regions: int | None = None
    """Of regional series, if the files show which axis is time."""
    series_shape: tuple[int, int] | None = None
    """Of the first regional series, as it is stored."""
    n_conditions: int = 0
    """In the first run's events. It is 0 unless every run that was opened has events."""
    scans: list[Scan] = field(default_factory=list)
    """Those that were opened."""
    problems: list[str] = field(default_factory=list)


def survey_dataset(dataset: Dataset) -> Survey:
    """Return what can be learned of a dataset. A problem is noted, and does not stop the draft."""
    survey = Survey()
    problems = Problems()
    with TemporaryDirectory() as folder, problems.collect():
        cache = Cache(Path(folder))
        # A source looks for events files only if `events` is set.
        with_events = dataset.model_copy(update={"events": Events()})
        listing = with_events.list_scans(Context(cache))
        rows = np.flatnonzero(
            rows_passing(listing.table, dataset.wanted_values, listing.table_name)
        )
        survey.table = listing.table.iloc[rows]
        survey.subject = (
            listing.subject or dataset.id_column or optional_column(survey.table, *SUBJECT_COLUMNS)
        )
        if listing.maps:
            n_values = listing.maps.values.shape[1]
            survey.kind = "matrix" if _counts_edges(n_values) else "map"
        else:
            _describe_files(survey, _open_some(listing, rows, dataset, cache, problems))
    survey.problems = problems.messages
    return survey


def _open_some(
    listing: Listing, rows: Array, dataset: Dataset, cache: Cache, problems: Problems
) -> list[Reader]:
    """Return readers of files from all over the dataset. Unreadable files go to `problems`."""
    assert listing.scan is not None
    readers = []
    for row in rows[evenly_spaced(len(rows), _FILES_TO_OPEN)].tolist():
        with problems.collect():
            reader = Reader(listing.scan(row), cache, dataset.variable)
            # Either raises if the file cannot be read.
            if reader.is_image:
                open_scan(reader.scan)
            else:
                reader.header()
            readers.append(reader)
        if len(readers) >= _HEMISPHERE_PAIRS_TO_OPEN and readers[0].scan.right:
            break
    return readers


def _describe_files(survey: Survey, readers: list[Reader]) -> None:
    """Fill in what the files hold, and whether they come with a TR, confounds and events."""
    if not readers:
        return
    scans = [reader.scan for reader in readers]
    regional = [reader for reader in readers if not reader.is_image]
    header_trs = (
        _describe_regional(survey, regional) if regional else _describe_images(survey, scans)
    )
    survey.knows_tr = all(header_trs) or all(map(stated_tr, scans))
    survey.scans = scans
    if all(scan.event_files for scan in scans):
        survey.n_conditions = _count_conditions(scans[0])


def _describe_images(survey: Survey, scans: list[Scan]) -> list[float | None]:
    """Fill in whether images are runs or maps, and return the TRs in their headers."""
    first = open_scan(scans[0])
    is_run = first.n_volumes > len(first.layers) and not scans[0].volume
    survey.image = first
    survey.kind = "series" if is_run else "map"
    if scans[0].right:  # the others would be read whole once more
        return [first.tr]
    return [first.tr, *(open_scan(scan).tr for scan in scans[1:])]


def _describe_regional(survey: Survey, readers: list[Reader]) -> list[float | None]:
    """Fill in whether regional files are matrices, maps or series, and return their TRs."""
    headers = {str(position): reader.header() for position, reader in enumerate(readers)}
    first = headers["0"]
    source = readers[0].scan.data
    values = readers[0].values(first.key)
    is_square = first.shape[0] == first.shape[1]
    # A directed matrix is not symmetric, but unlike a square series it has a constant diagonal.
    if first.symmetric or (is_square and len(np.unique(np.diag(values))) == 1):
        survey.kind = first.kind or _kind_of_matrix(values, source)
    elif 1 in first.shape:
        survey.kind = "map"
    else:
        survey.series_shape = first.shape
        try:
            region_axes, _ = settle_axes(headers, "series", None, Problems())
            sizes = (headers[name].shape[axis] for name, axis in region_axes.items())
            survey.n_regions = next(sizes, None)
        except InputError:
            # DPARSF names its files so, and always has a column for each region.
            if isinstance(source, Path) and source.name.startswith("ROISignals"):
                survey.n_regions = first.shape[1]
    return [header.tr for header in headers.values()]


def _count_conditions(scan: Scan) -> int:
    """Return how many conditions a run's events table or timing files have."""
    if not isinstance(scan.events, Path):
        return len(scan.event_files)
    events = read_table(scan.events, ["onset"])
    column = optional_column(events, Events().column)
    if not column:
        return 0
    _, conditions = as_labels(events[column])
    return len(conditions)


def _kind_of_matrix(values: Array, source: object) -> str:
    """Return `fisher_z` if an (n_regions, n_regions) matrix looks like it, and else `matrix`.

    Edges from −0.4 to 1.3 with an empty diagonal look like it, as does an infinite diagonal, which
    is arctanh(1). Counts of fibres do not, since none is negative.
    """
    if is_connectivity_result(source):  # only CONN's plain correlations are symmetric
        return "fisher_z" if is_symmetric(values) else "matrix"
    edges = np.nan_to_num(values[~np.eye(len(values), dtype=bool)])
    diagonal = np.diag(values)
    exceeds_correlations = edges.min() < 0 and np.abs(edges).max() > 1
    has_empty_diagonal = not np.nan_to_num(diagonal).any()
    if (exceeds_correlations and has_empty_diagonal) or np.isinf(diagonal).any():
        return "fisher_z"
    return "matrix"


def _counts_edges(n_values: int) -> bool:
    """Whether a row has too many values for regions, and as many as a triangle of a matrix.

    m = n (n − 1) / 2 for a whole n exactly if 8 m + 1 is a square. So 6,105 are the edges of 111
    regions, while 6,000 are not, and 4,005 may well be regions.
    """
    discriminant = 8 * n_values + 1
    return n_values > MAX_REGIONS and math.isqrt(discriminant) ** 2 == discriminant
