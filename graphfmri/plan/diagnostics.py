"""What a reader should know about an arm before trusting its score."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.study.stored import StoredSample
from graphfmri.data.study.study import Study
from graphfmri.errors import counted
from graphfmri.inference.graph_fit import GraphFit
from graphfmri.methods.features.features import Features
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.graph.group_graph import common_tr
from graphfmri.methods.models.balancing import balanced_subsets
from graphfmri.numerics.graphs.kernels import eigenvalues_per_filter
from graphfmri.numerics.graphs.laplacian import count_pieces
from graphfmri.numerics.series.subbands import filter_length, format_band
from graphfmri.runtime.cache import Cache, key_of
from graphfmri.validation.arm import Arm

NEARLY_EMPTY = 0.05
_SAMPLES_TO_INSPECT = 16
_CLEARLY = 3  # standard deviations over shuffles
_FEWEST_TO_SHUFFLE, _RISING = 20, 0.3
_IN_PIECES = " Each piece has modes of its own, and isolated regions are left out."


def footnotes(arm: Arm, graph_study: Study | None, cache: Cache) -> Iterator[str]:
    """Remarks that belong in the table, beside the arm's row."""
    builder, model, source = arm.features.builder, arm.model, graph_study or arm.study
    if subband := builder.options.subband:
        measuring = GraphBuilder(builder.n_nodes, builder.options, common_tr(source, "dataset"))
        if (share := _power_share(measuring, source.stored, cache)) < NEARLY_EMPTY:
            yield (
                f"Subband {subband} holds only {share:.1%} of the signal's power: the data "
                "may have been filtered."
            )
    yield from _doubts_on_the_graph(arm.features, arm.study, arm.design.available, cache)
    n_train = len(arm.design.folds[0].train)
    if model.n_classes and not model.is_linear and 3 * (size := _subset_size(arm)) < n_train:
        yield (
            f"Fitted on subsets of only about {size} of the {n_train} training rows, in which the "
            "classes are alike in number and in what is removed. It may miss an effect that a "
            "linear model, which uses every row, would find."
        )
    blind = (model.needs == "gram" or model.pca) and not model.select
    if blind and not arm.scale and arm.features.method.only_rotates(builder):
        yield (
            "Mathematically the same as regions: unscaled, a tight frame or Fourier basis only "
            "rotates the features, which this model cannot see."
        )


def _doubts_on_the_graph(
    features: Features, study: Study, rows: Array, cache: Cache
) -> Iterator[str]:
    fit = GraphFit.of(features, study, rows, cache)
    if fit is None or features.builder.n_connected < _FEWEST_TO_SHUFFLE:
        return
    if features.builder.options.is_ready_made and (rise := fit.rise_with_distance()) > _RISING:
        yield (
            f"The graph's weights rise with the distance between regions (Spearman's r = "
            f"{rise:.2f}), as fibre lengths do. They must be strengths, such as streamline counts."
        )
    found = fit.smoothness()
    if found.shifted > max(found.as_given, _CLEARLY) + 1:
        yield (
            f"The signals are smoother on the graph when its regions are moved by "
            f"{counted(found.shift, 'place')} (z = {found.shifted:.1f}, against "
            f"{found.as_given:.1f} as given). Check that the graph and the data have one order of "
            "regions, with the same hemisphere first."
        )
    elif found.as_given < _CLEARLY:
        yield (
            f"The signals are not clearly smoother on the graph than on its shuffles (z = "
            f"{found.as_given:.1f}). Check that the graph and the data have one order of regions, "
            "and that its weights are strengths and not lengths."
        )


def _subset_size(arm: Arm) -> int:
    """How many rows a model that is not linear is given in the first fold."""
    rows, model = arm.design.folds[0].train, arm.model
    design = arm.regression.design(arm.table, rows)[rows] if arm.regression else None
    return len(balanced_subsets(arm.design.targets[rows, 0], design, model.priors == "equal", 0)[0])


def notes(arm: Arm, graph_study: Study | None, cache: Cache) -> Iterator[str]:
    """Remarks for the console."""
    method, builder, options = arm.features.method, arm.features.builder, arm.model
    graph = builder.options
    n_train = min(len(fold.train) for fold in arm.design.folds)
    n_features = min(arm.n_features(n_train), options.select or np.inf)
    if options.harmonize and len(set(arm.design.sites[arm.design.available])) == 1:
        yield "The training rows have a single site, so ComBat only brings new sites to it."
    if options.select and options.select > n_features:
        yield f"model.select is {options.select}, but {method.method} gives {n_features}."
    if options.pca and options.pca > (most := min(n_train - 1, n_features)):
        yield f"model.pca is {options.pca}, but a training fold has at most {most} components."
    for name, levels in arm.coding.items():
        treatment = f"{len(levels)} levels" if levels else "a number"
        yield f"Covariate '{name}' is treated as {treatment}."
    if graph.subband:
        yield from _subband_notes(graph.subband, graph.wavelet, graph_study or arm.study)
    if method.subbands:
        yield from _subband_notes(method.subbands, graph.wavelet, arm.study)
    yield from graph_notes(arm.features, arm.study, arm.design.available, cache)


def graph_notes(features: Features, study: Study, rows: Array, cache: Cache) -> Iterator[str]:
    method, builder, graph = features.method, features.builder, features.builder.options
    yield from builder.remarks
    yield from _doubts_on_the_graph(features, study, rows, cache)
    apart = _IN_PIECES if method.leaves_out_isolated else ""
    if builder.group is not None:
        components, isolated = count_pieces(builder.group)
        if components > 1:
            yield (
                f"A group graph has {components} components, {isolated} of them isolated "
                f"regions.{apart}"
            )
    elif (graph.drops_edges or graph.is_per_sample) and graph.data is None:
        components, isolated = _most_pieces(builder, features.samples, cache)
        if components > 1:
            yield (
                f"Samples' graphs fall into up to {components} components, with up to {isolated} "
                f"isolated regions ({len(_spread(study.stored))} samples inspected).{apart}"
            )
    if bank := method.bank(builder):
        counts = eigenvalues_per_filter(bank.responses)
        if not counts.all():
            yield (
                f"The {bank.kernel} kernel leaves filters empty on a {graph.method} "
                f"graph; they hold {', '.join(map(str, counts))} eigenvalues."
            )


def _subband_notes(subband: int, wavelet: str, study: Study) -> Iterator[str]:
    tr = common_tr(study, "dataset")
    if slower := int((study.trs > tr).sum()):
        yield (
            f"{counted(slower, 'sample')} of the hold-out have a longer TR than the {tr:g} s of "
            f"training, and hold nothing above {0.5 / study.trs.max():.2g} Hz."
        )
    if study.trs.min() < tr:
        yield (
            f"TRs range from {study.trs.min():g} to {study.trs.max():g} s. Series are resampled "
            f"to {tr:g} s, so that subband {subband} is {format_band(subband, tr)} in all of them."
        )
    shortest, needed = int((study.volumes * study.trs).min() / tr), filter_length(subband, wavelet)
    if shortest < needed:
        yield (
            f"The filter of subband {subband} spans {needed} volumes, more than the shortest "
            f"series ({shortest}), so that band is estimated poorly."
        )


def _spread(samples: Sequence[StoredSample]) -> Sequence[StoredSample]:
    positions = np.linspace(0, len(samples) - 1, _SAMPLES_TO_INSPECT).round().astype(int)
    return [samples[position] for position in np.unique(positions)]


def _power_share(builder: GraphBuilder, samples: Sequence[StoredSample], cache: Cache) -> float:
    """The subband's share of a region's variance, averaged over regions and some samples."""
    options, inspected = builder.options, _spread(samples)

    def share(stored: StoredSample) -> Array:
        band, whole = builder.subband_and_whole(stored.load())
        total = whole.var(axis=0)
        return band.var(axis=0)[total > 0] / total[total > 0]

    def compute() -> Arrays:
        return {"share": np.concatenate([share(stored) for stored in inspected]).mean()}

    band = options.subband, options.wavelet, options.boundary, builder.tr
    key = key_of("power", band, [sample.key for sample in inspected])
    return float(cache.fetch("graphs", key, compute)["share"])


def _most_pieces(builder: GraphBuilder, samples: Sequence[StoredSample], cache: Cache) -> Array:
    inspected = _spread(samples)

    def compute() -> Arrays:
        return {"most": np.max([count_pieces(builder.graph(s.load())) for s in inspected], axis=0)}

    key = key_of("pieces", builder, [sample.key for sample in inspected])
    return cache.fetch("graphs", key, compute)["most"]
