"""Stage 2: read every file, then settle from all of them what they hold and on which nodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.brain.region_tables import described_by, with_networks
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.margins import UNKNOWN_MARGINS
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Scan
from graphfmri.data.study.scans.images import StoredNodes, check_named_spaces
from graphfmri.data.study.scans.layout import (
    COLUMNS,
    MATRICES,
    ROWS,
    Kind,
    Layout,
    expected_regions,
    has_regions,
    settle_axes,
    settle_kind,
    settle_regions,
    shared_margins,
)
from graphfmri.data.study.scans.model_regions import regions_for_model
from graphfmri.data.study.scans.runs import Cleaner
from graphfmri.data.study.scans.scan_reader import Header, Reader, holds_named_arrays, opened
from graphfmri.data.study.scans.surface_scans import require_same_family
from graphfmri.data.study.select import Selection
from graphfmri.data.study.stored import as_map
from graphfmri.data.study.study import Sample
from graphfmri.errors import InputError, Problems
from graphfmri.runtime.executor import Executor, Result

COPIES_WHILE_CLEANING, _COPIES_OF_A_HEMISPHERE = 6, 4
_COLUMNS_NAMED = 8


@dataclass(frozen=True, eq=False)
class Reading:
    kind: Kind
    domain: Domain
    files: dict[int, Cleaner]
    """The readable files, by row."""
    maps: dict[int, Array]
    """In their place, the rows of a matrix of maps."""
    notes: list[str]
    used_variable: bool = False
    """Whether `dataset.variable` chose anything."""

    def on(self, domain: Domain, order: Array) -> "Reading":
        """With those of its regions, in that order."""
        if np.array_equal(order, np.arange(len(self.domain))):
            return replace(self, domain=domain)
        files = {n: replace(f, layout=f.layout.then(order)) for n, f in self.files.items()}
        maps = {number: signal[order] for number, signal in self.maps.items()}
        return replace(self, domain=domain, files=files, maps=maps)

    def without(self, regions: Sequence[str]) -> "Reading":
        if not (regions and self.domain.keeps_series):
            return self
        kept = self.domain.others_than(regions)
        return self.on(self.domain.take(kept), kept)


def read(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None = None,
) -> Reading:
    """Return what a dataset's files hold. Those that cannot be used are added to `problems`.

    `onto` are a saved model's regions, whose number can say which axis of a file is time.
    """
    n_problems = len(problems.found)
    reading = read_files(selection, domain, executor, problems, onto)
    if len(problems.found) == n_problems:  # or an unreadable file may be the one with a choice
        require_variable_used(selection, reading)
    return reading


def read_files(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None = None,
) -> Reading:
    """Return the same as `read`, for a dataset that may share its `variable` with others."""
    reading = _read(selection, domain, executor, problems, onto)
    regions = reading.domain
    if selection.listing.regions and not domain:
        regions = described_by(regions, selection.listing.regions)
    reading = replace(
        reading,
        domain=with_networks(regions),
        notes=[*regions.remarks, *reading.notes],
        used_variable=_used_variable(selection, reading),
    )
    return reading.without(selection.dataset.drop_regions)


def _used_variable(selection: Selection, reading: Reading) -> bool:
    if selection.dataset.variable is None:
        return False
    if any(file.header.was_chosen for file in reading.files.values()):
        return True
    # A stack of samples was read along with the table.
    is_stacked = reading.maps or any(isinstance(s.data, Grid) for s in selection.scans.values())
    return bool(is_stacked) and any(map(holds_named_arrays, selection.listing.files))


def require_variable_used(selection: Selection, reading: Reading) -> None:
    """Refuse a `variable` that chose nothing, since the user expects other data than were read."""
    variable = selection.dataset.variable
    if variable is not None and not reading.used_variable:
        raise InputError(
            f"`dataset.variable` is '{variable}', but no file of {selection.listing.origin} has "
            "arrays or maps to choose from. Remove it. Rows are chosen with `dataset.where`."
        )


def _read(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None,
) -> Reading:
    dataset, listing = selection.dataset, selection.listing
    if listing.maps is not None:
        return _read_maps(listing.maps, selection, domain, onto)
    spaces = check_named_spaces(selection.images, domain) if domain and domain.volume else []
    if domain and domain.surface:
        require_same_family(filter(is_surface, selection.images), domain)
    headers, readers = _read_headers(selection, domain, executor, problems)
    places = {described(selection.rows[number]): number for number in headers}
    by_place = {place: headers[number] for place, number in places.items()}
    kind = settle_kind(by_place, dataset.kind, problems)
    if not by_place:
        problems.raise_any()
    if domain and not domain.keeps_series:  # all are images, whose nodes are past any limit
        layouts, notes = dict.fromkeys(by_place, Layout(COLUMNS)), list[str]()
    else:
        domain, layouts, notes = _settle(by_place, kind, dataset, domain, problems, onto)
    files = {
        places[place]: Cleaner(readers[places[place]], by_place[place], layout, dataset)
        for place, layout in layouts.items()
    }
    return Reading(
        kind, domain, files, {}, [*spaces, *notes, *_notes(list(by_place.values()), kind)]
    )


def _notes(headers: list[Header], kind: Kind) -> Iterator[str]:
    yield from _set_aside(name for header in headers for name in header.not_regions)
    if kind in MATRICES and (count := sum(not h.symmetric for h in headers)):
        yield f"{count} of {len(headers)} matrices are not symmetric. Both directions are averaged."


def _set_aside(headings: Iterable[str]) -> list[str]:
    """Return a note on the columns that were not read as regions, if there are any."""
    names = [f"'{name}'" if name else "an unnamed one" for name in dict.fromkeys(headings)]
    if not names:
        return []
    more = f" and {len(names) - _COLUMNS_NAMED} more" if len(names) > _COLUMNS_NAMED else ""
    shown = ", ".join(names[:_COLUMNS_NAMED])
    return [f"Columns that label the rows, and are no data: {shown}{more}."]


def _read_maps(
    maps: Grid, selection: Selection, atlas: Domain | None, onto: Domain | None
) -> Reading:
    listing, problems = selection.listing, Problems()
    origin = str(listing.files[-1]) if listing.files else listing.origin
    if selection.dataset.kind == "series":
        raise InputError(f"Each row of {origin} is a map. Remove `dataset.kind`.")
    width = maps.values.shape[1]
    count = expected_regions(selection.dataset, atlas)
    if onto and not count:
        count = regions_for_model(onto, selection.dataset, lambda count: count == width)
    domain, orders = settle_regions({origin: (width, maps.column_names)}, count, atlas, problems)
    problems.raise_any()
    layout, wanted = Layout(COLUMNS, orders[origin]), selection.rows.items()
    signals = {n: as_map(maps.values[n, None], layout) for n, row in wanted if not row.left_out}
    return Reading("map", domain, {}, signals, _set_aside(maps.labels))


def _read_headers(
    selection: Selection, domain: Domain | None, executor: Executor, problems: Problems
) -> tuple[dict[int, Header], dict[int, Reader]]:
    executor.require_visible([path for scan in selection.scans.values() for path in scan.paths])
    nodes, variable = StoredNodes.of(domain, executor.cache), selection.dataset.variable
    readers = {
        n: Reader(scan, executor.cache, variable, nodes) for n, scan in selection.scans.items()
    }
    images = [reader.scan for reader in readers.values() if reader.is_image]
    for scan in images:
        _require_atlas(scan, nodes)
    halves = [path for scan in images[:1] if scan.right for path in scan.data_files]
    task_bytes = _COPIES_OF_A_HEMISPHERE * sum(
        path.stat().st_size for path in halves if path.exists()
    )
    if domain and not domain.keeps_series:
        copies = 2 if images[0].volume else COPIES_WHILE_CLEANING
        task_bytes += 8 * copies * opened(images[0]).n_volumes * len(domain)

    def headers_of(readers: dict[int, Reader]) -> dict[int, Header]:
        tasks = list(readers.values())
        results = executor.try_each(Reader.header, tasks, "reading files", task_bytes)
        return successes(dict(zip(readers, results, strict=True)), selection, problems)

    headers = headers_of(readers)
    if (margins := shared_margins(headers.values())) != UNKNOWN_MARGINS:
        readers = {number: replace(readers[number], margins=margins) for number in headers}
        headers = headers_of(readers)
    if not headers:
        problems.raise_any()
    return headers, readers


def _require_atlas(scan: Scan, nodes: StoredNodes | None) -> None:
    if nodes and nodes.on_surface == scan.is_on_surface:
        return
    if scan.is_on_surface:
        raise InputError(
            f"{scan.data} is on the surface, so `parcellation.atlas` must be too: a .dlabel.nii "
            "file, or `{left: FILE, right: FILE}` of .label.gii or .annot."
        )
    raise InputError(
        f"{scan.data} is an image, so the config needs a `parcellation` with an atlas"
        f"{' of voxels' if nodes else ''}, such as `{{atlas: schaefer, resolution: 200}}`."
    )


def _settle(
    headers: dict[str, Header],
    kind: Kind,
    dataset: Dataset,
    atlas: Domain | None,
    problems: Problems,
    onto: Domain | None,
) -> tuple[Domain, dict[str, Layout], list[str]]:
    def n_files_with(count: int) -> int:
        return sum(has_regions(header, kind, count) for header in headers.values())

    count = expected_regions(dataset, atlas)
    if onto and not count:
        count = regions_for_model(onto, dataset, n_files_with)
    axes, notes = settle_axes(headers, kind, count, problems)
    if not axes:
        problems.raise_any()
    # What was averaged from an image is in the atlas's order already.
    layouts = {place: Layout(COLUMNS) for place in axes if headers[place].parcellated}
    if atlas is not None and len(layouts) == len(axes):
        return atlas, layouts, notes
    shared: dict[str, list[str] | None] = {}  # thousands of files bear the same names
    files = {}
    for place, axis in axes.items():
        header = headers[place]
        if not header.parcellated:
            names = shared.setdefault(header.labels[axis], header.names(axis))
            files[place] = header.shape[axis], names
        if kind in MATRICES:
            with problems.collect():
                _require_rows_like_columns(header, place)
    domain, orders = settle_regions(files, count, atlas, problems)
    layouts |= {place: Layout(axes[place], order) for place, order in orders.items()}
    return domain, {place: layouts[place] for place in axes if place in layouts}, notes


def _require_rows_like_columns(header: Header, place: str) -> None:
    """Refuse a matrix that was sorted along one axis, and spells the two axes differently."""
    rows = header.names(ROWS)
    columns = header.names(COLUMNS)
    if header.symmetric or not (rows and columns):
        return
    what = f"The first column of {place}"
    if not match_regions(Domain(columns), Domain(rows), what, "its header").is_in_place:
        raise InputError(f"{what} is in another order than its header. Sort both alike.")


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
