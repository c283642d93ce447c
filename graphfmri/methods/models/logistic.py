"""Logistic regression."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter
from graphfmri.methods.steps.space import FoldView
from graphfmri.numerics.solvers.newton import logistic_path
from graphfmri.numerics.solvers.principal_components import principal_axes


class Logistic(LinearModel):
    """Logistic regression with a squared penalty."""

    hyperparameter = "C"
    needs = "gram"
    auto_values = 8
    problems = ("classification",)
    method: Literal["logistic"] = "logistic"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `LogisticRegression`."""

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        mean = X.mean(axis=0)
        axes = principal_axes(X - mean, None)
        (state,) = _states((X - mean) @ axes, y, np.array([value]))
        coefficients = axes @ state["coefficients"]
        intercepts = state["intercepts"] - mean @ coefficients
        return state | {"coefficients": coefficients, "intercepts": intercepts}

    def inputs(self, view: FoldView) -> tuple[Array, Array]:
        return view.components  # the same fit, in at most n_train dimensions

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        train, test = view.components
        if not (train.shape[1] and np.ptp(targets, axis=0).all()):
            return super().solve(view, targets, grid, unequal)

        def along_grid(y: Array, values: Array, unequal: bool) -> Iterator[Array]:
            for state in _states(train, y, values):
                if unequal:
                    state["intercepts"] = self.fair_intercepts(state, train, y)
                yield self.decide(state, test)

        paths = map(along_grid, targets.T, grid.T, unequal)
        return (np.stack(scores, axis=1) for scores in zip(*paths, strict=True))

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.array([0.03, 0.3, 1, 3, 10, 30, 300, 3000]) / view.total_variance

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return np.logaddexp(0, -signs * decisions)

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Of several classes, one that lies between others needs its intercept to win at all."""
        if len(state["classes"]) == 2:
            return super().fair_intercepts(state, X, y)
        return state["intercepts"] - np.log(np.unique(y, return_counts=True)[1] / len(y))

    def midpoints(self) -> Array | None:
        return super().midpoints() if self.n_classes == 2 else None


def _states(components: Array, y: Array, values: Array) -> Iterator[Arrays]:
    classes = np.unique(y)
    truth = 1.0 * (y[:, None] == (classes[1:] if len(classes) == 2 else classes))
    for weights in logistic_path(components, truth, values):
        yield {"coefficients": weights[:-1], "intercepts": weights[-1], "classes": classes}
