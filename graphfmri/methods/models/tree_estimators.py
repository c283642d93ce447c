"""Functional trees as scikit-learn estimators, with AdaBoost.M1 by resampling.

`numerics/solvers/tree_growing.py` grows the trees, and describes the arrays of a forest.
"""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from graphfmri.arrays import Array, Arrays
from graphfmri.numerics.solvers.tree_growing import (
    TreeGrower,
    forest_of,
    forest_of_one,
    forest_probabilities,
)
from graphfmri.numerics.solvers.tree_kernels import EPSILON

_DRAWS_PER_ROUND = 10  # as in Weka


class FunctionalTreeClassifier(ClassifierMixin, BaseEstimator):
    """A decision tree with a LogitBoost model at every node, on which it may also split.

    Parameters
    ----------
    min_leaf : int
        The fewest rows on either side of a split. Weka's default of 15 makes the tree a constant
        below 30 rows.
    iterations : int
        LogitBoost rounds at each node.

    Attributes
    ----------
    classes_ : (n_classes,)
    forest_ : dict of arrays, the nodes of all trees
    """

    def __init__(self, min_leaf: int = 5, iterations: int = 15) -> None:
        self.min_leaf = min_leaf
        self.iterations = iterations

    def fit(self, X: Array, y: Array) -> Self:
        """Fit to the features X, (n_samples, n_features), and the classes y, (n_samples,)."""
        X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        if self.min_leaf < 1:
            raise ValueError(f"min_leaf must be at least 1, not {self.min_leaf}")
        self.classes_, codes = np.unique(y, return_inverse=True)
        grower = TreeGrower(
            X, codes, n_classes=len(self.classes_), min_leaf=self.min_leaf, n_rounds=self.iterations
        )
        self.forest_ = self._grow_forest(grower)
        return self

    def predict_proba(self, X: Array) -> Array:
        """Return (n_samples, n_classes) the probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        return forest_probabilities(self.forest_, validate_data(self, X, reset=False))

    def predict(self, X: Array) -> Array:
        """Return (n_samples,) the most probable class of each sample."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def _grow_forest(self, grower: TreeGrower) -> Arrays:
        return forest_of_one(grower.grow(counts=np.ones(len(grower.X), np.int64)))


class BoostedFunctionalTrees(FunctionalTreeClassifier):
    """AdaBoost.M1 over functional trees.

    Each tree is fitted to a weighted bootstrap sample. Reweighting instead would stop after one
    tree on wide data, where a tree makes no training error.

    Parameters
    ----------
    trees : int
        The most rounds; boosting stops early at an error of 0 or one half.
    min_leaf, iterations
        As for `FunctionalTreeClassifier`.
    random_state : int, RandomState or None
    """

    def __init__(
        self,
        trees: int = 21,
        min_leaf: int = 5,
        iterations: int = 15,
        random_state: int | None = None,
    ) -> None:
        super().__init__(min_leaf, iterations)
        self.trees = trees
        self.random_state = random_state

    def _grow_forest(self, grower: TreeGrower) -> Arrays:
        if self.trees < 1:
            raise ValueError(f"trees must be at least 1, not {self.trees}")
        random = check_random_state(self.random_state)
        n_rows = len(grower.X)
        weights = np.full(n_rows, 1 / n_rows)
        trees: list[Arrays] = []
        votes: list[float] = []
        while len(trees) < self.trees:
            tree, is_wrong = _tree_that_errs(grower, weights, random)
            error = weights[is_wrong].sum()
            if not EPSILON <= error <= 0.5 - EPSILON:
                # This tree's vote would be infinite, or not positive. It serves only as the first.
                return forest_of(trees, votes) if trees else forest_of_one(tree)
            odds = (1 - error) / error
            trees.append(tree)
            votes.append(np.log(odds))
            weights[is_wrong] *= odds  # the wrong rows now have half of all weight
            weights /= weights.sum()
        return forest_of(trees, votes)


def _tree_that_errs(
    grower: TreeGrower, weights: Array, random: np.random.RandomState
) -> tuple[Arrays, Array]:
    """Return a tree of a weighted bootstrap sample, and (n_rows,) the rows that it gets wrong.

    A tree without errors would end the boosting, so up to `_DRAWS_PER_ROUND` samples are tried.
    """
    for _ in range(_DRAWS_PER_ROUND):
        tree = grower.grow(counts=random.multinomial(len(weights), weights))
        predicted = forest_probabilities(forest_of_one(tree), grower.X).argmax(axis=1)
        is_wrong = predicted != grower.y
        if weights[is_wrong].sum() >= EPSILON:
            break
    return tree, is_wrong
