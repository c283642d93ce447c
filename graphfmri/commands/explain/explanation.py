"""`graphfmri explain`: one variant's tests of features, and its lesions.

The tests ask which features go with the target, and involve no model. A *lesion* cross-validates
the model on one network's features alone, or on all features without them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.commands.explain.explain_needs import bytes_to_test
from graphfmri.commands.explain.lesions import lesion_arms
from graphfmri.data.table.columns import label_key
from graphfmri.errors import InputError, suggest
from graphfmri.inference.contrasts import Contrasts, contrasts_of
from graphfmri.inference.effects import Effects, measure_effects
from graphfmri.inference.entry import Entry
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.features import extract
from graphfmri.methods.steps.step import before_reductions
from graphfmri.numerics.groups import is_constant_within
from graphfmri.pipeline import validate_plan
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.exact.fold import FoldData

_MOST_LACKING = 0.5
"""A feature that a larger share of the samples lack is not tested."""

Lesioned = dict[str, dict[str, Entry]]


@dataclass(frozen=True, eq=False)
class Tests:
    """The tests of one variant's features, and how they were made."""

    layout: FeatureLayout
    contrasts: Contrasts
    effects: Effects
    permutations: int
    """The number of draws of each null."""
    threshold: float
    """The |t| past which edges form connected sets."""
    share_lacking: Array
    """(n_features,) the share of samples in which a region of the feature is flat or missing."""

    @property
    def permutes_residuals(self) -> bool:
        """Whether permuted residuals are a second null, beside the wild bootstrap."""
        return self.contrasts.contrasts[0].orders is not None

    @property
    def averages_samples(self) -> bool:
        """Whether samples that are not independent are averaged before the fit."""
        contrast = self.contrasts.contrasts[0]
        return len(contrast.tested) < len(contrast.cells)

    @property
    def ignores_within_people(self) -> bool:
        """Whether the target varies within people, but too little for that part to be tested."""
        scheme = self.contrasts.exchangeability
        return not (scheme.lies_within_people or is_constant_within(scheme.target, scheme.people))


@dataclass(frozen=True, eq=False)
class Explanation:
    """All that `explain` computes."""

    analysis: Analysis
    """The cross-validation of the one variant, with all its features."""
    tests: Tests
    lesions: Lesioned
    """For each network, the variant on its features `alone`, and `without` them."""

    @property
    def arm(self) -> Arm:
        return self.analysis.plan.variants[0]

    @property
    def of_edges(self) -> bool:
        """Whether the features belong to edges, and not to nodes."""
        return self.tests.layout.of == "edges"

    @property
    def noun(self) -> str:
        """What a feature belongs to, such as `edge`, `region` or `voxel`."""
        return "edge" if self.of_edges else self.arm.places.noun


def tests_of(plan: Plan, permutations: int, executor: Executor) -> Tests:
    """Return the tests of the features of the plan's one variant, on the rows outside the hold-out.

    Features that have no place in the brain are refused.
    """
    (variant,) = plan.variants
    arm = replace(variant, design=plan.design)  # all rows, even on a learning curve
    settings = plan.config.settings
    layout = arm.features.layout
    if layout is None:
        raise InputError(
            f"features '{arm.features.method.method}' have no place in the brain, so there is "
            "nothing to test. Explain `direct`, `logarithm`, `regions` or `sgwt`."
        )
    classes = _tested_classes(arm.study.classes or [], wanted=settings.explain.classes)
    needed = bytes_to_test(arm, n_tested=max(len(classes), 1), n_draws=permutations)
    executor.workers_for(needed, "Testing features")  # refuse now what would not fit
    contrasts = contrasts_of(arm, classes, plan.config.cv, n_draws=permutations, seed=settings.seed)

    share_lacking = _share_lacking(arm, layout)
    read = _features_to_test(arm, executor)
    is_tested = share_lacking <= _MOST_LACKING
    effects = measure_effects(
        lambda chunk: np.where(is_tested[chunk], read(chunk), 0),  # a constant is not tested
        contrasts.contrasts,
        layout,
        n_nodes=len(arm.places),
        networks=arm.places.network_codes,
        threshold=settings.explain.threshold,
    )
    return Tests(
        layout=layout,
        contrasts=contrasts,
        effects=effects,
        permutations=permutations,
        threshold=settings.explain.threshold,
        share_lacking=share_lacking,
    )


def _tested_classes(classes: list[str], wanted: list[str]) -> list[str]:
    """Return the `wanted` classes as the study spells them; else all, or the second of two."""
    by_key = {label_key(name): name for name in classes}
    for name in wanted:
        if label_key(name) not in by_key:
            raise InputError(
                f"explain.classes: there is no class '{name}'. {suggest(name, classes)}"
            )
    if wanted:
        return list(dict.fromkeys(by_key[label_key(name)] for name in wanted))
    return classes[1:] if len(classes) == 2 else classes


def _features_to_test(arm: Arm, executor: Executor) -> Callable[[slice], Array]:
    """Return a function that reads some features of the rows outside the hold-out.

    They are embedded and harmonised. Covariates are not regressed out here, since the tests' linear
    model holds them.
    """
    corrections = (arm.harmonisation,) if arm.harmonisation else ()
    candidates = arm.features.method.steps(arm.features.builder, corrections, scale=False)
    final = arm.design.final
    training_only = replace(final, test=final.test[:0])
    (stored_rows,) = extract([arm.features], executor)
    data = FoldData(stored_rows, arm.table, training_only)
    views = data.outer(before_reductions(candidates[0]), arm.design.targets[final.train, 0])
    return views[-1].space.plain.read


def _share_lacking(arm: Arm, layout: FeatureLayout) -> Array:
    """Return `Tests.share_lacking`, over the rows outside the hold-out."""
    rows = arm.design.available
    n_nodes = len(arm.places)
    first, second = layout.ends(n_nodes)
    counts = np.zeros(len(first))
    if layout.modes:  # a mode is no region, and no sample lacks one
        return counts
    # Samples mostly lack the same regions, so each such set is looked up once.
    absent_sets = Counter(arm.study.samples[row].absent for row in rows)
    for absent_nodes, n_samples in absent_sets.items():
        is_absent = np.isin(np.arange(n_nodes), list(absent_nodes))
        counts[is_absent[first] | is_absent[second]] += n_samples
    return np.tile(counts / len(rows), len(layout.layers))


def validate_with_lesions(plan: Plan, executor: Executor) -> tuple[Analysis, Lesioned]:
    """Return the variant's analysis and `Explanation.lesions`, which have the same folds."""
    (variant,) = plan.variants
    lesions = lesion_arms(variant)
    outcomes = []
    if lesions:
        # One pass over a fold's features serves them all. The analysis then finds the whole
        # variant's folds in the cache.
        *outcomes, _ = cross_validate([*(lesion.arm for lesion in lesions), variant], executor)
    analysis = validate_plan(plan, executor)
    (whole,) = analysis.summary.variants
    by_network: Lesioned = {}
    for lesion, folds in zip(lesions, outcomes, strict=True):
        by_network.setdefault(lesion.network, {})[lesion.mode] = Entry(
            name=lesion.network,
            outcomes=folds,
            n_classes=whole.n_classes,
            metrics=whole.metrics,
            sampling=whole.sampling,
            arm=lesion.arm,
            holds_out_sites=whole.holds_out_sites,
        )
    return analysis, by_network
