"""The linear support vector machine, from a Gram matrix, or from the features of a tall study.

As in `SVC`, each pair of classes has a machine of its own, and the pairs vote. So there is an
output for each pair, which is positive for its second class.

`numerics/solvers/support_vectors.py` fits them. It needs Numba, which is slow to import.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import combinations
from typing import Any, Literal

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import list_in_words
from graphfmri.methods.models.linear import LinearModel
from graphfmri.methods.models.model import Hyperparameter, Output, Size
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.options import Cite, Phrase, phrase

_AUTO_C = (0.01, 0.1, 0.3, 1, 3, 10, 100)  # over the features' total variance

# For each entry of a kernel, as the operations that a matrix product does in that time.
_OPERATIONS_TO_MAKE = 500  # besides the product itself
_OPERATIONS_OF_A_FIT = 300
_OPERATIONS_OF_A_FURTHER_C = 100

# Without a kernel, a row of p features takes 30,000 + 1400 p + 10 p² in each machine, for each C.
_OPERATIONS_OF_A_ROW = 30_000
_OPERATIONS_OF_A_FEATURE = 1400
_PASSES = 10

# Both solvers take as long at about 1,700 rows of 10 features, 3,200 of 122, and 10,000 of 369.
_TALL_ROWS = 1500
_TALL_ROWS_PER_FEATURE = 20
_MOST_ROWS_OF_A_KERNEL = 20_000  # 3.2 GB, of which a fold holds several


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

    def in_words(self, cite: Cite) -> Phrase:
        grid = f"{list_in_words(_AUTO_C)} divided by the features' total variance"
        machine = "a linear support vector machine"
        if self.n_classes > 2:
            machine += " for each pair of classes"
        elif not self.n_classes and self.C == "auto":
            machine = "linear support vector regression (ε = 0.1) on the standardised target"
        elif not self.n_classes:
            machine = "linear support vector regression (ε = 0.1)"
        return phrase(
            "the support vector machine", machine, ", with", self.hyperparameter_in_words("C", grid)
        )

    def is_tall(self, n_train: int, n_features: int) -> bool:
        """Return whether training rows of that size are fitted without a kernel.

        They are if that is quicker for the rows of one machine, such as an average pair of classes.
        Many small machines are quicker with a kernel, but it must not outgrow the memory.
        """
        n_of_a_machine = n_train * 2 / max(self.n_classes, 2)
        n_needed = _TALL_ROWS + _TALL_ROWS_PER_FEATURE * n_features
        return n_of_a_machine >= n_needed or n_train >= max(n_needed, _MOST_ROWS_OF_A_KERNEL)

    def memory(self, size: Size) -> int:
        per_row = 3 * self.n_values * size.n_targets * self.n_outputs
        if size.is_narrow:  # the fold's features and an inner fold's, with their copies
            per_row += 4 * size.n_features
        is_tall = [self.is_tall(n_train, size.n_features) for n_train, _ in self._paths(size)]
        if any(is_tall):  # the solver's copies of them, and its vectors
            per_row += 3 * size.n_features + 60
        if not all(is_tall):
            # The fold's kernel, an inner fold's with its copies, and the solver's own. That is up
            # to twice as wide in regression, which has two variables for each row.
            n_kernels = 5 if self.n_classes else 6
            per_row += n_kernels * size.n_train
        return 8 * size.n_rows * per_row

    def operations(self, size: Size) -> float:
        of_a_target = 0.0
        n_kernels = 0
        for n_train, n_values in self._paths(size):
            if self.is_tall(n_train, size.n_features):
                of_features = _OPERATIONS_OF_A_FEATURE + _PASSES * size.n_features
                of_a_row = _OPERATIONS_OF_A_ROW + size.n_features * of_features
                # Each row is in the machines of its class with every other.
                of_a_target += n_values * n_train * max(self.n_classes - 1, 1) * of_a_row
            else:
                of_an_entry = _OPERATIONS_OF_A_FIT + (n_values - 1) * _OPERATIONS_OF_A_FURTHER_C
                # A regression has two variables for each row. The pairs of k classes, each with
                # 2 / k of the rows, have about twice the kernel's entries between them.
                of_a_target += n_train**2 * (1 if self.n_classes == 2 else 2) * of_an_entry
                n_kernels = n_kernels + 1 if size.refitted else 1

        # The Gram matrix of more features than rows is counted with the steps.
        n_products = size.n_features if size.is_narrow else 0
        of_kernels = n_kernels * size.n_rows**2 * (n_products + _OPERATIONS_TO_MAKE)
        return size.n_targets * of_a_target + of_kernels

    def _paths(self, size: Size) -> list[tuple[int, int]]:
        """Return the numbers of training rows and of values of C, in a fold and each inner fold."""
        n_inner = size.n_inner if self.is_tuned else 0
        n_inner_train = size.n_train * (n_inner - 1) // max(n_inner, 1)
        return [(size.n_train, 1)] + n_inner * [(n_inner_train, self.n_values)]

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.outer(np.array(_AUTO_C) / view.total_variance, self._target_units(targets))

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        (state,) = self.fit_states(X, y, value, unequal=False, regressors=None)
        return state

    def fit_states(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        if self.is_tall(*X.shape):
            return [self._fit_to_features(X, y, value, unequal)]
        return [self._fit_to_kernel(X, X @ X.T, np.arange(len(X)), y, value, unequal)]

    def fit_view(self, view: FoldView, y: Array, value: float, unequal: bool) -> list[Arrays]:
        """Return the state fitted to the very kernel that `solve` uses.

        One that differs by rounding can lead the solver elsewhere within its tolerance.
        """
        if self._is_tall_view(view):
            return [self._fit_to_features(view.features[0], y, value, unequal)]
        kernel, rows, _ = _kernel_of(view)
        return [self._fit_to_kernel(view.features[0], kernel, rows, y, value, unequal)]

    def decide(self, state: Arrays, X: Array) -> Array:
        scores = X @ state["coefficients"] + state["intercepts"]
        return scores if self.n_classes > 2 else scores[:, 0]

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        if self._is_tall_view(view):
            train, test = view.features
            weights, intercepts = self._fit_machines(_on_features(train), targets, grid, unequal)
            products = np.tensordot(weights, test.T, axes=1)
        else:
            solver = _on_kernel(*_kernel_of(view))
            products, intercepts = self._fit_machines(solver, targets, grid, unequal)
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

    def _is_tall_view(self, view: FoldView) -> bool:
        return self.is_tall(len(view.train), min(view.n_selected, view.pca or view.n_selected))

    def _fit_to_features(self, X: Array, y: Array, value: float, unequal: bool) -> Arrays:
        """Return the state for one target and one C, fitted without a kernel."""
        weights, intercepts = self._fit_machines(
            _on_features(X),
            targets=y[:, None],
            grid=np.array([[value]]),
            unequal=np.array([unequal]),
        )
        return {"coefficients": weights[0, 0].T, "intercepts": intercepts[0, 0]}

    def _fit_to_kernel(
        self, X: Array, kernel: Array, rows: Array, y: Array, value: float, unequal: bool
    ) -> Arrays:
        """Return the state for one target and one C.

        At its `rows`, the `kernel` has the inner products of X + c, for the features X, (n_train,
        n_features), and some row c.
        """
        products, intercepts = self._fit_machines(
            _on_kernel(kernel, rows, readout=np.eye(len(kernel))),
            targets=y[:, None],
            grid=np.array([[value]]),
            unequal=np.array([unequal]),
        )
        duals = products[0, 0][:, rows].T
        # The intercepts must gain the weights' product with c, which is dualsᵀ X c. With the mean
        # row m, X c is (X + c)(m + c) − X m but for a constant, and the duals sum to 0.
        with_c = kernel[:, rows].mean(axis=1)[rows] - X @ X.mean(axis=0)
        return {"coefficients": X.T @ duals, "intercepts": intercepts[0, 0] + with_c @ duals}

    def _fit_machines(
        self, solver: Callable[..., Any], targets: Array, grid: Array, unequal: Array
    ) -> tuple[Array, Array]:
        """Return the `products` of the `solver`'s machines, and each target's intercepts."""
        # Dividing the target and C by a unit does so to the solution, if epsilon is in that unit.
        units = self._target_units(targets)
        products, intercepts, fair_intercepts = solver(
            targets / units, grid / units, pairs=self._pairs
        )
        products *= units[:, None, None]
        return products, np.where(unequal[:, None], fair_intercepts, intercepts) * units[:, None]

    def _target_units(self, targets: Array) -> Array:
        """Return (n_targets,) the unit of epsilon: a quantity's SD under `auto`, and else 1."""
        if self.n_classes or self.C != "auto":
            return np.ones(targets.shape[1])
        sds = targets.std(axis=0)
        return np.where(sds > 0, sds, 1)


def _on_kernel(kernel: Array, rows: Array, readout: Array) -> Callable[..., Any]:
    """Return `fit_machines` with these arguments."""
    from graphfmri.numerics.solvers.support_vectors import fit_machines

    return partial(fit_machines, kernel, rows, readout=readout)


def _on_features(X: Array) -> Callable[..., Any]:
    """Return `fit_machines_to_features` with these training rows."""
    from graphfmri.numerics.solvers.support_vectors import fit_machines_to_features

    return partial(fit_machines_to_features, X)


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
