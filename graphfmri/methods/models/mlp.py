"""A small neural network. Its state is the two layers' weights."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.options import Cite, Phrase, Setting, Tune, phrase

_TRAINING_STEPS = 200  # part of the method, so stopping there is no failure to converge


class Mlp(Model):
    """A perceptron with one hidden layer of rectifiers, trained by L-BFGS."""

    hyperparameter = "alpha"
    method: Literal["mlp"] = "mlp"
    hidden: Annotated[int, Field(ge=1, le=10_000)] = 16
    """Units in the hidden layer."""
    alpha: PositiveFloat | Tune = 1.0
    """As in scikit-learn's `MLPClassifier`."""

    def in_words(self, cite: Cite) -> Phrase:
        return phrase(
            "the perceptron",
            "a multilayer perceptron with one hidden layer of",
            Setting("{} rectified units", self.hidden),
            f", trained by up to {_TRAINING_STEPS} steps of L-BFGS, with",
            self.hyperparameter_in_words("the L2 penalty α"),
        )

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        from graphfmri.numerics.solvers import perceptron  # SciPy's optimisers are slow to import

        # A quantity is z-scored, so that its unit does not change the penalty. The output layer
        # is then scaled back.
        mean = 0.0 if self.n_classes else y.mean()
        sd = 1.0 if self.n_classes else y.std()
        classes = np.unique(y) if self.n_classes else np.empty(0)
        loss: perceptron.Loss
        if not self.n_classes:
            loss = perceptron.squared_loss
            targets = (y[:, None] - mean) / sd
        elif len(classes) == 2:
            loss = perceptron.logistic_loss
            targets = (y[:, None] == classes[1]).astype(float)
        else:
            loss = perceptron.softmax_loss
            targets = (y[:, None] == classes).astype(float)
        start = perceptron.random_layers(X.shape[1], self.hidden, targets.shape[1], self._seed)
        layers = perceptron.train(X, targets, start, loss=loss, alpha=value, steps=_TRAINING_STEPS)
        return {
            "hidden": layers.hidden,
            "hidden_bias": layers.hidden_bias,
            "output": layers.output * sd,
            "output_bias": layers.output_bias * sd + mean,
            "classes": classes,
        }

    def decide(self, state: Arrays, X: Array) -> Array:
        activations = np.maximum(X @ state["hidden"] + state["hidden_bias"], 0)
        outputs = activations @ state["output"] + state["output_bias"]  # of classes, the logits
        return self._scores_from_outputs(outputs, state["classes"])
