"""How a variant's graphs were built, and which features it took."""

from collections.abc import Iterator

import numpy as np

from graphfmri.errors import list_in_words
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.options import Cite, Detail, Part, Phrase, Setting, phrase
from graphfmri.plan.plan import Plan
from graphfmri.report.text.methods.statements import (
    Lead,
    Statement,
    choice,
    fact,
    files_of,
    span,
)
from graphfmri.validation.arm import Arm

_WEIGHTS = Lead(
    one="as the graph's edge weights we used",
    several="we compared {} kinds of edge weights for the graph:",
    conjunction="and",
)
_EDGES = Lead(
    one="we", several="we compared {} treatments of the edges, in which we", joint=", and we"
)
_FEATURES = Lead(
    one="as features we took", several="we compared {} kinds of features:", conjunction="and"
)


def describe_graph(plan: Plan, arm: Arm, cite: Cite) -> Iterator[Statement]:
    """Yield statements on the graph of an arm that has one."""
    builder = arm.features.builder
    options = builder.options
    yield Statement(
        options.in_words(cite), topic="graph", lead=_WEIGHTS, is_main=True, files=files_of(options)
    )
    for remark in builder.remarks:  # sentences on how a file was read
        yield fact(remark[0].lower() + remark[1:].removesuffix("."))
    if not options.is_ready_made:
        yield _describe_samples_behind(options)
    yield Statement(_edges_in_words(options), topic="edges", lead=_EDGES)
    if options.subband:
        yield choice(
            "subband",
            "the graph was computed from the series' temporal",
            Setting("subband {}", options.subband),
            Detail("({})", str(plan.subband(arm))),
        )


def _describe_samples_behind(options: GraphMethod) -> Statement:
    if options.data is None:
        name = "each sample's own graph"
        clause = "each sample had a graph of its own"
    elif options.data == "training":
        name = "the training samples' graph"
        clause = "all samples of a fold shared one graph, averaged over its training samples"
    else:
        name = "the separate dataset's graph"
        clause = "all samples shared one graph, averaged over the scans of a separate dataset"
    return choice("graph's source", clause, name=name)


def describe_subbands(plan: Plan, arm: Arm) -> Iterator[Statement]:
    """Yield how the series were split, for an arm whose graph or features have subbands."""
    options = arm.features.builder.options
    n_subbands = arm.features.method.n_subbands
    yield choice(
        "temporal wavelet",
        "temporal subbands",
        "came from the undecimated wavelet transform of each sample, with",
        Setting("the {} wavelet", options.wavelet),
        "and",
        Setting("{} boundaries", "reflecting" if options.boundary == "reflect" else "periodic"),
    )
    if n_subbands:
        bands = list_in_words(arm.features.builder.band_names(n_subbands))
        yield fact(Detail("the bands were {}", bands))
    split = arm.study if n_subbands else plan.graph_study(arm) or arm.study
    if np.ptp(split.trs) > 0:
        yield fact("series were first resampled to the longest TR outside any hold-out")


def _edges_in_words(options: GraphMethod) -> Phrase:
    """Return the words that follow "We", on each step of `GraphBuilder.finish` that ran."""
    steps: dict[str, list[Part]] = {}  # by a name for each
    if options.negative == "zero":
        steps["positive weights"] = ["set negative weights to zero"]
    if options.negative == "absolute":
        steps["absolute weights"] = ["took absolute weights"]
    if options.semi_local:
        longest = f"{options.semi_local:g} mm"
        if options.semi_local is True:
            longest = "the shortest length that joined all regions"
        steps["short edges"] = ["dropped edges longer than", Setting("{}", longest)]
    if options.threshold:
        limit = Setting("below {}", options.threshold)
        steps["thresholded weights"] = ["dropped edges with an absolute weight", limit]
    if options.density:
        share = Setting("{}% of all possible edges", 100 * options.density)
        steps["a fixed density"] = [
            "kept the strongest",
            share,
            "by absolute weight, with the rest at 0",
        ]
    if options.knn:
        count = Setting("{} strongest edges", options.knn)
        steps["each region's strongest edges"] = [
            "kept each region's",
            count,
            "by absolute weight, where an edge stayed if either end chose it",
        ]
    if options.binary:
        steps["binarisation"] = ["set all remaining weights to 1"]
    if not steps:
        return phrase("no thresholding", "did not threshold the edges")
    parts: list[Part] = []
    for step in steps.values():
        parts += [", then", *step] if parts else step
    return phrase(" plus ".join(steps), *parts)


def describe_features(arm: Arm, cite: Cite) -> Iterator[Statement]:
    """Yield the features, with their number. That can depend on the size of a training set."""
    name, parts = arm.features.method.in_words(arm.features.builder, cite)
    training_sizes = [len(fold.train) for fold in arm.design.folds]
    fewest = arm.n_features(min(training_sizes))
    most = arm.n_features(max(training_sizes))
    count = Detail(", giving {} features", most if fewest == most else span([fewest, most]))
    features = phrase(name, *parts, count if most > 1 else None)
    yield Statement(features, topic="features", lead=_FEATURES, is_main=True)
