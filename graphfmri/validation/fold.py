"""The fold loop: tune on inner folds, refit, and decide the test rows, for many targets at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone

from graphfmri.arrays import Array, Arrays
from graphfmri.features.extraction import FeatureSet
from graphfmri.models.adjustment import covariate_design, filled, observed_means
from graphfmri.models.model import Model, predictions_from
from graphfmri.models.space import AdjustedFeatures, Space, Split, best_by_f_test
from graphfmri.validation.covariates import Covariates
from graphfmri.validation.splits import Fold

Candidate = tuple[int, int]
"""Which of the features' embeddings, and which of their weightings."""


@dataclass(eq=False)
class FoldData:
    """The label-free work of one fold, done once for all models, hyperparameters and targets."""

    features: FeatureSet
    covariates: Covariates
    fold: Fold
    _adjusted: dict[tuple[int, int | None], AdjustedFeatures] = field(default_factory=dict)

    @cached_property
    def candidates(self) -> list[Candidate]:
        weighting = self.features.weighting
        n_profiles = len(weighting.profiles) if weighting else 1
        return list(product(range(len(self._embeddings)), range(n_profiles)))

    @cached_property
    def inner_folds(self) -> list[Array]:
        """Held-out positions among the training rows."""
        inner = self.fold.inner
        return [np.flatnonzero(inner == index) for index in range(inner.max() + 1)]

    def space(self, candidate: Candidate, inner: int | None = None) -> Space:
        """Rows are the training rows and then the test rows, of the fold or of an inner fold."""
        embedding, profile = candidate
        if (embedding, inner) not in self._adjusted:
            train, test = self.fold.train, self.fold.test
            if inner is not None:
                train, test = train[self.fold.inner != inner], train[self.fold.inner == inner]
            self._adjusted[embedding, inner] = self._adjust(
                self._embeddings[embedding], train, test
            )
        adjusted, weighting = self._adjusted[embedding, inner], self.features.weighting
        if weighting is None:
            return Space(adjusted)
        equalizing = adjusted.equalizing_weights() if weighting.equalize else 1
        return Space(adjusted, weighting.profiles[profile] * equalizing)

    @cached_property
    def _embeddings(self) -> list[Any]:
        return self.features.embeddings()

    def _adjust(self, embedding: Any, train: Array, test: Array) -> AdjustedFeatures:
        features, rows = self.features, np.concatenate([train, test])
        read, n_features = partial(features.rows.take, rows), features.rows.n_columns
        if embedding is not None:
            raw = read()[:, train] if features.pairwise else read()
            raw = filled(raw, observed_means(raw[: len(train)]))
            embedded = clone(embedding).fit(raw[: len(train)]).transform(raw)
            read, n_features = partial(_columns_of, embedded), embedded.shape[1]
        values = self.covariates.values[rows]
        means = observed_means(values[: len(train)])
        design = covariate_design(values, means, self.covariates.indicators)
        n_groups = len(features.weighting.names) if features.weighting else 1
        return AdjustedFeatures(read, n_features, len(train), design, features.scale, n_groups)


def _columns_of(matrix: Array, columns: slice) -> Array:
    return matrix[:, columns]


def run_fold(data: FoldData, model: Model, targets: Array, score_inner: bool = False) -> Arrays:
    """Fit each column of `targets`, (n_train, n_columns): the test rows' labels never come here.

    Returns `decisions` (n_test, n_columns), and for each column the `offset` (the mean decision
    on the training rows), the chosen `candidate` and hyperparameter `value`, and their
    `inner_loss`. That is NaN if there was nothing to choose and `score_inner` is false.
    """
    n_train, n_columns = targets.shape
    if model.options.select and n_columns > 1:  # selection sees labels, so columns share nothing
        parts = [run_fold(data, model, column[:, None], score_inner) for column in targets.T]
        return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}

    outcome = {name: np.full(n_columns, np.nan) for name in ("offset", "value", "inner_loss")}
    outcome["candidate"] = np.zeros(n_columns, dtype=int)
    outcome["decisions"] = np.empty((len(data.fold.test), n_columns))
    best = np.full(n_columns, np.inf)
    for index, candidate in enumerate(data.candidates):
        outer = outer_split(data, candidate, model, targets)
        grid = model.grid(outer, targets)
        criteria, losses = np.zeros(grid.shape), np.full(grid.shape, np.nan)
        if score_inner or len(grid) * len(data.candidates) > 1:
            inner = _inner_decisions(data, candidate, outer, model, targets, grid)
            criteria, losses = _inner_losses(inner, data.inner_folds, model, targets, len(grid))
        columns = np.flatnonzero(criteria.min(axis=0) < best)
        if not len(columns):
            continue
        chosen = criteria[:, columns].argmin(axis=0), columns
        (decisions,) = model.solve(outer, targets[:, columns], grid[chosen][None])
        fitted = decisions[:n_train] if model.n_classes else targets[:, columns]
        best[columns] = criteria[chosen]
        outcome["decisions"][:, columns] = decisions[n_train:]
        outcome["offset"][columns] = fitted.mean(axis=0)
        outcome["value"][columns] = grid[chosen]
        outcome["inner_loss"][columns] = losses[chosen]
        outcome["candidate"][columns] = index
    return outcome


def outer_split(data: FoldData, candidate: Candidate, model: Model, targets: Array) -> Split:
    """It decides all rows, since the training rows' mean decision is needed too."""
    rows = np.arange(len(targets) + len(data.fold.test))
    return _split(data.space(candidate), rows[: len(targets)], rows, model, targets)


def _split(space: Space, train: Array, test: Array, model: Model, targets: Array) -> Split:
    selected = None
    if count := model.options.select:
        selected = best_by_f_test(space.matrix[train], targets[:, 0], count, model.n_classes > 0)
    return Split(space, train, test, selected, model.options.pca)


def _inner_decisions(
    data: FoldData, candidate: Candidate, outer: Split, model: Model, targets: Array, grid: Array
) -> Iterator[Iterable[Array]]:
    refit = data.features.refit_on_inner_folds
    if not (refit or model.options.select or model.options.pca):
        shortcut = model.solve_inner_folds(outer, data.inner_folds, targets, grid)
        if shortcut is not None:
            yield from shortcut
            return
    for index, test in enumerate(data.inner_folds):
        space, train = outer.space, np.flatnonzero(data.fold.inner != index)
        own_targets = targets[train]
        if refit:
            space = data.space(candidate, index)
            train, test = np.split(np.arange(len(targets)), [len(train)])
        yield model.solve(_split(space, train, test, model, own_targets), own_targets, grid)


def _inner_losses(
    inner: Iterator[Iterable[Array]], folds: list[Array], model: Model, targets: Array, size: int
) -> tuple[Array, Array]:
    """What tuning minimises, and the loss that is comparable between models; (size, n_columns).

    The latter is the mean squared error, or the error rate with every class weighted equally.
    """
    criteria, losses = np.zeros((2, size, targets.shape[1]))
    weights = _balancing_weights(targets, model.n_classes)
    for rows, by_value in zip(folds, inner, strict=True):
        truth, weight = targets[rows], weights[rows]
        for index, decisions in _in_batches(by_value):
            if not model.n_classes:
                errors = decisions - truth
                losses[index] += np.einsum("...ij,...ij->...j", errors, errors) / len(targets)
                continue
            wrong = predictions_from(decisions, model.n_classes) != truth
            losses[index] += (wrong * weight).sum(axis=-2)
            smooth = model.smooth_loss(decisions, 2 * truth - 1) if model.n_classes == 2 else None
            criteria[index] += ((wrong if smooth is None else smooth) * weight).sum(axis=-2)
    if not model.n_classes:
        return losses, losses
    return criteria.round(12), losses.round(12)  # so that ties are ties, and go to the first


def _in_batches(by_value: Iterable[Array]) -> Iterable[tuple[int | slice, Array]]:
    return [(slice(None), by_value)] if isinstance(by_value, np.ndarray) else enumerate(by_value)


def _balancing_weights(targets: Array, n_classes: int) -> Array:
    weights = np.zeros(targets.shape)
    for label in range(n_classes):
        members = targets == label
        weights += members / np.maximum(members.sum(axis=0), 1)
    return weights / weights.sum(axis=0) if n_classes else weights
