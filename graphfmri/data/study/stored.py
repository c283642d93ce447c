"""Handles on samples: small enough to send to a worker, which loads the data from the cache.

The cache holds whole files and whole cleaned runs, and a handle says how to make its sample of
them. So blocks, windows and other lengths of one run are stored only once.

Three dictionaries of arrays pass through here:

    a cleaned run    `series` (n_volumes, n_nodes), `kept` (n_volumes,), `usable` (n_nodes,), and
                     `removed_mean` (n_nodes,), which is what denoising took from each node's mean
    `with_activity`  the same, and `activity` (n_volumes, n_nodes)
    `join_segments`  `series`, `kept` and `activity` of some blocks end to end, and `usable`
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.scans.layout import Kind, Layout
from graphfmri.numerics.series.blocks import (
    Block,
    common_scale,
    detrended_blocks,
    standardised,
    take_blocks,
)
from graphfmri.numerics.series.cleaning import detrend, flat_regions
from graphfmri.runtime.cache import Cache, key_of, require_entry


@dataclass(frozen=True, eq=False)
class Signals:
    """One sample's data. It has a `series` with its mean `signal`, or a `signal`, or a `matrix`."""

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
    graph: Array | None = None
    """(n_regions, n_regions) weights from a file of the sample's own."""


class StoredSample(Protocol):
    """A handle on a sample that is cheap to send to a worker."""

    @property
    def key(self) -> str:
        """Changes if, and only if, the sample's content does."""

    def load(self) -> Signals: ...


@dataclass(frozen=True, eq=False)
class InlineMap:
    """A row of a matrix of maps, which is small enough to travel with its handle."""

    key: str
    signal: Array
    """(n_regions,) NaN where a region has no data."""

    def load(self) -> Signals:
        return Signals(signal=self.signal.copy())


@dataclass(frozen=True, eq=False)
class StoredValues:
    """A map or a connectivity matrix, which the cache holds as it was in its file."""

    key: str
    cache: Cache
    entry: str
    """The key of the file's values, within the cache's `stage`."""
    layout: Layout
    kind: Kind
    stage: str = "values"

    def load(self) -> Signals:
        values = require_entry(self.cache, self.stage, self.entry)["values"]
        if self.kind == "map":
            return Signals(signal=as_map(values, self.layout))
        return Signals(matrix=np.nan_to_num(as_matrix(values, self.layout, self.kind)))


def as_map(values: Array, layout: Layout) -> Array:
    """Return the (n_regions,) map in a file's single row or column; NaN where not finite."""
    signal = layout.apply(values)[0]
    return np.where(np.isfinite(signal), signal, np.nan)


def as_matrix(values: Array, layout: Layout, kind: Kind) -> Array:
    """Return a file's (n_regions, n_regions) matrix, exactly symmetric, with NaN for missing edges.

    A blank triangle is filled from the other, and else the two directions are averaged. Fisher's z
    is turned back to r, and correlations get a diagonal of 1.
    """
    is_lower_blank = not np.tril(np.nan_to_num(values), -1).any()
    if is_lower_blank:
        values = values.T
    is_upper_blank = not np.triu(np.nan_to_num(values), 1).any()
    if is_upper_blank:
        values = np.tril(values) + np.tril(values, -1).T
    values = np.where(np.isnan(values), values.T, values)
    matrix = values / 2 + values.T / 2  # halved first, so that the sum cannot overflow
    if kind == "fisher_z":
        matrix = np.tanh(matrix)
    if kind in ("fisher_z", "correlation"):
        np.fill_diagonal(matrix, 1)
    matrix = np.where(np.isfinite(matrix), matrix, np.nan)
    return matrix if layout.order is None else matrix[np.ix_(layout.order, layout.order)]


@dataclass(frozen=True)
class Segment:
    """A cleaned run, or some blocks of it."""

    entry: str
    """The run's key in the cache, which follows from its files and options."""
    content: str
    """A hash of the cleaned run, so that options with the same result share features."""
    blocks: tuple[Block, ...]
    """(start, stop) in the run's volumes."""
    by_events: bool = False
    """Whether events chose the blocks, each of which is then detrended on its own."""
    unplaced_volumes: int = 0
    """How many another tool removed from the run at unknown places."""


@dataclass(frozen=True)
class StoredSeries:
    """The volumes `start` to `stop` of some segments laid end to end."""

    cache: Cache
    segments: tuple[Segment, ...]
    tr: float | None
    start: int
    stop: int
    scales_runs: bool = True
    """Whether segments of several runs are put on one scale."""

    @cached_property
    def key(self) -> str:
        contents = [
            (segment.content, segment.blocks, segment.by_events) for segment in self.segments
        ]
        return key_of(contents, self.tr, self.start, self.stop, self.scales_runs)

    def load(self) -> Signals:
        return self.take(_joined_from_cache(self.cache, self.segments, self.scales_runs))

    def take(self, joined: Arrays) -> Signals:
        """Return this sample's volumes of what `join_segments` made of its segments."""
        span = slice(self.start, self.stop)
        series = joined["series"][span]
        kept = joined["kept"][span].copy()  # `joined` is shared with the next window
        usable = joined["usable"]
        signal = np.where(usable, joined["activity"][span][kept].mean(axis=0), np.nan)
        # A region can be flat within these volumes, although it varies in the whole run.
        series = np.where(usable & ~flat_regions(series[kept]), series, 0)
        return Signals(series=series, kept=kept, tr=self.tr, signal=signal)


def with_activity(run: Arrays, by_events: bool) -> Arrays:
    """Return a cleaned run with its `activity`, whose mean over a sample's volumes is its signal.

    A block is measured against its run, so that is detrended and z-scored. A whole run keeps its
    units, and gets back the mean that denoising removed.
    """
    if by_events:
        return run | {"activity": standardised(run["series"], run["kept"])}
    return run | {"activity": run["series"] + run["removed_mean"]}


def join_segments(runs: Mapping[str, Arrays], segments: Sequence[Segment], scaled: bool) -> Arrays:
    """Return the segments end to end, from their `runs` by entry, each `with_activity`.

    The `series` are `scaled` alike if asked, or the run in the largest units would make the whole
    graph. The `activity` keeps the units that it has. A region is `usable` if it is in every run.
    """
    factors: dict[str, Array | float] = dict.fromkeys(runs, 1.0)
    if scaled and len(runs) > 1:
        sds = np.array([_region_sds(run, segments[0].by_events) for run in runs.values()])
        factors = dict(zip(runs, common_scale(sds), strict=True))

    pieces: dict[str, list[Array]] = {"series": [], "kept": [], "activity": []}
    for segment in segments:
        run = runs[segment.entry]
        kept = take_blocks(run["kept"], segment.blocks)
        if segment.by_events:
            series = detrended_blocks(run["series"], run["kept"], segment.blocks)
        else:
            series = take_blocks(run["series"], segment.blocks)
            if len(segments) > 1:  # the step between two runs' levels would correlate everywhere
                series = series - series[kept].mean(axis=0)
        pieces["series"].append(series * factors[segment.entry])
        pieces["kept"].append(kept)
        pieces["activity"].append(take_blocks(run["activity"], segment.blocks))
    joined = {name: np.concatenate(arrays) for name, arrays in pieces.items()}
    return joined | {"usable": np.logical_and.reduce([run["usable"] for run in runs.values()])}


def _region_sds(run: Arrays, by_events: bool) -> Array:
    """Return (n_regions,) each region's SD over the whole run, detrended if its blocks will be."""
    series = detrend(run["series"], run["kept"]) if by_events else run["series"]
    return series[run["kept"]].std(axis=0)


# Samples are loaded in order, so remembering the last result serves all windows of a series, and
# all blocks of a run.
@lru_cache(maxsize=1)
def _joined_from_cache(cache: Cache, segments: tuple[Segment, ...], scaled: bool) -> Arrays:
    entries = dict.fromkeys(segment.entry for segment in segments)
    runs = {entry: _run_from_cache(cache, entry, segments[0].by_events) for entry in entries}
    return join_segments(runs, segments, scaled)


@lru_cache(maxsize=1)
def _run_from_cache(cache: Cache, entry: str, by_events: bool) -> Arrays:
    return with_activity(require_entry(cache, "runs", entry), by_events)


@dataclass(frozen=True, eq=False)
class _Rearranged:
    """Another handle's sample, as `rearranged` describes it."""

    stored: StoredSample
    order: Array
    blank: list[int]

    @property
    def key(self) -> str:
        return key_of(self.stored.key, self.order, self.blank)

    def load(self) -> Signals:
        signals = self.stored.load()
        order = self.order
        is_used = ~np.isin(np.arange(len(order)), self.blank)
        if signals.series is not None:
            signals = replace(signals, series=signals.series[:, order] * is_used)
        if signals.signal is not None:
            signals = replace(signals, signal=np.where(is_used, signals.signal[order], np.nan))
        if signals.matrix is not None:
            matrix = signals.matrix[np.ix_(order, order)] * np.outer(is_used, is_used)
            signals = replace(signals, matrix=matrix)
        return signals


def rearranged(
    samples: Sequence[StoredSample], order: Array, blank: list[int]
) -> Sequence[StoredSample]:
    """Return the samples with their regions in this order, and then no data in the `blank` ones."""
    if not blank and (order == np.arange(len(order))).all():
        return samples
    return [_Rearranged(sample, order, blank) for sample in samples]
