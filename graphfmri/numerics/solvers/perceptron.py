"""A perceptron with one hidden layer of rectifiers, trained by SciPy's L-BFGS.

It has the start, the loss and the stopping rule of scikit-learn's `MLPClassifier` and
`MLPRegressor` with `solver="lbfgs"`. With n rows, it minimises

    mean(loss of each row) + alpha / (2 n) · (‖hidden‖² + ‖output‖²).

Each step adds a combination of the rows and of the present weights to the hidden weights. So those
never leave the span of the rows and their own start, and wide features are trained in that span.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from graphfmri.arrays import Array
from graphfmri.numerics.solvers.principal_components import principal_axes

_GRADIENT_TOLERANCE = 1e-4

Loss = Callable[[Array, Array], tuple[float, Array]]
"""From outputs and targets, both (n_rows, n_outputs), to the summed loss and its derivatives."""


class Layers(NamedTuple):
    """The weights of a network, or the derivatives by them."""

    hidden: Array
    """(n_features, n_units)"""
    hidden_bias: Array
    """(n_units,)"""
    output: Array
    """(n_units, n_outputs)"""
    output_bias: Array
    """(n_outputs,)"""

    def flattened(self) -> Array:
        """Return all values in one vector."""
        return np.concatenate([array.ravel() for array in self])

    def with_values(self, vector: Array) -> "Layers":
        """Return layers of these shapes, as views of a `flattened` vector."""
        arrays = []
        start = 0
        for array in self:
            arrays.append(vector[start : start + array.size].reshape(array.shape))
            start += array.size
        return Layers(*arrays)


def squared_loss(outputs: Array, targets: Array) -> tuple[float, Array]:
    """The `Loss` of a quantity."""
    errors = outputs - targets
    return float(np.vdot(errors, errors)) / 2, errors


def logistic_loss(logits: Array, is_positive: Array) -> tuple[float, Array]:
    """The `Loss` of two classes, with one output."""
    losses = np.logaddexp(0, logits) - logits * is_positive
    return float(losses.sum()), expit(logits) - is_positive


def softmax_loss(logits: Array, is_class: Array) -> tuple[float, Array]:
    """The `Loss` of several classes, with an output for each."""
    log_probabilities = log_softmax(logits, axis=1)
    return -float(np.vdot(log_probabilities, is_class)), np.exp(log_probabilities) - is_class


def random_layers(n_features: int, n_units: int, n_outputs: int, seed: int) -> Layers:
    """Return Glorot and Bengio's start: each layer uniform within ±√(6 / (inputs + outputs))."""
    random = np.random.RandomState(seed)
    arrays = []
    for n_in, n_out in ((n_features, n_units), (n_units, n_outputs)):
        bound = np.sqrt(6 / (n_in + n_out))
        arrays.append(random.uniform(-bound, bound, (n_in, n_out)))
        arrays.append(random.uniform(-bound, bound, n_out))
    return Layers(*arrays)


def train(
    X: Array, targets: Array, start: Layers, *, loss: Loss, alpha: float, steps: int
) -> Layers:
    """Return the layers after at most so many `steps`, for X of (n_rows, n_features)."""
    n_features, n_units = start.hidden.shape
    if n_features <= len(X) + n_units:
        return _descend(X, targets, start, loss, alpha, steps)
    # L-BFGS takes the same steps in any orthonormal basis.
    basis = principal_axes(np.vstack([X, start.hidden.T]))
    rotated_start = start._replace(hidden=basis.T @ start.hidden)
    trained = _descend(X @ basis, targets, rotated_start, loss, alpha, steps)
    return trained._replace(hidden=basis @ trained.hidden)


def _descend(
    X: Array, targets: Array, start: Layers, loss: Loss, alpha: float, steps: int
) -> Layers:
    ones = np.ones(len(X))  # a product sums the columns of a thin matrix faster than `sum`

    def objective_and_gradient(vector: Array) -> tuple[float, Array]:
        layers = start.with_values(vector)
        activations = X @ layers.hidden
        activations += layers.hidden_bias
        np.maximum(activations, 0, out=activations)
        summed_loss, by_output = loss(activations @ layers.output + layers.output_bias, targets)
        by_activation = np.dot(by_output, layers.output.T)
        by_activation *= activations > 0
        gradient = Layers(
            hidden=X.T @ by_activation + alpha * layers.hidden,
            hidden_bias=ones @ by_activation,
            output=activations.T @ by_output + alpha * layers.output,
            output_bias=ones @ by_output,
        )
        squares = np.vdot(layers.hidden, layers.hidden) + np.vdot(layers.output, layers.output)
        return (summed_loss + alpha * squares / 2) / len(X), gradient.flattened() / len(X)

    result = minimize(
        objective_and_gradient,
        start.flattened(),
        method="L-BFGS-B",
        jac=True,
        options={"maxiter": steps, "gtol": _GRADIENT_TOLERANCE},
    )
    return start.with_values(result.x)
