"""What a linear model relies on, and how steadily over the folds."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.features.extraction import FeatureSet, extract
from graphfmri.models.linear import LinearModel
from graphfmri.models.model import Model
from graphfmri.models.svm import Svm
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.covariates import Covariates
from graphfmri.validation.fitted import fit_predictor
from graphfmri.validation.fold import FoldData, outer_split
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.splits import Fold

MOST_FOLDS = 10
MOST_COSTLY_FOLDS = 2  # where refitting them all would double the run's time
_MANY_VALUES = 50_000_000


@dataclass(frozen=True, eq=False)
class Relevance:
    arm: Arm
    outputs: list[str]
    """What a positive value speaks for."""
    values: Arrays
    """`pattern` and `weight`, their means over folds, and the share of folds that agree with each
    in sign, `pattern_stability` and `weight_stability`. All are (n_outputs, n_features)."""
    n_folds: int


def has_maps(arm: Arm) -> bool:
    features = np.zeros(arm.recipe.n_features(len(arm.study.samples)))
    return isinstance(arm.model, LinearModel | Svm) and arm.recipe.locate(features) is not None


def relevance(arm: Arm, outcomes: list[FoldOutcome], executor: Executor) -> Relevance | None:
    """Refits up to `MOST_FOLDS` folds with the hyperparameters that each chose.

    None if no fold trained on every class.
    """
    y = arm.design.targets[:, 0]
    folds = [
        (fold, outcome)
        for fold, outcome in zip(arm.design.folds, outcomes, strict=False)  # later draws follow
        if fold.split == "cv" and len(np.unique(y[fold.train])) >= arm.model.n_classes
    ]
    if not folds:
        return None
    embedded_again = arm.recipe.reads != "signal" and arm.recipe.embeddings() != [None]
    costly = embedded_again or len(y) * arm.recipe.n_features(len(y)) > _MANY_VALUES
    count = min(len(folds), MOST_COSTLY_FOLDS if costly else MOST_FOLDS)
    spread = np.linspace(0, len(folds) - 1, count).round().astype(int)
    folds = [folds[index] for index in spread]

    def compute() -> Arrays:
        (features,) = extract([arm.source], executor)
        tasks = [
            _Task(features, arm.covariates, fold, arm.model, y[fold.train], o.candidate, o.value)
            for fold, o in folds
        ]
        found = np.array(executor.map(_pattern_and_weights, tasks, "Maps", arm.fold_bytes))
        means = found.mean(axis=0)
        stability = (np.sign(found) * np.sign(means) > 0).mean(axis=0)
        stability *= 1 if len(folds) > 1 else np.nan
        names = "pattern", "weight", "pattern_stability", "weight_stability"
        return dict(zip(names, [*means, *stability], strict=True))

    choices = [(fold.train, outcome.candidate, outcome.value) for fold, outcome in folds]
    key = key_of(arm.key, y, choices)
    values = executor.cache.fetch("maps", key, compute)
    return Relevance(arm, _outputs(arm), values, len(folds))


@dataclass(frozen=True, eq=False)
class _Task:
    features: FeatureSet
    covariates: Covariates
    fold: Fold
    model: Model
    y: Array
    candidate: int
    value: float


def _pattern_and_weights(task: _Task) -> Array:
    """The pattern is each feature's covariance with the standardised decision (Haufe et al. 2014).

    Weights also cancel noise, so they can be large where there is no signal. Patterns are not.
    """
    data, model, y = FoldData(task.features, task.covariates, task.fold), task.model, task.y
    split = outer_split(data, data.candidates[task.candidate], model, y[:, None])
    adjusted = split.space.adjusted
    if split.selected is None and (model.sees_only_distances or split.pca):
        # The weights are then a sum of training rows, so the features need not fit in memory.
        scores = split.components[0]
        coefficients = model.fit(scores, y, task.value)["coefficients"]
        decisions, duals = scores @ coefficients, scores / split.eigenvalues @ coefficients
        weights = adjusted.project(duals) * split.space.column_factors[:, None] ** 2
    else:
        predictor = fit_predictor(data, model, y, task.candidate, task.value)
        weights = predictor.linear_weights(adjusted.n_features)
        decisions = adjusted.matrix[: len(y)] @ weights
    spread = decisions.std(axis=0)
    pattern = adjusted.project(decisions / np.where(spread > 0, spread, np.inf)) / len(y)
    return np.array([pattern.T, weights.T])


def _outputs(arm: Arm) -> list[str]:
    classes = arm.study.classes
    if not classes:
        return [f"higher {arm.study.target_name}"]
    if len(classes) == 2 or isinstance(arm.model, Svm):
        return [f"{second} over {first}" for first, second in combinations(classes, 2)]
    return [f"{name} over the others" for name in classes]
