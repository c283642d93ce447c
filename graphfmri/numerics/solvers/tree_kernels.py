"""The compiled inner loops of functional trees. `tree_growing.py` describes a tree's arrays.

A row's count is how often it is in the node, so a bootstrap sample needs no copy and no new sort.
The tolerances are Weka's, so that ties fall as they do there.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled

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


@compiled(nogil=True)
def _softmax(scores: Array) -> Array:
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()


@compiled(nogil=True)
def _add_terms(scores: Array, row: Array, features: Array, lines: Array) -> None:
    """Add boosting rounds to one row's class scores, (n_classes,), in place.

    `features` is (n_rounds, n_classes), and `lines` holds an intercept and a slope for each. Of K
    classes, a round's fits f add (K − 1) / K (f − mean f), as in Friedman et al. (2000).
    """
    n_classes = len(scores)
    shrink = (n_classes - 1) / n_classes
    for round_ in range(len(features)):
        total = 0.0
        for k in range(n_classes):
            fitted = lines[round_, k, 0] + lines[round_, k, 1] * row[features[round_, k]]
            scores[k] += shrink * fitted
            total += fitted
        for k in range(n_classes):
            scores[k] -= shrink * total / n_classes


@compiled(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _best_line(
    X: Array, weights: Array, responses: Array, workspace: Array
) -> tuple[int, float, float]:
    """Return the feature, intercept and slope of the best weighted fit to a single feature.

    The feature is `NONE` if none varies. `workspace`, (3, n_features), is overwritten.
    """
    total_weight = weights.sum()
    if not total_weight > 0:
        return NONE, 0.0, 0.0
    mean_response = (weights * responses).sum() / total_weight
    workspace[:] = 0
    means = workspace[0]
    squares = workspace[1]
    products = workspace[2]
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


@compiled(nogil=True, error_model="numpy")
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
    shifted = np.empty_like(X)  # so that a constant feature has a variance of exactly 0
    for i in range(n_rows):
        for j in range(X.shape[1]):
            shifted[i, j] = X[i, j] - X[0, j]
    workspace = np.empty((3, X.shape[1]))
    probabilities = np.empty_like(scores)
    weights = np.empty(n_rows)
    responses = np.empty(n_rows)
    n_fitted = 1 if n_classes == 2 else n_classes  # of two, the second's fit mirrors the first's

    for round_ in range(n_rounds):
        for i in range(n_rows):
            probabilities[i] = _softmax(scores[i])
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
            if feature == NONE:  # this round and the rest add nothing
                lines[round_] = 0
                return features, lines
            features[round_, k] = feature
            lines[round_, k, 0] = intercept - slope * X[0, feature]  # undoes the shift
            lines[round_, k, 1] = slope
        if n_classes == 2:
            features[round_, 1] = features[round_, 0]
            lines[round_, 1] = -lines[round_, 0]
        for i in range(n_rows):
            _add_terms(scores[i], X[i], features[round_ : round_ + 1], lines[round_ : round_ + 1])
    return features, lines


@compiled(nogil=True, error_model="numpy")
def best_cuts(
    values: Array, order: Array, y: Array, counts: Array, n_classes: int, min_side: float
) -> Array:
    """Return (n_variables, 3) the gain, gain ratio and threshold of each variable's best cut.

    `values` is (n_variables, n_rows), sorted for each variable, and `order` gives their rows. A cut
    must leave `min_side` rows on either side. The gain is 0 where none does.

    The gain is the fall in the class's entropy, in bits for each row. As in C4.5 it is corrected
    for the choice among m cuts by log₂(m) / n, and its ratio is to the entropy of the sides' sizes.
    """
    class_sizes = np.zeros(n_classes, np.int64)
    for i in range(len(y)):
        class_sizes[y[i]] += counts[i]
    n = class_sizes.sum()
    # n rows in classes of n_k have a total entropy of n log n − Σ n_k log n_k. Counts are whole
    # numbers, so the logarithms can be looked up.
    log2 = np.log2(np.maximum(np.arange(n + 1), 1))
    xlogx = np.arange(n + 1) * log2
    entropy_before = xlogx[n] - xlogx[class_sizes].sum()

    cuts = np.zeros((len(values), 3))
    left_sizes = np.empty(n_classes, np.int64)
    present = np.empty(len(y), np.int64)  # the sorted positions of the rows that the node has
    for variable in range(len(values)):
        n_present = 0
        for position in range(len(y)):
            # Without an `if`, since a processor cannot predict which rows a bootstrap has.
            present[n_present] = position
            n_present += counts[order[variable, position]] > 0

        # Move the rows to the left side one by one, and try a cut after each.
        left_sizes[:] = 0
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
            corrected_gain = best_gain - log2[n_cuts]
            entropy_of_sides = xlogx[n] - xlogx[best_n_left] - xlogx[n - best_n_left]
            cuts[variable, _GAIN] = corrected_gain / n
            cuts[variable, _GAIN_RATIO] = corrected_gain / entropy_of_sides
            cuts[variable, THRESHOLD] = threshold
    return cuts


@compiled(nogil=True)
def choose_cut(cuts: Array) -> int:
    """Return the variable with the best gain ratio among those with at least the mean gain.

    That is C4.5's rule: the ratio alone would favour very uneven cuts. `NONE` if no cut gains.
    """
    gaining = np.flatnonzero(cuts[:, _GAIN] > EPSILON)
    if len(gaining) == 0:
        return NONE
    least_gain = cuts[gaining, _GAIN].mean() - _GAIN_SLACK
    best = NONE
    best_ratio = 0.0
    for variable in gaining:
        ratio = cuts[variable, _GAIN_RATIO]
        if cuts[variable, _GAIN] >= least_gain and ratio > best_ratio + EPSILON:
            best = int(variable)
            best_ratio = ratio
    return best


@compiled(nogil=True)
def tree_probabilities(
    X: Array, root: int, links: Array, thresholds: Array, features: Array, lines: Array
) -> Array:
    """Return (n_rows, n_classes) the probabilities from the tree at a forest's node `root`."""
    n_classes = features.shape[2]
    probabilities = np.zeros((len(X), n_classes))
    for i in range(len(X)):
        node = root
        scores = np.zeros(n_classes)
        while links[node, _MAJORITY] == NONE:
            _add_terms(scores, X[i], features[node], lines[node])
            if links[node, _LEFT] == NONE:  # a leaf with a logistic model
                break
            variable = links[node, _VARIABLE]
            is_a_class = variable < n_classes
            value = _softmax(scores)[variable] if is_a_class else X[i, variable - n_classes]
            side = _LEFT if value < thresholds[node] + EPSILON else _RIGHT
            node = root + links[node, side]
        if links[node, _MAJORITY] == NONE:
            probabilities[i] = _softmax(scores)
        else:
            probabilities[i, links[node, _MAJORITY]] = 1
    return probabilities
