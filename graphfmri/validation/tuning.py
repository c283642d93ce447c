"""What the inner folds' scores say: each hyperparameter's loss, and where the boundary lies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.models.model import Model, predictions_from

_CLEARLY_UNEQUAL = 1.5


@dataclass(frozen=True, eq=False)
class Priors:
    """How equal priors are brought about, in each column of the targets.

    Where the classes differ in size, a model takes its training rows' mean score for the boundary.
    That is right for a weak effect. A strong one puts the mean inside the larger class, so the
    boundary is moved to midway between the classes' scores on the inner folds. Scores on the
    training rows themselves would overstate that gap.
    """

    unequal: Array
    """(n_columns,) whether the classes differ in size."""
    weights: Array
    """(n_train, n_columns), with which every class weighs the same."""
    midpoints: Array | None
    """(n_train, n_columns, n_outputs) weights that give that midpoint; None if none is needed."""

    @classmethod
    def of(cls, model: Model, targets: Array) -> "Priors":
        if not model.n_classes:
            return cls(np.zeros(targets.shape[1], bool), np.empty((len(targets), 0)), None)
        codes = targets.astype(int)
        sizes = np.array([(codes == code).sum(axis=0) for code in range(model.n_classes)])
        by_row = 1 / np.take_along_axis(sizes, codes, axis=0)
        largest, smallest = sizes.max(axis=0), np.where(sizes, sizes, len(targets)).min(axis=0)
        unequal = (largest > smallest) & (model.priors == "equal")
        moved = unequal & (largest > _CLEARLY_UNEQUAL * smallest) & sizes.all(axis=0)
        mix = model.midpoints() if moved.any() else None
        midpoints = None if mix is None else mix[codes] * (by_row * moved)[..., None]
        return cls(unequal, by_row / by_row.sum(axis=0), midpoints)


class InnerResults(NamedTuple):
    """Each is (n_values, n_columns)."""

    criteria: Array
    """What tuning minimises."""
    losses: Array
    """Comparable between models: the mean squared error, or the error rate with equal classes."""
    shifts: Array
    """Of each output's boundary, along a last axis."""
    spreads: Array
    """The size of the classes' scores, which the penalty changes from fold to fold."""

    @classmethod
    def unneeded(cls, shape: tuple[int, ...], n_outputs: int) -> "InnerResults":
        return cls(
            np.zeros(shape), np.full(shape, np.nan), np.zeros((*shape, n_outputs)), np.ones(shape)
        )


def inner_results(
    inner: Iterable[Iterable[Array]],
    folds: list[Array],
    model: Model,
    targets: Array,
    priors: Priors,
    size: int,
) -> InnerResults:
    criteria, losses, squares = np.zeros((3, size, targets.shape[1]))
    shifts = np.zeros((*losses.shape, model.n_outputs))
    for rows, by_value in zip(folds, inner, strict=True):
        truth, weight = targets[rows], priors.weights[rows]
        for index, scores in _in_batches(by_value):
            if not model.n_classes:
                errors = scores - truth
                losses[index] += np.einsum("...ij,...ij->...j", errors, errors) / len(targets)
                continue
            wrong = predictions_from(model.decisions(scores), model.n_classes) != truth
            losses[index] += (wrong * weight).sum(axis=-2)
            smooth = model.smooth_loss(scores, 2 * truth - 1) if model.n_classes == 2 else None
            criteria[index] += ((wrong if smooth is None else smooth) * weight).sum(axis=-2)
            outputs = scores if model.n_classes > 2 else scores[..., None]
            squares[index] += len(rows) * outputs.var(axis=-3).mean(axis=-1)
            if priors.midpoints is not None:
                shifts[index] += np.einsum("...ijk,ijk->...jk", outputs, priors.midpoints[rows])
    if model.n_classes:  # so that ties are ties, and go to the first
        criteria, losses = criteria.round(12), losses.round(12)
    spreads = np.sqrt(squares / len(targets))
    return InnerResults(
        criteria if model.n_classes else losses, losses, shifts, np.where(spreads > 0, spreads, 1)
    )


def _in_batches(by_value: Iterable[Array]) -> Iterable[tuple[int | slice, Array]]:
    return [(slice(None), by_value)] if isinstance(by_value, np.ndarray) else enumerate(by_value)
