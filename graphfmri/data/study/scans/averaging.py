"""What averaging over nodes has in common for volumes and for surfaces.

A *layer* is the part of a file that `dataset.variable` names: one of a surface file's maps, or one
position along an image's fifth dimension.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.nifti import Image
from graphfmri.data.formats.surface_files import SurfaceScan
from graphfmri.errors import InputError

_MIN_COVERAGE = 0.25
"""A scan with data in less of the atlas is thresholded, a slab, or in another space."""


class Averages(NamedTuple):
    """A scan's means over the nodes."""

    means: Array
    """(n_volumes, n_nodes), NaN where a node has no data."""
    coverage: float
    """The share of the atlas in which the scan has data."""


class NodeAverager(ABC):
    """Averages one file over a domain's nodes, and refuses it if it covers too little of them."""

    scan: Image | SurfaceScan
    remedy_for_coverage: ClassVar[str]

    @property
    def tr(self) -> float | None:
        return self.scan.tr

    def average(self, layer: str | None) -> Array:
        """Return (n_volumes, n_nodes) means of a map or run; NaN where a node has no data."""
        means, coverage = self._average_layer(layer)
        self._require_coverage(coverage)
        return means

    def each_volume(self) -> Iterator[Array]:
        """Yield (1, n_nodes) means of each volume, as a map with a background of its own.

        A nearly empty volume is all NaN. The file is refused only if every volume is.
        """
        best_coverage = 0.0
        for means, coverage in self._average_each_volume():
            best_coverage = max(best_coverage, coverage)
            yield means if coverage >= _MIN_COVERAGE else means * np.nan
        self._require_coverage(best_coverage)

    @abstractmethod
    def chooses(self, layer: str | None) -> bool:
        """Return whether `layer` picks a part of this file."""

    @abstractmethod
    def _average_layer(self, layer: str | None) -> Averages:
        """Return the averages of all volumes of one layer."""

    @abstractmethod
    def _average_each_volume(self) -> Iterator[Averages]:
        """Yield the averages of each volume of the file on its own."""

    def _require_coverage(self, coverage: float) -> None:
        if coverage < _MIN_COVERAGE:
            raise InputError(
                f"{self.scan.path} has data in only {coverage:.0%} of the atlas. "
                f"{self.remedy_for_coverage}"
            )
