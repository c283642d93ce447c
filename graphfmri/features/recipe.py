"""What every feature method provides, on both sides of the line that divides the pipeline.

`row` sees one sample and is cached. `embeddings` may learn from several and are fitted inside the
fold. A method has no other way to see data, so it cannot leak.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.features.weighting import Weighting
from graphfmri.graphs.construction import GraphBuilder
from graphfmri.signals.subbands import band_in_hz
from graphfmri.study.study import Sample


@dataclass(frozen=True, eq=False)
class BrainMap:
    """One value for each feature, put back where it belongs."""

    kind: Literal["edges", "regions"]
    values: Array
    """(n_layers, n_regions, n_regions) or (n_layers, n_regions)."""
    layers: list[str]
    """The subband or graph scale of each layer."""


@dataclass(frozen=True, eq=False)
class Recipe:
    options: Any
    n_regions: int
    scale: bool
    seed: int = 0
    builder: GraphBuilder | None = None
    group_graph: Array | None = None
    shuffle: int | None = None
    """Which reordering of the group graph's nodes to use, for the null distribution."""

    reads: ClassVar[Literal["graph", "series", "signal"]] = "graph"
    scaled_by_default: ClassVar[bool] = True
    refit_on_inner_folds: ClassVar[bool] = False
    """True where an embedding treats its own training rows unlike new ones."""

    def row(self, sample: Sample) -> Array:
        raise NotImplementedError

    def row_identity(self) -> object:
        """All that decides `row`. Methods with equal identities share their rows."""
        return self.identity()

    @property
    def row_size(self) -> int:
        raise NotImplementedError

    def n_features(self, n_samples: int) -> int:
        return self.row_size

    def embeddings(self) -> list[Any]:
        """Unfitted transformers of the rows to choose from, or [None]."""
        return [None]

    def describe_embedding(self, index: int) -> dict[str, Any]:
        return {}

    @property
    def embedding_is_fixed(self) -> bool:
        """Whether it learns nothing from the rows, and so can be applied before any fold."""
        return False

    @property
    def scales_features(self) -> bool:
        return self.scale

    @property
    def weighting(self) -> Weighting | None:
        return None

    @property
    def preserves_distances(self) -> bool:
        """Whether the features are the regions' values in other coordinates."""
        return False

    def locate(self, values: Array) -> BrainMap | None:
        """None where features belong to no place in the brain."""
        return None

    def identity(self) -> object:
        builder = self.builder and self.builder.describe()
        shuffled = self.shuffle is not None and (self.seed, self.shuffle)
        return self.options, builder, self.group_graph, shuffled

    @property
    def graphs(self) -> GraphBuilder:
        assert self.builder is not None
        return self.builder

    @property
    def shared_graph(self) -> Array | None:
        if self.group_graph is None or self.shuffle is None:
            return self.group_graph
        order = generator(self.seed, "node shuffle", self.shuffle).permutation(self.n_regions)
        return self.group_graph[np.ix_(order, order)]

    @property
    def n_edges(self) -> int:
        return self.n_regions * (self.n_regions - 1) // 2

    def band_names(self) -> list[str]:
        levels, tr = self.options.levels, self.graphs.tr
        assert tr is not None
        names = [format_band(subband, tr) for subband in range(1, levels + 1)]
        return [*names, f"below {_hertz(band_in_hz(levels, tr)[0])} Hz"]


def format_band(subband: int, tr: float) -> str:
    low, high = band_in_hz(subband, tr)
    return f"{_hertz(low)}–{_hertz(high)} Hz"


def _hertz(frequency: float) -> str:
    return f"{frequency:.3g}" if frequency >= 0.1 else f"{frequency:.2g}"
