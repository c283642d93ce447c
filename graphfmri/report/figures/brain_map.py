"""Values on a domain's nodes or edges, ready to be drawn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.table.columns import is_number
from graphfmri.inference.effects import global_share
from graphfmri.numerics.groups import one_hot

_GLOBAL = 0.2  # of the sum of squares


@dataclass(frozen=True, eq=False)
class BrainMap:
    domain: Domain
    values: Array
    """(n_nodes,) or (n_nodes, n_nodes); NaN where there is none, as on the diagonal."""
    quantity: str
    """For the colour bar."""
    subject: str
    """What is shown, and what a positive value means: the start of each caption."""
    survivors: Array | None = None
    """Where it was tested: which values survive correction, each on its own."""
    in_sets: Array | None = None
    """Which edges lie in a connected set that survives."""
    pair_survivors: Array | None = None
    """(n_networks,) or (n_networks, n_networks)"""
    keeps_zero: bool = False
    """Whether 0 means so much that the map is never shown relative to its mean."""

    @property
    def of_edges(self) -> bool:
        return self.values.ndim == 2

    @cached_property
    def centre(self) -> float:
        """Its mean, where that would swamp the rest; else 0."""
        swamps = global_share(self.values) >= _GLOBAL and len(self.domain) > 4
        return float(np.nanmean(self.values)) if swamps and not self.keeps_zero else 0

    @property
    def global_remark(self) -> str:
        if not self.centre:
            return ""
        return (
            f" A global shift of {self.centre:+.2g} is {global_share(self.values):.0%} of this "
            "map, and the rest is shown relative to it."
        )

    @cached_property
    def network_means(self) -> Array:
        members = one_hot(self.domain.network_codes).T  # (n_networks, n_nodes)
        sums, counts = members @ np.nan_to_num(self.values), members @ np.isfinite(self.values)
        if self.of_edges:
            sums, counts = sums @ members.T, counts @ members.T
        return sums / np.where(counts, counts, np.nan)

    @cached_property
    def highlights(self) -> Array:
        """What survives correction; or, untested, how far each value is from the centre."""
        if self.survivors is None:
            return np.nan_to_num(self.values - self.centre)
        shown = self.survivors | (False if self.in_sets is None else self.in_sets)
        return np.where(shown, np.nan_to_num(self.values), 0)


def region_name(domain: Domain, node: int) -> str:
    name = domain.names[node].removeprefix("7Networks_")
    return f"Region {name}" if is_number(name) else name.replace("_", " ")
