"""Logistic regression."""

from typing import Any, Literal

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array, Arrays
from graphfmri.models.linear import LinearModel
from graphfmri.models.model import Hyperparameter
from graphfmri.steps.space import Split


class Logistic(LinearModel):
    """Logistic regression with a squared penalty."""

    hyperparameter = "C"
    needs = "gram"
    problems = ("classification",)
    method: Literal["logistic"] = "logistic"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `LogisticRegression`."""

    def estimator(self, value: float) -> Any:
        return linear_model.LogisticRegression(C=value, tol=1e-8, max_iter=5000)

    def inputs(self, split: Split) -> tuple[Array, Array]:
        return split.components  # the same fit, in at most n_train dimensions

    def auto_grid(self, split: Split, targets: Array) -> Array:
        return np.array([0.03, 0.3, 1, 3, 10, 30, 300, 3000]) / split.total_variance

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return np.logaddexp(0, -signs * decisions)

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Of several classes, one that lies between others needs its intercept to win at all."""
        if len(state["classes"]) == 2:
            return super().fair_intercepts(state, X, y)
        return state["intercepts"] - np.log(np.unique(y, return_counts=True)[1] / len(y))

    def midpoints(self) -> Array | None:
        return super().midpoints() if self.n_classes == 2 else None
