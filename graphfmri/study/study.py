"""What the fetch and parcellate stages hand to the rest of the pipeline."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import pandas as pd

from graphfmri.arrays import Array
from graphfmri.signals.atlas import Atlas


@dataclass(frozen=True, eq=False)
class Sample:
    """One sample's regional data."""

    series: Array | None = None
    """(n_volumes, n_regions), finite, on a regular time grid: censored volumes are interpolated,
    and flat or missing regions are exactly 0."""
    kept: Array | None = None
    """(n_volumes,) False at censored volumes, which are dropped after any filtering."""
    tr: float | None = None
    signal: Array | None = None
    """(n_regions,) a map, or a series' mean activity. NaN where a region has no data."""
    matrix: Array | None = None
    """(n_regions, n_regions) connectivity that came ready made; Fisher z is turned back to r."""


class StoredSample(Protocol):
    """A handle on a sample that is cheap to send to a worker."""

    @property
    def key(self) -> str:
        """Changes if, and only if, the sample's content does."""

    def load(self) -> Sample: ...


@dataclass(frozen=True, eq=False)
class Study:
    """A dataset after `where`, cleaning and cutting. Row i of every field is sample i."""

    kind: Literal["series", "map", "matrix"]
    samples: list[StoredSample]
    table: pd.DataFrame
    """The user's columns as text, None where missing."""
    subjects: Array
    """Text, one spelling for each person."""
    origins: Array
    """Integers. Windows cut from one series share theirs; any other sample has its own."""
    positions: Array
    """Each sample's 0-based position after `where`, before any sample was left out."""
    target: Array | None
    """Indices into `classes`, or floats for regression. None where no target was asked for."""
    classes: list[str] | None
    """As the user wrote them; of two, the positive class is last. None for regression."""
    region_names: list[str]
    named_regions: bool
    """Whether the names came from the files or an atlas, and are not just column numbers."""
    atlas: Atlas | None
    trs: Array
    """Seconds; NaN where unknown or not a series."""
    volumes: Array
    """Usable volumes; 0 where not a series."""
    quality: pd.DataFrame
    """The rows of `quality.csv`, which also name the samples that were left out, and why."""
    input_hashes: dict[str, str]
    """SHA-256 of every file that was read, by path."""
    content_hashes: frozenset[str]
    """One for each scan's data, whatever its name: two studies that share one share a scan."""
    description: str
    """A phrase for the table's heading, such as `SONG (Song et al. 2023)`."""
    simulated: bool = False
    graph: Array | None = None
    """(n_regions, n_regions) the graph that a simulator made."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the console: what was left out, cropped, censored or found flat."""
    methods: list[str] = field(default_factory=list)
    """Sentences for the methods paragraph, on what was really done to the signals."""
    citations: list[str] = field(default_factory=list)
    """Full references for the data and the denoising."""
    denoising: frozenset[str] = frozenset()
    """The strategies that were applied to its runs."""
    target_name: str | None = None
    """The column of `table` that was named as the target, if it is there."""
    matched_within: bool = False
    """Whether each person's samples were cropped to their shortest."""
    common_volumes: int | None = None
    """The length that all series were cropped to, under `length: shortest` or a number."""
