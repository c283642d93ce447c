"""An estimate with its standard errors, from each unit's influence on it.

`metrics.py` gives each row's influence on a score. With u the sum of those in each unit, and n the
effective number of units, the score's cluster-robust variance (Liang and Zeger 1986) is

    V = n / (n − 1) · Σ u²,    and    SE = √(inflation · V + extra_error²).

Where sites are left out, a second standard error takes the sites as the units, and the wider
interval counts. A difference between two scores has the differences of their influences, so the
errors that they share cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from graphfmri.arrays import Array
from graphfmri.inference.intervals import critical_t, effective_size

FEWEST_SITES = 5
"""For an interval over sites. With fewer, it would be too wide to say anything."""
_FEWEST_SITES_TO_COMPARE = 2


class StandardError(NamedTuple):
    size: float
    degrees_of_freedom: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score or a difference of scores, with all that its standard error needs."""

    value: float
    units: Array
    """(n_units,) their labels, by which two estimates are paired."""
    influence: Array
    """(n_units,) each unit's share of the estimate's error."""
    weights: Array
    """(n_units,) how much each unit counts."""
    site_influence: Array
    """(n_sites,) the share of each held-out site, whose subjects can all be misjudged together.
    It is empty unless sites are left out."""
    inflation: float = 1
    """What its variance over units is multiplied by, for errors that no unit's influence shows."""
    extra_error: float = 0.0
    """A standard error that no unit accounts for, and that cancels in a paired difference."""
    least_site_degrees_of_freedom: int = 2
    """With the true 1 of two sites, hardly any two variants could be told apart."""
    boundary_size: float = np.inf
    """The effective number of units that placed the boundary between the classes. It caps the
    degrees of freedom of a comparison."""

    def standard_errors(self, paired: bool = False) -> list[StandardError]:
        """Return the standard error over units, and then that over sites if there are enough.

        `paired` says that this is a difference. With fewer than two units the error is NaN.
        """
        if np.count_nonzero(self.weights) < 2:
            return [StandardError(size=np.nan, degrees_of_freedom=1)]
        n_units = max(effective_size(self.weights), 2)
        unit_variance = float(self.influence @ self.influence) * n_units / (n_units - 1)
        # Neither the units' nor the sites' influences show this variance, so both errors get it.
        unseen_variance = (self.inflation - 1) * unit_variance + self.extra_error**2

        n_independent = min(n_units, self.boundary_size) if paired else n_units
        over_units = StandardError(
            size=np.sqrt(unit_variance + unseen_variance),
            degrees_of_freedom=max(n_independent - 1, 1),
        )
        n_sites = len(self.site_influence)
        if n_sites < (_FEWEST_SITES_TO_COMPARE if paired else FEWEST_SITES):
            return [over_units]
        over_sites = StandardError(
            size=np.sqrt(variance_from(self.site_influence) + unseen_variance),
            degrees_of_freedom=max(n_sites - 1, self.least_site_degrees_of_freedom),
        )
        return [over_units, over_sites]

    def margin(self, paired: bool = False) -> float:
        """Return t · SE, which is half of a 95% interval: the wider of units' and sites'."""
        margins = [
            error.size * critical_t(error.degrees_of_freedom)
            for error in self.standard_errors(paired)
        ]
        return float(np.max(margins))

    def t_test_p_values(self, distance: float, paired: bool = False) -> list[float]:
        """Return the two-sided p-value of t = distance / SE, for each standard error but 0."""
        return [
            2 * stdtr(error.degrees_of_freedom, -abs(distance) / error.size)
            for error in self.standard_errors(paired)
            if error.size != 0
        ]

    def minus(self, other: "Estimate") -> "Estimate":
        """Return the paired difference, in which the errors that two variants share cancel."""
        return replace(
            linear_combination(self.value - other.value, [self, other], factors=np.array([1, -1])),
            inflation=max(self.inflation, other.inflation),
            least_site_degrees_of_freedom=self.least_site_degrees_of_freedom,
            boundary_size=self.boundary_size,
        )


def variance_from(influence: Array) -> float:
    """Return n / (n − 1) · Σ u², for the influences u of n independent groups."""
    return float(influence @ influence * len(influence) / (len(influence) - 1))


def linear_combination(value: float, parts: Sequence[Estimate], factors: Array) -> Estimate:
    """Return the estimate of Σ factor · part, whose `value` is given.

    Influences combine as the values do. All entries with one unit's label are summed, so a part
    may list a unit once for each of its rows.
    """
    labels = np.concatenate([part.units for part in parts])
    units, unit_of_entry = np.unique(labels, return_inverse=True)
    influences = [factor * part.influence for factor, part in zip(factors, parts, strict=True)]
    weights = [part.weights for part in parts]
    return Estimate(
        value=value,
        units=units,
        influence=np.bincount(unit_of_entry, np.concatenate(influences)),
        weights=np.bincount(unit_of_entry, np.concatenate(weights)),
        site_influence=factors @ np.array([part.site_influence for part in parts]),
    )
