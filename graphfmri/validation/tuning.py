"""What the inner folds' scores say: each hyperparameter's loss, and how to correct the scores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.methods.models.model import predictions_from
from graphfmri.validation.fold_targets import FoldTargets

InnerScores = Iterable[Iterable[Array]]
"""For each inner fold and each row of the grid, the scores of the held-out rows."""


@dataclass(frozen=True, eq=False)
class InnerResults:
    """Every array begins with (n_values, n_targets), for the rows of the grid and the targets."""

    criteria: Array
    """What tuning minimises."""
    losses: Array
    """Comparable between models: the mean squared error, or the error rate with equal classes."""
    spreads: Array
    """The SD of the scores, which the penalty changes from fold to fold; 1 if it is unknown."""
    shifts: Array
    """(..., n_outputs) what to take off the scores, for the sake of equal priors."""
    baseline_weights: Array
    """(..., n_coded, n_outputs) how much of m(z) to add to the scores: ρ, or 1 for a quantity."""

    @classmethod
    def neutral(cls, targets: FoldTargets, n_values: int) -> "InnerResults":
        """Results that prefer no value and leave class scores as they are."""
        model = targets.model
        shape = (n_values, targets.values.shape[1])
        n_coded = 0 if targets.baseline is None else targets.baseline.coded.shape[2]
        weight = 0.0 if model.n_classes else 1.0
        return cls(
            criteria=np.zeros(shape),
            losses=np.full(shape, np.nan),
            spreads=np.ones(shape),
            shifts=np.zeros((*shape, model.n_outputs)),
            baseline_weights=np.full((*shape, n_coded, model.n_outputs), weight),
        )


def inner_results(inner: InnerScores, targets: FoldTargets, n_values: int) -> InnerResults:
    """The losses and corrections that follow from all inner folds' scores."""
    summarise = _results_for_classes if targets.model.n_classes else _results_for_a_quantity
    return summarise(_batches(inner, targets), targets, InnerResults.neutral(targets, n_values))


Batch = tuple[Array, slice, Array]
"""An inner fold's rows, some rows of the grid, and their scores: (n_values, n_rows, n_targets),
with a last axis of outputs for more than two classes."""


def _batches(inner: InnerScores, targets: FoldTargets) -> Iterator[Batch]:
    """A model gives an inner fold's scores for the whole grid at once, or for one row at a time."""
    for rows, by_value in zip(targets.fold.inner_rows, inner, strict=True):
        if isinstance(by_value, np.ndarray):
            yield rows, slice(None), by_value
        else:
            for index, scores in enumerate(by_value):
                yield rows, slice(index, index + 1), scores[None]


def _results_for_a_quantity(
    batches: Iterable[Batch], targets: FoldTargets, neutral: InnerResults
) -> InnerResults:
    squared_errors = np.zeros_like(neutral.criteria)
    squared_scores = np.zeros_like(neutral.criteria)
    for rows, values, scores in batches:
        differences = scores - targets.inner_truth[rows]
        squared_errors[values] += np.einsum("vrt,vrt->vt", differences, differences)
        np.subtract(scores, targets.inner_means[rows], out=differences)
        squared_scores[values] += np.einsum("vrt,vrt->vt", differences, differences)
    n_train = len(targets.values)
    losses = squared_errors / n_train
    return InnerResults(
        criteria=losses,
        losses=losses,
        spreads=_spreads(squared_scores / n_train, (targets.values**2).mean(axis=0)),
        shifts=neutral.shifts,
        baseline_weights=neutral.baseline_weights,
    )


def _results_for_classes(
    batches: Iterable[Batch], targets: FoldTargets, neutral: InnerResults
) -> InnerResults:
    model = targets.model
    priors = targets.priors
    criteria = np.zeros_like(neutral.criteria)
    losses = np.zeros_like(neutral.criteria)
    squared_scores = np.zeros_like(neutral.criteria)
    shifts = np.zeros_like(neutral.shifts)
    # The sums of (y − m(z)) s, from which ρ follows.
    products = np.zeros_like(neutral.baseline_weights)
    if targets.corrects_classes:
        residuals = targets.inner_residuals - targets.inner_residuals.mean(axis=0)

    for rows, values, scores in batches:
        truth = targets.values[rows]
        wrong = predictions_from(model.decisions(scores), model.n_classes) != truth
        smooth = model.smooth_loss(scores, 2 * truth - 1) if model.n_classes == 2 else None
        losses[values] += (wrong * priors.weights[rows]).sum(axis=1)
        criteria[values] += ((wrong if smooth is None else smooth) * priors.weights[rows]).sum(1)
        outputs = scores if model.n_classes > 2 else scores[..., None]
        squared_scores[values] += len(rows) * outputs.var(axis=1).mean(axis=-1)
        if priors.midpoints is not None:
            shifts[values] += np.einsum("vrto,rto->vto", outputs, priors.midpoints[rows])
        if targets.corrects_classes:
            products[values] += residuals[rows].transpose(1, 2, 0) @ outputs.swapaxes(1, 2)

    weights = neutral.baseline_weights
    if targets.corrects_classes:
        weights = _slopes_on_residuals(products, residuals)
        shifts += _shifts_from_baseline(weights, targets)
    return InnerResults(
        # Rounded, so that ties are ties, and go to the first value of the grid.
        criteria=criteria.round(12),
        losses=losses.round(12),
        spreads=_spreads(squared_scores / len(targets.values), 1.0),
        shifts=shifts,
        baseline_weights=weights,
    )


def _slopes_on_residuals(products: Array, residuals: Array) -> Array:
    """ρ: the least-squares slopes of each output on all the coded residuals.

    It is not clipped at 0, since noise would then let a little of the site through on average.
    """
    covariances = residuals.transpose(1, 2, 0) @ residuals.transpose(1, 0, 2)
    # The codes of several classes add up to a constant, hence the pseudo-inverse.
    return np.linalg.pinv(covariances, rtol=1e-10, hermitian=True) @ products


def _shifts_from_baseline(weights: Array, targets: FoldTargets) -> Array | float:
    """How far adding ρ m(z) moves the midpoint between the classes' inner scores."""
    if targets.baseline is None or targets.priors.midpoints is None:
        return 0.0
    effects = targets.baseline.coded - targets.baseline.means - targets.inner_residuals
    at_midpoint = np.einsum("rtc,rto->tco", effects, targets.priors.midpoints)
    return (weights * at_midpoint).sum(axis=2)


def _spreads(variances: Array, mean_squared_target: Array | float) -> Array:
    varies = exceeds_rounding(variances, np.asarray(mean_squared_target))
    return np.sqrt(np.where(varies, variances, 1))
