"""Who is exchangeable: the rearrangements of the target that `run` and `explain` test against.

A test asks whether the features go with the target *across people*. One person's rows are not
independent: trials follow each other, and a person can have an effect of their own. So those rows
are never shuffled. The person, or the family, is the *unit*, and it is rearranged as a whole:

- It **swaps** with another unit of its stratum, and takes that unit's classes or mean.
- If the target varies within it, it is also **flipped**: its classes trade names, or its quantity
  is reflected about its mean. Rows that had one label still have one label.

With one label for each person, only the swaps do anything. If everyone has the same conditions,
only the flips do.

One draw for three people of one stratum, in which A and B swap, and A and C are flipped:

    person   ratings   mean   new mean   sign   drawn
    A        1 2 6     3      8          −1     10 9 5
    B        7 9       8      3          +1     2 4
    C        4 6       5      5          −1     6 4

`Exchangeability.targets` makes the draws. The strata come from `design.make_design`.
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

# The target lies within people if more than this share of its variance does, or if the median
# person has this many different values.
_SHARE_WITHIN = 0.25
_MANY_VALUES = 5

_PERFECT_CORRELATION = 1 - 1e-9  # up to rounding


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
    """What a unit is called, such as `subject`."""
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
        """Return the scheme whose `units` are people or families. All arrays are (n_rows,)."""
        units = group_codes(units)
        return cls(
            target=target,
            has_classes=has_classes,
            units=units,
            people=group_codes(people),
            strata=group_codes(strata[first_rows(units)]),
            unit_name=unit_name,
        )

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
        """Return the scheme for `cv.within_subject`, where a person's run is the unit.

        Labels stay with their person, or telling people apart would count as a signal. All arrays
        are (n_rows,). `series` is the same for the windows of one series, which keep one label.
        """
        units = group_codes(people, runs)
        nests = group_codes(people)
        is_one_person = nests.max() == 0
        has_few_runs = units.max() + 1 < FEWEST_RUNS_TO_FLIP
        if is_one_person and has_few_runs and not is_constant_within(target, units):
            # Trials then swap labels, each inside its run.
            nests = units
            units = group_codes(units, series)
            unit_name = "sample"
        return cls(
            target=target,
            has_classes=has_classes,
            units=units,
            people=units,
            strata=group_codes(strata, nests)[first_rows(units)],
            unit_name=unit_name,
            nests=nests,
        )

    @property
    def n_units(self) -> int:
        return len(self.strata)

    @cached_property
    def varies_within_units(self) -> bool:
        return not is_constant_within(self.target, self.units)

    @cached_property
    def share_within_people(self) -> float:
        """The share of the target's variance that is left without each person's mean."""
        coded = one_hot(self.target) if self.has_classes else self.target[:, None]
        variance_within = centred_within(coded, self.people).var(axis=0).sum()
        return float(variance_within / (coded.var(axis=0).sum() or 1))

    @cached_property
    def lies_within_people(self) -> bool:
        """Whether a fair share of the target's variance is within people, or each has many values.

        True of conditions and of trial-wise ratings, even if people use the scale very differently.
        False of age over two visits a year apart.
        """
        if self.share_within_people > _SHARE_WITHIN:
            return True
        row_of_each_value = first_rows(group_codes(self.people, self.target))
        values_per_person = np.bincount(self.people[row_of_each_value])
        return bool(np.median(values_per_person) >= _MANY_VALUES)

    def targets(self, count: int, seed: int) -> Array:
        """Return (n_rows, 1 + count) the true target, and then `count` rearrangements of it."""
        if self.has_classes or not self.varies_within_units:
            drawn = self._relabelled(count, seed)
        else:
            drawn = self._reflected(count, seed)
        return np.column_stack([self.target, drawn.T])

    def swaps(self, count: int, seed: int) -> Array:
        """Return (count, n_units) the unit whose classes or mean each unit takes, in each draw."""
        return _shuffled_within(self._swap_groups, count, generator(seed, "permute units"))

    def signs(self, count: int, seed: int) -> Array:
        """Return (count, n_units) −1 for the units that each draw flips, and 1 for the others."""
        return generator(seed, "flip units").choice([-1.0, 1.0], (count, self.n_units))

    def smallest_p_value(self, targets: Array) -> float:
        """Return the share of `targets`, (n_rows, n_targets), that amount to the true one.

        No p-value can go below it. Flipping every unit at once only renames the classes or turns
        the quantity round, which no model can tell from the truth. So 5 people give 2 / 2⁵ = 0.06.
        """
        if self.has_classes:
            # Such a draw gives one name to all rows of each true class.
            classes = group_codes(self.target)
            new_names = targets[first_rows(classes)]
            is_like_truth = (targets == new_names[classes]).all(axis=0)
        else:
            # Such a draw correlates ±1 with the truth, within people if the target lies there.
            groups = self.people if self.lies_within_people else np.zeros(len(targets), int)
            deviations = centred_within(targets, groups)
            norms = np.linalg.norm(deviations, axis=0)
            products = np.abs(deviations[:, 0] @ deviations)
            is_like_truth = products >= _PERFECT_CORRELATION * norms[0] * norms
        return float(is_like_truth.mean())

    def describe(self, shared: list[str]) -> str:
        """Return the scheme in words. `shared` names what the units of a stratum have in common."""
        is_reflected = self.varies_within_units and not self.has_classes
        parts = []
        if is_reflected:
            parts.append(f"each {self.unit_name}'s values reflected about their mean at random")
        elif self.varies_within_units:
            parts.append(f"whole classes swapped at random within each {self.unit_name}")
        if self._swaps_change_anything:
            swapped = "means" if is_reflected else "labels"
            alike = f" of the same {' and '.join(shared)}" if shared else ""
            parts.append(f"{swapped} permuted between {plural(self.unit_name)}{alike}")
        return ", and ".join(parts) or "no labels that could be permuted"

    def _relabelled(self, count: int, seed: int) -> Array:
        """Return (count, n_rows) draws of classes, or of a quantity that is constant in each unit.

        A *cell* is a unit's rows of one label. Each unit takes the labels of the unit that it swaps
        with, which has as many cells, and hands them to its own cells in a random order. That order
        is the flip. A unit with one label has one cell, and simply takes the other's label.
        """
        unit_of_cell = self._unit_of_cell
        label_of_cell = self.target[first_rows(self._cell_of_row)]
        # A unit's cells are numbered consecutively, so each is its unit's first plus a place.
        first_cell_of_unit = first_rows(unit_of_cell)

        # These four are (count, n_cells).
        shuffled_cells = _shuffled_within(unit_of_cell, count, generator(seed, "permute cells"))
        places = shuffled_cells - first_cell_of_unit[unit_of_cell]
        source_units = self.swaps(count, seed)[:, unit_of_cell]
        source_cells = first_cell_of_unit[source_units] + places
        return label_of_cell[source_cells[:, self._cell_of_row]]

    def _reflected(self, count: int, seed: int) -> Array:
        """Return (count, n_rows) draws of a quantity that varies within units.

        Each row gets another unit's mean, plus or minus its deviation from its own unit's mean.
        """
        means = group_means(self.target, self.units)
        deviations = self.target - means[self.units]
        new_means = means[self.swaps(count, seed)]
        return new_means[:, self.units] + self.signs(count, seed)[:, self.units] * deviations

    @cached_property
    def _cell_of_row(self) -> Array:
        """(n_rows,) a code for each unit's rows of one label, in order of unit and label."""
        return group_codes(self.units, self.target)

    @cached_property
    def _unit_of_cell(self) -> Array:
        """(n_cells,) in rising order."""
        return self.units[first_rows(self._cell_of_row)]

    @cached_property
    def _swap_groups(self) -> Array:
        """(n_units,) a code that units share if they may swap.

        They must be of one stratum, and have equally many classes. With a quantity, it must vary
        within both or within neither.
        """
        n_labels = np.bincount(self._unit_of_cell)
        return group_codes(self.strata, n_labels if self.has_classes else n_labels > 1)

    @property
    def _swaps_change_anything(self) -> bool:
        """Whether any units that may swap differ in their classes, or in their mean."""
        if self.has_classes:
            has_class = group_means(one_hot(self.target), self.units) > 0
            swapped = has_class.astype(float)
        else:
            swapped = group_means(self.target[:, None], self.units)
        return bool(centred_within(swapped, self._swap_groups).any())


def _shuffled_within(groups: Array, count: int, random: np.random.Generator) -> Array:
    """Return (count, n) permutations of 0..n−1 that keep every index in its one of `groups`, (n,).

    Sorting by a group's code plus a random fraction lists the groups in turn, each in a random
    order. Sorting by the code alone lists them in the same turn, and so says where each goes.
    """
    shuffled = np.empty((count, len(groups)), dtype=int)
    keys = groups + random.random(shuffled.shape)
    shuffled[:, np.argsort(groups, kind="stable")] = np.argsort(keys, axis=1)
    return shuffled
