"""scikit-learn's classifiers and regressors by class name. Nothing else can be named.

The state is the training data, since only a pickle could hold the estimator itself. A grid value
is an index into the combinations of tuned `params`.
"""

import inspect
import json
import math
from functools import cache
from typing import Any, Self, TypeGuard

import numpy as np
from pydantic import Field, JsonValue, model_validator
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils import all_estimators

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError, suggest
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.space import FoldView


@cache
def estimator_classes() -> dict[str, Any]:
    """Those that can be built from plain values, which leaves out wrappers of other estimators."""
    return {
        name: estimator
        for name, estimator in all_estimators(["classifier", "regressor"])
        if all(p.default is not p.empty for p in inspect.signature(estimator).parameters.values())
    }


class Estimator(Model):
    """Any classifier or regressor of scikit-learn, with its class name as the `method`."""

    holds_rows = True
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its constructor's arguments. A value of `{tune: [..]}` is chosen on inner folds."""

    @model_validator(mode="after")
    def _has_its_params(self) -> Self:
        known = inspect.signature(estimator_classes()[self.method]).parameters
        for key, value in self.params.items():
            if key not in known:
                raise ValueError(f"{self.method} has no parameter '{key}'. {suggest(key, known)}")
            if _is_tuned(value) and not (isinstance(value["tune"], list) and value["tune"]):
                raise ValueError(f"params.{key}.tune should be a list of values")
        return self

    @classmethod
    def summary(cls) -> str:
        return "from scikit-learn"

    def solves(self) -> tuple[str, ...]:
        classifier = is_classifier(estimator_classes()[self.method]())
        return ("classification" if classifier else "regression",)

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        params = {**self.params, **self.describe(value)}
        if "random_state" in estimator_classes()[self.method]().get_params():
            params.setdefault("random_state", self._seed)
        return {"X": X, "y": y, "params": np.array(json.dumps(params))}

    def decide(self, state: Arrays, X: Array) -> Array:
        estimator = estimator_classes()[self.method](**json.loads(str(state["params"])))
        try:
            estimator.fit(state["X"], state["y"].astype(int) if self.n_classes else state["y"])
            predictions = np.ravel(estimator.predict(X)).astype(float)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{self.method} refused: {error} Check its `params`; it was given "
                f"{len(state['y'])} training rows."
            ) from error
        if not self.n_classes:
            return predictions
        if self.n_classes > 2:
            votes = predictions[:, None] == estimator.classes_
            scores = _graded(estimator, X, 1.0 * votes)
            top = scores.max(axis=1, keepdims=True) + 1e-9  # so that its own choice stands
            return self._by_class(np.where(votes, top, scores), estimator.classes_)
        if hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(X)
        elif hasattr(estimator, "predict_proba"):
            scores = estimator.predict_proba(X)[:, 1] - 0.5
        else:
            scores = predictions - 0.5
        # At a tie the estimator's own choice stands.
        return np.where(predictions == 1, np.maximum(scores, 1e-300), np.minimum(scores, 0))

    def grid(self, view: FoldView, targets: Array) -> Array:
        return np.arange(len(self._choices))[:, None] + np.zeros(targets.shape[1])

    @property
    def n_values(self) -> int:
        return math.prod(map(len, self._choices.param_grid[0].values()))

    def describe(self, value: Any) -> dict[str, Any]:
        return dict(self._choices[int(value)])

    @property
    def _choices(self) -> ParameterGrid:
        params = self.params
        return ParameterGrid({key: v["tune"] for key, v in params.items() if _is_tuned(v)})


def _graded(estimator: Any, X: Array, votes: Array) -> Array:
    """A score for each class, if the estimator has one."""
    for name in ("predict_proba", "decision_function"):
        if (
            hasattr(estimator, name)
            and (scores := getattr(estimator, name)(X)).shape == votes.shape
        ):
            return np.asarray(scores)
    return votes


def _is_tuned(value: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict) and set(value) == {"tune"}
