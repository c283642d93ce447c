"""Label permutations that respect the design."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, generator


def is_constant_within(values: Array, groups: Array) -> bool:
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return bool((values == values[first][inverse]).all())


@dataclass(frozen=True, eq=False)
class Scheme:
    cells: Array
    """For each row, the index of the set of rows that keep one label; sorted by unit."""
    unit_of_cell: Array
    strata: Array | None
    """Units of one stratum swap their labels. None keeps every label with its unit."""

    @property
    def shuffles_within(self) -> bool:
        return len(np.unique(self.unit_of_cell)) < len(self.unit_of_cell)


def choose_scheme(
    target: Array, units: Array, origins: Array, strata: Array, families: bool = False
) -> Scheme:
    """Between units where each has one label, else inside each unit.

    `origins` joins rows that are not exchangeable, such as the windows of a run. Where the target
    does vary within units, but far less than between them (age over two visits), shuffling inside
    units alone would keep the effect under test, so units also swap. So do `families`.
    """
    if is_constant_within(target, units):
        return Scheme(units, np.arange(len(strata)), strata)
    pairs, first, cells = np.unique(
        np.column_stack([units, origins]), axis=0, return_index=True, return_inverse=True
    )
    unit_of_cell, labels = pairs[:, 0], target[first]
    sizes = np.bincount(unit_of_cell)
    within = labels - (np.bincount(unit_of_cell, labels) / sizes)[unit_of_cell]
    if within.var() > 0.25 * labels.var() and not families:
        return Scheme(cells.ravel(), unit_of_cell, None)
    alike = np.unique(np.column_stack([strata, sizes]), axis=0, return_inverse=True)[1]
    return Scheme(cells.ravel(), unit_of_cell, alike.ravel())


def target_matrix(target: Array, scheme: Scheme, permutations: int, seed: int) -> Array:
    """(n_rows, 1 + permutations). Column 0 is the truth."""
    unit_of_cell = scheme.unit_of_cell
    labels = np.empty(len(unit_of_cell))
    labels[scheme.cells] = target
    sources = _shuffled_within(unit_of_cell, permutations, generator(seed, "permute cells"))
    if scheme.strata is not None:
        partners = _shuffled_within(scheme.strata, permutations, generator(seed, "permute units"))
        starts = np.searchsorted(unit_of_cell, np.arange(len(scheme.strata)))
        sources += starts[partners[:, unit_of_cell]] - starts[unit_of_cell]
    return np.column_stack([target, labels[sources[:, scheme.cells]].T])


def _shuffled_within(groups: Array, count: int, random: np.random.Generator) -> Array:
    """(count, n) permutations of 0..n−1 that keep every index in its group."""
    shuffled = np.empty((count, len(groups)), dtype=int)
    keys = groups + random.random(shuffled.shape)
    shuffled[:, np.argsort(groups, kind="stable")] = np.argsort(keys, axis=1)
    return shuffled
