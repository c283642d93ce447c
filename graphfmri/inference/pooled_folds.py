"""The test rows of several folds, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.model import predictions_from
from graphfmri.numerics.groups import group_codes
from graphfmri.validation.outcomes import FoldOutcome

_MOST_EXPLAINED = 0.95
"""So that a few far-out test rows cannot widen an interval without bound."""
_ROUNDING = 1e-11
"""A score that is within this share of its centre differs from it only by rounding."""


@dataclass(frozen=True, eq=False)
class Pooled:
    """The test rows of one repeat's folds, which is what a metric scores."""

    targets: Array
    """(n_rows, n_targets) the true target, and then its permutations."""
    predictions: Array
    """(n_rows, n_targets) the predicted quantity, or the code of the predicted class."""
    scores: Array
    """(n_rows, n_targets) what AUC and correlations compare between rows, with a last axis for more
    than two classes. See `_comparable_scores`."""
    folds: Array
    """(n_rows,) the position of each row's fold among those that were pooled."""
    subjects: Array
    """(n_rows,)"""
    units: Array
    """(n_rows,) each row's person, family or run. Only different units are independent."""
    sites: Array
    """(n_rows,) each row's site by name, or an empty text."""
    n_classes: int
    """0 for a quantity."""
    explained_shares: Array
    """(n_targets,) the share of the target's variance that goes with what is removed."""
    baselines: Array | None = None
    """(n_rows, n_targets) for a quantity, the prediction of a model that has learnt nothing."""
    is_partial: bool = False
    """Whether something was removed from a quantity, so that the baselines are more than means."""
    by_site: bool = False
    """Whether the folds are sites, which may differ in both data and target."""

    @cached_property
    def fold_rows(self) -> list[Array]:
        """(n_rows,) a mask for each fold."""
        return [self.folds == fold for fold in np.unique(self.folds)]

    @cached_property
    def unit_codes(self) -> Array:
        """(n_rows,) the units as codes from 0."""
        return group_codes(self.units)

    @cached_property
    def site_groups(self) -> Array:
        """(n_rows,) the groups within which to correlate: the left-out sites, or else all rows.

        A handful of site means would otherwise decide it, and can give nearly 1 or −1 by chance.
        """
        return group_codes(self.folds) if self.by_site else np.zeros(len(self.folds), int)

    @cached_property
    def correct(self) -> Array:
        """(n_rows, n_targets) whether the predicted class is the true one."""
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
        """Return the same rows as two classes: that one as 1, and all others as 0."""
        if self.n_classes > 2:
            scores = self.scores[..., code]
        else:  # the one score of two classes speaks for class 1
            scores = self.scores if code == 1 else -self.scores
        return replace(
            self,
            targets=(self.targets == code).astype(float),
            predictions=(self.predictions == code).astype(float),
            scores=scores,
            n_classes=2,
        )

    def truth_only(self) -> "Pooled":
        """Return all the rows, without the permutations."""
        return self.take(slice(None))

    def take(self, rows: Array | slice) -> "Pooled":
        """Return some of the rows, without the permutations."""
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
    """Return the test rows of all these folds, in their order."""
    sizes = [len(outcome.targets) for outcome in outcomes]
    decisions = np.concatenate([outcome.decisions for outcome in outcomes])
    shares_by_fold = [outcome.explained_shares for outcome in outcomes]
    explained_shares = np.average(shares_by_fold, axis=0, weights=sizes)
    baselines = None
    if not n_classes:
        baselines = np.concatenate([outcome.baselines_or_means for outcome in outcomes])
    return Pooled(
        targets=np.concatenate([outcome.targets for outcome in outcomes]),
        predictions=predictions_from(decisions, n_classes),
        scores=np.concatenate([_comparable_scores(outcome, n_classes) for outcome in outcomes]),
        folds=np.repeat(np.arange(len(outcomes)), sizes),
        subjects=np.concatenate([outcome.subjects for outcome in outcomes]),
        units=np.concatenate([outcome.units for outcome in outcomes]),
        sites=np.concatenate([outcome.sites for outcome in outcomes]),
        n_classes=n_classes,
        explained_shares=np.minimum(explained_shares, _MOST_EXPLAINED),
        baselines=baselines,
        is_partial=not n_classes and any(outcome.baselines is not None for outcome in outcomes),
        by_site=by_site,
    )


def _comparable_scores(outcome: FoldOutcome, n_classes: int) -> Array:
    """Return a fold's part of `Pooled.scores`: (decision − centre) / the fold's `scales`.

    The centre is the training rows' mean decision, or a quantity's whole baseline. A training mean
    moves against the test rows' mean, so with it left in, noise would give a pooled AUC or
    correlation near its minimum. Scores of more than two classes arrive without their offsets.
    """
    if outcome.class_scores is not None:
        return outcome.class_scores / outcome.scales[:, None].astype(np.float32)
    centres = outcome.offsets[None] if n_classes else outcome.baselines_or_means
    centred = outcome.decisions - centres
    # A constant prediction must give ties, or its rounding errors would be ranked.
    beyond_rounding = np.abs(centred) > _ROUNDING * np.abs(centres).max(axis=0)
    return np.where(beyond_rounding, centred, 0) / outcome.scales
