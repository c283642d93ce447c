"""Stage 2: read every file, then settle from all of them what they hold and on which nodes.

Workers parse each file into the cache and return only its `Header`. One header seldom shows which
axis is time, so the kind of data, the axes and the regions are decided from all of them together.
Each file then gets a `Layout`, which makes (n_volumes, n_nodes) of its numbers on loading.
"""

from collections.abc import Iterable, Sequence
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
from graphfmri.data.study.scans.file_kinds import settle_kind
from graphfmri.data.study.scans.file_regions import FileRegions, settle_regions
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
    shared_margins,
)
from graphfmri.data.study.scans.model_regions import regions_for_model
from graphfmri.data.study.scans.runs import Cleaner, bytes_to_clean
from graphfmri.data.study.scans.scan_reader import Header, Reader, holds_named_arrays, open_scan
from graphfmri.data.study.scans.surface_scans import require_same_family
from graphfmri.data.study.select import Selection
from graphfmri.data.study.stored import as_map
from graphfmri.errors import InputError, Problems, list_with_count
from graphfmri.runtime.executor import Executor, Result

# The peak memory of reading, as multiples of what is read.
_COPIES_OF_A_HEMISPHERE = 4
_COPIES_OF_A_STACK_OF_MAPS = 2

_MOST_COLUMNS_NAMED = 8


@dataclass(frozen=True, eq=False)
class Reading:
    """What a dataset's files hold, and how to get each one's numbers in the order of `domain`."""

    kind: Kind
    domain: Domain
    files: dict[int, Cleaner]
    """The readable files, by their row's number."""
    maps: dict[int, Array]
    """In place of files, the (n_nodes,) rows of a matrix of maps, by number."""
    notes: list[str]
    used_variable: bool = False
    """Whether `dataset.variable` chose anything."""

    def on(self, domain: Domain, order: Array) -> "Reading":
        """Return the reading on `domain`, whose node i is this one's node `order[i]`."""
        if np.array_equal(order, np.arange(len(self.domain))):
            return replace(self, domain=domain)
        files = {
            number: replace(cleaner, layout=cleaner.layout.then(order))
            for number, cleaner in self.files.items()
        }
        maps = {number: signal[order] for number, signal in self.maps.items()}
        return replace(self, domain=domain, files=files, maps=maps)

    def without(self, regions: Sequence[str]) -> "Reading":
        """Return the reading after `drop_regions`. Voxels and vertices were dropped before it."""
        if not (regions and self.domain.keeps_series):
            return self
        kept = self.domain.positions_without(regions)
        return self.on(self.domain.take(kept), kept)


def read(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None = None,
) -> Reading:
    """Return what a dataset's files hold. Those that cannot be used are added to `problems`.

    Without a `domain`, the regions are the files' own. `onto` are a saved model's regions, whose
    number can say which axis of a file is time.
    """
    n_earlier_problems = len(problems.messages)
    reading = read_files(selection, domain, executor, problems, onto)
    # An unreadable file may be the one in which `variable` has a choice.
    if len(problems.messages) == n_earlier_problems:
        require_variable_used(selection, reading)
    return reading


def read_files(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None = None,
) -> Reading:
    """Return the same as `read`, but accept an idle `variable`, which another member may need."""
    listing = selection.listing
    if listing.maps is not None:
        reading = _read_maps(listing.maps, selection, domain, onto)
    else:
        reading = _read_scans(selection, domain, executor, problems, onto)
    regions = reading.domain
    if listing.regions and not domain:
        regions = described_by(regions, listing.regions)
    reading = replace(
        reading,
        domain=with_networks(regions),
        notes=[*regions.remarks, *reading.notes],
        used_variable=_used_variable(selection, reading),
    )
    return reading.without(selection.dataset.drop_regions)


def _used_variable(selection: Selection, reading: Reading) -> bool:
    """Return whether `dataset.variable` chose an array or map in any file."""
    if selection.dataset.variable is None:
        return False
    if any(file.header.was_chosen for file in reading.files.values()):
        return True
    # A stack of samples was read along with the table, so no header tells of it.
    has_stacked_scans = any(isinstance(scan.data, Grid) for scan in selection.scans.values())
    is_stacked = bool(reading.maps) or has_stacked_scans
    return is_stacked and any(map(holds_named_arrays, selection.listing.files))


def require_variable_used(selection: Selection, reading: Reading) -> None:
    """Refuse a `variable` that chose nothing, since the user expects other data than were read."""
    variable = selection.dataset.variable
    if variable is not None and not reading.used_variable:
        raise InputError(
            f"`dataset.variable` is '{variable}', but no file of {selection.listing.table_name} "
            "has arrays or maps to choose from. Remove it. Rows are chosen with `dataset.where`."
        )


def _read_maps(
    maps: Grid, selection: Selection, atlas: Domain | None, onto: Domain | None
) -> Reading:
    """Return the reading of one (n_listed, n_regions) matrix, which has a map in each row."""
    listing = selection.listing
    origin = str(listing.files[-1]) if listing.files else listing.table_name
    if selection.dataset.kind == "series":
        raise InputError(f"Each row of {origin} is a map. Remove `dataset.kind`.")
    n_columns = maps.values.shape[1]
    n_regions = expected_regions(selection.dataset, atlas)
    if onto and not n_regions:
        n_regions = regions_for_model(onto, selection.dataset, lambda count: count == n_columns)

    problems = Problems()
    in_file = FileRegions(n_columns, maps.column_names)
    domain, orders = settle_regions(
        {origin: in_file}, n_regions, atlas, problems, for_model=not selection.dataset.regions
    )
    problems.raise_any()
    layout = Layout(COLUMNS, orders[origin])
    signals = {
        number: as_map(maps.values[number, None], layout)
        for number, row in selection.rows.items()
        if not row.left_out
    }
    return Reading(kind="map", domain=domain, files={}, maps=signals, notes=_set_aside(maps.labels))


def _read_scans(
    selection: Selection,
    domain: Domain | None,
    executor: Executor,
    problems: Problems,
    onto: Domain | None,
) -> Reading:
    """Return the reading of a dataset that has a scan for each row."""
    dataset = selection.dataset
    notes = []
    if domain and domain.volume:
        notes += check_named_spaces(selection.images, domain)
    if domain and domain.surface:
        require_same_family(filter(is_surface, selection.images), domain)
    headers_by_number, readers = _read_headers(selection, domain, executor, problems)

    # The rules that follow name files in their messages, so they take them by those names.
    numbers = {selection.rows[number].place_and_file: number for number in headers_by_number}
    headers = {place: headers_by_number[number] for place, number in numbers.items()}
    kind, headers = settle_kind(headers, dataset.kind, problems)
    if not headers:
        problems.raise_any()
    if domain and not domain.keeps_series:
        # All are images, with the domain's voxels or vertices as columns: too many for regions.
        layouts = dict.fromkeys(headers, Layout(COLUMNS))
    else:
        n_regions = _n_regions(headers, kind, dataset, domain, onto)
        axes, axis_notes = settle_axes(headers, kind, n_regions, problems)
        if not axes:
            problems.raise_any()
        domain, layouts = _settle_layouts(
            headers, axes, kind, n_regions, domain, problems, for_model=not dataset.regions
        )
        notes += axis_notes
    notes += _header_notes(list(headers.values()), kind)

    files = {}
    for place, layout in layouts.items():
        number = numbers[place]
        files[number] = Cleaner(
            reader=readers[number], header=headers[place], layout=layout, options=dataset
        )
    return Reading(kind=kind, domain=domain, files=files, maps={}, notes=notes)


def _read_headers(
    selection: Selection, domain: Domain | None, executor: Executor, problems: Problems
) -> tuple[dict[int, Header], dict[int, Reader]]:
    """Return the headers and readers of the files that can be read, by their row's number."""
    executor.require_visible([path for scan in selection.scans.values() for path in scan.paths])
    nodes = StoredNodes.of(domain, executor.cache)
    readers = {
        number: Reader(scan, executor.cache, variable=selection.dataset.variable, nodes=nodes)
        for number, scan in selection.scans.items()
    }
    images = [reader.scan for reader in readers.values() if reader.is_image]
    for scan in images:
        _require_atlas(scan, nodes)
    task_bytes = _bytes_to_read(images[0], domain) if images else 0

    def headers_of(readers: dict[int, Reader]) -> dict[int, Header]:
        tasks = list(readers.values())
        results = executor.try_each(Reader.header, tasks, "reading files", task_bytes)
        return keep_successes(dict(zip(readers, results, strict=True)), selection, problems)

    headers = headers_of(readers)
    # Only all files together show that a first row or column of numbers is labels, and no data.
    margins = shared_margins(headers.values())
    if margins != UNKNOWN_MARGINS:
        readers = {number: replace(readers[number], margins=margins) for number in headers}
        headers = headers_of(readers)
    if not headers:
        problems.raise_any()
    return headers, readers


def _bytes_to_read(image: Scan, domain: Domain | None) -> int:
    """Return the peak memory of reading a scan like this one. Averages over regions take little."""
    n_bytes = 0
    if image.right:
        sizes = [path.stat().st_size for path in image.data_files if path.exists()]
        n_bytes += _COPIES_OF_A_HEMISPHERE * sum(sizes)
    if domain and not domain.keeps_series:
        n_values = open_scan(image).n_volumes * len(domain)
        if image.volume:
            n_bytes += _COPIES_OF_A_STACK_OF_MAPS * n_values * np.dtype(float).itemsize
        else:
            n_bytes += bytes_to_clean(n_values)
    return n_bytes


def _require_atlas(scan: Scan, nodes: StoredNodes | None) -> None:
    """Refuse an image without an atlas of voxels, and a surface scan without one of vertices."""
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


def _n_regions(
    headers: dict[str, Header],
    kind: Kind,
    dataset: Dataset,
    atlas: Domain | None,
    onto: Domain | None,
) -> int | None:
    """Return the number of regions that the config or a saved model expects, if either does."""

    def n_files_with(count: int) -> int:
        return sum(has_regions(header, kind, count) for header in headers.values())

    n_regions = expected_regions(dataset, atlas)
    if onto and not n_regions:
        return regions_for_model(onto, dataset, n_files_with)
    return n_regions


def _settle_layouts(
    headers: dict[str, Header],
    axes: dict[str, int],
    kind: Kind,
    n_regions: int | None,
    atlas: Domain | None,
    problems: Problems,
    *,
    for_model: bool,
) -> tuple[Domain, dict[str, Layout]]:
    """Return the study's regions, and the layout of each file that has them along its axis."""
    # What was averaged from an image is in the atlas's order already.
    layouts = {place: Layout(COLUMNS) for place in axes if headers[place].parcellated}
    if atlas is not None and len(layouts) == len(axes):
        return atlas, layouts

    shared_names: dict[str, list[str] | None] = {}  # thousands of files bear the same names
    regional_files = {}
    for place, axis in axes.items():
        header = headers[place]
        if not header.parcellated:
            names = shared_names.setdefault(header.labels[axis], header.names(axis))
            regional_files[place] = FileRegions(header.shape[axis], names)
        if kind in MATRICES:
            with problems.collect():
                _require_rows_like_columns(header, place)
    domain, orders = settle_regions(regional_files, n_regions, atlas, problems, for_model=for_model)
    layouts |= {place: Layout(axes[place], order) for place, order in orders.items()}
    in_listed_order = {place: layouts[place] for place in axes if place in layouts}
    return domain, in_listed_order


def _require_rows_like_columns(header: Header, place: str) -> None:
    """Refuse a matrix that was sorted along one axis, and spells the two axes differently."""
    rows = header.names(ROWS)
    columns = header.names(COLUMNS)
    if header.symmetric or not (rows and columns):
        return
    what = f"The first column of {place}"
    if not match_regions(Domain(columns), Domain(rows), what, "its header").is_in_place:
        raise InputError(f"{what} is in another order than its header. Sort both alike.")


def _header_notes(headers: list[Header], kind: Kind) -> list[str]:
    """Return notes on columns that were not read as regions, and on asymmetric matrices."""
    notes = _set_aside(name for header in headers for name in header.not_regions)
    n_asymmetric = sum(not header.symmetric for header in headers)
    if kind in MATRICES and n_asymmetric:
        notes.append(
            f"{n_asymmetric} of {len(headers)} matrices are not symmetric. Both directions are "
            "averaged."
        )
    return notes


def _set_aside(headings: Iterable[str]) -> list[str]:
    """Return a note on the columns that were not read as regions, if there are any."""
    names = [f"'{name}'" if name else "an unnamed one" for name in dict.fromkeys(headings)]
    if not names:
        return []
    listed = list_with_count(names, _MOST_COLUMNS_NAMED)
    return [f"Columns that label the rows, and are no data: {listed}."]


def keep_successes(
    results: dict[int, Result | InputError], selection: Selection, problems: Problems
) -> dict[int, Result]:
    """Return the results that are no errors, by their row's number.

    Each error goes to `problems`, after its row and its file where it does not name those itself.
    """
    successes = {}
    for number, result in results.items():
        if not isinstance(result, InputError):
            successes[number] = result
            continue
        row = selection.rows[number]
        for problem in result.problems:
            if not row.file or row.file not in problem:
                problems.add(f"{row.place_and_file}: {problem}")
            elif row.place != row.file:
                problems.add(f"{row.place}: {problem}")
            else:
                problems.add(problem)
    return successes
