"""Models without a shortcut: functional trees, the perceptron and estimators named by class."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid
from sklearn.neural_network import MLPClassifier, MLPRegressor

from graphfmri.arrays import Array, Arrays
from graphfmri.config.estimators import estimator_classes, is_tuned
from graphfmri.errors import InputError
from graphfmri.models.functional_trees import (
    BoostedFunctionalTrees,
    FunctionalTreeClassifier,
    forest_probabilities,
)
from graphfmri.models.model import Model
from graphfmri.models.space import Split


class Trees(Model):
    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        trees, min_leaf = self.options.trees, self.options.min_leaf
        boosted = BoostedFunctionalTrees(trees, min_leaf, random_state=self.seed)
        fitted = (boosted if trees > 1 else FunctionalTreeClassifier(min_leaf)).fit(X, y)
        return {**fitted.forest_, "classes": fitted.classes_}

    def decide(self, state: Arrays, X: Array) -> Array:
        return self._from_probabilities(forest_probabilities(state, X), state["classes"])


class Mlp(Model):
    hyperparameter = "alpha"

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        network = (MLPClassifier if self.n_classes else MLPRegressor)(
            hidden_layer_sizes=(self.options.hidden,),
            alpha=value,
            solver="lbfgs",
            max_iter=200,
            random_state=self.seed,
        )
        # In standard units, so that the target's own units do not change the penalty.
        mean, spread = (0.0, 1.0) if self.n_classes else (y.mean(), y.std())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the budget is part of the method
            network.fit(X, (y - mean) / spread)
        return {
            "hidden": network.coefs_[0],
            "hidden_bias": network.intercepts_[0],
            "output": network.coefs_[1] * spread,
            "output_bias": network.intercepts_[1] * spread + mean,
            "classes": getattr(network, "classes_", np.empty(0)),
        }

    def decide(self, state: Arrays, X: Array) -> Array:
        activity = np.maximum(X @ state["hidden"] + state["hidden_bias"], 0)
        return self._from_scores(
            activity @ state["output"] + state["output_bias"], state["classes"]
        )


class NamedEstimator(Model):
    """Its state is its training data: only a pickle could hold the estimator itself.

    A grid value is an index into the combinations of tuned `params`.
    """

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        return {"X": X, "y": y, "value": np.array(value)}

    def decide(self, state: Arrays, X: Array) -> Array:
        estimator = estimator_classes()[self.options.method]()
        seeded = {"random_state": self.seed} if "random_state" in estimator.get_params() else {}
        estimator.set_params(**{**seeded, **self.options.params, **self.describe(state["value"])})
        try:
            estimator.fit(state["X"], state["y"].astype(int) if self.n_classes else state["y"])
            predictions = np.ravel(estimator.predict(X)).astype(float)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{self.options.method} refused: {error} Check its `params`."
            ) from error
        if self.n_classes != 2:
            return predictions
        if hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(X)
        elif hasattr(estimator, "predict_proba"):
            scores = estimator.predict_proba(X)[:, 1] - 0.5
        else:
            scores = predictions - 0.5
        # At a tie the estimator's own choice stands.
        return np.where(predictions == 1, np.maximum(scores, 1e-300), np.minimum(scores, 0))

    def grid(self, split: Split, targets: Array) -> Array:
        return np.arange(len(self._choices))[:, None] + np.zeros(targets.shape[1])

    @property
    def is_tuned(self) -> bool:
        return len(self._choices) > 1

    def describe(self, value: Any) -> dict[str, Any]:
        return dict(self._choices[int(value)])

    @property
    def _choices(self) -> ParameterGrid:
        params = self.options.params
        return ParameterGrid({key: v["tune"] for key, v in params.items() if is_tuned(v)})
