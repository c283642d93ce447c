"""Cutting a run into blocks. A block is (start, stop) in volumes."""

from collections.abc import Sequence

import numpy as np

from graphfmri.arrays import Array
from graphfmri.signals.cleaning import detrend, flat_regions

Block = tuple[int, int]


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
