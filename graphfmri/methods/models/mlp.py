"""A small neural network."""

import warnings
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.options import Tune


class Mlp(Model):
    """A perceptron with one hidden layer of rectifiers, trained by L-BFGS."""

    hyperparameter = "alpha"
    method: Literal["mlp"] = "mlp"
    hidden: Annotated[int, Field(ge=1, le=10_000)] = 16
    """Units in the hidden layer."""
    alpha: PositiveFloat | Tune = 1.0
    """As in scikit-learn's `MLPClassifier`."""

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        network = (MLPClassifier if self.n_classes else MLPRegressor)(
            hidden_layer_sizes=(self.hidden,),
            alpha=value,
            solver="lbfgs",
            max_iter=200,
            random_state=self._seed,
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
        return self._by_class(activity @ state["output"] + state["output_bias"], state["classes"])
