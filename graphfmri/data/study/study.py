"""What the fetch and parcellate stages hand to the rest of the pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset, Range
from graphfmri.data.study.stored import InlineMap, Segment, StoredSample
from graphfmri.data.table.columns import text_table

Matching = Literal["none", "volumes", "blocks"]
"""What a person's samples are made to share. Only models of format 1 ask for `volumes` alone."""


@dataclass(frozen=True)
class OutOfRange:
    """The reason of a sample that a range of `where` left out. The report counts these."""

    column: str
    limits: Range
    has_value: bool

    def __str__(self) -> str:
        if self.has_value:
            return f"`{self.column}` is not {self.limits} (`where`)"
        return f"no value for `{self.column}` (`where`)"


Reason = OutOfRange | str
"""Why a sample is left out. One that is only ever shown is plain text."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A row of the dataset, a cut of it, or several combined."""

    place: str
    """How messages name it."""
    position: int
    """Counted from 0 after `where`; -1 for a cut that was left out."""
    subject: str
    columns: dict[str, str | None]
    file: str = ""
    left_out: Reason | None = None
    scans: tuple[str, ...] = ()
    """Hashes of each of its scans' data as they came, whatever the file is called."""
    stored: StoredSample | None = None
    held_out: bool = False
    own_id: str | None = None
    """In a pooled study, the subject as its own dataset calls them."""
    origin: int = 0
    """Windows cut from one series share theirs; any other sample has its own."""

    # Its acquisition.
    flat_regions: int = 0
    missing_regions: int = 0
    absent: frozenset[int] = frozenset()
    """Which regions are flat or missing."""
    demeaned: bool = False
    has_odd_diagonal: bool = False
    """A matrix with values of at most 1, whose diagonal is neither 1 nor blank."""
    mean_fd: float | None = None
    tr: float | None = None
    segments: tuple[Segment, ...] = ()
    start: int = 0
    kept: Array | None = None
    """False at censored volumes; for those from `start` on, after cropping."""
    cropped: int = 0

    @property
    def ids(self) -> list[str]:
        return [self.subject, *filter(None, [self.own_id])]

    @property
    def volumes(self) -> int:
        return 0 if self.kept is None else int(self.kept.sum())

    @property
    def censored(self) -> int:
        return 0 if self.kept is None else len(self.kept) - self.volumes

    @property
    def joins(self) -> int:
        """How often its series passes from one block or run to the next."""
        sizes = [stop - start for segment in self.segments for start, stop in segment.blocks]
        stop = self.start + self.volumes + self.censored
        return sum(self.start < end < stop for end in accumulate(sizes))

    def left_out_if(self, condition: object, reason: Reason) -> "Sample":
        """The first reason stands."""
        return replace(self, left_out=reason) if condition and not self.left_out else self


def remaining(samples: Iterable[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.left_out is None]


def table_of(samples: Iterable[Sample]) -> pd.DataFrame:
    return text_table([sample.columns for sample in samples])


@dataclass(frozen=True, eq=False)
class Study:
    """A dataset after `where`, cleaning and cutting. Row i of every array is sample i."""

    dataset: Dataset
    kind: Literal["series", "map", "matrix"]
    domain: Domain
    samples: list[Sample]
    target_name: str | None
    """The column of `table` that was named as the target, if it is there."""
    target: Array | None
    """Indices into `classes`, or floats for regression. None where no target was asked for."""
    classes: list[str] | None
    """As the user wrote them; of two, the positive class is last. None for regression."""
    class_labels: dict[str, str]
    """What the source knows its codes to mean."""
    exclusions: list[str]
    """Sentences on what the ranges of `where` left out."""
    quality: pd.DataFrame
    """The rows of `quality.csv`, which also name the samples that were left out, and why."""
    input_hashes: dict[str, str]
    """SHA-256 of every file that was read, by path."""
    description: str
    """A phrase for the table's heading, such as `SONG (Song et al. 2023)`."""
    simulated: bool
    has_ids: bool
    """False where subjects are only numbered by their row."""
    graph: Array | None
    """(n_regions, n_regions) the graph that a simulator made."""
    notes: list[str]
    """Sentences for the console: what was left out, cropped, censored or found flat."""
    counts: list[str]
    """Those of the notes that count samples, worded so that they name no person or file."""
    methods: list[str]
    """Sentences for the methods paragraph, on what was really done to the signals."""
    citations: list[str]
    denoising: frozenset[str]
    """The strategies that were applied to its runs."""
    matching: Matching
    sites: list[str]
    """The columns that name a site or scanner."""
    common_volumes: int | None
    """The length that all series were cropped to, under `length: shortest` or a number."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """The user's columns as text, None where missing."""
        return table_of(self.samples)

    @cached_property
    def stored(self) -> list[StoredSample]:
        return [sample.stored for sample in self.samples if sample.stored]

    @property
    def holds_its_maps(self) -> bool:
        """The rows of one matrix stay in memory, and all other samples in the cache."""
        return isinstance(self.stored[0], InlineMap)

    @cached_property
    def subjects(self) -> Array:
        """Text, one spelling for each person."""
        return np.array([sample.subject for sample in self.samples])

    @cached_property
    def origins(self) -> Array:
        return np.unique([sample.origin for sample in self.samples], return_inverse=True)[1]

    @cached_property
    def positions(self) -> Array:
        return np.array([sample.position for sample in self.samples])

    @cached_property
    def trs(self) -> Array:
        """Seconds; NaN where unknown or not a series."""
        return np.array([sample.tr for sample in self.samples], float)

    @cached_property
    def volumes(self) -> Array:
        """Usable volumes; 0 where not a series."""
        return np.array([sample.volumes for sample in self.samples])

    @cached_property
    def held_out(self) -> Array:
        return np.array([sample.held_out for sample in self.samples])

    @property
    def scans(self) -> set[str]:
        return {scan for sample in self.samples for scan in sample.scans}
