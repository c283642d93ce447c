"""scikit-learn's classifiers and regressors by class name. Nothing else can be named.

Only a pickle could hold a fitted estimator, and a saved model has none. So `fit` keeps the training
data as its state, and `decide` does the fitting. A `value` from the grid is not a hyperparameter,
but an index into the combinations of tuned `params`.
"""

import inspect
import json
import math
from typing import Any, Self, TypeGuard

import numpy as np
from pydantic import Field, JsonValue, model_validator

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError, list_in_words, suggest
from graphfmri.methods.models.model import Model
from graphfmri.methods.models.scikit_learn_classes import ESTIMATORS
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.options import Citation, Cite, Phrase, Setting, phrase
from graphfmri.runtime.threads import openmp_like_blas

# An estimator's own prediction stands, even where its scores tie or say otherwise.
_WINNING_MARGIN = 1e-9
_LEAST_POSITIVE_SCORE = 1e-300
_SCIKIT_LEARN = Citation(
    short="Pedregosa et al. 2011",
    full="Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. Journal of Machine "
    "Learning Research 12, 2825-2830.",
)


class Estimator(Model):
    """Any classifier or regressor of scikit-learn, with its class name as the `method`."""

    holds_rows = True
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its constructor's arguments. A value of `{tune: [..]}` is chosen on inner folds."""

    @model_validator(mode="after")
    def _has_its_params(self) -> Self:
        """Refuse a parameter that the class lacks, and a `tune` that lists no values."""
        for key, value in self.params.items():
            known = inspect.signature(self._estimator_class).parameters
            if key not in known:
                raise ValueError(f"{self.method} has no parameter '{key}'. {suggest(key, known)}")
            if _is_tuned(value) and not (isinstance(value["tune"], list) and value["tune"]):
                raise ValueError(f"params.{key}.tune should be a list of values")
        return self

    def in_words(self, cite: Cite) -> Phrase:
        settings = []
        for name, value in self.params.items():  # `_has_its_params` allows only identifiers
            if name in self._tuned_params:
                values = list_in_words(self._tuned_params[name])
                settings.append(Setting(f", {name} tuned among {{}}", values))
            else:
                settings.append(Setting(f", {name} = {{}}", str(value)))
        return phrase(
            self.method,
            f"scikit-learn's {self.method} {cite(_SCIKIT_LEARN)}",
            *settings,
            ", otherwise with its defaults" if settings else ", with its defaults",
        )

    def problem_types(self) -> tuple[str, ...]:
        from sklearn.base import is_classifier

        return ("classification",) if is_classifier(self._estimator_class()) else ("regression",)

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        params = self.params | self.describe(value)
        if "random_state" in self._estimator_class().get_params():
            params.setdefault("random_state", self._seed)
        return {"X": X, "y": y, "params": np.array(json.dumps(params))}

    def decide(self, state: Arrays, X: Array) -> Array:
        estimator = self._estimator_class(**json.loads(str(state["params"])))
        with openmp_like_blas():
            return self._fit_and_score(estimator, state, X)

    def _fit_and_score(self, estimator: Any, state: Arrays, X: Array) -> Array:
        y = state["y"].astype(int) if self.n_classes else state["y"]
        try:
            estimator.fit(state["X"], y)
            predictions = np.ravel(estimator.predict(X)).astype(float)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{self.method} refused: {error} Check its `params`; it was given "
                f"{len(y)} training rows."
            ) from error
        if not self.n_classes:
            return predictions
        if self.n_classes == 2:
            return _scores_of_two_classes(estimator, X, predictions)
        outputs = _scores_of_several_classes(estimator, X, predictions)
        return self._scores_from_outputs(outputs, estimator.classes_)

    def grid(self, view: FoldView, targets: Array) -> Array:
        indices = np.arange(self.n_values, dtype=float)
        return np.repeat(indices[:, None], targets.shape[1], axis=1)

    @property
    def n_values(self) -> int:
        return math.prod(len(values) for values in self._tuned_params.values())

    def describe(self, value: Any) -> dict[str, Any]:
        from sklearn.model_selection import ParameterGrid

        return dict(ParameterGrid(self._tuned_params)[int(value)])

    @property
    def _estimator_class(self) -> Any:
        try:
            return ESTIMATORS[self.method]
        except AttributeError:
            raise InputError(f"This version of scikit-learn has no {self.method}.") from None

    @property
    def _tuned_params(self) -> dict[str, list[Any]]:
        """The values to choose from, for each parameter that is tuned."""
        return {key: value["tune"] for key, value in self.params.items() if _is_tuned(value)}


def _is_tuned(value: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict) and set(value) == {"tune"}


def _scores_of_two_classes(estimator: Any, X: Array, predictions: Array) -> Array:
    """Return (n_rows,) the estimator's scores, positive exactly where it predicts class 1."""
    if hasattr(estimator, "decision_function"):
        scores = estimator.decision_function(X)
    elif hasattr(estimator, "predict_proba"):
        scores = estimator.predict_proba(X)[:, 1] - 0.5
    else:
        scores = predictions - 0.5
    positive = np.maximum(scores, _LEAST_POSITIVE_SCORE)
    return np.where(predictions == 1, positive, np.minimum(scores, 0))


def _scores_of_several_classes(estimator: Any, X: Array, predictions: Array) -> Array:
    """Return (n_rows, n_fitted_classes) the estimator's scores, highest for its prediction."""
    is_predicted = predictions[:, None] == estimator.classes_
    scores = is_predicted.astype(float)  # unless it has a graded score for each class
    for name in ("predict_proba", "decision_function"):
        if hasattr(estimator, name):
            graded = np.asarray(getattr(estimator, name)(X))
            if graded.shape == scores.shape:  # it may have one for each pair of classes
                scores = graded
                break
    winning = scores.max(axis=1, keepdims=True) + _WINNING_MARGIN
    return np.where(is_predicted, winning, scores)
