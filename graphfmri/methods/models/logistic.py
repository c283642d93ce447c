"""Logistic regression, fitted on all principal components.

Under a squared penalty that is the same fit as on the features, in at most n_train dimensions.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter
from graphfmri.methods.steps.space import FoldView
from graphfmri.numerics.groups import one_hot
from graphfmri.numerics.solvers.principal_components import principal_axes

_AUTO_C = (0.03, 0.3, 1, 3, 10, 30, 300, 3000)  # over the features' total variance


class Logistic(LinearModel):
    """Logistic regression with a squared penalty."""

    hyperparameter = "C"
    needs = "gram"
    auto_values = len(_AUTO_C)
    problems = ("classification",)
    method: Literal["logistic"] = "logistic"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `LogisticRegression`."""

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        means = X.mean(axis=0)
        axes = principal_axes(X - means)
        (on_components,) = _states_along_path((X - means) @ axes, y, np.array([value]))
        coefficients = axes @ on_components["coefficients"]
        intercepts = on_components["intercepts"] - means @ coefficients
        return on_components | {"coefficients": coefficients, "intercepts": intercepts}

    def inputs(self, view: FoldView) -> tuple[Array, Array]:
        return view.components

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        train, test = view.components
        all_targets_vary = np.ptp(targets, axis=0).all()
        if train.shape[1] == 0 or not all_targets_vary:
            return super().solve(view, targets, grid, unequal)

        def scores_along_path(y: Array, values: Array, is_unequal: bool) -> Iterator[Array]:
            for state in _states_along_path(train, y, values):
                if is_unequal:
                    state["intercepts"] = self.fair_intercepts(state, train, y)
                yield self.decide(state, test)

        # Each target has a path through its values of C. All take one step for a row of the grid.
        paths = map(scores_along_path, targets.T, grid.T, unequal)
        return (np.stack(by_target, axis=1) for by_target in zip(*paths, strict=True))

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.array(_AUTO_C) / view.total_variance

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return np.logaddexp(0, -signs * decisions)

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Return intercepts of 0 for two classes, and for more the fitted ones less the log priors.

        Those cannot be 0, since a class that lies between others needs its intercept to win at all.
        """
        if len(state["classes"]) == 2:
            return super().fair_intercepts(state, X, y)
        class_sizes = np.unique(y, return_counts=True)[1]
        return state["intercepts"] - np.log(class_sizes / len(y))

    def midpoints(self) -> Array | None:
        # With more classes, `fair_intercepts` takes off the log priors, and no boundary is moved.
        return super().midpoints() if self.n_classes == 2 else None


def _states_along_path(components: Array, y: Array, values: Array) -> Iterator[Arrays]:
    """Yield the state for each of the `values` of C, fitted to the training rows' `components`."""
    from graphfmri.numerics.solvers.newton import logistic_path

    classes = np.unique(y)
    truth = one_hot(y)
    if len(classes) == 2:
        truth = truth[:, [1]]  # a single output, for the second class
    for weights in logistic_path(components, truth, values):
        yield {"coefficients": weights[:-1], "intercepts": weights[-1], "classes": classes}
