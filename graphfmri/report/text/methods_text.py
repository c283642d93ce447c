"""The methods of a paper and their references, from what really ran.

`methods/` has the words of each section. Every key of the config that can change a number changes
this text, and it names no person and no file.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from graphfmri import __version__
from graphfmri.config.variants import Variant
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Study
from graphfmri.options import Citation, Cite
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.methods.alternatives import Alternatives, Section
from graphfmri.report.text.methods.confounds_text import describe_corrections, describe_ties
from graphfmri.report.text.methods.crossing import describe_crossing
from graphfmri.report.text.methods.graphs_text import (
    describe_features,
    describe_graph,
    describe_subbands,
)
from graphfmri.report.text.methods.models_text import describe_model
from graphfmri.report.text.methods.participants_text import describe_participants, describe_target
from graphfmri.report.text.methods.regions_text import (
    describe_extraction,
    describe_networks,
    describe_regions,
)
from graphfmri.report.text.methods.signals_text import describe_reading, describe_signals
from graphfmri.report.text.methods.statements import Lead, References, Statement
from graphfmri.report.text.methods.statistics_text import (
    describe_scores,
    describe_shuffles,
    describe_tests,
)
from graphfmri.report.text.methods.validation_text import (
    describe_hold_out,
    describe_training_size,
    describe_validation,
)
from graphfmri.validation.arm import Arm

_HAUFE = Citation(
    short="Haufe et al. 2014",
    full="Haufe S et al. (2014). On the interpretation of weight vectors of linear models in "
    "multivariate neuroimaging. NeuroImage 87, 96-110.",
)
_DATASET = Lead(one="we analysed", several="we analysed {} datasets separately:", conjunction="and")
_GRAPH_DATASET = Lead(
    one="for that shared graph we used",
    several="for that shared graph we compared {} datasets:",
    conjunction="and",
)


class Methods(NamedTuple):
    """A methods section."""

    paragraphs: list[str]
    references: list[str]
    """Exactly the works that the paragraphs cite, alphabetically."""


def methods_of(analysis: Analysis, with_maps: bool = False) -> Methods:
    """Return the methods of a run. `with_maps` says that patterns were made."""
    writer = MethodsWriter(analysis.plan)
    statistics = writer.statistics(analysis)
    if with_maps:
        statistics.append(
            f"We interpreted linear models by their activation patterns {writer.cite(_HAUFE)}, "
            "averaged over training folds."
        )
    return writer.finish(
        *writer.data_and_graphs(),
        [*writer.features(), *writer.models()],
        [*describe_hold_out(analysis.plan), *describe_validation(analysis.plan)],
        statistics,
    )


def citations(analysis: Analysis) -> list[str]:
    """Return the references of a run without its report."""
    return methods_of(analysis).references


class MethodsWriter:
    """The sentences on a plan, in the pieces that `run` and `explain` put together.

    Without `with_models`, it cites nothing that only the models' sentences would.
    """

    def __init__(self, plan: Plan, with_models: bool = True) -> None:
        self._plan = plan
        self._references = References()
        self.cite = self._references.cite
        sections = _data_sections(plan, self.cite)
        if with_models:
            sections |= _model_sections(plan, self.cite)
        self._alternatives = Alternatives(sections)

    def data_and_graphs(self) -> list[list[str]]:
        """Return paragraphs on the samples, on the regions and graphs, and on a graph's data."""
        sentences = self._alternatives.sentences
        return [
            sentences("data"),
            sentences("regions", "extraction", "graph", "subbands"),
            sentences("graph data"),
        ]

    def features(self) -> list[str]:
        """Return the sentences on the features, and on the search for confounds."""
        return self._alternatives.sentences("features")

    def models(self) -> list[str]:
        """Return the sentences on what was fitted in a fold, and on the variants that made."""
        alternatives = self._alternatives
        variants = self._plan.config.variants
        some_lack_a_graph = any(variant.graph is None for variant in variants)
        crossing = describe_crossing(alternatives.factors, len(variants), some_lack_a_graph)
        return [*alternatives.sentences("model"), *crossing]

    def statistics(self, analysis: Analysis) -> list[str]:
        """Return the sentences on the scores and their tests."""
        alternatives = self._alternatives
        return [
            *describe_scores(analysis),
            *describe_tests(analysis, alternatives),
            *alternatives.sentences("shuffles"),
        ]

    def finish(self, *paragraphs: list[str]) -> Methods:
        """Return the paragraphs that have sentences, ending with the software."""
        seed = self._plan.config.settings.seed
        software = f"All analyses ran in graphfmri {__version__}, with the random seed {seed}."
        *earlier, last = paragraphs
        texts = [" ".join(sentences) for sentences in [*earlier, [*last, software]] if sentences]
        return Methods(texts, self._references.listed())


def _section(plan: Plan, describe: Callable[[Variant, Arm], Iterable[Statement] | None]) -> Section:
    said = (describe(*pair) for pair in zip(plan.config.variants, plan.variants, strict=True))
    return [None if statements is None else list(statements) for statements in said]


def _data_sections(plan: Plan, cite: Cite) -> dict[str, Section]:
    """Return the sections up to the features. What variants share is worked out once."""
    inputs = plan.inputs
    labels = Labels(plan)
    ties = cache(lambda study, design: list(describe_ties(study, design)))

    @cache
    def of_study(selection: Selection, study: Study, lead: Lead) -> list[Statement]:
        statements = list(describe_participants(selection, study, lead, cite))
        if study.target is not None:
            statements += describe_target(study, labels)
        return [*statements, *describe_signals(selection, study, cite)]

    def selection_of(variant: Variant) -> Selection:
        return inputs.fetch(variant.dataset, "required", variant.parcellation)

    def data(variant: Variant, arm: Arm) -> list[Statement]:
        return of_study(selection_of(variant), arm.study, _DATASET)

    def regions(variant: Variant, arm: Arm) -> list[Statement]:
        options = variant.parcellation
        atlas = inputs.atlas(options)
        return [
            *describe_regions(options, atlas, selection_of(variant), arm.study, cite),
            *describe_networks(options, arm.study.domain, cite),
        ]

    def extraction(variant: Variant, arm: Arm) -> Iterable[Statement] | None:
        if not arm.study.domain.keeps_series:  # voxels or vertices
            return None
        return describe_extraction(variant.parcellation, selection_of(variant), arm.study.domain)

    def graph(variant: Variant, arm: Arm) -> Iterable[Statement] | None:
        return describe_graph(plan, arm, cite) if variant.graph else None

    def subbands(variant: Variant, arm: Arm) -> Iterable[Statement] | None:
        return describe_subbands(plan, arm) if plan.bands(arm) else None

    def graph_data(variant: Variant, arm: Arm) -> list[Statement] | None:
        selection = inputs.graph_selection(variant)
        study = inputs.graph_study(variant)
        return of_study(selection, study, _GRAPH_DATASET) if selection and study else None

    def features(variant: Variant, arm: Arm) -> list[Statement]:
        return [
            *describe_features(arm, cite),
            *describe_reading(arm.study, reads_activity=variant.features.reads == "signal"),
            *ties(arm.study, arm.design),
        ]

    return {
        "data": _section(plan, data),
        "regions": _section(plan, regions),
        "extraction": _section(plan, extraction),
        "graph": _section(plan, graph),
        "subbands": _section(plan, subbands),
        "graph data": _section(plan, graph_data),
        "features": _section(plan, features),
    }


def _model_sections(plan: Plan, cite: Cite) -> dict[str, Section]:
    def model(variant: Variant, arm: Arm) -> list[Statement]:
        return [
            *describe_corrections(arm, cite),
            *describe_model(arm, cite),
            *describe_training_size(plan, variant),
        ]

    def shuffles(variant: Variant, arm: Arm) -> Iterable[Statement] | None:
        return describe_shuffles(arm) if variant.graph else None

    return {"model": _section(plan, model), "shuffles": _section(plan, shuffles)}
