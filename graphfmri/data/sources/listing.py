"""What a source hands over: a table, and a way to get the data of the rows that are wanted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.formats.grid import Grid
from graphfmri.data.formats.nifti import image_files
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.errors import RunError
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.folders import data_folder

REGION_TABLES = Path(__file__).with_name("regions")
"""The folder of tables that name the regions of the datasets that can be downloaded."""
SUBJECT_COLUMNS = ("subject", "participant_id")
"""The columns that name the person unless `dataset.subject` says otherwise, the first foremost."""
SESSION_COLUMNS = ("session", "session_id", "ses")


@dataclass(frozen=True)
class OneVolume:
    """Which volume of a 4D image a sample is."""

    position: int
    """Counted from 0."""
    digest: str
    """The hash of the image's files, computed once for all the samples in it."""


@dataclass(frozen=True)
class ToolRecords:
    """What is known of how a tool such as XCP-D treated a run, which may have cost it volumes."""

    tool: str | None
    """The tool's name, or None if neither the files' names nor the folder's description give it."""
    sidecars: tuple[Path, ...] = ()
    """The JSON files that it wrote, as opposed to the raw dataset's."""
    summary: Path | None = None
    """XCP-D's table of quality measures."""
    raw_volumes: int | None = None
    """How many volumes the run's raw image has."""
    motion_mask: Path | None = None
    """A list of volumes to censor, from a tool that may have left the censoring to its user."""


@dataclass(frozen=True, eq=False)
class Scan:
    """One file of signals and the files that go with it."""

    data: Path | Grid | Array
    """Usually a file. A file of many samples gives the one sample as a `Grid`, and a simulator
    gives the (n_volumes, n_regions) series."""
    tr: float | None = None
    """Seconds between volumes, where the source or the sample table states them."""
    sidecars: tuple[Path, ...] = ()
    """JSON files; the first that has a field wins."""
    events: Path | dict[str, Path] | pd.DataFrame | None = None
    """A table, or FSL's timings for each condition."""
    confounds: Path | None = None
    """A table of regressors to denoise with, with a row for each volume."""
    motion: Path | None = None
    """Framewise displacement to report, for series that are denoised already."""
    outliers: Path | None = None
    """A 0/1 flag for each original volume."""
    mask: Path | None = None
    """fMRIPrep's brain mask of this run."""
    regions_in_columns: bool = False
    """True if the source knows that a series is (n_volumes, n_regions). False means unknown."""
    volume: OneVolume | None = None
    """Set where `data` is an image that holds a map for each of many samples."""
    right: Path | None = None
    """The right hemisphere, where `data` is the left one."""
    records: ToolRecords | None = None
    """For a run that has been processed further than fMRIPrep does."""

    @property
    def is_on_surface(self) -> bool:
        return isinstance(self.data, Path) and is_surface(self.data)

    @property
    def event_files(self) -> list[Path]:
        """The events table or FSL's timing files. Simulated events have no file."""
        if isinstance(self.events, dict):
            return list(self.events.values())
        return [self.events] if isinstance(self.events, Path) else []

    @property
    def data_files(self) -> list[Path]:
        """The files of signals that belong to this scan alone, and not to many samples."""
        if self.volume or not isinstance(self.data, Path):
            return []
        return [*image_files(self.data), *filter(None, [self.right])]

    @property
    def paths(self) -> list[Path]:
        """The scan's `data_files`, and then the files that go with them."""
        summary = self.records.summary if self.records else None
        companions = filter(None, [self.confounds, self.motion, self.outliers, self.mask, summary])
        return [*self.data_files, *self.event_files, *companions, *self.sidecars]


@dataclass(frozen=True)
class Context:
    """What a source may need besides its options."""

    cache: Cache
    seed: int = 0
    draw: int = 0
    """Which of a simulator's independent studies to make, from 0."""
    on_surface: bool = False
    """Whether the atlas is on the surface. It decides where a folder has its runs both as volumes
    and as surfaces."""


@dataclass(frozen=True, eq=False)
class Listing:
    """A dataset before `where`.

    Row i of `table`, `row_names` and `maps`, and `scan(i)`, go together.
    Listing is cheap: files are downloaded and looked for only once the wanted rows are known.
    """

    table: pd.DataFrame
    """Text cells, with None where a value is missing."""
    row_names: list[str]
    """How messages name each row."""
    table_name: str
    """How messages name the table."""
    description: str
    """How the report names the data."""
    scan: Callable[[int], Scan] | None = None
    """Returns the files of the row at this position, or raises an `InputError` about that row."""
    prepare: Callable[[Sequence[int]], None] = lambda rows: None
    """Called first with all the wanted rows: downloads their files, or refuses the selection."""
    maps: Grid | None = None
    """(n_rows, n_regions) the map of every row, in place of `scan`."""
    subject: str | None = None
    """The column that names the person, where the source knows it."""
    not_sites: tuple[str, ...] = ()
    """Columns that are named like a site's, but that the source knows to be none."""
    sites: tuple[str, ...] | None = None
    """The columns of sites, the finest first, where pooling has settled them."""
    positives: dict[str, str] = field(default_factory=dict)
    """The positive class of some columns."""
    files: tuple[Path, ...] = ()
    """The files that the table was read from."""
    simulated: bool = False
    graph: Array | None = None
    """(n_regions, n_regions) the graph that a simulator drew its signals on."""
    regions: Path | None = None
    """A table of the regions, for files that at most number them."""
    class_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """What the codes of some columns mean."""
    notes: tuple[str, ...] = ()
    """Sentences for the user on how the files were read. They may name files and people."""
    tool: str | None = None
    """The program that preprocessed the files, where their folder names it."""


@contextmanager
def downloading(what: str) -> Iterator[None]:
    """Turn whatever the network, an archive or a read-only folder raises into one message."""
    try:
        yield
    except Exception as error:
        raise RunError(
            f"Cannot download {what} into {data_folder()}: {error}. Check the connection and "
            "run again, or point GRAPHFMRI_DATA at a folder that holds the files."
        ) from error
