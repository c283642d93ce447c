"""What a fold leaves behind, and the outcomes that need no fitting of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.models.model import constant_decision
from graphfmri.validation.design import Design


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    """The test rows of one fold. Column 0 has the true labels, and the others permutations."""

    split: str
    repeat: int
    index: int
    samples: Array
    subjects: Array
    units: Array
    sites: Array
    """Each row's site by name, or an empty text."""
    targets: Array
    """(n_test, n_columns)"""
    decisions: Array
    """(n_test, n_columns)"""
    offsets: Array
    """(n_columns,) the training rows' mean decision."""
    spreads: Array
    """(n_columns,) the SD of a tuned model's inner scores for classes; else 1."""
    inner_losses: Array
    candidate: int = 0
    value: float = np.nan
    choice: dict[str, Any] = field(default_factory=dict)
    converged: bool = True
    class_scores: Array | None = None
    """(n_test, n_columns, n_classes), where there are more than two."""

    def truth_only(self) -> "FoldOutcome":
        return replace(
            self,
            targets=self.targets[:, :1],
            decisions=self.decisions[:, :1],
            offsets=self.offsets[:1],
            spreads=self.spreads[:1],
            inner_losses=self.inner_losses[:1],
            class_scores=None if self.class_scores is None else self.class_scores[:, :1],
        )

    def take(self, rows: Array) -> "FoldOutcome":
        names = "samples", "subjects", "units", "sites", "targets", "decisions", "class_scores"
        own = {name: getattr(self, name) for name in names}
        return replace(self, **{name: a[rows] for name, a in own.items() if a is not None})

    def predicting(self, decision: float) -> "FoldOutcome":
        """The same for every row."""
        truth = self.truth_only()
        return replace(
            truth,
            decisions=np.full_like(truth.decisions, decision),
            offsets=np.array([decision]),
            choice={},
            converged=True,
            class_scores=None if truth.class_scores is None else 0 * truth.class_scores,
        )


def constant_outcomes(
    like: Sequence[FoldOutcome], design: Design, n_classes: int
) -> list[FoldOutcome]:
    """Predicting each training set's mean, or the study's majority class, on the same folds.

    A fold's own majority would always be the class that it did not leave out.
    """
    outcomes = []
    for outcome, fold in zip(like, design.folds, strict=True):
        rows = design.available if n_classes else fold.train
        outcomes.append(outcome.predicting(constant_decision(design.targets[rows, 0], n_classes)))
    return outcomes


def selected_outcomes(variants: dict[str, list[FoldOutcome]]) -> list[FoldOutcome] | None:
    """In each fold and for each permutation, the variant that did best on the inner folds.

    None if the variants do not share their folds.
    """
    if len({len(outcomes) for outcomes in variants.values()}) > 1:
        return None
    names, folds = list(variants), list(zip(*variants.values(), strict=True))
    if any(set(o.units) != set(fold[0].units) for fold in folds for o in fold):
        return None
    same_rows = all(np.array_equal(o.targets, fold[0].targets) for fold in folds for o in fold)
    selected = []
    for fold in folds:
        winners = np.argmin([outcome.inner_losses for outcome in fold], axis=0)
        winner = replace(fold[winners[0]], choice={"chosen": names[winners[0]]})
        if not same_rows:  # as with windows of several lengths
            selected.append(winner.truth_only())
            continue
        picked: dict[str, Any] = {}
        for name in ("offsets", "spreads", "decisions", "class_scores"):
            if getattr(winner, name) is not None:
                picked[name] = getattr(winner, name).copy()
                for index, outcome in enumerate(fold):
                    at = (slice(None),) * (picked[name].ndim > 1) + (winners == index,)
                    picked[name][at] = getattr(outcome, name)[at]
        selected.append(replace(winner, **picked))
    return selected
