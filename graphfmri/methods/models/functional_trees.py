"""Functional trees (Gama 2004) as Weka builds them, and AdaBoost.M1 by resampling."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.model import Model
from graphfmri.numerics.solvers import tree_kernels
from graphfmri.numerics.solvers.tree_kernels import EPSILON
from graphfmri.options import Count

_CONFIDENCE = 0.1
_Z = NormalDist().inv_cdf(1 - _CONFIDENCE)
_FEWEST_ROWS_TO_BOOST = 5
_DRAWS_PER_ROUND = 10


class FunctionalTrees(Model):
    """Functional trees, boosted by resampling."""

    problems = ("classification",)
    citations = ("Gama J (2004). Functional trees. Machine Learning 55, 219-250.",)
    method: Literal["functional_trees"] = "functional_trees"
    trees: Annotated[int, Field(ge=1, le=10_000)] = 21
    """Rounds of boosting; 1 is a single tree on all rows."""
    min_leaf: Count = 5
    """The fewest rows on either side of a split."""

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        trees, min_leaf = self.trees, self.min_leaf
        boosted = BoostedFunctionalTrees(trees, min_leaf, random_state=self._seed)
        fitted = (boosted if trees > 1 else FunctionalTreeClassifier(min_leaf)).fit(X, y)
        return {**fitted.forest_, "classes": fitted.classes_}

    def decide(self, state: Arrays, X: Array) -> Array:
        return self._by_class(forest_probabilities(state, X) - 0.5, state["classes"])


@dataclass
class _Node:
    error: float
    majority: int = -1  # −1 where the logistic model decides, or splits
    terms: tuple[Array, Array] | None = None
    split: int = -1  # class probabilities come first, then the features
    threshold: float = 0.0
    children: list["_Node"] = field(default_factory=list)


class _Grower:
    """Grows pruned trees on any bootstrap sample of one training set, which it sorts once."""

    def __init__(self, X: Array, y: Array, n_classes: int, min_leaf: int, rounds: int) -> None:
        self.X, self.y, self.n_classes = X, y, n_classes
        self.min_leaf, self.rounds = min_leaf, rounds
        self.sorted = _sort_columns(X)

    def grow(self, counts: Array) -> Arrays:
        nodes = [self._grow(counts, np.zeros((len(self.X), self.n_classes)))]
        links = []
        for node in nodes:  # breadth first: the list grows as it is read
            children = [len(nodes), len(nodes) + 1] if node.children else [-1, -1]
            links.append([*children, node.split, node.majority])
            nodes += node.children
        shape = (self.rounds, self.n_classes)
        terms = [node.terms or (np.zeros(shape, np.int64), np.zeros((*shape, 2))) for node in nodes]
        return {
            "links": np.array(links),
            "thresholds": np.array([node.threshold for node in nodes]),
            "features": np.array([features for features, _ in terms]),
            "lines": np.array([lines for _, lines in terms]),
        }

    def _grow(self, counts: Array, inherited: Array) -> _Node:
        sizes = np.bincount(self.y, counts, self.n_classes)
        n = int(sizes.sum())
        leaf = _Node(_error_bound(n, n - sizes.max()), majority=int(sizes.argmax()))
        if sizes.max() == n or n < 2 * self.min_leaf:
            return leaf

        rows = np.flatnonzero(counts)
        scores, own = inherited.copy(), inherited[rows]
        terms = None
        if n >= _FEWEST_ROWS_TO_BOOST:
            terms = tree_kernels.logit_boost(
                self.X[rows], self.y[rows], counts[rows], own, self.rounds
            )
        scores[rows] = own
        probabilities = softmax(scores, axis=1)

        min_side = 0.1 * n / self.n_classes
        min_side = self.min_leaf if min_side <= self.min_leaf else min(min_side, 25)
        cuts = np.vstack(
            [
                tree_kernels.best_cuts(*columns, self.y, counts, self.n_classes, float(min_side))
                for columns in (_sort_columns(probabilities), self.sorted)
            ]
        )
        split = tree_kernels.choose_cut(cuts)
        if split < 0:
            return leaf

        threshold = cuts[split, 2]
        constructed = split < self.n_classes
        values = probabilities[:, split] if constructed else self.X[:, split - self.n_classes]
        sides = [counts * (values < threshold + EPSILON), counts * (values >= threshold + EPSILON)]
        children = [self._grow(side, scores) for side in sides]
        tree_error = (
            sum(s.sum() * child.error for s, child in zip(sides, children, strict=True)) / n
        )
        model_error = _error_bound(n, counts @ (probabilities.argmax(axis=1) != self.y))
        if leaf.error < min(tree_error, model_error) + EPSILON:
            return leaf
        if model_error < tree_error + EPSILON:
            return _Node(model_error, terms=terms)
        return _Node(tree_error, -1, terms, split, threshold, children)


def _sort_columns(X: Array) -> tuple[Array, Array]:
    columns = np.ascontiguousarray(X.T)
    order = np.argsort(columns, axis=1)
    return np.take_along_axis(columns, order, axis=1), order.astype(np.int32)


def _error_bound(n: int, errors: float) -> float:
    """C4.5's pessimistic estimate of the error rate."""
    if errors == 0:
        return 1 - _CONFIDENCE ** (1 / n)
    if errors + 0.5 >= n:
        return 1.0
    rate = (errors + 0.5) / n
    margin = _Z * np.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    return float((rate + _Z**2 / (2 * n) + margin) / (1 + _Z**2 / n))


def _join(trees: list[Arrays], votes: list[float]) -> Arrays:
    forest = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    roots = np.cumsum([0, *(len(tree["links"]) for tree in trees[:-1])])
    return {**forest, "roots": roots, "votes": np.array(votes)}


def forest_probabilities(forest: Arrays, X: Array) -> Array:
    """One tree's own probabilities, or the softmax of several trees' votes."""
    X = np.ascontiguousarray(X, dtype=float)
    nodes = [forest[name] for name in ("links", "thresholds", "features", "lines")]
    trees = [tree_kernels.tree_probabilities(X, root, *nodes) for root in forest["roots"]]
    if len(trees) == 1:
        return trees[0]
    tally = np.zeros_like(trees[0])
    for probabilities, vote in zip(trees, forest["votes"], strict=True):
        tally[np.arange(len(X)), probabilities.argmax(axis=1)] += vote
    return softmax(tally, axis=1)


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
        X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        if self.min_leaf < 1:
            raise ValueError(f"min_leaf must be at least 1, not {self.min_leaf}")
        self.classes_, codes = np.unique(y, return_inverse=True)
        grower = _Grower(X, codes, len(self.classes_), self.min_leaf, self.iterations)
        self.forest_ = self._grow(grower)
        return self

    def predict_proba(self, X: Array) -> Array:
        check_is_fitted(self)
        return forest_probabilities(self.forest_, validate_data(self, X, reset=False))

    def predict(self, X: Array) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _grow(self, grower: _Grower) -> Arrays:
        return _join([grower.grow(np.ones(len(grower.X), np.int64))], [1.0])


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

    def _grow(self, grower: _Grower) -> Arrays:
        if self.trees < 1:
            raise ValueError(f"trees must be at least 1, not {self.trees}")
        random = check_random_state(self.random_state)
        n_rows = len(grower.X)
        weights = np.full(n_rows, 1 / n_rows)
        trees: list[Arrays] = []
        votes: list[float] = []
        while len(trees) < self.trees:
            for _ in range(_DRAWS_PER_ROUND):
                tree = grower.grow(random.multinomial(n_rows, weights))
                predicted = forest_probabilities(_join([tree], [1.0]), grower.X).argmax(axis=1)
                wrong = predicted != grower.y
                error = weights[wrong].sum()
                if error >= EPSILON:
                    break
            if not EPSILON <= error <= 0.5 - EPSILON:
                return _join(trees or [tree], votes or [1.0])
            odds = (1 - error) / error
            trees.append(tree)
            votes.append(np.log(odds))
            weights[wrong] *= odds
            weights /= weights.sum()
        return _join(trees, votes)
