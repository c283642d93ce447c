"""`Study` and `Sample`: what the fetch and parcellate stages hand to the rest of the pipeline."""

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
from graphfmri.data.study.scans.runs import CleanedRun
from graphfmri.data.study.stored import InlineMap, Segment, StoredSample
from graphfmri.data.table.columns import text_table

Matching = Literal["none", "volumes", "blocks"]
"""What a person's samples are made to share: nothing, their number of usable volumes, or also the
number and length of their blocks. Only models of format 1 ask for `volumes` alone."""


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


@dataclass(frozen=True)
class Unlabelled:
    """The reason of a sample that has no value of the target."""

    column: str

    def __str__(self) -> str:
        return f"no value for `{self.column}`"


Reason = OutOfRange | Unlabelled | str
"""Why a sample is left out. Plain text says that too little of its signal is usable."""


@dataclass(frozen=True, eq=False)
class Sample:
    """What gets one prediction: a row of the dataset, a cut of its run, or several runs joined.

    It begins as a row of the table, and each stage returns a copy with more fields filled in.
    """

    place: str
    """How messages name it, such as `samples.tsv, line 4`."""
    position: int
    """The `sample` of the result files: counted from 0 after `where`; -1 for a left-out cut."""
    subject: str
    """One spelling for each person, with the site or member in front if ids count within those."""
    columns: dict[str, str | None]
    """Its cells in the sample table, as text; None where missing."""
    file: str = ""
    left_out: Reason | None = None
    scans: tuple[str, ...] = ()
    """Hashes of each of its scans' data as they came, whatever the file is called."""
    stored: StoredSample | None = None
    """The handle on its data, which every sample of a finished study has."""
    held_out: bool = False
    own_id: str | None = None
    """In a pooled study, the subject as its own dataset calls them."""
    origin: int = 0
    """Windows cut from one series share theirs; any other sample has its own."""

    # Its acquisition.
    flat_regions: int = 0
    missing_regions: int = 0
    absent: frozenset[int] = frozenset()
    """Which regions are flat or missing. Empty where the nodes are too many to list."""
    demeaned: bool = False
    """Whether its series came with their means removed, so that mean activity says nothing."""
    has_odd_diagonal: bool = False
    """A matrix with values of at most 1, whose diagonal is neither 1 nor blank."""
    mean_fd: float | None = None
    """Mean framewise displacement, in millimetres."""
    tr: float | None = None

    # Its volumes, if it is a series: those from `start` to `stop` of its segments laid end to end.
    segments: tuple[Segment, ...] = ()
    start: int = 0
    kept: Array | None = None
    """(stop - start,) False at censored volumes."""
    cropped: int = 0
    """How many usable volumes it lost to `dataset.length`."""

    @property
    def place_and_file(self) -> str:
        """How messages about its data name it."""
        return self.place if self.file in self.place else f"{self.place} ({self.file})"

    @property
    def ids(self) -> list[str]:
        """Every name of its person: the study's, and in a pool also the member's."""
        return [self.subject, self.own_id] if self.own_id else [self.subject]

    @property
    def volumes(self) -> int:
        """How many usable volumes it has; 0 if it is no series."""
        return 0 if self.kept is None else int(self.kept.sum())

    @property
    def censored(self) -> int:
        """How many of its volumes are censored."""
        return 0 if self.kept is None else len(self.kept) - self.volumes

    @property
    def stop(self) -> int:
        return self.start + self.volumes + self.censored

    @property
    def joins(self) -> int:
        """How often its series passes from one block or run to the next."""
        sizes = [stop - start for segment in self.segments for start, stop in segment.blocks]
        stop = self.stop
        return sum(self.start < block_end < stop for block_end in accumulate(sizes))

    def left_out_if(self, condition: object, reason: Reason) -> "Sample":
        """Return the sample, left out if the condition holds. An earlier reason stands."""
        return replace(self, left_out=reason) if condition and not self.left_out else self


def remaining(samples: Iterable[Sample]) -> list[Sample]:
    """Return the samples that are not left out."""
    return [sample for sample in samples if sample.left_out is None]


def table_of(samples: Iterable[Sample]) -> pd.DataFrame:
    """Return the samples' cells as a table of text, with a row for each and None where missing."""
    return text_table([sample.columns for sample in samples])


@dataclass(frozen=True, eq=False)
class Study:
    """A dataset after `where`, cleaning and cutting. Row i of every array is sample i."""

    dataset: Dataset
    kind: Literal["series", "map", "matrix"]
    domain: Domain
    samples: list[Sample]
    """Without those that were left out."""
    target_name: str | None
    """The column of `table` that was named as the target, if it is there."""
    target: Array | None
    """(n_samples,) indices into `classes`, or floats for regression. None if none is required."""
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
    left_out: list[Sample]
    """The samples that were left out, each with its reason."""
    runs: dict[str, CleanedRun]
    """The runs of series that were read, by the `entry` that a sample's segments name."""
    denoising: frozenset[str]
    """The strategies that were applied to its runs."""
    matching: Matching
    sites: list[str]
    """The columns that name a site or scanner, the finest first."""
    common_volumes: int | None
    """The length that all series were cropped to, under `length: shortest` or a number."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """The user's columns as text, None where missing."""
        return table_of(self.samples)

    @cached_property
    def stored(self) -> list[StoredSample]:
        """The handle on each sample's data."""
        return [sample.stored for sample in self.samples if sample.stored]

    @property
    def holds_its_maps(self) -> bool:
        """Whether its samples are rows of one matrix in memory. All others are in the cache."""
        return isinstance(self.stored[0], InlineMap)

    @cached_property
    def subjects(self) -> Array:
        """(n_samples,) text, with one spelling for each person."""
        return np.array([sample.subject for sample in self.samples])

    @cached_property
    def origins(self) -> Array:
        """(n_samples,) integers from 0, which only the windows of one series share."""
        return np.unique([sample.origin for sample in self.samples], return_inverse=True)[1]

    @cached_property
    def positions(self) -> Array:
        """(n_samples,) each sample's number in the result files."""
        return np.array([sample.position for sample in self.samples])

    @cached_property
    def trs(self) -> Array:
        """(n_samples,) seconds between volumes; NaN where unknown or not a series."""
        return np.array([sample.tr for sample in self.samples], float)

    @cached_property
    def volumes(self) -> Array:
        """(n_samples,) the numbers of usable volumes; 0 where not a series."""
        return np.array([sample.volumes for sample in self.samples])

    @cached_property
    def held_out(self) -> Array:
        """(n_samples,) True at the samples that `cv.holdout` names."""
        return np.array([sample.held_out for sample in self.samples])

    @property
    def scans(self) -> set[str]:
        """The hashes of all its scans' data, by which another dataset's copies are recognised."""
        return {scan for sample in self.samples for scan in sample.scans}
