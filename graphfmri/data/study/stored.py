"""Handles on samples: small enough to send to a worker, which loads the data from the cache."""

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
    """A row of a matrix of maps."""

    key: str
    signal: Array

    def load(self) -> Signals:
        return Signals(signal=self.signal.copy())


@dataclass(frozen=True, eq=False)
class StoredValues:
    """A map or a connectivity matrix."""

    key: str
    cache: Cache
    entry: str
    layout: Layout
    kind: Kind
    stage: str = "values"

    def load(self) -> Signals:
        values = require_entry(self.cache, self.stage, self.entry)["values"]
        if self.kind == "map":
            return Signals(signal=as_map(values, self.layout))
        return Signals(matrix=np.nan_to_num(as_matrix(values, self.layout, self.kind)))


def as_map(values: Array, layout: Layout) -> Array:
    signal = layout.apply(values)[0]
    return np.where(np.isfinite(signal), signal, np.nan)


def as_matrix(values: Array, layout: Layout, kind: Kind) -> Array:
    """Exactly symmetric, with NaN for missing edges."""
    if not np.tril(np.nan_to_num(values), -1).any():
        values = values.T
    if not np.triu(np.nan_to_num(values), 1).any():
        values = np.tril(values) + np.tril(values, -1).T
    values = np.where(np.isnan(values), values.T, values)
    matrix = values / 2 + values.T / 2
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
    content: str
    blocks: tuple[Block, ...]
    by_events: bool = False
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
        contents = [(s.content, s.blocks, s.by_events) for s in self.segments]
        return key_of(contents, self.tr, self.start, self.stop, self.scales_runs)

    def load(self) -> Signals:
        return self.take(_joined_from_cache(self.cache, self.segments, self.scales_runs))

    def take(self, joined: Arrays) -> Signals:
        span = slice(self.start, self.stop)
        series, kept, usable = joined["series"][span], joined["kept"][span].copy(), joined["usable"]
        signal = np.where(usable, joined["activity"][span][kept].mean(axis=0), np.nan)
        series = np.where(usable & ~flat_regions(series[kept]), series, 0)
        return Signals(series, kept, self.tr, signal)


def with_activity(run: Arrays, cut: bool) -> Arrays:
    """A cleaned run with the series whose mean over a sample's volumes is its signal."""
    series = run["series"]
    return run | {
        "activity": standardised(series, run["kept"]) if cut else series + run["baseline"]
    }


def join_segments(runs: Mapping[str, Arrays], segments: Sequence[Segment], scaled: bool) -> Arrays:
    """Segments end to end, from their `runs` by entry. A region must be usable in all of them.

    Their `series` are `scaled` alike if asked, or the run in the largest units would make the
    whole graph. Their `activity` keeps the units that it has.
    """
    factors: dict[str, Array | float] = dict.fromkeys(runs, 1.0)
    if scaled and len(runs) > 1:
        spreads = np.array([_spread(run, segments[0].by_events) for run in runs.values()])
        factors = dict(zip(runs, common_scale(spreads), strict=True))
    pieces = []
    for segment in segments:
        run = runs[segment.entry]
        series, kept, activity = (
            take_blocks(run[name], segment.blocks) for name in ("series", "kept", "activity")
        )
        if segment.by_events:
            series = detrended_blocks(run["series"], run["kept"], segment.blocks)
        elif len(segments) > 1:  # the step between two runs' levels would correlate everywhere
            series = series - series[kept].mean(axis=0)
        pieces.append((series * factors[segment.entry], kept, activity))
    series, kept, activity = map(np.concatenate, zip(*pieces, strict=True))
    usable = np.logical_and.reduce([run["usable"] for run in runs.values()])
    return {"series": series, "kept": kept, "activity": activity, "usable": usable}


def _spread(run: Arrays, cut: bool) -> Array:
    """(n_regions,) each region's SD over the whole run, detrended if its blocks will be."""
    series = detrend(run["series"], run["kept"]) if cut else run["series"]
    return series[run["kept"]].std(axis=0)


@lru_cache(maxsize=1)
def _joined_from_cache(cache: Cache, segments: tuple[Segment, ...], scaled: bool) -> Arrays:
    entries = dict.fromkeys(segment.entry for segment in segments)
    runs = {entry: _run_from_cache(cache, entry, segments[0].by_events) for entry in entries}
    return join_segments(runs, segments, scaled)


@lru_cache(maxsize=1)
def _run_from_cache(cache: Cache, entry: str, cut: bool) -> Arrays:
    return with_activity(require_entry(cache, "runs", entry), cut)


@dataclass(frozen=True, eq=False)
class _Rearranged:
    stored: StoredSample
    order: Array
    blank: list[int]

    @property
    def key(self) -> str:
        return key_of(self.stored.key, self.order, self.blank)

    def load(self) -> Signals:
        sample, order = self.stored.load(), self.order
        used = ~np.isin(np.arange(len(order)), self.blank)
        series, signal, matrix = sample.series, sample.signal, sample.matrix
        return replace(
            sample,
            series=None if series is None else series[:, order] * used,
            signal=None if signal is None else np.where(used, signal[order], np.nan),
            matrix=None if matrix is None else matrix[np.ix_(order, order)] * np.outer(used, used),
        )


def rearranged(
    samples: Sequence[StoredSample], order: Array, blank: list[int]
) -> Sequence[StoredSample]:
    """The samples with their regions in this order, and then with no data in the `blank` ones."""
    if not blank and (order == np.arange(len(order))).all():
        return samples
    return [_Rearranged(sample, order, blank) for sample in samples]
