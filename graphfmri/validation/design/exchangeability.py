"""Who is exchangeable: the rearrangements of the target that `run` and `explain` test against.

A test asks whether the features go with the target *across people*. One person's rows are not
independent: trials follow each other, and a person can have an effect of their own. So those rows
are never shuffled. The person, or the family, is the *unit*, and it is rearranged as a whole:

- It **swaps** with another unit of its stratum, and takes that unit's classes or mean.
- If the target varies within it, it is also **flipped**: its classes trade names, or its quantity
  is reflected about its mean. Rows that had one label still have one label.

With one label for each person, only the swaps do anything. If everyone has the same conditions,
only the flips do.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.errors import plural
from graphfmri.numerics.groups import (
    centred_within,
    first_rows,
    group_codes,
    group_means,
    is_constant_within,
    one_hot,
)

FEWEST_RUNS_TO_FLIP = 8
"""With fewer runs of a single person, flips are too few for a test, and trials are the units."""
_SHARE_WITHIN = 0.25
_MANY_VALUES = 5


@dataclass(frozen=True, eq=False)
class Exchangeability:
    """The units of some rows, and which of them may swap."""

    target: Array
    """(n_rows,) class indices, or a quantity."""
    has_classes: bool
    units: Array
    """(n_rows,) codes from 0."""
    people: Array
    """(n_rows,) codes from 0. They are the units, unless those are families."""
    strata: Array
    """(n_units,) codes from 0. Only units of one stratum swap."""
    unit_name: str
    nests: Array | None = None
    """(n_rows,) in a within-subject analysis, the person or run that a label must stay in."""

    @classmethod
    def across_people(
        cls,
        target: Array,
        has_classes: bool,
        *,
        people: Array,
        units: Array,
        strata: Array,
        unit_name: str,
    ) -> "Exchangeability":
        """With people or families as the `units`. All arrays have a label for each row."""
        units = group_codes(units)
        unit_strata = group_codes(strata[first_rows(units)])
        return cls(target, has_classes, units, group_codes(people), unit_strata, unit_name)

    @classmethod
    def across_runs(
        cls,
        target: Array,
        has_classes: bool,
        *,
        people: Array,
        runs: Array,
        series: Array,
        strata: Array,
        unit_name: str,
    ) -> "Exchangeability":
        """For `cv.within_subject`, where each person's run takes the place of a person.

        Labels stay with their person, or telling people apart would count as a signal. `series` is
        the same for the windows of one series, which always keep one label.
        """
        units = group_codes(people, runs)
        nests = group_codes(people)
        few_runs = nests.max() == 0 and units.max() + 1 < FEWEST_RUNS_TO_FLIP
        if few_runs and not is_constant_within(target, units):
            nests = units
            units = group_codes(units, series)
            unit_name = "sample"
        unit_strata = group_codes(strata, nests)[first_rows(units)]
        return cls(target, has_classes, units, units, unit_strata, unit_name, nests)

    @property
    def n_units(self) -> int:
        return len(self.strata)

    @cached_property
    def varies_within_units(self) -> bool:
        return not is_constant_within(self.target, self.units)

    @cached_property
    def lies_within_people(self) -> bool:
        """Whether a fair share of the target's variance is within people, or each has many values.

        True of conditions and of trial-wise ratings, even if people use the scale very differently.
        False of age over two visits a year apart.
        """
        coded = one_hot(self.target) if self.has_classes else self.target[:, None]
        within = centred_within(coded, self.people).var(axis=0).sum()
        n_values = np.bincount(self.people[first_rows(group_codes(self.people, self.target))])
        has_many_values = np.median(n_values) >= _MANY_VALUES
        return bool(has_many_values or within > _SHARE_WITHIN * coded.var(axis=0).sum())

    def swaps(self, count: int, seed: int) -> Array:
        """(count, n_units) in each draw, the unit whose classes or mean each unit takes."""
        return _shuffled_within(self._strata_by_shape, count, generator(seed, "permute units"))

    def signs(self, count: int, seed: int) -> Array:
        """(count, n_units) in each draw, −1 for the units that are flipped and 1 for the others."""
        return generator(seed, "flip units").choice([-1.0, 1.0], (count, self.n_units))

    def targets(self, count: int, seed: int) -> Array:
        """(n_rows, 1 + count) the true target, and then `count` rearrangements of it."""
        if self.has_classes or not self.varies_within_units:
            drawn = self._relabelled(count, seed)
        else:
            drawn = self._reflected(count, seed)
        return np.column_stack([self.target, drawn.T])

    def smallest_p_value(self, targets: Array) -> float:
        """The share of `targets`, (n_rows, n_targets), that amount to the true one.

        No p-value can go below it. Flipping every unit at once only renames the classes or turns
        the quantity round, which no model can tell from the truth. So 5 people give 2 / 2⁵ = 0.06.
        """
        if self.has_classes:
            classes = group_codes(self.target)
            return float((targets == targets[first_rows(classes)][classes]).all(axis=0).mean())
        groups = self.people if self.lies_within_people else np.zeros(len(targets), int)
        deviations = centred_within(targets, groups)
        sizes = np.linalg.norm(deviations, axis=0)
        return float(
            np.mean(np.abs(deviations[:, 0] @ deviations) >= (1 - 1e-9) * sizes[0] * sizes)
        )

    def describe(self, shared: list[str]) -> str:
        """The scheme in words. `shared` names what the units of a stratum have in common."""
        parts = []
        if self.varies_within_units and self.has_classes:
            parts.append(f"the names of the classes permuted within each {self.unit_name}")
        elif self.varies_within_units:
            parts.append(f"each {self.unit_name}'s values reflected about their mean at random")
        if self._units_differ:
            what = "means" if self.varies_within_units and not self.has_classes else "labels"
            alike = f" of the same {' and '.join(shared)}" if shared else ""
            parts.append(f"{what} permuted between {plural(self.unit_name)}{alike}")
        return ", and ".join(parts) or "no labels that could be permuted"

    @cached_property
    def _cells(self) -> Array:
        """(n_rows,) a code for each unit's rows of one label, in order of unit and label."""
        return group_codes(self.units, self.target)

    @cached_property
    def _unit_of_cell(self) -> Array:
        return self.units[first_rows(self._cells)]

    @cached_property
    def _strata_by_shape(self) -> Array:
        """(n_units,) the strata, divided so that only units of one shape swap.

        Their shape is their number of classes, or whether their quantity varies.
        """
        n_labels = np.bincount(self._unit_of_cell)
        return group_codes(self.strata, n_labels if self.has_classes else n_labels > 1)

    @property
    def _units_differ(self) -> bool:
        """Whether a swap can change anything."""
        if self.has_classes:
            levels = group_means(one_hot(self.target), self.units) > 0
        else:
            levels = group_means(self.target[:, None], self.units)
        return bool(centred_within(1.0 * levels, self._strata_by_shape).any())

    def _relabelled(self, count: int, seed: int) -> Array:
        """(count, n_rows) each cell takes the label of a cell of the unit that it swaps with."""
        unit_of_cell = self._unit_of_cell
        labels = self.target[first_rows(self._cells)]
        first_cells = first_rows(unit_of_cell)
        shuffled = _shuffled_within(unit_of_cell, count, generator(seed, "permute cells"))
        place_in_unit = shuffled - first_cells[unit_of_cell]
        sources = first_cells[self.swaps(count, seed)[:, unit_of_cell]] + place_in_unit
        return labels[sources[:, self._cells]]

    def _reflected(self, count: int, seed: int) -> Array:
        """(count, n_rows) another unit's mean, plus or minus each row's distance from its own."""
        means = group_means(self.target, self.units)
        deviations = self.target - means[self.units]
        new_means = means[self.swaps(count, seed)]
        return new_means[:, self.units] + self.signs(count, seed)[:, self.units] * deviations


def _shuffled_within(groups: Array, count: int, random: np.random.Generator) -> Array:
    """(count, n) permutations of 0..n−1 that keep every index in its group."""
    shuffled = np.empty((count, len(groups)), dtype=int)
    keys = groups + random.random(shuffled.shape)
    shuffled[:, np.argsort(groups, kind="stable")] = np.argsort(keys, axis=1)
    return shuffled
