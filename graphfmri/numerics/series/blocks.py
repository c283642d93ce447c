"""Cutting a run into blocks. A block is (start, stop) in volumes."""

from collections.abc import Sequence

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.series.cleaning import detrend, flat_regions

Block = tuple[int, int]
Piece = tuple[int, int, int]
"""A block's index, and a start and stop inside it."""

_GAP = 8  # volumes between the pieces of one block, so that their join is like any other


def event_blocks(onsets: Array, durations: Array, tr: float, n_volumes: int) -> list[Block]:
    """The volumes k with onset <= k * tr < onset + duration. A briefer event takes the next one.

    Blocks are clipped to the run, so one that lies outside it is empty.
    """
    times = np.column_stack([onsets, onsets + np.maximum(durations, 0)])
    edges = np.ceil(times / tr - 1e-6)  # 3.3 / 1.1 is not quite 3
    edges[:, 1] = np.maximum(edges[:, 1], edges[:, 0] + 1)
    return [(start, stop) for start, stop in np.clip(edges, 0, n_volumes).astype(int).tolist()]


def covered(blocks: Sequence[Block], n_volumes: int) -> Array:
    """(n_volumes,) True inside any block."""
    mask = np.zeros(n_volumes, bool)
    for start, stop in blocks:
        mask[start:stop] = True
    return mask


def take_blocks(values: Array, blocks: Sequence[Block]) -> Array:
    return np.concatenate([values[start:stop] for start, stop in blocks])


def detrended_blocks(series: Array, kept: Array, blocks: Sequence[Block]) -> Array:
    """The blocks, detrended one by one and concatenated. Each must hold a kept volume."""
    pieces = []
    for start, stop in blocks:
        block, usable = series[start:stop], kept[start:stop]
        pieces.append(np.where(flat_regions(block[usable]), 0, detrend(block, usable)))
    return np.concatenate(pieces)


def standardised(series: Array, kept: Array) -> Array:
    """Each region detrended and z-scored over the kept volumes."""
    residual = detrend(series, kept)
    spread = residual[kept].std(axis=0)
    return residual / np.where(spread > 0, spread, 1)


def common_scale(spreads: Array) -> Array:
    """(n_runs, n_regions) factors that give each region one SD in all runs, from their `spreads`.

    That SD is the geometric mean of the runs'. So correlations are those of runs that were each
    z-scored, while covariances keep their units, like those of a person with a single run.
    """
    spreads = np.where((spreads > 0).all(axis=0), spreads, 1)
    return np.exp(np.log(spreads).mean(axis=0)) / spreads


def matched_blocks(samples: Sequence[Sequence[Array]]) -> list[list[Piece]]:
    """Pieces of each sample's blocks: equally many, and pair by pair of one usable length.

    A block is given as its mask of kept volumes. Equal totals would not do, since detrending
    removes more from a short block, and each join adds fast power.
    """
    busiest = max(samples, key=len)
    typical = max(int(np.median([kept.sum() for kept in busiest])), 1)
    pieces = [_without_stubs(_divided(blocks, len(busiest), typical)) for blocks in samples]
    count = min(map(len, pieces))
    # The longest of each stretch, or else the first half of a run could stand for a condition.
    spread = [
        [
            max((own[i] for i in stretch), key=_size)
            for stretch in np.array_split(range(len(own)), count)
        ]
        for own in pieces
    ]
    by_size = [sorted(own, key=_size) for own in spread]
    sizes = np.min([list(map(_size, own)) for own in by_size], axis=0)
    order = sorted(range(count), key=lambda rank: (by_size[0][rank][0], by_size[0][rank][1][0]))
    return [[_start_of(*own[rank], sizes[rank]) for rank in order] for own in by_size]


def _divided(blocks: Sequence[Array], wanted: int, size: int) -> list[tuple[int, Array]]:
    """Each piece's block and kept volumes. Long blocks are divided where a sample has too few."""
    volumes = [np.flatnonzero(kept) for kept in blocks]
    room, parts = np.array(list(map(len, volumes))) + _GAP, np.ones(len(blocks), int)
    while parts.sum() < wanted and (room / (parts + 1)).max() >= size + _GAP:
        parts[(room / (parts + 1)).argmax()] += 1
    return [
        (block, own[part * step : (part + 1) * step - _GAP])
        for block, (own, step) in enumerate(zip(volumes, room // parts, strict=True))
        for part in range(parts[block])
    ]


def _without_stubs(pieces: list[tuple[int, Array]]) -> list[tuple[int, Array]]:
    """A block that the run's end cut short would take its partner down with it."""
    usual = np.median(list(map(_size, pieces)))
    return [piece for piece in pieces if 3 * _size(piece) >= usual]


def _size(piece: tuple[int, Array]) -> int:
    return len(piece[1])


def _start_of(block: int, volumes: Array, size: int) -> Piece:
    return block, int(volumes[0]), int(volumes[size - 1]) + 1
