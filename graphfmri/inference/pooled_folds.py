"""The test rows of several folds, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.model import predictions_from
from graphfmri.numerics.groups import group_codes
from graphfmri.validation.outcomes import FoldOutcome

_MOST_EXPLAINED = 0.95  # so that a few far-out test rows cannot widen an interval without bound


@dataclass(frozen=True, eq=False)
class Pooled:
    targets: Array
    """(n_rows, n_targets) the true target, and then its permutations."""
    predictions: Array
    """(n_rows, n_targets)"""
    scores: Array
    """(n_rows, n_targets) what AUC and correlations compare between rows, with a last axis for more
    than two classes. See `_comparable`."""
    folds: Array
    subjects: Array
    units: Array
    sites: Array
    n_classes: int
    explained_shares: Array
    """(n_targets,) the share of the target's variance that goes with what is removed."""
    baselines: Array | None = None
    """(n_rows, n_targets) for a quantity, the prediction of a model that has learnt nothing."""
    is_partial: bool = False
    """Whether something was removed from a quantity, so that the baselines are more than means."""
    by_site: bool = False
    """The folds are sites, which may differ in both data and target."""

    @cached_property
    def fold_rows(self) -> list[Array]:
        return [self.folds == fold for fold in np.unique(self.folds)]

    @cached_property
    def unit_codes(self) -> Array:
        return group_codes(self.units)

    @cached_property
    def site_groups(self) -> Array:
        """(n_rows,) the groups within which to correlate: the left-out sites, or else all rows.

        A handful of site means would otherwise decide it, and can give nearly 1 or −1 by chance.
        """
        return group_codes(self.folds) if self.by_site else np.zeros(len(self.folds), int)

    @cached_property
    def correct(self) -> Array:
        return self.predictions == self.targets

    @cached_property
    def left_to_explain(self) -> Array:
        """(n_rows, n_targets) what R² and correlations are of: a quantity less what is removed."""
        return self.targets - self.baselines if self.is_partial else self.targets

    @cached_property
    def true_shares(self) -> Array:
        """(n_classes, n_targets) each class's share of the rows."""
        return np.array([(self.targets == code).mean(axis=0) for code in range(self.n_classes)])

    @cached_property
    def predicted_shares(self) -> Array:
        """(n_classes, n_targets) each class's share of the predictions."""
        return np.array([(self.predictions == code).mean(axis=0) for code in range(self.n_classes)])

    def of_class(self, code: int) -> "Pooled":
        """That class against all others."""
        return replace(
            self,
            targets=1.0 * (self.targets == code),
            predictions=1.0 * (self.predictions == code),
            scores=self.scores[..., code] if self.n_classes > 2 else self.scores * (2 * code - 1),
            n_classes=2,
        )

    def take(self, rows: Array | slice) -> "Pooled":
        """Some rows, with the true target only."""
        return replace(
            self,
            targets=self.targets[rows, :1],
            predictions=self.predictions[rows, :1],
            scores=self.scores[rows, :1],
            folds=self.folds[rows],
            subjects=self.subjects[rows],
            units=self.units[rows],
            sites=self.sites[rows],
            explained_shares=self.explained_shares[:1],
            baselines=None if self.baselines is None else self.baselines[rows, :1],
        )


def pool(outcomes: Sequence[FoldOutcome], n_classes: int, by_site: bool = False) -> Pooled:
    """The rows of all these folds, in their order."""
    sizes = [len(outcome.targets) for outcome in outcomes]
    decisions = np.concatenate([outcome.decisions for outcome in outcomes])
    explained = np.average([o.explained_shares for o in outcomes], axis=0, weights=sizes)
    return Pooled(
        targets=np.concatenate([outcome.targets for outcome in outcomes]),
        predictions=predictions_from(decisions, n_classes),
        scores=np.concatenate([_comparable(outcome, n_classes) for outcome in outcomes]),
        folds=np.repeat(np.arange(len(outcomes)), sizes),
        subjects=np.concatenate([outcome.subjects for outcome in outcomes]),
        units=np.concatenate([outcome.units for outcome in outcomes]),
        sites=np.concatenate([outcome.sites for outcome in outcomes]),
        n_classes=n_classes,
        explained_shares=np.minimum(explained, _MOST_EXPLAINED),
        baselines=None if n_classes else np.concatenate([o.baselines_or_means for o in outcomes]),
        is_partial=not n_classes and any(outcome.baselines is not None for outcome in outcomes),
        by_site=by_site,
    )


def _comparable(outcome: FoldOutcome, n_classes: int) -> Array:
    """A fold's scores, made comparable with those of other folds.

    They lose their training mean, which moves against the test rows' mean, or a quantity's whole
    baseline. Then they are divided by the fold's `scales`.
    """
    if outcome.class_scores is not None:
        return outcome.class_scores / outcome.scales[:, None].astype(np.float32)
    centres = outcome.offsets[None] if n_classes else outcome.baselines_or_means
    centred = outcome.decisions - centres
    beyond_rounding = np.abs(centred) > 1e-11 * np.abs(centres).max(axis=0)
    return np.where(beyond_rounding, centred, 0) / outcome.scales
