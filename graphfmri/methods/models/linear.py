"""Linear models that scikit-learn fits, and least squares."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from sklearn import linear_model

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model, Size, coded_targets
from graphfmri.methods.steps.space import FoldView


class LinearModel(Model):
    is_linear = True

    def estimator(self, value: float) -> Any:
        raise NotImplementedError

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        fitted = self.estimator(value).fit(X, y)
        return {
            "coefficients": np.atleast_2d(fitted.coef_).T,
            "intercepts": np.atleast_1d(fitted.intercept_),
            "classes": getattr(fitted, "classes_", np.empty(0)),
        }

    def fit_members(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        """Regressing covariates out is enough here, and the class shares are in the intercepts."""
        state = self.fit(X, y, value)
        return [state | {"intercepts": self.fair_intercepts(state, X, y)} if unequal else state]

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Those that make the training rows' mean score 0. X is centred."""
        return np.zeros_like(state["intercepts"])

    def midpoints(self) -> Array | None:
        return np.full((self.n_classes, self.n_outputs), 1 / self.n_classes)

    def decide(self, state: Arrays, X: Array) -> Array:
        return self._by_class(X @ state["coefficients"] + state["intercepts"], state["classes"])


class OnSigns(LinearModel):
    """Least squares on a matrix of targets, in which each class is coded as ±1."""

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return (decisions - signs) ** 2

    def intercepts(self, means: Array, unequal: Array) -> Array:
        """A class that training lacks keeps its −1."""
        return np.where(np.repeat(unequal, self.n_outputs) & (np.abs(means) < 1), 0, means)

    def code(self, targets: Array) -> Array:
        """(n_rows, n_targets * n_outputs) the coded targets, side by side."""
        return coded_targets(targets, self.n_classes).reshape(len(targets), -1)

    def _by_output(self, fitted: Array) -> Array:
        return (
            fitted.reshape(*fitted.shape[:-1], -1, self.n_classes) if self.n_classes > 2 else fitted
        )


class Linear(LinearModel):
    """Ordinary least squares."""

    targets_per_task = 1024
    needs = "gram"
    problems = ("regression",)
    method: Literal["linear"] = "linear"

    @property
    def solves_targets_together(self) -> bool:
        return True

    def estimator(self, value: float) -> Any:
        return linear_model.LinearRegression()

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        train, test = view.features
        if not train.shape[1]:
            return super().solve(view, targets, grid, unequal)
        return [self.estimator(0).fit(train, targets).predict(test).reshape(len(test), -1)]

    def memory(self, size: Size) -> int:
        return super().memory(size) + 8 * 5 * size.n_rows * size.n_features
