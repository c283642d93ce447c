"""The linear support vector machine, from a Gram matrix.

As in `SVC`, each pair of classes has a machine of its own, and the pairs vote. So there is an
output for each pair, which is positive for its second class.

`numerics/solvers/support_vectors.py` fits them. It needs Numba, which is slow to import.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter, Output, Size
from graphfmri.methods.steps.space import FoldView

_AUTO_C = (0.01, 0.1, 0.3, 1, 3, 10, 100)  # over the features' total variance

# For each entry of a kernel, as the operations that a matrix product does in that time.
_OPERATIONS_TO_MAKE = 500  # besides the product itself
_OPERATIONS_OF_A_FIT = 300
_OPERATIONS_OF_A_FURTHER_C = 100


class Svm(LinearModel):
    """A linear support vector machine. In regression its epsilon is 0.1, which under `C: auto`
    is in standard deviations of the target."""

    hyperparameter = "C"
    targets_per_task = 1024
    needs = "gram"
    auto_values = len(_AUTO_C)
    method: Literal["svm"] = "svm"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `SVC` and `SVR`."""

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        """Each output's first and second class. A regression has one output, and no pair."""
        return list(combinations(range(self.n_classes), 2))

    @property
    def n_outputs(self) -> int:
        return max(len(self._pairs), 1)

    def outputs(self, classes: list[str]) -> list[Output]:
        return [Output(second, against=first) for first, second in combinations(classes, 2)]

    def memory(self, size: Size) -> int:
        # The fold's kernel, an inner fold's with its copies, and the solver's own. That is up to
        # twice as wide in regression, which has two variables for each row.
        n_kernels = 5 if self.n_classes else 6
        per_row = n_kernels * size.n_train
        if size.n_features <= size.n_train:  # the kernel is then made from the features
            per_row += 4 * size.n_features
        per_row += 3 * self.n_values * size.n_targets * self.n_outputs
        return 8 * size.n_rows * per_row

    def operations(self, size: Size) -> float:
        n_inner = size.n_inner if self.is_tuned else 0
        of_a_path = _OPERATIONS_OF_A_FIT + (self.n_values - 1) * _OPERATIONS_OF_A_FURTHER_C
        n_inner_train = size.n_train * (n_inner - 1) / max(n_inner, 1)
        of_fits = _OPERATIONS_OF_A_FIT * size.n_train**2 + n_inner * of_a_path * n_inner_train**2
        # A regression has two variables for each row. The pairs of k classes, each with 2 / k of
        # the rows, have about twice the kernel's entries between them.
        of_fits *= size.n_targets * (1 if self.n_classes == 2 else 2)

        # The Gram matrix of more features than rows is counted with the steps.
        n_products = size.n_features if size.n_features <= size.n_train else 0
        n_kernels = 1 + n_inner if size.refitted else 1
        return of_fits + n_kernels * size.n_rows**2 * (n_products + _OPERATIONS_TO_MAKE)

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.outer(np.array(_AUTO_C) / view.total_variance, self._target_units(targets))

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        (state,) = self.fit_states(X, y, value, unequal=False, regressors=None)
        return state

    def fit_states(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        return [self._fit_to_kernel(X, X @ X.T, np.arange(len(X)), y, value, unequal)]

    def fit_view(self, view: FoldView, y: Array, value: float, unequal: bool) -> list[Arrays]:
        """Return the state fitted to the very kernel that `solve` uses.

        One that differs by rounding can lead the solver elsewhere within its tolerance.
        """
        kernel, rows, _ = _kernel_of(view)
        return [self._fit_to_kernel(view.features[0], kernel, rows, y, value, unequal)]

    def decide(self, state: Arrays, X: Array) -> Array:
        scores = X @ state["coefficients"] + state["intercepts"]
        return scores if self.n_classes > 2 else scores[:, 0]

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        kernel, rows, with_test_rows = _kernel_of(view)
        products, intercepts = self._fit_machines(
            kernel, rows, targets, grid, unequal, readout=with_test_rows
        )
        products += intercepts[..., None]
        scores = np.moveaxis(products, -1, 1)
        return scores if self.n_classes > 2 else scores[..., 0]

    def midpoints(self) -> Array:
        # Each pair's boundary lies midway between its own two classes.
        return np.abs(self._signs_in_pairs()).T / 2

    def class_scores(self, scores: Array) -> Array:
        """Return (..., n_classes) each class's mean score in its pairs. Votes would mostly tie."""
        return scores @ self._signs_in_pairs() / (self.n_classes - 1)

    def decisions(self, scores: Array) -> Array:
        if self.n_classes <= 2:
            return scores
        # Each class starts with the votes of the pairs in which it is first, and the pairs whose
        # second class wins then move theirs.
        signs = self._signs_in_pairs()
        votes = (signs < 0).sum(axis=0) + (scores >= 0).astype(float) @ signs
        return votes.argmax(axis=-1)

    def _signs_in_pairs(self) -> Array:
        """Return (n_outputs, n_classes) −1 for a pair's first class, 1 for its second, else 0."""
        signs = np.zeros((self.n_outputs, self.n_classes))
        for output, (first, second) in enumerate(self._pairs):
            signs[output, first] = -1
            signs[output, second] = 1
        return signs

    def _fit_to_kernel(
        self, X: Array, kernel: Array, rows: Array, y: Array, value: float, unequal: bool
    ) -> Arrays:
        """Return the state for one target and one C.

        At its `rows`, the `kernel` has the inner products of X + c, for the features X, (n_train,
        n_features), and some row c.
        """
        products, intercepts = self._fit_machines(
            kernel,
            rows,
            targets=y[:, None],
            grid=np.array([[value]]),
            unequal=np.array([unequal]),
            readout=np.eye(len(kernel)),
        )
        duals = products[0, 0][:, rows].T
        # The intercepts must gain the weights' product with c, which is dualsᵀ X c. With the mean
        # row m, X c is (X + c)(m + c) − X m but for a constant, and the duals sum to 0.
        with_c = kernel[:, rows].mean(axis=1)[rows] - X @ X.mean(axis=0)
        return {"coefficients": X.T @ duals, "intercepts": intercepts[0, 0] + with_c @ duals}

    def _fit_machines(
        self,
        kernel: Array,
        rows: Array,
        targets: Array,
        grid: Array,
        unequal: Array,
        *,
        readout: Array,
    ) -> tuple[Array, Array]:
        """Return the `products` that `fit_machines` describes, and each target's intercepts."""
        from graphfmri.numerics.solvers.support_vectors import fit_machines

        # Dividing the target and C by a unit does so to the solution, if epsilon is in that unit.
        units = self._target_units(targets)
        products, intercepts, fair_intercepts = fit_machines(
            kernel, rows, targets / units, grid / units, pairs=self._pairs, readout=readout
        )
        products *= units[:, None, None]
        return products, np.where(unequal[:, None], fair_intercepts, intercepts) * units[:, None]

    def _target_units(self, targets: Array) -> Array:
        """Return (n_targets,) the unit of epsilon: a quantity's SD under `auto`, and else 1."""
        if self.n_classes or self.C != "auto":
            return np.ones(targets.shape[1])
        sds = targets.std(axis=0)
        return np.where(sds > 0, sds, 1)


def _kernel_of(view: FoldView) -> tuple[Array, Array, Array]:
    """Return a kernel, the training rows' positions in it, and its rows' products with the test's.

    The kernel is (n_rows, n_rows), and the products are (n_rows, n_test).
    Where the features were centred changes none of an SVM's scores. So if that is all that a view
    does, its space's Gram matrix serves the fold and all its inner folds. The solver then reads
    only the training rows' inner products with each other.
    """
    n_rows = view.space.plain.n_rows
    mostly_trains = 2 * len(view.train) >= n_rows  # or most of that matrix would be wasted
    if view.only_centres and mostly_trains:
        gram = view.space.gram
        tests_all = np.array_equal(view.test, np.arange(n_rows))
        return gram, view.train, gram if tests_all else gram.take(view.test, axis=1)
    train_kernel, test_kernel = view.kernel
    return train_kernel, np.arange(len(view.train)), test_kernel.T
