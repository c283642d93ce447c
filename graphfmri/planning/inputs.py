"""Reads the datasets and graphs that variants name, each once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from graphfmri.arrays import Array
from graphfmri.config.stages import Graph, GraphFile
from graphfmri.config.variants import Variant, identity
from graphfmri.errors import InputError
from graphfmri.graphs.construction import GraphBuilder
from graphfmri.graphs.group import mean_matrix
from graphfmri.io.arrays import read_grid
from graphfmri.planning.regions import region_order
from graphfmri.runtime.cache import file_hash
from graphfmri.runtime.executor import Executor
from graphfmri.signals.atlas import Atlas
from graphfmri.study.atlases import load_atlas
from graphfmri.study.layout import COLUMNS, Layout
from graphfmri.study.samples import as_matrix
from graphfmri.study.stage5_assemble import load_study
from graphfmri.study.study import Study

Value = TypeVar("Value")


@dataclass
class Inputs:
    executor: Executor
    seed: int
    draw: int = 0
    hashes: dict[str, str] = field(default_factory=dict)
    _known: dict[object, Any] = field(default_factory=dict)

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        """Errors are remembered too, so that a bad dataset is not read again for each variant."""
        if key not in self._known:
            try:
                self._known[key] = compute()
            except InputError as error:
                self._known[key] = error
        if isinstance(self._known[key], InputError):
            raise self._known[key]
        value: Value = self._known[key]
        return value

    def study(self, variant: Variant) -> Study:
        return self._load(variant, variant.dataset, variant.features.method == "voxels", "required")

    def graph_study(self, variant: Variant) -> Study | None:
        """The dataset behind the variant's group graph, if it has one."""
        data = variant.graph and variant.graph.data
        if data is None or isinstance(data, str):
            return None
        return self._load(variant, data, False, "unused")

    def group_graph(self, variant: Variant, study: Study) -> Array | None:
        """Weights in the study's order of regions, or None if samples have their own graphs."""
        graph = variant.graph
        if graph is None:
            return None
        return self.once((study, identity(graph)), lambda: self._group_graph(variant, graph, study))

    def _group_graph(self, variant: Variant, graph: Graph, study: Study) -> Array | None:
        if isinstance(graph, GraphFile):
            matrix = self._read_graph(graph, study)
        elif source := self.graph_study(variant):
            matrix = self._average(graph, source, study)
        elif graph.method == "dataset" and study.graph is not None:
            matrix = study.graph
        else:
            return None
        weights = builder_for(graph, study, splits_time=False).finish(matrix)
        if not weights.any():
            raise InputError(f"the graph of {variant.name} has no edges. Lower graph.threshold.")
        return weights

    def _average(self, graph: Graph, source: Study, study: Study) -> Array:
        require_graph_input(graph, source, "graph.data")
        if source.content_hashes & study.content_hashes:
            raise InputError(
                "graph.data shares scans with the dataset, so test samples would shape the graph. "
                "Use other scans, or `data: training` with `energy` features."
            )
        by_name = source.named_regions and study.named_regions
        order = region_order(
            study.region_names, source.region_names, by_name, "graph.data", "the dataset"
        )
        builder = GraphBuilder(graph, common_tr(source, "graph.data") if graph.subband else None)
        return mean_matrix(builder, source.samples, self.executor)[np.ix_(order, order)]

    def _read_graph(self, graph: GraphFile, study: Study) -> Array:
        grid = read_grid(graph.path)
        self.hashes[str(graph.path)] = file_hash(graph.path)
        n_rows, n_columns = grid.values.shape
        if n_rows != n_columns:
            raise InputError(
                f"{graph.path} holds {n_rows} x {n_columns} values, not a square matrix."
            )
        names = grid.column_names or grid.row_names
        by_name = bool(names) and study.named_regions
        order = region_order(
            study.region_names, names or [""] * n_rows, by_name, str(graph.path), "the dataset"
        )
        return np.nan_to_num(as_matrix(grid.values, Layout(COLUMNS, order), "matrix"))

    def _load(self, variant: Variant, dataset: Any, voxelwise: bool, target: Any) -> Study:
        def load() -> Study:
            study = load_study(
                dataset,
                self._atlas(variant),
                self.executor,
                seed=self.seed,
                draw=self.draw,
                voxelwise=voxelwise,
                target=target,
            )
            self.hashes.update(study.input_hashes)
            return study

        return self.once((identity(dataset, variant.parcellation), voxelwise, target), load)

    def _atlas(self, variant: Variant) -> Atlas | None:
        options = variant.parcellation
        if options is None:
            return None
        atlas = self.once(identity(options), lambda: load_atlas(options, self.executor.cache))
        for _, value in options:
            if isinstance(value, Path) and str(value) not in self.hashes:
                self.hashes[str(value)] = file_hash(value)
        return atlas


def builder_for(graph: Graph, study: Study, splits_time: bool) -> GraphBuilder:
    if graph.semi_local and study.atlas is None:
        raise InputError("graph.semi_local needs the regions' positions. Name a `parcellation`.")
    tr = common_tr(study, "dataset") if splits_time else None
    return GraphBuilder(
        graph, tr, study.atlas.centroids if study.atlas and graph.semi_local else None
    )


def common_tr(study: Study, section: str) -> float:
    if np.isnan(study.trs).any():
        raise InputError(
            f"Subbands are ranges in Hz, so they need the TR, and {np.isnan(study.trs).sum()} of "
            f"{len(study.trs)} samples have none. Set {section}.tr, or add a `tr` column."
        )
    return float(study.trs.max())


def require_graph_input(graph: Graph, study: Study, section: str) -> None:
    if study.kind == "map":
        raise InputError(
            f"The samples of {section} are maps, which have no connectivity of their own. Use "
            "features such as `regions`, or `sgwt` with time series under graph.data."
        )
    if (study.kind == "matrix") != (graph.method == "dataset"):
        remedy = "dataset" if study.kind == "matrix" else "correlation"
        raise InputError(
            f"graph '{graph.method}' does not fit the {study.kind} samples of {section}. "
            f"Use `graph: {remedy}`."
        )
