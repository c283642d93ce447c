"""A quick look into a dataset's files, for `graphfmri init`."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from graphfmri.errors import InputError, Problems
from graphfmri.io.columns import as_labels, optional_column
from graphfmri.io.nifti import open_image
from graphfmri.io.tables import read_table
from graphfmri.runtime.cache import Cache
from graphfmri.sources.dataset import Dataset, Events
from graphfmri.sources.listing import SUBJECT_COLUMNS, Context, Scan
from graphfmri.study.files import Reader
from graphfmri.study.layout import Kind, settle_axes
from graphfmri.study.runs import stated_tr
from graphfmri.study.stage1_select import passes

_FILES_TO_OPEN = 24
# The sizes of common atlases, less those that are also common lengths of a run.
_ATLAS_SIZES = (39, 48, 68, 111, 116, 122, 246, 264, 268, 333, 379, 444)


@dataclass
class Survey:
    table: pd.DataFrame
    subject: str | None
    kind: Kind = "map"
    images: bool = False
    knows_tr: bool = False
    regions: int | None = None
    regions_guessed: bool = False
    conditions: int = 0
    """How many the first run's events have; 0 unless every run has events."""
    confounds: bool = False


def survey(dataset: Dataset) -> Survey:
    with TemporaryDirectory() as folder:
        cache = Cache(Path(folder))
        listing = dataset.model_copy(update={"events": Events()}).list_scans(Context(cache))
        rows = np.flatnonzero(passes(listing.table, dataset.where, listing.origin))
        table = listing.table.iloc[rows]
        subject = listing.subject or dataset.subject or optional_column(table, *SUBJECT_COLUMNS)
        found = Survey(table, subject)
        if listing.scan:
            scans = []
            for row in rows.tolist():
                problems = Problems()
                with problems.collect(f"{listing.places[row]}: "):
                    scans.append(listing.scan(row))
                problems.raise_any()
            _look_into(found, scans, cache)
    return found


def _look_into(found: Survey, scans: list[Scan], cache: Cache) -> None:
    spread = np.unique(np.linspace(0, len(scans) - 1, _FILES_TO_OPEN).astype(int))
    readers = [Reader(scans[position], cache) for position in spread]
    found.images = readers[0].is_image
    if found.images:
        images = [open_image(Path(str(reader.scan.data))) for reader in readers]
        found.kind = "series" if images[0].n_volumes > 1 else "map"
        header_trs = [image.tr for image in images]
    else:
        header_trs = _look_into_regional(found, readers)
    found.knows_tr = all(header_trs) or all(map(stated_tr, scans))
    found.confounds = any(scan.confounds for scan in scans)
    if all(scan.events is not None for scan in scans) and isinstance(scans[0].events, Path):
        events = read_table(scans[0].events, ["onset"])
        column = optional_column(events, Events().column)
        found.conditions = len(as_labels(events[column])[1]) if column else 0


def _look_into_regional(found: Survey, readers: list[Reader]) -> list[float | None]:
    headers = {str(reader.scan.data): reader.header() for reader in readers}
    first = headers[str(readers[0].scan.data)]
    if first.symmetric:
        values = readers[0].values(first.key)
        edges = np.nan_to_num(values[~np.eye(len(values), dtype=bool)])
        exceeds_r = edges.min() < 0 and np.abs(edges).max() > 1 and not np.diag(values).any()
        found.kind = "fisher_z" if exceeds_r or np.isinf(np.diag(values)).any() else "matrix"
    elif 1 not in first.shape:
        found.kind = "series"
        try:
            axes, _ = settle_axes(headers, "series", None, Problems())
        except InputError:
            axes = {}
        rows, columns = first.shape
        guess = rows if rows in _ATLAS_SIZES and columns not in _ATLAS_SIZES else columns
        found.regions = next((headers[place].shape[axis] for place, axis in axes.items()), guess)
        found.regions_guessed = not axes
    return [header.tr for header in headers.values()]
