"""Cutting a run into the blocks of its events, and matching the blocks of a person's samples.

A series is (n_volumes, n_regions), and `kept` is (n_volumes,) and False at censored volumes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.series.cleaning import detrend, flat_regions

Block = tuple[int, int]
"""Its first volume in the run, and the one after its last."""
Piece = tuple[int, int, int]
"""A block's index, and a start and stop inside it."""

_ROUNDING_VOLUMES = 1e-6  # a time over the TR may land just past the whole number that it equals
_VOLUMES_BETWEEN_PIECES = 8  # of one block, so that their join is like that of two blocks
_STUB_RATIO = 3  # a piece is a stub if the usual one is more than this many times as long


def event_blocks(onsets: Array, durations: Array, tr: float, n_volumes: int) -> list[Block]:
    """Return each event's block: the volumes k with onset <= k * tr < onset + duration.

    `onsets` and `durations` are (n_events,) seconds. An event too brief to hold a volume takes the
    next one. Blocks are clipped to the run, so one that lies outside it is empty.
    """
    ends = onsets + np.maximum(durations, 0)
    starts = np.ceil(onsets / tr - _ROUNDING_VOLUMES)
    stops = np.maximum(np.ceil(ends / tr - _ROUNDING_VOLUMES), starts + 1)
    within_run = np.column_stack([starts, stops]).clip(0, n_volumes).astype(int)
    return [(start, stop) for start, stop in within_run.tolist()]


def covered(blocks: Sequence[Block], n_volumes: int) -> Array:
    """Return (n_volumes,) whether each volume lies in any block."""
    mask = np.zeros(n_volumes, bool)
    for start, stop in blocks:
        mask[start:stop] = True
    return mask


def take_blocks(values: Array, blocks: Sequence[Block]) -> Array:
    """Return (n_block_volumes, ...) the blocks of (n_volumes, ...) values, one after another."""
    return np.concatenate([values[start:stop] for start, stop in blocks])


def detrended_blocks(series: Array, kept: Array, blocks: Sequence[Block]) -> Array:
    """Return (n_block_volumes, n_regions) the blocks, detrended one by one and concatenated.

    Each block must hold a kept volume. A region that is flat within a block is exactly 0 there.
    """
    detrended = []
    for start, stop in blocks:
        block = series[start:stop]
        kept_in_block = kept[start:stop]
        is_flat = flat_regions(block[kept_in_block])
        detrended.append(np.where(is_flat, 0, detrend(block, kept_in_block)))
    return np.concatenate(detrended)


def standardised(series: Array, kept: Array) -> Array:
    """Return (n_volumes, n_regions) each region detrended and z-scored over the kept volumes."""
    residuals = detrend(series, kept)
    sds = residuals[kept].std(axis=0)
    return residuals / np.where(sds > 0, sds, 1)


def common_scale(sds: Array) -> Array:
    """Return (n_runs, n_regions) factors that give each region one SD in all runs.

    `sds` are the (n_runs, n_regions) SDs, and the common one is their geometric mean. So
    correlations are those of runs that were each z-scored, while covariances keep their units, like
    those of a person with a single run. A region that is flat in any run is not scaled.
    """
    varies_in_all_runs = (sds > 0).all(axis=0)
    usable_sds = np.where(varies_in_all_runs, sds, 1)
    return np.exp(np.log(usable_sds).mean(axis=0)) / usable_sds


class _Part(NamedTuple):
    """A block, or a part of one, before it is cropped to the length of its partners."""

    block: int
    volumes: Array
    """(size,) where its kept volumes lie in the block."""

    @property
    def size(self) -> int:
        return len(self.volumes)

    def cropped(self, size: int) -> Piece:
        """Return the piece that spans its first `size` kept volumes."""
        return self.block, int(self.volumes[0]), int(self.volumes[size - 1]) + 1


def matched_blocks(samples: Sequence[Sequence[Array]]) -> list[list[Piece]]:
    """Return pieces of each sample's blocks: equally many, and pair by pair of one usable length.

    A block is given as its mask of kept volumes. Equal totals would not do, since detrending
    removes more from a short block, and each join adds fast power.

    Against three blocks of 20 volumes, one of 100 is divided into three pieces of 20. One of 30
    is too short to divide, so both samples keep a single piece of 20.
    """
    most_blocks = max(samples, key=len)
    typical_size = max(int(np.median([kept.sum() for kept in most_blocks])), 1)
    parts_of_samples = [
        _without_stubs(_divided(blocks, n_wanted=len(most_blocks), least_size=typical_size))
        for blocks in samples
    ]
    n_pieces = min(len(parts) for parts in parts_of_samples)

    # Pairing the shortest with the shortest, and so on, crops the fewest volumes.
    shortest_first = [
        sorted(_longest_across_run(parts, n_pieces), key=lambda part: part.size)
        for parts in parts_of_samples
    ]
    partners = list(zip(*shortest_first, strict=True))
    partners.sort(key=lambda parts: (parts[0].block, parts[0].volumes[0]))  # the first's, in time

    pieces_of_samples: list[list[Piece]] = [[] for _ in samples]
    for parts in partners:
        common_size = min(part.size for part in parts)
        for pieces, part in zip(pieces_of_samples, parts, strict=True):
            pieces.append(part.cropped(common_size))
    return pieces_of_samples


def _divided(blocks: Sequence[Array], n_wanted: int, least_size: int) -> list[_Part]:
    """Return a sample's blocks as parts. Where it has too few, long blocks are divided evenly.

    No block is divided into parts of fewer than `least_size` kept volumes.
    """
    kept_volumes = [np.flatnonzero(kept) for kept in blocks]
    # A part's stride includes the volumes skipped after it, which the last part does not need.
    spans = np.array([len(volumes) for volumes in kept_volumes]) + _VOLUMES_BETWEEN_PIECES
    n_parts = np.ones(len(blocks), int)
    while n_parts.sum() < n_wanted:
        strides_with_one_more = spans / (n_parts + 1)
        if strides_with_one_more.max() < least_size + _VOLUMES_BETWEEN_PIECES:
            break
        n_parts[strides_with_one_more.argmax()] += 1

    parts = []
    for block, volumes in enumerate(kept_volumes):
        stride = spans[block] // n_parts[block]
        for position in range(n_parts[block]):
            start = position * stride
            parts.append(_Part(block, volumes[start : start + stride - _VOLUMES_BETWEEN_PIECES]))
    return parts


def _without_stubs(parts: list[_Part]) -> list[_Part]:
    """Return the parts without those that are far shorter than their median.

    A block that the run's end cut short would take its partner down with it. Among parts of 30
    volumes, one of 10 stays and one of 9 goes.
    """
    usual_size = np.median([part.size for part in parts])
    return [part for part in parts if _STUB_RATIO * part.size >= usual_size]


def _longest_across_run(parts: list[_Part], count: int) -> list[_Part]:
    """Return the longest part from each of `count` groups of consecutive ones.

    The longest of all might lie in the run's first half, which would then stand for the condition.
    """
    groups = np.array_split(range(len(parts)), count)
    return [max((parts[index] for index in group), key=lambda part: part.size) for group in groups]
