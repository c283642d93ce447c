"""Each region's place in its sample's graph, by the usual measures of network neuroscience."""

from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, field_validator

from graphfmri.arrays import Array
from graphfmri.data.study.stored import Signals
from graphfmri.errors import InputError, list_in_words
from graphfmri.methods.features.feature_method import FeatureLayout, FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.options import Citation, Cite, Phrase, Setting, phrase

Measure = Literal["strength", "clustering", "efficiency", "betweenness", "participation"]
MEASURES: tuple[Measure, ...] = get_args(Measure)

_IN_WORDS: dict[Measure, str] = {
    "strength": "strength",
    "clustering": "weighted clustering coefficient",
    "efficiency": "nodal efficiency",
    "betweenness": "betweenness centrality",
    "participation": "participation coefficient",
}
_SOURCES: dict[Measure, Citation] = {
    "clustering": Citation(
        short="Onnela et al. 2005",
        full="Onnela JP, Saramäki J, Kertész J, Kaski K (2005). Intensity and coherence of motifs "
        "in weighted complex networks. Physical Review E 71, 065103.",
    ),
    "efficiency": Citation(
        short="Achard and Bullmore 2007",
        full="Achard S, Bullmore E (2007). Efficiency and cost of economical brain functional "
        "networks. PLoS Computational Biology 3, e17.",
    ),
    "betweenness": Citation(
        short="Freeman 1977",
        full="Freeman LC (1977). A set of measures of centrality based on betweenness. Sociometry "
        "40, 35-41.",
    ),
    "participation": Citation(
        short="Guimerà and Amaral 2005",
        full="Guimerà R, Amaral LAN (2005). Functional cartography of complex metabolic networks. "
        "Nature 433, 895-900.",
    ),
}
_RUBINOV = Citation(
    short="Rubinov and Sporns 2010",
    full="Rubinov M, Sporns O (2010). Complex network measures of brain connectivity: "
    "uses and interpretations. NeuroImage 52, 1059-1069.",
)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Measures = Annotated[
    list[Measure], BeforeValidator(_as_list, json_schema_input_type=Measure | list[Measure])
]
"""One measure, or a list of them."""


class Topology(FeatureMethod):
    """Graph measures of each region. Negative weights are dropped before any other edge is."""

    method: Literal["topology"] = "topology"
    measures: Measures | None = None
    """Any of `strength`, `clustering`, `efficiency`, `betweenness` and `participation`, which needs
    the regions' networks. By default, all that the regions allow."""

    @field_validator("measures")
    @classmethod
    def _without_repeats(cls, measures: list[Measure] | None) -> list[Measure] | None:
        if measures == []:
            raise ValueError(f"name at least one of {', '.join(MEASURES)}")
        return measures and list(dict.fromkeys(measures))

    def row(self, sample: Signals, builder: GraphBuilder) -> Array:
        from graphfmri.numerics.graphs.node_measures import NodeMeasures  # it needs Numba

        graph = NodeMeasures(self.builder_as_used(builder).graph(sample))
        layers = []
        for measure in self._measures_on(builder):
            if measure == "participation":
                assert builder.networks is not None
                layers.append(graph.participation(builder.networks))
            else:
                layers.append(getattr(graph, measure)())
        return np.concatenate(layers)

    def row_identity(self, builder: GraphBuilder) -> object:
        measures = self._measures_on(builder)
        networks = builder.networks if "participation" in measures else None
        return self.method, measures, self.builder_as_used(builder), networks

    def layout(self, builder: GraphBuilder) -> FeatureLayout:
        return FeatureLayout("nodes", list(self._measures_on(builder)))

    def builder_as_used(self, builder: GraphBuilder) -> GraphBuilder:
        """Return the builder that drops negative weights first, unless they are made absolute.

        Otherwise they would use up some of `density` and `knn`, by a share that differs between
        people, and `binary` would turn them into edges.
        """
        if builder.options.negative == "absolute":
            return builder
        return replace(builder, options=builder.options.model_copy(update={"negative": "zero"}))

    def require_suitable_graph(self, builder: GraphBuilder) -> None:
        if "participation" in self._measures_on(builder) and builder.networks is None:
            raise InputError(
                "the measure 'participation' needs regions in at least two networks. Give "
                "`parcellation.names` a table with a column `network`, derive them with "
                "`parcellation.networks`, or take it out of `features.measures`."
            )

    def in_words(self, builder: GraphBuilder, cite: Cite) -> Phrase:
        measures = self._measures_on(builder)
        names = []
        for measure in measures:
            name = _IN_WORDS[measure]
            if measure in _SOURCES:
                name += f" {cite(_SOURCES[measure])}"
            if measure == "participation":
                assert builder.networks is not None
                name += f" in {len(np.unique(builder.networks))} fixed networks"
            names.append(name)
        drops_negatives = builder.options.negative != "absolute"
        has_paths = "efficiency" in measures or "betweenness" in measures
        return phrase(
            "graph measures",
            f"graph measures {cite(_RUBINOV)}, namely each region's",
            Setting("{}", list_in_words(names)),
            ", with negative weights dropped before any threshold" if drops_negatives else None,
            ", taking the inverse of an edge's weight as its length" if has_paths else None,
        )

    def _measures_on(self, builder: GraphBuilder) -> list[Measure]:
        """Return the measures that were asked for, or else all that the builder's regions allow."""
        if self.measures:
            return self.measures
        has_networks = builder.networks is not None
        return [measure for measure in MEASURES if has_networks or measure != "participation"]
