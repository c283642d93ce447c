"""The inner loops of functional trees.

A row's count is how often it is in the node, so a bootstrap sample needs no copy and no new sort.
"""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled

EPSILON = 1e-6
_MAX_RESPONSE = 3.0
_MIN_GAP = 1e-5


@compiled(nogil=True)
def softmax(scores: Array) -> Array:
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()


@compiled(nogil=True)
def add_terms(scores: Array, row: Array, features: Array, lines: Array) -> None:
    """Add boosting rounds to one row's class scores, in place.

    `features` is (n_rounds, n_classes), and `lines` holds an intercept and a slope for each.
    """
    n_classes = len(scores)
    shrink = (n_classes - 1) / n_classes
    for index in range(len(features)):
        total = 0.0
        for k in range(n_classes):
            fitted = lines[index, k, 0] + lines[index, k, 1] * row[features[index, k]]
            scores[k] += shrink * fitted
            total += fitted
        for k in range(n_classes):
            scores[k] -= shrink * total / n_classes


@compiled(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _best_line(
    shifted: Array, weights: Array, responses: Array, sums: Array
) -> tuple[int, float, float]:
    """The feature, intercept and slope of the best weighted one-feature fit; feature −1 if none."""
    total = weights.sum()
    if not total > 0:
        return -1, 0.0, 0.0
    mean_response = (weights * responses).sum() / total
    means, squares, products = sums[0], sums[1], sums[2]
    sums[:] = 0
    for i in range(len(shifted)):
        row, share = shifted[i], weights[i] / total
        for j in range(len(row)):
            means[j] += share * row[j]
    for i in range(len(shifted)):
        row, weight = shifted[i], weights[i]
        residual = weight * (responses[i] - mean_response)
        for j in range(len(row)):
            deviation = row[j] - means[j]
            squares[j] += weight * deviation * deviation
            products[j] += residual * deviation
    best, best_gain = -1, -1.0
    for j in range(len(means)):
        if squares[j] > 0 and products[j] * products[j] > best_gain * squares[j]:
            best, best_gain = j, products[j] * products[j] / squares[j]
    if best < 0:
        return -1, 0.0, 0.0
    slope = products[best] / squares[best]
    return best, mean_response - slope * means[best], slope


@compiled(nogil=True, error_model="numpy")
def logit_boost(
    X: Array, y: Array, counts: Array, scores: Array, n_rounds: int
) -> tuple[Array, Array]:
    """LogitBoost on a node's rows, going on from `scores`, which it updates. See `add_terms`."""
    n_rows, n_classes = scores.shape
    features = np.zeros((n_rounds, n_classes), np.int64)
    lines = np.zeros((n_rounds, n_classes, 2))
    shifted = np.empty_like(X)  # so that a constant feature has a variance of exactly 0
    for i in range(n_rows):
        for j in range(X.shape[1]):
            shifted[i, j] = X[i, j] - X[0, j]
    sums = np.empty((3, X.shape[1]))
    probabilities = np.empty_like(scores)
    weights, responses = np.empty(n_rows), np.empty(n_rows)
    for index in range(n_rounds):
        for i in range(n_rows):
            probabilities[i] = softmax(scores[i])
        # Of two classes, the second's fit mirrors the first's.
        for k in range(1 if n_classes == 2 else n_classes):
            for i in range(n_rows):
                p = probabilities[i, k]
                if y[i] == k:
                    responses[i] = min(1 / p, _MAX_RESPONSE)
                else:
                    responses[i] = max(-1 / (1 - p), -_MAX_RESPONSE)
                weights[i] = counts[i] * ((y[i] == k) - p) / responses[i]
            feature, intercept, slope = _best_line(shifted, weights, responses, sums)
            if feature < 0:
                lines[index] = 0
                return features, lines
            features[index, k] = feature
            lines[index, k, 0] = intercept - slope * X[0, feature]
            lines[index, k, 1] = slope
        if n_classes == 2:
            features[index, 1] = features[index, 0]
            lines[index, 1] = -lines[index, 0]
        for i in range(n_rows):
            add_terms(scores[i], X[i], features[index : index + 1], lines[index : index + 1])
    return features, lines


@compiled(nogil=True, error_model="numpy")
def best_cuts(
    values: Array, order: Array, y: Array, counts: Array, n_classes: int, min_side: float
) -> Array:
    """C4.5's corrected gain, gain ratio and threshold for each feature, (n_features, 3).

    `values` is (n_features, n_rows), each row sorted, and `order` gives their rows. The gain is 0
    where no cut is allowed.
    """
    totals = np.zeros(n_classes, np.int64)
    for i in range(len(y)):
        totals[y[i]] += counts[i]
    n = totals.sum()
    log2 = np.log2(np.maximum(np.arange(n + 1), 1))
    xlogx = np.arange(n + 1) * log2
    before = xlogx[n] - xlogx[totals].sum()
    cuts = np.zeros((len(values), 3))
    left = np.empty(n_classes, np.int64)
    present = np.empty(len(y), np.int64)
    for feature in range(len(values)):
        n_present = 0
        for position in range(len(y)):  # branch-free, as a bootstrap's gaps are unpredictable
            present[n_present] = position
            n_present += counts[order[feature, position]] > 0
        left[:] = 0
        n_left = n_allowed = best_left = 0
        best_gain = threshold = 0.0
        for index in range(n_present - 1):
            row, value = order[feature, present[index]], values[feature, present[index]]
            left[y[row]] += counts[row]
            n_left += counts[row]
            if n - n_left < min_side:
                break
            if n_left < min_side or not value + _MIN_GAP < values[feature, present[index + 1]]:
                continue
            n_allowed += 1
            after = xlogx[n_left] + xlogx[n - n_left]
            for k in range(n_classes):
                after -= xlogx[left[k]] + xlogx[totals[k] - left[k]]
            if before - after > best_gain + EPSILON * n:
                best_gain, best_left, threshold = before - after, n_left, value
        if best_left:
            gain = best_gain - log2[n_allowed]
            cuts[feature, 0] = gain / n
            cuts[feature, 1] = gain / (xlogx[n] - xlogx[best_left] - xlogx[n - best_left])
            cuts[feature, 2] = threshold
    return cuts


@compiled(nogil=True)
def choose_cut(cuts: Array) -> int:
    """The best gain ratio among features with at least the mean gain; −1 if there is none."""
    valid = np.flatnonzero(cuts[:, 0] > EPSILON)
    best, best_ratio = -1, 0.0
    if len(valid):
        enough = cuts[valid, 0].mean() - 1e-3
        for feature in valid:
            if cuts[feature, 0] >= enough and cuts[feature, 1] > best_ratio + EPSILON:
                best, best_ratio = int(feature), cuts[feature, 1]
    return best


@compiled(nogil=True)
def tree_probabilities(
    X: Array, root: int, links: Array, thresholds: Array, features: Array, lines: Array
) -> Array:
    """(n_samples, n_classes). A node's `links` are its left, right, split feature and class."""
    n_classes = features.shape[2]
    probabilities = np.zeros((len(X), n_classes))
    for i in range(len(X)):
        node, scores = root, np.zeros(n_classes)
        while links[node, 3] < 0:
            add_terms(scores, X[i], features[node], lines[node])
            if links[node, 0] < 0:
                break
            split = links[node, 2]
            value = softmax(scores)[split] if split < n_classes else X[i, split - n_classes]
            node = root + links[node, 0 if value < thresholds[node] + EPSILON else 1]
        if links[node, 3] < 0:
            probabilities[i] = softmax(scores)
        else:
            probabilities[i, links[node, 3]] = 1
    return probabilities
