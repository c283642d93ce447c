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
SUBJECT_COLUMNS = ("subject", "participant_id")
SESSION_COLUMNS = ("session", "session_id", "ses")


@dataclass(frozen=True)
class OneVolume:
    """Which volume of a 4D image a sample is."""

    position: int
    digest: str
    """Of the image's files, which all its samples share."""


@dataclass(frozen=True)
class ToolRecords:
    """What is known of how a tool such as XCP-D treated a run, which may have cost it volumes."""

    tool: str | None
    """Its name, if anything gives it."""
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
    """A stack gives the sample itself, and a simulator the (n_volumes, n_regions) series."""
    tr: float | None = None
    sidecars: tuple[Path, ...] = ()
    """JSON files; the first that has a field wins."""
    events: Path | dict[str, Path] | pd.DataFrame | None = None
    """A table, or FSL's timings for each condition."""
    confounds: Path | None = None
    motion: Path | None = None
    """Framewise displacement to report, for series that are denoised already."""
    outliers: Path | None = None
    """A 0/1 flag for each original volume."""
    mask: Path | None = None
    regions_in_columns: bool = False
    """Whether the source knows so."""
    volume: OneVolume | None = None
    right: Path | None = None
    """The right hemisphere, where `data` is the left one."""
    records: ToolRecords | None = None
    """For a run that has been processed further than fMRIPrep does."""

    @property
    def is_on_surface(self) -> bool:
        return isinstance(self.data, Path) and is_surface(self.data)

    @property
    def event_files(self) -> list[Path]:
        if isinstance(self.events, dict):
            return list(self.events.values())
        return [self.events] if isinstance(self.events, Path) else []

    @property
    def data_files(self) -> list[Path]:
        """Those that are this sample's alone."""
        if self.volume or not isinstance(self.data, Path):
            return []
        return [*image_files(self.data), *filter(None, [self.right])]

    @property
    def paths(self) -> list[Path]:
        summary = self.records.summary if self.records else None
        others = filter(None, [self.confounds, self.motion, self.outliers, self.mask, summary])
        return [*self.data_files, *self.event_files, *others, *self.sidecars]


@dataclass(frozen=True)
class Context:
    """What a source may need besides its options."""

    cache: Cache
    seed: int = 0
    draw: int = 0
    on_surface: bool = False
    """Whether the atlas is, for a folder that has its runs both as volumes and as surfaces."""


@dataclass(frozen=True, eq=False)
class Listing:
    """A dataset before `where`. Row i of every field is the same scan or map."""

    table: pd.DataFrame
    places: list[str]
    """How messages name each row."""
    origin: str
    """How messages name the table."""
    description: str
    scan: Callable[[int], Scan] | None = None
    """The files of one row."""
    prepare: Callable[[Sequence[int]], None] = lambda rows: None
    """Called first with all the wanted rows: downloads their files, or refuses the selection."""
    maps: Grid | None = None
    """In place of `scan`: (n_rows, n_regions)."""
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
    regions: Path | None = None
    """A table of the regions, for files that at most number them."""
    class_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """What the codes of some columns mean."""
    notes: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    citations: tuple[str, ...] = ()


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
