"""The compiled inner loops of functional trees. `tree_growing.py` describes a tree's arrays.

A row's count is how often it is in the node, so a bootstrap sample needs no copy and no new sort.
The tolerances are Weka's, so that ties fall as they do there.

Each function that Python calls makes the arrays for its loops, which compile faster without that.
"""

import math

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled_into_callers, compiled_loops

EPSILON = 1e-6
"""Numbers that differ by less count as equal."""
NONE = -1
"""In place of the number of a node, a variable or a class."""

# The places in a node's `links`.
_LEFT = 0
_RIGHT = 1
_VARIABLE = 2
_MAJORITY = 3

# The places in a cut.
_GAIN = 0
_GAIN_RATIO = 1
THRESHOLD = 2

_MAX_RESPONSE = 3.0  # LogitBoost's working response is unbounded for a row that it gets wrong
_MIN_DIFFERENCE = 1e-5  # no cut is made between values that are closer
_GAIN_SLACK = 1e-3  # a gain that is this far below the mean still reaches it


@compiled_into_callers
def _softmax(scores: Array, probabilities: Array) -> None:
    """Fill in the `probabilities` of one row's class `scores`, both (n_classes,)."""
    highest = -np.inf
    for k in range(len(scores)):
        if scores[k] > highest:
            highest = scores[k]
    total = 0.0
    for k in range(len(scores)):
        probabilities[k] = math.exp(scores[k] - highest)
        total += probabilities[k]
    for k in range(len(scores)):
        probabilities[k] /= total


@compiled_into_callers
def _add_terms(scores: Array, row: Array, features: Array, lines: Array) -> None:
    """Add a boosting round to one row's class scores, (n_classes,), in place.

    `features` is (n_classes,), and `lines` holds an intercept and a slope for each. Of K classes,
    the round's fits f add (K − 1) / K (f − mean f), as in Friedman et al. (2000).
    """
    n_classes = len(scores)
    shrink = (n_classes - 1) / n_classes
    total = 0.0
    for k in range(n_classes):
        fitted = lines[k, 0] + lines[k, 1] * row[features[k]]
        scores[k] += shrink * fitted
        total += fitted
    for k in range(n_classes):
        scores[k] -= shrink * total / n_classes


@compiled_into_callers
def _best_line(
    X: Array, weights: Array, responses: Array, workspace: Array
) -> tuple[int, float, float]:
    """Return the feature, intercept and slope of the best weighted fit to a single feature.

    The feature is `NONE` if none varies. `workspace`, (3, n_features), is overwritten.
    """
    total_weight = 0.0
    total_response = 0.0
    for i in range(len(X)):
        total_weight += weights[i]
        total_response += weights[i] * responses[i]
    if not total_weight > 0:
        return NONE, 0.0, 0.0
    mean_response = total_response / total_weight
    means = workspace[0]
    squares = workspace[1]
    products = workspace[2]
    for j in range(len(means)):
        means[j] = squares[j] = products[j] = 0.0
    # Most of a tree's time goes here. The inner loops run along a row, so that they vectorise.
    for i in range(len(X)):
        row = X[i]
        share = weights[i] / total_weight
        for j in range(len(row)):
            means[j] += share * row[j]
    for i in range(len(X)):
        row = X[i]
        weight = weights[i]
        weighted_response = weight * (responses[i] - mean_response)
        for j in range(len(row)):
            deviation = row[j] - means[j]
            squares[j] += weight * deviation * deviation
            products[j] += weighted_response * deviation

    # A feature's line explains products² / squares of the responses' sum of squares.
    best = NONE
    most_explained = -1.0
    for j in range(len(means)):
        if squares[j] > 0 and products[j] * products[j] > most_explained * squares[j]:
            best = j
            most_explained = products[j] * products[j] / squares[j]
    if best == NONE:
        return NONE, 0.0, 0.0
    slope = products[best] / squares[best]
    return best, mean_response - slope * means[best], slope


def logit_boost(
    X: Array, y: Array, counts: Array, scores: Array, n_rounds: int
) -> tuple[Array, Array]:
    """Return the `features` and `lines` of `n_rounds` rounds of LogitBoost on a node's rows.

    It goes on from `scores`, (n_rows, n_classes), and updates them in place. In each round and for
    each class, a line is fitted to the working responses z = (t − p) / (p (1 − p)), with weights
    (t − p) / z. Here t is 1 for the class's own rows and else 0, and p is its probability so far.
    """
    n_rows, n_classes = scores.shape
    features = np.zeros((n_rounds, n_classes), np.int64)
    lines = np.zeros((n_rounds, n_classes, 2))
    n_complete = _boost(
        X,
        y,
        counts,
        scores,
        features,
        lines,
        shifted=X - X[0],  # so that a constant feature has a variance of exactly 0
        probabilities=np.empty_like(scores),
        weights=np.empty(n_rows),
        responses=np.empty(n_rows),
        workspace=np.empty((3, X.shape[1])),
    )
    lines[n_complete:] = 0
    return features, lines


@compiled_loops
def _boost(
    X: Array,
    y: Array,
    counts: Array,
    scores: Array,
    features: Array,
    lines: Array,
    shifted: Array,
    probabilities: Array,
    weights: Array,
    responses: Array,
    workspace: Array,
) -> int:
    """Fill in `features` and `lines`. Return the number of rounds before no feature varied."""
    n_rows, n_classes = scores.shape
    n_rounds = len(features)
    n_fitted = 1 if n_classes == 2 else n_classes  # of two, the second's fit mirrors the first's

    for round_ in range(n_rounds):
        for i in range(n_rows):
            _softmax(scores[i], probabilities[i])
        for k in range(n_fitted):
            for i in range(n_rows):
                p = probabilities[i, k]
                if y[i] == k:
                    responses[i] = min(1 / p, _MAX_RESPONSE)
                    weights[i] = counts[i] * (1 - p) / responses[i]
                else:
                    responses[i] = max(-1 / (1 - p), -_MAX_RESPONSE)
                    weights[i] = counts[i] * -p / responses[i]
            feature, intercept, slope = _best_line(shifted, weights, responses, workspace)
            if feature == NONE:
                return round_
            features[round_, k] = feature
            lines[round_, k, 0] = intercept - slope * X[0, feature]  # undoes the shift
            lines[round_, k, 1] = slope
        if n_classes == 2:
            features[round_, 1] = features[round_, 0]
            lines[round_, 1, 0] = -lines[round_, 0, 0]
            lines[round_, 1, 1] = -lines[round_, 0, 1]
        for i in range(n_rows):
            _add_terms(scores[i], X[i], features[round_], lines[round_])
    return n_rounds


def best_cuts(
    values: Array, order: Array, y: Array, counts: Array, n_classes: int, min_side: float
) -> Array:
    """Return (n_variables, 3) the gain, gain ratio and threshold of each variable's best cut.

    `values` is (n_variables, n_rows), sorted for each variable, and `order` gives their rows. A cut
    must leave `min_side` rows on either side. The gain is 0 where none does.

    The gain is the fall in the class's entropy, in bits for each row. As in C4.5 it is corrected
    for the choice among m cuts by log₂(m) / n, and its ratio is to the entropy of the sides' sizes.
    """
    cuts = np.zeros((len(values), 3))
    _find_cuts(
        values,
        order,
        y,
        counts,
        min_side,
        cuts,
        class_sizes=np.zeros(n_classes, np.int64),
        left_sizes=np.empty(n_classes, np.int64),
        present=np.empty(len(y), np.int64),
        xlogx=np.zeros(counts.sum() + 1),
    )
    return cuts


@compiled_loops
def _find_cuts(
    values: Array,
    order: Array,
    y: Array,
    counts: Array,
    min_side: float,
    cuts: Array,
    class_sizes: Array,
    left_sizes: Array,
    present: Array,
    xlogx: Array,
) -> None:
    """Fill in the `cuts`, which start as zeros, as do `class_sizes` and `xlogx`."""
    n_classes = len(class_sizes)
    n = len(xlogx) - 1
    for i in range(len(y)):
        class_sizes[y[i]] += counts[i]
    # n rows in classes of n_k have a total entropy of n log n − Σ n_k log n_k. Counts are whole
    # numbers, so the logarithms can be looked up.
    for count in range(1, n + 1):
        xlogx[count] = count * math.log2(count)
    entropy_before = xlogx[n]
    for k in range(n_classes):
        entropy_before -= xlogx[class_sizes[k]]

    for variable in range(len(values)):
        # Find the sorted positions of the rows that the node has.
        n_present = 0
        for position in range(len(y)):
            # Without an `if`, since a processor cannot predict which rows a bootstrap has.
            present[n_present] = position
            n_present += counts[order[variable, position]] > 0

        # Move the rows to the left side one by one, and try a cut after each.
        for k in range(n_classes):
            left_sizes[k] = 0
        n_left = 0
        n_cuts = 0
        best_n_left = 0
        best_gain = 0.0
        threshold = 0.0
        for index in range(n_present - 1):
            row = order[variable, present[index]]
            value = values[variable, present[index]]
            left_sizes[y[row]] += counts[row]
            n_left += counts[row]
            if n - n_left < min_side:
                break
            if n_left < min_side:
                continue
            if not value + _MIN_DIFFERENCE < values[variable, present[index + 1]]:
                continue
            n_cuts += 1
            entropy_after = xlogx[n_left] + xlogx[n - n_left]
            for k in range(n_classes):
                entropy_after -= xlogx[left_sizes[k]] + xlogx[class_sizes[k] - left_sizes[k]]
            if entropy_before - entropy_after > best_gain + EPSILON * n:
                best_gain = entropy_before - entropy_after
                best_n_left = n_left
                threshold = value

        if best_n_left > 0:
            corrected_gain = best_gain - math.log2(n_cuts)
            entropy_of_sides = xlogx[n] - xlogx[best_n_left] - xlogx[n - best_n_left]
            cuts[variable, _GAIN] = corrected_gain / n
            cuts[variable, _GAIN_RATIO] = corrected_gain / entropy_of_sides
            cuts[variable, THRESHOLD] = threshold


@compiled_loops
def choose_cut(cuts: Array) -> int:
    """Return the variable with the best gain ratio among those with at least the mean gain.

    That is C4.5's rule: the ratio alone would favour very uneven cuts. `NONE` if no cut gains.
    """
    n_gaining = 0
    total_gain = 0.0
    for variable in range(len(cuts)):
        if cuts[variable, _GAIN] > EPSILON:
            n_gaining += 1
            total_gain += cuts[variable, _GAIN]
    if n_gaining == 0:
        return NONE
    least_gain = total_gain / n_gaining - _GAIN_SLACK
    best = NONE
    best_ratio = 0.0
    for variable in range(len(cuts)):
        gain = cuts[variable, _GAIN]
        ratio = cuts[variable, _GAIN_RATIO]
        if gain > EPSILON and gain >= least_gain and ratio > best_ratio + EPSILON:
            best = variable
            best_ratio = ratio
    return best


def tree_probabilities(
    X: Array, root: int, links: Array, thresholds: Array, features: Array, lines: Array
) -> Array:
    """Return (n_rows, n_classes) the probabilities from the tree at a forest's node `root`."""
    shape = (len(X), features.shape[2])
    probabilities = np.zeros(shape)
    _descend(X, root, links, thresholds, features, lines, probabilities, scores=np.zeros(shape))
    return probabilities


@compiled_loops
def _descend(
    X: Array,
    root: int,
    links: Array,
    thresholds: Array,
    features: Array,
    lines: Array,
    probabilities: Array,
    scores: Array,
) -> None:
    """Take each row down to its leaf, and fill in its `probabilities`. The `scores` start as 0."""
    _, n_rounds, n_classes = features.shape
    for i in range(len(X)):
        node = root
        while links[node, _MAJORITY] == NONE:
            for round_ in range(n_rounds):
                _add_terms(scores[i], X[i], features[node, round_], lines[node, round_])
            _softmax(scores[i], probabilities[i])
            if links[node, _LEFT] == NONE:  # a leaf with a logistic model
                break
            variable = links[node, _VARIABLE]
            is_a_class = variable < n_classes
            value = probabilities[i, variable] if is_a_class else X[i, variable - n_classes]
            side = _LEFT if value < thresholds[node] + EPSILON else _RIGHT
            node = root + links[node, side]
        if links[node, _MAJORITY] != NONE:
            for k in range(n_classes):
                probabilities[i, k] = 1.0 if k == links[node, _MAJORITY] else 0.0
