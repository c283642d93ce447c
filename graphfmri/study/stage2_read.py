"""Stage 2: read every file, then settle from all of them what they hold and on which nodes."""

from dataclasses import dataclass
from pathlib import Path

from graphfmri.arrays import Array
from graphfmri.errors import InputError, Problems
from graphfmri.io.grid import Grid
from graphfmri.io.nifti import open_image
from graphfmri.runtime.executor import Executor, Result
from graphfmri.sources.dataset import Dataset
from graphfmri.study.domain import Domain
from graphfmri.study.files import Header, Reader, StoredVolume
from graphfmri.study.layout import (
    COLUMNS,
    Kind,
    Layout,
    expected_regions,
    settle_axes,
    settle_kind,
    settle_regions,
)
from graphfmri.study.runs import Cleaner
from graphfmri.study.stage1_select import Selection
from graphfmri.study.stored import as_map
from graphfmri.study.study import Sample

COPIES_WHILE_CLEANING = 6


@dataclass(frozen=True, eq=False)
class Reading:
    kind: Kind
    domain: Domain
    files: dict[int, Cleaner]
    """The readable files, by row."""
    maps: dict[int, Array]
    """In their place, the rows of a matrix of maps."""
    notes: list[str]


def read(
    selection: Selection, domain: Domain | None, executor: Executor, problems: Problems
) -> Reading:
    """Files that cannot be used are added to `problems`, and the others are still read."""
    dataset, listing = selection.dataset, selection.listing
    if listing.maps is not None:
        return _read_maps(listing.maps, selection, domain)
    headers, readers = _read_headers(selection, domain, executor, problems)
    places = {described(selection.rows[number]): number for number in headers}
    by_place = {place: headers[number] for place, number in places.items()}
    kind = settle_kind(by_place, dataset.kind, problems)
    if not by_place:
        problems.raise_any()
    if domain and not domain.keeps_series:  # all are images, whose nodes are past any limit
        layouts, notes = dict.fromkeys(by_place, Layout(COLUMNS)), list[str]()
    else:
        domain, layouts, notes = _settle(by_place, kind, dataset, domain, problems)
    files = {
        places[place]: Cleaner(readers[places[place]], by_place[place], layout, dataset)
        for place, layout in layouts.items()
    }
    return Reading(kind, domain, files, {}, notes)


def _read_maps(maps: Grid, selection: Selection, atlas: Domain | None) -> Reading:
    listing, problems = selection.listing, Problems()
    origin = str(listing.files[-1]) if listing.files else listing.origin
    files = {origin: (maps.values.shape[1], maps.column_names)}
    domain, orders = settle_regions(
        files, expected_regions(selection.dataset, atlas), atlas, problems
    )
    problems.raise_any()
    layout, wanted = Layout(COLUMNS, orders[origin]), selection.rows.items()
    signals = {n: as_map(maps.values[n, None], layout) for n, row in wanted if not row.left_out}
    return Reading("map", domain, {}, signals, [])


def _read_headers(
    selection: Selection, domain: Domain | None, executor: Executor, problems: Problems
) -> tuple[dict[int, Header], dict[int, Reader]]:
    executor.require_visible([path for scan in selection.scans.values() for path in scan.paths])
    volume, variable = StoredVolume.of(domain, executor.cache), selection.dataset.variable
    readers = {
        n: Reader(scan, executor.cache, variable, volume) for n, scan in selection.scans.items()
    }
    images = [Path(str(reader.scan.data)) for reader in readers.values() if reader.is_image]
    if images and volume is None:
        raise InputError(
            f"{images[0]} is an image, so the config needs a `parcellation`, such as "
            "`{atlas: schaefer, resolution: 200}`."
        )
    task_bytes = 0
    if domain and not domain.keeps_series:
        task_bytes = 8 * COPIES_WHILE_CLEANING * open_image(images[0]).n_volumes * len(domain)
    results = executor.try_each(Reader.header, list(readers.values()), "reading files", task_bytes)
    headers = successes(dict(zip(readers, results, strict=True)), selection, problems)
    if not headers:
        problems.raise_any()
    return headers, readers


def _settle(
    headers: dict[str, Header],
    kind: Kind,
    dataset: Dataset,
    atlas: Domain | None,
    problems: Problems,
) -> tuple[Domain, dict[str, Layout], list[str]]:
    count = expected_regions(dataset, atlas)
    axes, notes = settle_axes(headers, kind, count, problems)
    if not axes:
        problems.raise_any()
    shared: dict[str, list[str] | None] = {}  # thousands of files bear the same names
    files = {}
    for place, axis in axes.items():
        header = headers[place]
        names = shared.setdefault(header.labels[axis], header.names(axis))
        files[place] = header.shape[axis], names
    domain, orders = settle_regions(files, count, atlas, problems)
    layouts = {
        place: Layout(axes[place], None if headers[place].parcellated else order)
        for place, order in orders.items()
    }
    return domain, layouts, notes


def successes(
    results: dict[int, Result | InputError], selection: Selection, problems: Problems
) -> dict[int, Result]:
    """Each error goes to `problems` with its row and file, unless it names them already."""
    for number, result in results.items():
        row = selection.rows[number]
        for problem in result.problems if isinstance(result, InputError) else ():
            if not row.file or row.file not in problem:
                problems.add(f"{described(row)}: {problem}")
            else:
                problems.add(problem if row.place == row.file else f"{row.place}: {problem}")
    return {n: result for n, result in results.items() if not isinstance(result, InputError)}


def described(row: Sample) -> str:
    return row.place if row.file in row.place else f"{row.place} ({row.file})"
