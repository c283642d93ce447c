"""The datasets, atlases and graphs that variants name, each read once."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from graphfmri.config.loading import Config
from graphfmri.config.variants import Variant, identity
from graphfmri.data.brain.atlases import load_atlas
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.data.file_access import hash_files
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context
from graphfmri.data.study.building import build_study, select
from graphfmri.data.study.select import Selection, TargetUse
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.methods.features.features import Features
from graphfmri.methods.graph.connectomes import SampleGraphs
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.group_graph import builder_for, group_matrix
from graphfmri.methods.preparation import prepare_features
from graphfmri.options import Options
from graphfmri.runtime.executor import Executor
from graphfmri.validation.design.cv_methods import CrossValidation

Value = TypeVar("Value")
_DATASET_KEY = re.compile(r"(?<=[`(])dataset\.")
"""The start of a key in a message, as in "Set `dataset.regions`". Readers always advise on
`dataset`, since they do not know which section of the config they serve."""


@dataclass
class Inputs:
    """The first stages of the pipeline, each run once however many variants share its result."""

    executor: Executor
    context: Context
    cv: CrossValidation
    hashes: dict[str, str] = field(default_factory=dict)
    """The hash of every file that was read, by path."""
    _known: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, executor: Executor, draw: int = 0) -> "Inputs":
        """Return a config's inputs, of which nothing is read until it is asked for."""
        return cls(executor, Context(executor.cache, config.settings.seed, draw), config.cv)

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, or what it gave when this key was first asked for.

        Errors are remembered too, so that a bad dataset is not read again for each variant.
        """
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
        """Return the dataset's wanted rows. An atlas on the surface picks surface files."""
        context = replace(self.context, on_surface=bool(atlas and atlas.is_on_surface))
        key = identity(dataset), use, context.on_surface
        return self.once(key, lambda: select(dataset, context, use))

    def atlas(self, options: Parcellation | None) -> Domain | None:
        """Return the regions of the atlas that the options name, loaded only once."""
        if options is None:
            return None
        return self.once(identity(options), lambda: load_atlas(options))

    def parcellate(
        self, selection: Selection, options: Parcellation | None, nodes: type[Domain] = Domain
    ) -> Study:
        """Return the study of these rows, on the atlas's regions or on other `nodes`."""

        def build() -> Study:
            has_images = any(part.images for part in selection.parts)
            is_for_a_graph = selection.use == "unused"
            has_mask = options and any(part.mask for part in (options, *options.parts))
            if has_mask and not (has_images or is_for_a_graph):
                raise InputError(
                    "`parcellation.mask` chooses voxels, but the dataset holds regional data. "
                    "Remove it, or leave regions out with `dataset.drop_regions`."
                )
            holdout = self.cv.holdout if selection.use == "required" else None
            study = build_study(selection, self.atlas(options), self.executor, nodes, holdout)
            self.hashes |= study.input_hashes | hash_files(options.files if options else [])
            return study

        return self.once((selection, identity(options), nodes), build)

    def graph_selection(self, variant: Variant) -> Selection | None:
        """Return the wanted rows of the dataset that `graph.data` names, if it names one."""
        data = variant.graph.data if variant.graph else None
        if not isinstance(data, Dataset):
            return None
        if not data.drop_regions:
            data = data.model_copy(update={"drop_regions": variant.dataset.drop_regions})
        return self.fetch(data, "unused", variant.parcellation)

    def graph_study(self, variant: Variant) -> Study | None:
        """Return the study from which the variant's group graph is averaged, if there is one."""
        try:
            selection = self.graph_selection(variant)
            return self.parcellate(selection, variant.parcellation) if selection else None
        except InputError as error:
            problems = (_DATASET_KEY.sub("graph.data.", problem) for problem in error.problems)
            raise InputError(*problems) from None

    def builder(self, variant: Variant, study: Study) -> GraphBuilder:
        """Return the recipe for the variant's graphs, with the group graph if it has one."""
        if variant.graph is None:
            return GraphBuilder(len(study.domain))
        method = variant.features
        key = study, identity(variant.graph), method.graph_use, method.n_subbands > 0
        builder = self.once(key, lambda: self._new_builder(variant, study))
        method.require_suitable_graph(builder)
        return builder

    def _new_builder(self, variant: Variant, study: Study) -> GraphBuilder:
        options = variant.graph
        assert options is not None
        group = None
        remarks: tuple[str, ...] = ()
        if graph_study := self.graph_study(variant):  # averaged over another dataset
            tests_new_people = not self.cv.within_subject
            group = group_matrix(options, graph_study, study, tests_new_people, self.executor)
        elif own_graphs := self._own_graphs(variant, study):  # a file for each sample
            remarks = own_graphs.remarks
            self.hashes |= own_graphs.hashes
        elif variant.features.graph_use != "own":  # perhaps one file, or the regions' distances
            ready_made = options.ready_made_matrix(study)
            if ready_made:
                group = ready_made.weights
                remarks = ready_made.remarks
        self.hashes |= _hashes_of(options)
        splits_into_subbands = variant.features.n_subbands > 0
        builder = builder_for(options, study, splits_into_subbands, self.context.seed, group)
        return replace(builder, remarks=remarks)

    def features(self, variant: Variant, study: Study, blank_regions: list[int]) -> Features:
        """Return the variant's features, with the `blank_regions` left out of every sample."""
        own_graphs = self._own_graphs(variant, study)
        builder = self.builder(variant, study)
        return prepare_features(
            study, variant.features, builder, blank_regions=blank_regions, own_graphs=own_graphs
        )

    def _own_graphs(self, variant: Variant, study: Study) -> SampleGraphs | None:
        options = variant.graph
        if options is None:
            return None
        key = study, identity(options), "own graphs"
        return self.once(key, lambda: options.sample_graphs(study, self.executor))


def _hashes_of(options: Options) -> dict[str, str]:
    """Return the hashes of the files that these options name, by path."""
    return hash_files([value for _, value in options if isinstance(value, Path)])
