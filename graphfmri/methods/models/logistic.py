"""Logistic regression, fitted on all principal components.

Under a squared penalty that is the same fit as on the features, in at most n_train dimensions.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import list_in_words
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter, Size
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.numerics.solvers.newton import logistic_paths
from graphfmri.numerics.solvers.principal_components import principal_axes
from graphfmri.options import Cite, Phrase, phrase

_AUTO_C = (0.03, 0.3, 1, 3, 10, 30, 300, 3000)  # over the features' total variance
_OUTPUTS_AT_ONCE = 128  # with so many, a product gains nothing from further inner folds


class Logistic(LinearModel):
    """Logistic regression with a squared penalty."""

    hyperparameter = "C"
    targets_per_task = 128
    needs = "gram"
    auto_values = len(_AUTO_C)
    problems = ("classification",)
    smooth_loss_name = "logistic loss"
    method: Literal["logistic"] = "logistic"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `LogisticRegression`."""

    def in_words(self, cite: Cite) -> Phrase:
        grid = f"{list_in_words(_AUTO_C)} divided by the features' total variance"
        return phrase(
            "logistic regression",
            "L2-penalised logistic regression, with",
            self.hyperparameter_in_words("C", grid),
        )

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        means = X.mean(axis=0)
        axes = principal_axes(X - means)
        ((on_components,),) = _states_along_paths(
            (X - means) @ axes, targets=y[:, None], grid=np.array([[value]])
        )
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
        return (
            self._test_scores(states, train, test, targets, unequal)
            for states in _states_along_paths(train, targets, grid)
        )

    def solve_inner_folds(
        self, view: FoldView, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterable[Array] | None:
        """Fit the inner folds on the outer fold's components, as targets that leave rows out.

        That gives the same fits, since the components span every inner fold's rows, and a change
        of their mean only moves the intercept.
        """
        components = view.components[0]
        if view.projection is not None:
            return None  # each inner fold regresses again, and so has features of its own
        all_targets_vary = all(
            np.ptp(np.delete(targets, rows, axis=0), axis=0).all() for rows in folds
        )
        if components.shape[1] == 0 or not all_targets_vary:
            return None
        at_once = max(_OUTPUTS_AT_ONCE // (targets.shape[1] * self.n_outputs), 1)
        return chain.from_iterable(
            self._held_out(components, folds[first : first + at_once], targets, grid, unequal)
            for first in range(0, len(folds), at_once)
        )

    def _held_out(
        self, components: Array, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterator[Array]:
        """Yield the scores of each of some inner `folds`, for the whole grid."""
        n_rows, n_targets = targets.shape
        is_training = np.array([~np.isin(np.arange(n_rows), rows) for rows in folds])
        paths = _states_along_paths(
            components,
            targets=np.tile(targets, len(folds)),
            grid=np.tile(grid, len(folds)),
            is_fitted=np.repeat(is_training, n_targets, axis=0),
        )
        states_by_value = list(paths)
        for index, rows in enumerate(folds):
            # The scores are to be those of features that are centred on the inner training rows.
            means = components[is_training[index]].mean(axis=0)
            train, test = (components[part] - means for part in (is_training[index], rows))
            by_value = []
            for states in states_by_value:
                of_fold = states[index * n_targets : (index + 1) * n_targets]
                for state in of_fold:
                    state["intercepts"] = state["intercepts"] + means @ state["coefficients"]
                by_value.append(
                    self._test_scores(of_fold, train, test, targets[is_training[index]], unequal)
                )
            yield np.array(by_value)

    def _test_scores(
        self, states: list[Arrays], train: Array, test: Array, targets: Array, unequal: Array
    ) -> Array:
        """Return the `test` rows' scores for one row of the grid, from each target's state."""
        by_target = []
        for state, y, is_unequal in zip(states, targets.T, unequal, strict=True):
            if is_unequal:
                state["intercepts"] = self.fair_intercepts(state, train, y)
            by_target.append(self.decide(state, test))
        return np.stack(by_target, axis=1)

    def memory(self, size: Size) -> int:
        # The solver's arrays, which have a value for each row or for each component.
        n_outputs = max(size.n_targets * self.n_outputs, _OUTPUTS_AT_ONCE)
        n_values = n_outputs * (8 * size.n_train + (12 + self.n_values) * size.rank)
        return super().memory(size) + 8 * n_values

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


def _states_along_paths(
    components: Array, targets: Array, grid: Array, is_fitted: Array | None = None
) -> Iterator[list[Arrays]]:
    """Yield each target's state for each row of the grid, fitted to the rows' `components`.

    `is_fitted`, (n_targets, n_rows), marks the rows that each target is fitted to, if not to all.
    """
    if is_fitted is None:
        is_fitted = np.ones(targets.T.shape, bool)
    # Targets are solved together if they have the same classes. A permutation may lack a rare one.
    groups: dict[tuple[float, ...], list[int]] = {}
    for target, y in enumerate(targets.T):
        groups.setdefault(tuple(np.unique(y[is_fitted[target]])), []).append(target)
    paths = [
        logistic_paths(
            components,
            _truth(targets[:, group], np.array(classes)),
            is_fitted[group],
            grid[:, group],
        )
        for classes, group in groups.items()
    ]
    for weights_by_group in zip(*paths, strict=True):
        states = {}
        for (classes, group), of_group in zip(groups.items(), weights_by_group, strict=True):
            for target, weights in zip(group, of_group, strict=True):
                states[target] = {
                    "coefficients": weights[:, :-1].T,
                    "intercepts": weights[:, -1],
                    "classes": np.array(classes),
                }
        yield [states[target] for target in range(len(states))]


def _truth(targets: Array, classes: Array) -> Array:
    """Return (n_targets, n_outputs, n_rows) 1 for a row's class. Of two, only the second counts."""
    outputs = classes[1:] if len(classes) == 2 else classes
    return (targets.T[:, None, :] == outputs[:, None]).astype(float, order="C")
