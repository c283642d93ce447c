"""What the inner folds' scores say: each hyperparameter's loss, and how to correct the scores.

Every training row is held out by one inner fold, so sums over all inner folds are sums over the
training rows. In the subscripts of `einsum`, v is a value of the grid, r a row, t a target, o an
output of the model, and c a coded target.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.methods.models.model import predictions_from
from graphfmri.validation.fold_targets import FoldTargets

InnerScores = Iterable[Iterable[Array]]
"""For each inner fold and each row of the grid, the scores of the held-out rows: (n_held_out,
n_targets), with a last axis of outputs for more than two classes."""

_LOSS_DECIMALS = 12  # so that equal error rates tie, whatever order they were summed in


@dataclass(frozen=True, eq=False)
class InnerResults:
    """How each row of the grid did for each target."""

    criteria: Array
    """(n_values, n_targets) what tuning minimises: the loss, or a smooth stand-in for it."""
    losses: Array
    """(n_values, n_targets) the mean squared error, or the error rate with the classes weighted
    equally. Unlike the criteria, these are comparable between models."""
    score_sds: Array
    """(n_values, n_targets) the SD of the scores, which the penalty changes; 1 if it is unknown."""
    shifts: Array
    """(n_values, n_targets, n_outputs) what to take off the scores, for equal priors."""
    baseline_weights: Array
    """(n_values, n_targets, n_coded, n_outputs) how much of m(z) to add to the scores: ρ, or 1 for
    a quantity. `baseline.py` explains both."""
    scores: Array | None = None
    """(n_values, n_train, n_outputs) the score that each training row got in its inner fold, with
    the first target only. None unless something is removed."""

    @classmethod
    def neutral(cls, targets: FoldTargets, n_values: int) -> "InnerResults":
        """Return results that prefer no value and leave class scores as they are."""
        model = targets.model
        shape = (n_values, targets.n_targets)
        n_coded = 0 if targets.baseline is None else targets.baseline.coded.shape[2]
        weight = 0.0 if model.n_classes else 1.0
        return cls(
            criteria=np.zeros(shape),
            losses=np.full(shape, np.nan),
            score_sds=np.ones(shape),
            shifts=np.zeros((*shape, model.n_outputs)),
            baseline_weights=np.full((*shape, n_coded, model.n_outputs), weight),
        )


class _ScoreChunk(NamedTuple):
    """One inner fold's scores, for some rows of the grid."""

    rows: Array
    """(n_held_out,) positions among the training rows."""
    grid_rows: slice
    scores: Array
    """(n_grid_rows, n_held_out, n_targets), with a last axis of outputs for over two classes."""


def inner_results(inner: InnerScores, targets: FoldTargets, n_values: int) -> InnerResults:
    """Return the losses and corrections that follow from all inner folds' scores."""
    chunks = _score_chunks(inner, targets)
    neutral = InnerResults.neutral(targets, n_values)
    if targets.baseline is not None:
        scores = np.empty((n_values, targets.n_train, targets.model.n_outputs))
        neutral = replace(neutral, scores=scores)
        chunks = _noting_first_target(chunks, scores)
    if targets.model.n_classes:
        return _results_for_classes(chunks, targets, neutral)
    return _results_for_a_quantity(chunks, targets, neutral)


def _score_chunks(inner: InnerScores, targets: FoldTargets) -> Iterator[_ScoreChunk]:
    """Yield the scores as the model gives them: for the whole grid at once, or row by row."""
    for rows, by_value in zip(targets.fold.inner_rows, inner, strict=True):
        if isinstance(by_value, np.ndarray):
            yield _ScoreChunk(rows, grid_rows=slice(None), scores=by_value)
        else:
            for index, scores in enumerate(by_value):
                yield _ScoreChunk(rows, grid_rows=slice(index, index + 1), scores=scores[None])


def _noting_first_target(chunks: Iterable[_ScoreChunk], noted: Array) -> Iterator[_ScoreChunk]:
    """Yield the chunks, and write their first target's scores to `InnerResults.scores`, `noted`."""
    for chunk in chunks:
        n_grid_rows, n_held_out = chunk.scores.shape[:2]
        of_first_target = chunk.scores[:, :, 0].reshape(n_grid_rows, n_held_out, -1)
        noted[chunk.grid_rows, chunk.rows] = of_first_target
        yield chunk


def _results_for_a_quantity(
    chunks: Iterable[_ScoreChunk], targets: FoldTargets, neutral: InnerResults
) -> InnerResults:
    squared_errors = np.zeros_like(neutral.criteria)
    squared_deviations = np.zeros_like(neutral.criteria)
    for rows, grid_rows, scores in chunks:
        errors = scores - targets.inner_truth[rows]
        squared_errors[grid_rows] += np.einsum("vrt,vrt->vt", errors, errors)
        # With many permutations these arrays are large, so the second overwrites the first.
        deviations = np.subtract(scores, targets.inner_means[rows], out=errors)
        squared_deviations[grid_rows] += np.einsum("vrt,vrt->vt", deviations, deviations)

    losses = squared_errors / targets.n_train
    score_sds = _sds_or_one(
        squared_deviations / targets.n_train, mean_squared_target=(targets.values**2).mean(axis=0)
    )
    return replace(neutral, criteria=losses, losses=losses, score_sds=score_sds)


def _results_for_classes(
    chunks: Iterable[_ScoreChunk], targets: FoldTargets, neutral: InnerResults
) -> InnerResults:
    midpoints = targets.priors.midpoints
    criteria = np.zeros_like(neutral.criteria)
    losses = np.zeros_like(neutral.criteria)
    squared_deviations = np.zeros_like(neutral.criteria)
    shifts = np.zeros_like(neutral.shifts)
    products = np.zeros_like(neutral.baseline_weights)  # the sums of (y − m(z)) s, which give ρ
    if targets.corrects_classes:
        residuals = targets.inner_residuals - targets.inner_residuals.mean(axis=0)

    for rows, grid_rows, scores in chunks:
        loss, criterion = _class_losses(scores, rows, targets)
        losses[grid_rows] += loss
        criteria[grid_rows] += criterion

        outputs = scores if targets.model.n_classes > 2 else scores[..., None]
        squared_deviations[grid_rows] += len(rows) * outputs.var(axis=1).mean(axis=-1)
        if midpoints is not None:
            shifts[grid_rows] += np.einsum("vrto,rto->vto", outputs, midpoints[rows])
        if targets.corrects_classes:
            # This is "rtc,vrto->vtco", as a matrix product.
            products[grid_rows] += residuals[rows].transpose(1, 2, 0) @ outputs.swapaxes(1, 2)

    baseline_weights = neutral.baseline_weights
    if targets.corrects_classes:
        baseline_weights = _slopes_on_residuals(products, residuals)
        shifts += _shifts_from_baseline(baseline_weights, targets)
    return replace(
        neutral,
        criteria=criteria.round(_LOSS_DECIMALS),
        losses=losses.round(_LOSS_DECIMALS),
        score_sds=_sds_or_one(squared_deviations / targets.n_train, mean_squared_target=1.0),
        shifts=shifts,
        baseline_weights=baseline_weights,
    )


def _class_losses(scores: Array, rows: Array, targets: FoldTargets) -> tuple[Array, Array]:
    """Return what some rows add to the error rate and to the criterion, each (n_values, n_targets).

    The criterion is the model's smooth loss, if it has one and there are two classes.
    """
    model = targets.model
    truth = targets.values[rows]
    weights = targets.priors.weights[rows]
    is_wrong = predictions_from(model.decisions(scores), model.n_classes) != truth
    error_rates = (is_wrong * weights).sum(axis=1)
    smooth = model.smooth_loss(scores, 2 * truth - 1) if model.n_classes == 2 else None
    if smooth is None:
        return error_rates, error_rates
    return error_rates, (smooth * weights).sum(axis=1)


def _slopes_on_residuals(products: Array, residuals: Array) -> Array:
    """Return ρ, shaped like `products`: each output's least-squares slopes on the coded residuals.

    With the residuals R = y − m(z), (n_train, n_targets, n_coded), and the scores S, that is
    (RᵀR)⁺ RᵀS for each target, and `products` are RᵀS. It is not clipped at 0, since noise would
    then let a little of the site through on average.
    """
    covariances = residuals.transpose(1, 2, 0) @ residuals.transpose(1, 0, 2)
    # The codes of several classes add up to a constant, hence the pseudo-inverse.
    return np.linalg.pinv(covariances, rtol=1e-10, hermitian=True) @ products


def _shifts_from_baseline(baseline_weights: Array, targets: FoldTargets) -> Array | float:
    """Return (n_values, n_targets, n_outputs) how far adding ρ m(z) moves the classes' midpoint."""
    if targets.baseline is None or targets.priors.midpoints is None:
        return 0.0
    # m(z) less the training mean, as each row's inner fold fitted it.
    effects = targets.baseline.coded - targets.baseline.means - targets.inner_residuals
    at_midpoint = np.einsum("rtc,rto->tco", effects, targets.priors.midpoints)
    return (baseline_weights * at_midpoint).sum(axis=2)


def _sds_or_one(variances: Array, mean_squared_target: Array | float) -> Array:
    """Return the scores' SDs, with 1 where they vary only by rounding and cannot be divided by."""
    varies = exceeds_rounding(variances, np.asarray(mean_squared_target))
    return np.sqrt(np.where(varies, variances, 1))
