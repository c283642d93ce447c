"""A small neural network. scikit-learn trains it, and its state is the two layers' weights."""

import warnings
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.options import Tune

_TRAINING_STEPS = 200  # part of the method, so stopping there is no failure to converge


class Mlp(Model):
    """A perceptron with one hidden layer of rectifiers, trained by L-BFGS."""

    hyperparameter = "alpha"
    method: Literal["mlp"] = "mlp"
    hidden: Annotated[int, Field(ge=1, le=10_000)] = 16
    """Units in the hidden layer."""
    alpha: PositiveFloat | Tune = 1.0
    """As in scikit-learn's `MLPClassifier`."""

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        network_class = MLPClassifier if self.n_classes else MLPRegressor
        network = network_class(
            hidden_layer_sizes=(self.hidden,),
            alpha=value,
            solver="lbfgs",
            max_iter=_TRAINING_STEPS,
            random_state=self._seed,
        )
        # A quantity is z-scored, so that its unit does not change the penalty. The output layer
        # is then scaled back.
        mean = 0.0 if self.n_classes else y.mean()
        sd = 1.0 if self.n_classes else y.std()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            network.fit(X, (y - mean) / sd)
        return {
            "hidden": network.coefs_[0],
            "hidden_bias": network.intercepts_[0],
            "output": network.coefs_[1] * sd,
            "output_bias": network.intercepts_[1] * sd + mean,
            "classes": getattr(network, "classes_", np.empty(0)),
        }

    def decide(self, state: Arrays, X: Array) -> Array:
        activations = np.maximum(X @ state["hidden"] + state["hidden_bias"], 0)
        outputs = activations @ state["output"] + state["output_bias"]  # of classes, the logits
        return self._scores_from_outputs(outputs, state["classes"])
