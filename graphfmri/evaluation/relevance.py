"""What a linear model relies on, and how steadily over the folds."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.cache import key_of
from graphfmri.evaluation.arm import Arm
from graphfmri.evaluation.covariates import Covariates
from graphfmri.evaluation.fitted import fit_predictor
from graphfmri.evaluation.fold import FoldData
from graphfmri.evaluation.outcomes import FoldOutcome
from graphfmri.evaluation.splits import Fold
from graphfmri.execution import Executor
from graphfmri.features.extraction import FeatureSet, extract
from graphfmri.models.linear import LinearModel
from graphfmri.models.model import Model
from graphfmri.models.svm import Svm

MOST_FOLDS = 10
MOST_COSTLY_FOLDS = 2  # where every graph is embedded again, which would double the run's time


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
    costly = arm.recipe.reads != "signal" and arm.recipe.embeddings() != [None]
    count = min(len(folds), MOST_COSTLY_FOLDS if costly else MOST_FOLDS)
    spread = np.linspace(0, len(folds) - 1, count).round().astype(int)
    folds = [folds[index] for index in spread]

    def compute() -> Arrays:
        (features,) = extract([arm.source], executor)
        tasks = [
            _Task(features, arm.covariates, fold, arm.model, y[fold.train], o.candidate, o.value)
            for fold, o in folds
        ]
        found = np.array(executor.map(_pattern_and_weights, tasks, "Maps", arm.explicit_bytes))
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
    data = FoldData(task.features, task.covariates, task.fold)
    X = data.space(data.candidates[task.candidate]).adjusted.matrix[: len(task.y)]
    predictor = fit_predictor(data, task.model, task.y, task.candidate, task.value)
    weights = predictor.linear_weights(X.shape[1])
    return np.array([activation_pattern(X, weights).T, weights.T])


def activation_pattern(centred: Array, weights: Array) -> Array:
    """Each feature's covariance with the standardised decision (Haufe et al. 2014).

    Weights also cancel noise, so they can be large where there is no signal. Patterns are not.
    """
    decisions = centred @ weights
    spread = decisions.std(axis=0)
    return centred.T @ (decisions / np.where(spread > 0, spread, np.inf)) / len(centred)


def _outputs(arm: Arm) -> list[str]:
    classes = arm.study.classes
    if not classes:
        return [f"higher {arm.study.target_name}"]
    if len(classes) == 2 or isinstance(arm.model, Svm):
        return [f"{second} over {first}" for first, second in combinations(classes, 2)]
    return [f"{name} over the others" for name in classes]
