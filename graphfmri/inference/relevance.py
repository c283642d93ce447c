"""What a linear model relies on, and how steadily over the folds."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.features.feature_method import FeatureLayout
from graphfmri.methods.steps.step import before_reductions
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import route_of
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.route import Choice

MOST_FOLDS = 10
MOST_COSTLY_FOLDS = 2  # where refitting them all would double the run's time
_MANY_VALUES = 50_000_000


@dataclass(frozen=True, eq=False)
class Relevance:
    arm: Arm
    layout: FeatureLayout
    outputs: list[str]
    """What a positive value speaks for."""
    values: Arrays
    """`pattern` and `weight`, their means over folds, and the share of folds that agree with each
    in sign, `pattern_stability` and `weight_stability`. All are (n_outputs, n_features)."""
    n_folds: int

    def located(self, name: str, output: int = 0) -> Array:
        return self.layout.locate(self.values[name][output])


def relevance(arm: Arm, outcomes: list[FoldOutcome], executor: Executor) -> Relevance | None:
    """Refits up to `MOST_FOLDS` folds with the hyperparameters that each chose.

    None unless the model is linear, its features have a place, and a fold trained on every class.
    """
    y, layout = arm.design.targets[:, 0], arm.features.layout
    folds = [
        (fold, outcome)
        for fold, outcome in zip(arm.design.folds, outcomes, strict=False)  # later draws follow
        if fold.split == "cv" and len(np.unique(y[fold.train])) >= arm.model.n_classes
    ]
    if not (folds and layout and arm.model.is_linear):
        return None
    count = min(len(folds), _most_folds(arm))
    spread = np.linspace(0, len(folds) - 1, count).round().astype(int)
    folds = [folds[index] for index in spread]

    choices = [Choice(fold, outcome.candidate, outcome.value) for fold, outcome in folds]

    def compute() -> Arrays:
        found = route_of(arm).maps(arm, choices, executor)
        means = found.mean(axis=0)
        stability = (np.sign(found) * np.sign(means) > 0).mean(axis=0)
        stability *= 1 if len(folds) > 1 else np.nan
        names = "pattern", "weight", "pattern_stability", "weight_stability"
        return dict(zip(names, [*means, *stability], strict=True))

    key = key_of(arm.key, y, [(fold.train, candidate, value) for fold, candidate, value in choices])
    values = executor.cache.fetch("maps", key, compute)
    classes = arm.study.classes
    outputs = arm.model.outputs(classes) if classes else [f"higher {arm.study.target_name}"]
    return Relevance(arm, layout, outputs, values, len(folds))


def values_in_a_map(arm: Arm) -> int:
    return arm.model.is_linear * arm.model.n_outputs * arm.n_features(len(arm.design.targets))


def bytes_for_maps(arm: Arm) -> int:
    """A pattern and weights from each fold, a few copies of those, and the files."""
    return 8 * values_in_a_map(arm) * (8 * min(len(arm.design.folds), _most_folds(arm)) + 24)


def _most_folds(arm: Arm) -> int:
    embedded_again = not all(step.featurewise for step in before_reductions(arm.candidates[0]))
    n_rows = len(arm.design.targets)
    costly = embedded_again and arm.features.method.reads != "signal"
    costly = costly or n_rows * arm.n_features(n_rows) > _MANY_VALUES
    return MOST_COSTLY_FOLDS if costly else MOST_FOLDS
