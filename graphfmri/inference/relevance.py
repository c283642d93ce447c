"""What a linear model relies on, and how steadily over the folds.

Each feature has two values. Its *weight* is the model's coefficient. Its *pattern* is its
covariance with the model's standardised decision (Haufe et al. 2014). Weights also cancel noise, so
they can be large where there is no signal, and figures show the pattern. Neither is a test.
"""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays, evenly_spaced
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.steps.step import before_reductions
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import route_of
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.route import Choice

MOST_FOLDS = 10
"""How many folds are fitted again for their maps."""
MOST_COSTLY_FOLDS = 2
"""The same where refitting them all would double the run's time."""
_MANY_VALUES = 50_000_000
"""A matrix of features with more entries than this, 400 MB, is costly to fit again."""

_BYTES_PER_VALUE = 8
_COPIES_PER_FOLD = 8  # a pattern and weights, and a few working copies of each
_COPIES_FOR_FILES = 24


@dataclass(frozen=True, eq=False)
class Relevance:
    """The maps of one arm's linear model."""

    arm: Arm
    layout: FeatureLayout
    values: Arrays
    """`pattern` and `weight`, their means over folds, and the share of folds that agree with each
    in sign, `pattern_stability` and `weight_stability`. All are (n_outputs, n_features)."""
    n_folds: int

    def located(self, name: str, output: int = 0) -> Array:
        """Return one of the `values` as (n_layers, n_nodes) or (n_layers, n_nodes, n_nodes)."""
        return self.layout.locate(self.values[name][output])


def relevance(arm: Arm, outcomes: list[FoldOutcome], executor: Executor) -> Relevance | None:
    """Return the maps of up to `MOST_FOLDS` folds, refitted with the hyperparameters they chose.

    None unless the model is linear, its features have a place, and a fold trained on every class.
    """
    target = arm.design.targets[:, 0]
    layout = arm.features.layout
    # With simulated draws, the outcomes of later draws follow those of the design's own folds.
    usable = [
        Choice(fold, outcome.candidate, outcome.value)
        for fold, outcome in zip(arm.design.folds, outcomes, strict=False)
        if fold.split == "cv" and len(np.unique(target[fold.train])) >= arm.model.n_classes
    ]
    if not (usable and layout and arm.model.is_linear):
        return None
    choices = [usable[index] for index in evenly_spaced(len(usable), _most_folds(arm))]

    def compute() -> Arrays:
        return _means_and_stability(route_of(arm).maps(arm, choices, executor))

    fits = [(fold.train, candidate, value) for fold, candidate, value in choices]
    values = executor.cache.fetch("maps", key_of(arm.key, target, fits), compute)
    return Relevance(arm=arm, layout=layout, values=values, n_folds=len(choices))


def _means_and_stability(maps: Array) -> Arrays:
    """Return `Relevance.values`, from the folds' `maps`, (n_folds, 2, n_outputs, n_features)."""
    means = maps.mean(axis=0)
    stability = (np.sign(maps) * np.sign(means) > 0).mean(axis=0)
    if len(maps) == 1:  # a single fold agrees with itself, which says nothing
        stability[:] = np.nan
    return {
        "pattern": means[0],
        "weight": means[1],
        "pattern_stability": stability[0],
        "weight_stability": stability[1],
    }


def values_in_a_map(arm: Arm) -> int:
    """Return n_outputs · n_features, or 0 if the model is not linear and so has no map."""
    if not arm.model.is_linear:
        return 0
    return arm.model.n_outputs * arm.n_features(len(arm.design.targets))


def bytes_for_maps(arm: Arm) -> int:
    """Return an estimate of the memory that the arm's maps and their files take."""
    n_folds = min(len(arm.design.folds), _most_folds(arm))
    n_copies = _COPIES_PER_FOLD * n_folds + _COPIES_FOR_FILES
    return _BYTES_PER_VALUE * values_in_a_map(arm) * n_copies


def _most_folds(arm: Arm) -> int:
    """Return how many folds to refit: few if features are many, or each fold embeds its graphs."""
    steps = before_reductions(arm.candidates[0])
    embeds_in_each_fold = not all(step.featurewise for step in steps)
    if embeds_in_each_fold and arm.features.method.reads != "signal":
        return MOST_COSTLY_FOLDS
    n_rows = len(arm.design.targets)
    if n_rows * arm.n_features(n_rows) > _MANY_VALUES:
        return MOST_COSTLY_FOLDS
    return MOST_FOLDS
