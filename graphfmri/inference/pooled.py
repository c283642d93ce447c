"""The test rows of several folds, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.models.model import predictions_from
from graphfmri.validation.outcomes import FoldOutcome


@dataclass(frozen=True, eq=False)
class Pooled:
    targets: Array
    predictions: Array
    """(n_rows, n_columns), like the targets."""
    scores: Array
    """What AUC and correlations compare between rows: decisions less their fold's training mean,
    which moves against its test mean. Several classes have a last axis with a score for each."""
    folds: Array
    units: Array
    sites: Array
    n_classes: int
    by_site: bool = False
    """The folds are sites, which may differ in both data and target."""

    @cached_property
    def fold_rows(self) -> list[Array]:
        return [self.folds == fold for fold in np.unique(self.folds)]

    @cached_property
    def unit_codes(self) -> Array:
        return np.unique(self.units, return_inverse=True)[1]

    @cached_property
    def correct(self) -> Array:
        return self.predictions == self.targets

    def of_class(self, code: int) -> "Pooled":
        """That class against all others."""
        scores = self.scores[..., code] if self.n_classes > 2 else self.scores * (2 * code - 1)
        targets, predictions = (
            1.0 * (labels == code) for labels in (self.targets, self.predictions)
        )
        return replace(self, targets=targets, predictions=predictions, scores=scores, n_classes=2)

    def take(self, rows: Array | slice) -> "Pooled":
        """With the true labels only."""
        return replace(
            self,
            targets=self.targets[rows, :1],
            predictions=self.predictions[rows, :1],
            scores=self.scores[rows, :1],
            folds=self.folds[rows],
            units=self.units[rows],
            sites=self.sites[rows],
        )


def pool(outcomes: Sequence[FoldOutcome], n_classes: int, by_site: bool = False) -> Pooled:
    sizes = [len(outcome.targets) for outcome in outcomes]
    return Pooled(
        np.concatenate([outcome.targets for outcome in outcomes]),
        predictions_from(np.concatenate([outcome.decisions for outcome in outcomes]), n_classes),
        np.concatenate([_comparable(outcome) for outcome in outcomes]),
        np.repeat(np.arange(len(outcomes)), sizes),
        np.concatenate([outcome.units for outcome in outcomes]),
        np.concatenate([outcome.sites for outcome in outcomes]),
        n_classes,
        by_site,
    )


def _comparable(outcome: FoldOutcome) -> Array:
    """Leaving out a row that fits badly makes tuning choose a weaker penalty and larger scores,
    so class scores are taken in units of their spread."""
    if outcome.class_scores is not None:
        return outcome.class_scores / outcome.spreads[:, None].astype(np.float32)
    centred = outcome.decisions - outcome.offsets
    return np.where(np.abs(centred) > 1e-11 * np.abs(outcome.offsets), centred, 0) / outcome.spreads
