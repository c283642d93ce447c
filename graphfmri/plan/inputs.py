"""The datasets, atlases and graphs that variants name, each read once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from graphfmri.config.variants import Variant, identity
from graphfmri.data.brain.atlases import Hemispheres, Parcellation, load_atlas
from graphfmri.data.brain.domain import Domain
from graphfmri.data.file_access import hash_files
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context
from graphfmri.data.study.building import build_study, select
from graphfmri.data.study.select import Selection, TargetUse
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.methods.features.features import Features
from graphfmri.methods.graph.connectomes import OwnGraphs
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.group_graph import builder_for, group_matrix
from graphfmri.methods.preparation import prepare_features
from graphfmri.options import Options
from graphfmri.runtime.executor import Executor
from graphfmri.validation.design.cv_methods import CrossValidation

Value = TypeVar("Value")


@dataclass
class Inputs:
    executor: Executor
    context: Context
    cv: CrossValidation
    hashes: dict[str, str] = field(default_factory=dict)
    """Of every file that was read, by path."""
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

    def fetch(
        self, dataset: Dataset, use: TargetUse = "required", atlas: Parcellation | None = None
    ) -> Selection:
        context = replace(self.context, on_surface=bool(atlas and atlas.is_on_surface))
        key = identity(dataset), use, context.on_surface
        return self.once(key, lambda: select(dataset, context, use))

    def atlas(self, options: Parcellation | None) -> Domain | None:
        return self.once(identity(options), lambda: load_atlas(options)) if options else None

    def parcellate(
        self, selection: Selection, options: Parcellation | None, nodes: type[Domain] = Domain
    ) -> Study:
        def build() -> Study:
            parts = list(selection.members.values()) or [selection]
            has_images = any(part.images for part in parts)
            if options and options.mask and selection.use != "unused" and not has_images:
                raise InputError(
                    "`parcellation.mask` chooses voxels, but the dataset holds regional data. "
                    "Remove it, or leave regions out with `dataset.drop_regions`."
                )
            holdout = self.cv.holdout if selection.use == "required" else None
            study = build_study(selection, self.atlas(options), self.executor, nodes, holdout)
            self.hashes |= study.input_hashes | _hashes_of(options)
            return study

        return self.once((selection, identity(options), nodes), build)

    def graph_study(self, variant: Variant) -> Study | None:
        """The dataset behind the variant's group graph, if it has one."""
        data = variant.graph.data if variant.graph else None
        if not isinstance(data, Dataset):
            return None
        if not data.drop_regions:
            data = data.model_copy(update={"drop_regions": variant.dataset.drop_regions})
        try:
            return self.parcellate(
                self.fetch(data, "unused", variant.parcellation), variant.parcellation
            )
        except InputError as error:
            where = "In `graph.data`, which takes the keys of `dataset`: "
            raise InputError(*(where + problem for problem in error.problems)) from None

    def builder(self, variant: Variant, study: Study) -> GraphBuilder:
        options, method = variant.graph, variant.features
        if options is None:
            return GraphBuilder(len(study.domain))

        def build() -> GraphBuilder:
            group, remarks = None, tuple[str, ...]()
            if source := self.graph_study(variant):
                new_people = not self.cv.within_subject
                group = group_matrix(options, source, study, new_people, self.executor)
            elif own := self._own_graphs(variant, study):
                remarks, self.hashes = own.remarks, self.hashes | own.hashes
            elif method.graph_use != "own" and (given := options.given_matrix(study)):
                group, remarks = given.weights, given.remarks
            self.hashes |= _hashes_of(options)
            builder = builder_for(options, study, method.subbands > 0, self.context.seed, group)
            return replace(builder, remarks=remarks)

        key = study, identity(options), method.graph_use, method.subbands > 0
        builder = self.once(key, build)
        method.require_fit(builder)
        return builder

    def features(self, variant: Variant, study: Study, blank: list[int]) -> Features:
        """`blank` regions are left out of every sample."""
        own_graphs = self._own_graphs(variant, study)
        builder = self.builder(variant, study)
        return prepare_features(
            study, variant.features, builder, blank_regions=blank, own_graphs=own_graphs
        )

    def _own_graphs(self, variant: Variant, study: Study) -> OwnGraphs | None:
        if not (options := variant.graph):
            return None
        key = study, identity(options), "own graphs"
        return self.once(key, lambda: options.given_to_each(study, self.executor))


def _hashes_of(options: Options | None) -> dict[str, str]:
    values = [value for _, value in options or ()]
    values += [path for value in values if isinstance(value, Hemispheres) for path in value.files]
    return hash_files([value for value in values if isinstance(value, Path)])
