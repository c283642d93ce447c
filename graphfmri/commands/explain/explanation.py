"""`graphfmri explain`: one variant's tests of features, and its lesions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.domain import NO_NETWORK
from graphfmri.data.table.columns import label_key
from graphfmri.errors import InputError, suggest
from graphfmri.inference.contrasts import Contrasts, contrasts_of
from graphfmri.inference.effects import Effects, measure_effects
from graphfmri.inference.summary import Entry
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.features.features import extract
from graphfmri.methods.steps.step import before_reductions
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.exact.fold import FoldData

USUAL_PERMUTATIONS = 1000


@dataclass(frozen=True, eq=False)
class Tests:
    layout: FeatureLayout
    contrasts: Contrasts
    effects: Effects
    permutations: int
    threshold: float
    lacking: Array
    """For each feature, the share of samples in which a region of it is flat or missing."""


@dataclass(frozen=True, eq=False)
class Explanation:
    analysis: Analysis
    tests: Tests
    lesions: dict[str, dict[str, Entry]]
    """For each network, the variant on its features `alone`, and `without` them."""

    @property
    def arm(self) -> Arm:
        return self.analysis.plan.variants[0]


def tests_of(plan: Plan, permutations: int, executor: Executor) -> Tests:
    (arm,), config = plan.variants, plan.config
    arm, options = replace(arm, design=plan.design), config.settings.explain
    layout, domain = arm.features.layout, arm.places
    if layout is None:
        raise InputError(
            f"features '{arm.features.method.method}' have no place in the brain, so there is "
            "nothing to test. Explain `direct`, `logarithm`, `regions` or `sgwt`."
        )
    classes = _tested_classes(arm.study.classes or [], options.classes)
    contrasts = contrasts_of(arm, classes, config.cv, permutations, config.settings.seed)
    n_rows = len(arm.study.samples)
    executor.workers_for(
        arm.fold_bytes + 5 * 8 * n_rows * arm.n_features(n_rows), "Testing features"
    )
    features, lacking = _features(arm, executor), _lacking(arm, layout)
    features[:, lacking > 0.5] = 0  # which leaves them untested
    networks = domain.network_codes
    effects = measure_effects(
        features, contrasts.contrasts, layout, len(domain), networks, options.threshold
    )
    return Tests(layout, contrasts, effects, permutations, options.threshold, lacking)


def _lacking(arm: Arm, layout: FeatureLayout) -> Array:
    rows, n_nodes = arm.design.available, len(arm.places)
    first, second = layout.ends(n_nodes)
    counts = np.zeros(len(first))
    if layout.modes:
        return counts
    for absent, count in Counter(arm.study.samples[row].absent for row in rows).items():
        flags = np.isin(np.arange(n_nodes), list(absent))
        counts += count * (flags[first] | flags[second])
    return np.tile(counts / len(rows), len(layout.layers))


def _tested_classes(classes: list[str], wanted: list[str]) -> list[str]:
    known = {label_key(name): name for name in classes}
    for name in wanted:
        if label_key(name) not in known:
            raise InputError(
                f"explain.classes: there is no class '{name}'. {suggest(name, classes)}"
            )
    usual = classes[1:] if len(classes) == 2 else classes
    return list(dict.fromkeys(known[label_key(name)] for name in wanted)) or usual


def _features(arm: Arm, executor: Executor) -> Array:
    """Of the rows outside the hold-out: embedded and harmonised, but with the covariates in."""
    fold, corrections = arm.design.final, tuple(filter(None, [arm.harmonisation]))
    steps = before_reductions(
        arm.features.method.steps(arm.features.builder, corrections, False)[0]
    )
    data = FoldData(
        extract([arm.features], executor)[0], arm.table, replace(fold, test=fold.test[:0])
    )
    return data.outer(steps, arm.design.targets[fold.train, 0])[-1].space.matrix


def lesions_of(analysis: Analysis, executor: Executor) -> dict[str, dict[str, Entry]]:
    (whole,), found = analysis.summary.variants, dict[str, dict[str, Entry]]()
    lesions = list(_lesions(analysis.plan.variants[0]))
    outcomes = cross_validate([arm for *_, arm in lesions], executor)
    for (network, kind, arm), folds in zip(lesions, outcomes, strict=True):
        entry = Entry(
            network,
            folds,
            whole.n_classes,
            whole.metrics,
            whole.sampling,
            arm,
            whole.holds_out_sites,
        )
        found.setdefault(network, {})[kind] = entry
    return found


def _lesions(arm: Arm) -> Iterator[tuple[str, str, Arm]]:
    """A network's features are its nodes, or all edges with an end in it."""
    domain, layout = arm.places, arm.features.layout
    if layout is None or len(domain.network_names) < 2:
        return
    ends = domain.network_codes[np.array(layout.ends(len(domain)))]
    for code, network in enumerate(domain.network_names):
        own = np.tile((ends == code).any(axis=0), len(layout.layers))
        for kind, kept in (("alone", own), ("without", ~own)):
            if kept.any() and network != NO_NETWORK:
                yield network, kind, replace(arm, only_features=np.flatnonzero(kept))
