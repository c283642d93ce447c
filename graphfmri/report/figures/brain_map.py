"""Values on a domain's nodes or edges, ready to be drawn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import Domain
from graphfmri.data.table.columns import is_number
from graphfmri.inference.effects import global_share
from graphfmri.numerics.groups import one_hot
from graphfmri.report.figures.drawing import short

_DOMINANT_SHARE = 0.2
"""A mean with this share of a map's sum of squares would give all of it one colour."""
_LONGEST_DIRECTION = 44
_FEWEST_NODES_TO_CENTRE = 5  # among fewer, one strong node would pass for a global shift


@dataclass(frozen=True, eq=False)
class BrainMap:
    """One map, with the words for its figures, and the results of its tests if it had any."""

    domain: Domain
    values: Array
    """(n_nodes,) or (n_nodes, n_nodes); NaN where there is none, as on the diagonal."""
    quantity: str
    """For the colour bar."""
    subject: str
    """What is shown, and what a positive value means: the start of each caption."""
    positive: str = ""
    """What a positive value means, in few words for the figure itself: `rises with age`."""
    survivors: Array | None = None
    """Shaped like `values`: which survive correction, each on its own. None if untested."""
    in_sets: Array | None = None
    """(n_nodes, n_nodes) which edges lie in a connected set that survives."""
    pair_survivors: Array | None = None
    """(n_networks,) or (n_networks, n_networks): which `network_means` survive correction."""
    keeps_zero: bool = False
    """Whether 0 means so much that the map is never shown relative to its mean."""

    @property
    def of_edges(self) -> bool:
        return self.values.ndim == 2

    @property
    def is_tested(self) -> bool:
        return self.survivors is not None

    @cached_property
    def centre(self) -> float:
        """The value that is drawn white: the map's mean where that would swamp the rest, else 0.

        Values of 1 ± 1 (SD) are centred, as their mean is half of their sum of squares. Values of
        0.3 ± 1 are not.
        """
        if self.keeps_zero or len(self.domain) < _FEWEST_NODES_TO_CENTRE:
            return 0
        if global_share(self.values) >= _DOMINANT_SHARE:
            return float(np.nanmean(self.values))
        return 0

    @property
    def global_remark(self) -> str:
        """A space and a sentence for the caption of a centred map, and else nothing."""
        if not self.centre:
            return ""
        return (
            f" The map's mean, {self.centre:+.2g}, was subtracted for display, since it would hide "
            "the rest."
        )

    @cached_property
    def network_means(self) -> Array:
        """(n_networks,) or (n_networks, n_networks) the means of the values that are not NaN."""
        membership = one_hot(self.domain.network_codes).T  # (n_networks, n_nodes)
        sums = membership @ np.nan_to_num(self.values)
        counts = membership @ np.isfinite(self.values)
        if self.of_edges:
            sums = sums @ membership.T
            counts = counts @ membership.T
        return sums / np.where(counts > 0, counts, np.nan)

    @cached_property
    def highlights(self) -> Array:
        """What is drawn on the brain, shaped like `values` and with 0 for nothing.

        That is the values that survive correction; or, untested, all values less the centre.
        """
        if self.survivors is None:
            return np.nan_to_num(self.values - self.centre)
        shown = self.survivors if self.in_sets is None else self.survivors | self.in_sets
        return np.where(shown, np.nan_to_num(self.values), 0)

    @property
    def highlighted_quantity(self) -> str:
        """For the colour bar of the `highlights`."""
        if self.centre and not self.is_tested:
            return f"{self.quantity}, less its mean"
        return self.quantity_with_direction

    @property
    def quantity_with_direction(self) -> str:
        """A label such as `t (positive: rises with age)`, for a figure without its caption."""
        if not self.positive:
            return self.quantity
        return f"{self.quantity} (positive: {short(self.positive, _LONGEST_DIRECTION)})"


def region_name(domain: Domain, node: int) -> str:
    """Return a node's name to show: `LH Vis 1` for `7Networks_LH_Vis_1`, `Region 3` for `3`."""
    name = domain.names[node].removeprefix("7Networks_")
    return f"Region {name}" if is_number(name) else name.replace("_", " ")
