"""What a reader should know about an arm before trusting its score."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphfmri.arrays import Array, Arrays, evenly_spaced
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

NEARLY_EMPTY = 0.05  # a subband's share of the power
_SAMPLES_TO_INSPECT = 16
_CLEARLY_SMOOTHER = 3  # standard deviations over shuffles
_FEWEST_NODES_TO_SHUFFLE = 20
_RISING_WITH_DISTANCE = 0.3  # Spearman's r; the strengths of real connections fall with distance
_SMALL_SUBSET = 3  # times smaller than the training set
_IN_PIECES = " Each piece has modes of its own, and isolated regions are left out."


def footnotes(arm: Arm, graph_study: Study | None, cache: Cache) -> Iterator[str]:
    """Yield the remarks that belong in the table, beside the arm's row."""
    builder = arm.features.builder
    model = arm.model
    subband = builder.options.subband
    if subband:
        source = graph_study or arm.study
        measuring = GraphBuilder(builder.n_nodes, builder.options, common_tr(source, "dataset"))
        share = _power_share(measuring, source.stored, cache)
        if share < NEARLY_EMPTY:
            yield (
                f"Subband {subband} holds only {share:.1%} of the signal's power: the data "
                "may have been filtered."
            )
    yield from _doubts_on_the_graph(arm.features, arm.study, arm.design.available, cache)
    if model.n_classes and not model.is_linear:
        n_train = len(arm.design.folds[0].train)
        n_in_subset = _subset_size(arm)
        if _SMALL_SUBSET * n_in_subset < n_train:
            yield (
                f"Fitted on subsets of only about {n_in_subset} of the {n_train} training rows, in "
                "which the classes are alike in number and in what is removed. It may miss an "
                "effect that a linear model, which uses every row, would find."
            )
    if model.ignores_rotations and not arm.is_scaled and arm.features.method.only_rotates(builder):
        yield (
            "Mathematically the same as regions: unscaled, a tight frame or Fourier basis only "
            "rotates the features, which this model cannot see."
        )


def _doubts_on_the_graph(
    features: Features, study: Study, rows: Array, cache: Cache
) -> Iterator[str]:
    """Yield signs that the graph holds lengths, or has its regions in another order."""
    fit = GraphFit.of(features, study, rows, cache)
    if fit is None or features.builder.n_connected < _FEWEST_NODES_TO_SHUFFLE:
        return
    if features.builder.options.is_ready_made:
        rise = fit.rise_with_distance()
        if rise > _RISING_WITH_DISTANCE:
            yield (
                f"The graph's weights rise with the distance between regions (Spearman's r = "
                f"{rise:.2f}), as fibre lengths do. They must be strengths, such as streamline "
                "counts."
            )
    smoothness = fit.smoothness()
    if smoothness.shifted > max(smoothness.unshifted, _CLEARLY_SMOOTHER) + 1:
        yield (
            f"The signals are smoother on the graph when its regions are moved by "
            f"{counted(smoothness.shift, 'place')} (z = {smoothness.shifted:.1f}, against "
            f"{smoothness.unshifted:.1f} as given). Check that the graph and the data have one "
            "order of regions, with the same hemisphere first."
        )
    elif smoothness.unshifted < _CLEARLY_SMOOTHER:
        yield (
            f"The signals are not clearly smoother on the graph than on its shuffles (z = "
            f"{smoothness.unshifted:.1f}). Check that the graph and the data have one order of "
            "regions, and that its weights are strengths and not lengths."
        )


def _subset_size(arm: Arm) -> int:
    """Return how many rows a model that is not linear is given in the first fold."""
    rows = arm.design.folds[0].train
    regressors = arm.regression.design(arm.table, rows)[rows] if arm.regression else None
    has_equal_priors = arm.model.priors == "equal"
    subsets = balanced_subsets(arm.design.targets[rows, 0], regressors, has_equal_priors, 0)
    return len(subsets[0])


def notes(arm: Arm, graph_study: Study | None, cache: Cache) -> Iterator[str]:
    """Yield remarks for the console on how the arm's options turn out on its data."""
    method = arm.features.method
    graph = arm.features.builder.options
    model = arm.model
    n_train = min(len(fold.train) for fold in arm.design.folds)
    n_features = min(arm.n_features(n_train), model.select or np.inf)
    n_components = min(n_train - 1, n_features)
    if model.harmonize and len(set(arm.design.sites[arm.design.available])) == 1:
        yield "The training rows have a single site, so ComBat only brings new sites to it."
    if model.select and model.select > n_features:
        yield f"model.select is {model.select}, but {method.method} gives {n_features}."
    if model.pca and model.pca > n_components:
        yield (
            f"model.pca is {model.pca}, but a training fold has at most {n_components} components."
        )
    for name, levels in arm.coding.items():
        treatment = f"{len(levels)} levels" if levels else "a number"
        yield f"Covariate '{name}' is treated as {treatment}."
    if graph.subband:
        yield from _subband_notes(graph.subband, graph.wavelet, graph_study or arm.study)
    if method.n_subbands:
        yield from _subband_notes(method.n_subbands, graph.wavelet, arm.study)
    yield from graph_notes(arm.features, arm.study, arm.design.available, cache)


def graph_notes(features: Features, study: Study, rows: Array, cache: Cache) -> Iterator[str]:
    """Yield remarks on the graphs of these rows: doubts, disconnected pieces and empty filters."""
    method = features.method
    builder = method.builder_as_used(features.builder)
    graph = builder.options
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
            which = f" of density {graph.density:g}" if graph.density else ""
            yield (
                f"Samples' graphs{which} fall into up to {components} components, with up to "
                f"{counted(isolated, 'isolated region')} "
                f"({len(_inspected(study.stored))} samples inspected).{apart}"
            )
    bank = method.bank(builder)
    if bank:
        counts = eigenvalues_per_filter(bank.responses)
        if not counts.all():
            yield (
                f"On a {graph.method} graph, some filters of the {bank.kernel} kernel pass "
                "nothing. The numbers of eigenvalues within its filters are "
                f"{', '.join(map(str, counts))}."
            )


def _subband_notes(subband: int, wavelet: str, study: Study) -> Iterator[str]:
    """Yield remarks on resampling, and on series that are too slow or too short for a subband."""
    tr = common_tr(study, "dataset")
    n_slower = int((study.trs > tr).sum())
    if n_slower:
        yield (
            f"{counted(n_slower, 'sample')} of the hold-out have a longer TR than the {tr:g} s of "
            f"training, and hold nothing above {0.5 / study.trs.max():.2g} Hz."
        )
    if study.trs.min() < tr:
        yield (
            f"TRs range from {study.trs.min():g} to {study.trs.max():g} s. Series are resampled "
            f"to {tr:g} s, so that subband {subband} is {format_band(subband, tr)} in all of them."
        )
    shortest = int((study.volumes * study.trs).min() / tr)
    needed = filter_length(subband, wavelet)
    if shortest < needed:
        yield (
            f"The filter of subband {subband} spans {needed} volumes, more than the shortest "
            f"series ({shortest}), so that band is estimated poorly."
        )


def _inspected(samples: Sequence[StoredSample]) -> list[StoredSample]:
    """Return a few samples from all over the study, which keeps `check` quick."""
    return [samples[row] for row in evenly_spaced(len(samples), _SAMPLES_TO_INSPECT)]


def _power_share(builder: GraphBuilder, samples: Sequence[StoredSample], cache: Cache) -> float:
    """Return the subband's share of a region's variance, averaged over regions and some samples."""
    options = builder.options
    inspected = _inspected(samples)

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
    """Return (2,) the most components, and the most isolated regions, in some samples' graphs."""
    inspected = _inspected(samples)

    def compute() -> Arrays:
        pieces = [count_pieces(builder.graph(sample.load())) for sample in inspected]
        return {"most": np.max(pieces, axis=0)}

    key = key_of("pieces", builder, [sample.key for sample in inspected])
    return cache.fetch("graphs", key, compute)["most"]
