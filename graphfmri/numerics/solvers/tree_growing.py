"""Functional trees (Gama 2004) as Weka grows and prunes them.

Each node has a logistic model: its parent's, with some more rounds of LogitBoost on its own rows.
A node may split on a feature, or on a class's probability under that model. A leaf predicts with
its model, or else gives its majority class.

A tree is four arrays with a first axis of nodes, the root first. Saved models hold them.

- `links`, (n_nodes, 4): the left and the right child, the variable split on, and the majority
  class, each `NONE` where it does not apply. The variables are the classes' probabilities, and
  then the features.
- `thresholds`, (n_nodes,): a row goes left if its value is at most this.
- `features`, (n_nodes, n_rounds, n_classes): the feature that each round fits for each class.
- `lines`, (n_nodes, n_rounds, n_classes, 2): that fit's intercept and slope.

A forest joins those of its trees, and adds `roots` and `votes`, each (n_trees,). A child's number
still counts from its own tree's root.
"""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from scipy.special import softmax

from graphfmri.arrays import Array, Arrays
from graphfmri.numerics.solvers import tree_kernels
from graphfmri.numerics.solvers.tree_kernels import EPSILON, NONE, THRESHOLD

# These are all Weka's values, which the tests compare with.
_CONFIDENCE = 0.1  # of the bound on a node's error rate, by which it is pruned
_Z = NormalDist().inv_cdf(1 - _CONFIDENCE)
_FEWEST_ROWS_TO_BOOST = 5
_SHARE_OF_A_CLASS_ON_A_SIDE = 0.1
_MOST_ROWS_REQUIRED_ON_A_SIDE = 25


@dataclass
class _Node:
    error: float
    """A pessimistic estimate of its error rate, with all that lies below it."""
    majority: int = NONE
    """The class of a leaf that has no logistic model."""
    terms: tuple[Array, Array] | None = None
    """The `features` and `lines` that it adds to its parent's model."""
    variable: int = NONE
    threshold: float = 0.0
    children: list["_Node"] = field(default_factory=list)


class TreeGrower:
    """Grows pruned trees on any bootstrap sample of one training set, which it sorts once."""

    def __init__(self, X: Array, y: Array, *, n_classes: int, min_leaf: int, n_rounds: int) -> None:
        """X is (n_rows, n_features) in C order, and y (n_rows,) has codes from 0."""
        self.X = X
        self.y = y
        self._n_classes = n_classes
        self._min_leaf = min_leaf
        self._n_rounds = n_rounds
        self._sorted_features = _sorted_variables(X)

    def grow(self, counts: Array) -> Arrays:
        """Return the tree of a sample that has each row as often as `counts`, (n_rows,), says."""
        root = self._grow_node(counts, parent_scores=np.zeros((len(self.X), self._n_classes)))
        return self._as_arrays(root)

    def _grow_node(self, counts: Array, parent_scores: Array) -> _Node:
        """Return the best of three nodes for these rows: a class, a logistic model or a split."""
        class_sizes = np.bincount(self.y, weights=counts, minlength=self._n_classes)
        n_rows = int(class_sizes.sum())
        majority_error = _error_bound(n_rows, n_errors=n_rows - class_sizes.max())
        majority_leaf = _Node(majority_error, majority=int(class_sizes.argmax()))
        if class_sizes.max() == n_rows or n_rows < 2 * self._min_leaf:
            return majority_leaf

        terms, scores = self._boost(counts, parent_scores)
        probabilities = softmax(scores, axis=1)
        cuts = self._best_cuts(counts, probabilities)
        variable = tree_kernels.choose_cut(cuts)
        if variable == NONE:
            return majority_leaf

        threshold = cuts[variable, THRESHOLD]
        if variable < self._n_classes:
            values = probabilities[:, variable]
        else:
            values = self.X[:, variable - self._n_classes]
        goes_left = values < threshold + EPSILON
        left_counts = np.where(goes_left, counts, 0)
        right_counts = np.where(goes_left, 0, counts)
        left = self._grow_node(left_counts, scores)
        right = self._grow_node(right_counts, scores)

        # Prune. At a tie the simpler node wins.
        split_error = (left_counts.sum() * left.error + right_counts.sum() * right.error) / n_rows
        model_is_wrong = probabilities.argmax(axis=1) != self.y
        model_error = _error_bound(n_rows, n_errors=counts @ model_is_wrong)
        if majority_error < min(split_error, model_error) + EPSILON:
            return majority_leaf
        if model_error < split_error + EPSILON:
            return _Node(model_error, terms=terms)
        return _Node(
            split_error, terms=terms, variable=variable, threshold=threshold, children=[left, right]
        )

    def _boost(
        self, counts: Array, parent_scores: Array
    ) -> tuple[tuple[Array, Array] | None, Array]:
        """Return a node's `terms`, and (n_rows, n_classes) scores that include them in its rows."""
        if counts.sum() < _FEWEST_ROWS_TO_BOOST:
            return None, parent_scores
        rows = np.flatnonzero(counts)
        node_scores = parent_scores[rows]  # a copy, which `logit_boost` updates
        terms = tree_kernels.logit_boost(
            self.X[rows], self.y[rows], counts[rows], node_scores, self._n_rounds
        )
        scores = parent_scores.copy()
        scores[rows] = node_scores
        return terms, scores

    def _best_cuts(self, counts: Array, probabilities: Array) -> Array:
        """Return (n_classes + n_features, 3) the best cut of each variable in a node."""
        # C4.5 asks for a tenth of an average class on either side, within limits.
        share = _SHARE_OF_A_CLASS_ON_A_SIDE * int(counts.sum()) / self._n_classes
        if share <= self._min_leaf:
            min_side = float(self._min_leaf)
        else:
            min_side = float(min(share, _MOST_ROWS_REQUIRED_ON_A_SIDE))
        cuts = [
            tree_kernels.best_cuts(values, order, self.y, counts, self._n_classes, min_side)
            for values, order in (_sorted_variables(probabilities), self._sorted_features)
        ]
        return np.vstack(cuts)

    def _as_arrays(self, root: _Node) -> Arrays:
        """Return the tree below `root`, with its nodes numbered breadth first."""
        nodes = [root]
        links = []
        for node in nodes:  # the list grows as it is read
            children = [len(nodes), len(nodes) + 1] if node.children else [NONE, NONE]
            links.append([*children, node.variable, node.majority])
            nodes += node.children
        shape = (self._n_rounds, self._n_classes)
        no_terms = (np.zeros(shape, np.int64), np.zeros((*shape, 2)))
        terms = [node.terms or no_terms for node in nodes]
        return {
            "links": np.array(links),
            "thresholds": np.array([node.threshold for node in nodes]),
            "features": np.array([features for features, _ in terms]),
            "lines": np.array([lines for _, lines in terms]),
        }


def _sorted_variables(X: Array) -> tuple[Array, Array]:
    """Return each variable's sorted values and their rows in X, both (n_variables, n_rows)."""
    variables = np.ascontiguousarray(X.T)
    order = np.argsort(variables, axis=1)
    return np.take_along_axis(variables, order, axis=1), order.astype(np.int32)


def _error_bound(n_rows: int, n_errors: float) -> float:
    """Return C4.5's pessimistic estimate of an error rate, which is an upper confidence limit.

    Without errors it is exact: the rate p with (1 − p)ⁿ = `_CONFIDENCE`. Otherwise it is Wilson's
    limit, with half an error added for continuity.
    """
    if n_errors == 0:
        return 1 - _CONFIDENCE ** (1 / n_rows)
    if n_errors + 0.5 >= n_rows:
        return 1.0
    rate = (n_errors + 0.5) / n_rows
    margin = _Z * np.sqrt(rate * (1 - rate) / n_rows + _Z**2 / (4 * n_rows**2))
    return float((rate + _Z**2 / (2 * n_rows) + margin) / (1 + _Z**2 / n_rows))


def forest_of(trees: list[Arrays], votes: list[float]) -> Arrays:
    """Return the forest in which each of the `trees` has a vote of that weight."""
    nodes = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    sizes = [len(tree["links"]) for tree in trees]
    return nodes | {"roots": np.cumsum([0, *sizes[:-1]]), "votes": np.array(votes)}


def forest_of_one(tree: Arrays) -> Arrays:
    """Return one tree in the form that `forest_probabilities` takes."""
    return forest_of([tree], votes=[1.0])


def forest_probabilities(forest: Arrays, X: Array) -> Array:
    """Return (n_rows, n_classes) a single tree's probabilities, or the softmax of trees' votes."""
    X = np.ascontiguousarray(X, dtype=float)
    by_tree = [
        tree_kernels.tree_probabilities(
            X, root, forest["links"], forest["thresholds"], forest["features"], forest["lines"]
        )
        for root in forest["roots"]
    ]
    if len(by_tree) == 1:
        return by_tree[0]
    tally = np.zeros_like(by_tree[0])
    for probabilities, vote in zip(by_tree, forest["votes"], strict=True):
        tally[np.arange(len(X)), probabilities.argmax(axis=1)] += vote
    return softmax(tally, axis=1)
