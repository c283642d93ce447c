"""What linear models share, and ordinary least squares.

The state of a linear model has `coefficients`, (n_features, n_outputs), and `intercepts`,
(n_outputs,). Most have `classes` too: those in the training rows, which the outputs stand for.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model, coded_targets
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.numerics.solvers.principal_components import principal_axes
from graphfmri.numerics.solvers.shifted_systems import solve_if_well_conditioned
from graphfmri.options import Cite, Phrase, phrase


class LinearModel(Model):
    """A model whose scores are X @ coefficients + intercepts."""

    is_linear = True

    def decide(self, state: Arrays, X: Array) -> Array:
        outputs = X @ state["coefficients"] + state["intercepts"]
        return self._scores_from_outputs(outputs, state["classes"])

    def fit_states(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        """Return a single state, fitted to all rows.

        A linear model needs no balanced subsets. It cannot see covariates that were regressed out,
        and the classes' shares can be taken out of its intercepts.
        """
        state = self.fit(X, y, value)
        if unequal:
            state["intercepts"] = self.fair_intercepts(state, X, y)
        return [state]

    def fair_intercepts(self, state: Arrays, X: Array, y: Array) -> Array:
        """Return (n_outputs,) intercepts that do not favour the larger classes.

        These give the training rows X a mean score of 0. As X is centred, they are 0.
        """
        return np.zeros_like(state["intercepts"])

    def midpoints(self) -> Array | None:
        return np.full((self.n_classes, self.n_outputs), 1 / self.n_classes)


class LeastSquaresModel(LinearModel):
    """Least squares on a matrix of targets, in which each class is coded as ±1."""

    smooth_loss_name = "squared error"

    def coded(self, targets: Array) -> Array:
        """Return (n_rows, n_targets * n_outputs) the coded targets, each one's outputs together."""
        return coded_targets(targets, self.n_classes).reshape(len(targets), -1)

    def intercepts(self, means: Array, unequal: Array) -> Array:
        """Return (n_targets * n_outputs,) the intercepts, from the coded targets' training `means`.

        On centred features they are those means, or 0 for an `unequal` target. A mean of ±1 always
        stays, so that a class that training lacks is never chosen.
        """
        has_both_signs = np.abs(means) < 1
        return np.where(np.repeat(unequal, self.n_outputs) & has_both_signs, 0, means)

    def smooth_loss(self, decisions: Array, signs: Array) -> Array:
        return (decisions - signs) ** 2

    def _with_axis_of_outputs(self, fitted: Array) -> Array:
        """Return a fit to `coded`'s targets as scores: (..., n_targets, n_outputs) for over 2."""
        if self.n_classes <= 2:
            return fitted
        return fitted.reshape(*fitted.shape[:-1], -1, self.n_classes)


class Linear(LinearModel):
    """Ordinary least squares."""

    targets_per_task = 1024
    needs = "gram"
    problems = ("regression",)
    method: Literal["linear"] = "linear"

    @property
    def solves_targets_together(self) -> bool:
        return True

    def in_words(self, cite: Cite) -> Phrase:
        return phrase("least squares", "ordinary least squares")

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        """Return the best weights, or the shortest if many fit equally well."""
        means = X.mean(axis=0)
        axes = principal_axes(X - means)
        weights = axes @ _weights_of_components((X - means) @ axes, (y - y.mean())[:, None])
        return {
            "coefficients": weights,
            "intercepts": y.mean() - means @ weights,
            "classes": np.empty(0),
        }

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        means = targets.mean(axis=0)
        fitted = _by_normal_equations(view, targets - means)
        if fitted is None:
            train, test = view.components
            fitted = test @ _weights_of_components(train, targets - means)
        return [fitted + means]  # the grid has one row


def _by_normal_equations(view: FoldView, deviations: Array) -> Array | None:
    """Return (n_test, n_targets) predictions of centred targets, or None if rank is lacking.

    That is so if a feature repeats others, or where features are many, if a row does.
    """
    if view.pca or view.sum_of_squares == 0:
        return None
    if view.is_narrow:
        train, test = view.features
        weights = solve_if_well_conditioned(view.scatter, train.T @ deviations)
        return None if weights is None else test @ weights
    # X Xᵀ is 0 along the mean and the covariates, and so are the targets. Adding those directions
    # gives it an inverse, and changes no solution.
    train_gram, test_gram = view.kernel
    basis = view.removed_basis
    completed = train_gram + (view.total_variance * basis) @ basis.T
    duals = solve_if_well_conditioned(completed, deviations)
    return None if duals is None else test_gram @ duals


def _weights_of_components(scores: Array, deviations: Array) -> Array:
    """Return (n_components, n_targets) the least-squares weights of orthogonal `scores`."""
    return scores.T @ deviations / np.einsum("ij,ij->j", scores, scores)[:, None]
